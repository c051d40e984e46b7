"""Spreadsheets. fastexcel reads a sheet whole, as the full rectangle around its cells, so each is measured first."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from io import BytesIO
from xml.etree import ElementTree

import fastexcel

from truescore.data.labels import spelling
from truescore.errors import InputError, arg, if_flag, listing, quote, unknown
from truescore.io.limits import PIECE_BYTES, check_text_size
from truescore.io.source import ReadOptions, Source, blank_rows, find_header, frame_source

# A sheet may span this many cells, at 32 bytes each, or more if one in `_MOST_SPARSE` is filled.
MAX_SPARSE_CELLS = 10_000_000
_MOST_SPARSE = 10
_HEAD_ROWS = 200
# A cell that only has a format closes its own tag, and takes no room.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*?\s)??r=["']([A-Z]+)(\d+)["'][^>]*+(?<!/)>(?!</)""")
_SHARED_TEXT_CELL = re.compile(rb"""\st=["']s["'][^>]*+>\s*<(?:\w+:)?v>(\d+)""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si(?:/>|>.*?</(?:\w+:)?si>)", re.DOTALL)


def workbook_source(raw: bytes, options: ReadOptions, title: str) -> Source:
    """Open the table of a spreadsheet, after checking that it is within the limits."""
    try:
        if zipfile.is_zipfile(BytesIO(raw)):
            _check_size(zipfile.ZipFile(BytesIO(raw)), options.sheet, title)
        return _sheet_source(fastexcel.read_excel(raw), options, title)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise OSError(str(error)) from None


def _is_chosen(name: str, sheet: str | None) -> bool:
    """Say whether a sheet may be read: it is the one that the user named, or none was named."""
    return sheet is None or spelling(name) == spelling(sheet)


def _sheet_source(book: fastexcel.ExcelReader, options: ReadOptions, title: str) -> Source:
    """Read the one sheet that holds a table with the expected columns, and refuse none or several."""
    names = [name for name in book.sheet_names if _is_chosen(name, options.sheet)]
    if not names:
        raise unknown("sheet", options.sheet, book.sheet_names)
    tables = {}
    for name in names:
        head = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=_HEAD_ROWS, dtypes="string")
        top = head.to_polars().fill_null("").rows()
        header_row = find_header(top, options.expected)
        if header_row is not None and header_row + 1 < len(top):
            tables[name] = header_row, list(top[header_row])
    wanted = set(map(spelling, options.expected))
    fitting = [name for name, (_, header) in tables.items() if wanted & set(map(spelling, header))] or list(tables)
    if not fitting:
        raise InputError(f"{title} has no rows. Check the sheet.")
    if len(fitting) > 1:
        remedy = if_flag(
            "sheet", f"Choose one with {arg('sheet')}.", "Save the sheet that you want as a separate file."
        )
        raise InputError(f"{title} has tables on the sheets {listing(fitting)}. {remedy}", argument="sheet")
    header_row, header = tables[fitting[0]]
    body = book.load_sheet(fitting[0], header_row=None, skip_rows=header_row + 1, schema_sample_rows=None).to_polars()
    filled = (~blank_rows(body.lazy())).arg_true()
    return replace(
        frame_source(body, header),
        line=lambda row: row + header_row + 2,
        has_only_floats=True,
        notes=[f"Read from the sheet {quote(fitting[0])}."] if len(book.sheet_names) > 1 else [],
        last_row=body.row(filled[-1]) if len(filled) else (),
    )


def _check_size(archive: zipfile.ZipFile, sheet: str | None, title: str) -> None:
    """Refuse a zip archive that is no xlsx file, or whose chosen sheets would expand past the limits."""
    check_text_size(sum(member.file_size for member in archive.infolist()), title)
    members = archive.namelist()
    if "xl/workbook.xml" not in members:
        if "content.xml" in members or "xl/workbook.bin" in members:
            raise InputError(f"{title} is an OpenDocument or binary Excel file. Save it as xlsx or CSV.")
        raise InputError(f"{title} is a zip archive. Unpack it, and give the table inside.")
    shared = [member for member in members if member.lower() == "xl/sharedstrings.xml"]
    text_sizes = [
        len(text)
        for member in shared
        for piece in _xml_pieces(archive, member, b"si>")
        for text in _SHARED_TEXT.findall(piece)
    ]
    for name, member in _sheet_members(archive).items():
        if _is_chosen(name, sheet) and member in members:
            _check_sheet(_xml_pieces(archive, member, b"row>"), text_sizes, f"Sheet {quote(name)} of {title}")


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """Map each sheet's name to the archive member that holds its XML."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"].removeprefix("/").removeprefix("xl/") for link in links}
    return {
        sheet.attrib["name"]: f"xl/{targets.get(link)}"
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }


def _xml_pieces(archive: zipfile.ZipFile, member: str, tag_end: bytes) -> Iterator[bytes]:
    """Yield a member's XML in pieces, cut only after a closing tag that ends in `tag_end`."""
    up_to_last = re.compile(rb"(?s).*</(?:\w+:)?" + tag_end)
    waiting: list[bytes] = []
    with archive.open(member) as file:
        while piece := file.read(PIECE_BYTES):
            if closed := up_to_last.match(piece):
                yield b"".join([*waiting, closed[0]])
                waiting = []
                piece = piece[closed.end() :]
            waiting.append(piece)
    yield b"".join(waiting)


def _check_sheet(pieces: Iterator[bytes], text_sizes: list[int], title: str) -> None:
    """Refuse a sheet whose XML shows too much text, or a large and nearly empty rectangle of cells."""
    filled = last_row = text_size = 0
    columns: set[bytes] = set()
    for piece in pieces:
        if places := _FILLED_CELL.findall(piece):
            letters, rows = zip(*places, strict=True)
            columns.update(letters)
            last_row = max(last_row, *map(int, set(rows)))
            filled += len(places)
        # Text is stored once, and copied into every cell that shows it.
        text_size += sum(
            text_sizes[index] for index in map(int, _SHARED_TEXT_CELL.findall(piece)) if index < len(text_sizes)
        )
        check_text_size(text_size, title)
    last_column = max(columns, key=_column_number, default=b"A")
    if last_row * _column_number(last_column) > max(MAX_SPARSE_CELLS, _MOST_SPARSE * filled):
        remedy = if_flag("sheet", f", or choose another sheet with {arg('sheet')}")
        raise InputError(
            f"{title} reaches to column {last_column.decode()} and row {last_row:,}, but is nearly empty. Delete the "
            f"stray cells far from the table{remedy}.",
            argument="sheet",
        )


def _column_number(letters: bytes) -> int:
    """Turn a column's letters into its number: A is 1, and AA is 27."""
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
