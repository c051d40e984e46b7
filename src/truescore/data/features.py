"""The columns of a feature table, and what kind of thing each holds."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Vector, frame_columns, missing, vector
from truescore.data.cells import share_a_number
from truescore.data.dates import date_order
from truescore.data.labels import spelling
from truescore.data.parsing import FEW_VALUES, ColumnFormat, TextColumn, dates_or_text, learn_format
from truescore.errors import Input, InputError, listing, quote

WORD = r"\w+"


def raw_columns(X: Any) -> dict[str, Any]:
    """Return a table's columns by name, and an array's as x0, x1 and so on. Other input has none."""
    columns = frame_columns(X)
    if columns is None and isinstance(X, np.ndarray) and X.ndim == 2:
        return {f"x{index}": X[:, index] for index in range(X.shape[1])}
    return {str(name): column for name, column in (columns or {}).items()}


def table_columns(X: Any) -> dict[str, Any]:
    """Return the columns of a table or list of rows for a built-in model, and refuse any other input."""
    columns = raw_columns(np.array(X, object) if isinstance(X, list) else X)
    if not columns:
        raise InputError(
            "The built-in models take a table or a two-dimensional array. For other input, pass your own model."
        )
    return columns


def is_categorical(column: Any) -> bool:
    """Say whether the column's own type declares categories, whatever they look like."""
    dtype = getattr(column, "dtype", None)
    return hasattr(dtype, "categories") or isinstance(dtype, pl.Categorical | pl.Enum)


def feature_format(column: Any, name: str) -> ColumnFormat:
    """Find out whether a column of a frame or array holds numbers, dates or text, and how they are written."""
    values = vector(column, Input(column=name))
    if not isinstance(values, pl.Series):
        if values.dtype.kind == "M":
            return ColumnFormat("dates")
        if is_categorical(column):
            return ColumnFormat("text")
        return ColumnFormat("numbers", durations="seconds" if is_duration(column) else None)
    if is_categorical(column) or _are_numbered_codes(values):
        return dates_or_text(values, name)
    return learn_format(TextColumn(name, values), ". To read the column as categories, give it a categorical type")


def _are_numbered_codes(text: pl.Series) -> bool:
    """Say whether numbers seem to be text on purpose: 3.1 beside 3.10, or whole ones that are few or like codes."""
    distinct = text.drop_nulls().unique()
    if not distinct.str.contains(r"^\d+$").all():
        return distinct.str.contains(r"^\d+(\.\d+)?$").all() and share_a_number(distinct)
    lengths = distinct.str.len_chars().unique().to_list()
    could_be_dates = lengths == [len("20241231")]
    recurring = len(lengths) == 1 and lengths[0] > 2 and len(distinct) <= len(text) / 2
    return len(distinct) <= FEW_VALUES or recurring or (could_be_dates and date_order(distinct, Input()) is not None)


def is_duration(column: Any) -> bool:
    """Say whether the column's type is a length of time."""
    dtype = getattr(column, "dtype", None)
    return isinstance(dtype, pl.Duration) or getattr(dtype, "kind", None) == "m"


def text_formats(X: Any, ignore: Sequence[str]) -> dict[str, ColumnFormat]:
    """Return how each column of text is written. The whole table settles what one fold's rows might not."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf":
        return {}
    columns = {name: column for name, column in table_columns(X).items() if name not in ignore}
    return {
        name: feature_format(column, name)
        for name, column in columns.items()
        if isinstance(vector(column, Input(column=name)), pl.Series)
    }


def read_feature(column: Any, name: str, written: ColumnFormat) -> Vector:
    """Read a column in the format that it had at fitting, and refuse a change to or from durations."""
    values = vector(column, Input(column=name))
    has_durations = is_duration(column)
    if has_durations and written.durations == "their own unit":
        counted = np.asarray(column)
        return np.where(np.isnat(counted), np.nan, counted.astype(np.int64))
    if has_durations != (written.durations == "seconds") and not missing(values).all():
        fitted, now = ("did not hold", "does") if has_durations else ("held", "does not")
        raise InputError(
            f"Column {quote(name)} {fitted} durations when the model was fitted, but {now} now. Convert the column to "
            "the type that the model was fitted on.",
            column=name,
        )
    return written.read(values, name)


def columns_named(X: Any, names: Collection[str]) -> dict[str, Any]:
    """Return the columns that a model was fitted on, whatever their case and order here. Refuse absent ones."""
    given = table_columns(X)
    by_spelling = {spelling(name): column for name, column in given.items()}
    if absent := [name for name in names if spelling(name) not in by_spelling]:
        raise InputError(
            f"The table has no column {listing(absent)}, which the model was fitted on. Add every missing column."
        )
    return {name: given.get(name, by_spelling[spelling(name)]) for name in names}


def readable_columns(X: Any) -> dict[str, Vector]:
    """Return the columns that checks can read, parsed if possible. A user's model may well take others."""
    columns = {}
    for name, column in raw_columns(X).items():
        with suppress(InputError, TypeError, ValueError):
            # A column that the parser refuses is still looked at as text.
            columns[name] = vector(column, Input(column=name))
            columns[name] = read_feature(column, name, feature_format(column, name))
    return columns


def is_prose(text: pl.Series) -> bool:
    """Say whether a column is free text, and not names or codes: long, or made of words that recur."""
    sample = text.drop_nulls().head(2000)
    words = sample.str.to_lowercase().str.extract_all(r"\p{L}+")
    length = float(np.mean(words.list.len().to_numpy())) if len(sample) else 0
    spaced = sample.str.contains(" ", literal=True).sum() > len(sample) / 2
    return spaced and (length >= 6 or (length >= 3 and words.explode().n_unique() < 0.3 * len(sample)))
