"""Coverage and false verdicts of cross-validation, and the bias of search: python studies/fitting.py

The true value is the score of the model fitted on all rows, measured on 20,000 new ones.
"""

from functools import partial

import numpy as np
from common import covers, percent, replicate, row, table
from lightgbm import LGBMClassifier
from scipy import stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import truescore as ts

TREE = DecisionTreeClassifier(random_state=0)


def sample(rng, rows, regression=False, groups=0, features=6, signal=1.0):
    def noise(*shape):
        own = rng.normal(size=(rows, *shape))
        return (own + rng.normal(size=(rows // groups, *shape)).repeat(groups, axis=0)) / np.sqrt(2) if groups else own

    X = noise(features)
    y = signal * (X[:, 0] + X[:, 1]) + noise()
    return X, y if regression else (y > 0).astype(int), np.arange(rows) // groups if groups else None


def true_score(rng, model, metric, **shape):
    X, y, _ = sample(rng, 20_000, **shape)
    return getattr(ts.metrics, metric)(y, model.predict_proba(X)[:, 1] if metric == "roc_auc" else model.predict(X))


def coverage(rng, seed, model, rows, repeats=1, **shape):
    X, y, groups = sample(rng, rows, **shape)
    names = ["rmse", "r2"] if shape.get("regression") else ["roc_auc", "accuracy"]
    study = ts.cross_validate(
        model, X, y, cv=ts.Scheme(repeats=repeats), groups=groups, metrics=names, random_state=seed
    )
    final, results = clone(model).fit(X, y), []
    for name in names:
        truth, scores = true_score(rng, final, name, **shape), study.folds[name].drop_nans().to_numpy()
        half = 1.96 * scores.std(ddof=1) / np.sqrt(len(scores))
        results += [
            covers(study[name].low, study[name].high, truth),
            covers(scores.mean() - half, scores.mean() + half, truth),
        ]
    return results


def false_verdicts(rng, seed, model, rows, repeats=1, **shape):
    """Two learners, each given one of two equally useful features and the same useless ones."""
    X, y, groups = sample(rng, rows, **shape)
    names = ["rmse", "r2"] if shape.get("regression") else ["roc_auc", "accuracy"]
    models = {
        name: make_pipeline(make_column_transformer(("passthrough", [own, 2, 3])), clone(model))
        for name, own in (("a", 0), ("b", 1))
    }
    study = ts.cross_validate(
        models, X, y, cv=ts.Scheme(repeats=repeats), groups=groups, metrics=names, random_state=seed
    )
    by_model = {name: study.folds[name].to_numpy().reshape(2, -1) for name in names}
    return [
        v
        for name in names
        for v in (
            study.compare("a", "b")[name].verdict != "inconclusive",
            stats.ttest_rel(*by_model[name]).pvalue < 0.05,
        )
    ]


def search(rng, seed, signal=0.0, metric="accuracy", even=False):
    X, y, _ = sample(rng, 100, features=10, signal=signal)
    y = rng.permutation(100) % 2 if even else y
    grid = {"max_depth": [1, 2, 4], "max_features": [1, 3], "random_state": range(4)}
    nested, flat = (
        ts.search(TREE, grid, X, y, scoring=metric, nested=nest, random_state=seed) for nest in (True, False)
    )
    truth = true_score(rng, nested.best_estimator, metric, features=10, signal=signal) if signal else 0.5
    errors = [value - truth for value in (nested.expected.value, flat.expected.value, nested.tuning_score)]
    return [*errors, *(covers(found.expected.low, found.expected.high, truth) for found in (nested, flat))]


def race(rng, seed, signal=0.0):
    X, y, _ = sample(rng, 200, signal=signal)
    booster = LGBMClassifier(min_child_samples=5, n_jobs=1, verbose=-1)
    space = {
        "n_estimators": ts.Range(20, 300, log=True),
        "learning_rate": ts.Range(0.01, 0.3, log=True),
        "num_leaves": ts.Range(2, 8),
    }
    nested, flat = (
        ts.search(booster, space, X, y, race=True, n_iter=12, nested=nest, random_state=seed) for nest in (True, False)
    )
    truths = [
        true_score(rng, found.best_estimator, "roc_auc", signal=signal) if signal else 0.5 for found in (nested, flat)
    ]
    return [
        nested.expected.value - truths[0],
        flat.expected.value - truths[1],
        nested.tuning_score - truths[0],
        covers(nested.expected.low, nested.expected.high, truths[0]),
        covers(flat.expected.low, flat.expected.high, truths[1]),
    ]


def search_row(title, times, one=search, **cell):
    results = replicate(partial(one, **cell), times)
    bias, covered = results[:, :3].mean(axis=0), [percent(column) for column in results[:, 3:].T]
    unbiased = "signal" in cell or abs(bias[0]) <= 0.01
    row(title, *(f"{value:+.3f}" for value in bias), *covered, met=covered[0] >= 90 and unbiased)


CELLS = {
    "Logistic regression, 100 rows": {"model": LogisticRegression(), "rows": 100},
    "A full tree, 200 rows": {"model": TREE, "rows": 200},
    "Nearest neighbour, 200 rows": {"model": KNeighborsClassifier(1), "rows": 200},
    "Logistic regression, 4 repeats": {"model": LogisticRegression(), "rows": 100, "repeats": 4},
    "A full tree, 4 repeats": {"model": TREE, "rows": 200, "repeats": 4},
    "Logistic regression, 40 groups of 5": {"model": LogisticRegression(), "rows": 200, "groups": 5},
    "Ridge regression, 100 rows": {"model": Ridge(), "rows": 100, "regression": True},
    "A full regression tree, 200 rows": {
        "model": DecisionTreeRegressor(random_state=0),
        "rows": 200,
        "regression": True,
    },
}
KNOWN_MISS = {
    "Known miss: ridge, 50 features, 100 rows": {"model": Ridge(), "rows": 100, "regression": True, "features": 50}
}

if __name__ == "__main__":
    columns = ("Learner and data", "ROC AUC or RMSE", "Accuracy or R²")
    table("Coverage of cross-validation: default (mean ± 1.96 sd / √folds)", *columns)
    for title, cell in (CELLS | KNOWN_MISS).items():
        rates = np.array([percent(column) for column in replicate(partial(coverage, **cell), 400).T]).reshape(-1, 2)
        row(
            title,
            *(f"{ours:.1f} ({usual:.0f})" for ours, usual in rates),
            met=title in KNOWN_MISS or rates[:, 0].min() >= 92,
        )
    table("False verdicts between learners: default (t-test on the folds)", *columns)
    for title, cell in CELLS.items():
        rates = np.array([percent(column) for column in replicate(partial(false_verdicts, **cell), 300).T]).reshape(
            -1, 2
        )
        row(title, *(f"{ours:.1f} ({usual:.0f})" for ours, usual in rates), met=rates[:, 0].max() <= 7.5)
    columns = ("Data", "Nested", "Not nested", "Tuning score", "Nested covers", "Not nested covers")
    table("Search of 24 trees on 100 rows: bias and coverage", *columns)
    search_row("Pure noise, ROC AUC", 400, metric="roc_auc")
    search_row("Pure noise, accuracy, even classes", 400, even=True)
    search_row("Pure noise, accuracy, random class shares", 1000)
    search_row("With signal, accuracy", 300, signal=1.0)
    table("Race of 12 boosters on 200 rows: bias and coverage", *columns)
    search_row("Pure noise, ROC AUC", 100, race)
    search_row("With signal, ROC AUC", 100, race, signal=1.0)
