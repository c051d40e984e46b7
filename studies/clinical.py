"""Coverage and false verdicts of the clinical metrics and weighted kappa: python studies/clinical.py

A true score is the metric on two million rows. Two models are equal if they differ only in noise of the same size.
"""

from functools import cache, partial

import numpy as np
from common import covers, percent, replicate, row, table
from scipy.special import expit

import truescore as ts

RISK_METRICS = ["calibration_slope", "calibration_intercept", "oe_ratio", "ici", "net_benefit_5", "net_benefit_20"]
KAPPAS = ["kappa_linear", "kappa_quadratic"]
POPULATION = 2_000_000
REPLICATIONS = 1000
LEAST_COVERAGE = 92
MOST_FALSE_VERDICTS = 7.5


def risks(rng, rows, level=-1.7, spread=1.2, slope=1.0, shift=0.0, group=1, weights=0.0, digits=None):
    """Two equal models, each of which sees half of a row's risk and shares a quarter with the other.

    With the defaults both are nearly calibrated, and a fifth of the rows have the event.
    """
    groups = np.arange(rows) // group
    shared, first, second = rng.normal(size=(3, rows)) * spread / np.sqrt(2)
    of_group = rng.normal(0, 0.7 * (group > 1), rows)[groups]
    truth = rng.random(rows) < expit(level + shared + (first + second) / 2 + of_group)
    scores = {name: expit(level + shift + (shared + seen / 2) / slope) for name, seen in (("a", first), ("b", second))}
    if digits:
        scores = {name: values.round(digits).clip(0.02, 0.98) for name, values in scores.items()}
    return {
        "y_true": truth,
        "y_score": scores,
        "groups": groups if group > 1 else None,
        "sample_weight": rng.lognormal(0, weights, rows) if weights else None,
    }


def grades(rng, rows, noise=0.6, cuts=(-0.8, 0, 0.7, 1.4), blunders=0.0):
    """Two equal graders. A share of `blunders` of their grades is picked at random."""
    severity = rng.normal(size=rows)

    def graded():
        grade = np.digitize(severity + rng.normal(0, noise, rows), cuts)
        return np.where(rng.random(rows) < blunders, rng.integers(0, len(cuts) + 1, rows), grade)

    labels = range(len(cuts) + 1)
    return {"y_true": np.digitize(severity, cuts), "y_pred": {"a": graded(), "b": graded()}, "labels": labels}


RISK_CASES = {
    "200 rows, 40 events": (200, risks),
    "200 rows, too extreme": (200, partial(risks, slope=0.6)),
    "200 rows, too high": (200, partial(risks, shift=0.7)),
    "200 rows, strong model": (200, partial(risks, level=-2.6, spread=3)),
    "200 rows, risks in tenths": (200, partial(risks, slope=0.7, digits=1)),
    "1,000 rows, 40 events": (1000, partial(risks, level=-3.7, slope=0.8)),
    "2,000 rows": (2000, partial(risks, slope=0.8, shift=-0.3)),
    "400 weighted rows": (400, partial(risks, slope=0.8, weights=0.7)),
    "40 groups of 10": (400, partial(risks, slope=0.8, group=10)),
}
GRADE_CASES = {
    "200 rows, five grades": (200, grades),
    "200 rows, rare blunders": (200, partial(grades, noise=0.2, blunders=0.03)),
    "200 rows, rare high grades": (200, partial(grades, cuts=(0.85, 1.5, 2))),
}


@cache
def true_scores(make, metrics):
    population = make(np.random.default_rng(0), POPULATION) | {"groups": None}
    result = ts.evaluate(**population, metrics=metrics, intervals=None)
    return [(result["a", metric].value + result["b", metric].value) / 2 for metric in metrics]


def judged(make, rows, metrics, truths, rng, seed):
    """For each metric, whether the interval covers the truth, and then whether the equal models get a verdict."""
    result = ts.evaluate(**make(rng, rows), metrics=metrics, random_state=seed)
    estimates = [result["a", metric] for metric in metrics]
    differences = result.compare("a", "b")
    return [
        *(covers(estimate.low, estimate.high, truth) for estimate, truth in zip(estimates, truths, strict=True)),
        *(differences[metric].verdict != "inconclusive" for metric in metrics),
    ]


def study(title, cases, metrics):
    table(f"{title}: coverage / false verdicts", "Case", *metrics)
    for name, (rows, make) in cases.items():
        results = replicate(partial(judged, make, rows, metrics, true_scores(make, tuple(metrics))), REPLICATIONS)
        coverage, verdicts = np.reshape([percent(column) for column in results.T], (2, -1))
        cells = (f"{covered:.1f} / {false:.1f}" for covered, false in zip(coverage, verdicts, strict=True))
        row(name, *cells, met=coverage.min() >= LEAST_COVERAGE and verdicts.max() <= MOST_FALSE_VERDICTS)


def spared(threshold, differing, rng, seed):
    """Whether a model gets a verdict for sparing a few rows whose risk is the threshold, which gains nothing."""
    risk = np.where(np.arange(1000) < differing, threshold, min(2 * threshold, 0.9))
    scores = {"all": np.maximum(risk, threshold), "fewer": np.where(risk > threshold, risk, threshold / 2)}
    metric = f"net_benefit_{100 * threshold:g}"
    result = ts.evaluate(rng.random(1000) < risk, y_score=scores, metrics=metric, random_state=seed)
    return [result.compare(other, "fewer")[metric].verdict != "inconclusive" for other in ("all", "baseline")]


if __name__ == "__main__":
    study("Risk models", RISK_CASES, RISK_METRICS)
    study("Ordered classes", GRADE_CASES, KAPPAS)
    table("False verdicts on net benefit where few rows are treated differently", "Case", "A model", "Treating all")
    for threshold, differing in ((0.02, 20), (0.02, 100), (0.02, 200), (0.1, 10), (0.1, 40), (0.4, 8)):
        verdicts = [percent(column) for column in replicate(partial(spared, threshold, differing), REPLICATIONS).T]
        row(f"{differing} rows at {threshold:.0%}", *verdicts, met=max(verdicts) <= MOST_FALSE_VERDICTS)
