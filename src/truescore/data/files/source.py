"""What any file format comes down to, and the limits on its size."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from truescore.data.labels import spelling
from truescore.errors import InputError

MAX_TEXT_BYTES = 2 * 10**9
MAX_ROWS = 50_000_000
MAX_CELLS = 500_000_000
_TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "합계")


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    # NA is a class, not a missing value.
    keep_na: bool = False
    # Labels that differ in case or spaces are different classes.
    exact_labels: bool = False
    drop_missing: bool = False
    # Names that the header is expected to hold, which tell it from a title above it.
    expected: tuple[str, ...] = ()


@dataclass
class Source:
    """A file's columns, not yet read. An unnamed column's name is empty."""

    names: list[str]
    rows: int
    # Reads columns by position. The second argument holds those that must not be turned into numbers.
    read: Callable[[Sequence[int], Sequence[int]], list[pl.Series]]
    # Whether each row is empty in every column.
    blank: Callable[[], pl.Series]
    # The line in the file of the row at a position.
    line: Callable[[int], int] = lambda row: row + 1
    place: str = "row"
    decimal: str | None = None
    ends_in_total: bool = False
    notes: list[str] = field(default_factory=list)


def lazy_source(frame: pl.LazyFrame, names: list[str] | None = None, rows: int | None = None) -> Source:
    schema = frame.collect_schema()
    empty = [
        pl.nth(at).str.strip_chars().fill_null("") == "" if dtype == pl.String else pl.nth(at).is_null()
        for at, dtype in enumerate(schema.dtypes())
    ]
    return Source(
        names or schema.names(),
        frame.select(pl.len()).collect().item() if rows is None else rows,
        lambda columns, _: frame.select(pl.nth(columns)).collect().get_columns(),
        lambda: frame.select(pl.all_horizontal(empty)).collect().to_series(),
    )


def check_text_size(size: int, title: str) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(
            f"{title} holds over {MAX_TEXT_BYTES / 1e9:g} GB of text, the most that is read. "
            "Save it as Parquet, or keep only the columns that you need."
        )


def is_total(last: Sequence[object], others: Sequence[Sequence[object]]) -> bool:
    """Whether a table's last row sums up the others, as a spreadsheet's often does."""
    word = next((spelling(cell).rstrip(":") for cell in last if cell not in (None, "")), "")
    return word in _TOTALS and sum(word in (spelling(cell).rstrip(":") for cell in row) for row in others) <= 1


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> int | None:
    """The first row that names the columns: titles and notes above it fill fewer cells."""
    filled = [[at for at, cell in enumerate(row) if cell.strip()] for row in rows]
    wanted = {spelling(name) for name in expected}
    widths = Counter(len(cells) for cells in filled if cells)
    if not widths:
        return None
    usual = max(widths, key=lambda width: (widths[width], width))
    # The header may lack the name of an index column.
    wide = [at for at, cells in enumerate(filled[:50]) if cells and len(cells) >= max(usual - 1, min(usual, 2))]
    named = [len(wanted & {spelling(cell) for cell in rows[at]}) for at in wide]
    if any(named):
        return wide[named.index(max(named))]
    first = next((at for at, cells in enumerate(filled) if cells), 0)
    return next((at for at, cells in enumerate(filled) if len(cells) + (cells[:1] == [1]) >= usual), first)
