"""Coverage and false verdicts of the survival metrics: python studies/survival.py

Each population has 400,000 rows, and its own value of a metric is the truth. A replication draws a sample from it. The
two models are equally good, because each row's two predictions are dealt to them at random. A third model gives
each row the prediction for another row, so it can rank no better than guessing.
"""

from functools import partial

import numpy as np
from cohorts import GROUP_SIZE, POPULATION, POPULATIONS, STEMS, population
from common import covers, percent, replicate, row, table

import truescore as ts

REPLICATIONS = 1000


def replication(rng, seed, name, rows):
    duration, event, risks, horizon, metrics, truths = population(name)
    groups = np.arange(rows) // GROUP_SIZE if "groups" in name else None
    if groups is None:
        drawn = rng.integers(0, POPULATION, rows)
    else:
        drawn = rng.integers(0, POPULATION // GROUP_SIZE, rows)[groups] * GROUP_SIZE + np.arange(rows) % GROUP_SIZE
    models = {"a": risks[0, drawn], "b": risks[1, drawn]}

    def evaluated(models, metrics):
        risk = {model: {horizon: values} for model, values in models.items()}
        return ts.evaluate_survival(
            duration[drawn], event[drawn], models, risk, groups=groups, metrics=metrics, random_state=seed
        )

    both = evaluated(models, metrics)
    useless = evaluated({"c": rng.choice(risks[0], rows)}, "c_index")
    estimates = [both["a", metric] for metric in metrics]
    return [
        np.count_nonzero(event[drawn] == 1),
        *(covers(estimate.low, estimate.high, truth) for estimate, truth in zip(estimates, truths, strict=True)),
        *(both.compare("a", "b")[metric].verdict != "inconclusive" for metric in metrics),
        useless.compare("baseline", "c")["c_index"].verdict == "better",
    ]


if __name__ == "__main__":
    cells = [(name, 200) for name in POPULATIONS] + [("80% censored", 2000), ("Competing events", 2000)]
    results = {
        f"{name}, {rows:,} rows": replicate(partial(replication, name=name, rows=rows), REPLICATIONS).T
        for name, rows in cells
    }
    table("Survival: coverage of 95% intervals", "Population", "Events", *STEMS)
    for name, (events, *columns) in results.items():
        rates = list(map(percent, columns[: len(STEMS)]))
        row(name, f"{events.mean():.0f}", *rates, met=min(rates) >= 92)
    table("Survival: verdicts between equal models", "Population", *STEMS, "A useless model beats guessing")
    for name, (_, *columns) in results.items():
        rates = list(map(percent, columns[len(STEMS) :]))
        row(name, *rates, met=max(rates) <= 7.5)
