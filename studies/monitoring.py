"""False alarms and power of `monitor`, on real populations: python studies/monitoring.py

Each replication trains a final model on a sample of a large table, and draws the periods from the table's other rows.
For a fall of 0.1 in ROC AUC, so many rows swap their labels that the score on those other rows drops by that much.
"""

from functools import partial

import numpy as np
import polars as pl
from common import percent, replicate, row, table
from populations import population
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

import truescore as ts

BINARY, REGRESSION = ("TV16", "nassCDS", "movies"), ("diamonds", "CPS1988", "hotel_rates")
KINDS = {
    "Plain": {},
    "Calibrated, with costs": {"calibrate": True, "costs": {"fp": 1, "fn": 5}},
    "Certified": {"require": "recall>=0.7"},
    "Regressor": {},
}
STEPS = {"day": ("1d", 365), "week": ("1w", 52), "month": ("1mo", 12)}
FALL = 0.1
REPLICATIONS = 120


def trained(rng, seed, kind, rows):
    """Return a final model, and the rows that it never saw."""
    data = population((REGRESSION if kind == "Regressor" else BINARY)[seed % 3])
    frame = pl.DataFrame(data.X).with_columns(y=data.y)[rng.permutation(len(data.y))]
    learner = LogisticRegression() if data.is_binary else Ridge()
    metric = "roc_auc" if data.is_binary else "rmse"
    study = ts.cross_validate(learner, frame[:rows], "y", cv=5, metrics=metric, random_state=seed)
    return study.finalize(**KINDS[kind]), frame[rows:]


def dated(rng, others, rows, every, periods=None):
    """Return `rows` of the other rows for each period of a year, or for its first `periods`."""
    step, count = STEPS[every]
    starts = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 12, 31), step, eager=True)[: periods or count]
    drawn = others[rng.integers(0, len(others), rows * len(starts))]
    return drawn.with_columns(date=starts.gather(np.arange(len(drawn)) // rows))


def is_worse(model, live, every="month", since=0):
    periods = ts.monitor(model, live, every=every).periods
    return "worse" in periods.filter(pl.col("start").dt.month() > since)["status"]


def notices(rng, model, others, sound_months):
    """Return whether either of two months with a fall is called worse, after so many sound months."""
    swapped = FALL / (roc_auc_score(others["y"], model.predict_proba(others)[:, 1]) - 0.5)
    live = dated(rng, others, 500, "month", sound_months + 2)
    is_swapped = (np.arange(len(live)) >= 500 * sound_months) & (rng.random(len(live)) < swapped)
    labels = np.where(is_swapped, rng.choice(others["y"].to_numpy(), len(live)), live["y"])
    return is_worse(model, live.with_columns(y=labels), since=sound_months)


def monthly(rng, seed, kind, rows):
    model, others = trained(rng, seed, kind, rows)
    alarms = [is_worse(model, dated(rng, others, size, "month")) for size in (100, 500)]
    return alarms + [np.nan if kind == "Regressor" else notices(rng, model, others, months) for months in (6, 0)]


def extreme(rng, seed, rows, every):
    model, others = trained(rng, seed, list(KINDS)[seed % 4], (500, 5000)[seed // 4 % 2])
    return [is_worse(model, dated(rng, others, rows, every), every)]


if __name__ == "__main__":
    columns = 'Any "worse", 100 rows a month', "500 rows a month", "Fall noticed after 6 sound months", "After none"
    table("Monitoring: a stable year, and a fall of 0.1 in ROC AUC", "Model and training rows", "Runs", *columns)
    for kind in KINDS:
        for rows in (500, 2000, 5000):
            results = replicate(partial(monthly, kind=kind, rows=rows), REPLICATIONS)
            rates = [percent(column) for column in results.T]
            is_met = max(rates[:2]) <= 5 and not min(rates[2:]) < 90
            row(f"{kind}, {rows:,}", str(len(results)), *rates, met=is_met)
    table("Monitoring: other stable years, with all kinds of model", "Periods", "Runs", 'Any "worse"')
    for rows, every, times in ((100_000, "month", 200), (100, "week", 200), (100, "day", 50)):
        results = replicate(partial(extreme, rows=rows, every=every), times)
        row(f"{rows:,} rows a {every}", str(len(results)), percent(results), met=percent(results) <= 5)
