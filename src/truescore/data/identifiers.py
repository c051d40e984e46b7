"""Columns that name each row: names, ids and row numbers."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.data import names
from truescore.data.arrays import Vector, is_fractional, missing
from truescore.data.features import is_prose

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
_ROWS_FOR_TIES = 2000
_FIRST_YEAR, _LAST_YEAR = 1500, 2200


def could_be_key(column: Vector) -> bool:
    """Say whether a column holds text or whole numbers, as an id would."""
    if isinstance(column, pl.Series):
        return True
    return column.dtype.kind in "iuf" and not any(is_fractional(part[~missing(part)]) for part in (column[:50], column))


def is_years(name: str, column: Vector) -> bool:
    """Say whether a column looks like calendar years: whole numbers from 1500 to 2200, not named like an id."""
    if isinstance(column, pl.Series) or column.dtype.kind not in "iuf" or names.like_id(name):
        return False
    if not _FIRST_YEAR <= column[0] <= _LAST_YEAR:
        return False
    return bool(column.min() >= _FIRST_YEAR and column.max() <= _LAST_YEAR) and could_be_key(column)


def can_find_identifiers(columns: Mapping[str, Vector], rows: int) -> bool:
    """Say whether a table has enough rows, and a column of text or whole numbers beside others, to show an id."""
    return rows >= _FEWEST_ROWS_UNNAMED and len(columns) >= 2 and any(map(could_be_key, columns.values()))


def identifier_columns(columns: Mapping[str, Vector]) -> list[str]:
    """Return the names of the columns that identify each row, or none if that would leave nothing to learn from."""
    identifiers = [name for name, column in columns.items() if is_identifier(name, column, columns)]
    return identifiers if len(identifiers) < len(columns) else []


def is_identifier(name: str, column: Vector, header: Collection[str]) -> bool:
    """Say whether a column identifies each row. `header` has the names of the table's columns, in order."""
    if len(column) < _FEWEST_ROWS or not could_be_key(column):
        return False
    if isinstance(column, pl.Series):
        return _is_distinct(name, column) and not is_prose(column)
    if names.like_id(name):
        return _is_distinct(name, pl.Series(column, nan_to_null=True))
    # R reads unnamed row numbers as X. Beside a Y, that is a coordinate.
    read_by_r = name in ("X", "X.1") and "Y" not in header
    return _is_row_number(name, column, name == next(iter(header)), read_by_r)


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
    if _has_ties(column[:_FEWEST_ROWS_UNNAMED]) or _has_ties(column[:_ROWS_FOR_TIES]):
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
