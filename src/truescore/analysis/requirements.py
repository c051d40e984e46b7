"""Rules such as "roc_auc>=0.8" or "new: f1>=old-0.01". One holds only if the whole interval clears its bar."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan, nan

from truescore.analysis.gate import Gate
from truescore.analysis.scores import Scores
from truescore.data.output import BASELINE
from truescore.data.predictions import Predictions
from truescore.errors import InputError, listing, no_such, quote
from truescore.formulas.choice import MetricNames, check_applies, choose_metrics
from truescore.formulas.metric import Metric
from truescore.formulas.registry import find_metric, is_negated
from truescore.inference.estimate import Difference, Estimate, Number

HOLDS, FAILS, NOT_SHOWN = "holds", "fails", "not shown"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?"
_RULE = r"(?:(?P<subject>.+?)\s*:\s*)?(?P<metric>[^<>=:]+?)\s*(?P<comparison>[<>]=?)\s*(?P<bar>[^<>=\s].*)"
_OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Rule:
    text: str
    metric: Metric
    comparison: str
    # A number, or a model's name with or without a margin.
    right_side: str
    # The one model that it is about, if it names one.
    subject: str | None = None

    def bar(self, models: Sequence[str] = ()) -> tuple[str | None, float]:
        """The model that the rule names, if any, and the number to clear."""
        if re.fullmatch(rf"[+-]?{_NUMBER}", self.right_side):
            return None, float(self.right_side)
        if self.right_side in models:
            return self.right_side, 0.0
        match = re.fullmatch(rf"(.+?)\s*([+-])\s*({_NUMBER})", self.right_side)
        if match and match[1] in models:
            return match[1], float(match[2] + match[3])
        others = f", or one of the models {listing(models)}" if models else ""
        raise InputError(f"The rule {quote(self.text)} must end in a number such as 0.8{others}.")


def subjects_of(rules: Sequence[Rule], models: Sequence[str]) -> list[list[str]]:
    """Each rule's models: the one it names, or else all that no rule has as its bar."""
    bars = [rule.bar([*models, BASELINE])[0] for rule in rules]
    found = []
    for rule, bar in zip(rules, bars, strict=True):
        if rule.subject is not None and rule.subject not in models:
            raise InputError(f"Cannot apply {quote(rule.text)}. {no_such('model', rule.subject, models)}")
        if rule.subject is None:
            subjects = [model for model in models if model not in bars]
        else:
            subjects = [rule.subject] if rule.subject != bar else []
        if not subjects:
            raise InputError(
                f"The rule {quote(rule.text)} applies to no model, since a model that is a rule's bar is not judged. "
                'Name the model to judge, and another as its bar: "new: roc_auc>old".'
            )
        found.append(subjects)
    return found


@dataclass(frozen=True)
class RuleResult:
    """The numbers are the model's metric or, where the rule names another model, the difference from it."""

    rule: str
    model: str
    metric: str
    against: str | None
    bar: float
    value: Number
    low: Number
    high: Number
    result: str
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.result == HOLDS


def parse_rules(rules: str | Iterable[str] | None) -> list[Rule]:
    parsed = []
    for text in [rules] if isinstance(rules, str) else rules or ():
        match = re.fullmatch(_RULE, str(text).replace("≥", ">=").replace("≤", "<=").strip())
        if not match:
            raise InputError(
                f"Cannot read the rule {quote(text)}. Write a metric, one of >=, >, <= or <, and a bar, such as "
                '"roc_auc>=0.8" or "new: f1>=old-0.01". In a shell, put it in quotes.'
            )
        metric = find_metric(match["metric"])
        if is_negated(match["metric"]):
            raise InputError(
                f"In the rule {quote(text)}, it is unclear whether the loss is negative. Write it with {metric.name}, "
                f'which is positive, and lower if better: "{metric.name}<=0.5", or "{metric.name}<old".'
            )
        parsed.append(Rule(text.strip(), metric, match["comparison"], match["bar"], match["subject"]))
    return parsed


def check_rules(rules: Sequence[Rule], scores: Scores, gate: Gate) -> list[RuleResult]:
    models, results = [*scores.models, *gate.unscored], []
    for rule, subjects in zip(rules, subjects_of(rules, models), strict=True):
        metric = scores.name_of(rule.metric.name)
        against, bar = rule.bar([*models, BASELINE])
        for model in subjects:
            found: Estimate | Difference
            if model in gate.unscored or against in gate.unscored:
                found = Estimate(nan, reason=gate.unscored.get(model, gate.obstacle))
            elif against is None:
                found = scores.estimate(model, metric)
            else:
                found = scores.compare(against, model, metric)
            result, reason = _judge(found, rule.comparison, bar)
            if gate.obstacle and result == HOLDS:
                result, reason = NOT_SHOWN, gate.obstacle
            numbers = bar, found.value, found.low, found.high
            results.append(RuleResult(rule.text, model, metric, against, *numbers, result, reason))
    return results


def metrics_for(data: Predictions, names: MetricNames, rules: Sequence[Rule]) -> list[Metric]:
    """Those that were named or are usual, and those that the rules need."""
    by_name = {metric.name: metric for metric in choose_metrics(data, names)}
    for rule in rules:
        by_name.setdefault(rule.metric.name, check_applies(rule.metric, data))
    return list(by_name.values())


def _judge(found: Estimate | Difference, comparison: str, bar: float) -> tuple[str, str | None]:
    if isnan(found.low) or (isinstance(found, Difference) and found.reason):
        return NOT_SHOWN, found.reason or "intervals were turned off"
    ends = [_OPERATORS[comparison](end, bar) for end in (found.low, found.high)]
    if all(ends):
        return HOLDS, None
    if any(ends):
        return NOT_SHOWN, "the bar lies inside the interval"
    return FAILS, None
