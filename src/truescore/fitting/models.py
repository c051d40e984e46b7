"""A built-in model is a learner that the task supplies, behind the table's encoder."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from truescore.data.parsing import ColumnFormat
from truescore.errors import InputError, arg, check_choice, if_flag, quote
from truescore.fitting.aliases import LIGHTGBM, SKLEARN, XGBOOST
from truescore.fitting.boosters import sized_defaults
from truescore.fitting.encoder import TableEncoder
from truescore.fitting.seeds_and_threads import check_estimator, parts_of
from truescore.fitting.stages import library_of

BOOSTERS = (LIGHTGBM, XGBOOST)
BUILT_IN = ("linear", "boosting", "forest", "tree", "svm", "knn", *BOOSTERS)
ParameterLists: TypeAlias = Mapping[str, Sequence[object]]
DECADES = [0.001, 0.01, 0.1, 1, 10, 100, 1000]
# These grids suit a learner whatever it predicts.
SHARED_GRIDS: dict[str, ParameterLists] = {
    "boosting": {"max_leaf_nodes": [2, 4, 12, 31], "max_iter": [25, 50, 100, 200]},
    "forest": {"min_samples_leaf": [1, 3, 10, 30], "max_features": [0.2, 0.5, 1.0]},
    "tree": {"max_depth": [1, 2, 3, 5, 8, 12, None], "min_samples_leaf": [1, 5, 20, 50]},
    "svm": {"C": DECADES[2:6], "gamma": DECADES[:4]},
    "knn": {"n_neighbors": [1, 3, 5, 9, 15, 25, 45], "weights": ["uniform", "distance"]},
}


def built_in(
    name: str, learners: Mapping[str, Callable[[], Any]], adapted: Callable[[Any], Any], rows: int
) -> Pipeline:
    """Return the named built-in model as an unfitted pipeline, with defaults that suit this many rows.

    `learners` makes the task's learners by name, and `adapted` wraps one where the task needs that.
    """
    if not learners:
        example = if_flag(
            "model", f"{arg('model')} sksurv.linear_model:CoxPHSurvivalAnalysis", "CoxPHSurvivalAnalysis()"
        )
        raise InputError(
            f"No built-in model, such as {quote(name)}, predicts survival. Give a survival estimator, such as those of "
            f"scikit-survival: {example}.",
            argument="models",
        )
    check_choice("models", name, learners, "built-in model")
    learner = learners[name]()
    learner.set_params(**sized_defaults(name, rows, is_classifier(learner)))
    weighted = getattr(learner, "regressor", learner)
    if get_config()["enable_metadata_routing"] and hasattr(weighted, "set_fit_request"):
        weighted.set_fit_request(sample_weight=True)
    return on_table(adapted(learner))


def on_table(estimator: Any) -> Pipeline:
    """Return a pipeline that prepares a raw table as the built-in models do, and then fits a copy of the estimator.

    It takes numbers, dates, categories and text, with missing values, and any labels. In `cross_validate` and `search`
    it also leaves out identifiers, and the columns of groups, time and weights.

    Example:
        >>> from sklearn.naive_bayes import GaussianNB
        >>> import polars as pl
        >>> table = pl.DataFrame({"colour": ["red", "blue"] * 5})
        >>> on_table(GaussianNB()).fit(table, ["hot", "cold"] * 5).predict(table[:2]).tolist()
        ['hot', 'cold']
    """
    check_estimator(estimator, "The model for on_table")
    learner = clone(estimator)
    if library_of(learner) == XGBOOST and is_classifier(learner):
        from truescore.fitting.xgboost_labels import XGBoostClassifier

        learner = XGBoostClassifier(**learner.get_params())
    takes_categories = getattr(learner, "categorical_features", None) == "from_dtype"
    return Pipeline([("table", TableEncoder(compact=takes_categories)), ("model", learner)])


def reads_tables(model: Any) -> bool:
    """Say whether the model starts with the table encoder, as built-in models and those from `on_table` do."""
    return type(model) is Pipeline and isinstance(model.steps[0][1], TableEncoder)


def learner_name(model: Any) -> str:
    """Return the name of a model's class, or of its last step's class if the model is a pipeline."""
    return type(model[-1] if isinstance(model, Pipeline) else model).__name__


def for_table(model: Pipeline, ignore: Sequence[str], formats: Mapping[str, ColumnFormat]) -> Pipeline:
    """Copy a model that starts with the table encoder, and tell the copy the columns to ignore and their formats."""
    copied = clone(model)
    encoder = copied[0]
    encoder.set_params(
        ignore=tuple(dict.fromkeys([*encoder.ignore, *ignore])), formats=encoder.formats or formats or None
    )
    return copied


def is_trusted(model: Any) -> bool:
    """Say whether the model is made only of the table encoder and parts from libraries that are known not to crash."""
    if not reads_tables(model):
        return False
    libraries = {type(part).__module__.partition(".")[0] for _, part, _ in parts_of(model)}
    return libraries <= {"truescore", SKLEARN, *BOOSTERS}
