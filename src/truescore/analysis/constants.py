"""The constant prediction of each kind that suits some rows best."""

from collections.abc import Callable
from typing import Any

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Output, Predictions, Reads
from truescore.engine.losses import weighted_median
from truescore.metrics.registry import Constant
from truescore.metrics.regression import symmetric_error

# Where no formula gives the best constant, this many are tried across its range.
_TRIED = 41
# Beyond this many classes, their probabilities are too many to search.
_MOST_SEARCHED_CLASSES = 10
_MOST_SEARCH_STEPS = 300


def constant_of(kind: Constant, data: Predictions) -> Any:
    truth, weights = data.truth, data.weights
    match kind:
        case "majority":
            return np.int32((data.class_totals / data.total).round(12).argmax())
        case "positive" | "negative":
            return np.int32((data.positive == 1) == (kind == "positive"))
        case "shares" | "flat":
            shares = data.class_totals / data.total
            return shares if data.positive is None else shares[data.positive]
        case "mean":
            return np.average(truth, weights=weights)
        case "median":
            return weighted_median(truth, weights)
        case "densest half":
            return _middle_of_densest_half(truth, data.weighted(np.ones(len(truth))))
        case "log mean":
            return np.expm1(np.average(np.log1p(truth), weights=weights)) if truth.min() > -1 else 0.0
        case "relative":
            # Sorting values is several times faster than ordering rows, and orders the rows too if they weigh alike.
            truth = np.sort(truth) if weights is None else truth
            return weighted_median(truth, data.weighted(1 / np.abs(truth))) if truth.all() else 0.0
        case "symmetric":
            # No closed form: the loss is concave between true values, so the best constant is one of them.
            return min(_quantiles(truth), key=lambda value: data.weighted(symmetric_error(truth, value)).sum())


def _quantiles(truth: Floats) -> Floats:
    return np.unique(np.quantile(truth, np.linspace(0, 1, _TRIED), method="nearest"))


def _middle_of_densest_half(truth: Floats, weights: Floats) -> float:
    """The middle of the shortest range that holds over half of the weight has the least median error."""
    order = np.argsort(truth)
    values, through = truth[order], np.cumsum(weights[order])
    ends = np.searchsorted(through, through - weights[order] + through[-1] / 2 * (1 + 1e-12))
    starts = np.flatnonzero(ends < len(values))
    start = starts[np.argmin(values[ends[starts]] - values[starts])]
    return float(values[start] + values[ends[start]]) / 2


def output_saying(said: Any, reads: Reads) -> Output:
    """`said` has one prediction per row."""
    if reads == "values":
        return Output(values=said)
    return Output(labels=said) if reads == "labels" else Output(scores=said, probabilities=said)


def searched_constant(merit: Callable[[Any], float], data: Predictions, reads: Reads) -> Any:
    """For a metric of the user's, of which nothing is known: the constant with the highest merit."""
    if reads == "labels":
        return max(map(np.int32, np.argsort(-data.class_totals, kind="stable")), key=merit)
    if reads == "values":
        spread = float(np.ptp(data.truth)) or 1.0
        beyond = [data.truth.min() - spread, data.truth.max() + spread]
        return _best_number(merit, [constant_of("mean", data), *_quantiles(data.truth), 0.0, *beyond])
    shares = constant_of("shares", data)
    if data.positive is not None:
        return _best_number(merit, [shares, *np.linspace(0, 1, _TRIED)])
    return _best_probabilities(merit, shares)


def _best_number(merit: Callable[[Any], float], tried: list[float]) -> float:
    from scipy.optimize import minimize_scalar

    best, ordered = max(tried, key=merit), np.unique(tried)
    at = int(np.searchsorted(ordered, best))
    low, high = ordered[max(at - 1, 0)], ordered[min(at + 1, len(ordered) - 1)]
    tolerance = {"xatol": 1e-9 * (high - low)}
    refined = minimize_scalar(lambda value: -merit(value), bounds=(low, high), method="bounded", options=tolerance).x
    return float(max(best, refined, key=merit))


def _best_probabilities(merit: Callable[[Any], float], shares: Floats) -> Floats:
    from scipy.optimize import minimize
    from scipy.special import softmax

    size = len(shares)
    certain = [(np.arange(size) == label).astype(float) for label in np.argsort(-shares)[:_MOST_SEARCHED_CLASSES]]
    tried = [shares, np.full(size, 1 / size), *certain]
    if size <= _MOST_SEARCHED_CLASSES:
        start, steps = np.log(shares + 1e-9), {"maxfev": _MOST_SEARCH_STEPS}
        tried.append(softmax(minimize(lambda logits: -merit(softmax(logits)), start, method="Powell", options=steps).x))
    return max(tried, key=merit)
