"""From the arguments of a metric's function to its value.

Each `of_` function takes a metric's name, and then the arguments that a group of public functions share.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from truescore.api.types import Average, Column, LogTarget, ScoreType
from truescore.data.arrays import Floats, number_table
from truescore.data.labels import Label
from truescore.data.matrices import is_matrix
from truescore.data.output import LONE_MODEL
from truescore.data.rows import RowInputs
from truescore.engine.scored import Scored
from truescore.engine.sorting import sort_scores
from truescore.errors import Input, InputError, arg, check_choice
from truescore.formulas.choice import check_applies, metric_for
from truescore.formulas.label import RATES
from truescore.formulas.metric import Metric
from truescore.formulas.ranking import of_each_class
from truescore.formulas.registry import find_metric
from truescore.summaries.counts import CONFUSION
from truescore.tasks.classification.tables import class_positions
from truescore.tasks.inputs import PredictionInputs, TaskOptions
from truescore.tasks.metric_names import find_metric_and_task
from truescore.tasks.multilabel.by_label import only_labels, value_by_label
from truescore.tasks.reading import read_predictions


class Undefined(float):
    """NaN, with the reason that the metric has no value."""

    reason: str

    def __repr__(self) -> str:
        return f"nan ({self.reason})"


def of_labels(name: str, y_true: Column, y_pred: Column, *, sample_weight: Column | None = None) -> float:
    """Compute a metric of predicted labels that treats all classes alike."""
    return of_positive_labels(name, y_true, y_pred, sample_weight=sample_weight)


def of_positive_labels(
    name: str, y_true: Column, y_pred: Column, *, pos_label: Label | None = None, sample_weight: Column | None = None
) -> float:
    """Compute a metric of predicted labels that may depend on which class is the positive one."""
    _, task = find_metric_and_task(name)
    return _value(name, read_labels(y_true, y_pred, sample_weight, pos_label, task))


def of_grades(
    name: str,
    y_true: Column,
    y_pred: Column,
    *,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float:
    """Compute a metric of predicted classes that have an order."""
    options = TaskOptions("classification", labels=labels)
    return _value(name, read_one_model(y_true, PredictionInputs(y_pred), options, sample_weight))


def of_averaged_rate(
    name: str,
    y_true: Column,
    y_pred: Column,
    *,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float:
    """Compute an average whose name says how it is taken, such as f1_macro, over all classes or those in `labels`."""
    return _average_over(labels, name, read_labels(y_true, y_pred, sample_weight))


def of_rate(
    name: str,
    y_true: Column,
    y_pred: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """Compute a rate such as recall for the positive class, as an average, or for each class."""
    name = _averaged_name(name, average)
    metric, task = find_metric_and_task(name)
    scored = read_labels(y_true, y_pred, sample_weight, pos_label, task)
    if average == "binary":
        _check_has_one_label(name, scored)
        if labels is not None:
            raise InputError(f"{arg('labels')} as given has no effect on {name}. Leave it out.", argument="labels")
    if average is not None:
        return _average_over(labels, name, scored)
    if _has_label_matrix(scored):
        return value_by_label(metric, only_labels(scored, labels))
    with np.errstate(invalid="ignore"):
        by_class = RATES[metric.name](CONFUSION.exact(scored).of_all)
    # The last place is for a class that does not occur.
    return np.append(by_class, np.nan)[class_positions(scored, labels)]


def of_scores(
    name: str,
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """Compute a metric of scores or probabilities."""
    options = TaskOptions(pos_label=pos_label, labels=labels, score_type=score_type)
    return _value(name, _read_scores(name, y_true, y_score, options, sample_weight))


def of_ranking(
    name: str,
    y_true: Column,
    y_score: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """Compute ROC AUC or average precision for the positive class, as an average, or for each column of scores."""
    options = TaskOptions(pos_label=pos_label, labels=labels, score_type=score_type)
    if average is None and (is_matrix(y_true) or _has_columns(y_score)):
        scored = _read_scores(f"{name}_macro", y_true, y_score, options, sample_weight)
        by_class = value_by_label if _has_label_matrix(scored) else of_each_class
        return by_class(find_metric(name), scored)
    name = _averaged_name(name, average)
    scored = _read_scores(name, y_true, y_score, options, sample_weight)
    if average == "binary":
        _check_has_one_label(name, scored)
    return _value(name, scored)


def of_numbers(
    name: str,
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    log_target: LogTarget | None = None,
) -> float:
    """Compute a metric of predicted numbers."""
    options = TaskOptions("regression", log_target=log_target)
    return _value(name, read_one_model(y_true, PredictionInputs(y_pred), options, sample_weight))


def read_one_model(
    y_true: Column, predictions: PredictionInputs, options: TaskOptions, sample_weight: Column | None
) -> Scored:
    """Validate the input as `evaluate` does, and refuse it unless it holds just one model."""
    data = read_predictions(y_true, predictions, options, RowInputs(sample_weight))
    if list(data.models) != [LONE_MODEL]:
        raise InputError("This function scores one model. For several, use ts.evaluate.")
    return Scored(data, data.models[LONE_MODEL], keeps_losses=False)


def read_labels(
    y_true: Column,
    y_pred: Column,
    sample_weight: Column | None,
    pos_label: Label | None = None,
    task: str | None = None,
) -> Scored:
    """Validate one model's predicted labels. A single column holds classes, however many values it has."""
    if task is None and not is_matrix(y_true):
        task = "classification"
    scored = read_one_model(y_true, PredictionInputs(y_pred), TaskOptions(task, pos_label), sample_weight)
    if "labels" not in scored.output:
        raise InputError("This function is for labels, but the matrices hold quantities.", argument="y_true")
    return scored


def _read_scores(
    name: str, y_true: Column, y_score: Column, options: TaskOptions, sample_weight: Column | None
) -> Scored:
    """Validate one model's scores, for the task that the named metric implies or else the one that is inferred."""
    metric, task = find_metric_and_task(name)
    needs_positive = metric.without_positive or options.pos_label is not None
    # Two columns say which class each belongs to, so only a metric of the positive class needs one named.
    if task is None and not needs_positive and not is_matrix(y_true) and _has_columns(y_score):
        task = "multiclass"
    return read_one_model(y_true, PredictionInputs(y_score=y_score), replace(options, task=task), sample_weight)


def _has_columns(y_score: Any) -> bool:
    if type(y_score) is np.ndarray:
        return y_score.ndim == 2 and int(y_score.shape[1]) > 1
    return not isinstance(y_score, Mapping) and number_table(y_score, Input("y_score"))[0].ndim == 2


def _has_label_matrix(scored: Scored) -> bool:
    """Say whether a row can have several labels. A one-hot truth has been read as one column of classes."""
    return scored.data.truth.ndim == 2 and "labels" in scored.data.task.outputs


def _check_has_one_label(name: str, scored: Scored) -> None:
    """Refuse a metric of the positive class where a row can have several labels."""
    if _has_label_matrix(scored):
        raise InputError(
            f"{name} is about the positive class, but {arg('y_true')} has a column for each label. Set "
            f'{arg("average")} to "macro", "micro", "weighted" or "samples", or to None for each label.',
            argument="average",
        )


def _averaged_name(name: str, average: Average) -> str:
    """Return the name of the metric that `average` asks for, such as f1_macro for f1."""
    if average in ("binary", None):
        return name
    check_choice("average", average, ("binary", "macro", "micro", "weighted", "samples", None))
    return f"{name}_{average}"


def _average_over(labels: Iterable[Label] | None, name: str, scored: Scored) -> float:
    """Return the named average of a rate over the classes in `labels`, or with None over all of them."""
    if labels is None:
        return _value(name, scored)
    if _has_label_matrix(scored):
        return _value(name, only_labels(scored, labels))
    metric = _metric_of_task(name, scored)
    confusion = CONFUSION.exact(scored)
    wanted = np.isin(np.arange(len(confusion.seen)), class_positions(scored, labels))
    return _with_reason(float(metric.compute(replace(confusion, seen=wanted))[0]), metric, scored)


def _metric_of_task(name: str, scored: Scored) -> Metric:
    """Return the metric that the name means for this task, or refuse one that does not suit it."""
    return check_applies(metric_for(scored.data.task, name), scored.data)


def _value(name: str, scored: Scored) -> float:
    metric = _metric_of_task(name, scored)
    return _with_reason(metric.value(scored), metric, scored)


def _with_reason(value: float, metric: Metric, scored: Scored) -> float:
    """Return the value, or in place of NaN one that says why the metric is undefined."""
    if value == value:
        return value
    undefined = Undefined("nan")
    undefined.reason = metric.why_undefined(scored)
    return undefined


def plain_auc(y_true: Any, y_score: Any) -> float | None:
    """Return ROC AUC for NumPy zeros and ones, without the cost of general validation, or None for any other input."""
    if type(y_true) is not np.ndarray or type(y_score) is not np.ndarray:
        return None
    if (
        y_true.ndim != 1
        or y_true.shape != y_score.shape
        or y_true.dtype.kind not in "biuf"
        or y_score.dtype.kind not in "biuf"
    ):
        return None
    is_positive = y_true == 1
    if not 0 < np.count_nonzero(is_positive) == np.count_nonzero(y_true) < len(y_true):
        return None
    ranked = sort_scores(is_positive, np.ascontiguousarray(y_score, np.float64))
    # NaN and infinities sort to the ends.
    if not all(isfinite(side[0]) and isfinite(side[-1]) for side in (ranked.negatives, ranked.positives)):
        return None
    positives, negatives, misordered, _ = ranked.sums()
    return 1 - misordered / (positives * negatives)
