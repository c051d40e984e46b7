"""Fitting regressors of several targets, and reading what they predict."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from truescore.data.arrays import Array, Codes, Floats, Rows
from truescore.data.output import Output
from truescore.fitting.readers import Arrays, Fitted, coefficient_rows, finite
from truescore.selection.screening.target import Target
from truescore.tasks.regression.fitting import ByQuantile
from truescore.tasks.regression.learning import RegressionFitting
from truescore.tasks.regression.screening import NumberTarget

# Each costs a search of the table.
_MOST_TARGETS_SCREENED = 20


@dataclass(frozen=True)
class TargetsReader:
    """Reads a fitted model's predictions as a matrix of `width` targets."""

    width: int
    contained: ClassVar[bool] = True

    def read(self, fitted: Fitted) -> Arrays:
        rows = len(fitted.truth)
        return {"values": finite(fitted.final.predict(fitted.transformed()), rows).reshape(rows, self.width)}


@dataclass(frozen=True)
class ByFirstTarget(ByQuantile):
    description = "stratified by the first target's quantiles"

    def of_rows(self, target: Array, folds: int) -> Rows:
        return super().of_rows(target if target.ndim == 1 else target[:, 0], folds)

    def of_groups(self, target: Array, groups: Codes, folds: int) -> Rows:
        return super().of_groups(target[:, 0], groups, folds)


@dataclass(frozen=True)
class MultiOutputFitting(RegressionFitting):
    width: int
    stratification = ByFirstTarget()
    smooth_metric = "r2"

    def adapted(self, learner: Any) -> Any:
        """Return the learner, or a copy of it for each target unless it is known to fit several at once."""
        is_native = get_tags(learner).target_tags.multi_output and not hasattr(learner, "regressor")
        return learner if is_native else MultiOutputRegressor(learner)

    def reader(self, reads: str | None = None) -> Any:
        return TargetsReader(self.width)

    def expected_output(self, model: Any) -> Output:
        return Output({"values": np.zeros((1, self.width))})

    def coefficients(self, model: Any) -> Floats:
        """Return the size of each feature's largest coefficient, over all targets."""
        return np.asarray(np.abs(coefficient_rows(model)).max(axis=0))

    def screening_target(self, truth: Array) -> NumberTarget:
        return NumberTarget(np.ascontiguousarray(truth[:, 0]))

    def leak_targets(self, truth: Array) -> list[Target]:
        return [NumberTarget(np.ascontiguousarray(column)) for column in truth.T[:_MOST_TARGETS_SCREENED]]
