"""A large file, or a folder or glob of files."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path

import numpy as np
import polars as pl

from truescore.data.arrays import Rows
from truescore.errors import InputError, NeedsAllRows, quote
from truescore.io import limits
from truescore.io.cutting import Cut, cuts_of, span_source
from truescore.io.delimited import HEAD_BYTES
from truescore.io.formats import is_parquet, is_plain_text, open_source, reading
from truescore.io.parts import Part, joined_source, part_files, partition_of, title_of
from truescore.io.source import NoRows, ReadOptions, Source, no_blanks
from truescore.io.table import FileTable
from truescore.scan import table
from truescore.scan.executor import Executor
from truescore.scan.table import Batch, chunk_rows, in_runs

_FILES_A_TASK = 16


@dataclass(frozen=True)
class FilePiece:
    """A run of one file's rows that can be read by itself."""

    path: Path
    title: str
    options: ReadOptions
    partition: dict[str, str | None]
    cut: Cut
    # The position of its first row in the table, and in its file.
    start: int
    start_in_file: int
    # Whether it is a file's rows or its lines that are numbered.
    counted: str

    def _sources(self, names: Sequence[str], rows: int) -> Iterator[Source]:
        """Yield the piece's rows as stored, of Parquet so many at a time and with only the columns of these names."""
        if self.cut.groups is not None:
            from truescore.io.columnar import parquet_chunks

            yield from parquet_chunks(self.path, self.cut.groups, names, rows, self.title)
        elif self.cut.span is not None:
            yield span_source(self.path, self.cut, self.options, self.title)
        else:
            yield open_source(str(self.path), self.options, self.title)

    def _with_partition(self, source: Source) -> Source:
        # How each file ends was checked when it was listed.
        return joined_source([Part(self.title, replace(source, last_row=(), is_cut_short=False), self.partition)])

    def head(self, names: Sequence[str], rows: int) -> list[pl.Series]:
        """Read the first rows of some columns, empty rows included, with text as it is written."""
        parts: list[list[pl.Series]] = []
        with reading(self.title):
            for source in map(self._with_partition, self._sources(names, rows)):
                positions = list(map([name.strip() for name in source.names].index, names))
                parts.append(source.read(positions, positions))
                if sum(len(part[0]) for part in parts) >= rows:
                    break
        return [pl.concat(columns).head(rows) for columns in zip(*parts, strict=True)]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """Yield the piece's rows of data in chunks, with the columns of these names."""
        done = 0
        size = chunk_rows(len(names))
        with reading(self.title):
            for source in self._sources(names, size):
                part = FileTable(str(self.path), self.options, self._with_partition(source))
                first = self.start + done
                done += source.rows
                try:
                    part.load(names, names)
                except NoRows:
                    continue
                is_whole = len(part.raw(names[0])) == source.rows
                positions = np.arange(first, first + source.rows) if is_whole else part.positions + first
                for start in range(0, len(positions), size):
                    columns = {name: part.raw(name).slice(start, size) for name in names}
                    yield Batch(columns, positions[start : start + size], self.title, self.place)
        if done != self.cut.rows:
            raise InputError(
                f"{self.title} has changed while it was being read. Try again once the file is completely written."
            )

    def tables(self, names: Sequence[str]) -> Iterator[FileTable]:
        """Yield the piece as small tables with the columns of these names, whose messages name the file's own lines."""
        first = self.start
        with reading(self.title):
            for source in map(self._with_partition, self._sources(names, chunk_rows(len(names)))):
                line = partial(lambda start, row: self.line(start + row), first)
                placed = replace(
                    source, line=line, place=self.counted, within_part=lambda _: f" of {self.title}", notes=[]
                )
                yield FileTable(str(self.path), self.options, placed)
                first += source.rows

    def line(self, position: int) -> int:
        """Return the line or row, in its own file, of the row at this position in the table."""
        row = position - self.start
        if self.counted == "row":
            return self.start_in_file + row + 1
        return next(self._sources((), 1)).line(row) if self.cut.first_line is None else self.cut.first_line + row

    def place(self, position: int) -> str:
        return f"on {self.counted} {self.line(position)} of {self.title}"


@dataclass(frozen=True, eq=False)
class LargeFiles:
    """A table on disk, as the pieces that threads or workers read."""

    path: str
    options: ReadOptions
    # What the files say of their columns.
    described: Source
    pieces: list[FilePiece]
    is_one_file: bool
    text_bytes: int
    is_dask = False

    @property
    def rows(self) -> int:
        return self.described.rows

    def suits_memory(self, columns: int) -> bool:
        """Say whether so many of its columns are better read whole than in chunks."""
        return table.is_small(self.rows, columns) and self.fits_in_memory

    @property
    def fits_in_memory(self) -> bool:
        return self.rows <= limits.MAX_ROWS and self.text_bytes <= limits.MAX_TEXT_BYTES

    def runs(self, names: Sequence[str]) -> tuple[int, list[list[FilePiece]]]:
        """Divide the pieces into runs, each a job for one thread or worker. Return their number and the runs."""
        runs = in_runs(self.pieces, [piece.cut.rows for piece in self.pieces], len(names))
        return len(runs), runs

    def tables(self, names: Sequence[str]) -> Iterator[FileTable]:
        """Yield all rows in order as small tables, which hold those of these columns that the files have."""
        whole = FileTable(self.path, self.options, self.described)
        stored = list(filter(None, map(whole.get, names)))
        for piece in self.pieces:
            yield from piece.tables(stored)

    def _piece_at(self, position: int) -> FilePiece:
        return self.pieces[bisect_right(self.pieces, position, key=lambda piece: piece.start) - 1]

    def place(self, position: int) -> str:
        return self._piece_at(position).place(position)

    def line(self, position: int) -> int:
        """Return the number by which a table in memory would name the row at this position."""
        return self._piece_at(position).line(position) if self.is_one_file else position + 1

    def sample_source(self, columns: Callable[[list[str]], Iterable[pl.Series]], positions: Rows) -> Source:
        """Present the rows at these positions as a file of their own. `columns` gives their values by name."""

        def declared(name: str, column: pl.Series) -> pl.Series:
            is_category = name in self.described.categories and column.dtype == pl.String
            return column.cast(pl.Categorical) if is_category else column

        def read(wanted: Sequence[int], _: Sequence[int]) -> list[pl.Series]:
            names = [self.described.names[index] for index in wanted]
            return list(map(declared, names, columns([name.strip() for name in names])))

        return replace(
            self.described,
            rows=len(positions),
            read=read,
            blank=partial(no_blanks, len(positions)),
            line=lambda row: self.line(int(positions[row])),
            within_part=lambda row: "" if self.is_one_file else f" ({self.place(int(positions[row]))[3:]})",
            is_schema_sample=True,
            notes=list(self.described.notes),
        )


def large_files(path: str, options: ReadOptions, executor: Executor, most_rows: float = inf) -> LargeFiles | None:
    """List the pieces of a large table. Return None for one that is best read into memory, or can only be.

    A table of more than `most_rows` rows counts as large, also if it would suit memory.
    """
    parts = part_files(path)
    named = [Path(path).expanduser()] if parts is None else parts
    # A worker has a working folder of its own.
    files = [file.absolute() for file in named]
    if path == "-" or not files or not all(map(os.path.isfile, files)):
        return None
    with reading(quote(path)):
        with files[0].open("rb") as opened:
            start = opened.read(HEAD_BYTES)
        size = sum(file.stat().st_size for file in files)
    if parts is None and not (is_parquet(start) or is_plain_text(start)):
        return None
    # Text of fewer bytes than that has fewer rows too, and is spared being counted.
    if not (executor.has_scheduler or is_parquet(start)) and size <= table.MOST_ROWS_IN_MEMORY:
        return None
    titled = list(zip(files, map(title_of, named), strict=True))
    tasks = [titled[start : start + _FILES_A_TASK] for start in range(0, len(files), _FILES_A_TASK)]
    try:
        listed = executor.summed(partial(_cuts_of_each, options), len(tasks), tasks, "Listing")
    except NeedsAllRows:
        if executor.has_scheduler or not _are_within_limits(files):
            raise
        return None
    described_parts = []
    pieces: list[FilePiece] = []
    for file, full, cuts in zip(named, files, listed, strict=True):
        if cuts is not None:
            described_parts.append(part := Part(title_of(file), cuts[0], partition_of(file, path) if parts else {}))
            starts = np.cumsum([0, *(cut.rows for cut in cuts[1])]).tolist()
            first = pieces[-1].start + pieces[-1].cut.rows if pieces else 0
            pieces += [
                FilePiece(full, part.title, options, part.partition, cut, first + start, start, part.source.place)
                for cut, start in zip(cuts[1], starts, strict=False)
            ]
    if not described_parts:
        return None
    described = described_parts[0].source if parts is None else joined_source(described_parts)
    large = LargeFiles(path, options, described, pieces, parts is None, size * described.is_text)
    is_in_memory = (
        large.rows <= table.SCHEMA_SAMPLE_ROWS if executor.has_scheduler else large.suits_memory(len(described.names))
    )
    return None if is_in_memory and large.fits_in_memory and large.rows <= most_rows else large


def _are_within_limits(files: Sequence[Path]) -> bool:
    """Say whether these text files together are small enough to be read into memory."""

    def pieces() -> Iterator[bytes]:
        for file in files:
            with file.open("rb") as opened:
                yield from iter(partial(opened.read, limits.PIECE_BYTES), b"")

    try:
        limits.measure_text(pieces(), "")
    except InputError:
        return False
    return True


def _cuts_of_each(options: ReadOptions, files: Sequence[tuple[Path, str]]) -> list[tuple[Source, list[Cut]] | None]:
    """Return each file's description and the places where it can be cut, or None for one with no rows."""
    return [cuts_of(file, options, title) for file, title in files]
