"""Does a test of the planned size deliver the width and the power that were asked for?

Plans from pilots are made from several pilots, and each plan is tried on new tests. So the figures include the luck of
the pilot.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from common import SCALE, binary, row, table
from scipy.special import expit, logit, ndtr, ndtri

import truescore as ts

# It draws a test of so many rows or groups, perhaps with so many runs or labels, and evaluates it.
Test = Callable[..., ts.Evaluation]
PILOTS = max(round(120 * SCALE), 2)
TESTS_A_PILOT = 2
TESTS_WITHOUT_DATA = max(round(40 * SCALE), 2)
HUGE = 1_000_000


def risks(rng: np.random.Generator, rows: int, metric: str, prevalence: float, auc: float) -> ts.Estimate:
    y, p, _ = binary(rng, rows, prevalence, np.sqrt(2) * ndtri(auc))
    return ts.evaluate(y, y_score=p, metrics=metric)[metric]


def labels(rng: np.random.Generator, rows: int, metric: str, prevalence: float, rates: tuple) -> ts.Estimate:
    y = rng.random(rows) < prevalence
    return ts.evaluate(y, y == (rng.random(rows) < np.where(y, *rates)), metrics=metric)[metric]


def without_data() -> None:
    table("Plans without data", "Metric and what is expected", "Width asked", "Rows", "Width got, % of that")
    # At a prevalence of 0.2, a recall of 0.8 and a specificity of 0.9 give these values.
    rates = {"accuracy": 0.88, "recall": 0.8, "specificity": 0.9, "precision": 2 / 3, "npv": 18 / 19, "f1": 8 / 11}
    cases: list[tuple[str, dict[str, float], Callable[..., ts.Estimate], tuple[float, ...]]] = []
    for metric, value in rates.items():
        expected = {"expect": value, "prevalence": 0.2} | (
            {"recall": 0.8} if metric in ("precision", "npv", "f1") else {}
        )
        cases.append((metric, expected, partial(labels, metric=metric, prevalence=0.2, rates=(0.8, 0.9)), (0.08, 0.2)))
    for auc, prevalence in ((0.65, 0.5), (0.8, 0.1), (0.95, 0.05)):
        draw = partial(risks, metric="roc_auc", prevalence=prevalence, auc=auc)
        cases.append(("roc_auc", {"expect": auc, "prevalence": prevalence}, draw, (0.05, 0.15)))
    for metric in ("calibration_slope", "calibration_intercept", "oe_ratio"):
        for auc, prevalence in ((0.7, 0.3), (0.85, 0.05)):
            draw = partial(risks, metric=metric, prevalence=prevalence, auc=auc)
            cases.append((metric, {"roc_auc": auc, "prevalence": prevalence}, draw, (0.3, 0.8)))
    cases.append(("mean", {"expect": 0.7}, lambda rng, n: ts.evaluate_items(rng.random(n) < 0.7)["mean"], (0.08, 0.3)))
    cases.append(("mean", {"sd": 2}, lambda rng, n: ts.evaluate_items(rng.normal(5, 2, n))["mean"], (0.4, 1.5)))
    rng = np.random.default_rng(1)
    for metric, expected, draw, widths in cases:
        sizes = [ts.plan(metric, width=width, **expected).rows for width in widths]
        got = [np.nanmean([(e := draw(rng, rows)).high - e.low for _ in range(TESTS_WITHOUT_DATA)]) for rows in sizes]
        shares = 100 * np.array(got) / widths
        name = ", ".join([metric, *(f"{key} {value:.2g}" for key, value in expected.items())])
        cells = (
            " / ".join(map(form.format, values))
            for form, values in (("{:g}", widths), ("{:,}", sizes), ("{:.0f}", shares))
        )
        row(name, *cells, met=bool(np.abs(shares - 100).max() <= 15))


def scores(rng: np.random.Generator, rows: int, metric: str, noise: float = 0.5, models: int = 2) -> ts.Evaluation:
    """Two calibrated models, of which "old" sees the signal through noise. Any further models are worse still."""
    y = rng.random(rows) < 0.3
    signal = rng.normal(size=rows) + 1.3 * y
    noises = {"new": 0.0, "old": noise} | {f"m{index}": 1.5 for index in range(models - 2)}
    stated = {
        name: expit((1.3 * (signal + rng.normal(0, size, rows)) - 1.3**2 / 2) / (1 + size**2) + logit(0.3))
        for name, size in noises.items()
    }
    return ts.evaluate(y, y_score=stated, metrics=metric, intervals=None if rows == HUGE else "robust")


def nested(rng: np.random.Generator, rows: int, gap: float = 0.02) -> ts.Evaluation:
    """The new model mends some of the old model's errors, and makes no others."""
    luck = rng.random(rows)
    return ts.evaluate_items({"new": luck < 0.8 + gap, "old": luck < 0.8})


def grouped(rng: np.random.Generator, groups: int, gap: float) -> ts.Evaluation:
    ids = np.arange(groups).repeat(10)
    old = rng.normal(size=len(ids))
    new = old + gap + rng.normal(0, 0.3, groups)[ids] + rng.normal(0, 0.5, len(ids))
    return ts.evaluate_items({"new": new, "old": old}, groups=ids)


def in_time(rng: np.random.Generator, rows: int) -> ts.Evaluation:
    from scipy.signal import lfilter

    errors = lfilter([0.8], [1, -0.6], rng.normal(size=(2, rows + 50)))[:, 50:]
    y = rng.normal(size=rows)
    return ts.evaluate(y, {"new": y + errors[0], "old": y + 1.15 * errors[1]}, time=np.arange(rows), metrics="rmse")


def recipes(rng: np.random.Generator, rows: int, runs: int, gap: float, luck: float) -> ts.Evaluation:
    """Each run has a skill, each item a difficulty for each recipe, and each run errs on items of its own."""
    difficulty = rng.normal(size=rows)
    columns: dict[str, Any] = {
        "model": np.repeat(["new", "old"], runs * rows),
        "item": np.tile(np.arange(rows), 2 * runs),
    }
    shared = difficulty + rng.normal(0, 0.3, (2, 1, rows)) + rng.normal(0, luck, (2, runs, 1))
    scored = shared + rng.normal(0, 0.5, (2, runs, rows)) + np.array([gap, 0])[:, None, None]
    columns |= {"seed": np.tile(np.arange(runs).repeat(rows), 2), "score": scored.ravel()}
    return ts.evaluate_items("score", model="model", item="item", run="seed", data=pl.DataFrame(columns))


def judged(rng: np.random.Generator, rows: int, labels: int, errors: float) -> ts.Evaluation:
    """Humans pass 70% of the new model's answers and 60% of the old model's. The judge gets some share wrong."""
    skill = (rng.normal(size=rows) + rng.normal(size=(2, rows))) / np.sqrt(2)
    human = (ndtr(skill) < [[0.7], [0.6]]).astype(float)
    judge = np.abs(human - (rng.random((2, rows)) < errors))
    human[:, labels:] = np.nan
    columns = {"model": np.repeat(["new", "old"], rows), "item": np.tile(np.arange(rows), 2)}
    columns |= {"judge": judge.ravel(), "human": human.ravel()}
    return ts.evaluate_items("judge", human="human", model="model", item="item", data=pl.DataFrame(columns))


def size_of(plan: ts.Plan) -> list[int]:
    return [plan.groups or plan.rows, *filter(None, [plan.runs, plan.labels])]


def from_pilots(name: str, test: Test, size: list[int], gap: float, width: float, pilot: Test | None = None) -> None:
    rng = np.random.default_rng(2)
    sizes, verdicts, widths = [], [], []
    for _ in range(PILOTS):
        result = (pilot or test)(rng, *size)
        sizes.append(size_of(result.plan(difference=gap, model="new", reference="old")))
        for _ in range(TESTS_A_PILOT):
            (difference,) = test(rng, *sizes[-1]).compare("old", "new").values()
            verdicts.append(difference.verdict == "better")
        plan = result.plan(width=width, model="new")
        got = test(rng, *size_of(plan))["new", plan.metric]
        widths.append((got.high - got.low) / width)
    power, share = 100 * np.mean(verdicts), 100 * np.mean(widths)
    shown = (" and ".join(f"{count:,.0f}" for count in counts) for counts in (size, np.median(sizes, axis=0)))
    row(name, *shown, f"{power:.0f}", f"{share:.0f}", met=abs(power - 80) <= 7 and abs(share - 100) <= 15)


def true_gap(metric: str, noise: float = 0.5) -> float:
    return abs(scores(np.random.default_rng(0), HUGE, metric, noise).compare("old", "new")[metric].value)


def rows() -> None:
    table(
        "Plans from pilots, for 80% power", "Design", "Pilot", "Median plan", "Power, %", "Width got, % of that asked"
    )
    for metric, width in (("roc_auc", 0.05), ("log_loss", 0.06), ("accuracy", 0.05), ("f1", 0.08)):
        from_pilots(f"Rows, {metric}", partial(scores, metric=metric), [500], true_gap(metric), width)
    auc = partial(scores, metric="roc_auc")
    from_pilots("Rows, roc_auc, five models", partial(auc, models=5), [500], true_gap("roc_auc"), 0.05)
    from_pilots("Rows, roc_auc, pilot of near twins", auc, [500], true_gap("roc_auc"), 0.05, partial(auc, noise=0.05))
    from_pilots("Items, few disagreements", nested, [300], 0.02, 0.06)
    from_pilots("Items, pilot of near twins", nested, [300], 0.02, 0.06, partial(nested, gap=0.002))
    from_pilots("Rows in time order, rmse", in_time, [400], 0.15, 0.2)


def groups() -> None:
    from_pilots("Groups, many needed", partial(grouped, gap=0.12), [20], 0.12, 0.2)
    from_pilots("Groups, small pilot", partial(grouped, gap=0.2), [6], 0.2, 0.4)
    from_pilots("Groups, few needed", partial(grouped, gap=0.4), [20], 0.4, 0.6)


def runs() -> None:
    from_pilots("Items and runs, seeds matter most", partial(recipes, gap=0.15, luck=0.1), [500, 5], 0.15, 0.25)
    from_pilots("Items and runs, three seeds", partial(recipes, gap=0.15, luck=0.1), [500, 3], 0.15, 0.25)
    from_pilots("Items and runs, items matter most", partial(recipes, gap=0.06, luck=0.01), [200, 5], 0.06, 0.15)


def human_labels() -> None:
    from_pilots("Items and labels, good judge", partial(judged, errors=0.05), [1500, 60], 0.1, 0.1)
    from_pilots("Items and labels, poor judge", partial(judged, errors=0.3), [1500, 60], 0.1, 0.1)


if __name__ == "__main__":
    # `python studies/planning.py 1 runs` runs one part.
    for part in (without_data, rows, groups, runs, human_labels):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part()
