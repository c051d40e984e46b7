"""Turning a classifier's scores into probabilities that mean what they say. Saved models name this module."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from truescore.data.arrays import Floats, Rows

# Above 0, so that rows keep their order.
_LEAST_SLOPE = 1e-6
# An offset's prior variance. It only keeps that of a class which the rows lack from running off.
_OFFSET_VARIANCE = 10


@dataclass(frozen=True)
class Calibrator:
    """A recalibration by one slope on the logits and an offset for each class. For two classes it is Platt's."""

    # Added to probabilities, since a forest states 0. None for margins, which are logits already.
    floor: float | None
    slope: float
    offsets: tuple[float, ...]

    def probabilities(self, scores: Floats) -> Floats:
        """Return calibrated probabilities from scores that have a column for each class."""
        return np.asarray(softmax(self.slope * _logits(scores, self.floor) + self.offsets, axis=1))

    def score_at(self, probability: float, positive: int) -> float:
        """Return the positive class's score, among two classes, that this calibration turns into `probability`."""
        log_odds = (logit(probability) - self.offsets[positive] + self.offsets[1 - positive]) / self.slope
        if self.floor is None:
            # The other class's margin is the negative of this one.
            return float(log_odds / 2)
        return float(max((1 + 2 * self.floor) * expit(log_odds) - self.floor, 0))


def _logits(scores: Floats, floor: float | None) -> Floats:
    """Return the log of probabilities after adding `floor`, or with no floor the scores as they are."""
    return scores if floor is None else np.log(scores + floor)


def fit_calibrator(scores: Floats, are_probabilities: bool, truth: Rows, weights: Floats | None) -> Calibrator:
    """Fit the slope and the offsets by penalised maximum likelihood, with Platt's smoothed targets.

    `scores` has a column for each class, and `truth` gives the column of each row's class.
    """
    from scipy.optimize import minimize

    rows, classes = scores.shape
    floor = float(scores[scores > 0].min()) / 2 if are_probabilities else None
    logits = _logits(scores, floor)
    logits = logits - logits.mean(axis=1, keepdims=True)
    # The offsets are fitted at the mean score. At 0 they would be huge for a strongly shrunk model, and their prior
    # would then hold its slope down.
    centre = logits.mean(axis=0)
    logits -= centre
    scale = float(logits.std()) or 1.0
    weights = np.ones(rows) if weights is None else weights / weights.mean()
    # As Platt does, one more row of each class might have been another's. So scores that separate stay finite.
    smoothing = 1 / (np.bincount(truth, minlength=classes)[truth] + 2)
    targets = np.where(truth[:, None] == np.arange(classes), 1 - smoothing[:, None], smoothing[:, None] / (classes - 1))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        """Return the penalised mean log loss and its gradient."""
        slope = parameters[0]
        offsets = parameters[1:]
        logs = log_softmax(slope * logits / scale + offsets, axis=1)
        errors = (np.exp(logs) - targets) * weights[:, None]
        value = offsets @ offsets / (2 * _OFFSET_VARIANCE) - weights @ (targets * logs).sum(axis=1)
        gradient = np.append((errors * logits).sum() / scale, errors.sum(axis=0) + offsets / _OFFSET_VARIANCE)
        return value / rows, gradient / rows

    bounds = [(_LEAST_SLOPE, None), *[(None, None)] * classes]
    slope, *offsets = minimize(loss, np.eye(classes + 1)[0], jac=True, bounds=bounds, tol=1e-12).x.tolist()
    return Calibrator(floor, slope / scale, tuple((offsets - slope * centre / scale).tolist()))
