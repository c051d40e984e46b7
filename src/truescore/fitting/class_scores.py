"""A fitted classifier's scores, with a column for each class of the task."""

from typing import Any

import numpy as np

from truescore.data.arrays import Array, Floats
from truescore.fitting.problem import private_copy


def class_scores(estimator: Any, classes: Array | None, inputs: Any) -> Floats:
    """Return the probabilities or else the margins, with the columns in the order of `classes` if that is given.

    A class that the estimator never saw gets a probability of 0, or a margin below all others. The estimator gets a
    copy of its input, since a step may work in place.
    """
    if hasattr(estimator, "predict_proba"):
        scores = np.asarray(estimator.predict_proba(private_copy(inputs)), float)
        absent = np.zeros((len(scores), 1))
    else:
        scores = np.asarray(estimator.decision_function(private_copy(inputs)), float)
        scores = np.column_stack([-scores, scores]) if scores.size == len(scores) else scores
        absent = scores.min(axis=1, keepdims=True) - 1
    if classes is None or np.array_equal(estimator.classes_, classes):
        return scores
    known = {label: column for column, label in enumerate(np.asarray(estimator.classes_).tolist())}
    return np.hstack([scores, absent])[:, [known.get(label, -1) for label in classes.tolist()]]
