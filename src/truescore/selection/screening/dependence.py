"""Rows that are not independent because they are close in time, or copied."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.data.arrays import Array, Categorical, Codes, Vector, factorize, missing
from truescore.selection.screening.columns import Columns, is_dates
from truescore.selection.screening.target import Target

# A column orders the rows only with this many distinct dates, and at most this share missing.
_FEWEST_DATES = 20
_MOST_MISSING = 0.05
# Neighbours' likeness must matter, and be this many standard errors, since each date column is tried.
_ALIKE = 0.1
_BEYOND_CHANCE = 4
# Fewer copies than this share, or this number, hardly move a score.
_COPIED_SHARE = 0.02
_FEWEST_COPIES = 5


def _ordering_dates(columns: Columns) -> Iterator[tuple[str, Categorical]]:
    """Yield the name and coded dates of each column that has enough dates to put the rows in order."""
    for name, column in columns.items():
        if is_dates(column) and missing(column).mean() <= _MOST_MISSING:
            coded = factorize(column)
            if len(coded.values) >= _FEWEST_DATES:
                yield name, coded


def can_find_drift(columns: Columns) -> bool:
    """Say whether a table has a column of dates along which a drift could show."""
    return any(_ordering_dates(columns))


def can_find_copies(columns: int, rows: int) -> bool:
    """Say whether a table has enough columns and rows to tell copies of rows from chance."""
    return columns >= 2 and rows > _FEWEST_COPIES


def time_column(columns: Columns, target: Target) -> tuple[str, Categorical, float] | None:
    """Find the date column along which neighbouring rows' targets are most alike, beyond chance.

    Return its name, its coded dates and that likeness, or None if there is no such column.
    """
    drifting = []
    rows = len(target.truth)
    for name, coded in _ordering_dates(columns):
        # Equal dates go in random order, since the order of rows is no evidence.
        order = np.argsort(coded.codes + np.random.default_rng(0).random(rows))
        likeness = target.likeness(order[:-1], order[1:])
        if likeness > max(_ALIKE, _BEYOND_CHANCE / np.sqrt(rows)):
            drifting.append((name, Categorical(coded.codes.clip(0), coded.values), likeness))
    return max(drifting, key=lambda entry: entry[2], default=None)


def copied_rows(columns: Columns, truth: Array) -> Codes | None:
    """Return a code for each row that its exact copies share, or None if copies are few or could be chance.

    Columns with few values produce equal rows by chance.
    """
    rows = len(truth)
    if not can_find_copies(len(columns), rows):
        return None
    row_hashes = _hashed(truth, 0)
    for number, column in enumerate(columns.values(), 1):
        row_hashes += _hashed(column, number)
        # Most tables' rows are told apart by their first few columns, so look after 1, 2, 4, ... of them.
        if number & (number - 1) == 0 and _count_distinct(row_hashes) > 0.99 * rows:
            return None
    distinct = _count_distinct(row_hashes)
    if rows - distinct < max(_COPIED_SHARE * rows, _FEWEST_COPIES):
        return None
    # Chance repeats come with many more near-repeats, which differ in a single column. Copies come with none.
    near = (
        distinct - _count_distinct(row_hashes - _hashed(column, number))
        for number, column in enumerate(columns.values(), 1)
    )
    measured = distinct >= 50 and max(map(_count_distinct, columns.values())) >= 0.8 * distinct
    return factorize(row_hashes).codes if measured or all(more <= (rows - distinct) / 10 for more in near) else None


def _count_distinct(column: Vector) -> int:
    return pl.Series(column).n_unique()


def _hashed(column: Vector, seed: int) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each value in the column."""
    return pl.Series(column).hash(seed).to_numpy(writable=True)
