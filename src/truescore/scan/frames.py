"""A LazyFrame or a Dask DataFrame that is too large to collect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from truescore.errors import InputError, arg
from truescore.io import limits
from truescore.io.typed_table import plain_column
from truescore.scan import table
from truescore.scan.executor import Executor
from truescore.scan.table import Batch, chunk_rows, in_runs

# A LazyFrame's rows wait in memory for a thread, so its runs are short.
_LAZY_RUN_CHUNKS = 6
_place = "at position {}".format


@dataclass(frozen=True, eq=False)
class FramePiece:
    """Rows of a large frame that are in memory, with the position of the first in the whole."""

    frame: Any
    start: int
    rows: int
    title: str

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        if len(self.frame) != self.rows:
            raise changed()
        columns = {name: plain_column(self.frame[name], name) for name in names}
        size = chunk_rows(len(names))
        for start in range(0, self.rows, size):
            positions = self.start + np.arange(start, min(start + size, self.rows))
            yield Batch(
                {name: column.slice(start, size) for name, column in columns.items()}, positions, self.title, _place
            )


def changed() -> InputError:
    """Return the refusal of a table whose rows differ from one pass to the next."""
    return InputError(
        "The table gave other rows when it was read again, or the same rows in another order. A large table is read "
        "several times, so it must not change while you use the result. Write a query's rows to Parquet first, or "
        "call persist() on a shuffled Dask DataFrame."
    )


@dataclass(frozen=True, eq=False)
class LargeLazyFrame:
    frame: pl.LazyFrame
    rows: int
    # Where its rows were written. The folder goes when this does.
    folder: TemporaryDirectory[str] | None = None
    # All columns that some pass may read.
    names: Sequence[str] = ()
    is_dask = False
    place = staticmethod(_place)

    @property
    def fits_in_memory(self) -> bool:
        return self.rows <= limits.MAX_ROWS

    def runs(self, names: Sequence[str]) -> tuple[int, Iterator[list[FramePiece]]]:
        size = _LAZY_RUN_CHUNKS * chunk_rows(len(names))
        return ceil(self.rows / size), self._runs(names, size)

    def written(self, names: Sequence[str]) -> "LargeLazyFrame":
        """Write these columns to a temporary file, since a join or a group_by may reorder its rows on each pass."""
        folder = TemporaryDirectory(prefix="truescore-")
        path = Path(folder.name, "rows.parquet")
        names = list(dict.fromkeys([*names, *self.names]))
        try:
            self.frame.select(pl.selectors.by_name(names)).sink_parquet(path, compression="lz4")
        except OSError as error:
            raise InputError(
                f"Cannot write the query's rows to {folder.name}: {error}. Set the environment variable TMPDIR to a "
                "writable folder with enough space."
            ) from None
        return LargeLazyFrame(pl.scan_parquet(path), self.rows, folder)

    def _runs(self, names: Sequence[str], size: int) -> Iterator[list[FramePiece]]:
        """Yield the rows in runs of one size, since polars' own batches depend on its threads."""
        waiting = []
        start = 0
        for batch in self.frame.select(pl.selectors.by_name(names)).collect_batches(chunk_size=chunk_rows(len(names))):
            waiting.append(batch)
            while 0 < (rows := min(size, self.rows - start)) <= sum(map(len, waiting)):
                frame = pl.concat(waiting)
                yield [FramePiece(frame.head(rows), start, rows, "the LazyFrame")]
                waiting = [frame.slice(rows)]
                start += rows
        if start + sum(map(len, waiting)) != self.rows or start != self.rows:
            raise changed()


@dataclass(frozen=True, eq=False)
class LargeDaskFrame:
    pieces: list[Any]
    sizes: list[int]
    is_dask = True
    fits_in_memory = False
    place = staticmethod(_place)

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    def runs(self, names: Sequence[str]) -> tuple[int, list[list[Any]]]:
        runs = in_runs(self.pieces, self.sizes, len(names))
        return len(runs), runs


def large_frame(data: Any, names: Sequence[str], executor: Executor) -> LargeLazyFrame | LargeDaskFrame | None:
    """Count a LazyFrame's or a Dask DataFrame's rows. Return it as a large table, or None if it suits memory."""
    if isinstance(data, pl.LazyFrame):
        if executor.has_scheduler:
            raise InputError(
                f"A LazyFrame can only be read on this machine. Leave out {arg('scheduler')}, or give the path of the "
                f"files as {arg('data')}.",
                argument="scheduler",
            )
        rows = int(data.select(pl.len()).collect(engine="streaming").item())
        return None if table.is_small(rows, len(names)) else LargeLazyFrame(data, rows, names=names)
    from dask.delayed import delayed

    # Once, since Dask may part a frame otherwise for other columns.
    partitions = data[list(names)].to_delayed()
    sizes = executor.summed(
        _lengths, len(partitions), [[partition] for partition in partitions], "Counting", is_dask=True
    )
    if sum(sizes) <= table.SCHEMA_SAMPLE_ROWS:
        return None
    starts = np.cumsum([0, *sizes]).tolist()
    pieces = [
        delayed(FramePiece)(partition, starts[index], sizes[index], f"partition {index}")
        for index, partition in enumerate(partitions)
        if sizes[index]
    ]
    return LargeDaskFrame(pieces, [size for size in sizes if size])


def _lengths(partitions: Sequence[Any]) -> list[int]:
    return list(map(len, partitions))
