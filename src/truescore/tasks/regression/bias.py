"""Whether a model's predictions are steadily too high or too low."""

from functools import partial
from math import sqrt

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.data.accumulators import Call
from truescore.data.arrays import Floats
from truescore.document import wording as say
from truescore.document.records import Document, Record
from truescore.engine.scored import Scored
from truescore.formulas.constants import MEAN
from truescore.formulas.metric import HIGHER, LOWER, Metric
from truescore.formulas.regression import SQUARED
from truescore.inference.estimate import Estimate
from truescore.summaries.mean import Mean, SignedMean
from truescore.tasks.phrases import subject

# A bias under this share of the RMSE makes up under 1% of the squared error, and is not worth a sentence.
_LEAST_SHARE = 0.1


class Bias(Record, frozen=True):
    """A model's mean residual, which is the truth minus the prediction, with an interval that excludes 0."""

    model: str
    value: float
    low: float
    high: float

    def sentence(self, document: Document) -> str:
        """Say by how much the predictions are too low or too high."""
        low, high = sorted((abs(self.low), abs(self.high)))
        size = Bias(self.model, abs(self.value), low, high)
        places = say.places_of_difference(size)
        return (
            f"{subject(document, self.model)} predicts {say.number(size.value, places)} too "
            f"{'low' if self.value > 0 else 'high'} on average ({document.level} interval {say.span(size, places)})."
        )


def residuals(scored: Scored) -> Floats:
    """Return each row's true value minus its prediction."""
    return np.asarray(scored.data.truth - scored.output["values"])


def _excess(scored: Scored) -> Floats:
    """Return each row's prediction minus its true value."""
    return np.asarray(scored.output["values"] - scored.data.truth)


bias = Metric(
    "bias",
    "Bias",
    "The average of prediction minus truth, in the target's units: above 0 is too high, and below 0 is too low.",
    SignedMean(_excess, "values"),
    np.asarray,
    LOWER,
    (-np.inf, np.inf),
    MEAN,
    target=0.0,
    gameable=True,
)


def _distances_from(end: float, scored: Scored) -> Floats:
    return np.abs(residuals(scored) - end)


def steady_bias(assessment: Assessment, model: str) -> Bias | None:
    """Return a model's bias if that is beyond chance and large enough to matter, and else None."""
    if not assessment.settings.intervals:
        return None
    scored = assessment.scored(model)
    total, squares, extent = scored.data.together(
        partial(scored.total, residuals), partial(SQUARED.exact, scored), partial(scored.extent, residuals)
    )
    if not abs(total / scored.data.total) > _LEAST_SHARE * sqrt(squares[0]):
        return None

    def mean_residual() -> Metric:
        # A mean loss has its cautious bound on the side of large losses. So the residuals are measured from their
        # extreme on the side of the bias, which makes the bound towards 0 the cautious one.
        end, shift, direction = (extent.high, np.subtract, HIGHER) if total > 0 else (extent.low, np.add, LOWER)
        summary = Mean(Call(_distances_from, end), "values")
        formula = partial(shift, end)
        return Metric("bias", "Bias", "The mean residual.", summary, formula, direction, (-np.inf, np.inf), None)

    if bias in assessment.metrics or scored.data.backtest:
        # A sentence must agree with the metric's row in the table.
        excess = assessment.robust().estimate(model, bias)
        estimate = Estimate(-excess.value, -excess.high, -excess.low)
    else:
        estimate = assessment.robust().estimate(model, scored.once(steady_bias, mean_residual))
    if 0 < estimate.low <= estimate.high < np.inf or -np.inf < estimate.low <= estimate.high < 0:
        return Bias(model, estimate.value, estimate.low, estimate.high)
    return None
