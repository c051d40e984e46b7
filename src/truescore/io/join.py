"""Joining a submission to its solution by id, never by row order."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from truescore.errors import InputError, listing, plural
from truescore.io.table import FileTable


def align(submission: FileTable, solution: FileTable, on: Sequence[str]) -> None:
    """Put the submission's rows in the solution's order. The columns `on` together name a row."""
    submitted, solved = _comparable_keys(submission, solution, on)
    _check_distinct(submitted, submission, on)
    _check_all_present(solved, solution, submitted, submission, on)
    _check_all_present(submitted, submission, solved, solution, on)
    rows = np.empty(len(submitted), np.int64)
    rows[solved.arg_sort().to_numpy()] = submitted.arg_sort().to_numpy()
    submission.keep(rows)


def look_up(submission: FileTable, solution: FileTable, on: Sequence[str]) -> None:
    """Give the solution a row for each of the submission's, of which many may share one, as a hub's quantiles do."""
    submitted, solved = _comparable_keys(submission, solution, on)
    _check_all_present(submitted, submission, solved, solution, on)
    solution.keep(submitted.replace_strict(solved, np.arange(len(solved))).to_numpy())


def _comparable_keys(submission: FileTable, solution: FileTable, on: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """Return each file's keys in one type. Those of the solution must be distinct."""
    submitted = _keys(submission, on)
    solved = _keys(solution, on)
    _check_distinct(solved, solution, on)
    if submitted.dtype != solved.dtype:
        return submitted.cast(pl.String), solved.cast(pl.String)
    return submitted, solved


def _check_all_present(
    keys: pl.Series, table: FileTable, other_keys: pl.Series, other: FileTable, on: Sequence[str]
) -> None:
    absent = keys.filter(~keys.is_in(other_keys.implode())).unique(maintain_order=True)
    if len(absent):
        raise InputError(
            f"{plural(len(absent), 'id')} of {table.title} {'is' if len(absent) == 1 else 'are'} missing from "
            f"{other.title}, such as {listing(absent.head(5))}. Both files must hold the same ids in {_named(on)}.",
            column=on[0],
        )


def _named(on: Sequence[str]) -> str:
    return f"column{'s' if len(on) > 1 else ''} {listing(on)}"


def _keys(table: FileTable, on: Sequence[str]) -> pl.Series:
    """Return a key for each row. That of several columns is their values, joined as text."""
    keys, *others = (_ids(table, name) for name in on)
    if others:
        # The separator is escaped, so that no two rows get one key.
        parts = (column.cast(pl.String).str.replace_all(r"([\\/])", r"\$1") for column in (keys, *others))
        keys = pl.select(pl.concat_str(*parts, separator="/")).to_series()
    return keys


def _check_distinct(keys: pl.Series, table: FileTable, on: Sequence[str]) -> None:
    if len(twice := keys.filter(keys.is_duplicated()).unique(maintain_order=True)):
        raise InputError(
            f"{table.title} has {plural(len(twice), 'duplicate id')} in {_named(on)}, such as "
            f"{listing(twice.head(5))}. Keep one row for each id.",
            column=on[0],
        )


def _ids(table: FileTable, name: str) -> pl.Series:
    if table.get(name) is None:
        raise InputError(
            f"{table.title} has no {_named([name])} to join on. Its columns are {listing(table.names, 40)}.",
            column=name,
        )
    ids = table.ids(table.find(name))
    if ids.has_nulls():
        raise InputError(
            f"{table.title} has a missing id {table.where(ids.is_null())}. Give every row an id.",
            row=ids.is_null().arg_true()[0],
        )
    return ids
