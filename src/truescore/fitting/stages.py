"""Ensembles in which a larger fit holds each smaller one exactly, as its first trees."""

from collections.abc import Mapping
from copy import copy
from functools import partial, update_wrapper
from typing import Any

SKLEARN, LIGHTGBM, XGBOOST, CATBOOST = "sklearn", "lightgbm", "xgboost", "catboost"
# By module and class. A subclass of the user's may use the size in other ways, and does not qualify.
_FAMILIES = {
    (SKLEARN, "GradientBoosting"): (SKLEARN, "n_estimators"),
    (SKLEARN, "HistGradientBoosting"): (SKLEARN, "max_iter"),
    (SKLEARN, "RandomForest"): (SKLEARN, "n_estimators"),
    (SKLEARN, "ExtraTrees"): (SKLEARN, "n_estimators"),
    (LIGHTGBM, "LGBM"): (LIGHTGBM, "n_estimators"),
    (XGBOOST, "XGB"): (XGBOOST, "n_estimators"),
    ("truescore", "XGBoost"): (XGBOOST, "n_estimators"),
    (CATBOOST, "CatBoost"): (CATBOOST, "iterations", "n_estimators", "num_trees", "num_boost_round"),
}
# With any of these set, the library chooses the size itself, or later trees change the earlier ones.
_UNSTAGED_BY = {
    LIGHTGBM: "early_stopping_round early_stopping_rounds early_stopping n_iter_no_change num_iterations num_iteration "
    "n_iter num_tree num_trees num_round num_rounds nrounds num_boost_round max_iter",
    XGBOOST: "early_stopping_rounds callbacks rate_drop one_drop",
    CATBOOST: "early_stopping_rounds od_type od_wait od_pval use_best_model model_shrink_rate monotone_constraints "
    "langevin posterior_sampling",
    SKLEARN: "oob_score",
}
_KINDS_OF_BOOSTING = ("boosting_type", "boosting", "boost", "booster")
_ARGUMENTS_THAT_STEER = ("callbacks", "eval_set", "eval_X", "init_model", "xgb_model", "early_stopping_rounds")
# CatBoost has other defaults for fewer trees than this.
_FEW_FOR_CATBOOST = 200


def _family(estimator: Any) -> tuple[str, ...]:
    kind = type(estimator)
    name = kind.__name__.removesuffix("Classifier").removesuffix("Regressor")
    return _FAMILIES.get((kind.__module__.partition(".")[0], name), ()) if name != kind.__name__ else ()


def library_of(estimator: Any) -> str | None:
    return next(iter(_family(estimator)), None)


def size_parameters(estimator: Any) -> tuple[str, ...]:
    """The names under which it takes its number of trees."""
    return _family(estimator)[1:]


def is_booster(estimator: Any) -> bool:
    """More trees can make it worse, as they cannot a forest."""
    return bool(_family(estimator)) and not hasattr(estimator, "oob_score")


def is_staged(estimator: Any, fit_arguments: Mapping[str, Any]) -> bool:
    """Whether, with these settings, its first trees are the smaller model."""
    library, settings = library_of(estimator), estimator.get_params(deep=False)
    if library is None or any(name in fit_arguments for name in _ARGUMENTS_THAT_STEER):
        return False
    if any(settings.get(name) for name in _UNSTAGED_BY[library].split()):
        return False
    if library == CATBOOST:
        # Left unset, the rate is chosen for the size.
        return "learning_rate" in settings or "eta" in settings
    return all(settings.get(name) in (None, "gbdt", "gbtree", "goss") for name in _KINDS_OF_BOOSTING)


def holds_stage(estimator: Any, whole: int, size: int) -> bool:
    """For one that `is_staged`: whether a fit of the whole size holds that of the other."""
    is_across = size < _FEW_FOR_CATBOOST <= whole
    return size <= whole and not (is_across and library_of(estimator) == CATBOOST)


def first_stages(fitted: Any, size: int, only_to_predict: bool) -> Any:
    """The model that fitting with this size would have given."""
    library = library_of(fitted)
    if library == SKLEARN:
        return _first_of_scikit_learns(fitted, size)
    if library == CATBOOST:
        smaller = fitted.copy()
        smaller.shrink(size)
        return smaller
    smaller = copy(fitted)
    smaller.n_estimators = size
    if library == XGBOOST:
        smaller._Booster = fitted.get_booster()[:size]
    elif only_to_predict:
        for name in ("predict", "predict_proba", "decision_function"):
            if method := getattr(fitted, name, None):
                setattr(smaller, name, update_wrapper(partial(method, num_iteration=size), method))
    else:
        # LightGBM can cut a model only by way of its text, which takes far longer.
        smaller._Booster = type(fitted.booster_)(model_str=fitted.booster_.model_to_string(num_iteration=size))
    return smaller


def _first_of_scikit_learns(fitted: Any, size: int) -> Any:
    smaller, (parameter,) = copy(fitted), size_parameters(fitted)
    for name, value in vars(fitted).items():
        # Early stopping on a scorer leaves a method on the instance, which would go on using every stage.
        if getattr(value, "__self__", None) is fitted:
            delattr(smaller, name)
    setattr(smaller, parameter, size)
    # Histogram boosting's scores start with that of no stage at all.
    histogram = parameter == "max_iter"
    for name in ("estimators_", "_predictors", "train_score_", "validation_score_", "oob_improvement_", "oob_scores_"):
        if name in vars(fitted):
            setattr(smaller, name, getattr(fitted, name)[: size + (histogram and name.endswith("score_"))])
    if "n_estimators_" in vars(fitted):
        smaller.n_estimators_ = len(smaller.estimators_)
    if "oob_scores_" in vars(fitted):
        smaller.oob_score_ = smaller.oob_scores_[-1]
    return smaller
