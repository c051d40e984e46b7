"""Confusion counts. The last axis of every array runs over draws or thresholds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.predictions import Reads
from truescore.engine.scored import Scored, table_of

# Up to here one pass fills the whole matrix; beyond, its margins cost less.
_MOST_FOR_A_MATRIX = 12


@dataclass(frozen=True)
class Counts:
    """One class against the rest."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


@dataclass(frozen=True)
class Confusion:
    """For each class: its rows predicted rightly, its rows missed, and others' rows mistaken for it.

    Every label metric follows from these, so no metric needs the full matrix.
    """

    right: Floats
    missed: Floats
    mistaken: Floats
    # The classes that averages run over.
    seen: Mask
    positive: int | None
    reads: ClassVar[Reads] = "labels"

    @cached_property
    def actual(self) -> Floats:
        return self.right + self.missed

    @cached_property
    def predicted(self) -> Floats:
        return self.right + self.mistaken

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.actual.sum(axis=0))

    def counts(self, which: int | Mask | slice) -> Counts:
        which = slice(None) if isinstance(which, np.ndarray) and which.all() else which
        if len(self.right) == 2:
            rest = self.right[::-1][which]
        else:
            rest = np.maximum(self.total - self.actual[which] - self.mistaken[which], 0)
        return Counts(self.right[which], self.mistaken[which], self.missed[which], rest)

    @staticmethod
    def summarise(scored: Scored) -> "Confusion":
        weights = scored.data.weights
        return tally_confusion(scored, lambda _, cells, size: table_of(None, cells, weights, (1, size)).T)

    @staticmethod
    def binary(counts: Counts, positive: int) -> "Confusion":
        order = slice(None, None, 1 if positive else -1)
        missed = np.stack([counts.fp, counts.fn])[order]
        return Confusion(np.stack([counts.tn, counts.tp])[order], missed, missed[::-1], np.ones(2, bool), positive)


def tally_confusion(scored: Scored, totals: Callable[[str, Rows, int], Floats]) -> Confusion:
    """`totals` sums the rows' weights by cell, exactly or in each draw."""
    truth, labels, size = scored.data.truth, scored.read("labels"), len(scored.data.classes)
    if size <= _MOST_FOR_A_MATRIX:
        cells = scored.once("pairs", lambda: truth.astype(np.uint8) * np.uint8(size) + labels.astype(np.uint8))
        matrix = totals("pairs", cells, size * size).reshape(size, size, -1)
        errors = matrix * (1 - np.eye(size))[:, :, None]
        right, missed, mistaken = matrix[np.arange(size), np.arange(size)], errors.sum(axis=1), errors.sum(axis=0)
    else:
        wrong = truth != labels
        by_truth = totals("truth", (2 * truth + wrong).astype(np.int32), 2 * size)
        right, missed = by_truth[::2], by_truth[1::2]
        mistaken = totals("label", np.where(wrong, labels, size).astype(np.int32), size + 1)[:size]
    return Confusion(right, missed, mistaken, (right + missed + mistaken).any(axis=1), scored.data.positive)


def confusion_table(scored: Scored) -> Floats:
    """The full matrix, with the truth in rows."""
    size = len(scored.data.classes)
    return table_of(scored.data.truth, scored.output.labels, scored.data.weights, (size, size))
