"""The regression task: its metrics, baselines, findings and details."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, no_better_than_baseline, once_for_all
from truescore.analysis.training import Training
from truescore.data.arrays import Array, Floats, Rows, Vector, numbers
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.task import UsualTask
from truescore.document.details import Extras
from truescore.engine.scored import Scored
from truescore.errors import Input
from truescore.formulas.constants import (
    DENSEST_HALF,
    LEAST_SYMMETRIC_ERROR,
    LOG_MEAN,
    MEAN,
    MEDIAN,
    RELATIVE_MEDIAN,
    best_number,
    spread_values,
)
from truescore.formulas.metric import Metric
from truescore.formulas.regression import rmse
from truescore.tasks.inputs import TaskOptions, model_suffix
from truescore.tasks.regression.bias import bias
from truescore.tasks.regression.checks import heavy_tailed_errors
from truescore.tasks.regression.details import NumberDetails, largest_residuals, number_charts, number_details
from truescore.tasks.regression.relative import (
    IN_THE_TARGETS_UNITS,
    scale_free_error,
    scale_free_metric,
    with_an_interval,
)
from truescore.tasks.regression.scale import on_scale

if TYPE_CHECKING:
    from truescore.selection.task_fitting import TaskFitting

_FITTED_CONSTANTS = (MEAN, MEDIAN, DENSEST_HALF, LOG_MEAN, RELATIVE_MEDIAN, LEAST_SYMMETRIC_ERROR)


@dataclass(frozen=True)
class Regression(UsualTask):
    """The task of predicting one number for each row."""

    name = "regression"
    outputs: ClassVar[tuple[str, ...]] = ("values",)
    has_threshold = False

    @property
    def default_metrics(self) -> tuple[str, ...]:
        return "rmse", "mae", "r2", "mape"

    def own_metric(self, name: str) -> Metric | None:
        """Return the bias, WAPE or relative MAE by name, or None for any other name."""
        return bias if name == bias.name else scale_free_metric(name)

    def scale_free(self, data: Predictions, metric: str) -> str:
        """Name the metric by which to flag weak slices: for several series, a relative error in place of `metric`.

        Rows that share their times, or have a given baseline, are taken for series, whose sizes differ by nature.
        """
        metric = with_an_interval(data, metric)
        is_series = data.baseline is not None or data.is_panel
        return scale_free_error(data) if is_series and metric in IN_THE_TARGETS_UNITS else metric

    def unseen_rows(self, truth: Array, output: Output, reads: str) -> list[tuple[Rows, Array]]:
        """Return pseudo-rows for a user's metric: the row with the largest error on each side, and its prediction."""
        errors = truth - output["values"]
        return [(row, output["values"][row]) for row in np.array([[errors.argmin()], [errors.argmax()]])]

    def plain_arguments(self, truth: Array, output: Output, reads: str) -> tuple[Array, Array]:
        """Return the truth and the predictions, as a user's metric function gets them."""
        return truth, output["values"]

    def output_saying(self, by_row: Array, reads: str) -> Output:
        """Wrap a baseline's prediction for each row as an output."""
        return Output({"values": by_row})

    def best_constant(self, data: Predictions, reads: str, utility: Callable[[ArrayLike], float]) -> float:
        """Search within and around the truth's range for the constant prediction with the highest utility."""
        spread = float(np.ptp(data.truth)) or 1.0
        beyond = [data.truth.min() - spread, data.truth.max() + spread]
        return best_number(
            utility, [np.average(data.truth, weights=data.weights), *spread_values(data.truth), 0, *beyond]
        )

    def shown_baseline(self, reads: str | None) -> Metric:
        """Return RMSE, whose baseline, the mean, is the one shown in tables of rows."""
        return rmse

    def baseline_columns(self, training: Training, data: Predictions) -> dict[str, Vector]:
        """Return the baseline's columns for saved predictions: each constant, as fitted on the training rows."""
        return {constant.name: training.predictions(constant, data) for constant in _FITTED_CONSTANTS}

    def read_baseline(self, column: Callable[[str], Vector]) -> dict[str, Array]:
        """Read back the columns that `baseline_columns` saved, by the constants' names."""
        names = [constant.name for constant in _FITTED_CONSTANTS]
        return {name: numbers(column(name), Input("baseline", name)).copy() for name in names}

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        """Yield warnings about models that do not beat the baseline, or have heavy-tailed errors."""
        return once_for_all(assessment, no_better_than_baseline, heavy_tailed_errors)

    def bare_details(self) -> NumberDetails:
        return NumberDetails()

    def details(self, assessment: Assessment, extras: Extras) -> NumberDetails:
        return number_details(assessment, extras)

    def worst_rows(self, scored: Scored, count: int) -> Rows:
        """Return the indices of the `count` rows with the largest absolute errors."""
        return largest_residuals(scored, count)

    def row_columns(self, scored: Scored, rows: Rows) -> dict[str, Vector]:
        """Return these rows' truth, predictions and residuals."""
        truth, values = scored.data.truth[rows], scored.output["values"][rows]
        return {"truth": truth, "predicted": values, "residual": truth - values}

    def chunk_truth(self, values: Array, stated: TaskOptions, name: Input) -> Array:
        return on_scale(values, name, stated.log_target)

    def chunk_output(
        self, like: Output, predicted: Array | None, scores: Sequence[Floats], stated: TaskOptions, name: Input
    ) -> Output:
        return Output({"values": on_scale(cast(Array, predicted), name, stated.log_target)})

    def plan(self, assessment: Assessment, model: str) -> Iterator[Callable[[], object]]:
        yield lambda: number_charts(model, assessment.scored(model))
        yield lambda: list(heavy_tailed_errors(assessment, model))

    def saved_columns(self, data: Predictions) -> dict[str, Vector]:
        """Return the truth and each model's predictions, named as `evaluate`'s arguments."""
        predicted = {f"y_pred{model_suffix(data, model)}": output["values"] for model, output in data.models.items()}
        return {"y_true": data.truth, **predicted}

    def learning(self) -> "TaskFitting":
        """Return how regressors are fitted and read."""
        from truescore.tasks.regression.learning import RegressionFitting

        return RegressionFitting()
