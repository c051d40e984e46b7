"""Callbacks that read LightGBM and XGBoost while they grow.

Both libraries keep running predictions, so reading one more size costs next to nothing.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier

from truescore.data.arrays import Array
from truescore.fitting.aliases import LIGHTGBM, XGBOOST, names_of
from truescore.fitting.readers import Fitted
from truescore.fitting.stages import library_of

# A listener is given a size and the predictions for each table, and says whether to stop.
Listener: TypeAlias = Callable[[int, list[Array]], bool]
_GIVING_PROBABILITIES = (None, "binary", "multiclass", "binary:logistic", "multi:softprob")


class FitFinished(Exception):
    """A callback raises this to end a LightGBM fit once its last size has been read.

    LightGBM would otherwise go on to copy the model, which takes an eighth of the time.
    """


@dataclass(frozen=True)
class _FixedRegressor:
    """A stand-in regressor that returns the same predictions whatever its input."""

    values: Array

    def predict(self, _: object) -> Array:
        return self.values


@dataclass(frozen=True)
class _FixedClassifier:
    """A stand-in classifier that returns the same probabilities whatever its input."""

    probabilities: Array
    classes_: Array

    def predict_proba(self, _: object) -> Array:
        return self.probabilities

    def predict(self, _: object) -> Array:
        return np.asarray(self.classes_[self.probabilities.argmax(axis=1)])


def fitted_from_predictions(predictions: Array, classes: Array | None, truth: Any) -> Fitted:
    """Wrap predictions as a fitted model that needs no features, so that a `Reader` can read them."""
    model: _FixedRegressor | _FixedClassifier = _FixedRegressor(predictions)
    if classes is not None:
        by_class = np.column_stack([1 - predictions, predictions]) if predictions.ndim == 1 else predictions
        model = _FixedClassifier(by_class, classes)
    return Fitted.as_a_whole(model, None, truth)


def can_be_watched(estimator: Any, table: Any, target: Any) -> bool:
    """Say whether callbacks can read this booster as it grows, and get what its own methods would return."""
    # Only the estimator itself turns lists into arrays, and several targets into its output.
    if library_of(estimator) not in (LIGHTGBM, XGBOOST) or not hasattr(table, "shape") or np.ndim(target) != 1:
        return False
    settings = estimator.get_params(deep=False)
    objectives = (settings.get(name) for name in names_of(estimator, "objective"))
    return not is_classifier(estimator) or all(objective in _GIVING_PROBABILITIES for objective in objectives)


def watch(estimator: Any, tables: Sequence[Any], sizes: Collection[int], listener: Listener) -> dict[str, Any]:
    """Set up an unfitted booster to pass its predictions for `tables` to `listener` at each of the sizes.

    Return the extra arguments that its `fit` needs for that.
    """
    if library_of(estimator) == XGBOOST:
        estimator.set_params(callbacks=[_xgboost_callback(estimator, tables, sizes, listener)])
        return {}
    # LightGBM would compute its own metric at every size.
    estimator.set_params(metric="None")
    return {"callbacks": [_lightgbm_callback(tables, sizes, listener)]}


def _lightgbm_callback(tables: Sequence[Any], sizes: Collection[int], listener: Listener) -> Callable[[Any], None]:
    """Return a callback that takes over before the first tree, and grows the booster from each size to the next.

    It passes the tables' predictions to `listener`, and ends the fit when that says so, or at the largest size.
    LightGBM's own loop would evaluate after every tree.
    """
    import lightgbm

    def grow(state: Any) -> None:
        booster = state.model
        for table in tables:
            rows = lightgbm.Dataset(table, reference=booster.train_set, params=booster.train_set.get_params())
            booster.add_valid(rows, "part")
        for size in range(1, max(sizes) + 1):
            booster.update()
            if size in sizes and listener(size, _validation_predictions(booster)):
                break
        raise FitFinished

    vars(grow)["before_iteration"] = True
    return grow


def _validation_predictions(booster: Any) -> list[Array]:
    """Return a growing LightGBM booster's present predictions for each of its validation sets."""
    predictions = []

    def collect(predicted: Array, _: object) -> list[object]:
        predictions.append(predicted.copy())
        return []

    booster.eval_valid(collect)
    return predictions


def _xgboost_callback(estimator: Any, tables: Sequence[Any], sizes: Collection[int], listener: Listener) -> Any:
    """Return a callback that passes the tables' predictions to `listener` at each size, and stops if it says so."""
    import xgboost

    matrix_options = {name: getattr(estimator, name) for name in ("missing", "enable_categorical", "feature_types")}
    matrices = [xgboost.DMatrix(table, nthread=estimator.n_jobs, **matrix_options) for table in tables]

    class AfterATree(xgboost.callback.TrainingCallback):  # type: ignore[misc]
        def after_iteration(self, model: Any, epoch: int, evals_log: object) -> bool:
            return epoch + 1 in sizes and listener(epoch + 1, [model.predict(rows) for rows in matrices])

    return AfterATree()
