"""Columns in a few bins each, and the conditions and rules that pick rows by those bins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Mask, Rows

MOST_BINS = 16


@dataclass(frozen=True)
class Condition:
    """A condition on one column, such as `Age <= 25`, with the bins in which it holds."""

    text: str
    bins: frozenset[int]

    @property
    def by_bin(self) -> Mask:
        """Whether the condition holds in each bin."""
        return np.array([code in self.bins for code in range(MOST_BINS)])


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """A column with the bin of each row of the input, below MOST_BINS, and the conditions to try on it."""

    name: str
    codes: NDArray[np.uint8]
    conditions: Sequence[Condition]


@dataclass(frozen=True, eq=False)
class BinnedTable:
    """The columns to search, and the reason for each column that is left out."""

    columns: Sequence[BinnedColumn]
    left_out: Mapping[str, str]


@dataclass(frozen=True)
class SpotRule:
    """One or two conditions that must all hold, each with its column."""

    parts: tuple[tuple[BinnedColumn, Condition], ...]

    @property
    def text(self) -> str:
        return " and ".join(condition.text for _, condition in self.parts)

    def holds(self, positions: Rows | slice = slice(None)) -> Mask:
        """Return whether the rule holds for the rows at these positions in the input, by default all."""
        masks = [condition.by_bin[column.codes[positions]] for column, condition in self.parts]
        return np.asarray(np.logical_and.reduce(masks))
