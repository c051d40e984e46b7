"""Random weights. Rows share a weight by block, so a draw costs blocks × cells, not rows."""

from dataclasses import dataclass, replace
from functools import cache
from math import ceil

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from truescore.data.arrays import Codes, Floats, Rows
from truescore.data.predictions import Predictions
from truescore.engine import kernels
from truescore.engine.scored import Memo, table_of
from truescore.engine.threads import in_threads, spans
from truescore.inference.estimate import Settings

# Up to this many units each has its own weight. More are dealt at random into this many blocks.
BLOCKS = 2000
_QUANTILES = 4096


@dataclass(eq=False)
class Draws(Memo):
    """In draw d a row weighs moving × weights[block, d] + steady, which averages its own weight."""

    data: Predictions
    settings: Settings
    batch: int
    weights: NDArray[np.float32]
    blocks: Codes
    moving: Floats | None
    steady: Floats | None = None

    @property
    def count(self) -> int:
        return int(self.weights.shape[1])

    def totals(self, key: object, cells: Rows | None, size: int, values: Floats | None = None) -> Floats:
        """Each cell's weighted sum of `values` in each draw. `key` names the cells and values."""
        table = table_of(self.blocks, cells, _product(self.moving, values), (len(self.weights), size))
        totals = np.zeros((size, self.count))
        work = min(len(self.blocks), table.size)
        in_threads(
            lambda span: kernels.reweight(table, self.weights, totals, span.start, span.stop), spans(size, 128), work
        )
        if self.steady is not None:
            steady = _product(self.steady, values)
            totals += table_of(None, cells, steady, (1, size)).T
        return totals

    def row_weights(self, draw: int) -> Floats:
        weights = self.weights[self.blocks, draw] * (1.0 if self.moving is None else self.moving)
        return np.asarray(weights + (0.0 if self.steady is None else self.steady), float)

    def pseudo(self, shape: float, rows: int, side: int) -> Floats:
        """Gamma weights for pseudo-rows: the same for every model, and independent between the two bounds."""

        def draw() -> Floats:
            rng = np.random.default_rng([self.settings.seed, self.batch, 10 + side])
            return rng.standard_gamma(shape, (rows, self.count)) * self.settings.inflation

        return self.once((shape, rows, side), draw)

    def class_pseudo(self, shape: float, side: int, pooled: bool = False) -> Floats:
        """One pseudo-row per class, as heavy as a typical unit of it. Pooled, the classes share two rows' weight."""
        typical = self.data.class_units[1]
        share = 2 / max(int(np.count_nonzero(typical)), 1) if pooled else 1
        return self.pseudo(shape * share, len(typical), side) * typical[:, None]

    def on(self, rows: Rows | slice, part: Predictions) -> "Draws":
        """The same draws for some of the rows."""
        moving, steady = (None if weights is None else weights[rows] for weights in (self.moving, self.steady))
        return Draws(part, self.settings, self.batch, self.weights, self.blocks[rows], moving, steady)

    def out_of_bag(self) -> "Draws":
        """The rows that each classic resample left out."""
        return replace(self, weights=(self.weights == 0).astype(np.float32))


class Remainder(Draws):
    """Draws for all but a few rows, as the whole minus those rows: the whole is then summed only once."""

    def __init__(self, whole: Draws, left_out: Rows) -> None:
        super().__init__(whole.data, whole.settings, whole.batch, whole.weights, whole.blocks, None)
        self.whole, self.left_out = whole, left_out

    def totals(self, key: object, cells: Rows | None, size: int, values: Floats | None = None) -> Floats:
        whole, rows = self.whole, self.left_out
        everything: Floats = whole.once(key, lambda: whole.totals(key, cells, size, values))
        own_cells, own_values = None if cells is None else cells[rows], None if values is None else values[rows]
        rest = everything - whole.on(rows, self.data).totals(key, own_cells, size, own_values)
        rest[np.abs(rest) < 1e-10 * np.abs(everything)] = 0
        return rest


def _product(weights: Floats | None, values: Floats | None) -> Floats | None:
    return values if weights is None else weights if values is None else weights * values


def make_draws(data: Predictions, settings: Settings, batch: int = 0) -> Draws:
    units, rng = data.units, np.random.default_rng([settings.seed, batch, 0])
    dealt = units.size > BLOCKS
    blocks = rng.integers(0, BLOCKS, units.size, np.int32) if dealt else np.arange(units.size, dtype=np.int32)
    # How many independent copies each block's weight averages over.
    copies = np.ones(BLOCKS if dealt else units.size) if dealt or units.copies is None else units.copies
    moving, steady = data.weights, None
    if dealt and units.copies is not None:
        # The largest counts get blocks of their own. In a shared block a count of k moves by √k, as k rows would.
        largest = np.argpartition(units.copies, -BLOCKS // 4)[-BLOCKS // 4 :]
        blocks[largest] = BLOCKS + np.arange(len(largest))
        copies = np.append(copies, units.copies[largest])
        share = units.copies**-0.5
        share[largest] = 1
        share = share if units.codes is None else share[units.codes]
        moving, steady = data.weighted(share), data.weighted(1 - share)
    weights = _block_weights(rng, copies, settings)
    if steady is not None:
        # With a steady part, the noise that all shared blocks have in common would not cancel in a ratio.
        weights[:BLOCKS] /= weights[:BLOCKS].mean(axis=0)
    return Draws(data, settings, batch, weights, blocks if units.codes is None else blocks[units.codes], moving, steady)


def _block_weights(rng: np.random.Generator, copies: Floats, settings: Settings) -> NDArray[np.float32]:
    """Weights of mean 1 and variance inflation / copies: resampling counts if classic, else Gamma."""
    size = (len(copies), settings.draws)
    if settings.intervals == "classic":
        picks = ceil(copies.sum() / settings.inflation)
        counts = rng.multinomial(picks, copies / copies.sum(), settings.draws).T
        return np.ascontiguousarray(counts / (copies * picks / copies.sum())[:, None], np.float32)
    flat = np.empty(size[0] * size[1] + 3, np.float32)
    kernels.pick_at_random(_gamma_quantiles(1 / settings.inflation), int(rng.integers(2**63)), flat)
    weights = flat[:-3].reshape(size)
    shapes = copies[copies != 1, None] / settings.inflation
    weights[copies != 1] = rng.standard_gamma(shapes, (len(shapes), settings.draws)) / shapes
    return weights


@cache
def _gamma_quantiles(shape: float) -> NDArray[np.float32]:
    """Looking up a random quantile is several times faster than drawing from the distribution."""
    return np.asarray(gammaincinv(shape, (np.arange(_QUANTILES) + 0.5) / _QUANTILES) / shape, np.float32)


def extreme(values: Floats, alpha: float, side: int) -> float:
    """The bound on one side (-1 or 1): the 25th most extreme of 1,000 draws at alpha 0.05."""
    finite = values[~np.isnan(values)]
    if not len(finite):
        return np.nan
    rank = max(ceil(alpha / 2 * (len(finite) + 1) - 1e-9) - 1, 1)
    return float(-side * np.partition(-side * finite, rank - 1)[rank - 1])
