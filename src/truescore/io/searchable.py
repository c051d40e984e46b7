"""The columns of a table of predictions that may be searched for weak spots, typed as features are."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Rows, vector
from truescore.data.features import is_categorical
from truescore.data.predictions import Predictions
from truescore.errors import Input, InputError
from truescore.io import outputs
from truescore.io.column_spec import ColumnSpec, names_in
from truescore.io.layouts import recognise
from truescore.io.source import ReadOptions, Source, no_blanks
from truescore.io.table import FileTable
from truescore.io.typed_table import title_of

_UNREADABLE = "has values that cannot all be read in the same way"
_OUTPUT_NAME = re.compile(r"y_(pred|score|proba?)(_.+)?", re.IGNORECASE)
# Prefixes of class columns that a feature's name may well start with too.
_WEAK_PREFIXES = ("", "p")


@dataclass(frozen=True, eq=False)
class Searchable:
    """The columns to search, with a value for each row of the input, and the reason for each that was unreadable."""

    columns: dict[str, Any] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    are_named: bool = False
    # For a table that is read in chunks: the predictions of the random rows that the columns hold.
    sample: Predictions | None = None

    def __or__(self, other: "Searchable") -> "Searchable":
        return Searchable(self.columns | other.columns, self.unreadable | other.unreadable)


def unused_columns(table: FileTable, spec: ColumnSpec, read: Collection[str], classes: Sequence[Any]) -> list[str]:
    """List the columns that have no role, other than to slice by. `read` are those that a reader gave a role."""
    named = [spec.truth, spec.on, spec.roles, [output.column for output in spec.outputs if output.role != "proba"]]
    is_model = any(output.model == spec.baseline for output in spec.outputs)
    references = [*names_in(named), *names_in(None if is_model else spec.baseline), *read]
    # Values that were given as a named series most often come from the table's column of that name.
    taken = {table.get(title_of(name)) for name in references}
    taken |= set(_layout_columns(table, spec, classes))
    return [name for name in dict.fromkeys(table.names) if name not in taken and not _OUTPUT_NAME.fullmatch(name)]


def _layout_columns(table: FileTable, spec: ColumnSpec, classes: Sequence[Any]) -> Iterator[str | None]:
    """Yield the columns that another tool's layout, or saved predictions, give a role, whether or not it is used."""
    layout = recognise(table, table.get(spec.truth) if isinstance(spec.truth, str) else None)
    if not layout.tool:
        return
    yield from (layout.truth, layout.training[0], *layout.roles.values(), *layout.fold, *(layout.candidate or ()))
    yield from names_in(layout.baseline)
    for model in layout.models.values():
        yield from (model.pred, model.score, model.confidence)
        for prefix in model.prefixes:
            if prefix not in _WEAK_PREFIXES:
                yield from (name for name in table.names if name.startswith(prefix))
            elif classes:
                yield from outputs.class_columns(table, prefix, list(classes), set(), layout.numbers_classes)


def file_features(table: FileTable, names: Sequence[str], are_named: bool, kept: Rows | None = None) -> Searchable:
    """Read these columns as features, in the rows that are `kept`. An unreadable one is refused only if named."""
    table.load(names)
    read = Searchable()
    for name in names:
        try:
            column = _feature(table, name)
        except InputError:
            if are_named:
                raise
            read.unreadable[name] = _UNREADABLE
        else:
            read.columns[name] = column if kept is None else column.gather(kept)
    return read


def _feature(table: FileTable, name: str) -> pl.Series:
    if (column := table.raw(name)).dtype != pl.String:
        return column
    # Declared categories are levels as they stand, also if they spell numbers.
    return column.cast(pl.Categorical) if name in table.categorical else table.feature(name)


def given_features(columns: Mapping[str, Any], are_named: bool, kept: Rows | None = None) -> Searchable:
    """Type columns that come from Python as those of a file are typed, so that both give the same spots."""
    read = Searchable()
    for name, given in columns.items():
        if (text := _text_of(given, name)) is None:
            read.columns[name] = given if kept is None else column_at(given, kept)
            continue
        typed = file_features(_table_of(text), [name.strip()], are_named, kept)
        read.columns.update(dict(zip([name], typed.columns.values(), strict=False)))
        read.unreadable.update(typed.unreadable)
    return read


def _text_of(given: Any, name: str) -> pl.Series | None:
    """Return a column of text, or None for declared categories and for any other type, which need no parsing."""
    if is_categorical(given):
        return None
    try:
        column = vector(given, Input(column=name))
    except InputError:
        return None
    return column.alias(name) if isinstance(column, pl.Series) else None


def column_at(given: Any, rows: Rows) -> Any:
    """Return some rows of a column, with its type."""
    if isinstance(given, pl.Series | np.ndarray):
        return given[rows]
    return given.take(rows) if hasattr(given, "take") else [given[row] for row in rows]


def _table_of(column: pl.Series) -> FileTable:
    """Present one column as a file of its own."""
    rows = len(column)
    source = Source([column.name], rows, lambda *_: [column], partial(no_blanks, rows), lambda row: row, "position")
    return FileTable("", ReadOptions(), source)
