"""Passes over the rows that are scored. Each one must find the rows that the first did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from truescore.streaming.frames import changed
from truescore.streaming.reading import Arrays, ColumnReader
from truescore.streaming.running import Runner
from truescore.streaming.table import Batch, LargeTable, Piece

Total = TypeVar("Total")


@dataclass(frozen=True)
class _Seen:
    """What a pass finds besides its total."""

    # It takes no account of the rows' order, which a query need not keep.
    checksum: int = 0
    incomplete: int = 0
    lacking: frozenset[str] = frozenset()

    def __add__(self, other: "_Seen") -> "_Seen":
        checksum = (self.checksum + other.checksum) % 2**64
        return _Seen(checksum, self.incomplete + other.incomplete, self.lacking | other.lacking)

    @staticmethod
    def of(arrays: Arrays) -> "_Seen":
        sums = (int(array.view(f"u{array.itemsize}").sum(dtype=np.uint64)) for array in arrays.by_role.values())
        checksum = len(arrays.positions) + sum(total * 3**at for at, total in enumerate(sums, 1))
        return _Seen(checksum, arrays.incomplete, frozenset(arrays.lacking))


@dataclass(eq=False)
class Passes:
    table: LargeTable
    runner: Runner
    columns: ColumnReader
    done: int = 0
    _first: _Seen = _Seen()

    def summed(self, add: Callable[[Total | None, Batch, Arrays], Total]) -> Total | None:
        job, title = partial(_of_run, self.columns, add), f"Summing, pass {self.done + 1}"
        total, seen = self.runner.summed(job, *self.table.runs(self.columns.names), title, self.table.is_dask)
        if self.done and seen != self._first:
            raise changed()
        self.done, self._first = self.done + 1, seen
        return total

    @property
    def checksum(self) -> int:
        return self._first.checksum

    @property
    def incomplete(self) -> int:
        return self._first.incomplete

    @property
    def lacking(self) -> list[str]:
        return [name for name in self.columns.names if name in self._first.lacking]


def _of_run(
    columns: ColumnReader, add: Callable[[Total | None, Batch, Arrays], Total], pieces: Sequence[Piece]
) -> tuple[Total | None, _Seen]:
    total, seen = None, _Seen()
    for piece in pieces:
        for batch in piece.batches(columns.names):
            arrays = columns(batch)
            seen += _Seen.of(arrays)
            if len(arrays.positions):
                total = add(total, batch, arrays)
    return total, seen
