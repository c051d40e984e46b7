"""Fitting regressors, and reading what they predict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn import compose, ensemble, linear_model, neighbors, preprocessing, svm, tree

from truescore.analysis.findings import Finding
from truescore.data.arrays import Array, Floats
from truescore.data.output import Output
from truescore.data.rows import RowFacts
from truescore.fitting.boosters import booster
from truescore.fitting.models import BOOSTERS, DECADES, SHARED_GRIDS, ParameterLists
from truescore.fitting.readers import Arrays, coefficient_rows, joined
from truescore.fitting.splits import Split
from truescore.selection.screening.target import Target
from truescore.tasks.regression.fitting import ByQuantile, NumberReader
from truescore.tasks.regression.screening import NumberTarget


def _scaled_svr() -> Any:
    """Return a support vector regressor that standardises its target.

    SVR's C and epsilon are in the target's units, so on prices it would learn nothing unscaled.
    """
    return compose.TransformedTargetRegressor(svm.SVR(), transformer=preprocessing.StandardScaler())


@dataclass(frozen=True)
class RegressionFitting:
    """How regressors are split, fitted, read and screened. It follows `TaskFitting`."""

    stratification = ByQuantile()
    smooth_metric = "rmse"
    learners: ClassVar[Mapping[str, Callable[[], Any]]] = {
        "linear": linear_model.Ridge,
        "boosting": ensemble.HistGradientBoostingRegressor,
        "forest": ensemble.RandomForestRegressor,
        "tree": tree.DecisionTreeRegressor,
        "svm": _scaled_svr,
        "knn": neighbors.KNeighborsRegressor,
        **{library: partial(booster, library, "Regressor") for library in BOOSTERS},
    }
    grids: ClassVar[Mapping[str, ParameterLists]] = SHARED_GRIDS | {"linear": {"alpha": [*DECADES[1:], 10_000]}}

    def adapted(self, learner: Any) -> Any:
        """Return the learner unchanged, since every regressor can fit one column of numbers."""
        return learner

    def target_for_models(self, truth: Array) -> Array:
        """Return the truth unchanged, since models are fitted on the numbers themselves."""
        return truth

    def reader(self, reads: str | None = None) -> NumberReader:
        return NumberReader()

    def output_of(self, parts: Sequence[Arrays]) -> Output:
        """Join the predictions of several test parts into one output."""
        return Output(joined(parts))

    def expected_output(self, model: Any) -> Output:
        """Return a dummy row with the one output column that any regressor gives."""
        return Output({"values": np.zeros(1)})

    def perfect_output(self, truth: Array) -> Output:
        """Return the output of a model that predicts the truth exactly."""
        return Output({"values": truth})

    def coefficients(self, model: Any) -> Floats:
        """Return a linear model's only row of coefficients."""
        return np.asarray(coefficient_rows(model)[0])

    def screening_target(self, truth: Array) -> NumberTarget:
        """Return the numbers in the form that the checks of a feature table read."""
        return NumberTarget(truth)

    def leak_targets(self, truth: Array) -> list[Target]:
        """Return the one target that a column could give away."""
        return [self.screening_target(truth)]

    def split_findings(self, truth: Array, splits: Sequence[Split], facts: RowFacts) -> list[Finding]:
        """Return no findings, since a regression has no class that a split could lack."""
        return []

    def split_notes(self, splits: Sequence[Split]) -> list[str]:
        """Return no notes, since a regression has no cautions about splits."""
        return []

    def prediction_notes(self, model: str, parts: Sequence[Arrays]) -> list[str]:
        """Return no notes, since any finite number is a valid prediction."""
        return []
