"""What a final model gains from using all rows, on real populations: python studies/all_rows.py

Each replication samples 500 or 2,000 rows of a large table, and scores the final model on 10,000 others. It is set
beside a plain fit on all rows, and beside the model that holds out a fifth of them, as a hold-out split gives.
"""

from functools import partial

import numpy as np
from common import percent, replicate, row, table
from lightgbm import LGBMClassifier
from populations import population
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import truescore as ts

TABLES, TRUTH_ROWS = ("TV16", "nassCDS", "Fertility", "movies"), 10_000
BOOSTER = LGBMClassifier(n_estimators=40, learning_rate=0.3, min_child_samples=3, n_jobs=1, verbose=-1)
MODELS = {
    "An overfitting booster": (BOOSTER, None),
    "A linear model": (LogisticRegression(), None),
    "A strongly shrunk linear model": (LogisticRegression(C=0.001), None),
    "The winner of a search of 12 trees": (
        DecisionTreeClassifier(random_state=0),
        {"max_depth": [2, 3, 5, 8], "min_samples_leaf": [1, 10, 30]},
    ),
}
COSTS = {"fp": 1, "fn": 5}
METRICS = ("roc_auc", "log_loss", "cost")
REPLICATIONS = 200


def true_scores(model, X, y):
    probabilities, flagged = model.predict_proba(X)[:, 1], model.predict(X)
    cost = np.mean(COSTS["fp"] * (flagged & ~y) + COSTS["fn"] * (~flagged & y))
    return np.array([roc_auc_score(y, probabilities), log_loss(y, probabilities), cost])


def one(rng, seed, rows, model, grid):
    data = population(TABLES[seed % len(TABLES)])
    order = rng.permutation(len(data.y))
    (X, y), new = ((data.X[part], data.y[part]) for part in np.split(order[: rows + TRUTH_ROWS], [rows]))
    options = {"random_state": seed}
    if grid:
        result = ts.search(model, grid, X, y, **options)
        held_out = ts.search(model, grid, X, y, test_size=0.2, **options)
        plain = result.best_estimator
    else:
        result = ts.cross_validate(model, X, y, cv=5, metrics="roc_auc", **options)
        held_out = ts.cross_validate(model, X, y, cv=ts.Scheme(test_size=0.2), metrics="roc_auc", **options)
        plain = clone(model).fit(X, y)
    final, former = (source.finalize(calibrate=True, costs=COSTS) for source in (result, held_out))
    truth = true_scores(final, *new)
    promised = [final.expected[name] for name in METRICS]
    return [
        truth[0] - roc_auc_score(new[1], plain.predict_proba(new[0])[:, 1]),
        *(truth - true_scores(former, *new))[1:],
        *(estimate.high - estimate.low for estimate in promised),
        *(former.expected[name].high - former.expected[name].low for name in METRICS),
        truth[0] < promised[0].low,
        *(value > estimate.high for value, estimate in zip(truth[1:], promised[1:], strict=True)),
    ]


if __name__ == "__main__":
    table(
        "Final models on all rows",
        "Model and rows",
        "ROC AUC, minus a plain fit's",
        "Log loss, minus the held-out model's",
        "Cost, likewise",
        "Promise narrower by, at least",
        "Falls short: ROC AUC",
        "Log loss",
        "Cost",
    )
    for name, (model, grid) in MODELS.items():
        for rows in (500, 2000):
            results = replicate(partial(one, rows=rows, model=model, grid=grid), REPLICATIONS)
            means = results.mean(axis=0)
            narrower = 100 * (1 - means[3:6] / means[6:9]).min()
            short = [percent(column) for column in results[:, 9:].T]
            is_met = means[0] > -0.0005 and means[1:3].max() < 0 and narrower >= 100 / 3 and max(short) <= 5
            row(f"{name}, {rows:,}", *(f"{mean:+.4f}" for mean in means[:3]), narrower, *short, met=is_met)
