"""What must be known of all rows before any can be weighted or put in its cluster. It takes a pass of its own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from truescore.data.accumulators import Extent, merged
from truescore.data.arrays import Array, Floats, Rows
from truescore.engine import chunk_kernels
from truescore.engine.draws import LARGEST_COUNTS
from truescore.scan.reading import COUNTS, GROUP_IDS, TIMES, WEIGHTS, Arrays
from truescore.scan.table import Batch
from truescore.tasks.charting import largest

# Up to this many different values are counted exactly, and more to within about 0.2%.
MOST_COUNTED = 1 << 20


@dataclass(frozen=True, eq=False)
class Distinct:
    """A sketch that counts a column's distinct values by their least hashes: the smaller those are, the more values."""

    hashes: NDArray[np.uint64]

    @staticmethod
    def of(values: Array, before: "Distinct | None") -> "Distinct":
        """Return the sketch of these values, leaving out hashes too large to enter the sketch `before`."""
        hashes = np.empty(len(values), np.uint64)
        ids = (values + 0.0).view(np.int64) if values.dtype.kind == "f" else values.astype(np.int64, copy=False)
        chunk_kernels.scramble(ids, hashes)
        if before is not None and not before.is_exact:
            hashes = hashes[hashes < before.hashes[-1]]
        hashes.sort()
        return Distinct(_least(hashes, hashes[:0]))

    def __add__(self, other: "Distinct") -> "Distinct":
        return Distinct(_least(self.hashes, other.hashes))

    @property
    def is_exact(self) -> bool:
        return len(self.hashes) <= MOST_COUNTED

    @property
    def count(self) -> int:
        return len(self.hashes) if self.is_exact else round(MOST_COUNTED * 2.0**64 / float(self.hashes[-1]))


def _least(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return the smallest distinct hashes of two sorted arrays in order, as many as a sketch keeps."""
    least = np.empty(min(len(first) + len(second), MOST_COUNTED + 1), np.uint64)
    return least[: chunk_kernels.merge_distinct(first, second, least)]


@dataclass(frozen=True, eq=False)
class LargestCounts:
    """The positions, in order, of the rows with the largest counts, and those counts."""

    positions: Rows
    counts: Floats

    def __add__(self, other: "LargestCounts") -> "LargestCounts":
        return LargestCounts.of(np.append(self.positions, other.positions), np.append(self.counts, other.counts))

    @staticmethod
    def of(positions: Rows, counts: Floats) -> "LargestCounts":
        """Keep those of these rows whose counts are large enough to get a block of their own."""
        kept = np.sort(largest(counts, LARGEST_COUNTS))
        return LargestCounts(positions[kept], counts[kept])


@dataclass(frozen=True, eq=False)
class Facts:
    """The totals that weights and clusters depend on: the rows, the weights' sum and range, groups and times."""

    rows: int
    # With each row as many times as its count says: the rows, and the importance weights as shares of the greatest.
    counted: float
    importance: float
    weights: Extent | None
    groups: Distinct | None
    times: Distinct | None
    largest: LargestCounts | None

    def __add__(self, other: "Facts") -> "Facts":
        return Facts(*map(merged, vars(self).values(), vars(other).values()))


def with_facts(greatest: float, before: Facts | None, _: Batch, arrays: Arrays) -> Facts:
    """Return the facts `before` with one more chunk added. `greatest` is about the greatest importance weight."""
    rows = len(arrays.positions)
    weights, counts, groups, times = map(arrays.by_role.get, (WEIGHTS, COUNTS, GROUP_IDS, TIMES))
    facts = Facts(
        rows,
        rows if counts is None else float(counts.sum()),
        0.0 if weights is None else float((weights / greatest * (1 if counts is None else counts)).sum()),
        None if weights is None else Extent(weights.min(), weights.max()),
        None if groups is None else Distinct.of(groups, before.groups if before else None),
        None if times is None else Distinct.of(times, before.times if before else None),
        None if counts is None else LargestCounts.of(arrays.positions, counts),
    )
    return facts if before is None else before + facts
