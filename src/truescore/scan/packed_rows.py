"""Rows that are kept in memory between two passes, in the narrowest types that lose nothing.

A slice's rankings take over 100 MB of totals, in every thread. Its rows often take less, and only once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from truescore.data.accumulators import merged
from truescore.data.arrays import Array
from truescore.engine.threads import in_threads
from truescore.scan import table
from truescore.scan.chunks import Chunk


@dataclass(frozen=True, eq=False)
class PackedRows:
    """One chunk's arrays in narrow types, a chunk of no rows that shows their places, and their own types."""

    like: Chunk
    arrays: list[Array]
    types: list[np.dtype[Any]]

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __deepcopy__(self, memo: object) -> "PackedRows":
        # A Dask worker copies each total before it adds to it, but these rows never change.
        return self

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)


def packed(chunk: Chunk) -> list[PackedRows]:
    """Accumulate the rows themselves, packed."""
    arrays = []
    types = []

    def set_aside(array: Array) -> Array:
        arrays.append(narrowed(array))
        types.append(array.dtype)
        return array[:0].copy()

    return [PackedRows(chunk.with_each(set_aside), arrays, types)]


def narrowed(array: Array) -> Array:
    """Return a copy of the array in the narrowest type that holds each of its values exactly."""
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            narrow = array.astype(np.float32)
        return narrow if np.array_equal(narrow, array) else array.copy()
    if array.dtype.kind == "i":
        return array.astype(np.min_scalar_type(min(int(array.min()), -int(array.max()) - 1, -1)))
    return array.copy()


def _unpacked(parts: Sequence[PackedRows]) -> Chunk:
    """Return the parts end to end as one chunk, with the types that they had."""

    def join(index: int) -> Array:
        return np.concatenate([part.arrays[index] for part in parts], dtype=parts[0].types[index])

    arrays = iter(in_threads(join, range(len(parts[0].arrays)), sum(map(len, parts))))
    return parts[0].like.with_each(lambda _: next(arrays))


def _chunks(parts: Sequence[PackedRows]) -> Iterator[Chunk]:
    """Yield the rows in order, in chunks of about the usual size."""
    size = table.chunk_rows(sum(array.size for array in parts[0].arrays) // len(parts[0]) // 2)
    for group in table.in_groups(parts, list(map(len, parts)), size):
        yield _unpacked(group)


def totals_of(parts: Sequence[PackedRows], accumulators: Sequence[Callable[[Chunk], Any]]) -> list[Any]:
    """Return each accumulator's total over the rows. Threads share out the accumulators, so each total exists once."""
    totals: list[Any] = [None] * len(accumulators)

    def add(chunk: Chunk, index: int) -> Any:
        with np.errstate(all="ignore"):
            return merged(totals[index], accumulators[index](chunk))

    for chunk in _chunks(parts):
        totals = in_threads(partial(add, chunk), range(len(totals)), len(chunk))
        chunk.memo.forget()
    return totals
