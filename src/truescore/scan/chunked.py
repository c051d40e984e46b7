"""Predictions whose rows are read in chunks, and are never all at hand."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, TypeVar, cast

import numpy as np
import polars as pl

from truescore.data.accumulators import Call
from truescore.data.arrays import Categorical, Codes, Floats, Rows
from truescore.data.clusters import CELLS, Clusters
from truescore.data.memo import cached_property
from truescore.data.output import BASELINE, Output, repeated
from truescore.data.predictions import Predictions, Strata, Subset, no_row_at
from truescore.engine.draws import BLOCKS, unpooled_squares
from truescore.errors import NeedsAllRows
from truescore.scan.chunks import Chunk
from truescore.scan.row_sets import RowSet

Item = TypeVar("Item")
Value = TypeVar("Value")
# More groups than this are hashed into this many sets.
MOST_GROUPS = BLOCKS


class _Absent:
    """A stand-in for a column. Any use is refused, so that no figure can come from a part of the rows."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise NeedsAllRows.of("Reading a whole column of predictions")

    __array__ = __array_ufunc__ = __array_function__ = __getitem__ = __len__ = __iter__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __sub__ = __mul__ = __neg__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()


ABSENT: Any = _Absent()


def chunk_factor(index: int, chunk: Chunk) -> Clusters:
    """Return the chunk's clusters for the factor at this index."""
    return chunk.factors[index]


def _row_clusters(chunk: Chunk) -> Clusters:
    """Return clusters in which each row of the chunk is its own."""
    return Clusters(len(chunk), copies=chunk.counts)


def _recoded(of_chunk: Callable[[Chunk], Clusters], codes: Codes, size: int, chunk: Chunk) -> Clusters:
    """Return the chunk's clusters merged into `size` new ones. `codes` gives each old cluster's new code."""
    clusters = of_chunk(chunk)
    return replace(clusters, size=size, codes=clusters.for_rows(codes))


def _cells(first: Callable[[Chunk], Clusters], second: Callable[[Chunk], Clusters], chunk: Chunk) -> Clusters:
    """Return the chunk's clusters for two factors crossed. Every pair has a code, whether or not the chunk holds it."""
    down = first(chunk)
    across = second(chunk)
    return Clusters(down.size * across.size, CELLS, cast(Codes, down.codes) * across.size + cast(Codes, across.codes))


@dataclass(frozen=True, eq=False)
class ChunkedClusters(Clusters):
    """The clusters of a chunked table. Their codes are absent, and `of_chunk` gives those of any chunk."""

    of_chunk: Callable[[Chunk], Clusters] = _row_clusters
    # The true number of clusters, where that is not `size`: the rows that counts stand for, or the groups.
    number: int | None = None
    # Where there are too many groups to tell apart, a cluster is a random set of them. This is then their number.
    pooled_groups: int = 0
    # Where they were merged from finer clusters: those, and the code here of each. Totals then need no further pass.
    finer: "tuple[ChunkedClusters, Codes] | None" = None

    @property
    def count(self) -> int:
        return self.number or self.size

    def merged(self, size: int) -> "ChunkedClusters":
        codes = self._runs(size)
        of_chunk = Call(_recoded, self.of_chunk, codes, size)
        return ChunkedClusters(size, self.kind, ABSENT, of_chunk=of_chunk, finer=(self, codes))

    def totals_by(self, summed: Callable[[Callable[[Chunk], Clusters]], Floats]) -> Floats:
        """Return totals with a row for each cluster. `summed` gives them for the clusters that its argument gives."""
        if self.finer is None:
            return summed(self.of_chunk)
        finer, codes = self.finer
        by_finer = finer.totals_by(summed)
        totals = np.zeros((self.size, *by_finer.shape[1:]))
        np.add.at(totals, codes, by_finer)
        return totals

    def crossed(self, other: Clusters) -> "ChunkedClusters":
        size = self.size * other.size
        cells = Call(_cells, self.of_chunk, cast(ChunkedClusters, other).of_chunk)
        if size > MOST_GROUPS:
            # Random sets of cells vary as the cells do, and keep the totals small.
            sets = (np.random.default_rng(0).permutation(size) % MOST_GROUPS).astype(np.int32)
            cells = Call(_recoded, cells, sets, MOST_GROUPS)
        return ChunkedClusters(min(size, MOST_GROUPS), CELLS, ABSENT, of_chunk=cells)

    def keeping(self, kept: Rows) -> "ChunkedClusters":
        """Return only the clusters with these codes, numbered anew, for rows that lie in no others."""
        if len(kept) == self.size:
            return replace(self, number=None)
        codes = np.searchsorted(kept, np.arange(self.size)).clip(max=len(kept) - 1).astype(np.int32)
        of_chunk = Call(_recoded, self.of_chunk, codes, len(kept))
        return replace(self, size=len(kept), number=None, of_chunk=of_chunk, finer=(self, codes))

    def from_table(self, table: Floats) -> tuple[Floats, Floats]:
        """Return for each code of a summed `code_table` how many clusters hold it, and the weight of a typical one."""
        if self.codes is None:
            clusters, sums, squares = table
        else:
            clusters = np.count_nonzero(table, axis=0).astype(float)
            sums = table.sum(axis=0)
            squares = unpooled_squares(table, self.pooled_groups) if self.pooled_groups else (table**2).sum(axis=0)
        return clusters, squares / np.where(sums > 0, sums, 1)


def code_table(clusters: Clusters, codes: Rows, size: int, weights: Floats | None) -> Floats:
    """Return a table of each cluster's weight by code, which adds up over chunks.

    Where each row is a cluster, the table has three rows: their number, their weight and their squared weight.
    """
    if clusters.codes is not None:
        cells = clusters.codes.astype(np.int64) * size + codes
        return np.bincount(cells, weights, clusters.size * size).reshape(clusters.size, size).astype(float)
    squares = None if weights is None else clusters.per_copy(weights**2)
    return np.array([np.bincount(codes, values, size) for values in (clusters.copies, weights, squares)], float)


def _strata(chunk: Chunk) -> tuple[Rows, int]:
    """Return each row's stratum, and the number of strata."""
    return chunk.task.strata(chunk.truth)


def _one_code(chunk: Chunk) -> tuple[Rows, int]:
    """Return the code 0 for every row, and 1 as the number of codes."""
    return repeated(np.int32(0), len(chunk)), 1


def _by_code(of_chunk: Callable[[Chunk], Clusters], coded: Callable[[Chunk], tuple[Rows, int]], chunk: Chunk) -> Floats:
    """Accumulate the `code_table` of the clusters by the codes that `coded` gives the rows."""
    return code_table(of_chunk(chunk), *coded(chunk), chunk.weights)


def _cluster_totals(
    of_chunk: Callable[[Chunk], Clusters], values: Callable[[Chunk], Floats | None], chunk: Chunk
) -> Floats:
    """Accumulate each cluster's sum of the values, or its number of rows where those are None."""
    # Later chunks are added into it, and the clusters share their own counts of rows.
    return of_chunk(chunk).totals(values(chunk)).copy()


def _cluster_codes(of_chunk: Callable[[Chunk], Clusters], chunk: Chunk) -> Codes:
    """Return the code of each row's cluster."""
    return cast(Codes, of_chunk(chunk).codes)


def stratum_totals(chunk: Chunk) -> Floats:
    """Accumulate the weight of each stratum."""
    return chunk.stratum_totals.copy()


def counted_rows(chunk: Chunk) -> int:
    """Accumulate the number of rows, each as many times as its count says."""
    return chunk.rows


def _at_positions(positions: Rows, chunk: Chunk) -> Rows:
    """Return the indices of the chunk's rows that stand at these positions in the table."""
    return np.flatnonzero(np.isin(chunk.places, positions))


def model_output(name: str, chunk: Chunk) -> Output:
    """Return the chunk's output of the model of this name, or of the user's baseline."""
    return cast(Output, chunk.baseline) if name == BASELINE else chunk.models[name]


def absent_output(like: Output, of_chunk: Callable[[Chunk], Output]) -> Output:
    """Return an output for a chunked table, described as `like` is, whose columns only `of_chunk` can give."""
    return replace(like, columns=dict.fromkeys(like.columns, ABSENT), of_chunk=of_chunk)


@dataclass(frozen=True, eq=False)
class ChunkedColumn(Categorical):
    """A column of a chunked table to slice by. Its codes are absent, and each chunk holds its own under `name`."""

    name: str = ""


def _slice_codes(name: str, chunk: Chunk) -> Codes:
    """Return each row's code in the column of this name to slice by."""
    return chunk.by[name]


def _by_slice(of_chunk: Callable[[Chunk], Clusters], name: str, size: int, chunk: Chunk) -> Floats:
    """Accumulate each cluster's number of rows in each slice of the named column."""
    return code_table(of_chunk(chunk), chunk.by[name], size, None)


@dataclass(frozen=True, eq=False, kw_only=True)
class ChunkedPredictions(Predictions):
    """Predictions of a chunked table. Each array is ABSENT, and all that is known comes from accumulators."""

    factors: tuple[ChunkedClusters, ...] = ()
    row_set: RowSet
    is_chunked = True

    def __len__(self) -> int:
        return len(self.row_set)

    def summed(self, accumulator: Callable[[Any], Value], keep: bool = True) -> Value:
        return self.row_set.summed(accumulator, keep)

    def each(self, work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        return self.row_set.table.planner.run((partial(work, item) for item in items), in_turn=True)

    def together(self, *steps: Callable[[], Any]) -> list[Any]:
        return self.row_set.table.planner.run(steps)

    def read_ahead(self, plan: Iterable[Callable[[], object]]) -> None:
        self.together(*plan)

    def once(self, key: object, compute: Callable[[], Value]) -> Value:
        return self.row_set.once(key, compute)

    def narrowed(self, pick: Callable[[Any], Rows]) -> Chunk:
        return self.row_set.picked(pick)

    def cluster_totals(self, clusters: Clusters, values: Callable[[Any], Floats | None]) -> Floats:
        assert isinstance(clusters, ChunkedClusters)
        return clusters.totals_by(lambda of_chunk: self.summed(Call(_cluster_totals, of_chunk, values)))

    def typical_weights(self, clusters: Clusters, coded: Callable[[Any], tuple[Rows, int]]) -> Floats:
        assert isinstance(clusters, ChunkedClusters)
        return clusters.from_table(self._code_table(clusters, coded))[1]

    @property
    def is_chunked_slice(self) -> bool:
        return self.row_set.where is not None and not self.row_set.where.is_others

    def note_rank_error(self, error: float) -> None:
        self.row_set.table.rank_error = max(self.row_set.table.rank_error, error)

    def finish_reading(self) -> None:
        self.row_set.table.finish_reading()

    def reading_notes(self) -> tuple[str, ...]:
        if not self.row_set.table.rank_error:
            return ("The rows were summed in chunks. Every value shown is exact.",)
        return (
            "The rows were summed in chunks. ROC AUC and average precision are within 1e-6 of their exact values, and "
            "all other values are exact.",
        )

    def checksum(self) -> str:
        return f"{self.row_set.table.checksum():016x}"

    def derived(self, of_chunk: Callable[[Any], Output]) -> Output:
        return absent_output(of_chunk(self.row_set.table.schema_sample.take(np.arange(1))), of_chunk)

    def sample(self) -> Chunk:
        return self.row_set.sample()

    def holding(self, positions: Sequence[int]) -> Chunk:
        if not len(positions):
            return self.row_set.table.schema_sample
        chunk = self.row_set.picked(Call(_at_positions, np.array(positions)))
        for absent in np.setdiff1d(positions, chunk.places).tolist():
            raise no_row_at(absent, self.row_set.table.rows - 1)
        return chunk

    @cached_property
    def rows(self) -> int:
        return len(self) if self.counts is None else self.summed(counted_rows)

    @cached_property
    def clusters(self) -> ChunkedClusters:
        return self.factors[0] if self.factors else ChunkedClusters(len(self), copies=self.counts, number=self.rows)

    @property
    def partitions(self) -> tuple[ChunkedClusters, ...]:
        return self.factors or (self.clusters,)

    def _code_table(self, clusters: ChunkedClusters, coded: Callable[[Chunk], tuple[Rows, int]]) -> Floats:
        """Return the `code_table` of all rows, by the codes that `coded` gives them."""
        return clusters.totals_by(lambda of_chunk: self.summed(Call(_by_code, of_chunk, coded)))

    def _by_factor(self, coded: Callable[[Chunk], tuple[Rows, int]]) -> list[tuple[ChunkedClusters, Floats]]:
        """Return each partition of the rows with its `code_table`, all from one pass."""
        return self.each(lambda clusters: (clusters, self._code_table(clusters, coded)), self.partitions)

    @cached_property
    def _ungrouped(self) -> "ChunkedPredictions":
        return replace(self, factors=())

    @cached_property
    def total(self) -> float:
        return float(self.stratum_totals.sum())

    @cached_property
    def stratum_totals(self) -> Floats:
        return self.summed(stratum_totals)

    @cached_property
    def strata(self) -> Strata:
        if self.has_equal_clusters:
            return super().strata
        return Strata.scarcest(clusters.from_table(table) for clusters, table in self._by_factor(_strata))

    @cached_property
    def typical_cluster_weight(self) -> float:
        if self.has_equal_clusters:
            return 1.0
        return max(float(clusters.from_table(table)[1][0]) for clusters, table in self._by_factor(_one_code))

    def clusters_outside(self, stratum: int) -> float:
        others = (np.delete(table, stratum, axis=1) for _, table in self._by_factor(_strata))
        return float(min(np.count_nonzero(table.any(axis=1)) for table in others))

    def split(self, column: Categorical) -> dict[int, Subset]:
        return self.split_by(Call(_slice_codes, cast(ChunkedColumn, column).name), len(column.values))

    def split_by(self, key: Callable[[Any], Codes], size: int) -> dict[int, Subset]:
        return dict(self.row_set.split(key, size))

    def slices_are_clusters(self, column: Categorical, clusters: Clusters) -> bool:
        assert isinstance(clusters, ChunkedClusters)
        if clusters.pooled_groups or len(self.split(column)) != clusters.count:
            return False
        table = self.summed(Call(_by_slice, clusters.of_chunk, cast(ChunkedColumn, column).name, len(column.values)))
        return bool(np.count_nonzero(table) == clusters.count)

    def split_by_cluster(self, clusters: Clusters) -> dict[int, Subset]:
        return self.split_by(Call(_cluster_codes, clusters.of_chunk), clusters.size)

    def outside(self, rows: Subset) -> Subset:
        return rows.outside(self.row_set)

    def part(self, rows: Subset) -> Predictions:
        if rows.is_in_memory:
            return self._in_memory(rows.load())
        part = replace(self, row_set=rows)
        if not self.factors:
            return part
        factors = (clusters.keeping(np.flatnonzero(table)) for clusters, table in part._by_factor(_one_code))
        return replace(part, factors=tuple(factors))

    def random_rows(self, names: Sequence[str], most: int, seed: int) -> tuple[Predictions, pl.DataFrame, Rows]:
        """Return about `most` random rows in memory, their columns of these names, and their positions in the table."""
        drawn = self.row_set.table.random_rows(names, min(most / self.rows, 1), seed)
        data = replace(self._in_memory(drawn.chunk), positions=None, target=self.target)
        return data, drawn.stored, drawn.chunk.places

    def release(self, rows: Subset) -> None:
        rows.forget()

    def _in_memory(self, chunk: Chunk) -> Predictions:
        """Return ordinary predictions for the loaded rows of a slice, with its clusters numbered anew."""
        factors = (
            replace(clusters.of_chunk(chunk), times_per_block=clusters.times_per_block) for clusters in self.factors
        )
        return Predictions(
            self.task,
            chunk.truth,
            {name: output.on(chunk) for name, output in self.models.items()},
            tuple(clusters.take(np.arange(len(chunk))) for clusters in factors),
            chunk.weights,
            chunk.counts,
            self.has_importance,
            positions=chunk.positions,
            baseline=self.baseline and self.baseline.on(chunk),
            baseline_model=self.baseline_model,
        )
