"""The rows' losses, and the sums that a mean of losses needs.

The kernels go through the rows a tile at a time. An array of at most one tile serves every tile, which is how they take
a constant without a branch in their loops.
"""

from typing import NamedTuple

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.compiling import FLOAT, FLOATS, INT, inlined, kernel, writes

# What is made of each row's difference. RELATIVE is its size as a share of the row's first term.
SIGNED, ABSOLUTE, SQUARED, RELATIVE = range(4)
_TILE = 1000
_ZEROS = np.zeros(_TILE)
_ONES = np.ones(_TILE)
_INFLUENCES = FLOATS, FLOATS, FLOAT, FLOAT


class Losses:
    """For each row, a `form` of the difference `first` − `second` − `offset`. By default that is `first` itself.

    They can be summed without being stored, which is all that a bare metric needs.
    """

    def __init__(self, first: Floats, second: Floats | float = 0.0, form: int = SIGNED, offset: float = 0.0) -> None:
        if not isinstance(second, np.ndarray):
            second = np.full(_TILE, second, float) if second else _ZEROS
        elif second.strides == (0,):
            second = second[:_TILE]
        self._terms = form, np.ascontiguousarray(first, float), np.ascontiguousarray(second, float), offset

    def values(self) -> Floats:
        """Return each row's loss, which is computed once."""
        if not _are_stored(self._terms):
            self.sums(None, keep=True)
        return self._terms[1]

    def sums(self, weights: Floats | None, keep: bool = False) -> Floats:
        """Return the weighted sums of the losses, of their squares and of ones. The same pass can `keep` the losses.

        All three round alike, so that losses of 1 have a mean of exactly 1.
        """
        terms = self._terms
        rows = len(terms[1])
        keep = keep and not _are_stored(terms)
        losses = np.empty(rows if keep else _TILE)
        by_tile = np.empty((3, -(-rows // _TILE)))
        _sum_tiles(*terms, _or_ones(weights), losses, by_tile)
        if keep:
            self._terms = SIGNED, losses, _ZEROS, 0.0
        # NumPy adds in pairs, so that rounding does not build up over many rows.
        with np.errstate(all="ignore"):
            return np.asarray(by_tile.sum(axis=1))


class Influences(NamedTuple):
    """How far each cluster moves a ratio of two sums: (loss − mean × size) × scale. With no sizes, each is 1."""

    losses: Floats
    sizes: Floats | None
    mean: float
    scale: float

    def scan(
        self, weights: Floats | None, copies: Floats | None, less: "Influences | None" = None
    ) -> tuple[float, int, int]:
        """Return Σ influence² / copies, and the first clusters with the greatest and the least influence for each copy.

        Each influence value is multiplied by its weight, after subtracting any other model's.
        """
        other = (_ZEROS, _ZEROS, 0.0, 0.0) if less is None else less._arguments()
        shares = _or_ones(None if copies is None else 1 / copies)
        return _scan(*self._arguments(), *other, _or_ones(weights), shares, np.empty(_TILE))

    def _arguments(self) -> tuple[Floats, Floats, float, float]:
        return np.ascontiguousarray(self.losses, float), _or_ones(self.sizes), self.mean, self.scale


def _are_stored(terms: tuple[int, Floats, Floats, float]) -> bool:
    """Say whether the first of the terms is itself the losses."""
    form, _, second, offset = terms
    return form == SIGNED and second is _ZEROS and not offset


def _or_ones(values: Floats | None) -> Floats:
    return _ONES if values is None else np.ascontiguousarray(values, float)


@kernel(FLOATS, may="reassoc")
def sum_of_squares(values: Floats) -> float:
    total = 0.0
    for row in range(len(values)):
        total += values[row] * values[row]
    return total


@inlined
def _tile(values: Floats, start: int) -> Floats:
    """Return the values of the tile that begins at row `start`."""
    first = start * (len(values) > _TILE)
    return values[first : first + _TILE]


@kernel(INT, FLOATS, FLOATS, FLOAT, FLOATS, writes(np.float64), writes(np.float64, 2), may="reassoc")
def _sum_tiles(
    form: int, first: Floats, second: Floats, offset: float, weights: Floats, losses: Floats, sums: Floats
) -> None:
    """Fill `losses`, and put each tile's three sums, as `Losses.sums` lists them, in the rows of `sums`."""
    for start in range(0, len(first), _TILE):
        firsts, seconds = _tile(first, start), _tile(second, start)
        weight, tile = _tile(weights, start), _tile(losses, start)
        total = squares = size = 0.0
        for row in range(len(firsts)):
            difference = firsts[row] - seconds[row] - offset
            if form == RELATIVE:
                difference /= firsts[row]
            loss = difference if form == SIGNED else difference * difference if form == SQUARED else abs(difference)
            tile[row] = loss
            total += weight[row] * loss
            squares += weight[row] * loss * loss
            size += weight[row]
        sums[0, start // _TILE] = total
        sums[1, start // _TILE] = squares
        sums[2, start // _TILE] = size


@kernel(*_INFLUENCES, *_INFLUENCES, FLOATS, FLOATS, writes(np.float64), may="reassoc")
def _scan(
    losses: Floats,
    sizes: Floats,
    mean: float,
    scale: float,
    other_losses: Floats,
    other_sizes: Floats,
    other_mean: float,
    other_scale: float,
    weights: Floats,
    shares: Floats,
    per_copy: Floats,
) -> tuple[float, int, int]:
    """Do the work of `Influences.scan`, where `shares` are 1 / copies and `per_copy` is room for one tile."""
    squares = 0.0
    high = low = 0
    most, least = -np.inf, np.inf
    for start in range(0, len(losses), _TILE):
        loss, size = _tile(losses, start), _tile(sizes, start)
        other_loss, other_size = _tile(other_losses, start), _tile(other_sizes, start)
        weight, share = _tile(weights, start), _tile(shares, start)
        records = 0
        for row in range(len(loss)):
            other = (other_loss[row] - other_mean * other_size[row]) * other_scale
            influence = ((loss[row] - mean * size[row]) * scale - other) * weight[row]
            per_copy[row] = of_one = influence * share[row]
            squares += influence * of_one
            records += (of_one > most) | (of_one < least)
        # Few tiles hold a new extreme, and only those need a loop that cannot be vectorised.
        for row in range(len(loss) if records else 0):
            if per_copy[row] > most:
                most, high = per_copy[row], start + row
            if per_copy[row] < least:
                least, low = per_copy[row], start + row
    return squares, high, low
