"""Rank statistics. Scores are split by class and sorted once; ROC AUC, average precision and curves read that."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.predictions import Predictions, Reads, rows_by_code
from truescore.engine import kernels
from truescore.engine.confusion import Counts
from truescore.engine.scored import Scored, table_of
from truescore.engine.threads import WORTH_A_THREAD, in_threads, spans

_CHUNK = 1 << 18
_EDGES = 255


@dataclass(frozen=True)
class SortedScores:
    """Each class's scores in ascending order. A tail holds the weight at or after each position, or is empty."""

    negatives: Floats
    positives: Floats
    negative_tail: Floats
    positive_tail: Floats

    def sums(self) -> tuple[float, float, float, float]:
        """The fields of Ranks."""
        parts = in_threads(self._merge, spans(len(self.positives), _CHUNK // 4), len(self.positives))
        weighted = len(self.positive_tail) > 0
        positives = self.positive_tail[0] if weighted else len(self.positives)
        negatives = self.negative_tail[0] if weighted else len(self.negatives)
        return positives, negatives, sum(part[0] for part in parts), sum(part[1] for part in parts)

    def _merge(self, span: slice) -> tuple[float, float]:
        first = self.positives[span.start]
        under = (self.positives.searchsorted(first), self.negatives.searchsorted(first)) if span.start else (0, 0)
        arrays = self.negatives, self.negative_tail, self.positives, self.positive_tail
        return kernels.merge_ranks(*arrays, span.start, span.stop, int(under[0]), int(under[1]))

    def distinct(self) -> Floats:
        return np.union1d(self.negatives, self.positives)

    def counts_at(self, thresholds: Floats) -> Counts:
        """The confusion counts where a row is positive at or above each threshold."""
        tp, positives = _at_or_above(self.positives, self.positive_tail, thresholds)
        fp, negatives = _at_or_above(self.negatives, self.negative_tail, thresholds)
        return Counts(tp, fp, positives - tp, negatives - fp)


def _at_or_above(scores: Floats, tail: Floats, thresholds: Floats) -> tuple[Floats, float]:
    below = np.searchsorted(scores, thresholds)
    return (tail[below], tail[0]) if len(tail) else ((len(scores) - below).astype(float), len(scores))


def sort_scores(is_positive: Mask, scores: Floats, weights: Floats | None = None) -> SortedScores:
    if weights is not None:
        sides = in_threads(
            lambda rows: _sort_weighted(scores[rows], weights[rows]), [~is_positive, is_positive], len(scores)
        )
        return SortedScores(sides[0][0], sides[1][0], sides[0][1], sides[1][1])
    count = int(np.count_nonzero(is_positive))
    negatives, positives = np.empty(len(scores) - count), np.empty(count)
    if len(scores) < WORTH_A_THREAD:
        kernels.split_by_class(is_positive, scores, negatives, positives)
        negatives.sort()
        positives.sort()
    else:
        _split_and_sort(is_positive, scores, negatives, positives)
    return SortedScores(negatives, positives, kernels.NO_FLOATS, kernels.NO_FLOATS)


def _split_and_sort(is_positive: Mask, scores: Floats, negatives: Floats, positives: Floats) -> None:
    jobs, done = [], 0
    for span in spans(len(scores), 4 * _CHUNK):
        end = done + int(np.count_nonzero(is_positive[span]))
        jobs.append(
            (is_positive[span], scores[span], negatives[span.start - done : span.stop - end], positives[done:end])
        )
        done = end
    in_threads(lambda job: kernels.split_by_class(*job), jobs, len(scores))
    small, large = sorted((negatives, positives), key=len)
    pieces = [large, small]
    if len(large) > 0.6 * len(scores):
        # With a rare class, one thread would do nearly all the sorting.
        large.partition(len(scores) // 2)
        pieces = [large[: len(scores) // 2], large[len(scores) // 2 :], small]
    in_threads(np.ndarray.sort, pieces, len(scores))


def _sort_weighted(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    order = np.argsort(scores)
    return scores[order], np.append(np.cumsum(weights[order[::-1]])[::-1], 0.0)


def spread_ranks(size: int, count: int) -> Rows:
    """Up to `count` positions in a sorted array, densest at the ends, where single rows matter."""
    if size <= count:
        return np.arange(size)
    logits = np.linspace(-np.log(2 * size), np.log(2 * size), count)
    return np.unique((size / (1 + np.exp(-logits))).astype(np.int64))


@dataclass(frozen=True)
class Contest:
    """One class ranked by its own score against another, or against all the rest."""

    label: int
    rival: int | None = None

    def rows(self, scored: Scored) -> Rows | slice:
        if self.rival is None:
            return slice(None)
        by_class = scored.once("rows by class", lambda: rows_by_code(scored.data.truth))
        return np.concatenate([by_class[self.label], by_class[self.rival]])

    def inputs(self, scored: Scored) -> tuple[Mask, Floats, Floats | None]:
        rows, weights, scores = self.rows(scored), scored.data.weights, scored.read("scores")
        own = scores[rows, self.label] if scores.ndim == 2 else scored.score_for(self.label)[rows]
        return (
            scored.data.truth[rows] == self.label,
            np.ascontiguousarray(own),
            None if weights is None else weights[rows],
        )

    # With many classes, keeping every class's sorted scores and cells would outweigh the input.
    def sorted(self, scored: Scored) -> SortedScores:
        return scored.once((self, "sorted"), lambda: self._sorted(scored), scored.data.task == "binary")

    def cells(self, scored: Scored) -> tuple[Rows, int]:
        """Each row's bin and class, and the number of such cells."""
        return scored.once((self, "cells"), lambda: self._cells(scored), scored.data.task == "binary")

    def _sorted(self, scored: Scored) -> SortedScores:
        if not self._is_constant(scored):
            return sort_scores(*self.inputs(scored))
        positives = scored.data.class_totals[self.label]
        weights = np.array([scored.data.total - positives, positives])
        return sort_scores(np.array([False, True])[weights > 0], np.zeros(2)[weights > 0], weights[weights > 0])

    def _is_constant(self, scored: Scored) -> bool:
        """The baseline's scores are one value, which needs neither sorting nor bins."""
        return self.rival is None and not scored.read("scores").strides[0] and len(scored.data) > 1

    def _cells(self, scored: Scored) -> tuple[Rows, int]:
        if self._is_constant(scored):
            return (scored.data.truth == self.label).view(np.uint8), 2
        # Only where negatives fall among positives matters, so the edges are positives' scores: all of them if few.
        is_positive, scores, _ = self.inputs(scored)
        positives = self.sorted(scored).positives if scored.data.task == "binary" else np.sort(scores[is_positive])
        edges = np.unique(
            positives[spread_ranks(len(positives), _EDGES if len(scored.data.classes) <= 10 else _EDGES // 4)]
        )
        padded = np.full(1 << len(edges).bit_length(), np.inf)
        padded[: len(edges)] = edges
        cells = np.empty(len(scores), np.int32)
        in_threads(
            lambda span: kernels.bin_scores(scores[span], is_positive[span], padded, len(padded), cells[span]),
            spans(len(scores), _CHUNK),
            len(scores),
        )
        return cells, 4 * len(edges) + 2

    def binned(self, scored: Scored, cells: Rows, size: int) -> Floats:
        """The fields of Ranks as the bins give them, at the rows' own weights."""
        weights, state = scored.data.weights, np.zeros((4, 1))
        totals = table_of(None, cells, None if weights is None else weights[self.rows(scored)], (1, size))
        kernels.sweep_bins(totals.reshape(size, 1), state)
        return state


@dataclass(frozen=True)
class Ranks:
    """One row per contest, one column per draw. A tied pair counts as half misordered."""

    positives: Floats
    negatives: Floats
    misordered: Floats
    precision_sum: Floats


@dataclass(frozen=True)
class Ranking:
    """The need for Ranks: of the positive class, of each class against the rest, or of each pair of classes."""

    of: Literal["positive", "each", "pairs"]
    reads: ClassVar[Reads] = "scores"

    def contests(self, data: Predictions) -> list[Contest]:
        if self.of == "pairs":
            present = np.flatnonzero(data.class_totals).tolist()
            return [Contest(label, rival) for label in present for rival in present if rival != label] or [Contest(0)]
        return [Contest(label) for label in range(len(data.classes)) if self.of == "each" or label == data.positive]

    def summarise(self, scored: Scored) -> Ranks:
        contests = self.contests(scored.data)
        sums = in_threads(lambda contest: contest.sorted(scored).sums(), contests, len(scored.data) * len(contests) / 8)
        return Ranks(*np.array(sums, float).T[:, :, None])
