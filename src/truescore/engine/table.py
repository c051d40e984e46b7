"""The mergeable summary: total weight by block of rows and by cell. Tables of any chunks of rows add up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeAlias

import numpy as np

from truescore.data.arrays import Codes, Floats, Rows, at_rows
from truescore.engine import kernels
from truescore.engine.scored import Scored
from truescore.engine.threads import in_threads, spans

# A piece is widened at a time, so that a narrow or constant array is never copied whole.
_PIECE_ROWS = 1 << 17
# Enough rows to outweigh making and adding a table of their own.
_CHUNK_ROWS = 1 << 21


@dataclass(frozen=True, eq=False)
class Cells:
    """Where a summary puts each row, and what the row adds there, times its weight."""

    # None puts all rows in one cell.
    codes: Rows | None
    size: int
    # None counts the rows.
    values: Floats | None = None
    # The rows that take part, where that is not all of them.
    rows: Rows | None = None

    def take(self, rows: Rows | slice) -> "Cells":
        return Cells(at_rows(self.codes, rows), self.size, at_rows(self.values, rows))

    def totals(self, weights: Floats | None) -> Floats:
        """Each cell's total at the rows' own weights, shaped like a single draw."""
        if self.rows is not None:
            weights = at_rows(weights, self.rows)
        return cross_table(None, self.codes, _product(weights, self.values), (1, self.size)).T


# It holds whatever was fixed from all rows, such as the edges of bins, and so applies to any chunk of them.
Tabulation: TypeAlias = Callable[[Scored], Cells]


@dataclass(frozen=True, eq=False)
class BlockTable:
    # Blocks × cells: the weight that moves with its block's random weight.
    moving: Floats
    # By cell: the weight that does not.
    steady: Floats

    def __add__(self, other: "BlockTable") -> "BlockTable":
        return BlockTable(self.moving + other.moving, self.steady + other.steady)


@dataclass(frozen=True, eq=False)
class Blocks:
    """Each row's block, and the parts of its weight that do and do not move with that block."""

    count: int
    codes: Codes
    moving: Floats | None
    steady: Floats | None = None

    def take(self, rows: Rows | slice) -> "Blocks":
        return Blocks(self.count, self.codes[rows], at_rows(self.moving, rows), at_rows(self.steady, rows))

    def table(self, cells: Cells) -> BlockTable:
        blocks = self if cells.rows is None else self.take(cells.rows)
        chunks = spans(len(blocks.codes), _CHUNK_ROWS) or [slice(0)]
        tables = in_threads(lambda chunk: blocks.take(chunk)._table(cells.take(chunk)), chunks, len(blocks.codes))
        return reduce(add, tables)

    def _table(self, cells: Cells) -> BlockTable:
        moving = cross_table(self.codes, cells.codes, _product(self.moving, cells.values), (self.count, cells.size))
        if self.steady is None:
            return BlockTable(moving, np.zeros(cells.size))
        return BlockTable(moving, cells.totals(self.steady)[:, 0])


def _product(weights: Floats | None, values: Floats | None) -> Floats | None:
    if weights is None:
        return values
    return weights if values is None else weights * values


def cross_table(down: Codes | None, across: Rows | None, weights: Floats | None, shape: tuple[int, int]) -> Floats:
    """The rows' total weight for each pair of codes. Absent codes are 0, and absent weights 1."""
    table = np.zeros(shape)
    rows = max(len(array) for array in (down, across, weights) if array is not None)
    for span in spans(rows, _PIECE_ROWS):
        kernels.tabulate(
            kernels.NO_CODES if down is None else down[span],
            kernels.NO_CODES if across is None else np.ascontiguousarray(across[span], np.int32),
            kernels.NO_FLOATS if weights is None else np.ascontiguousarray(weights[span]),
            table,
        )
    return table
