"""CSV and its relatives. CleverCSV finds the separator, and polars parses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import polars as pl

from truescore.data import cells
from truescore.data.arrays import Rows
from truescore.errors import InputError
from truescore.io.limits import check_column_count, count_line_ends
from truescore.io.quotes import check_swallowed_rows, records, regular_quotes, with_doubled_quotes
from truescore.io.source import NoRows, ReadOptions, Source, blank_rows, find_header

_SEPARATORS = ",;\t|"
# How much of a file's start shows its separator, header and kinds of column.
HEAD_BYTES = 1 << 16
HEAD_ROWS = 200
_WHOLE = r"-?(0|[1-9]\d*)"


def delimited_source(text: bytes, options: ReadOptions, title: str, skipped: int = 0) -> Source:
    """Open delimited text, after finding its separator and header.

    `skipped` lines of the file are missing from `text`, after its start, and count in line numbers.
    """
    line_ends = count_line_ends(text, title)
    separator = _separator(text[:HEAD_BYTES])
    doubled = with_doubled_quotes(text, separator)
    text = doubled or text
    head = []
    for line, record in islice(records(text, separator), HEAD_ROWS):
        check_column_count(len(record), title)
        head.append((line, record))
    header_row = find_header([record for _, record in head], options.expected)
    if header_row is None:
        raise InputError(f"{title} is empty. A table needs a header and at least one row.")
    sample = [record for _, record in head[header_row + 1 :] if any(cell.strip() for cell in record)]
    if not sample:
        raise NoRows(f"{title} has a header and no rows. Check the step that wrote the file.")
    names = _names(head[header_row][1], sample)
    first_line = head[header_row + 1][0]
    # A header of our own has one column more, to catch a stray separator that would shift a row's values.
    header = separator.join(map(str, range(len(names) + 1))) + "\n"
    text, continued = regular_quotes(header.encode() + _from_line(text, first_line), separator)
    notes = check_swallowed_rows(text, separator, continued, [names, *sample], first_line + skipped - 1, title)
    if doubled:
        notes.append("A backslash before a quote is read as an escape character, as in files from Spark.")
    body = _Body(text, separator, len(names), sample, first_line + skipped, continued, title)
    last = text[-HEAD_BYTES:].rstrip(f'\r\n "{separator}'.encode()).rpartition(b"\n")[2]
    return Source(
        names,
        line_ends - first_line + 2 - text.endswith(b"\n") - len(continued),
        body.read,
        lambda: blank_rows(body.scan([])),
        body.line,
        "line",
        is_text=True,
        decimal=_decimal_mark(sample, separator),
        # Spreadsheets write semicolons where the comma is the decimal mark.
        point_in_doubt=separator == ";",
        last_row=next(records(last, separator), (0, []))[1],
        is_cut_short=_is_cut_short(text, separator, len(names), sample),
        notes=notes,
    )


def _is_cut_short(text: bytes, separator: str, width: int, sample: list[list[str]]) -> bool:
    """Say whether the text stops within a row: with no line end, and fewer cells than the `sample` rows have."""
    tail = text[text.rfind(b"\n") + 1 :]
    # With an odd number of quotes, it is the end of a cell of several lines.
    if not tail.strip() or tail.count(b'"') % 2 or any(len(record) < width for record in sample[:-1]):
        return False
    return len(next(records(tail, separator))[1]) < width


@lru_cache(maxsize=1)
def _separator(start: bytes) -> str:
    """Return the character that separates the columns of a text with this start."""
    head = "\n".join(start.decode(errors="ignore").replace("\0", "").splitlines()[:HEAD_ROWS])
    present = [mark for mark in _SEPARATORS if mark in head] or [","]
    # The last line may be cut short.
    lines = [line for line in head.splitlines()[:-1] if line]
    # CleverCSV knows nothing of headers, and would split at a mark that only the values hold.
    regular = [mark for mark in present if len({line.count(mark) for line in lines}) == 1]
    if len(only := regular or present) == 1:
        return only[0]
    import clevercsv

    dialect = clevercsv.Detector().detect(head, delimiters=present)
    return getattr(dialect, "delimiter", "") or present[0]


def _names(header: list[str], sample: list[list[str]]) -> list[str]:
    """Return the header, with an empty name added if every row is one cell longer.

    Such rows end in a separator, or start with their name as in R's write.table.
    """
    if any(len(record) != len(header) + 1 for record in sample):
        return header
    if not any(record[-1].strip() for record in sample):
        return [*header, ""]
    if len({record[0] for record in sample}) == len(sample):
        return ["", *header]
    return header


def _from_line(text: bytes, line: int) -> memoryview:
    """Return the text from the start of a line, counted from 1, without copying it."""
    start = 0
    for _ in range(line - 1):
        start = text.index(b"\n", start) + 1
    return memoryview(text)[start:]


@dataclass(frozen=True)
class _Body:
    """The rows of a delimited text, under a header of the numbers from 0 to `width`."""

    text: bytes
    separator: str
    width: int
    sample: list[list[str]]
    first_line: int
    # The lines of `text`, from 0, that start no row.
    continued: Rows
    title: str

    def scan(self, floats: Sequence[int]) -> pl.LazyFrame:
        """Return a lazy frame in which the columns at the positions `floats` are floats, and all others text."""
        schema = {str(column): pl.Float64 if column in floats else pl.String for column in range(self.width + 1)}
        return pl.scan_csv(self.text, separator=self.separator, schema=schema, truncate_ragged_lines=True)

    def read(self, columns: Sequence[int], as_text: Sequence[int]) -> list[pl.Series]:
        """Parse columns by position, as numbers where they plainly are, and refuse a row with too many fields."""
        dtypes = {position: _number_type(self.sample, position) for position in columns if position not in as_text}
        floats = [position for position, dtype in dtypes.items() if dtype == pl.Float64]
        wanted = pl.nth([*columns, self.width])
        try:
            *parsed, extra = self.scan(floats).select(wanted).collect().get_columns()
        except pl.exceptions.ComputeError:
            # Some later cell is no plain number. As text, it can be parsed with care or reported by line.
            *parsed, extra = self.scan([]).select(wanted).collect().get_columns()
        if extra.null_count() < len(extra) and (spilled := extra.str.strip_chars() != "").any():
            raise InputError(
                f"Line {self.line(spilled.arg_true()[0])} of {self.title} has more fields than the header's "
                f"{self.width}. Put quotes around any value that holds {self.separator!r}."
            )
        return [
            cells.whole_if_exact(column) if dtypes.get(position) == pl.Int64 else column
            for position, column in zip(columns, parsed, strict=True)
        ]

    @cached_property
    def _rows_before(self) -> Rows:
        """For each line that goes on with a quoted cell, the number of rows that start before it."""
        return self.continued - np.arange(len(self.continued)) - 1

    def line(self, row: int) -> int:
        """Return the line of the file on which a row starts."""
        return self.first_line + row + int(self._rows_before.searchsorted(row, "right"))


def _number_type(sample: list[list[str]], column: int) -> type[pl.DataType] | None:
    """Return Int64 or Float64 if a column's sample cells can safely be parsed as that, and None to keep it text."""
    written = [record[column] for record in sample if column < len(record)]
    if all(re.fullmatch(_WHOLE, cell) for cell in written):
        return pl.Int64
    if not all(re.fullmatch(rf"{_WHOLE}(\.\d+)?([eE][+-]?\d+)?", cell) for cell in written):
        return None
    # Only the text shows whether 1.234 may be thousands, 1E5 a code, or a long number an id.
    has_decimals = any("." in cell and not re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) for cell in written)
    has_long_numbers = any(re.fullmatch(r"\d{16,}(\.0*)?", cell) for cell in written)
    may_be_codes = len(set(map(float, written))) < len(set(written))
    return pl.Float64 if has_decimals and not has_long_numbers and not may_be_codes else None


def _decimal_mark(sample: list[list[str]], separator: str) -> str | None:
    """Return the decimal mark that the sample's unambiguous numbers use, or None if they do not settle it."""
    written = [cell.strip() for record in sample for cell in record]
    marks = [
        mark
        for mark in ".,"
        if any(re.fullmatch(rf"-?(0\{mark}\d+|\d+\{mark}(\d\d?|\d{{4,}}))", cell) for cell in written)
    ]
    if not marks and separator == ",":
        return "."
    return marks[0] if len(marks) == 1 else None
