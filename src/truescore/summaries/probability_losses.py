"""The means behind log loss and Brier score, which allow for a confident prediction to have been wrong.

A t-test sees only the mistakes in the sample. Stating 0 or 1 gains a little on each row and loses 36 on a rare one.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from truescore.data.arrays import Floats, Rows, at_rows
from truescore.engine.draws import Draws
from truescore.engine.logarithm import negative_logs
from truescore.engine.scored import Scored
from truescore.summaries.mean import Mean, PseudoRow
from truescore.summaries.summary import HALF_ROW, OPTIMISTIC, PESSIMISTIC, Pair, PseudoRowSide

EPSILON = float(np.finfo(np.float64).eps)
# How confident a model is shows in a sample, and logarithms of all rows would double the time of a large evaluation.
_MOST_CELLS = 1 << 15
_LEAST_ROWS = 1000


def _log_losses(scored: Scored) -> Floats:
    """Return each row's negative log probability of its true class, clipped away from 0 and 1."""
    given = scored.data.classification.probability_of_truth(scored.data.truth, scored.output["probabilities"])
    negative_logs(given, EPSILON)
    return given


@dataclass(frozen=True)
class LogLoss(Mean):
    """The summary behind log loss, whose pseudo-row is a confident prediction that turned out wrong."""

    def _unseen_row(self, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> PseudoRow:
        """Return a perfect row if optimistic, or else the worse of a confident mistake and the worst row seen."""
        weight = pseudo_rows.weight(scored.data)
        if pseudo_rows.side == OPTIMISTIC:
            return PseudoRow(0, weight, HALF_ROW)
        confident = PseudoRow(weight * scored.once(_cost_if_wrong, lambda: _cost_if_wrong(scored)), weight)
        return replace(
            max(confident, self._worst_row(scored, pseudo_rows), key=partial(self._influence, scored)), shape=HALF_ROW
        )

    def _cautious_row(self, scored: Scored, side: int) -> PseudoRow:
        """Return the extreme cluster as a pseudo-row, which if pessimistic loses at least ln(clusters) a row.

        That is the loss of an outcome with a chance of one in as many as there are clusters.
        """
        row = super()._cautious_row(scored, side)
        if side != PESSIMISTIC:
            return row
        return replace(row, loss=max(row.loss, np.log(scored.data.clusters.count) * row.size))

    def _unseen_differences(self, pair: Pair, pseudo_rows: PseudoRowSide) -> tuple[float, float]:
        return _unseen_mistakes(pair.scored, pair.reference, pseudo_rows)


@dataclass(frozen=True)
class SquaredDistance(Mean):
    """The summary behind the Brier score, whose paired test allows for one confident mistake."""

    def _unseen_differences(self, pair: Pair, pseudo_rows: PseudoRowSide) -> tuple[float, float]:
        """Return how far one more confident mistake could move the difference in Brier score down, and up.

        Only one side's excess counts: stakes on both sides are noise between the models, which the t-test has measured.
        """
        assert self.worst is not None
        data = pair.scored.data
        model, weights = _sampled_log_probabilities(pair.scored)
        reference, _ = _sampled_log_probabilities(pair.reference)
        model, reference = np.exp(model), np.exp(reference)
        # What the model would lose against the reference in each row, for each class that could have been the true one.
        extra = ((model**2 - reference**2).sum(axis=0) - 2 * (model - reference)) * self.worst(data) / 2
        down, up = (_confident_stake(np.maximum(stakes.max(axis=0), 0), weights) for stakes in (-extra, extra))
        row = pseudo_rows.weight(data) / data.total
        return max(down - up, 0) * row, max(up - down, 0) * row


LOG_LOSS = LogLoss(_log_losses, "probabilities")


def _cost_if_wrong(scored: Scored) -> float:
    """Return the log loss that the model's confident predictions would incur if they were wrong.

    A row would lose what its second likeliest class does or, if it gives any class a probability of 0, what that does.
    """
    logs, weights = _sampled_log_probabilities(scored)
    first = np.maximum(logs[0], logs[1])
    second = np.minimum(logs[0], logs[1])
    for of_class in logs[2:]:
        np.maximum(second, np.minimum(first, of_class), out=second)
        np.maximum(first, of_class, out=first)
    least = logs.min(axis=0)
    costs = -np.where(least <= np.log(EPSILON), least, second)
    return _confident_stake(costs, weights)


def _unseen_mistakes(scored: Scored, reference: Scored, pseudo_rows: PseudoRowSide) -> tuple[float, float]:
    """Return how far one more confident mistake would move the difference in log loss down, and up.

    A mistake of the reference moves it down, and one of the model up.
    """
    data = scored.data
    model_logs, weights = _sampled_log_probabilities(scored)
    reference_logs, _ = _sampled_log_probabilities(reference)
    # What the model would lose against the reference in each row, for each class that could have been the true one.
    extra = reference_logs - model_logs
    stakes = np.maximum(-extra.min(axis=0), 0), np.maximum(extra.max(axis=0), 0)
    down, up = (_confident_stake(stake, weights) for stake in stakes)
    # Mistakes that cost up to ln(rows) are common enough to show in the sample.
    ordinary = np.log(data.rows)
    # Ordinary stakes on both sides are noise between two models, which the t-test has measured.
    costs = max(down - min(up, ordinary), 0), max(up - min(down, ordinary), 0)
    row = pseudo_rows.weight(data) / data.total
    if data.clusters.are_rows:
        return costs[0] * row, costs[1] * row
    # Mistakes that the sample lacks may come a whole group at a time, however independent the rows look.
    cluster = data.typical_cluster_weight / data.total
    whole = [cluster * float(np.average(np.maximum(stake - ordinary, 0), weights=weights)) for stake in stakes]
    return max(costs[0] * row, whole[0]), max(costs[1] * row, whole[1])


def _sampled_log_probabilities(scored: Scored) -> tuple[Floats, Floats | None]:
    """Return a sample's log probabilities as classes × rows, clipped away from 0, and those rows' weights."""

    def take_sample() -> tuple[Floats, Floats | None]:
        sample = scored.sample()
        data = sample.data
        most = max(_MOST_CELLS // len(data.classification.classes), _LEAST_ROWS)
        rows: Rows | slice = slice(None)
        if len(data) > most:
            rows = data.memo.once((_sampled_rows, most), lambda: _sampled_rows(len(data), most))
        by_class = data.classification.by_class(sample.output["probabilities"][rows]).T
        return np.log(np.maximum(by_class, EPSILON)), at_rows(data.weights, rows)

    return scored.once(_sampled_log_probabilities, take_sample)


def _sampled_rows(rows: int, count: int) -> Rows:
    """Return so many random positions below `rows`, in order and the same in every call."""
    return np.sort(np.random.default_rng(0).integers(0, rows, count).astype(np.int32)).astype(np.intp)


def _confident_stake(stakes: Floats, weights: Floats | None) -> float:
    """Return Σs⁴ / Σs³ of the stakes: a mean that the largest ones decide, and that is steadier than the maximum."""
    cubes = stakes * stakes * stakes
    if weights is not None:
        cubes *= weights
    total = cubes.sum()
    return float((cubes * stakes).sum() / total) if total else 0.0
