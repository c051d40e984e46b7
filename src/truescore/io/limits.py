"""The limits on a file's size, which docs/files.md states. A small file may expand past any of them."""

from collections.abc import Iterable

import numpy as np

from truescore.errors import InputError

MAX_TEXT_BYTES = 2 * 10**9
# A line is parsed in one piece, into Python objects that take many times its size.
MAX_LINE_BYTES = 10**8
MAX_ROWS = 50_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000
# Text is measured in pieces that fit a processor's cache.
PIECE_BYTES = 1 << 18


def check_text_size(size: int, title: str) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(
            f"{title} holds over {MAX_TEXT_BYTES / 1e9:g} GB of text, which is the limit. Keep only the columns that "
            "you need, or save the table as Parquet, where unused columns are not read."
        )


def check_row_count(rows: int, title: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{title} has over {MAX_ROWS:,} rows, which is the limit for a table in memory. Take a random sample. To "
            "evaluate predictions of any size, save them as Parquet or uncompressed CSV."
        )


def check_column_count(columns: int, title: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{title} has over {MAX_COLUMNS:,} columns, which is the limit. Keep only the columns that you need."
        )


def check_cell_count(cells: int, title: str) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"Reading {title} would load over {MAX_CELLS:,} cells, which is the limit. Use fewer rows or columns."
        )


def measure_text(pieces: Iterable[bytes | memoryview], title: str) -> tuple[int, int]:
    """Count the bytes and line ends of a text, and refuse it as soon as it passes a limit."""
    size = line_ends = line_length = 0
    for piece in pieces:
        characters = np.frombuffer(piece, np.uint8)
        # Several times faster than bytes.count.
        piece_ends = int(np.count_nonzero(characters == ord("\n")) or np.count_nonzero(characters == ord("\r")))
        size += len(piece)
        line_ends += piece_ends
        line_length = 0 if piece_ends else line_length + len(piece)
        check_text_size(size, title)
        check_row_count(line_ends - 1, title)
        if line_length > MAX_LINE_BYTES:
            raise InputError(
                f"{title} has a line of over {MAX_LINE_BYTES / 1e6:g} MB, which is the limit. Write one row per line."
            )
    return size, line_ends


def count_line_ends(text: bytes, title: str) -> int:
    """Count a text's line ends, and refuse it if it passes a limit."""
    whole = memoryview(text)
    return measure_text((whole[start : start + PIECE_BYTES] for start in range(0, len(text), PIECE_BYTES)), title)[1]
