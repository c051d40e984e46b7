"""The mergeable summary: total weight by block of rows and by cell. Tables of any chunks of rows add up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from operator import add
from typing import TypeAlias, cast

import numpy as np

from truescore.data.accumulators import Call, InPlace
from truescore.data.arrays import Codes, Floats, Rows, at_rows
from truescore.data.memo import Memo
from truescore.data.predictions import Predictions, Subset
from truescore.engine import kernels
from truescore.engine.scored import Scored
from truescore.engine.sparse_table import SparseTable
from truescore.engine.threads import in_threads, spans

# Codes are widened a piece at a time, so that a narrow or constant array is never copied whole.
_PIECE_ROWS = 1 << 17
_LANES = 8
_FEW_CELLS = 64
_MANY_ROWS = 1 << 15
# A thread takes this many rows, enough to outweigh making and adding a table of their own.
_CHUNK_ROWS = 1 << 21


@dataclass(frozen=True, eq=False)
class Cells:
    """The cell in which a summary puts each row, and the value that the row adds there, times its weight."""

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
        """Return each cell's total under these row weights, as cells × 1, the shape of a single draw."""
        if self.rows is not None:
            weights = at_rows(weights, self.rows)
        return cross_table(None, self.codes, _product(weights, self.values), (1, self.size)).T

    def drawn_totals(self, weights: Floats) -> Floats:
        """Return each cell's total in each draw, as cells × draws, from a few rows' weights as rows × draws."""
        if self.values is not None:
            weights = weights * np.asarray(self.values)[:, None]
        totals = np.zeros((self.size, weights.shape[1]))
        for row, cell in enumerate([0] * len(weights) if self.codes is None else self.codes.tolist()):
            totals[cell] += weights[row]
        return totals


# A tabulation puts a model's rows in cells. It holds whatever was fixed from all rows, such as the edges of bins, and
# so applies to any chunk of them.
Tabulation: TypeAlias = Callable[[Scored], Cells]


def cell_totals(scored: Scored, tabulation: Tabulation) -> Floats:
    """Return each cell's total over all rows at their own weights, as cells × 1."""
    return (collapsed_by_class(scored, tabulation) or scored).summed(Call(_cell_totals, tabulation))


def collapsed_by_class(scored: Scored, tabulation: Tabulation) -> Scored | None:
    """Return a constant classifier collapsed to one row per class, if the tabulation can use that, or else None.

    A constant puts all rows of a class in one cell, so one weighted row can stand for them.
    """
    by_class = scored.by_class
    return by_class if by_class and tabulation(by_class).rows is None else None


def class_cells(scored: Scored) -> Cells:
    """Tabulate the rows by their true class."""
    return Cells(*scored.data.task.strata(scored.data.truth))


def _cell_totals(tabulation: Tabulation, scored: Scored) -> Floats:
    """Return each cell's total over one chunk's rows."""
    return tabulation(scored).totals(scored.data.weights)


def typical_cluster_by_cell(scored: Scored, tabulation: Tabulation) -> Floats:
    """Return the weight that a typical cluster has in each cell, among the clusters that have any there.

    With several factors, each cell takes the one whose clusters are heaviest.
    """
    if scored.data.has_equal_clusters:
        return np.ones(tabulation(scored.sample()).size)
    data = scored.data
    coded = scored.of_chunks(Call(_cell_codes, tabulation))
    by_factor = data.each(lambda clusters: data.typical_weights(clusters, coded), data.partitions)
    return np.asarray(np.max(by_factor, axis=0))


def _cell_codes(tabulation: Tabulation, scored: Scored) -> tuple[Rows, int]:
    """Return each row's cell, and the number of cells."""
    cells = tabulation(scored)
    return cast(Rows, cells.codes), cells.size


@dataclass(frozen=True, eq=False)
class BlockTable:
    """Total weight by block of rows and by cell, from which any draw's totals follow. Tables of chunks add up."""

    # Blocks × cells: the weight that moves with its block's random weight.
    moving: Floats
    # By cell: the weight that does not.
    steady: Floats

    def __add__(self, other: "BlockTable") -> "BlockTable":
        return BlockTable(self.moving + other.moving, self.steady + other.steady)

    def regrouped(self, cells: Cells) -> "BlockTable":
        """Return the table with its columns merged into new cells. `cells` treats each old column as one row."""
        blocks, size = self.moving.shape
        places = np.zeros(size, np.int32) if cells.codes is None else cells.codes
        moving = self.moving if cells.values is None else self.moving * cells.values
        down = np.repeat(np.arange(blocks, dtype=np.int32), size)
        table = cross_table(down, np.tile(places, blocks), moving.ravel(), (blocks, cells.size))
        return BlockTable(table, cells.totals(self.steady)[:, 0])

    def __iadd__(self, other: "BlockTable") -> "BlockTable":
        np.add(self.moving, other.moving, out=self.moving)
        np.add(self.steady, other.steady, out=self.steady)
        return self

    def sparse(self) -> SparseTable:
        """Return the table in the form that the draws reweight."""
        return SparseTable.of_table(self.moving, self.steady)


@dataclass(eq=False)
class Blocks(Memo):
    """Each row's block, and the parts of its weight that do and do not move with that block."""

    count: int
    codes: Codes
    moving: Floats | None
    steady: Floats | None = None

    def take(self, rows: Rows | slice) -> "Blocks":
        return Blocks(self.count, self.codes[rows], at_rows(self.moving, rows), at_rows(self.steady, rows))

    def table_of(self, scored: Scored, tabulation: Tabulation, rows: Subset | None = None) -> BlockTable:
        """Return the block table of a model under a tabulation, over all rows or only the given ones."""
        if rows is not None:
            return self.take(rows).table(tabulation(scored).take(rows))
        if by_class := collapsed_by_class(scored, tabulation):
            return self.once(class_cells, lambda: self.table(class_cells(scored))).regrouped(tabulation(by_class))
        return self.table(tabulation(scored))

    def sparse_table_of(self, scored: Scored, tabulation: Tabulation, rows: Subset | None = None) -> SparseTable:
        """Return `table_of` without its zeros. A table that would be mostly empty is never made."""
        cells = tabulation(scored) if rows is None else tabulation(scored).take(rows)
        blocks = self if rows is None else self.take(rows)
        if cells.codes is None or len(cells.codes) > self.count * cells.size:
            return blocks.table(cells).sparse()
        if cells.rows is not None:
            blocks = blocks.take(cells.rows)
        steady = np.zeros(cells.size) if blocks.steady is None else cells.take(slice(None)).totals(blocks.steady)[:, 0]
        return SparseTable.of_rows(self.count, blocks.codes, cells.codes, _product(blocks.moving, cells.values), steady)

    def table(self, cells: Cells) -> BlockTable:
        """Sum the rows by block and cell, in threads if they are many."""
        blocks = self if cells.rows is None else self.take(cells.rows)
        chunks = spans(len(blocks.codes), _CHUNK_ROWS) or [slice(0)]
        tables = in_threads(
            lambda chunk: blocks.take(chunk)._add_to_table(cells.take(chunk)), chunks, len(blocks.codes)
        )
        return reduce(add, tables)

    def _add_to_table(self, cells: Cells, total: BlockTable | None = None) -> BlockTable:
        """Add the rows to `total` by block and cell, or to a new table if there is none, and return it."""
        total = total or BlockTable(np.zeros((self.count, cells.size)), np.zeros(cells.size))
        _add_rows(self.codes, cells.codes, _product(self.moving, cells.values), total.moving)
        if self.steady is not None:
            np.add(total.steady, cells.totals(self.steady)[:, 0], out=total.steady)
        return total


@dataclass(frozen=True)
class ChunkedBlocks:
    """The blocks of a chunked table, held as the rule that gives any chunk's blocks."""

    of_chunk: Callable[[Predictions], Blocks]

    def take(self, rows: Subset) -> "Blocks | ChunkedBlocks":
        """Return the blocks of some rows: actual ones if those rows are in memory, or else this same rule."""
        return self.of_chunk(rows.load()) if rows.is_in_memory else self

    def table_of(self, scored: Scored, tabulation: Tabulation, rows: Subset | None = None) -> BlockTable:
        """Return the block table of a model under a tabulation, summed in chunks over all rows or the given ones."""
        if rows is None and (by_class := collapsed_by_class(scored, tabulation)):
            return self.table_of(Scored.bare(scored.data), class_cells).regrouped(tabulation(by_class))
        accumulator = scored.of_chunks(Call(ChunkedBlocks._tabulate_chunk, self, tabulation))
        return cast(BlockTable, (scored.data if rows is None else rows).summed(accumulator))

    def sparse_table_of(self, scored: Scored, tabulation: Tabulation, rows: Subset | None = None) -> SparseTable:
        """Return `table_of` without its zeros."""
        return self.table_of(scored, tabulation, rows).sparse()

    def _tabulate_chunk(self, tabulation: Tabulation, scored: Scored) -> InPlace[BlockTable]:
        """Return the step that adds one chunk's rows to a block table."""
        chunk = scored.data
        cells = tabulation(scored)
        blocks = chunk.memo.once(self, lambda: self.of_chunk(chunk))
        taking_part = blocks if cells.rows is None else blocks.take(cells.rows)
        return InPlace(
            lambda total: taking_part._add_to_table(cells.take(slice(None)), total), 8 * blocks.count * cells.size
        )


def _product(weights: Floats | None, values: Floats | None) -> Floats | None:
    """Return weights × values, where None stands for all ones."""
    if weights is None:
        return values
    return weights if values is None else weights * values


def cross_table(down: Codes | None, across: Rows | None, weights: Floats | None, shape: tuple[int, int]) -> Floats:
    """Return the rows' total weight for each pair of codes. Absent codes count as 0, and absent weights as 1."""
    if down is None and shape[0] == 1 and shape[1] <= _FEW_CELLS and across is not None and len(across) >= _MANY_ROWS:
        # Neighbouring rows often share one of few cells, and would each wait for the sum before. So they take turns.
        lanes = np.zeros((_LANES, shape[1]))
        for span in spans(len(across), _PIECE_ROWS):
            _add_rows(_lane_codes()[: span.stop - span.start], across[span], at_rows(weights, span), lanes)
        return np.asarray(lanes.sum(axis=0, keepdims=True))
    table = np.zeros(shape)
    _add_rows(down, across, weights, table)
    return table


@cache
def _lane_codes() -> Codes:
    return np.arange(_PIECE_ROWS, dtype=np.int32) % _LANES


def _add_rows(down: Codes | None, across: Rows | None, weights: Floats | None, table: Floats) -> None:
    """Add each row's weight to table[down, across] in place. Absent codes count as 0, and absent weights as 1."""
    rows = max(len(array) for array in (down, across, weights) if array is not None)
    for span in spans(rows, _PIECE_ROWS):
        kernels.tabulate(
            kernels.NO_CODES if down is None else down[span],
            kernels.NO_CODES if across is None else np.ascontiguousarray(across[span], np.int32),
            kernels.NO_FLOATS if weights is None else np.ascontiguousarray(weights[span]),
            table,
        )


def look_up(values: Floats, codes: Rows) -> Floats:
    """Return values[codes]."""
    looked_up = np.empty(len(codes))
    kernels.look_up(np.ascontiguousarray(values, float), np.ascontiguousarray(codes, np.int32), looked_up)
    return looked_up
