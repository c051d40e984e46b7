"""Whether a column holds the target's past, which is known when predicting."""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np
import polars as pl

from truescore.checks import names
from truescore.checks.columns import (
    LAYOUT_SAMPLE,
    SAMPLE,
    Columns,
    as_numbers,
    could_be_key,
    is_occasion,
    level_codes,
    rows_of_some_levels,
)
from truescore.checks.skill import close_guess, target_table
from truescore.data.arrays import Codes, Floats, Rows, Vector, missing, take
from truescore.selection.dataset import Dataset

# Up to a month of days, and the seasons of half-hourly, weekly, hourly and daily series.
_LAGS = (*range(1, 32), 48, 52, 168, 364, 365)
# A lag lies this much closer to an earlier target than to its own row's. In a table sorted by target, they tie.
_CLOSER = 0.8
# Standard errors by which it must do so: many lags and orders are tried.
_BEYOND_CHANCE = 3
_FEWEST_PAIRS = 25
_MOST_KEYS, _MOST_CLOCKS = 4, 2


def is_lag(name: str, columns: Columns, dataset: Dataset) -> bool:
    """By its name, by the rows that it follows, or by holding other rows' targets."""
    column = columns[name]
    if names.like_past(name) and not _is_never_wrong(column, dataset):
        return True
    ahead = False
    for rows, series in _sequences({other: values for other, values in columns.items() if other != name}, dataset):
        known = ~missing(take(column, rows))
        rows, series = rows[known], series[known]
        if len(rows) < _FEWEST_PAIRS:
            continue
        target = target_table(dataset, rows)
        predicted = close_guess(take(column, rows), target)
        earlier = _closeness(predicted, target, series)
        later = _closeness(predicted[::-1], target[::-1], series[::-1])
        if earlier < min(later, _CLOSER):
            return True
        ahead |= later < _CLOSER
    return not ahead and _holds_other_targets(column, dataset)


def _is_never_wrong(column: Vector, dataset: Dataset) -> bool:
    """The past is wrong whenever the target changes. A column that sorts the rows by their target is not the past."""
    known = ~missing(column)
    codes, truth = level_codes(column)[known], level_codes(dataset.truth[known])
    if len(np.unique(truth)) < 2:
        return False
    levels = len(np.unique(codes))
    if len(np.unique(codes.astype(np.int64) * (truth.max() + 1) + truth)) > levels:
        return False
    steps = np.diff(truth[np.argsort(codes)])
    if dataset.classes:
        return isinstance(column, pl.Series) or int(np.count_nonzero(steps)) < len(dataset.classes)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _sequences(columns: Columns, dataset: Dataset) -> Iterator[tuple[Rows, Codes]]:
    """Likely orders of the rows, series by series and then in time, each with its rows' series."""
    size = len(dataset.truth)
    clocks: list[Codes] = []
    if dataset.time is not None:
        clocks.append(dataset.time.codes)
    else:
        occasions = (
            column for name, column in columns.items() if is_occasion(name, column) and not names.like_past(name)
        )
        clocks += [np.arange(size, dtype=np.int32), *map(level_codes, islice(occasions, _MOST_CLOCKS))]
    for series, clock in product(_series(columns, dataset), clocks):
        rows = rows_of_some_levels(series)
        if len(rows) > LAYOUT_SAMPLE:
            rows = rows[clock[rows] <= np.partition(clock[rows], LAYOUT_SAMPLE)[LAYOUT_SAMPLE]]
        rows = rows[np.lexsort((clock[rows], series[rows]))][: 2 * SAMPLE]
        yield rows, series[rows]


def _series(columns: Columns, dataset: Dataset) -> Iterator[Codes]:
    if dataset.groups is not None:
        yield dataset.groups.codes
    yield np.zeros(len(dataset.truth), np.int32)
    named_first = sorted(columns, key=lambda name: not (names.like_series(name) or names.like_id(name)))
    keys = (name for name in named_first if could_be_key(columns[name]) and not is_occasion(name, columns[name]))
    yield from (level_codes(columns[name]) for name in islice(keys, _MOST_KEYS))


def _closeness(predicted: Floats, target: Floats, series: Codes) -> float:
    """The least ratio of a column's distance from an earlier target to that from its own, if beyond chance; else 1."""
    own, least = np.abs(predicted - target).sum(axis=1), 1.0
    for lag in _LAGS:
        rows = lag + np.flatnonzero(series[lag:] == series[:-lag])
        if len(rows) < _FEWEST_PAIRS:
            break
        earlier = np.abs(predicted[rows] - target[rows - lag]).sum(axis=1)
        gain = own[rows] - earlier
        if gain.mean() > _BEYOND_CHANCE * gain.std() / np.sqrt(len(rows)):
            least = min(least, earlier.sum() / own[rows].sum())
    return float(least)


def _holds_other_targets(column: Vector, dataset: Dataset) -> bool:
    """Whether most values are the target of another row. That shows a lag in a table whose order is lost."""
    values = as_numbers(column)
    if values is None or dataset.classes:
        return False
    differs = np.isfinite(values) & ~np.isclose(values, dataset.truth, rtol=1e-9, atol=0)
    if differs.mean() < 0.5:
        return False
    targets, supply = np.unique(dataset.truth[differs], return_counts=True)
    held, demand = np.unique(values[differs], return_counts=True)
    if len(targets) < 2:
        return False

    def unmatched(wanted: Floats, slack: float) -> float:
        at = np.searchsorted(targets, wanted - slack).clip(max=len(targets) - 1)
        matched = np.minimum(supply[at], demand)[np.abs(targets[at] - wanted) <= slack]
        return float(1 - matched.sum() / demand.sum())

    # Rounded values match by chance, and as often when moved along by one step of their grid.
    step = np.diff(targets).min()
    return unmatched(held, step / 4) < unmatched(held + step, step / 4) / 2
