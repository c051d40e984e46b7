"""The built-in models: a learner that the kind of task supplies, behind the table's encoder."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from sklearn import get_config
from sklearn.pipeline import Pipeline

from truescore.data.parsing import ColumnFormat
from truescore.errors import check_choice
from truescore.fitting.encoder import TableEncoder

BUILT_IN = ("linear", "boosting", "forest", "tree", "svm", "knn")
ParameterLists: TypeAlias = Mapping[str, Sequence[object]]
DECADES = [0.001, 0.01, 0.1, 1, 10, 100, 1000]
# The grids that suit a learner whatever it predicts.
SHARED_GRIDS: dict[str, ParameterLists] = {
    "boosting": {"max_leaf_nodes": [2, 4, 12, 31], "max_iter": [25, 50, 100, 200]},
    "forest": {"min_samples_leaf": [1, 3, 10, 30], "max_features": [0.2, 0.5, 1.0]},
    "tree": {"max_depth": [1, 2, 3, 5, 8, 12, None], "min_samples_leaf": [1, 5, 20, 50]},
    "svm": {"C": DECADES[2:6], "gamma": DECADES[:4]},
    "knn": {"n_neighbors": [1, 3, 5, 9, 15, 25, 45], "weights": ["uniform", "distance"]},
}


def built_in(
    name: str, learners: Mapping[str, Callable[[], Any]], ignore: Sequence[str], formats: Mapping[str, ColumnFormat]
) -> Pipeline:
    check_choice("models", name, learners, "built-in model")
    learner = learners[name]()
    weighted = getattr(learner, "regressor", learner)
    if get_config()["enable_metadata_routing"] and hasattr(weighted, "set_fit_request"):
        weighted.set_fit_request(sample_weight=True)
    return Pipeline([("table", TableEncoder(tuple(ignore), name == "boosting", formats or None)), ("model", learner)])


def is_built_in(model: Any) -> bool:
    return type(model) is Pipeline and isinstance(model.steps[0][1], TableEncoder)
