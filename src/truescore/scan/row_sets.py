"""All or some of the rows of a chunked table, with the totals that are known of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from truescore.data.accumulators import Call, InPlace, merged
from truescore.data.arrays import Codes, Floats, Rows
from truescore.data.memo import Memo, cached_property
from truescore.scan.chunks import Chunk, is_sampled, joined, kept_rows
from truescore.scan.packed_rows import packed
from truescore.scan.planner import HELD_ONCE, PASS_BYTES, Planner, Where

if TYPE_CHECKING:
    from truescore.scan.random_rows import RandomRows

Value = TypeVar("Value")
# Some rows take less room than their summaries, up to this much. They are then loaded, and scored as small input is.
IN_MEMORY_BYTES = 24 << 20
# Rows that are loaded are shared out among the threads, and so weigh this many times less on a pass.
_LOADED_ONCE = 3
# More rows, up to this much when packed, may be held from one pass to the next, and summed as chunks are.
MOST_HELD_BYTES = 160 << 20
# Two passes bring back all rows of a table of this size when packed, so its slices are always held.
_CHEAP_TO_HOLD = 2 * HELD_ONCE * PASS_BYTES
# A larger table's slice is held if its rows take less room than its totals. One large total means about this many.
_LARGE_TOTALS = 8
# A sample has about this many rows and at most this many bytes, shared equally by the strata.
_SAMPLE_ROWS = 1 << 16
_SAMPLE_BYTES = 32 << 20
_LEAST_OF_A_STRATUM = 64


@dataclass(eq=False)
class ChunkedTable:
    """What all row sets of one table share."""

    planner: Planner
    # Random rows, and those that show each class and each column's extremes.
    schema_sample: Chunk
    # The probability that a row is among the schema sample's random rows.
    chance: float
    # The table's number of rows, before any are left out.
    rows: int
    checksum: Callable[[], int]
    # Draws random rows with the columns of some names, given each row's probability and a seed.
    random_rows: Callable[[Sequence[str], float, int], "RandomRows"]
    # Frees what was kept in memory to make further passes quick.
    finish_reading: Callable[[], None]
    # The most by which any rank metric so far can be off.
    rank_error: float = 0.0

    @cached_property
    def packed_row_bytes(self) -> int:
        return packed(self.schema_sample)[0].nbytes // len(self.schema_sample)


@dataclass(eq=False)
class RowSet(Memo):
    """The rows of a table that meet `where`, or all of them. It remembers their totals."""

    table: ChunkedTable
    where: Where | None = None
    count: int | None = None

    def __len__(self) -> int:
        return self.summed(len) if self.count is None else self.count

    def summed(self, accumulator: Callable[[Chunk], Value], keep: bool = True) -> Value:
        """Return the accumulator's total over these rows. With `keep=False` it is not remembered."""
        if self.is_in_memory:
            return cast(Value, merged(None, accumulator(self.load())))
        total = partial(self.table.planner.total, self.where, accumulator, self._bytes_to_hold)
        return cast(Value, self.once(accumulator, total, keep))

    def _bytes_to_hold(self, total_bytes: int) -> int:
        """Return these rows' size when packed, if holding them spares passes for a total of this size, or else 0."""
        if self.where is None:
            return 0
        nbytes = len(self) * self.table.packed_row_bytes
        is_cheap = self.table.rows * self.table.packed_row_bytes <= _CHEAP_TO_HOLD
        is_worth_it = is_cheap or nbytes <= total_bytes * _LARGE_TOTALS
        return nbytes if is_worth_it and nbytes <= MOST_HELD_BYTES else 0

    def remember(self, key: object, value: object) -> None:
        """Store an accumulator's total, or the `sample`, that was found without a pass."""
        self.once(key, lambda: value)

    def forget(self) -> None:
        if (loaded := self._known.get(RowSet.load)) is not None:
            loaded.memo.forget()
        super().forget()

    @property
    def _row_bytes(self) -> int:
        schema_sample = self.table.schema_sample
        return sum(array.nbytes for array in (*schema_sample.arrays, schema_sample.places)) // len(schema_sample)

    @property
    def is_in_memory(self) -> bool:
        """Whether these rows are so few that they are loaded, and then need no further pass."""
        return self.where is not None and len(self) * self._row_bytes <= IN_MEMORY_BYTES

    def load(self) -> Chunk:
        """Return all of these rows in memory."""
        accumulator = Call(_all_rows, len(self) * self._row_bytes // _LOADED_ONCE)
        return self.once(RowSet.load, lambda: joined(self.table.planner.total(self.where, accumulator)))

    def picked(self, pick: Callable[[Chunk], Rows]) -> Chunk:
        """Return a few rows in memory, among which are all that `pick` would take from the whole set."""
        accumulator = Call(kept_rows, pick)
        return self.once((pick, Chunk), lambda: joined(cast(list[Chunk], self.summed(accumulator, keep=False))))

    def sample(self) -> Chunk:
        """Return random rows of every stratum, weighted to stand for all. They place bins, and give no metric."""
        return self.once(RowSet.sample, lambda: self.sample_by(self.picked))

    def sample_by(self, picked: Callable[[Callable[[Chunk], Rows]], Chunk]) -> Chunk:
        """Return the `sample`, given a function that loads the rows that it picks."""
        chances = self.sampling_chances()
        rows = picked(Call(_in_sample, chances))
        return replace(rows, weights=rows.weighted(1 / chances[rows.task.strata(rows.truth)[0]]))

    def sampling_chances(self) -> Floats:
        """Return each stratum's probability for a row to be sampled, from its size in the schema sample."""
        seen = self.table.schema_sample if self.where is None else self.where.filter(self.table.schema_sample)
        codes, size = seen.task.strata(seen.truth[is_sampled(seen.places, self.table.chance)])
        rows = (np.bincount(codes, minlength=size) + 1) / self.table.chance
        return np.asarray(np.minimum(rows_a_stratum(size, self._row_bytes) / rows, 1))

    def split(self, key: Callable[[Chunk], Codes], size: int) -> "dict[int, RowSet]":
        """Return the rows of each code below `size` that `key` gives. Only the set of all rows can be split."""

        def parts() -> dict[int, RowSet]:
            counts = self.summed(Call(_code_counts, key, size)).tolist()
            return {code: RowSet(self.table, Where(key, code), rows) for code, rows in enumerate(counts) if rows}

        return self.once((key, Where), parts)

    def outside(self, whole: "RowSet") -> "RowSet":
        """Return the rows of the whole table that are not in this set."""
        assert self.where is not None
        where = Where(self.where.key, self.where.code, is_others=True)
        return self.once(RowSet.outside, lambda: RowSet(self.table, where, len(whole) - len(self)))


def rows_a_stratum(strata: int, row_bytes: int) -> float:
    """Return about how many rows a sample takes from each of so many strata."""
    return max(min(_SAMPLE_ROWS, _SAMPLE_BYTES // row_bytes) / strata, _LEAST_OF_A_STRATUM)


def _all_rows(nbytes: int, chunk: Chunk) -> InPlace[list[Chunk]]:
    """Accumulate the rows themselves, which will take `nbytes` of a pass's memory."""
    return InPlace(lambda total: [joined([*(total or ()), chunk])], nbytes)


def _in_sample(chances: Floats, chunk: Chunk) -> Rows:
    """Return the chunk's rows that are sampled, given the probability for each stratum."""
    # Few rows pass even the highest chance, which spares looking up the others'.
    rows = np.flatnonzero(is_sampled(chunk.places, float(chances.max())))
    return rows[is_sampled(chunk.places[rows], chances[chunk.task.strata(chunk.truth[rows])[0]])]


def _code_counts(key: Callable[[Chunk], Codes], size: int, chunk: Chunk) -> Rows:
    """Count the chunk's rows by the code that `key` gives them."""
    return np.bincount(key(chunk), minlength=size)
