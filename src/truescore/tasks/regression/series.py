"""Whether a column says which series a row belongs to, or when it was observed. Both are known when predicting."""

import numpy as np
import polars as pl

from truescore.data import names
from truescore.data.arrays import Codes, Floats, Vector, missing
from truescore.data.identifiers import is_years
from truescore.selection.screening.columns import (
    is_dates,
    level_codes,
    may_name_series,
    shares_below,
)

# A level needs a few rows to show a series' spread.
_FEWEST_ROWS_EACH = 3
# Whole numbers that rise with the target more closely than this measure something. Codes are in no such order.
_ORDERED = 0.9
# Bands of the target meet: the gap between two is about that between neighbouring values within one.
_MEETING = 3


def names_series(name: str, column: Vector, truth: Floats) -> bool:
    """Say whether a column names each row's series, such as a store, country or ticker.

    A series fixes the target's level. So does a band of the target, which is a leak and does not count.
    """
    if not may_name_series(name, column):
        return False
    codes = level_codes(column)
    levels = len(np.unique(codes))
    if names.like_entity(name):
        return not _cuts_into_bands(codes, truth)
    if len(codes) < _FEWEST_ROWS_EACH * levels or _is_constant_within(codes, truth):
        return False
    if not isinstance(column, pl.Series):
        known = ~missing(column)
        if abs(np.corrcoef(shares_below(column[known]), shares_below(truth[known]))[0, 1]) > _ORDERED:
            return False
    return not _cuts_into_bands(codes, truth)


def is_calendar(name: str, column: Vector) -> bool:
    """Say whether a column is a date or time that every row has.

    One that only some rows have, such as a cancellation's, can be a leak.
    """
    if missing(column).any() or names.like_outcome(name):
        return False
    return is_dates(column) or is_years(name, column) or names.like_calendar(name) or name.lower() in ("t", "time")


def _target_ranges(codes: Codes, truth: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each level's lowest target, highest target and number of distinct ones, ordered by the lowest."""
    table = pl.DataFrame({"level": codes, "y": truth}).filter(pl.col("level") > 0)
    y = pl.col("y")
    ranges = table.group_by("level").agg(low=y.min(), high=y.max(), size=y.n_unique()).sort("low", "high")
    return ranges["low"].to_numpy(), ranges["high"].to_numpy(), ranges["size"].to_numpy()


def _is_constant_within(codes: Codes, truth: Floats) -> bool:
    """Say whether over 90% of a column's levels each have a single value of the target."""
    low, high, _ = _target_ranges(codes, truth)
    return bool(np.mean(low == high) > 0.9)


def _cuts_into_bands(codes: Codes, truth: Floats) -> bool:
    """Say whether a column's levels cut the target into ranges that meet and do not overlap."""
    low, high, size = _target_ranges(codes, truth)
    gaps = low[1:] - high[:-1]
    spread = size > 1
    if not len(gaps) or not spread.any() or (gaps < 0).any():
        return False
    spacing = (high - low)[spread] / (size[spread] - 1)
    return bool(np.median(gaps) <= _MEETING * np.median(spacing))
