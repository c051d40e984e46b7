"""A random sample of a large table's scored rows, with further columns, drawn in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from truescore.scan.chunks import Chunk, joined
from truescore.scan.passes import Passes
from truescore.scan.reading import Arrays, ChunkReader
from truescore.scan.table import Batch, copied_rows

# Without it, the first batch would get the very numbers from which a user with the same seed made the table.
_SAMPLE_STREAM = 41


@dataclass(frozen=True, eq=False)
class RandomRows:
    """The predictions of the sampled rows, and further columns of the same rows as they are stored."""

    chunk: Chunk
    stored: pl.DataFrame


def random_rows(passes: Passes, reader: ChunkReader, names: Sequence[str], chance: float, seed: int) -> RandomRows:
    """Return each scored row with this probability, together with its values in the columns of these names."""
    parts = passes.summed(partial(_with_sampled, reader, names, chance, seed), also=names) or []
    stored = pl.concat([part.stored for part in parts], how="vertical_relaxed")
    return RandomRows(joined([part.chunk for part in parts]), stored)


def _with_sampled(
    reader: ChunkReader,
    names: Sequence[str],
    chance: float,
    seed: int,
    before: list[RandomRows] | None,
    batch: Batch,
    arrays: Arrays,
) -> list[RandomRows]:
    """Return the rows that were sampled before, with those of one more batch."""
    chunk = reader(batch, arrays)
    rng = np.random.default_rng([seed, _SAMPLE_STREAM, int(batch.positions[0])])
    if chunk.counts is None or chunk.weights is None:
        rows = np.flatnonzero(rng.random(len(chunk)) < chance)
    else:
        # The rows that a count stands for are sampled one by one. Taking or leaving them all at once would put
        # chance differences into the sample that its counts would then present as certain.
        counts = rng.binomial(chunk.counts.astype(np.int64), chance).astype(float)
        rows = np.flatnonzero(counts)
        chunk = replace(chunk, weights=chunk.weights / chunk.counts * counts, counts=counts)
    sampled = chunk.take(rows)
    in_batch = np.searchsorted(batch.positions, sampled.places)
    stored = copied_rows(pl.DataFrame({name: batch.columns[name] for name in names}), in_batch)
    return [*(before or ()), RandomRows(sampled, stored)]
