"""Metrics of predicted probabilities."""

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.formulas.constants import SHARES
from truescore.formulas.metric import LOWER
from truescore.formulas.registry import metric
from truescore.summaries.calibration import CALIBRATION, Gaps
from truescore.summaries.probability_losses import LOG_LOSS, SquaredDistance


@metric(title="Log loss", summary=LOG_LOSS, direction=LOWER, bounds=(0, np.inf), baseline=SHARES)
def log_loss(mean: Floats) -> Floats:
    """The error of the predicted probabilities, with confident mistakes costing most: 0 is perfect."""
    return mean


def _squared_distance(scored: Scored) -> Floats:
    """Return each row's term of the Brier score."""
    return scored.data.classification.squared_distance(scored.data.truth, scored.output["probabilities"])


def _greatest_distance(data: Predictions) -> float:
    """Return the most that one row can add to the Brier score.

    Of two classes only one is counted, since the other's distance is the same.
    """
    return 1 if len(data.classification.classes) == 2 else 2


@metric(
    title="Brier score",
    summary=SquaredDistance(_squared_distance, "probabilities", worst=_greatest_distance),
    direction=LOWER,
    bounds=(0, 2),
    baseline=SHARES,
)
def brier_score(mean: Floats) -> Floats:
    """The average squared gap between the predicted probability and the outcome (0 or 1): 0 is perfect."""
    return mean


@metric(
    title="Calibration error",
    summary=CALIBRATION,
    direction=LOWER,
    bounds=(0, 1),
    baseline=SHARES,
    gameable=True,
    pools_folds=True,
    grows_with_noise=True,
)
def calibration_error(gaps: Gaps) -> Floats:
    """The average gap between predicted probabilities and how often the outcome really occurs: 0 is perfect."""
    return np.asarray(np.abs(gaps.by_bin).sum(axis=0) / gaps.total_weight)
