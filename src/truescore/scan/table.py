"""What every large table offers, whether it is files or a frame: runs of pieces, which yield batches of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import polars as pl

from truescore.data.arrays import Rows

Item = TypeVar("Item")
# With more rows, or more cells in the columns that are used, a table is read in chunks.
MOST_ROWS_IN_MEMORY = 10_000_000
MOST_CELLS_IN_MEMORY = 100_000_000
# So many random rows settle what is inferred. A table with no more is loaded whole, also if it is on a cluster.
SCHEMA_SAMPLE_ROWS = 1 << 17
# A chunk has up to this many rows and cells.
CHUNK_ROWS = 1 << 19
CHUNK_CELLS = 1 << 22
# A run, which is one job for a thread or a worker, has about this many chunks.
_RUN_CHUNKS = 16
# A smaller table is still shared out, in this many runs.
_LEAST_RUNS = 8
POSITION = "\0position"


@dataclass(frozen=True, eq=False)
class Batch:
    """One chunk's columns as they are stored, with null for what is missing."""

    columns: dict[str, pl.Series]
    # Where its rows stand in the whole table.
    positions: Rows
    # The name, for messages, of the part that it is from.
    title: str
    # It turns a position in the whole table into words such as "on line 7 of part-3.csv".
    place: Callable[[int], str]

    @property
    def frame(self) -> pl.DataFrame:
        """The columns, and the positions as one more."""
        return pl.DataFrame({**self.columns, POSITION: self.positions})


def copied_rows(frame: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """Return some rows with a copy of their text, which would otherwise keep the text of all rows in memory."""
    return pl.DataFrame(
        [
            pl.Series(column.name, column.to_arrow(compat_level=pl.CompatLevel.oldest()))
            if column.dtype in (pl.String, pl.Binary)
            else column
            for column in frame[rows]
        ]
    )


class Piece(Protocol):
    """A part of a large table that can be read by itself, such as some row groups of a file."""

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """Yield these columns of the piece, one chunk of rows at a time."""


class LargeTable(Protocol):
    """A table that can be read any number of times, piece by piece."""

    @property
    def rows(self) -> int: ...

    @property
    def is_dask(self) -> bool:
        """Whether it is a Dask DataFrame, whose runs are Dask's delayed objects."""

    @property
    def fits_in_memory(self) -> bool:
        """Whether it is within the limits for a table in memory."""

    def runs(self, names: Sequence[str]) -> tuple[int, Iterable[Sequence[Any]]]:
        """Return the number of runs, and each run's pieces. They depend on the table alone, not on who reads it."""

    def place(self, position: int) -> str:
        """Return words that locate a row for the user, such as "on line 7 of part-3.csv"."""


def is_small(rows: int, columns: int) -> bool:
    """Return whether a table of this size is read into memory, rather than in chunks."""
    return rows <= MOST_ROWS_IN_MEMORY and rows * columns <= MOST_CELLS_IN_MEMORY


def chunk_rows(columns: int) -> int:
    """Return how many rows a chunk has when so many columns are read."""
    return max(min(CHUNK_ROWS, CHUNK_CELLS // max(columns, 1)), 1)


def in_runs(pieces: Sequence[Item], sizes: Sequence[int], columns: int) -> list[list[Item]]:
    """Group consecutive pieces, which have `sizes` rows, into runs that are each one job for a thread or worker."""
    return in_groups(pieces, sizes, min(_RUN_CHUNKS * chunk_rows(columns), sum(sizes) / _LEAST_RUNS))


def in_groups(pieces: Sequence[Item], sizes: Sequence[int], enough: float) -> list[list[Item]]:
    """Group consecutive pieces, which have `sizes` rows. A group ends as soon as it has `enough` rows."""
    groups: list[list[Item]] = []
    rows = enough
    for piece, size in zip(pieces, sizes, strict=True):
        if rows >= enough:
            groups.append([])
            rows = 0
        groups[-1].append(piece)
        rows += size
    return groups
