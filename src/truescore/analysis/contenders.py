"""The comparisons that the advice rests on. A hopeless model has no part in them, so it cannot change the advice."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan

from truescore.analysis.assessment import Assessment
from truescore.analysis.leaderboard import Dissent, Standing, best_first
from truescore.formulas.metric import Metric
from truescore.inference.estimate import WORSE, Difference

# A model is hopeless if the leader would beat it even as one of this many tests, which at 95% is p < 0.001.
_HOPELESS = 50


def gaps_to_the_leader(assessment: Assessment, standings: Sequence[Standing]) -> dict[str, Difference]:
    """Return each rival minus the leader on the main metric, allowing for all pairs of models that are not hopeless.

    That the leader is best is one claim, which fails if any of its comparisons does. So plain two-sided tests would
    already bound its error, and leaving out the hopeless models is safe.
    """
    leader = standings[0].model
    if not assessment.settings.intervals:
        return {}
    scored = [standing.model for standing in standings[1:] if not isnan(standing.value)]
    hopeless = {model for model in scored if assessment.beats(leader, model, assessment.main, _HOPELESS)}
    contenders = sorted({leader, *scored} - hopeless)
    # A relative metric changes with a hopeless model anyway, so there each pair keeps its one verdict.
    if not hopeless or assessment.main.is_relative:
        return {model: assessment.compare(leader, model, assessment.main) for model in scored}
    return {model: assessment.compare_among(contenders, leader, model) for model in scored}


def second_opinions(assessment: Assessment, leader: str, gaps: Mapping[str, Difference]) -> Iterator[Dissent]:
    """Yield each other metric that favours a model, after allowing for the number of metrics tried.

    Where the main metric leaves several models tied, a metric favours the one of them that beats all the rest. Where
    it has a winner, a metric can only favour a model that beats that winner.
    """
    if assessment.main.is_neutral or not gaps:
        return
    tied = [model for model, gap in gaps.items() if gap.verdict != WORSE]
    for metric in assessment.metrics[1:]:
        if metric.gameable or metric.is_fragile or metric.is_neutral or not assessment.applies(leader, metric):
            continue
        if favoured := _favoured(assessment, metric, leader, tied or list(gaps), is_tie=bool(tied)):
            yield Dissent(metric.name, favoured)


def _favoured(assessment: Assessment, metric: Metric, leader: str, rivals: list[str], is_tie: bool) -> str | None:
    """Return the model that this metric favours beyond chance, among the leader and its rivals, or else None."""
    tried = len(assessment.metrics) - 1
    ranked = best_first(assessment, [leader, *rivals], metric)
    if is_tie:
        return ranked[0] if all(assessment.beats(ranked[0], model, metric, tried) for model in ranked[1:]) else None
    ahead = ranked[: ranked.index(leader)]
    return next((model for model in ahead if assessment.beats(model, leader, metric, tried * len(ahead))), None)
