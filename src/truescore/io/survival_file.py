"""A file of survival predictions: each row's duration and event, and the models' scores and risks."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from truescore.data.output import LONE_MODEL
from truescore.errors import InputError, if_flag, quote
from truescore.io.column_reader import ID_ROLES, LayoutReader, TableColumns, TaskHints
from truescore.io.column_spec import ColumnSpec, names_in
from truescore.io.saved_predictions import SAVED_LAYOUT, SavedColumns, saved_columns
from truescore.io.table import FileTable

_TIMEDELTA = r"^\s*(-?\d+) days?(?: \+?(\d\d):(\d\d):(\d\d(?:\.\d+)?))?\s*$"


class SurvivalReader(LayoutReader):
    """Parses the columns that `columns` names as duration, event, score and risk. `spec` has all other roles."""

    def __init__(self, table: FileTable, columns: Mapping[str, Any], spec: ColumnSpec) -> None:
        super().__init__(table, table, spec, TaskHints())
        self.columns = _with_each_name(columns, table.find)
        # Whichever columns the user scores, rows that a study repeated are no extra evidence.
        self.saved = saved_survival(table)
        if self.saved:
            table.take_verbatim()
            self.roles = self.saved.roles | self.roles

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
        arguments["duration"] = _with_each_name(truth["duration"], self._durations)
        arguments["event"] = _with_each_name(truth["event"], lambda name: table.one_spelling([table.labels(name)])[0])
        if self.saved and self.saved.baseline:
            arguments["baseline"] = _with_each_name(self.saved.baseline, table.numbers)
        arguments, rows = self._with_slices(arguments, {})
        return self._loaded(arguments, rows, tuple(names_among(truth)), SAVED_LAYOUT if self.saved else "")

    def _durations(self, name: str) -> pl.Series:
        """Parse a column of numbers, or of timedeltas as pandas writes them to text."""
        column = self.table.raw(name)
        if column.dtype != pl.String or not column.str.contains(_TIMEDELTA).all():
            return self.table.numbers(name)
        parts = column.str.extract_groups(_TIMEDELTA).struct.unnest().cast(pl.Float64)
        days, hours, minutes, seconds = parts
        time_of_day = (3600 * hours + 60 * minutes + seconds).fill_null(0)
        return (1000 * (86_400 * days + time_of_day)).round().cast(pl.Int64).cast(pl.Duration("ms")).alias(name)


def saved_survival(table: FileTable) -> SavedColumns | None:
    """Return the columns of a survival study's saved predictions, or None for any other table."""
    saved = saved_columns(table.names, table.get)
    return saved if saved and saved.is_survival and saved.are_of_a_study(table.raw) else None


def read_saved_survival(table: FileTable, spec: ColumnSpec) -> TableColumns:
    """Read every model of a survival study's saved predictions: score_<model>, and risk_<model>_<horizon>."""
    if spec.truth or spec.outputs or spec.baseline:
        remedy = if_flag("duration", "truescore survival", "`evaluate_survival`")
        raise InputError(
            f"These are saved predictions of survival. To score all their models, name no truth, prediction or "
            f"baseline. To choose among the columns, use {remedy}."
        )
    scores = {match[1] or LONE_MODEL: name for name in table.names if (match := re.fullmatch("score(?:_(.+))?", name))}
    if not scores:
        raise InputError(
            "These saved predictions have no column of scores. Keep the columns' names as they were saved."
        )

    def risks(score: str) -> dict[float, str]:
        pattern = re.escape(f"risk{score.removeprefix('score')}_") + r"(\d+(?:\.\d+)?)"
        return {float(match[1]): name for name in table.names if (match := re.fullmatch(pattern, name))}

    by_model = {model: columns for model, score in scores.items() if (columns := risks(score))}
    return SurvivalReader(
        table, {"duration": "duration", "event": "event", "score": scores, "risk": by_model}, spec
    ).read()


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
