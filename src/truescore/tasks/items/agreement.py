"""How a judge's scores compare with the human labels: its bias, its favourites, and its verdict without them."""

from dataclasses import replace
from itertools import combinations
from math import nan

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.contenders import gaps_to_the_leader
from truescore.analysis.label_variance import LabelVariance, label_variance
from truescore.analysis.leaderboard import best_first, leaderboard
from truescore.data.arrays import Floats
from truescore.data.output import MOST_LEVELS, Output
from truescore.document.records import Record
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric
from truescore.inference.estimate import WORSE, Difference, Number
from truescore.inference.multiplicity import ComparisonFamily
from truescore.inference.paired import difference
from truescore.summaries.summary import NoInterval

# Favouritism is tested among this many leading models.
MOST_COMPARED = 10


class Agreement(Record, frozen=True):
    """How the judge's scores of one model compare with the human labels. `bias` is `judge_mean` − `human_mean`."""

    model: str
    labels: int
    judge_mean: Number
    human_mean: Number
    bias: Number
    bias_low: Number
    bias_high: Number
    # The share of labelled items on which both give the same score. It is NaN for scores with many levels.
    agreement: Number
    # Cohen's kappa, which is NaN unless the scores have two levels.
    kappa: Number
    correlation: Number
    # Why the bias has no interval.
    reason: str | None


class Favouritism(Record, frozen=True):
    """The judge treats `model` better than `over`, beyond chance. `value` is its bias for the first minus the other."""

    model: str
    over: str
    value: Number
    low: Number
    high: Number
    p_adjusted: Number


class JudgeRecord(Record, frozen=True):
    """What the judge alone says of several models, and where it takes sides."""

    # The best model by the judge's uncorrected scores, and whether it beats every other model beyond chance.
    leader: str
    is_clear: bool
    favouritism: tuple[Favouritism, ...]
    # For each rival of the model that leads after the correction: how the variance of their gap depends on the labels.
    gap_variances: dict[str, LabelVariance]


def bias_of(assessment: Assessment, model: str, bias: Metric) -> Difference:
    """Return the judge's bias for a model, tested as a difference from a model on which the judge never errs."""
    scored = assessment.scored(model)
    faultless = Scored(scored.data, Output(dict.fromkeys(("scores", "human"), scored.output["scores"])))
    tested = difference(bias, scored, faultless, assessment.settings, assessment.draws)
    return tested.difference(ComparisonFamily(assessment.settings.alpha))


def agreement_of(assessment: Assessment, model: str, judge: Metric, bias: Metric) -> Agreement:
    """Compare the judge's scores of a model with its human labels."""
    scored = assessment.scored(model)
    output = scored.output
    error = bias_of(assessment, model, bias)
    is_labelled = ~np.isnan(output["human"])
    return Agreement(
        model,
        int(np.count_nonzero(is_labelled)),
        judge.value(scored),
        assessment.main.value(scored),
        error.value,
        error.low,
        error.high,
        *_concordance(output["labelled_scores"][is_labelled], output["human"][is_labelled]),
        error.reason,
    )


def _concordance(judge: Floats, human: Floats) -> tuple[float, float, float]:
    """Return the share of equal scores, Cohen's kappa and Pearson's correlation, with NaN for any that has no sense."""
    levels = np.unique([judge, human])
    share = float(np.mean(np.isclose(judge, human))) if 0 < len(levels) <= MOST_LEVELS else nan
    kappa = nan
    if len(levels) == 2:
        by_chance = sum(np.mean(judge == level) * np.mean(human == level) for level in levels)
        kappa = float((share - by_chance) / (1 - by_chance))
    varies = len(human) > 2 and np.ptp(judge) and np.ptp(human)
    return share, kappa, float(np.corrcoef(judge, human)[0, 1]) if varies else nan


def judge_record(assessment: Assessment, judge: Metric, bias: Metric) -> JudgeRecord:
    """Rank several models by the judge alone, and test whether the judge favours any."""
    alone = replace(assessment, metrics=[judge])
    standings = leaderboard(alone, judge)
    is_clear = all(gap.verdict == WORSE for gap in gaps_to_the_leader(alone, standings).values())
    ranked = best_first(assessment, assessment.models, assessment.main)
    favouritism = _favouritism(assessment, ranked[:MOST_COMPARED], bias)
    return JudgeRecord(standings[0].model, is_clear, favouritism, _gap_variances(assessment, ranked))


def _favouritism(assessment: Assessment, models: list[str], bias: Metric) -> tuple[Favouritism, ...]:
    """Return the pairs of models whose biases differ, allowing for all pairs, with the largest difference first."""
    settings = assessment.settings
    family = ComparisonFamily.of_all_pairs(settings.alpha, len(models))
    shown = []
    for model, other in combinations(models, 2):
        tested = difference(bias, assessment.scored(model), assessment.scored(other), settings, assessment.draws)
        if tested.p_adjusted(family) < settings.alpha:
            gap = tested.difference(family)
            if bias.utility(gap.value) < 0:
                model, other, gap = other, model, gap.reversed()
            shown.append(Favouritism(model, other, gap.value, gap.low_adjusted, gap.high_adjusted, gap.p_adjusted))
    return tuple(sorted(shown, key=lambda pair: -abs(pair.value)))


def _gap_variances(assessment: Assessment, ranked: list[str]) -> dict[str, LabelVariance]:
    """Return how the variance of each rival's gap to the leader depends on the labels, where the labels show that."""
    leader, *rivals = ranked
    variances = {}
    for rival in rivals:
        try:
            variances[rival] = label_variance(assessment, assessment.main, rival, leader)
        except NoInterval:
            continue
    return variances
