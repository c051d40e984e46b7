"""A table by block and cell without its zeros, and its totals under the draws' weights."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Codes, Floats, Rows
from truescore.engine.compiling import CODES, DRAWS, FLOAT, FLOATS, TABLE, WHOLES, inlined, kernel, writes
from truescore.engine.kernels import NO_FLOATS
from truescore.engine.threads import WORTH_A_THREAD, in_threads, spans

# The draws of so many blocks fit in the processor's cache, and so do the totals of so many cells.
_BLOCKS_A_RUN = 48
_CELLS_A_RUN = 96
# A thread takes this many cells at a time. Few cells list every block, and each is much work.
_CELLS_A_THREAD = 96
_FULL_CELLS_A_THREAD = 18
# A cell in which this share of the blocks have weight is reweighted faster with its zeros.
_NEARLY_FULL = 0.6


class SparseTable(NamedTuple):
    """The entries of a block table, cell after cell. A cell lists the blocks that have weight, or all in order."""

    # Where each cell's entries start, and where the last cell's end.
    starts: Rows
    # Each entry's block, and the weight that moves with it.
    blocks: Codes
    moving: Floats
    # By cell: the weight that does not move.
    steady: Floats

    @staticmethod
    def of_table(moving: Floats, steady: Floats) -> "SparseTable":
        """List the entries of a table of blocks × cells."""
        count, size = moving.shape
        is_listed = np.ascontiguousarray((moving != 0).T)
        is_listed[is_listed.sum(axis=1) >= _NEARLY_FULL * count] = True
        starts = np.zeros(size + 1, np.int64)
        np.cumsum(is_listed.sum(axis=1), out=starts[1:])
        blocks = np.tile(np.arange(count, dtype=np.int32), (size, 1))[is_listed]
        return SparseTable(starts, blocks, moving.T[is_listed], steady)

    @staticmethod
    def of_rows(count: int, blocks: Codes, cells: Rows, weights: Floats | None, steady: Floats) -> "SparseTable":
        """Sum the rows' moving `weights` by cell and by block, of which there are `count`, with no table between."""
        starts = np.zeros(len(steady) + 2, np.int64)
        listed = np.empty(len(cells), np.int32)
        moving = np.empty(len(cells))
        given = NO_FLOATS if weights is None else np.ascontiguousarray(weights)
        _group_by_cell(blocks, np.ascontiguousarray(cells, np.int32), given, starts, listed, moving)
        starts = starts[:-1]
        _merge_repeated_blocks(starts, listed, moving[: len(given)], moving, np.zeros(count))
        return SparseTable(starts, listed[: starts[-1]], moving[: starts[-1]], steady)

    def reweighted(self, draws: NDArray[np.float32]) -> Floats:
        """Return the totals as cells × draws, given the random weights as blocks × draws."""
        totals = np.empty((len(self.steady), draws.shape[1]))

        def fill(job: tuple[Rows, bool]) -> None:
            cells, are_full = job
            if are_full:
                _reweight_full(cells, self.starts, self.moving, draws, totals)
            else:
                _reweight(cells, self.starts, self.blocks, self.moving, draws, totals, np.empty(len(totals), np.int64))

        if self.is_small:
            fill((np.arange(len(totals)), False))
        else:
            in_threads(fill, self._jobs(len(draws)), WORTH_A_THREAD)
        if np.count_nonzero(self.steady):
            totals += self.steady[:, None]
        return totals

    def reweighted_from_last(self, draws: NDArray[np.float32]) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of cells with their totals, from the last back. A table that is worth threads is a single run."""
        size = len(self.steady)
        for cells in reversed(spans(size, _CELLS_A_RUN if self.is_small else size)):
            run = SparseTable(self.starts[cells.start : cells.stop + 1], self.blocks, self.moving, self.steady[cells])
            yield cells, run.reweighted(draws)

    @property
    def is_small(self) -> bool:
        """Whether reweighting it takes too little time to be worth threads."""
        return len(self.blocks) < WORTH_A_THREAD

    def _jobs(self, count: int) -> list[tuple[Rows, bool]]:
        """Divide the cells among threads, and say of each part whether `_reweight_full` can take it."""
        full = np.flatnonzero((np.diff(self.starts) == count) & (count % 4 == 0))
        full = full[len(full) % 3 :]
        others = np.delete(np.arange(len(self.steady)), full)
        jobs: list[tuple[Rows, bool]] = [(full[span], True) for span in spans(len(full), _FULL_CELLS_A_THREAD)]
        return jobs + [(others[span], False) for span in spans(len(others), _CELLS_A_THREAD)]


@kernel(CODES, CODES, FLOATS, writes(np.int64), writes(np.int32), writes(np.float64))
def _group_by_cell(
    blocks: Codes, cells: Codes, weights: Floats, starts: Rows, listed_blocks: Codes, listed_weights: Floats
) -> None:
    """List the rows' blocks, and their weights if they have any, cell after cell.

    `starts` comes as zeros, two more than there are cells, and is left with the place where each cell's rows start.
    """
    for row in range(len(cells)):
        starts[np.uint64(cells[row] + 2)] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for row in range(len(cells)):
        following = np.uint64(cells[row] + 1)
        place = np.uint64(starts[following])
        starts[following] += 1
        listed_blocks[place] = blocks[row]
        if len(weights):
            listed_weights[place] = weights[row]


@kernel(writes(np.int64), writes(np.int32), FLOATS, writes(np.float64), writes(np.float64))
def _merge_repeated_blocks(starts: Rows, blocks: Codes, weights: Floats, merged: Floats, by_block: Floats) -> None:
    """Shorten the lists of `_group_by_cell` in place, to one entry for each block that has weight in a cell.

    A cell with as many rows as there are blocks lists all blocks, in order.

    The entries' weights go to `merged`, which may be `weights` itself. `by_block` is scratch space, and comes as zeros.
    """
    kept = np.uint64(0)
    for cell in range(len(starts) - 1):
        start = starts[cell]
        stop = starts[cell + 1]
        starts[cell] = kept
        for entry in range(start, stop):
            by_block[np.uint32(blocks[np.uint64(entry)])] += weights[np.uint64(entry)] if len(weights) else 1.0
        is_crowded = stop - start >= len(by_block)
        for step in range(len(by_block) if is_crowded else stop - start):
            block = np.uint32(step if is_crowded else blocks[np.uint64(start + step)])
            total = by_block[block]
            by_block[block] = 0
            # Writing always and advancing sometimes avoids a branch that cannot be predicted.
            blocks[kept] = block
            merged[kept] = total
            kept += np.uint64((total != 0) | is_crowded)
    starts[len(starts) - 1] = kept


@inlined
def _four(values: Floats, start: int) -> tuple[float, float, float, float]:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@kernel(WHOLES, WHOLES, CODES, FLOATS, DRAWS, writes(np.float64, 2), writes(np.int64), may="contract")
def _reweight(
    cells: Rows, starts: Rows, blocks: Codes, moving: Floats, draws: NDArray[np.float32], totals: Floats, done: Rows
) -> None:
    """For each of the cells, fill totals[cell] with Σ moving[entry] × draws[blocks[entry]] over its entries.

    Unlike a BLAS product this skips the zeros, most of a table, and its sums do not depend on threads. `done` is
    scratch space with a number for each row of `totals`.
    """
    for cell in cells:
        done[cell] = starts[cell]
    # The draws of a run of blocks stay in the cache while every cell uses them. Entries out of order only wait longer.
    for run_end in range(_BLOCKS_A_RUN, max(len(draws), 1) + _BLOCKS_A_RUN, _BLOCKS_A_RUN):
        is_last = run_end >= len(draws)
        for cell in cells:
            entry = done[cell]
            stop = starts[cell + 1]
            if not (is_last or (entry + 4 <= stop and blocks[entry] < run_end)):
                continue
            out = totals[cell]
            for draw in range(len(out) if entry == starts[cell] else 0):
                out[draw] = 0
            # Four entries at a time share the loading and storing of the totals.
            while entry + 4 <= stop and blocks[entry] < run_end:
                wa, wb, wc, wd = _four(moving, entry)
                ga, gb = draws[blocks[entry]], draws[blocks[entry + 1]]
                gc, gd = draws[blocks[entry + 2]], draws[blocks[entry + 3]]
                for draw in range(len(out)):
                    out[draw] = out[draw] + wa * ga[draw] + wb * gb[draw] + wc * gc[draw] + wd * gd[draw]
                entry += 4
            done[cell] = entry
            for left in range(entry, stop if is_last else entry):
                wa, ga = moving[left], draws[blocks[left]]
                for draw in range(len(out)):
                    out[draw] += wa * ga[draw]


@kernel(WHOLES, WHOLES, FLOATS, DRAWS, writes(np.float64, 2), may="contract")
def _reweight_full(cells: Rows, starts: Rows, moving: Floats, draws: NDArray[np.float32], totals: Floats) -> None:
    """Do the work of `_reweight` for cells that list every block in order, and so can share the loading of the draws.

    The number of cells must divide by 3, and that of blocks by 4.
    """
    for cell in cells:
        for draw in range(totals.shape[1]):
            totals[cell, draw] = 0
    for run in range(0, len(draws), _BLOCKS_A_RUN):
        for index in range(0, len(cells), 3):
            x, y, z = cells[index], cells[index + 1], cells[index + 2]
            out_x, out_y, out_z = totals[x], totals[y], totals[z]
            for block in range(run, min(run + _BLOCKS_A_RUN, len(draws)), 4):
                xa, xb, xc, xd = _four(moving, starts[x] + block)
                ya, yb, yc, yd = _four(moving, starts[y] + block)
                za, zb, zc, zd = _four(moving, starts[z] + block)
                ga, gb, gc, gd = draws[block], draws[block + 1], draws[block + 2], draws[block + 3]
                for draw in range(len(out_x)):
                    a, b, c, d = ga[draw], gb[draw], gc[draw], gd[draw]
                    out_x[draw] = out_x[draw] + xa * a + xb * b + xc * c + xd * d
                    out_y[draw] = out_y[draw] + ya * a + yb * b + yc * c + yd * d
                    out_z[draw] = out_z[draw] + za * a + zb * b + zc * c + zd * d


@kernel(TABLE, FLOAT, writes(np.float64, 2))
def subtract_from(whole: Floats, rounding: float, part: Floats) -> None:
    """Replace `part` with what it leaves of `whole`, or with 0 where that is less than the share `rounding` of it."""
    for cell in range(len(whole)):
        for draw in range(whole.shape[1]):
            left = whole[cell, draw] - part[cell, draw]
            part[cell, draw] = 0.0 if abs(left) < rounding * abs(whole[cell, draw]) else left
