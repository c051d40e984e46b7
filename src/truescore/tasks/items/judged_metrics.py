"""The metrics of items that a judge scored and humans labelled: the mean human score, and the judge's bias."""

from dataclasses import replace
from functools import cache
from typing import cast

from truescore.data.arrays import Floats
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric
from truescore.summaries.judged import JudgeBias, JudgedMean
from truescore.summaries.score import Score
from truescore.tasks.scored_rows.task import score_metric


def _judges_scores(scored: Scored) -> Floats:
    return scored.output["scores"]


def _human_scores(scored: Scored) -> Floats:
    return scored.output["human"]


@cache
def judge_metric(direction: int, bounds: tuple[float, float] | None) -> Metric:
    """Return the mean of the judge's scores, with no correction."""
    return score_metric("judge", "Judge's score", "The judge's average score.", _judges_scores, bounds, direction)


@cache
def human_metric(direction: int, bounds: tuple[float, float] | None) -> Metric:
    """Return the metric "mean", which estimates the mean human score over all items."""
    explanation = (
        "The average score that humans would give over all items. It is estimated from the judge's scores of all "
        "items and the human labels of some, by prediction-powered inference."
    )
    metric = score_metric("mean", "Mean human score", explanation, _human_scores, bounds, direction)
    judge = cast(Score, judge_metric(direction, bounds).summary)
    return replace(metric, summary=JudgedMean(judge, cast(Score, metric.summary)))


@cache
def bias_metric(direction: int, bounds: tuple[float, float] | None) -> Metric:
    """Return the judge's mean score minus the mean human score."""
    metric = human_metric(direction, bounds)
    summary = cast(JudgedMean, metric.summary)
    width = metric.bounds[1] - metric.bounds[0]
    return replace(metric, name="bias", summary=JudgeBias(summary.judge, summary.human), bounds=(-width, width))
