"""One model on one set of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from truescore.data.accumulators import Call, Extent
from truescore.data.arrays import Floats, Rows
from truescore.data.clusters import Clusters
from truescore.data.memo import Memo, cached_property
from truescore.data.output import Output, is_continuous
from truescore.data.predictions import Predictions

Value = TypeVar("Value")
# With more classes, a table by block and class may well outweigh the rows.
_FEW_CLASSES = 100
RowValues: TypeAlias = "Callable[[Scored], Floats]"


@dataclass(eq=False)
class Scored(Memo):
    """One model's output together with the rows that it is scored on, and a store of what was computed from them."""

    data: Predictions
    output: Output
    # Intervals read the rows' losses again. A value alone need not store them.
    keeps_losses: bool = field(default=True, kw_only=True)

    @staticmethod
    def bare(data: Predictions) -> "Scored":
        """Return the rows with no model's output, for what depends on the truth alone."""
        return Scored(data, data.derived(_no_output), keeps_losses=False)

    def take(self, rows: Rows, part: Predictions) -> "Scored":
        """Return the same model on some of the rows, whose Predictions are `part`."""
        for name, output in self.data.models.items():
            if output is self.output:
                return Scored(part, part.models[name])
        return Scored(part, self.output.take(rows))

    @cached_property
    def runs(self) -> "list[Scored]":
        """Each training run of a recipe on these rows. A single fitted model has none."""
        return [Scored(self.data, run) for run in self.output.runs]

    @cached_property
    def by_class(self) -> "Scored | None":
        """A constant classifier collapsed to one row per class at that class's weight, or None for other models.

        It is also None where there are very many classes, or where the truth is more than the row's stratum.
        """
        data = self.data
        output = self.output
        if not output.is_constant or not has_few_classes(data):
            return None
        classes = np.arange(len(data.stratum_totals), dtype=np.int32)
        rows = Predictions(data.task, classes, {}, weights=data.stratum_totals)
        return Scored(
            rows, replace(output.of_chunk(rows) if output.of_chunk else output.take(classes), is_constant=False)
        )

    def summed(self, accumulator: Callable[..., Value], *others: "Scored") -> Value:
        """Return the total over all chunks of `accumulator`, which takes this model and the others on any one chunk."""
        return self.data.summed(self.of_chunks(accumulator, *others))

    def of_chunks(self, function: Callable[..., Value], *others: "Scored") -> Callable[[Predictions], Value]:
        """Turn a function of this model and the others into a function of any chunk of the rows."""
        if not self.data.is_chunked:
            return lambda _: function(self, *others)
        return Call(_on_outputs, function, tuple(scored.output.of_chunk for scored in (self, *others)))

    def total(self, values: RowValues) -> float:
        """Return the sum of a value of each row, times the row's weight."""
        return self.once((_weighted_sum, values), lambda: (self.by_class or self).summed(Call(_weighted_sum, values)))

    def extent(self, values: RowValues) -> Extent:
        """Return the least and the greatest of a value over the rows."""
        return self.summed(Call(_extent, values))

    def by_cluster(self, clusters: Clusters, values: "Callable[[Scored], Floats | None]") -> Floats:
        """Return each cluster's sum of the values, or its number of rows where the values are None.

        It does not serve a chunked table in which each row is its own cluster.
        """
        return self.data.cluster_totals(clusters, self.of_chunks(values))

    def sample(self) -> "Scored":
        """Return the same model on enough rows in memory to place bins by. Rows already in memory are all kept."""
        return self._on_rows(self.data.sample())

    def holding(self, positions: Sequence[int]) -> "Scored":
        """Return the same model on rows in memory that include those at these positions in the input."""
        return self._on_rows(self.data.holding(positions))

    def narrowed(self, pick: "Callable[[Scored], Rows]") -> "Scored":
        """Return the same model on rows in memory, from which `pick` takes what it would take from all rows."""
        return self._on_rows(self.data.narrowed(self.of_chunks(pick)))

    def _on_rows(self, rows: Predictions) -> "Scored":
        return self if rows is self.data else Scored(rows, self.output.on(rows))

    def derived(self, change: "Callable[[Scored], Output]") -> Output:
        """Return the output that `change` makes from this model's, in a form that any chunk of the rows can compute."""
        return self.data.derived(self.of_chunks(change))

    def is_same_model(self, other: "Scored") -> bool:
        """Return whether both models give the same continuous scores, and label them by the same rule.

        Equal labels alone may be chance.
        """
        layout, other_layout = ((scored.output.threshold, list(scored.output.columns)) for scored in (self, other))
        if "scores" not in self.output or layout != other_layout or self.summed(_outputs_differ, other):
            return False
        return is_continuous(self.sample().output["scores"])


def has_few_classes(data: Predictions) -> bool:
    """Return whether the truth is one of so few classes that a table by class is smaller than the rows."""
    return not data.task.truth_columns and 1 < len(data.stratum_totals) <= _FEW_CLASSES


def _no_output(_: Predictions) -> Output:
    return Output({})


def _on_outputs(function: Callable[..., Value], makers: Sequence[Any], chunk: Predictions) -> Value:
    """Call `function` with each model scored on this chunk. Each of `makers` gives one model's output for a chunk.

    A chunk keeps each model's `Scored`, so that its accumulators share what they compute.
    """
    return function(*(chunk.memo.once((maker, Scored), Call(_score_chunk, maker, chunk)) for maker in makers))


def _score_chunk(maker: Callable[[Predictions], Output], chunk: Predictions) -> Scored:
    return Scored(chunk, maker(chunk))


def _weighted_sum(values: RowValues, scored: Scored) -> float:
    """Return the weighted sum of the values over one chunk's rows."""
    return float(scored.data.weighted(values(scored)).sum())


def _extent(values: RowValues, scored: Scored) -> Extent:
    """Return the least and the greatest of the values in one chunk."""
    row_values = values(scored)
    return Extent(float(np.min(row_values)), float(np.max(row_values)))


def _outputs_differ(scored: Scored, other: Scored) -> int:
    """Return 1 if two models' outputs differ in this chunk and 0 if not, so that the chunks add up."""
    return int(scored.output.differs_from(other.output))
