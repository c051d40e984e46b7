"""A file's columns, read on demand and for a purpose: as numbers, labels, ids, times or features."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from truescore.data import cells
from truescore.data.arrays import Rows
from truescore.data.dates import parse_times
from truescore.data.files.formats import UNREADABLE, open_source, unreadable
from truescore.data.files.source import MAX_CELLS, MAX_ROWS, ReadOptions
from truescore.data.files.writing import FORMULA_START
from truescore.data.labels import spelling
from truescore.data.parsing import ColumnFormat, TextColumn, learn_format, text_format
from truescore.errors import InputError, listing, plural, quote, unknown

_INDEX_NAMES = ("", "unnamed: 0", "__index_level_0__")
_DOUBTFUL_LABELS = ["na", "n/a", "nan", "null", "#n/a", "<na>"]


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


class Table:
    def __init__(self, path: str, options: ReadOptions) -> None:
        self.title, self.options = "standard input" if path == "-" else quote(path), options
        self._source = open_source(path, options, self.title)
        if self._source.rows > MAX_ROWS:
            raise InputError(
                f"{self.title} has about {self._source.rows:,} rows, and at most {MAX_ROWS:,} are read. "
                "Take a random sample."
            )
        self._headers = [name.strip() for name in self._source.names]
        self.names = [name for name in self._headers if _key(name) not in _INDEX_NAMES]
        self.notes, self.place = self._source.notes, self._source.place
        self._read: dict[str, pl.Series] = {}
        # How each feature that was read is written, and which of them the file itself declares as categories.
        self.formats: dict[str, ColumnFormat] = {}
        self.categorical: dict[str, pl.DataType] = {}
        # The positions in the file of the rows in use, where that is not all of them in order.
        self._kept: Rows | None = None

    def get(self, name: str) -> str | None:
        """The column meant by a name, whatever its case and spaces."""
        found = [own for own in self.names if own == name.strip()] or [
            own for own in self.names if _key(own) == _key(name)
        ]
        if len(found) > 1:
            raise InputError(f"{self.title} has {len(found)} columns named {quote(name)}. Rename all but one.")
        return found[0] if found else None

    def find(self, name: str) -> str:
        found = self.get(name)
        if found is None:
            raise unknown("column", name, self.names, most=40)
        return found

    def load(self, columns: Iterable[str], ids: Iterable[str] = ()) -> None:
        """Read several columns in one pass over the file."""
        as_text = [self._headers.index(name) for name in ids]
        wanted = [name for name in dict.fromkeys([*columns, *ids]) if name not in self._read]
        if not wanted:
            return
        if self._source.rows * (len(self._read) + len(wanted)) > MAX_CELLS:
            raise InputError(
                f"That is over {MAX_CELLS:,} cells of {self.title}, the most that are read. Use fewer rows or columns."
            )
        try:
            found = self._source.read([self._headers.index(name) for name in wanted], as_text)
        except UNREADABLE as error:
            raise unreadable(self.title, error) from None
        types = {name: column.dtype for name, column in zip(wanted, found, strict=True)}
        self.categorical |= {name: dtype for name, dtype in types.items() if dtype in (pl.Categorical, pl.Enum)}
        found = [_tidy(column.alias(name)) for name, column in zip(wanted, found, strict=True)]
        if not self._read:
            self._skip_empty_rows(found)
        self._read |= {column.name: column if self._kept is None else column.gather(self._kept) for column in found}

    def _skip_empty_rows(self, found: Sequence[pl.Series]) -> None:
        skipped = np.zeros(len(found[0]), bool)
        if all(column.has_nulls() for column in found):
            skipped |= self._source.blank().to_numpy()
        if len(found) > 1 and all(column.dtype == pl.String for column in found):
            # Files joined end to end repeat their header.
            skipped |= np.all([(column == column.name).fill_null(False).to_numpy() for column in found], axis=0)
        if self._source.ends_in_total:
            skipped[np.flatnonzero(~self._source.blank().to_numpy())[-1]] = True
            self.notes.append("The last row is a total, and is left out.")
        if skipped.all():
            raise InputError(f"{self.title} has no rows. Check the step that wrote it.")
        self._kept = np.flatnonzero(~skipped) if skipped.any() else None

    def undo_formula_guards(self) -> None:
        """For a table that `write_table` wrote."""
        read = self._source.read
        self._source.read = lambda columns, as_text: [
            column.str.replace(f"^'{FORMULA_START}", "${1}") if column.dtype == pl.String else column
            for column in read(columns, as_text)
        ]

    def keep(self, rows: Rows) -> None:
        """Go on with these rows only, in this order."""
        self._kept = rows if self._kept is None else self._kept[rows]
        self._read = {name: column.gather(rows) for name, column in self._read.items()}

    def line(self, row: int) -> int:
        return self._source.line(int(row if self._kept is None else self._kept[row]))

    def where(self, bad: pl.Series) -> str:
        return f"on {self.place} {self.line(bad.arg_true()[0])}"

    def raw(self, name: str) -> pl.Series:
        self.load([name])
        return self._read[name]

    def _text(self, name: str) -> TextColumn:
        return TextColumn(name, self.raw(name), self.options.decimal, self._source.decimal, self.where)

    def numbers(self, name: str, stray_remedy: str = "") -> pl.Series:
        column = self.raw(name)
        if column.dtype == pl.String:
            column = self._text(name).numbers(stray_remedy)
        if column.dtype.is_float() and (infinite := column.is_infinite()).any():
            raise InputError(
                f"Column {quote(name)} has an infinite value {self.where(infinite)}. Make it finite, or empty the cell."
            )
        return column

    def amounts(self, name: str) -> pl.Series:
        """Weights or counts."""
        column = self.numbers(name)
        if column.dtype.is_numeric() and (negative := column < 0).any():
            raise InputError(
                f"Column {quote(name)} has a negative value {self.where(negative)}. A weight or count is zero or more."
            )
        return column

    def holds_numbers(self, name: str) -> bool:
        """Whether it is a number column, perhaps with a stray word, rather than one of text."""
        column = self.raw(name)
        return self._text(name).holds_numbers if column.dtype == pl.String else column.dtype.is_numeric()

    def labels(self, name: str, words_allowed: bool = False) -> pl.Series:
        """Classes or quantities. With `words_allowed`, a word among numbers is a class like any other."""
        column = self.raw(name)
        if self.holds_numbers(name) and not (
            self.options.keep_na and column.dtype == pl.String and column.eq("NA").any()
        ):
            if column.dtype == pl.String and words_allowed and self._text(name).stray.any():
                return column.str.replace(r"^([+-]?\d+)\.0*$", "${1}")
            return self.numbers(name, ". If it is a class, pass --task multiclass")
        if column.dtype != pl.String:
            return column
        words = column.drop_nulls().unique()
        doubtful = column.is_in(
            words.filter(words.str.to_lowercase().str.strip_chars().is_in(_DOUBTFUL_LABELS)).implode()
        )
        if doubtful.any() and not self.options.keep_na:
            if not self.options.drop_missing:
                raise InputError(
                    f"Column {quote(name)} has {quote(column.filter(doubtful)[0])} in "
                    f"{plural(len(column.filter(doubtful)), 'row')}, the first "
                    f"{self.where(doubtful)}. If it means missing, pass --drop-missing to leave those rows out. "
                    "If it is a class, pass --keep-na."
                )
            column = column.set(doubtful.fill_null(False), None)
        return column

    def ids(self, name: str) -> pl.Series:
        self.load([], [name])
        column = self._read[name]
        if column.dtype != pl.String:
            return column.cast(pl.Int64) if column.dtype.is_float() and (column == column.round()).all() else column
        return cells.whole_if_exact(
            cells.without_missing_words(column, [] if self.options.keep_na else _DOUBTFUL_LABELS)
        )

    def times(self, name: str) -> pl.Series:
        if self.raw(name).dtype != pl.String or self.holds_numbers(name):
            return self.numbers(name)
        return _tidy(pl.Series(name, parse_times(cells.without_missing_words(self.raw(name)), f"Column {quote(name)}")))

    def feature(self, name: str, stray_remedy: str = "", as_text: bool = False) -> pl.Series:
        """Numbers, dates or text, whichever the column holds. Missing values stay."""
        column = self.raw(name)
        if as_text:
            self.formats[name] = text_format(column.cast(pl.String))
            return column.cast(pl.String)
        if column.dtype != pl.String:
            return self.numbers(name)
        written = text_format(column) if name in self.categorical else learn_format(self._text(name), stray_remedy)
        if written.kind == "numbers":
            self.formats[name] = written
            return self.numbers(name)
        if written.kind == "dates":
            self.formats[name] = written
            return pl.Series(name, written.read(column, name))
        words = column if name in self.categorical else self._one_way_to_write(column)
        if words.dtype == pl.Boolean:
            self.formats[name] = ColumnFormat("numbers")
        else:
            changed = pl.DataFrame({"given": column, "usual": words}).filter(column.ne_missing(words)).unique()
            self.formats[name] = replace(written, spellings=dict(changed.sort("given").rows()))
        return words

    def _one_way_to_write(self, text: pl.Series) -> pl.Series:
        return self.one_spelling([cells.without_missing_words(text, [] if self.options.keep_na else _DOUBTFUL_LABELS)])[
            0
        ]

    def one_spelling(self, columns: Sequence[pl.Series]) -> list[pl.Series]:
        """Labels that differ only in case or spaces take their commonest spelling in the first column that has them."""
        if self.options.exact_labels:
            return list(columns)
        words = [
            column.drop_nulls().value_counts(name=f"{column.name} rows")
            for column in columns
            if column.dtype == pl.String
        ]
        if not words or max(map(len, words)) > 100_000:
            return list(columns)
        variants: dict[str, dict[str, None]] = {}
        for counted in words:
            for word in counted.sort(counted.columns[::-1], descending=[True, False]).to_series():
                variants.setdefault(_key(word), {})[word] = None
        mapping = {word: next(iter(same)).strip() for same in variants.values() for word in same}
        if merged := [" and ".join(map(quote, same)) for same in variants.values() if len(same) > 1]:
            more = f", and {len(merged) - 3} more" if len(merged) > 3 else ""
            self.notes.append(
                f"Labels that differ only in case or spaces are one class: {'; '.join(merged[:3])}{more}."
            )
        if set(variants) == {"true", "false"}:
            return [
                c.replace_strict({w: spelling(w) == "true" for w in mapping}, default=None)
                if c.dtype == pl.String
                else c
                for c in columns
            ]
        changed = {word: usual for word, usual in mapping.items() if word != usual}
        return [column.replace(changed) if changed and column.dtype == pl.String else column for column in columns]

    def complete_rows(self, columns: Iterable[pl.Series]) -> Rows | None:
        """The rows to go on with, where some lack a value and may be dropped; None if none is lacking."""
        lacking = [column for column in columns if column.has_nulls()]
        if lacking and not self.options.drop_missing:
            column = lacking[0]
            raise InputError(
                f"Column {quote(column.name)} has {plural(column.null_count(), 'missing value')}, the first "
                f"{self.where(column.is_null())}. Fill them in, or pass --drop-missing to leave those rows out."
            )
        if not lacking:
            return None
        rows = np.flatnonzero(np.all([column.is_not_null().to_numpy() for column in lacking], axis=0))
        names = listing(dict.fromkeys(column.name for column in lacking))
        if not len(rows):
            raise InputError(
                f"Every row has a missing value in {names}, so no rows are left. Fill them in, or use other columns."
            )
        self.notes.append(f"Left out {plural(len(lacking[0]) - len(rows), 'row')} with a missing value in {names}.")
        return rows


def _tidy(column: pl.Series) -> pl.Series:
    """One way to be missing, null, and one type for text."""
    if column.dtype.is_float():
        return column.fill_nan(None) if column.is_nan().any() else column
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        column = column.cast(pl.String)
    if column.dtype == pl.String and (blank := column.str.contains(r"^\s*$")).any():
        return column.set(blank.fill_null(False), None)
    return column


def gather(value: Any, rows: Rows) -> Any:
    """The same rows of every series or frame in nested mappings."""
    if isinstance(value, Mapping):
        return {key: gather(item, rows) for key, item in value.items()}
    return value[rows] if isinstance(value, pl.Series | pl.DataFrame) else value
