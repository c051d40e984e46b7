"""Scores from several fits, put on one scale for the draws of a ranking metric.

The reported value compares rows within each fold, while the draws pool all folds. Where each fit has a level of its
own, most pooled pairs are decided by their folds alone. They then hardly vary, and a difference would look too certain.
"""

from math import isclose

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric
from truescore.inference.folds import has_scorable_folds, reported_value

# While the folds explain less than this share of the variance of the ranks, pooling narrows an interval by under 5%.
_MOST_DUE_TO_FOLDS = 0.15


def on_one_scale(metric: Metric, scored: Scored) -> Scored:
    """Return the model with its scores ranked within each fold, if the folds' levels differ and the value stays."""
    if not (metric.summary.is_ranking and scored.data.averages_folds and has_scorable_folds(scored)):
        return scored
    ranked = scored.once((on_one_scale, metric.reads), lambda: _ranked_within_folds(scored, metric.reads))
    if ranked is None or not isclose(reported_value(metric, ranked)[0], reported_value(metric, scored)[0]):
        return scored
    return ranked


def _ranked_within_folds(scored: Scored, reads: str) -> Scored | None:
    """Return the model with each column of scores ranked within folds, or None if the folds share one level."""
    data = scored.data
    output = scored.output
    columns = (column for run in output.runs or [output] for column in run[reads].reshape(len(data), -1).T)
    if not any(_share_due_to_folds(data, _mid_ranks(column)) > _MOST_DUE_TO_FOLDS for column in columns):
        return None

    def ranked(scores: Floats) -> Floats:
        ranks = np.empty(scores.shape)
        for rows, _ in data.fold_parts.values():
            ranks[rows] = np.apply_along_axis(_mid_ranks, 0, scores[rows])
        return ranks

    return Scored(data, output.with_column(reads, ranked))


def _mid_ranks(scores: Floats) -> Floats:
    """Return the share of the scores below each one, where ties count half."""
    _, codes, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[codes] / len(scores))


def _share_due_to_folds(data: Predictions, ranks: Floats) -> float:
    """Return the share of the ranks' variance that lies between the folds, beyond what chance puts there."""
    if not (variance := float(ranks.var())):
        return 0.0
    between = sum(len(rows) * (ranks[rows].mean() - 0.5) ** 2 for rows, _ in data.fold_parts.values()) / len(ranks)
    return float(between / variance - (len(data.fold_parts) - 1) / len(ranks))
