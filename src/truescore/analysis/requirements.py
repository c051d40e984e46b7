"""Judging rules. One holds only if the whole interval clears its bar."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan, nan

from truescore.analysis.disparity import gap, ratio
from truescore.analysis.gate import Gate
from truescore.analysis.rules import GAP, Bar, Rule, subjects_of
from truescore.analysis.scores import Figure, Scores
from truescore.data.output import BASELINE
from truescore.errors import plural, quote
from truescore.inference.estimate import Difference, Estimate, Number
from truescore.summaries.summary import MIN_UNITS

HOLDS, FAILS, NOT_SHOWN = "holds", "fails", "not shown"
_OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class RuleResult:
    """The numbers are the model's metric or, where the rule names another model, the difference from it.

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


@dataclass(frozen=True)
class Judged:
    figure: Figure
    result: str
    remarks: tuple[str, ...] = ()


def check_rules(rules: Sequence[Rule], scores: Scores, gate: Gate) -> list[RuleResult]:
    models, results = [*scores.models, *gate.unscored], []
    for rule, subjects in zip(
        rules, subjects_of(rules, models, scores.slice_columns, scores.baseline_model), strict=True
    ):
        metric, bar = scores.name_of(rule.metric_name), rule.bar([*models, BASELINE])
        for model in subjects:
            if model in gate.unscored or bar.against in gate.unscored:
                judged = judge(Estimate(nan, reason=gate.unscored.get(model, gate.obstacle)), rule, bar)
            elif bar.by is not None:
                judged = _on_slices(scores, model, metric, rule, bar, bar.by)
            elif bar.against is not None:
                judged = _against_a_model(scores.compare(bar.against, model, metric), rule, bar)
            else:
                judged = judge(scores.estimate(model, metric), rule, bar)
            if gate.obstacle and judged.result == HOLDS:
                judged = Judged(judged.figure, NOT_SHOWN, (gate.obstacle,))
            measure = f"{rule.disparity}({metric})" if rule.disparity else metric
            numbers = bar.number, judged.figure.value, judged.figure.low, judged.figure.high
            reason = "; ".join(judged.remarks) or None
            results.append(RuleResult(rule.text, model, measure, bar.against, *numbers, judged.result, reason))
    return results


def judge(figure: Figure, rule: Rule, bar: Bar) -> Judged:
    if isnan(figure.low) or (isinstance(figure, Difference) and figure.reason):
        return Judged(figure, NOT_SHOWN, (figure.reason or "intervals were turned off",))
    ends = [_OPERATORS[rule.comparison](end, bar.number) for end in (figure.low, figure.high)]
    if all(ends):
        return Judged(figure, HOLDS)
    if any(ends):
        return Judged(figure, NOT_SHOWN, ("the bar lies inside the interval",))
    return Judged(figure, FAILS)


def _against_a_model(found: Difference, rule: Rule, bar: Bar) -> Judged:
    """A rule names its pair beforehand, so it needs no allowance for the others. A verdict does, and may differ."""
    judged, adjusted = judge(found, rule, bar), Estimate(found.value, found.low_adjusted, found.high_adjusted)
    if judged.result == NOT_SHOWN or isnan(adjusted.low) or judge(adjusted, rule, bar).result == judged.result:
        return judged
    return Judged(found, judged.result, ("that is for this pair alone, while verdicts allow for all pairs",))


def _on_slices(scores: Scores, model: str, metric: str, rule: Rule, bar: Bar, by: str) -> Judged:
    slices = scores.on_slices(by, model, metric, bar.against)
    figures = {one.name: one.figure() for one in slices if one.rows >= MIN_UNITS}
    judged_names = {one.name for one in slices if one.is_judged} & set(figures)
    if not rule.disparity and judged_names:
        # A slice of too few groups is spared its wide interval, but not a value that misses the bar.
        clears = _OPERATORS[rule.comparison]
        spared = {name for name, figure in figures.items() if not clears(bar.number, figure.value)} - judged_names
        figures = {name: figure for name, figure in figures.items() if name not in spared}
    if len(figures) < (2 if rule.disparity else 1):
        how_many = "only one" if figures else "no"
        return Judged(Estimate(nan), NOT_SHOWN, (f"{how_many} slice of {quote(by)} is large enough to judge",))
    # Each slice must pass, so their number costs no confidence.
    each = {name: judge(figure, rule, bar) for name, figure in figures.items()}
    lacking = [name for name, figure in figures.items() if isnan(figure.low)]
    if rule.disparity and not lacking:
        measure = gap if rule.disparity == GAP else ratio
        judged = judge(measure(list(figures.values()), scores.alpha), rule, bar)
        lowest, *_, highest = sorted(figures, key=lambda name: figures[name].value)
        where = f"it is lowest where {by} is {quote(lowest)}, and highest where it is {quote(highest)}"
    else:
        worst = lacking[0] if rule.disparity else min(each, key=lambda name: _standing(each[name], rule))
        judged, where = each[worst], f"that is where {by} is {quote(worst)}"
        if rule.disparity:
            judged = Judged(Estimate(nan), NOT_SHOWN, judged.remarks)
    if judged.result == HOLDS and not judged_names:
        return Judged(
            judged.figure,
            NOT_SHOWN,
            (f"no slice of {quote(by)} has {MIN_UNITS} groups or blocks of time, and as many outside it",),
        )
    left_out = len(slices) - len(figures)
    skipped = [f"{plural(left_out, 'slice')} too small to judge"] if left_out else []
    return Judged(judged.figure, judged.result, (where, *judged.remarks, *skipped))


def _standing(judged: Judged, rule: Rule) -> tuple[int, float]:
    """The worst result sorts first, and then the bound that lies furthest on the wrong side."""
    bound = judged.figure.low if ">" in rule.comparison else -judged.figure.high
    return (FAILS, NOT_SHOWN, HOLDS).index(judged.result), -float("inf") if isnan(bound) else bound
