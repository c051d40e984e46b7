"""The one validator, for evaluating and for fitting. It finds the type of task, which then reads the columns."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from truescore.data.arrays import check_rows, complete, vector
from truescore.data.output import BASELINE
from truescore.data.predictions import Predictions
from truescore.data.prices import Prices
from truescore.data.rows import RowInputs, read_rows, with_rows
from truescore.errors import Input, InputError, arg, check_choice, plural
from truescore.tasks.classification.binary import Binary
from truescore.tasks.classification.reading import CLASSIFICATION
from truescore.tasks.inputs import Columns, PredictionInputs, TaskOptions, gather_predictions, gather_truth
from truescore.tasks.rarer_types import FORECASTS, MULTILABEL, MULTIOUTPUT, SURVIVAL
from truescore.tasks.regression.reading import REGRESSION
from truescore.tasks.task import TaskType

# Where no task is given, the first that claims the input reads it.
TASK_TYPES = (SURVIVAL, FORECASTS, MULTIOUTPUT, MULTILABEL, REGRESSION, CLASSIFICATION)
_BY_NAME = {name: task_type for task_type in reversed(TASK_TYPES) for name in task_type.names}
TRUTH_HOLDS = {name: task_type.truth_holds for name, task_type in _BY_NAME.items()}
# Forecasts that do not say how far they reach are taken to reach this many steps.
_USUAL_HORIZON = 6
_NO_ROW_INPUTS = RowInputs()


def _task_type_named(task: str) -> TaskType:
    check_choice("task", task, _BY_NAME, "task")
    return _BY_NAME[task]


def read_predictions(
    y_true: Any, outputs: PredictionInputs, options: TaskOptions, rows: RowInputs = _NO_ROW_INPUTS
) -> Predictions:
    """Validate the truth, the models' outputs and the columns that relate the rows, and settle the task."""
    # A regression finds gaps in the pass that checks the size of its numbers.
    columns = gather_predictions(y_true, outputs, rows, vector if options.task == "regression" else complete)
    data = _read_as_its_task(columns, options)
    models = {model: data.models[model] for model in columns.models}
    data = replace(data, baseline=models.pop(BASELINE, None), models=models, target=_target_name(y_true))
    if not rows.given():
        return data
    steps_ahead = 0 if rows.time is None else _steps_ahead(columns, options)
    if steps_ahead and outputs.horizon is None and columns.placing("horizon"):
        note = (
            f"The column horizon in {arg('by')} was read as how far ahead each prediction was made. The intervals "
            f"therefore allow for errors that are correlated over {plural(steps_ahead, 'time step')}. If the column "
            "means something else, rename it."
        )
        data = replace(data, notes=(*data.notes, note))
    return with_rows(data, read_rows(rows, columns.truth_name, len(data)), steps_ahead)


def _steps_ahead(columns: Columns, options: TaskOptions) -> int:
    """Return how many time steps the longest forecast spans, or 0 for predictions that are no forecasts.

    Horizons that are small whole numbers count steps. Of any others, each distinct one is taken as one more step.
    """
    if horizon := columns.placing("horizon"):
        values = horizon.values
        are_steps = values.dtype.kind in "iu" and values.max() <= _USUAL_HORIZON * len(values)
        return max(len(values), int(values.max()) if are_steps else 0)
    return _USUAL_HORIZON if FORECASTS.claims(columns, options) else 0


def read_target(y: Any, options: TaskOptions, estimator_types: Collection[str]) -> Predictions:
    """Validate a target to fit on, as predictions of no model. `estimator_types` are the tags of the user's models."""
    columns = gather_truth(y, Input("y"))
    check_rows({columns.truth_name: len(columns.truth)})
    data = _read_as_its_task(columns, replace(options, task=_task_of_models(columns, options, estimator_types)))
    return replace(data, target=_target_name(y))


def _target_name(truth: Any) -> str | None:
    """Return the name of the truth's column. Saved predictions call it y_true, which names nothing."""
    name = getattr(truth, "name", None)
    return name if isinstance(name, str) and name not in ("", "y_true") else None


def _task_of_models(columns: Columns, options: TaskOptions, estimator_types: Collection[str]) -> str | None:
    """Return the task that the user's classifiers or regressors imply, and refuse a stated one that they cannot fit."""
    suited = [task_type for task_type in TASK_TYPES if (task_type.estimator_type or "") in estimator_types]
    if not suited:
        return options.task
    if len({task_type.estimator_type for task_type in suited}) > 1:
        kinds = "survival models and other models" if SURVIVAL in suited else "classifiers and regressors"
        raise InputError(f"The models mix {kinds}. Compare models of one kind.", argument="models")
    *others, usual = suited
    if options.task is not None and _task_type_named(options.task) not in suited:
        raise InputError(
            f"{arg('task')} is {options.task}, but the model is for {usual.names[0]}. Change one of them.",
            argument="task",
        )
    # A type that refines the usual one takes over from it later.
    claiming = (task_type for task_type in others if not task_type.refines and task_type.claims(columns, options))
    return options.task or next(claiming, usual).names[0]


def _read_as_its_task(columns: Columns, options: TaskOptions) -> Predictions:
    """Hand the columns to the first type of task that claims them, among those that the stated task allows."""
    stated = options.task
    if stated is not None:
        check_choice("task", stated, _BY_NAME, "task")
    allowed = (task_type for task_type in TASK_TYPES if stated is None or stated == task_type.refines)
    chosen = next((task_type for task_type in allowed if task_type.claims(columns, options)), None)
    chosen = chosen or _BY_NAME[str(stated)]
    if chosen is not FORECASTS and FORECASTS.claims(columns, options):
        raise InputError(
            f"Quantiles, series and horizons are for forecasts, but {arg('task')} is {stated}.", argument="task"
        )
    if chosen is not SURVIVAL and SURVIVAL.claims(columns, options):
        raise InputError(
            f"The target holds events and times, but the model or {arg('task')} is for {stated}. Give a survival "
            "model, such as scikit-survival's CoxPHSurvivalAnalysis.",
            argument="task",
        )
    return with_prices(chosen.read(columns, options), options.costs)


def with_prices(data: Predictions, costs: Mapping[str, float] | None) -> Predictions:
    """Return the predictions with any prices of errors in their task, which must then be binary."""
    if costs is None:
        return data
    if not isinstance(data.task, Binary):
        raise InputError(
            f"{arg('costs')} needs two classes, of which one is positive, and the task is {data.task.name}. Leave out "
            f"{arg('costs')} or, for two classes, set {arg('pos_label')}.",
            argument="costs",
        )
    return replace(data, task=replace(data.task, prices=Prices.of(costs)))
