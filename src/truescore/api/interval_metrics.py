"""The coverage and the mean width of a final model's prediction intervals, as metrics."""

from functools import cache

import numpy as np

from truescore.data.arrays import Floats
from truescore.document import wording as say
from truescore.document.records import COVERAGE, MEAN_WIDTH
from truescore.engine.scored import Scored
from truescore.formulas.constants import MEDIAN
from truescore.formulas.metric import HIGHER, LOWER, Metric
from truescore.summaries.mean import Mean, at_most_one, complement


def _widths(scored: Scored) -> Floats:
    return scored.output["values"]


def _is_outside(scored: Scored) -> Floats:
    return np.asarray(scored.data.truth != scored.output["values"], float)


@cache
def coverage_metric(level: float) -> Metric:
    """Return the metric for the share of true values inside their intervals.

    The predictions that it scores are each interval's nearest point to the truth.
    """
    title = f"Coverage of the {say.level(level)} prediction intervals"
    explanation = "The share of true values that lie inside their prediction interval."
    summary = Mean(_is_outside, "values", worst=at_most_one)
    return Metric(COVERAGE, title, explanation, summary, complement, HIGHER, (0, 1), MEDIAN)


# The predictions that this scores are the intervals' widths.
mean_width = Metric(
    MEAN_WIDTH,
    "Mean width of the prediction intervals",
    "The mean distance between a prediction interval's bounds, in the target's units.",
    Mean(_widths, "values"),
    np.asarray,
    LOWER,
    (0, np.inf),
    None,
)
