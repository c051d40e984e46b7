"""A metric on out-of-fold predictions: the mean of the folds' scores, where folds can be scored."""

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric


def fold_scores(metric: Metric, scored: Scored) -> Floats:
    parts = scored.once("folds", lambda: [scored.take(rows, part) for rows, part in scored.data.fold_parts.values()])
    return np.array([metric.value(part) for part in parts])


def mostly_defined(scores: Floats) -> bool:
    return bool(np.isnan(scores).mean() <= 0.5)


def reported_value(metric: Metric, scored: Scored) -> tuple[float, str | None]:
    """The value to report, and a remark where it is not the plain mean over folds.

    Pooling is the last resort: scores from different fits are not on one scale, which biases ROC AUC.
    """
    pooled, folds = metric.value(scored), scored.data.folds
    if folds is None or np.isnan(pooled):
        return pooled, None
    if scored.once("single rows", lambda: np.median(np.bincount(folds.codes)) <= 1):
        return pooled, "pooled over folds, which are too small to score one by one"
    scores = fold_scores(metric, scored)
    undefined = int(np.isnan(scores).sum())
    if not mostly_defined(scores):
        return pooled, f"pooled over folds, because in {undefined} of {len(scores)} {metric.undefined}"
    remark = f"the mean of {len(scores) - undefined} of {len(scores)} folds; in the others {metric.undefined}"
    return float(np.nanmean(scores)), remark if undefined else None
