"""How scores order the rows, from which ROC AUC and average precision follow."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats, Mask, Rows, at_rows, without_repeats
from truescore.data.output import MOST_LEVELS
from truescore.data.predictions import Predictions, rows_by_code
from truescore.engine import kernels
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.sorting import SortedScores, count_below, sort_scores, spread_ranks
from truescore.engine.table import Cells, cell_totals
from truescore.engine.threads import in_threads, side_by_side, spans
from truescore.summaries.summary import (
    HALF_ROW,
    OPTIMISTIC,
    PESSIMISTIC,
    PLAIN,
    UPRIGHT,
    Formula,
    NoInterval,
    Pair,
    PseudoRowSide,
    Spread,
    Summary,
)

# The draws put scores in bins with up to this many edges, or a quarter of that beyond `_MANY_CLASSES`.
_EDGES = 255
_MANY_CLASSES = 10
# A pseudo-row beyond every score is misordered against a whole class, so it gets far less weight than a wrong label.
RANKED_ROW = 1 / 8
_BINNED_AT_A_TIME = 1 << 18
# Drawing one ranking takes about as long as a pass over this many rows.
_ROWS_A_RANKING_IS_WORTH = 8192
# By side, the drawn weights of the pseudo-positives and the pseudo-negatives, each as rankings × draws.
PseudoRows: TypeAlias = Mapping[int, tuple[Floats, Floats]]
# The number of sums that `kernels.sweep_bins` gives for each draw.
_SWEPT = 6


@dataclass(frozen=True)
class Ranks:
    """The sums behind ROC AUC and average precision, with a row per ranking and a column per draw.

    A tied pair counts as half misordered.
    """

    positives: Floats
    negatives: Floats
    misordered: Floats
    precision_sum: Floats


@dataclass(frozen=True)
class OneVersus:
    """One class ranked by its own score against another, or against all the rest."""

    label: int
    rival: int | None = None

    def inputs(self, scored: Scored) -> tuple[Mask, Floats, Floats | None]:
        """Return whether each ranked row is of the class, its score for that class, and its weight."""
        data = scored.data
        rows = self.rows(scored)
        chosen = slice(None) if rows is None else rows
        scores = data.classification.score_for(scored.output["scores"], self.label)[chosen]
        return data.truth[chosen] == self.label, np.ascontiguousarray(scores), at_rows(data.weights, chosen)

    def rows(self, scored: Scored) -> Rows | None:
        """Return the rows of the class and of its rival, or None if all rows are ranked."""
        if self.rival is None:
            return None
        by_class = scored.once(rows_by_code, lambda: rows_by_code(scored.data.truth))
        return np.concatenate([by_class.get(label, np.arange(0)) for label in (self.label, self.rival)])

    def sorted(self, scored: Scored) -> SortedScores:
        """Return the ranking's scores, split by class and sorted. With two classes they are remembered."""
        return scored.once(self, lambda: self._sorted(scored), _is_worth_keeping(scored))

    def _sorted(self, scored: Scored) -> SortedScores:
        """Sort the ranking's scores: exactly in memory, in bins for a chunked table, and as one tie for a constant."""
        if not self._is_one_tie(scored):
            return self._binned(scored) if scored.data.is_chunked else sort_scores(*self.inputs(scored))
        positives = scored.data.stratum_totals[self.label]
        weights = np.array([scored.data.total - positives, positives])
        occurs = weights > 0
        return sort_scores(np.array([False, True])[occurs], np.zeros(2)[occurs], weights[occurs])

    def _binned(self, scored: Scored) -> SortedScores:
        """Return the ranking of a chunked table from a fine histogram of its scores, computed once."""
        # Small input does not wait for its kernels to load.
        from truescore.summaries.binned_ranks import binned_scores

        data = scored.data
        # Thresholds are chosen on all rows, or on those outside a fold.
        has_thresholds = self.label == data.classification.positive and not data.is_chunked_slice
        inputs = Call(OneVersus.inputs, self)
        return data.once((self, scored.output.of_chunk), lambda: binned_scores(scored, inputs, has_thresholds))

    def _is_one_tie(self, scored: Scored) -> bool:
        """Return whether a constant is ranked against all the rest, so that the class totals settle the ranking."""
        return self.rival is None and scored.output.is_constant

    def bins(self, scored: Scored) -> Call[Cells]:
        """Return the tabulation of the ranking by class and by score bin: each edge, and each gap between edges."""
        return scored.once((self, Cells), lambda: Call(_binned_cells, self, self._edges(scored)))

    def _edges(self, scored: Scored) -> Floats:
        """Return the edges of the draws' score bins, which are some of the positives' scores, or all if they are few.

        Only where the negatives fall among the positives matters to a ranking.
        """
        if self._is_one_tie(scored):
            return np.empty(0)
        if _is_worth_keeping(scored) and not scored.data.is_chunked:
            positives = self.sorted(scored).positives
        else:
            is_positive, scores, _ = self.inputs(scored.sample())
            positives = np.sort(scores[is_positive])
        most = _EDGES if len(scored.data.classification.classes) <= _MANY_CLASSES else _EDGES // 4
        return without_repeats(positives[spread_ranks(len(positives), most)])


def _is_worth_keeping(scored: Scored) -> bool:
    """Return whether to remember a ranking's sorted scores and cells, which is so only with two classes.

    With more, those of all rankings would outweigh the input.
    """
    return len(scored.data.classification.classes) == 2


def sorted_by_positive(scored: Scored) -> SortedScores:
    """Return a binary model's scores for the positive class, split by true class and sorted."""
    return OneVersus(scored.data.binary.positive).sorted(scored)


def _binned_cells(ranking: OneVersus, edges: Floats, scored: Scored) -> Cells:
    """Tabulate one ranking's rows by score bin and class. Each edge is a bin, and so is each gap between edges."""

    def cells() -> Cells:
        if not len(edges) and ranking.rival is None:
            return Cells((scored.data.truth == ranking.label).view(np.uint8), 2)
        is_positive, scores, _ = ranking.inputs(scored)
        codes = np.empty(len(scores), np.int32)
        all_edges = np.concatenate((edges, [np.inf]))

        def fill(span: slice) -> None:
            count_below(edges, scores[span], codes[span])
            kernels.bin_scores(scores[span], is_positive[span], all_edges, codes[span])

        in_threads(fill, spans(len(scores), _BINNED_AT_A_TIME), len(scores))
        return Cells(codes, 4 * len(edges) + 2, rows=ranking.rows(scored))

    return scored.once((ranking, edges.tobytes()), cells, _is_worth_keeping(scored))


@dataclass(frozen=True)
class _DrawnRanks:
    """The rank sums in each draw for each side's pseudo-rows, and the same bins' sums with no random weights."""

    by_side: Mapping[int, Ranks]
    # These are at the rows' own weights, which shows how far binning moves the metric.
    binned: Ranks


@dataclass(frozen=True)
class Ranking(Summary[Ranks]):
    """The summary behind ROC AUC and average precision.

    It ranks the positive class, or each class against the rest, or each ordered pair of classes.
    """

    of: Literal["positive", "each", "pairs"]
    reads = "scores"
    suits_threads = True

    @property
    def subtracts(self) -> bool:
        return self.of == "positive"

    def _rankings(self, data: Predictions) -> Sequence[OneVersus]:
        """Return the rankings that the metric averages over."""
        if self.of == "positive":
            return [OneVersus(data.binary.positive)]
        if self.of == "each":
            return [OneVersus(label) for label in range(len(data.classification.classes))]
        present = np.flatnonzero(data.stratum_totals).tolist()
        return [OneVersus(label, rival) for label in present for rival in present if rival != label] or [OneVersus(0)]

    def tabulations(self, scored: Scored) -> list[Call[Cells]]:
        return [ranking.bins(scored) for ranking in self._rankings(scored.data)]

    def _exact(self, scored: Scored) -> Ranks:
        rankings = self._rankings(scored.data)
        rows = len(scored.data) * len(rankings) / 8
        sums = side_by_side(scored.data, lambda ranking: ranking.sorted(scored).sums(), rankings, rows)
        return Ranks(*np.array(sums, float).T[:, :, None])

    def plan(self, scored: Scored, draws: Sequence[Draws]) -> Iterator[Callable[[], object]]:
        yield from super().plan(scored, draws)
        yield lambda: scored.data.each(partial(cell_totals, scored), self.tabulations(scored))

    def error(self, scored: Scored) -> float:
        if not scored.data.is_chunked:
            return 0.0
        return max(ranking.sorted(scored).error for ranking in self._rankings(scored.data))

    def pools_strata(self, formula: Formula) -> bool:
        return False

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        drawn = draws.once((scored, self, pseudo_rows.rows), lambda: self._drawn(scored, draws, pseudo_rows))
        # The draws keep their spread, and are centred on the exact value.
        binning = scored.once(
            (formula, "binning"), lambda: formula.value(scored) - float(formula.compute(drawn.binned)[0])
        )
        return formula.compute(drawn.by_side[pseudo_rows.side]) + binning

    def _drawn(self, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> _DrawnRanks:
        """Return every ranking's sums in each draw, for all sides at once, since they share the pass over the rows."""
        rankings = self._rankings(scored.data)
        extra = self._pseudo_rows(rankings, scored.data, draws, pseudo_rows)
        sums = np.zeros((len(rankings), _SWEPT, draws.count))

        def sweep(index: int) -> tuple[Floats, Floats]:
            bins = rankings[index].bins(scored)
            sizes, binned = scored.once((bins, Ranks), lambda: _binned_sums(bins, scored))
            on_top = extra[PESSIMISTIC][1][index], extra[OPTIMISTIC][0][index]
            for cells, totals in draws.totals_from_last(scored, bins):
                kernels.sweep_bins(totals, sizes[cells], *on_top, sums[index])
            return sizes, binned

        swept = side_by_side(scored.data, sweep, range(len(rankings)), len(rankings) * _ROWS_A_RANKING_IS_WORTH)
        by_side = _with_pseudo_rows(sums.swapaxes(0, 1), extra)
        if len(rankings) > 2:
            worst = by_side[PESSIMISTIC]
            biases = np.array([_self_counting_bias(sizes, pseudo_rows.weight(scored.data)) for sizes, _ in swept])
            worst.precision_sum[:] -= worst.positives * biases[:, None]
        return _DrawnRanks(by_side, Ranks(*np.array([binned for _, binned in swept]).swapaxes(0, 1)[:4]))

    def _pseudo_rows(
        self, rankings: Sequence[OneVersus], data: Predictions, draws: Draws, pseudo_rows: PseudoRowSide
    ) -> PseudoRows:
        """Return the drawn weights of each ranking's positive and negative pseudo-row, on each side."""
        shape = HALF_ROW if pseudo_rows.is_cautious else RANKED_ROW
        present = np.flatnonzero(data.stratum_totals)
        labels = [ranking.label for ranking in rankings]
        # Any other class serves as the pseudo-negative; the next one keeps the rankings' weights independent.
        following = present[np.searchsorted(present, labels, "right") % len(present)]
        rivals = [
            following[index] if ranking.rival is None else ranking.rival for index, ranking in enumerate(rankings)
        ]
        by_side = {
            side: PseudoRowSide(side, pseudo_rows.rows).by_stratum(data, draws, shape)
            for side in (PESSIMISTIC, OPTIMISTIC)
        }
        return {side: (weights[labels], weights[rivals]) for side, weights in by_side.items()}

    def spread(self, pair: Pair, pseudo_rows: PseudoRowSide) -> Spread | None:
        if pair.reference.output.is_constant:
            # Then the model's own pseudo-rows are what guards a perfect score on few rows.
            return None
        data = pair.scored.data
        if self.scarce_clusters(data) < 2:
            raise NoInterval(f"the rarer class occurs in only one of the {data.cluster_names}")
        least = pair.scored.once((self, pseudo_rows.rows), lambda: self._one_row(data, pseudo_rows))
        return Spread("paired bootstrap t-test", least=least)

    def _one_row(self, data: Predictions, pseudo_rows: PseudoRowSide) -> float:
        """Return how far a difference would move if one model alone ranked one more row of the rarest class well."""
        present = data.stratum_totals > 0
        weights = pseudo_rows.weights(data)[present]
        shares = weights / (data.stratum_totals[present] + weights)
        return float(shares.max() if len(shares) == 2 else shares.max() / len(shares))

    def paired_draws(self, pair: Pair, draws: Draws, pseudo_rows: PseudoRowSide, stretch: float) -> Floats:
        """Return draws of the difference from a constant reference, in which only the model gets pseudo-rows."""
        model_draws = self.draws(pair.formula, pair.scored, draws, pseudo_rows, stretch)
        return model_draws - self.draws(pair.formula, pair.reference, draws, UPRIGHT, stretch)

    def sees_no_difference(self, pair: Pair) -> bool:
        """Return whether both models order the rows alike, as after calibration, with too many scores for chance."""
        if pair.scored.data.is_chunked:
            return False
        scores = pair.scored.output["scores"]
        reference_scores = pair.reference.output["scores"]
        if scores.ndim > 1 or len(np.unique(scores)) <= MOST_LEVELS:
            return False
        order = np.argsort(scores)
        return np.array_equal(np.sign(np.diff(scores[order])), np.sign(np.diff(reference_scores[order])))

    def scarce_clusters(self, data: Predictions) -> float:
        """Return the number of clusters that hold the rarest class, since each class has a ranking of its own."""
        counts = data.strata.clusters
        return float(counts[counts > 0].min())


def _with_pseudo_rows(sums: Floats, extra: PseudoRows) -> dict[int, Ranks]:
    """Return the rank sums by side, from those of `kernels.sweep_bins` as sums × rankings × draws."""
    positives, negatives, misordered, precision, below_a_negative, below_a_positive = sums
    # At worst a negative lies above every score, and a positive below.
    positive, negative = extra[PESSIMISTIC]
    hits = positives + positive
    alarms = negatives + negative
    worst = Ranks(
        hits,
        alarms,
        misordered + positives * negative + positive * alarms,
        below_a_negative + positive * hits / (hits + alarms + 1e-300),
    )
    # At best a positive lies above every score, and a negative below.
    positive, negative = extra[OPTIMISTIC]
    best = Ranks(positives + positive, negatives + negative, misordered, below_a_positive + positive)
    return {PESSIMISTIC: worst, PLAIN: Ranks(positives, negatives, misordered, precision), OPTIMISTIC: best}


def _binned_sums(bins: Call[Cells], scored: Scored) -> tuple[Floats, Floats]:
    """Return one ranking's cell totals at the rows' own weights, and their sums by `kernels.sweep_bins`."""
    totals = np.ascontiguousarray(cell_totals(scored, bins))
    sums = np.zeros((_SWEPT, 1))
    kernels.sweep_bins(totals, totals[:, 0], np.zeros(1), np.zeros(1), sums)
    return totals[:, 0], sums


def _self_counting_bias(totals: Floats, weight: float) -> float:
    """Return what average precision gains because each positive counts in the precision at its own rank.

    With few positives that is a bias, which a mean over classes keeps while its noise shrinks.
    """
    negatives, positives = totals.reshape(-1, 2)[::-1].T
    right = np.cumsum(positives)
    called = np.cumsum(positives + negatives)
    with np.errstate(all="ignore"):
        without = np.where(called > weight, np.maximum(right - weight, 0) / (called - weight), 0)
        return float(np.nansum(positives * (right / called - without)) / positives.sum())
