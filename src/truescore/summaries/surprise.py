"""The mean behind log loss, which allows for a confident prediction that happened to be right to have been wrong.

A t-test sees only the mistakes in the sample. Stating 0 or 1 gains a little on each row and loses 36 on a rare one.
"""

from dataclasses import dataclass, replace

import numpy as np

from truescore.data.arrays import Floats, Rows, at_rows
from truescore.engine.scored import Scored
from truescore.summaries.mean import Mean
from truescore.summaries.summary import Pair, Spread

EPSILON = float(np.finfo(np.float64).eps)
# How confident a model is shows in a sample, and logarithms of all rows would double the time of a large evaluation.
_MOST_CELLS, _LEAST_ROWS = 1 << 19, 1000
# Differences that vary less than this from row to row vary by rounding alone.
_NO_VARIANCE = 1e-18


def _surprise(scored: Scored) -> Floats:
    given = scored.data.classification.probability_of_truth(scored.data.truth, scored.output["probabilities"])
    np.clip(given, EPSILON, 1 - EPSILON, out=given)
    return np.negative(np.log(given, out=given), out=given)


@dataclass(frozen=True)
class Surprise(Mean):
    def _unseen_loss(self, units: int) -> float:
        """That of an outcome with a chance of one in `units`."""
        return float(np.log(units))

    def spread(self, pair: Pair) -> Spread:
        spread = super().spread(pair)
        down, up = _unseen_mistakes(pair.scored, pair.reference, spread.error**2 / pair.settings.inflation)
        return replace(spread, down=down, up=up)


SURPRISE = Surprise(_surprise, "probabilities")


def _unseen_mistakes(scored: Scored, reference: Scored, variance: float) -> tuple[float, float]:
    """How far one more confident mistake would move the difference down (the reference's) and up (the model's).

    `variance` is that of the difference, by the units and without inflation.
    """
    data, rows = scored.data, _sample(scored)
    weights = at_rows(data.weights, rows)
    # What the model would lose against the reference in each row, for each class that could have been the true one.
    extra = _log_probabilities(reference, rows) - _log_probabilities(scored, rows)
    stakes = np.maximum(-extra.min(axis=0), 0), np.maximum(extra.max(axis=0), 0)
    down, up = (_confident_stake(stake, weights) for stake in stakes)
    # Mistakes that cost up to ln(units) are common enough to show in the sample.
    ordinary = np.log(data.units.count)
    # Ordinary stakes on both sides are noise between two models, which the t-test has measured.
    costs = max(down - min(up, ordinary), 0), max(up - min(down, ordinary), 0)
    unit = data.typical_unit_weight / data.total
    if data.units.kind == "rows":
        return costs[0] * unit, costs[1] * unit
    row = min(_dependent_row(scored, reference, variance), unit)
    # Mistakes that the sample lacks may come a whole group at a time, however independent the rows look.
    whole = [unit * float(np.average(np.maximum(stake - ordinary, 0), weights=weights)) for stake in stakes]
    return max(costs[0] * row, whole[0]), max(costs[1] * row, whole[1])


def _sample(scored: Scored) -> Rows | slice:
    most = max(_MOST_CELLS // len(scored.data.classification.classes), _LEAST_ROWS)
    if len(scored.data) <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).integers(0, len(scored.data), most))


def _log_probabilities(scored: Scored, rows: Rows | slice) -> Floats:
    """One row per class, clipped as the loss is."""
    by_class = scored.data.classification.by_class(scored.output["probabilities"][rows]).T
    return np.asarray(np.log(np.maximum(by_class, EPSILON)))


def _confident_stake(stakes: Floats, weights: Floats | None) -> float:
    """Σs⁴ / Σs³: a mean that the largest stakes decide, and that is steadier than the very largest."""
    cubes = stakes * stakes * stakes
    if weights is not None:
        cubes *= weights
    return float((cubes * stakes).sum() / cubes.sum()) if cubes.any() else 0.0


def _dependent_row(scored: Scored, reference: Scored, variance: float) -> float:
    """A row's share of the weight, times the design effect: how many rows move as one."""
    data = scored.data
    shares = data.weighted(np.full(len(data), 1 / data.total))
    gaps = SURPRISE.losses(scored) - SURPRISE.losses(reference)
    row = float(np.sum(shares**2))
    independent = float(np.sum((shares * (gaps - np.sum(shares * gaps))) ** 2))
    if independent <= _NO_VARIANCE * row:
        return np.inf
    return row * max(variance / independent, 1)
