"""Builds the text of docs/metrics.md from the registry of metrics."""

from inspect import getdoc

import truescore as ts
from truescore.formulas.clinical import net_benefit_at
from truescore.formulas.metric import UNDEFINED
from truescore.formulas.registry import METRICS

# A custom metric can take a built-in one's place and give it back, which changes the registry's order.
BUILT_IN = dict(METRICS)
INTRODUCTION = """# Metrics

<!-- Written by docs/tools/write_metrics.py from the metrics' docstrings. Run `make docs-refresh` to update it. -->

You can use each name on this page in `metrics=`, in `--metric`, in [rules](rules.md), and as a function of
`ts.metrics`. truescore also accepts scikit-learn's scorer names, such as `neg_mean_squared_error`, and the names
`sensitivity`, `tpr`, `tnr` and `ppv`. Losses are always positive numbers. An undefined value is NaN with a `.reason`,
never 0. The name `clinical` stands for `roc_auc`, `brier_score`, `calibration_slope`, `calibration_intercept`,
`oe_ratio` and `ici`.

The guides to [survival](survival.md), [benchmark items](items.md), [retrieval](retrieval.md),
[multilabel tasks](multilabel.md) and [forecasts](forecasts.md) list further metrics. Of those, only the multilabel
metrics have functions in `ts.metrics`.
The metric [`cost`](costs.md) needs the prices of errors, and has no function either.

The functions take the same inputs as `ts.evaluate`, including a one-hot truth and label matrices. With `average=None`,
a rate such as recall has one value for each class. ROC AUC and average precision then have one value for each column
of scores.

A `_macro` average counts each class equally. A `_weighted` average counts each class by its size. In both, a class that
is never predicted gets the worst possible value. A `_micro` average adds up the counts of all classes first.

In the formulas, TP, FP, TN and FN are the numbers of true positives, false positives, true negatives and false
negatives.
"""


def text() -> str:
    """Return the page, with a section for each metric whose help gives a formula."""
    parts = [INTRODUCTION]
    shown = {name: metric for name, metric in BUILT_IN.items() if not name.startswith("net_benefit_")}
    for name, metric in (shown | {"net_benefit": net_benefit_at(10)}).items():
        prose = getdoc(getattr(ts.metrics, name)).partition("\n\nArgs:")[0]
        explanation, *paragraphs = (" ".join(part.split()) for part in prose.split("\n\n"))
        if not paragraphs or name == "f2":
            continue
        low, high = (f"{bound:g}".replace("inf", "∞").replace("-", "−") for bound in metric.bounds)
        best = f"{'Higher' if metric.direction > 0 else 'Lower'} is better."
        if metric.target is not None:
            best = f"Nearer {metric.target:g} is better."
        if "threshold" in metric.parameters:
            low = "−t / (1 − t)"
        facts = [f"Range: {low} to {high}. {'No value is best.' if metric.is_neutral else best}", *paragraphs]
        facts += [f"It is undefined where {metric.undefined}."] * (metric.undefined != UNDEFINED)
        variants = [other for other in shown.values() if other.name.startswith(f"{name}_")]
        if name.startswith(("roc_auc", "average")):
            facts += [f"`{other.name}`: {other.explanation}" for other in variants]
        elif variants:
            facts.append(f"Averages: {', '.join(f'`{other.name}`' for other in variants)}.")
        parts.append(f"## `{name}`\n\n{explanation}\n\n" + "".join(f"- {fact}\n" for fact in facts))
    return "\n".join(parts)
