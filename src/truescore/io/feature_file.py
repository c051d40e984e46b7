"""From a raw table and the user's column flags to the arguments of `cross_validate` and `search`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from truescore.data.parsing import ColumnFormat
from truescore.errors import InputError, arg, quote
from truescore.io.column_reader import TableColumns
from truescore.io.source import ReadOptions
from truescore.io.table import FileTable, gather


@dataclass(frozen=True)
class FeatureColumns(TableColumns):
    """The arguments for fitting that a file gave, with how its features were read."""

    path: str
    # How each feature is written; None for a type that no text is read as.
    formats: dict[str, ColumnFormat | None]
    # The features that the file declares as categories, and those that the user did.
    categorical: dict[str, pl.DataType]
    as_text: list[str]
    # The features that a plain reader of CSV would read otherwise.
    reworded: list[str]


def read_features(
    path: str,
    target: str,
    roles: dict[str, str | None],
    *,
    drop: Sequence[str],
    text: Sequence[str],
    by: Sequence[str],
    holds: str | None,
    options: ReadOptions,
    is_backtest: bool = False,
    explore: bool | Sequence[str] = False,
) -> FeatureColumns:
    """Read a file's target, features and other columns as the arguments of `cross_validate` or `search`.

    `roles` names the columns for groups, time and sample_weight, which are not features, and for a back-test's
    series and baseline, which are. In a back-test, `by` may name the horizon. Beside a role for the event, `target` is
    the duration.
    `holds` is "classes" or "quantities", where the task says what the target holds. `explore` may name any columns.
    """
    table = FileTable(path, replace(options, expected=(target,)))
    target = table.find(target)
    described = {role: table.find(name) for role, name in roles.items() if name}
    if target == described.get("event"):
        raise InputError(
            f"Column {quote(target)} is both the duration and the event. Name a different column for each.",
            column=target,
        )
    if target in described.values():
        raise InputError(
            f"Column {quote(target)} is the target, so it cannot also be the "
            f"{'series, baseline, ' if is_backtest else 'group, '}time or weight.",
            column=target,
        )
    baseline = described.pop("baseline", None)
    roles_only = [name for role, name in described.items() if role != "series"]
    left_out = {target, *roles_only, *(column for name in drop for column in table.find_all(name))}
    features = [table.find(name) for name in table.names if name not in left_out]
    if not features:
        raise InputError(
            f"{table.title} has no columns left to learn from. Keep at least one feature column besides the target."
        )
    as_text = [table.find(name) for name in text]
    table.load(
        [target, *features, *described.values()], [*as_text, *([described["groups"]] if "groups" in described else [])]
    )
    readers = {"groups": table.ids, "time": table.times, "sample_weight": table.amounts, "series": table.ids}
    readers["event"] = lambda name: table.one_spelling([table.labels(name)])[0]
    arguments: dict[str, Any] = {role: readers[role](name) for role, name in described.items()}
    truth = table.numbers(target) if holds == "quantities" else table.labels(target, words_allowed=holds == "classes")
    (arguments["duration" if "event" in described else "y"],) = table.one_spelling([truth])
    rows = table.complete_rows(arguments.values())

    def feature(name: str) -> pl.Series:
        return table.feature(
            name, f". To read the column as categories, pass {arg('text')} {quote(name)}", name in as_text
        )

    arguments["X"] = pl.DataFrame([feature(name) for name in features])
    if baseline:
        arguments["baseline"] = feature(baseline)
    slices = [name if is_backtest and name == "horizon" else table.find(name) for name in by]
    arguments["by"] = {name: feature(name) for name in slices if not (is_backtest and name == "horizon")} or None
    if isinstance(explore, bool):
        arguments["explore"] = explore
    else:
        arguments["explore"] = {name: feature(name) for name in map(table.find, explore)}
    arguments = arguments if rows is None else gather(arguments, rows)
    if is_backtest and "horizon" in slices:
        arguments["by"] = dict(zip(slices, slices, strict=True)) | (arguments["by"] or {})
    return FeatureColumns(
        arguments,
        table.notes,
        lambda row: table.line(row if rows is None else rows[row]),
        table.place,
        path,
        formats={column.name: table.formats.get(column.name) or _typed_format(column) for column in arguments["X"]},
        categorical={name: dtype for name, dtype in table.categorical.items() if name in features},
        as_text=[name for name in as_text if name in features],
        reworded=[column.name for column in arguments["X"] if column.name in as_text or _is_reworded(table, column)],
    )


def _typed_format(column: pl.Series) -> ColumnFormat | None:
    """Return the format that a column's own type implies: dates, numbers, or None for any other type."""
    if column.dtype in (pl.Date, pl.Datetime):
        return ColumnFormat("dates")
    return ColumnFormat("numbers") if column.dtype.is_numeric() or column.dtype == pl.Boolean else None


def _is_reworded(table: FileTable, column: pl.Series) -> bool:
    """Say whether a plain reader of CSV would give this feature other values than it got here."""
    written = table.formats.get(column.name)
    if written is None or column.dtype == pl.Boolean or column.name in table.categorical:
        return False
    if written.kind == "text":
        return bool(written.codes) or any(word != "NA" for word in written.spellings)
    raw = table.raw(column.name)
    is_plain = raw.cast(pl.Float64, strict=False).is_not_null() | (raw == "NA") | raw.is_null()
    return written.kind == "dates" or written.decimal == "," or not is_plain.all()
