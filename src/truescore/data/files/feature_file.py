"""From a raw table and the user's column flags to the arguments of `cross_validate` and `search`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from truescore.data.files.prediction_file import Loaded
from truescore.data.files.source import ReadOptions
from truescore.data.files.table import Table, gather
from truescore.errors import InputError, quote


def read_features(
    path: str,
    target: str,
    roles: dict[str, str | None],
    *,
    drop: Sequence[str],
    text: Sequence[str],
    by: Sequence[str],
    task: str | None,
    options: ReadOptions,
) -> Loaded:
    """`roles` names the columns for groups, time and sample_weight, which are not features."""
    table = Table(path, replace(options, expected=(target,)))
    target = table.find(target)
    described = {role: table.find(name) for role, name in roles.items() if name}
    if target in described.values():
        raise InputError(f"Column {quote(target)} is the target, so it cannot also be the group, time or weight.")
    left_out = {target, *described.values(), *map(table.find, drop)}
    features = [table.find(name) for name in table.names if name not in left_out]
    if not features:
        raise InputError(f"{table.title} has no columns left to learn from. Drop fewer of them.")
    as_text = [table.find(name) for name in text]
    table.load(
        [target, *features, *described.values()], [*as_text, *([described["groups"]] if "groups" in described else [])]
    )
    readers = {"groups": table.ids, "time": table.times, "sample_weight": table.amounts}
    arguments: dict[str, Any] = {role: readers[role](name) for role, name in described.items()}
    truth = table.numbers(target) if task == "regression" else table.labels(target, words_allowed=task is not None)
    (arguments["y"],) = table.one_spelling([truth])
    rows = table.complete_rows(arguments.values())

    def feature(name: str) -> pl.Series:
        return table.feature(name, f". To read the column as categories, pass --text {quote(name)}", name in as_text)

    arguments["X"] = pl.DataFrame([feature(name) for name in features])
    arguments["by"] = {name: feature(name) for name in map(table.find, by)} or None
    arguments = arguments if rows is None else gather(arguments, rows)
    return Loaded(arguments, table.notes, lambda row: table.line(row if rows is None else rows[row]), table.place)
