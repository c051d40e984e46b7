"""The textbook methods, for matching a publication: Wilson, DeLong and McNemar."""

import numpy as np
from scipy.special import bdtr, betainc, betaincinv, ndtr, ndtri

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.ranks import Contest
from truescore.engine.scored import Scored
from truescore.inference.tails import crossing

# Normal scores to sum over. Their spacing puts a bound within 0.025 standard errors.
_SCORES = np.linspace(-6, 6, 241)
_CHANCES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
# To 5e-10, below one row's share of a billion.
_HALVINGS = 32


def has_plain_rows(data: Predictions) -> bool:
    """Independent, equally important rows, as exact tests and these formulas assume."""
    return data.units.codes is None and not data.has_importance


def wilson(share: float, trials: float, alpha: float) -> tuple[float, float]:
    z = -ndtri(alpha / 2)
    centre, half = share + z**2 / (2 * trials), z * np.sqrt(share * (1 - share) / trials + z**2 / (4 * trials**2))
    return (centre - half) / (1 + z**2 / trials), (centre + half) / (1 + z**2 / trials)


def _placements(scored: Scored) -> Floats:
    """For each row, the share of the other class that it is rightly ordered against."""
    contest = Contest(scored.data.positive or 0)
    is_positive, scores, _ = contest.inputs(scored)
    at, above = (contest.sorted(scored).counts_at(cuts) for cuts in (scores, np.nextafter(scores, np.inf)))
    return np.where(is_positive, (at.tn + above.tn) / (at.tn + at.fp), (at.tp + above.tp) / (at.tp + at.fn)) / 2


def delong_error(scored: Scored, reference: Scored | None = None) -> float:
    """The standard error of ROC AUC, or of its difference from a reference's."""
    data, variance = scored.data, 0.0
    placements = _placements(scored) - (0 if reference is None else _placements(reference))
    for label, size in enumerate(data.class_totals):
        own = data.truth == label
        weights = None if data.weights is None else data.weights[own]
        deviations = placements[own] - np.average(placements[own], weights=weights)
        variance += np.average(deviations**2, weights=weights) / (size - 1) if size > 1 else np.nan
    return float(np.sqrt(variance))


def normal_test(value: float, error: float, alpha: float) -> tuple[float, float, float]:
    """Low, high and p-value."""
    half = float(-ndtri(alpha / 2) * error)
    return value - half, value + half, float(2 * ndtr(-abs(value) / error)) if error else float(value == 0)


def mcnemar(reference: Scored, scored: Scored, alpha: float) -> tuple[float, float, float]:
    """The exact test of a difference in accuracy, with an interval that agrees with it."""
    data = scored.data
    change = (scored.read("labels") == data.truth).astype(float) - (reference.read("labels") == data.truth)
    gained, lost = (round(data.weighted((change == way).astype(float)).sum()) for way in (1, -1))
    same = round(data.total) - gained - lost
    p_value = min(1.0, 2 * bdtr(min(gained, lost), gained + lost, 0.5)) if gained + lost else 1.0
    return _least_gain(gained, lost, same, alpha / 2), -_least_gain(lost, gained, same, alpha / 2), p_value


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
