"""Passes over the rows that are scored. Each one must find the rows that the first did."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from truescore.engine import chunk_kernels
from truescore.scan.executor import Executor
from truescore.scan.frames import LargeLazyFrame, changed
from truescore.scan.parsed_batches import KeptBatch, restored
from truescore.scan.reading import COUNTS, Arrays, ColumnReader
from truescore.scan.table import Batch, LargeTable, Piece

Total = TypeVar("Total")


@dataclass(frozen=True)
class _Fingerprint:
    """What a pass finds besides its total: checksums of the rows, and which were left out for a missing value."""

    # Checksums of the values in any order, and of each at its position.
    content: int = 0
    checksum: int = 0
    incomplete: int = 0
    lacking: frozenset[str] = frozenset()

    def __add__(self, other: "_Fingerprint") -> "_Fingerprint":
        sums = (self.content + other.content) % 2**64, (self.checksum + other.checksum) % 2**64
        return _Fingerprint(*sums, self.incomplete + other.incomplete, self.lacking | other.lacking)

    @staticmethod
    def of(arrays: Arrays) -> "_Fingerprint":
        """Return the fingerprint of one chunk's parsed columns."""
        content = checksum = len(arrays.positions)
        columns = (column for array in arrays.by_role.values() for column in np.atleast_2d(array.T))
        keys = np.empty(len(arrays.positions), np.uint64)
        chunk_kernels.scramble(arrays.positions, keys)
        for number, column in enumerate(columns, 1):
            bits = np.ascontiguousarray(column).view(f"u{column.itemsize}").astype(np.uint64, copy=False)
            plain, placed = chunk_kernels.checksums(bits, keys)
            content += plain * 3**number
            checksum += placed * 3**number
        return _Fingerprint(content, checksum, arrays.incomplete, frozenset(arrays.lacking))


@dataclass(eq=False)
class Passes:
    """Makes passes over one large table, and checks that each finds the same rows."""

    table: LargeTable
    runner: Executor
    columns: ColumnReader
    # Whether the parsed columns are to stay in memory after a pass.
    keeps: bool = False
    done: int = 0
    _first: _Fingerprint = _Fingerprint()
    # The batches of each run, if they have stayed.
    _kept: list[list[KeptBatch]] = field(default_factory=list)

    def forget(self) -> None:
        """Free the parsed columns. Any further pass reads the table again."""
        self.keeps = False
        self._kept = []

    def summed(self, add: Callable[[Total | None, Batch, Arrays], Total], also: Sequence[str] = ()) -> Total | None:
        """Fold `add` over every chunk in one pass, and return the total, or None if no row is scored.

        A table that has changed is refused. A LazyFrame that only changes its order is first written to a file. The
        batches hold the columns named in `also` too.
        """
        if self._kept and not also:
            return self._run_on_kept(add)
        total, seen = self._run(add, also)
        if self.done and seen != self._first:
            # Of what the first pass finds, only the largest counts go by position.
            is_in_time = self.done == 1 and COUNTS not in self.columns.readers
            if not (is_in_time and seen.content == self._first.content and isinstance(self.table, LargeLazyFrame)):
                raise changed()
            self.table = self.table.written(self.columns.names)
            total, seen = self._run(add, also)
        self.done += 1
        self._first = seen
        return total

    def _run(
        self, add: Callable[[Total | None, Batch, Arrays], Total], also: Sequence[str]
    ) -> tuple[Total | None, _Fingerprint]:
        """Make one pass, and return its total and its fingerprint."""
        names = list(dict.fromkeys([*self.columns.names, *also]))
        job = partial(_sum_run, self.columns, names, add, self.keeps and not also)
        total, seen, kept = self.runner.summed(job, *self.table.runs(names), self._title, self.table.is_dask)
        self._kept += kept
        return total, seen

    def _run_on_kept(self, add: Callable[[Total | None, Batch, Arrays], Total]) -> Total | None:
        """Make one pass over the kept batches. Unless they are to stay, each run is freed once it is summed."""
        runs = deque(self._kept)
        if not self.keeps:
            self._kept = []
        job = partial(_sum_kept, add)
        total = self.runner.summed(job, len(runs), (runs.popleft() for _ in range(len(runs))), self._title)
        self.done += 1
        return total

    @property
    def _title(self) -> str:
        return f"Summing, pass {self.done + 1}"

    @property
    def checksum(self) -> int:
        return self._first.checksum

    @property
    def incomplete(self) -> int:
        """How many rows were left out for a missing value."""
        return self._first.incomplete

    @property
    def lacking(self) -> list[str]:
        """The names of the columns that lacked a value in some row."""
        return [name for name in self.columns.names if name in self._first.lacking]


def _sum_run(
    columns: ColumnReader,
    names: Sequence[str],
    add: Callable[[Total | None, Batch, Arrays], Total],
    keeps: bool,
    pieces: Sequence[Piece],
) -> tuple[Total | None, _Fingerprint, list[list[KeptBatch]]]:
    """Parse each batch of these pieces and fold `add` over them. Return the total, the fingerprint and what is kept."""
    total = None
    seen = _Fingerprint()
    kept = []
    for piece in pieces:
        for batch in piece.batches(names):
            arrays = columns(batch)
            seen += _Fingerprint.of(arrays)
            if len(arrays.positions):
                kept += [KeptBatch.of(batch, arrays)] if keeps else []
                total = add(total, batch, arrays)
    return total, seen, [kept] if keeps else []


def _sum_kept(add: Callable[[Total | None, Batch, Arrays], Total], kept: Sequence[KeptBatch]) -> Total | None:
    """Fold `add` over the batches that were kept of one run."""
    total = None
    for batch, arrays in restored(kept):
        total = add(total, batch, arrays)
    return total
