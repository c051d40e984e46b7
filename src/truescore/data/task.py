"""What inference needs from a task. The tasks themselves are in tasks/."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from truescore.data.arrays import Array, Codes, Floats, Mask, Rows
from truescore.data.labels import Label
from truescore.data.output import Output, repeated
from truescore.data.prices import Prices

if TYPE_CHECKING:
    from truescore.data.predictions import Predictions


@dataclass(frozen=True)
class Constant:
    """A rule for the one prediction that suits some rows best, such as their mean."""

    name: str
    of: Callable[["Predictions"], ArrayLike]
    # Whether cross-validation takes it from each fold's training rows.
    is_fitted: bool = True


class TaskStatistics(Protocol):
    """The part of a task that summaries, inference and analysis may use."""

    @property
    def name(self) -> str: ...

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the columns that a model's output can have."""

    @property
    def default_metrics(self) -> tuple[str, ...]:
        """The metrics shown by default. The first that all models allow is the main one."""

    @property
    def key_metrics(self) -> tuple[str, ...]:
        """The default metrics that the short output shows, or none to leave that choice to the document."""

    @property
    def argument_names(self) -> Mapping[str, str]:
        """What this task's public function calls the arguments of `evaluate`, where that differs."""

    @property
    def slice_metrics(self) -> tuple[str, ...]:
        """The metrics that slices show beside the default ones."""

    @property
    def truth_columns(self) -> tuple[Label, ...]:
        """The names of the truth's columns, where it is a matrix."""

    @property
    def has_baseline(self) -> bool: ...

    @property
    def row_names(self) -> tuple[str, str]:
        """The words for one row and for many, such as "query" and "queries"."""

    @property
    def prices(self) -> Prices | None:
        """What each error costs, if the user said so."""

    def own_metric(self, name: str) -> Any:
        """Return the `Metric` of a name that only this task has or that means something else here, or else None."""

    def scale_free(self, data: "Predictions", metric: str) -> str:
        """Return the metric by which to flag weak slices: `metric`, unless it would just flag those of large values."""

    def strata(self, truth: Array) -> tuple[Rows, int]:
        """Return each row's stratum, such as its class, and the number of strata.

        Each stratum gets pseudo-rows, and the rarer ones limit the evidence.
        """

    def objection(self, metric: str, without_positive: str | None) -> str | None:
        """Return why a metric does not suit this task, though it reads one of the `outputs`, or None if it does."""

    def output_saying(self, by_row: Array, reads: str) -> Output:
        """Return the output of a baseline that gives these predictions in the column `reads`."""

    def rival_constants(self, data: "Predictions", reads: str) -> Sequence[ArrayLike]:
        """Return the constant predictions that may beat a metric's own baseline, if they are few enough to try."""

    def best_constant(self, data: "Predictions", reads: str, utility: Callable[[ArrayLike], float]) -> ArrayLike:
        """Search for the constant prediction with the highest utility, for a metric of which nothing is known."""

    def unseen_rows(self, truth: Array, output: Output, reads: str) -> Iterable[tuple[Rows, Array]]:
        """Return pseudo-rows for a custom metric: sets of rows, each with very bad or very good predictions."""

    def plain_arguments(self, truth: Array, output: Output, reads: str) -> tuple[Array, Array]:
        """Return the truth and the prediction in the form in which a custom metric's function gets them."""


class UsualTask:
    """The default answers to `TaskStatistics`, which suit most tasks."""

    has_baseline = True
    row_names = "row", "rows"
    slice_metrics: tuple[str, ...] = ()
    prices: Prices | None = None
    argument_names: Mapping[str, str] = MappingProxyType({})

    @property
    def key_metrics(self) -> tuple[str, ...]:
        return ()

    @property
    def truth_columns(self) -> tuple[Label, ...]:
        return ()

    def own_metric(self, name: str) -> Any:
        return None

    def scale_free(self, data: "Predictions", metric: str) -> str:
        return metric

    def strata(self, truth: Array) -> tuple[Rows, int]:
        return repeated(np.int32(0), len(truth)), 1

    def objection(self, metric: str, without_positive: str | None) -> str | None:
        return None

    def rival_constants(self, data: "Predictions", reads: str) -> Sequence[ArrayLike]:
        return []


class ClassTask(TaskStatistics, Protocol):
    """What summaries and formulas need of a classification task. The truth and labels are positions in `classes`."""

    @property
    def classes(self) -> tuple[Label, ...]: ...

    @property
    def positive(self) -> int | None: ...

    @property
    def grades(self) -> tuple[int, ...]:
        """Each class's place in the classes' order, or nothing if they have no known order."""

    def class_table(self, scored: Any) -> pl.DataFrame:
        """Return a table of metrics with a row for each class, for the model that `scored` holds."""

    def score_for(self, scores: Floats, label: int) -> Floats:
        """Return the scores that rank one class against the rest."""

    def by_class(self, probabilities: Floats) -> Floats:
        """Return an output's probabilities with one column for each class."""

    def as_held(self, by_class: Floats) -> Floats:
        """Return probabilities that have one column for each class in the form that outputs hold."""

    def probability_of_truth(self, truth: Codes, probabilities: Floats) -> Floats:
        """Return the probability given to each row's true class, as a new array that the caller may change."""

    def squared_distance(self, truth: Codes, probabilities: Floats) -> Floats:
        """Return each row's squared distance between the probabilities and the truth, which is its Brier score."""

    def stated_event(self, truth: Codes, probabilities: Floats) -> tuple[Floats, Mask]:
        """Return what calibration checks: the stated probability of one event in each row, and whether it happened."""

    def classes_ahead(self, truth: Codes, output: Output) -> Floats:
        """Return how many classes outscore each row's true class."""


class BinaryTask(ClassTask, Protocol):
    """A classification task that has a positive class."""

    @property
    def positive(self) -> int: ...
