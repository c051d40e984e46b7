"""Which sections the page has, and in what order."""

from collections.abc import Sequence

from truescore.document.details import Report
from truescore.document.sections import Section
from truescore.report.blocks import Chapter
from truescore.report.chapters.comparison import comparison_chapter
from truescore.report.chapters.folds import folds_chapter
from truescore.report.chapters.making import final_model_chapter, method_chapter
from truescore.report.chapters.metrics import metrics_chapter
from truescore.report.chapters.reliance import reliance_chapter
from truescore.report.chapters.search import search_chapter
from truescore.report.chapters.slices import slice_chapters
from truescore.report.chapters.task import task_chapters


def chapters_of(report: Report, sections: Sequence[Section]) -> list[Chapter]:
    """Return the page's sections, starting with those that bear most on the answer. `sections` are the task's."""
    document = report.document
    origins = [final_model_chapter(document), search_chapter(document)]
    # Once a model is saved, how it scores matters more than how it was found.
    early, late = ([], origins) if document.final_model else (origins, [])
    chapters = [
        *early,
        comparison_chapter(document),
        *slice_chapters(document),
        metrics_chapter(document),
        reliance_chapter(document),
        *task_chapters(document, sections),
        *late,
        folds_chapter(document),
        method_chapter(report),
    ]
    return list(filter(None, chapters))
