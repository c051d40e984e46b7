"""Choosing a threshold for one goal, and assessing the rows at it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from truescore.analysis.assessment import Assessment
from truescore.analysis.certify import Certificate, certify, goal_of, labelled_at
from truescore.analysis.gate import Gate
from truescore.analysis.optimise import best_threshold, cost_metric, cross_fitted
from truescore.analysis.rules import parse_rules, subjects_of
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.errors import InputError, arg, quote
from truescore.formulas.choice import named_metrics
from truescore.formulas.metric import HIGHER, Metric
from truescore.formulas.registry import find_metric
from truescore.inference.estimate import Estimate
from truescore.summaries.counts import CONFUSION

_AT_THRESHOLD = ["precision", "recall", "specificity", "f1", "accuracy", "balanced_accuracy", "mcc"]


@dataclass(frozen=True)
class Goal:
    """The public arguments, of which exactly one is given."""

    require: str | None = None
    maximize: str | Metric | None = None
    costs: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if sum(goal is not None for goal in vars(self).values()) != 1:
            raise InputError(
                f"Give exactly one goal for the threshold: {arg('require')}, {arg('maximize')} or {arg('costs')}.",
                argument="require",
            )


@dataclass(frozen=True)
class ChosenThreshold:
    goal: str
    metric: Metric
    certificate: Certificate
    # The cross-fitted score, for a threshold that was tuned and not certified.
    expected: Estimate | None = None
    # For a rule: the least value of `metric` that it allows.
    bar: float | None = None


def choose(
    data: Predictions, model: str, goal: Goal, settings: Settings, gate: Gate
) -> tuple[ChosenThreshold, Assessment]:
    if not data.stratum_totals.all():
        absent = data.binary.classes[int(data.stratum_totals.argmin())]
        raise InputError(
            f"No row has class {quote(absent)}, and choosing a threshold takes both classes. Add such rows.",
            argument="y_true",
        )
    data = replace(data, models={model: data.models[model]}, folds=None)
    scored, settings = Scored(data, data.models[model]), replace(settings, intervals="robust")
    if goal.require is not None:
        chosen = _certified(scored, model, goal.require, settings, gate)
    elif goal.costs is not None:
        chosen = _tuned(scored, cost_metric(goal.costs, data), settings)
    else:
        chosen = _tuned(scored, find_metric(goal.maximize or ""), settings)
    certificate = chosen.certificate
    cut = certificate.uncertified if certificate.value is None else certificate.value
    metrics = named_metrics([chosen.metric, *_AT_THRESHOLD])
    return chosen, Assessment(replace(data, models={model: labelled_at(scored, cut)}), metrics, settings)


def _certified(scored: Scored, model: str, require: str, settings: Settings, gate: Gate) -> ChosenThreshold:
    rules = parse_rules(require)
    if len(rules) != 1:
        raise InputError(
            f"{arg('require')} takes one rule for a threshold. The result shows the other metrics there.",
            argument="require",
        )
    (rule,) = rules
    certificate = certify(scored, rule, settings)
    subjects_of(rules, [model])
    if gate.obstacle:
        certificate = Certificate(None, certificate.uncertified, gate.obstacle)
    name, bar = goal_of(rule)
    return ChosenThreshold(rule.text, find_metric(name), certificate, bar=bar)


def _tuned(scored: Scored, metric: Metric, settings: Settings) -> ChosenThreshold:
    if metric.summary is not CONFUSION:
        raise InputError(
            f"{arg('maximize')} takes a built-in metric of labels, such as f1 or mcc; {metric.name} is not one.",
            argument="maximize",
        )
    best, extreme = best_threshold(scored, metric), "highest" if metric.direction == HIGHER else "lowest"
    expected = cross_fitted(scored.data, metric, settings)
    return ChosenThreshold(f"the {extreme} {metric.title}", metric, Certificate(best, best), expected)
