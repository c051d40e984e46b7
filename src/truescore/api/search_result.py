"""The result of `search`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import polars as pl
from msgspec.structs import asdict as fields_of
from msgspec.structs import replace as with_fields

import truescore
from truescore.analysis.gate import Accept, Gate
from truescore.analysis.requirements import RuleResult, check_rules
from truescore.analysis.rules import parse_rules
from truescore.analysis.scores import AssessedScores, Scores, WithExpected
from truescore.analysis.thresholds import Goal
from truescore.api.evaluation import Comparison, Evaluation
from truescore.api.final_options import FinalOptions
from truescore.api.result import Result, frame_of
from truescore.api.sources import Computed, computed, finished
from truescore.api.study import Study, checked_refitting
from truescore.api.types import FilePath
from truescore.data.output import LONE_MODEL
from truescore.document.details import Extras, Report
from truescore.document.records import CORRECTED, CandidateRecord, ColumnImportance, FitCount, OuterFold, SearchRecord
from truescore.errors import InputError, arg
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Estimate

if TYPE_CHECKING:
    from truescore.api.final_record import Finalized
    from truescore.selection.refitting import Refitting

# With more columns, permuting each would take too long to do unasked.
_MOST_COLUMNS_SHOWN = 200


@dataclass(frozen=True)
class Chosen:
    """The parts of a search's result that JSON cannot hold, such as the fitted winner and its settings as objects."""

    settings: Mapping[str, Any]
    estimator: Any
    importances: pl.DataFrame | None
    refitting: Refitting


def needs_unseen_predictions(opening: str) -> InputError:
    """Return the error for what a search that is not nested cannot give. `opening` ends in "needs" or "need"."""
    message = f"{opening} predictions that played no part in the choice of the winner. Leave out {arg('nested=False')}."
    return InputError(message, argument="nested")


@dataclass(frozen=True, eq=False, repr=False)
class Search(Result):
    """The result of `search`: the chosen settings, and an honest score for them."""

    _chosen: Chosen | None = None
    _study: Study | None = None

    @property
    def _record(self) -> SearchRecord:
        """The document's record of the search."""
        assert self._source.document.search is not None
        return self._source.document.search

    @property
    def best_params(self) -> dict[str, Any]:
        """The chosen settings. Where several models competed, "model" names the winner."""
        return dict(self._record.best_params if self._chosen is None else self._chosen.settings)

    @property
    def n_iter(self) -> int:
        """The number of candidates tried. Giving it as `n_iter`, with `race=True`, repeats a search on a budget."""
        return len(self._record.candidates)

    @property
    def best_estimator(self) -> Any:
        """The model with the chosen settings, fitted on all rows. It is of whatever class was searched."""
        if self._chosen is None:
            raise InputError("A saved result does not hold the model. Save the model with save_model.")
        return self._chosen.estimator

    @property
    def metric(self) -> str:
        """The name of the metric that made the choice."""
        return self._source.document.main_metric

    @property
    def expected(self) -> Estimate:
        """The estimate of the model's score on new data."""
        return self._record.expected

    @property
    def tuning_score(self) -> float:
        """The winner's own cross-validated score. It made the choice, so it is optimistic."""
        return self._record.tuning_score

    @property
    def fits(self) -> FitCount:
        """The numbers of fits `.run` and `.reused`: one per candidate and training set, and the final refit."""
        return self._record.fits

    @property
    def warnings(self) -> list[dict[str, str | int]]:
        """The candidates' warnings, each as its `message` and the number of `fits` that gave it."""
        assert self._source.document.cross_validation is not None
        return list(map(fields_of, self._source.document.cross_validation.warnings))

    @property
    def importances(self) -> pl.DataFrame | None:
        """The model's coefficients or importances, largest first, where it has them.

        A built-in model's coefficients are per unit of each column, and ranked by the effect of one standard deviation.
        Those of your own pipeline apply to the columns as its earlier steps left them, perhaps scaled.
        A tree model's importances count its splits or their gains. For permutation importances, call
        `evaluation.importances()`.
        """
        if self._chosen is not None:
            return None if self._chosen.importances is None else self._chosen.importances.clone()
        record = self._record.importances
        return None if record is None else frame_of(map(fields_of, record.terms)).rename({"value": record.kind})

    @property
    def candidates(self) -> pl.DataFrame:
        """A table with a row per candidate, in the order tried: its settings and its tuning scores.

        A candidate that a race dropped has no score. `race` holds how far behind it was after each round.
        """
        table = _frame_with_settings(self._record.candidates)
        return table if self._record.is_race else table.drop("race")

    @property
    def outer_folds(self) -> pl.DataFrame:
        """A table of each outer fold's own winner, and its score on that fold."""
        return _frame_with_settings(self._record.outer_folds)

    @property
    def evaluation(self) -> Study:
        """The `Study` of the outer folds' or the test part's predictions. A search with neither has none."""
        if self.expected.method == CORRECTED:
            raise needs_unseen_predictions("An evaluation, a rule or a threshold needs")
        return self._study or Study(self._source)

    def compare(self, reference: str, model: str) -> Comparison:
        """Return the differences of `model` minus `reference` in its `evaluation`. Either may be "baseline"."""
        return self.evaluation.compare(reference, model)

    def check(self, *rules: str | Iterable[str], accept: Accept = None) -> list[RuleResult]:
        """Return each rule's result on its `evaluation`: holds, fails or not shown."""
        return self.evaluation.check(*rules, accept=accept)

    def require(self, *rules: str | Iterable[str], accept: Accept = None) -> None:
        """Raise AssertionError, with the numbers, unless every rule is shown to hold on its `evaluation`."""
        __tracebackhide__ = True
        self.evaluation.require(*rules, accept=accept)

    def finalize(
        self,
        *,
        calibrate: bool = False,
        require: str | None = None,
        maximize: str | Metric | None = None,
        costs: Mapping[str, float] | None = None,
        share: float | None = None,
        threshold: float | None = None,
        interval: float | None = None,
        accept: Accept = None,
    ) -> truescore.FinalModel:
        """Return the chosen model, fitted and ready to use. See `Study.finalize`."""
        options = FinalOptions(calibrate, Goal.if_any(require, maximize, costs, share), threshold, interval)
        return final_model_of(self, options, accept).model

    def save_model(self, path: FilePath) -> None:
        """Write `best_estimator`, for `pickle.load` or `joblib.load`, with `finalize`'s promise for the command."""
        from truescore.api.final_model import write_pickles

        write_pickles(path, self.best_estimator, self.finalize().promise)

    @property
    def _fitted_model(self) -> Any:
        return None if self._chosen is None else self._chosen.estimator

    @property
    def _refitting(self) -> Refitting:
        """The table, splits and winner for fitting again. A saved result, or a table that has changed, is refused."""
        return checked_refitting(self._chosen.refitting if self._chosen else None)

    def _permutation_importances(self) -> list[ColumnImportance]:
        """Fit the winner again on each fold, and measure what the main metric loses when each column is permuted."""
        refitting = self._refitting
        from truescore.selection.permutation_importance import permutation_importances

        return permutation_importances(refitting, LONE_MODEL)

    @cached_property
    def _unasked_importances(self) -> list[ColumnImportance]:
        """The permutation importances, or none if the input has no columns or too many, or a fit fails."""
        with suppress(InputError):
            if len(self._refitting.used_columns(LONE_MODEL)) <= _MOST_COLUMNS_SHOWN:
                return self._permutation_importances()
        return []

    def _report(self, extras: Extras) -> Report:
        """Return the report, adding permutation importances where the model's own are misleading counts of splits."""
        record = self._record.importances
        if record and record.kind == "importance" and not extras.importances:
            extras = replace(extras, importances=self._unasked_importances)
        return super()._report(extras)


def importances_of(search: Search, is_asked: bool) -> list[ColumnImportance]:
    """Return the winner's permutation importances for the command's report, or none if they may be costly and unasked.

    A model of the user's own may be slow to fit again. If its importances are counts of splits, the result itself still
    measures these in their place.
    """
    from truescore.fitting.models import is_trusted

    if is_asked:
        return search._permutation_importances()
    return search._unasked_importances if is_trusted(search.best_estimator) else []


def final_model_of(search: Search, options: FinalOptions, accept: Accept) -> Finalized:
    """Finalize a search's winner, and return it with the record that the command's report shows."""
    from truescore.api.finalizing import finalize_model

    return finalize_model(search._refitting, LONE_MODEL, search._source, options, accept, search.best_estimator)


def held_out_evaluation(search: Search, final: Finalized) -> Evaluation | None:
    """Evaluate the predictions that measured a search's final model, or return None if those are the search's own."""
    if final.held_out is None:
        return None
    return Evaluation(finished(computed(final.held_out, "evaluation", Gate(), search._refitting.by, fitted_here=True)))


def with_rules_at_final_threshold(search: Search, final: Finalized, held_out: Evaluation) -> Search:
    """Return the search with its rules on metrics of labels judged at the final model's threshold.

    At the default threshold, a rule could hold for a model that is not the one being saved.
    """
    source = search._source
    if not isinstance(source, Computed):
        return search

    def judged_again(result: RuleResult) -> RuleResult:
        (rule,) = parse_rules(result.rule)
        if rule.is_on_spots:
            return result
        metric = AssessedScores(source.assessment).find(rule.metric_name)
        if metric.reads != "labels":
            return result
        scores = held_out._source.scores
        if metric.name in final.model.expected:
            scores = cast(Scores, WithExpected(scores, metric.name, final.model.expected[metric.name]))
        return check_rules([rule], scores, source.gate)[0]

    results = map(judged_again, source.document.requirements)
    document = with_fields(source.document, requirements=tuple(results))
    return replace(search, _source=replace(source, document=document))


def _frame_with_settings(records: Sequence[CandidateRecord | OuterFold]) -> pl.DataFrame:
    """Return the records as a table that starts with a column for each parameter in their settings."""
    table = frame_of(fields_of(record) | {"params": None} for record in records).drop("params", strict=False)
    columns = []
    for name in dict.fromkeys(name for record in records for name in record.params):
        values = [record.params.get(name) for record in records]
        values = [str(value) if isinstance(value, list | dict) else value for value in values]
        columns.append(pl.Series(f"param_{name}" if name in table.columns else name, values, strict=False))
    return pl.DataFrame([*columns, *table.get_columns()])
