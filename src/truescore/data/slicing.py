"""The columns to slice by, as named sets of rows."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Coded, Vector, check_distinct, check_rows, factorize, frame_columns, missing, vector
from truescore.data.labels import plain
from truescore.errors import Input, arg

MAX_SLICES = 1000
MAX_UNBINNED = 20
_BINS = 5
MISSING = "(missing)"


def named_columns(by: Any) -> Mapping[Any, Any]:
    """`by` is a mapping, a frame or one column."""
    if by is None or isinstance(by, Mapping):
        return by or {}
    return frame_columns(by) or {getattr(by, "name", None) or "by": by}


def slice_inputs(by: Any) -> dict[Input, Any]:
    return {Input("by", str(name)): column for name, column in named_columns(by).items()}


def slice_columns(by: Any, truth: Input, rows: int) -> dict[str, Coded]:
    """Each row's slice in each column, with the slices' names as the values."""
    sliced = {}
    check_distinct(named_columns(by), f"columns of {arg('by')}")
    for name, data in named_columns(by).items():
        title = Input("by", str(name))
        column = vector(data, title)
        check_rows({truth: rows, title: len(column)})
        coded = _named(column, title)
        codes = np.where(coded.codes < 0, len(coded.values), coded.codes).astype(np.int32)
        unnamed = MISSING
        while unnamed in coded.values:
            unnamed = f"({unnamed})"
        sliced[str(name)] = Coded(codes, np.array([*coded.values, unnamed], object))
    return sliced


def _named(column: Vector, title: Input) -> Coded:
    if isinstance(column, pl.Series) and (count := column.drop_nulls().n_unique()) > MAX_SLICES:
        raise title.error(
            f"{title} has {count:,} different values, and at most {MAX_SLICES:,} can be slices. Merge its rare "
            f"values, or if it identifies people or things, give it as {arg('groups')}."
        )
    coded = factorize(column)
    if isinstance(column, pl.Series) or len(coded.values) <= MAX_UNBINNED:
        return Coded(coded.codes, np.array([_spell(value, 15) for value in coded.values], object))
    absent = missing(column)
    starts = np.unique(np.quantile(coded.codes[~absent], np.arange(_BINS) / _BINS, method="higher"))
    # A value that fills several quantiles, such as 0, gets a slice of its own.
    starts = (
        np.union1d(starts, starts[-1:] + 1) if len(starts) < _BINS and starts[-1] + 1 < len(coded.values) else starts
    )
    ranges = [coded.values[[first, after - 1]] for first, after in pairwise([*starts, len(coded.values)])]
    digits = next((d for d in range(3, 17) if len({_spell(ends[0], d) for ends in ranges}) == len(ranges)), 17)
    names = [" to ".join(dict.fromkeys(_spell(end, digits) for end in ends)) for ends in ranges]
    return Coded((np.searchsorted(starts, coded.codes, "right") - 1).astype(np.int32), np.array(names, object))


def _spell(value: Any, digits: int) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    label = plain(value)
    return (
        np.format_float_positional(label, digits, fractional=False, trim="-")
        if isinstance(label, float)
        else str(label)
    )
