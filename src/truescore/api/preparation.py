"""What `cross_validate` and `search` do before the first fit, and say after the last."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace as with_fields
from sklearn.base import clone
from sklearn.utils import get_tags

from truescore.analysis.findings import Finding, once_for_all
from truescore.analysis.gate import Accept, Gate
from truescore.analysis.rules import Rule, metrics_for, parse_rules, subjects_of
from truescore.analysis.weak_spots.conditions import BinnedTable
from truescore.api.backtesting import BacktestArguments, slices_of_backtest
from truescore.api.explored_features import features_to_explore
from truescore.api.exploring import explored
from truescore.api.named_columns import (
    check_not_needed,
    columns_with_roles,
    resolve_by,
    take_out_labels,
    take_out_named_columns,
    take_out_times_to_event,
)
from truescore.api.sources import Computed, computed, finished
from truescore.api.types import Rules
from truescore.data.arrays import Categorical, check_distinct, check_indexes
from truescore.data.features import text_formats
from truescore.data.forks import check_not_forked
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.data.rows import RowInputs
from truescore.data.slicing import slice_columns, slice_inputs
from truescore.document.records import CrossValidationRecord, WarningRecord
from truescore.engine.settings import Settings
from truescore.errors import Input, InputError, arg, listing, plural, quote
from truescore.fitting.models import built_in, for_table, reads_tables
from truescore.fitting.native_threads import one_thread
from truescore.fitting.problem import Candidate, row_count
from truescore.fitting.routing import weight_keyword
from truescore.fitting.runner import FitRunner
from truescore.fitting.schemes import as_scheme
from truescore.fitting.seeds_and_threads import check_estimator
from truescore.fitting.splits import Split, Splits
from truescore.formulas.choice import MetricNames, listed_metrics
from truescore.formulas.metric import Metric
from truescore.selection.backtest.screening import screen_backtest
from truescore.selection.cross_validation import FoldFits
from truescore.selection.dataset import Dataset, make_dataset
from truescore.selection.findings import future_in_training, overfitting
from truescore.selection.records import splits_record
from truescore.selection.refitting import Refitting, hash_of_table
from truescore.selection.screening.table import Screening, screen
from truescore.tasks.inputs import TaskOptions, times_to_event
from truescore.tasks.reading import read_target
from truescore.tasks.survival.estimators import is_for_survival
from truescore.tasks.survival.fitting import refuse_metrics_of_risks
from truescore.tasks.survival.task import Survival
from truescore.tasks.task import task_of

_MOST_WARNINGS = 10
_LARGEST_SEED = 2**32 - 1


@dataclass(frozen=True)
class FitArguments:
    """The public arguments that `cross_validate` and `search` share. `y` and `rows` may name columns of `X`."""

    X: Any
    y: Any
    rows: RowInputs
    options: TaskOptions
    cv: Any = None
    fit_params: Mapping[str, Any] | None = None
    by: Any = None
    metrics: Sequence[str | Metric] = ()
    require: Rules = None
    accept: Accept = None
    seed: int = 0
    backtest: BacktestArguments | None = None
    # Whether the result will hold predictions to slice, which a search that is not nested does not.
    can_be_sliced: bool = True
    explore: Any = False


@dataclass(frozen=True)
class Preparation:
    """The checked models, screened data and parsed rules from which a cross-validation or a search starts."""

    models: dict[str, Any]
    # This is the dataset before the screening added any groups or time.
    unscreened: Dataset
    screening: Screening
    by: dict[str, Categorical]
    rules: list[Rule]
    gate: Gate
    all_built_in: bool
    reading_notes: list[str]
    role_columns: dict[str, str | None]
    # The columns in which to search for weak spots, if the user asked for that.
    to_explore: BinnedTable | None

    @property
    def dataset(self) -> Dataset:
        """The dataset to fit on, with any groups or time that the screening adopted."""
        return self.screening.dataset

    def refitting(
        self,
        splits: Sequence[Split],
        candidates: Mapping[str, Candidate],
        metric: Metric,
        settings: Settings,
        n_jobs: Any,
    ) -> Refitting:
        """Return what a result must keep so that it can fit these candidates again later."""
        table_hash = hash_of_table(self.dataset)
        return Refitting(
            self.dataset, splits, candidates, metric, settings, n_jobs, self.role_columns, table_hash, self.by
        )

    def findings(self, splits: list[Split]) -> list[Finding]:
        """Return the findings about the feature table and the way that it is split, such as leaks."""
        # The checks solve many small systems of equations.
        with one_thread():
            about_table = self.screening.findings(splits, self.all_built_in)
        return [*about_table, *future_in_training(self.unscreened.facts.time, splits)]

    def splits_record(self, splitting: Splits, findings: Sequence[Finding]) -> CrossValidationRecord:
        """Return the document's record of the splits, with the screening checks that raised none of the findings."""
        return with_fields(splits_record(self.dataset, splitting), checks_passed=self.screening.passed(findings))

    def notes(self, splits: list[Split]) -> list[str]:
        """Return the notes on how the table was read and split."""
        prices = self.dataset.task.prices
        return [*self.reading_notes, *self.dataset.learning.split_notes(splits), *([prices.note] if prices else ())]

    def expected_metrics(self, names: MetricNames, models: Mapping[str, Any]) -> list[Metric]:
        """Return the metrics to report, going by the outputs that the unfitted models look able to give.

        This refuses a wrong metric or rule before any fit.
        """
        dataset = self.dataset
        outputs = {name: dataset.learning.expected_output(model) for name, model in models.items()}
        if isinstance(dataset.task, Survival) and not any("risks" in output for output in outputs.values()):
            refuse_metrics_of_risks(dataset.task, [*listed_metrics(names), *(rule.metric_name for rule in self.rules)])
        return metrics_for(Predictions(dataset.task, dataset.truth[:1], outputs), names, self.rules)


def prepare(models: Any, arguments: FitArguments, are_rivals: bool = False) -> Preparation:
    """Check the arguments, build and screen the dataset, and turn built-in models' names into estimators.

    `are_rivals` says that the models compete in a search. Only its winner is scored, so rules cannot name them.
    """
    check_not_forked()
    if arguments.seed > _LARGEST_SEED:
        raise Input("random_state").error(
            f"{Input('random_state')} can be at most {_LARGEST_SEED}, as in scikit-learn."
        )
    named_models = models_by_name(models)
    rules = parse_rules(arguments.require)
    gate = Gate().accepting(arguments.accept)
    user_models = {name: model for name, model in named_models.items() if not isinstance(model, str)}
    asked = (*(getattr(metric, "name", metric) for metric in arguments.metrics), *(rule.metric_name for rule in rules))
    arguments = replace(arguments, options=replace(arguments.options, metric_names=tuple(map(str, asked))))
    _check_survival_arguments(arguments)
    if backtest := arguments.backtest:
        backtest.check_beside(arguments.cv, arguments.rows.groups, arguments.rows.time, user_models.values())
        arguments = replace(arguments, options=backtest.task_options(arguments.options))
    by = None if backtest else resolve_by(arguments.X, arguments.by, row_count(arguments.X))
    X, y = take_out_labels(arguments.X, arguments.y)
    X, y = take_out_times_to_event(X, y, user_models)
    X, roles = take_out_named_columns(X, {"y": y, **vars(arguments.rows)})
    y = roles.pop("y")
    check_not_needed(user_models, X, roles)
    check_indexes({Input("X"): X, Input("y"): y} | slice_inputs(by))
    dataset, notes = _build_dataset(X, y, RowInputs(**roles), list(user_models.values()), arguments)
    if backtest:
        dataset = backtest.added_to(dataset, arguments.X)
    if dataset.backtest:
        by = slices_of_backtest(arguments.X, arguments.by, dataset.backtest, arguments.can_be_sliced)
        check_indexes({Input("X"): X} | slice_inputs(by))
        notes += dataset.backtest.notes()
    slices = slice_columns(by, Input("y"), len(dataset.truth))
    subjects_of(rules, [LONE_MODEL] if are_rivals else list(named_models), slices)

    in_roles = columns_with_roles(dataset.X, roles)
    with one_thread():
        screening = (
            screen_backtest(dataset, in_roles) if backtest else screen(dataset, arguments.cv, in_roles, arguments.seed)
        )
    ignored = [*in_roles, *screening.identifiers, *screening.adopted]
    learning = dataset.learning
    rows = len(dataset.truth)
    estimators = {
        name: _clone_if_possible(user_models[name])
        if name in user_models
        else built_in(model, learning.learners, learning.adapted, rows)
        for name, model in named_models.items()
    }
    on_tables = {name: model for name, model in estimators.items() if reads_tables(model)}
    formats = text_formats(dataset.X, ignored) if on_tables else {}
    estimators |= {name: for_table(model, ignored, formats) for name, model in on_tables.items()}
    role_columns = {role: getattr(column, "name", None) for role, column in roles.items()}
    if screening.entity and screening.entity[0] in screening.adopted:
        role_columns["groups"] = screening.entity[0]
    if parsed := [name for name, column_format in formats.items() if column_format.kind == "numbers"]:
        notes.append(
            f"The text in {listing(parsed, 5)} was read as numbers. If the values are categories, give the column a "
            "categorical type."
        )
    to_explore = features_to_explore(arguments.explore, arguments.X, by, screening, in_roles, user_models.values())
    all_built_in = len(on_tables) == len(estimators)
    return Preparation(
        estimators, dataset, screening, slices, rules, gate, all_built_in, notes, role_columns, to_explore
    )


def _check_survival_arguments(arguments: FitArguments) -> None:
    """Refuse a back-test of a survival target, and the arguments of survival beside any other target."""
    options = arguments.options
    if times := times_to_event(arguments.y):
        time = arguments.rows.time
        if time is not None and np.array_equal(np.asarray(time), np.asarray(times.duration)):
            raise InputError(
                f"{arg('time')} is the duration, so the folds would be split by the outcome. {arg('time')} is for each "
                f"row's date of entry, to train on earlier rows and test on later rows. Leave {arg('time')} out, or "
                "give that date.",
                argument="time",
            )
        if arguments.backtest:
            raise InputError(
                f"{arg('horizon')} runs a back-test of forecasts, which cannot take events and times. To score risks "
                f"by a time, set {arg('horizons')}.",
                argument="horizon",
            )
        return
    given = {"horizons": options.horizons is not None, "cause": options.cause != 1}
    given["censored"] = options.censored is not None
    if name := next((name for name, is_given in given.items() if is_given), None):
        raise InputError(
            f"{arg(name)} is for survival, and the target holds no events and times. Give {arg('duration')} and "
            f"{arg('event')} in place of {arg('y')}, or leave {arg(name)} out.",
            argument=name,
        )


def _clone_if_possible(model: Any) -> Any:
    """Return an unfitted clone, so that the user's later changes cannot reach it, or else the model itself.

    If it cannot be cloned, its fits will say so.
    """
    with suppress(Exception):
        return clone(model)
    return model


def target_for(y: Any, options: TaskOptions, models: Iterable[Any]) -> Predictions:
    """Read `y` as the truth of a task. A model that says whether it is a classifier settles which task."""
    return read_target(y, options, set(filter(None, map(_estimator_type, models))))


def _estimator_type(model: Any) -> str | None:
    """Return "survival", or else scikit-learn's tag for the model, such as "classifier", if it has one."""
    if is_for_survival(model):
        return "survival"
    return get_tags(model).estimator_type if hasattr(model, "__sklearn_tags__") else None


def _build_dataset(
    X: Any, y: Any, rows: RowInputs, user_models: list[Any], arguments: FitArguments
) -> tuple[Dataset, list[str]]:
    """Return the dataset to fit on, and any notes on how its target was read."""
    target = target_for(y, arguments.options, user_models)
    if rows.time is None and getattr(as_scheme(arguments.cv), "kind", None) == "time":
        rows = replace(rows, time=np.arange(len(target)))
    dataset = make_dataset(X, y, target, task_of(target).learning(), rows, arguments.fit_params, bool(user_models))
    return dataset, list(target.notes)


def models_by_name(models: Any) -> dict[str, Any]:
    """Return one model, a list or a mapping of them as {name: model}, refusing bad names and non-estimators."""
    if isinstance(models, Mapping):
        check_distinct(models, "models")
        named = {str(name): model for name, model in models.items()}
    elif isinstance(models, list | tuple):
        named = {model if isinstance(model, str) else type(model).__name__: model for model in models}
        if len(named) < len(models):
            raise InputError("Two of the models have the same name. Give them as {name: model}.", argument="models")
    else:
        named = {models if isinstance(models, str) else LONE_MODEL: models}
    if not named or BASELINE in named:
        raise InputError(
            f'Give at least one model, and none named "{BASELINE}": the baseline is always added.', argument="models"
        )
    for name, model in named.items():
        if not isinstance(model, str):
            check_estimator(model, f"Model {quote(name)}")
    return named


def weight_notes(dataset: Dataset, models: Mapping[str, Iterable[Any]]) -> list[str]:
    """Return a note for each model that cannot be fitted with the weights. `models` holds each name's variants."""
    if dataset.facts.importance is None:
        return []
    return [
        f"{quote(name)} cannot be fitted with weights, so the weights are used only to score it."
        for name, variants in models.items()
        if any(weight_keyword(variant) is None for variant in variants)
    ]


def warn_once(runner: FitRunner) -> tuple[WarningRecord, ...]:
    """Issue each of the models' first ten distinct warnings once, with its count of fits, and return records of all."""
    for message, count in list(runner.warnings.items())[:_MOST_WARNINGS]:
        warnings.warn(f"{message} (in {plural(count, 'fit')})", UserWarning, stacklevel=3)
    return tuple(WarningRecord(*message_and_count) for message_and_count in runner.warnings.items())


def _repeat_notes(data: Predictions) -> list[str]:
    """Return a note that counts by class include every repeat, if rows were predicted several times."""
    if data.repeats < 2 or not task_of(data).bare_details().classes:
        return []
    times = f"{data.repeats:.0f} times" if data.repeats.is_integer() else f"{data.repeats:.1f} times on average"
    return [f"Each row was tested {times}, so counts such as true positives are out of {len(data):,} predictions."]


def evaluate_out_of_fold(
    prepared: Preparation,
    fits: FoldFits,
    splits: list[Split],
    metrics: MetricNames,
    settings: Settings,
    findings: Iterable[Finding],
) -> Computed:
    """Evaluate the fits' out-of-fold predictions, with findings on the table and on overfitting.

    `findings` are about the fits themselves, and are listed first.
    """
    assessment = fits.assessment(lambda data: metrics_for(data, metrics, prepared.rules), settings)
    about_table = prepared.findings(splits)
    failed = tuple(sorted(model for model in fits.outcomes if fits.failures(model)))
    gate = replace(prepared.gate, failed=failed, unscored=fits.unscored).given(about_table)
    source = computed(assessment, "cross-validation", gate, prepared.by, prepared.rules, fitted_here=True)
    if prepared.to_explore is not None:
        source = explored(source, prepared.to_explore)
    overfitted = once_for_all(assessment, partial(overfitting, fits.training_scores(assessment)))
    return finished(
        source,
        findings=(*findings, *about_table, *source.document.findings, *overfitted),
        notes=(*prepared.notes(splits), *fits.notes(), *_repeat_notes(assessment.data)),
    )
