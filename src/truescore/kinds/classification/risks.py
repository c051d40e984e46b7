"""Whether a rare class occurs as often as its stated risks add up to.

The calibration error is a difference, so it stays small for a rare class even where every risk is twice too high.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincc, ndtr, stdtrit

from truescore.data.arrays import Floats, Mask
from truescore.data.predictions import Predictions

# For a commoner class, the tolerated factor is a gap that the calibration error sees by itself.
_RARE = 0.2
# Risks within this factor of the truth are good enough, however many rows show the gap.
_TOLERATED = 1.2
# One-sided, at the edge of what is tolerated, and shared among the rare classes.
_ALPHA = 0.005


@dataclass(frozen=True)
class Risk:
    """A class's position, its mean stated probability and its share of the rows."""

    label: int
    stated: float
    observed: float


def misstated_risk(data: Predictions, probabilities: Floats, inflation: float) -> Risk | None:
    """The first rare class whose total risk is off by more than the tolerated factor, beyond chance."""
    observed = data.stratum_totals / data.total
    rare = np.flatnonzero(observed < _RARE)
    if not len(rare) or data.units.count < 2:
        return None
    # Few groups say little about their own spread, so the bar is Student's.
    alpha = ndtr(stdtrit(data.units.count - 1, _ALPHA / len(rare)))
    by_class = data.classification.by_class(probabilities)
    for label in map(int, rare):
        risks = by_class[:, label]
        stated = data.weighted(risks).sum() / data.total
        if stated == 0 or stated / _TOLERATED <= observed[label] <= stated * _TOLERATED:
            continue
        nearest = _TOLERATED if observed[label] > stated else 1 / _TOLERATED
        if _p_value(data, data.truth == label, risks * nearest, inflation) < alpha:
            return Risk(label, float(stated), float(observed[label]))
    return None


def _p_value(data: Predictions, happened: Mask, risks: Floats, inflation: float) -> float:
    """A one-sided Poisson test, on counts scaled down to the number of independent events that they are worth."""
    weights = data.weighted(np.ones(len(data)))
    units = data.units
    copies = np.ones(units.size) if units.copies is None else units.copies
    row_copies = units.for_rows(copies)
    expected, observed = weights @ risks, weights @ happened
    weight_of_event = (weights**2 / row_copies) @ risks / expected
    # Residuals are not centred, so that groups still count as groups where none of them had an event.
    residuals = weights * (happened - risks)
    design_effect = np.sum(units.totals(residuals) ** 2 / copies) / np.sum(residuals**2 / row_copies)
    if observed > expected:
        # An excess may be one heavy row's doing.
        weight_of_event = max(weight_of_event, (weights**2 / row_copies) @ happened / observed)
    scale = weight_of_event * max(design_effect, 1) * inflation
    if observed > expected:
        return float(gammainc(observed / scale, expected / scale))
    return float(gammaincc(observed / scale + 1, expected / scale))
