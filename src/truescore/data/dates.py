"""Dates written as text, in their usual spellings."""

from typing import Any

import polars as pl
from numpy.typing import NDArray

from truescore.errors import InputError, quote

_DAYS = ["%Y-%m-%d", "%d-%b-%y", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%a-%d-%b-%Y", "%A-%B-%d-%Y"]
_DAY_FIRST = ["%d-%m-%y", "%d-%m-%Y"]
_MONTH_FIRST = ["%m-%d-%y", "%m-%d-%Y"]
_CLOCKS = ["", "-%H:%M", "-%H:%M:%S%.f", "-%I:%M-%p", "-%I:%M:%S-%p"]
_ZONE = r"(:\d\d(?:\.\d+)?)\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"


class AmbiguousDates(InputError):
    """Both day-first and month-first readings fit."""


def parse_times(text: pl.Series, name: str) -> NDArray[Any]:
    """Text as something that sorts in time order: numbers or datetimes. Never alphabetical order."""
    numbers = text.str.strip_chars().cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers.to_numpy()
    dates = parse_dates(text, name)
    if dates is None:
        distinct = text.drop_nulls().unique(maintain_order=True)
        readable = _read(distinct, _DAYS + _DAY_FIRST + _MONTH_FIRST).is_not_null()
        example = distinct[0] if readable.all() else distinct.filter(~readable)[0]
        raise InputError(
            f"{name} has {quote(example)}, which is not a date like the others. "
            "Write dates as 2024-12-31, or give numbers in time order."
        )
    return dates.to_numpy()


def parse_dates(text: pl.Series, name: str) -> pl.Series | None:
    """The column as datetimes, or None if it does not hold dates."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    if distinct.is_empty() or not distinct.head(20).str.contains(r"\d{4}|\d[-/. ]\w+[-/. ]\d").all():
        return None
    readings = [_read(distinct, _DAYS + order) for order in (_DAY_FIRST, _MONTH_FIRST)]
    fitting = [reading for reading in readings if not reading.has_nulls()]
    if len(fitting) == 2 and not fitting[0].equals(fitting[1]):
        example = distinct.filter(fitting[0] != fitting[1])[0]
        raise AmbiguousDates(
            f"{name} has ambiguous dates such as {quote(example)}: the day or the month could come first. "
            "Write them year first, as 2024-12-31."
        )
    return text.replace_strict(distinct, fitting[0], default=None) if fitting else None


def _read(text: pl.Series, days: list[str]) -> pl.Series:
    text = text.str.strip_chars()
    zone = text.str.extract(_ZONE, 2).str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False).fill_null(0)
    minutes = zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100)
    plain = (
        text.str.replace(_ZONE, "${1}")
        .str.replace(r"(\d)T(\d)", "${1} ${2}")
        .str.replace(r"(\d)(?:st|nd|rd|th)\b", "${1}")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)\b", "${1}-${2}-${3}")
        .str.replace(r"^(\d{4})[-/](\d\d?)$", "${1}-${2}-01")
        .str.replace(r"^(\d\d?|[A-Za-z]{3,9})[-/ ](\d{4})$", "1-${1}-${2}")
        .str.replace(r"^(\d+)\.\s?(\d+)\.\s?(\d+)\.?", "${1}-${2}-${3}")
        .str.replace_all(r"[\s,/년월일-]+", "-")
        .str.strip_chars_end("-")
    )
    # A month alone, "03/2024", became "1-03-2024" above; year first leaves it one reading.
    month_only = text.str.contains(r"^\d\d?[-/ ]\d{4}$")
    plain = plain.str.replace(r"^1-(\d+)-(\d{4})$", "${2}-${1}-01").zip_with(month_only, plain)
    result = pl.Series([None] * len(text), dtype=pl.Datetime("us"))
    for day in days:
        for clock in _CLOCKS:
            if not result.has_nulls():
                break
            parsed = plain.str.to_datetime(day + clock, strict=False, time_unit="us")
            # "%Y" also accepts a year of two digits, which would turn 03/04/21 into the year 3.
            result = result.fill_null(parsed.set(parsed.dt.year().fill_null(0) < 1000, None))
    return (result.cast(pl.Int64) - minutes * 60_000_000).cast(pl.Datetime("us"))
