"""Functions for the metrics that are made on demand: other members of a family, and the user's own."""

from collections.abc import Callable
from functools import partial
from typing import cast

from truescore.api.types import Average, Column, LogTarget
from truescore.data.arrays import Floats
from truescore.data.labels import Label
from truescore.formulas.metric import Metric
from truescore.metrics.computing import of_numbers, of_scores, read_labels, value_of
from truescore.metrics.labels import fbeta
from truescore.metrics.scores import top_k_accuracy

Function = Callable[..., float | Floats]


def function_named(metric: Metric) -> Function:
    function: Function
    if "k" in metric.parameters:
        function = partial(top_k_accuracy, k=int(metric.parameters["k"]))
    elif "beta" in metric.parameters:
        average = cast(Average, metric.name.partition("_")[2] or "binary")
        function = partial(fbeta, beta=metric.parameters["beta"], average=average)
    else:
        function = partial(_BY_OUTPUT[metric.reads], metric.name)
    vars(function).update(__name__=metric.name, __doc__=metric.explanation)
    return function


def _of_labels(
    name: str, y_true: Column, y_pred: Column, *, pos_label: Label | None = None, sample_weight: Column | None = None
) -> float:
    return value_of(name, read_labels(y_true, y_pred, sample_weight, pos_label))


def _of_numbers(
    name: str,
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    log_target: LogTarget | None = None,
) -> float:
    return of_numbers(name, y_true, y_pred, sample_weight, log_target)


_OF_SCORES = partial(of_scores, pos_label=None, labels=None, score_type=None, sample_weight=None)
_BY_OUTPUT: dict[str, Function] = {
    "labels": _of_labels,
    "scores": _OF_SCORES,
    "probabilities": _OF_SCORES,
    "values": _of_numbers,
}
