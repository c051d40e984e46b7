"""The bootstrap's random weights. Rows share a weight by block, so a draw costs blocks × cells, not rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from math import ceil
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from truescore.data.accumulators import Call
from truescore.data.arrays import Codes, Floats, Rows
from truescore.data.clusters import Clusters
from truescore.data.memo import Memo
from truescore.data.predictions import Predictions, Subset
from truescore.engine import kernels
from truescore.engine.allocator import keep_freed_memory
from truescore.engine.scored import Scored, has_few_classes
from truescore.engine.settings import Settings
from truescore.engine.sparse_table import SparseTable, subtract_from
from truescore.engine.table import (
    Blocks,
    BlockTable,
    Cells,
    ChunkedBlocks,
    Tabulation,
    class_cells,
    collapsed_by_class,
)
from truescore.engine.threads import spans

# Up to this many clusters each has its own weight. More are hashed into this many blocks.
BLOCKS = 2000
# Beyond those blocks, this many of the rows with the largest counts get a block each.
LARGEST_COUNTS = BLOCKS // 4
_QUANTILES = 4096
# Below this shape, the table of quantiles misses most of a Gamma distribution's weight.
_LEAST_SHAPE = 0.1
# The latest random weights are kept for the next call, up to these sizes. That takes at most 32 MB.
_MOST_WEIGHTS_KEPT = 1 << 21
_MOST_GAMMAS_KEPT = 1 << 17
# What is left of a total after a subtraction is rounding, below this share of it.
_ROUNDING = 1e-10
# These numbers keep their random streams apart from that of the blocks' weights.
_PSEUDO_STREAM, _NORMAL_STREAM = 10, 20


@dataclass(eq=False)
class Draws(Memo):
    """A batch of bootstrap draws, each of which gives every row a random weight.

    In draw d a row weighs moving × weights[block, d] + steady, which averages its own weight.
    """

    data: Predictions
    settings: Settings
    batch: int
    # The random weights, as blocks × draws.
    weights: NDArray[np.float32]
    blocks: Blocks | ChunkedBlocks
    # How many independent copies each block's weight averages over.
    copies: Floats
    # For the draws of some rows: those of all rows, and which rows these are.
    origin: "tuple[Draws, Subset] | None" = None

    @property
    def count(self) -> int:
        """The number of draws."""
        return int(self.weights.shape[1])

    @property
    def _is_of_all_rows(self) -> bool:
        return self.origin is None

    def totals(self, scored: Scored, tabulation: Tabulation) -> Floats:
        """Return each cell's total under each draw's weights, as cells × draws."""
        if by_class := collapsed_by_class(scored, tabulation):
            return tabulation(by_class).drawn_totals(self._class_totals(scored.data))
        return self.blocks.sparse_table_of(scored, tabulation).reweighted(self.weights)

    def totals_from_last(self, scored: Scored, tabulation: Tabulation) -> Iterator[tuple[slice, Floats]]:
        """Yield `totals` for one run of cells after another, from the last back. A run starts at an even cell.

        The totals of a short run are still in the cache when they are used.
        """
        if scored.by_class:
            totals = self.totals(scored, tabulation)
            yield slice(0, len(totals)), totals
            return
        # With groups or time each design effect asks again, and in a further batch so does each slice's `Remainder`.
        # Only the latest totals are kept, since they are large.
        latest: dict[object, list[tuple[slice, Floats]]] = self.once(SparseTable, dict)
        if (runs := latest.get((scored, tabulation))) is None:
            table = self.blocks.sparse_table_of(scored, tabulation)
            if table.is_small or not (scored.data.factors or self.batch):
                yield from table.reweighted_from_last(self.weights)
                return
            latest.clear()
            runs = latest[scored, tabulation] = list(table.reweighted_from_last(self.weights))
        yield from runs

    def _class_totals(self, data: Predictions) -> Floats:
        """Return the weight of each true class in each draw, from which all totals of any constant follow."""
        return self.once(class_cells, lambda: self.totals(Scored.bare(data), class_cells))

    def reweighted(self, table: BlockTable) -> Floats:
        """Return a block table's totals under each draw's weights, as cells × draws."""
        return table.sparse().reweighted(self.weights)

    def total_weight(self, scored: Scored) -> Floats:
        """Return the total weight of the rows in each draw."""
        if has_few_classes(scored.data) and self._is_of_all_rows and not scored.data.is_chunked:
            # The baseline needs these totals anyway.
            return np.asarray(self._class_totals(scored.data).sum(axis=0))
        return self.once(all_rows, lambda: self.totals(scored, all_rows).ravel())

    def row_weights(self, draw: int) -> Floats:
        """Return each row's weight in one draw. The rows must be in memory."""
        blocks = cast(Blocks, self.blocks)
        weights: Floats = self.weights[blocks.codes, draw].astype(float)
        if blocks.moving is not None:
            weights *= blocks.moving
        if blocks.steady is not None:
            weights += blocks.steady
        return weights

    def pseudo(self, shape: float, rows: int, side: int) -> Floats:
        """Return Gamma(`shape`) weights for so many pseudo-rows, as rows × draws.

        They are the same for every model, and independent between the sides.
        """
        stream = self.settings.seed, self.batch, _PSEUDO_STREAM + side
        draw = _recent_gammas if rows * self.count <= _MOST_GAMMAS_KEPT else _gammas
        # Slices share them with the whole, and would each draw the same.
        whole = self if self.origin is None else self.origin[0]
        return whole.once((shape, rows, side), lambda: draw(stream, shape, rows, self.count))

    def normals(self) -> Floats:
        """Return a standard normal value for each draw, to simulate noise that reweighting cannot show."""
        return np.random.default_rng([self.settings.seed, self.batch, _NORMAL_STREAM]).standard_normal(self.count)

    def on(self, rows: Subset, part: Predictions) -> "Draws":
        """Return the same draws restricted to some of the rows, whose Predictions are `part`."""
        blocks = self.blocks.take(rows)
        weights = self.weights
        copies = self.copies
        if isinstance(blocks, Blocks) and len(rows) < blocks.count // 2:
            # A table of all blocks would be nearly empty.
            used, codes = np.unique(blocks.codes, return_inverse=True)
            blocks = replace(blocks, count=len(used), codes=codes.astype(np.int32))
            weights = weights[used]
            copies = copies[used]
        return Draws(part, self.settings, self.batch, weights, blocks, copies, (self, rows))

    def bands(self, width: int) -> "list[tuple[slice, DrawBatch]]":
        """Split the draws into runs of `width`, and return each run's span and its draws."""
        bands = []
        for number, span in enumerate(spans(self.count, width)):
            weights = self.weights[:, span]
            band = DrawBatch(self.data, self.settings, self.batch, weights, self.blocks, self.copies, number=number)
            bands.append((span, band))
        return bands

    def by_rows(self) -> "Draws":
        """Return draws that treat the rows as independent, whatever their groups and times."""
        return self.keeping(())

    def keeping(self, kept: tuple[int, ...]) -> "Draws":
        """Return draws as if only the factors at the indices `kept` made the rows dependent."""
        if self.data.keeping(kept) is self.data:
            return self
        return self.once((Clusters, kept), lambda: self._keeping(kept))

    def _keeping(self, kept: tuple[int, ...]) -> "Draws":
        """Make the draws that `keeping` remembers. A subset takes its own from those of all rows."""
        if self.origin is None:
            return make_draws(self.data.keeping(kept), self.settings, self.batch)
        # Fresh draws would give the first rows of every slice the same weights.
        whole, rows = self.origin
        return whole.keeping(kept).on(rows, self.data.keeping(kept))

    def with_factors(self, name: object, factors: Callable[[], tuple[Clusters, ...]]) -> "Draws":
        """Return fresh draws of the same rows clustered by other factors, and remember them under `name`."""
        return self.once(name, lambda: make_draws(replace(self.data, factors=factors()), self.settings, self.batch))

    def out_of_bag(self) -> "Draws":
        """Return draws that give weight 1 to the blocks that each classic resample left out, and 0 to the others."""
        return replace(self, weights=(self.weights == 0).astype(np.float32))


@dataclass(eq=False)
class DrawBatch(Draws):
    """A run of the draws with its own pseudo-rows, for so many classes that all draws' would take too much memory."""

    number: int = 0

    def pseudo(self, shape: float, rows: int, side: int) -> Floats:
        """Return approximate Gamma(`shape`) weights for one pseudo-row per stratum, as rows × draws."""
        rng = np.random.default_rng([self.settings.seed, self.batch, _PSEUDO_STREAM + side, self.number])
        if shape < _LEAST_SHAPE:
            # One such weight is most of their sum, so a single stratum gets all of it.
            weights = np.zeros((self.count, rows)).T
            present = np.flatnonzero(self.data.stratum_totals)
            weights[rng.choice(present, self.count), np.arange(self.count)] = rng.standard_gamma(
                shape * len(present), self.count
            )
            return weights
        return np.multiply(_picked_gammas(shape, _seed_from(rng), self.count, rows).T, shape, dtype=float)


def all_rows(_: Scored) -> Cells:
    """Tabulate all rows in a single cell, whose total is their weight."""
    return Cells(None, 1)


class Remainder(Draws):
    """Draws for all but a few rows, computed as the whole minus those rows, so that the whole is summed only once."""

    def __init__(self, whole: Draws, left_out: Subset) -> None:
        super().__init__(whole.data, whole.settings, whole.batch, whole.weights, whole.blocks, whole.copies)
        self.whole = whole
        self.left_out = left_out

    @property
    def _is_of_all_rows(self) -> bool:
        return False

    def _keeping(self, kept: tuple[int, ...]) -> Draws:
        return Remainder(self.whole.keeping(kept), self.left_out)

    def totals(self, scored: Scored, tabulation: Tabulation) -> Floats:
        """Return each cell's total in each draw, less what the left-out rows add to it."""
        return _joined(self.totals_from_last(scored, tabulation))

    def totals_from_last(self, scored: Scored, tabulation: Tabulation) -> Iterator[tuple[slice, Floats]]:
        whole = self.whole
        everything = whole.once((scored, tabulation), lambda: _joined(whole.totals_from_last(scored, tabulation)))
        left_out = self.blocks.sparse_table_of(scored, tabulation, self.left_out)
        for cells, totals in left_out.reweighted_from_last(self.weights):
            subtract_from(everything[cells], _ROUNDING, totals)
            yield cells, totals


def _joined(runs: Iterator[tuple[slice, Floats]]) -> Floats:
    """Return the totals of all cells in order, from the runs that `totals_from_last` yields."""
    parts = [totals for _, totals in runs]
    return parts[0] if len(parts) == 1 else np.concatenate(parts[::-1])


def make_draws(data: Predictions, settings: Settings, batch: int = 0) -> Draws:
    """Draw the bootstrap weights for these rows: Gamma weights, or resampling counts for classic intervals.

    Each `batch` number gives further, independent draws from the same seed.
    """
    keep_freed_memory()
    rng = np.random.default_rng([settings.seed, batch, 0])
    blocks, copies = _chunked_blocks(data, settings, rng) if data.is_chunked else _in_memory_blocks(data, rng)
    weights = (
        _resampling_weights(rng, copies, settings) if settings.is_classic else _gamma_weights(rng, copies, settings)
    )
    if len(copies) > BLOCKS:
        # With a steady part, the noise that all shared blocks have in common would not cancel in a ratio.
        weights[:BLOCKS] /= weights[:BLOCKS].mean(axis=0)
    return Draws(data, settings, batch, weights, blocks, copies)


def _seed_from(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _in_memory_blocks(data: Predictions, rng: np.random.Generator) -> tuple[Blocks, Floats]:
    """Assign rows in memory to blocks. Return the blocks, and how many independent copies each stands for.

    Few clusters get a block each. Many are hashed into shared blocks, apart from those with the largest counts.
    """
    clusters = data.clusters
    if clusters.size <= BLOCKS:
        return _block_per_cluster(data, clusters), np.ones(
            clusters.size
        ) if clusters.copies is None else clusters.copies
    blocks = hashed(_seed_from(rng), BLOCKS, clusters.size)
    if clusters.copies is None:
        return _shared_blocks(data, clusters, blocks), np.ones(BLOCKS)
    largest = np.argpartition(clusters.copies, -LARGEST_COUNTS)[-LARGEST_COUNTS:]
    blocks[largest] = BLOCKS + np.arange(LARGEST_COUNTS)
    return _shared_blocks(data, clusters, blocks), np.append(np.ones(BLOCKS), clusters.copies[largest])


def _chunked_blocks(data: Predictions, settings: Settings, rng: np.random.Generator) -> tuple[ChunkedBlocks, Floats]:
    """Return the rule that assigns any chunk's rows to blocks, and how many independent copies each block stands for.

    Every batch has the blocks of the first, so that further draws take no further pass.
    """
    clusters = data.clusters
    copies = np.ones(BLOCKS)
    if clusters.codes is not None and clusters.size <= BLOCKS:
        return ChunkedBlocks(Call(_chunk_blocks, clusters.of_chunk, None, None)), np.ones(clusters.size)
    # Using up a seed here leaves the generator where it would be for rows in memory.
    _seed_from(rng)
    seed = _seed_from(np.random.default_rng([settings.seed, 0, 0]))
    largest = None
    if clusters.copies is not None and data.largest_counts:
        largest, counts = data.largest_counts
        copies = np.concatenate([copies, counts, np.ones(LARGEST_COUNTS - len(counts))])
    return ChunkedBlocks(Call(_chunk_blocks, clusters.of_chunk, seed, largest)), copies


def _chunk_blocks(
    of_chunk: Callable[[Predictions], Clusters], seed: int | None, largest: Rows | None, chunk: Predictions
) -> Blocks:
    """Assign one chunk's rows to blocks by a hash of their clusters or, with no `seed`, to a block per cluster.

    The rows at the input positions in `largest` get a block each.
    """
    clusters = of_chunk(chunk)
    if seed is None:
        return _block_per_cluster(chunk, clusters)
    blocks = hashed(seed, BLOCKS, chunk.places if clusters.codes is None else clusters.size)
    if largest is not None:
        rows = np.searchsorted(chunk.places, largest).clip(max=len(chunk) - 1)
        is_here = chunk.places[rows] == largest
        blocks[rows[is_here]] = BLOCKS + np.flatnonzero(is_here)
    return _shared_blocks(chunk, clusters, blocks)


def hashed(seed: int, count: int, ids: Rows | int) -> Codes:
    """Hash each id to a code below `count`. An integer n in place of the ids stands for the ids 0 to n − 1."""
    given, size = (ids, len(ids)) if isinstance(ids, np.ndarray) else (kernels.NO_IDS, ids)
    codes = np.empty(size, np.int32)
    kernels.hash_to_blocks(seed, count, given, codes)
    return codes


def unpooled_squares(totals: Floats, clusters: int) -> Floats:
    """Estimate the sum of so many clusters' squared totals, from the totals of the blocks that they were hashed into.

    The blocks run down the first axis of `totals`.
    """
    squares = (totals**2).sum(axis=0)
    sums = totals.sum(axis=0)
    # A block's square also holds the products of different clusters, whose expected sum is known.
    unpooled = (squares - sums**2 / BLOCKS) * BLOCKS / (BLOCKS - 1)
    # It is never less than if all clusters were equal.
    return np.asarray(np.maximum(unpooled, sums**2 / clusters))


def _block_per_cluster(data: Predictions, clusters: Clusters) -> Blocks:
    """Return blocks in which each cluster has a random weight to itself."""
    codes = np.arange(clusters.size) if clusters.codes is None else clusters.codes
    return Blocks(clusters.size, np.ascontiguousarray(codes, np.int32), data.weights)


def _shared_blocks(data: Predictions, clusters: Clusters, blocks: Codes) -> Blocks:
    """Return blocks in which clusters share random weights, given each cluster's block."""
    if clusters.copies is None:
        return Blocks(BLOCKS, clusters.for_rows(blocks), data.weights)
    # In a shared block a count of k moves by √k, as k rows would.
    share = clusters.for_rows(np.where(blocks < BLOCKS, clusters.copies**-0.5, 1))
    return Blocks(BLOCKS + LARGEST_COUNTS, clusters.for_rows(blocks), data.weighted(share), data.weighted(1 - share))


def _resampling_weights(rng: np.random.Generator, copies: Floats, settings: Settings) -> NDArray[np.float32]:
    """Return the classic bootstrap's resampling counts, scaled to a mean of 1, as blocks × draws."""
    picks = ceil(copies.sum() / settings.inflation)
    counts = rng.multinomial(picks, copies / copies.sum(), settings.draws).T
    return np.ascontiguousarray(counts / (copies * picks / copies.sum())[:, None], np.float32)


def _gamma_weights(rng: np.random.Generator, copies: Floats, settings: Settings) -> NDArray[np.float32]:
    """Return the Bayesian bootstrap's Gamma weights, of mean 1 and variance inflation / copies, as blocks × draws."""
    seed = _seed_from(rng)
    is_copied = copies != 1
    if not is_copied.any() and len(copies) <= BLOCKS and len(copies) * settings.draws <= _MOST_WEIGHTS_KEPT:
        return _recent_weights(1 / settings.inflation, seed, len(copies), settings.draws)
    weights = _picked_gammas(1 / settings.inflation, seed, len(copies), settings.draws)
    shapes = copies[is_copied, None] / settings.inflation
    weights[is_copied] = rng.standard_gamma(shapes, (len(shapes), settings.draws)) / shapes
    return weights


def _picked_gammas(shape: float, seed: int, rows: int, draws: int) -> NDArray[np.float32]:
    """Return random quantiles of Gamma(`shape`), scaled to a mean of 1, as rows × draws."""
    # The kernel fills four at a time.
    flat = np.empty(rows * draws + 3, np.float32)
    kernels.pick_at_random(_gamma_quantiles(shape), seed, flat)
    return flat[:-3].reshape(rows, draws)


@lru_cache(maxsize=2)
def _recent_weights(shape: float, seed: int, rows: int, draws: int) -> NDArray[np.float32]:
    """Return `_picked_gammas` read-only, since later calls with the same seed and sizes get the same array."""
    weights = _picked_gammas(shape, seed, rows, draws)
    weights.flags.writeable = False
    return weights


def _gammas(stream: tuple[int, ...], shape: float, rows: int, draws: int) -> Floats:
    """Return read-only values of Gamma(`shape`) from this random stream, as rows × draws."""
    values = np.random.default_rng(stream).standard_gamma(shape, (rows, draws))
    values.flags.writeable = False
    return values


_recent_gammas = lru_cache(maxsize=16)(_gammas)


@cache
def _gamma_quantiles(shape: float) -> NDArray[np.float32]:
    """Return evenly spaced quantiles of Gamma(`shape`), scaled to a mean of 1.

    Looking up a random quantile is several times faster than drawing from the distribution.
    """
    return np.asarray(gammaincinv(shape, (np.arange(_QUANTILES) + 0.5) / _QUANTILES) / shape, np.float32)
