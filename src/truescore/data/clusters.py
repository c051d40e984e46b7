"""The factors that relate rows, such as groups and time. Each factor divides the rows into clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Array, Categorical, Codes, Floats, Rows, at_rows, complete, factorize
from truescore.data.dates import parse_times
from truescore.data.memo import cached_property
from truescore.errors import Input, InputError

ROWS = "rows"
GROUPS = "groups"
TIME_BLOCKS = "time blocks"
CELLS = "cells"
# With no worst case to add, fewer clusters say too little about their own spread. No slice with fewer is judged.
MIN_CLUSTERS = 10


@dataclass(frozen=True, eq=False)
class Clusters:
    """The clusters of one factor, such as the patients or the blocks of time.

    `codes` gives each row's cluster, or is None where each row is its own. A cluster stands for `copies` independent
    ones, as a row with a count does.
    """

    size: int
    kind: str = ROWS
    codes: Codes | None = None
    copies: Floats | None = None
    # For blocks of time: over how many of them one forecast's errors go together.
    overlap: float = 0.0
    # For blocks of time: how many distinct times one of them spans, on average.
    times_per_block: float = 1.0
    # Where the rows are read in chunks, the codes are absent, and this gives a chunk's clusters.
    of_chunk: "Callable[[Any], Clusters] | None" = None

    @property
    def count(self) -> int:
        """The number of independent clusters, counting each as often as it has copies."""
        return self.size if self.copies is None else int(self.copies.sum())

    @property
    def are_rows(self) -> bool:
        return self.kind == ROWS

    def merged(self, size: int) -> "Clusters":
        """Return `size` longer clusters, each made of a run of neighbouring ones."""
        return Clusters(size, self.kind, self.for_rows(self._runs(size)))

    def crossed(self, other: "Clusters") -> "Clusters":
        """Return the intersection of two factors, in which rows share a cell if they share a cluster of each."""
        assert self.codes is not None and other.codes is not None
        cells = factorize(self.codes.astype(np.int64) * other.size + other.codes)
        return Clusters(len(cells.values), CELLS, cells.codes)

    def _runs(self, size: int) -> Codes:
        """Return, for each cluster, which of `size` nearly equal runs of neighbours it falls in."""
        return (np.arange(self.size) * size // self.size).astype(np.int32)

    def totals(self, values: Floats | None) -> Floats:
        """Return each cluster's sum of `values`, or with None its number of rows."""
        if values is None:
            return self._row_counts
        return values if self.codes is None else np.bincount(self.codes, values, self.size).astype(float, copy=False)

    @cached_property
    def _row_counts(self) -> Floats:
        """Each cluster's number of rows. It is read-only, since every metric shares it."""
        counts = 1.0 if self.codes is None else np.bincount(self.codes, minlength=self.size).astype(float)
        return np.broadcast_to(counts, self.size)

    def count_holding(self, rows: Array) -> float:
        """Return how many clusters hold any of the rows that the mask `rows` marks."""
        holds = self.totals(rows.astype(float)) > 0
        return float(np.sum(holds if self.copies is None else self.copies[holds]))

    def for_rows(self, by_cluster: Array) -> Array:
        """Expand one value for each cluster to one for each row."""
        return by_cluster if self.codes is None else by_cluster[self.codes]

    def per_copy(self, by_cluster: Floats) -> Floats:
        """Divide each cluster's value by the number of independent copies that it stands for."""
        return by_cluster if self.copies is None else by_cluster / self.copies

    def by_code(self, codes: Rows, size: int, weights: Floats | None) -> tuple[Floats, Floats]:
        """Return, for each of `size` codes (such as classes), how many clusters hold it and their typical weight.

        The typical weight is ΣT² / ΣT, where T is a cluster's total weight on the rows with that code.
        """
        copies = self.copies
        if self.codes is None:
            totals = np.ones(len(codes)) if weights is None else weights
        else:
            cells, totals = _occupied(self.codes * np.int64(size) + codes, self.size * size, weights)
            clusters, codes = np.divmod(cells, size)
            copies = at_rows(copies, clusters)
        squares = totals**2 if copies is None else totals**2 / copies
        sums = np.bincount(codes, totals, size)
        typical = np.bincount(codes, squares, size) / np.where(sums > 0, sums, 1)
        return np.bincount(codes, copies, size).astype(float), typical

    def take(self, rows: Rows) -> "Clusters":
        """Return the clusters of only these rows, renumbered so that none is empty."""
        if self.codes is None:
            return Clusters(len(rows), self.kind, None, at_rows(self.copies, rows))
        kept = factorize(self.codes[rows])
        return Clusters(
            len(kept.values),
            self.kind,
            kept.codes,
            at_rows(self.copies, kept.values),
            self.overlap * self._density(kept.values),
            self.times_per_block,
        )

    @staticmethod
    def _density(kept: Rows) -> float:
        """Return what share of the codes between the lowest and the highest of `kept` are among them."""
        return len(kept) / float(np.ptp(kept) + 1) if len(kept) else 0.0


def _occupied(cells: Rows, size: int, weights: Floats | None) -> tuple[Rows, Floats]:
    """Return in order those of `size` cells that hold a row, and the total weight in each."""
    if weights is None and size <= len(cells):
        counts = np.bincount(cells)
        occupied = np.flatnonzero(counts)
        return occupied, counts[occupied].astype(float)
    coded = factorize(cells)
    return coded.values, np.bincount(coded.codes, weights).astype(float)


def time_order(time: Any, name: Input) -> Categorical:
    """Code each row by the rank of its time, which is a number, a date or a category of an ordered type."""
    column = complete(time, name)
    if isinstance(column, np.ndarray):
        return factorize(column)
    try:
        return factorize(parse_times(column, name))
    except InputError:
        if isinstance(dtype := getattr(time, "dtype", None), pl.Enum):
            return factorize(time.to_physical().to_numpy())
        if getattr(dtype, "ordered", False):
            return factorize(np.asarray(getattr(time, "array", time).codes))
        raise


def find_factors(
    rows: int,
    counts: Floats | None,
    groups: Sequence[Categorical],
    time: Categorical | None,
    row_ids: Categorical | None,
    steps_ahead: int = 0,
) -> tuple[Clusters, ...]:
    """The groups and the blocks of time, the fewer first. With neither, the rows that have several predictions."""
    factors = [Clusters(len(column.values), GROUPS, column.codes) for column in groups]
    if time is not None:
        factors.append(_time_blocks(time, rows if row_ids is None else len(row_ids.values), steps_ahead))
    if factors:
        return tuple(sorted(factors, key=lambda clusters: clusters.size))
    if row_ids is None or len(row_ids.values) == rows:
        return ()
    copies = None if counts is None else np.bincount(row_ids.codes, counts) / np.bincount(row_ids.codes)
    return (Clusters(len(row_ids.values), ROWS, row_ids.codes, copies),)


def _time_blocks(time: Categorical, rows: int, steps_ahead: int) -> Clusters:
    """Divide the rows into about √rows contiguous blocks of time, keeping equal timestamps together."""
    sizes = np.bincount(time.codes)
    blocks = factorize((np.cumsum(sizes) - sizes) * isqrt(rows) // len(time.codes))
    return Clusters(
        len(blocks.values),
        TIME_BLOCKS,
        blocks.codes[time.codes],
        overlap=steps_ahead * len(blocks.values) / len(sizes),
        times_per_block=len(sizes) / len(blocks.values),
    )
