"""Setting a slice against the other slices of its column, each scored by itself.

Rows of several slices can score better together than in any one of them. If three slices have a ROC AUC of 0.75 and
different shares of positives, any two of them together have more, so each would be worse than the other rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from truescore.data.arrays import Floats
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Estimate
from truescore.summaries.judged import JudgedMean
from truescore.summaries.mean import Mean


@dataclass(frozen=True)
class Peer:
    """A slice's estimate, and the number of clusters that limit its evidence, which is its weight among its peers."""

    estimate: Estimate
    clusters: float


def depends_on_the_mix(metric: Metric) -> bool:
    """Say whether pooling slices can give a better value than each has. A share or a mean of rows cannot."""
    if metric.target is not None:
        return True
    is_rate = metric.pooled or (metric.reads == "labels" and metric.without_positive is not None)
    is_mean = isinstance(metric.summary, JudgedMean) or (isinstance(metric.summary, Mean) and metric.summary.subtracts)
    return not (is_rate or is_mean)


def p_values_against_peers(peers: Sequence[Peer], metric: Metric, alpha: float) -> Floats:
    """Test that each slice is worse than the mean of the others, from their intervals at the level `alpha`.

    The p-value is 1 for a slice that has no interval, or no other slice to go by.
    """
    values, lows, highs = np.array([(peer.estimate.value, peer.estimate.low, peer.estimate.high) for peer in peers]).T
    utilities = metric.utility(values)
    reach_up = metric.utility(np.clip(metric.perfect, lows, highs)) - utilities
    reach_down = utilities - np.minimum(metric.utility(lows), metric.utility(highs))
    has_interval = np.isfinite(reach_down)
    # In row i, the weights of the slices that slice i is set against.
    weights = (1 - np.eye(len(peers))) * has_interval * [peer.clusters for peer in peers]
    with np.errstate(all="ignore"):
        weights /= weights.sum(axis=1, keepdims=True)
        shortfalls = (weights * np.where(has_interval, utilities, 0)).sum(axis=1) - utilities
        reach = np.sqrt(reach_up**2 + ((weights * np.where(has_interval, reach_down, 0)) ** 2).sum(axis=1))
        return np.asarray(np.nan_to_num(ndtr(ndtri(alpha / 2) * shortfalls / reach), nan=1.0))
