"""The argument `explore` of `evaluate`: which columns it stands for, in a file, in a frame or beside arrays."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from truescore.api.stacked_runs import length_of
from truescore.data.arrays import Rows, check_distinct, check_indexes, check_rows, frame_columns, is_pandas
from truescore.data.predictions import Predictions
from truescore.errors import Input, InputError, arg, check_choice
from truescore.io.column_reader import TableColumns
from truescore.io.column_spec import ColumnSpec, are_names
from truescore.io.searchable import Searchable, file_features, given_features, unused_columns
from truescore.io.table import FileTable
from truescore.io.typed_table import FrameTable, TypedTable, column_names

if TYPE_CHECKING:
    from truescore.scan.chunked import ChunkedPredictions
    from truescore.scan.files import LargeFiles

# The sample of a table that is read in chunks has about this many rows, and at most about this many cells.
_SAMPLE_ROWS = 1_000_000
_SAMPLE_CELLS = 25_000_000


@dataclass(frozen=True, eq=False)
class ExploreRequest:
    """The columns that `explore` names or holds. With neither, it stands for all the table's unused columns."""

    names: Sequence[str] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    # The seed of the sample, if the table is read in chunks.
    seed: int = 0

    @staticmethod
    def of(explore: Any, has_table: bool, seed: int | None = None) -> "ExploreRequest | None":
        """Check the argument, and return None if it asks for no search."""
        if explore is None or explore is False:
            return None
        if isinstance(explore, ExploreRequest):
            return explore
        names = [explore] if isinstance(explore, str) else explore
        if hasattr(names, "inferred_type"):
            # This is a pandas index, such as some of a frame's `columns`.
            names = list(names)
        if explore is True or are_names(names):
            if not has_table:
                raise InputError(
                    f"{arg('explore')} searches the columns of a table, and there is no table. Give the table as "
                    f'{arg("data")}, or give the columns themselves, as in explore={{"age": ages}}.',
                    argument="explore",
                )
            return ExploreRequest(() if explore is True else list(dict.fromkeys(names)), seed=seed or 0)
        is_series = isinstance(explore, pl.Series) or (is_pandas(explore) and explore.ndim == 1)
        columns = explore if isinstance(explore, Mapping) else frame_columns(explore)
        columns = {explore.name: explore} if is_series and explore.name else columns
        if not columns:
            raise InputError(
                f"{arg('explore')} must be True, the names of one or more columns, a frame, or {{name: values}}.",
                argument="explore",
            )
        check_distinct(columns, f"columns of {arg('explore')}")
        return ExploreRequest(values={str(name): column for name, column in columns.items()})

    @property
    def are_named(self) -> bool:
        """Whether the user picked each column by name. A frame or a mapping may well hold ids and the truth."""
        return bool(self.names)

    def beside(self, others: Mapping[Input, Any], rows: int, kept: Rows | None = None) -> Searchable:
        """Return the columns that were given as values, each with `rows` rows like the `others`."""
        for title, column in self.values.items():
            name = Input("explore", title)
            check_rows({next(iter(others)): rows, name: length_of(column, name)})
            check_indexes({**others, name: column})
        return given_features(self.values, are_named=False, kept=kept)

    def names_in_frame(self, frame: Any) -> list[Any]:
        """Return the columns of a frame that may be searched, before their roles are known."""
        known = column_names(frame)
        for name in self.names:
            check_choice("explore", name, known, f"column of {arg('data')} named")
        return list(self.names) if self.names or self.values else known

    def names_in_table(self, table: FileTable, spec: ColumnSpec, read: Collection[str], data: Predictions) -> list[str]:
        """Return the table's columns to search. `read` are those that its reader gave a role."""
        if self.names:
            return list(dict.fromkeys(map(table.find, self.names)))
        return unused_columns(table, spec, read, getattr(data.task, "classes", ()))

    def of_frame(
        self, frame: Any, table: FrameTable, spec: ColumnSpec, data: Predictions, loaded: TableColumns | None
    ) -> Searchable:
        """Return the columns to search of a frame in memory. `loaded` is what a layout's reader made of the frame."""
        _, kept = table.given_rows(loaded.kept if loaded else None)
        if self.values:
            return self.beside({Input("data"): frame}, len(frame), kept)
        names: list[Any] = self.names_in_table(table, spec, loaded.with_roles if loaded else (), data)
        # No argument can name the columns that pandas has numbered.
        names += [name for name in self.names_in_frame(frame) if not isinstance(name, str)]
        return given_features({str(name): frame[name] for name in names}, self.are_named, kept)

    def of_files(self, loaded: TableColumns, spec: ColumnSpec, data: Predictions) -> Searchable:
        """Return the columns to search of a file in memory, and of any file with the truth that was joined to it."""
        table = loaded.tables[0]
        assert isinstance(table, TypedTable)
        rows, kept = table.given_rows(loaded.kept)
        if self.values:
            return self.beside({Input("data"): None}, rows, kept)
        searchable = Searchable()
        for part in loaded.tables:
            # A name that both files have means the column beside the predictions, as it does in `by`.
            wanted = self.names or self.names_in_table(part, spec, loaded.with_roles, data)
            names = [part.find(name) for name in wanted if _holder(loaded.tables, name) is part]
            searchable |= file_features(part, list(dict.fromkeys(names)), self.are_named, loaded.kept)
        return searchable

    def of_chunks(self, data: Predictions, names: Sequence[str], files: "LargeFiles | None") -> Searchable:
        """Return these columns for a random sample of a large table, which is a lazy frame unless it has `files`."""
        width = len(names) + len(data.models) * max(len(data.stratum_totals), 2)
        most = min(_SAMPLE_ROWS, _SAMPLE_CELLS // width)
        sample, stored, positions = cast("ChunkedPredictions", data).random_rows(names, most, self.seed)
        if files is None:
            return replace(given_features(stored.to_dict(), self.are_named), sample=sample)
        source = files.sample_source(lambda wanted: map(stored.get_column, wanted), positions)
        table = FileTable(files.path, files.options, replace(source, last_row=(), text_parts=()))
        return replace(file_features(table, names, self.are_named), sample=sample)


def _holder(tables: Sequence[FileTable], name: str) -> FileTable:
    """Return the first table that has this column, or else the first of all."""
    return next((table for table in tables if table.get(name)), tables[0])
