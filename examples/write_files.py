"""Writes the files that the manual's commands use. The patients are simulated."""

import numpy as np
import polars as pl
from scipy.special import expit

rng = np.random.default_rng(0)
patient = np.arange(250).repeat(4)
age, frailty = rng.integers(30, 90, 250)[patient], rng.normal(size=250)[patient]
marker = rng.normal(size=1000)
risk = 1.5 * marker + (age - 60) / 20 - 1
relapse = np.where(rng.random(1000) < expit(risk + frailty), "yes", "no")
visits = pl.DataFrame(
    {
        "patient": patient,
        "age": age,
        "clinic": rng.choice(["north", "south", "east"], 250)[patient],
        "marker": marker.round(2),
        "relapse": relapse,
    }
)
visits.write_csv("visits.csv")
scores = {"old": expit(0.6 * (risk + rng.normal(0, 1.2, 1000))).round(4), "new": expit(0.85 * risk).round(4)}
visits.select("patient", "clinic", "relapse").with_columns(**scores).write_csv("test.csv")
print("Wrote visits.csv and test.csv")
