"""Functions for the metrics that are made on demand: other members of a family, and the user's own."""

from collections.abc import Callable
from functools import partial
from typing import cast

from truescore.api.types import Average, Column
from truescore.data.arrays import Floats
from truescore.data.labels import Label
from truescore.formulas.metric import Metric
from truescore.metrics.computing import of_numbers, of_scores, read_labels
from truescore.metrics.labels import fbeta
from truescore.metrics.scores import top_k_accuracy


def function_named(metric: Metric) -> Callable[..., float | Floats]:
    if "k" in metric.parameters:
        return partial(top_k_accuracy, k=int(metric.parameters["k"]))
    if "beta" in metric.parameters:
        average = cast(Average, metric.name.partition("_")[2] or "binary")
        return partial(fbeta, beta=metric.parameters["beta"], average=average)
    return partial(_of_own, metric)


def _of_own(
    metric: Metric,
    y_true: Column,
    predicted: Column,
    *,
    pos_label: Label | None = None,
    sample_weight: Column | None = None,
) -> float:
    if metric.reads == "values":
        return of_numbers(metric.name, y_true, predicted, sample_weight, None)
    if metric.reads == "labels":
        return metric.value(read_labels(y_true, predicted, sample_weight, pos_label))
    return of_scores(metric.name, y_true, predicted, pos_label, None, None, sample_weight)
