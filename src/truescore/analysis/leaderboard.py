"""Models in order, with the ranks that each could have, allowing for all pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, isnan

from truescore.analysis.assessment import Assessment
from truescore.data.output import BASELINE
from truescore.formulas.metric import Metric
from truescore.inference.estimate import BETTER, WORSE, Number


@dataclass(frozen=True)
class Standing:
    """A model's row of the leaderboard: its estimate, and the best and the worst rank that it could have.

    A model with no value or no interval has no rank, and nor has any on a metric of which no value is best.
    """

    model: str
    value: Number
    low: Number
    high: Number
    rank_low: int | None
    rank_high: int | None
    # No other model is shown to be better.
    tied_with_best: bool


@dataclass(frozen=True)
class Dissent:
    """A model, or the baseline, that is shown to be better on another metric than the main one."""

    metric: str
    model: str


def best_first(assessment: Assessment, models: list[str], metric: Metric) -> list[str]:
    """Sort the models from best to worst on the metric.

    Ties go by the other metrics and then by name, so that the order in which the models came plays no part.
    """

    def shortfall(model: str, criterion: Metric) -> float:
        utility = criterion.utility(assessment.estimate(model, criterion).value)
        return inf if isnan(utility) else -utility

    deciding = [metric]
    if len({shortfall(model, metric) for model in models}) < len(models):
        deciding += [criterion for criterion in assessment.metrics if not criterion.gameable]
    return sorted(models, key=lambda model: ([shortfall(model, criterion) for criterion in deciding], model))


def leaderboard(assessment: Assessment, metric: Metric) -> list[Standing]:
    """Return the models from best to worst, each with the range of ranks that the paired tests leave open."""
    models = best_first(assessment, assessment.models, metric)
    estimates = {model: assessment.estimate(model, metric) for model in models}
    ranked = [model for model in models if assessment.settings.intervals and not isnan(estimates[model].value)]
    best = dict.fromkeys(ranked, 1)
    worst = dict.fromkeys(ranked, len(ranked))
    for first, second, difference in assessment.shown_differences(metric) if ranked else ():
        winner, loser = (first, second) if assessment.is_ahead(first, metric, difference) else (second, first)
        worst[winner] -= 1
        best[loser] += 1
    if metric.is_neutral:
        best = worst = {}
    return [
        Standing(
            model, estimate.value, estimate.low, estimate.high, best.get(model), worst.get(model), best.get(model) == 1
        )
        for model, estimate in estimates.items()
    ]


def dissent(assessment: Assessment, leader: str) -> Iterator[Dissent]:
    """Yield, for each other metric, the best model (or the baseline) that is shown to beat the leader on it.

    A metric that a constant can make perfect is skipped, since doing worse on it may be only a choice of threshold.
    """
    if assessment.main.is_neutral:
        return
    rivals = list(assessment.models)
    # Losing to the baseline on other metrics is no disagreement where the main one says the same.
    beats_it = assessment.compare(BASELINE, leader, assessment.main).verdict == BETTER
    if assessment.data.task.has_baseline and (assessment.main.gameable or beats_it):
        rivals.append(BASELINE)
    for metric in assessment.metrics[1:]:
        if metric.gameable or metric.is_fragile or not assessment.applies(leader, metric):
            continue
        models = best_first(assessment, rivals, metric)
        for model in models[: models.index(leader)]:
            if assessment.compare(model, leader, metric).verdict == WORSE:
                yield Dissent(metric.name, model)
                break
