"""The columns and fields beside the scores, among which weak spots are searched."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from truescore.io.table import FileTable

# In a table of samples, these columns go by a prefix and their own name.
OTHER = "(other) "
# A sample's position among the rows of its table.
POSITION = "(position)"
QUESTIONS = ("question", "prompt", "problem")


def other_names(table: FileTable, wanted: bool | Sequence[str], taken: Collection[str]) -> list[str]:
    """Return the `wanted` columns of a table, or for True all columns but those that are `taken`."""
    if not isinstance(wanted, bool):
        return list(dict.fromkeys(map(table.find, wanted)))
    with_roles = set(map(table.get, taken)) if wanted else set(table.names)
    return [name for name in dict.fromkeys(table.names) if name not in with_roles]


def sample_columns(columns: Mapping[str, pl.Series], is_among_several: bool) -> dict[str, pl.Series]:
    """Return the columns under their names in a table of samples. Among several tables, types are made to match."""
    if is_among_several:
        plain = {name: column for name, column in columns.items() if not column.dtype.is_nested()}
        columns = {
            name: column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
            for name, column in plain.items()
        }
    return {OTHER + name: column for name, column in columns.items()}


def field_others(records: Sequence[Mapping[str, Any]], wanted: bool | Sequence[str]) -> dict[str, pl.Series]:
    """Return the columns for the `wanted` fields of a tool's samples, or for True all that hold plain values."""
    names = dict.fromkeys(name for record in records for name in record if wants(wanted, name))
    columns = {name: [record.get(name) for record in records] for name in names}
    return {
        OTHER + name: pl.Series(values, strict=False)
        for name, values in columns.items()
        if not any(isinstance(value, list | dict) for value in values)
    }


def wants(wanted: bool | Sequence[str], name: str) -> bool:
    """Say whether the field of this name is to be searched."""
    return wanted if isinstance(wanted, bool) else name in wanted
