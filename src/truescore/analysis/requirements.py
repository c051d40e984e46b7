"""Each rule's result for each model that it applies to."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan, nan

from truescore.analysis.gate import Gate
from truescore.analysis.judging import FAILS, HOLDS, NOT_SHOWN, Judged, judge
from truescore.analysis.rules import WEAK_SPOTS, Bar, Rule, check_bar, subjects_of
from truescore.analysis.scores import Scores
from truescore.analysis.slice_rules import judge_slices
from truescore.analysis.weak_spots.records import HARD, REGRESSED, Exploration
from truescore.data.output import BASELINE
from truescore.errors import arg, significant
from truescore.inference.estimate import Difference, Estimate, Number


@dataclass(frozen=True)
class RuleResult:
    """The outcome of one rule for one model, which is true only if the rule holds.

    The numbers are the model's metric or, where the rule names another model, the difference from it.

    For a rule on slices they are those of the slice that fares worst, or of the gap or ratio.
    """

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


def check_rules(
    rules: Sequence[Rule], scores: Scores, gate: Gate, exploration: Exploration | None = None
) -> list[RuleResult]:
    """Judge each rule for each model that it applies to. None holds while the gate has an obstacle."""
    models = [*scores.models, *gate.unscored]
    results = []
    for rule, subjects in zip(
        rules, subjects_of(rules, models, scores.slice_columns, scores.baseline_model), strict=True
    ):
        if rule.is_on_spots:
            results += [spot_rule_result(rule.text, model, exploration, gate) for model in subjects]
            continue
        metric = scores.name_of(rule.metric_name)
        bar = rule.bar([*models, BASELINE])
        check_bar(rule, bar, scores.limits(metric))
        for model in subjects:
            if model in gate.unscored or bar.against in gate.unscored:
                judged = judge(Estimate(nan, reason=gate.unscored.get(model, gate.obstacle)), rule, bar)
            elif bar.by is not None:
                judged = judge_slices(
                    scores.on_slices(bar.by, model, metric, bar.against), rule, bar, bar.by, scores.alpha
                )
            elif bar.against is not None:
                judged = _judge_difference(scores.compare(bar.against, model, metric), rule, bar)
            else:
                judged = judge(scores.estimate(model, metric), rule, bar)
            if judged.result == HOLDS and (obstacle := gate.obstacle or _idle_margin(scores, metric, rule, bar)):
                judged = Judged(judged.figure, NOT_SHOWN, (obstacle,))
            measure = f"{rule.disparity}({metric})" if rule.disparity else metric
            numbers = bar.number, judged.figure.value, judged.figure.low, judged.figure.high
            reason = "; ".join(judged.remarks) or None
            results.append(RuleResult(rule.text, model, measure, bar.against, *numbers, judged.result, reason))
    return results


def spot_rule_result(rule: str, model: str, exploration: Exploration | None, gate: Gate) -> RuleResult:
    """Judge the rule that a model has no wrong or regressed spot. The result's numbers are the count of such spots."""
    count = nan
    result = NOT_SHOWN
    reason = gate.unscored.get(model) or _why_unsearched(model, exploration)
    if exploration and not reason:
        spots = [spot for spot in exploration.spots if spot.model == model and spot.kind != HARD]
        count = float(len(spots))
        if spots:
            result = FAILS
        elif exploration.sensitivity is None:
            reason = "the rows cannot show how large a spot could have been missed"
        elif not (reason := gate.obstacle):
            result = HOLDS
            if REGRESSED in exploration.kinds and model != exploration.models[0]:
                reason = "only the leading model is searched for regressed spots"
    return RuleResult(rule, model, WEAK_SPOTS, None, 0.0, count, count, count, result, reason)


def _why_unsearched(model: str, exploration: Exploration | None) -> str | None:
    """Return the reason why no search could have found a wrong or regressed spot of this model, or else None."""
    if exploration is None:
        return f"no search for weak spots was run. Evaluate with {arg('explore')}"
    if exploration.reason:
        return f"the search for weak spots could not run: {exploration.reason.rstrip('.')}"
    if model not in exploration.models:
        return "this model was not searched for weak spots. Evaluate it with fewer other models"
    if exploration.kinds_of(model) != (HARD,):
        return None
    if REGRESSED in exploration.kinds:
        return "these predictions cannot show a wrong spot, and only the leading model is searched for regressed spots"
    return "these predictions can show only hard spots, which the rule does not count"


def _idle_margin(scores: Scores, metric: str, rule: Rule, bar: Bar) -> str | None:
    """Return an objection if the other model's value plus the margin is a bar that no value can miss, else None."""
    if bar.against is None or not bar.number:
        return None
    reference = scores.estimate(bar.against, metric).value
    if not all(rule.clears(limit - reference, bar) for limit in scores.limits(metric)):
        return None
    return (
        f"no value of {metric} can miss this bar, since {bar.against} scores {significant(reference, 3)}. Narrow the "
        "margin, or leave it out"
    )


def _judge_difference(difference: Difference, rule: Rule, bar: Bar) -> Judged:
    """Judge a rule on the unadjusted interval of a difference, with a remark if the adjusted one would disagree.

    A rule names its pair beforehand, so unlike a verdict it needs no allowance for the other pairs.
    """
    judged = judge(difference, rule, bar)
    adjusted = Estimate(difference.value, difference.low_adjusted, difference.high_adjusted)
    if judged.result == NOT_SHOWN or isnan(adjusted.low) or judge(adjusted, rule, bar).result == judged.result:
        return judged
    return Judged(
        difference,
        judged.result,
        ("a rule tests this pair alone, so its interval is narrower than in the comparison of all models",),
    )
