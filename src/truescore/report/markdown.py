"""A result as a comment for a pull request."""

import re
from collections.abc import Iterable, Iterator

from truescore.document import wording as say
from truescore.document.answer import answer_of
from truescore.document.details import Report
from truescore.document.records import Document
from truescore.document.sections import Table
from truescore.document.sentences import all_notes, rule_sentence
from truescore.document.shown import as_shown
from truescore.document.slice_grid import slice_grids
from truescore.document.weak_spots import search_notes, spot_table
from truescore.report import fold_tables, period_tables, search_tables, slice_tables, tables
from truescore.report.across_tables import across_table

_MOST_CANDIDATES = 5
_MOST_COLUMNS = 8
_MOST_SLICES = 10
_MARKS = {"holds": "✅", "fails": "❌", "not shown": "⚠️"}


def _escaped(value: str) -> str:
    """Escape text so that nothing in a user's label becomes markup, a link or a mention."""
    escaped = re.sub(
        r"[\\`*\[\]|~$#!]|(?<!\w)_|_(?!\w)|_{2,}",
        lambda match: "".join(f"\\{c}" for c in match[0]),
        say.printable(value),
    )
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"@|:(?=//)|(?<=www)\.", "\\g<0>&#8203;", escaped)


def table_blocks(listed: Iterable[Table | None]) -> Iterator[str]:
    """Yield each table that has rows as Markdown paragraphs: its title, its grid and its notes."""
    for table in listed:
        if not table or not table.rows:
            continue
        alignments = [":--" if column < table.labels else "--:" for column in range(len(table.header))]
        rows = [[_escaped(cell) for cell in row] for row in (table.header, *table.rows)]
        if table.title:
            yield f"**{_escaped(table.title)}**"
        yield "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], alignments, *rows[1:]))
        yield from map(_escaped, table.notes)


def markdown(report: Report) -> str:
    """Return the answer, the rules, the caveats and the key tables as Markdown, with the other tables folded away."""
    answer = answer_of(report)
    report = as_shown(report)
    document = report.document
    parts = [f"### {_escaped(answer.headline)}", _escaped(" ".join(answer.support)), *map(_escaped, answer.highlights)]
    rules = (f"- {_MARKS[rule.result]} {_escaped(rule_sentence(rule))}" for rule in document.requirements)
    texts = ((caveat.code, f"{caveat.text} {caveat.private}".strip()) for caveat in answer.caveats)
    caveats = (f"- **{_escaped(code)}**: {_escaped(text)}" for code, text in texts)
    pooled = across_table(document, document.shown_models, is_brief=True)
    grids = (slice_tables.grid_table(document, grid, _MOST_SLICES) for grid in slice_grids(document))
    parts += [
        "\n".join(rules),
        "\n".join(caveats),
        *table_blocks([tables.key_table(document), pooled, spot_table(document), *grids]),
    ]
    parts += [_escaped(" · ".join(report.facts)), "<details><summary>All metrics and notes</summary>"]
    parts += [
        *map(_escaped, [*all_notes(document), *search_notes(document)]),
        *table_blocks(_further_tables(document)),
        "</details>",
    ]
    return "\n\n".join(filter(None, parts))


def _further_tables(document: Document) -> Iterator[Table | None]:
    """Yield the tables that a comment folds away."""
    if record := document.monitoring:
        yield from (period_tables.evidence_table(record), period_tables.change_table(record))
        yield from (*period_tables.figure_tables(record), period_tables.rule_table(record))
        return
    yield from tables.overview(document)
    yield fold_tables.fold_table(document)
    yield from (slice_tables.slice_table(document, model, _MOST_SLICES) for model in document.shown_models)
    if document.search and not document.final_model:
        yield search_tables.candidate_table(document.search, document.main.title, _MOST_CANDIDATES)
    if document.column_importances:
        yield from search_tables.importance_tables(document, _MOST_COLUMNS, levels=False)
