"""Reading LightGBM and XGBoost while they grow. Both keep running predictions, so a size then costs next to nothing."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier

from truescore.data.arrays import Array
from truescore.fitting.readers import Fitted
from truescore.fitting.stages import LIGHTGBM, XGBOOST, library_of

# Given a size and the predictions for each table, it says whether to stop.
Listener: TypeAlias = Callable[[int, list[Array]], bool]
_GIVING_PROBABILITIES = (None, "binary", "multiclass", "binary:logistic", "multi:softprob")


class Watched(Exception):
    """Ends a fit that has been read. LightGBM would go on to copy the model, which takes an eighth of the time."""


@dataclass(frozen=True)
class _Numbers:
    values: Array

    def predict(self, _: object) -> Array:
        return self.values


@dataclass(frozen=True)
class _Classes:
    probabilities: Array
    classes_: Array

    def predict_proba(self, _: object) -> Array:
        return self.probabilities

    def predict(self, _: object) -> Array:
        return np.asarray(self.classes_[self.probabilities.argmax(axis=1)])


def saying(predictions: Array, classes: Array | None, truth: Any) -> Fitted:
    """For a reader: a model that gives these predictions, and needs no features."""
    model: _Numbers | _Classes = _Numbers(predictions)
    if classes is not None:
        by_class = np.column_stack([1 - predictions, predictions]) if predictions.ndim == 1 else predictions
        model = _Classes(by_class, classes)
    return Fitted(model, lambda: None, lambda: (model, None), truth, {})


def can_be_watched(estimator: Any) -> bool:
    if library_of(estimator) not in (LIGHTGBM, XGBOOST) or callable(estimator.objective):
        return False
    return not is_classifier(estimator) or estimator.objective in _GIVING_PROBABILITIES


def watch(estimator: Any, tables: Sequence[Any], sizes: Collection[int], listener: Listener) -> dict[str, Any]:
    """Ready a fresh estimator, and return what its `fit` needs besides."""
    if library_of(estimator) == XGBOOST:
        estimator.set_params(callbacks=[_xgboost_callback(estimator, tables, sizes, listener)])
        return {}
    # LightGBM would compute its own metric after every tree.
    estimator.set_params(metric="None")
    return {"callbacks": [_lightgbm_callback(tables, sizes, listener)]}


def _lightgbm_callback(tables: Sequence[Any], sizes: Collection[int], listener: Listener) -> Callable[[Any], None]:
    import lightgbm

    def after_a_tree(state: Any) -> None:
        booster, size, predictions = state.model, state.iteration + 1, []
        if size not in sizes:
            return
        for table in tables[len(booster.valid_sets) :]:
            rows = lightgbm.Dataset(table, reference=booster.train_set, params=booster.train_set.get_params())
            booster.add_valid(rows, "part")

        def keep(predicted: Array, _: object) -> list[object]:
            predictions.append(predicted.copy())
            return []

        booster.eval_valid(keep)
        if listener(size, predictions) or size == max(sizes):
            raise Watched

    return after_a_tree


def _xgboost_callback(estimator: Any, tables: Sequence[Any], sizes: Collection[int], listener: Listener) -> Any:
    import xgboost

    reading = {name: getattr(estimator, name) for name in ("missing", "enable_categorical", "feature_types")}
    matrices = [xgboost.DMatrix(table, nthread=estimator.n_jobs, **reading) for table in tables]

    class AfterATree(xgboost.callback.TrainingCallback):  # type: ignore[misc]
        def after_iteration(self, model: Any, epoch: int, evals_log: object) -> bool:
            return epoch + 1 in sizes and listener(epoch + 1, [model.predict(rows) for rows in matrices])

    return AfterATree()
