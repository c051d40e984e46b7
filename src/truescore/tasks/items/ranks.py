"""The metric `mean_rank`: each model's rank among all models on each item, where a model with no score comes last."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import NoReturn

import numpy as np

from truescore.analysis.withholding import LUCKY_RUNS
from truescore.data.arrays import Floats
from truescore.data.output import Output
from truescore.engine.scored import Scored
from truescore.formulas.metric import LOWER, Metric
from truescore.formulas.registry import in_snake_case
from truescore.summaries.score import Score
from truescore.summaries.summary import NoInterval
from truescore.tasks.scored_rows.task import score_metric

MEAN_RANK = "mean_rank"
# The same scores, averaged in another order, differ by far less than this share.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class _RankScore(Score):
    """The summary of ranks, which are those of each item's mean over all runs."""

    pools_runs = True


@dataclass(frozen=True)
class _RanksOfLuckyRuns(_RankScore):
    """The summary of ranks that other training runs would shift on all items at once, which the items cannot show."""

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise NoInterval(LUCKY_RUNS)

    _draws = variance = spread = _refuse


def is_mean_rank(name: object) -> bool:
    """Say whether the name of a metric, as the user wrote it, means `mean_rank`."""
    return isinstance(name, str) and in_snake_case(name) == MEAN_RANK


def ranks_of(scores: Floats, direction: int) -> Floats:
    """Rank the models, which are the rows, on each item. The best has rank 1, ties share ranks, and NaN comes last."""
    losses = -direction * scores.T
    order = np.argsort(losses, axis=1)
    ordered = np.take_along_axis(losses, order, axis=1)
    better = ordered[:, :-1]
    worse = ordered[:, 1:]
    # NaN sorts last, so only another NaN can follow a NaN.
    is_tie = np.isnan(better) | (worse - better <= _ROUNDING * np.abs(worse))
    starts = np.flatnonzero(np.pad(~is_tie, ((0, 0), (1, 0)), constant_values=True))
    sizes = np.diff(starts, append=losses.size)
    shared = np.repeat(starts % len(scores) + (sizes + 1) / 2, sizes)
    ranks = np.empty(scores.shape)
    np.put_along_axis(ranks.T, order, shared.reshape(losses.shape), axis=1)
    return ranks


def with_ranks(outputs: Mapping[str, Output], direction: int) -> dict[str, Output]:
    """Give each output the column "ranks", so that any subset of the models keeps its ranks among all of them."""
    ranks = ranks_of(np.array([output["scores"] for output in outputs.values()]), direction)
    return {
        name: replace(output, columns={**output.columns, "ranks": row})
        for (name, output), row in zip(outputs.items(), ranks, strict=True)
    }


def _item_ranks(scored: Scored) -> Floats:
    return scored.output["ranks"]


@cache
def rank_metric(models: int, noun: str, has_lucky_runs: bool) -> Metric:
    """Return the metric `mean_rank` among so many models, where `noun` names an item."""
    explanation = (
        f"A model's average place among the {models:,} models, which are ranked on each {noun}. The best has rank 1, "
        "and ties share their ranks."
    )
    metric = score_metric(MEAN_RANK, "Mean rank", explanation, _item_ranks, (1.0, float(models)), LOWER)
    assert isinstance(metric.summary, Score)
    kind = _RanksOfLuckyRuns if has_lucky_runs else _RankScore
    summary = kind(metric.summary.loss, metric.reads, limits=metric.summary.limits)
    return replace(metric, summary=summary, is_relative=True)
