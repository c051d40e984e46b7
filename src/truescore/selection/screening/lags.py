"""Whether a column holds the target's past, which is known when predicting."""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from truescore.data import names
from truescore.data.arrays import Codes, Floats, Rows, missing, take
from truescore.data.identifiers import could_be_key
from truescore.data.rows import RowFacts
from truescore.selection.screening.columns import (
    LAYOUT_SAMPLE,
    SAMPLE,
    Columns,
    is_occasion,
    level_codes,
    rows_of_some_levels,
)
from truescore.selection.screening.target import Target

# The lags cover a month of days, and the seasons of half-hourly, weekly, hourly and daily series.
_LAGS = (*range(1, 32), 48, 52, 168, 364, 365)
# A lag lies this much closer to an earlier target than to its own row's. In a table sorted by target, they tie.
_CLOSER = 0.8
# A lag must be closer by this many standard errors, since many lags and orders are tried.
_BEYOND_CHANCE = 3
_FEWEST_PAIRS = 25
_MOST_KEYS = 4
_MOST_CLOCKS = 2


def is_lag(name: str, columns: Columns, target: Target, facts: RowFacts) -> bool:
    """Say whether a column holds earlier values of the target.

    That shows in its name, in its following the targets of earlier rows, or in its holding other rows' targets.
    """
    column = columns[name]
    if names.like_past(name) and not target.is_sorted_by(column):
        return True
    ahead = False
    others = {other: values for other, values in columns.items() if other != name}
    for rows, series in _likely_orders(others, facts, len(column)):
        known = ~missing(take(column, rows))
        rows = rows[known]
        series = series[known]
        if len(rows) < _FEWEST_PAIRS:
            continue
        part = target.take(rows)
        predicted = part.close_guess(take(column, rows))
        earlier = _lag_distance_ratio(predicted, part.table, series)
        later = _lag_distance_ratio(predicted[::-1], part.table[::-1], series[::-1])
        if earlier < min(later, _CLOSER):
            return True
        ahead |= later < _CLOSER
    return not ahead and target.holds_other_targets(column)


def _likely_orders(columns: Columns, facts: RowFacts, size: int) -> Iterator[tuple[Rows, Codes]]:
    """Yield likely orders of a sample of the rows, by series and then by time, each with its rows' series codes."""
    clocks: list[Codes] = []
    if facts.time is not None:
        clocks.append(facts.time.codes)
    else:
        occasions = (
            column for name, column in columns.items() if is_occasion(name, column) and not names.like_past(name)
        )
        clocks += [np.arange(size, dtype=np.int32), *map(level_codes, islice(occasions, _MOST_CLOCKS))]
    for series, clock in product(_likely_series(columns, facts, size), clocks):
        rows = rows_of_some_levels(series)
        if len(rows) > LAYOUT_SAMPLE:
            rows = rows[clock[rows] <= np.partition(clock[rows], LAYOUT_SAMPLE)[LAYOUT_SAMPLE]]
        rows = rows[np.lexsort((clock[rows], series[rows]))][: 2 * SAMPLE]
        yield rows, series[rows]


def _likely_series(columns: Columns, facts: RowFacts, size: int) -> Iterator[Codes]:
    """Yield likely divisions of the rows into series, as codes: the groups, one single series, and key columns."""
    if facts.groups is not None:
        yield facts.groups.codes
    yield np.zeros(size, np.int32)
    named_first = sorted(columns, key=lambda name: not (names.like_series(name) or names.like_id(name)))
    keys = (name for name in named_first if could_be_key(columns[name]) and not is_occasion(name, columns[name]))
    yield from (level_codes(columns[name]) for name in islice(keys, _MOST_KEYS))


def _lag_distance_ratio(predicted: Floats, target: Floats, series: Codes) -> float:
    """Return the least ratio, over the lags, of a guess's distance from an earlier row's target to that from its own.

    It is 1 where no lag is closer beyond chance.
    """
    distances = np.abs(predicted - target).sum(axis=1)
    least = 1.0
    for lag in _LAGS:
        rows = lag + np.flatnonzero(series[lag:] == series[:-lag])
        if len(rows) < _FEWEST_PAIRS:
            break
        earlier = np.abs(predicted[rows] - target[rows - lag]).sum(axis=1)
        gain = distances[rows] - earlier
        if gain.mean() > _BEYOND_CHANCE * gain.std() / np.sqrt(len(rows)):
            least = min(least, earlier.sum() / distances[rows].sum())
    return float(least)
