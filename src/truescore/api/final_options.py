"""What the user asks of a final model."""

from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import NoReturn

from truescore.analysis.thresholds import Goal
from truescore.data.predictions import Predictions
from truescore.errors import InputError, arg, quote
from truescore.tasks.task import task_of


class NotCertified(InputError):
    """No threshold can be shown to meet the rule, so there is no model to save."""


@dataclass(frozen=True)
class FinalOptions:
    """Whether to calibrate a final model, any goal or value for its threshold, and any level for its intervals."""

    calibrate: bool = False
    goal: Goal | None = None
    threshold: float | None = None
    interval: float | None = None

    def __post_init__(self) -> None:
        if self.interval is not None:
            _check_level(self.interval)
        if self.threshold is None:
            return
        if isinstance(self.threshold, bool) or not isinstance(self.threshold, Real) or not isfinite(self.threshold):
            message = f"{arg('threshold')} must be a number, such as 0.2, but is {quote(self.threshold)}."
            raise InputError(message, argument="threshold")
        if self.goal:
            raise InputError(
                f"{arg('threshold')} sets the threshold, so no goal can choose it. Leave out either the threshold or "
                "the goal.",
                argument="threshold",
            )

    @property
    def has_threshold(self) -> bool:
        """Whether the threshold is given or is to be chosen."""
        return self.goal is not None or self.threshold is not None

    @property
    def is_plain(self) -> bool:
        """Whether the model is to be fitted on all rows as it is, to decide by its own rule, and to add nothing."""
        return not self.calibrate and not self.has_threshold and self.interval is None

    @property
    def needs_held_out_rows(self) -> bool:
        """Whether the goal is a guarantee, which holds only for the very model that was measured."""
        return self.goal is not None and (self.goal.require is not None or self.goal.share is not None)

    def check(self, data: Predictions) -> None:
        """Refuse options that do not suit the task. This needs no fitted model."""
        if data.task.name == "survival" and not self.is_plain:
            self._refuse_for_survival()
        if self.interval is not None and data.task.name not in ("regression", "forecast"):
            if data.task.name == "multioutput":
                remedy = "this model has several targets. Fit one model for each target, or leave out"
            else:
                remedy = f"the task is {data.task.name} classification. Leave out"
            raise InputError(
                f"Prediction intervals need one numeric target, and {remedy} {arg('interval')}.", argument="interval"
            )
        if self.has_threshold and not task_of(data).has_threshold:
            raise InputError(
                f"A threshold needs two classes, of which one is positive, and the task is {data.task.name}. "
                f"For two classes, set {arg('pos_label')}.",
                argument="pos_label",
            )
        if self.calibrate and "probabilities" not in data.task.outputs:
            raise InputError(
                f"Only the probabilities of classes are calibrated, and the task is {data.task.name}. Leave out "
                f"{arg('calibrate')}.",
                argument="calibrate",
            )
        if self.goal:
            self.goal.check()

    def _refuse_for_survival(self) -> NoReturn:
        """Refuse the first option that was given, since none applies to a survival model."""
        if self.interval is not None:
            message = f"A censored time gets no prediction interval. Leave out {arg('interval')}."
            raise InputError(message, argument="interval")
        if self.calibrate:
            message = f"A survival model's risks cannot be calibrated here. Leave out {arg('calibrate')}."
            raise InputError(message, argument="calibrate")
        raise InputError(
            "A survival model gets no threshold, so leave out the threshold or its goal. To judge a threshold of 20% "
            "on the risk by a horizon, use a metric such as net_benefit_20@365.",
            argument="threshold",
        )

    def check_scores(self, has_scores: bool, gives_probabilities: bool) -> None:
        """Refuse options that do not suit what the fitted model gives."""
        if not has_scores:
            raise InputError(
                "A threshold or a calibration needs scores, and this model gives only labels.", argument="models"
            )
        if self.threshold is not None and (gives_probabilities or self.calibrate) and not 0 <= self.threshold <= 1:
            raise InputError(
                f"{arg('threshold')} is {self.threshold:g}, but this model gives probabilities from 0 to 1. Write 20% "
                "as 0.2.",
                argument="threshold",
            )


def _check_level(level: object) -> None:
    """Refuse a level for prediction intervals that is not a share between 0 and 1."""
    hint = ""
    if isinstance(level, Real) and not isinstance(level, bool):
        share = float(level)
        if 0 < share < 1:
            return
        hint = f" Write {share:g}% as {share / 100:g}." if 1 < share < 100 else ""
    raise InputError(
        f"{arg('interval')} is the share of true values that the intervals should hold. It must be above 0 and below "
        f"1, such as 0.9, but is {quote(level)}.{hint}",
        argument="interval",
    )
