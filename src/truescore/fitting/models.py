"""The built-in models."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline

from truescore.data.parsing import ColumnFormat
from truescore.errors import check_choice
from truescore.fitting.encoder import TableEncoder

BUILT_IN = ("linear", "boosting", "forest", "tree", "svm", "knn")
_DECADES = [0.001, 0.01, 0.1, 1, 10, 100, 1000]


def built_in(name: str, classify: bool, ignore: Sequence[str], formats: Mapping[str, ColumnFormat]) -> Pipeline:
    check_choice("models", name, BUILT_IN, "built-in model")
    learner = _learner(name, classify)
    weighted = getattr(learner, "regressor", learner)
    if get_config()["enable_metadata_routing"] and hasattr(weighted, "set_fit_request"):
        weighted.set_fit_request(sample_weight=True)
    return Pipeline([("table", TableEncoder(tuple(ignore), name == "boosting", formats or None)), ("model", learner)])


def is_built_in(model: Any) -> bool:
    return type(model) is Pipeline and isinstance(model.steps[0][1], TableEncoder)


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
