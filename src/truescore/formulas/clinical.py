"""The metrics by which a binary risk model is validated: its calibration, and its net benefit."""

from decimal import Decimal
from functools import cache, partial

import numpy as np

from truescore.data.task import Constant
from truescore.errors import InputError
from truescore.formulas.constants import ONE_SCORE
from truescore.formulas.metric import HIGHER, LOWER, Metric
from truescore.formulas.probability import brier_score
from truescore.formulas.ranking import roc_auc
from truescore.formulas.registry import NET_BENEFIT, PRESETS, add_built_in, built_in, family, register
from truescore.summaries.linearised import itself
from truescore.summaries.net_benefit import NetBenefit
from truescore.summaries.recalibration import CALIBRATION_CURVE, INTERCEPT, OBSERVED_OVER_EXPECTED, SLOPE

_NO_FIT = "the logistic regression of the outcome on the probabilities has no solution"
# A constant has no slope, and makes the others perfect. One that differed by fold would have a meaningless slope.
_of_calibration = partial(
    register, formula=itself, baseline=ONE_SCORE, gameable=True, pools_folds=True, without_positive="calibration_error"
)

calibration_slope = _of_calibration(
    "calibration_slope",
    title="Calibration slope",
    explanation="Whether the predicted risks are spread rightly: 1 is perfect, below 1 they are too extreme, and above "
    "1 too modest.",
    summary=SLOPE,
    textbook_error=SLOPE.textbook_error,
    direction=HIGHER,
    bounds=(-np.inf, np.inf),
    target=1.0,
    undefined=_NO_FIT,
)
calibration_intercept = _of_calibration(
    "calibration_intercept",
    title="Calibration intercept",
    explanation="How far the predicted risks are off overall, in log odds: 0 is perfect, above 0 they are too low, and "
    "below 0 too high.",
    summary=INTERCEPT,
    textbook_error=INTERCEPT.textbook_error,
    direction=HIGHER,
    bounds=(-np.inf, np.inf),
    target=0.0,
    undefined=_NO_FIT,
)
oe_ratio = _of_calibration(
    "oe_ratio",
    title="Observed over expected",
    explanation="The events that occurred, over the events that the predicted risks add up to: 1 is perfect, above 1 "
    "the risks are too low, and below 1 too high.",
    summary=OBSERVED_OVER_EXPECTED,
    textbook_error=OBSERVED_OVER_EXPECTED.textbook_error,
    direction=LOWER,
    bounds=(0, np.inf),
    target=1.0,
    undefined="every probability is 0",
)
ici = _of_calibration(
    "ici",
    title="ICI",
    explanation="The integrated calibration index, which is the average gap between a predicted risk and the smooth "
    "calibration curve: 0 is perfect.",
    summary=CALIBRATION_CURVE,
    grows_with_noise=True,
    direction=LOWER,
    bounds=(0, 1),
    undefined=_NO_FIT,
)

PRESETS["clinical"] = roc_auc, brier_score, calibration_slope, calibration_intercept, oe_ratio, ici


@family(NET_BENEFIT)
def net_benefit(percent: str) -> Metric:
    """Register net benefit at the threshold of so many percent."""
    return add_built_in(_net_benefit(percent))


def net_benefit_at(percent: float) -> Metric:
    """Return net benefit at a threshold of the decision curve, which registers no name."""
    return _net_benefit(np.format_float_positional(percent, trim="-"))


@cache
def _net_benefit(percent: str) -> Metric:
    """Return net benefit at the threshold of so many percent."""
    # In floats, 1.1 / 100 is more than 0.011.
    threshold = float(Decimal(percent) / 100)
    if not 0 < threshold < 1:
        raise InputError(
            f"The threshold in net_benefit_{percent} must be a percentage above 0 and below 100, as in net_benefit_10.",
            argument="metrics",
        )
    summary = NetBenefit(threshold)
    return built_in(
        f"net_benefit_{percent}",
        itself,
        f"The gain from treating every row with a predicted risk of {percent}% or more, in true positives per row, "
        f"where a false positive cancels {summary.harm:.3g} of a true positive: treating none gives 0.",
        title=f"Net benefit at {percent}%",
        summary=summary,
        direction=HIGHER,
        bounds=(-summary.harm, 1),
        baseline=Constant("better_default", summary.better_default, is_fitted=False),
        defaults=(0.0, 1.0),
        parameters={"threshold": threshold},
        without_positive="log_loss or brier_score",
    )
