"""The report: one offline page, and its short form for notebooks."""

import re
from dataclasses import replace
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from truescore.document import sentences
from truescore.document import wording as say
from truescore.document.answer import answer_of
from truescore.document.details import Report
from truescore.document.monitoring_answer import without_cells
from truescore.document.serial import to_json
from truescore.document.shown import as_shown
from truescore.errors import ordinal, plural
from truescore.report import fold_tables, period_tables, search_tables, slice_tables, tables
from truescore.report.sheets import is_dense, matrix_width, sheets_of, words

_NOTEBOOK_CANDIDATES = 5
_NOTEBOOK_TERMS = 8


@cache
def _environment() -> Environment:
    """Return the Jinja environment of the templates, which escapes every value that is not markup."""
    environment = Environment(
        loader=PackageLoader("truescore.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else say.printable(value),
    )
    environment.globals.update(say=say, sentences=sentences, plural=plural, ordinal=ordinal)
    environment.filters.update(
        to_json=to_json, matrix_width=matrix_width, words=words, kind=lambda block: type(block).__name__
    )
    environment.tests["dense"] = is_dense
    return environment


@cache
def _source(name: str) -> Markup:
    """Return one of the page's style sheets or scripts, without its comment lines and indentation."""
    text = files("truescore.report").joinpath("templates", name).read_text(encoding="utf-8")
    text = re.sub(r"^\s*(//.*|/\*.*\*/)?\n|^ +", "", text, flags=re.MULTILINE)
    return Markup(re.sub(r" ?([{};]) ?|([:,]) ", r"\1\2", text) if name.endswith(".css") else text)


def page(report: Report) -> str:
    """Return the whole report as one self-contained HTML page."""
    # These import matplotlib, which a notebook's view does not need.
    from truescore.report.chapters.contents import chapters_of
    from truescore.report.chapters.opening import opening_of
    from truescore.report.chapters.phrases import rules_by_concern
    from truescore.report.chapters.task import task_sections

    report = replace(report, document=without_cells(report.document))
    answer = answer_of(report)
    report = as_shown(report)
    sections = task_sections(report) if report.document.rows else []
    slider = next((section.slider for section in sections if section.slider), None)
    has_matrices = any(section.matrices for section in sections)
    scripts = ["page.js", *["matrices.js"] * (has_matrices or bool(slider)), *["slider.js"] * bool(slider)]
    return (
        _environment()
        .get_template("page.html")
        .render(
            report=report,
            answer=answer,
            rules=rules_by_concern(report.document),
            notes=sentences.all_notes(report.document),
            opening=opening_of(report.document, answer, slider),
            chapters=chapters_of(report, sections),
            style=_source("page.css"),
            script=Markup().join(map(_source, scripts)),
        )
    )


def notebook_view(report: Report) -> str:
    """Return the answer and its key table, with the other tables folded away, as HTML for a notebook cell."""
    answer = answer_of(report)
    report = as_shown(report)
    document = report.document
    rest = [*tables.overview(document), fold_tables.fold_table(document), *report.details.tables(document)]
    if record := document.monitoring:
        rest = [
            period_tables.evidence_table(record),
            period_tables.change_table(record),
            *period_tables.figure_tables(record),
        ]
    final = document.final_model
    if document.search and (final is None or final.is_winner):
        rest.append(search_tables.candidate_table(document.search, document.main.title, _NOTEBOOK_CANDIDATES))
    rest += search_tables.importance_tables(document, _NOTEBOOK_TERMS, levels=True)
    rest += [slice_tables.slice_table(document, model, 10) for model in document.shown_models]
    return (
        _environment()
        .get_template("notebook.html")
        .render(
            report=report,
            answer=answer,
            key=sheets_of([tables.key_table(document)]),
            rest=sheets_of(rest),
        )
    )
