"""Series on one calendar of evenly spaced time steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from truescore.data.arrays import Array, Categorical, Floats, Rows
from truescore.data.labels import plain
from truescore.errors import InputError, arg, quote
from truescore.io.horizons import on_an_even_scale

# A gap may be this share of a step off, as months in rounded years and days across a change of clocks are.
_SLACK = 0.15
_DAY = np.timedelta64(1, "D")
_SHORTEST_MONTH = 28 * _DAY


@dataclass(frozen=True, eq=False)
class Panel:
    """Each row's series and time. `series` is None for a lone series."""

    series: Categorical | None
    time: Categorical

    @cached_property
    def codes(self) -> Rows:
        """Each row's series, as a number from 0."""
        return (self.series.codes if self.series else np.zeros(len(self.time.codes))).astype(np.int64)

    @cached_property
    def order(self) -> Rows:
        """The rows by series, and within a series by time."""
        return np.lexsort((self.time.codes, self.codes))

    @cached_property
    def starts(self) -> Rows:
        """For each series, the place in `order` of its first row."""
        sizes = np.bincount(self.codes)
        return np.asarray(np.cumsum(sizes) - sizes)

    @cached_property
    def ages(self) -> Rows:
        """For each row, how many earlier rows its series has."""
        ages = np.empty(len(self.order), np.int64)
        ages[self.order] = np.arange(len(ages))
        return np.asarray(ages - self.starts[self.codes])

    def rows_at(self, rows: Rows, ages: Rows) -> Rows:
        """Return the rows that have these ages in the series of `rows`."""
        return np.asarray(self.order[self.starts[self.codes[rows]] + ages])

    def subject(self, row: int) -> str:
        """Name a row's series, to open a sentence."""
        return f"Series {quote(plain(self.series.values[self.codes[row]]))}" if self.series else "The series"

    def when(self, code: int) -> str:
        """Write the time that has this code."""
        return _written(self.time.values[code])

    def check_even(self) -> None:
        """Refuse repeated times, gaps and uneven steps. After that, a row's code in `time` counts time steps."""
        is_pair = np.diff(self.codes[self.order]) == 0
        earlier = self.order[:-1][is_pair]
        later = self.order[1:][is_pair]
        ticks = _ticks(self.time.values)
        gaps = ticks[self.time.codes[later]] - ticks[self.time.codes[earlier]]
        if not gaps.all():
            raise self._repeated(int(earlier[np.argmin(gaps)]))
        if not len(gaps):
            return
        step = np.quantile(gaps, 0.25, method="lower")
        for pair in np.flatnonzero(np.abs(gaps / step - 1) > _SLACK)[:1]:
            raise self._uneven(int(earlier[pair]), int(later[pair]), gaps[pair] / step)
        steps = np.diff(ticks) / step
        for code in np.flatnonzero(np.abs(steps - 1) > _SLACK)[:1]:
            row = int(np.argmax(self.time.codes == code + 1))
            raise InputError(
                f"{self.subject(row)} has a row at {self.when(code + 1)}, which is not one time step after the "
                f"table's previous time, {self.when(code)}. All series must share one calendar. Move their times "
                "to the same steps, such as the first day of each week, or back-test them separately.",
                argument="time",
            )

    def _repeated(self, row: int) -> InputError:
        """Return the error for a row whose series has another row at the same time."""
        remedy = f"If the table holds several series, name their column as {arg('series')}."
        if self.series:
            remedy = f"If further columns tell the series apart, join them into one column for {arg('series')}."
        return InputError(
            f"{self.subject(row)} has several rows at {self.when(self.time.codes[row])}. A back-test needs one row for "
            f"each series and time. {remedy} Otherwise add up or remove the repeated rows.",
            argument="series",
        )

    def _uneven(self, earlier: int, later: int, steps: float) -> InputError:
        """Return the error for two neighbouring rows of a series that lie so many `steps` apart, instead of one."""
        first, second = (self.time.codes[row] for row in (earlier, later))
        numbering = f"number the time steps 1, 2, 3 and give those numbers as {arg('time')}"
        if steps < 2 - 2 * _SLACK:
            return InputError(
                f"{self.subject(earlier)} has rows at {self.when(first)} and {self.when(second)}, which are not one "
                f"usual time step apart. A back-test needs even steps. Resample the series, or {numbering}.",
                argument="time",
            )
        return InputError(
            f"{self.subject(earlier)} has a gap: it has no row at {_next_time(self.time.values, first)}, between "
            f"{self.when(first)} and {self.when(second)}. Add the missing rows, with a target of 0 if nothing happened "
            f"then, or leave out the rows before the gap. If the calendar skips that time, as for a holiday, "
            f"{numbering}.",
            argument="time",
        )


def _ticks(times: Array) -> Floats:
    """Number the sorted, distinct times on a scale on which even steps are equally long."""
    column = pl.Series(times.astype("datetime64[us]") if times.dtype.kind == "M" else times)
    ticks = on_an_even_scale(column).to_physical()
    return np.asarray((ticks - ticks[0]).to_numpy(), float)


def _next_time(times: Array, code: int) -> str:
    """Write the time that lies one step after the time with this code, whether or not the table has it."""
    gaps = np.diff(times)
    step = np.sort(gaps)[len(gaps) // 4]
    if gaps[code] < 1.5 * step:
        return _written(times[code + 1])
    if times.dtype.kind == "M" and step >= _SHORTEST_MONTH and (gaps % (7 * _DAY)).any():
        return str(times[code].astype("datetime64[M]") + round(step / _DAY / 30.4))
    if times.dtype.kind == "M" and step == _DAY and np.is_busday(times.astype("datetime64[D]")).all():
        return str(np.busday_offset(times[code].astype("datetime64[D]"), 1))
    return _written(times[code] + step)


def _written(time: np.generic) -> str:
    """Write a time for a message: a date without its midnight, and a number without noise in its last digits."""
    if isinstance(time, np.datetime64):
        return str(time.astype("datetime64[s]")).replace("T", " ").removesuffix(" 00:00:00")
    return f"{plain(time):.15g}" if float(time.item()).is_integer() else f"{plain(time):.8g}"
