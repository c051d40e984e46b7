"""The advice among several models: which to take, that either will do, or how many rows would settle it."""

from dataclasses import replace
from math import inf, isfinite, isnan

from truescore.analysis.withholding import REASONS
from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.advice import Advice, at_predicting, baseline_in_words, likely, settling_sentence
from truescore.document.baseline_advice import baseline_doubt, baseline_losses, difference_from_baseline, has_a_say
from truescore.document.contest import Contest, Rival
from truescore.document.details import Report
from truescore.document.records import Document
from truescore.document.sentences import joined, places_of
from truescore.errors import in_sentence, titled_value
from truescore.inference.estimate import BETTER

# Of models that will all do, this many are named.
_MOST_OFFERED = 6
# A gap is too small to matter if it is under this share of the leader's value.
_SMALL_SHARE = 0.04
# For a score that is at best 1, it must instead be under all of these: so many points, this share of the score, and
# this share of what the score lacks.
_SMALL_POINTS = 0.025
_SMALL_SHARE_OF_A_SCORE = 0.08
_SMALL_SHARE_OF_THE_REST = 0.2
# The width of an interval is itself an estimate, so this many times the rows that it implies are asked for.
_SAFETY = 1.5
_NEAR_THE_LIMIT = 1.5


def choice_advice(report: Report, contest: Contest) -> Advice:
    """Advise on a result in which at least two models have a score."""
    document = report.document
    leader = contest.leader
    if document.main.best == "neither":
        claim = f"{document.main.title} has no best value, so it cannot choose between the models."
        return Advice("", claim, [_values_sentence(document, contest)])
    if not document.intervals:
        claim = f"{leader.model} scores best{at_predicting(document)}."
        return Advice("", claim, [_values_sentence(document, contest), "Without intervals there is no verdict."])
    scored = {leader.model, *(rival.standing.model for rival in contest.scored)}
    if document.gate and scored.intersection(document.gate.failed):
        # Each score leaves out its model's failed folds, while a gap leaves out those of every model.
        warning = "These scores come from different folds, so they cannot choose between the models."
        return Advice("", _values_sentence(document, contest), [warning])
    favoured = _favoured_by_other_metrics(document, contest)
    advice = _on_a_tie(report, contest, favoured) if contest.tied else _on_a_winner(report, contest, favoured)
    if document.main.gameable:
        # A constant has no calibration slope.
        cheat = "A model with little skill" if isnan(document.value(BASELINE)) else "A constant prediction"
        warning = f"{cheat} can make {in_sentence(document.main.title)} perfect, so check another metric."
        advice = replace(advice, action=advice.without_action, support=[*advice.support, warning], recommended=())
    if document.baseline_model in document.model_names:
        return _keeping_the_baseline(document, contest, advice)
    if doubt := baseline_doubt(report, leader, f"The leader, {leader.model},"):
        return replace(doubt, support=[*doubt.support, _values_sentence(document, contest)])
    if document.main.gameable:
        return advice
    return replace(advice, support=[*advice.support, *baseline_losses(document, leader.model)])


def _values_sentence(document: Document, contest: Contest) -> str:
    """List the first few models' values on the main metric."""
    standings = [contest.leader, *(rival.standing for rival in contest.scored)]
    places = say.decimals(*standings)
    values = [f"{say.number(standing.value, places)} for {standing.model}" for standing in standings[:3]]
    return f"{document.main.title} is {joined(values)}."


def _favoured_by_other_metrics(document: Document, contest: Contest) -> dict[str, list[str]]:
    """Return the names of the other metrics that favour each model."""
    opinions = document.dissent if document.second_opinions is None else document.second_opinions
    contenders = [contest.leader.model, *(rival.standing.model for rival in contest.tied)]
    favoured: dict[str, list[str]] = {}
    for opinion in opinions:
        if opinion.model != BASELINE and has_a_say(document, opinion.metric, [*contenders, opinion.model]):
            favoured.setdefault(opinion.model, []).append(opinion.metric)
    return dict(sorted(favoured.items()))


def _titles(document: Document, metrics: list[str]) -> str:
    """Join the titles of these metrics for the middle of a sentence."""
    return joined([in_sentence(document.glossary[metric].title) for metric in metrics])


def _on_a_winner(report: Report, contest: Contest, favoured: dict[str, list[str]]) -> Advice:
    """Advise where the leader beats every rival on the main metric."""
    document = report.document
    leader = contest.leader.model
    rivals = contest.scored
    others = rivals[0].standing.model if len(rivals) == 1 else f"the other {len(rivals)} models"
    claim = f"{leader} is better than {others}{at_predicting(document)}."
    if document.shows_ranks:
        # The leader may still lose to one of the others on most items.
        claim = f"{leader} is ahead of {others} on mean rank."
    support = [_gain_sentence(document, contest)]
    if not favoured:
        return Advice(f"Use {leader}.", claim, support, [leader])
    for model, metrics in favoured.items():
        ranking = next((metric for metric in document.ranking_metrics if metric in metrics), None)
        misfit = report.details.threshold_fit(document, model)
        if ranking and misfit and document.main.reads == "labels":
            values = document.value(model, ranking), document.value(leader, ranking)
            theirs, ours = say.told_apart(*values, places_of(document, ranking))
            return Advice(
                f"Use {leader} as it is, or tune the threshold of {model} and compare again.",
                f"{model} ranks better, but {misfit}.",
                [
                    f"{document.glossary[ranking].title} is {theirs} for {model}, against {ours} for {leader}.",
                    _gain_sentence(document, contest),
                ],
                [leader],
            )
    objections = [f"{model} is better on {_titles(document, metrics)}" for model, metrics in favoured.items()]
    return Advice(
        f"Use {leader} if {in_sentence(document.main.title)} matters most.",
        f"The metrics disagree: {joined(objections)}.",
        support,
        [leader],
    )


def _gain_sentence(document: Document, contest: Contest) -> str:
    """Give the leader's value, the runner-up's, and the gap between them with its interval."""
    runner_up = contest.scored[0]
    assert runner_up.gap is not None
    gap = runner_up.gap.reversed() if runner_up.gap.value < 0 else runner_up.gap
    ours, theirs = say.told_apart(
        contest.leader.value, runner_up.standing.value, say.decimals(contest.leader, runner_up.standing)
    )
    places = say.places_of_difference(gap, len(ours.partition(".")[2]))
    change = {"higher": "a gain", "lower": "a reduction"}.get(document.main.best, "a difference")
    interval = "widened interval" if contest.is_widened else f"{document.level} interval"
    return (
        f"{document.main.title} is {ours} for {contest.leader.model} and {theirs} for {runner_up.standing.model}, "
        f"{change} of {say.number(gap.value, places)} ({interval} {say.span(gap, places)})."
    )


def _on_a_tie(report: Report, contest: Contest, favoured: dict[str, list[str]]) -> Advice:
    """Advise where the leader is not shown to beat every rival on the main metric."""
    document = report.document
    names = sorted([contest.leader.model, *(rival.standing.model for rival in contest.tied)])
    title = in_sentence(document.main.title)
    rest = _clearly_worse(contest)
    preferences = [f"{model} is better on {_titles(document, metrics)}" for model, metrics in favoured.items()]
    if len(favoured) == 1:
        (model,) = favoured
        claim = f"This test cannot separate {joined(names)} on {title}, but {preferences[0]}."
        deciding = _deciding_sentence(document, favoured[model][0], model, names)
        return Advice(f"Use {model}.", claim, [deciding, _values_sentence(document, contest), *rest], [model])
    if preferences:
        rest.insert(0, f"The other metrics disagree: {joined(preferences)}.")
    small = _small_gap(document, contest)
    undecided = [rival for rival in contest.tied if not _reach(rival) <= small]
    if undecided:
        # Near the limit, another seed may well give the advice below, which this must not contradict.
        is_near = max(map(_reach, undecided)) <= _NEAR_THE_LIMIT * small
        meanwhile = f"Until then, {'either' if len(names) == 2 else 'any of them'} will do." if is_near else ""
        return Advice("", _lead_sentence(document, contest), [_settling(report, undecided, small), meanwhile, *rest])
    widest = max(abs(end) for rival in contest.tied if rival.gap for end in (rival.gap.low, rival.gap.high))
    claim = f"They have the same {title}."
    if widest:
        claim = f"The gap in {title} is {likely(document)} under {say.rounded_up(widest)}."
    alike = f"{joined(names, most=_MOST_OFFERED)} score alike."
    action = f"{'Either' if len(names) == 2 else 'Any of'} {joined(names, 'or', _MOST_OFFERED)} will do."
    return Advice(action, claim, [_values_sentence(document, contest), *rest], names, alike)


def _deciding_sentence(document: Document, metric: str, winner: str, tied: list[str]) -> str:
    """Give the winner's value on the metric that breaks a tie, and the best value among the other tied models."""
    entry = document.glossary[metric]
    rivals = [model for model in tied if model != winner and isfinite(document.value(model, metric))]
    if not rivals:
        return ""
    rival = max(rivals, key=lambda model: entry.utility(document.value(model, metric)))
    values = document.value(winner, metric), document.value(rival, metric)
    ours, theirs = say.told_apart(*values, places_of(document, metric))
    return f"{entry.title} is {ours} for {winner} and {theirs} for {rival}."


def _clearly_worse(contest: Contest) -> list[str]:
    """Return a sentence that names the rivals which the leader beats, or no sentence if there are none."""
    beaten = [rival.standing.model for rival in contest.beaten]
    if len(beaten) > 2:
        return [f"The leader clearly beats {len(beaten)} of the other models."]
    verb = "is" if len(beaten) == 1 else "are"
    return [f"{joined(beaten)} {verb} clearly worse than {contest.leader.model}."] if beaten else []


def _lead_sentence(document: Document, contest: Contest) -> str:
    """Say that the leader scores best, and that its lead over the tied rivals could be chance."""
    leader = contest.leader
    tied = [rival.standing for rival in contest.tied]
    title = in_sentence(document.main.title)
    places = say.decimals(leader, *tied)
    ours, nearest = say.told_apart(leader.value, tied[0].value, places)
    values = [nearest, *(say.number(standing.value, len(nearest.partition(".")[2])) for standing in tied[1:])]
    named = [f"{standing.model} ({value})" for standing, value in zip(tied, values, strict=True)]
    rivals = joined(named)
    figure = titled_value(title, ours)
    if 0 < (level := values.count(ours)) < len(values):
        lead = f"its lead over {joined(named[level:])} could be chance"
        return f"{leader.model} ({figure}) is level with {joined(named[:level])}, and {lead}."
    if ours == nearest:
        return f"{leader.model} ({figure}) is level with {rivals} on this test, but a real gap could be hidden."
    return f"{leader.model} scores best ({figure}), but its lead over {rivals} could be chance."


def _reach(rival: Rival) -> float:
    """Return half the width of the interval of a rival's gap, or infinity if that is unknown.

    The advice goes by this and not by the interval's far end, which moves much more with the luck of the folds.
    """
    gap = rival.gap
    if gap is None or gap.reason in REASONS or isnan(gap.high - gap.low):
        return inf
    return inf if gap.reason and gap.high > gap.low else (gap.high - gap.low) / 2


def _small_gap(document: Document, contest: Contest) -> float:
    """Return the size up to which a gap on the main metric is too small to matter."""
    value = contest.leader.value
    if document.main.best == "higher" and document.main.limits and document.main.limits[1] == 1:
        return min(_SMALL_POINTS, _SMALL_SHARE_OF_A_SCORE * abs(value), _SMALL_SHARE_OF_THE_REST * (1 - value))
    return _SMALL_SHARE * abs(value)


def _settling(report: Report, undecided: list[Rival], small: float) -> str:
    """Say how large a test would decide between the leader and these rivals, or why none would."""
    document = report.document
    gaps = {rival.standing.model: rival.gap for rival in undecided if rival.gap}
    if reason := next((gap.reason for gap in gaps.values() if gap.reason in REASONS), None):
        return f"There is no verdict: {reason}."
    needed = {}
    for rival, gap in gaps.items():
        # Once an interval reaches no further than a small gap, it either leaves out 0 or shows that either will do.
        reach = (gap.high - gap.low) / 2
        growth = max(_SAFETY * (reach / small) ** 2, 2) if small > 0 and isfinite(reach) else inf
        to_show_it_small = document.rows * growth
        needed[rival] = min(gap.rows_needed or inf, to_show_it_small)
    sentence = report.details.settling(document, {rival: rows / document.rows for rival, rows in needed.items()})
    sentence = sentence or settling_sentence(document, max(needed.values(), default=None))
    reason = next((gap.reason for gap in gaps.values() if gap.reason), None)
    return f"There is no verdict: {reason}. {sentence}" if reason else sentence


def _keeping_the_baseline(document: Document, contest: Contest, advice: Advice) -> Advice:
    """Advise keeping the model that the user named as the baseline, unless the evidence is for another."""
    incumbent = document.baseline_model
    assert incumbent is not None
    contenders = [contest.leader.model, *(rival.standing.model for rival in contest.tied)]
    if incumbent not in contenders or (advice.recommended and incumbent not in advice.recommended):
        return advice
    if contenders == [incumbent]:
        return replace(advice, action=advice.action.replace("Use", "Keep", 1))
    title = in_sentence(document.main.title)
    reason = f"No model is ahead of the baseline on {title}."
    if contest.leader.model != incumbent:
        reason = f"{contest.leader.model} does not clearly beat it on {title}."
    return Advice(
        f"Keep {incumbent} for now.", reason, [advice.without_action, advice.claim, *advice.support], [incumbent]
    )


def baseline_footnote(document: Document) -> str:
    """Say how many of several models beat the baseline on the main metric, or "" if the answer covers that."""
    if len(document.models) < 2 or document.baseline_model in document.model_names:
        return ""
    differences = [difference_from_baseline(document, standing) for standing in document.standings]
    if not all(difference and difference.verdict == BETTER for difference in differences):
        return ""
    subject = "Both models" if len(differences) == 2 else f"All {len(differences):,} models"
    value = say.number(document.value(BASELINE), say.decimals(*document.standings))
    return f"{subject} beat {baseline_in_words(document)} ({titled_value(in_sentence(document.main.title), value)})."
