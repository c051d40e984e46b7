"""One set of figures for a result that ends in a threshold or a final model: those to expect of it."""

from collections.abc import Mapping

from msgspec.structs import replace as with_fields

from truescore.analysis.leaderboard import Standing
from truescore.data.output import BASELINE
from truescore.document.details import Report
from truescore.document.records import Document, FinalModelRecord, MetricRecord
from truescore.document.wording import HasBounds

# These findings describe a model's predictions. All others describe the table, the splits or the search.
_ABOUT_PREDICTIONS = (
    *("no-better-than-baseline", "inverted-scores", "class-order", "never-predicted", "clipped-probabilities"),
    *("miscalibrated", "weak-slice", "drift", "imbalanced"),
)
# At a chosen threshold, these metrics of labels say what it finds and what that costs.
_OF_A_THRESHOLD = ("selection_rate", "precision", "recall", "specificity", "cost")


def as_shown(report: Report) -> Report:
    """Return the report to show to a reader, in which the figures to expect replace the others.

    A search's figures describe other fits than the final model, and a tuned threshold's own score flatters it. Both
    stay in the JSON and in the details.
    """
    document = report.document
    final = document.final_model
    if document.threshold:
        return Report(_focused_on_the_threshold(_with_expected_score(document)), report.details)
    if final is None or not final.expected:
        return report
    if report.held_out is not None:
        measured = report.held_out.document
        findings = [finding for finding in document.findings if finding.code not in _ABOUT_PREDICTIONS]
        findings += [finding for finding in measured.findings if finding.code in _ABOUT_PREDICTIONS]
        # The winner's own folds also chose it, so there only the search's verdict on the main metric is honest.
        # But that verdict says nothing of the labels at another threshold.
        comparisons = measured.comparisons
        if final.is_cross_validated and not (final.goal and document.main.reads == "labels"):
            comparisons = tuple(record for record in document.comparisons if record.metric == document.main_metric)
            comparisons += tuple(record for record in measured.comparisons if record.metric != document.main_metric)
        shown = with_fields(
            measured,
            comparisons=comparisons,
            kind=document.kind,
            summary=document.summary,
            notes=document.notes,
            findings=tuple(findings),
            requirements=document.requirements,
            gate=document.gate,
            cross_validation=document.cross_validation,
            search=document.search,
            final_model=final,
            column_importances=document.column_importances,
            provenance=document.provenance,
            exploration=document.exploration,
        )
        shown = _with_promised_scores(shown, final)
        return Report(
            _focused_on_the_threshold(shown) if final.threshold is not None else shown, report.held_out.details
        )
    if final.model is None:
        # Release 0.2 kept no more of a final model than its promise, so the rest is shown as the search's.
        return report
    return Report(_with_promised_scores(document, final), report.details)


def _with_promised_scores(document: Document, final: FinalModelRecord) -> Document:
    """Return the document with the scores that the model's file promises in place of its model's estimates."""
    return _with_scores(document, {expectation.metric: expectation for expectation in final.expected})


def _with_expected_score(document: Document) -> Document:
    """Return the document with a tuned threshold's cross-fitted score in place of the one on the rows that chose it."""
    threshold = document.threshold
    if threshold is None or threshold.expected is None or threshold.share is not None:
        return document
    honest = tuple(record for record in document.comparisons if record.metric != document.main_metric)
    return _with_scores(with_fields(document, comparisons=honest), {document.main_metric: threshold.expected})


def _with_scores(document: Document, scores: Mapping[str, HasBounds]) -> Document:
    """Return the document of one model with these scores, by metric, in place of its estimates."""

    def replaced(record: MetricRecord) -> MetricRecord:
        if record.model == BASELINE or record.metric not in scores:
            return record
        score = scores[record.metric]
        grade = record.grade if score.value == record.value else None
        return with_fields(record, value=score.value, low=score.low, high=score.high, grade=grade)

    main = scores[document.main_metric]
    standing = Standing(document.leader, main.value, main.low, main.high, 1, 1, True)
    return with_fields(document, metrics=tuple(map(replaced, document.metrics)), leaderboard=(standing,))


def _focused_on_the_threshold(document: Document) -> Document:
    """Return the document with only the threshold's own metrics of labels marked for the short output."""
    # The main metric comes first, and that of a final model's goal second.
    kept = {*list(document.glossary)[:2], *_OF_A_THRESHOLD}
    glossary = {
        metric: with_fields(entry, is_minor=metric not in kept) if entry.reads == "labels" else entry
        for metric, entry in document.glossary.items()
    }
    return with_fields(document, glossary=glossary)
