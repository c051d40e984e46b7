"""Rules such as "roc_auc>=0.8" or "f1>=old-0.01". One holds only if the whole interval clears its bar."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan

from truescore.analysis.assessment import Assessment
from truescore.data.predictions import BASELINE
from truescore.errors import InputError, listing, quote
from truescore.inference.estimate import Difference, Estimate
from truescore.metrics.choice import check_applies
from truescore.metrics.registry import Metric, find_metric

HOLDS, FAILS, NOT_SHOWN = "holds", "fails", "not shown"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?"
_OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Rule:
    text: str
    metric: Metric
    comparison: str
    # A number, or a model's name with or without a margin.
    right_side: str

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

    def subjects(self, models: Sequence[str]) -> list[str]:
        named = self.bar([*models, BASELINE])[0]
        subjects = [model for model in models[1:] or models if model != named]
        if not subjects:
            raise InputError(
                f"The rule {quote(self.text)} applies to no model. The first model is the reference, and a rule never "
                "applies to the model that it names: give the model to beat first, and the candidates after it."
            )
        return subjects


@dataclass(frozen=True)
class RuleResult:
    """The numbers are the model's metric or, where the rule names another model, the difference from it."""

    rule: str
    model: str
    metric: str
    against: str | None
    bar: float
    value: float
    low: float
    high: float
    result: str
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.result == HOLDS


def parse_rules(rules: str | Iterable[str] | None) -> list[Rule]:
    parsed = []
    for text in [rules] if isinstance(rules, str) else rules or ():
        match = re.fullmatch(
            r"\s*([^<>=]+?)\s*(>=|<=|>|<)\s*([^<>=]+?)\s*", str(text).replace("≥", ">=").replace("≤", "<=")
        )
        if not match:
            raise InputError(
                f"Cannot read the rule {quote(text)}. Write a metric, one of >=, >, <= or <, and a bar, such as "
                '"roc_auc>=0.8" or "f1>=old-0.01". In a shell, put it in quotes.'
            )
        parsed.append(Rule(text.strip(), find_metric(match[1]), match[2], match[3]))
    return parsed


def check_rule(rule: Rule, assessment: Assessment) -> list[RuleResult]:
    metric = check_applies(rule.metric, assessment.data)
    against, bar = rule.bar([*assessment.models, BASELINE])
    clears, results = _OPERATORS[rule.comparison], []
    for model in rule.subjects(assessment.models):
        found: Estimate | Difference
        found = assessment.estimate(model, metric) if against is None else assessment.compare(against, model, metric)
        ends = clears(found.low, bar), clears(found.high, bar)
        if isnan(found.low) or (against is not None and found.reason):
            result, reason = NOT_SHOWN, found.reason or "intervals were turned off"
        elif all(ends) or not any(ends):
            result, reason = HOLDS if all(ends) else FAILS, None
        else:
            result, reason = NOT_SHOWN, "the bar lies inside the interval"
        results.append(
            RuleResult(rule.text, model, metric.name, against, bar, found.value, found.low, found.high, result, reason)
        )
    return results
