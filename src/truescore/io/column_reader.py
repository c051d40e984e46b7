"""What the readers of all layouts of predictions share: the columns that relate the rows, the slices and the notes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import polars as pl

from truescore.data.arrays import Rows, positional_names
from truescore.errors import listing, quote
from truescore.io.column_spec import ColumnSpec, Reference, names_in
from truescore.io.saved_predictions import STUDY_COLUMN
from truescore.io.table import FileTable, gather
from truescore.io.typed_table import title_of

# These hold the same value in every row, and settle an option of the task.
OPTION_ROLES = ("pos_label", "task")
ID_ROLES = ("groups", "fold", "row_id", "run", "series", *OPTION_ROLES, STUDY_COLUMN)


@dataclass(frozen=True)
class TableColumns:
    """A table's parsed columns, by the argument that each fills."""

    arguments: dict[str, Any]
    notes: list[str]
    # From a position in the arguments to the line in the file.
    line: Callable[[int], int]
    # What those numbers count, such as "line" or "row".
    place: str
    _: KW_ONLY
    # The same arguments with the columns' names, by which a large table's chunks are read.
    named: dict[str, Any] = field(default_factory=dict)
    # The rows of the table that the arguments hold, where that is not all of them.
    kept: Rows | None = None
    # The table of the predictions and any that was joined to it, and their columns with a role other than slicing.
    tables: tuple[FileTable, ...] = ()
    with_roles: tuple[str, ...] = ()


@dataclass(frozen=True)
class TaskHints:
    """The options of the task that bear on how columns are parsed."""

    task: str | None = None
    pos_label: Any = None
    # What the truth holds in each task: "classes" or "quantities".
    truth_holds: Mapping[str, str] = field(default_factory=dict)
    # Whether the caller listed the classes of the score columns.
    has_labels: bool = False
    # Whether the caller takes only scores, so that a message must not ask for labels.
    needs_scores: bool = False
    # Whether a column of seeds that has no role is refused, where the rows repeat under it.
    refuses_seeds: bool = False


class LayoutReader:
    """Reads the columns of a spec from `table`. `solution` holds the truth, and is `table` unless files were joined."""

    def __init__(self, table: FileTable, solution: FileTable, spec: ColumnSpec, hints: TaskHints) -> None:
        self.table = table
        self.solution = solution
        self.spec = spec
        self.hints = hints
        self.roles = {role: reference for role, reference in spec.roles.items() if reference}
        self.prediction_columns: list[str] = []
        self.notes: list[str] = []
        self.named: dict[str, Any] = {}

    @property
    def _describing_columns(self) -> list[str]:
        """The names of the columns that relate or slice the rows."""
        return [*names_in(self.roles), *(name for name, _ in self.spec.by)]

    def _locate(self, name: str) -> tuple[FileTable, str]:
        """Return the table that has this column, preferring that of the predictions, and the column's name there."""
        table = self.solution if self.table.get(name) is None and self.solution.get(name) else self.table
        return table, table.find(name)

    def _role_columns(self) -> dict[str, Any]:
        """Parse the column of each role, and settle the task and the positive class."""

        def parsed(role: str, name: str) -> pl.Series:
            table, column = self._locate(name)
            if role in ID_ROLES:
                return table.ids(column)
            if role == "horizon" and not table.holds_numbers(column):
                return table.slices(column)
            return table.times(column) if role == "time" else table.amounts(column)

        arguments: dict[str, Any] = {}
        for role, reference in self.roles.items():
            self.named[role] = tuple(self._locate(name)[1] for name in names_in(reference))
            columns = [parsed(role, name) for name in dict.fromkeys(self.named[role])]
            arguments[role] = columns[0] if len(columns) == 1 else pl.DataFrame(columns)
        for role in OPTION_ROLES:
            stated = getattr(self.hints, role)
            arguments[role] = arguments[role][0] if stated is None and role in arguments else stated
        return arguments

    def _with_slices(
        self, arguments: dict[str, Any], derived: Mapping[str, pl.Series]
    ) -> tuple[dict[str, Any], Rows | None]:
        """Add the slices, which may name `derived` columns. Return the rows that lack no value, and which those are."""
        rows = self.table.complete_rows(_every_series(arguments))
        by = {}
        self.named["by"] = {}
        for name, title in self.spec.by:
            if name.lower() in derived:
                by[title or name.lower()] = derived[name.lower()]
            else:
                table, column = self._locate(name)
                by[title or column] = table.slices(column)
                self.named["by"][title or column] = (column,)
        arguments = arguments | {"by": by or None}
        return (arguments if rows is None else gather(arguments, rows)), rows

    def _loaded(self, arguments: dict[str, Any], rows: Rows | None, truth: Reference, tool: str) -> TableColumns:
        """Return the arguments with a note that says which columns were used."""
        parts = [f"truth {_listed(truth)}", f"predictions {_listed(tuple(self.prediction_columns))}"]
        parts += [
            f"{role.replace('_', ' ')} {_listed(reference)}"
            for role, reference in self.roles.items()
            if role not in (*OPTION_ROLES, STUDY_COLUMN)
        ]
        note = f"Columns{f' ({tool} format)' if tool else ''}: {'; '.join(parts)}."
        table = self.table
        return TableColumns(
            arguments,
            list(dict.fromkeys([note, *self.notes, *table.notes, *self.solution.notes])),
            lambda row: table.line(row if rows is None else rows[row]),
            table.place,
            named=self.named,
            kept=rows,
            tables=tuple(dict.fromkeys([table, self.solution])),
            with_roles=tuple(names_in([truth, self.prediction_columns, self.roles, self.named | {"by": None}])),
        )


def matrix_columns(table: FileTable, reference: Reference) -> dict[str, str]:
    """Return the columns of a matrix by their titles, or nothing if the reference names one plain column."""
    if isinstance(reference, tuple):
        return {title_of(name): table.find(name) for name in reference}
    columns = table.vector_columns(reference)
    return dict(zip(positional_names(len(columns)), columns, strict=True))


def _listed(reference: Reference) -> str:
    return quote(title_of(reference)) if isinstance(reference, str) else listing(map(title_of, reference), 5)


def _every_series(value: Any) -> Iterator[pl.Series]:
    """Yield each series in nested mappings and frames."""
    if isinstance(value, pl.Series):
        yield value
    elif isinstance(value, Mapping | pl.DataFrame):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _every_series(item)
