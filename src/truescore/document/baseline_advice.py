"""The advice on one model, which is judged against the baseline."""

from math import inf, isnan

from truescore.analysis.leaderboard import Standing
from truescore.analysis.withholding import REASONS
from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.advice import (
    Advice,
    at_predicting,
    baseline_in_words,
    baseline_sentence,
    evidence_name,
    score_sentence,
    settling_sentence,
)
from truescore.document.details import Report
from truescore.document.records import Document
from truescore.document.sentences import joined, places_of, sentence_case
from truescore.errors import in_sentence
from truescore.inference.estimate import BETTER, INCONCLUSIVE, WORSE, Difference


def lone_model_advice(report: Report, standing: Standing) -> Advice:
    """Say how a result's only model, or the only one with a score, stands to the baseline."""
    document = report.document
    is_named = len(document.models) > 1 or document.cross_validation or not document.has_baseline
    subject = sentence_case(standing.model) if is_named else "The model"
    if doubt := baseline_doubt(report, standing, subject):
        return doubt
    difference = document.difference(BASELINE, standing.model, document.main_metric)
    places = say.decimals(standing)
    if difference is None or difference.verdict != BETTER:
        claim = score_sentence(document, standing, f"{subject}'s")
        return Advice("", claim, [baseline_sentence(document, places), *baseline_losses(document, standing.model)])
    worst = min(standing.low, standing.high, key=document.main.utility)
    far = "far " if _is_halfway_to_perfect(document, worst) else ""
    return Advice(
        "",
        f"{subject} is {far}better than {baseline_in_words(document)}{at_predicting(document)}.",
        [
            score_sentence(document, standing),
            baseline_sentence(document, places),
            *baseline_losses(document, standing.model),
        ],
    )


def baseline_doubt(report: Report, standing: Standing, subject: str) -> Advice | None:
    """Return the advice on a model that is not shown to beat the baseline, or None if it is or was not tested."""
    document = report.document
    difference = difference_from_baseline(document, standing)
    if difference is None or difference.verdict == BETTER:
        return None
    baseline = baseline_in_words(document)
    ours, theirs = say.told_apart(standing.value, document.value(BASELINE), say.decimals(standing))
    figures = f"Its {in_sentence(document.main.title)} is {ours}, against {theirs} for {baseline}"
    if ranks_well := _ranks_well_at_a_poor_threshold(report, standing.model, subject):
        return Advice("", ranks_well[0], [ranks_well[1], f"As it stands: {figures[0].lower()}{figures[1:]}."])
    is_ahead = document.main.utility(standing.value) > document.main.utility(document.value(BASELINE))
    claim = f"{subject} {'is worse than' if difference.verdict == WORSE else 'is not shown to beat'} {baseline}"
    claim += f"{at_predicting(document)}."
    if difference.reason in REASONS:
        return Advice("", f"{claim} Do not rely on it.", [f"{figures}, but {difference.reason}."])
    if not is_ahead:
        return Advice("", f"{claim} Do not rely on it.", [f"{figures}."])
    support = [f"{figures}, but that lead could be chance.", settling_sentence(document, difference.rows_needed)]
    if difference.reason:
        support = [f"{figures}, but {difference.reason}."]
    if _is_halfway_to_perfect(document, standing.value):
        claim = f"{subject} is far ahead of {baseline}{at_predicting(document)}."
        return Advice("", f"{claim} Test it on more {evidence_name(document)} to confirm that.", support)
    return Advice("", f"{claim} Do not rely on it yet.", support)


def difference_from_baseline(document: Document, standing: Standing) -> Difference | None:
    """Return the model minus the baseline on the main metric, or None if that was not tested."""
    difference = document.difference(BASELINE, standing.model, document.main_metric)
    if difference is None and document.search and not document.main.gameable and not isnan(standing.low):
        # A search that is not nested has only its interval to go by.
        baseline = document.value(BASELINE)
        worst = min(map(document.main.utility, (standing.low, standing.high)))
        verdict = BETTER if worst > document.main.utility(baseline) else INCONCLUSIVE
        return Difference(standing.value - baseline, verdict=verdict)
    is_untested = difference is None or isnan(difference.p_value) or document.main.best == "neither"
    return None if is_untested else difference


def _is_halfway_to_perfect(document: Document, value: float) -> bool:
    """Say whether a value of the main metric is nearer to a perfect one than to the baseline's."""
    main = document.main
    perfect = 0.0 if main.target is not None else max(map(main.utility, main.limits or (-inf, inf)))
    return main.utility(value) > (main.utility(document.value(BASELINE)) + perfect) / 2


def _ranks_well_at_a_poor_threshold(report: Report, model: str, subject: str) -> tuple[str, str] | None:
    """Return a claim and its figures if the main metric is poor only because the default threshold misfits."""
    document = report.document
    misfit = report.details.threshold_fit(document, model)
    metric = won_ranking_metric(document, model)
    if document.main.reads != "labels" or not misfit or not metric:
        return None
    values = document.value(model, metric), document.value(BASELINE, metric)
    ours, theirs = say.told_apart(*values, places_of(document, metric))
    title = in_sentence(document.glossary[metric].title)
    figures = f"Its {title} is {ours}, against {theirs} for {baseline_in_words(document)}."
    return f"{subject} ranks the {document.row_names[1]} better than chance, but {misfit}.", figures


def won_ranking_metric(document: Document, model: str) -> str | None:
    """Return the first metric of ranking on which a model beats the baseline, or None."""
    for metric in document.ranking_metrics:
        difference = document.difference(BASELINE, model, metric)
        if difference and difference.verdict == BETTER:
            return metric
    return None


def baseline_losses(document: Document, model: str) -> list[str]:
    """Return a sentence on the other metrics on which the baseline beats a model, or no sentence if there are none.

    A metric of labels at a threshold that nobody chose says nothing against a model that is judged by its scores.
    """
    lost = [
        dissent.metric
        for dissent in document.dissent
        if dissent.model == BASELINE and has_a_say(document, dissent.metric, [model])
    ]
    subject = sentence_case(model) if len(document.models) > 1 else "It"
    names = {baseline_in_words(document, metric) for metric in lost}
    baseline = names.pop() if len(names) == 1 else "the baseline"
    titles = [in_sentence(document.glossary[metric].title) for metric in lost]
    return [f"{subject} is worse than {baseline} on {joined(titles)}."] if lost else []


def has_a_say(document: Document, metric: str, models: list[str]) -> bool:
    """Say whether another metric bears on these models, and does not merely reflect a threshold that nobody chose."""
    is_at_a_threshold = document.glossary[metric].reads == "labels" and document.main.reads != "labels"
    return not (is_at_a_threshold and any(map(document.is_at_default_threshold, models)))
