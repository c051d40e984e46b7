"""Prediction intervals beside MAPIE, in time and memory: python benchmarks/prediction_intervals.py

Each tool runs in a process of its own. It fits a ridge regression with five folds, and gives 90% intervals for as many
new rows. The noise grows with one of the ten columns. Memory is the peak beyond the imports and the two tables.
"""

import json
import sys
import time
import warnings

import numpy as np
import psutil
from sklearn.linear_model import Ridge
from timing import MEMORY_CAP, duration, in_process

LEVEL, COLUMNS, TARGET_BYTES = 0.9, 10, 10**9


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, COLUMNS))
    return X, X[:, :3].sum(axis=1) + np.exp(X[:, 0] / 2) * rng.normal(size=rows)


def ours():
    import truescore as ts

    def run(X, y, new):
        return ts.cross_validate(Ridge(), X, y, cv=5, n_jobs=1).finalize(interval=LEVEL).predict_interval(new)

    return run


def cross_conformal():
    from mapie.regression import CrossConformalRegressor

    def run(X, y, new):
        model = CrossConformalRegressor(Ridge(), confidence_level=LEVEL, cv=5, random_state=0)
        return model.fit_conformalize(X, y).predict_interval(new)[1][:, :, 0]

    return run


def split_conformal():
    from mapie.regression import SplitConformalRegressor

    def run(X, y, new):
        held = len(y) // 5
        model = SplitConformalRegressor(Ridge(), confidence_level=LEVEL, prefit=False).fit(X[held:], y[held:])
        return model.conformalize(X[:held], y[:held]).predict_interval(new)[1][:, :, 0]

    return run


TOOLS = {"truescore": ours, "MAPIE, CV+": cross_conformal, "MAPIE, split": split_conformal}


def measure(tool, rows):
    """Print the CPU seconds, the bytes held at the start, the coverage, its worst fifth and the interval score."""
    warnings.simplefilter("ignore")
    run = TOOLS[tool]()
    run(*table(200, 2), table(10, 3)[0])
    (X, y), (new, truth) = table(rows, 0), table(rows, 1)
    held, start = psutil.Process().memory_info().rss, time.process_time()
    low, high = run(X, y, new).T
    seconds = time.process_time() - start
    inside = (low <= truth) & (truth <= high)
    worst = min(inside[fifth].mean() for fifth in np.array_split(np.argsort(new[:, :3].sum(axis=1)), 5))
    score = high - low + 2 / (1 - LEVEL) * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0))
    print(json.dumps([seconds, held, inside.mean(), worst, score.mean()]))


def compare():
    print("| Rows | Tool | CPU time | Memory | Coverage | Worst fifth | Interval score |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    for rows in (10_000, 1_000_000):
        for tool in TOOLS:
            try:
                output, peak = in_process(__file__, tool, str(rows))
            except RuntimeError:
                print(f"| {rows:,} | {tool} | | failed, or over {MEMORY_CAP >> 30} GiB | | | |", flush=True)
                continue
            seconds, held, coverage, worst, score = json.loads(output)
            missed = ", **missed**" if tool == "truescore" and peak - held > TARGET_BYTES else ""
            memory = f"{max(peak - held, 0) / 1e6:,.0f} MB{missed}"
            cells = [duration(seconds), memory, f"{coverage:.1%}", f"{worst:.1%}"]
            print(f"| {rows:,} | {tool} | {' | '.join(cells)} | {score:.2f} |", flush=True)


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2])) if len(sys.argv) > 1 else compare()
