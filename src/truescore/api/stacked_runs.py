"""A long table that holds the test rows once for each training run, turned into runs side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Categorical, Rows, check_indexes, check_rows, frame_columns, identifiers, is_pandas
from truescore.data.labels import plain
from truescore.data.output import LONE_MODEL
from truescore.data.predictions import rows_by_code
from truescore.data.row_order import fixes_order, row_codes
from truescore.data.runs import Recipes, Runs, baseline_has_runs, run_name, runs_as_models
from truescore.errors import Input, InputError, arg, at_row, plural, quote
from truescore.io.column_reader import OPTION_ROLES


@dataclass(frozen=True)
class Unstacked:
    """The arguments for the first run's rows, with a model for each run."""

    columns: dict[str, Any]
    models: list[str]
    recipes: Recipes
    # Where the first run's rows stand in the long table, which has `rows` in all.
    first: Rows
    rows: int
    note: str


def unstack(
    columns: Mapping[str, Any], truth: str, models: Sequence[str], by_argument: Mapping[str, Mapping[str, Any]]
) -> Unstacked:
    """Pair the rows of the runs that `columns["run"]` names, and refuse runs that are not of the same test rows.

    `truth` names the argument that holds the truth, and `by_argument` has the models' outputs.
    """
    given = {name: value for name, value in columns.items() if value is not None and name not in by_argument}
    fixed = {name: given.pop(name) for name in OPTION_ROLES if name in given}
    fixed |= {"baseline": given.pop("baseline")} if isinstance(given.get("baseline"), str) else {}
    leaves = leaves_of({**given, **by_argument})
    check_indexes(leaves)
    check_rows({name: length_of(column, name) for name, column in leaves.items()})
    labels = identifiers(given.pop("run"), Input("run"))
    in_order_seen = sorted(rows_by_code(labels.codes).items(), key=lambda run: run[1][0])
    runs = {str(plain(labels.values[code])): rows for code, rows in in_order_seen}
    runs = _by_id(runs, given) if "row_id" in given else _by_position(runs, row_codes(given[truth], Input(truth)))
    for name, column in leaves_of(given).items():
        _check_same_in_every_run(name, column, runs)
    first = next(iter(runs.values()))

    def as_runs(output: Any) -> Runs | None:
        return None if output is None else Runs({label: _at(output, rows) for label, rows in runs.items()})

    expanded, recipes = runs_as_models(
        {name: {model: as_runs(by_model.get(model)) for model in models} for name, by_model in by_argument.items()}
    )
    wide = dict.fromkeys(columns) | _at(given, first) | fixed
    wide |= {name: outputs for name, outputs in expanded.items() if by_argument[name]}
    wide["baseline"] = recipes.readable(wide.get("baseline"))
    pairing = arg("row_id") if "row_id" in given else "their order"
    note = f"The table holds {plural(len(runs), 'run')} of {plural(len(first), 'row')}"
    note += f". The runs' rows were paired by {pairing}." if len(runs) > 1 else "."
    return Unstacked(wide, list(next(iter(expanded.values()))), recipes, first, len(labels.codes), note)


def spread(column: Categorical, unstacked: Unstacked) -> Categorical:
    """Return a column of the first run's rows with each code at its row's position in the long table."""
    codes = np.full(unstacked.rows, column.codes[0])
    codes[unstacked.first] = column.codes
    return Categorical(codes, column.values)


def leaves_of(arguments: Mapping[str, Any]) -> dict[Input, Any]:
    """Return every column or matrix in the arguments, under its name in messages."""
    leaves = {}

    def add(argument: str, keys: tuple[str, ...], value: Any) -> None:
        if isinstance(value, Mapping):
            for key, entry in value.items():
                add(argument, (*keys, str(key)), entry)
        elif value is not None:
            leaves[Input(argument, " ".join(key for key in keys if key != LONE_MODEL) or None)] = value

    for argument, value in arguments.items():
        add(argument, (), value)
    return leaves


def length_of(column: Any, name: Input) -> int:
    if isinstance(column, str):
        raise InputError(f"{name} is a name, so give the table as {arg('data')}.", argument="data")
    shape = column.shape if hasattr(column, "shape") else (len(column),) if hasattr(column, "__len__") else ()
    if not shape:
        raise name.error(f"{name} must hold one value per row. Pass a list, an array or one column.")
    return int(shape[0])


def _at(value: Any, rows: Rows) -> Any:
    """Return some rows of a column, a matrix or a mapping of them, in the form in which it was given."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {key: _at(entry, rows) for key, entry in value.items()}
    if is_pandas(value):
        return value.take(rows).reset_index(drop=True) if hasattr(value, "reset_index") else value.take(rows)
    if isinstance(value, list | tuple | range):
        return [value[row] for row in rows]
    if isinstance(value, np.ndarray | pl.Series | pl.DataFrame):
        return value[rows]
    if hasattr(value, "tocsr"):
        return value.tocsr()[rows]
    return value.take(rows) if frame_columns(value) or hasattr(value, "to_pylist") else np.asarray(value)[rows]


def _named(label: str) -> str:
    return run_name(LONE_MODEL, label)


def _by_id(runs: Mapping[str, Rows], given: Mapping[str, Any]) -> dict[str, Rows]:
    """Return each run's rows in the order of the first run's ids."""
    ids = identifiers(given["row_id"], Input("row_id"))
    # A row may be predicted once in each repeat of the folds, or at each horizon.
    keys = [*(row_codes(given[name], Input(name)) for name in ("horizon", "fold") if name in given), ids.codes]
    ordered = {label: rows[np.lexsort([key[rows] for key in keys])] for label, rows in runs.items()}
    (first_label, first), *others = ordered.items()
    for label, rows in others:
        if not np.array_equal(ids.codes[rows], ids.codes[first]):
            counts = [np.bincount(ids.codes[part], minlength=len(ids.values)) for part in (first, rows)]
            code = np.flatnonzero(counts[0] != counts[1])[0]
            raise InputError(
                f"The runs were scored on different rows: {_named(first_label)} has {plural(counts[0][code], 'row')} "
                f"with the id {quote(plain(ids.values[code]))}, and {_named(label)} has {counts[1][code]:,}. Keep only "
                "the rows that every run has. Runs on different test splits are not supported.",
                argument="run",
            )
    as_given = np.argsort(first)
    return {label: rows[as_given] for label, rows in ordered.items()}


def _by_position(runs: Mapping[str, Rows], codes: Rows) -> dict[str, Rows]:
    """Return each run's rows as they stand, if the truth shows that all runs list the test rows in one order."""
    (first_label, first), *others = runs.items()
    remedy = f"Name the column that identifies each test row with {arg('row_id')}."
    for label, rows in others:
        if len(rows) != len(first):
            raise InputError(
                f"The runs differ in length: {_named(first_label)} has {plural(len(first), 'row')}, but "
                f"{_named(label)} has {len(rows):,}. Give every run's predictions for the same test rows.",
                argument="run",
            )
        if not np.array_equal(codes[rows], codes[first]):
            raise InputError(
                f"The truth of {_named(label)} differs from that of {_named(first_label)} "
                f"{at_row(rows[np.argmax(codes[rows] != codes[first])])}, so the runs' rows cannot be paired by their "
                f"order. {remedy}",
                argument="row_id",
            )
    if others and not fixes_order(codes[first]):
        raise InputError(
            f"The rows are sorted by the truth, so the truth cannot show that all runs list them in the same order. "
            f"{remedy} If the order is the same, number the rows within each run.",
            argument="row_id",
        )
    return dict(runs)


def _check_same_in_every_run(name: Input, column: Any, runs: Mapping[str, Rows]) -> None:
    """Refuse a column that describes the test rows, and yet differs between the runs."""
    codes = row_codes(column, name)
    (first_label, first), *others = runs.items()
    for label, rows in others:
        if not (differs := codes[rows] != codes[first]).any():
            continue
        if name.argument == "baseline":
            raise baseline_has_runs()
        row = int(differs.argmax())
        remedy = (
            f"Check that {arg('row_id')} identifies the same test row in every run."
            if name.argument in ("y_true", "duration", "event")
            else f"Give the same values for every run, or leave out {name}."
        )
        raise name.error(
            f"{name} differs between {_named(first_label)} {at_row(first[row])} and {_named(label)} "
            f"{at_row(rows[row])}, which are the same test row. {remedy}",
            rows[row],
        )
