"""What training runs cost: the same rows of item scores, with `run` and as mere samples.

    python benchmarks/runs.py

The times are CPU times, and include the printed result.
"""

import time

import numpy as np
import polars as pl
from timing import header, within

import truescore as ts

MODELS, RUNS, ITEMS = 100, 5, 10_000


def scores(are_passes):
    """Return a row for each model, run and item. Models, runs and items all differ in how well they score."""
    rng = np.random.default_rng(0)
    skill = rng.normal(0, 0.3, (MODELS, 1, 1)) + rng.normal(0, 0.05, (MODELS, RUNS, 1))
    chance = 1 / (1 + np.exp(rng.normal(size=ITEMS) - skill))
    noise = rng.random(chance.shape)
    model, seed, item = np.indices(chance.shape).reshape(3, -1)
    score = (noise < chance).astype(float) if are_passes else (chance + noise) / 2
    return pl.DataFrame({"model": model, "seed": seed, "item": item, "score": score.ravel()})


def cpu_seconds(table, run):
    start = time.process_time()
    str(ts.evaluate_items("score", model="model", item="item", run=run, data=table))
    return time.process_time() - start


if __name__ == "__main__":
    header()
    for kind, are_passes in (("pass or fail", True), ("graded scores", False)):
        table = scores(are_passes)
        cpu_seconds(table.filter(pl.col("model") < 3), "seed")
        times = np.min([[cpu_seconds(table, run) for run in ("seed", False)] for _ in range(2)], axis=0)
        within(f"{MODELS} models × {RUNS} runs × {ITEMS:,} items, {kind}", *times, "without `run`", 3)
