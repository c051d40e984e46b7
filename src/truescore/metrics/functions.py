"""Each metric as a plain function of arrays, and users' own metrics."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import signature
from math import isfinite
from typing import Any

import numpy as np

from truescore.data.arrays import number_table
from truescore.data.assemble import assemble
from truescore.data.predictions import Reads
from truescore.engine.confusion import Confusion
from truescore.engine.losses import RowFunction
from truescore.engine.ranks import sort_scores
from truescore.errors import Input, InputError, arg, check_choice
from truescore.metrics.choice import check_applies
from truescore.metrics.label import RATES
from truescore.metrics.registry import HIGHER, LOWER, METRICS, Constant, Metric, add, find_metric
from truescore.metrics.tables import class_positions, lone

_CONSTANTS: dict[Reads, Constant] = {
    "labels": "majority",
    "scores": "shares",
    "probabilities": "shares",
    "values": "mean",
}


class Undefined(float):
    """NaN, with the reason that the metric has no value."""

    reason: str

    def __repr__(self) -> str:
        return f"nan ({self.reason})"


def _result(value: float, metric: Metric) -> float:
    if value == value:
        return value
    undefined = Undefined("nan")
    undefined.reason = metric.undefined
    return undefined


def _averaged(name: str, average: str | None) -> Metric:
    if average in ("binary", None):
        return find_metric(name)
    check_choice("average", average, ("binary", "macro", "micro", "weighted", None))
    return find_metric(f"{name}_{average}")


def _check_used(metric: Metric, **has_effect: bool) -> None:
    for argument, used in has_effect.items():
        if not used:
            raise InputError(f"`{argument}` as given has no effect on {metric.name}. Leave it out.")


def _of_labels(name: str) -> Callable[..., Any]:
    def function(
        y_true: Any,
        y_pred: Any,
        *,
        average: str | None = "binary",
        pos_label: Any = None,
        labels: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        metric = _averaged(name, average)
        of_one_class = metric.without_positive is not None and average is not None
        over_classes = not of_one_class and metric.name.split("_")[0] in RATES
        _check_used(metric, average=average is not None or name in RATES)
        _check_used(metric, labels=labels is None or over_classes)
        scored = lone(assemble(y_true, y_pred, task="classification", pos_label=pos_label, sample_weight=sample_weight))
        confusion, wanted = scored.summary(Confusion), class_positions(scored, labels)
        if average is None:
            with np.errstate(invalid="ignore"):
                return np.append(RATES[name](confusion.counts(slice(None))), np.nan)[wanted]
        confusion = replace(confusion, seen=np.isin(np.arange(len(confusion.seen)), wanted))
        return _result(float(check_applies(metric, scored.data).compute(confusion)[0]), metric)

    return function


def _of_scores(name: str) -> Callable[..., float]:
    def function(
        y_true: Any,
        y_score: Any,
        *,
        average: str | None = "binary",
        pos_label: Any = None,
        labels: Any = None,
        score_type: str | None = None,
        sample_weight: Any = None,
    ) -> float:
        plain = pos_label is None and labels is None and score_type is None and sample_weight is None
        if plain and name == "roc_auc" and average == "binary" and (auc := _plain_auc(y_true, y_score)) is not None:
            return auc
        metric = _averaged(name, average)
        _check_used(metric, average=average is not None or metric.without_positive is not None)
        # Two columns say which class each belongs to, so only a metric of the positive class needs one named.
        of_all_classes = not metric.without_positive and pos_label is None
        task = "multiclass" if of_all_classes and _has_columns(y_score) else None
        options = {"pos_label": pos_label, "labels": labels, "score_type": score_type, "sample_weight": sample_weight}
        scored = lone(assemble(y_true, None, y_score, task=task, **options))
        return _result(check_applies(metric, scored.data).value(scored), metric)

    return function


def _has_columns(y_score: Any) -> bool:
    if type(y_score) is np.ndarray:
        return y_score.ndim == 2 and int(y_score.shape[1]) > 1
    return not isinstance(y_score, Mapping) and number_table(y_score, Input("y_score"))[0].ndim == 2


def _plain_auc(y_true: Any, y_score: Any) -> float | None:
    """The common call, on NumPy zeros and ones, without the cost of general validation. None for any other."""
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


def _of_numbers(name: str) -> Callable[..., float]:
    def function(y_true: Any, y_pred: Any, *, sample_weight: Any = None, log_target: str | None = None) -> float:
        data = assemble(y_true, y_pred, task="regression", sample_weight=sample_weight, log_target=log_target)
        return _result(METRICS[name].value(lone(data)), METRICS[name])

    return function


def function_for(name: str) -> Callable[..., Any]:
    metric = find_metric(name)
    reads = metric.needs.reads
    build = _of_labels if reads == "labels" else _of_numbers if reads == "values" else _of_scores
    function = build(metric.name)
    function.__name__ = function.__qualname__ = metric.name
    function.__module__, function.__doc__ = "truescore.metrics", metric.doc
    return function


def fbeta(y_true: Any, y_pred: Any, *, beta: float, **options: Any) -> Any:
    """The F-score in which recall counts `beta` times as much as precision."""
    return function_for(f"f{beta:g}")(y_true, y_pred, **options)


def top_k_accuracy(y_true: Any, y_score: Any, *, k: int = 2, **options: Any) -> float:
    """The share of rows whose true class is among the `k` with the highest scores."""
    return float(function_for(f"top_{k}_accuracy")(y_true, y_score, **options))


def custom(
    function: Callable[..., float],
    *,
    needs: Reads,
    best: str,
    name: str | None = None,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> Metric:
    """Add a metric of your own. It gets intervals, comparisons and slices, by its name or as the result.

    `function(y_true, prediction, sample_weight)` returns a number. `needs` says what the prediction is: "labels",
    "scores", "probabilities" or "values". With scores or probabilities, `y_true` is 1 for the positive class and 0
    for the other, or with several classes the number of each row's column. `best` is "higher" or "lower".
    """
    check_choice("needs", needs, _CONSTANTS)
    check_choice("best", best, ("higher", "lower"))
    name = name or str(getattr(function, "__name__", "custom")).strip("<>")
    if name in METRICS and not isinstance(METRICS[name].needs, RowFunction):
        raise InputError(f"{name} is a built-in metric. Give yours another {arg('name')}.", argument="name")
    if not any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in signature(function).parameters.values()):
        raise InputError(f"{name} must take a sample_weight argument and use it: intervals come from reweighting rows.")
    facts = {"best": HIGHER if best == "higher" else LOWER, "bounds": bounds, "constant": _CONSTANTS[needs]}
    doc = function.__doc__ or f"A metric of your own, where {best} is better."
    return add(name, np.asarray, doc, title=name, needs=RowFunction(function, needs), **facts)
