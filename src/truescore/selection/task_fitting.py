"""What cross-validation and search ask of a task."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from truescore.analysis.findings import Finding
from truescore.data.arrays import Array, Floats
from truescore.data.output import Output
from truescore.data.rows import RowFacts
from truescore.fitting.models import ParameterLists
from truescore.fitting.readers import Arrays, Reader
from truescore.fitting.splits import Split, Stratification
from truescore.selection.screening.target import Target


class TaskFitting(Protocol):
    """How to split, fit, read and screen the data of one task, such as regression."""

    @property
    def stratification(self) -> Stratification:
        """How the target is divided into strata for splitting."""

    @property
    def smooth_metric(self) -> str:
        """The name of a metric that shows a small gain from more trees, where the user's may only jump."""

    @property
    def learners(self) -> Mapping[str, Callable[[], Any]]:
        """For each built-in model's name, a function that makes its last step. A task may have none."""

    @property
    def grids(self) -> Mapping[str, ParameterLists]:
        """For each built-in model's name, the parameter values that a search tries by default."""

    def adapted(self, learner: Any) -> Any:
        """Return one of the `learners`, wrapped if need be so that it can fit this task's target."""

    def target_for_models(self, truth: Array) -> Array:
        """Return the validated truth as the `y` that models are fitted on, such as labels in place of codes."""

    def reader(self, reads: str | None = None) -> Reader:
        """Return the reader of a fitted model's predictions. It may leave out all outputs but the one in `reads`."""

    def output_of(self, parts: Sequence[Arrays]) -> Output:
        """Join what the reader kept of several parts, one after another, into one model's output."""

    def expected_output(self, model: Any) -> Output:
        """Return a dummy row with the output columns that an unfitted model looks able to give."""

    def perfect_output(self, truth: Array) -> Output:
        """Return the output of a model that predicts this truth exactly."""

    def coefficients(self, model: Any) -> Floats | None:
        """Reduce a fitted model's `coef_` to one number for each feature, or return None if it has no such reading."""

    def screening_target(self, truth: Array) -> Target:
        """Return the truth in the form that the checks of a feature table read."""

    def leak_targets(self, truth: Array) -> Sequence[Target]:
        """Return the parts of the target that a column could give away, such as each of several labels."""

    def split_findings(self, truth: Array, splits: Sequence[Split], facts: RowFacts) -> Iterable[Finding]:
        """Return this task's findings about the splits, such as a class that a training part lacks."""

    def split_notes(self, splits: Sequence[Split]) -> Iterable[str]:
        """Return this task's notes on the splits, such as a caution about leave-one-out."""

    def prediction_notes(self, model: str, parts: Sequence[Arrays]) -> Iterable[str]:
        """Return notes on what one model predicted for the test parts, such as labels that are not a class."""
