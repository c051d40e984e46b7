"""Lists, NumPy, pandas, polars and Arrow input, turned into checked arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.errors import InputError, plural, quote

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int32]
Rows: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
# Numbers, booleans and dates are NumPy; text is a polars series, which holds it compactly.
Vector: TypeAlias = NDArray[Any] | pl.Series


@dataclass(frozen=True)
class Coded:
    """A column as its sorted distinct values and each row's position among them; -1 is missing."""

    codes: Codes
    values: NDArray[Any]


def is_pandas(data: object) -> bool:
    return hasattr(data, "iloc")


def frame_columns(data: Any) -> dict[Any, Any] | None:
    """The columns of a pandas, polars or Arrow table by name, or None for anything else."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    names = getattr(data, "columns" if is_pandas(data) or isinstance(data, pl.DataFrame) else "column_names", None)
    if names is None:
        return None
    if len(set(names)) < len(names):
        raise InputError("The table has two columns with the same name. Rename one of them.")
    return {name: data[name] for name in names}


def vector(data: Any, name: str) -> Vector:
    """One value per row. Missing values stay in, as NaN, NaT or null."""
    if type(data) is not np.ndarray:
        columns = frame_columns(data)
        if columns is not None and len(columns) == 1:
            (data,) = columns.values()
        if is_pandas(data) and data.ndim == 1:
            data = data.to_numpy() if isinstance(data.dtype, np.dtype) else data.to_numpy(object, na_value=None)
        elif isinstance(data, pl.Series) or type(data).__module__.startswith("pyarrow"):
            return _from_polars(pl.Series(data), name)
        elif isinstance(data, np.ma.MaskedArray):
            data = np.where(np.ma.getmaskarray(data), np.array(None), data.data)
    array = _as_array(data, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        came = f"has shape {array.shape}" if array.ndim else f"is a {type(data).__name__}"
        raise InputError(f"{name} must hold one value per row, but {came}. Pass a list, an array or one column.")
    if array.dtype.kind in "biufM":
        return array
    return _from_objects(array.astype(str).tolist() if array.dtype.kind == "S" else array.tolist())


def _as_array(data: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Give every row the same number of values.") from None
    # NumPy would spell a NaN among text as "nan", and so hide a missing value.
    return np.asarray(data, object) if array.dtype.kind == "U" and isinstance(data, list | tuple) else array


def _from_polars(series: pl.Series, name: str) -> Vector:
    if series.dtype.is_nested():
        raise InputError(f"{name} must hold one value per row, but holds lists. Pass one column per class.")
    if series.dtype == pl.Decimal or series.dtype == pl.Null or (series.dtype == pl.Boolean and series.has_nulls()):
        series = series.cast(pl.Float64)
    if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Date, pl.Datetime):
        return series.to_numpy()
    if series.dtype in (pl.Duration, pl.Time):
        return series.to_physical().to_numpy()
    return _from_objects(series.to_list()) if series.dtype == pl.Object else series.cast(pl.String)


def _from_objects(items: list[Any]) -> Vector:
    kinds = set(map(type, items)) - {type(None)}
    if kinds == {str}:
        return pl.Series(items, dtype=pl.String)
    items = [None if type(item).__name__ == "NAType" or item != item else item for item in items]
    kinds = set(map(type, items)) - {type(None)}
    if all(issubclass(kind, Real | np.bool_ | Decimal) for kind in kinds):
        if None in items or Decimal in kinds:
            return np.array([np.nan if item is None else float(item) for item in items])
        numbers = np.array(items)
        if numbers.dtype != object:
            return numbers
    elif all(issubclass(kind, date) for kind in kinds):
        return pl.Series(items, strict=False).to_numpy()
    return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)


def missing(column: Vector) -> Mask:
    if isinstance(column, pl.Series):
        return column.is_null().to_numpy()
    return np.isnan(column) if column.dtype.kind in "fM" else np.zeros(len(column), bool)


def refuse_rows(bad: Mask, name: str, what: str, remedy: str) -> None:
    """Raise where any row is bad, with how many are and where the first is."""
    if bad.any():
        rows = np.flatnonzero(bad if bad.ndim == 1 else bad.any(axis=1))
        raise InputError(f"{name} has {plural(len(rows), what)}, the first at position {rows[0]}. {remedy}")


def complete(data: Any, name: str) -> Vector:
    """A vector with no missing or infinite value."""
    column = vector(data, name)
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        check_finite(column, name)
    elif isinstance(column, pl.Series) or column.dtype.kind == "M":
        refuse_rows(missing(column), name, "missing value", "Fill them in, or leave those rows out.")
    return column


def check_finite(values: NDArray[Any], name: str) -> None:
    if not np.isfinite(values).all():
        refuse_rows(np.isnan(values), name, "missing value", "Fill them in, or leave those rows out.")
        refuse_rows(np.isinf(values), name, "infinite value", "Make them finite, or leave those rows out.")


def numbers(data: Any, name: str) -> Floats:
    """Finite float64 values, so that narrow integers cannot wrap and float32 cannot round."""
    column = complete(data, name)
    if isinstance(column, pl.Series):
        parsed = column.str.strip_chars().cast(pl.Float64, strict=False)
        if parsed.has_nulls():
            row = int(parsed.is_null().arg_true()[0])
            raise InputError(f"{name} must hold numbers, but has {quote(column[row])} at position {row}.")
        column = parsed.to_numpy()
        check_finite(column, name)
    if column.dtype.kind == "M":
        raise InputError(f"{name} must hold numbers, but holds dates. Convert them, to days for example.")
    return np.ascontiguousarray(column, np.float64)


def number_table(data: Any, name: str) -> tuple[Floats, list[Any] | None]:
    """One or two dimensions of numbers, and the column names where they have any."""
    if isinstance(data, pl.Series) and data.dtype.is_nested():
        data = data.to_list()
    columns = frame_columns(data)
    if columns is not None and len(columns) > 1:
        table = np.column_stack([numbers(column, f"{name} column {quote(key)}") for key, column in columns.items()])
        return table, list(columns)
    if columns:
        return numbers(data, name), list(columns)
    if isinstance(data, np.ndarray | list | tuple):
        array = _as_array(data, name)
        if array.ndim == 2 and array.shape[1] > 1:
            flat = array.ravel() if array.dtype.kind in "biuf" else numbers(array.ravel(), name)
            table = np.asarray(flat, np.float64).reshape(array.shape)
            check_finite(table, name)
            return table, None
    title = getattr(data, "name", None)
    return numbers(data, name), [title] if isinstance(title, str) and title else None


def factorize(column: Vector) -> Coded:
    if isinstance(column, pl.Series):
        words = column.drop_nulls().unique().sort()
        codes = column.cast(pl.Enum(words)).to_physical().cast(pl.Int32).fill_null(-1)
        return Coded(codes.to_numpy(), words.to_numpy())
    if column.dtype.kind in "biu" and len(column):
        low, high = int(column.min()), int(column.max())
        if high - low <= len(column) + 1000 and max(abs(low), abs(high)) < 2**30:
            return _factorize_range(column, low, high)
    absent = missing(column)
    values = np.unique(column[~absent])
    return Coded(np.where(absent, -1, np.searchsorted(values, column)).astype(np.int32), values)


def _factorize_range(column: NDArray[Any], low: int, high: int) -> Coded:
    """Whole numbers in a short range need no sort."""
    offsets = column.astype(np.int32)
    if low:
        offsets -= low
    seen = np.ones(high - low + 1, bool) if high - low <= 1 else np.bincount(offsets) > 0
    codes = offsets if seen.all() else (np.cumsum(seen, dtype=np.int32) - 1)[offsets]
    return Coded(codes, (np.flatnonzero(seen) + low).astype(column.dtype))


def take(column: Vector, rows: Rows) -> Vector:
    return column.gather(rows) if isinstance(column, pl.Series) else column[rows]


def check_rows(lengths: Mapping[str, int]) -> None:
    (first, rows), *others = lengths.items()
    for name, length in others:
        if length != rows:
            raise InputError(
                f"{first} has {plural(rows, 'row')} but {name} has {length:,}. "
                "They must be the same length, with one value for each row."
            )
    if not rows:
        raise InputError(f"{first} is empty: there are no rows to score. Check the filter or file that it came from.")


def check_indexes(inputs: Mapping[str, Any]) -> None:
    """Refuse pandas objects that hold the same rows in different orders: they are paired by position."""
    indexed = [(name, data.index) for name, data in inputs.items() if is_pandas(data)]
    for at, (first, index) in enumerate(indexed):
        for name, other in indexed[at + 1 :]:
            if len(index) == len(other) and not index.equals(other) and index.isin(other).all():
                raise InputError(
                    f"{first} and {name} have the same pandas index labels in a different order, so rows would be "
                    f"paired wrongly. Align them with .reindex({first}.index), or pass .to_numpy() to pair by position."
                )
