"""The rolling windows of a back-test, and what each series' history says at each cut-off.

Cut-offs lie a whole number of horizons before the last time, also those on which a search tunes. So every row has one
cut-off, and with it one horizon, one baseline and one scale, whichever split tests the row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from truescore.data.arrays import Categorical, Floats, Rows
from truescore.data.backtest_rows import BacktestRows
from truescore.data.labels import plain
from truescore.errors import InputError, arg, listing, plural
from truescore.fitting.splits import Split, Splits
from truescore.selection.backtest.panel import Panel

# By default the windows cover this many time steps, and are at least this many, unless that takes half the history.
_USUAL_STEPS = 24
_USUAL_WINDOWS = 5
# A change below this share of a series' level is rounding.
_ROUNDING = 1e-12


def usual_windows(steps: int, horizon: int, season: int | None) -> int:
    """Return the default number of windows for a table of so many time `steps`."""
    room = min(steps // 2, steps - (season or 1) - 1) // horizon
    return max(min(max(ceil(_USUAL_STEPS / horizon), _USUAL_WINDOWS), room), 1)


@dataclass(frozen=True, eq=False)
class Backtest:
    """A back-test's series and settings. Times are counted in steps, from 0 for the table's first."""

    panel: Panel
    truth: Floats
    horizon: int
    windows: int
    season: int | None
    # The user's baseline, which is NaN where it is missing, and its column's name.
    given_baseline: Floats | None = None
    baseline_column: str | None = None
    series_column: str | None = None

    @property
    def _period(self) -> int:
        """The distance in steps between the values whose differences make the scale."""
        return self.season or 1

    @property
    def _last_step(self) -> int:
        return len(self.panel.time.values) - 1

    @property
    def cutoffs(self) -> range:
        """The last training step of each window, in order."""
        return range(self._last_step - self.windows * self.horizon, self._last_step, self.horizon)

    @cached_property
    def horizons(self) -> Rows:
        """For each row, how many steps after its cut-off it lies."""
        return np.asarray(self.horizon - (self._last_step - self.panel.time.codes.astype(np.int64)) % self.horizon)

    @cached_property
    def _row_cutoffs(self) -> Rows:
        """Each row's cut-off, which is below 0 for the first few rows."""
        return np.asarray(self.panel.time.codes - self.horizons)

    @property
    def cutoff_times(self) -> Categorical:
        """The time of each row's cut-off."""
        return Categorical(self._row_cutoffs.clip(0).astype(np.int32), self.panel.time.values)

    @cached_property
    def _histories(self) -> Rows:
        """For each row, how many rows its series has up to the cut-off."""
        return np.asarray((self.panel.ages - self.horizons + 1).clip(0))

    @cached_property
    def tested(self) -> Rows:
        """The rows that some window tests."""
        return np.flatnonzero(self._row_cutoffs >= self.cutoffs[0])

    @cached_property
    def baseline(self) -> Floats:
        """Each row's baseline: the user's, or the latest value at the cut-off that is whole seasons before the row."""
        if self.given_baseline is not None:
            return self.given_baseline
        ages = self.panel.ages + (-self.horizons // self._period) * self._period
        earlier = self.panel.rows_at(np.arange(len(ages)), ages.clip(0))
        return np.where(ages >= 0, self.truth[earlier], np.nan)

    @property
    def baseline_name(self) -> str:
        """The baseline, as sentences name it."""
        if self.given_baseline is not None:
            return f"the baseline {self.baseline_column}" if self.baseline_column else "the baseline"
        return "the seasonal naive forecast" if self._period > 1 else "the naive forecast"

    @cached_property
    def rows(self) -> BacktestRows:
        """Each row's scale and cell."""
        cells = self.panel.codes * (self._last_step + self.horizon + 1) + self._row_cutoffs + self.horizon
        return BacktestRows(self._scales(), cells, self.baseline_name)

    def _scales(self) -> Floats:
        """Return each row's mean absolute seasonal difference up to its cut-off, or 0 if there is none."""
        panel = self.panel
        every_row = np.arange(len(self.truth))
        changes = np.abs(self.truth - self.truth[panel.rows_at(every_row, (panel.ages - self._period).clip(0))])
        changes[(panel.ages < self._period) | (changes <= _ROUNDING * np.abs(self.truth))] = 0
        # Each series is summed alone, so that a large series leaves no rounding error in a small one.
        totals = np.concatenate([part.cumsum() for part in np.split(changes[panel.order], panel.starts[1:])])
        # Rows that are only ever trained on take the earliest scale in use, since their own rest on too few steps.
        earliest = min(self.tuning_cutoffs(self.cutoffs[0]), default=self.cutoffs[0])
        histories = (panel.ages - self.horizons + 1 + (earliest - self._row_cutoffs).clip(0)).clip(0)
        histories = np.minimum(histories, np.bincount(panel.codes)[panel.codes])
        sums = totals[panel.starts[panel.codes] + (histories - 1).clip(0)]
        return np.asarray(sums / (histories - self._period).clip(1))

    def check(self) -> None:
        """Refuse a tested series with too little history, and a tested row with no baseline."""
        panel = self.panel
        needed = self._period + 1
        why = f"{plural(needed, 'time step')} up to the cut-off, for its baseline and the scale of its errors"
        if self.cutoffs[0] < 0:
            raise InputError(
                f"{panel.subject(0)} has too little history. The table has {plural(self._last_step + 1, 'time step')} "
                f"from {panel.when(0)}, and {plural(self.windows, 'window')} of {plural(self.horizon, 'step')} would "
                f"leave nothing to train on. {self._fewer_windows(0)}.",
                argument="windows",
            )
        if len(short := self.tested[self._histories[self.tested] < needed]):
            first_steps = panel.time.codes[short] - panel.ages[short]
            row = int(short[np.lexsort((panel.ages[short], -first_steps))[0]])
            count = len(np.unique(panel.codes[short])) - 1
            others = f" So {'has' if count == 1 else 'have'} {plural(count, 'other series', 'other series')}."
            raise InputError(
                f"{panel.subject(row)} has too little history.{others if count else ''} Its first row is at "
                f"{panel.when(first_steps.max())}, which gives it {plural(self._histories[row], 'time step')} up to "
                f"the cut-off at {panel.when(self._row_cutoffs[row])}. A tested series needs {why}. "
                f"{self._fewer_windows(int(first_steps.max()))}"
                f"{', or leave out the short series' if panel.series else ''}.",
                argument="windows",
            )
        for row in self.tested[~np.isfinite(self.baseline[self.tested])][:1]:
            raise InputError(
                f"{panel.subject(row)} has no value in {arg('baseline')} at {panel.when(panel.time.codes[row])}, which "
                f"is tested. Fill in the baseline for every time after {panel.when(self.cutoffs[0])}, or leave "
                f"{arg('baseline')} out to compare with a naive forecast.",
                argument="baseline",
            )

    def _fewer_windows(self, first_step: int) -> str:
        """Say how a series that starts at this step could be tested."""
        if (most := (self._last_step - first_step - self._period) // self.horizon) > 0:
            return f"Set {arg('windows')} to {most:,}{' or fewer' if most > 1 else ''}"
        shorter = f"{arg('horizon')} or {arg('season')}" if self.season else arg("horizon")
        return f"Add earlier rows or use a shorter {shorter}"

    def split_at(self, cutoff: int) -> Split:
        """Return the split that trains up to this step, and tests those rows of the next window that have a history."""
        is_testable = (self._row_cutoffs == cutoff) & (self._histories > self._period)
        return Split(len(self.truth), np.flatnonzero(is_testable), np.flatnonzero(self.panel.time.codes <= cutoff))

    def splits(self) -> Splits:
        """Return a split for each window, and their description."""
        first, last = (self.panel.when(cutoff) for cutoff in (self.cutoffs[0], self.cutoffs[-1]))
        where = f"{self.windows:,} cut-offs from {first} to {last}" if self.windows > 1 else f"one cut-off, {last}"
        what = f"{len(self.panel.starts):,} series" if self.panel.series else "one series"
        steps = "time step" if self.horizon == 1 else f"{self.horizon:,} time steps"
        description = (
            f"Back-tested {what} at {where}. Each fit trains on all rows up to its cut-off, and forecasts the next "
            f"{steps}."
        )
        return Splits(list(map(self.split_at, self.cutoffs)), description)

    def tuning_cutoffs(self, cutoff: int) -> range:
        """Return the cut-offs of the windows that choose the settings for a window, all of which end by its `cutoff`.

        They are as many as `windows`, but beyond the first they leave at least half of the steps for training.
        """
        count = min(self.windows, max((cutoff + 1) // 2 // self.horizon, 1), (cutoff - self._period) // self.horizon)
        return range(cutoff - count * self.horizon, cutoff, self.horizon)

    def notes(self) -> Iterator[str]:
        """Yield notes on the baseline, and on series that have no scale or that end early."""
        panel = self.panel
        if self.given_baseline is None:
            source = "last value at the cut-off"
            if self._period > 1:
                source = f"last {self._period:,} values up to the cut-off, repeated"
            hint = "" if self.season else f" If the series have a season, set {arg('season')} for a harder baseline."
            yield f"The baseline is {self.baseline_name}: each series' {source}.{hint}"
        if len(unscaled := self.tested[self.rows.scales[self.tested] == 0]):
            change = "from one season to the next " if self._period > 1 else ""
            yield (
                f"MASE leaves out {len(unscaled):,} of {plural(len(self.tested), 'forecast')}, because their series "
                f"never changed {change}before the cut-off{self._named(unscaled)}. The other metrics include them."
            )
        last_rows = panel.order[np.append(panel.starts[1:], len(panel.order)) - 1]
        if len(ended := last_rows[panel.time.codes[last_rows] < self._last_step]):
            yield (
                f"{len(ended):,} of the series {'ends' if len(ended) == 1 else 'end'} before "
                f"{panel.when(self._last_step)}{self._named(ended)}. A series is tested only while it has rows."
            )

    def _named(self, rows: Rows) -> str:
        """List the first few series of these rows in brackets, or return "" for a lone series."""
        series = self.panel.series
        return f" ({listing(map(plain, series.take(rows).values), 3)})" if series else ""
