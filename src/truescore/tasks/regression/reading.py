"""Reading quantities, and telling them from classes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from truescore.data.arrays import Array, distinct, is_fractional
from truescore.data.labels import MAX_EVIDENT_CLASSES
from truescore.data.levels import look_like_quantiles
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.errors import InputError, arg, listing
from truescore.tasks.inputs import Columns, TaskOptions, input_of
from truescore.tasks.regression.scale import on_scale
from truescore.tasks.regression.task import Regression
from truescore.tasks.task import TaskType

# A value with fewer rows than this is rare, as most prices are and few classes.
_RARE = 5


def _class_arguments(given: Columns, stated: TaskOptions) -> list[str]:
    """Return the names of the arguments given that only make sense for classes."""
    about_classes = {"y_score": given.scores or None, "pos_label": stated.pos_label}
    about_classes |= {"labels": stated.labels, "threshold": stated.threshold}
    return [name for name, value in about_classes.items() if value is not None]


def _is_regression(given: Columns, stated: TaskOptions) -> bool:
    """Infer whether input with no stated task is a regression. Whole numbers that could be either are refused."""
    if stated.log_target:
        return True
    truth = given.truth
    predictions = [column for column in given.predicted.values() if isinstance(column, np.ndarray)]
    if (
        given.truth_table
        or isinstance(truth, pl.Series)
        or truth.dtype.kind in "bM"
        or len(predictions) < len(given.predicted)
    ):
        return False
    if _class_arguments(given, stated):
        return False
    if is_fractional(truth):
        return True
    if any(map(is_fractional, predictions)):
        # A two-valued truth with fractional predictions is a score in the wrong place, which is refused later.
        low, high = truth.min(), truth.max()
        return bool(low == high or ((truth != low) & (truth != high)).any())
    if all(map(_has_few_values, (truth, *predictions))):
        return False
    return _whole_numbers_are_quantities(truth.astype(float), [column.astype(float) for column in predictions])


def _has_few_values(column: Array) -> bool:
    """Say whether a column of whole numbers has few enough distinct values to be taken for classes."""
    spread = float(column.max()) - float(column.min())
    return spread < MAX_EVIDENT_CLASSES or len(distinct(column)) <= MAX_EVIDENT_CLASSES


def _whole_numbers_are_quantities(truth: Array, predictions: Sequence[Array]) -> bool:
    """Tell quantities from class numbers, by how the values spread and the predictions miss. Refuse if unclear."""
    values, counts = np.unique(truth, return_counts=True)
    span = (values[-1] - values[0] + 1) / len(values)
    # Prices rarely repeat; counts and ages thin out towards their largest values.
    scattered = span >= (2 if predictions else 1.1) and np.median(counts) < _RARE
    thinning = counts[-max(3, len(counts) // 10) :].mean() <= min(_RARE, counts.max() / _RARE)
    quantities = scattered or thinning
    if predictions:
        wrong = predictions[0] != truth
        # Quantities miss by a little; class numbers hit exactly, or miss by as much as two rows differ.
        near = wrong.any() and np.median(np.abs(predictions[0] - truth)[wrong]) < 0.5 * truth.std()
        if not near and span < 2 and 1 - wrong.mean() > 3 * np.sum((counts / len(truth)) ** 2):
            return False
        quantities = scattered or (wrong.mean() > 0.5 and (near or thinning))
    if quantities:
        return True
    raise InputError(
        f"The truth holds {len(values):,} different whole numbers, which could be classes or quantities. Set "
        f"{arg('task')} to multiclass or regression.",
        argument="task",
    )


def read_numbers(given: Columns, stated: TaskOptions) -> Predictions:
    """Validate a regression's truth and predictions, and return them with any log transform undone."""
    if given.truth_table:
        raise given.truth_name.error(
            f"{given.truth_name} has several columns, and this task has one target. Score each column separately."
        )
    for name in _class_arguments(given, stated):
        remedy = f"Give the predictions as {arg('y_pred')}." if name == "y_score" else "Leave it out."
        raise InputError(f"{arg(name)} is for classes, but the task is regression. {remedy}", argument=name)
    log = stated.log_target
    models = {}
    for model, column in given.predicted.items():
        models[model] = Output({"values": on_scale(column, input_of("y_pred", model), log)})
    truth = on_scale(given.truth, given.truth_name, log)
    notes: tuple[str, ...] = (
        (f"Scored on the original scale, after undoing {log} on the truth and the predictions.",) if log else ()
    )
    if look_like_quantiles(given.predicted):
        notes += (
            f"{listing(given.predicted, 3)} are scored as rival models. If they are quantiles, give them as "
            f"{arg('quantiles')}.",
        )
    return Predictions(Regression(), truth, models, notes=notes)


REGRESSION = TaskType(("regression",), _is_regression, read_numbers, "quantities", "regressor")
