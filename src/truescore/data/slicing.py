"""Turning the columns given as `by` into slices, which are named sets of rows."""

import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from truescore.data import names
from truescore.data.amounts import like_amount
from truescore.data.arrays import (
    Array,
    Categorical,
    Vector,
    check_distinct,
    check_rows,
    factorize,
    frame_columns,
    vector,
)
from truescore.data.clusters import MIN_CLUSTERS
from truescore.data.labels import plain
from truescore.errors import Input, arg

MAX_SLICES = 1000
MAX_UNBINNED = 20
_BINS = 5
MISSING = "(missing)"
# It stands before each end of a range of numbers that may be ids. Rules on a saved result go by it.
_ID_MARK = "#"


def named_columns(by: Any) -> Mapping[Any, Any]:
    """Return the columns of `by`, which is a mapping, a frame, one column or None, by their names."""
    if by is None or isinstance(by, Mapping):
        return by or {}
    return frame_columns(by) or {getattr(by, "name", None) or "by": by}


def slice_inputs(by: Any) -> dict[Input, Any]:
    """Return the columns of `by`, each keyed by the `Input` that names it in messages."""
    return {Input("by", str(name)): column for name, column in named_columns(by).items()}


def slice_columns(by: Any, truth: Input, rows: int, rows_to_judge: int = MIN_CLUSTERS) -> dict[str, Categorical]:
    """Validate the columns of `by`, and return each as a categorical whose values are the slices' names.

    Missing values make a slice of their own. A value on `rows_to_judge` rows may have enough to be judged. That is
    fewer where a row stands for several.
    """
    sliced = {}
    check_distinct(named_columns(by), f"columns of {arg('by')}")
    for name, data in named_columns(by).items():
        title = Input("by", str(name))
        column = vector(data, title)
        check_rows({truth: rows, title: len(column)})
        coded = _slices_of_column(column, str(name), rows_to_judge)
        codes = np.where(coded.codes < 0, np.int32(len(coded.values)), coded.codes)
        missing_name = MISSING
        while missing_name in coded.values:
            missing_name = f"({missing_name})"
        sliced[str(name)] = Categorical(codes, np.array([*coded.values, missing_name], object))
    return sliced


def is_range_of_ids(by: str, slice_name: str) -> bool:
    """Say whether a slice's name is a range of numbers that may be ids. Releases 0.1 and 0.2 did not mark those."""
    mark = f"{_ID_MARK}?" if _is_named_like_entity(by) else _ID_MARK
    return bool(re.fullmatch(rf"{mark}-?[\d.]+ to {mark}-?[\d.]+", slice_name))


def _is_named_like_entity(name: str) -> bool:
    """Say whether a column's name suggests that it identifies things, such as stores, and is no amount."""
    return names.like_entity(name) and not like_amount(name)


def _slices_of_column(column: Vector, name: str, rows_to_judge: int) -> Categorical:
    """Return a slice for each value of the column or, for many numbers or dates that are no ids, for each range."""
    title = Input("by", name)
    coded = factorize(column)
    if isinstance(column, pl.Series) and (count := len(coded.values)) > MAX_SLICES:
        raise title.error(
            f"{title} has {count:,} different values, but a column can have at most {MAX_SLICES:,} slices. Merge the "
            f"rare values. If the column identifies people or things, give the column as {arg('groups')} instead."
        )
    has_few = isinstance(column, pl.Series) or len(coded.values) <= MAX_UNBINNED
    is_id = not has_few and _may_be_ids(coded, name, rows_to_judge)
    if has_few or (is_id and len(coded.values) <= MAX_SLICES):
        return Categorical(coded.codes, np.array([_format_value(value, 15) for value in coded.values], object))
    # No value has the rows to be judged alone. If the typical one recurs, it may still be an id that a range hides.
    return _quantile_ranges(coded, is_id or _may_be_ids(coded, name, 2, np.median))


def _may_be_ids(coded: Categorical, name: str, rows: int, typical: Callable[[Array], Any] = np.max) -> bool:
    """Say whether the values may be ids, of which the `typical` one has at least so many rows.

    Values cannot tell 40 stores from 40 ages, so whole numbers are ids unless their name says otherwise.
    """
    if names.words_of(name)[-1:] == ["id"] and coded.values.dtype.kind != "M":
        return True
    if not _are_whole(coded.values) or like_amount(name):
        return False
    return _is_named_like_entity(name) or bool(typical(np.bincount(coded.codes[coded.codes >= 0])) >= rows)


def _are_whole(values: Array) -> bool:
    if values.dtype.kind == "f":
        return bool(np.isfinite(values).all() and (values == np.rint(values)).all())
    return values.dtype.kind in "iu"


def _quantile_ranges(coded: Categorical, may_be_ids: bool) -> Categorical:
    """Merge sorted values into about five ranges of equally many rows, with names such as "18 to 25"."""
    starts = np.unique(np.quantile(coded.codes[coded.codes >= 0], np.arange(_BINS) / _BINS, method="higher"))
    # A value that fills several quantiles, such as 0, gets a slice of its own.
    starts = (
        np.union1d(starts, starts[-1:] + 1) if len(starts) < _BINS and starts[-1] + 1 < len(coded.values) else starts
    )
    ranges = [coded.values[[first, after - 1]] for first, after in pairwise([*starts, len(coded.values)])]
    digits = next(
        (count for count in range(3, 17) if len({_format_value(ends[0], count) for ends in ranges}) == len(ranges)), 17
    )
    spelled = [
        [f"{_ID_MARK}{_format_value(end, 17)}" if may_be_ids else _format_value(end, digits) for end in ends]
        for ends in ranges
    ]
    titles = [" to ".join(dict.fromkeys(ends)) for ends in spelled]
    return Categorical((np.searchsorted(starts, coded.codes, "right") - 1).astype(np.int32), np.array(titles, object))


def _format_value(value: Any, digits: int) -> str:
    """Return a value as text for a slice's name, with a float rounded to `digits` significant digits."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    label = plain(value)
    return (
        np.format_float_positional(label, digits, fractional=False, trim="-")
        if isinstance(label, float)
        else str(label)
    )
