"""A reader takes what is kept of a fitted model, as arrays: its predictions, or for the drop-in classes its scores."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Number
from traceback import format_exc
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from truescore.data.arrays import Rows

Arrays: TypeAlias = dict[str, NDArray[Any]]
# The arrays with these names hold neither predictions nor scores.
FOREIGN = "(foreign labels)"
WITNESS = "(witness)"
_WITNESS_CELLS = 1000
_REFERENCE_ROWS = 400


@dataclass(frozen=True)
class Fitted:
    """A fitted model together with the rows to read it on.

    `final` is its last step, and `transformed()` gives that step's input. `whole()` gives the whole model and the raw
    features. `on_training_rows()` pairs the same model with a sample of the rows that it was fitted on.
    """

    final: Any
    transformed: Callable[[], Any]
    whole: Callable[[], tuple[Any, Any]]
    truth: Any
    score_params: Mapping[str, Any]
    on_training_rows: "Callable[[], Fitted] | None" = None

    @staticmethod
    def as_a_whole(model: Any, X: Any, truth: Any) -> "Fitted":
        """Pair a model with the features that it takes directly, without separating the steps of a pipeline."""
        return Fitted(model, lambda: X, lambda: (model, X), truth, {})


def reference_rows(train: Rows) -> Rows:
    """Return up to a few hundred of the training rows, evenly spread, for `Fitted.on_training_rows`."""
    return train[:: -(-len(train) // _REFERENCE_ROWS)]


class Reader(Protocol):
    """Takes the arrays to keep, such as predictions or scores, from a fitted model on some rows."""

    # A contained reader's warnings and errors are kept as data. Those of any other reach the caller.
    contained: ClassVar[bool]

    @property
    def width(self) -> int:
        """About how many numbers the reader keeps for each row."""

    def read(self, fitted: Fitted) -> Arrays:
        """Return the arrays to keep from this model on its rows, by name."""


def joined(parts: Sequence[Arrays]) -> Arrays:
    """Concatenate the parts' arrays by name, and leave out any name that some part lacks."""
    shared = (name for name in parts[0] if all(name in part for part in parts))
    return {name: np.concatenate([part[name] for part in parts]) for name in shared}


def coefficient_rows(model: Any) -> NDArray[np.float64]:
    """Return a linear model's `coef_` as a dense table, with a row for each class or output."""
    return np.atleast_2d(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)


def finite(predictions: Any, rows: int) -> NDArray[np.float64]:
    """Return the predictions as floats, or raise ValueError unless they are all finite and cover `rows` rows."""
    values = np.asarray(predictions, float)
    if len(values) != rows or not np.isfinite(values).all():
        raise ValueError("The model's predictions are not one finite value per row.")
    return values


@dataclass(frozen=True)
class ScorerReader:
    """Reads a model's scores with a scikit-learn scorer. A lone score is stored under the empty name."""

    scorer: Any
    scoring: Any
    error_score: Any
    # This also keeps some of the model's output, since an equal score does not prove that two fits are the same.
    witness: bool = False
    contained: ClassVar[bool] = False
    width = 1

    def read(self, fitted: Fitted) -> Arrays:
        """Return each score by name. One that fails becomes `error_score` with a warning, unless that is "raise"."""
        try:
            scores = self._score(fitted)
        except Exception:
            if self.error_score == "raise":
                raise
            scores = format_exc()
        arrays: Arrays = {}
        for name, score in (scores if isinstance(scores, dict) else {"": scores}).items():
            if isinstance(score, str) and "Traceback" in score:
                warnings.warn(
                    f"Scoring failed, so this split's score is set to {self.error_score}:\n{score}", UserWarning, 1
                )
                score = self.error_score
            score = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
            if not isinstance(score, Number):
                raise ValueError(
                    f"scoring must return a number, got {score} ({type(score)}) instead. (scorer={self.scorer})"
                )
            arrays[name] = np.array(score, float)
        return arrays | (_witness(fitted) if self.witness else {})

    def _score(self, fitted: Fitted) -> Any:
        """Return the scorer's number, or its dict of numbers, for the model. Plain accuracy is computed directly."""
        truth = fitted.truth
        scorings = self.scoring.values() if isinstance(self.scoring, dict) else [self.scoring]
        by_accuracy = self.scoring == "accuracy" or (
            self.scoring is None and getattr(type(fitted.final), "score", None) is ClassifierMixin.score
        )
        if by_accuracy and isinstance(fitted.final, ClassifierMixin) and not fitted.score_params:
            # A scorer's checks of its input cost about as much as a small fit, and plain labels pass them.
            true_labels = np.asarray(truth)
            if true_labels.ndim == 1 and true_labels.dtype.kind in "biuU":
                predicted = np.asarray(fitted.final.predict(fitted.transformed()))
                if predicted.shape == true_labels.shape and predicted.dtype.kind == true_labels.dtype.kind:
                    return np.mean(predicted == true_labels)
        # A function of the user's may look at the whole pipeline or the raw rows.
        model, X = (
            fitted.whole()
            if fitted.score_params or any(map(callable, scorings))
            else (fitted.final, fitted.transformed())
        )
        return (
            self.scorer(model, X, **fitted.score_params)
            if truth is None
            else self.scorer(model, X, truth, **fitted.score_params)
        )


def _witness(fitted: Fitted) -> Arrays:
    """Return the first values of the model's output, by which a repeated fit can be compared with a stored one."""
    for method in ("predict_proba", "decision_function", "predict", "transform"):
        with suppress(Exception):
            output = np.ravel(getattr(fitted.final, method)(fitted.transformed()))[:_WITNESS_CELLS]
            return {WITNESS: output if output.dtype.kind in "biuf" else output.astype(str)}
    return {}
