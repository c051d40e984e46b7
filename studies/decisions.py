"""False verdicts, power, threshold misses and false slice flags: python studies/decisions.py"""

from functools import partial

import numpy as np
from common import binary, percent, replicate, row, table
from scipy import special

import truescore as ts

ROWS = {"plain": {}, "tied": {"ties": True}, "grouped": {"groups": 10}}
COMPARED = ["roc_auc", "average_precision", "accuracy", "f1", "log_loss"]


def verdicts(rng, seed, rows, gain, ties=False, groups=0):
    """Two models share half of their noise. With no gain they are equally good."""

    def noise():
        own = rng.normal(size=rows)
        return (own + rng.normal(size=rows // groups).repeat(groups)) / np.sqrt(2) if groups else own

    y, shared = (noise() < -0.5).astype(int), noise()
    raw = {name: (shared + noise()) / np.sqrt(2) + gap * (y - 0.5) for name, gap in (("old", 1.5), ("new", 1.5 + gain))}
    common = {
        "y_score": {name: special.expit(np.round(s) - 0.01 if ties else s) for name, s in raw.items()},
        "metrics": COMPARED,
        "random_state": seed,
    }
    ours = ts.evaluate(y, **common, groups=np.arange(rows) // groups if groups else None).compare("old", "new")
    usual = ts.evaluate(y, **common, intervals="classic").compare("old", "new")
    return [
        found[name].verdict == "better" if gain else found[name].verdict != "inconclusive"
        for name in COMPARED
        for found in (ours, usual)
    ]


def certainty(rng, seed, rows=100, wrong=0.005, classes=2, groups=0, weights=0.0, folds=0, baseline=False):
    """One model states 0 or 1 where another states 0.98. Both err on a share `wrong` of the rows, or of the groups."""
    y = rng.integers(0, classes, rows)
    label = (y + (rng.random(rows // (groups or 1)) < wrong).repeat(groups or 1)) % classes
    certain = np.eye(classes)[label]
    scores = {"modest": np.where(certain, 0.98, 0.02 / (classes - 1)), "certain": certain}
    common = {"y_score": scores, "labels": range(classes), "metrics": "log_loss", "random_state": seed}
    common |= {"sample_weight": rng.lognormal(0, weights, rows)} if weights else {}
    described = {"groups": np.arange(rows) // groups} if groups else {"fold": np.arange(rows) % folds} if folds else {}
    return [
        found.compare("baseline" if baseline else "modest", "certain")["log_loss"].verdict == "better"
        for found in (ts.evaluate(y, **common, **described), ts.evaluate(y, **common, intervals="classic"))
    ]


# In each, the certain model has the higher log loss.
CERTAINTY = {
    "100 rows, 0.5% wrong": {},
    "1,000 rows, 0.1% wrong": {"rows": 1000, "wrong": 0.001},
    "5 classes": {"classes": 5},
    "Lognormal weights": {"weights": 1},
    "100 groups of 10, 0.5% of groups wrong": {"rows": 1000, "groups": 10},
    "5 folds": {"folds": 5},
    "Against the baseline, 50 rows, 3% wrong": {"rows": 50, "wrong": 0.03, "baseline": True},
    "Known miss: 4,000 rows, 0.063% wrong, nearly equal": {"rows": 4000, "wrong": 0.00063},
}


def certainty_table():
    table("Stated certainty wrongly wins on log loss: default (usual)", "Data", "False verdicts")
    for title, cell in CERTAINTY.items():
        ours, usual = (percent(column) for column in replicate(partial(certainty, **cell), 400).T)
        row(title, f"{ours:.1f} ({usual:.1f})", met=title.startswith("Known miss") or ours <= 7.5)


def threshold_misses(rng, seed, goal, target, ties=False, groups=0):
    y, score, described = binary(rng, 1000, ties=ties, groups=groups)
    cut = ts.choose_threshold(y, score, require=f"{goal}>={target}", random_state=seed, **described)

    def misses(threshold):
        # The threshold on the normal scale, where the true rates have closed forms.
        raw = (np.log(threshold / (1 - threshold)) - np.log(3 / 7) + 1.125) / 1.5
        raw = np.ceil(raw - 1e-6) - 0.5 if ties else raw
        recall, alarms = special.ndtr(1.5 - raw), special.ndtr(-raw)
        return {"recall": recall, "specificity": 1 - alarms, "precision": 0.3 * recall / (0.3 * recall + 0.7 * alarms)}[
            goal
        ] < target

    return [cut.value is not None and misses(cut.value), misses(cut.uncertified), cut.value is not None]


def slice_flags(rng, seed, weak, ties=False, groups=0):
    y, score, described = binary(rng, 2000, ties=ties, groups=groups)
    region = rng.integers(0, 20, 2000 // (groups or 1)).repeat(groups or 1) // (2 if groups else 1)
    score = np.where(weak & (region == 0), rng.permutation(score), score)
    common = {"y_score": score, "by": {"region": region}, "metrics": "roc_auc", "random_state": seed}
    ours, usual = ts.evaluate(y, **common, **described).slices, ts.evaluate(y, **common, intervals="classic")
    below = usual.slices["high"] < usual["roc_auc"].value
    counted = usual.slices["slice"] == "0" if weak else below | ~below
    return [ours["flagged"].filter((ours["slice"] == "0") | (not weak)).any(), below.filter(counted).any()]


if __name__ == "__main__":
    for title, gain in (("False verdicts between equal models", 0.0), ("Power, where the new model is better", 0.3)):
        table(f"{title}: default (usual)", "Rows", *COMPARED)
        for rows in (100, 500) if not gain else (500,):
            for kind, shape in ROWS.items():
                results = replicate(
                    partial(verdicts, rows=rows * (3 if kind == "grouped" else 1), gain=gain, **shape),
                    300 if gain else 1000,
                )
                rates = np.array([percent(column) for column in results.T]).reshape(-1, 2)
                name = f"{rows * (3 if kind == 'grouped' else 1):,} {kind}"
                row(
                    name,
                    *(f"{ours:.1f} ({usual:.1f})" for ours, usual in rates),
                    met=bool(gain) or rates[:, 0].max() <= 7.5,
                )
    certainty_table()
    table(
        "Thresholds on 1,000 rows",
        "Rule and rows",
        "Certified one misses",
        "Best on the sample misses",
        "One is certified",
    )
    for goal, target in (("recall", 0.9), ("specificity", 0.9), ("precision", 0.7)):
        for kind, shape in ROWS.items():
            rates = [
                percent(column)
                for column in replicate(partial(threshold_misses, goal=goal, target=target, **shape), 1000).T
            ]
            row(f"{goal} ≥ {target}, {kind}", *rates, met=rates[0] <= 7)
    table(
        "Slice flags on 2,000 rows: default (interval below the overall score)",
        "Rows",
        "Any false flag",
        "A useless slice is flagged",
    )
    for kind, shape in ROWS.items():
        false, found = (
            [percent(c) for c in replicate(partial(slice_flags, weak=weak, **shape), times).T]
            for weak, times in ((False, 400), (True, 100))
        )
        row(
            f"{kind}, {10 if kind == 'grouped' else 20} slices",
            *(f"{ours:.1f} ({usual:.1f})" for ours, usual in (false, found)),
            met=false[0] <= 7.5,
        )
