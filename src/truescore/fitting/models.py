"""The built-in models, and readying any model for a repeatable fit."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from truescore.errors import InputError, check_choice
from truescore.fitting.splits import seeded_splitter

BUILT_IN = ("linear", "boosting", "forest", "tree", "svm", "knn")
_DECADES = [0.001, 0.01, 0.1, 1, 10, 100, 1000]


def built_in(name: str, classify: bool, ignore: Sequence[str]) -> Pipeline:
    from truescore.fitting.encoder import TableEncoder

    check_choice("built-in model", name, BUILT_IN)
    return Pipeline(
        [("table", TableEncoder(tuple(ignore), compact=name == "boosting")), ("model", _learner(name, classify))]
    )


def _learner(name: str, classify: bool) -> Any:
    from sklearn import compose, ensemble, linear_model, neighbors, preprocessing, svm, tree

    match name:
        case "linear":
            return linear_model.LogisticRegression(max_iter=2000) if classify else linear_model.Ridge()
        case "boosting":
            return ensemble.HistGradientBoostingClassifier() if classify else ensemble.HistGradientBoostingRegressor()
        case "forest":
            return ensemble.RandomForestClassifier() if classify else ensemble.RandomForestRegressor()
        case "tree":
            return tree.DecisionTreeClassifier() if classify else tree.DecisionTreeRegressor()
        case "knn":
            return neighbors.KNeighborsClassifier() if classify else neighbors.KNeighborsRegressor()
    # SVR's C and epsilon are in the target's units, so on prices it would learn nothing unscaled.
    return (
        svm.SVC()
        if classify
        else compose.TransformedTargetRegressor(svm.SVR(), transformer=preprocessing.StandardScaler())
    )


def default_grid(name: str, classify: bool) -> dict[str, list[Any]]:
    grids: dict[str, dict[str, list[Any]]] = {
        "linear": {"C": _DECADES} if classify else {"alpha": [*_DECADES[1:], 10_000]},
        "boosting": {"max_leaf_nodes": [2, 4, 12, 31], "max_iter": [25, 50, 100, 200]},
        "forest": {"min_samples_leaf": [1, 3, 10, 30], "max_features": [0.2, 0.5, 1.0]},
        "tree": {"max_depth": [1, 2, 3, 5, 8, 12, None], "min_samples_leaf": [1, 5, 20, 50]},
        "svm": {"C": _DECADES[2:6], "gamma": _DECADES[:4]},
        "knn": {"n_neighbors": [1, 3, 5, 9, 15, 25, 45], "weights": ["uniform", "distance"]},
    }
    return grids[name]


def check_estimator(model: Any, name: str) -> None:
    if isinstance(model, type):
        raise InputError(f"{name} is a class. Pass an instance of it: {model.__name__}().")
    if not all(hasattr(model, method) for method in ("fit", "get_params")):
        raise InputError(
            f"{name} is a {type(model).__name__}, not a scikit-learn estimator with fit, predict and get_params."
        )


def seeded(value: Any, seed: int) -> Any:
    """A copy of an estimator in which every unset random_state, however deep, is set. Other values pass through."""
    if not hasattr(value, "get_params") or isinstance(value, type):
        return value
    estimator, changes = clone(value), {}
    for name, setting in estimator.get_params(deep=True).items():
        if name.rpartition("__")[2] == "random_state" and setting is None:
            changes[name] = seed
        elif hasattr(setting, "get_n_splits") and (splitter := seeded_splitter(setting, seed)) is not setting:
            changes[name] = splitter
    return estimator.set_params(**changes) if changes else estimator


def weight_argument(estimator: Any) -> str | None:
    """The keyword under which `fit` takes row weights, if it does."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, final = estimator.steps[-1]
        inner = weight_argument(final) if hasattr(final, "fit") else None
        return inner and f"{name}__{inner}"
    parameters = signature(estimator.fit).parameters.values()
    return "sample_weight" if any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters) else None


def limit_threads(estimator: Any, threads: int) -> None:
    """In a worker, a model that would take every core gets its share. LightGBM and XGBoost take all by default."""
    settings = estimator.get_params(deep=True)
    for name, value in settings.items():
        owner, _, last = name.rpartition("__")
        if last == "n_jobs":
            greedy = type(settings.get(owner, estimator)).__module__.startswith(("lightgbm", "xgboost"))
            if (value is None and greedy) or (isinstance(value, int) and value < 0):
                estimator.set_params(**{name: threads})
