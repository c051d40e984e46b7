"""Columns that name each row: names, ids and row numbers."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.data import names
from truescore.data.arrays import missing
from truescore.data.features import is_prose
from truescore.selection.screening.columns import SAMPLE, Columns, could_be_key, is_years

# In fewer rows, most columns are distinct by chance. Where the name says nothing, the values must say more.
_FEWEST_ROWS = 20
_FEWEST_ROWS_UNNAMED = 50
# Real ids have a few repeats. One that is named so may have more, up to the 1.5 rows each of a repeated entity.
_DISTINCT = 0.95
_DISTINCT_NAMED = 2 / 3
# Measurements with this many ties to expect have none once in e⁷, about a thousand, times.
_TIES_EXPECTED = 7
# Filtered row numbers start within this many of their typical gaps from zero, in all but one table in a thousand.
_GAPS_FROM_ZERO = 7
# Row numbers are written first. Elsewhere in a table, numbers must fill this share of their range to count as such.
_DENSE = 0.5


def can_find_identifiers(columns: Columns, rows: int) -> bool:
    """Say whether a table has enough rows, and a column of text or whole numbers beside others, to show an id."""
    return rows >= _FEWEST_ROWS_UNNAMED and len(columns) >= 2 and any(map(could_be_key, columns.values()))


def identifier_columns(columns: Columns) -> list[str]:
    """Return the names of the columns that identify each row, or none if that would leave nothing to learn from."""
    identifiers = []
    for position, (name, column) in enumerate(columns.items()):
        if len(column) < _FEWEST_ROWS or not could_be_key(column):
            continue
        if isinstance(column, pl.Series):
            is_identifier = _is_distinct(name, column) and not is_prose(column)
        elif names.like_id(name):
            is_identifier = _is_distinct(name, pl.Series(column, nan_to_null=True))
        else:
            # R reads unnamed row numbers as X. Beside a Y, that is a coordinate.
            read_by_r = name in ("X", "X.1") and "Y" not in columns
            is_identifier = _is_row_number(name, column, position == 0, read_by_r)
        if is_identifier:
            identifiers.append(name)
    return identifiers if len(identifiers) < len(columns) else []


def _is_distinct(name: str, column: pl.Series) -> bool:
    """Say whether a column is mostly filled and nearly all distinct. One named like an id may repeat more."""
    share = _DISTINCT_NAMED if names.like_id(name) else _DISTINCT
    return column.count() > len(column) / 2 and column.drop_nulls().n_unique() >= share * column.count()


def _has_ties(values: NDArray[Any]) -> bool:
    return len(set(values.tolist())) < len(values)


def _is_row_number(name: str, column: NDArray[Any], is_first_column: bool, read_by_r: bool) -> bool:
    """Say whether whole numbers look like row numbers, in any order and with any gaps, and not like measurements.

    `read_by_r` says that the column has the name that R gives to unnamed row numbers, so less evidence will do.
    """
    if len(column) < (_FEWEST_ROWS if read_by_r else _FEWEST_ROWS_UNNAMED):
        return False
    if _has_ties(column[:_FEWEST_ROWS_UNNAMED]) or _has_ties(column[:SAMPLE]):
        return False
    if names.like_quantity(name) or missing(column).any():
        return False
    values = np.sort(column).astype(float)
    gaps = np.diff(values)
    if values[0] < 0 or not np.isfinite(values[-1]) or gaps.min() == 0:
        return False
    density = len(values) / (values[-1] - values[0] + 1)
    in_order = bool((column[1:] > column[:-1]).all())
    # A regular grid, such as every fifth degree, has no ties either.
    dealt_out = len(values) * density / 2 >= _TIES_EXPECTED and gaps.min() == 1
    from_zero = values[0] <= 1 + _GAPS_FROM_ZERO / density
    if read_by_r:
        return bool(dealt_out or (is_first_column and (in_order or from_zero)))
    if not dealt_out or is_years(name, column):
        return False
    if density == 1:
        return True
    if from_zero:
        return bool(is_first_column or density >= _DENSE)
    return bool(is_first_column and in_order and density >= _DENSE)
