"""Whether a class occurs as often as its stated risks add up to.

The calibration error stays small for a rare class even where every risk is twice too high. On a few hundred rows its
lower bound also misses a gap that the total shows clearly.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincc, ndtr, stdtrit

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats, Mask
from truescore.engine.scored import Scored
from truescore.engine.threads import spans

# A total within this factor of the truth is good enough, however many rows show the gap.
_TOLERATED = 1.15
# This level is one-sided, and shared among the classes. The totals of two classes are one test.
_ALPHA = 0.001
# A table by class of this many rows stays in the cache.
_ROWS_AT_A_TIME = 1 << 14


@dataclass(frozen=True)
class Risk:
    """A class's position, its mean stated probability and its observed share of the rows."""

    label: int
    stated: float
    observed: float


def misstated_risk(scored: Scored, inflation: float) -> Risk | None:
    """Return the rarest class whose total risk is off beyond chance, and by more than the tolerated factor."""
    data = scored.data
    observed = data.stratum_totals / data.total
    if data.clusters.count < 2:
        return None
    labels = np.argsort(observed, kind="stable")
    # Few groups say little about their own spread, so the bar is Student's.
    alpha = ndtr(stdtrit(data.clusters.count - 1, _ALPHA / (len(labels) if len(labels) > 2 else 1)))
    stated = scored.summed(_stated_totals) / data.total

    def is_off(label: int) -> bool:
        if stated[label] == 0 or stated[label] / _TOLERATED <= observed[label] <= stated[label] * _TOLERATED:
            return False
        return bool(_p_value(scored, label, inflation) < alpha)

    off = labels[data.each(is_off, labels.tolist())].tolist()
    return Risk(off[0], float(stated[off[0]]), float(observed[off[0]])) if off else None


def _stated_totals(scored: Scored) -> Floats:
    """Sum the weighted probabilities of each class over the rows."""
    data = scored.data
    totals = np.zeros(len(data.classification.classes))
    for span in spans(len(data), _ROWS_AT_A_TIME):
        by_class = data.classification.by_class(scored.output["probabilities"][span])
        totals += by_class.sum(axis=0) if data.weights is None else np.einsum("i,ij", data.weights[span], by_class)
    return totals


def _events(label: int, scored: Scored) -> tuple[Mask, Floats]:
    """Return whether each row is of class `label`, and its stated probability of that."""
    data = scored.data
    return data.truth == label, data.classification.by_class(scored.output["probabilities"])[:, label]


def _residuals(label: int, scored: Scored) -> Floats:
    """Return each row's weighted residual for class `label`: its 0 or 1 outcome minus its probability."""
    happened, risks = _events(label, scored)
    return scored.data.weighted(happened - risks)


def _event_sums(label: int, scored: Scored) -> Floats:
    """Sum the expected and the observed events, the variance that the risks imply, and the squared residuals."""
    data = scored.data
    happened, risks = _events(label, scored)
    weights = data.weighted(np.ones(len(data)))
    clusters = data.clusters
    squared = weights**2 if clusters.copies is None else weights**2 / clusters.for_rows(clusters.copies)
    terms = (weights, risks), (weights, happened), (squared, risks * (1 - risks))
    return np.array([np.sum(weight * value) for weight, value in (*terms, (squared, (happened - risks) ** 2))])


def _p_value(scored: Scored, label: int, inflation: float) -> float:
    """Test whether class `label` occurs as often as its probabilities add up to, and return the p-value.

    It is a one-sided Poisson test, on counts scaled down to the number of independent events that they are worth.
    """
    expected, observed, variance, by_rows = scored.summed(Call(_event_sums, label))
    # The residuals exceed the variance where risks are too sure, or an excess is one heavy row's doing.
    weight_of_event = max(variance / expected, by_rows / max(expected, observed))
    design_effect = 1.0
    for clusters in scored.data.factors:
        # Residuals are not centred, so that groups still count as groups where none of them had an event.
        by_clusters = clusters.per_copy(scored.by_cluster(clusters, Call(_residuals, label)) ** 2).sum()
        design_effect += max(by_clusters / by_rows - 1, 0)
    scale = weight_of_event * design_effect * inflation
    if observed > expected:
        return float(gammainc(observed / scale, expected / scale))
    return float(gammaincc(observed / scale + 1, expected / scale))
