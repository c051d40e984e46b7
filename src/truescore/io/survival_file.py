"""A file of survival predictions: each row's duration and event, and the models' scores and risks."""

from collections.abc import Callable, Mapping
from typing import Any

from truescore.errors import InputError, quote
from truescore.io.column_reader import ID_ROLES, LayoutReader, TableColumns, TaskHints
from truescore.io.column_spec import ColumnSpec, names_in
from truescore.io.table import FileTable


class SurvivalReader(LayoutReader):
    """Parses the columns that `columns` names as duration, event, score and risk. `spec` has all other roles."""

    def __init__(self, table: FileTable, columns: Mapping[str, Any], spec: ColumnSpec) -> None:
        super().__init__(table, table, spec, TaskHints())
        self.columns = _with_each_name(columns, table.find)

    def read(self) -> TableColumns:
        table = self.table
        truth = {role: self.columns[role] for role in ("duration", "event")}
        predictions = {role: self.columns[role] for role in ("score", "risk")}
        self.prediction_columns = list(dict.fromkeys(names_among(predictions)))
        for name in names_among(truth):
            if name in self.prediction_columns or names_among(truth).count(name) > 1:
                raise InputError(
                    f"Column {quote(name)} is given in two roles. Name a different column for the duration, for the "
                    "event and for each prediction.",
                    column=name,
                )
        described = filter(None, map(table.get, self._describing_columns))
        ids = map(table.get, names_in([name for role, name in self.roles.items() if role in ID_ROLES]))
        table.load([*names_among(self.columns), *described], list(filter(None, ids)))
        arguments = self._role_columns() | _with_each_name(predictions, table.numbers)
        arguments["duration"] = _with_each_name(truth["duration"], table.numbers)
        arguments["event"] = _with_each_name(truth["event"], lambda name: table.one_spelling([table.labels(name)])[0])
        arguments, rows = self._with_slices(arguments, {})
        return self._loaded(arguments, rows, tuple(names_among(truth)), "")


def _with_each_name(value: Any, change: Callable[[str], Any]) -> Any:
    """Apply `change` to each name in nested mappings. Values that were given in place of a name stay."""
    if isinstance(value, Mapping):
        return {key: _with_each_name(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, str) else value


def names_among(columns: Mapping[str, Any]) -> list[str]:
    """Return the names in nested mappings. A list of text there holds values, such as each row's event."""
    names: list[str] = []
    _with_each_name(columns, names.append)
    return names
