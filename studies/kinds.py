"""Coverage and false verdicts for items, retrieval, multilabel and forecasts: python studies/kinds.py

Rows are drawn from real files in ../shared/data, and the truth is the score on all of a file. Two equally good models
are made by dealing two real ones' predictions out at random.
"""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import covers, percent, replicate, row, table
from scipy.special import ndtri

import truescore as ts

DATA, REPLICATIONS = Path(__file__).parents[2] / "shared" / "data", 1000
LABEL_METRICS = [
    "f1_macro",
    "f1_micro",
    "f1_samples",
    "precision_macro",
    "hamming_loss",
    "average_precision_macro",
    "roc_auc_macro",
]
FORECAST_METRICS = ["mae", "wape", "relative_mae", "pinball_loss", "coverage_80", "interval_score_80"]
HORIZONS, SERIES, NORMAL_QUANTILES = 6, 5, ndtri([0.1, 0.5, 0.9])


def dealt(rng, pair, units=None):
    first, second = pair
    is_swapped = rng.random(len(first)) < 0.5
    is_swapped = (is_swapped if units is None else is_swapped[units]).reshape(-1, *[1] * (first.ndim - 1))
    return np.where(is_swapped, second, first), np.where(is_swapped, first, second)


def outcome(real, equal, truths):
    """For each metric: whether each model's interval covers, and whether equals get a verdict."""
    results = []
    for metric, own in truths.items():
        results += [
            covers(real[model, metric].low, real[model, metric].high, truth)
            for model, truth in zip("ab", own, strict=True)
        ]
        results.append(equal.compare("a", "b")[metric].verdict != "inconclusive")
    return results


def values_of(evaluation, metrics):
    return {metric: [evaluation[model, metric].value for model in "ab"] for metric in metrics}


def of_rows(rng, seed, evaluate, truths, shared, pair, size):
    rows = rng.integers(0, len(pair[0]), size)
    own, sample = [one[rows] for one in pair], None if shared is None else shared[rows]
    return outcome(evaluate(sample, own, seed), evaluate(sample, dealt(rng, own), seed), truths)


def drawn(evaluate, metrics, shared, pair, size):
    evaluate = partial(evaluate, metrics)
    truths = values_of(evaluate(shared, pair, 0), metrics)
    return metrics, partial(of_rows, evaluate=evaluate, truths=truths, shared=shared, pair=pair, size=size)


def items(metrics, _, pair, seed):
    """A row of each matrix holds an item's samples."""
    item = np.arange(len(pair[0])).repeat(pair[0].size // len(pair[0]))
    return ts.evaluate_items(
        {"a": pair[0].ravel(), "b": pair[1].ravel()}, item=item, metrics=metrics, random_state=seed
    )


def retrieval(metrics, qrels, pair, seed):
    runs = {model: dict(enumerate(own)) for model, own in zip("ab", pair, strict=True)}
    return ts.evaluate_retrieval(dict(enumerate(qrels)), runs, metrics, random_state=seed)


def multilabel(metrics, truth, pair, seed):
    return ts.evaluate(
        truth, y_score=dict(zip("ab", pair, strict=True)), metrics=metrics, task="multilabel", random_state=seed
    )


def forecasts(metrics, shared, pair, seed, relation="time"):
    """`shared` holds the truth, the baseline, the time or group, and any horizon; a model three quantiles."""
    models = dict(zip("ab", pair, strict=True))
    return ts.evaluate(
        shared[:, 0],
        {model: own[:, 1] for model, own in models.items()},
        quantiles={model: {0.1: own[:, 0], 0.9: own[:, 2]} for model, own in models.items()},
        baseline=shared[:, 1],
        metrics=metrics,
        random_state=seed,
        horizon=shared[:, 3] if relation == "time" else None,
        **{relation: shared[:, 2]},
    )


def walks(rng, cutoffs):
    """Random walks with a common shock, forecast from every step. Two models each see the last value with noise."""
    steps = (rng.normal(size=(SERIES, cutoffs + HORIZONS)) + rng.normal(size=cutoffs + HORIZONS)) / np.sqrt(2)
    level = steps.cumsum(axis=1)
    series, cutoff, horizon = (axis.ravel() for axis in np.mgrid[:SERIES, :cutoffs, 1 : HORIZONS + 1])
    # The change since the cut-off, so that the truth does not wander.
    truth = 50 + level[series, cutoff + horizon] - level[series, cutoff]
    first, second, naive = 50 + rng.normal(size=(3, SERIES, cutoffs))[:, series, cutoff] * np.array([1, 1, 2])[:, None]
    reach = np.outer(np.sqrt(horizon + 1), NORMAL_QUANTILES)
    return np.column_stack([truth, naive, cutoff + horizon, horizon]), (first[:, None] + reach, second[:, None] + reach)


def overlapping(rng, seed, cutoffs, truths):
    found = forecasts(FORECAST_METRICS, *walks(rng, cutoffs), seed)
    return outcome(found, found, truths)


def of_series(rng, seed, shared, pair, truths):
    members = [np.flatnonzero(shared[:, 2] == at) for at in rng.choice(np.unique(shared[:, 2]), 30)]
    rows, groups = np.concatenate(members), np.repeat(np.arange(len(members)), list(map(len, members)))
    sample, own = np.column_stack([shared[rows, :2], groups]), [one[rows] for one in pair]
    run = partial(forecasts, FORECAST_METRICS, sample, seed=seed, relation="groups")
    return outcome(run(own), run(dealt(rng, own, groups)), truths)


def by_query(name, field):
    found = {}
    for line in (DATA / "retrieval/dl19" / name).read_text().splitlines():
        words = line.split()
        found.setdefault(words[0], {})[words[2]] = float(words[field])
    return np.array([found[query] for query in sorted(found)])


def cells():
    wide = pl.read_csv(DATA / "items/livebench.csv").pivot("model", index="question_id", values="score")
    pair = [wide[model].to_numpy() for model in ("claude-3-5-sonnet-20240620", "gpt-4o-2024-08-06")]
    for size in (20, 200):
        yield f"LiveBench, {size} items", *drawn(items, ["mean"], None, pair, size)
    easy = wide.drop("question_id").mean_horizontal().to_numpy() > 0.8
    yield "LiveBench's easiest, near 1, 50 items", *drawn(items, ["mean"], None, [one[easy] for one in pair], 50)
    passed = pl.read_csv(DATA / "items/cruxeval_codellama7b_samples.csv").sort("task", "item")["passed"].to_numpy()
    for size in (20, 200):
        pair = list(passed.reshape(2, -1, 10).astype(float))
        yield f"CRUXEval, {size} items of 10 samples", *drawn(items, ["mean", "pass@5", "pass^5"], None, pair, size)
    qrels, runs = by_query("qrels.txt", 3), [by_query(f"{run}.run", 4) for run in ("bm25", "splade")]
    yield "DL19, 25 queries", *drawn(retrieval, ["ndcg@10", "map", "mrr", "precision@10", "success@1"], qrels, runs, 25)
    for name, size in (("emotions", 50), ("emotions", 200), ("birds", 100), ("birds", 300)):
        frame = pl.read_csv(DATA / f"multilabel/{name}.csv")
        truth, *pair = (frame.select(f"^{prefix}_.*$").to_numpy() for prefix in ("true", "linear", "forest"))
        yield f"Multilabel {name}, {size} rows", *drawn(multilabel, LABEL_METRICS, truth, pair, size)
    frame = pl.read_csv(DATA / "forecasts/housing_forecasts.csv")
    shared = frame.select("y", "SeasonalNaive", pl.col("unique_id").rank("dense")).to_numpy()
    pair = [frame.select(f"{model}-lo-80", model, f"{model}-hi-80").to_numpy() for model in ("AutoETS", "Theta")]
    truths = values_of(forecasts(FORECAST_METRICS, shared, pair, 0, "groups"), FORECAST_METRICS)
    yield "Housing, 30 series as groups", FORECAST_METRICS, partial(of_series, shared=shared, pair=pair, truths=truths)
    truths = values_of(forecasts(FORECAST_METRICS, *walks(np.random.default_rng(0), 100_000), 0), FORECAST_METRICS)
    for cutoffs in (24, 100):
        one = partial(overlapping, cutoffs=cutoffs, truths=truths)
        yield f"Simulated, {HORIZONS} overlapping horizons, {cutoffs} cut-offs", FORECAST_METRICS, one


if __name__ == "__main__":
    table("Other kinds of task", "Data", "Coverage, median", "Lowest", "False verdicts, worst")
    for title, metrics, one in cells():
        results = replicate(one, REPLICATIONS).reshape(-1, len(metrics), 3)
        shares = np.array([[percent(column) for column in own.T] for own in results.swapaxes(0, 1)])
        coverage, false = shares[:, :2].min(axis=1), shares[:, 2]
        lowest = f"{coverage.min():.1f} ({metrics[coverage.argmin()]})"
        worst = f"{false.max():.1f} ({metrics[false.argmax()]})"
        row(title, np.median(shares[:, :2]), lowest, worst, met=coverage.min() >= 92 and false.max() <= 7.5)
