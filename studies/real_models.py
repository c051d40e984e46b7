"""The models that are evaluated on the real populations, and their true scores.

A worker can keep a cache only for a function that it imports, so these are not in the study's own script.
"""

from functools import cache

import numpy as np
from populations import population
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import truescore as ts

METRICS = {True: ["roc_auc", "accuracy", "log_loss"], False: ["rmse", "r2"]}
# The main model, the same without its strongest feature, and a tree or small forest, which states 0 and 1.
MODELS = ("linear", "weaker", "trees")
TRAINING_ROWS = 2000


def fitted(X, y, is_forest=False):
    """A function from features to each model's predictions."""
    if y.dtype == bool:
        linear, weaker = (LogisticRegression(solver="newton-cholesky").fit(part, y) for part in (X, X[:, 1:]))
        trees = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
        trees = (RandomForestClassifier(30, min_samples_leaf=5, random_state=0) if is_forest else trees).fit(X, y)
    else:
        linear, weaker = (Ridge().fit(part, y) for part in (X, X[:, 1:]))
        trees = DecisionTreeRegressor(min_samples_leaf=10, random_state=0).fit(X, y)

    def predict(model, new):
        return model.predict_proba(new)[:, 1] if y.dtype == bool else model.predict(new)

    return lambda new: np.array([predict(linear, new), predict(weaker, new[:, 1:]), predict(trees, new)])


def evaluated(y, predictions, **options):
    outputs = dict(zip(MODELS, predictions, strict=False))
    is_binary = y.dtype == bool
    given = {"y_score": outputs} if is_binary else {"y_pred": outputs, "task": "regression"}
    return ts.evaluate(y, **given, metrics=METRICS[is_binary], **options)


def true_scores(y, predictions):
    """Metrics × models."""
    found = evaluated(y, predictions, intervals=None)
    return np.array([[found[model, metric].value for model in MODELS] for metric in METRICS[y.dtype == bool]])


@cache
def fixed_models(name):
    data = population(name)
    rows = np.random.default_rng(0).choice(len(data.y), TRAINING_ROWS, replace=False)
    predictions = fitted(data.X[rows], data.y[rows], is_forest=True)(data.X)
    return predictions, true_scores(data.y, predictions)


@cache
def members(name):
    groups = population(name).groups
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
