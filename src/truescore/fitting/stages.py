"""Ensembles in which a larger fit holds each smaller one exactly, as its first trees."""

from copy import copy
from typing import Any

_BY_TREES = ("GradientBoosting", "RandomForest", "ExtraTrees")
_SIZES = {f"{family}{role}": "n_estimators" for family in _BY_TREES for role in ("Classifier", "Regressor")}
_SIZES |= {"HistGradientBoostingClassifier": "max_iter", "HistGradientBoostingRegressor": "max_iter"}


def size_parameter(estimator: Any) -> str | None:
    """Only scikit-learn's own classes qualify: a subclass may use the size in other ways."""
    kind = type(estimator)
    return _SIZES.get(kind.__name__) if kind.__module__.startswith("sklearn.") else None


def first_stages(fitted: Any, size: int) -> Any | None:
    """The model that fitting with this size would have given, or None where that cannot be had."""
    if getattr(fitted, "oob_score", False):
        return None
    smaller = copy(fitted)
    for name, value in vars(fitted).items():
        # Early stopping on a scorer leaves a method on the instance, which would go on using every stage.
        if getattr(value, "__self__", None) is fitted:
            delattr(smaller, name)
    setattr(smaller, str(size_parameter(fitted)), size)
    # Histogram boosting's scores start with that of no stage at all.
    histogram = size_parameter(fitted) == "max_iter"
    for name in ("estimators_", "_predictors", "train_score_", "validation_score_", "oob_improvement_", "oob_scores_"):
        if name in vars(fitted):
            setattr(smaller, name, getattr(fitted, name)[: size + (histogram and name.endswith("score_"))])
    if "n_estimators_" in vars(fitted):
        smaller.n_estimators_ = len(smaller.estimators_)
    if "oob_scores_" in vars(fitted):
        smaller.oob_score_ = smaller.oob_scores_[-1]
    return smaller if "estimators_" in vars(fitted) or "_predictors" in vars(fitted) else None
