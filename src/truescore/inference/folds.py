"""A metric on out-of-fold predictions: the mean of the folds' scores, where folds can be scored."""

from dataclasses import dataclass
from math import isnan

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric


def fold_scores(metric: Metric, scored: Scored) -> Floats:
    """Return the metric on each fold's rows, with NaN where it is undefined."""
    parts = scored.once("folds", lambda: [scored.take(rows, part) for rows, part in scored.data.fold_parts.values()])
    return scored.once((metric, "folds"), lambda: np.array([metric.value(part) for part in parts]))


def has_scorable_folds(scored: Scored) -> bool:
    """Say whether there are folds and the median one has several rows, unlike under leave-one-out."""
    folds = scored.data.folds
    return folds is not None and scored.once("scorable folds", lambda: bool(np.median(np.bincount(folds.codes)) > 1))


def mostly_defined(scores: Floats) -> bool:
    """Say whether at least half of the scores are not NaN."""
    return bool(np.isnan(scores).mean() <= 0.5)


def reported_value(metric: Metric, scored: Scored) -> tuple[float, str | None]:
    """Return the metric's point estimate, and a remark if there are folds and it is not the mean of them all.

    Pooling is the last resort: scores from different fits are not on one scale, which biases ROC AUC.
    """
    return scored.once((metric, "reported"), lambda: _reported_value(metric, scored))


def _reported_value(metric: Metric, scored: Scored) -> tuple[float, str | None]:
    """Compute `reported_value`: the mean over folds where they can be scored, and else the pooled value."""
    pooled = metric.value(scored)
    if isnan(pooled):
        return pooled, None
    if not scored.data.averages_folds:
        return pooled, metric.summary.caveat(scored)
    if metric.pools_folds:
        harm = "overstate" if metric.target is None else "bias"
        return pooled, f"pooled over folds, since a single fold has too few rows and would {harm} this metric"
    if not has_scorable_folds(scored):
        return pooled, "pooled over folds, which are too small to score one by one"
    scores = fold_scores(metric, scored)
    undefined = int(np.isnan(scores).sum())
    if not mostly_defined(scores):
        return pooled, f"pooled over folds, because in {undefined} of {len(scores)} folds {metric.undefined}"
    remark = (
        f"the mean of {len(scores) - undefined} of {len(scores)} folds, because in the other folds {metric.undefined}"
    )
    return float(np.nanmean(scores)), remark if undefined else None


@dataclass(frozen=True)
class Centre:
    """Where to centre an interval, since the reported `value` may differ from the `pooled` one that draws surround.

    The lower bound is shifted to reach down from `least`, and the upper one to reach up from `most`.
    """

    value: float
    pooled: float
    least: float
    most: float

    @staticmethod
    def of(metric: Metric, value: float, pooled: float) -> "Centre":
        """Return the centre that spans the reported and the pooled value or, for a ranking, only the reported."""
        if metric.summary.is_ranking:
            # Pooling biases a ranking. Any other metric's truth may lie nearer either figure.
            return Centre(value, pooled, value, value)
        return Centre(value, pooled, min(value, pooled), max(value, pooled))

    def widened(self, error: float) -> "Centre":
        """Return this centre extended by `error` on each side, as for a value that is only known approximately."""
        return Centre(self.value, self.pooled, self.least - error, self.most + error)


def gain_from_averaging(metric: Metric, scored: Scored) -> float:
    """Return the utility gained by averaging each row's predictions over the repeats of cross-validation."""
    data = scored.data
    rows = data.by_rows.clusters

    def averaged(column: Floats) -> Floats:
        sums = np.column_stack([rows.totals(values) for values in column.reshape(len(data), -1).T])
        return rows.for_rows(sums / rows.totals(None)[:, None]).reshape(column.shape)

    value = metric.value(Scored(data, scored.output.with_column(metric.reads, averaged)))
    return metric.utility(value) - metric.utility(metric.value(scored))
