"""Parsers that read a chunk's columns as the schema sample's were. Each gives an array, and which rows lack a value."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import polars as pl

from truescore.data import cells
from truescore.data.arrays import Array, Codes, Floats, Mask, Rows, identifiers, vector
from truescore.data.parsing import ColumnFormat, TextColumn
from truescore.engine import chunk_kernels
from truescore.engine.sorting import count_below, count_reached
from truescore.errors import Input, at_row
from truescore.io.source import ReadOptions
from truescore.scan.frames import changed

Read: TypeAlias = tuple[Array, Mask | None]
Reader: TypeAlias = Callable[[pl.Series], Read]
# A value that the schema sample has only in rows that were left out, one that means missing, and one that it lacks.
UNSETTLED, _MISSING, _UNKNOWN = -1, -2, -3
# The letters that neither 1e5, infinity nor nan has. Looking for them is far quicker than failing to read a number.
_IN_NO_NUMBER = "(?i)[b-dghj-mo-su-xz]"


def _nulls(column: pl.Series) -> Mask | None:
    """Return which rows are null, or None if none is."""
    return column.is_null().to_numpy() if column.has_nulls() else None


def as_numbers(column: pl.Series, options: ReadOptions) -> pl.Series | None:
    """Return a column as numbers or dates, leniently, before its parser is chosen. Return None for one of words."""
    if column.dtype in (pl.String, pl.Enum):
        column = column.cast(pl.String)
        mark = options.decimal or "."
        first = column.drop_nulls().head(100)
        if first.str.contains(_IN_NO_NUMBER).all() or not cells.read_numbers(first.str.strip_chars(), mark).count():
            return None
        plain = column.cast(pl.Float64, strict=False)
        is_plain = mark == "." and plain.null_count() == column.null_count()
        return (plain if is_plain else cells.read_numbers(column.str.strip_chars(), mark)).fill_nan(None)
    return column if column.dtype.is_numeric() or column.dtype.is_temporal() else None


@dataclass(frozen=True, eq=False)
class Lookup:
    """A parser that gives each value its code, for a column of few values, all of which the schema sample holds."""

    values: pl.Series
    codes: Codes

    @staticmethod
    def of(stored: pl.Series, kept: Rows, codes: Codes, needs_value: bool) -> "Lookup":
        """Build the lookup from the schema sample's column, whose `kept` rows were given these `codes`.

        With `needs_value`, an empty cell or a word such as NA in the other rows counts as missing.
        """
        by_row = np.full(len(stored), UNSETTLED, np.int32)
        if needs_value:
            plain = cells.without_missing_words(stored) if stored.dtype == pl.String else stored
            by_row[plain.is_null().to_numpy()] = _MISSING
        by_row[kept] = codes
        by_value = pl.DataFrame({"value": stored, "code": by_row}).group_by("value").max().sort("value")
        return Lookup(by_value["value"], by_value["code"].to_numpy())

    def __call__(self, column: pl.Series) -> Read:
        values = self.values
        if not (values.has_nulls() or column.has_nulls()) and self._are_exact_floats:
            codes = self._by_search(column.to_numpy())
        elif values.dtype == pl.String:
            codes = self._by_word(column)
        else:
            codes = column.replace_strict(values, self.codes, default=_UNKNOWN, return_dtype=pl.Int32).to_numpy()
        if (least := codes.min()) == _UNKNOWN:
            raise changed()
        return codes, codes == _MISSING if least == _MISSING else None

    @cached_property
    def _are_exact_floats(self) -> bool:
        """Whether all values are numbers that a float holds exactly."""
        dtype = self.values.dtype
        return (dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean) and bool(
            np.abs(self.values.to_numpy().astype(float)).max() < 2**53
        )

    def _by_word(self, column: pl.Series) -> Codes:
        """Return the codes of a column of text, faster than `replace_strict`. Null sorts first among the values."""
        has_null = self.values.has_nulls()
        words = self.values.drop_nulls()
        places = column.cast(pl.Enum(words), strict=False).to_physical()
        if places.null_count() > (column.null_count() if has_null else 0):
            raise changed()
        return self.codes.take((places.cast(pl.Int32).fill_null(-1) + int(has_null)).to_numpy())

    def _by_search(self, column: Array) -> Codes:
        """Return the codes of a column of numbers by binary search, several times faster than polars' hashing."""
        values = self.values.to_numpy().astype(float)
        are_codes = column.dtype.kind != "f" and np.array_equal(values, np.arange(len(values)))
        if are_codes and np.array_equal(self.codes, values) and column.min() >= 0 and column.max() < len(values):
            return column.astype(np.int32)
        places = count_below(values[:-1], column)
        return np.where(values.take(places) == column, self.codes.take(places), np.int32(_UNKNOWN))


@dataclass(frozen=True)
class Quantities:
    """A parser of numbers, or of dates as numbers in time order. `written` gives their format, where they are text."""

    written: ColumnFormat | None = None

    def __call__(self, column: pl.Series) -> Read:
        if self.written is not None:
            column = self._parsed(column.cast(pl.String), self.written)
        if column.dtype in (pl.Date, pl.Datetime):
            column = column.to_physical()
        values = column.to_numpy() if column.dtype == pl.Array else vector(column, Input(column=column.name))
        return np.asarray(values, float), _nulls(column)

    @staticmethod
    def _parsed(text: pl.Series, written: ColumnFormat) -> pl.Series:
        """Parse text as numbers or dates of this format."""
        if written.kind == "dates":
            return pl.Series(text.name, written.read(text, text.name))
        if written.decimal != ",":
            plain = text.cast(pl.Float64, strict=False)
            if plain.null_count() == text.null_count():
                return plain.fill_nan(None)
        return TextColumn(text.name, text, written.decimal, where=lambda bad: at_row(bad.arg_true()[0])).numbers()


@dataclass(frozen=True, eq=False)
class Ranges:
    """A parser that cuts a column of many numbers or dates into slices. The last holds the rows that lack a value."""

    quantities: Quantities
    # Where each slice but the first starts.
    starts: Floats

    def __call__(self, column: pl.Series) -> Read:
        values, absent = self.quantities(column)
        codes = count_reached(self.starts, values)
        return codes if absent is None else np.where(absent, np.int32(len(self.starts) + 1), codes), None


@dataclass(frozen=True)
class HashedIds:
    """A parser for a column of many groups, which gives each a whole number that is the same in every chunk."""

    # In a file: the words that mean a missing value.
    missing_words: list[str] | None

    def __call__(self, column: pl.Series) -> Read:
        if column.dtype.is_float():
            identifiers(column.drop_nulls().abs().top_k(1), Input(column=column.name))
            return (column.fill_null(0).to_numpy().astype(float) + 0.0).view(np.int64), _nulls(column)
        if column.dtype.is_integer() and column.dtype != pl.Int128:
            return column.fill_null(0).to_numpy().astype(np.int64), _nulls(column)
        words = column.bin.encode("hex") if column.dtype == pl.Binary else column.cast(pl.String)
        hashes, may_differ = _hashed_words(words, max(map(len, self.missing_words or [""])))
        absent = _nulls(words)
        if self.missing_words is None or not may_differ.any():
            return hashes, absent
        rows = np.flatnonzero(may_differ)
        plain = cells.without_zero_decimals(cells.without_missing_words(words.gather(rows), self.missing_words))
        hashes[rows] = _hashed_words(plain, 0)[0]
        if plain.has_nulls():
            absent = np.zeros(len(words), bool)
            absent[rows] = plain.is_null().to_numpy()
        return hashes, absent


def _hashed_words(words: pl.Series, short: int) -> tuple[Rows, Mask]:
    """Return a 64-bit hash of each string, which is the same in every process, and which may need tidying first.

    Those are the nulls, words of up to `short` bytes, and any strings that may have spaces around them or end like 1.0.
    """
    array = words.fill_null("").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, starts, letters = array.buffers()
    hashes = np.empty(len(words), np.int64)
    may_differ = np.empty(len(words), bool)
    chunk_kernels.hash_words(
        np.frombuffer(letters, np.uint8), np.frombuffer(starts, np.int64)[array.offset :], short, hashes, may_differ
    )
    return hashes, may_differ
