"""Extending what was inferred from the schema sample to predictions of the whole table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isqrt
from typing import Any, TypeVar

import numpy as np

from truescore.data.accumulators import Call, merged
from truescore.data.arrays import Categorical, Codes, Floats, is_fractional
from truescore.data.clusters import GROUPS, TIME_BLOCKS
from truescore.data.output import BASELINE
from truescore.data.predictions import Predictions
from truescore.data.rows import RowFacts
from truescore.errors import InputError, NeedsAllRows, arg, listing
from truescore.io.table import left_out
from truescore.scan.chunked import (
    ABSENT,
    MOST_GROUPS,
    ChunkedClusters,
    ChunkedColumn,
    ChunkedPredictions,
    absent_output,
    chunk_factor,
    counted_rows,
    model_output,
    stratum_totals,
)
from truescore.scan.chunks import Chunk, is_sampled
from truescore.scan.column_parsers import column_reader
from truescore.scan.columns import Lookup
from truescore.scan.facts import Facts, with_facts
from truescore.scan.frames import changed
from truescore.scan.parsed_batches import are_worth_keeping
from truescore.scan.passes import Passes
from truescore.scan.planner import PassPlan, Planner
from truescore.scan.random_rows import random_rows
from truescore.scan.reading import (
    COUNTS,
    GROUP_IDS,
    TIMES,
    TRUTH,
    WEIGHTS,
    Arrays,
    ChunkReader,
)
from truescore.scan.row_sets import ChunkedTable, RowSet
from truescore.scan.schema_sample import SchemaSample
from truescore.scan.schema_scan import in_order
from truescore.scan.table import Batch
from truescore.tasks.inputs import TaskOptions

Total = TypeVar("Total")
# Each class takes a few megabytes of every thread, however many rows there are.
MOST_CLASSES = 1000
# A block of time starts at one of the schema sample's rows, and holds at least this many of them.
_ROWS_A_BLOCK = 8


def chunked(
    schema_sample: SchemaSample,
    read: Predictions,
    facts: RowFacts,
    sliced: Mapping[str, Categorical],
    stated: TaskOptions,
) -> tuple[ChunkedPredictions, dict[str, Categorical]]:
    """Return chunked predictions of the whole table, and its columns to slice by.

    `read`, `facts` and `sliced` are what the readers of small input made of the schema sample.
    """
    if read.task.name not in ("binary", "multiclass", "regression") or len(schema_sample.named["y_true"]) > 1:
        raise NeedsAllRows.of("A truth of several columns", "Evaluate one column at a time", argument="y_true")
    if len(read.stratum_totals) > MOST_CLASSES:
        raise NeedsAllRows(
            f"A table that is read in chunks can have up to {MOST_CLASSES:,} classes. Merge the rarest classes, or "
            "evaluate a random sample of the rows.",
            argument="y_true",
        )
    if stated.task is None and not stated.log_target:
        _check_are_quantities(read)
    columns = column_reader(schema_sample, read, facts, sliced)
    sample_arrays = columns(schema_sample.batch)
    keeps = are_worth_keeping(schema_sample, columns, sample_arrays)
    passes = Passes(schema_sample.table, schema_sample.runner, columns, keeps)
    reader = ChunkReader(columns, read.take(np.arange(1)), stated)
    known = None
    if any(role in columns.readers for role in (WEIGHTS, COUNTS, GROUP_IDS, TIMES)):
        greatest = float(facts.importance.max()) if facts.importance is not None else 1.0
        known = _unless_empty(passes.summed(partial(with_facts, greatest)))
        reader = _with_factors(
            _with_weights(reader, known, greatest), known, facts, sample_arrays, schema_sample.chance
        )
    if not len(sample_arrays.positions):
        raise NeedsAllRows.of(
            "A table in which nearly every row has a weight of zero",
            "Remove the rows with a weight of zero",
            argument="sample_weight",
        )
    sample = reader(schema_sample.batch, sample_arrays)
    unconfirmed: list[Floats] = []
    table = ChunkedTable(
        Planner(partial(_run_pass, passes, reader, unconfirmed), sample.take(np.arange(1))),
        sample,
        schema_sample.chance,
        schema_sample.table.rows,
        partial(getattr, passes, "checksum"),
        partial(random_rows, passes, reader),
        passes.forget,
    )
    rows = RowSet(table)
    if (totals := _recall_first_pass(rows, schema_sample, reader)) is not None:
        unconfirmed.append(totals)
    data = _count_and_describe(rows, reader, read, known)
    by: dict[str, Categorical] = {name: ChunkedColumn(ABSENT, column.values, name) for name, column in sliced.items()}
    return replace(data, notes=(*read.notes, *_notes(passes, reader, known))), by


def _check_are_quantities(read: Predictions) -> None:
    """Refuse to infer a regression from whole numbers alone.

    In memory it shows that they seldom repeat, but in a sample rare classes seldom repeat either.
    """
    values = [output["values"] for output in read.models.values() if "values" in output]
    if values and not any(map(is_fractional, [read.truth, *values])):
        # Read into memory, they may well settle it.
        raise NeedsAllRows(
            "The truth and the predictions are whole numbers, which could be classes or quantities. Set "
            f"{arg('task')} to multiclass or regression.",
            argument="task",
        )


def _unless_empty(total: Total | None) -> Total:
    """Return a pass's total, or refuse the table if the pass found no row to score."""
    if total is None:
        raise InputError(
            "Every row has a missing value or a weight of zero, so no rows are left to score. Check the columns that "
            "you named."
        )
    return total


def _accumulate(
    reader: ChunkReader, plan: PassPlan, counts_strata: bool, before: Any, batch: Batch, arrays: Arrays
) -> tuple[Sequence[Any], Floats | None]:
    """Return the totals `before` of the plan's accumulators, and if asked of the strata, with one more batch added."""
    totals, strata = before or (None, None)
    chunk = reader(batch, arrays)
    strata = merged(strata, stratum_totals(chunk) if counts_strata else None)
    return plan.add(totals, chunk), strata


def _run_pass(passes: Passes, reader: ChunkReader, unconfirmed: list[Floats], plan: PassPlan) -> Sequence[Any]:
    """Make one pass over the table, and return the total of each of the plan's accumulators.

    `unconfirmed` holds the strata's totals from the schema scan, until a pass has found the same.
    """
    if any(where is not None for where in plan.accumulators):
        # Slices need the memory for their own rows and totals.
        passes.keeps = False
    totals, strata = _unless_empty(passes.summed(partial(_accumulate, reader, plan, bool(unconfirmed))))
    if unconfirmed and not np.array_equal(strata, unconfirmed[0]):
        raise changed()
    unconfirmed.clear()
    return tuple(totals)


def _with_weights(reader: ChunkReader, known: Facts, greatest: float) -> ChunkReader:
    """Return the reader set to scale importance weights to a mean of 1, unless they are absent or all equal."""
    if known.weights is None or known.weights.low == known.weights.high:
        return reader
    return replace(reader, weight_scale=known.counted / known.importance / greatest)


def _with_factors(
    reader: ChunkReader, known: Facts, facts: RowFacts, sample_arrays: Arrays, chance: float
) -> ChunkReader:
    """Return the reader set to give each row its group and its block of time, the factor with fewer first."""
    cluster_counts = {}
    if known.groups is not None and facts.groups is not None:
        are_coded = isinstance(reader.columns.readers[GROUP_IDS][1], Lookup)
        reader = replace(reader, group_count=len(facts.groups.values) if are_coded else None)
        cluster_counts[GROUPS] = known.groups.count
    if known.times is not None:
        times = np.sort(sample_arrays.by_role[TIMES][is_sampled(sample_arrays.positions, chance)]).astype(float)
        count = min(isqrt(known.rows), len(times) // _ROWS_A_BLOCK)
        starts = np.setdiff1d(times[np.arange(count) * len(times) // max(count, 1)], times[:1])
        reader = replace(reader, block_starts=starts)
        cluster_counts[TIME_BLOCKS] = len(starts) + 1
    return replace(reader, factor_kinds=tuple(sorted(cluster_counts, key=cluster_counts.__getitem__)))


def _factors(reader: ChunkReader, known: Facts) -> Iterator[ChunkedClusters]:
    """Yield the clusters of each factor of the whole table."""
    for index, kind in enumerate(reader.factor_kinds):
        of_chunk = Call(chunk_factor, index)
        if kind == TIME_BLOCKS:
            assert known.times is not None
            blocks = len(reader.block_starts) + 1
            yield ChunkedClusters(blocks, kind, ABSENT, times_per_block=known.times.count / blocks, of_chunk=of_chunk)
        else:
            assert known.groups is not None
            count = known.groups.count
            pooled = count if reader.group_count is None else 0
            size = reader.group_count or MOST_GROUPS
            yield ChunkedClusters(size, kind, ABSENT, of_chunk=of_chunk, number=count, pooled_groups=pooled)


def _own_labels(chunk: Chunk) -> Codes:
    """Accumulate for each model the chunks in which some label does not follow from its score by a threshold."""
    return np.array([output.threshold is None for output in chunk.models.values()], np.int32)


def _recall_first_pass(rows: RowSet, schema_sample: SchemaSample, reader: ChunkReader) -> Floats | None:
    """Tell `rows` what `_count_and_describe` asks for, and return the strata's totals, if the schema scan found it all.

    It did not if rows are weighted or left out, or if a model's labels must be compared with its scores in every row.
    """
    counts = schema_sample.truth_counts
    roles = reader.columns.readers
    has_own_labels = any(("y_pred", model, 0) in roles for argument, model, _ in roles if argument == "y_score")
    if counts is None or has_own_labels or reader.columns.drops_missing or WEIGHTS in roles or COUNTS in roles:
        return None
    seen = rows.table.schema_sample
    strata, size = seen.task.strata(seen.truth)
    stored = schema_sample.batch.columns[roles[TRUTH][0]]
    firsts = stored.arg_unique().to_numpy() if size > 1 else np.arange(0)
    stratum_of = dict(zip(stored[firsts], strata[firsts].tolist(), strict=True))
    totals = counts.stratum_totals(stratum_of, size)
    chances = rows.sampling_chances()
    if totals is None or not (
        chances.max() <= schema_sample.chance or (size > 1 and counts.covers(stratum_of, chances))
    ):
        return None
    if counts.drawn:
        batch = in_order([schema_sample.batch.frame, *counts.drawn], schema_sample.table)
        try:
            seen = reader(batch, reader.columns(batch))
        except InputError:
            # A pass names the first faulty row.
            return None
    sample = rows.sample_by(lambda pick: seen.take(pick(seen)))
    known = {len: counts.rows, counted_rows: counts.rows, _own_labels: _own_labels(seen), stratum_totals: totals}
    for key, value in (known | {RowSet.sample: sample}).items():
        rows.remember(key, value)
    return totals


def _count_and_describe(
    rows: RowSet, reader: ChunkReader, read: Predictions, known: Facts | None
) -> ChunkedPredictions:
    """Return the table's predictions, after any pass to count its classes and to sample rows that place bins."""
    accumulators = len, counted_rows, _own_labels, stratum_totals
    steps: list[Callable[[], Any]] = [*(partial(rows.summed, accumulator) for accumulator in accumulators), rows.sample]
    _, _, own_labels, *_ = rows.table.planner.run(steps)
    has_counts = COUNTS in reader.columns.readers
    models = {
        name: absent_output(replace(output, threshold=None) if has_own_labels else output, Call(model_output, name))
        for (name, output), has_own_labels in zip(read.models.items(), own_labels, strict=True)
    }
    return ChunkedPredictions(
        read.task,
        ABSENT,
        models,
        weights=ABSENT if has_counts or reader.weight_scale is not None else None,
        counts=ABSENT if has_counts else None,
        has_importance=reader.weight_scale is not None,
        positions=ABSENT,
        target=read.target,
        baseline=read.baseline and absent_output(read.baseline, Call(model_output, BASELINE)),
        baseline_model=read.baseline_model,
        factors=() if known is None else tuple(_factors(reader, known)),
        row_set=rows,
        largest_counts=(known.largest.positions, known.largest.counts) if known and known.largest else None,
    )


def _notes(passes: Passes, reader: ChunkReader, known: Facts | None) -> Iterator[str]:
    """Yield notes on rows that were left out, and on a number of groups that is estimated."""
    if passes.incomplete:
        yield left_out(passes.incomplete, listing(passes.lacking))
    if known and known.groups and not known.groups.is_exact:
        yield "The number of groups is an estimate, accurate to about 0.2%."
