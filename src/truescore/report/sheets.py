"""Tables as the page lays them out: each knows how wide it must be, and restacks in a narrower box."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.cells import cell_len

from truescore.document import wording as say
from truescore.document.sections import Lines, Matrix, Table

# These widths are in pixels, and suit the widest of the usual system fonts.
_CHARACTER = 8.8
_HEADING_CHARACTER = 8.4
_PADDING = 17
_SMALL_PHONE = 280
_SMALL_CHARACTER = 7.7
# Longer names and headings are wrapped, and longer figures too.
_NAME_LENGTH = 14
_FIGURE_LENGTH = 26
# A longer table is folded away, and a matrix of more classes is set in small type.
_MOST_OPEN_ROWS = 12
_MOST_ROOMY_CLASSES = 5
_WORDS = {"better", "worse", "inconclusive", "unclear", "chosen", "failed", "leader", "tied", "weak", "weakest"}
_WITH_INTERVAL = re.compile(r"(\S+) (\(\S+ to \S+\))")


@dataclass(frozen=True)
class Cell:
    """A table cell. `aside` follows in small type, `flag` is a sign before the text, and `tone` names a shading."""

    text: str
    aside: str = ""
    tone: str = ""
    flag: str = ""

    @property
    def lines(self) -> list[str]:
        return self.text.parts if isinstance(self.text, Lines) else [self.text]

    @property
    def length(self) -> int:
        """The number of characters that the cell needs on one line, if the aside may move to a second."""
        return max(_length(self.text) + 2 * len(self.flag) + 2 * self.is_word, _length(self.aside))

    @property
    def is_word(self) -> bool:
        """Whether the cell is a verdict or a status, which the page shows as a tag."""
        return self.text in _WORDS

    @property
    def is_long(self) -> bool:
        return self.length > _FIGURE_LENGTH


@dataclass(frozen=True)
class Sheet:
    """A table that can be sorted and copied. The first `labels` columns are names, and `total` is a last, fixed row."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    notes: Sequence[str] = ()
    is_folded: bool = False
    total: Sequence[Cell] = ()

    @cached_property
    def _lengths(self) -> list[int]:
        """The number of characters that each column's cells need."""
        columns = zip(*self.rows, *([self.total] if self.total else []), strict=True)
        longest = [max(cell.length for cell in column) for column in columns]
        names = [min(length, _NAME_LENGTH) for length in longest[: self.labels]]
        return [*names, *(min(length, _FIGURE_LENGTH) for length in longest[self.labels :])]

    @property
    def label_length(self) -> int:
        """The number of characters below which the first column is not squeezed."""
        return min(self._lengths[: self.labels], default=0)

    @cached_property
    def least_width(self) -> int:
        """The width in pixels below which the table is restacked."""
        headings = (min(_longest_piece(name), _NAME_LENGTH) * _HEADING_CHARACTER for name in self.header)
        columns = zip(headings, self._lengths, strict=True)
        return round(sum(max(heading, length * _CHARACTER) + _PADDING for heading, length in columns))

    @property
    def stacked_cell_width(self) -> int:
        """The width in pixels of each figure with its heading, once the table is restacked."""
        headings = (min(_length(name), _NAME_LENGTH) for name in self.header[self.labels :])
        return round(min(max([6, *headings, *self._lengths[self.labels :]]), _NAME_LENGTH) * _SMALL_CHARACTER + 8)

    @property
    def may_restack(self) -> bool:
        """Whether the table is wider than a small phone, so that each cell must carry its column's heading."""
        return self.least_width > _SMALL_PHONE

    def must_break(self, heading: str) -> bool:
        """Say whether a heading has a word that is too long to keep whole."""
        return _longest_piece(heading) > _NAME_LENGTH


def _length(text: str) -> int:
    return cell_len(say.printable(text))


def _longest_word(text: str) -> int:
    return max(map(cell_len, say.printable(text).split(" ")))


def words(heading: str) -> list[str]:
    """Split a heading after each underscore, slash or hyphen, where the page may break it."""
    return re.split(r"(?<=[_/-])", heading)


def _longest_piece(heading: str) -> int:
    return max(map(_longest_word, words(heading)))


def cell_of(text: str) -> Cell:
    """Return the cell for a figure, with its interval, if it has one, as the aside."""
    parts = _WITH_INTERVAL.fullmatch(text)
    return Cell(parts[1], parts[2]) if parts else Cell(text)


def sheets_of(tables: Iterable[Table | None], folded_as: str = "") -> list[Sheet]:
    """Lay out the tables that have rows. With `folded_as` they are folded, under that title if they lack one."""
    return [
        Sheet(
            table.title or folded_as,
            table.header,
            [[*map(Cell, row[: table.labels]), *map(cell_of, row[table.labels :])] for row in table.rows],
            table.labels,
            list(filter(None, table.notes)),
            is_folded=bool(folded_as) or table.is_folded or len(table.rows) > _MOST_OPEN_ROWS,
        )
        for table in tables
        if table and table.rows
    ]


def is_dense(matrix: Matrix) -> bool:
    """Say whether a matrix has so many classes that it is set in small type, with upright headings."""
    return len(matrix.labels) > _MOST_ROOMY_CLASSES


def matrix_width(matrix: Matrix) -> int:
    """Return the width in pixels below which a confusion matrix is restacked, as a list for each true class."""
    words = [_longest_word(say.printable(label, 24)) for label in matrix.labels]
    names = max(*words, len("predicted")) * _HEADING_CHARACTER + 12
    digits = max(len(say.count(count)) for row in matrix.counts for count in row)
    if is_dense(matrix):
        return round(names + len(words) * (max(digits, len("100%") + 0.5) * _SMALL_CHARACTER + 4))
    cell = max(digits, len("100.0%") + 0.5) * _CHARACTER + 4
    return round(names + sum(max(cell, word * _HEADING_CHARACTER + 10) for word in words))
