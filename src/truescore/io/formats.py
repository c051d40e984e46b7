"""Opening a file of any supported format, told by its first bytes and not its name."""

import csv
import gzip
import os
import re
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import polars as pl

from truescore.errors import InputError
from truescore.io import limits, remedies
from truescore.io.delimited import delimited_source
from truescore.io.encoding import decode
from truescore.io.json_rows import json_source
from truescore.io.npz import is_npz, npz_source
from truescore.io.source import ReadOptions, Source

_PARQUET = b"PAR1"
_ARROW = b"ARROW1"
_ARROW_STREAM = b"\xff\xff\xff\xff"
_GZIP = b"\x1f\x8b"
_COLUMNAR = (_PARQUET, _ARROW, _ARROW_STREAM)
_ZIP = b"PK\x03\x04"
_WORKBOOKS = (_ZIP, b"\xd0\xcf\x11\xe0")
_FENCE = b"```"


@contextmanager
def reading(title: str) -> Iterator[None]:
    """Turn the errors of reading a file within this block into refusals that name it by `title`."""
    try:
        yield
    except MemoryError:
        raise InputError(f"{title} does not fit in memory. Use fewer rows or columns.") from None
    except (pl.exceptions.PolarsError, csv.Error, zlib.error, EOFError, OSError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {title}: {error.strerror}. Check the path.") from None
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{title} is damaged or cut short: {cause}. Save or copy the file again.") from None


def open_source(path: str, options: ReadOptions, title: str) -> Source:
    """Open one file of any supported format, or standard input for "-", and check the row limit."""
    with reading(title):
        source = _open(path, options, title)
    limits.check_row_count(source.rows, title)
    return source


def read_text(path: str | os.PathLike[str], title: str, encoding: str | None = None) -> bytes:
    """Return a whole file, gzipped or not, as UTF-8."""
    with reading(title), Path(path).expanduser().open("rb") as file:
        limits.check_text_size(os.fstat(file.fileno()).st_size, title)
        raw = file.read()
        return decode(_unzipped(raw, title) if raw.startswith(_GZIP) else raw, encoding, title).text


def is_parquet(start: bytes) -> bool:
    return start.startswith(_PARQUET)


def is_plain_text(start: bytes) -> bool:
    """Say whether a file with this start is delimited text whose lines can be told without decoding it."""
    is_wrapped = start.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"[", _FENCE))
    return not (start.startswith((*_COLUMNAR, *_WORKBOOKS, _GZIP)) or is_wrapped or b"\0" in start) and b"\n" in start


def _open(path: str, options: ReadOptions, title: str) -> Source:
    """Open a file with the reader that its first bytes call for."""
    on_disk = Path(path).expanduser().absolute()
    with sys.stdin.buffer if path == "-" else on_disk.open("rb") as file:
        if path != "-" and on_disk.is_file():
            start = file.read(len(_ARROW))
            # These formats are read a column at a time, straight from the disk.
            if start.startswith(_COLUMNAR):
                return _columnar_source(on_disk, start, title)
            if start.startswith(_ZIP) and is_npz(on_disk):
                return npz_source(on_disk, options, title)
            limits.check_text_size(size := on_disk.stat().st_size, title)
            file.seek(0)
            raw = file.read(size)
        else:
            raw = file.read(limits.MAX_TEXT_BYTES + 1)
    limits.check_text_size(len(raw), title)
    if raw.startswith(_GZIP):
        raw = _unzipped(raw, title)
    if raw.startswith(_COLUMNAR):
        return _columnar_source(raw, raw, title)
    if raw.startswith(_ZIP) and is_npz(raw):
        return npz_source(raw, options, title)
    if raw.startswith(_WORKBOOKS):
        from truescore.io.workbook import workbook_source

        return workbook_source(raw, options, title)
    return _text_source(raw, options, title)


def _unzipped(raw: bytes, title: str) -> bytes:
    """Decompress gzipped bytes, unless they expand past the limits on text."""
    with gzip.GzipFile(fileobj=BytesIO(raw)) as file:
        # The first pass keeps nothing, so a huge file is refused before it fills memory.
        size, _ = limits.measure_text(iter(lambda: file.read(limits.PIECE_BYTES), b""), title)
        file.seek(0)
        return file.read(size)


def _columnar_source(content: Path | bytes, start: bytes, title: str) -> Source:
    """Open Parquet or Arrow content, whichever `start` shows it to be."""
    # Only these formats pay for importing pyarrow.
    from truescore.io.columnar import arrow_source, parquet_source

    if start.startswith(_PARQUET):
        return parquet_source(content, title)
    return arrow_source(content, start.startswith(_ARROW_STREAM), title)


def _without_code_fence(text: bytes) -> bytes:
    """Remove a Markdown code fence that ends the text, and empty the line that opens it, so that no line moves."""
    closing = re.search(rb"\n[ \t]*```+\s*\Z", text[-100:])
    opening = closing and re.search(rb"(?m)^[ \t]*```.*", text)
    if not closing or not opening:
        return text
    stop = len(text) - len(closing[0]) + 1
    return text[: opening.start()] + text[opening.end() : stop]


def _text_source(raw: bytes, options: ReadOptions, title: str) -> Source:
    """Decode text and open it as JSON or as a delimited table, with a note on any guessed encoding."""
    decoded = decode(raw, options.encoding, title)
    text = _without_code_fence(decoded.text)
    source = json_source(text, options, title) or delimited_source(text, options, title)
    if decoded.guess is None:
        return source
    return replace(
        source,
        notes=[
            f"The file's encoding was guessed to be {decoded.guess}. If labels look wrong, {remedies.set_encoding()}.",
            *source.notes,
        ],
        doubtful_encoding=decoded.guess if decoded.is_doubtful else None,
    )
