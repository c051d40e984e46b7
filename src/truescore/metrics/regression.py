"""Metrics of predicted numbers."""

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.losses import MeanLoss, MedianLoss
from truescore.engine.scored import Scored
from truescore.metrics.registry import HIGHER, LOWER, metric

_ERROR = {"best": LOWER, "bounds": (0, np.inf)}
_BELOW_LOG = "a value is at or below −1, where the logarithm ends"


def _absolute(scored: Scored) -> Floats:
    error: Floats = scored.data.truth - scored.read("values")
    return np.abs(error, out=error)


def _squared(scored: Scored) -> Floats:
    error: Floats = scored.data.truth - scored.read("values")
    return np.square(error, out=error)


def _deviation(scored: Scored) -> Floats:
    # Shifted first, so that a constant target deviates by exactly 0 and a large one keeps its digits.
    shifted: Floats = scored.data.truth - scored.data.truth[0]
    shifted -= scored.data.weighted(shifted).sum() / scored.data.total
    return np.square(shifted, out=shifted)


def _relative(scored: Scored) -> Floats:
    return np.asarray(_absolute(scored) / np.abs(scored.data.truth))


def symmetric_error(truth: Floats, values: Floats | float) -> Floats:
    size = np.abs(truth) + np.abs(values)
    return np.asarray(np.abs(truth - values) / np.where(size > 0, size, 1))


def _squared_log(scored: Scored) -> Floats:
    return np.asarray((np.log1p(scored.data.truth) - np.log1p(scored.read("values"))) ** 2)


SQUARED, RELATIVE = MeanLoss(_squared, "values"), MeanLoss(_relative, "values")
_SQUARED_LOG = MeanLoss(_squared_log, "values")
_SYMMETRIC = MeanLoss(lambda scored: symmetric_error(scored.data.truth, scored.read("values")), "values")


@metric(title="RMSE", needs=SQUARED, constant="mean", **_ERROR)
def rmse(mean: Floats) -> Floats:
    """The typical size of an error, in the target's units, with large errors counting extra.

    Formula: √mean((y − p)²).

    Use: where one large error is worse than several small ones.

    Misleads: with outliers, since a few rows then decide it.
    """
    return np.sqrt(mean)


@metric(title="MSE", needs=SQUARED, constant="mean", **_ERROR)
def mse(mean: Floats) -> Floats:
    """The average squared error.

    Formula: mean((y − p)²).

    Use: to match the loss that most regressors are trained on.

    Misleads: by its squared units, and with outliers.
    """
    return mean


@metric(
    title="R²",
    needs=MeanLoss(_squared, "values", size=_deviation),
    best=HIGHER,
    bounds=(-np.inf, 1),
    constant="mean",
    undefined="the truth is constant",
)
def r2(unexplained: Floats) -> Floats:
    """The share of the target's variation that the model explains: 1 is perfect, 0 is the average.

    Formula: 1 − Σ(y − p)² / Σ(y − ȳ)².

    Use: as a score without units.

    Misleads: across data sets, since the same errors score higher where the target varies more.
    """
    return 1 - unexplained


@metric(title="MAE", needs=MeanLoss(_absolute, "values"), constant="median", **_ERROR)
def mae(mean: Floats) -> Floats:
    """The average size of an error, in the target's units.

    Formula: mean(|y − p|).

    Use: where cost grows in step with the error.

    Misleads: where rare large errors matter most.
    """
    return mean


@metric(title="Median absolute error", needs=MedianLoss(_absolute, "values"), constant="densest half", **_ERROR)
def median_absolute_error(median: Floats) -> Floats:
    """Half of all errors are smaller than this.

    Formula: median(|y − p|).

    Use: where the truth holds outliers that no model could predict.

    Misleads: by ignoring how bad the worse half is.
    """
    return median


@metric(title="MAPE", needs=RELATIVE, constant="relative", undefined="a true value is zero", **_ERROR)
def mape(mean: Floats) -> Floats:
    """The average error as a share of the true value: 0.1 means 10% off.

    Formula: mean(|y − p| / |y|).

    Use: for positive targets that span several scales.

    Misleads: with true values near zero; and it favours predictions that are too low.
    """
    return mean


@metric(title="SMAPE", needs=_SYMMETRIC, best=LOWER, bounds=(0, 1), constant="symmetric")
def smape(mean: Floats) -> Floats:
    """The average error as a share of truth and prediction together, from 0 to 1.

    Formula: mean(|y − p| / (|y| + |p|)), where a row with both zero counts 0.

    Use: in place of MAPE where true values can be zero.

    Misleads: by punishing a prediction that is too low more than one as far too high.
    """
    return mean


@metric(title="MSLE", needs=_SQUARED_LOG, constant="log mean", undefined=_BELOW_LOG, **_ERROR)
def msle(mean: Floats) -> Floats:
    """The average squared error on a logarithmic scale.

    Formula: mean((ln(1 + y) − ln(1 + p))²).

    Use: for counts and prices, where ratios matter.

    Misleads: by punishing a prediction that is too low more than one as far too high.
    """
    return mean


@metric(title="RMSLE", needs=_SQUARED_LOG, constant="log mean", undefined=_BELOW_LOG, **_ERROR)
def rmsle(mean: Floats) -> Floats:
    """The typical error as a ratio: 0.1 means roughly 10% off.

    Formula: √mean((ln(1 + y) − ln(1 + p))²).

    Use: for counts and prices, where ratios matter.

    Misleads: by punishing a prediction that is too low more than one as far too high.
    """
    return np.sqrt(mean)
