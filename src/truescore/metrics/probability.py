"""Metrics of predicted probabilities."""

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.losses import Calibration, MeanLoss
from truescore.engine.scored import Scored
from truescore.metrics.registry import LOWER, metric

EPSILON = float(np.finfo(np.float64).eps)


def probability_of_truth(scored: Scored) -> Floats:
    stated, truth = scored.read("probabilities"), scored.data.truth
    if stated.ndim == 2:
        return np.asarray(stated[np.arange(len(truth)), truth])
    given: Floats = np.subtract(truth != scored.data.positive, stated)
    return np.abs(given, out=given)


def _surprise(scored: Scored) -> Floats:
    given = probability_of_truth(scored)
    np.clip(given, EPSILON, 1 - EPSILON, out=given)
    return np.negative(np.log(given, out=given), out=given)


def _squared_distance(scored: Scored) -> Floats:
    stated = scored.read("probabilities")
    if stated.ndim == 1:
        gap: Floats = np.subtract(scored.data.truth == scored.data.positive, stated)
        return np.square(gap, out=gap)
    distance = np.maximum(np.einsum("ij,ij->i", stated, stated) - 2 * probability_of_truth(scored) + 1, 0)
    return np.asarray(distance / 2 if stated.shape[1] == 2 else distance)


SURPRISE = MeanLoss(_surprise, "probabilities", unseen=np.log)


@metric(
    title="Log loss",
    needs=SURPRISE,
    best=LOWER,
    bounds=(0, np.inf),
    constant="shares",
)
def log_loss(mean: Floats) -> Floats:
    """How surprised the model is by what happened; confident mistakes cost most.

    Formula: the mean of −ln(probability of the true class), clipped at the float64 epsilon.

    Use: where the probabilities themselves are used.

    Misleads: where a few probabilities are near 0 or 1 and wrong, since those rows decide it.
    """
    return mean


@metric(
    title="Brier score",
    needs=MeanLoss(_squared_distance, "probabilities", worst=lambda classes: 1 + (classes > 2)),
    best=LOWER,
    bounds=(0, 2),
    constant="shares",
)
def brier_score(mean: Floats) -> Floats:
    """The squared gap between the stated probability and what happened.

    Formula: the mean of (probability − outcome)², at most 1; with more than two classes, summed over them, at most 2.

    Use: to judge probabilities without letting one row dominate.

    Misleads: with rare positives, where it is small for any model; read it against the baseline.
    """
    return mean


@metric(title="Calibration error", needs=Calibration, best=LOWER, bounds=(0, 1), constant="shares", gameable=True)
def calibration_error(bins: Calibration) -> Floats:
    """How far stated probabilities are from the rates that follow them.

    Formula: Σ |Σ (outcome − probability)| / rows over 10 equal-width bins; with more than two classes, of the
    likeliest class.

    Use: before reading a score as a probability.

    Misleads: on few rows, where it is biased upward; and always stating the base rate makes it 0.
    """
    return np.asarray(np.abs(bins.gap).sum(axis=0) / bins.weight.sum(axis=0))
