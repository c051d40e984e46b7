"""Errors as a share of something, so that series of any size can be compared."""

from dataclasses import replace

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.kind import Constant
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.formulas.constants import MEDIAN
from truescore.formulas.metric import LOWER, Metric
from truescore.formulas.regression import absolute_error
from truescore.summaries.mean import Ratio

IN_THE_TARGETS_UNITS = ("rmse", "mse", "mae", "median_absolute_error")


def true_size(scored: Scored) -> Floats:
    return np.abs(scored.data.truth)


def _has_baseline_values(data: Predictions) -> bool:
    return data.baseline is not None and "values" in data.baseline


def _baseline_error(scored: Scored) -> Floats:
    data = scored.data
    values = data.baseline["values"] if data.baseline and _has_baseline_values(data) else MEDIAN.of(data)
    return np.asarray(np.abs(data.truth - values))


def scale_free_error(data: Predictions) -> str:
    return relative_mae.name if _has_baseline_values(data) else wape.name


def share_metric(name: str, title: str, explanation: str, summary: Ratio, baseline: Constant, undefined: str) -> Metric:
    return Metric(name, title, explanation, summary, np.asarray, LOWER, (0, np.inf), baseline, undefined)


ALL_ZERO = "every true value is zero"
wape = share_metric(
    "wape",
    "WAPE",
    "All errors together, as a share of all true values together.",
    Ratio(absolute_error, "values", size=true_size),
    MEDIAN,
    ALL_ZERO,
)
relative_mae = share_metric(
    "relative_mae",
    "Relative MAE",
    "MAE over the baseline's. Below 1 beats it.",
    Ratio(absolute_error, "values", size=_baseline_error),
    replace(MEDIAN, is_fitted=False),
    "the baseline makes no error",
)
SCALE_FREE = {metric.name: metric for metric in (wape, relative_mae)}
