"""Errors as a share of something, so that series of any size can be compared."""

from dataclasses import dataclass, replace

import numpy as np

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.data.task import Constant
from truescore.engine.scored import Scored
from truescore.errors import InputError, arg
from truescore.formulas.constants import MEDIAN
from truescore.formulas.metric import LOWER, Metric
from truescore.formulas.registry import METRICS
from truescore.formulas.regression import absolute_error
from truescore.summaries.mean import Ratio, Summed

IN_THE_TARGETS_UNITS = ("rmse", "mse", "mae", "median_absolute_error")
MASE_NAMES = ("mase", "mean_absolute_scaled_error")


def true_size(scored: Scored) -> Floats:
    """Return the absolute value of each row's truth."""
    return np.abs(scored.data.truth)


def _has_baseline_values(data: Predictions) -> bool:
    """Say whether the data comes with a baseline that predicts a number for each row."""
    return data.baseline is not None and "values" in data.baseline


def _baseline_error(scored: Scored) -> Floats:
    """Return the absolute error of the given baseline in each row."""
    assert scored.data.baseline is not None
    return np.asarray(np.abs(scored.data.truth - scored.data.baseline["values"]))


def _distance_from(value: float, scored: Scored) -> Floats:
    """Return each row's absolute error if the constant `value` were predicted."""
    return np.asarray(np.abs(scored.data.truth - value))


@dataclass(frozen=True, kw_only=True)
class _OverTheBaseline(Ratio):
    """A model's total error over the baseline's. Where no baseline is given, the median stands in."""

    def _sizes(self, scored: Scored) -> Summed:
        """Return the summary of the denominator: the absolute errors of the given baseline, or of the median."""
        if _has_baseline_values(scored.data):
            return super()._sizes(scored)
        return scored.once(_distance_from, lambda: Summed(Call(_distance_from, MEDIAN.of(scored.data))))


def scale_free_error(data: Predictions) -> str:
    """Name the error metric that suits series of any size: relative MAE with a baseline, or else WAPE."""
    return relative_mae.name if _has_baseline_values(data) else wape.name


def with_an_interval(data: Predictions, metric: str) -> str:
    """Return the metric, or RMSE in place of R², which seldom has an interval in time order."""
    return "rmse" if metric == "r2" and data.distinct_times else metric


def share_metric(name: str, title: str, explanation: str, summary: Ratio, baseline: Constant, undefined: str) -> Metric:
    """Define a metric that is a ratio of two sums, from 0 up, where lower is better.

    `undefined` says when it has no value.
    """
    return Metric(name, title, explanation, summary, np.asarray, LOWER, (0, np.inf), baseline, undefined)


ALL_ZERO = "every true value is zero"
wape = share_metric(
    "wape",
    "WAPE",
    "The total absolute error as a share of the total of the true values: 0.1 means 10% off.",
    Ratio(absolute_error, "values", size=true_size),
    MEDIAN,
    ALL_ZERO,
)
relative_mae = share_metric(
    "relative_mae",
    "Relative MAE",
    "The model's mean absolute error divided by the baseline's: below 1 beats the baseline.",
    _OverTheBaseline(absolute_error, "values", size=_baseline_error),
    replace(MEDIAN, is_fitted=False),
    "the baseline makes no error",
)
SCALE_FREE = {metric.name: metric for metric in (wape, relative_mae)}


def scale_free_metric(name: str) -> Metric | None:
    """Return WAPE or relative MAE by name, or None for any other name. MASE is refused, with what to use."""
    if name in MASE_NAMES and name not in METRICS:
        raise InputError(
            "MASE is scaled by errors on the training rows, which predictions do not hold. Use relative_mae instead, "
            f"with a naive forecast as {arg('baseline')}. That metric is scaled by the naive forecast's errors on the "
            f"test rows. For MASE, cross-validate the model as a back-test, with {arg('horizon')}.",
            argument="metrics",
        )
    return SCALE_FREE.get(name)
