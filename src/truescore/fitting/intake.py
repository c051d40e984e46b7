"""Any table of new rows is turned here into what a fitted model takes: its columns, by name, as in training."""

from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from truescore.data.arrays import Mask, Vector, check_rows, is_pandas, missing, vector
from truescore.data.features import columns_named, raw_columns, read_feature
from truescore.data.forks import check_not_forked
from truescore.data.parsing import ColumnFormat
from truescore.errors import Input, InputError, plural
from truescore.fitting.encoder import TableEncoder
from truescore.fitting.oddities import inspect_column, rows_in_words
from truescore.fitting.parser_step import TableParser
from truescore.fitting.problem import is_pairwise, take_rows
from truescore.fitting.profile import Profile, container_of
from truescore.fitting.trained_types import as_trained


@dataclass(frozen=True)
class NewRows:
    """A table of new rows that is ready for a model, with what was odd about it."""

    # These are the usable rows, as the model takes them.
    inputs: Any
    # This marks those rows in the table, and is None if all are usable.
    is_usable: Mask | None = None
    # These are the model's columns in all rows, as numbers, dates or text.
    columns: Mapping[str, Vector] = field(default_factory=dict)
    # These sentences tell of unseen levels, implausible values and rows that get no prediction.
    oddities: Sequence[str] = ()


def table_reader(estimator: Any) -> TableEncoder | TableParser | None:
    """Return the model's first step, if that finds and parses the columns of a raw table itself."""
    first = estimator.steps[0][1] if isinstance(estimator, Pipeline) else None
    return first if isinstance(first, TableEncoder | TableParser) else None


def needed_columns(estimator: Any, profile: Profile | None) -> Mapping[str, ColumnFormat | None]:
    """Return the columns that the model reads, in order, with how each was written. It is empty if they are unknown."""
    if reader := table_reader(estimator):
        return reader.formats_ if isinstance(reader, TableEncoder) else reader.formats
    if is_pairwise(estimator):
        return {}
    if profile:
        formats = {column.name: column.written for column in profile.columns}
    else:
        formats = dict.fromkeys(map(str, getattr(estimator, "feature_names_in_", ())))
    unused = _dropped_columns(estimator)
    return {name: written for name, written in formats.items() if name not in unused}


def _dropped_columns(estimator: Any) -> set[str]:
    """Return the columns that the model's leading ColumnTransformer drops, which a new table need not have."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[0][1]
    if type(estimator) is not ColumnTransformer or not hasattr(estimator, "feature_names_in_"):
        return set()
    names = estimator.feature_names_in_
    dropped = set(names)
    for _, transformer, selection in estimator.transformers_:
        if transformer == "drop":
            continue
        if isinstance(selection, slice):
            return set()
        selected = np.atleast_1d(selection)
        dropped -= set(names[selected] if selected.dtype.kind in "biu" else selected)
    return dropped


def new_rows(X: Any, estimator: Any, profile: Profile | None) -> NewRows:
    """Find the model's columns in `X`, check their values, and leave out the rows that have no usable one."""
    formats = needed_columns(estimator, profile)
    if not formats:
        return NewRows(X)
    X = _as_table(X)
    available = raw_columns(np.array(X, object) if isinstance(X, list) else X)
    reads_itself = table_reader(estimator) is not None
    is_frame = container_of(X) != "array"
    if not available or not (is_frame or profile or reads_itself):
        return NewRows(X)
    if not len(next(iter(available.values()))):
        raise InputError("The table has no rows to predict for.", argument="X")
    is_positional = profile is not None and _is_positional(available, is_frame, profile, reads_itself)
    if not is_frame and not is_positional and available.keys().isdisjoint(formats):
        raise InputError(
            "The model finds its columns by name, and an array has no column names. Give a data frame.", argument="X"
        )
    given = _by_position(available, profile, formats) if profile and is_positional else columns_named(X, formats)

    profiles = {column.name: column for column in profile.columns} if profile else {}
    columns: dict[str, Vector] = {}
    rewritten: set[str] = set()
    for name, column in given.items():
        if reads_itself and (column_format := formats[name]):
            values = read_feature(column, name, column_format)
            is_converted = False
        elif converted := _read_for_users_model(column, name, formats[name]):
            values, is_converted = converted
        else:
            continue
        columns[name] = profiles[name].spelled(values) if name in profiles and isinstance(values, pl.Series) else values
        if is_converted or columns[name] is not values:
            rewritten.add(name)

    inputs = X
    if is_frame and not is_positional and (rewritten or not reads_itself):
        inputs = as_trained(X, given, columns, rewritten, None if reads_itself else profile)
    categories = profile.categories if profile else {}
    inspections = [inspect_column(values, profiles.get(name), categories.get(name)) for name, values in columns.items()]
    oddities = [inspection.oddity for inspection in inspections if inspection.oddity]
    # A column that could not be read here may still be of use to the model.
    if (
        len(columns) < len(given)
        or (is_usable := np.any([inspection.is_usable for inspection in inspections], axis=0)).all()
    ):
        return NewRows(inputs, None, columns, oddities)
    oddities.append(f"There is no prediction for {rows_in_words(~is_usable)}: no column has a usable value there.")
    return NewRows(take_rows(inputs, np.flatnonzero(is_usable)), is_usable, columns, oddities)


def _as_table(X: Any) -> Any:
    """Turn a lazy frame, an Arrow table, a mapping of columns or a list of records into a polars frame."""
    if isinstance(X, Mapping) and X and all(np.isscalar(value) or not isinstance(value, Sized) for value in X.values()):
        X = [X]
    if isinstance(X, list) and X and all(_as_record(row) is not None for row in X):
        rows: list[Any] = list(map(_as_record, X))
        X = {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    if not isinstance(X, Mapping | pl.LazyFrame) and not type(X).__module__.startswith("pyarrow"):
        return X
    check_not_forked()
    if not isinstance(X, Mapping):
        return X.collect() if isinstance(X, pl.LazyFrame) else pl.DataFrame(X)
    columns = [_as_series(str(name), column) for name, column in X.items()]
    if columns:
        check_rows({Input(column=column.name): len(column) for column in columns})
    return pl.DataFrame(columns)


def _as_record(row: Any) -> Mapping[Any, Any] | None:
    """Return the values of a mapping, a named tuple or a pandas row by name, or None for a row without names."""
    if hasattr(row, "_asdict"):
        row = row._asdict()
    elif is_pandas(row) and row.ndim == 1 and all(isinstance(name, str) for name in row.index):
        row = row.to_dict()
    return row if isinstance(row, Mapping) else None


def _as_series(name: str, column: Any) -> pl.Series:
    """Convert one column to a polars series, even if it holds mixed values.

    polars keeps lists and durations as they are, but refuses mixed values, such as NaN among text.
    """
    with suppress(TypeError, ValueError):
        if not np.isscalar(column) and (series := pl.Series(name, column)).dtype != pl.Object:
            return series
    return pl.Series(name, vector(column, Input(column=name)))


def _is_positional(available: Mapping[str, Any], is_frame: bool, profile: Profile, reads_itself: bool) -> bool:
    """Say whether a new table's columns are matched to the training table's by position, and not by name.

    That is so only where one side has no names. A built-in model requires that neither side has any.
    """
    was_array = profile.container == "array"
    if reads_itself:
        return was_array and not is_frame and bool(profile.labels)
    return not is_frame or (was_array and available.keys().isdisjoint(column.name for column in profile.columns))


def _by_position(available: Mapping[str, Any], profile: Profile, needed: Mapping[str, Any]) -> dict[str, Any]:
    """Name the columns by their position in the training table, and return those needed. Another count is refused."""
    names = [str(label) for label in profile.labels] or [column.name for column in profile.columns]
    if len(available) != len(names):
        remedy = (
            "Give the training columns, in the same order"
            if profile.container == "array"
            else ("Give a table with the names of the training columns")
        )
        raise InputError(
            f"The model was fitted on {plural(len(names), 'column')}, but got {len(available):,}. {remedy}.",
            argument="X",
        )
    return {name: column for name, column in zip(names, available.values(), strict=True) if name in needed}


def _read_for_users_model(column: Any, name: str, written: ColumnFormat | None) -> tuple[Vector, bool] | None:
    """Read a column as the type that it had in training, and say whether that took a conversion.

    Return None for a column that cannot be read, which is then passed to the model as it came.
    """
    try:
        values = vector(column, Input(column=name))
    except (InputError, TypeError, ValueError):
        return None
    given_type = "text" if isinstance(values, pl.Series) else "dates" if values.dtype.kind == "M" else "numbers"
    if written is None:
        return values, False
    if missing(values).all():
        # A column with no value has whatever type its reader guessed.
        return written.read(values, name), True
    if given_type == written.kind:
        return values, False
    # A column of objects that held numbers and words may hold only the numbers in these rows.
    is_mixed = written.kind == "text" and str(getattr(column, "dtype", None)) == "object"
    return written.read(values, name), not is_mixed
