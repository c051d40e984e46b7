"""The search of some rows for the rules under which each signal is highest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from truescore.analysis.weak_spots.conditions import MOST_BINS, BinnedColumn, SpotRule
from truescore.analysis.weak_spots.records import REGRESSED
from truescore.analysis.weak_spots.signals import Signal
from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.predictions import Predictions

FEWEST_ROWS = 20
_LEAST_SHARE, _MOST_SHARE = 0.01, 0.5
# Every column is paired with this many of the most promising, so that time grows in proportion to the columns.
_MOST_ANCHORS = 20
# A second condition raises a rule's z-score by about this much by chance alone.
SECOND_CONDITION = 0.5
# Of each family's best rules, so many are looked at, and so many distinct ones go on to be confirmed.
_RULES_LOOKED_AT, _RULES_KEPT = 60, 3


@dataclass(frozen=True)
class Candidate:
    """A rule under which a signal stood out on the searched rows, upwards (1) or downwards (-1)."""

    signal: Signal
    rule: SpotRule
    direction: int
    score: float


def overlap(first: Mask, second: Mask) -> bool:
    """Say whether at least half of the smaller set of rows lies in the other."""
    return bool(2 * np.count_nonzero(first & second) >= min(np.count_nonzero(first), np.count_nonzero(second)))


def best_rules(
    data: Predictions, rows: Rows, columns: Sequence[BinnedColumn], signals: Sequence[Signal]
) -> list[Candidate]:
    """Return a few distinct rules for each family of signals, having looked only at these rows."""
    search = _Search(data, rows, columns, signals)
    by_column = [list(search.best(index, index, is_single=True)) for index in range(len(columns))]
    promise = [max((candidate.score for candidate in singles), default=0) for singles in by_column]
    ranked = np.argsort(np.negative(promise), kind="stable").tolist()
    candidates = [candidate for singles in by_column for candidate in singles]
    for place, anchor in enumerate(ranked[:_MOST_ANCHORS]):
        for partner in ranked[place:]:
            candidates += search.best(min(anchor, partner), max(anchor, partner))
    by_family = defaultdict(list)
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        by_family[candidate.signal.family].append(candidate)
    positions = data.input_positions(rows)
    return [candidate for family in by_family.values() for candidate in _distinct(family, positions)]


def _distinct(best_first: Sequence[Candidate], positions: Rows) -> Iterator[Candidate]:
    """Yield the first few candidates that do not overlap a better one."""
    taken: list[Mask] = []
    for candidate in best_first[:_RULES_LOOKED_AT]:
        holds = candidate.rule.holds(positions)
        if not any(overlap(holds, earlier) for earlier in taken):
            taken.append(holds)
            yield candidate
        if len(taken) == _RULES_KEPT:
            return


class _Search:
    """The searched rows' bins and values, from which the z-score of any rule follows."""

    def __init__(
        self, data: Predictions, rows: Rows, columns: Sequence[BinnedColumn], signals: Sequence[Signal]
    ) -> None:
        self._columns = columns
        self._signals = signals
        self._codes = [column.codes[data.input_positions(rows)] for column in columns]
        self._holds = [
            np.array([condition.by_bin for condition in column.conditions], float).reshape(-1, MOST_BINS)
            for column in columns
        ]
        self._is_two_sided = np.array([signal.is_two_sided for signal in signals])
        counts = np.ones(len(rows)) if data.counts is None else data.counts[rows]
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        sums = []
        variances = []
        for signal in signals:
            mean = float(np.average(signal.values[rows], weights=weights))
            # A leader that is ahead overall must be behind in the spot, and not merely less far ahead.
            values = signal.values[rows] - (max(mean, 0) if signal.kind == REGRESSED else mean)
            null_variance = np.broadcast_to(signal.null_variance, len(data))[rows]
            sums.append(weights * values)
            variances.append(weights**2 / counts * (values**2 + null_variance) / 2)
        self._values = np.column_stack([counts / data.repeats, *sums, *variances])
        self._rows = float(self._values[:, 0].sum())

    def best(self, first: int, second: int, is_single: bool = False) -> Iterator[Candidate]:
        """Yield each signal's best rule with a condition on each of two columns, or with one on a single column."""
        # Compiled code is loaded on import, which other calls should not wait for.
        from truescore.engine.pair_sums import sum_by_bins

        by_bins = np.zeros((MOST_BINS, MOST_BINS, self._values.shape[1]))
        sum_by_bins(self._codes[first], self._codes[second], self._values, by_bins)
        holds = np.ones((1, MOST_BINS)) if is_single else self._holds[second]
        by_condition = holds @ np.tensordot(self._holds[first], by_bins, 1)
        scores, directions = self._scores(by_condition.reshape(-1, by_bins.shape[2]))
        if not len(scores):
            return
        for index, (signal, best) in enumerate(zip(self._signals, scores.argmax(axis=0).tolist(), strict=True)):
            if (score := float(scores[best, index]) - (0 if is_single else SECOND_CONDITION)) > 0:
                places = zip((first, second), divmod(best, len(holds)), strict=True)
                parts = [(self._columns[column], self._columns[column].conditions[place]) for column, place in places]
                rule = SpotRule(tuple(parts[: 1 if is_single else 2]))
                yield Candidate(signal, rule, int(directions[best, index]), score)

    def _scores(self, totals: Floats) -> tuple[Floats, Floats]:
        """Return each rule's z-score for each signal, or 0 for a rule of the wrong size, and each score's sign."""
        rows = totals[:, :1]
        sums, variances = np.split(totals[:, 1:], 2, axis=1)
        share = rows / self._rows
        is_sized = (rows >= FEWEST_ROWS) & (share >= _LEAST_SHARE) & (share <= _MOST_SHARE) & (variances > 0)
        scores = np.where(is_sized, sums, 0) / np.sqrt(np.where(is_sized, variances * (1 - share), 1))
        # Rounded, so that rules with the same rows tie however their sums were added up.
        return np.where(self._is_two_sided, np.abs(scores), scores).round(9), np.sign(scores)
