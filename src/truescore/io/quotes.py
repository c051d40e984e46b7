"""Quotes in delimited text, where one stray mark can make many rows into a single cell."""

import csv
import re
from collections.abc import Iterator, Sequence
from io import BytesIO, StringIO, TextIOWrapper

import numpy as np

from truescore.data.arrays import Rows
from truescore.errors import InputError
from truescore.io.limits import MAX_LINE_BYTES, PIECE_BYTES

_QUOTE = ord('"')
_NEWLINE = ord("\n")
_NUMBER = re.compile(r"\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*")


def records(text: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's cells, after the number of the line that it starts on."""
    csv.field_size_limit(MAX_LINE_BYTES)
    lines = TextIOWrapper(BytesIO(text), "utf-8", "replace", newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=b' "' in text[:PIECE_BYTES])
    line = 1
    for record in reader:
        yield line, record
        line = reader.line_num + 1


def with_doubled_quotes(text: bytes, separator: str) -> bytes | None:
    """Rewrite quotes that are escaped with a backslash, as Spark's are, the standard way.

    Return None unless that is the only reading under which all quotes stand around whole cells.
    """
    if b"\\" not in text or b'\\"' not in text or _continued_lines(text, separator) is not None:
        return None
    doubled = re.sub(rb'\\[\\"]', lambda escape: b'""' if escape[0] == b'\\"' else escape[0], text)
    return None if _continued_lines(doubled, separator) is None else doubled


def regular_quotes(text: bytes, separator: str) -> tuple[bytes, Rows]:
    """Return the text with quotes only around whole cells, and the lines, from 0, that go on with a quoted cell.

    polars takes any quote for the start or end of a cell, so that two inch marks would hide the rows between them.
    """
    continued = _continued_lines(text, separator)
    if continued is None:
        rewritten = StringIO()
        writer = csv.writer(rewritten, delimiter=separator, lineterminator="\r\n")
        writer.writerows(record for _, record in records(text, separator))
        text = rewritten.getvalue().encode()
        continued = _continued_lines(text, separator)
        assert continued is not None
    return text, continued


def _continued_lines(text: bytes, separator: str) -> Rows | None:
    """Return the lines, from 0, that go on with a quoted cell.

    Return None if some quote neither opens a cell, nor closes one, nor is doubled inside one.
    """
    continued = [np.empty(0, np.int64)]
    if b'"' not in text:
        return continued[0]
    characters = np.frombuffer(text, np.uint8)
    is_boundary = np.isin(np.arange(256), list(f'{separator}"\r\n'.encode()))
    is_open = lines = 0
    for start in range(0, len(text), PIECE_BYTES):
        piece = characters[start : start + PIECE_BYTES]
        quotes = np.flatnonzero(piece == _QUOTE)
        newlines = np.flatnonzero(piece == _NEWLINE)
        before_opening = quotes[is_open::2] + start - 1
        after_closing = quotes[1 - is_open :: 2] + start + 1
        # At either end of the text, clipping lands on the quote itself.
        if not is_boundary[characters.take(np.append(before_opening, after_closing), mode="clip")].all():
            return None
        continued.append(lines + 1 + np.flatnonzero((np.searchsorted(quotes, newlines) + is_open) % 2))
        is_open = (is_open + len(quotes)) % 2
        lines += len(newlines)
    return None if is_open else np.concatenate(continued)


def check_swallowed_rows(
    text: bytes, separator: str, continued: Rows, sample: Sequence[Sequence[str]], first_line: int, title: str
) -> list[str]:
    """Refuse cells of several lines that look like the `sample` rows. If only a few do, return a note instead."""
    if not len(continued):
        return []
    width = len(sample[0])
    whole_rows = [row for row in sample if len(row) == width and "\n" not in "".join(row)]
    numeric = [
        column for column in range(width) if whole_rows and all(_NUMBER.fullmatch(row[column]) for row in whole_rows)
    ]

    def is_row(line: str) -> bool:
        cells = line.replace('"', "").split(separator)
        return len(cells) >= width and all(
            # A cell that holds the separator shifts those on one side of it.
            _NUMBER.fullmatch(cells[column]) or _NUMBER.fullmatch(cells[column - width])
            for column in numeric
        )

    spanning = 0
    suspects = []
    for line, record in records(text, separator):
        lines = separator.join(record).rstrip().split("\n")
        spanning += len(lines) > 1
        rows = sum(map(is_row, lines)) if len(lines) > 1 else 0
        if rows > max(1, len(lines) / 2):
            suspects.append((line + first_line - 1, len(lines)))
    if not suspects:
        return []
    start, count = suspects[0]
    cause = (
        f"A quote on line {start} of {title} joins {count:,} lines into one row, although they look like separate rows."
    )
    if len(suspects) > spanning / 2:
        raise InputError(
            f"{cause} Remove the stray quote. If the lines really are one cell, save the table as Parquet."
        )
    return [cause]
