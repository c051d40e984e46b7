"""The model that decides, and its file. Saved models name this module."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from truescore.analysis.calibrators import Calibrator
from truescore.api.promise import Expected, Promise
from truescore.api.types import Column, Features, FilePath
from truescore.data.arrays import Array, Floats
from truescore.data.atomic import saving
from truescore.data.labels import Label, labels_at
from truescore.errors import InputError
from truescore.fitting.problem import private_copy


def _gives_probabilities(model: FinalModel) -> bool:
    return model.calibrator is not None or hasattr(model.estimator, "predict_proba")


def _gives_margins(model: FinalModel) -> bool:
    return not _gives_probabilities(model) and hasattr(model.estimator, "decision_function")


class FinalModel(BaseEstimator):  # type: ignore[misc]
    """One fitted estimator that holds the preparation, any calibration, the positive class and the threshold.

    Attributes:
        estimator: The fitted model inside. It gets a copy of its input, since a step may work in place.
        positive: The positive class of a binary task.
        threshold: `predict` gives the positive class where its score is at or above this.
        expected: By metric, an `Estimate` of what this very model scores on new rows.
    """

    def __init__(
        self,
        estimator: Any,
        positive: Label | None = None,
        calibrator: Calibrator | None = None,
        threshold: float | None = None,
        promise: Promise | None = None,
        description: str = "",
    ) -> None:
        self.estimator, self.positive, self.calibrator = estimator, positive, calibrator
        self.threshold, self.promise, self.description = threshold, promise, description

    @property
    def expected(self) -> Expected:
        return self.promise.expected if self.promise else Expected()

    @property
    def classes_(self) -> Array:
        return np.asarray(self.estimator.classes_)

    @property
    def positive_column(self) -> int:
        return list(self.classes_).index(self.positive)

    @property
    def has_scores(self) -> bool:
        return hasattr(self, "classes_") and (_gives_probabilities(self) or _gives_margins(self))

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator) if hasattr(self.estimator, "__sklearn_tags__") else super().__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> FinalModel:
        return self

    def fit(self, X: Features, y: Column | None = None) -> NoReturn:
        """Refused, since the threshold and the promise hold only for the model as it is."""
        raise InputError("A final model's promise is about this very fit. For other rows, search and finalize again.")

    def uncalibrated(self, X: Features) -> Floats:
        """The inner model's probabilities or else its margins, with a column for each class."""
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(private_copy(X)), float)
        margins = np.asarray(self.estimator.decision_function(private_copy(X)), float)
        return np.column_stack([-margins, margins]) if margins.size == len(margins) else margins

    def scores(self, X: Features) -> Floats:
        """What the threshold applies to, with a column for each class."""
        scores = self.uncalibrated(X)
        return scores if self.calibrator is None else self.calibrator.probabilities(scores)

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Features) -> Floats:
        """A column for each of `classes_`."""
        return self.scores(X)

    @available_if(_gives_margins)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Features) -> Floats:
        """The inner model's own."""
        return np.asarray(self.estimator.decision_function(private_copy(X)))

    def predict(self, X: Features) -> Array:
        """The decision for each row."""
        if self.threshold is not None:
            positive = self.positive_column
            return self.classes_.take(labels_at(self.scores(X)[:, positive], self.threshold, positive))
        if self.calibrator is not None:
            return np.asarray(self.classes_[self.scores(X).argmax(axis=1)])
        return np.asarray(self.estimator.predict(private_copy(X)))

    def score(self, X: Features, y: Column, sample_weight: Column | None = None) -> float:
        """Accuracy or R², as in scikit-learn."""
        return float((ClassifierMixin if is_classifier(self) else RegressorMixin).score(self, X, y, sample_weight))

    def save(self, path: FilePath) -> None:
        """Write it for `truescore predict`, `pickle.load` or `joblib.load`."""
        write_pickles(path, self)

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return self.description or f"FinalModel({self.estimator!r})"


def write_pickles(path: FilePath, *values: object) -> None:
    """One after another. `pickle.load` gives the first."""
    import cloudpickle

    with saving(path) as file:
        try:
            for value in values:
                cloudpickle.dump(value, file)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"The model cannot be saved: {error}. Remove that part from it after its fit.") from None


def read_model(path: FilePath) -> FinalModel:
    """A final model, or a plain one with any promise that follows it in the file."""
    remedy = "Save one with truescore search --save-model."
    try:
        with Path(path).expanduser().open("rb") as file:
            model = pickle.load(file)
            promise = pickle.load(file) if file.peek(1) else None
    except OSError as error:
        raise InputError(f'Cannot read "{path}": {error.strerror or error}. {remedy}') from None
    except ImportError as error:
        raise InputError(f'The model in "{path}" needs {error.name or error}. Install that.') from None
    except Exception as error:
        raise InputError(f'"{path}" is not a whole saved model ({type(error).__name__}: {error}). {remedy}') from None
    if isinstance(model, FinalModel):
        return model
    if not hasattr(model, "predict") or not isinstance(promise, Promise | None):
        raise InputError(f'"{path}" holds a {type(model).__name__}, which cannot predict. {remedy}')
    return FinalModel(model, promise.positive if promise else None, promise=promise)
