"""A sample of a large table, on which the readers of small input settle the task, the classes and the spellings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Rows
from truescore.errors import InputError, NeedsAllRows, Terms, arg, current_terms, speaking_in
from truescore.formulas.metric import Metric
from truescore.formulas.registry import METRICS
from truescore.io.column_reader import TableColumns
from truescore.io.column_spec import ColumnSpec, names_in
from truescore.io.saved_predictions import STUDY_COLUMN
from truescore.io.source import ReadOptions, Source
from truescore.scan.executor import Executor
from truescore.scan.files import LargeFiles
from truescore.scan.schema_scan import survey
from truescore.scan.table import Batch, LargeTable
from truescore.scan.truth_counts import TruthCounts
from truescore.summaries.function import RowFunction

_FIRST_ROWS = 5000
CHUNKED_TASKS = ("binary", "multiclass", "regression")


@dataclass(frozen=True, eq=False)
class SchemaSample:
    """Rows of a large table that stand in for it until its schema is settled."""

    table: LargeTable
    runner: Executor
    batch: Batch
    # The probability that a row of the table is among the sample's random rows.
    chance: float
    # For files: the counts of the truth if the first rows show which column that is, how they are read, and what they
    # say of their numbers.
    truth_counts: TruthCounts | None = None
    options: ReadOptions | None = None
    described: Source | None = None
    # The arguments of `evaluate`, with a tuple of the table's names in place of each column or matrix.
    named: Mapping[str, Any] = field(default_factory=dict)
    # The rows of `batch` that the arguments hold, where that is not all.
    kept: Rows | None = None

    @contextmanager
    def speaking(self) -> Iterator[None]:
        """Make errors inside the block name a sampled row by its place in the table."""
        positions = self.batch.positions if self.kept is None else self.batch.positions[self.kept]
        terms = Terms(current_terms().arguments, lambda row: self.table.place(int(positions[row])))
        with speaking_in(terms), _of_a_sample(positions):
            yield


@contextmanager
def _of_a_sample(positions: Rows) -> Iterator[None]:
    """Make errors inside the block say that their counts are of a sample, and give their row's true position."""
    try:
        yield
    except InputError as error:
        if error.row is not None or error.argument == "by":
            error.args = (f"In a sample of {len(positions):,} rows: {error}",)
        if error.row is not None:
            error.row = int(positions[error.row])
        raise


def sample_frame(large: LargeTable, runner: Executor, names: Sequence[str], named: Mapping[str, Any]) -> SchemaSample:
    return SchemaSample(large, runner, *survey(large, names, ReadOptions(), runner), named=named)


def sample_files(
    large: LargeFiles, runner: Executor, read: Callable[[Source], TableColumns]
) -> tuple[SchemaSample, TableColumns] | None:
    """Draw a sample of the columns that `read` uses, and read it. Return None if those columns suit memory."""
    names: list[str] = []
    # The first rows may lack a class, so what is wrong with their values is for the sample to say.
    start = _attempt(read, first_rows(large, names))
    if isinstance(start, InputError) and not names:
        raise start
    truth = None if isinstance(start, InputError) else _truth_name(start)
    if not runner.has_scheduler and large.suits_memory(len(names)):
        return None
    # The file's own mark serves only to find each column's extremes and sums.
    options = replace(large.options, decimal=large.options.decimal or large.described.decimal)
    while True:
        batch, chance, counts = survey(large, list(names), options, runner, large.described.is_text, truth)
        result = _attempt(read, large.sample_source(partial(_sampled_columns, batch, names), batch.positions))
        # A class that the first rows lacked may have a column of its own, which takes another scan.
        if len(names) == len(batch.columns):
            break
    if isinstance(result, InputError):
        with _of_a_sample(batch.positions):
            raise result
    counts = counts if truth == _truth_name(result) else None
    return SchemaSample(large, runner, batch, chance, counts, large.options, large.described), result


def _truth_name(columns: TableColumns) -> str | None:
    """Return the name of the truth's column, if it has exactly one."""
    names: Sequence[str] = columns.named.get("y_true") or []
    return names[0] if len(names) == 1 else None


def first_rows(large: LargeFiles, used: list[str]) -> Source:
    """Present the table's first rows as a file of their own. Each column that is read from it is added to `used`."""
    piece = next(piece for piece in large.pieces if piece.cut.rows)
    rows = min(piece.cut.rows, _FIRST_ROWS)

    def columns(names: list[str]) -> list[pl.Series]:
        used.extend(name for name in names if name not in used)
        return piece.head(names, rows)

    return large.sample_source(columns, piece.start + np.arange(rows))


def _sampled_columns(batch: Batch, used: list[str], names: list[str]) -> list[pl.Series]:
    """Return columns of the sample. One that it lacks is empty, and is added to `used` for the next scan."""
    used.extend(name for name in names if name not in used)
    empty = pl.repeat(None, len(batch.positions), dtype=pl.Float64, eager=True)
    return [batch.columns.get(name, empty) for name in names]


def _attempt(read: Callable[[Source], TableColumns], source: Source) -> TableColumns | InputError:
    try:
        return read(source)
    except InputError as error:
        return error


def why_all_rows(
    spec: ColumnSpec, task: str | None, metrics: Iterable[str | Metric], layout: str | None
) -> NeedsAllRows | None:
    """Return the refusal for what cannot be had from chunks, if anything. `layout` names one that relates its rows."""
    for role in ("run", "fold", "row_id", "series", "horizon", STUDY_COLUMN):
        if spec.roles.get(role):
            return NeedsAllRows.of_option(role)
    for metric in (METRICS.get(metric) if isinstance(metric, str) else metric for metric in metrics):
        if isinstance(metric, Metric) and isinstance(metric.summary, RowFunction):
            return NeedsAllRows.of_custom_metric(metric.name)
    slice_titles = {(title or name).lower() for name, title in spec.by}
    has_matrix = spec.truth_prefix is not None or isinstance(spec.truth, tuple)
    has_several_groups = len(list(names_in(spec.roles.get("groups")))) > 1
    has_horizon = spec.roles.get("time") and "horizon" in slice_titles
    needs = [
        (spec.quantiles, arg("quantiles"), f"Remove {arg('quantiles')}", "quantiles"),
        (task not in (None, "classification", *CHUNKED_TASKS), f"A {task} task", "", "task"),
        (has_matrix, "A truth of several columns", "Evaluate one column at a time", "y_true"),
        (has_several_groups, f"A second column of {arg('groups')}", "Give one column", "groups"),
        (has_horizon, "Slicing by horizon", f"Remove the horizon from {arg('by')}", "by"),
        (spec.values, "An array beside the table's columns", "Add the array to the table as a column", None),
        (layout, str(layout), "", None),
    ]
    refusals = (NeedsAllRows.of(what, remedy, argument=argument) for asked, what, remedy, argument in needs if asked)
    return next(refusals, None)
