"""What the search looks for: values of each row whose mean is high where a model is hard, wrong or regressed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from truescore.analysis.calibrators import fit_calibrator
from truescore.analysis.weak_spots.records import BIAS, HARD, OVERCONFIDENCE, REGRESSED, WRONG
from truescore.data.arrays import Floats, at_rows
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric
from truescore.summaries.mean import Mean

# A recalibration has few parameters, so about this many rows settle it.
_ROWS_TO_RECALIBRATE = 20_000
# Only the probabilities of the commonest classes are searched for a bias.
_MOST_CLASSES = 6
# Unbounded values are clipped at this quantile from each end, so that a few rows make no spot.
_CLIPPED = 0.005
# Differences below this share of the truth's size come from rounding.
_ROUNDING = 1e-13
# On many rows anything is significant. A spot must also differ by so many standard deviations of one row.
_LEAST_EFFECT = {HARD: 0.2, WRONG: 0.1, REGRESSED: 0.1}


@dataclass(frozen=True, eq=False)
class Signal:
    """A value of each row, whose mean in a spot is compared with its mean on the other rows."""

    model: str
    kind: str
    values: Floats
    # Each row's variance if there is no spot. A single number serves for all rows.
    null_variance: Floats | float
    # Where there are these, their mean in the spot must also differ from 0, in the same direction.
    raw: Floats | None = None
    symptom: str | None = None
    label: str | None = None
    # What the model said of each row. The truth is this plus `raw` for a bias, and minus `raw` for overconfidence.
    stated: Floats | None = None
    rival: str | None = None
    # Where there are these, their mean must also be higher in the spot than on the other rows.
    unclipped: Floats | None = None

    @property
    def is_two_sided(self) -> bool:
        return self.symptom == BIAS

    @property
    def family(self) -> tuple[str | None, ...]:
        """What the signals that compete for the same few confirmations have in common."""
        return self.model, self.kind, self.symptom, self.rival

    @property
    def least_effect(self) -> float:
        """The smallest difference that is worth reporting."""
        return _LEAST_EFFECT[self.kind] * float(np.sqrt(np.mean(self.null_variance)))


def row_losses(metric: Metric, scored: Scored) -> Floats:
    """Return each row's loss, of which the metric is the mean or the complement."""
    if isinstance(metric.summary, Mean):
        return metric.summary.losses(scored)
    return np.asarray(scored.output["labels"] != scored.data.truth, float)


def hard_signal(model: str, metric: Metric, scored: Scored) -> Signal:
    """Return the signal of rows on which the loss is high."""
    losses = row_losses(metric, scored)
    clipped = _clipped(losses)
    return Signal(model, HARD, clipped, _variance(scored.data, clipped), unclipped=losses)


def regressed_signal(model: str, rival: str, metric: Metric, scored: Scored, rivals: Scored) -> Signal:
    """Return the signal of rows on which a model loses more than a rival does."""
    excess = row_losses(metric, scored) - row_losses(metric, rivals)
    clipped = _clipped(excess)
    return Signal(model, REGRESSED, clipped, _variance(scored.data, clipped), excess, rival=rival)


def wrong_signals(model: str, scored: Scored) -> Iterator[Signal]:
    """Yield the signals of errors that remain after the predictions are recalibrated on all rows."""
    if "probabilities" in scored.output:
        yield from _signals_of_probabilities(model, scored)
    elif "values" in scored.output:
        data = scored.data
        predicted = scored.output["values"]
        errors = data.truth - predicted
        centred = predicted - np.average(predicted, weights=data.weights)
        spread = _variance(data, predicted)
        slope = np.average(centred * errors, weights=data.weights) / spread if spread else 0.0
        residuals = _clipped(errors - slope * centred)
        yield Signal(model, WRONG, residuals, _variance(data, residuals), errors, BIAS, stated=predicted)


def _signals_of_probabilities(model: str, scored: Scored) -> Iterator[Signal]:
    """Yield a signal of bias for each class that has one of its own, and one of overconfidence."""
    data = scored.data
    task = data.classification
    stated = np.asarray(task.by_class(scored.output["probabilities"]), float)
    some = np.random.default_rng(0).permutation(len(data))[:_ROWS_TO_RECALIBRATE]
    calibrated = fit_calibrator(stated[some], True, data.truth[some], at_rows(data.weights, some)).probabilities(stated)
    commonest = np.argsort(-data.stratum_totals, kind="stable")[:_MOST_CLASSES].tolist()
    for label in commonest if len(task.classes) > 2 else [1 if task.positive is None else task.positive]:
        happened = data.truth == label
        risk = calibrated[:, label]
        errors = happened - stated[:, label]
        name = str(task.classes[label])
        yield Signal(model, WRONG, happened - risk, risk * (1 - risk), errors, BIAS, name, stated[:, label])
    predicted = stated.argmax(axis=1)
    is_right = predicted == data.truth
    confidence = stated.max(axis=1)
    chance = calibrated[np.arange(len(data)), predicted]
    yield Signal(
        model, WRONG, chance - is_right, chance * (1 - chance), confidence - is_right, OVERCONFIDENCE, stated=confidence
    )


def _clipped(values: Floats) -> Floats:
    """Return the values within their usual range, unless nearly all are equal, as rare errors are."""
    low, high = np.quantile(values, [_CLIPPED, 1 - _CLIPPED])
    return np.asarray(np.clip(values, low, high)) if low < high else values


def _variance(data: Predictions, values: Floats) -> float:
    """Return the values' variance, which is at least so large that rounding errors make no spot."""
    variance = np.average((values - np.average(values, weights=data.weights)) ** 2, weights=data.weights)
    size = np.abs(data.truth).mean() if data.task.name == "regression" else 0.0
    return float(max(variance, (_ROUNDING * size) ** 2))
