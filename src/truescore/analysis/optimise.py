"""The threshold that does best on a metric or on costs, and what choosing it that way is worth on new rows."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
import polars as pl

from truescore.analysis.assessment import Assessment
from truescore.analysis.certify import all_thresholds
from truescore.data.accumulators import Call
from truescore.data.arrays import Codes, Floats
from truescore.data.labels import labels_at
from truescore.data.output import LONE_MODEL, Output
from truescore.data.predictions import Predictions, Subset
from truescore.engine.draws import hashed
from truescore.engine.scored import Scored
from truescore.engine.settings import CROSS_VALIDATED, Settings
from truescore.engine.threads import in_threads, spans
from truescore.formulas.label import selection_rate
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Estimate
from truescore.summaries.counts import Confusion
from truescore.summaries.ranks import sorted_by_positive

_FOLDS = 5
_THRESHOLDS_AT_A_TIME = 1 << 16


def _metric_at(scored: Scored, metric: Metric, cuts: Floats) -> Floats:
    """Return the value of a metric of the confusion counts at each of the thresholds `cuts`."""
    positive = scored.data.binary.positive
    ranked = sorted_by_positive(scored)
    parts = (
        Confusion.of_two_classes(ranked.counts_at(cuts[span]), positive)
        for span in spans(len(cuts), _THRESHOLDS_AT_A_TIME)
    )
    return np.concatenate([metric.compute(part) for part in parts])


def threshold_table(scored: Scored, metrics: list[Metric]) -> pl.DataFrame:
    """Return a row for each distinct score, with the confusion counts and the metrics at that threshold."""
    cuts = all_thresholds(scored)[:-1]
    counts = sorted_by_positive(scored).counts_at(cuts)
    # The selection rate is the one metric of labels that is no formula of the confusion counts.
    selected = (counts.tp + counts.fp) / scored.data.total
    values = {
        metric.name: selected if metric is selection_rate else _metric_at(scored, metric, cuts) for metric in metrics
    }
    return pl.DataFrame({"threshold": cuts, **vars(counts), **values})


def best_threshold(scored: Scored, metric: Metric) -> float:
    """Return the threshold at which the metric is best on these rows, and the lowest of any that tie."""
    cuts = all_thresholds(scored)
    return float(cuts[np.nan_to_num(metric.utility(_metric_at(scored, metric, cuts)), nan=-inf).argmax()])


def cross_fitted(data: Predictions, metric: Metric, settings: Settings) -> Estimate:
    """Estimate the metric on new rows at a tuned threshold, by labelling each fold at the other folds' best one."""
    rng = np.random.default_rng([settings.seed, 2])
    held_out = (
        _cross_fitted_labels_chunked(data, metric, rng) if data.is_chunked else _cross_fitted_labels(data, metric, rng)
    )
    if held_out is None:
        return Estimate(np.nan, reason=f"there are too few {data.clusters.kind} to hold any out")
    estimate = Assessment(held_out, [metric], replace(settings, inflation=CROSS_VALIDATED)).estimate(LONE_MODEL, metric)
    return replace(estimate, method=f"cross-fitted in {_FOLDS} folds; {estimate.method}")


def _cross_fitted_labels(data: Predictions, metric: Metric, rng: np.random.Generator) -> Predictions | None:
    """Return the rows with each fold labelled at the threshold that is best on the others, or None if only one fold."""
    data, folds = _assign_folds(data, rng)
    if folds.min() == folds.max():
        return None
    cuts = in_threads(
        lambda fold: _best_threshold_on(data, metric, np.flatnonzero(folds != fold)), range(_FOLDS), len(data)
    )
    return replace(
        data, models={LONE_MODEL: _labels_at_fold_thresholds(lambda _: folds, np.array(cuts), _only_model(data))}
    )


def _cross_fitted_labels_chunked(data: Predictions, metric: Metric, rng: np.random.Generator) -> Predictions | None:
    """Return chunked rows with each fold labelled at the other folds' best threshold, or None if only one fold.

    Unlike in memory, a row with a count is not split between folds.
    """
    by_cluster = (
        None if data.clusters.codes is None else (rng.permutation(data.clusters.size) % _FOLDS).astype(np.int32)
    )
    folds = Call(_chunk_folds, by_cluster, int(rng.integers(2**63)))
    parts = data.split_by(folds, _FOLDS)
    cuts = np.zeros(_FOLDS)
    if len(parts) < 2:
        return None

    def best_threshold_without(rows: Subset) -> float:
        cut = _best_threshold_on(data, metric, data.outside(rows))
        data.release(rows)
        return cut

    cuts[list(parts)] = data.each(best_threshold_without, parts.values())
    return replace(data, models={LONE_MODEL: _only_model(data).derived(Call(_labels_at_fold_thresholds, folds, cuts))})


def _chunk_folds(by_cluster: Codes | None, seed: int, chunk: Predictions) -> Codes:
    """Return each row's fold in a chunk: its cluster's if `by_cluster` is given, and else a hash of its position."""
    return hashed(seed, _FOLDS, chunk.places) if by_cluster is None else chunk.clusters.for_rows(by_cluster)


def _only_model(data: Predictions) -> Scored:
    """Return the predictions of the one model that `data` holds."""
    return Scored(data, *data.models.values())


def _best_threshold_on(data: Predictions, metric: Metric, rows: Subset) -> float:
    """Return the threshold at which the only model's metric is best on this subset of the rows."""
    return best_threshold(_only_model(data.part(rows)), metric)


def _labels_at_fold_thresholds(folds: Callable[[Any], Codes], cuts: Floats, scored: Scored) -> Output:
    """Return labels made by cutting each row's score at its own fold's threshold in `cuts`."""
    data = scored.data
    return Output({"labels": labels_at(scored.output["scores"], cuts[folds(data)], data.binary.positive)})


def _assign_folds(data: Predictions, rng: np.random.Generator) -> tuple[Predictions, Codes]:
    """Assign the rows to random folds, and return the rows and the fold of each.

    Clusters stay whole, and plain rows are stratified by class. A row with a count is split between folds as its copies
    would be, so the rows returned may be more.
    """
    clusters = data.clusters
    if clusters.codes is not None:
        return data, (rng.permutation(clusters.size) % _FOLDS).astype(np.int32)[clusters.codes]
    if clusters.copies is not None:
        shares = rng.multinomial(clusters.copies.astype(np.int64), np.full(_FOLDS, 1 / _FOLDS))
        rows, folds = np.nonzero(shares)
        copies = shares[rows, folds].astype(float)
        weights = data.weighted(1 / clusters.copies)[rows] * copies
        return replace(data.take(rows), weights=weights, counts=copies), folds.astype(np.int32)
    by_row = np.empty(len(data), np.int32)
    by_row[np.argsort(data.truth + rng.random(len(data)))] = np.arange(len(data), dtype=np.int32) % _FOLDS
    return data, by_row
