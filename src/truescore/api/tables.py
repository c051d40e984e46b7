"""The argument `data`: a table, whose columns the other arguments name."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from truescore.data.arrays import is_pandas, vector
from truescore.data.forks import check_not_forked
from truescore.errors import Input, InputError, Terms, arg, check_choice, speaking_in
from truescore.files.source import ReadOptions
from truescore.files.table import FileTable
from truescore.kinds.reading import TRUTH_HOLDS

_LABELS, _IDS = ("y_true", "y_pred"), ("groups", "fold", "row_id", "series", "model", "item")
# A list of names in these stands for as many separate columns, and elsewhere for one matrix.
_SEPARATE = ("by", "score", "item")
# In any other, a list of text holds values.
_SEVERAL = (*_SEPARATE, *_LABELS, "y_score", "baseline", "quantiles")
# Only the command has these.
_FLAGS = Terms(
    {
        name: f"a frame that you have read yourself, or the command's --{name.replace('_', '-')},"
        for name in ("drop_missing", "keep_na", "decimal", "encoding", "sheet")
    }
)


def _are_names(value: object) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(isinstance(name, str) for name in value)


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping) or _are_names(value):
        for own in value.values() if isinstance(value, Mapping) else value:
            yield from _names(own)


def looked_up(data: Any, task: str | None = None, **arguments: Any) -> tuple[dict[str, Any], list[str]]:
    """The arguments with columns in place of their names, and any notes on reading them. Only those are read."""
    if data is None:
        return arguments, []
    if isinstance(arguments.get("by"), str):
        arguments["by"] = [arguments["by"]]
    separate = _SEPARATE if _are_names(arguments.get("y_true")) else (*_SEPARATE, "y_pred")
    arguments |= {
        role: dict(zip(own, own, strict=True))
        for role, own in arguments.items()
        if role in separate and _are_names(own)
    }
    naming = {role: own for role, own in arguments.items() if role in _SEVERAL or not _are_names(own)}
    named = list(dict.fromkeys((role, name) for role, value in naming.items() for name in _names(value)))
    columns, notes = (
        _from_files(os.fspath(data), named, task)
        if isinstance(data, str | os.PathLike)
        else (_from_frame(data, named), [])
    )

    def resolved(role: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: resolved(role, own) for key, own in value.items()}
        if _are_names(value):
            if is_pandas(first := columns[role, value[0]]):
                # With its index, which other arguments are checked against.
                return first.to_frame().assign(**{name: columns[role, name] for name in value})
            return pl.DataFrame({name: vector(columns[role, name], Input(column=name)) for name in value})
        return columns[role, value] if isinstance(value, str) else value

    return arguments | {role: resolved(role, value) for role, value in naming.items()}, notes


def _from_frame(data: Any, named: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Any]:
    names, is_dask = list(dict.fromkeys(name for _, name in named)), hasattr(data, "npartitions")
    known: Any
    if isinstance(data, pl.LazyFrame):
        check_not_forked()
        known = data.collect_schema().names()
    elif (known := getattr(data, "column_names" if hasattr(data, "num_rows") else "columns", None)) is None:
        raise InputError(f"{arg('data')} must be a frame or a path, but is a {type(data).__name__}.", argument="data")
    for name in names:
        check_choice("data", name, list(known), f"column of {arg('data')} named")
    if isinstance(data, pl.LazyFrame):
        data = data.select(pl.selectors.by_name(names)).collect()
    elif is_dask:
        data = data[names].compute()
        # Each partition may number its own rows.
        data = data if data.index.is_unique else data.reset_index(drop=True)
    return {(role, name): data[name] for role, name in named}


def _from_files(
    path: str, named: Sequence[tuple[str, str]], task: str | None
) -> tuple[dict[tuple[str, str], Any], list[str]]:
    with speaking_in(_FLAGS):
        table = FileTable(path, ReadOptions(expected=tuple(name for _, name in named)))
        vectors = {name: own for _, name in named if (own := table.vector_columns(name))}
        plain = [(role, name) for role, name in named if name not in vectors]
        table.load([table.find(name) for _, name in plain], [table.find(name) for role, name in plain if role in _IDS])
        readers = {"time": table.times, "by": table.slices, "horizon": table.slices} | dict.fromkeys(_IDS, table.ids)
        holds = TRUTH_HOLDS.get(task or "")
        if holds != "quantities":
            readers |= dict.fromkeys((*_LABELS, "baseline"), lambda name: table.labels(name, holds == "classes"))
        columns = {
            (role, name): readers.get(role, table.numbers_or_truth_values)(table.find(name)) for role, name in plain
        }
        labelled = [key for key in columns if key[0] in (*_LABELS, "baseline")]
        columns |= dict(zip(labelled, table.one_spelling([columns[key] for key in labelled]), strict=True))
        table.complete_rows(column for (role, _), column in columns.items() if role not in ("by", "score"))
        spread = {
            name: pl.DataFrame({str(at): table.numbers(one) for at, one in enumerate(own)})
            for name, own in vectors.items()
        }
        return {
            (role, name): spread[name] if name in spread else columns[role, name] for role, name in named
        }, table.notes
