"""Survival metrics beside lifelines and R's riskRegression, and their growth up to five million rows.

    python benchmarks/survival.py [RSCRIPT]

RSCRIPT is the path of an Rscript that has riskRegression. Without it, R is not timed. Every row has its own duration,
which is the slowest case for truescore. Imports and reading are not timed.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import polars as pl
from timing import duration, header, in_process, ranged, row, runs

import truescore as ts

HORIZONS = (0.5, 1, 2)
MODELS = ("old", "new")
IN_R = """\
suppressMessages({library(riskRegression); library(prodlim); library(survival)})
d <- read.csv(commandArgs(TRUE)[1])
risks <- list(old = as.matrix(d[grep("old_", names(d))]), new = as.matrix(d[grep("new_", names(d))]))
score <- function() Score(risks, Hist(time, event) ~ 1, d, times = c(0.5, 1, 2), se.fit = TRUE)
cat(min(replicate(3, system.time(score())[["elapsed"]])))
"""


def cohort(rows):
    """Return a table with about half of its rows censored, and two models' scores and risks."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=rows)
    event_time = rng.exponential(3, rows) / np.exp(signal)
    censoring_time = rng.uniform(0, 5, rows)
    columns = {"time": np.minimum(event_time, censoring_time), "event": (event_time <= censoring_time).astype(np.int8)}
    for model, noise in zip(MODELS, (0.6, 0.4), strict=True):
        columns[model] = 0.6 * (signal + noise * rng.normal(size=rows))
        columns |= {f"{model}_{horizon}": -np.expm1(-horizon / 3 * np.exp(columns[model])) for horizon in HORIZONS}
    return pl.DataFrame(columns)


def whole(table, metrics=None):
    """Evaluate both models at all horizons, and return the result."""
    scores = {model: model for model in MODELS}
    risks = {model: f"{model}_" for model in MODELS}
    return ts.evaluate_survival("time", "event", scores, risks, data=table, metrics=metrics)


def beside_lifelines():
    from lifelines.utils import concordance_index

    time_, event, score = cohort(200_000).select("time", "event", "new")
    times = runs(
        lambda: ts.evaluate_survival(time_, event, score)["c_index"].low,
        lambda: concordance_index(time_.to_numpy(), -score.to_numpy(), event.to_numpy()),
        rounds=2,
    )
    ranged("Harrell's C with its interval, 200,000 rows", times, "lifelines' bare value", at_least=5)


def beside_r(rscript):
    table = cohort(100_000)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.write_csv(file.name)
        in_r = partial(subprocess.run, [rscript, "-e", IN_R, file.name], capture_output=True, check=True)
        peer = [float(in_r().stdout) for _ in range(3)]
    same = [f"{stem}@{horizon}" for stem in ("roc_auc", "brier_score") for horizon in HORIZONS]
    jobs = {
        "ROC AUC and Brier score of two models at three horizons, 100,000 rows": lambda: whole(table, same),
        "The same with all default metrics": lambda: whole(table),
        "That result printed, which adds the last horizon's decision curve": lambda: str(whole(table)),
        "That result as JSON, with every horizon's curves": lambda: whole(table).to_dict(),
    }
    for work, ours in zip(jobs, runs(*jobs.values(), rounds=2).T, strict=True):
        ranged(work, np.column_stack([ours, peer]), "riskRegression", at_least=3)


def growth():
    for rows in (500_000, 5_000_000):
        output, peak = in_process(__file__, "--rows", str(rows))
        work = f"All default metrics and curves, {rows:,} rows"
        row(work, duration(float(output)), "", f"{peak / 1e9:.2f} GB with the table", "2 GB", peak <= 2e9)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--rows"]:
        table = cohort(int(sys.argv[2]))
        whole(table[:1000])
        start = time.perf_counter()
        whole(table).to_dict()
        print(time.perf_counter() - start)
    else:
        header()
        beside_lifelines()
        for rscript in sys.argv[1:]:
            beside_r(rscript)
        growth()
