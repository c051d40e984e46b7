"""Choosing a threshold for one goal, and assessing the rows at it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.certify import Certificate, all_thresholds, certify, goal_of, labelled_at
from truescore.analysis.gate import Gate
from truescore.analysis.optimise import best_threshold, cross_fitted
from truescore.analysis.rounding import short_threshold
from truescore.analysis.rules import Rule, parse_rules, subjects_of
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.errors import InputError, arg, in_sentence, quote
from truescore.formulas.choice import named_metrics
from truescore.formulas.cost import cost_metric
from truescore.formulas.metric import HIGHER, Metric
from truescore.formulas.registry import find_metric
from truescore.inference.estimate import Estimate
from truescore.summaries.counts import CONFUSION
from truescore.summaries.ranks import sorted_by_positive

_AT_THRESHOLD = ["precision", "recall", "specificity", "f1", "accuracy", "balanced_accuracy", "mcc"]
_AT_A_SHARE = [*_AT_THRESHOLD[:2], "selection_rate", *_AT_THRESHOLD[2:]]
# A certificate's test reads only the counts, so it covers every threshold down to the next lower score. But lowering
# a threshold spends the margin of precision and specificity, so theirs is shortened within this share of the gap.
_CAUTIOUS_REACH = 0.1


@dataclass(frozen=True)
class Goal:
    """What a threshold is chosen for: a rule, a metric, costs or a share of rows. Exactly one of them is given."""

    require: str | None = None
    maximize: str | Metric | None = None
    costs: Mapping[str, float] | None = None
    share: float | None = None

    def __post_init__(self) -> None:
        if sum(goal is not None for goal in vars(self).values()) != 1:
            raise InputError(
                f"Give exactly one goal for the threshold: {arg('require')}, {arg('maximize')}, {arg('costs')} or "
                f"{arg('share')}.",
                argument="require",
            )
        if self.share is not None and (not isinstance(self.share, Real) or not 0 < self.share < 1):
            raise InputError(
                f"{arg('share')} must lie between 0 and 1, such as 0.05, but is {quote(self.share)}.", argument="share"
            )

    @staticmethod
    def if_any(
        require: str | None, maximize: str | Metric | None, costs: Mapping[str, float] | None, share: float | None
    ) -> "Goal | None":
        """Return the goal that the arguments state, or None if they are all None."""
        given = require, maximize, costs, share
        return None if all(goal is None for goal in given) else Goal(*given)

    def check(self) -> None:
        """Refuse a goal that is invalid whatever the scores, so that it fails before any model is fitted."""
        if self.require is not None:
            goal_of(_lone_rule(self.require))
        elif self.share is None:
            self.tuned_metric()

    def tuned_metric(self) -> Metric:
        """Return the metric to optimise, from `maximize` or `costs`. It must be one of the confusion counts."""
        metric = find_metric(self.maximize or "") if self.costs is None else cost_metric(self.costs)
        if metric.summary is not CONFUSION:
            raise InputError(
                f"{arg('maximize')} takes a built-in metric of predicted labels, such as f1 or mcc, but was given "
                f"{metric.name}.",
                argument="maximize",
            )
        return metric


@dataclass(frozen=True)
class ChosenThreshold:
    """A threshold that was chosen, with its goal in words and what is known of how it does on new rows."""

    goal: str
    metric: Metric
    certificate: Certificate
    # The cross-fitted score, for a threshold that was tuned and not certified.
    expected: Estimate | None = None
    # For a rule: the least value of `metric` that it allows.
    bar: float | None = None
    # The share of rows that was to be flagged.
    share: float | None = None
    # The threshold at which the rows were assessed, in the fewest digits that label them alike.
    short: float | None = None


def choose(
    data: Predictions, model: str, goal: Goal, settings: Settings, gate: Gate, labels_at_short: bool = False
) -> tuple[ChosenThreshold, Assessment]:
    """Choose the model's threshold for the goal. Return it, and an assessment of the labels that it gives.

    With `labels_at_short`, the assessed model records the threshold's short form, which gives the same labels.
    """
    if not data.stratum_totals.all():
        absent = data.binary.classes[int(data.stratum_totals.argmin())]
        raise InputError(
            f"No row has class {quote(absent)}, and choosing a threshold takes both classes. Add rows of that class.",
            argument="y_true",
        )
    data = replace(data, models={model: data.models[model]}, folds=None)
    scored = Scored(data, data.models[model])
    settings = replace(settings, intervals="robust")
    if goal.require is not None:
        chosen = _certify_for_rule(scored, model, goal.require, settings, gate)
    elif goal.share is not None:
        chosen = _flag_top_share(scored, goal.share)
    else:
        chosen = _tune_for_metric(scored, goal.tuned_metric(), settings)
    certificate = chosen.certificate
    cut = certificate.uncertified if certificate.value is None else certificate.value
    is_cautious = goal.require is not None and chosen.metric.name != "recall"
    short = short_threshold(sorted_by_positive(scored), cut, _CAUTIOUS_REACH if is_cautious else 1)
    metrics = named_metrics([chosen.metric, *(_AT_THRESHOLD if goal.share is None else _AT_A_SHARE)])
    labelled = labelled_at(scored, short if labels_at_short else cut)
    assessment = Assessment(replace(data, models={model: labelled}), metrics, settings)
    # The truth has no say in which share is flagged, so the precision there needs no cross-fitting.
    expected = chosen.expected if goal.share is None else assessment.estimate(model, chosen.metric)
    return replace(chosen, expected=expected, short=short), assessment


def _lone_rule(require: str) -> Rule:
    """Parse `require`, and refuse it unless it is exactly one rule."""
    rules = parse_rules(require)
    if len(rules) != 1:
        raise InputError(
            f"{arg('require')} takes one rule for a threshold. The result shows the other metrics at that threshold.",
            argument="require",
        )
    if rules[0].is_on_spots:
        raise rules[0].refusal('cannot choose a threshold. Give a rule on a metric, such as "recall>=0.9".')
    return rules[0]


def _flag_top_share(scored: Scored, share: float) -> ChosenThreshold:
    """Choose the threshold that calls most nearly `share` of the rows positive."""
    cuts = all_thresholds(scored)[:-1]
    counts = sorted_by_positive(scored).counts_at(cuts)
    # Tied scores may allow no such share. Of two that are equally near, the smaller is taken.
    gaps = np.abs((counts.tp + counts.fp) / scored.data.total - share).round(12)
    cut = float(cuts[::-1][gaps[::-1].argmin()])
    goal = f"the top {100 * share:.10g}% of rows"
    return ChosenThreshold(goal, find_metric("precision"), Certificate(cut, cut), share=float(share))


def _certify_for_rule(scored: Scored, model: str, require: str, settings: Settings, gate: Gate) -> ChosenThreshold:
    """Choose the threshold at which the rule `require` is certified. None is while the gate has an obstacle."""
    rule = _lone_rule(require)
    certificate = certify(scored, rule, settings)
    subjects_of([rule], [model])
    if gate.obstacle:
        certificate = Certificate(None, certificate.uncertified, gate.obstacle)
    name, bar = goal_of(rule)
    return ChosenThreshold(rule.text, find_metric(name), certificate, bar=bar)


def _tune_for_metric(scored: Scored, metric: Metric, settings: Settings) -> ChosenThreshold:
    """Choose the threshold that is best for the metric, with a cross-fitted estimate of its score on new rows."""
    best = best_threshold(scored, metric)
    extreme = "highest" if metric.direction == HIGHER else "lowest"
    expected = cross_fitted(scored.data, metric, settings)
    return ChosenThreshold(f"the {extreme} {in_sentence(metric.title)}", metric, Certificate(best, best), expected)
