"""Turning a chunk's stored columns into predictions, in the way that the schema sample settled."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TypeAlias, cast

import numpy as np
import polars as pl

from truescore.data.arrays import Array, Floats, Mask, Rows, check_finite
from truescore.data.clusters import GROUPS, TIME_BLOCKS, Clusters
from truescore.data.output import BASELINE
from truescore.data.predictions import Predictions
from truescore.data.rows import checked_counts, checked_weights
from truescore.engine.draws import hashed
from truescore.engine.sorting import count_reached
from truescore.errors import Input, InputError, NeedsAllRows, Terms, current_terms, quote, speaking_in
from truescore.io import remedies
from truescore.scan.chunked import MOST_GROUPS
from truescore.scan.chunks import Chunk
from truescore.scan.columns import UNSETTLED, Lookup, Reader
from truescore.scan.table import Batch
from truescore.tasks.inputs import TaskOptions, input_of
from truescore.tasks.task import ChunkedTask

# An argument of `evaluate`, and within it a model or a column to slice by, and a column's place among the scores.
Role: TypeAlias = tuple[str, str, int]
TRUTH, WEIGHTS, COUNTS, GROUP_IDS, TIMES = (
    (name, "", 0) for name in ("y_true", "sample_weight", "counts", "groups", "time")
)


@dataclass(frozen=True, eq=False)
class Arrays:
    """The parsed columns of a chunk, by role, for the rows that are scored."""

    by_role: dict[Role, Array]
    positions: Rows
    # How many rows were left out for a missing value, and the columns that lacked one.
    incomplete: int
    lacking: list[str]


@dataclass(frozen=True, eq=False)
class ColumnReader:
    """Parses a batch's columns, with the column name and the parser that `readers` gives for each role."""

    readers: Mapping[Role, tuple[str, Reader]]
    types: Mapping[str, pl.DataType]
    drops_missing: bool

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.readers.values()))

    def __call__(self, batch: Batch) -> Arrays:
        """Parse and check a batch, leaving out rows of zero weight and, if allowed, rows with a missing value."""
        by_role = {}
        absent: dict[str, Mask] = {}
        for role, (name, read) in self.readers.items():
            with _placing(batch, batch.positions):
                by_role[role], gaps = read(batch.columns[name].alias(name).cast(self.types[name]))
            absent |= {} if gaps is None else {name: gaps}
            if gaps is not None and not self.drops_missing:
                position = int(batch.positions[gaps.argmax()])
                raise InputError(
                    f"Column {quote(name)} has a missing value {batch.place(position)}. Fill in the missing values, "
                    f"or {remedies.leave_rows_out()}.",
                    argument="drop_missing",
                    column=name,
                    row=position,
                )
        arrays = Arrays(by_role, batch.positions, 0, list(absent))
        if absent:
            is_complete = ~reduce(np.logical_or, absent.values())
            arrays = replace(_only(arrays, is_complete), incomplete=int(np.count_nonzero(~is_complete)))
        if self.drops_missing:
            self._check_settled(arrays)
        with _placing(batch, arrays.positions):
            for role, values in arrays.by_role.items():
                if values.dtype.kind == "f":
                    check_finite(values, Input(column=self.readers[role][0]))
            checks = (WEIGHTS, checked_weights), (COUNTS, checked_counts)
            amounts = [check(arrays.by_role[role], Input(role[0])) for role, check in checks if role in by_role]
        return arrays if all(amount.all() for amount in amounts) else _only(arrays, np.all(amounts, axis=0))

    def _check_settled(self, complete: Arrays) -> None:
        """Refuse a value in a complete row that the schema sample had only in rows that were left out."""
        for role, (name, read) in self.readers.items():
            if isinstance(read, Lookup) and UNSETTLED in complete.by_role[role]:
                raise NeedsAllRows(
                    f"Column {quote(name)} has a rare value that cannot be read in chunks, because every sampled row "
                    "with that value has a missing value. Remove the rows with missing values from the table first.",
                    argument="drop_missing",
                )


def _only(arrays: Arrays, rows: Mask) -> Arrays:
    """Return the arrays with only the marked rows."""
    by_role = {role: values[rows] for role, values in arrays.by_role.items()}
    return replace(arrays, by_role=by_role, positions=arrays.positions[rows])


@contextmanager
def _placing(batch: Batch, positions: Rows) -> Iterator[None]:
    """Make errors raised within name a row by its place in its file, not by its index in the chunk."""
    try:
        with speaking_in(Terms(current_terms().arguments, lambda row: batch.place(int(positions[row])))):
            yield
    except InputError as error:
        if error.row is not None:
            error.row = int(positions[error.row])
            error.args = (f"{error} Later rows were not checked.",)
        raise


@dataclass(frozen=True, eq=False)
class ChunkReader:
    """Builds a `Chunk` of predictions from parsed columns, with the task, weights and clusters of the whole table."""

    columns: ColumnReader
    # One row of the schema sample, as it was read.
    like: Predictions
    stated: TaskOptions
    # What turns importance weights into those with a mean of 1, or None where all rows are equally important.
    weight_scale: float | None = None
    factor_kinds: tuple[str, ...] = ()
    # For groups: how many codes they have, or None where they are hashed. For time: where each later block starts.
    group_count: int | None = None
    block_starts: Floats = field(default_factory=lambda: np.empty(0))

    def __call__(self, batch: Batch, arrays: Arrays) -> Chunk:
        by_role = arrays.by_role
        like = self.like
        task = cast(ChunkedTask, like.task)
        outputs = like.models | ({BASELINE: like.baseline} if like.baseline else {})
        with _placing(batch, arrays.positions):
            truth = task.chunk_truth(by_role[TRUTH], self.stated, Input("y_true"))
            models = {}
            for model, output in outputs.items():
                scores = _score_columns(by_role, model)
                name = input_of("y_score" if scores else "y_pred", model)
                models[model] = task.chunk_output(output, by_role.get(("y_pred", model, 0)), scores, self.stated, name)
        weights = counts = by_role.get(COUNTS)
        if self.weight_scale is not None:
            weights = by_role[WEIGHTS] * self.weight_scale * (1 if counts is None else counts)
        return Chunk(
            like.task,
            truth,
            {model: output for model, output in models.items() if model != BASELINE},
            tuple(self._clusters(kind, by_role) for kind in self.factor_kinds),
            weights,
            counts,
            has_importance=self.weight_scale is not None,
            positions=arrays.positions,
            baseline=models.get(BASELINE),
            by={name: codes for (argument, name, _), codes in by_role.items() if argument == "by"},
        )

    def _clusters(self, kind: str, by_role: Mapping[Role, Array]) -> Clusters:
        """Return the chunk's groups or time blocks, with codes that are the same in every chunk."""
        if kind == TIME_BLOCKS:
            return Clusters(len(self.block_starts) + 1, kind, count_reached(self.block_starts, by_role[TIMES]))
        if self.group_count is None:
            return Clusters(MOST_GROUPS, GROUPS, hashed(0, MOST_GROUPS, by_role[GROUP_IDS]))
        return Clusters(self.group_count, GROUPS, by_role[GROUP_IDS])


def _score_columns(by_role: Mapping[Role, Array], model: str) -> Sequence[Floats]:
    """Return a model's columns of scores in the order given, each as an array of its own."""
    columns = [values for (argument, name, _), values in by_role.items() if (argument, name) == ("y_score", model)]
    if len(columns) == 1 and columns[0].ndim == 2:
        return list(columns[0].T)
    return [np.ascontiguousarray(column) for column in columns]
