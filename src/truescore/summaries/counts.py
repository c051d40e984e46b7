"""Confusion counts, from which every metric of labels follows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.memo import cached_property
from truescore.data.task import ClassTask
from truescore.engine.draws import DrawBatch, Draws
from truescore.engine.scored import Scored
from truescore.engine.sorting import Counts
from truescore.engine.table import Cells, Tabulation, cell_totals
from truescore.engine.threads import in_threads, spans
from truescore.summaries.summary import HALF_ROW, OPTIMISTIC, PLAIN, Formula, PseudoRowSide, Summary

# Up to this many classes one pass fills the whole matrix; beyond, its margins cost less.
_MOST_FOR_A_MATRIX = 12
# Beyond this many classes, the draws are worked through a band at a time.
_MOST_CLASSES_AT_ONCE = 200
# A band holds up to this many counts, as classes × draws.
_COUNTS_A_BAND = 1 << 17
# One table has up to this many classes.
_CLASSES_A_TABLE = 1000
# A wrong pseudo-row is taken for another class, which changes this many times over the draws.
_MISTAKEN_TURNS = 12


@dataclass(frozen=True)
class Confusion:
    """The weight of each class's rows predicted rightly, of its rows missed, and of others' rows mistaken for it.

    Each array is classes × draws.
    """

    right: Floats
    missed: Floats
    mistaken: Floats
    # The classes that averages run over.
    seen: Mask
    positive: int | None

    @staticmethod
    def of_two_classes(counts: Counts, positive: int) -> "Confusion":
        """Return the confusion of a binary task, from the positive class's counts."""
        right, missed = np.empty((2, 2, len(counts.tp)))
        right[positive], right[1 - positive] = counts.tp, counts.tn
        missed[positive], missed[1 - positive] = counts.fn, counts.fp
        return Confusion(right, missed, missed[::-1], np.ones(2, bool), positive)

    @cached_property
    def actual(self) -> Floats:
        """The weight of the rows that truly are of each class."""
        return self.right + self.missed

    @cached_property
    def predicted(self) -> Floats:
        """The weight of the rows that were predicted as each class."""
        return self.right + self.mistaken

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.actual.sum(axis=0))

    @cached_property
    def of_positive(self) -> Counts:
        """The positive class's true and false positives and negatives."""
        assert self.positive is not None
        return self._one_versus_rest(self.positive)

    @cached_property
    def of_all(self) -> Counts:
        """Every class's true and false positives and negatives, against the rest."""
        return self._one_versus_rest(slice(None))

    @property
    def of_seen(self) -> Counts:
        """The one-against-the-rest counts of the classes that occur in the truth or the predictions."""
        return self.of_all if self.seen.all() else self._one_versus_rest(self.seen)

    def _one_versus_rest(self, which: int | Mask | slice) -> Counts:
        """Return the chosen classes' true and false positives and negatives, each against the rest."""
        if len(self.right) == 2:
            # Nothing is subtracted, so that a rare class's counts keep their digits.
            true_negatives = self.right[::-1][which]
        else:
            true_negatives = np.maximum(self.total - self.actual[which] - self.mistaken[which], 0)
        return Counts(self.right[which], self.mistaken[which], self.missed[which], true_negatives)


def _by_pair(scored: Scored) -> Cells:
    """Tabulate the rows by true and predicted class, which gives the flattened confusion matrix."""
    size = len(scored.data.classification.classes)

    def codes() -> Rows:
        pairs = scored.data.truth.astype(np.uint8)
        pairs *= size
        pairs += scored.output["labels"].astype(np.uint8)
        return pairs

    return Cells(scored.once(_by_pair, codes), size * size)


def _renumbered(start: int, stop: int, classes: Rows) -> Rows:
    """Renumber the classes from `start` to `stop` from 0, and give all others the one code after those."""
    return np.where((classes >= start) & (classes < stop), classes - start, stop - start)


def _by_truth_and_success(start: int, stop: int, scored: Scored) -> Cells:
    """Tabulate the rows by true class from `start` to `stop`, and by whether the prediction is right or wrong."""
    truth = scored.data.truth
    return Cells(2 * _renumbered(start, stop, truth) + (truth != scored.output["labels"]), 2 * (stop - start + 1))


def _by_wrong_label(start: int, stop: int, scored: Scored) -> Cells:
    """Tabulate the wrong predictions by predicted class from `start` to `stop`. A last cell takes all other rows."""
    labels = scored.output["labels"]
    return Cells(_renumbered(start, stop, np.where(labels != scored.data.truth, labels, -1)), stop - start + 1)


@dataclass(frozen=True)
class ConfusionCounts(Summary[Confusion]):
    """The summary behind every metric of predicted labels, whose totals are a `Confusion`."""

    reads = "labels"
    suits_threads = True

    @property
    def subtracts(self) -> bool:
        return True

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        size = len(scored.data.classification.classes)
        if size <= _MOST_FOR_A_MATRIX:
            return [_by_pair]
        ranges = spans(size, _CLASSES_A_TABLE)
        return [
            Call(tabulate, span.start, span.stop)
            for span in ranges
            for tabulate in (_by_truth_and_success, _by_wrong_label)
        ]

    def _exact(self, scored: Scored) -> Confusion:
        totals = scored.data.each(partial(cell_totals, scored), self.tabulations(scored))
        return _confusion_from_totals(scored.data.classification, iter(totals), float)

    def _drawn_confusion(self, scored: Scored, draws: Draws, dtype: type) -> Confusion:
        """Return the confusion counts in each draw, with no pseudo-rows."""

        def count() -> Confusion:
            totals = (draws.totals(scored, cells) for cells in self.tabulations(scored))
            return _confusion_from_totals(scored.data.classification, totals, dtype)

        return draws.once((scored, Confusion), count)

    def pools_strata(self, formula: Formula) -> bool:
        return formula.pooled

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        size = len(scored.data.classification.classes)
        if size <= _MOST_CLASSES_AT_ONCE:

            def in_all_draws() -> Confusion:
                plain = self._drawn_confusion(scored, draws, float)
                turns = _MISTAKEN_TURNS if np.count_nonzero(plain.seen) > 2 else 1
                bands = dict(enumerate(spans(draws.count, draws.count // turns)))
                return _with_pseudo_rows(plain, formula, scored, draws, pseudo_rows, bands)

            return formula.compute(draws.once((scored, Confusion, pseudo_rows, formula.pooled), in_all_draws))
        # Each count is rounded by itself, and all sums of them are in full precision.
        plain = self._drawn_confusion(scored, draws, np.float32)

        def metric_in_band(job: tuple[slice, DrawBatch]) -> Floats:
            span, band = job
            right, missed, mistaken = (
                counts[:, span].astype(float) for counts in (plain.right, plain.missed, plain.mistaken)
            )
            in_band = replace(plain, right=right, missed=missed, mistaken=mistaken)
            return formula.compute(
                _with_pseudo_rows(in_band, formula, scored, band, pseudo_rows, {band.number: slice(None)})
            )

        if pseudo_rows.side != PLAIN:
            # The threads cannot wait for a pass, so what they need of the rows is summed first.
            scored.data.together(partial(pseudo_rows.weights, scored.data), lambda: scored.data.stratum_totals)
        width = min(_COUNTS_A_BAND // size, draws.count // _MISTAKEN_TURNS)
        return np.concatenate(in_threads(metric_in_band, draws.bands(width), size * draws.count))


CONFUSION = ConfusionCounts()


def _confusion_from_totals(task: ClassTask, totals: Iterator[Floats], dtype: type) -> Confusion:
    """Build the confusion counts from the cell totals of `ConfusionCounts.tabulations`, given in that order."""
    size = len(task.classes)
    first = next(totals)
    if size <= _MOST_FOR_A_MATRIX:
        diagonal = slice(None, None, size + 1)
        right = first[diagonal].copy()
        errors = first.copy()
        errors[diagonal] = 0
        missed = errors.reshape(size, size, -1).sum(axis=1)
        mistaken = errors.reshape(size, size, -1).sum(axis=0)
    else:
        # A constant's counts are nearly all zeros, which take no memory until they are written.
        by_draw: Floats = np.zeros((3, first.shape[1], size), dtype)
        # The classes lie side by side in memory, since a band of draws is taken from all of them.
        right, missed, mistaken = by_draw.transpose(0, 2, 1)
        totals = chain([first], totals)
        for classes, by_truth, by_wrong_label in zip(spans(size, _CLASSES_A_TABLE), totals, totals, strict=True):
            for counts, tabulated in (
                (right, by_truth[:-2:2]),
                (missed, by_truth[1:-2:2]),
                (mistaken, by_wrong_label[:-1]),
            ):
                if tabulated.any():
                    counts[classes] = tabulated
    return Confusion(
        right, missed, mistaken, right.any(axis=1) | missed.any(axis=1) | mistaken.any(axis=1), task.positive
    )


def _with_pseudo_rows(
    plain: Confusion,
    formula: Formula,
    scored: Scored,
    draws: Draws,
    pseudo_rows: PseudoRowSide,
    turns: Mapping[int, slice],
) -> Confusion:
    """Return the confusion counts plus a pseudo-row per class, which is right if optimistic and wrong if pessimistic.

    A wrong one is mistaken for another class. Which class that is changes between the spans of draws in `turns`.
    """
    if pseudo_rows.side == PLAIN:
        return plain
    extra = pseudo_rows.by_stratum(scored.data, draws, HALF_ROW, formula.pooled)
    if not formula.pooled and len(present := scored.data.stratum_totals.nonzero()[0]) == 1:
        # Rows of one class cannot show a false alarm, so without a row of another class precision would be certain.
        others = np.setdiff1d(np.flatnonzero(plain.seen), present)
        other = others[0] if len(others) else present[0] - 1
        extra[other] = (
            pseudo_rows.gammas(draws, HALF_ROW, len(extra))[other] * pseudo_rows.weights(scored.data)[present[0]]
        )
    if pseudo_rows.side == OPTIMISTIC:
        return Confusion(plain.right + extra, plain.missed, plain.mistaken, plain.seen, plain.positive)
    classes = plain.seen.nonzero()[0]
    if len(classes) < 2:
        classes = np.arange(len(plain.seen))
    mistaken = plain.mistaken.copy(order="K")
    for turn, band in turns.items():
        takers = slice(None) if len(classes) == len(extra) else classes
        shift = 1 + turn % (len(classes) - 1)
        given = extra[takers, band]
        mistaken[takers, band] += np.concatenate([given[-shift:], given[:-shift]])
    return Confusion(plain.right, plain.missed + extra, mistaken, plain.seen, plain.positive)
