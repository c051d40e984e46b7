"""The baseline: the best constant prediction for each metric."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from truescore.analysis.constants import constant_of, output_saying, searched_constant
from truescore.analysis.training import Training
from truescore.data.predictions import Predictions, Reads
from truescore.engine.losses import RowFunction
from truescore.engine.scored import Memo, Scored
from truescore.inference.folds import reported_value
from truescore.metrics.registry import Constant, Metric

# Besides the rarest. Under folds any class can come out best, but only a common one is likely to.
_COMMONEST_CLASSES_TRIED = 5
# Under random folds, fitting the constant costs 2 to 3 / rows of its loss. This much is no longer chance.
_COST_OF_BIASED_FOLDS = 20
# The merit of a constant that has no score. It is finite, so that a search can step away from it.
_UNDEFINED = -1e100


@dataclass(eq=False)
class Baselines(Memo):
    """Under cross-validation each fold's constant comes from its training part, as a model's fit does.

    Holding rows out can tilt the rest against them: with one row left out of equal classes, its class is always the
    rarest. One constant for all folds then takes its place, so that no constant beats the baseline.
    """

    data: Predictions
    training: Training | None = None

    def of(self, metric: Metric) -> Scored:
        return self.once(metric, lambda: self._choose(metric))

    def _choose(self, metric: Metric) -> Scored:
        reads = metric.needs.reads
        if isinstance(metric.needs, RowFunction):
            return self._fixed(searched_constant(lambda said: self._trial(metric, said), self.data, reads), reads)
        fitted = self._fitted(metric.constant, reads)
        if metric.gameable:
            return fitted
        if reads == "labels":
            commonest = np.argsort(-self.data.class_totals, kind="stable").astype(np.int32)
            tried = [*commonest[:_COMMONEST_CLASSES_TRIED], commonest[np.count_nonzero(self.data.class_totals) - 1]]
            rivals = [self._fixed(label, reads) for label in tried]
            return max([fitted, *rivals], key=lambda scored: round(_merit(metric, scored), 12))
        if self.training is None or not self.training.is_mutual:
            return fitted
        overall = self._fixed(constant_of(metric.constant, self.data), reads)
        return overall if self._is_tilted(metric, fitted, overall) else fitted

    def _is_tilted(self, metric: Metric, fitted: Scored, overall: Scored) -> bool:
        cost = _merit(metric, overall) - _merit(metric, fitted)
        if len(self.data.fold_parts) >= self.data.units.size:
            return cost > 0
        perfect = metric.bounds[metric.best > 0] * metric.best
        return cost > (perfect - _merit(metric, overall)) * _COST_OF_BIASED_FOLDS / self.data.rows

    def _fitted(self, kind: Constant, reads: Reads) -> Scored:
        def make() -> Scored:
            by_row = self.training and self.training.predictions(kind, self.data)
            if by_row is None:
                return self._fixed(constant_of(kind, self.data), reads)
            return Scored(self.data, output_saying(by_row, reads))

        return self.once(kind, make)

    def _fixed(self, said: Any, reads: Reads) -> Scored:
        """Metrics with the same constant share its summaries."""
        return self.once((reads == "labels", np.asarray(said).tobytes()), lambda: self._saying(said, reads))

    def _saying(self, said: Any, reads: Reads) -> Scored:
        return Scored(self.data, output_saying(np.broadcast_to(said, (len(self.data), *np.shape(said))), reads))

    def _trial(self, metric: Metric, said: Any) -> float:
        # A function of the user's may refuse a constant, such as a negative one for a deviance.
        with suppress(ValueError, ArithmeticError), np.errstate(all="ignore"):
            return _merit(metric, self._saying(said, metric.needs.reads))
        return _UNDEFINED


def _merit(metric: Metric, scored: Scored) -> float:
    """Higher is better."""
    value = reported_value(metric, scored)[0]
    return _UNDEFINED if np.isnan(value) else value * metric.best
