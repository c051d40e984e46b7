"""How often the answer calls a model worth using, and how often the calibration curve's band holds the truth."""

from functools import partial

import numpy as np
from common import percent, replicate, row, table
from scipy import special

import truescore as ts

TIMES = 300


def useless(rng: np.random.Generator, seed: int, rows: int, risk: float, spread: float, size: int = 1) -> list[float]:
    """Risks that are unrelated to the outcome. Rows come in groups of `size` that share the outcome."""
    y = (rng.random(rows) < risk).astype(int).repeat(size)
    risks = special.expit(special.logit(risk) + spread * rng.normal(size=rows).repeat(size))
    groups = np.arange(rows).repeat(size) if size > 1 else None
    return claims(ts.evaluate(y, y_score=risks, groups=groups, metrics="oe_ratio", labels=[0, 1], random_state=seed))


def break_even(rng: np.random.Generator, seed: int, rows: int) -> list[float]:
    """The hardest case: risks so overstated that the true gain is exactly 0 at every threshold."""
    risks = rng.uniform(0.45, 0.9, rows)
    y = (rng.random(rows) < 2 * risks - 0.9).astype(int)
    return claims(ts.evaluate(y, y_score=risks, metrics="oe_ratio", random_state=seed))


def claims(result: ts.Evaluation) -> list[float]:
    """Whether any threshold has the verdict, and whether any plain interval lies above zero."""
    curve = result.decision_curve()
    return [(curve["gain_verdict"] == "better").any(), (curve["gain_low"] > 0).any()]


def calibrated(rng: np.random.Generator, seed: int, rows: int, level: float) -> list[float]:
    """Risks that are exactly right, with a ROC AUC of about 0.75."""
    risks = special.expit(level + rng.normal(size=rows))
    y = (rng.random(rows) < risks).astype(int)
    result = ts.evaluate(y, y_score=risks, metrics="oe_ratio", labels=[0, 1], random_state=seed)
    (model,) = result.to_dict()["clinical"][0]["models"]
    curve = {name: np.array(values, float) for name, values in model["curve"].items()}
    is_covered = (curve["low"] <= curve["stated"]) & (curve["stated"] <= curve["high"])
    is_faulted = any(not model[name]["low"] <= 1 <= model[name]["high"] for name in ("oe_ratio", "calibration_slope"))
    return [claims(result)[0], is_faulted, is_covered.mean()]


if __name__ == "__main__":
    table("Useless models that are called worth using", "Design", "By the verdicts, %", "By plain intervals, %")
    for name, design in {
        "200 rows, risk 20%": (200, 0.2, 1.0),
        "200 rows, risk 50%": (200, 0.5, 1.0),
        "2,000 rows, risk 2%": (2000, 0.02, 1.0),
        "2,000 rows, risk 20%": (2000, 0.2, 1.0),
        "2,000 rows, risk 20%, stated risks close together": (2000, 0.2, 0.2),
        "200 groups of 5 equal rows, risk 20%": (200, 0.2, 1.0, 5),
    }.items():
        results = replicate(lambda rng, seed, design=design: useless(rng, seed, *design), TIMES)
        row(name, *map(percent, results.T), met=percent(results[:, 0]) <= 5)
    for rows in (200, 5000):
        results = replicate(partial(break_even, rows=rows), TIMES)
        name = f"{rows:,} rows, breaking even at every threshold"
        row(name, *map(percent, results.T), met=percent(results[:, 0]) <= 5)
    table("Calibrated models", "Design", "Called worth using, %", "Called miscalibrated, %", "Band's coverage, %")
    for name, (rows, level) in {
        "200 rows, 40 events": (200, -1.65),
        "1,000 rows, 200 events": (1000, -1.65),
        "5,000 rows, 100 events": (5000, -4.35),
    }.items():
        results = replicate(partial(calibrated, rows=rows, level=level), TIMES)
        row(name, *map(percent, results.T), met=percent(results[:, 2]) >= 92)
