"""The textbook methods, for matching a publication: Wilson, DeLong and McNemar."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import bdtr, betainc, betaincinv, ndtr, ndtri

from truescore.data.arrays import Floats, at_rows
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.summaries.counts import CONFUSION, Confusion
from truescore.summaries.ranks import sorted_by_positive
from truescore.summaries.tails import crossing

# Normal scores to sum over. Their spacing puts a bound within 0.025 standard errors.
_SCORES = np.linspace(-6, 6, 241)
_CHANCES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
# To 5e-10, below one row's share of a billion.
_HALVINGS = 32


@dataclass(frozen=True)
class Test:
    low: float
    high: float
    p_value: float
    method: str


class Textbook(Protocol):
    """For independent, unweighted rows."""

    def interval(self, scored: Scored, value: float, alpha: float) -> tuple[float, float, str]:
        """Low, high and the method's name."""

    def test(self, scored: Scored, reference: Scored | None, difference: float, alpha: float) -> Test | None:
        """Against another model, or with None against a fixed value. None where there is no textbook test."""


@dataclass(frozen=True)
class Proportion:
    # Its denominator.
    trials: Callable[[Confusion], Floats]

    def interval(self, scored: Scored, value: float, alpha: float) -> tuple[float, float, str]:
        z, trials = -ndtri(alpha / 2), float(self.trials(CONFUSION.exact(scored))[0])
        centre = value + z**2 / (2 * trials)
        half = z * np.sqrt(value * (1 - value) / trials + z**2 / (4 * trials**2))
        shrink = 1 + z**2 / trials
        return (centre - half) / shrink, (centre + half) / shrink, "Wilson"

    def test(self, scored: Scored, reference: Scored | None, difference: float, alpha: float) -> Test | None:
        return None


@dataclass(frozen=True)
class ShareRight(Proportion):
    def test(self, scored: Scored, reference: Scored | None, difference: float, alpha: float) -> Test | None:
        """McNemar's exact test, with an interval that agrees with it."""
        if reference is None:
            return None
        data = scored.data
        change = (scored.output["labels"] == data.truth).astype(float) - (reference.output["labels"] == data.truth)
        gained, lost = (round(data.weighted((change == way).astype(float)).sum()) for way in (1, -1))
        same = round(data.total) - gained - lost
        p_value = min(1.0, 2 * bdtr(min(gained, lost), gained + lost, 0.5))
        low, high = _least_gain(gained, lost, same, alpha / 2), -_least_gain(lost, gained, same, alpha / 2)
        return Test(low, high, p_value, "exact McNemar")


def _least_gain(gained: int, lost: int, same: int, tail: float) -> float:
    """Clopper-Pearson for three outcomes: a quantile of gained − lost under Dirichlet(gained, lost + 1, same).

    The share of rows on which the models disagree is uncertain too, so the sign test's own bound would be too near.
    """
    if not gained:
        return -float(betaincinv(lost + 1, same, 1 - tail)) if same else -1.0
    disagreeing = betaincinv(gained + lost + 1, same, ndtr(_SCORES)) if same else np.ones(len(_SCORES))

    def below(gain: float) -> float:
        return float(_CHANCES @ betainc(gained, lost + 1, np.clip((1 + gain / disagreeing) / 2, 0, 1)))

    # The first halving is at 0, where `below` is the sign test itself.
    return crossing(below, tail, -1, 1, _HALVINGS)


class DeLong:
    def interval(self, scored: Scored, value: float, alpha: float) -> tuple[float, float, str]:
        test = self.test(scored, None, value, alpha)
        return test.low, test.high, test.method

    def test(self, scored: Scored, reference: Scored | None, difference: float, alpha: float) -> Test:
        placements = _placements(scored)
        if reference is not None:
            placements = placements - _placements(reference)
        error = _standard_error(scored.data, placements)
        half = float(-ndtri(alpha / 2) * error)
        p_value = float(2 * ndtr(-abs(difference) / error)) if error else float(difference == 0)
        return Test(difference - half, difference + half, p_value, "DeLong")


def _placements(scored: Scored) -> Floats:
    """For each row, the share of the other class that it is rightly ordered against."""
    is_positive, scores = scored.data.truth == scored.data.binary.positive, scored.output["scores"]
    at, above = (sorted_by_positive(scored).counts_at(cuts) for cuts in (scores, np.nextafter(scores, np.inf)))
    return np.where(is_positive, (at.tn + above.tn) / (at.tn + at.fp), (at.tp + above.tp) / (at.tp + at.fn)) / 2


def _standard_error(data: Predictions, placements: Floats) -> float:
    variance = 0.0
    for label, size in enumerate(data.stratum_totals):
        if size <= 1:
            return np.nan
        own = np.flatnonzero(data.truth == label)
        weights = at_rows(data.weights, own)
        deviations = placements[own] - np.average(placements[own], weights=weights)
        variance += np.average(deviations**2, weights=weights) / (size - 1)
    return float(np.sqrt(variance))
