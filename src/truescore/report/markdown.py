"""A result as a comment for a pull request."""

import re

from truescore.document import wording as say
from truescore.document.details import Report
from truescore.document.sections import Table
from truescore.document.sentences import all_notes, rule_sentence, search_sentences
from truescore.report import search_tables, tables

_CANDIDATES, _COLUMNS, _SLICES = 5, 8, 10
_MARKS = {"holds": "✅", "fails": "❌", "not shown": "⚠️"}


def _text(value: str) -> str:
    """Nothing in a user's label becomes markup, a link or a mention."""
    escaped = re.sub(
        r"[\\`*\[\]|~$#!]|(?<!\w)_|_(?!\w)|_{2,}",
        lambda match: "".join(f"\\{c}" for c in match[0]),
        say.printable(value),
    )
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"@|:(?=//)|(?<=www)\.", "\\g<0>&#8203;", escaped)


def _table(table: Table) -> list[str]:
    rule = [":--" if at < table.labels else "--:" for at in range(len(table.header))]
    rows = [[_text(cell) for cell in row] for row in (table.header, *table.rows)]
    body = "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))
    return [*([f"**{_text(table.title)}**"] if table.title else []), body, *map(_text, table.notes)]


def markdown(report: Report) -> str:
    document, models = report.document, report.document.shown_models
    parts = [f"### {_text(document.summary)}", _text(" · ".join(report.facts)), *map(_text, all_notes(document))]
    parts.append("\n".join(f"- {_MARKS[rule.result]} {_text(rule_sentence(rule))}" for rule in document.requirements))
    parts.append("\n".join(f"- **{_text(one.code)}**: {_text(one.message)}" for one in document.findings))
    shown = [search_tables.final_model_table(document), *tables.overview(document), tables.fold_table(document)]
    if document.search:
        parts += map(_text, search_sentences(document, document.search))
        shown.append(search_tables.candidate_table(document.search, document.main.title, _CANDIDATES))
    shown += search_tables.importance_tables(document, _COLUMNS, levels=False) if document.column_importances else []
    shown += [tables.slice_table(document, model, _SLICES) for model in models]
    for table in shown:
        if table and table.rows:
            parts += _table(table)
    return "\n\n".join(filter(None, parts))
