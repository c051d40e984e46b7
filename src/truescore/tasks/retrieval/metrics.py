"""trec_eval's metrics, for each ranking."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf
from typing import Protocol, TypeAlias, cast

import numpy as np

from truescore.data.arrays import Floats, Mask
from truescore.data.memo import Memo
from truescore.engine.scored import Scored
from truescore.errors import unknown
from truescore.formulas.metric import Metric
from truescore.tasks.retrieval.ranking import Rankings
from truescore.tasks.scored_rows.task import score_metric


@dataclass(eq=False)
class JudgedRankings(Memo):
    """Every model's rankings, one for each query in turn, beside each query's ideal one."""

    retrieved: Rankings
    ideal: Rankings
    # The least grade that counts as relevant.
    relevant: int

    @property
    def hits(self) -> Mask:
        """Whether each retrieved document that has a judgment is relevant."""
        return self.retrieved.grade >= self.relevant

    def divide(self, values: Floats, by_query: Floats) -> Floats:
        """Divide each ranking's value by its query's (or its own) entry in `by_query`, giving 0 where that is 0."""
        divisors = np.resize(by_query, len(values))
        return np.divide(values, divisors, out=np.zeros(len(values)), where=divisors > 0)

    @property
    def relevant_counts(self) -> Floats:
        """The number of relevant documents that each query has."""
        return self.ideal.totals(self.ideal.grade >= self.relevant, inf)


ByRanking: TypeAlias = Callable[[JudgedRankings, float], Floats]


def _discounted_gain(rankings: Rankings, depth: float) -> Floats:
    """Return each ranking's DCG: the sum of its grades down to `depth`, each over the logarithm of its rank."""
    return rankings.totals(np.maximum(rankings.grade, 0) / np.log2(rankings.rank + 1), depth)


def _ndcg(judged: JudgedRankings, depth: float) -> Floats:
    """Return each ranking's discounted gain down to `depth`, as a share of its query's ideal one."""
    return judged.divide(_discounted_gain(judged.retrieved, depth), _discounted_gain(judged.ideal, depth))


def _average_precision(judged: JudgedRankings, depth: float) -> Floats:
    """Return each ranking's precision at each hit down to `depth`, averaged over all relevant documents."""
    retrieved = judged.retrieved
    hits = judged.hits
    precisions = hits * retrieved.running_count(hits) / retrieved.rank
    return judged.divide(retrieved.totals(precisions, depth), judged.relevant_counts)


def _reciprocal_rank(judged: JudgedRankings, depth: float) -> Floats:
    """Return one over the rank of each ranking's first relevant document, or 0 if that is below `depth`."""
    retrieved = judged.retrieved
    hits = judged.hits
    return retrieved.totals((hits & (retrieved.running_count(hits) == 1)) / retrieved.rank, depth)


def _precision(judged: JudgedRankings, depth: float) -> Floats:
    """Return the share of each ranking's top `depth` places that hold a relevant document."""
    return judged.retrieved.totals(judged.hits, depth) / depth


def _recall(judged: JudgedRankings, depth: float) -> Floats:
    """Return the share of its query's relevant documents that each ranking has in its top `depth`."""
    return judged.divide(judged.retrieved.totals(judged.hits, depth), judged.relevant_counts)


def _success(judged: JudgedRankings, depth: float) -> Floats:
    """Return 1 for each ranking with a relevant document in its top `depth`, and 0 for the others."""
    return np.minimum(judged.retrieved.totals(judged.hits, depth), 1)


def _judged_share(judged: JudgedRankings, depth: float) -> Floats:
    """Return the share of each ranking's top `depth` documents that have a judgment."""
    retrieved = judged.retrieved
    return judged.divide(retrieved.totals(np.ones(len(retrieved.rank)), depth), np.minimum(retrieved.lengths, depth))


_METRICS: dict[str, tuple[str, ByRanking, str]] = {
    "ndcg": (
        "NDCG",
        _ndcg,
        "How relevant the documents in {} are, with higher ranks counting more: 1 is the ideal order.",
    ),
    "map": (
        "MAP",
        _average_precision,
        "Mean average precision: how early the relevant documents come in {}, with missed documents counting as 0.",
    ),
    "mrr": (
        "MRR",
        _reciprocal_rank,
        "Mean reciprocal rank: 1 divided by the rank of the first relevant document in {}, or 0 if there is none.",
    ),
    "precision": ("Precision", _precision, "The share of {} that is relevant."),
    "recall": ("Recall", _recall, "The share of all relevant documents that are in {}."),
    "success": ("Success", _success, "The share of queries with a relevant document in {}."),
    "judged": (
        "Judged",
        _judged_share,
        "The share of {} that has a relevance judgment; unjudged documents count as not relevant.",
    ),
}
_NAME = rf"({'|'.join(_METRICS)})(?:@([1-9]\d{{0,8}}))?"
_NEED_A_DEPTH = ("precision", "recall", "success", "judged")


class _HasRankings(Protocol):
    @property
    def judged(self) -> JudgedRankings: ...


def _query_scores(by_ranking: ByRanking, depth: float, scored: Scored) -> Floats:
    """Return one model's score on each query. All models' scores are computed together, once."""
    judged = cast(_HasRankings, scored.data.task).judged
    return judged.once((by_ranking, depth), lambda: by_ranking(judged, depth))[scored.output["scores"]]


@cache
def retrieval_metric(name: str) -> Metric:
    """Return the metric for a name such as "map" or "ndcg@10", or refuse an unknown one."""
    match = re.fullmatch(_NAME, name)
    if not match or (match[1] in _NEED_A_DEPTH and not match[2]):
        known = ["ndcg", "ndcg@K", "map", "map@K", "mrr", "mrr@K", *(f"{metric}@K" for metric in _NEED_A_DEPTH)]
        raise unknown("metric of retrieval named", name, known, argument="metrics")
    title, by_ranking, explanation = _METRICS[match[1]]
    depth = int(match[2]) if match[2] else inf
    explanation = explanation.format(f"the top {depth}" if match[2] else "the ranking")
    metric = score_metric(
        name, title + name.removeprefix(match[1]), explanation, partial(_query_scores, by_ranking, depth)
    )
    # The judged share describes the judgments as much as the run.
    return replace(metric, is_fragile=by_ranking is _judged_share)
