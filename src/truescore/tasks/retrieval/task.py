"""The task of retrieval. An output holds the number of each query's ranking in `JudgedRankings`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, in_each_run, once_for_all, who
from truescore.data.output import Output
from truescore.document.details import Extras
from truescore.engine.scored import Scored
from truescore.errors import quote
from truescore.formulas.metric import Metric
from truescore.tasks.retrieval.metrics import JudgedRankings, retrieval_metric
from truescore.tasks.scored_rows.details import ScoreDetails
from truescore.tasks.scored_rows.task import ScoredRows

# A model has three sets of rankings in turn: with ties in trec_eval's order, in the best, and in the worst.
_BEST, _WORST = 1, 2
# Ties that can move the main metric this far are pointed out.
_NOTABLE_MOVE = 0.01
_MOST_MODELS_PAIRED = 10
_ANY_JUDGED = "judged@1000000"


class RetrievalDetails(ScoreDetails, frozen=True):
    heading = "Retrieval"

    @property
    def function(self) -> str:
        return "evaluate_retrieval"


@dataclass(frozen=True, eq=False)
class Retrieval(ScoredRows):
    """The task in which each row is a judged query. It holds every model's rankings."""

    judged: JudgedRankings
    name = "retrieval"
    row_names = "query", "queries"
    default_metrics = ("ndcg@10", "map", "mrr", "precision@10", "recall@100", "success@1", "judged@10")

    def own_metric(self, name: str) -> Metric:
        return retrieval_metric(name)

    def bare_details(self) -> RetrievalDetails:
        return RetrievalDetails()

    def details(self, assessment: Assessment, extras: Extras) -> RetrievalDetails:
        return RetrievalDetails.of(assessment, extras)

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        yield from once_for_all(assessment, _nothing_judged)
        yield from self._tied_scores(assessment)

    def _tied_scores(self, assessment: Assessment) -> Iterator[Finding]:
        """Yield a finding if the order of tied documents could move the main metric notably, or change a verdict."""
        metric = assessment.main
        ends = {
            model: [
                metric.value(Scored(assessment.data, _output_with_tie_order(assessment, model, order)))
                for order in (_WORST, _BEST)
            ]
            for model in sorted(assessment.models)
        }
        moves = {
            model: max(abs(end - metric.value(assessment.scored(model))) for end in model_ends)
            for model, model_ends in ends.items()
        }
        if not any(moves.values()):
            return
        changed = next(_unsettled_pairs(assessment, moves), None)
        # The ties that could change a verdict are those of one of its two models.
        model = max(changed or moves, key=moves.__getitem__)
        if changed or moves[model] >= _NOTABLE_MOVE:
            verdict = (
                f" That could change the verdict between {quote(changed[0])} and {quote(changed[1])}."
                if changed
                else ""
            )
            yield Finding(
                "tied-scores",
                f"{who(assessment, model)} gives some documents equal scores, and their order can move its "
                f"{metric.title} from {ends[model][0]:.3f} to {ends[model][1]:.3f}.{verdict} As in trec_eval, "
                "tied documents were ordered by their ids. Write the scores with more digits, or make them fall with "
                "the rank.",
            )


@in_each_run
def _nothing_judged(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if none of the documents that a model returns has a judgment."""
    if not retrieval_metric(_ANY_JUDGED).value(assessment.scored(model)):
        yield Finding(
            "nothing-judged",
            f"{who(assessment, model)} returns no document that has a judgment, so it scores 0. Most likely the run "
            "and the judgments write their ids in different ways. Compare the document ids in the two.",
        )


def _output_with_tie_order(assessment: Assessment, model: str, order: int) -> Output:
    """Return a model's output with its tied documents in the order `_BEST` or `_WORST`."""
    return assessment.data.models[model].with_column("scores", lambda rankings: rankings + order * len(assessment.data))


def _unsettled_pairs(assessment: Assessment, moves: Mapping[str, float]) -> Iterator[tuple[str, str]]:
    """Yield the pairs of leading models whose verdict changes under some order of their tied documents.

    `moves` says how far ties can move each model's main metric.
    """
    metric = assessment.main
    data = assessment.data
    leading = sorted(moves, key=lambda model: -metric.value(assessment.scored(model)))[:_MOST_MODELS_PAIRED]
    for pair in combinations(leading, 2):
        for orders in ((_BEST, _WORST), (_WORST, _BEST)) if any(map(moves.get, pair)) else ():
            models = data.models | {
                model: _output_with_tie_order(assessment, model, order)
                for model, order in zip(pair, orders, strict=True)
            }
            other = Assessment(replace(data, models=models), [metric], assessment.settings)
            if np.sign(other.shown_difference(*pair, metric)) != np.sign(assessment.shown_difference(*pair, metric)):
                yield pair
