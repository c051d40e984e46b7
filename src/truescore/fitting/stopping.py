"""One booster's predictions at each of its sizes, up to where more trees no longer help."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from truescore.data.arrays import Floats, Rows
from truescore.fitting.outcome import Outcome
from truescore.fitting.readers import Arrays

# A part stops at this many times the size of its last gain, and this many trees more. A first dip may be noise.
_PATIENCE = 1.3
_PATIENT_TREES = 30
# A gain is this share of the score for each tree that it took, over the root of the part's rows. So about 700 trees
# must gain as much as the score's own noise.
_LEAST_GAIN = 0.0015
# To catch up with the lead, a booster is allowed this share more trees than it has, or this share of the lead's trees.
_SHARE_OF_OWN_TREES = 2 / 3
_SHARE_OF_LEADS_TREES = 0.5


class Judge(Protocol):
    """Scores a booster's predictions, so that it can stop growing once they no longer improve."""

    @property
    def identity(self) -> object:
        """All that the utilities depend on besides the data, which goes into a fit's key in the cache."""

    def of_part(self, rows: Rows) -> Callable[[Arrays], Floats]:
        """Return a function that scores predictions for these rows by one or more metrics. Higher is better."""


@dataclass(frozen=True)
class Lead:
    """The best utilities that earlier boosters reached on a part, and the fewest trees with which one came near them.

    Before any booster has run, there are no utilities.
    """

    utilities: tuple[float, ...] = ()
    trees: int = 0

    def is_out_of_reach(self, size: int, utilities: Floats, gain_per_tree: Floats) -> bool:
        """Say whether a booster that kept up its latest gains for a while would still be behind on every metric.

        The lead's trees count too, so that where all boosters learn slowly, none is stopped for doing so.
        """
        if not self.utilities or size < _PATIENT_TREES:
            return False
        more_trees = max(_SHARE_OF_OWN_TREES * size, _SHARE_OF_LEADS_TREES * self.trees)
        gaps = self.utilities - (utilities + more_trees * np.maximum(gain_per_tree, 0))
        return bool((gaps > 0).any() and not (gaps <= 0).any())


class _Stopping:
    """Follows one test part's utilities from size to size, and decides when that part has seen enough."""

    def __init__(self, judge: Judge, rows: Rows, lead: Lead) -> None:
        self._score = judge.of_part(rows)
        self._rows = len(rows)
        self._lead = lead
        self._size = 0
        self._latest = np.empty(0)
        self._best = np.empty(0)
        # This is the size at which the best utilities last rose.
        self._last_gain = 0
        self.has_stopped = False

    def update(self, size: int, arrays: Arrays) -> None:
        """Score a new size, and stop if the last real gain is too long ago, or the lead is out of reach."""
        utilities = self._score(arrays)
        if not self._size:
            self._best = utilities
            self._last_gain = size
        else:
            least_gain = _LEAST_GAIN * (size - self._last_gain) / self._rows**0.5
            if (utilities > self._best + least_gain * np.abs(self._best)).any() or np.isnan(utilities).all():
                self._best = np.fmax(self._best, utilities)
                self._last_gain = size
            is_behind = self._lead.is_out_of_reach(size, utilities, (utilities - self._latest) / (size - self._size))
            self.has_stopped = is_behind or size >= _PATIENCE * self._last_gain + _PATIENT_TREES
        self._size = size
        self._latest = utilities


class Readings:
    """Collects a booster's predictions on each test part at growing sizes, and decides when each part stops.

    A part stops by its own rows and its own lead alone, and keeps nothing beyond that, though the fit may go on for
    another. So a fit can serve two outer folds, and neither's rows steer its own choice.

    `leads` holds by position those of the parts that keep the booster growing. The other parts are read for as long as
    it grows. With no judge, every size is read.
    """

    def __init__(self, parts: Sequence[Rows], judge: Judge | None, leads: Mapping[int, Lead]) -> None:
        self._stopping = {index: _Stopping(judge, parts[index], lead) for index, lead in leads.items() if judge}
        # Each size adds an entry for each part, and then one for the training rows. What was not read is empty.
        self.arrays: list[Arrays] = []

    def add(self, size: int, parts: Sequence[Arrays], seen: Arrays) -> bool:
        """Record one size's arrays for the test parts and training rows, and say whether the booster should stop."""
        for index, arrays in enumerate(parts):
            stopping = self._stopping.get(index)
            self.arrays.append({} if stopping and stopping.has_stopped else arrays)
            if stopping and not stopping.has_stopped:
                stopping.update(size, arrays)
        self.arrays.append(seen)
        return bool(self._stopping) and all(stopping.has_stopped for stopping in self._stopping.values())


def by_size(outcome: Outcome, parts: int) -> Iterator[Outcome]:
    """Divide an outcome that holds `Readings.arrays` into one for each size that was reached, the smallest first."""
    for start in range(0, len(outcome.parts), parts + 1):
        yield replace(outcome, parts=outcome.parts[start : start + parts], seen=outcome.parts[start + parts] or None)
