"""Some rows in memory of a table that is read in chunks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from truescore.data.accumulators import InPlace
from truescore.data.arrays import Array, Codes, Floats, Rows
from truescore.data.clusters import Clusters
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.engine import chunk_kernels


@dataclass(frozen=True, eq=False)
class Chunk(Predictions):
    """Predictions for some rows, whose positions and codes of clusters and slices are those of the whole table."""

    by: Mapping[str, Codes] = field(default_factory=dict)

    @property
    def arrays(self) -> list[Array]:
        """The distinct arrays that the chunk holds, apart from its positions."""
        outputs = [*self.models.values(), *filter(None, [self.baseline])]
        described = [
            self.truth,
            self.weights,
            self.counts,
            *(clusters.codes for clusters in self.factors),
            *self.by.values(),
        ]
        columns = (column for output in outputs for column in output.columns.values())
        return list({id(array): array for array in (*described, *columns) if array is not None}.values())

    def take(self, rows: Rows) -> "Chunk":
        return self.with_each(lambda array: array.take(rows) if array.ndim == 1 else array[rows])

    def with_each(self, change: Callable[[Array], Array]) -> "Chunk":
        """Return a copy in which `change` has been applied to every array, always in the same order."""

        def if_present(array: Array | None) -> Array | None:
            return None if array is None else change(array)

        return replace(
            self,
            truth=change(self.truth),
            models={name: output.with_each(change) for name, output in self.models.items()},
            baseline=self.baseline and self.baseline.with_each(change),
            factors=tuple(replace(clusters, codes=if_present(clusters.codes)) for clusters in self.factors),
            weights=if_present(self.weights),
            counts=if_present(self.counts),
            positions=change(self.places),
            by={name: change(codes) for name, codes in self.by.items()},
        )


def joined(chunks: Sequence[Chunk]) -> Chunk:
    """Return the chunks end to end, as one."""
    first = chunks[0]
    if len(chunks) == 1:
        return first

    def concatenated(get: Callable[[Chunk], Any]) -> Any:
        return None if get(first) is None else np.concatenate(list(map(get, chunks)))

    def factor(index: int) -> Clusters:
        return replace(first.factors[index], codes=concatenated(lambda chunk: chunk.factors[index].codes))

    return replace(
        first,
        truth=concatenated(lambda chunk: chunk.truth),
        models={name: Output.joined([chunk.models[name] for chunk in chunks]) for name in first.models},
        baseline=first.baseline and Output.joined([chunk.baseline for chunk in chunks if chunk.baseline]),
        factors=tuple(map(factor, range(len(first.factors)))),
        weights=concatenated(lambda chunk: chunk.weights),
        counts=concatenated(lambda chunk: chunk.counts),
        positions=concatenated(lambda chunk: chunk.positions),
        by={name: np.concatenate([chunk.by[name] for chunk in chunks]) for name in first.by},
    )


def kept_rows(pick: Callable[[Chunk], Rows], chunk: Chunk) -> InPlace[list[Chunk]]:
    """Accumulate the few rows that `pick` selects. It selects again from among those of several chunks."""

    def add_to(total: list[Chunk] | None) -> list[Chunk]:
        both = joined([*(total or ()), chunk.take(np.sort(pick(chunk)))])
        kept = both.take(np.sort(pick(both))) if total and len(both) else both
        both.memo.forget()
        return [kept]

    return InPlace(add_to)


def is_sampled(positions: Rows, chances: Floats | float) -> Array:
    """Return which rows are in a random sample with these probabilities.

    It goes by the position alone, so that every reader of the table picks the same rows.
    """
    is_in = np.empty(len(positions), bool)
    chunk_kernels.mark_sampled(np.ascontiguousarray(positions), np.atleast_1d(np.asarray(chances, float)), is_in)
    return is_in
