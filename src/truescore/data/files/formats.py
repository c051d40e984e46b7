"""Opening a file of any supported format, told by its first bytes and not its name."""

import gzip
import sys
import zipfile
import zlib
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import fastexcel
import polars as pl

from truescore.data.files.delimited import as_utf8, delimited_source
from truescore.data.files.source import (
    MAX_TEXT_BYTES,
    ReadOptions,
    Source,
    check_text_size,
    find_header,
    is_total,
    lazy_source,
)
from truescore.data.labels import spelling
from truescore.errors import InputError, listing, quote, unknown

_PARQUET, _ARROW, _ARROW_STREAM, _GZIP = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff", b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
UNREADABLE = (pl.exceptions.PolarsError, fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, OSError)


def unreadable(title: str, error: Exception) -> InputError:
    if isinstance(error, OSError) and error.strerror:
        return InputError(f"Cannot read {title}: {error.strerror}. Check the path.")
    return InputError(f"{title} is damaged or cut short: {str(error).splitlines()[0]}. Save or copy it again.")


def open_source(path: str, options: ReadOptions, title: str) -> Source:
    try:
        return _open(path, options, title)
    except UNREADABLE as error:
        raise unreadable(title, error) from None


def _open(path: str, options: ReadOptions, title: str) -> Source:
    on_disk = Path(path).expanduser().absolute()
    with sys.stdin.buffer if path == "-" else on_disk.open("rb") as file:
        if path != "-" and on_disk.is_file():
            start = file.read(6)
            # These formats are read a column at a time, straight from the disk.
            if start.startswith(_PARQUET):
                return lazy_source(pl.scan_parquet(on_disk, glob=False, hive_partitioning=False))
            if start.startswith(_ARROW):
                return lazy_source(pl.scan_ipc(on_disk, glob=False, hive_partitioning=False))
            check_text_size(size := on_disk.stat().st_size, title)
            file.seek(0)
            raw = file.read(size)
        else:
            raw = file.read(MAX_TEXT_BYTES + 1)
    if raw.startswith(_GZIP):
        # Seeking decompresses without keeping anything, so a huge file is refused before it fills memory.
        check_text_size(gzip.GzipFile(fileobj=BytesIO(raw)).seek(MAX_TEXT_BYTES + 1), title)
        raw = gzip.decompress(raw)
    check_text_size(len(raw), title)
    for magic, read in ((_PARQUET, pl.scan_parquet), (_ARROW, pl.scan_ipc), (_ARROW_STREAM, pl.read_ipc_stream)):
        if raw.startswith(magic):
            return lazy_source(read(BytesIO(raw)).lazy())
    if raw.startswith(_WORKBOOKS):
        return _workbook(raw, options, title)
    text, notes = as_utf8(raw, options.encoding, title)
    start = b"".join(text[:200].split())
    if start.startswith(b'[{"'):
        source = lazy_source(pl.read_json(BytesIO(text), infer_schema_length=None).lazy())
    elif start.startswith(b'{"'):
        source = replace(lazy_source(pl.scan_ndjson(text, infer_schema_length=None)), place="line")
    else:
        source = delimited_source(text, options, title)
    return replace(source, notes=notes)


def _workbook(raw: bytes, options: ReadOptions, title: str) -> Source:
    if raw.startswith(_WORKBOOKS[0]):
        members = zipfile.ZipFile(BytesIO(raw)).infolist()
        check_text_size(sum(member.file_size for member in members), title)
        if not any(member.filename.startswith("xl/") or member.filename == "content.xml" for member in members):
            raise InputError(f"{title} is a zip archive. Unpack it, and give the table inside.")
    book = fastexcel.read_excel(raw)
    names = [name for name in book.sheet_names if options.sheet is None or spelling(name) == spelling(options.sheet)]
    if not names:
        raise unknown("sheet", options.sheet, book.sheet_names)
    tables = {}
    for name in names:
        top = (
            book.load_sheet(name, header_row=None, skip_rows=0, n_rows=200, dtypes="string")
            .to_polars()
            .fill_null("")
            .rows()
        )
        at = find_header(top, options.expected)
        if at is not None and at + 1 < len(top):
            tables[name] = at, list(top[at])
    wanted = {spelling(name) for name in options.expected}
    fitting = [name for name, (_, header) in tables.items() if wanted & set(map(spelling, header))] or list(tables)
    if len(fitting) != 1:
        found = (
            f"tables on the sheets {listing(fitting)}. Choose one with --sheet"
            if fitting
            else "no rows. Check the sheet"
        )
        raise InputError(f"{title} has {found}.")
    at, header = tables[fitting[0]]
    body = book.load_sheet(fitting[0], header_row=None, skip_rows=at + 1, schema_sample_rows=None).to_polars()
    notes = [f"Read from the sheet {quote(fitting[0])}."] if len(book.sheet_names) > 1 else []
    return replace(
        lazy_source(body.lazy(), header),
        line=lambda row: row + at + 2,
        notes=notes,
        ends_in_total=is_total(body.row(-1), body.head(200).rows()),
    )
