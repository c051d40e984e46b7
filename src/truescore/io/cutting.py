"""Where a file can be cut into pieces that are read apart: between row groups, or between lines of text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NoReturn

import numpy as np

from truescore.data.arrays import Rows
from truescore.errors import InputError, NeedsAllRows
from truescore.io import remedies, totals
from truescore.io.delimited import HEAD_BYTES, HEAD_ROWS, delimited_source
from truescore.io.encoding import decode
from truescore.io.formats import is_parquet, is_plain_text, open_source, reading
from truescore.io.source import NoRows, ReadOptions, Source

# Row groups are joined up to this many rows, and lines up to about this many bytes.
PIECE_ROWS = 1 << 21
PIECE_BYTES = 16 << 20


@dataclass(frozen=True)
class Cut:
    """Some rows of a file: row groups, bytes, or with neither all of it."""

    rows: int
    groups: range | None = None
    span: slice | None = None
    # The bytes and the rows of the text's start, which is read before each piece so that all are read alike.
    head: tuple[int, int] = (0, 0)
    # How many lines lie between that and the piece.
    lines_skipped: int = 0
    # The line of its first row, where each of its rows is one line.
    first_line: int | None = None


def cuts_of(path: Path, options: ReadOptions, title: str) -> tuple[Source, list[Cut]] | None:
    """Return a source that describes a file's columns but cannot read them, and the file's pieces.

    Return None if the file has no rows.
    """
    try:
        with reading(title), path.open("rb") as file:
            start = file.read(HEAD_BYTES)
            if is_parquet(start):
                source, cuts = _parquet_cuts(path, title)
            elif is_plain_text(start) and path.stat().st_size > PIECE_BYTES:
                source, cuts = _text_cuts(path, file, options, title)
            else:
                source = open_source(str(path), options, title)
                cuts = [Cut(source.rows)]
                _check_no_totals(source, title)
    except NoRows:
        return None
    rows = sum(cut.rows for cut in cuts)
    cuts = [cut for cut in cuts if cut.rows]
    return (replace(source, rows=rows, last_row=(), read=_unread, blank=_unread, line=_unread), cuts) if rows else None


def _unread(*_: object) -> NoReturn:
    """Stand in for the readers of a source that only describes its file."""
    raise NeedsAllRows.of("Reading a whole column of the file")


def _parquet_cuts(path: Path, title: str) -> tuple[Source, list[Cut]]:
    """Open a Parquet file, and join its row groups into pieces of about `PIECE_ROWS` rows."""
    from truescore.io.columnar import parquet_source, row_group_sizes

    cuts = []
    first = 0
    rows = 0
    sizes = row_group_sizes(path, title)
    for group, size in enumerate(sizes, 1):
        rows += size
        if rows >= PIECE_ROWS or group == len(sizes):
            cuts.append(Cut(rows, groups=range(first, group)))
            first = group
            rows = 0
    return parquet_source(path, title), cuts


def _row_ends(text: bytes) -> Rows:
    """Return the offsets of the line ends that are not within quotes."""
    letters = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(letters == ord("\n"))
    return ends.compress(np.searchsorted(np.flatnonzero(letters == ord('"')), ends) % 2 == 0)


def _whole_rows(text: bytes) -> tuple[int, int, int]:
    """Return the number of bytes, rows and lines in the text up to the end of its last whole row."""
    if b'"' in text:
        ends = _row_ends(text)
        size = int(ends.max(initial=-1)) + 1
        rows = len(ends)
        return size, rows, text.count(b"\n", 0, size)
    # Several times faster than bytes.count.
    lines = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    return text.rfind(b"\n") + 1, lines, lines


def _spans(file: BinaryIO, start: int, title: str) -> Iterator[tuple[slice, int, int]]:
    """Yield pieces of whole rows from byte `start` on, each as its bytes' range and its numbers of rows and lines."""
    while True:
        file.seek(start)
        text = file.read(PIECE_BYTES)
        size, rows, lines = _whole_rows(text)
        if len(text) < PIECE_BYTES:
            is_open = int(size < len(text))
            yield slice(start, start + len(text)), rows + is_open, lines + is_open
            return
        if not rows:
            raise cannot_be_cut(title)
        yield slice(start, start := start + size), rows, lines


def cannot_be_cut(title: str) -> NeedsAllRows:
    return NeedsAllRows(
        f"{title} has stray quotes, or a row of over {PIECE_BYTES >> 20} MB, so the file cannot be read in chunks. "
        "Save the table as Parquet, or put quotes only around whole values."
    )


def _text_cuts(path: Path, file: BinaryIO, options: ReadOptions, title: str) -> tuple[Source, list[Cut]]:
    """Open the start of a delimited file, and cut the whole file into pieces between rows."""
    file.seek(0)
    text = file.read(PIECE_BYTES)
    ends = _row_ends(text)[HEAD_ROWS:]
    if not len(ends := ends[ends >= HEAD_BYTES]):
        raise cannot_be_cut(title)
    size = int(ends[0]) + 1
    source = text_source(text[:size], options, title)
    cuts = [Cut(source.rows, span=slice(0, size))]
    head_lines = text.count(b"\n", 0, size)
    skipped = 0
    for span, rows, lines in _spans(file, size, title):
        first_line = head_lines + skipped + 1 if rows == lines else None
        cuts += [Cut(rows, None, span, (size, source.rows), skipped, first_line)] if rows else []
        skipped += lines
    last = span_source(path, cuts[-1], options, title)
    _check_no_totals(last, title)
    return replace(source, is_cut_short=last.is_cut_short), cuts


def text_source(raw: bytes, options: ReadOptions, title: str, skipped: int = 0) -> Source:
    """Open a piece of delimited text as UTF-8 or the stated encoding, since each piece could be guessed another way."""
    try:
        text = decode(raw, options.encoding or "utf-8", title).text
    except InputError:
        if options.encoding:
            raise
        raise NeedsAllRows(f"{title} is not UTF-8. {remedies.for_encoding()}") from None
    return delimited_source(text, options, title, skipped)


def span_source(path: Path, cut: Cut, options: ReadOptions, title: str) -> Source:
    """Open the rows of one piece of a delimited file. It is parsed behind the file's start, so all are read alike."""
    assert cut.span is not None
    size, skipped = cut.head
    with path.open("rb") as file:
        head = file.read(size)
        file.seek(cut.span.start)
        whole = text_source(head + file.read(cut.span.stop - cut.span.start), options, title, cut.lines_skipped)
    if whole.rows != skipped + cut.rows:
        raise cannot_be_cut(title)
    return replace(
        whole,
        rows=cut.rows,
        read=lambda columns, as_text: [column[skipped:] for column in whole.read(columns, as_text)],
        blank=lambda: whole.blank()[skipped:],
        line=lambda row: whole.line(row + skipped),
    )


def _check_no_totals(source: Source, title: str) -> None:
    """Raise NeedsAllRows if the last row is labelled as a total, since one piece cannot show whether it adds up."""
    if (column := totals.label_column(source.last_row[: len(source.names)])) is not None:
        words = source.read([column], [column])[0].drop_nulls()
        if (words == words[-1]).sum() == 1:
            raise NeedsAllRows(f"{title} seems to end in a row of totals. Remove that row.")
