"""The arguments of `evaluate_items`, and how files or a frame fill them with columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from truescore.data.arrays import Rows, check_indexes, is_pandas
from truescore.data.output import LONE_MODEL
from truescore.data.runs import Recipes
from truescore.errors import Input, InputError, arg
from truescore.io.items.context import REPEAT, TEXT, table_context
from truescore.io.items.gathering import read_item_files
from truescore.io.items.labels import LabelSource
from truescore.io.items.other_columns import OTHER, POSITION, other_names
from truescore.io.items.samples import (
    GROUP,
    HUMAN,
    ITEM,
    MODEL,
    REDUCED,
    SCORE,
    SEED,
    TRAINING_RUN,
    TYPED_ID,
    ItemRequest,
    Samples,
)
from truescore.io.items.tables import NESTED_NAMES, item_columns, not_searched, read_labels, read_scores, seed_columns
from truescore.io.searchable import Searchable, file_features, given_features
from truescore.io.source import ReadOptions
from truescore.io.table import FileTable
from truescore.io.typed_table import FrameTable, with_nested_columns


@dataclass(frozen=True)
class ItemInputs:
    """The public arguments. Those in `by_role` hold columns, or their names until those are looked up."""

    score: Any
    model: Any
    item: Any
    groups: Any
    by: Any
    best: str | None
    bounds: Any
    shared_items: bool
    human: Any = None
    # Whether mean_rank is asked for, so that a missing score counts as a failure, and whether nothing else is.
    is_ranked: bool = False
    is_only_ranked: bool = False
    run: Any = None
    # Whether the user said that rows which repeat under a column of seeds are mere samples.
    pools_seeds: bool = False
    # The models in `score` that stand for training runs.
    recipes: Recipes = field(default_factory=Recipes)
    # The rest comes from reading a table. `reduced` replaces `score` in the mean, but not in the counts of passes.
    reduced: pl.Series | None = None
    item_names: pl.Series | None = None
    notes: Sequence[str] = ()
    # The table's columns that are named like seeds and have no role.
    seeds: Mapping[str, Any] = field(default_factory=dict)
    has_data_sets: bool = False
    # A separate table of human labels, and the columns by which its rows are matched or that people label by.
    labels: LabelSource | None = None
    context: Mapping[str, pl.Series] = field(default_factory=dict)
    needs_texts: bool = False
    # The table's columns to search for weak spots, or True for all that have no role, and those columns once read.
    explore: bool | Sequence[str] = False
    others: Searchable = field(default_factory=Searchable)
    # Whether files were read into a row for each sample. For one table: each sample's row, and how many rows it has.
    is_from_files: bool = False
    positions: Rows | None = None
    table_rows: int | None = None

    @property
    def has_humans(self) -> bool:
        return self.human is not None or self.labels is not None

    def with_labels(self, table: Any, options: ReadOptions) -> "ItemInputs":
        """Return the inputs with this table of human labels, if any. `human` then names a column of that table."""
        if table is None:
            return self
        model = self.model if isinstance(self.model, str) else None
        items = [name for name in _columns("item", self.item) if isinstance(name, str)]
        return replace(self, human=None, labels=LabelSource(table, self.human, model, items, options))

    def with_context(self, frame: Any) -> "ItemInputs":
        """Return the inputs with the frame's columns that a table of labels or a sample to label needs."""
        if self.labels is None and not self.needs_texts:
            return self
        scores = [name for name in _columns("score", self.score) if isinstance(name, str)]
        return replace(self, context=table_context(FrameTable(frame, {}), scores, self.needs_texts))

    def with_others(self, frame: Any) -> "ItemInputs":
        """Return the inputs with the frame's columns in which to search for weak spots."""
        if not self.explore:
            return self
        frame = with_nested_columns(frame, [] if self.explore is True else self.explore)
        if is_pandas(frame):
            for role, value in self.by_role.items():
                for column in _columns(role, value):
                    check_indexes({Input("data"): frame, Input(role): column})
        names = other_names(FrameTable(frame, {}), self.explore, _not_searched(self))
        return replace(self, others=given_features({name: frame[name] for name in names}, self.explore is not True))

    @property
    def by_role(self) -> dict[str, Any]:
        """The arguments that hold columns or their names."""
        return {role: getattr(self, role) for role in ("score", "model", "item", "groups", "by", "human", "run")}

    @property
    def item_column_names(self) -> list[object]:
        """The names of the columns that identify an item, or else that of the index of a wide pandas frame."""
        if self.item is None:
            return list(self.score.index.names) if is_pandas(self.score) else []
        return list(self.item) if isinstance(self.item, Mapping) else [getattr(self.item, "name", None)]

    @property
    def are_all_names(self) -> bool:
        """Whether every column that is given is given by its name."""
        return all(isinstance(column, str) for role, value in self.by_role.items() for column in _columns(role, value))


def inputs_from_files(inputs: ItemInputs, paths: Sequence[str], options: ReadOptions) -> ItemInputs:
    """Return the inputs filled from tables, output of lm-evaluation-harness or Inspect logs."""
    return _filled(inputs, read_item_files(paths, _request(inputs, options)))


def with_inferred_names(inputs: ItemInputs, frame: Any) -> tuple[ItemInputs, Any]:
    """Find and check a frame's columns as a file's are. Return inputs that name them, and a frame that has them."""
    groups = inputs.groups if isinstance(inputs.groups, str) else None
    by = [name for name in _columns("by", inputs.by) if isinstance(name, str)]
    human = inputs.human if all(isinstance(name, str) for name in _columns("human", inputs.human)) else None
    run = inputs.run if isinstance(inputs.run, str) else None
    request = _request(replace(inputs, groups=groups, by=by, human=human, run=run), ReadOptions())
    if inputs.score is None and is_pandas(frame) and frame.ndim == 2:
        frame = frame.rename(columns=str)
    named = [*request.scores.values(), request.model, *request.items, groups, run, *by, *request.human_columns]
    frame = with_nested_columns(frame, dict.fromkeys([*filter(None, named), *NESTED_NAMES]))
    columns = item_columns(FrameTable(frame, {}), request)
    has_new_model = columns.models is not None and not request.model
    is_inferred = has_new_model or not request.scores or len(columns.items) > len(request.items)
    notes = [columns.summary, *columns.notes] if is_inferred else columns.notes
    return replace(inputs, score=columns.scores, model=columns.models, item=columns.items or None, notes=notes), frame


def named_file_columns(inputs: ItemInputs, path: str, options: ReadOptions) -> tuple[ItemInputs, pl.DataFrame]:
    """Return the inputs with any columns to search, and the file's columns that they name beside their arrays."""
    roles = {
        column: role
        for role, value in reversed(inputs.by_role.items())
        for column in _columns(role, value)
        if isinstance(column, str)
    }
    table = FileTable(path, replace(options, expected=tuple(roles)))
    scores = partial(read_scores, table)
    readers: dict[str, Callable[[str], pl.Series]] = {
        "score": scores,
        "human": partial(read_labels, table),
        "by": table.slices,
    }
    columns = {name: readers.get(role, table.ids)(table.find(name)) for name, role in roles.items()}
    frame = pl.DataFrame(columns | seed_columns(table, set(map(table.find, roles))))
    names = other_names(table, inputs.explore, _not_searched(inputs))
    return replace(inputs, others=file_features(table, names, inputs.explore is not True)), frame


def frame_seeds(inputs: ItemInputs, frame: Any) -> dict[str, pl.Series]:
    """Return the frame's columns that are named like seeds, and have no role other than to slice by."""
    return seed_columns(FrameTable(frame, {}), _names_with_roles(inputs))


def _not_searched(inputs: ItemInputs) -> set[str]:
    items = [name for name in _columns("item", inputs.item) if isinstance(name, str)]
    return not_searched(_names_with_roles(inputs), items)


def _names_with_roles(inputs: ItemInputs) -> set[str]:
    """Return the names of the columns that have a role other than to slice by."""
    given = (column for role, value in inputs.by_role.items() if role != "by" for column in _columns(role, value))
    names = (column if isinstance(column, str) else getattr(column, "name", None) for column in given)
    return {name for name in names if isinstance(name, str)}


def _columns(role: str, value: Any) -> Iterator[Any]:
    """Yield each column that an argument gives, as its name or as its values."""
    are_names = isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)
    if isinstance(value, Mapping):
        yield from value.values()
    elif are_names and role in ("score", "item", "by"):
        yield from value
    elif value is not None:
        yield value


def _labelled(role: str, value: Any) -> dict[str, str]:
    """Return the names of an argument's columns, under the labels that a mapping gives them, or else their own."""
    if isinstance(value, Mapping):
        return {str(label): name for label, name in value.items()}
    return {name: name for name in _columns(role, value)}


def _request(inputs: ItemInputs, options: ReadOptions) -> ItemRequest:
    """Return what the readers of files are asked for, given inputs that hold only names."""
    if not inputs.are_all_names:
        raise InputError(
            f"Arrays can be combined with {arg('data')} only if it is one table and {arg('score')} is set. Give "
            "column names instead of arrays.",
            argument="data",
        )
    scores = {LONE_MODEL: inputs.score} if isinstance(inputs.score, str) else _labelled("score", inputs.score)
    items = list(_columns("item", inputs.item))
    by = list(_columns("by", inputs.by))
    return ItemRequest(
        scores,
        inputs.model,
        items,
        inputs.groups,
        by,
        options,
        inputs.shared_items,
        is_ranked=inputs.is_ranked,
        human=inputs.human,
        needs_repeats=inputs.has_humans or inputs.needs_texts,
        needs_texts=inputs.needs_texts,
        run=inputs.run,
        explore=inputs.explore,
    )


def _filled(inputs: ItemInputs, samples: Samples) -> ItemInputs:
    """Return the inputs with the columns of the samples in place of their names."""
    table = samples.table
    typed_ids = {name: table[name] for name in table.columns if name.startswith(TYPED_ID)}
    are_all_typed = typed_ids and not any(column.has_nulls() for column in typed_ids.values())
    others = {name.removeprefix(OTHER): table[name] for name in table.columns if name.startswith(OTHER)}
    return replace(
        inputs,
        score=table[SCORE],
        model=table[MODEL],
        item=typed_ids if are_all_typed else table[ITEM],
        groups=table[GROUP] if inputs.groups else None,
        by={label: table[name] for label, name in _labelled("by", inputs.by).items()},
        human=None if inputs.human is None else table[HUMAN],
        run=None if inputs.run is None else table[TRAINING_RUN],
        seeds={name.removeprefix(SEED): table[name] for name in table.columns if name.startswith(SEED)},
        best=inputs.best or ("lower" if samples.is_lower_better else None),
        reduced=table[REDUCED].fill_null(table[SCORE]) if REDUCED in table.columns else None,
        item_names=table[ITEM],
        notes=samples.notes,
        has_data_sets=samples.has_data_sets,
        context={name: table[name] for name in table.columns if name.startswith((REPEAT, TEXT))},
        others=Searchable(others, dict(samples.unreadable)),
        is_from_files=True,
        positions=None if samples.table_rows is None else table[POSITION].to_numpy(),
        table_rows=samples.table_rows,
    )
