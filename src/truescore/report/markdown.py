"""A result as a comment for a pull request."""

import re

from truescore.report import tables
from truescore.report import wording as say
from truescore.report.tables import Table
from truescore.report.wording import Document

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


def markdown(document: Document) -> str:
    models = say.model_names(document)
    parts = [
        f"### {_text(document['summary'])}",
        _text(" · ".join(say.facts(document))),
        *map(_text, say.notes(document)),
    ]
    parts += [
        "\n".join(f"- {_MARKS[r['result']]} {_text(say.rule_sentence(r))}" for r in document.get("requirements", []))
    ]
    shown = [
        tables.metric_table(document, models),
        tables.comparison_table(document, len(models) == 2),
        tables.fold_table(document),
    ]
    if "search" in document:
        parts += map(_text, tables.search_notes(document))
        shown.append(tables.candidate_table(document, 5))
    for table in [*shown, *(tables.slice_table(document, model, 10) for model in models)]:
        parts += _table(table) if table and table.rows else []
    parts += ["\n".join(f"- **{_text(f['code'])}**: {_text(f['message'])}" for f in document["findings"])]
    return "\n\n".join(part for part in parts if part)
