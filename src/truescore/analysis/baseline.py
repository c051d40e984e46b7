"""The baseline: the best constant prediction for each metric."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from truescore.data.arrays import Rows
from truescore.data.predictions import Output, Predictions
from truescore.data.units import Units
from truescore.engine.losses import weighted_median
from truescore.metrics.registry import Constant
from truescore.metrics.regression import symmetric_error

# The rows that a fold's models were fitted on, by the fold's code.
Training = Callable[[int], Predictions]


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
        case "log mean":
            return np.expm1(np.average(np.log1p(truth), weights=weights)) if truth.min() > -1 else 0.0
        case "relative":
            # Sorting values is several times faster than ordering rows, and orders the rows too if they weigh alike.
            truth = np.sort(truth) if weights is None else truth
            return weighted_median(truth, data.weighted(1 / np.abs(truth))) if truth.all() else 0.0
        case "symmetric":
            # No closed form: the loss is concave between true values, so the best constant is one of them.
            tried = np.unique(np.quantile(truth, np.linspace(0, 1, 41), method="nearest"))
            return min(tried, key=lambda value: data.weighted(symmetric_error(truth, value)).sum())


def other_folds(data: Predictions) -> Training:
    """Training parts as far as saved predictions show them: each row that the fold does not hold, once."""
    ids = np.arange(len(data)) if data.row_ids is None else data.row_ids.codes
    return partial(_outside_fold, data, ids, np.unique(ids, return_index=True)[1])


def _outside_fold(data: Predictions, ids: Rows, first: Rows, fold: int) -> Predictions:
    bare = replace(data, models={}, units=Units(len(data)), folds=None, row_ids=None)
    rest = first[~np.isin(ids[first], ids[data.fold_parts[fold][0]])]
    return bare.take(rest) if len(rest) else bare


def baseline_output(kind: Constant, data: Predictions, training: Training | None) -> Output:
    """Under cross-validation each fold's constant comes from its training part, as a model's fit does."""
    overall = constant_of(kind, training(0) if training and data.folds is None else data)
    said: Any = np.broadcast_to(overall, (len(data), *np.shape(overall)))
    if training is not None and data.folds is not None and kind not in ("flat", "positive", "negative"):
        said = said.copy()
        for fold, (rows, _) in data.fold_parts.items():
            said[rows] = constant_of(kind, training(fold))
    if data.task == "regression":
        return Output(values=said)
    if kind in ("shares", "flat"):
        return Output(scores=said, probabilities=said)
    return Output(labels=said)
