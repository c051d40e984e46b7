"""Human labels in a table: a column of them, or a separate table that says which sample each label is about."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from truescore.data import cells
from truescore.errors import InputError, arg, listing, quote
from truescore.io.items.context import REPEAT, as_text
from truescore.io.items.samples import HUMAN, ITEM, MODEL
from truescore.io.items.tables import names_items, read_labels
from truescore.io.source import ReadOptions
from truescore.io.table import FileTable
from truescore.io.typed_table import FrameTable

# A sample to label has these columns. A spreadsheet may turn the id 007 into 7, or 3/12 into a date, but it leaves
# the label's id alone.
LABEL_ID, HUMAN_COLUMN = "label_id", "human"
TASK, ROW = "(task)", "(row)"


@dataclass(frozen=True)
class LabelSource:
    """A separate table of human labels, and the names that its columns may have."""

    # A path or a frame.
    table: Any
    # The column of labels, or each model's column. By default it is `HUMAN_COLUMN`.
    human: Any
    # The names that the user gave for the model and the item in the table of scores.
    model: str | None
    items: Sequence[str]
    options: ReadOptions


@dataclass(frozen=True)
class Labels:
    """The rows of a table of labels, also those that are still empty."""

    # It has ROW, ITEM and HUMAN, and those of MODEL, TASK, LABEL_ID and the repeats that the table has.
    rows: pl.DataFrame
    table: FileTable

    def where(self, row: int) -> str:
        """Say where a row is in the table, as in "on line 7"."""
        return self.table.where(pl.int_range(row + 1, eager=True) == row)


class _LabelFrame(FrameTable):
    """A frame of labels. Messages give its rows by position, since they are not the rows of the scores."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame, {})
        self.title = arg("human_labels")

    def where(self, bad: pl.Series) -> str:
        return f"at position {bad.arg_true()[0]}"


def read_label_table(source: LabelSource, repeats: Sequence[str]) -> Labels:
    """Read the labels and their ids. `repeats` are the columns that tell an item's samples apart among the scores."""
    human = HUMAN_COLUMN if source.human is None else source.human
    names = list(human.values()) if isinstance(human, Mapping) else [human]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(
            f"With {arg('human_labels')}, give {arg('human')} as the name of that table's column of labels.",
            argument="human",
        )
    table = _opened(source, names)
    if lacking := [name for name in names if table.get(name) is None]:
        raise InputError(
            f"{table.title} has no column {quote(lacking[0])}. Name its column of human labels with {arg('human')}. "
            f"The columns are {listing(table.names, 40)}.{table.header_doubts()}",
            argument="human",
        )
    items = _item_columns(table, source.items)
    optional = {MODEL: (source.model and table.get(source.model)) or table.get("model"), LABEL_ID: table.get(LABEL_ID)}
    optional |= {TASK: table.get("task")} | {name: table.get(name.removeprefix(REPEAT)) for name in repeats}
    ids = {role: name for role, name in optional.items() if name and (role != TASK or name not in items)}
    table.load(map(table.find, names), [*items, *ids.values()])
    columns = {role: id_text(as_text(table, name)) for role, name in ids.items()}
    parts = [id_text(as_text(table, name)) for name in items]
    rows = pl.DataFrame(columns | {ITEM: pl.select(pl.concat_str(parts, separator="/")).to_series()}).with_row_index(
        ROW
    )
    if not isinstance(human, Mapping):
        return Labels(rows.with_columns(read_labels(table, table.find(human)).alias(HUMAN)), table)
    by_model = (
        rows.drop(LABEL_ID, strict=False).with_columns(
            pl.lit(str(model)).alias(MODEL), read_labels(table, table.find(name)).alias(HUMAN)
        )
        for model, name in human.items()
    )
    return Labels(pl.concat(by_model), table)


def id_text(ids: pl.Series) -> pl.Series:
    """Return ids as text in the one spelling by which they are matched, in which 7.0 is 7."""
    return cells.without_zero_decimals(ids.cast(pl.String).str.strip_chars())


def _opened(source: LabelSource, names: Sequence[str]) -> FileTable:
    if not isinstance(source.table, str | os.PathLike):
        if not hasattr(source.table, "columns"):
            raise InputError(
                f"{arg('human_labels')} must be a frame or a path. Give an array of labels as {arg('human')}.",
                argument="human_labels",
            )
        return _LabelFrame(source.table)
    options = replace(source.options, sheet=None, expected=(*names, "item", "model"), named=tuple(names))
    table = FileTable(os.fspath(source.table), options)
    table.take_verbatim()
    return table


def _item_columns(table: FileTable, named: Sequence[str]) -> list[str]:
    """Return the columns that name the item: those that do so among the scores, or else the one evident column."""
    if named and all(map(table.get, named)) and not table.get(LABEL_ID):
        return list(map(table.find, named))
    candidates = [name for name in table.names if names_items(name)]
    candidates = [name for name in candidates if name.lower() == "item"] or candidates
    candidates = candidates or list(filter(None, [table.get("sample_id")]))
    if len(candidates) != 1:
        raise InputError(
            f'It is not evident which column of {table.title} names the item. Call that column "item". The columns '
            f"are {listing(table.names, 40)}.",
            argument="human_labels",
        )
    return candidates
