"""Confusion counts, from which every metric of labels follows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.kind import ClassTask
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.sorting import Counts
from truescore.engine.table import Cells, Tabulation, cell_totals
from truescore.engine.threads import spans
from truescore.summaries.summary import HALF_ROW, OPTIMISTIC, PLAIN, Formula, Lean, Summary

# Up to this many classes one pass fills the whole matrix; beyond, its margins cost less.
_MOST_FOR_A_MATRIX = 12
# Beyond this many, each metric's draws of the counts are made again, since keeping them would outweigh the input.
_MOST_CLASSES_KEPT = 200
# A wrong pseudo-row is taken for another class, which changes this many times over the draws.
_MISTAKEN_TURNS = 12


@dataclass(frozen=True)
class Confusion:
    """For each class: its rows predicted rightly, its rows missed, and others' rows mistaken for it."""

    right: Floats
    missed: Floats
    mistaken: Floats
    # The classes that averages run over.
    seen: Mask
    positive: int | None

    @staticmethod
    def of_two_classes(counts: Counts, positive: int) -> "Confusion":
        right, missed = np.empty((2, 2, len(counts.tp)))
        right[positive], right[1 - positive] = counts.tp, counts.tn
        missed[positive], missed[1 - positive] = counts.fn, counts.fp
        return Confusion(right, missed, missed[::-1], np.ones(2, bool), positive)

    @cached_property
    def actual(self) -> Floats:
        return self.right + self.missed

    @cached_property
    def predicted(self) -> Floats:
        return self.right + self.mistaken

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.actual.sum(axis=0))

    @property
    def of_positive(self) -> Counts:
        assert self.positive is not None
        return self._counts(self.positive)

    @property
    def of_all(self) -> Counts:
        return self._counts(slice(None))

    @property
    def of_seen(self) -> Counts:
        return self.of_all if self.seen.all() else self._counts(self.seen)

    def _counts(self, which: int | Mask | slice) -> Counts:
        if len(self.right) == 2:
            # No subtraction, so that a rare class's counts keep their digits.
            true_negatives = self.right[::-1][which]
        else:
            true_negatives = np.maximum(self.total - self.actual[which] - self.mistaken[which], 0)
        return Counts(self.right[which], self.mistaken[which], self.missed[which], true_negatives)


def _by_pair(scored: Scored) -> Cells:
    size = len(scored.data.classification.classes)

    def codes() -> Rows:
        truth, labels = scored.data.truth.astype(np.uint8), scored.output["labels"].astype(np.uint8)
        return np.asarray(truth * np.uint8(size) + labels)

    return Cells(scored.once(_by_pair, codes), size * size)


def _by_truth_and_success(scored: Scored) -> Cells:
    truth = scored.data.truth
    codes = 2 * truth + (truth != scored.output["labels"])
    return Cells(codes.astype(np.int32), 2 * len(scored.data.classification.classes))


def _by_wrong_label(scored: Scored) -> Cells:
    """The last cell takes the rows that are right."""
    labels, size = scored.output["labels"], len(scored.data.classification.classes)
    return Cells(np.where(labels != scored.data.truth, labels, size).astype(np.int32), size + 1)


@dataclass(frozen=True)
class ConfusionCounts(Summary[Confusion]):
    reads = "labels"
    suits_threads = True

    @property
    def subtracts(self) -> bool:
        return True

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        if len(scored.data.classification.classes) <= _MOST_FOR_A_MATRIX:
            return [_by_pair]
        return [_by_truth_and_success, _by_wrong_label]

    def _exact(self, scored: Scored) -> Confusion:
        totals = scored.data.each(partial(cell_totals, scored), self.tabulations(scored))
        return _confusion(scored.data.classification, totals)

    def _plain(self, scored: Scored, draws: Draws) -> Confusion:
        def tally() -> Confusion:
            totals = [draws.totals(scored, cells) for cells in self.tabulations(scored)]
            return _confusion(scored.data.classification, totals)

        return draws.once((scored, self), tally)

    def pools_strata(self, formula: Formula) -> bool:
        return formula.pooled

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, lean: Lean) -> Floats:
        plain = self._plain(scored, draws)
        if lean.side == PLAIN:
            return formula.compute(plain)

        def nudged() -> Confusion:
            extra = lean.by_stratum(scored.data, draws, HALF_ROW, formula.pooled)
            if lean.side == OPTIMISTIC:
                return replace(plain, right=plain.right + extra)
            return _with_mistakes(plain, extra)

        key = (scored, self, lean, formula.pooled)
        return formula.compute(draws.once(key, nudged, keep=len(plain.seen) <= _MOST_CLASSES_KEPT))


CONFUSION = ConfusionCounts()


def _confusion(task: ClassTask, totals: list[Floats]) -> Confusion:
    size = len(task.classes)
    if len(totals) == 1:
        matrix = totals[0].reshape(size, size, -1)
        errors = matrix * (1 - np.eye(size))[:, :, None]
        right, missed, mistaken = matrix[np.arange(size), np.arange(size)], errors.sum(axis=1), errors.sum(axis=0)
    else:
        by_truth, by_wrong_label = totals
        right, missed, mistaken = by_truth[::2], by_truth[1::2], by_wrong_label[:size]
    return Confusion(right, missed, mistaken, (right + missed + mistaken).any(axis=1), task.positive)


def _with_mistakes(plain: Confusion, extra: Floats) -> Confusion:
    """Each class misses its `extra` rows, which another class gets."""
    classes = np.flatnonzero(plain.seen)
    if len(classes) < 2:
        classes = np.arange(len(plain.seen))
    mistaken, draws = plain.mistaken.copy(), extra.shape[1]
    turns = _MISTAKEN_TURNS if len(classes) > 2 else 1
    for turn, band in enumerate(spans(draws, draws // turns)):
        others = np.roll(classes, 1 + turn % (len(classes) - 1))
        mistaken[classes, band] += extra[others, band]
    return replace(plain, missed=plain.missed + extra, mistaken=mistaken)
