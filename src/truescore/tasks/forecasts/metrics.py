"""Metrics of predicted quantiles. An output has a column for each of the task's levels, from the lowest up."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from truescore.data.arrays import Floats
from truescore.data.levels import DIGITS
from truescore.data.predictions import Predictions
from truescore.data.task import Constant
from truescore.engine.scored import RowValues, Scored
from truescore.formulas.metric import HIGHER, LOWER, Metric
from truescore.summaries.mean import Mean, Ratio, at_most_one, complement
from truescore.tasks.regression.relative import ALL_ZERO, share_metric, true_size


class _HasLevels(Protocol):
    """A task that has quantile levels. It stands for `Forecasts`, whose module imports this one."""

    @property
    def levels(self) -> tuple[float, ...]: ...


def levels_of(data: Predictions) -> tuple[float, ...]:
    """Return the levels of the predicted quantiles, from the lowest up."""
    return cast(_HasLevels, data.task).levels


def central_percents(levels: Sequence[float]) -> list[str]:
    """Return the central intervals that pairs of levels form, narrowest first, such as "80" for 0.1 and 0.9."""
    lows = (low for low in reversed(levels) if low < 0.5 and round(1 - low, DIGITS) in levels)
    return [f"{round(100 - 200 * low, DIGITS):g}" for low in lows]


def interval_ends(percent: str, scored: Scored) -> tuple[Floats, Floats]:
    """Return each row's lower and upper quantile for the central interval of this `percent`."""
    levels = levels_of(scored.data)
    tail = (1 - float(percent) / 100) / 2
    low, high = (scored.output["quantiles"][:, levels.index(round(level, DIGITS))] for level in (tail, 1 - tail))
    return low, high


def _truth_quantiles(data: Predictions) -> ArrayLike:
    """Return the weighted quantiles of the truth at the task's levels, which are the best constant forecast."""
    order = np.argsort(data.truth)
    shares = np.cumsum(data.weighted(np.ones(len(data)))[order]) / data.total
    return np.asarray(data.truth[order[np.searchsorted(shares, levels_of(data)).clip(max=len(data) - 1)]])


QUANTILES = Constant("quantiles", _truth_quantiles)


def pinball(scored: Scored) -> Floats:
    """Return each row's pinball loss, averaged over the quantile levels."""
    errors = scored.data.truth[:, None] - scored.output["quantiles"]
    levels = np.array(levels_of(scored.data))
    return np.asarray(np.maximum(levels * errors, (levels - 1) * errors).mean(axis=1))


def _is_outside(percent: str, scored: Scored) -> Floats:
    """Return 1 for each row whose truth is outside the central interval of this `percent`, and otherwise 0."""
    low, high = interval_ends(percent, scored)
    truth = scored.data.truth
    return np.asarray((truth < low) | (truth > high), float)


def _interval_score(percent: str, scored: Scored) -> Floats:
    """Return each row's interval score: the interval's width, plus a penalty for how far the truth is outside."""
    low, high = interval_ends(percent, scored)
    truth = scored.data.truth
    missed_by = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    return np.asarray(high - low + 2 / (1 - float(percent) / 100) * missed_by)


def _mean_loss_metric(name: str, title: str, explanation: str, of_rows: RowValues) -> Metric:
    """Define a metric of quantiles that is the mean of the loss `of_rows`, where lower is better."""
    return Metric(name, title, explanation, Mean(of_rows, "quantiles"), np.asarray, LOWER, (0, np.inf), QUANTILES)


pinball_loss = _mean_loss_metric(
    "pinball_loss",
    "Pinball loss",
    "The average error of the predicted quantiles, in the target's units, with each miss weighted by its quantile "
    "level.",
    pinball,
)
weighted_pinball_loss = share_metric(
    "weighted_pinball_loss",
    "Weighted pinball loss",
    "Pinball loss (the error of the predicted quantiles) as a share of the total of the true values.",
    Ratio(pinball, "quantiles", size=true_size),
    QUANTILES,
    ALL_ZERO,
)


@cache
def coverage(percent: str) -> Metric:
    """Return the metric for the share of true values within the central interval of this `percent`."""
    explanation = f"The share of true values inside the {percent}% prediction interval, which should be {percent}%."
    summary = Mean(partial(_is_outside, percent), "quantiles", worst=at_most_one)
    title = f"Coverage of {percent}%"
    return Metric(
        f"coverage_{percent}",
        title,
        explanation,
        summary,
        complement,
        HIGHER,
        (0, 1),
        QUANTILES,
        target=float(percent) / 100,
    )


@cache
def interval_score(percent: str) -> Metric:
    """Return the metric for the mean interval score of the central interval of this `percent`."""
    explanation = (
        f"The width of the {percent}% prediction interval, plus a penalty for true values that fall outside the "
        "interval."
    )
    return _mean_loss_metric(
        f"interval_score_{percent}", f"Interval score of {percent}%", explanation, partial(_interval_score, percent)
    )
