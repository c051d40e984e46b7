"""A dated table of any size, read and predicted one batch at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import polars as pl

from truescore.api.final_model import FinalModel
from truescore.api.predicting import (
    as_classes,
    known_levels,
    predicted,
    ready_for_file,
    role_columns,
    rows_of_file,
    scoring_table,
)
from truescore.api.promise import Promise
from truescore.data import cells
from truescore.data.arrays import is_dask, is_pandas
from truescore.data.dates import date_order, read_dates
from truescore.errors import Input, InputError, arg, current_terms, no_such, quote, speaking_in
from truescore.fitting.intake import NewRows
from truescore.io.new_rows import read_new_rows
from truescore.io.source import NoRows, ReadOptions
from truescore.io.table import DOUBTFUL_LABELS, FileTable
from truescore.io.typed_table import FrameTable, column_names
from truescore.scan.executor import Executor
from truescore.scan.files import large_files
from truescore.scan.table import chunk_rows

# Files with more rows are read in pieces. Unlike an evaluation, monitoring reads them only once.
_MOST_ROWS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class DatedBatch:
    """Some rows of the table: their dates, their `scoring_table`, and the model's columns as it read them."""

    days: pl.Series
    scoring: pl.DataFrame
    features: pl.DataFrame
    has_target: bool
    notes: Sequence[str]


@dataclass(frozen=True)
class DatedReader:
    """Reads a table for a model whose `promise` names the target, with the rows' dates in the column `time`."""

    model: FinalModel
    promise: Promise
    time: str
    options: ReadOptions

    def batches(self, data: Any) -> Iterator[DatedBatch]:
        """Yield the batches of a frame, a file or a folder."""
        if isinstance(data, str | os.PathLike):
            # Reading files changes how the model parses, and the caller's model must stay as it is.
            return replace(self, model=deepcopy(self.model))._of_files(os.fspath(data))
        return self._of_frame(data)

    def _of_files(self, path: str) -> Iterator[DatedBatch]:
        formats = ready_for_file(self.model)
        promise = self.promise
        names = [*formats, self.time, *filter(None, (promise.target, promise.groups, promise.time, promise.weights))]
        options = replace(self.options, expected=(*formats, self.time), drop_missing=True)
        large = large_files(path, options, Executor(None, current_terms().arguments), _MOST_ROWS_AT_ONCE)

        def tables(wanted: Sequence[str]) -> Iterator[FileTable]:
            return large.tables(wanted) if large else iter([FileTable(path, options)])

        day_first = cache(lambda: self._day_first(tables([self.time])))
        for table in tables(names):
            try:
                features = read_new_rows(table, formats, known_levels(self.model))
            except NoRows:
                if large is None:
                    raise
                continue
            described = self._described(table, day_first)
            size = chunk_rows(len(formats))
            for start in range(0, len(features), size):
                with speaking_in(replace(current_terms(), place=partial(_line_in, table, start))):
                    rows = rows_of_file(self.model, features.slice(start, size))
                yield self._batch(rows, described.slice(start, size), table)

    def _of_frame(self, data: Any) -> Iterator[DatedBatch]:
        names = column_names(data)
        size = chunk_rows(len(names))
        day_first = cache(lambda: self._day_first(FrameTable(part, {}) for part in _slices(data, size)))
        profile = self.promise.profile
        # A model that was fitted on an array takes its columns by position, so the others must go.
        unread = (self.time, self.promise.target) if profile and profile.container == "array" else ()
        terms = current_terms()
        start = 0
        for part in _slices(data, size):
            table = FrameTable(part, {})
            with speaking_in(replace(terms, place=partial(_position_in, terms.place, start))):
                described = self._described(table, day_first)
                rows = self.model.read(part[[name for name in names if name not in unread]] if unread else part)
            yield self._batch(rows, described, table)
            start += len(part)

    def _described(self, table: FileTable, day_first: Callable[[], bool]) -> pl.DataFrame:
        """Read each row's date, its truth if the table has the target, and its roles."""
        columns = {"day": self._days(table, day_first)}
        if target := table.get(str(self.promise.target)):
            columns["truth"] = self._truth(table, target)
        roles = role_columns(self.promise, table)
        if self.promise.is_weighted and "sample_weight" not in roles and target and columns["truth"].count():
            needed = f"column {quote(self.promise.weights)}" if self.promise.weights else "weights"
            remedy = "Add that column" if self.promise.weights else "Finalize a model whose weights are a named column"
            raise InputError(f"The promise is about weighted rows, and the table has no {needed}. {remedy}.")
        return pl.DataFrame(columns | roles)

    def _truth(self, table: FileTable, target: str) -> pl.Series:
        """Read the target as the model's classes or as quantities, with null where the label has not arrived."""
        has_classes = hasattr(self.model, "classes_")
        truth = table.raw(target)
        if truth.count():
            truth = table.labels(target, words_allowed=True) if has_classes else table.numbers(target)
        try:
            return as_classes(self.model, truth) if has_classes else truth.cast(pl.Float64)
        except (InputError, pl.exceptions.PolarsError) as error:
            cause = error if has_classes else "The column holds values that are not numbers."
            raise InputError(
                f"Column {quote(target)} cannot be read as the target. {cause} Correct those cells, and leave a cell "
                "empty where the label has not arrived.",
                column=target,
            ) from None

    def _time_column(self, table: FileTable) -> pl.Series:
        """Return the column of dates, as dates or else as text."""
        if table.get(self.time) is None:
            absent = no_such("column", self.time, table.names, most=40)
            doubts = "" if isinstance(table, FrameTable) else table.header_doubts()
            raise InputError(f"{absent} Name the column of dates with {arg('time')}.{doubts}", argument="time")
        name = table.find(self.time)
        column = table.raw(name)
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            # A file's times are read in UTC, so a frame's must be too.
            return column.dt.convert_time_zone("UTC")
        if column.dtype in (pl.Date, pl.Datetime):
            return column
        if column.dtype.is_nested():
            raise InputError(f"Column {quote(name)} holds no dates. Name a column of dates as {arg('time')}.")
        return cells.without_missing_words(cells.without_zero_decimals(column.cast(pl.String)), DOUBTFUL_LABELS)

    def _days(self, table: FileTable, day_first: Callable[[], bool]) -> pl.Series:
        """Read each row's calendar day, and refuse a row that has none."""
        column = self._time_column(table)
        name = quote(column.name)
        if column.has_nulls():
            raise InputError(
                f"Column {name} has no date {table.where(column.is_null())}, so that row belongs to no period. Fill "
                "in the missing dates, or remove those rows.",
                argument="time",
                column=column.name,
            )
        if column.dtype != pl.String:
            return column.dt.date()
        source = Input(column=column.name)
        try:
            is_day_first = None if (order := date_order(column, source)) is None else order != "month first"
        except InputError:
            is_day_first = day_first()
        try:
            return read_dates(column, source, is_day_first).dt.date()
        except InputError as error:
            # Numbers put rows in order, but do not say where a month ends.
            cause = str(error).replace(", or give numbers in time order", "")
            if table.holds_numbers(table.find(self.time)):
                cause = f"Column {name} holds numbers such as {column[0]}, and not dates. Write dates as 2024-12-31."
            raise InputError(cause, argument="time", column=column.name) from None

    def _day_first(self, tables: Iterator[FileTable]) -> bool:
        """Find a batch whose dates show whether the day comes before the month, since one batch may not show that."""
        refusals = []
        for table in tables:
            try:
                column = self._time_column(table)
                order = date_order(column, Input(column=column.name)) if column.dtype == pl.String else None
            except InputError as error:
                refusals.append(error)
                continue
            if order in ("day first", "month first"):
                return order == "day first"
        raise refusals[0]

    def _batch(self, rows: NewRows, described: pl.DataFrame, table: FileTable) -> DatedBatch:
        roles = described.to_dict()
        days = roles.pop("day")
        truth = roles.pop("truth", pl.repeat(None, len(days), eager=True))
        scoring = scoring_table(predicted(self.model, rows), truth, roles)
        features = pl.DataFrame([_as_series(name, values) for name, values in rows.columns.items()])
        return DatedBatch(days, scoring, features, "truth" in described.columns, table.notes)


def _as_series(name: str, values: Any) -> pl.Series:
    is_dates = not isinstance(values, pl.Series) and values.dtype.kind == "M"
    return pl.Series(name, values.astype("datetime64[us]") if is_dates else values)


def _line_in(table: FileTable, start: int, row: int) -> str:
    return f"on {table.place} {table.line(start + row)}"


def _position_in(place: Callable[[int], str], start: int, row: int) -> str:
    return place(start + row)


def _slices(frame: Any, size: int) -> Iterator[Any]:
    """Yield a frame's rows as frames in memory of at most `size` rows."""
    parts: Iterator[Any]
    if isinstance(frame, pl.LazyFrame):
        parts = frame.collect_batches(chunk_size=size)
    elif is_dask(frame):
        parts = (partition.compute() for partition in frame.partitions)
    else:
        parts = iter([frame if is_pandas(frame) else pl.DataFrame(frame)])
    for part in parts:
        for start in range(0, len(part), size):
            yield part.slice(start, size) if isinstance(part, pl.DataFrame) else part.iloc[start : start + size]
