"""The test of a rule on rows that the search did not see."""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from scipy.special import stdtr

from truescore.analysis.weak_spots.signals import Signal
from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.clusters import MIN_CLUSTERS, Clusters
from truescore.data.memo import Memo
from truescore.data.predictions import Predictions

# A spot whose rows lie in fewer groups or blocks of time shows too little of how those differ.
_FEWEST_CLUSTERS = 5


@dataclass(frozen=True)
class Contrast:
    """A weighted mean or a difference of two, with its standard error and degrees of freedom."""

    value: float
    error: float
    dof: float

    def p_value(self, direction: int) -> float:
        """Return the one-sided p-value that the contrast does not lie in this direction from 0."""
        return float(stdtr(self.dof, -direction * self.value / self.error)) if self.error > 0 else 1.0


UNTESTABLE = Contrast(0.0, inf, 1.0)


class HeldOut(Memo):
    """Some of the rows, on which the mean of a signal in a spot can be tested."""

    def __init__(self, data: Predictions, rows: Rows) -> None:
        super().__init__()
        self.data = data
        self.rows = rows
        self.weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        self._counts = 1.0 if data.counts is None else data.counts[rows]
        self._factors = [clusters.take(rows) for clusters in data.factors]

    def p_value(self, signal: Signal, direction: int, inside: Mask, outside: Mask, inflation: float) -> float:
        """Return the one-sided p-value that a spot is no different, or 1 if the difference is too small to matter."""
        difference = self.contrast(signal, signal.values, inside, outside)
        contrasts = [difference] if signal.raw is None else [difference, self.contrast(signal, signal.raw, inside)]
        if min(direction * contrast.value for contrast in contrasts) < signal.least_effect:
            return 1.0
        # Where the other rows hold the largest losses, the spot's score may even be the better one.
        if signal.unclipped is not None and self.contrast(signal, signal.unclipped, inside, outside).value <= 0:
            return 1.0
        widened = (Contrast(part.value, part.error * sqrt(inflation), part.dof) for part in contrasts)
        return max(contrast.p_value(direction) for contrast in widened)

    def contrast(self, signal: Signal, values: Floats, inside: Mask, outside: Mask | None = None) -> Contrast:
        """Return the mean of the values inside a spot, less any mean `outside`.

        A small spot may lack the large values by chance, or hold values that vary more than others do. So its variance
        is the largest of the observed one and the one to expect with no spot, by rows and by each factor's clusters.
        """
        values = values[self.rows]
        shares = np.zeros(len(values))
        residuals = np.zeros(len(values))
        value = 0.0
        for sign, side in [(1, inside)] if outside is None else [(1, inside), (-1, outside)]:
            weights = self.weights * side
            if not (total := weights.sum()) > 0:
                return UNTESTABLE
            mean = float(np.einsum("i,i", weights, values) / total)
            value += sign * mean
            shares += sign / total * weights
            residuals += (values - mean) * side
        in_spot = np.maximum(shares, 0)
        dof = 1 / float(np.sum(in_spot**2 / self._counts)) - 1
        if dof + 1 < MIN_CLUSTERS:
            return UNTESTABLE
        null_errors = shares * self._null_deviations(signal)
        by_rows = float(np.sum(null_errors**2 / self._counts))
        variances = [by_rows, float(np.sum((shares * residuals) ** 2 / self._counts))]
        for index, clusters in enumerate(self._factors):
            count = 1 / _sum_of_squares(clusters, in_spot)
            if count < _FEWEST_CLUSTERS:
                return UNTESTABLE
            dof = min(dof, count - 1)
            together = self._correlation(signal, index)
            variances.append((1 - together) * by_rows + together * _sum_of_squares(clusters, null_errors))
            variances.append(_sum_of_squares(clusters, shares * residuals) * count / (count - 1))
        return Contrast(value, sqrt(max(variances)), dof)

    def _null_deviations(self, signal: Signal) -> Floats:
        """Return each row's standard deviation if there is no spot."""
        if np.ndim(signal.null_variance):
            return np.asarray(np.sqrt(np.asarray(signal.null_variance)[self.rows]))
        return np.asarray(np.sqrt(signal.null_variance))

    def _correlation(self, signal: Signal, index: int) -> float:
        """Return the correlation between the signal's values on two rows of one cluster of a factor."""

        def estimate() -> float:
            clusters = self._factors[index]
            values = signal.values[self.rows]
            centred = self.weights * (values - np.average(values, weights=self.weights))
            deviations = self.weights * self._null_deviations(signal)
            seen, most = (_sum_of_squares(clusters, part) - float(np.sum(part**2)) for part in (centred, deviations))
            return float(np.clip(seen / most, 0, 1)) if most > 0 else 0.0

        return self.once((signal, index), estimate)


def _sum_of_squares(clusters: Clusters, values: Floats) -> float:
    """Return the sum of the clusters' squared totals."""
    return float(clusters.per_copy(clusters.totals(values) ** 2).sum())
