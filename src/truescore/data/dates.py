"""Dates written as text, in their usual spellings."""

from typing import Any, Literal

import polars as pl
from numpy.typing import NDArray

from truescore.errors import Input, quote

_DAYS = ["%Y-%m-%d", "%d-%b-%y", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%a-%d-%b-%Y", "%A-%B-%d-%Y"]
_DAY_FIRST = ["%d-%m-%y", "%d-%m-%Y"]
_MONTH_FIRST = ["%m-%d-%y", "%m-%d-%Y"]
_CLOCKS = ["", "-%H:%M", "-%H:%M:%S%.f", "-%I:%M-%p", "-%I:%M:%S-%p"]
_YEAR_THEN_MONTH = r"^(\d{4})[-/](\d\d?)$"
_MONTH_THEN_YEAR = r"^(\d\d?|[A-Za-z]{3,9})[-/ ](\d{4})$"
_QUARTER = r"^\s*(\d{4})[- ]?[Qq]"
_ZONE = r"(:\d\d(?:\.\d+)?)\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"


def parse_times(text: pl.Series, name: Input) -> NDArray[Any]:
    """Parse text as numbers or datetimes, so that it sorts in time order and never alphabetically."""
    numbers = text.str.strip_chars().cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers.to_numpy()
    return read_dates(text, name).to_numpy()


def are_months(text: pl.Series) -> bool:
    """Say whether every cell names a month and no day, as 2024-03 and Mar 2024 do."""
    return text.str.contains(f"{_YEAR_THEN_MONTH}|{_MONTH_THEN_YEAR}").all()


def date_order(text: pl.Series, name: Input) -> Literal["day first", "month first", "either"] | None:
    """Return the order of day and month in a column's dates, or None if it holds none. Refuse ambiguous dates."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    if distinct.is_empty() or not distinct.head(20).str.contains(r"\d{4}|\d[-/. ]\w+[-/. ]\d").all():
        return None
    by_day, by_month = (_parse_dates(distinct, _DAYS + order) for order in (_DAY_FIRST, _MONTH_FIRST))
    if by_day.has_nulls():
        return None if by_month.has_nulls() else "month first"
    if by_month.has_nulls():
        return "day first"
    if not by_day.equals(by_month):
        raise name.error(
            f"{name} has ambiguous dates such as {quote(distinct.filter(by_day != by_month)[0])}: the day or the month "
            "could come first. Write them year first, as 2024-12-31."
        )
    return "either"


def read_dates(text: pl.Series, name: Input, day_first: bool | None = None) -> pl.Series:
    """Parse a column as datetimes. Unless `day_first` is given, the column itself must settle it."""
    # Only here are quarters read, so a feature that holds quarters stays a category.
    for quarter in range(4):
        text = text.str.replace(rf"{_QUARTER}{quarter + 1}\s*$", f"${{1}}-{3 * quarter + 1:02}-01")
    distinct = text.drop_nulls().unique(maintain_order=True)
    if day_first is None:
        order = date_order(distinct, name)
        if order is None:
            # Only to find a value to show: the one that spoils the better reading.
            unread = [_parse_dates(distinct, _DAYS + days).null_count() for days in (_DAY_FIRST, _MONTH_FIRST)]
            order = "day first" if unread[0] <= unread[1] else "month first"
        day_first = order != "month first"
    dates = _parse_dates(distinct, _DAYS + (_DAY_FIRST if day_first else _MONTH_FIRST))
    if dates.has_nulls():
        raise name.error(
            f"{name} has {quote(distinct.filter(dates.is_null())[0])}, which is not a date like the others. "
            "Write dates as 2024-12-31, or give numbers in time order."
        )
    return text.replace_strict(distinct, dates, default=None).cast(dates.dtype)


def _parse_dates(text: pl.Series, days: list[str]) -> pl.Series:
    """Parse each cell in UTC by the first of the formats `days` that fits, with any time of day, or as null."""
    text = text.str.strip_chars()
    zone = text.str.extract(_ZONE, 2).str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False).fill_null(0)
    minutes = zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100)
    plain = (
        text.str.replace(_ZONE, "${1}")
        .str.replace(r"(\d)T(\d)", "${1} ${2}")
        .str.replace(r"(\d)(?:st|nd|rd|th)\b", "${1}")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)\b", "${1}-${2}-${3}")
        .str.replace(_YEAR_THEN_MONTH, "${1}-${2}-01")
        .str.replace(_MONTH_THEN_YEAR, "1-${1}-${2}")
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
            result = result.fill_null(parsed.zip_with(parsed.dt.year().fill_null(0) >= 1000, result))
    return (result.cast(pl.Int64) - minutes * 60_000_000).cast(pl.Datetime("us"))
