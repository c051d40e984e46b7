"""All that a task provides. docs/architecture.md says how to add one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NoReturn, Protocol, cast

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding
from truescore.analysis.training import Training
from truescore.data.arrays import Array, Floats, Rows, Vector
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.task import TaskStatistics
from truescore.document.details import Details, Extras
from truescore.engine.scored import Scored
from truescore.errors import Input, InputError
from truescore.formulas.metric import Metric
from truescore.tasks.inputs import Columns, TaskOptions

if TYPE_CHECKING:
    from truescore.selection.task_fitting import TaskFitting


class Task(TaskStatistics, Protocol):
    """A frozen record of what was settled about a task, such as its classes."""

    @property
    def has_threshold(self) -> bool: ...

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterable[Finding]:
        """Yield what this task's checks find. `fitted_here` says that truescore fitted the models."""

    def bare_details(self) -> Details:
        """Return the details that need no predictions, such as the classes."""

    def details(self, assessment: Assessment, extras: Extras) -> Details:
        """Return this task's part of the result: its records for the JSON, which also give its tables and charts."""

    def worst_rows(self, scored: Scored, count: int) -> Rows:
        """Return the positions of the model's worst predictions, the worst first."""

    def row_columns(self, scored: Scored, rows: Rows) -> dict[str, Vector]:
        """Return the truth of some rows, and what the model said about them, as columns for a table."""

    def shown_baseline(self, reads: str | None) -> Metric:
        """Return the metric whose baseline stands for "baseline" in tables of rows."""

    def saved_columns(self, data: Predictions) -> dict[str, Vector]:
        """Return the truth and the outputs as columns of saved predictions, named after `evaluate`'s arguments."""

    def baseline_columns(self, training: Training, data: Predictions) -> dict[str, Vector]:
        """Return what the fitted constants predict, as columns of saved predictions."""

    def read_baseline(self, column: Callable[[str], Vector]) -> dict[str, Array]:
        """Read the columns that `baseline_columns` wrote, and return each constant's predictions by its name."""

    def learning(self) -> "TaskFitting":
        """Return how this task's models are fitted. Import that inside this method, since it needs scikit-learn."""


class ChunkedTask(Task, Protocol):
    """A task whose rows can be read in chunks, once a sample of them has settled it. Classes come as their codes."""

    def chunk_truth(self, values: Array, stated: TaskOptions, name: Input) -> Array:
        """Return one chunk's truth as the task holds it."""

    def chunk_output(
        self, like: Output, predicted: Array | None, scores: Sequence[Floats], stated: TaskOptions, name: Input
    ) -> Output:
        """Return a model's output for one chunk, in the form of `like`, which is its output for the sample."""

    def plan(self, assessment: Assessment, model: str) -> Iterable[Callable[[], object]]:
        """Yield the steps that sum what the findings and details will need, so that they share the metrics' passes."""


def task_of(data: Predictions) -> Task:
    return cast(Task, data.task)


@dataclass(frozen=True)
class TaskType:
    """The registration of a folder of tasks: their names, and how to recognise and validate their input."""

    # The values of `task` that choose it.
    names: tuple[str, ...]
    # Says whether the input is of this type, where no `task` is given. It raises where the input does not settle that.
    claims: Callable[[Columns, TaskOptions], bool]
    # The validator.
    read: Callable[[Columns, TaskOptions], Predictions]
    # How a file's truth column is to be read.
    truth_holds: Literal["classes", "quantities"] = "classes"
    # scikit-learn's tag for its models.
    estimator_type: str | None = None
    # The task of which this is a special case. Where that is stated, this type still reads the input that it claims.
    refines: str | None = None


class NeverFitted:
    """Refuses all that concerns fitting, for a task whose models are fitted elsewhere."""

    def saved_columns(self, data: Predictions) -> NoReturn:
        self.learning()

    def baseline_columns(self, training: Training, data: Predictions) -> NoReturn:
        self.learning()

    def read_baseline(self, column: Callable[[str], Vector]) -> NoReturn:
        self.learning()

    def learning(self) -> NoReturn:
        raise InputError("This kind of task can be evaluated, but not cross-validated.", argument="task")
