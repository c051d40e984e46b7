"""A task's own sections, as blocks of the page."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from truescore.document.details import Report
from truescore.document.records import Document
from truescore.document.sections import Panel, Section, Slider
from truescore.report import figures
from truescore.report.blocks import Block, Cards, Chapter, Explorer, Gallery, Matrices, by_model
from truescore.report.sheets import sheets_of


def task_sections(report: Report) -> list[Section]:
    """Return the task's sections that have anything to show, with the leader first and in the first colour."""
    document = report.document
    places = {model: place for place, model in enumerate(document.shown_models)}
    models = tuple(sorted(document.models, key=lambda model: places[model.name]))
    sections = report.details.sections(msgspec.structs.replace(document, models=models))
    return [replace(section, slider=_leader_first(section.slider, places)) for section in sections if section]


def _leader_first(slider: Slider | None, places: dict[str, int]) -> Slider | None:
    return slider and replace(slider, curves=sorted(slider.curves, key=lambda curve: places[curve.model]))


def task_chapters(document: Document, sections: Sequence[Section]) -> list[Chapter]:
    """Lay out each of a task's sections: its matrices, slider and charts, and then each model's tables."""
    first_class = next((matrix.labels[0] for section in sections for matrix in section.matrices), None)
    chapters = []
    for section in sections:
        blocks: list[Block] = [Matrices(section.matrices)] if section.matrices else []
        if section.slider:
            blocks.append(Explorer(section.slider, is_positive_first=first_class == section.slider.positive))
        blocks += _figures_and_panels(document, section)
        chapters.append(Chapter(section.title, section.conclusion, section.note, blocks))
    return chapters


def _figures_and_panels(document: Document, section: Section) -> list[Block]:
    """Lay out the figures that all models share, and then each model's own figures and tables."""
    has_tabs = len(document.models) > 1
    shared = [figure for figure in section.figures if not (has_tabs and figure.model)]
    tabs: dict[str, list[Block]] = {}
    for model in document.shown_models if has_tabs else ():
        if charts := figures.drawn(figure for figure in section.figures if figure.model == model):
            tabs[model] = [Gallery(charts)]
    for panel in section.panels:
        tabs.setdefault(panel.model, []).extend(_panel_blocks(panel))
    # A lone panel that is not a model's, such as that of a pair of models, needs no tab.
    is_named = has_tabs and (len(tabs) > 1 or any(name in document.model_names for name in tabs))
    return [Gallery(figures.drawn(shared)), *by_model(tabs, is_named)]


def _panel_blocks(panel: Panel) -> list[Block]:
    """Lay out one model's tables, side by side if several are open, and its cards."""
    sheets = sheets_of(panel.tables)
    unfolded = [sheet for sheet in sheets if not sheet.is_folded]
    blocks: list[Block] = [Gallery(unfolded)] if len(unfolded) > 1 else [*unfolded]
    blocks += [Cards(panel.cards)] if panel.cards else []
    return [*blocks, *(sheet for sheet in sheets if sheet.is_folded)]
