"""The one parser of text columns: it learns how a column is written, and reads later rows the same way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from truescore.data import cells
from truescore.data.arrays import Vector
from truescore.data.dates import date_order, read_dates
from truescore.data.labels import plain
from truescore.errors import Input, InputError, arg, if_flag, quote

# Up to this many distinct numbers may well be codes, and a frequent word among them a code too.
FEW_VALUES = 20
# A category that would be absent by chance less often than this has been lost in reading.
_CHANCE = 1e-6


def at_position(cell: pl.Series) -> str:
    """Say where the first marked cell is, as in "at position 7"."""
    return f"at position {cell.arg_true()[0]}"


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column of text that may hold numbers."""

    name: str
    text: pl.Series
    # The decimal mark, where the user stated it.
    decimal: str | None = None
    # The mark of the file's other numbers, which settles a column that could be read either way.
    usual_decimal: str | None = None
    # Names the first of some cells.
    where: Callable[[pl.Series], str] = at_position
    # Whether the column comes from where a point often stands between thousands.
    point_in_doubt: bool = False

    @cached_property
    def _filled(self) -> pl.Series:
        """The text, with null in place of the words that mean a missing value."""
        are_plain_numbers = self.text.cast(pl.Float64, strict=False).is_finite().sum() == self.text.count()
        return self.text if are_plain_numbers else cells.without_missing_words(self.text)

    @cached_property
    def _best_readings(self) -> dict[str, pl.Series]:
        """The column as numbers, under each decimal mark that leaves the fewest cells unread."""
        text = self._filled
        first = self.decimal or "."
        readings = {first: cells.read_numbers(text, first)}
        if self.decimal is None:
            some_unread = readings["."].null_count() > text.null_count()
            if some_unread or self.usual_decimal == "," or text.str.contains(",").any() or self._may_be_thousands:
                readings[","] = cells.read_numbers(text, ",")
        fewest = min(reading.null_count() for reading in readings.values())
        return {mark: reading for mark, reading in readings.items() if reading.null_count() == fewest}

    @property
    def _may_be_thousands(self) -> bool:
        """Whether a point in this column may stand between thousands, as in 1.200 beside 990."""
        if self.usual_decimal is not None:
            return False
        # What writes 1.200 as a decimal would write 990 as 990.000.
        text = self._filled
        return self.point_in_doubt or (
            text.str.contains(r"\.\d\d0$").any() and text.str.contains(r"^-?[1-9]\d*$").any()
        )

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, or None where nothing shows it and it makes no difference."""
        readings = self._best_readings
        if len(readings) == 1:
            return next(iter(readings))
        if self.usual_decimal is None and not readings["."].equals(readings[","]):
            differs = (readings["."] != readings[","]).fill_null(True) & self._filled.is_not_null()
            remedy = if_flag("decimal", f'Set {arg("decimal")} to "." or ",".', "Convert the column to numbers first.")
            raise InputError(
                f"Column {quote(self.name)} has {quote(self._filled.filter(differs)[0])} {self.where(differs)}, which "
                f"is ambiguous: the separator could mark decimals or thousands. {remedy}",
                argument="decimal",
                column=self.name,
                row=differs.arg_true()[0],
            )
        return self.usual_decimal

    @cached_property
    def stray(self) -> pl.Series:
        """Which cells are neither numbers nor missing."""
        return next(iter(self._best_readings.values())).is_null() & self._filled.is_not_null()

    def numbers(self, remedy: str = "") -> pl.Series:
        """Return every cell as a number or null, and refuse a stray word. `remedy` adds to that refusal."""
        if self.stray.any():
            others = f" ({self.stray.sum():,} such cells in all)" if self.stray.sum() > 1 else ""
            raise InputError(
                f"Column {quote(self.name)} should hold numbers, but has {quote(self.text.filter(self.stray)[0])} "
                f"{self.where(self.stray)}{others}. Correct the value, or empty the cell{remedy}.",
                column=self.name,
                row=self.stray.arg_true()[0],
            )
        return self._best_readings[self.mark or "."].fill_nan(None)

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether it is a number column, perhaps with a stray word, rather than one of text."""
        # Most columns of words show it in their first cells, which spares tidying all the others.
        sample = cells.without_missing_words(self.text.head(1000)).drop_nulls()
        if len(sample) < 1000:
            sample = self._filled.drop_nulls().head(1000)
        if sample.str.contains(r"\d").sum() < len(sample) / 3:
            return False
        numbers = next(iter(self._best_readings.values()))
        strays = int(self.stray.sum())
        # Among few distinct numbers, a frequent word is a category of its own, as in 1, 2, "3+".
        few_words = numbers.n_unique() > FEW_VALUES and self.text.filter(self.stray).n_unique() <= 3
        return numbers.count() > strays and (strays <= max(2, len(self.text) // 50) or few_words)


@dataclass(frozen=True)
class ColumnFormat:
    """How a feature was written when a model was fitted. What is None was not shown then, and is settled anew."""

    kind: Literal["numbers", "dates", "text"]
    decimal: str | None = None
    day_first: bool | None = None
    # Whole numbers such as 4.250, which a plain reader takes for fractions.
    points_between_thousands: bool = False
    # For numbers that were given as durations: the unit that they are counted in.
    durations: Literal["seconds", "their own unit"] | None = None
    # Text that another reader would turn into a number, by that number: 2139 is "02139". None where two share one.
    codes: Mapping[float, str | None] = field(default_factory=dict)
    # The usual spelling of each variant of a category, or None for a word that means missing.
    spellings: Mapping[str, str | None] = field(default_factory=dict)
    # In a file: the share of rows with the category "None", which pandas reads as missing.
    none_share: float = 0.0

    def read(self, column: Vector, name: str) -> Vector:
        """Read a column in this format, however its reader typed it, and refuse what cannot be read so."""
        if self.kind == "text":
            return self._text(column, name)
        if isinstance(column, pl.Series):
            return self._numbers(column, name) if self.kind == "numbers" else self._dates(column, name)
        came = "dates" if column.dtype.kind == "M" else "numbers"
        if self.points_between_thousands and came == "numbers" and (fractions := column[column % 1 > 0]).size:
            raise InputError(
                f"Column {quote(name)} has {fractions[0]}, but in the training data this column had points between "
                'thousands, not decimal points. Read the column as text, or tell your file reader that "." separates '
                "thousands.",
                column=name,
            )
        if came == self.kind:
            return column
        if np.isnan(column).all():
            return np.full(len(column), np.nan if self.kind == "numbers" else np.datetime64("NaT", "us"))
        raise InputError(
            f"Column {quote(name)} holds {came}, but the model was fitted on {self.kind}. Convert the column to "
            f"{self.kind}.",
            column=name,
        )

    def _numbers(self, text: pl.Series, name: str) -> Vector:
        """Parse text as numbers under this format's decimal mark, with true as 1 and false as 0."""
        lowered = text.str.strip_chars().str.to_lowercase()
        as_digit = lowered.replace_strict({"true": "1", "false": "0"}, default=None)
        return TextColumn(name, as_digit.fill_null(text), self.decimal).numbers().to_numpy()

    def _dates(self, text: pl.Series, name: str) -> Vector:
        return read_dates(cells.without_missing_words(text), Input(column=name), self.day_first).to_numpy()

    def _text(self, column: Vector, name: str) -> pl.Series:
        """Spell a column's categories as they were spelled at fitting, also where a reader made numbers of them."""
        if isinstance(column, pl.Series):
            if (1 - self.none_share) ** len(column) < _CHANCE and column.has_nulls() and "None" not in column:
                raise InputError(
                    f'Column {quote(name)} has missing values and no "None", but "None" was a category in the '
                    "training data. pandas reads that word as missing, so read the file with keep_default_na=False.",
                    column=name,
                )
            return column.replace(self.spellings) if self.spellings else column
        values = pl.Series(column, nan_to_null=True)
        if not values.dtype.is_numeric():
            return values.cast(pl.String)
        distinct = values.drop_nulls().unique()
        spelled = [self.codes.get(number, str(plain(number))) for number in distinct]
        if None in spelled:
            raise InputError(
                f"Column {quote(name)} holds the number {distinct[spelled.index(None)]}, which matches several of the "
                'codes that the model was fitted on, as 1 matches both "01" and "001". Read the column as text.',
                column=name,
            )
        return values.replace_strict(distinct, spelled, default=None, return_dtype=pl.String).cast(pl.String)


def text_format(text: pl.Series) -> ColumnFormat:
    """Return the format of a text column, which records how its numeric codes, such as 02139, are spelled."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    numbers = distinct.str.strip_chars().cast(pl.Float64, strict=False)
    is_number = numbers.is_finite().fill_null(False)
    codes: dict[float, str | None] = {}
    for number, word in zip(numbers.filter(is_number), distinct.filter(is_number), strict=True):
        codes[number] = None if number in codes else word
    # What a number spells by itself need not be kept.
    kept = {number: word for number, word in codes.items() if word != str(plain(number))}
    return ColumnFormat("text", codes=kept)


def learn_format(column: TextColumn, stray_remedy: str = "") -> ColumnFormat:
    """Find out whether a text column holds numbers, dates or text, and how they are written."""
    if column.holds_numbers and not cells.has_codes(column.text):
        numbers = column.numbers(stray_remedy)
        plainly = column.text.cast(pl.Float64, strict=False).fill_nan(None)
        misread = column.mark == "," and plainly.count() == numbers.count() and (plainly != numbers).any()
        return ColumnFormat("numbers", decimal=column.mark, points_between_thousands=misread)
    return dates_or_text(column.text, column.name)


def dates_or_text(text: pl.Series, name: str) -> ColumnFormat:
    """Return the format of dates if all the cells are dates, and otherwise that of text."""
    order = date_order(cells.without_missing_words(text), Input(column=name))
    if order is None:
        return text_format(text)
    return ColumnFormat("dates", day_first=None if order == "either" else order == "day first")
