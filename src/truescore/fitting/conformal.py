"""Prediction intervals: a scale of the errors, stretched until it covers its level. Saved models name this module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from truescore.data.arrays import Codes, Floats, Vector, take
from truescore.data.clusters import Clusters
from truescore.engine.threads import spans
from truescore.fitting.error_scale import ErrorScale, ScaleColumns, effective_rows, prediction_bands
from truescore.fitting.native_threads import one_thread, one_thread_if_small

# The two sides are stretched apart once this many independent rows are expected beyond each bound.
_LEAST_ROWS_IN_A_TAIL = 5
# A band's quantile is noisy, so its stretch is raised to this power, which moves it towards that of all rows.
_TRUST_IN_A_BAND = 0.7
# No side or band is stretched by less than this share of the stretch of all rows.
_LEAST_STRETCH = 0.25
# New rows are scaled in chunks of about this many cells, which bounds the memory.
_CELLS_A_CHUNK = 2_000_000
# This share of the rows counts as the latest, if at least `_LEAST_ROWS_IN_A_TAIL` misses are expected there.
_LATEST_SHARE = 0.2
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Residuals:
    """One out-of-fold prediction and residual for each row, with the row's columns, weight and part."""

    predictions: Floats
    # This is the truth minus the prediction.
    values: Floats
    columns: Mapping[str, Vector]
    weights: Floats
    # The scale of each part's rows is fitted on the other parts.
    parts: Codes
    # Rows of one group, or of one block of time, may err together.
    factors: Sequence[Clusters]
    # This is each row's rank in time, where the rows have times.
    time: Codes | None


@dataclass(frozen=True)
class Stretch:
    """The multiples of a scale that cover the level: a factor for each side, times a factor by the prediction."""

    sides: Floats
    centres: Floats
    by_band: Floats

    def reaches(self, predictions: Floats, scales: Floats) -> Floats:
        """Return two columns: how far each interval reaches below its prediction, and how far above."""
        return np.asarray(scales * self.sides * np.interp(predictions, self.centres, self.by_band)[:, None])


@dataclass(frozen=True)
class PredictionIntervals:
    """What a final model needs to put an interval around each prediction."""

    level: float
    columns: ScaleColumns
    scale: ErrorScale
    stretch: Stretch
    # No true value in training was negative.
    is_never_negative: bool

    def bounds(self, predictions: Floats, columns: Mapping[str, Vector]) -> Floats:
        """Return each row's lower and upper bound, which are NaN where the prediction is."""
        bounds = np.empty((len(predictions), 2))
        for span in spans(len(predictions), _CELLS_A_CHUNK // (1 + len(self.columns.levels))):
            rows = np.arange(span.start, span.stop)
            chunk = {name: take(column, rows) for name, column in columns.items()}
            inputs = self.columns.inputs(predictions[span], chunk)
            with one_thread_if_small(inputs):
                scales = self.scale.predict(inputs)
            bounds[span] = self.bounds_at(predictions[span], scales)
        return bounds

    def bounds_at(self, predictions: Floats, scales: Floats) -> Floats:
        """Return the bounds of rows that have these scales. An interval always holds its prediction."""
        bounds = predictions[:, None] + self.stretch.reaches(predictions, scales) * [-1, 1]
        if self.is_never_negative:
            bounds[:, 0] = np.maximum(bounds[:, 0], np.minimum(predictions, 0))
        return np.asarray(bounds)


@dataclass(frozen=True)
class FittedIntervals:
    """Prediction intervals, with what their residuals say about them."""

    intervals: PredictionIntervals
    # These are the widths of the residuals' rows, each under a scale that was fitted without that row.
    widths: Floats
    # The coverage rests on this many independent rows.
    independent_rows: float


def fit_intervals(residuals: Residuals, level: float, is_never_negative: bool) -> FittedIntervals:
    """Fit the scale, and stretch it so that `level` of the rows are covered under scales that never saw them."""
    columns = ScaleColumns.of(residuals.columns)
    inputs = columns.inputs(residuals.predictions, residuals.columns)
    scales = np.empty((len(inputs), 2))
    # Threads only slow down boosters this small.
    with one_thread():
        for part in np.unique(residuals.parts):
            others = residuals.parts != part
            without = ErrorScale.fit(inputs[others], residuals.values[others], residuals.weights[others])
            scales[~others] = without.predict(inputs[~others])
        scale = ErrorScale.fit(inputs, residuals.values, residuals.weights)
    rows = _independent_rows(residuals, _scores(residuals, scales), level)
    intervals = PredictionIntervals(level, columns, scale, _stretch(residuals, scales, level, rows), is_never_negative)
    return FittedIntervals(intervals, np.ptp(intervals.bounds_at(residuals.predictions, scales), axis=1), rows)


def _scores(residuals: Residuals, reaches: Floats) -> Floats:
    """Return each residual as a multiple of the reach on its side."""
    return np.asarray(np.maximum(-residuals.values / reaches[:, 0], residuals.values / reaches[:, 1]))


def _quantile(values: Floats, weights: Floats, level: float, rows: float = np.inf) -> float:
    """Return the conformal quantile of values that are worth so many independent rows.

    For n equal weights that is the ⌈level · (n + 1)⌉-th smallest value, since a new row is one more.
    """
    share = min(level * (1 + 1 / rows) - _ROUNDING, 1.0)
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def _independent_rows(residuals: Residuals, scores: Floats, level: float) -> float:
    """Return how many independent rows of equal weight would show the coverage as precisely as these rows do."""
    shares = residuals.weights / residuals.weights.sum()
    is_covered = scores <= _quantile(scores, shares, level)
    deviations = shares * (is_covered - shares[is_covered].sum())
    inflation = 1.0
    for clusters in residuals.factors:
        if clusters.count > 1 and not is_covered.all():
            variance = (clusters.totals(deviations) ** 2).sum() * clusters.count / (clusters.count - 1)
            inflation = max(inflation, float(variance / (deviations**2).sum()))
    return effective_rows(shares) / inflation


def _stretch(residuals: Residuals, scales: Floats, level: float, rows: float) -> Stretch:
    """Balance the misses between the sides, then between the bands of the prediction, and then cover the level."""
    weights = residuals.weights
    predictions = residuals.predictions
    overall = _quantile(_scores(residuals, scales), weights, level, rows)
    centres, bands = prediction_bands(predictions, weights, rows)
    if not overall:
        return Stretch(np.zeros(2), centres, np.ones(len(bands)))
    sides = np.full(2, overall)
    if rows * (1 - level) / 2 >= _LEAST_ROWS_IN_A_TAIL:
        signed = residuals.values[:, None] * [-1, 1] / scales
        tails = [_quantile(side, weights, (1 + level) / 2, rows) for side in signed.T]
        sides = np.maximum(tails, _LEAST_STRETCH * overall)
    scores = _scores(residuals, scales * sides)
    by_band = np.array([_quantile(scores[band], weights[band], level, rows / len(bands)) for band in bands])
    balanced = Stretch(sides, centres, np.maximum(by_band, _LEAST_STRETCH) ** _TRUST_IN_A_BAND)
    scores = _scores(residuals, balanced.reaches(predictions, scales))
    multiple = _quantile(scores, weights, level, rows)
    if residuals.time is not None and effective_rows(weights) * _LATEST_SHARE * (1 - level) >= _LEAST_ROWS_IN_A_TAIL:
        # Errors may grow with time, and new rows resemble the latest rows most.
        is_latest = residuals.time >= np.quantile(residuals.time, 1 - _LATEST_SHARE)
        multiple = max(multiple, _quantile(scores[is_latest], weights[is_latest], level))
    return replace(balanced, sides=sides * multiple)
