"""The baseline: the best constant prediction for each metric."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from truescore.analysis.training import Training
from truescore.data.accumulators import Call
from truescore.data.memo import Memo
from truescore.data.output import Output, repeated
from truescore.data.predictions import Predictions
from truescore.data.task import Constant
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric
from truescore.inference.folds import reported_value

# Under random folds, fitting the constant costs 2 to 3 / rows of its loss. This much is no longer chance.
_COST_OF_BIASED_FOLDS = 20
# The utility of a constant that has no score. It is finite, so that a search can step away from it.
_UNDEFINED = -1e100


@dataclass(eq=False)
class Baselines(Memo):
    """The best constant prediction for each metric on one set of rows.

    Under cross-validation each fold's constant comes from its training part, as a model's fit does.

    Holding rows out can tilt the rest against them: with one row left out of equal classes, its class is always the
    rarest. One constant for all folds then takes its place, so that no constant beats the baseline.
    """

    data: Predictions
    training: Training | None = None

    def of(self, metric: Metric) -> Scored:
        """Return the constant predictions that serve as this metric's baseline, cached."""
        return self.once(metric, lambda: self._choose(metric))

    def _choose(self, metric: Metric) -> Scored:
        """Pick the metric's baseline: its own constant, a rival one that scores better, or one found by search."""
        data = self.data
        reads = metric.reads
        if metric.baseline is None:
            return self.same_for_all_rows(
                data.task.best_constant(data, reads, partial(self._utility_of_constant, metric)), reads
            )
        fitted = self._fitted_by_fold(metric.baseline, reads)
        if metric.gameable:
            return fitted
        if rivals := [self.same_for_all_rows(rival, reads) for rival in data.task.rival_constants(data, reads)]:
            utilities = data.each(partial(_utility, metric), [fitted, *rivals])
            # Rounded, so that the metric's own constant keeps a tie.
            return [fitted, *rivals][int(np.argmax([round(utility, 12) for utility in utilities]))]
        if self.training is None or not self.training.is_mutual:
            return fitted
        overall = self.same_for_all_rows(metric.baseline.of(data), reads)
        return overall if self._is_biased_by_folds(metric, fitted, overall) else fitted

    def _is_biased_by_folds(self, metric: Metric, fitted: Scored, overall: Scored) -> bool:
        """Say whether constants fitted for each fold score worse than one `overall` constant, beyond chance."""
        cost = _utility(metric, overall) - _utility(metric, fitted)
        if len(self.data.fold_parts) >= self.data.clusters.size:
            return cost > 0
        loss = metric.utility(metric.perfect) - _utility(metric, overall)
        return cost > loss * _COST_OF_BIASED_FOLDS / self.data.rows

    def _fitted_by_fold(self, constant: Constant, reads: str) -> Scored:
        """Return the constant as fitted on each fold's training rows or, with no training parts, on all rows."""

        def fit() -> Scored:
            if self.training is None or not constant.is_fitted:
                return self.same_for_all_rows(constant.of(self.data), reads)
            by_row = self.training.predictions(constant, self.data)
            return Scored(self.data, self.data.task.output_saying(by_row, reads))

        return self.once(constant, fit)

    def same_for_all_rows(self, value: ArrayLike, reads: str) -> Scored:
        """Return predictions of `value` for every row, cached so that metrics with that constant share summaries."""
        array = np.asarray(value)
        return self.once((array.dtype, array.shape, array.tobytes()), lambda: self._predicting(value, reads))

    def _predicting(self, value: ArrayLike, reads: str) -> Scored:
        """Build a model whose output `reads` is `value` on every row."""
        return Scored(self.data, self.data.derived(Call(_constant_output, np.asarray(value), reads)))

    def _utility_of_constant(self, metric: Metric, value: ArrayLike) -> float:
        """Return the metric's utility if every row is predicted as `value`, for the search for the best one."""
        with np.errstate(all="ignore"):
            return _utility(metric, self._predicting(value, metric.reads))


def _constant_output(value: ArrayLike, reads: str, data: Predictions) -> Output:
    """Return an output whose column `reads` holds `value` for every row of `data`."""
    return replace(data.task.output_saying(repeated(value, len(data)), reads), is_constant=True)


def _utility(metric: Metric, scored: Scored) -> float:
    """Return the metric's reported value as a utility, in which higher is better, or a very low one if undefined."""
    value = reported_value(metric, scored)[0]
    return _UNDEFINED if np.isnan(value) else metric.utility(value)
