"""The survival metrics and their names, such as "roc_auc@365"."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.data.task import Constant
from truescore.errors import InputError, arg, listing
from truescore.formulas.metric import HIGHER, LOWER, Metric
from truescore.summaries.linearised import itself
from truescore.tasks.survival.at_horizon import Brier, BrierSkill, NetBenefit, ObservedOverExpected, observed_risk
from truescore.tasks.survival.calibration import CoxCurve, CoxSlope
from truescore.tasks.survival.concordance import DynamicAuc, Harrell, Uno
from truescore.tasks.survival.summary import horizons_of

C_INDEX = "c_index"
RANKINGS = ("c_index_uno", "roc_auc")
OF_RISKS = ("brier_score", "brier_skill", "oe_ratio", "calibration_slope", "ici")
_NUMBER = r"\d+(?:\.\d+)?"
# The metric's stem, a net benefit's threshold in percent, and the horizon.
_NAME = re.compile(rf"({'|'.join(RANKINGS + OF_RISKS)}|net_benefit_({_NUMBER}))@({_NUMBER})")
_ALIASES = {"auc": "roc_auc", "brier": "brier_score", "ipa": "brier_skill"}
_NOT_FOLLOWED = "no row was followed until the horizon"
_NO_FIT = "the risks are constant or include exactly 0 or 1, or the rows have too few events or too short a follow-up"


def _observed_risks(data: Predictions) -> Floats:
    """Return the Kaplan-Meier or Aalen-Johansen risk by each horizon, which is the best constant prediction."""
    return np.array([observed_risk(data, horizon) for horizon in horizons_of(data)])


def _no_score(_: Predictions) -> float:
    return 0.0


OBSERVED_RISK = Constant("risk", _observed_risks)
# This is the test rows' risk, the same in all folds. It picks the better of treating all and treating none, and a risk
# that differed by fold would have a meaningless calibration curve.
RISK_IN_HINDSIGHT = Constant("risk_in_hindsight", _observed_risks, is_fitted=False)
SAME_SCORE = Constant("score", _no_score, is_fitted=False)


def number_name(number: float) -> str:
    """Return a horizon or a threshold as metrics' names have it, such as "365" or "0.5"."""
    return np.format_float_positional(number, trim="-")


def _parse(name: str) -> re.Match[str] | None:
    stem, at, horizon = name.partition("@")
    return _NAME.fullmatch(_ALIASES.get(stem, stem) + at + horizon)


def horizon_in(name: str) -> float | None:
    """Return the horizon in the name of a survival metric, or None for any other name."""
    return float(match[3]) if (match := _parse(name)) else None


def survival_metric(name: str, horizons: Sequence[float]) -> Metric | None:
    """Return the survival metric of this name, or None if there is none. The models state risks at `horizons`."""
    if name == C_INDEX:
        return _c_index()
    if not (match := _parse(name)):
        if _parse(f"{name}@1"):
            example = f"{name}@{number_name(horizons[-1]) if horizons else 365}"
            raise InputError(f"For survival, {name} needs a horizon, as in {example}.", argument="metrics")
        return None
    stem, percent, horizon = match[1], match[2], float(match[3])
    if stem in RANKINGS:
        return _ranking(stem, horizon, "rankings" if horizon in horizons else "scores")
    if horizon not in horizons:
        known = f"Risks were given at {listing(map(number_name, horizons), 6)}" if horizons else "No risks were given"
        raise InputError(
            f"{name} needs the risk of the event by {number_name(horizon)}. {known}. Give it in {arg('risk')}.",
            argument="metrics",
        )
    return net_benefit(float(percent), horizon) if percent else _of_risks(stem, horizon)


def _find(horizons: Sequence[float], name: str) -> Metric:
    """Return a metric again by its name, which is how it is pickled."""
    metric = survival_metric(name, horizons)
    assert metric is not None
    return metric


def _at(horizon: float, stem: str, title: str, **facts: Any) -> Metric:
    """Return a metric at a horizon. `facts` are its other fields."""
    shown = number_name(horizon)
    facts["parameters"] = {"horizon": horizon, **facts.get("parameters", {})}
    facts.setdefault("undefined", _NOT_FOLLOWED)
    finder = partial(_find, () if facts["summary"].reads == "scores" else (horizon,))
    return Metric(f"{stem}@{shown}", f"{title} at {shown}", formula=itself, finder=finder, **facts)


@cache
def _c_index() -> Metric:
    return Metric(
        C_INDEX,
        "Harrell's C",
        "How often, of two rows, the one whose event came first has the higher score: 0.5 is guessing, 1 is perfect.",
        Harrell(None, "scores"),
        itself,
        HIGHER,
        (0, 1),
        SAME_SCORE,
        undefined="no event comes before the end of another row's follow-up",
        chance=0.5,
        finder=partial(_find, ()),
    )


@cache
def _ranking(stem: str, horizon: float, reads: str) -> Metric:
    """Return Uno's C or ROC AUC at a horizon, from the output `reads`."""
    title, summary, explanation = {
        "c_index_uno": (
            "Uno's C",
            Uno,
            "Harrell's C for the events until the horizon, weighted so that it does not depend on the censoring",
        ),
        "roc_auc": (
            "ROC AUC",
            DynamicAuc,
            "How often a row that had the event by the horizon is ranked above a row that did not",
        ),
    }[stem]
    return _at(
        horizon,
        stem,
        title,
        explanation=f"{explanation}: 0.5 is guessing, 1 is perfect.",
        summary=summary(horizon, reads),
        direction=HIGHER,
        bounds=(0, 1),
        baseline=SAME_SCORE if reads == "scores" else OBSERVED_RISK,
        undefined=f"there is no event by the horizon or no row to compare it with, or {_NOT_FOLLOWED}",
        chance=0.5,
    )


@cache
def _of_risks(stem: str, horizon: float) -> Metric:
    """Return a metric of the stated risks at a horizon, other than net benefit."""
    metric = partial(_at, horizon, stem, baseline=OBSERVED_RISK)
    if stem == "brier_score":
        return metric(
            "Brier score",
            explanation="The average squared gap between the stated risk and the outcome by the horizon: 0 is perfect.",
            summary=Brier(horizon),
            direction=LOWER,
            bounds=(0, 1),
        )
    if stem == "brier_skill":
        return metric(
            "Brier skill",
            explanation="How much of the baseline's Brier score the model removes: 0 is none, 1 is perfect.",
            summary=BrierSkill(horizon),
            direction=HIGHER,
            bounds=(-np.inf, 1),
            undefined=f"no row or every row had the event by the horizon, or {_NOT_FOLLOWED}",
            chance=0.0,
        )
    if stem == "oe_ratio":
        return metric(
            "Observed over expected",
            explanation="The observed risk by the horizon over the mean stated risk: 1 is best, and above 1 the stated "
            "risks are too low.",
            summary=ObservedOverExpected(horizon),
            direction=HIGHER,
            bounds=(0, np.inf),
            undefined=f"all stated risks are 0, or {_NOT_FOLLOWED}",
            target=1.0,
            gameable=True,
        )
    if stem == "calibration_slope":
        return metric(
            "Calibration slope",
            explanation="How closely the observed risk follows the stated risk: 1 is best, and below 1 the stated "
            "risks are too extreme.",
            summary=CoxSlope(horizon),
            direction=HIGHER,
            bounds=(-np.inf, np.inf),
            undefined=_NO_FIT,
            baseline=RISK_IN_HINDSIGHT,
            target=1.0,
            gameable=True,
            pools_folds=True,
        )
    return metric(
        "ICI",
        explanation="The integrated calibration index, which is the average gap between the stated risk and the "
        "smooth calibration curve: 0 is perfect.",
        summary=CoxCurve(horizon),
        direction=LOWER,
        bounds=(0, 1),
        undefined=_NO_FIT,
        baseline=RISK_IN_HINDSIGHT,
        gameable=True,
        pools_folds=True,
        grows_with_noise=True,
    )


@cache
def net_benefit(percent: float, horizon: float) -> Metric:
    """Return the net benefit of treating the rows whose risk by the horizon is at least this many percent."""
    shown = number_name(percent)
    if not 0 < percent < 100:
        raise InputError(f"Net benefit needs a threshold between 0 and 100%, not {shown}%.", argument="metrics")
    # Dividing by 100 can miss the number that a file spells, and so the rows whose risk is exactly that.
    threshold = float(f"{shown}e-2")
    return _at(
        horizon,
        f"net_benefit_{shown}",
        f"Net benefit ({shown}%)",
        explanation=f"Events found per row by treating risks of {shown}% or more, less the needless treatments "
        "weighted by the odds of that threshold.",
        summary=NetBenefit(horizon, threshold=threshold),
        direction=HIGHER,
        bounds=(-threshold / (1 - threshold), 1),
        baseline=RISK_IN_HINDSIGHT,
        defaults=(0.0, 1.0),
        undefined="no row, or none of the rows treated, was followed until the horizon",
        parameters={"threshold": threshold},
    )
