"""--runs NAME=PREFIX, for the commands that must find the runs before they call the library."""

from collections.abc import Sequence
from glob import escape, glob
from typing import TYPE_CHECKING

from truescore.errors import InputError, quote

if TYPE_CHECKING:
    from truescore.data.runs import Runs
    from truescore.io.source import ReadOptions


def runs_in_columns(
    flags: Sequence[str], path: str, options: "ReadOptions", taken: Sequence[str | None]
) -> "dict[str, Runs]":
    """Return each recipe's runs: the file's columns that start with its prefix and are not `taken` by another role."""
    from truescore.io.table import FileTable

    if not flags:
        return {}
    table = FileTable(path, options)
    used = set(map(table.get, filter(None, taken)))
    return _recipes(flags, [name for name in table.names if name not in used])


def runs_in_files(flags: Sequence[str]) -> "dict[str, Runs]":
    """Return each recipe's runs: the files whose paths start with its prefix."""
    return _recipes(flags, None)


def _recipes(flags: Sequence[str], columns: Sequence[str] | None) -> "dict[str, Runs]":
    from truescore.data.arrays import check_distinct
    from truescore.data.runs import Runs
    from truescore.io.run_columns import runs_after, split_flag

    named = list(map(split_flag, flags))
    check_distinct((name for name, _ in named), "models")
    if columns is not None:
        return {name: Runs(runs_after(prefix, columns)) for name, prefix in named}
    paths = {prefix: sorted(glob(f"{escape(prefix)}*")) for _, prefix in named}
    for prefix in (prefix for prefix, files in paths.items() if not files):
        raise InputError(f"No file's path starts with {quote(prefix)}, so --runs finds no runs.")
    return {name: Runs(runs_after(prefix, paths[prefix], "file")) for name, prefix in named}
