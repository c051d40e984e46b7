"""CSV and its relatives. chardet finds the encoding, CleverCSV the separator, and polars parses."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from io import BytesIO, TextIOWrapper
from itertools import islice

import numpy as np
import polars as pl

from truescore.data.files.source import ReadOptions, Source, find_header, is_total, lazy_source
from truescore.data.labels import spelling
from truescore.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp949"]
_SEPARATORS = ",;\t|"
_SAMPLE = 1 << 16


def as_utf8(raw: bytes, encoding: str | None, title: str) -> tuple[bytes, list[str]]:
    """The text as UTF-8 with newlines, and a note if its encoding was a guess."""
    notes = []
    if encoding is None and (not raw.isascii() or b"\0" in raw[:100]):
        import chardet

        first = next(
            at for at in range(0, len(raw), _SAMPLE) if not raw[at : at + _SAMPLE].isascii() or b"\0" in raw[:100]
        )
        # A few labels repeated on every row drown the detector's statistics, so it sees each field once.
        fields = dict.fromkeys(re.split(rb"[\n,;\t]", raw[max(first - 1024, 0) : first + 2 * _SAMPLE])[bool(first) :])
        encoding = chardet.detect(b",".join(fields), include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise InputError(f"{title} is not a table. Give CSV, TSV, Parquet, Arrow, JSON Lines or xlsx.")
        if not encoding.lower().startswith("utf"):
            notes.append(f"Read as {encoding}. If labels look wrong, set --encoding.")
    try:
        raw = raw.decode(encoding).removeprefix("\ufeff").encode() if encoding else raw
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{title} cannot be read as {encoding}: {error}. Name its encoding with --encoding.") from None
    return raw if b"\n" in raw else raw.replace(b"\r", b"\n"), notes


def _records(text: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the line that it starts on."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(TextIOWrapper(BytesIO(text), "utf-8", "replace", newline=""), delimiter=separator)
    line = 1
    for record in reader:
        yield line, record
        line = reader.line_num + 1


def _separator(text: bytes, expected: Sequence[str]) -> str:
    """The one that sets apart the columns that were asked for, or else CleverCSV's choice."""
    lines = [line[:20_000] for line in text[:_SAMPLE].decode(errors="ignore").replace("\0", "").splitlines()[:60]]
    wanted = set(map(spelling, expected))
    for line in lines:
        fitting = [
            mark
            for mark in _SEPARATORS
            if mark in line and wanted & {spelling(cell.strip().strip('"')) for cell in line.split(mark)}
        ]
        if len(fitting) == 1:
            return fitting[0]
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(line[:500] for line in lines), delimiters=list(_SEPARATORS))
    return getattr(dialect, "delimiter", "") or ","


def delimited_source(text: bytes, options: ReadOptions, title: str) -> Source:
    separator = _separator(text, options.expected)
    head = list(islice(_records(text, separator), 200))
    at = find_header([record for _, record in head], options.expected)
    if at is None:
        raise InputError(f"{title} is empty. It needs a header and at least one row.")
    names, body = head[at][1], [record for _, record in head[at + 1 :] if any(cell.strip() for cell in record)]
    if not body:
        raise InputError(f"{title} has a header and no rows. Check the step that wrote it.")
    if all(len(record) == len(names) + 1 for record in body):
        # Either every row ends in a separator, or as in R's write.table the row names have no header.
        if not any(record[-1].strip() for record in body):
            names = [*names, ""]
        elif len({record[0] for record in body}) == len(body):
            names = ["", *names]
    first_line = head[at + 1][0]

    def scan(types: dict[int, type[pl.DataType]]) -> pl.LazyFrame:
        # One column more than the header has, to catch a stray separator that would shift a row's values.
        schema = {f"column_{column}": types.get(column, pl.String) for column in range(len(names) + 1)}
        return pl.scan_csv(
            text,
            has_header=False,
            separator=separator,
            skip_lines=first_line - 1,
            schema=schema,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )

    def read(columns: Sequence[int], as_text: Sequence[int]) -> list[pl.Series]:
        types = {column: kind for column in columns if column not in as_text and (kind := _number_type(body, column))}
        try:
            try:
                *found, extra = scan(types).select(pl.nth([*columns, len(names)])).collect().get_columns()
            except pl.exceptions.ComputeError:
                # Some later cell is no plain number. As text, it can be parsed with care or reported by line.
                *found, extra = scan({}).select(pl.nth([*columns, len(names)])).collect().get_columns()
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"{title} is not well-formed: {str(error).splitlines()[0]}. Look for a quote that is not closed."
            ) from None
        if extra.null_count() < len(extra) and (spilled := extra.str.strip_chars() != "").any():
            raise InputError(
                f"Line {line(spilled.arg_true()[0])} of {title} has more fields than the header's {len(names)}. "
                f"Put quotes around any value that holds {separator!r}."
            )
        return found

    @cache
    def starts() -> list[int] | None:
        """Only a line break inside quotes makes rows and lines differ."""
        spans_lines = b'"' in text and len(text) < 10**8
        return [line for line, _ in _records(text, separator) if line >= first_line] if spans_lines else None

    def line(row: int) -> int:
        known = starts()
        return known[row] if known and row < len(known) else first_line + row

    source = lazy_source(scan({}), names, _newlines(text) - first_line + 2)
    last = text[-_SAMPLE:].rstrip(f"\r\n {separator}".encode()).rpartition(b"\n")[2]
    total = is_total(next(_records(last, separator), (0, []))[1], body)
    return replace(
        source, read=read, line=line, place="line", decimal=_decimal_mark(body, separator), ends_in_total=total
    )


def _newlines(text: bytes) -> int:
    """Several times faster than bytes.count."""
    chars = np.frombuffer(text, np.uint8)
    return sum(int(np.count_nonzero(chars[at : at + _SAMPLE] == ord("\n"))) for at in range(0, len(chars), _SAMPLE))


def _number_type(body: list[list[str]], column: int) -> type[pl.DataType] | None:
    cells = [record[column] for record in body if column < len(record)]
    if all(re.fullmatch(r"-?(0|[1-9]\d*)", cell) for cell in cells):
        return pl.Int64
    plain = all(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?", cell) for cell in cells)
    # A column of 1.234 and 56.789 may be thousands, which only the text shows.
    return (
        pl.Float64 if plain and not all(re.fullmatch(r"-?[1-9]\d{0,2}(\.\d{3})?|0", cell) for cell in cells) else None
    )


def _decimal_mark(body: list[list[str]], separator: str) -> str | None:
    """The decimal mark that the file's unambiguous numbers use."""
    cells = [cell.strip() for record in body for cell in record]
    marks = [
        mark
        for mark in ".,"
        if any(re.fullmatch(rf"-?(0\{mark}\d+|\d+\{mark}(\d\d?|\d{{4,}}))", cell) for cell in cells)
    ]
    return marks[0] if len(marks) == 1 else "." if separator == "," and not marks else None
