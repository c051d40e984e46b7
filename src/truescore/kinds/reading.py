"""The one validator, for evaluating and for fitting: it finds the kind of task, which reads the rest."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from truescore.data.arrays import check_rows, complete
from truescore.data.predictions import Predictions
from truescore.data.rows import RowInputs, read_rows, with_rows
from truescore.errors import Input, InputError, arg, check_choice
from truescore.kinds.classification.reading import CLASSIFICATION
from truescore.kinds.inputs import Given, Stated, gather_predictions
from truescore.kinds.kind import Family
from truescore.kinds.regression.reading import REGRESSION

# Where no task is given, the first that claims the input reads it.
FAMILIES = (REGRESSION, CLASSIFICATION)
_BY_NAME = {name: family for family in reversed(FAMILIES) for name in family.names}
TRUTH_HOLDS = {name: family.truth_holds for name, family in _BY_NAME.items()}
_NO_ROW_INPUTS = RowInputs()


def family_named(task: str) -> Family:
    check_choice("task", task, _BY_NAME, "task")
    return _BY_NAME[task]


def read_predictions(
    y_true: Any, y_pred: Any, y_score: Any, stated: Stated, rows: RowInputs = _NO_ROW_INPUTS
) -> Predictions:
    given = gather_predictions(y_true, y_pred, y_score, rows.given())
    data = _read(given, stated)
    data = replace(data, models={model: data.models[model] for model in given.models}, target=_name_of(y_true))
    return with_rows(data, read_rows(rows, given.truth_name, len(data))) if rows.given() else data


def read_target(y: Any, stated: Stated, estimator_types: Collection[str]) -> Predictions:
    """With no models yet. `estimator_types` are scikit-learn's tags for the user's own."""
    name = Input("y")
    truth = complete(y, name)
    check_rows({name: len(truth)})
    data = _read(Given(name, truth), replace(stated, task=_task_of_models(stated.task, estimator_types)))
    return replace(data, target=_name_of(y))


def _name_of(truth: Any) -> str | None:
    """Saved predictions call it y_true, which names nothing."""
    name = getattr(truth, "name", None)
    return name if isinstance(name, str) and name not in ("", "y_true") else None


def _task_of_models(task: str | None, estimator_types: Collection[str]) -> str | None:
    families = [family for family in FAMILIES if family.estimator_type in estimator_types]
    if not families:
        return task
    if len(families) > 1:
        raise InputError("The models mix classifiers and regressors. Compare models of one kind.", argument="models")
    (family,) = families
    if task is not None and family_named(task) is not family:
        raise InputError(
            f"{arg('task')} is {task}, but the model is for {family.names[0]}. Change one of them.", argument="task"
        )
    return task or family.names[0]


def _read(given: Given, stated: Stated) -> Predictions:
    if stated.task is not None:
        return family_named(stated.task).read(given, stated)
    return next(family for family in FAMILIES if family.claims(given, stated)).read(given, stated)
