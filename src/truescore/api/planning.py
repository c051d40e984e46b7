"""`plan`: how many rows a test needs, before there are any."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from math import ceil, inf

from truescore.analysis.assessment import roughly
from truescore.analysis.widths import auc_width, calibration_width, mean_width, share_bounds
from truescore.data.clusters import MIN_CLUSTERS
from truescore.document import wording as say
from truescore.document.plan import FIGURES, Plan, checked_number
from truescore.engine.settings import Settings
from truescore.errors import InputError, arg, if_flag, in_sentence, plural, quote
from truescore.formulas.metric import Metric
from truescore.formulas.registry import find_metric, in_snake_case
from truescore.inference.power import fewest
from truescore.summaries.summary import HALF_ROW

_CALIBRATION = ("calibration_slope", "calibration_intercept", "oe_ratio")
_RATES = ("recall", "fnr", "specificity", "fpr", "precision", "npv", "f1")
_SHARES = ("accuracy", "selection_rate")
_USUAL_AUC = 0.75
# No plan expects fewer rows than this of a class that the metric needs.
_FEWEST_OF_A_CLASS = 5


@dataclass(frozen=True)
class _Expected:
    """What the user expects of the rows and the model, besides the metric's value."""

    prevalence: float | None
    roc_auc: float | None
    recall: float | None
    sd: float | None

    def allow_only(self, title: str, *names: str) -> None:
        """Refuse any argument but these and the prevalence, since it would silently have no effect."""
        for field in fields(self):
            if getattr(self, field.name) is not None and field.name not in ("prevalence", *names):
                message = f"{arg(field.name)} plays no part in a plan for {title}. Leave it out."
                raise InputError(message, argument=field.name)

    def positives(self, title: str) -> float:
        """Return the prevalence, or ask for it."""
        if self.prevalence is None:
            message = f"A plan for {title} needs {arg('prevalence')}, the share of rows that are positive, such as 0.1."
            raise InputError(message, argument="prevalence")
        return self.prevalence


@dataclass(frozen=True)
class _Forecast:
    """The width of an interval for any number of rows, and the share of the rows that limits the evidence."""

    width: Callable[[int], float]
    assumptions: tuple[str, ...] = ()
    scarce_share: float = 1.0


def plan(
    metric: str | Metric,
    *,
    expect: float | None = None,
    width: float | None = None,
    prevalence: float | None = None,
    roc_auc: float | None = None,
    recall: float | None = None,
    sd: float | None = None,
    confidence: float = 0.95,
) -> Plan:
    """Say how many rows a test needs for an interval of a given width, before any are collected.

    For other metrics, for rows in groups, or to show a gap between two models, evaluate a pilot and call its `plan`.

    Args:
        metric: accuracy, recall, specificity, precision, npv, fpr, fnr, f1, selection_rate, roc_auc,
            calibration_slope, calibration_intercept or oe_ratio. For benchmark items, mean or pass@K.
        expect: The value that you expect the metric to have. A calibration metric is expected to be perfect by default.
        width: The full width of the interval: 0.1 means about 0.05 to each side.
        prevalence: The share of rows that are positive. Accuracy, selection rate and item scores do not need it.
        roc_auc: For a calibration metric, the ROC AUC that you expect. The default is 0.75.
        recall: For precision, npv and f1, the recall that you expect. By default the model is taken to flag as many
            rows as are positive.
        sd: For a mean of graded scores, their standard deviation. Without it, every item is taken to score 0 or 1.
        confidence: The confidence level of the interval.

    Example:
        >>> import truescore as ts
        >>> ts.plan("accuracy", expect=0.9, width=0.04).rows
        914
    """
    alpha = Settings(confidence).alpha
    name, title = _name_and_title(metric)
    expected = _Expected(
        None if prevalence is None else checked_number("prevalence", prevalence, 0, 1, "0.1"),
        None if roc_auc is None else checked_number("roc_auc", roc_auc, 0.5, 1, "0.75"),
        None if recall is None else checked_number("recall", recall, 0, 1, "0.7"),
        None if sd is None else checked_number("sd", sd, 0, inf, "1.5"),
    )
    if width is None:
        message = f"A plan needs {arg('width')}, the full width of the interval: 0.1 means about 0.05 to each side."
        raise InputError(message, argument="width")
    is_graded = name == "mean" and sd is not None
    wanted = checked_number("width", width, 0, inf if is_graded or name in _CALIBRATION else 1, "0.05")
    if is_graded:
        forecast = _of_graded_scores(expected, title, alpha)
    elif name in _CALIBRATION:
        forecast = _of_calibration(name, title, expect, expected, alpha)
    else:
        forecast = _of_a_share(name, title, expect, expected, alpha)
    least = max(MIN_CLUSTERS, ceil(_FEWEST_OF_A_CLASS / forecast.scarce_share))
    needed = fewest(lambda rows: forecast.width(rows) <= wanted, least)
    if needed is None:
        raise InputError(f"Not even a trillion rows would do. Plan for a larger {arg('width')}.", argument="width")
    rows = roughly(needed, FIGURES)
    events = None if expected.prevalence is None else round(rows * expected.prevalence)
    noun = "item" if _is_of_items(name) else "row"
    size = plural(rows, noun) + ("" if events is None else f", with about {plural(events, 'event')} (positive {noun}s)")
    independent = (
        f"The {noun}s are independent. {noun.title()}s in groups or in time order need more: plan from a pilot."
    )
    return Plan(
        summary=f"For a {say.level(confidence)} interval of full width {wanted:g} on {title}, plan on {size}.",
        assumptions=(*forecast.assumptions, independent),
        metric=name,
        confidence=float(confidence),
        rows=rows,
        events=events,
        width=wanted,
    )


def _is_of_items(name: str) -> bool:
    return bool(re.fullmatch(r"mean|pass[@^][1-9]\d*", name))


def _name_and_title(metric: str | Metric) -> tuple[str, str]:
    """Return the metric's standard name and its title for a sentence, or refuse a metric that needs a pilot."""
    if isinstance(metric, str) and _is_of_items(name := in_snake_case(metric)):
        return name, "the mean score" if name == "mean" else name
    supported = [*_SHARES, *_RATES, "roc_auc", *_CALIBRATION]
    call = if_flag("difference", "give its saved result to truescore plan", "call `plan` on that result")
    remedy = (
        f"Without data, truescore plans for {', '.join(supported)}, mean and pass@K. For any other metric, evaluate a "
        f"pilot and {call}."
    )
    try:
        known = find_metric(metric)
    except InputError:
        raise InputError(f"There is no plan for {quote(metric)} without a pilot. {remedy}", argument="metric") from None
    if known.name not in supported or not known.is_built_in:
        raise InputError(f"There is no plan for {quote(known.name)} without a pilot. {remedy}", argument="metric")
    return known.name, "the O/E ratio" if known.name == "oe_ratio" else in_sentence(known.title)


def _of_graded_scores(expected: _Expected, title: str, alpha: float) -> _Forecast:
    assert expected.sd is not None
    expected.allow_only(title, "sd")
    assumed = f"The items' scores have a standard deviation of {expected.sd:g}."
    return _Forecast(partial(mean_width, expected.sd, alpha=alpha), (assumed,))


def _of_calibration(name: str, title: str, expect: float | None, expected: _Expected, alpha: float) -> _Forecast:
    expected.allow_only(title, "roc_auc")
    prevalence = expected.positives(title)
    least, perfect = (-inf, 0.0) if name == "calibration_intercept" else (0.0, 1.0)
    value = perfect if expect is None else checked_number("expect", expect, least, inf, f"{perfect:g}")
    auc = expected.roc_auc or _USUAL_AUC
    of_auc = f"The model's ROC AUC is {auc:g}, and its logits are about normal within each class."
    if expected.roc_auc is None:
        effect = "A lower one needs many more rows" if name == "calibration_slope" else "A higher one changes the plan"
        of_auc += f" That ROC AUC is only a default. {effect}, so give yours as {arg('roc_auc')}."
    assumed = _values_sentence(title, value, prevalence), of_auc
    width = partial(calibration_width, name, value, auc, prevalence, alpha=alpha)
    return _Forecast(width, assumed, min(prevalence, 1 - prevalence))


def _values_sentence(title: str, value: float, prevalence: float | None) -> str:
    positives = "" if prevalence is None else f", and {say.level(prevalence)} of the rows are positive"
    return f"{title[0].upper()}{title[1:]} is about {value:g}{positives}."


def _of_a_share(name: str, title: str, expect: float | None, expected: _Expected, alpha: float) -> _Forecast:
    """Return the forecast for a metric that lies between 0 and 1."""
    expected.allow_only(title, *(["recall"] if name in ("precision", "npv", "f1") else []))
    graded = f" For graded scores, give their standard deviation as {arg('sd')}." if name == "mean" else ""
    if expect is None:
        message = f"A plan for {title} needs {arg('expect')}, the value that you expect, such as 0.8.{graded}"
        raise InputError(message, argument="expect")
    try:
        value = checked_number("expect", expect, 0, 1, "0.8")
    except InputError as error:
        raise InputError(f"{error}{graded}", argument="expect") from None
    assumed = [_values_sentence(title, value, expected.prevalence)]
    if name == "roc_auc":
        prevalence = expected.positives(title)
        assumed.append("The scores, on some scale, are about normal and equally spread within each class.")
        return _Forecast(
            partial(auc_width, value, prevalence, alpha=alpha), tuple(assumed), min(prevalence, 1 - prevalence)
        )
    if _is_of_items(name):
        assumed.append(f"Each item scores 0 or 1. Several samples of each item would need fewer items.{graded}")
    if name in ("precision", "npv", "f1"):
        assumed.append(_flagging_sentence(expected))
    counted = _denominator(name, title, value, expected) if name in _RATES else 1.0

    def width(rows: int) -> float:
        if name == "f1":
            # F1 is 2J / (1 + J), where J is the share of true positives among the rows that are not true negatives.
            shares = share_bounds(value / (2 - value), rows * counted, (2 * HALF_ROW, HALF_ROW), alpha)
            low, high = (2 * share / (1 + share) for share in shares)
        else:
            # Each class has half a pseudo-row, and a rate counts only that of one class.
            pseudo_rows = HALF_ROW if name in _RATES else 2 * HALF_ROW
            low, high = share_bounds(value, rows * counted, (pseudo_rows, pseudo_rows), alpha)
        return high - low

    return _Forecast(width, tuple(assumed), counted)


def _flagging_sentence(expected: _Expected) -> str:
    if expected.recall is None:
        return f"The model flags as many rows as are positive. Otherwise, give the {arg('recall')} that you expect."
    return f"The model's recall is about {expected.recall:g}."


def _denominator(name: str, title: str, value: float, expected: _Expected) -> float:
    """Return the share of all rows that a rate counts, or refuse expectations that no model can meet."""
    prevalence = expected.positives(title)
    if name in ("recall", "fnr"):
        return prevalence
    if name in ("specificity", "fpr"):
        return 1 - prevalence
    # The cells of the confusion matrix, as shares of all rows.
    if name == "npv":
        missed = (1 - value) * (1 - prevalence) if expected.recall is None else prevalence * (1 - expected.recall)
        caught = prevalence - missed
        counted = missed / (1 - value)
        false_alarms = 1 - counted - caught
    else:
        caught = prevalence * (expected.recall or value)
        counted = caught / value if name == "precision" else caught * (2 - value) / value
        false_alarms = counted - (caught if name == "precision" else prevalence)
    if min(caught, false_alarms, 1 - prevalence - false_alarms) < -1e-12:
        at = "flags as many rows as are positive" if expected.recall is None else f"has a recall of {expected.recall:g}"
        raise InputError(
            f"Where {say.level(prevalence)} of the rows are positive, no model that {at} can reach {title} of exactly "
            f"{value:g}. Check {arg('expect')}, {arg('prevalence')} and {arg('recall')}.",
            argument="expect",
        )
    return counted
