"""The textbook methods, for matching a publication: Wilson, DeLong and McNemar."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import bdtr, betainc, betaincinv, ndtr, ndtri

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats
from truescore.engine.scored import Scored
from truescore.engine.sorting import SortedScores
from truescore.summaries.counts import CONFUSION, Confusion
from truescore.summaries.ranks import sorted_by_positive
from truescore.summaries.tails import crossing

# These normal scores are summed over. Their spacing puts a bound within 0.025 standard errors.
_SCORES = np.linspace(-6, 6, 241)
_CHANCES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
# These narrow a bound to 5e-10, below one row's share of a billion.
_HALVINGS = 32


@dataclass(frozen=True)
class Test:
    """The confidence interval and p-value of a difference, with the name of the method."""

    low: float
    high: float
    p_value: float
    method: str


class Textbook(Protocol):
    """A metric's classic interval and test, which hold for independent, unweighted rows."""

    def interval(self, scored: Scored, value: float, alpha: float) -> tuple[float, float, str]:
        """Return the lower bound, the upper bound and the method's name."""

    def test(self, scored: Scored, reference: Scored | None, difference: float, alpha: float) -> Test | None:
        """Test the difference from a reference model or, with none, from a fixed value.

        Return None where there is no textbook test.
        """


@dataclass(frozen=True)
class Proportion:
    """Wilson's interval for a metric that is a share of rows. It has no textbook test."""

    # It gives the share's denominator.
    trials: Callable[[Confusion], Floats]

    def interval(self, scored: Scored, value: float, alpha: float) -> tuple[float, float, str]:
        z = -ndtri(alpha / 2)
        trials = float(self.trials(CONFUSION.exact(scored))[0])
        centre = value + z**2 / (2 * trials)
        half = z * np.sqrt(value * (1 - value) / trials + z**2 / (4 * trials**2))
        shrink = 1 + z**2 / trials
        return (centre - half) / shrink, (centre + half) / shrink, "Wilson"

    def test(self, scored: Scored, reference: Scored | None, difference: float, alpha: float) -> Test | None:
        return None


@dataclass(frozen=True)
class ShareRight(Proportion):
    """The textbook methods for accuracy: Wilson's interval, and McNemar's test between two models."""

    def test(self, scored: Scored, reference: Scored | None, difference: float, alpha: float) -> Test | None:
        """Return McNemar's exact test, with an interval that agrees with it, or None if there is no reference."""
        if reference is None:
            return None
        gained, lost = scored.summed(_gained_and_lost, reference)
        same = round(scored.data.total) - gained - lost
        p_value = min(1.0, 2 * bdtr(min(gained, lost), gained + lost, 0.5))
        low = _least_gain(gained, lost, same, alpha / 2)
        high = -_least_gain(lost, gained, same, alpha / 2)
        return Test(low, high, p_value, "exact McNemar")


def _gained_and_lost(scored: Scored, reference: Scored) -> tuple[int, ...]:
    """Count the rows that only the model labels rightly, and those that only the reference does."""
    data = scored.data
    change = (scored.output["labels"] == data.truth).astype(float) - (reference.output["labels"] == data.truth)
    return tuple(round(data.weighted((change == way).astype(float)).sum()) for way in (1, -1))


def _least_gain(gained: int, lost: int, same: int, tail: float) -> float:
    """Return the lower bound of a gain in accuracy: a quantile of gained − lost in Dirichlet(gained, lost + 1, same).

    This is Clopper and Pearson's bound for three outcomes. The share of rows on which the models disagree is uncertain
    too, so the sign test's own bound would be too near.
    """
    if not gained:
        return -float(betaincinv(lost + 1, same, 1 - tail)) if same else -1.0
    disagreeing = betaincinv(gained + lost + 1, same, ndtr(_SCORES)) if same else np.ones(len(_SCORES))

    def probability_below(gain: float) -> float:
        return float(_CHANCES @ betainc(gained, lost + 1, np.clip((1 + gain / disagreeing) / 2, 0, 1)))

    # The first halving is at 0, where `probability_below` is the sign test itself.
    return crossing(probability_below, tail, -1, 1, _HALVINGS)


class DeLong:
    """DeLong's normal interval and paired test for ROC AUC."""

    def error(self, scored: Scored) -> float:
        """Return the standard error of one model's ROC AUC."""
        return _standard_error([scored])

    def interval(self, scored: Scored, value: float, alpha: float) -> tuple[float, float, str]:
        test = self.test(scored, None, value, alpha)
        return test.low, test.high, test.method

    def test(self, scored: Scored, reference: Scored | None, difference: float, alpha: float) -> Test:
        error = _standard_error([scored] if reference is None else [scored, reference])
        half = float(-ndtri(alpha / 2) * error)
        p_value = float(2 * ndtr(-abs(difference) / error)) if error else float(difference == 0)
        return Test(difference - half, difference + half, p_value, "DeLong")


def _placements(ranked: SortedScores, scored: Scored) -> Floats:
    """Return for each row the share of the other class that it is rightly ordered against. A tie counts half."""
    is_positive = scored.data.truth == scored.data.binary.positive
    scores = scored.output["scores"]
    at_score, above = (ranked.counts_at(cuts) for cuts in (scores, np.nextafter(scores, np.inf)))
    return (
        np.where(
            is_positive,
            (at_score.tn + above.tn) / (at_score.tn + at_score.fp),
            (at_score.tp + above.tp) / (at_score.tp + at_score.fn),
        )
        / 2
    )


def _squared_deviations(ranked: Sequence[SortedScores], mean: float, *models: Scored) -> Floats:
    """Return each class's sum of squared deviations from `mean` of the placements, or of two models' differences."""
    placements, *reference_placements = map(_placements, ranked, models)
    data = models[0].data
    deviations = placements - sum(reference_placements) - mean
    return np.bincount(data.truth, data.weighted(deviations**2), 2).astype(float)


def _standard_error(models: Sequence[Scored]) -> float:
    """Return DeLong's standard error of one model's ROC AUC, or of the difference between two models'.

    It is NaN unless both classes have several rows.
    """
    sizes = models[0].data.stratum_totals
    if sizes.min() <= 1:
        return np.nan
    ranked = tuple(map(sorted_by_positive, models))
    # In either class, the mean placement is the ROC AUC.
    auc, *reference_auc = (
        1 - misordered / (positives * negatives)
        for positives, negatives, misordered, _ in (scores.sums() for scores in ranked)
    )
    squares = models[0].summed(Call(_squared_deviations, ranked, auc - sum(reference_auc)), *models[1:])
    return float(np.sqrt(np.sum(squares / sizes / (sizes - 1))))
