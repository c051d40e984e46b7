"""How far below and above its prediction a row's true value tends to lie. Saved models name this module.

The scale is learned from residuals, and holds only trees, means over bands of the prediction, and frequent levels.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingRegressor

from truescore.data.arrays import Floats, Rows, Vector
from truescore.errors import InputError
from truescore.fitting.profile import as_numbers

# A booster on more columns finds mostly noise, so the scale of a wider table follows the prediction alone.
_MOST_COLUMNS = 200
_MOST_LEVELS = 30
# Rarer levels may be people's names, and stay out of the saved model.
_LEAST_ROWS_OF_A_LEVEL = 10
_ROWS_A_BAND = 80
_MOST_BANDS = 10
_LEAST_ROWS_OF_A_LEAF = 20
_MOST_LEAVES_IN_A_TABLE = 50
# The booster has this share in a size, and the bands' means have the rest.
_BOOSTER_SHARE = 0.7
# The errors on one side have this share in that side's scale. The rest is the steadier size of all errors.
_SIDE_SHARE = 0.6
# Errors are cut off at this quantile, so that one wild row does not widen the intervals of its neighbours.
_LARGEST_ERROR = 0.995
# No scale is less than this share of the mean error.
_LEAST_SCALE = 0.01


@dataclass(frozen=True)
class ScaleColumns:
    """The columns that a scale reads. A column of text has its frequent levels, and any other has None."""

    levels: Mapping[str, tuple[str, ...] | None]

    @staticmethod
    def of(columns: Mapping[str, Vector]) -> "ScaleColumns":
        """Choose the columns of numbers and dates, and the columns of text in which some level is frequent."""
        levels: dict[str, tuple[str, ...] | None] = {}
        for name, column in columns.items():
            if not isinstance(column, pl.Series):
                levels[name] = None
            elif frequent := _frequent_levels(column):
                levels[name] = frequent
        return ScaleColumns(levels if len(levels) <= _MOST_COLUMNS else {})

    def inputs(self, predictions: Floats, columns: Mapping[str, Vector]) -> Floats:
        """Return a matrix of the predictions and then the columns, with NaN for whatever is missing or unreadable."""
        if self.levels and not columns:
            raise InputError(
                "The intervals' width depends on the model's columns, which this input does not have. Give the same "
                "kind of table as in training.",
                argument="X",
            )
        inputs = np.full((len(predictions), 1 + len(self.levels)), np.nan)
        inputs[:, 0] = predictions
        for position, (name, levels) in enumerate(self.levels.items(), 1):
            column = columns.get(name)
            if isinstance(column, pl.Series) and levels:
                ranks = column.cast(pl.String).cast(pl.Enum(levels), strict=False).to_physical().fill_null(len(levels))
                inputs[:, position] = np.where(column.is_null().to_numpy(), np.nan, ranks.to_numpy())
            elif isinstance(column, np.ndarray) and not levels:
                inputs[:, position] = as_numbers(column)
        inputs[np.isinf(inputs)] = np.nan
        return inputs


def _frequent_levels(text: pl.Series) -> tuple[str, ...]:
    """Return the most frequent levels in order of frequency, with ties in alphabetical order."""
    counts = text.cast(pl.String).alias("level").drop_nulls().value_counts()
    frequent = counts.filter(pl.col("count") >= _LEAST_ROWS_OF_A_LEVEL)
    return tuple(frequent.sort(["count", "level"], descending=[True, False])["level"].head(_MOST_LEVELS))


def effective_rows(weights: Floats) -> float:
    """Return how many rows of equal weight these weighted rows are worth."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def prediction_bands(predictions: Floats, weights: Floats, rows: float) -> tuple[Floats, list[Rows]]:
    """Divide the predictions into bands of about equal weight, and return each band's median and its positions.

    `rows` is how many independent rows the predictions are worth. Equal predictions share a band.
    """
    count = int(np.clip(rows // _ROWS_A_BAND, 1, _MOST_BANDS))
    edges = np.quantile(predictions, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    band = np.searchsorted(edges, predictions)
    bands: list[Rows] = [np.flatnonzero(band == code) for code in np.unique(band)]
    return np.array([np.median(predictions[positions]) for positions in bands]), bands


@dataclass(frozen=True)
class _Size:
    """The expected value of a size that is never negative, by the prediction's band and by a small booster."""

    centres: Floats
    means: Floats
    booster: HistGradientBoostingRegressor | None

    @staticmethod
    def fit(inputs: Floats, sizes: Floats, weights: Floats) -> "_Size":
        """Learn the sizes. Too few rows for two leaves get no booster."""
        rows = effective_rows(weights)
        centres, bands = prediction_bands(inputs[:, 0], weights, rows)
        means = np.array([np.average(sizes[band], weights=weights[band]) for band in bands])
        if rows < 2 * _LEAST_ROWS_OF_A_LEAF or not sizes.any():
            return _Size(centres, means, None)
        booster = HistGradientBoostingRegressor(
            loss="poisson",
            learning_rate=0.15,
            max_iter=40,
            max_leaf_nodes=6,
            min_samples_leaf=round(len(sizes) * max(_LEAST_ROWS_OF_A_LEAF / rows, 1 / _MOST_LEAVES_IN_A_TABLE)),
            max_bins=32,
            early_stopping=False,
            random_state=0,
        )
        # The booster cannot bin a column that has no value at all.
        filled = np.where(np.isnan(inputs).all(axis=0), 0.0, inputs)
        booster.fit(filled, sizes, sample_weight=weights / weights.mean() if np.ptp(weights) else None)
        return _Size(centres, means, booster)

    def predict(self, inputs: Floats) -> Floats:
        by_band = np.interp(inputs[:, 0], self.centres, self.means)
        if self.booster is None:
            return np.asarray(by_band)
        return np.asarray(_BOOSTER_SHARE * self.booster.predict(inputs) + (1 - _BOOSTER_SHARE) * by_band)


@dataclass(frozen=True)
class ErrorScale:
    """The typical distance from a row's prediction to a true value below it, and to a true value above it."""

    # The sizes are multiples of this mean error, so that the target's units do not matter.
    unit: float
    overall: _Size
    # These are the sizes below and above. There are none where the rows are too few to tell the sides apart.
    sides: tuple[_Size, ...]

    @staticmethod
    def fit(inputs: Floats, residuals: Floats, weights: Floats) -> "ErrorScale":
        """Learn the scale from the truth minus the predictions. `inputs` come from `ScaleColumns.inputs`."""
        largest = np.quantile(np.abs(residuals), _LARGEST_ERROR) or np.inf
        errors = residuals.clip(-largest, largest)
        unit = float(np.average(np.abs(errors), weights=weights)) or 1.0
        errors /= unit
        signs = (-1, 1) if effective_rows(weights) >= _ROWS_A_BAND else ()
        # Half of the rows fall on each side, so twice the mean on one side is comparable with the overall mean.
        sides = tuple(_Size.fit(inputs, 2 * np.maximum(sign * errors, 0), weights) for sign in signs)
        return ErrorScale(unit, _Size.fit(inputs, np.abs(errors), weights), sides)

    def predict(self, inputs: Floats) -> Floats:
        """Return two positive columns: the scale below the prediction, and the scale above it."""
        overall = self.overall.predict(inputs)
        sides = [_SIDE_SHARE * side.predict(inputs) + (1 - _SIDE_SHARE) * overall for side in self.sides]
        return np.asarray(self.unit * np.maximum(np.column_stack(sides or [overall, overall]), _LEAST_SCALE))
