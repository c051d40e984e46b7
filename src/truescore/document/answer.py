"""The answer that opens every output: what to do, the figures behind it, and what could undo it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isnan, nan

from msgspec.structs import replace as with_fields

from truescore.analysis.judging import FAILS
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.data.prices import COST
from truescore.document import monitoring_answer
from truescore.document import wording as say
from truescore.document.across import new_site_sentence
from truescore.document.advice import Advice
from truescore.document.baseline_advice import lone_model_advice
from truescore.document.caveats import Caveat, caveats_of
from truescore.document.choice_advice import choice_advice
from truescore.document.contest import contest_of
from truescore.document.details import Report, of_model
from truescore.document.fitted_advice import final_model_advice, search_advice, threshold_advice
from truescore.document.recipes import runs_sentence, sources_sentence
from truescore.document.records import Document, MonitoringRecord
from truescore.document.sentences import bare_rule, joined, model_in_words, sentence_case
from truescore.document.shown import as_shown
from truescore.document.slice_grid import slice_grids
from truescore.document.weak_spots import MOST_SPOTS_SAID, spot_highlights
from truescore.errors import plural, quote
from truescore.inference.estimate import WORSE, Estimate

# The first screen sums up the slices of at most this many columns.
_MOST_SLICE_COLUMNS = 3


@dataclass(frozen=True)
class Answer:
    """The top of every output. It is made from the report alone, so a loaded result answers as a fresh one does."""

    # The answer itself, in one or two short sentences.
    headline: str
    # The figures behind it.
    support: list[str]
    # What else the reader should know of the leading model, such as its weakest class.
    highlights: list[str]
    caveats: list[Caveat]
    # Each entry of `support` makes a point of its own, and is not run together with the others.
    has_paragraphs: bool = False

    @property
    def summary(self) -> str:
        """The headline and its figures as one paragraph, which is the JSON's summary."""
        return " ".join([self.headline, *self.support])


def answer_of(report: Report, most_spots: int = MOST_SPOTS_SAID) -> Answer:
    """Return the answer to the question that the report was made for, with at most so many weak spots."""
    final = report.document.final_model
    # Without held-out rows, the details describe the search's winner, which the final model need not be.
    is_described = final is None or final.is_winner or report.held_out is not None
    report = as_shown(report)
    document = report.document
    if document.monitoring:
        return _monitoring_answer(document, document.monitoring)
    advice = _advice(report)
    # Whatever undoes or overrules the advice comes first, and the advice then only supports it.
    obstacles = " ".join([*_obstacles(document), *report.details.obstacles(document)])
    overruling = obstacles or _rules_sentence(document)
    unmet = {result.model for result in document.requirements if not result}
    if obstacles or unmet.intersection(advice.recommended):
        advice = replace(advice, action=advice.without_action)
    opening = advice.opening
    support = [opening, *advice.support] if overruling else advice.support
    grids = slice_grids(document)
    highlights = [grid.conclusion for grid in ([grid for grid in grids if grid.is_alarming] or grids[:1])]
    highlights = [*filter(None, [new_site_sentence(document)]), *highlights[:_MOST_SLICE_COLUMNS]]
    highlights += spot_highlights(document, most_spots)
    highlights += report.details.highlights(document, document.leader)
    highlights += _cost_above_the_baseline(document)
    highlights += _reliance(document)
    support = list(filter(None, support))
    # Scores that an obstacle undoes cannot show that a model is worth using.
    verdicts = report.details.verdicts(document) if is_described and not obstacles else []
    verdicts = [*filter(None, [f"{runs_sentence(document)} {sources_sentence(document)}".strip()]), *verdicts]
    if verdicts:
        support = list(filter(None, [" ".join(support), *verdicts]))
    return Answer(overruling or opening, support, highlights, caveats_of(document), has_paragraphs=bool(verdicts))


def _monitoring_answer(document: Document, record: MonitoringRecord) -> Answer:
    """Return whether a monitored model keeps its promise. Only a rule that is not met goes before that."""
    headline = monitoring_answer.headline(document, record)
    support = list(monitoring_answer.support(record))
    if not all(document.requirements):
        support.insert(0, headline)
        when = f" in {record.ruled.period}" if record.ruled else ""
        headline = _rules_sentence(document).replace("Not passed", f"Not passed{when}", 1)
    caveats = [caveat for caveat in caveats_of(document) if caveat.code in monitoring_answer.MONITORING_CODES]
    return Answer(headline, support, list(monitoring_answer.highlights(record)), caveats, has_paragraphs=True)


def with_summary(report: Report) -> Report:
    """Return the report with its answer written into the document, for readers of the JSON."""
    return replace(report, document=with_fields(report.document, summary=answer_of(report).summary))


def _advice(report: Report) -> Advice:
    """Return the advice that the scores give, whatever the rules and the findings say."""
    document = report.document
    final = document.final_model
    if document.threshold:
        return threshold_advice(document, document.threshold)
    contest = contest_of(document)
    if isnan(contest.leader.value):
        estimate = document.estimate(contest.leader.model)
        return Advice("", f"{document.main.title} is undefined: {estimate and estimate.reason}.")
    if final and final.model:
        return final_model_advice(report, final)
    if document.search:
        advice = search_advice(report, document.search)
        if final is None:
            return advice
        # Either no model could be certified, or release 0.2 saved this result and said all in the summary.
        return Advice("", final.summary, [] if final.expected else [advice.claim, *advice.support])
    return choice_advice(report, contest) if contest.scored else lone_model_advice(report, contest.leader)


def _reliance(document: Document) -> list[str]:
    """Return a sentence on the columns that the leader relies on most, or no sentence if none is shown to matter."""
    columns = [
        quote(column.column) for column in of_model(document.column_importances, document.leader) if column.low > 0
    ]
    if not columns or (document.final_model and not document.final_model.is_winner):
        return []
    noun = "column" if len(columns) == 1 else "columns"
    return [f"{sentence_case(document.leader)} relies most on the {noun} {joined(columns[:3])}."]


def _obstacles(document: Document) -> Iterator[str]:
    """Yield sentences on each problem that invalidates the scores: leaky columns, doubtful labels and failed fits."""
    gate = document.gate
    if gate and gate.is_leaking:
        columns = joined([quote(column) for column in gate.leaky_columns] or ["?"])
        subject, those = f"Columns {columns} seem", "those columns"
        if len(gate.leaky_columns) == 1:
            subject, those = f"Column {columns} seems", "that column"
        yield (
            f"{subject} to leak {document.target or 'the target'}, so new data will not give these scores. "
            f"Drop {those} and run again."
        )
    if gate and gate.doubts_labels:
        yield (
            "The labelled items do not look like a random sample, so these scores may be biased. Label a random "
            "sample and run again."
        )
    if gate and gate.failed:
        is_lone = gate.failed == (LONE_MODEL,)
        whose = model_in_words(LONE_MODEL) if is_lone else joined([quote(model) for model in gate.failed])
        yield f"Fits of {whose} failed, so this result is incomplete. Fix the error and run again."


def _cost_above_the_baseline(document: Document) -> list[str]:
    """Say so if the leader costs more than the baseline, which a verdict on another main metric would hide."""
    gap = document.difference(BASELINE, document.leader, COST)
    if gap is None or gap.verdict != WORSE or document.main_metric == COST or document.glossary[COST].best != "lower":
        return []
    model = model_in_words(document.leader) if len(document.models) > 1 else "the model"
    estimates = [document.estimate(name, COST) or Estimate(nan) for name in (document.leader, BASELINE)]
    cost, usual = (say.number(estimate.value, say.decimals(*estimates)) for estimate in estimates)
    return [f"With its present labels, {model} costs more than the baseline: {cost} against {usual}."]


def _rules_sentence(document: Document) -> str:
    """Say whether the required rules hold, which is what the exit status says, or return "" if there are none."""
    results = document.requirements
    if not results:
        return ""
    unmet = sorted((result for result in results if not result), key=lambda result: result.result != FAILS)
    first = (unmet or results)[0]
    model = model_in_words(first.model) if len(document.models) > 1 else "the model"
    if not unmet and len(results) == 1:
        return f"Passed: {model} meets {bare_rule(first)}."
    if not unmet:
        return f"Passed: {'both' if len(results) == 2 else f'all {len(results):,}'} checks hold."
    others = f" {plural(len(unmet) - 1, 'other check')} did not pass either." if len(unmet) > 1 else ""
    shortfall = "fails" if first.result == FAILS else "is not shown to meet"
    return f"Not passed: {model} {shortfall} {bare_rule(first)}.{others}"
