"""Columns that are made from values of the target which are still unknown at a cut-off."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress, product
from typing import Any

import numpy as np

from truescore.analysis.findings import Finding
from truescore.analysis.gate import LEAK
from truescore.data.arrays import Floats, Mask, Rows, Vector
from truescore.errors import listing, plural, quote
from truescore.selection.backtest.windows import Backtest
from truescore.selection.cross_validation import sample_of

# Columns are compared with the target up to this many steps beyond the horizon, on a sample of the rows.
_STEPS_BEYOND = 60
_SAMPLE = 2000
_SAMPLE_FOR_WINDOWS = 200
# A pattern must show in this many rows.
_FEWEST_ROWS = 10
# A copy may differ from its lag in this share of the rows, as where outliers were replaced. Every lag that is known
# at the cut-off must then differ this many times as often.
_EDITED = 0.1
_CLEARLY_MORE = 5
# Recent values explain a column if they leave this share of the squared error that the older values leave.
_UNEXPLAINED = 1e-4
# Numbers agree to this share of their size, which allows for single precision.
_PRECISION = 1e-6
# A rolling median is left out: it often equals that of an older window with the same middle.
_WINDOW_SUMMARIES = (np.max, np.min, np.std, lambda values, axis: np.std(values, axis, ddof=1))


@dataclass(frozen=True, eq=False)
class RecentPast:
    """A sample of rows, and the target's values 0, 1, 2 and more steps before each, as the columns of `lags`.

    `leads` holds the values 1, 2 and more steps after each row, and NaN beyond the end of its series.
    """

    rows: Rows
    lags: Floats
    leads: Floats
    horizon: int

    @staticmethod
    def of(backtest: Backtest) -> "RecentPast | None":
        """Sample the rows that have a long past, or return None if the series are too short for any check."""
        panel = backtest.panel
        horizon = backtest.horizon
        for depth in range(horizon + _STEPS_BEYOND, horizon - 1, -1):
            is_deep = panel.ages >= depth
            if np.count_nonzero(is_deep) >= max(2 * depth + _FEWEST_ROWS, len(is_deep) / 4 if depth > horizon else 0):
                rows = sample_of(np.flatnonzero(is_deep), max(_SAMPLE, 3 * depth))
                earlier = panel.rows_at(rows[:, None], panel.ages[rows, None] - np.arange(depth + 1))
                later = panel.ages[rows, None] + np.arange(1, depth + 1)
                last = np.bincount(panel.codes)[panel.codes[rows, None]] - 1
                leads = np.where(
                    later <= last, backtest.truth[panel.rows_at(rows[:, None], later.clip(0, last))], np.nan
                )
                return RecentPast(rows, backtest.truth[earlier], leads, horizon)
        return None

    def copied_lag(self, values: Floats) -> int | None:
        """Return how many steps back the column copies the target from, if under the horizon. Later is negative."""
        is_known = np.isfinite(values)
        targets = np.hstack([self.lags[is_known], self.leads[is_known]])
        steps = [*range(self.lags.shape[1]), *range(-1, -self.leads.shape[1] - 1, -1)]
        misses = np.count_nonzero(~_agree(values[is_known, None], targets), axis=0)
        best = int(misses.argmin())
        older_misses = misses[self.horizon : self.lags.shape[1]].min()
        is_copy = misses[best] <= _EDITED * np.count_nonzero(is_known)
        return steps[best] if is_copy and older_misses >= max(_CLEARLY_MORE * misses[best], _FEWEST_ROWS) else None

    def weighted_sums(self, table: Floats) -> Mask:
        """Say of each column whether it is a weighted sum of the target's values, or logs, that needs recent values.

        Rolling means and differences are such sums. A column that the row's own target explains alone is left to the
        usual check for leaks, since it may be an honest cause of the target.
        """
        least = self.lags.min()
        scales = [
            self.lags,
            *([np.log1p(self.lags)] if least >= 0 else []),
            *([np.log(self.lags)] if least > 0 else []),
        ]
        are_sums = np.zeros(table.shape[1], bool)
        for columns, is_known in self._by_known_rows(table):
            values = table[is_known][:, columns]
            known_lags = [scale[is_known] for scale in scales]
            left_by_older = np.min([_unexplained(lags[:, self.horizon :], values) for lags in known_lags], axis=0)
            left_by_all = np.min([_unexplained(lags, values) for lags in known_lags], axis=0)
            left_by_own_row = np.min([_unexplained(lags[:, :1], values) for lags in known_lags], axis=0)
            bar = _UNEXPLAINED * left_by_older
            are_sums[columns] = (left_by_older > _rounding(values)) & (left_by_all < bar) & (left_by_own_row > bar)
        return are_sums

    def older_sums(self, table: Floats) -> Mask:
        """Say of each column whether it is a weighted sum of values that are at least a horizon old."""
        are_sums = np.zeros(table.shape[1], bool)
        for columns, is_known in self._by_known_rows(table):
            values = table[is_known][:, columns]
            are_sums[columns] = _unexplained(self.lags[is_known, self.horizon :], values) <= _rounding(values)
        return are_sums

    def _by_known_rows(self, table: Floats) -> Iterator[tuple[list[int], Mask]]:
        """Yield the columns that have values in the same rows, with those rows, if they are enough for a fit."""
        by_rows: dict[bytes, list[int]] = {}
        for column, values in enumerate(table.T):
            by_rows.setdefault(np.isfinite(values).tobytes(), []).append(column)
        for columns in by_rows.values():
            is_known = np.isfinite(table[:, columns[0]])
            if np.count_nonzero(is_known) >= 2 * self.lags.shape[1]:
                yield columns, is_known

    def window_summaries(self, table: Floats) -> Mask:
        """Say of each column whether it is a rolling extreme or deviation that ends 0 or 1 steps back."""
        lags = self.lags[:_SAMPLE_FOR_WINDOWS]
        table = table[:_SAMPLE_FOR_WINDOWS]
        is_known = np.isfinite(table)
        are_summaries = np.zeros(table.shape[1], bool)

        def misses(summaries: Any) -> Rows:
            return np.asarray(np.count_nonzero(is_known & ~_agree(table, summaries[:, None]), axis=0))

        are_older = np.zeros(table.shape[1], bool)
        for stop, summary in product(range(2, lags.shape[1] + 1), _WINDOW_SUMMARIES):
            for start in range(min(self.horizon, 2, stop - 1)):
                are_summaries |= misses(summary(lags[:, start:stop], axis=1)) == 0
            if stop > self.horizon + 1:
                are_older |= misses(summary(lags[:, self.horizon : stop], axis=1)) < _FEWEST_ROWS
        return are_summaries & ~are_older


def _agree(first: Floats, second: Floats) -> Mask:
    return np.asarray(np.abs(first - second) <= _PRECISION * np.abs(second))


def _rounding(values: Floats) -> Floats:
    """Return the squared error that rounding alone could leave in each column."""
    return np.asarray(_PRECISION**2 * np.square(values).sum(axis=0))


def _unexplained(lags: Floats, values: Floats) -> Floats:
    """Return the squared error that least squares on the lags leaves in each column of `values`."""
    lags = lags - lags.mean(axis=0)
    values = values - values.mean(axis=0)
    return np.asarray(np.square(values - lags @ np.linalg.lstsq(lags, values)[0]).sum(axis=0))


def long_lags(columns: Mapping[str, Vector], past: RecentPast) -> list[str]:
    """Name the columns that follow from the target's values at the cut-off, and so cannot leak."""
    varied = _sampled(columns, past)
    if not varied:
        return []
    return list(compress(varied, past.older_sums(np.column_stack(list(varied.values())))))


def _sampled(columns: Mapping[str, Vector], past: RecentPast) -> dict[str, Floats]:
    """Return the sampled rows of each column of numbers that varies enough to show a pattern."""
    numeric = {
        name: column[past.rows].astype(float)
        for name, column in columns.items()
        if isinstance(column, np.ndarray) and column.dtype.kind in "iuf"
    }
    return {name: values for name, values in numeric.items() if _varies(values)}


def short_lags(columns: Mapping[str, Vector], past: RecentPast) -> list[Finding]:
    """Return a finding that names the columns which hold the target from fewer than `horizon` steps back, if any."""
    varied = _sampled(columns, past)
    if not varied:
        return []
    table = np.column_stack(list(varied.values()))
    copied = {name: past.copied_lag(values) for name, values in varied.items()}
    # In a series that only rises, a rolling minimum is an old value.
    are_derived = past.weighted_sums(table) | (past.window_summaries(table) & ~past.older_sums(table))
    # A plain copy of the row's own target is left to the usual check for leaks.
    leaky = [name for name, is_derived in zip(varied, are_derived, strict=True) if copied[name] or is_derived]
    if not leaky:
        return []
    horizon = plural(past.horizon, "step")
    recent = (
        "the target at the row's own time or later"
        if past.horizon == 1
        else f"the target from fewer than {horizon} back"
    )
    seen = f"Columns {listing(leaky)} are made from {recent}"
    if len(leaky) == 1:
        seen = f"Column {quote(leaky[0])} is made from {recent}"
        if lag := copied[leaky[0]]:
            when = f"{plural(abs(lag), 'step')} {'back' if lag > 0 else 'later'}"
            seen = f"Column {quote(leaky[0])} repeats the target from {when}"
    message = (
        f"{seen}, which is not yet known when forecasting {horizon} ahead. The scores are therefore too good. Shift "
        f"the target by at least {horizon} before you make lags and rolling means from it."
    )
    return [Finding(LEAK, message, columns=tuple(leaky))]


def _varies(values: Floats) -> bool:
    """Say whether enough of a column's values differ from its middle value to show a pattern."""
    known = values[np.isfinite(values)]
    return len(known) > _FEWEST_ROWS and int(np.count_nonzero(known != np.median(known))) >= _FEWEST_ROWS
