"""Columns that come from Python, and so need no parsing: those of a frame, and arrays given beside a file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Rows, check_rows, is_dask, is_pandas, vector
from truescore.data.dates import parse_times
from truescore.data.forks import check_not_forked
from truescore.errors import Input, InputError, arg, at_row
from truescore.io.source import ReadOptions, Source, no_blanks, series_from_arrow
from truescore.io.spellings import folded
from truescore.io.table import FileTable


class TypedTable(FileTable):
    """A table with further columns of `values`, which are taken as they are for any role."""

    def __init__(self, path: str, options: ReadOptions, source: Source | None, values: Mapping[str, Any]) -> None:
        super().__init__(path, options, source)
        self._typed: dict[str, Callable[[], pl.Series]] = {
            name: partial(plain_column, column, title_of(name)) for name, column in values.items()
        }
        # The rows of the typed columns that are in use, where that is not all of them in order.
        self._typed_rows: Rows | None = None
        self._typed_length: int | None = None

    def get(self, name: str) -> str | None:
        return name if name in self._typed else super().get(name)

    def load(self, columns: Iterable[str], ids: Iterable[str] = ()) -> None:
        columns = list(columns)
        ids = list(ids)
        super().load(*([name for name in names if name not in self._typed] for names in (columns, ids)))
        for name in (*columns, *ids):
            if name in self._typed and name not in self._read:
                column = self._typed[name]()
                if self._typed_rows is None:
                    check_rows({Input("data"): len(self.positions), Input(column=column.name): len(column)})
                self._read[name] = column if self._typed_rows is None else column.gather(self._typed_rows)

    def keep(self, rows: Rows) -> None:
        # While a file's first columns are read, it drops rows that were never data. Values are given without those.
        if self._read:
            self.load(name for name in self._typed if name != title_of(name))
            self._typed_length = self._typed_length or len(self.positions)
            self._typed_rows = rows if self._typed_rows is None else self._typed_rows[rows]
        super().keep(rows)

    def given_rows(self, kept: Rows | None) -> tuple[int, Rows | None]:
        """Return how long a column of values beside the table must be, and which of its rows those `kept` are."""
        if self._typed_rows is None or self._typed_length is None:
            return len(self.positions), kept
        return self._typed_length, self._typed_rows if kept is None else self._typed_rows[kept]

    def numbers(self, name: str, *arguments: Any, **options: Any) -> pl.Series:
        return self.raw(name) if name in self._typed else super().numbers(name, *arguments, **options)

    def labels(self, name: str, words_allowed: bool = False) -> pl.Series:
        return self.raw(name) if name in self._typed else super().labels(name, words_allowed)

    def ids(self, name: str) -> pl.Series:
        return self.raw(name) if name in self._typed else super().ids(name)

    def times(self, name: str) -> pl.Series:
        if name not in self._typed:
            return super().times(name)
        column = self.raw(name)
        is_text = column.dtype == pl.String and not column.has_nulls()
        return pl.Series(column.name, parse_times(column, Input(column=column.name))) if is_text else column

    def slices(self, name: str) -> pl.Series:
        return self.raw(name) if name in self._typed else super().slices(name)


class FrameTable(TypedTable):
    """A frame of pandas, polars, Arrow or Dask. No value of it is changed or left out."""

    def __init__(self, frame: Any, values: Mapping[str, Any]) -> None:
        names = [name for name in column_names(frame) if isinstance(name, str)]
        rows = 0 if is_lazy(frame) else len(frame)
        source = Source(names, rows, lambda *_: [], partial(no_blanks, rows), lambda row: row, "position")
        super().__init__("", ReadOptions(exact_labels=True, keep_na=True), source, values)
        self.title = arg("data")
        # An index that was read as a column is no candidate for any role, though it may be named.
        self.names = [name for name in names if name.strip() in self.names]
        self._typed |= {name: partial(self._column_of, frame, name) for name in names}

    def _column_of(self, frame: Any, name: str) -> pl.Series:
        column = plain_column(frame_subset(frame, [name])[name], name)
        # A lazy frame's length is known only once a column of it is read.
        self._source.rows = len(column)
        return column

    def get(self, name: str) -> str | None:
        matches = [name] if name in self._typed else [column for column in self.names if folded(column) == folded(name)]
        return matches[0] if len(matches) == 1 else None

    def load(self, columns: Iterable[str], ids: Iterable[str] = ()) -> None:
        columns = sorted(columns, key=lambda name: name != title_of(name))
        if not self._source.rows and columns and columns[0] != title_of(columns[0]):
            columns.insert(0, self.names[0])
        super().load(columns, ids)

    def where(self, bad: pl.Series) -> str:
        return at_row(self.line(bad.arg_true()[0]))

    def one_spelling(self, columns: Sequence[pl.Series]) -> list[pl.Series]:
        return list(columns)

    def complete_rows(self, columns: Iterable[pl.Series]) -> None:
        """Leave missing values to the validator, which refuses them."""


def title_of(name: str) -> str:
    """Return a column's name for messages, without the suffix that tells given values from a file's columns."""
    return name.partition("\0")[0]


def column_names(frame: Any) -> list[Any]:
    if isinstance(frame, pl.LazyFrame):
        check_not_forked()
        return frame.collect_schema().names()
    names = getattr(frame, "column_names" if hasattr(frame, "num_rows") else "columns", None)
    if names is None:
        raise InputError(f"{arg('data')} must be a frame or a path, but is a {type(frame).__name__}.", argument="data")
    return list(names)


def with_nested_columns(frame: Any, names: Iterable[str]) -> Any:
    """Return the frame with a column for each name that is the path, or the end of the path, of a nested field."""
    known = column_names(frame)
    lacking = [name for name in names if name not in known]
    if not lacking or is_dask(frame):
        return frame
    if is_pandas(frame):
        records = {name: column.iloc[0] for name, column in frame.items() if len(column) and column.dtype == object}
    else:
        frame = frame if isinstance(frame, pl.DataFrame | pl.LazyFrame) else pl.DataFrame(frame)
        records = dict(frame.collect_schema())
    paths = list(_leaf_paths(records))
    for name in lacking:
        matches = [path for path in paths if len(path) > 1 and f".{'.'.join(map(str, path))}".endswith(f".{name}")]
        if len(matches) != 1:
            continue
        column, *keys = matches[0]
        if is_pandas(frame):
            frame = frame.assign(**{name: reduce(lambda values, key: values.str.get(key), keys, frame[column])})
        else:
            leaf = reduce(lambda values, key: values.struct.field(key), keys, pl.col(column))
            frame = frame.with_columns(leaf.alias(name))
    return frame


def _leaf_paths(value: Any) -> Iterator[tuple[Any, ...]]:
    """Yield the keys that lead to each plain value in nested mappings or struct types."""
    fields = value.to_schema() if isinstance(value, pl.Struct) else value
    if not isinstance(fields, Mapping):
        yield ()
        return
    for key, field in fields.items():
        yield from ((key, *path) for path in _leaf_paths(field))


def is_lazy(frame: Any) -> bool:
    """Say whether it is a LazyFrame or a Dask DataFrame."""
    return isinstance(frame, pl.LazyFrame) or is_dask(frame)


def frame_subset(frame: Any, names: Sequence[str]) -> Any:
    """Return a frame in memory that has at least these columns."""
    if isinstance(frame, pl.LazyFrame):
        return frame.select(pl.selectors.by_name(names)).collect()
    if not is_lazy(frame):
        return frame
    computed = frame[list(names)].compute()
    # Each partition may number its own rows.
    return computed if computed.index.is_unique else computed.reset_index(drop=True)


def plain_column(given: Any, name: str) -> pl.Series:
    """Convert a column to polars, with null for what is missing. Lists and Spark ML's vectors become arrays."""
    if is_pandas(given) and given.ndim == 1:
        column = _from_pandas(given, name)
    else:
        column = (
            given.alias(name) if isinstance(given, pl.Series) else pl.Series(name, vector(given, Input(column=name)))
        )
    if column.dtype == pl.Struct:
        from truescore.io import spark

        if spark.is_vector((vectors := column.rechunk().to_arrow()).type):
            return pl.Series(name, spark.spread(vectors, spark.width_of(vectors)))
    if column.dtype == pl.List and len(widths := column.list.len().unique()) == 1 and widths[0]:
        return column.list.to_array(widths[0])
    if column.dtype.is_float():
        return column.fill_nan(None)
    return column.cast(pl.String) if column.dtype == pl.Categorical else column


def _from_pandas(column: Any, name: str) -> pl.Series:
    import pyarrow as pa

    if hasattr(column.dtype, "categories"):
        levels = _from_pandas(column.dtype.categories.to_series(), name)
        if column.dtype.ordered and levels.dtype == pl.String:
            levels = levels.cast(pl.Enum(levels))
        return levels.extend_constant(None, 1)[np.asarray(column.array.codes, np.int64)]
    is_nested = column.dtype == object and len(column) and isinstance(column.iloc[0], dict | list | np.ndarray)
    if is_nested or not (isinstance(column.dtype, np.dtype) or column.dtype.name.startswith(("period", "interval"))):
        return series_from_arrow(name, pa.array(column))
    values = vector(column, Input(column=name))
    # polars has no unit as coarse as seconds.
    is_coarse = isinstance(values, np.ndarray) and values.dtype == "datetime64[s]"
    return pl.Series(name, np.asarray(values, "datetime64[ms]") if is_coarse else values)
