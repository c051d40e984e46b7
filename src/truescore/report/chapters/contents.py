"""Which sections the page has, and in what order."""

from collections.abc import Sequence
from dataclasses import replace

from truescore.document.details import Report
from truescore.document.sections import Section
from truescore.document.sentences import shows_first_runs
from truescore.report.blocks import Chapter
from truescore.report.chapters.across import across_chapter
from truescore.report.chapters.comparison import comparison_chapter
from truescore.report.chapters.folds import folds_chapter
from truescore.report.chapters.making import final_model_chapter, method_chapter
from truescore.report.chapters.metrics import metrics_chapter
from truescore.report.chapters.periods import period_chapters
from truescore.report.chapters.phrases import has_fold_means, has_only_a_promise
from truescore.report.chapters.planning import planning_chapter
from truescore.report.chapters.reliance import reliance_chapter
from truescore.report.chapters.runs import runs_chapter
from truescore.report.chapters.search import search_chapter
from truescore.report.chapters.slices import slice_chapters
from truescore.report.chapters.task import task_chapters
from truescore.report.chapters.weak_spots import spots_chapter


def chapters_of(report: Report, sections: Sequence[Section]) -> list[Chapter]:
    """Return the page's sections, starting with those that bear most on the answer. `sections` are the task's."""
    document = report.document
    if document.monitoring:
        overall = [metrics_chapter(document), *task_chapters(document, sections)] if document.rows else []
        together = [_as_of_all_periods(chapter) for chapter in overall if chapter]
        return [*period_chapters(document.monitoring), *together, *([method_chapter(report)] if document.rows else [])]
    origins = [final_model_chapter(document), search_chapter(document)]
    metrics = metrics_chapter(document)
    by_task = task_chapters(document, sections)
    if shows_first_runs(document):
        by_task = list(map(_as_of_the_first_run, by_task))
    slices = list(filter(None, [across_chapter(document), *slice_chapters(document)]))
    if document.search and document.final_model and document.final_model.model and has_fold_means(document):
        # A model that was fitted on all rows has no predictions of its own on held-out rows.
        slices = list(map(_as_the_searchs, slices))
        by_task = list(map(_as_the_searchs, by_task))
    scores = [
        comparison_chapter(document),
        planning_chapter(document),
        runs_chapter(document),
        spots_chapter(document),
        *slices,
        metrics,
        reliance_chapter(document),
        *by_task,
    ]
    if has_only_a_promise(document):
        chapters = [*origins, *(_as_the_searchs(chapter) for chapter in scores if chapter)]
    elif document.final_model and document.final_model.expected:
        # Once a model is saved, how it scores matters more than how it was found.
        chapters = [*scores, *origins]
    else:
        chapters = [*origins, *scores]
    return list(filter(None, [*chapters, folds_chapter(document), method_chapter(report)]))


def _as_of_all_periods(chapter: Chapter) -> Chapter:
    """Return a section with a warning that its figures are of no single period."""
    conclusion = f"This section describes all labelled rows together. {chapter.conclusion}"
    return replace(chapter, conclusion=conclusion.strip())


def _as_of_the_first_run(chapter: Chapter) -> Chapter:
    """Return a section with a warning that what it draws from the rows is no mean over the runs."""
    warning = "Curves, counts and lists in this section show the first training run alone."
    return replace(chapter, note=f"{warning} {chapter.note}".strip())


def _as_the_searchs(chapter: Chapter) -> Chapter:
    """Return a section with a warning that its figures are not those of the saved model."""
    warning = "These figures come from the search's cross-validation, and not from the saved model."
    return replace(chapter, note=f"{warning} {chapter.note}".strip())
