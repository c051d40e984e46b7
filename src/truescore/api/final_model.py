"""The model that decides, and its file. Saved models name this module."""

from __future__ import annotations

import pickle
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from truescore.analysis.calibrators import Calibrator
from truescore.api.promise import Expected, Promise
from truescore.api.types import Column, Features, FilePath
from truescore.data.arrays import Array, Floats
from truescore.data.atomic import saving
from truescore.data.labels import Label, labels_at
from truescore.data.matrices import in_label_order, matrix
from truescore.errors import Input, InputError
from truescore.fitting.class_scores import applied, class_scores
from truescore.fitting.conformal import PredictionIntervals
from truescore.fitting.intake import NewRows, new_rows

DO_NOT_RELY = "Do not rely on this model's promise"


class NewRowsWarning(UserWarning):
    """New rows hold an unseen level or an implausible value, or get no prediction."""


def _gives_probabilities(model: FinalModel) -> bool:
    return model.calibrator is not None or hasattr(model.estimator, "predict_proba")


def _gives_margins(model: FinalModel) -> bool:
    """Return whether the model's only scores are those of a `decision_function`."""
    return not _gives_probabilities(model) and hasattr(model.estimator, "decision_function")


class FinalModel(BaseEstimator):  # type: ignore[misc]
    """One fitted estimator that holds the preparation, any calibration, the positive class and the threshold.

    It finds its columns by name in any table, and ignores the others. It warns of unseen levels and implausible values.
    A row with no usable value gets NaN for a number, and None for a class.

    Attributes:
        estimators: The fitted models inside, whose scores are averaged. Each gets a copy of its input.
        estimator: The first of them, and often the only one.
        positive: The positive class of a binary task.
        threshold: `predict` gives the positive class where its score is at or above this.
        expected: By metric, an `Estimate` of what this model scores on new rows.
        caveats: Sentences about any leak or failed fits behind those estimates.
    """

    def __init__(
        self,
        estimator: Any,
        positive: Label | None = None,
        calibrator: Calibrator | None = None,
        threshold: float | None = None,
        promise: Promise | None = None,
        description: str = "",
        others: tuple[Any, ...] = (),
        intervals: PredictionIntervals | None = None,
    ) -> None:
        self.estimator = estimator
        self.positive = positive
        self.calibrator = calibrator
        self.threshold = threshold
        self.promise = promise
        self.description = description
        self.others = others
        self.intervals = intervals

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled model. One that a release saved before models were averaged holds a single fit."""
        super().__setstate__({"others": (), "intervals": None, **state})

    @property
    def estimators(self) -> list[Any]:
        """The fitted models inside, whose scores are averaged."""
        return [self.estimator, *self.others]

    @property
    def expected(self) -> Expected:
        """The `Estimate` of each metric on new rows. It is empty for a model with no promise."""
        return self.promise.expected if self.promise else Expected()

    @property
    def caveats(self) -> tuple[str, ...]:
        """Sentences about any leak or failed fits behind the promise."""
        # Earlier files hold theirs only as the start of the description.
        described = re.findall(f"^({DO_NOT_RELY}: .*?) (?:Expect|The final model) ", self.description)
        return (self.promise.caveats if self.promise else ()) or tuple(described)

    @property
    def classes_(self) -> Array:
        return np.asarray(self.estimator.classes_)

    @property
    def positive_column(self) -> int:
        """The position of the positive class in `classes_`, and so among the columns of scores."""
        return list(self.classes_).index(self.positive)

    @property
    def has_scores(self) -> bool:
        """Whether the model is a classifier that gives probabilities or margins."""
        return hasattr(self, "classes_") and (_gives_probabilities(self) or _gives_margins(self))

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator) if hasattr(self.estimator, "__sklearn_tags__") else super().__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> FinalModel:
        return self

    def fit(self, X: Features, y: Column | None = None) -> NoReturn:
        """Refuse to fit again, since the threshold and the promise hold only for the model as it is."""
        raise InputError(
            "A final model cannot be refitted, because its promised scores describe this very fit. To train on other "
            "rows, search and finalize again."
        )

    def read(self, X: Features) -> NewRows:
        """Prepare a table for `labels_of` and `scores_of`, which is how `predict` and the command both read one."""
        return new_rows(X, self.estimator, self.promise.profile if self.promise else None)

    def _read_and_warn(self, X: Features) -> NewRows:
        """Prepare a table as `read` does, and warn of odd values in it and of a promise that is not to be relied on."""
        # Until it has a promise the model is being measured on its own table, where every row counts.
        if self.promise is None:
            return NewRows(X)
        rows = self.read(X)
        for caveat in self.caveats:
            if caveat.startswith(DO_NOT_RELY):
                warnings.warn(caveat, UserWarning, stacklevel=3)
        for oddity in rows.oddities:
            warnings.warn(oddity, NewRowsWarning, stacklevel=3)
        return rows

    def uncalibrated(self, X: Features) -> Floats:
        """Return the inner model's probabilities or else its margins, with a column for each class."""
        return predict_usable_rows(self._read_and_warn(X), self._uncalibrated, self._score_shape)

    def _uncalibrated(self, inputs: Any) -> Floats:
        """Return the inner models' mean probabilities or else margins for prepared inputs, a column for each class."""
        total = class_scores(self.estimator, None, inputs)
        for other in self.others:
            total += class_scores(other, self.classes_, inputs)
        return total / len(self.estimators)

    def _margins(self, inputs: Any) -> Floats:
        """Return the inner models' mean `decision_function` for prepared inputs."""
        if not self.others:
            return np.asarray(applied(self.estimator, "decision_function", inputs))
        margins = self._uncalibrated(inputs)
        return margins[:, 1] if margins.shape[1] == 2 else margins

    def _scores(self, inputs: Any) -> Floats:
        """Return each class's score for prepared inputs, after any calibration."""
        scores = self._uncalibrated(inputs)
        return scores if self.calibrator is None else self.calibrator.probabilities(scores)

    def _labels(self, inputs: Any) -> Array:
        """Return decisions for prepared inputs: by the threshold, else the calibrated scores, else the inner model."""
        if self.threshold is not None:
            positive = self.positive_column
            return self.classes_.take(labels_at(self._scores(inputs)[:, positive], self.threshold, positive))
        if self.calibrator is not None:
            return np.asarray(self.classes_[self._scores(inputs).argmax(axis=1)])
        return np.asarray(applied(self.estimator, "predict", inputs))

    @property
    def _score_shape(self) -> tuple[int, ...]:
        """The shape of one row's scores, which has an entry for each class."""
        return (len(getattr(self.estimator, "classes_", ())),)

    @property
    def _is_multilabel(self) -> bool:
        return self.promise is not None and self.promise.task == "multilabel"

    def scores_of(self, rows: NewRows) -> Floats:
        """Return `scores` for a table that `read` has prepared."""
        return predict_usable_rows(rows, self._scores, self._score_shape)

    def labels_of(self, rows: NewRows) -> Array:
        """Return the decisions for a table that `read` has prepared."""
        has_classes = hasattr(self.estimator, "classes_")
        shape = self._score_shape if self._is_multilabel else ()
        return predict_usable_rows(rows, self._labels, shape, None if has_classes else np.nan)

    def scores(self, X: Features) -> Floats:
        """Return the scores that the threshold applies to, with a column for each class."""
        return self.scores_of(self._read_and_warn(X))

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Features) -> Floats:
        """Return a column of probabilities for each of `classes_`."""
        return self.scores_of(self._read_and_warn(X))

    @available_if(_gives_margins)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Features) -> Floats:
        """Return the inner model's margins."""
        is_binary = self._score_shape == (2,) and not self._is_multilabel
        return predict_usable_rows(self._read_and_warn(X), self._margins, () if is_binary else self._score_shape)

    def predict(self, X: Features) -> Array:
        """Return the decision for each row."""
        return self.labels_of(self._read_and_warn(X))

    def predict_interval(self, X: Features) -> Floats:
        """Return each row's prediction interval, as an array with the lower bound first and the upper bound second.

        The level is the `interval` that `finalize` was given.
        """
        intervals = self.intervals
        if intervals is None and hasattr(self, "classes_"):
            raise InputError("This model is a classifier, and only a regressor gives prediction intervals.")
        if intervals is None:
            raise InputError(
                "This model was made without prediction intervals, and they cannot be added later. Make the model "
                "again with finalize(interval=0.9), or with truescore search --interval 0.9."
            )
        rows = self._read_and_warn(X)
        return intervals.bounds(np.asarray(self.labels_of(rows), float).ravel(), rows.columns)

    def _all_usable(self, X: Features) -> NewRows:
        """Prepare a table to score, and refuse one in which some row gets no prediction."""
        rows = self._read_and_warn(X)
        if rows.is_usable is not None:
            raise InputError(f"{rows.oddities[-1]} Leave such rows out to score the others.", argument="X")
        return rows

    def score(self, X: Features, y: Column, sample_weight: Column | None = None) -> float:
        """Return the accuracy or R², as in scikit-learn."""
        rows = self._all_usable(X)
        if self.promise and any(isinstance(name, str) for name in self.promise.target_columns):
            y = in_label_order(matrix(y, Input("y")), self.promise.target_columns)
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.labels_of(rows), sample_weight=sample_weight))

    def save(self, path: FilePath) -> None:
        """Write the model to a file, for `truescore predict`, `pickle.load` or `joblib.load`."""
        write_pickles(path, self)

    def log_mlflow(self, *, prefix: str | None = None) -> str:
        """Log the model and its expected scores to MLflow, as `Result.log_mlflow` does, and return the run's id."""
        from truescore.api.mlflow_runs import log_run
        from truescore.api.tracked import Tracked

        tracked = Tracked(prefix)
        tracked.add_promise(self.expected, self.threshold, self.description)
        return log_run(tracked, {}, self)

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return self.description or f"FinalModel({self.estimator!r})"


def predict_usable_rows(
    rows: NewRows, predict: Callable[[Any], Array], row_shape: tuple[int, ...], blank: float | None = np.nan
) -> Array:
    """Call `predict` on the usable rows, and return a result for every row, with `blank` for the others.

    `row_shape` is the shape of one row's result, which is needed where no row is usable.
    """
    if rows.is_usable is None:
        return predict(rows.inputs)
    predicted = predict(rows.inputs) if rows.is_usable.any() else np.empty((0, *row_shape))
    # Some multilabel models give a table of rows for each label.
    axis = int(predicted.ndim == 3)
    predicted = np.moveaxis(predicted, axis, 0)
    is_number = blank is not None and predicted.dtype.kind in "biuf"
    all_rows = np.full((len(rows.is_usable), *predicted.shape[1:]), blank if is_number else None)
    all_rows[rows.is_usable] = predicted
    return np.moveaxis(all_rows, 0, axis)


def write_pickles(path: FilePath, *values: object) -> None:
    """Pickle the values one after another into one file, from which `pickle.load` gives the first."""
    import cloudpickle

    with saving(path) as file:
        try:
            for value in values:
                cloudpickle.dump(value, file)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"The model cannot be saved: {error}. Remove the part that cannot be pickled from the fitted model."
            ) from None


def read_model(path: FilePath) -> FinalModel:
    """Load a pickled model as a `FinalModel`. A plain estimator is wrapped, with any promise that follows it."""
    remedy = "Save a model with truescore search --save-model."
    try:
        with Path(path).expanduser().open("rb") as file:
            model = pickle.load(file)
            promise = pickle.load(file) if file.peek(1) else None
    except OSError as error:
        raise InputError(f'Cannot read "{path}": {error.strerror or error}. {remedy}') from None
    except ImportError as error:
        raise InputError(f'The model in "{path}" needs {error.name or error}. Install that package.') from None
    except Exception as error:
        raise InputError(f'"{path}" is not a whole saved model ({type(error).__name__}: {error}). {remedy}') from None
    if isinstance(model, FinalModel):
        return model
    if not hasattr(model, "predict") or not isinstance(promise, Promise | None):
        raise InputError(f'"{path}" holds a {type(model).__name__}, which cannot predict. {remedy}')
    return final_model_class(promise.task)(model, promise.positive, promise=promise) if promise else FinalModel(model)


def final_model_class(task: str) -> type[FinalModel]:
    """Return the class of the final models of a task."""
    if task != "survival":
        return FinalModel
    from truescore.api.final_survival_model import FinalSurvivalModel

    return FinalSurvivalModel
