"""Parsed batches that are kept in memory from the first pass, so that the later ones need not read the files again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from truescore.data.arrays import Array, Rows
from truescore.scan.files import LargeFiles
from truescore.scan.packed_rows import narrowed
from truescore.scan.reading import Arrays, ColumnReader, Role
from truescore.scan.schema_sample import SchemaSample
from truescore.scan.table import Batch

# A table is kept only if it fits in this much. Slices, such as the periods of time, will need more themselves.
MOST_KEPT_BYTES = 256 << 20
MOST_KEPT_WITH_SLICES = 640 << 20


@dataclass(frozen=True, eq=False)
class KeptBatch:
    """A batch without its stored columns, and its parsed ones in narrow types, each with the type that it had."""

    batch: Batch
    by_role: dict[Role, tuple[Array, np.dtype]]
    positions: Rows | range

    @staticmethod
    def of(batch: Batch, arrays: Arrays) -> "KeptBatch":
        by_role = {role: (narrowed(values), values.dtype) for role, values in arrays.by_role.items()}
        span = range(arrays.positions[0], arrays.positions[-1] + 1)
        bare = replace(batch, columns={}, positions=batch.positions[:1].copy())
        return KeptBatch(bare, by_role, span if len(span) == len(arrays.positions) else narrowed(arrays.positions))


def restored(kept: Sequence[KeptBatch]) -> Iterator[tuple[Batch, Arrays]]:
    """Yield each batch with its columns as they were parsed."""
    for part in kept:
        positions = part.positions
        places = np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions
        columns = {role: values.astype(dtype) for role, (values, dtype) in part.by_role.items()}
        yield part.batch, Arrays(columns, places.astype(np.int64, copy=False), 0, [])


def are_worth_keeping(schema_sample: SchemaSample, columns: ColumnReader, sample_arrays: Arrays) -> bool:
    """Say whether the table's parsed columns fit in memory, and would otherwise be read often or slowly.

    A frame is never kept, since only reading it again shows whether it keeps its order.
    """
    if not isinstance(schema_sample.table, LargeFiles) or schema_sample.runner.has_scheduler:
        return False
    rows = len(sample_arrays.positions)
    nbytes = sum(narrowed(values).nbytes for values in sample_arrays.by_role.values()) if rows else 0
    if rows < len(schema_sample.batch.positions):
        nbytes += 4 * rows
    nbytes = nbytes * schema_sample.table.rows // max(rows, 1)
    if any(argument in ("by", "time") for argument, _, _ in columns.readers):
        return nbytes <= MOST_KEPT_WITH_SLICES
    has_text = schema_sample.table.described.is_text or pl.String in columns.types.values()
    return has_text and nbytes <= MOST_KEPT_BYTES
