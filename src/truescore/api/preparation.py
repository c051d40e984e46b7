"""What `cross_validate` and `search` do before the first fit, and say after the last."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truescore.analysis.requirements import Rule, parse_rules, subjects_of
from truescore.api.evaluation import metrics_for
from truescore.api.gate import Accept, accepted_codes
from truescore.api.named_columns import check_not_needed, described_columns, look_up_by, take_out
from truescore.checks.finding import Finding
from truescore.checks.fits import future_in_training
from truescore.checks.table import Screening, screen
from truescore.data.arrays import Coded, check_distinct, check_indexes
from truescore.data.features import text_formats
from truescore.data.forks import check_not_forked
from truescore.data.predictions import BASELINE, LONE_MODEL, Output, Predictions
from truescore.data.slicing import named_columns, slice_columns
from truescore.errors import Input, InputError, listing, plural, quote
from truescore.fitting.models import built_in
from truescore.fitting.problem import row_count
from truescore.fitting.readying import check_estimator
from truescore.fitting.routing import weight_keyword
from truescore.fitting.runner import Runner
from truescore.fitting.schemes import as_scheme
from truescore.fitting.splits import Split
from truescore.metrics.choice import MetricNames
from truescore.metrics.registry import Metric
from truescore.report.wording import Document
from truescore.selection.dataset import Dataset, make_dataset

_DIAGRAM_SPLITS, _DIAGRAM_CELLS = 10, 100


@dataclass(frozen=True)
class Preparation:
    models: dict[str, Any]
    given: Dataset
    screening: Screening
    by: dict[str, Coded]
    rules: list[Rule]
    accepted: frozenset[str]
    all_built_in: bool
    reading_notes: list[str]

    @property
    def dataset(self) -> Dataset:
        return self.screening.dataset

    def findings(self, splits: list[Split]) -> list[Finding]:
        """About the table and how it is split."""
        return [*self.screening.findings(splits, self.all_built_in), *future_in_training(self.given.time, splits)]

    def notes(self, splits: list[Split]) -> list[str]:
        notes = list(self.reading_notes)
        if self.dataset.classes and all(len(split.test) == 1 for split in splits):
            notes.append(
                "Under leave-one-out, each training part is short of its test row's class. That can lower a score, or "
                "with balanced class weights give the label away. Stratified folds do neither."
            )
        return notes

    def expected_predictions(self) -> Predictions:
        """What the models look able to give, so that a wrong metric or rule is refused before any fit."""
        dataset, blank = self.dataset, np.zeros(1)

        def output(model: Any) -> Output:
            if not dataset.classes:
                return Output(values=blank)
            # Some ensembles show no methods at all until they are fitted.
            probable = hasattr(model, "predict_proba") or not hasattr(model, "predict")
            return Output(
                blank.astype(np.int32),
                blank if probable or hasattr(model, "decision_function") else None,
                blank if probable else None,
            )

        bare = replace(dataset, weights=None).part(np.arange(1))
        return replace(bare, models={name: output(model) for name, model in self.models.items()})

    def metrics(self, names: MetricNames) -> list[Metric]:
        return metrics_for(self.expected_predictions(), names, self.rules)


def prepare(
    models: Any,
    X: Any,
    y: Any,
    *,
    cv: Any,
    task: str | None,
    pos_label: Any,
    by: Any,
    require: Any,
    accept: Accept,
    fit_params: Mapping[str, Any] | None,
    seed: int,
    **columns: Any,
) -> Preparation:
    """`columns` are groups, time and sample_weight: values, or the name of a column of X."""
    check_not_forked()
    given, rules, accepted = _named(models), parse_rules(require), accepted_codes(accept)
    subjects_of(rules, list(given))
    own = {name: model for name, model in given.items() if not isinstance(model, str)}
    by = look_up_by(X, by, row_count(X))
    X, columns = take_out(X, {"y": y, **columns})
    y = columns.pop("y")
    check_not_needed(own, X, columns)
    check_indexes(
        {Input("X"): X, Input("y"): y} | {Input("by", str(name)): column for name, column in named_columns(by).items()}
    )
    dataset = make_dataset(list(own.values()), X, y, task, pos_label, fit_params, **columns)
    if dataset.time is None and getattr(as_scheme(cv), "kind", None) == "time":
        dataset = replace(
            dataset, time=Coded(np.arange(len(dataset.truth), dtype=np.int32), np.arange(len(dataset.truth)))
        )
    described = described_columns(dataset.X, columns)
    screening = screen(dataset, cv, described, seed)
    ignored = [*described, *screening.identifiers, *screening.adopted]
    formats = text_formats(dataset.X, ignored) if len(own) < len(given) else {}
    built = {
        name: own[name] if name in own else built_in(model, bool(dataset.classes), ignored, formats)
        for name, model in given.items()
    }
    notes = []
    if parsed := [name for name, written in formats.items() if written.kind == "numbers"]:
        notes.append(f"The text in {listing(parsed, 5)} was read as numbers. For categories, use a categorical type.")
    sliced = slice_columns(by, Input("y"), len(dataset.truth))
    return Preparation(built, dataset, screening, sliced, rules, accepted, not own, notes)


def weight_notes(dataset: Dataset, models: Mapping[str, Iterable[Any]]) -> list[str]:
    """`models` holds the variants that each name stands for."""
    if dataset.weights is None:
        return []
    return [
        f"{quote(name)} cannot be fitted with weights, so they apply only to its scores."
        for name, variants in models.items()
        if any(weight_keyword(variant) is None for variant in variants)
    ]


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        check_distinct(models, "models")
        named = {str(name): model for name, model in models.items()}
    elif isinstance(models, list | tuple):
        named = {model if isinstance(model, str) else type(model).__name__: model for model in models}
        if len(named) < len(models):
            raise InputError("Two of the models have the same name. Give them as {name: model}.")
    else:
        named = {models if isinstance(models, str) else LONE_MODEL: models}
    if not named or BASELINE in named:
        raise InputError(f'Give at least one model, and none named "{BASELINE}": the baseline is always added.')
    for name, model in named.items():
        if not isinstance(model, str):
            check_estimator(model, f"Model {quote(name)}")
    return named


def warn_once(runners: Iterable[Runner]) -> list[Document]:
    """Each of the models' warnings, once, with the number of fits that gave it."""
    counted: dict[str, int] = {}
    for runner in runners:
        for message, count in runner.warnings.items():
            counted[message] = counted.get(message, 0) + count
    for message, count in list(counted.items())[:10]:
        warnings.warn(f"{message} (in {plural(count, 'fit')})", UserWarning, stacklevel=3)
    return [{"message": message, "fits": count} for message, count in counted.items()]


def split_diagram(dataset: Dataset, splits: list[Split]) -> Document:
    """A letter for each of a hundred rows in the first splits: t trains, x tests, and a dot does neither."""
    rows = len(dataset.truth)
    ordered_by = "time" if dataset.time else "group" if dataset.groups else "file"
    key = dataset.time or dataset.groups
    order = np.arange(rows) if key is None else np.argsort(key.codes, kind="stable")
    shown = order[np.linspace(0, rows - 1, min(rows, _DIAGRAM_CELLS)).astype(int)]
    lines = [
        np.where(np.isin(shown, s.test), "x", np.where(np.isin(shown, s.train), "t", "."))
        for s in splits[:_DIAGRAM_SPLITS]
    ]
    return {"order": ordered_by, "rows": ["".join(line) for line in lines]}
