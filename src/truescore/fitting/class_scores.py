"""A fitted model's output for new rows, and a classifier's scores with a column for each class of the task."""

from typing import Any

import numpy as np

from truescore.data.arrays import Array, Floats
from truescore.fitting.native_threads import threads_for
from truescore.fitting.problem import private_copy


def applied(estimator: Any, method: str, inputs: Any) -> Any:
    """Call one of a fitted estimator's methods on a copy of the inputs, since a step may work in place."""
    with threads_for(estimator, inputs):
        return getattr(estimator, method)(private_copy(inputs))


def class_scores(estimator: Any, classes: Array | None, inputs: Any) -> Floats:
    """Return the probabilities or else the margins, with the columns in the order of `classes` if that is given.

    A class that the estimator never saw gets a probability of 0, or a margin below all others.
    """
    if hasattr(estimator, "predict_proba"):
        scores = np.asarray(applied(estimator, "predict_proba", inputs), float)
        absent = np.zeros((len(scores), 1))
    else:
        scores = np.asarray(applied(estimator, "decision_function", inputs), float)
        scores = np.column_stack([-scores, scores]) if scores.size == len(scores) else scores
        absent = scores.min(axis=1, keepdims=True) - 1
    if classes is None or np.array_equal(estimator.classes_, classes):
        return scores
    known = {label: column for column, label in enumerate(np.asarray(estimator.classes_).tolist())}
    return np.hstack([scores, absent])[:, [known.get(label, -1) for label in classes.tolist()]]
