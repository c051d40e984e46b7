"""What to expect of a model that is fitted on all rows, which no rows are left to measure."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace

from truescore.analysis.assessment import Assessment
from truescore.api.promise import Expected
from truescore.api.sources import Computed, ResultSource
from truescore.data.output import LONE_MODEL
from truescore.document.details import of_model
from truescore.document.records import from_record
from truescore.fitting.problem import Candidate
from truescore.formulas.metric import Metric
from truescore.formulas.regression import mae
from truescore.inference.estimate import Estimate
from truescore.inference.interval import within
from truescore.selection.learning_curve import change_from_all_rows
from truescore.selection.refitting import Refitting, predicted_on
from truescore.selection.search import Rechoosing


@dataclass(frozen=True)
class AllRowsPromise:
    """The estimates to promise, and whether they allow for the further rows."""

    expected: Expected
    has_room: bool
    # This assesses the winner's own out-of-fold predictions, where a search's outer folds had other winners.
    of_winner: Assessment | None


def expected_on_all_rows(refitting: Refitting, model_name: str, source: ResultSource) -> AllRowsPromise:
    """Return the estimates to promise for a model that is fitted on all rows.

    They are the cross-validation's estimates, with each interval stretched by the change that training on all rows is
    expected to bring.
    """
    records = of_model(source.document.metrics, model_name)
    expected = Expected({record.metric: from_record(record, Estimate) for record in records})
    # A search that is not nested keeps no rows, and estimates only the metric that made its choice.
    metrics = source.assessment.metrics if isinstance(source, Computed) else [refitting.metric]
    metrics = [metric for metric in metrics if metric.name in expected]
    if refitting.dataset.backtest and isinstance(source, Computed) and mae not in metrics:
        # New rows come with no history to scale their errors by, so they need a promise that is not MASE.
        metrics.append(mae)
        expected[mae.name] = source.assessment.estimate(model_name, mae)
    of_winner = None
    if isinstance(source, Computed) and len(metrics) > 1 and _had_other_winners(refitting, model_name):
        of_winner = _cross_validated(refitting, model_name, metrics)
        expected = _winners_own_estimates(of_winner, refitting.metric, expected)
    changes = change_from_all_rows(refitting, model_name, metrics)
    for metric in metrics:
        if metric.name in changes and metric.name in expected:
            estimate = expected[metric.name]
            change = changes[metric.name]
            low, high = within(estimate.low + min(change, 0), estimate.high + max(change, 0), metric.bounds)
            expected[metric.name] = replace(estimate, low=low, high=high)
    return AllRowsPromise(expected, bool(changes), of_winner)


def is_same_candidate(first: Candidate, second: Candidate) -> bool:
    """Return whether two candidates hold the very same estimator and settings.

    Identity is compared because settings may hold arrays and estimators, which have no plain equality. A search never
    copies them.
    """
    return first.base is second.base and first.params is second.params


def _had_other_winners(refitting: Refitting, model_name: str) -> bool:
    """Return whether any outer fold of a search chose another candidate than the final winner."""
    search = refitting.rechoosing
    if not isinstance(search, Rechoosing):
        return False
    winners = [search.grid.candidates[winner] for winner in search.known.values() if winner is not None]
    return not all(is_same_candidate(winner, refitting.candidates[model_name]) for winner in winners)


def _cross_validated(refitting: Refitting, model_name: str, metrics: list[Metric]) -> Assessment | None:
    """Cross-validate the winner itself, or return None if it cannot be fitted on some fold."""
    dataset = refitting.dataset
    candidate = refitting.candidates[model_name]
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        splits = dict(enumerate(refitting.distinct_splits()))
        tests = {fold: split.test for fold, split in splits.items()}
        by_fold = {fold: predicted_on(candidate, dataset, split) for fold, split in splits.items()}
        return Assessment(dataset.out_of_fold(tests, {LONE_MODEL: by_fold}), metrics, refitting.settings)
    return None


def _winners_own_estimates(of_winner: Assessment | None, main: Metric, nested: Expected) -> Expected:
    """Return the nested estimate of the main metric, and the winner's own of those that had no say in the choice.

    Candidates that tie on the main metric can differ widely on others, such as recall and log loss, so a mixture of
    the outer folds' winners says little there. Each interval spans both estimates, since the choice may flatter one.
    Without the winner's own predictions, nothing is promised of the other metrics.
    """
    expected = Expected({main.name: nested[main.name]})
    if of_winner is None:
        return expected
    for metric in of_winner.metrics:
        if metric.name not in expected and of_winner.applies(LONE_MODEL, metric):
            estimate = of_winner.estimate(LONE_MODEL, metric)
            low = min(estimate.low, nested[metric.name].low)
            expected[metric.name] = replace(estimate, low=low, high=max(estimate.high, nested[metric.name].high))
    return expected
