"""Calendar periods, such as months: which period a date lies in, and what that period is called."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, TypeAlias

import polars as pl

from truescore.errors import check_choice

Every: TypeAlias = Literal["day", "week", "month", "quarter", "year"]


@dataclass(frozen=True)
class Calendar:
    """One way to cut time into periods."""

    unit: str
    periods_a_year: int
    # This is the period's length as polars writes it.
    length: str
    name_format: str

    def starts(self, days: pl.Series) -> pl.Series:
        """Return the first day of each date's period. Weeks start on Monday."""
        return days.dt.truncate(self.length)

    def name(self, start: date) -> str:
        """Return a period's name, such as "2024-07", "2024-W27" or "2024-Q3". Names sort in time order."""
        week = start.isocalendar()
        return self.name_format.format(start=start, week=week, quarter=(start.month + 2) // 3)


_CALENDARS = {
    calendar.unit: calendar
    for calendar in (
        Calendar("day", 365, "1d", "{start}"),
        Calendar("week", 52, "1w", "{week.year}-W{week.week:02}"),
        Calendar("month", 12, "1mo", "{start.year}-{start.month:02}"),
        Calendar("quarter", 4, "1q", "{start.year}-Q{quarter}"),
        Calendar("year", 1, "1y", "{start.year}"),
    )
}


def calendar_of(every: str) -> Calendar:
    """Return the calendar whose periods have this name, and refuse any other name."""
    check_choice("every", every, _CALENDARS)
    return _CALENDARS[every]
