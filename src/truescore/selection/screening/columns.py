"""What the checks of a feature table share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.data import names
from truescore.data.arrays import Codes, Floats, Rows, Vector, factorize
from truescore.data.identifiers import could_be_key, is_years

Columns = Mapping[str, Vector]
SAMPLE = 2000
MOST_COLUMNS = 200
# This many rows are enough to see how a table is laid out, whatever its size.
LAYOUT_SAMPLE = 10 * SAMPLE


def level_codes(column: Vector) -> Codes:
    """Return a code from 1 up for each row's value, and 0 for a missing value."""
    return factorize(column).codes + np.int32(1)


def shares_below(values: NDArray[Any]) -> Floats:
    """Return each value's rank from 0 to 1: the share of values below it, with equal ones counted as half."""
    codes = factorize(values).codes
    sizes = np.bincount(codes)
    return np.asarray((np.cumsum(sizes) - sizes / 2)[codes] / len(values))


def is_dates(column: Vector) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind == "M"


def as_numbers(column: Vector) -> Floats | None:
    """Return a column as floats, or None if it holds text or dates."""
    if isinstance(column, pl.Series) or is_dates(column):
        return None
    return np.asarray(column, float)


def is_occasion(name: str, column: Vector) -> bool:
    """Say whether a column tells when a row was observed: it holds dates or years, or is named like a time."""
    return is_dates(column) or names.like_occasion(name) or is_years(name, column)


def rows_of_some_levels(codes: Codes) -> Rows:
    """Return all the rows of some evenly spread levels: about LAYOUT_SAMPLE rows, and two levels at least."""
    levels = int(codes.max()) + 1
    step = max(min(len(codes) // LAYOUT_SAMPLE, levels // 2), 1)
    # The last entry is for missing values, whose code is -1.
    chosen = np.append(np.arange(levels) % step == 0, False)
    return np.flatnonzero(chosen[codes])


def may_name_series(name: str, column: Vector) -> bool:
    """Say whether a column could name each row's series: a possible key that is not named like a band or outcome."""
    return could_be_key(column) and not names.like_band(name) and not names.like_outcome(name)
