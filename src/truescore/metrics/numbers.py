"""Metrics of predicted numbers."""

from __future__ import annotations

from truescore.api.types import Column, LogTarget
from truescore.metrics.computing import of_numbers


def rmse(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, log_target: LogTarget | None = None
) -> float:
    """The typical size of an error, in the target's units, with large errors counting extra.

    Formula: √mean((y − p)²).

    Use: where one large error is worse than several small ones.

    Misleads: with outliers, since a few rows then decide it.

    Args:
        y_true: The true numbers.
        y_pred: The predicted numbers.
        sample_weight: Each row's importance.
        log_target: A logarithm to undo on both before scoring.

    Example:
        >>> round(rmse([1.0, 2.0, 4.0], [1.5, 2.0, 3.0]), 3)
        0.645
    """
    return of_numbers("rmse", y_true, y_pred, sample_weight, log_target)


def mse(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, log_target: LogTarget | None = None
) -> float:
    """The average squared error.

    Formula: mean((y − p)²).

    Use: to match the loss that most regressors are trained on.

    Misleads: by its squared units, and with outliers.

    Args:
        y_true: The true numbers.
        y_pred: The predicted numbers.
        sample_weight: Each row's importance.
        log_target: A logarithm to undo on both before scoring.

    Example:
        >>> round(mse([1.0, 2.0, 4.0], [1.5, 2.0, 3.0]), 3)
        0.417
    """
    return of_numbers("mse", y_true, y_pred, sample_weight, log_target)


def r2(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, log_target: LogTarget | None = None
) -> float:
    """The share of the target's variation that the model explains: 1 is perfect, 0 is the average.

    Formula: 1 − Σ(y − p)² / Σ(y − ȳ)².

    Use: as a score without units.

    Misleads: across data sets, since the same errors score higher where the target varies more.

    Args:
        y_true: The true numbers.
        y_pred: The predicted numbers.
        sample_weight: Each row's importance.
        log_target: A logarithm to undo on both before scoring.

    Example:
        >>> round(r2([1.0, 2.0, 4.0], [1.5, 2.0, 3.0]), 3)
        0.732
    """
    return of_numbers("r2", y_true, y_pred, sample_weight, log_target)


def mae(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, log_target: LogTarget | None = None
) -> float:
    """The average size of an error, in the target's units.

    Formula: mean(|y − p|).

    Use: where cost grows in step with the error.

    Misleads: where rare large errors matter most.

    Args:
        y_true: The true numbers.
        y_pred: The predicted numbers.
        sample_weight: Each row's importance.
        log_target: A logarithm to undo on both before scoring.

    Example:
        >>> mae([1.0, 2.0, 4.0], [1.5, 2.0, 3.0])
        0.5
    """
    return of_numbers("mae", y_true, y_pred, sample_weight, log_target)


def median_absolute_error(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, log_target: LogTarget | None = None
) -> float:
    """Half of all errors are smaller than this.

    Formula: median(|y − p|).

    Use: where the truth holds outliers that no model could predict.

    Misleads: by ignoring how bad the worse half is.

    Args:
        y_true: The true numbers.
        y_pred: The predicted numbers.
        sample_weight: Each row's importance.
        log_target: A logarithm to undo on both before scoring.

    Example:
        >>> median_absolute_error([1.0, 2.0, 4.0], [1.5, 2.0, 3.0])
        0.5
    """
    return of_numbers("median_absolute_error", y_true, y_pred, sample_weight, log_target)


def mape(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, log_target: LogTarget | None = None
) -> float:
    """The average error as a share of the true value: 0.1 means 10% off.

    Formula: mean(|y − p| / |y|).

    Use: for positive targets that span several scales.

    Misleads: with true values near zero; and it favours predictions that are too low.

    Args:
        y_true: The true numbers.
        y_pred: The predicted numbers.
        sample_weight: Each row's importance.
        log_target: A logarithm to undo on both before scoring.

    Example:
        >>> mape([1.0, 2.0, 4.0], [1.5, 2.0, 3.0])
        0.25
    """
    return of_numbers("mape", y_true, y_pred, sample_weight, log_target)


def smape(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, log_target: LogTarget | None = None
) -> float:
    """The average error as a share of truth and prediction together, from 0 to 1.

    Formula: mean(|y − p| / (|y| + |p|)), where a row with both zero counts 0.

    Use: in place of MAPE where true values can be zero.

    Misleads: by punishing a prediction that is too low more than one as far too high.

    Args:
        y_true: The true numbers.
        y_pred: The predicted numbers.
        sample_weight: Each row's importance.
        log_target: A logarithm to undo on both before scoring.

    Example:
        >>> round(smape([1.0, 2.0, 4.0], [1.5, 2.0, 3.0]), 3)
        0.114
    """
    return of_numbers("smape", y_true, y_pred, sample_weight, log_target)


def msle(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, log_target: LogTarget | None = None
) -> float:
    """The average squared error on a logarithmic scale.

    Formula: mean((ln(1 + y) − ln(1 + p))²).

    Use: for counts and prices, where ratios matter.

    Misleads: by punishing a prediction that is too low more than one as far too high.

    Args:
        y_true: The true numbers.
        y_pred: The predicted numbers.
        sample_weight: Each row's importance.
        log_target: A logarithm to undo on both before scoring.

    Example:
        >>> round(msle([1.0, 2.0, 4.0], [1.5, 2.0, 3.0]), 3)
        0.033
    """
    return of_numbers("msle", y_true, y_pred, sample_weight, log_target)


def rmsle(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, log_target: LogTarget | None = None
) -> float:
    """The typical error as a ratio: 0.1 means roughly 10% off.

    Formula: √mean((ln(1 + y) − ln(1 + p))²).

    Use: for counts and prices, where ratios matter.

    Misleads: by punishing a prediction that is too low more than one as far too high.

    Args:
        y_true: The true numbers.
        y_pred: The predicted numbers.
        sample_weight: Each row's importance.
        log_target: A logarithm to undo on both before scoring.

    Example:
        >>> round(rmsle([1.0, 2.0, 4.0], [1.5, 2.0, 3.0]), 3)
        0.182
    """
    return of_numbers("rmsle", y_true, y_pred, sample_weight, log_target)
