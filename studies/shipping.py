"""Whether a final model keeps its promise, on real populations: python studies/shipping.py

Each replication samples 1,500 rows of a large table, and scores the very model that `finalize` made on 10,000 others.
"""

from functools import partial

import numpy as np
from common import covers, percent, replicate, row, table
from lightgbm import LGBMClassifier
from populations import population
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import truescore as ts

TABLES, ROWS, TRUTH_ROWS = ("TV16", "nassCDS", "Fertility", "movies"), 1500, 10_000
BOOSTER = LGBMClassifier(n_estimators=60, learning_rate=0.3, min_child_samples=3, n_jobs=1, verbose=-1)
MODELS = {
    "An overfitting booster": (BOOSTER, None, 400),
    "A strongly shrunk linear model": (LogisticRegression(C=0.001), None, 400),
    "The winner of a race of 12 boosters": (
        BOOSTER,
        {"num_leaves": [2, 4, 8, 31], "colsample_bytree": [0.3, 0.6, 1]},
        200,
    ),
}
RULES = ("recall>=0.9", "specificity>=0.9", "precision>=0.65")
WISHES = {
    "None": {},
    "A certified recall": {"require": RULES[0]},
    "Calibrated, top 5%": {"calibrate": True, "share": 0.05},
    "Best F1": {"maximize": "f1"},
    "A miss costs five alarms": {"costs": {"fp": 1, "fn": 5}},
}
METRICS = ("roc_auc", "log_loss", "precision", "recall", "f1")


def true_scores(labels, scores, y):
    found = ts.evaluate(y, labels, scores, score_type="probability", intervals=None)
    return {name: found[name].value for name in (*METRICS, "specificity")}


def misses(rule, truth):
    name, bar = rule.split(">=")
    return float(truth[name] < float(bar))


def one(rng, seed, model, grid):
    data = population(TABLES[seed % len(TABLES)])
    order = rng.permutation(len(data.y))
    (X, y), (new_X, new_y) = ((data.X[rows], data.y[rows]) for rows in np.split(order[: ROWS + TRUTH_ROWS], [ROWS]))
    if grid:
        found = ts.search(model, grid, X, y, race=True, random_state=seed)
        study, whole = found.evaluation, found.best_estimator
    else:
        found = study = ts.cross_validate(model, X, y, cv=5, random_state=seed)
        whole = clone(model).fit(X, y)
    whole_scores, results = whole.predict_proba(new_X)[:, 1], []

    def finalized(**wishes):
        try:
            final = found.finalize(**wishes)
        except ts.InputError:
            return None, None
        scores = final.predict_proba(new_X)[:, 1]
        return final, true_scores(final.predict(new_X), scores, new_y)

    made = {rule: finalized(require=rule) for rule in RULES}
    for rule, (final, truth) in made.items():
        usual = study.choose_threshold(require=rule).value
        usual_truth = usual and true_scores(whole_scores >= usual, whole_scores, new_y)
        results += [misses(rule, truth) if final else np.nan, misses(rule, usual_truth) if usual else np.nan]
    for wishes in WISHES.values():
        final, truth = made.get(wishes.get("require")) or finalized(**wishes)
        results += [covers(final.expected[name].low, final.expected[name].high, truth[name]) for name in METRICS]
    return results


if __name__ == "__main__":
    results = {
        name: replicate(partial(one, model=model, grid=grid), times) for name, (model, grid, times) in MODELS.items()
    }
    columns = "Misses, of those certified", "The folds' threshold on a refit misses", "One is certified"
    table("Final models: certified rules", "Model and rule", *columns)
    for name, found in results.items():
        for at, rule in enumerate(RULES):
            own, usual = found[:, 2 * at], found[:, 2 * at + 1]
            row(
                f"{name}, {rule}", percent(own), percent(usual), percent(1.0 * ~np.isnan(own)), met=not percent(own) > 7
            )
    table("Final models: coverage of `expected`, for the worst of the three models", "Goal", *METRICS)
    coverage = np.min([100 * np.nanmean(found[:, 2 * len(RULES) :], axis=0) for found in results.values()], axis=0)
    for title, cells in zip(WISHES, coverage.reshape(len(WISHES), -1), strict=True):
        row(title, *cells, met=cells.min() >= 90)
