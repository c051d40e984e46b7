"""The types of task that few calls need. Each imports its folder only for input that may be its own.

Importing them all would slow the start of every command.
"""

from truescore.data.predictions import Predictions
from truescore.tasks.classification.one_hot import is_one_hot
from truescore.tasks.inputs import Columns, TaskOptions
from truescore.tasks.task import TaskType


def _is_survival(given: Columns, stated: TaskOptions) -> bool:
    return given.times_to_event is not None


def _read_survival(given: Columns, stated: TaskOptions) -> Predictions:
    from truescore.tasks.survival.reading import read_target

    return read_target(given, stated)


def _is_forecast(given: Columns, stated: TaskOptions) -> bool:
    """Infer whether input with no stated task is a forecast: it has quantiles, series or horizons."""
    return bool(given.quantiles) or given.offered.series is not None or given.offered.horizon is not None


def _read_forecasts(given: Columns, stated: TaskOptions) -> Predictions:
    from truescore.tasks.forecasts.reading import read_forecasts

    return read_forecasts(given, stated)


def _has_several_targets(given: Columns, stated: TaskOptions) -> bool:
    if given.truth_table is None:
        return False
    from truescore.tasks.multioutput.reading import holds_quantities

    return holds_quantities(given.truth_table, given, stated)


def _read_targets(given: Columns, stated: TaskOptions) -> Predictions:
    from truescore.tasks.multioutput.reading import read_targets

    return read_targets(given, stated)


def _is_multilabel(given: Columns, stated: TaskOptions) -> bool:
    """Say whether the truth is a matrix that is not one-hot."""
    return given.truth_table is not None and not is_one_hot(given.truth_table.values)


def _read_labels(given: Columns, stated: TaskOptions) -> Predictions:
    from truescore.tasks.multilabel.reading import read_labels

    return read_labels(given, stated)


SURVIVAL = TaskType(("survival",), _is_survival, _read_survival, "quantities", "survival")
FORECASTS = TaskType(("forecast",), _is_forecast, _read_forecasts, "quantities", refines="regression")
MULTIOUTPUT = TaskType(("multioutput",), _has_several_targets, _read_targets, "quantities", "regressor", "regression")
MULTILABEL = TaskType(("multilabel",), _is_multilabel, _read_labels, "classes", "classifier")
