"""Intervals and verdicts about recipes, on real trained models: python studies/runs.py

Each recipe is trained 60 times on 1,000 rows of a real table, and predicts 10,000 other rows. The mean score of those
runs on those rows is the truth. A replication draws some runs and some rows, for two recipes and for a second set of
runs of the first. The last table needs ../shared.
"""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from common import covers, percent, replicate, row, table
from populations import population
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale

import truescore as ts

RUNS, TRAINING_ROWS, OTHER_ROWS = 60, 1000, 10_000
REPLICATIONS = 200
CASES = [("TV16", "roc_auc"), ("nassCDS", "accuracy"), ("CPS1988", "rmse"), ("diamonds", "rmse")]
BERT = Path(__file__).parents[2] / "shared/data/runs/bert_100_seeds.csv"


def trained(name):
    """Return the other rows' truth, and the predictions of a small network and of randomised trees, as runs × rows."""
    data = population(name)
    rows = np.random.default_rng(0).permutation(len(data.y))[: TRAINING_ROWS + OTHER_ROWS]
    X, y = scale(data.X[rows]), data.y[rows] if data.is_binary else scale(data.y[rows])
    network, trees = (MLPClassifier, ExtraTreesClassifier) if data.is_binary else (MLPRegressor, ExtraTreesRegressor)

    def predicted(model):
        model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
        return model.predict_proba(X[TRAINING_ROWS:])[:, 1] if data.is_binary else model.predict(X[TRAINING_ROWS:])

    recipes = (
        partial(network, hidden_layer_sizes=16, learning_rate_init=0.02, max_iter=30),
        partial(trees, 10, min_samples_leaf=5),
    )
    return y[TRAINING_ROWS:], [np.array([predicted(make(random_state=run)) for run in range(RUNS)]) for make in recipes]


def evaluated(y, models, metric, seed=0, **options):
    argument = "y_score" if y.dtype == bool else "y_pred"
    return ts.evaluate(y, **{argument: models}, metrics=metric, random_state=seed, **options)


def replication(rng, seed, y, pools, metric, truths, runs, rows):
    """Return a false verdict, and then the error, coverage and width of a gap and of a recipe's score."""
    drawn = rng.integers(0, len(y), rows)
    # The first recipe alternates, so that both are compared with themselves.
    first, second = (0, 1) if seed % 2 else (1, 0)
    chosen = {"a": first, "again": first, "b": second}
    models = {name: ts.Runs(list(pools[pool][rng.integers(0, RUNS, runs)][:, drawn])) for name, pool in chosen.items()}
    result = evaluated(y[drawn], models, metric, seed)
    figures = [result.compare("a", "again")[metric].p_value < 0.05]
    gap = result.compare("a", "b")[metric]
    for estimate, truth in ((gap, truths[second] - truths[first]), (result["a", metric], truths[first])):
        figures += [estimate.value - truth, covers(estimate.low, estimate.high, truth), estimate.high - estimate.low]
    return figures


def over_the_oracle(errors, widths):
    """Return the mean width over that of the central 95% of the errors, for each of the two alternating recipes."""
    # A normal range is far steadier than the quantiles of a few hundred errors.
    return f"{np.mean([widths[start::2].mean() / (3.92 * errors[start::2].std()) for start in (0, 1)]):.2f}"


def bert_replication(rng, seed, accuracies, runs):
    """Return whether truescore's interval and a percentile bootstrap of the runs hold the mean of all 100 runs."""
    drawn = accuracies[rng.choice(len(accuracies), runs, replace=False)]
    # Only each run's accuracy on the 30 kinds of 1,000 items is public, so the items of a kind are taken in one order.
    items = [(np.arange(1000) < np.round(1000 * run[:, None])).ravel() for run in drawn]
    estimate = ts.evaluate_items(ts.Runs(items), random_state=seed)["mean"]
    resampled = np.quantile(rng.choice(drawn.mean(axis=1), (2000, runs)).mean(axis=1), [0.025, 0.975])
    return [covers(*bounds, accuracies.mean()) for bounds in ((estimate.low, estimate.high), resampled)]


if __name__ == "__main__":
    columns = "False verdicts", "Gap covered", "Its width over the oracle's", "Score covered", "Its width"
    table("Recipes: a small network and randomised trees", "Table, metric, runs and rows", *columns)
    for name, metric in CASES:
        y, pools = trained(name)
        truths = [evaluated(y, ts.Runs(list(pool)), metric, intervals=None)[metric].value for pool in pools]
        for runs, rows in product((3, 5, 10), (300, 3000)):
            one = partial(replication, y=y, pools=pools, metric=metric, truths=truths, runs=runs, rows=rows)
            false, *figures = replicate(one, REPLICATIONS).T
            rates = percent(false), percent(figures[1]), percent(figures[4])
            widths = over_the_oracle(figures[0], figures[2]), over_the_oracle(figures[3], figures[5])
            is_met = rates[0] <= 6 and min(rates[1:]) >= 92 and max(map(float, widths)) <= 1.2
            row(f"{name}, {metric}, {runs}, {rows:,}", *rates[:2], widths[0], rates[2], widths[1], met=is_met)
    if BERT.exists():
        accuracies = pl.read_csv(BERT).select(pl.col(r"^[lsc][ne]_.*$")).to_numpy()
        table("BERT on HANS: coverage of the mean of 100 runs", "Runs", "truescore", "Bootstrap of runs, as in rliable")
        for runs in (3, 5, 10):
            results = replicate(partial(bert_replication, accuracies=accuracies, runs=runs), 10 * REPLICATIONS)
            row(str(runs), *map(percent, results.T), met=percent(results[:, 0]) >= 92)
