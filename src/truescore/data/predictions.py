"""Predictions: the validated, immutable input of everything else."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias, TypeVar, cast

import numpy as np

from truescore.data.arrays import Array, Categorical, Codes, Floats, Rows, at_rows, count_pairs, factorize
from truescore.data.backtest_rows import BacktestRows
from truescore.data.clusters import TIME_BLOCKS, Clusters, find_factors
from truescore.data.memo import Memo, cached_property
from truescore.data.output import Output, own_copy
from truescore.data.task import BinaryTask, ClassTask, TaskStatistics
from truescore.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")
# Some rows, as `split` gives them: their positions, or where the rows are read in chunks a `RowSet`.
Subset: TypeAlias = Any
# Two series, with some gaps.
_ROWS_A_TIME_IN_A_PANEL = 1.5


@dataclass(frozen=True)
class Strata:
    """How much evidence each stratum has: its number of clusters, and the weight of a typical one."""

    # For each stratum: how many clusters hold it, and the weight of a typical one, ΣT² / ΣT.
    clusters: Floats
    typical_weight: Floats

    @staticmethod
    def scarcest(by_factor: Iterable[tuple[Floats, Floats]]) -> "Strata":
        """Combine the factors' counts and weights, taking each stratum's fewest and heaviest clusters."""
        clusters, typical_weights = zip(*by_factor, strict=True)
        return Strata(np.min(clusters, axis=0), np.max(typical_weights, axis=0))


@dataclass(frozen=True, eq=False)
class Predictions:
    """The truth, each model's output, and how the rows are weighted and related.

    `weights` are importance weights times counts, all above zero. Rows go together if they share a cluster of any of
    the `factors`. With no factors, every prediction is an independent row.
    """

    task: TaskStatistics
    truth: Array
    models: dict[str, Output]
    factors: tuple[Clusters, ...] = ()
    weights: Floats | None = None
    counts: Floats | None = None
    has_importance: bool = False
    folds: Categorical | None = None
    row_ids: Categorical | None = None
    # Where each row stood in the input, if any were left out.
    positions: Rows | None = None
    # Where each row of the input stands in the user's table, if a reader left some out. Only listed rows show it.
    in_table: Rows | None = None
    notes: tuple[str, ...] = ()
    # The name of the truth's column, if it has one.
    target: str | None = None
    # Predictions of the user's, in place of the best constant.
    baseline: Output | None = None
    # The model whose predictions those are, if any.
    baseline_model: str | None = None
    # Where counted rows are read in chunks: the positions of those with the largest counts, in order, and their counts.
    largest_counts: tuple[Rows, Floats] | None = None
    # What the history says of each row, if the rows are the forecasts of a back-test.
    backtest: BacktestRows | None = None
    # Whether the rows are read in chunks. Code that keeps to the methods below, and to `Scored`'s, serves both.
    is_chunked: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def classification(self) -> ClassTask:
        """The task, for code that reads labels, scores or probabilities, and so is only ever given classes."""
        return cast(ClassTask, self.task)

    @property
    def binary(self) -> BinaryTask:
        """The task, for code that is about the positive class, and so is only ever given two classes."""
        return cast(BinaryTask, self.task)

    @cached_property
    def clusters(self) -> Clusters:
        """The clusters that the draws reweight: those of the first factor, which has the fewest, or else the rows."""
        return self.factors[0] if self.factors else Clusters(len(self), copies=self.counts)

    @property
    def partitions(self) -> tuple[Clusters, ...]:
        """The clusters of each factor or, with no factors, the rows."""
        return self.factors or (self.clusters,)

    def factor(self, kind: str) -> Clusters | None:
        """Return the clusters of this kind, such as groups or time blocks, or None if there are none."""
        return next((clusters for clusters in self.factors if clusters.kind == kind), None)

    @property
    def cluster_names(self) -> str:
        """What the clusters are called in messages, such as "groups and time blocks"."""
        return " and ".join(dict.fromkeys(clusters.kind for clusters in self.partitions))

    @property
    def most_clusters(self) -> int:
        """The number of clusters of the factor that has the most."""
        return max(clusters.count for clusters in self.partitions)

    def keeping(self, kept: tuple[int, ...]) -> "Predictions":
        """Return the same predictions, as if only the factors at these indices related the rows."""
        if not kept:
            return self.by_rows
        if len(kept) == len(self.factors):
            return self
        return self.memo.once(
            (Clusters, kept), lambda: replace(self, factors=tuple(self.factors[index] for index in kept))
        )

    @property
    def distinct_times(self) -> float:
        """How many times the rows have. For a part of the input it is an estimate, and with no time it is 0."""
        blocks = self.factor(TIME_BLOCKS)
        return 0.0 if blocks is None else min(blocks.size * blocks.times_per_block, len(self))

    @property
    def is_panel(self) -> bool:
        """Whether a point in time usually has several rows."""
        return 0 < _ROWS_A_TIME_IN_A_PANEL * self.distinct_times <= self.by_rows.clusters.size

    @cached_property
    def rows(self) -> int:
        """How many rows of data there are: a count of k is k rows, and repeated predictions of a row are one."""
        if self.clusters.are_rows:
            return self.clusters.count
        if self.row_ids is None:
            return len(self) if self.counts is None else int(self.counts.sum())
        ids = self.row_ids.codes
        repeats = np.bincount(ids)[ids]
        counts = 1 if self.counts is None else self.counts
        return round(float(np.sum(counts / repeats)))

    @property
    def by_rows(self) -> "Predictions":
        """The same predictions, as if the rows were independent. All predictions of one row still go together."""
        return self if self.clusters.are_rows else self._ungrouped

    @cached_property
    def _ungrouped(self) -> "Predictions":
        row_ids = self.row_ids and factorize(self.row_ids.codes)
        return replace(self, factors=find_factors(len(self), self.counts, (), None, row_ids))

    @property
    def repeats(self) -> float:
        """How many predictions a row has, on average."""
        return len(self) / self.by_rows.clusters.size

    @property
    def has_plain_rows(self) -> bool:
        """Whether the rows are independent and equally important, as exact tests and textbook formulas assume."""
        return self.clusters.codes is None and not self.has_importance

    @property
    def has_equal_clusters(self) -> bool:
        """Whether each cluster is one row of weight 1."""
        return self.clusters.codes is None and self.weights is None

    @cached_property
    def total(self) -> float:
        """The total weight of the rows."""
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def stratum_totals(self) -> Floats:
        """The total weight of each stratum."""
        codes, size = self.task.strata(self.truth)
        if size == 1:
            return np.array([self.total])
        if size == 2 and self.weights is None:
            # Several times faster than bincount.
            second = np.count_nonzero(codes)
            return np.array([len(self) - second, second], float)
        return np.bincount(codes, self.weights, size).astype(float)

    @cached_property
    def strata(self) -> Strata:
        """Each stratum's number of clusters, and the weight of a typical one."""
        if self.has_equal_clusters:
            return Strata(self.stratum_totals, (self.stratum_totals > 0).astype(float))
        codes, size = self.task.strata(self.truth)
        return Strata.scarcest(clusters.by_code(codes, size, self.weights) for clusters in self.partitions)

    @cached_property
    def typical_cluster_weight(self) -> float:
        """The weight of a typical cluster, ΣT² / ΣT over their total weights T, for the heaviest factor."""
        if self.has_equal_clusters:
            return 1.0
        squares = (clusters.per_copy(clusters.totals(self.weights) ** 2).sum() for clusters in self.partitions)
        return float(max(squares) / self.total)

    @property
    def baseline_name(self) -> str | None:
        """What sentences call a back-test's baseline, or None for any other baseline."""
        return self.backtest.baseline_name if self.backtest else None

    @property
    def averages_folds(self) -> bool:
        """Whether a metric is the mean of the folds' scores. A back-test pools its windows, as forecasters do."""
        return self.folds is not None and self.backtest is None

    @cached_property
    def fold_parts(self) -> dict[int, tuple[Rows, "Predictions"]]:
        """Each fold's row indices and predictions, by the fold's code."""
        if self.folds is None:
            return {}
        plain = replace(self, folds=None, row_ids=None, factors=())
        return {fold: (rows, plain.take(rows)) for fold, rows in rows_by_code(self.folds.codes).items()}

    @cached_property
    def memo(self) -> Memo:
        """A store for what is computed from these rows and shared by all models."""
        return Memo()

    def summed(self, accumulator: Callable[[Any], Value], keep: bool = True) -> Value:
        """Return the total of an accumulator: a function of any chunk of the rows, whose results add up.

        A total that took a pass is remembered, unless `keep` is False.
        """
        return accumulator(self)

    def each(self, work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """Return `work(item)` for each item. On a chunked table the items share their passes."""
        return [work(item) for item in items]

    def together(self, *steps: Callable[[], Any]) -> list[Any]:
        """Return the result of each step. On a chunked table all start at once, and share their passes."""
        return [step() for step in steps]

    def read_ahead(self, plan: Iterable[Callable[[], object]]) -> None:
        """Sum in shared passes all that the plan's steps ask for. Rows in memory need none, and ignore the plan."""

    def once(self, key: object, compute: Callable[[], Value]) -> Value:
        """Return the value kept under `key` for these rows, computing it the first time. It must ignore the factors."""
        return self.memo.once(key, compute)

    def derived(self, of_chunk: Callable[[Any], Output]) -> Output:
        """Return the output that `of_chunk` makes from any chunk of the rows."""
        return of_chunk(self)

    def narrowed(self, pick: Callable[[Any], Rows]) -> "Predictions":
        """Return rows in memory, from which `pick` takes what it would take from all rows."""
        return self

    def cluster_totals(self, clusters: Clusters, values: Callable[[Any], Floats | None]) -> Floats:
        """Return each cluster's sum of the rows' `values`, or its number of rows where those are None."""
        return clusters.totals(values(self))

    def typical_weights(self, clusters: Clusters, coded: Callable[[Any], tuple[Rows, int]]) -> Floats:
        """Return the weight that a typical cluster has in each code. `coded` gives the rows' codes, and how many."""
        return clusters.by_code(*coded(self), self.weights)[1]

    @property
    def is_chunked_slice(self) -> bool:
        """Whether these are one slice's or one period's rows of a chunked table."""
        return False

    def note_rank_error(self, error: float) -> None:
        """Record that binning may have moved a rank metric by this much. Rows in memory are never binned."""

    def finish_reading(self) -> None:
        """Free what a chunked table keeps in memory for further passes, now that a result has all it needs."""

    def reading_notes(self) -> tuple[str, ...]:
        """Return the notes on what the way of reading the rows means for the figures computed so far."""
        return ()

    def checksum(self) -> str | None:
        """Return the checksum that passes over the rows have found, or None for rows in memory."""
        return None

    def sample(self) -> "Predictions":
        """Return enough rows in memory to place bins by: all of them, unless the table is chunked."""
        return self

    def holding(self, positions: Sequence[int]) -> "Predictions":
        """Return rows in memory, among which are those at these positions in the input."""
        return self

    def clusters_outside(self, stratum: int) -> float:
        """Return how many clusters hold a row of any stratum but this one."""
        return self.clusters_holding(self.task.strata(self.truth)[0] != stratum)

    def clusters_holding(self, is_marked: Array) -> float:
        """Return how many clusters hold any of the marked rows, for the factor where that is fewest."""
        return min(clusters.count_holding(is_marked) for clusters in self.partitions)

    def split(self, column: Categorical) -> dict[int, Subset]:
        """Return the rows of each code in a column to slice by, which has a value for every row of the input."""
        return rows_by_code(column.codes if self.positions is None else column.codes[self.positions])

    def split_by(self, key: Callable[[Any], Codes], size: int) -> dict[int, Subset]:
        """Return the rows of each code that occurs. `key` gives the codes of any chunk's rows, all below `size`."""
        return rows_by_code(key(self))

    def slices_are_clusters(self, column: Categorical, clusters: Clusters) -> bool:
        """Return whether the column divides the rows exactly as these clusters do."""
        codes = column.codes if self.positions is None else column.codes[self.positions]
        slices = np.count_nonzero(np.bincount(codes))
        return bool(slices == clusters.size == count_pairs(cast(Codes, clusters.codes), codes))

    def split_by_cluster(self, clusters: Clusters) -> dict[int, Subset]:
        """Return the rows of each cluster, by its code."""
        return rows_by_code(clusters.for_rows(np.arange(clusters.size, dtype=np.int32)))

    def outside(self, rows: Subset) -> Subset:
        """Return all rows but these."""
        return np.delete(np.arange(len(self)), rows)

    def part(self, rows: Subset) -> "Predictions":
        """Return the predictions of some rows, as `split` or `outside` gave them."""
        return self.take(rows)

    def release(self, rows: Subset) -> None:
        """Free what was read of these rows from a chunked table."""

    def weighted(self, values: Floats) -> Floats:
        """Return the values times the rows' weights."""
        return values if self.weights is None else values * self.weights

    @property
    def places(self) -> Rows:
        """Each row's position in the input."""
        return np.arange(len(self)) if self.positions is None else self.positions

    def input_positions(self, rows: Rows) -> Rows:
        """Return where these rows stood in the input, before any were left out."""
        return rows if self.positions is None else self.positions[rows]

    def in_users_table(self, positions: Rows | int) -> Rows:
        """Turn positions in the input into positions in the user's table, which may have had more rows."""
        return np.asarray(positions if self.in_table is None else self.in_table[positions])

    def rows_at(self, positions: Sequence[int]) -> Rows:
        """Return the indices of the predictions at these positions in the user's table. Repeated folds have several."""
        if not len(positions):
            return np.arange(0)
        places = self.in_users_table(self.places)
        asked = np.unique(positions)
        for absent in asked[~np.isin(asked, places)].tolist():
            raise no_row_at(absent, int(places.max()))
        return np.concatenate([np.flatnonzero(places == position) for position in positions])

    def detached(self) -> "Predictions":
        """Return a copy that later changes to the caller's arrays cannot reach."""
        models = {name: output.detached() for name, output in self.models.items()}
        return replace(
            self, truth=own_copy(self.truth), models=models, baseline=self.baseline and self.baseline.detached()
        )

    def take(self, rows: Rows) -> "Predictions":
        """Return the predictions at these row indices, with their clusters numbered anew."""
        return replace(
            self,
            truth=self.truth[rows],
            models={name: output.take(rows) for name, output in self.models.items()},
            factors=tuple(clusters.take(rows) for clusters in self.factors),
            weights=at_rows(self.weights, rows),
            counts=at_rows(self.counts, rows),
            folds=self.folds and Categorical(self.folds.codes[rows], self.folds.values),
            row_ids=self.row_ids and Categorical(self.row_ids.codes[rows], self.row_ids.values),
            positions=self.input_positions(rows),
            baseline=self.baseline and self.baseline.take(rows),
            backtest=self.backtest and self.backtest.take(rows),
        )


def no_row_at(position: int, last: int) -> InputError:
    """Return the error for a position in the input at which no row was scored."""
    reason = "That row was left out." if 0 <= position <= last else f"Positions run from 0 to {last}."
    return InputError(f"No row was scored at position {position}. {reason}", row=position)


def rows_by_code(codes: Codes) -> dict[int, Rows]:
    """Return the indices of the rows that have each code, for the codes that occur."""
    # NumPy sorts 16-bit keys by radix, in one pass.
    keys = codes.astype(np.int16) if codes.max() < 2**15 else codes
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order])) + 1
    return {int(codes[rows[0]]): rows for rows in np.split(order, starts)}
