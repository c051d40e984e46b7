"""Multi-output regression as a task. The truth and each model's values are matrices with a column for each target."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, no_better_than_baseline, once_for_all, who
from truescore.analysis.training import Training
from truescore.data.arrays import Array, Floats, Rows, Vector, numbers
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.task import Constant, UsualTask
from truescore.document.details import LISTED_ROWS, Extras
from truescore.engine.scored import Scored
from truescore.errors import Input, listing
from truescore.formulas.choice import metric_for
from truescore.formulas.constants import MEAN, MEDIAN, best_number, spread_values
from truescore.formulas.metric import Metric
from truescore.formulas.registry import METRICS
from truescore.tasks.charting import worst_of_each
from truescore.tasks.inputs import model_suffix
from truescore.tasks.multioutput.details import (
    TargetDetails,
    TargetRow,
    listed_rows,
    scaled_residuals,
    target_scores,
    targets_beating_baseline,
)
from truescore.tasks.multioutput.metrics import averaged, averaged_named, for_each_target
from truescore.tasks.regression.relative import with_an_interval
from truescore.tasks.regression.task import Regression

if TYPE_CHECKING:
    from truescore.selection.task_fitting import TaskFitting


@dataclass(frozen=True)
class MultiOutput(UsualTask):
    targets: tuple[str | int, ...]
    name = "multioutput"
    outputs = ("values",)
    has_threshold = False
    # R² comes first, since targets may differ in scale.
    default_metrics = ("r2", "rmse", "mae")

    @property
    def truth_columns(self) -> tuple[str | int, ...]:
        return self.targets

    def own_metric(self, name: str) -> Metric | None:
        metric = metric_for(Regression(), name)
        return averaged(metric) if metric.reads in self.outputs else None

    def scale_free(self, data: Predictions, metric: str) -> str:
        return with_an_interval(data, metric)

    def output_saying(self, by_row: Array, reads: str) -> Output:
        return Output({"values": by_row})

    def best_constant(self, data: Predictions, reads: str, utility: Callable[[ArrayLike], float]) -> Floats:
        """Start from the means or the medians, and improve each target's constant in turn."""
        starts = (np.asarray(for_each_target(constant).of(data)) for constant in (MEAN, MEDIAN))
        best = max(starts, key=utility)
        for target, truth in enumerate(data.truth.T):
            is_target = np.arange(len(best)) == target

            def with_value(value: float, is_target: Array = is_target) -> float:
                return utility(np.where(is_target, value, best))

            best[target] = best_number(with_value, [best[target], *spread_values(truth)])
        return best

    def unseen_rows(self, truth: Array, output: Output, reads: str) -> list[tuple[Rows, Array]]:
        """Return the rows with the largest total error on each side, once more."""
        errors = scaled_residuals(truth, output).sum(axis=1)
        return [(row, output["values"][row]) for row in np.array([[errors.argmin()], [errors.argmax()]])]

    def plain_arguments(self, truth: Array, output: Output, reads: str) -> tuple[Array, Array]:
        return truth, output["values"]

    def shown_baseline(self, reads: str | None) -> Metric:
        return averaged_named("rmse")

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        return once_for_all(assessment, self._no_better_than_baseline)

    def _no_better_than_baseline(self, assessment: Assessment, model: str) -> Iterator[Finding]:
        """Yield the usual finding or, if the model does beat the baseline on some targets, one that names those."""
        main = assessment.main
        for finding in no_better_than_baseline(assessment, model):
            if beaten := [self.targets[index] for index in targets_beating_baseline(assessment, model)]:
                rival = "the baseline" if assessment.is_given(main) else "a constant prediction"
                yield Finding(
                    finding.code,
                    f"{who(assessment, model)} is not shown to beat {rival} on {main.title}, averaged over the "
                    f"targets. It does beat {rival} on {listing(beaten, 3)}. Judge each target by itself.",
                )
            else:
                yield finding

    def bare_details(self) -> TargetDetails:
        return TargetDetails(self.targets)

    def details(self, assessment: Assessment, extras: Extras) -> TargetDetails:
        scores = assessment.once(target_scores, lambda: tuple(target_scores(assessment, self.targets)))
        mistakes: list[TargetRow] = []
        inspected: list[TargetRow] = []
        for model in assessment.models:
            scored = assessment.scored(model)
            mistakes += listed_rows(model, scored, self.worst_rows(scored, LISTED_ROWS), self.targets, extras)
            inspected += listed_rows(model, scored, scored.data.rows_at(extras.inspected), self.targets, extras)
        return TargetDetails(self.targets, scores, tuple(mistakes), tuple(inspected))

    def worst_rows(self, scored: Scored, count: int) -> Rows:
        squares = scaled_residuals(scored.data.truth, scored.output) ** 2
        return worst_of_each(scored.data, squares.sum(axis=1), count)

    def row_columns(self, scored: Scored, rows: Rows) -> dict[str, Vector]:
        return self._spread({"truth": scored.data.truth[rows], "predicted": scored.output["values"][rows]})

    def saved_columns(self, data: Predictions) -> dict[str, Vector]:
        predicted = {f"y_pred{model_suffix(data, model)}": output["values"] for model, output in data.models.items()}
        return self._spread({"y_true": data.truth, **predicted})

    def baseline_columns(self, training: Training, data: Predictions) -> dict[str, Vector]:
        constants = map(for_each_target, _fitted_constants())
        return self._spread({constant.name: training.predictions(constant, data) for constant in constants})

    def read_baseline(self, column: Callable[[str], Vector]) -> dict[str, Array]:
        def matrix(prefix: str) -> Array:
            names = (f"{prefix}_{target}" for target in self.targets)
            return np.column_stack([numbers(column(name), Input("baseline", name)) for name in names])

        return {constant.name: matrix(constant.name) for constant in _fitted_constants()}

    def _spread(self, matrices: dict[str, Array]) -> dict[str, Vector]:
        """Return each matrix's columns, named after the matrix and the target."""
        return {
            f"{name}_{target}": matrix[:, index]
            for name, matrix in matrices.items()
            for index, target in enumerate(self.targets)
        }

    def learning(self) -> "TaskFitting":
        from truescore.tasks.multioutput.fitting import MultiOutputFitting

        return MultiOutputFitting(len(self.targets))


def _fitted_constants() -> list[Constant]:
    """Return the constants that serve as the baselines of the built-in regression metrics."""
    return list(
        dict.fromkeys(metric.baseline for metric in METRICS.values() if metric.reads == "values" and metric.baseline)
    )
