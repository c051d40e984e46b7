"""Lists, NumPy, pandas, polars and Arrow input, turned into checked arrays."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.data.forks import check_not_forked
from truescore.data.text import as_text, encode_text
from truescore.errors import Input, InputError, at_row, plural, quote

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int32]
Rows: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
# Numbers, booleans and dates are NumPy; text is a polars series, which holds it compactly.
Vector: TypeAlias = NDArray[Any] | pl.Series
# A float64 holds every whole number up to this one.
_LARGEST_EXACT = 2**53
# Among more distinct values than this, looking each row up takes longer than sorting the rows.
_MOST_SEARCHED = 64
_PLAIN_TYPES = (pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)


@dataclass(frozen=True)
class Categorical:
    """A column as its sorted distinct values and each row's position among them; -1 is missing."""

    codes: Codes
    values: NDArray[Any]

    def take(self, rows: Rows) -> "Categorical":
        """Some rows, with only the values that they hold."""
        kept = factorize(self.codes[rows])
        return Categorical(kept.codes, self.values[kept.values])


def decoded(column: Categorical) -> pl.Series:
    """Turn a categorical column's codes back into its values."""
    return pl.Series(column.values.tolist() if column.values.dtype == object else column.values).gather(column.codes)


def is_pandas(data: object) -> bool:
    return hasattr(type(data), "iloc")


def is_dask(data: object) -> bool:
    return hasattr(data, "npartitions")


def frame_columns(data: Any) -> dict[Any, Any] | None:
    """Return the columns of a pandas, polars or Arrow table by name, or None for anything else."""
    if isinstance(data, pl.LazyFrame):
        check_not_forked()
        data = data.collect()
    names = getattr(data, "columns" if is_pandas(data) or isinstance(data, pl.DataFrame) else "column_names", None)
    if names is None:
        return None
    check_distinct(names, "columns of the table")
    return {name: data[name] for name in names}


def check_distinct(names: Iterable[object], what: str) -> None:
    """Refuse names that are the same as text, as 1 and "1" are."""
    seen = set()
    for name in map(str, names):
        if name in seen:
            raise InputError(f"Two {what} have the same name, {quote(name)}. Rename one of them.")
        seen.add(name)


def vector(data: Any, name: Input) -> Vector:
    """Convert any input to one value per row. Missing values stay, as NaN, NaT or null. Durations become seconds."""
    if type(data) is not np.ndarray:
        columns = frame_columns(data)
        if columns is not None and len(columns) == 1:
            (data,) = columns.values()
        if is_pandas(data) and data.ndim == 1:
            data = _from_pandas(data)
        if isinstance(data, pl.Series) or (_is_arrow(data) and frame_columns(data) is None):
            return _from_polars(pl.Series(data), name)
        if isinstance(data, list | tuple) and (text := as_text(data)) is not None:
            return text
    array = _as_array(data, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        raise name.error(
            f"{name} is a one-hot matrix. Pass the class of each row instead, for example with .argmax(axis=1)."
        )
    if array.ndim != 1:
        came = f"has shape {array.shape}" if array.ndim else f"is a {type(data).__name__}"
        raise name.error(f"{name} must hold one value per row, but {came}. Pass a list, an array or one column.")
    if array.dtype.kind in "biufM":
        return array
    if array.dtype.kind == "m":
        return _seconds(array, name)
    if array.dtype.kind == "S":
        array = array.astype(str)
    text = as_text(array)
    return _from_objects(array.tolist()) if text is None else text


def ordered_categories(data: Any) -> list[Any]:
    """Return the categories of an ordered pandas categorical or a polars Enum, and none for any other input."""
    dtype = getattr(data, "dtype", None)
    if isinstance(dtype, pl.Enum) or getattr(dtype, "ordered", False):
        return list(dtype.categories)  # type: ignore[union-attr]
    return []


def _is_arrow(data: object) -> bool:
    return type(data).__module__.startswith("pyarrow")


def _from_pandas(series: Any) -> Vector:
    """Convert a pandas series to NumPy or to text. Periods become their start, and rarer extension types objects."""
    if series.dtype.name.startswith("period"):
        series = series.dt.start_time
    if isinstance(series.dtype, np.dtype):
        return np.asarray(series.to_numpy())
    column = _from_extension(series) if series.count() else None
    return np.asarray(series.to_numpy(object, na_value=None)) if column is None else column


def _from_extension(series: Any) -> Vector | None:
    """Convert pandas' own types of text and numbers without an object for each row. Return None for other types."""
    dtype = series.dtype
    if dtype.name == "category":
        categories = dtype.categories.to_numpy()
        codes = series.array.codes
        if (words := as_text(categories)) is not None:
            # The code of a missing value is -1, which picks the null at the end.
            return words.extend_constant(None, 1).gather(codes.astype(np.int32))
        dtype = categories.dtype
    elif dtype.type is str and getattr(dtype, "storage", "").startswith("pyarrow"):
        check_not_forked()
        return pl.Series(series.array.__arrow_array__())
    if dtype.kind == "f":
        return np.asarray(series.to_numpy(float, na_value=np.nan))
    if dtype.kind in "bi" and not series.hasnans:
        return np.asarray(series.to_numpy(bool if dtype.kind == "b" else np.int64))
    return None


def _seconds(durations: NDArray[Any], name: Input) -> Floats:
    if np.datetime_data(durations.dtype)[0] in ("Y", "M"):
        raise name.error(
            f"{name} holds durations in months or years, which have no fixed length. Convert the durations to numbers."
        )
    return np.asarray(durations / np.timedelta64(1, "s"))


def _as_array(data: Any, name: Input) -> NDArray[Any]:
    """Convert input to a NumPy array, and refuse ragged rows, records and complex numbers."""
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.array(None), data.data)
    try:
        array = np.asarray(data)
    except InputError:
        raise
    except ValueError:
        raise name.error(f"The rows of {name} differ in length. Give every row the same number of values.") from None
    except (TypeError, RuntimeError) as error:
        raise name.error(
            f"NumPy cannot read {name}: {error}. Convert the values to an array first. For a tensor, use "
            ".detach().float().cpu()."
        ) from None
    if array.dtype.names or array.dtype.kind == "c":
        held = f"records of {', '.join(array.dtype.names)}" if array.dtype.names else "complex numbers"
        raise name.error(
            f"{name} holds {held}, which are neither classes nor quantities. Pass one column of labels or real numbers."
        )
    # NumPy would spell a NaN among text as "nan", and so hide a missing value.
    return np.asarray(data, object) if array.dtype.kind == "U" and isinstance(data, list | tuple) else array


def _from_polars(series: pl.Series, name: Input) -> Vector:
    """Convert a polars series to NumPy numbers or dates, or else to text. Refuse lists."""
    if series.dtype.is_nested():
        raise name.error(f"{name} must hold one value per row, but holds lists. Pass one column per class.")
    if series.dtype.is_float() or (series.dtype in _PLAIN_TYPES and not series.has_nulls()):
        return series.to_numpy()
    check_not_forked()
    if series.dtype == pl.Decimal or series.dtype == pl.Object:
        return _from_objects(series.to_list())
    if series.dtype.is_integer():
        # Missing values make floats of whole numbers, which would round long ones.
        inexact = (series.cast(pl.Float64).abs() >= _LARGEST_EXACT).any()
        return series.cast(pl.String) if inexact else series.cast(pl.Int64).to_numpy()
    if series.dtype in (pl.Null, pl.Boolean):
        return series.cast(pl.Float64).to_numpy()
    if series.dtype in (pl.Date, pl.Datetime):
        return series.to_numpy()
    if series.dtype == pl.Duration:
        return _seconds(series.to_numpy(), name)
    if series.dtype == pl.Time:
        return series.to_physical().to_numpy()
    return series.bin.encode("hex") if series.dtype == pl.Binary else series.cast(pl.String)


def _from_objects(items: list[Any]) -> Vector:
    """Convert Python objects to seconds, numbers or dates if all are of that sort, and otherwise to text."""
    types = set(map(type, items)) - {type(None)}
    if types != {str}:
        items = [None if type(item).__name__ == "NAType" or item != item else item for item in items]
        types = set(map(type, items)) - {type(None)}
    if all(issubclass(item_type, timedelta) for item_type in types):
        return np.array([np.nan if item is None else item.total_seconds() for item in items])
    if all(issubclass(item_type, Real | np.bool_ | Decimal) for item_type in types):
        if Decimal in types:
            items = [_undecimal(item) for item in items]
        numbers = np.array([np.nan if item is None else item for item in items])
        if numbers.dtype.kind in "biu" or not any(map(_is_long_whole, items)):
            return numbers.astype(float) if numbers.dtype == object else numbers
    check_not_forked()
    if all(issubclass(item_type, date) for item_type in types):
        return pl.Series(items, strict=False).to_numpy()
    return pl.Series(items if types == {str} else list(map(_as_text, items)), dtype=pl.String)


def _undecimal(item: Any) -> Any:
    """Turn a Decimal into an int if it is whole, or else a float. Other items stay as they are."""
    if not isinstance(item, Decimal):
        return item
    return int(item) if item.is_finite() and item == item.to_integral_value() else float(item)


def _is_long_whole(item: object) -> bool:
    """Say whether an item is a whole number too large for a float to hold exactly."""
    return isinstance(item, Integral) and abs(int(item)) > _LARGEST_EXACT


def _as_text(item: object) -> str | None:
    """Spell an item as text, in which the numbers 1.0 and 1 are both "1"."""
    if isinstance(item, float | np.floating) and float(item).is_integer():
        return str(int(item))
    return None if item is None else str(item)


def missing(column: Vector) -> Mask:
    """Return whether each value is null, NaN or NaT."""
    if isinstance(column, pl.Series):
        return column.is_null().to_numpy()
    return np.isnan(column) if column.dtype.kind in "fM" else np.zeros(len(column), bool)


def refuse_rows(bad: Mask, name: Input, what: str, remedy: str) -> None:
    """Raise where any row is bad, with how many are and where the first is."""
    if bad.any():
        rows = np.flatnonzero(bad if bad.ndim == 1 else bad.any(axis=1))
        raise name.error(f"{name} has {plural(len(rows), what)}, the first {at_row(rows[0])}. {remedy}", rows[0])


def complete(data: Any, name: Input) -> Vector:
    """Convert input to a vector, and refuse missing and infinite values."""
    column = vector(data, name)
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        check_finite(column, name)
    elif isinstance(column, pl.Series) or column.dtype.kind == "M":
        refuse_rows(missing(column), name, "missing value", "Fill in the missing values, or leave those rows out.")
    return column


def check_finite(values: NDArray[Any], name: Input) -> None:
    if not np.isfinite(values).all():
        refuse_rows(np.isnan(values), name, "missing value", "Fill in the missing values, or leave those rows out.")
        refuse_rows(np.isinf(values), name, "infinite value", "Replace the infinite values, or leave those rows out.")


def numbers(data: Any, name: Input) -> Floats:
    """Convert input to finite float64 values, so that narrow integers cannot wrap and float32 cannot round."""
    column = complete(data, name)
    if isinstance(column, pl.Series):
        parsed = column.str.strip_chars().cast(pl.Float64, strict=False)
        if parsed.has_nulls():
            row = int(parsed.is_null().arg_true()[0])
            raise name.error(f"{name} must hold numbers, but has {quote(column[row])} {at_row(row)}.", row)
        column = parsed.to_numpy()
        check_finite(column, name)
    if column.dtype.kind == "M":
        raise name.error(
            f"{name} must hold numbers, but holds dates. Convert the dates to numbers, such as a count of days."
        )
    return np.ascontiguousarray(column, np.float64)


def number_table(data: Any, name: Input) -> tuple[Floats, list[Any] | None]:
    """Convert input to one or two dimensions of finite numbers, and return any column names that the user gave."""
    columns = frame_columns(data)
    if columns is not None:
        names = None if _has_default_names(data, list(columns)) else list(columns)
        if len(columns) == 1:
            table, _ = number_table(next(iter(columns.values())), name)
            return table, names if table.ndim == 1 else None
        table = np.column_stack([numbers(column, replace(name, column=str(key))) for key, column in columns.items()])
        return table, names
    if _is_arrow(data):
        data = pl.Series(data)
    if _holds_rows(data):
        data = data.to_list()
    if is_pandas(data) or isinstance(data, pl.Series):
        return numbers(data, name), [data.name] if isinstance(data.name, str) and data.name else None
    array = _as_array(data, name)
    if array.ndim != 2 or array.shape[1] < 2:
        return numbers(array if array.ndim else data, name), None
    if array.dtype == object:
        array = np.where(np.equal(array, np.array(None)), np.nan, array)
        refuse_rows(array != array, name, "missing value", "Fill in the missing values, or leave those rows out.")
    flat = array.ravel() if array.dtype.kind in "biuf" else numbers(array.ravel(), name)
    table = np.asarray(flat, np.float64).reshape(array.shape)
    check_finite(table, name)
    return table, None


def _has_default_names(frame: Any, names: list[Any]) -> bool:
    """Say whether the names are only the positions that pandas or polars gave, which are not classes."""
    if type(getattr(frame, "columns", None)).__name__ == "RangeIndex":
        # Columns that were put in reverse keep the names that they had.
        return bool(frame.columns.step > 0)
    return all(re.fullmatch(r"column_\d+", str(name)) for name in names)


def positional_names(width: int) -> list[str]:
    """Return the names that polars gives to the columns of a matrix. They say that the columns go by position."""
    return [f"column_{index}" for index in range(width)]


def _holds_rows(column: Any) -> bool:
    """Say whether each cell of a column is a list or an array."""
    if isinstance(column, pl.Series):
        return column.dtype.is_nested()
    return is_pandas(column) and len(column) > 0 and isinstance(column.iloc[0], list | tuple | np.ndarray)


def identifiers(data: Any, name: Input) -> Categorical:
    """Encode the ids of groups, folds or rows, and refuse missing ones and floats that have lost digits."""
    column = complete(data, name)
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        refuse_rows(
            np.spacing(np.abs(column)) > 1,
            name,
            "float",
            "These ids are too long for a float to keep their last digits, so different ids may have become equal. "
            "Read the ids as text or as whole numbers.",
        )
    return factorize(column)


def factorize(column: Vector) -> Categorical:
    """Encode a column as its sorted distinct values and each row's position among them."""
    if isinstance(column, pl.Series):
        return Categorical(*encode_text(column))
    if column.dtype.kind in "biu" and len(column):
        low, high = int(column.min()), int(column.max())
        if high - low <= 2 * len(column) + 1000 and max(abs(low), abs(high)) < 2**30:
            return _factorize_range(column, low, high)
    absent = missing(column)
    values = distinct(column[~absent])
    if len(values) <= _MOST_SEARCHED:
        codes = np.searchsorted(values, column).astype(np.int32)
    else:
        order = np.argsort(column)
        codes = np.empty(len(column), np.int32)
        codes[order] = np.cumsum(_starts_a_run(column[order]), dtype=np.int32) - 1
    codes[absent] = -1
    return Categorical(codes, values)


def distinct(values: Array) -> Array:
    """Return the sorted distinct values of a column with no gaps. `np.unique` is far slower for many whole numbers."""
    return without_repeats(np.sort(values))


def without_repeats(ordered: Array) -> Array:
    """Return the distinct values of a sorted array."""
    return ordered[_starts_a_run(ordered)]


def count_pairs(first: Rows, second: Rows) -> int:
    """Return the number of distinct pairs that two columns of codes form, row by row."""
    return len(distinct(first.astype(np.int64) * (int(second.max()) + 1) + second))


def _starts_a_run(ordered: Array) -> Mask:
    """Return whether each value differs from the one before it."""
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def _factorize_range(column: NDArray[Any], low: int, high: int) -> Categorical:
    """Factorize whole numbers from `low` to `high` by counting, which needs no sort."""
    offsets = column.astype(np.int32)
    if low:
        offsets -= low
    seen = np.ones(high - low + 1, bool) if high - low <= 1 else np.bincount(offsets) > 0
    codes = offsets if seen.all() else (np.cumsum(seen, dtype=np.int32) - 1)[offsets]
    return Categorical(codes, (np.flatnonzero(seen) + low).astype(column.dtype))


def take(column: Vector, rows: Rows) -> Vector:
    return column.gather(rows) if isinstance(column, pl.Series) else column[rows]


def at_rows(values: Array | None, rows: Rows | slice) -> Array | None:
    """Return some rows of an optional array."""
    return None if values is None else values[rows]


def check_rows(lengths: Mapping[Input, int]) -> None:
    """Refuse inputs that differ in length or have no rows."""
    (first, rows), *others = lengths.items()
    for name, length in others:
        if length != rows:
            raise name.error(
                f"{first} has {plural(rows, 'row')} but {name} has {length:,}. "
                "They must be the same length, with one value for each row."
            )
    if not rows:
        raise first.error(
            f"{first} is empty: there are no rows to score. Check the filter or file that produced the data."
        )


def check_indexes(inputs: Mapping[Input, Any]) -> None:
    """Refuse pandas objects that hold the same rows in different orders: they are paired by position."""
    indexed = [(name, data.index) for name, data in inputs.items() if is_pandas(data)]
    for position, (first, index) in enumerate(indexed):
        for name, other in indexed[position + 1 :]:
            if len(index) == len(other) and not index.equals(other) and index.isin(other).all():
                raise name.error(
                    f"{first} and {name} have the same pandas index labels in a different order, so rows would be "
                    f"paired wrongly. Align them with .reindex({first.argument}.index), or pass .to_numpy() to pair "
                    "by position."
                )


def is_fractional(column: Vector) -> bool:
    """Say whether a column holds floats of which some are not whole."""
    if isinstance(column, pl.Series) or column.dtype.kind != "f":
        return False
    return bool((column[:100] != np.rint(column[:100])).any() or (column != np.rint(column)).any())


def keyed(values: Any) -> Any:
    """Turn a pandas series with an index of its own into a dict. Anything else stays as it is."""
    has_keys = is_pandas(values) and values.ndim == 1 and list(values.index) != list(range(len(values)))
    return values.to_dict() if has_keys else values
