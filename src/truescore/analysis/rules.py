"""Reading rules such as "roc_auc>=0.8", "new: f1>=old-0.01" or "gap(fpr)<=0.1 by age"."""

import operator
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import isinf, isnan

from truescore.data.output import BASELINE
from truescore.data.predictions import Predictions
from truescore.errors import InputError, arg, listing, no_such, quote
from truescore.formulas.choice import (
    MetricNames,
    check_applies,
    choose_metrics,
    metric_for,
    named_metrics,
    priced_metrics,
)
from truescore.formulas.limits import Limits, limits_of
from truescore.formulas.metric import Metric
from truescore.formulas.registry import find_metric, is_negated

GAP = "gap"
RATIO = "ratio"
WEAK_SPOTS = "weak_spots"
_OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?"
_RULE = r"(?:(?P<subject>.+?)\s*:\s*)??(?P<metric>[^<>=:]+?)\s*(?P<comparison>[<>]=?)\s*(?P<bar>[^<>=\s].*)"
_SPOT_RULE = r"(?:(?P<subject>.+?)\s*:\s*)??(?P<no>no[ _-]+)?weak[ _-]?spots?\s*(?P<condition>[<>=!].*)?"
_NO_SPOTS = r"(?:==?|<=)\s*0(?:\.0*)?|<\s*1(?:\.0*)?"


@dataclass(frozen=True)
class Bar:
    """The right side of a rule: a number to clear, or another model with a margin, and any column to slice by."""

    # The model that the rule names, if any, and the number to clear.
    against: str | None
    number: float
    # The column whose slices are judged.
    by: str | None = None


@dataclass(frozen=True)
class Rule:
    """A parsed requirement such as "new: f1>=old-0.01", whose right side `bar` reads once the models are known."""

    text: str
    metric_name: str
    comparison: str
    # It takes the models' names to read this, since one may hold a number, a sign or the word "by".
    right_side: str
    # The one model that it is about, if it names one.
    subject: str | None = None
    # GAP or RATIO, where it is about how far the slices differ.
    disparity: str | None = None

    @property
    def metric(self) -> Metric:
        return find_metric(self.metric_name)

    @property
    def is_on_spots(self) -> bool:
        """Whether it requires that there are no wrong or regressed spots, and so names no metric."""
        return self.metric_name == WEAK_SPOTS

    def clears(self, value: float, bar: Bar) -> bool:
        """Say whether the value satisfies the rule's comparison with the bar's number."""
        return bool(_OPERATORS[self.comparison](value, bar.number))

    def misses(self, value: float, bar: Bar) -> bool:
        """Say whether the value fails the comparison with the bar. NaN neither clears the bar nor misses it."""
        return not isnan(value) and not self.clears(value, bar)

    def bar(self, models: Sequence[str] = ()) -> Bar:
        """Parse the rule's right side, which may name one of `models`, or refuse the rule."""
        if bar := self.bar_if_readable(models):
            return bar
        others = f", or one of the models {listing(models)}" if models else ""
        raise self.refusal(f"must end in a number such as 0.8{others}.")

    def bar_if_readable(self, models: Sequence[str]) -> Bar | None:
        """Parse the right side as a number or a model with a margin, and an optional "by column". Else return None."""
        cuts = re.finditer(r"\s+by\s+", self.right_side, re.IGNORECASE)
        readings = [(self.right_side[: cut.start()], self.right_side[cut.end() :]) for cut in cuts]
        for text, by in [(self.right_side, None), *reversed(readings)]:
            if re.fullmatch(rf"[+-]?{_NUMBER}", text):
                return Bar(None, float(text), by)
            if text in models:
                return Bar(text, 0.0, by)
            match = re.fullmatch(rf"(.+?)\s*([+-])\s*({_NUMBER})", text)
            if match and match[1] in models:
                return Bar(match[1], float(match[2] + match[3]), by)
        return None

    def refusal(self, why: str, argument: str = "require") -> InputError:
        """Return an error, for the caller to raise, whose message quotes the rule and goes on with `why`."""
        return InputError(f"The rule {quote(self.text)} {why}", argument=argument)


def parse_rules(rules: str | Iterable[str] | None) -> list[Rule]:
    return [_parse_rule(text) for text in ([rules] if isinstance(rules, str) else rules or ())]


def _parse_rule(text: str) -> Rule:
    """Split a rule's text into its model, metric, comparison and right side, or refuse it."""
    plain = str(text).replace("≥", ">=").replace("≤", "<=").strip()
    if on_spots := re.fullmatch(_SPOT_RULE, plain, re.IGNORECASE):
        return _spot_rule(text, on_spots)
    match = re.fullmatch(_RULE, plain)
    if not match:
        raise InputError(
            f"Cannot read the rule {quote(text)}. Write a metric, one of >=, >, <= or <, and a bar, such as "
            '"roc_auc>=0.8" or "new: f1>=old-0.01". In a shell, put the rule in quotes.',
            argument="require",
        )
    name = match["metric"]
    disparity = None
    if wrapped := re.fullmatch(rf"({GAP}|{RATIO})\s*\(\s*(.+?)\s*\)", name, re.IGNORECASE):
        name = wrapped[2]
        disparity = wrapped[1].lower()
    if is_negated(name):
        name = find_metric(name).name
        raise InputError(
            f"In the rule {quote(text)}, it is unclear whether the loss is negative. Write the rule with {name}, "
            f'which is positive and where lower is better: "{name}<=0.5", or "{name}<old".',
            argument="require",
        )
    return Rule(text.strip(), name, match["comparison"], match["bar"], match["subject"], disparity)


def _spot_rule(text: str, match: re.Match[str]) -> Rule:
    """Return the rule that allows no wrong or regressed spot, or refuse any other bar on weak spots."""
    rule = Rule(text.strip(), WEAK_SPOTS, "<=", "0", match["subject"])
    condition = match["condition"] or ""
    if not re.fullmatch("" if match["no"] else _NO_SPOTS, condition):
        raise rule.refusal(
            f'cannot be applied. A rule on weak spots can only require that there are none: write "{WEAK_SPOTS}==0", '
            f'or "new: {WEAK_SPOTS}==0" for one model.'
        )
    return rule


def subjects_of(
    rules: Sequence[Rule], models: Sequence[str], columns: Collection[str] = (), baseline_model: str | None = None
) -> list[list[str]]:
    """Return the models that each rule judges: the one it names, or else all that no rule has as its bar.

    A rule is refused if it has no such model, or slices by a column that is not among `columns`.
    """
    bars = [rule.bar([*models, BASELINE]) for rule in rules]
    as_bars = [baseline_model if bar.against == BASELINE else bar.against for bar in bars]
    by_rule = []
    for rule, bar, rival in zip(rules, bars, as_bars, strict=True):
        _check_slicing(rule, bar, columns)
        if rule.subject is not None and rule.subject not in models:
            raise rule.refusal(f"cannot be applied. {no_such('model', rule.subject, models)}")
        if rule.subject is None:
            subjects = [model for model in models if model not in as_bars]
        else:
            subjects = [rule.subject] if rule.subject != rival else []
        if not subjects:
            raise rule.refusal(
                "applies to no model, since a model used as a benchmark is not checked. Name the model to check and a "
                'different benchmark, as in "new: roc_auc>old".'
            )
        by_rule.append(subjects)
    return by_rule


def _check_slicing(rule: Rule, bar: Bar, columns: Collection[str]) -> None:
    """Refuse a gap or a ratio that does not end in a number and a column, or a rule by a column that is not sliced."""
    if rule.disparity and (bar.by is None or bar.against is not None):
        raise rule.refusal(f'must end in a number and a column, as in "{rule.disparity}(recall)<=0.1 by region".')
    if bar.by is not None and bar.by not in columns:
        sliced = f"only by {listing(columns)}" if columns else "by no column"
        raise rule.refusal(f"needs slices by {quote(bar.by)}, and the rows are sliced {sliced}. Set {arg('by')}.", "by")


def check_bar(rule: Rule, bar: Bar, limits: Limits) -> None:
    """Refuse a rule that could never fail, or never hold. `limits` are those of its metric."""
    least, most = limits
    measure = rule.metric_name
    if rule.disparity:
        measure = f"{rule.disparity}({measure})"
        least, most = (0, most - least) if rule.disparity == GAP else (least / most if least > 0 else 0, 1)
    elif bar.against is not None:
        measure = f"a difference in {measure}"
        least, most = least - most, most - least
    can_hold = rule.clears(least, bar) or rule.clears(most, bar)
    can_fail = rule.misses(least, bar) or rule.misses(most, bar)
    if can_hold and can_fail:
        return
    outcome = "fail" if can_hold else "hold"
    if least == most:
        raise rule.refusal(f"can never {outcome}, since on this task {measure} is always {most:g}. Use another metric.")
    possible = f"from {least:g} to {most:g}"
    if isinf(most - least):
        possible = f"{least:g} or more" if isinf(most) else f"{most:g} or less"
    remedy = f"Choose a {'margin' if bar.against else 'bar'} inside that range"
    if abs(bar.number) > 1 >= most and least < bar.number / 100 < most:
        # Most likely a percentage was meant.
        remedy += ", and write 10% as 0.1"
    raise rule.refusal(f"can never {outcome}, since the possible values of {measure} are {possible}. {remedy}.")


def metrics_for(data: Predictions, names: MetricNames, rules: Sequence[Rule]) -> list[Metric]:
    """Return the metrics that were named or are usual, any cost, and those that the rules need.

    An idle bar is refused here.
    """
    priced = [check_applies(metric, data) for metric in priced_metrics(data.task)]
    by_name = {metric.name: metric for metric in named_metrics([*choose_metrics(data, names), *priced])}
    for rule in rules:
        if rule.is_on_spots:
            continue
        metric = by_name.get(rule.metric_name) or metric_for(data.task, rule.metric_name)
        by_name.setdefault(metric.name, check_applies(metric, data))
        # The bar may be a model whose fits all failed, which `data` lacks.
        if bar := rule.bar_if_readable([*data.models, BASELINE]):
            check_bar(rule, bar, limits_of(metric, data))
    return list(by_name.values())
