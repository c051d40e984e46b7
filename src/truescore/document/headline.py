"""The result in a few sentences: first whatever undoes it, then the verdict, then what to do."""

from collections.abc import Iterator
from math import inf, isfinite, isnan

from truescore.analysis.findings import more_evidence
from truescore.analysis.leaderboard import Standing
from truescore.analysis.withholding import REASONS
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.document import wording as say
from truescore.document.records import Document, SearchRecord, ThresholdRecord
from truescore.document.sentences import adjusted, difference_figures, model_in_words, sentence_case
from truescore.errors import listing, plural
from truescore.inference.estimate import BETTER, INCONCLUSIVE, WORSE, Difference

# A sentence names at most this many columns, models or metrics.
_MOST_NAMED = 3
_MOST_SETTINGS = 4
# A flagged share that is off by more than this part of the one asked for is pointed out.
_NEAR_A_SHARE = 0.05
# These findings say that the score does not hold for all rows.
_DOUBTS = ("drift", "weak-slice")
# Each certificate has a promise, a metric whose shortfall from 1 is its cost, and words for that cost.
_FALSE_ALARMS = "specificity", "false alarms on {} of the negative rows"
_MISSES = "recall", "missing {} of the positive rows"
_PROMISES = {
    "recall": ("it finds at least {} of the positive rows", *_FALSE_ALARMS),
    "specificity": ("it leaves at least {} of the negative rows alone", *_MISSES),
    "precision": ("at least {} of the rows that it flags are positive", *_MISSES),
}


def headline(document: Document) -> str:
    """Sum up a result in a few sentences, including what became of its final model."""
    scores = _score_summary(document)
    final = document.final_model
    if final is None:
        return scores
    # Where no model was saved, that undoes the rest, and so comes first.
    return f"{scores} {final.summary}" if final.expected else f"{final.summary} {scores}"


def _score_summary(document: Document) -> str:
    """Sum up the scores: first any caveats, then the verdict, then the advice if nothing undoes it."""
    obstacles = list(_obstacles(document))
    if document.threshold:
        return " ".join([*obstacles, _threshold_verdict(document, document.threshold)])
    leader = document.leaderboard[0]
    if isnan(leader.value):
        estimate = document.estimate(leader.model)
        return " ".join([*obstacles, f"{document.main.title} is undefined: {estimate and estimate.reason}."])
    rivals = [standing for standing in document.leaderboard[1:] if not isnan(standing.value)]
    losses = list(_lost_to_the_baseline(document, leader)) if rivals or document.search else []
    caveats = [*obstacles, *losses, *_dissent(document, leader)]
    if document.search:
        verdict = _search_verdict(document, document.search, is_sound=not obstacles)
        advice = ""
    elif rivals:
        verdict, advice = _among_models(document, leader, rivals)
    else:
        verdict, advice = _against_the_baseline(document, leader)
    if document.dissent and not losses:
        advice = "Decide which metric matters most."
    about_leader = (finding for finding in document.findings if leader.model in finding.models or not finding.models)
    if advice.startswith("Use") and (doubts := [finding.code for finding in about_leader if finding.code in _DOUBTS]):
        advice += f" But first see the finding {doubts[0]}."
    leaders_rules = (result for result in document.requirements if result.model == leader.model)
    if unmet := [result.rule for result in leaders_rules if not result]:
        advice = f"{sentence_case(leader.model)} is not shown to meet {unmet[0]}."
    return " ".join(filter(None, [*caveats, verdict, "" if obstacles or losses else advice]))


def _obstacles(document: Document) -> Iterator[str]:
    """Yield a sentence for each problem that invalidates the scores: leaky columns and failed fits."""
    gate = document.gate
    if gate and gate.is_leaking:
        columns = listing(gate.leaky_columns, _MOST_NAMED)
        subject, them = f"Columns {columns} seem", "them"
        if len(gate.leaky_columns) == 1:
            subject, them = f"Column {columns} seems", "it"
        yield (
            f"{subject} to leak {document.target or 'the target'}, so new data will not give these scores: "
            f"drop {them}, and run again."
        )
    if gate and gate.failed:
        whose = model_in_words(LONE_MODEL) if gate.failed == (LONE_MODEL,) else listing(gate.failed, _MOST_NAMED)
        yield f"Fits of {whose} failed, so this result is incomplete: mend them, and run again."


def _lost_to_the_baseline(document: Document, leader: Standing) -> Iterator[str]:
    """Yield a warning sentence if the leading model is not shown to beat the baseline."""
    difference = document.difference(BASELINE, leader.model, document.main_metric)
    if leader.model == document.baseline_model:
        yield f"No model is ahead of the baseline, {leader.model}, so keep that."
        return
    subject = "The tuned model" if document.search else f"The leader, {leader.model},"
    if difference is None and document.search and not document.main.gameable:
        # A search that is not nested has only its interval to go by.
        baseline = document.main.utility(document.value(BASELINE))
        if min(map(document.main.utility, (leader.low, leader.high))) <= baseline:
            yield f"{subject} is not shown to beat the baseline, so {_caution(document, leader, None)}."
    elif difference and difference.verdict != BETTER and not isnan(difference.p_value):
        yield f"{subject} {_verdict_phrase(difference)} the baseline, so {_caution(document, leader, difference)}."


def _caution(document: Document, standing: Standing, difference: Difference | None) -> str:
    """Return advice on a model that is not shown to beat the baseline.

    A model that is halfway from the baseline to perfect lacks only evidence. Any other should not be relied on.
    """
    main = document.main
    perfect = 0.0 if main.target is not None else max(map(main.utility, main.limits or (-inf, inf)))
    halfway = (main.utility(document.value(BASELINE)) + perfect) / 2
    if main.utility(standing.value) > halfway and not (difference and difference.reason in REASONS):
        return f"test it on more {more_evidence(document.units.kind)} to confirm its large lead"
    return "do not rely on it"


def _verdict_phrase(difference: Difference) -> str:
    """Return a difference's verdict as words to put between two names, such as "is better than"."""
    return "is not shown to beat" if difference.verdict == INCONCLUSIVE else f"is {difference.verdict} than"


def _dissent(document: Document, leader: Standing) -> Iterator[str]:
    """Yield a sentence on which models beat the leader on other metrics than the main one, if any do."""
    titles: dict[str, list[str]] = {}
    for dissent in document.dissent:
        titles.setdefault(dissent.model, []).append(document.glossary[dissent.metric].title)
    if titles:
        named = list(titles.items())[:_MOST_NAMED]
        clauses = [f"{model_in_words(model)} on {_short_list(lost)}" for model, lost in named]
        yield f"The metrics disagree: {model_in_words(leader.model)} loses to {', and to '.join(clauses)}."


def _short_list(titles: list[str]) -> str:
    """Join titles as "a, b and c", or as "a, b and 5 more" if there are many."""
    if len(titles) > _MOST_NAMED:
        titles = [*titles[: _MOST_NAMED - 1], f"{len(titles) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(titles[:-1]), titles[-1]]))


def _at_predicting(document: Document) -> str:
    """Return " at predicting" and the target's name, or "" if the target has no name."""
    return f" at predicting {document.target}" if document.target else ""


def _among_models(document: Document, leader: Standing, rivals: list[Standing]) -> tuple[str, str]:
    """Return the verdict on the leader against its rivals, and the advice that follows from it."""
    title = document.main.title
    at_predicting = _at_predicting(document)
    main = document.main_metric
    differences = {other.model: document.difference(other.model, leader.model, main) for other in rivals}
    compared = {model: difference for model, difference in differences.items() if difference}
    if not compared:
        return f"{leader.model} leads{at_predicting}, with {title} {say.with_span(leader)}.", ""
    tied = [model for model, difference in compared.items() if difference.verdict in (INCONCLUSIVE, WORSE)]
    # An exact tie says nothing of how far the other tied models could differ.
    nearest = min(tied or compared, key=lambda model: compared[model].low == compared[model].high)
    difference = compared[nearest]
    others = len(tied or compared) - 1
    rival = nearest
    figures = f"{title} {difference_figures(difference)}"
    if others:
        rival = f"{nearest} and {plural(others, 'other')}"
        figures = f"{figures} against {nearest}"
    if not tied:
        advice = f"Use {leader.model}." if difference.verdict == BETTER else ""
        if advice and document.main.gameable:
            advice = "A constant can make that metric perfect, so check another too."
        return f"{leader.model} is {difference.verdict} than {rival}{at_predicting}: {figures}.", advice
    verdict = f"{leader.model} cannot be told apart from {rival}{at_predicting}: {figures}"
    if difference.reason:
        return (
            f"{verdict}; {difference.reason}.",
            "" if difference.reason in REASONS else f"Test on more {document.row_names[1]}.",
        )
    if difference.low == difference.high:
        return f"{verdict}.", _by_other_metrics(document, leader.model, nearest) or "On that metric, either will do."
    advice = (
        _by_other_metrics(document, leader.model, nearest) or f"If that matters, test on more {document.row_names[1]}."
    )
    return f"{verdict}. {_how_large(document, difference)}", advice


def _by_other_metrics(document: Document, leader: str, rival: str) -> str:
    """Return advice to use the leader if it wins on other metrics, where the only two models tie, or else ""."""
    others = {name: entry for name, entry in document.glossary.items() if not entry.gameable}
    differences = {entry.title: document.difference(rival, leader, name) for name, entry in others.items()}
    won = [title for title, difference in differences.items() if difference and difference.verdict == BETTER]
    return f"Use {leader}, which is better on {_short_list(won)}." if won and len(document.models) == 2 else ""


def _how_large(document: Document, difference: Difference) -> str:
    """Return a sentence on how much worse or better the leader could be, given an inconclusive difference."""
    shown = adjusted(difference)
    ends = shown.low, shown.high
    below, above = (say.number(abs(end), say.places_of_difference(shown)) for end in ends)
    if document.main.best == "target" and not ends[0] <= 0 <= ends[1]:
        return "They differ, but which is nearer the target is open."
    if not all(map(isfinite, ends)) or not ends[0] <= 0 <= ends[1]:
        return "How far they differ is open."
    if document.main.best not in ("higher", "lower"):
        return f"It could be from {below} lower to {above} higher."
    worse, better = (below, above) if document.main.best == "higher" else (above, below)
    # After a failed fit, the first model may trail on the folds that both have.
    is_ahead = document.main.utility(difference.value) > 0
    return f"It {'leads, and ' if is_ahead else ''}could be from {worse} worse to {better} better."


def _against_the_baseline(document: Document, standing: Standing) -> tuple[str, str]:
    """Return the verdict on a single model against the baseline, and the advice that follows from it."""
    subject = sentence_case(standing.model)
    places = say.decimals(standing)
    figures = f"{document.main.title} {say.with_span(standing)}"
    difference = document.difference(BASELINE, standing.model, document.main_metric)
    if difference is None or isnan(difference.p_value):
        return f"{subject} has {figures}{_at_predicting(document)}.", ""
    baseline = say.number(document.value(BASELINE), places)
    claim = f"{subject} {_verdict_phrase(difference)} the baseline{_at_predicting(document)}"
    verdict = f"{claim}: {figures} against {baseline}."
    if difference.verdict != BETTER:
        why = f" {difference.reason.capitalize()}." if difference.reason and difference.reason in REASONS else ""
        return verdict + why, f"{_caution(document, standing, difference).capitalize()}."
    worst = min(standing.low, standing.high, key=document.main.utility)
    return verdict, f"Use it if {say.number(worst, places)} is good enough." if isfinite(worst) else ""


def _search_verdict(document: Document, search: SearchRecord, is_sound: bool) -> str:
    """Return a sentence with a search's expected score and best settings, which promises nothing unless `is_sound`."""
    figures = f"{document.main.title} {say.with_span(search.expected)}"
    settings = say.settings_text(search.best_params)
    if len(search.best_params) > _MOST_SETTINGS:
        model = search.best_params.get("model")
        settings = f"{model} at the settings below" if model else "the settings below"
    if not is_sound:
        return f"As it stands, {figures}, with {settings}."
    return f"Expect {figures} on new data{_at_predicting(document)}, with {settings}."


def _threshold_verdict(document: Document, threshold: ThresholdRecord) -> str:
    """Say which threshold was chosen and what it achieves, or why none could be certified."""
    # repr is the shortest text that reads back as the very same number.
    subject = f"Threshold {threshold.printed}{f' for {document.target}' if document.target else ''}"
    if threshold.value is None:
        return f"No threshold can be certified for {threshold.goal}: {threshold.reason}."
    if threshold.share is not None:
        return f"{subject} {_flagging(document, threshold.share)}"
    if threshold.bar is None:
        assert threshold.expected is not None
        return f"{subject} gives {threshold.goal}: expect {say.with_span(threshold.expected)} on new data."
    promise, kept, cost = _PROMISES[document.main_metric]
    share = 1 - document.value(document.model_names[0], kept)
    return (
        f"{subject} meets {threshold.goal} on new data, with {document.level} confidence: "
        f"{promise.format(f'{100 * threshold.bar:.10g}%')}. The cost is {cost.format(say.percent(share))}."
    )


def _flagging(document: Document, share: float) -> str:
    """Finish the sentence on a threshold chosen to flag `share` of the rows: what it flags, and how well."""
    model = document.model_names[0]
    flagged, recall = (document.value(model, name) for name in ("selection_rate", "recall"))
    words = f"flags {say.percent(flagged)} of the rows"
    if abs(flagged - share) > max(_NEAR_A_SHARE * share, 1 / document.rows):
        words += f", the nearest to {100 * share:.10g}% that tied scores allow"
    estimate = document.estimate(model)
    assert estimate is not None
    return (
        f"{words}. They hold {say.percent(recall)} of the positive rows, {recall / flagged:.1f} times as many as by "
        f"chance, at a precision of {say.with_span(estimate)}."
    )
