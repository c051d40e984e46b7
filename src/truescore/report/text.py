"""A result for the terminal: the answer on one screen, or everything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from rich.console import Group, RenderableType
from rich.constrain import Constrain

from truescore.analysis.requirements import RuleResult
from truescore.document.answer import Answer, answer_of
from truescore.document.caveats import Caveat
from truescore.document.choice_advice import baseline_footnote
from truescore.document.details import Report
from truescore.document.recipes import runs_table
from truescore.document.records import Document, MonitoringRecord
from truescore.document.sections import Table
from truescore.document.sentences import all_notes, joined, rule_sentence, search_sentences
from truescore.document.shown import as_shown
from truescore.document.slice_grid import SliceGrid, slice_grids
from truescore.document.weak_spots import MOST_SPOTS_SAID, search_notes, spot_table, spot_terms
from truescore.errors import plural
from truescore.report import fold_tables, period_tables, search_tables, slice_tables, tables
from truescore.report.across_tables import across_table
from truescore.report.terminal import STYLES, blocks, labelled, lines_of, paragraph, split_to_fit, table_block

_SCREEN_LINES = 30
# Longer lines of prose are hard to read.
_PROSE_WIDTH = 100
_MOST_CANDIDATES = 5
_MOST_TERMS = 8
_MOST_SLICES = 20


@dataclass(frozen=True)
class TextOptions:
    """What the reader asked to see. Listed `mistakes` and `importances` are shown even without the details."""

    has_details: bool = False
    mistakes: int = 0
    importances: bool = False
    # The short output ends with this sentence on how to see more.
    hint: str = "Print details() for everything, or call save_html(path) for a page to send on."


@dataclass(frozen=True)
class Brevity:
    """How much of each part the short output keeps. The numbers are the most rows, findings, notes and rules."""

    has_whole_caveats: bool
    table_rows: int
    slices: int
    caveats: int
    notes: int
    rules: int
    # The most columns whose slices get a table, or None for all columns.
    columns: int | None = None
    # The most weak spots that get a sentence.
    spots: int = MOST_SPOTS_SAID


# The short output is the first of these that fits on the screen.
_BREVITIES = (
    Brevity(True, 14, 10, 6, 8, 8),
    Brevity(False, 12, 8, 6, 8, 6),
    Brevity(False, 8, 6, 4, 4, 4),
    Brevity(False, 5, 6, 3, 3, 3),
    Brevity(False, 3, 6, 3, 2, 3, spots=2),
    Brevity(False, 3, 6, 2, 1, 2, spots=2),
    Brevity(False, 3, 6, 2, 1, 2, columns=1, spots=2),
    Brevity(False, 3, 3, 2, 1, 2, columns=1, spots=1),
    Brevity(False, 3, 0, 2, 1, 2, spots=1),
    Brevity(False, 2, 0, 1, 0, 1, spots=1),
)


def plain_text(report: Report, width: int = _PROSE_WIDTH, options: TextOptions | None = None) -> str:
    """Return the terminal's view of a report as a string without colours."""
    return "\n".join(lines_of(terminal_view(report, width, options or TextOptions()), width))


def terminal_view(report: Report, width: int, options: TextOptions) -> RenderableType:
    """Lay out a report for rich to print in `width` characters."""
    if options.has_details:
        return _whole_view(report, answer_of(report), width, options)
    answer_with_spots = cache(partial(answer_of, report))
    width = min(width, _PROSE_WIDTH)
    shown = as_shown(report)
    grids = slice_grids(shown.document)
    for brevity in _BREVITIES:
        screen = _screen(shown, answer_with_spots(brevity.spots), grids, width, brevity)
        hint = _hint(shown, grids, brevity, options)
        if len(lines_of(Group(screen, hint), width)) <= _SCREEN_LINES:
            break
    asked = [table_block(table, width) for table in _asked_tables(shown, options)]
    return Constrain(Group(blocks([[screen], *asked]), hint), width)


def _hint(report: Report, grids: list[SliceGrid], brevity: Brevity, options: TextOptions) -> RenderableType:
    """Return the short output's last lines, which say what was left out and how to see more."""
    unsaid = {
        "slice table": len(grids) - len(_kept_grids(grids, brevity)),
        "note": len(all_notes(report.document)) - brevity.notes,
    }
    counts = [plural(count, noun) for noun, count in unsaid.items() if count > 0]
    return paragraph(f"{joined(counts)} left out. {options.hint}" if counts else options.hint, style="dim")


def _opening(answer: Answer) -> list[RenderableType]:
    """Return the headline, the figures behind it and the highlights, as a paragraph each."""
    support = [paragraph(*answer.support)] if answer.support else []
    if answer.has_paragraphs:
        support = list(map(paragraph, answer.support))
    return [paragraph(answer.headline, style="bold"), *support, *map(paragraph, answer.highlights)]


def _screen(report: Report, answer: Answer, grids: list[SliceGrid], width: int, brevity: Brevity) -> Group:
    """Lay out the answer, what could undo it, the few numbers behind it, and how the input was read."""
    document = report.document
    unmet_first = sorted(document.requirements, key=bool)
    rules = [*map(_rule_line, unmet_first[: brevity.rules]), *_left_out(len(unmet_first) - brevity.rules, "check")]
    # A weak slice of a lone model is already among the highlights.
    caveats = [caveat for caveat in answer.caveats if caveat.code != "weak-slice" or len(document.models) > 1]
    warnings = [_caveat_line(caveat, brevity.has_whole_caveats) for caveat in caveats[: brevity.caveats]]
    if unsaid := [caveat.code for caveat in caveats[brevity.caveats :]]:
        warnings.append(paragraph(f"Also found: {joined(unsaid, most=len(unsaid))}.", style="yellow"))
    if not brevity.slices:
        # The reasons why slices were not judged still qualify the highlights.
        warnings += map(paragraph, dict.fromkeys(note for grid in grids[:1] for note in grid.notes[:1]))
    notes = all_notes(document)
    footer = [
        *map(paragraph, filter(None, [] if document.monitoring else [baseline_footnote(document)])),
        paragraph(" · ".join(report.facts), style="dim"),
        *(paragraph(note, style="dim") for note in notes[: brevity.notes]),
    ]
    if document.monitoring:
        numbers = [period_tables.period_table(document.monitoring, brevity.table_rows)]
    else:
        numbers = [_cut(tables.key_table(document), brevity.table_rows)]
    numbers += [slice_tables.grid_table(document, grid, brevity.slices) for grid in _kept_grids(grids, brevity)]
    return blocks([_opening(answer), [*rules, *warnings], *(table_block(table, width) for table in numbers), footer])


def _kept_grids(grids: list[SliceGrid], brevity: Brevity) -> list[SliceGrid]:
    """Return the grids of slices for which the short output has room."""
    return grids[: brevity.columns] if brevity.slices else []


def _left_out(count: int, noun: str) -> list[RenderableType]:
    """Return a line that says how many more things the details have, or no line if there are none."""
    return [paragraph(f"The details have {plural(count, f'more {noun}')}.", style="dim")] if count > 0 else []


def _cut(table: Table, most: int) -> Table:
    """Return the table with at most `most` rows, and a note on how many are left out."""
    if len(table.rows) <= most + 1:
        return table
    # A heading of further rows is the one row with no figures, and must not stand last.
    rows = table.rows[: most if any(table.rows[most - 1][1:]) else most - 1]
    left_out = sum(any(row[1:]) for row in table.rows[len(rows) :])
    noun = "more model" if table.header[0] == "Model" else "more metric"
    notes = [f"The details have {plural(left_out, noun)}.", *table.notes]
    return replace(table, rows=rows, notes=notes, narrow=table.narrow and _cut(table.narrow, most))


def _rule_line(rule: RuleResult) -> RenderableType:
    return paragraph(rule_sentence(rule), style=STYLES[rule.result])


def _caveat_line(caveat: Caveat, is_whole: bool) -> RenderableType:
    """Return a caveat under its code. A model's own error message is kept even where the rest is cut short."""
    text = " ".join(filter(None, [caveat.text if is_whole else caveat.lead, caveat.private]))
    return labelled(caveat.code, text, "red" if caveat.is_severe else "yellow")


def _asked_tables(report: Report, options: TextOptions) -> Iterator[Table | None]:
    """Yield the tables that only exist because the user asked for them, which the short output therefore shows."""
    document = report.document
    study = document.cross_validation
    yield across_table(document, [document.leader], is_brief=True)
    if options.importances:
        yield from search_tables.importance_tables(document, _MOST_TERMS, levels=True)
    if study and (study.training or study.validation or study.row_wise):
        yield fold_tables.fold_table(document)
    yield fold_tables.learning_table(document)
    yield from (table for table in report.details.tables(document) if table.is_asked)
    for model in document.shown_models:
        yield from report.details.row_tables(document, model, options.mistakes)


def _whole_view(report: Report, answer: Answer, width: int, options: TextOptions) -> Group:
    """Lay out the answer and then everything else: every note, rule, finding and table."""
    shown = as_shown(report)
    document = shown.document
    about = [paragraph(" · ".join(shown.facts)), *(paragraph(note, style="dim") for note in all_notes(document))]
    if document.summary != answer.summary:
        about.append(paragraph("The release that saved this result summed it up so:", document.summary, style="dim"))
    groups: list[Sequence[RenderableType]] = [_opening(answer), about]
    if document.requirements:
        groups.append([paragraph("Requirements", style="bold"), *map(_rule_line, document.requirements)])
    groups += [_findings(shown), _spot_blocks(document, width)]
    if record := document.monitoring:
        groups += _period_blocks(record, width)
        if not document.rows:
            return blocks(groups)
        groups.append([paragraph("The rest describes all labelled rows together.", style="bold")])
    if report.held_out:
        groups += [table_block(table, width) for table in _score_tables(shown, width, options.mistakes)]
        groups.append([paragraph("The rest describes the search's fits, and not the final model.", style="bold")])
        groups.append(_findings(report, shown))
    else:
        groups.append(table_block(search_tables.final_model_table(document), width))
    if document.search:
        groups.append(list(map(paragraph, search_sentences(document, document.search))))
    further = [*_fitting_tables(report), *_score_tables(report, width, options.mistakes)]
    return blocks([*groups, *(table_block(table, width) for table in further)])


def _spot_blocks(document: Document, width: int) -> list[RenderableType]:
    """Return the table of weak spots with what was searched, or nothing if no search was asked for."""
    if document.exploration is None:
        return []
    notes = filter(None, [spot_terms(document, document.exploration), *search_notes(document)])
    return [*table_block(spot_table(document), width), *map(paragraph, notes)]


def _period_blocks(record: MonitoringRecord, width: int) -> Iterator[list[RenderableType]]:
    """Yield every table of the periods. Sentences are set as paragraphs, since a cell would cut them short."""
    for table in (
        period_tables.period_table(record),
        *period_tables.figure_tables(record),
        period_tables.rule_table(record),
    ):
        yield table_block(table, width)
    for table in (period_tables.evidence_table(record), period_tables.change_table(record)):
        lines = [labelled(period, sentence, "") for period, sentence in table.rows]
        yield [paragraph(table.title, style="bold"), *lines] if lines else []


def _findings(report: Report, earlier: Report | None = None) -> list[RenderableType]:
    """Return a report's findings in full under a heading, without any that the `earlier` report has."""
    said = earlier.document.findings if earlier else ()
    findings = [finding for finding in report.document.findings if finding not in said]
    lines = [labelled(finding.code, finding.message, "yellow") for finding in findings]
    return [paragraph("Findings", style="bold"), *lines] if lines else []


def _fitting_tables(report: Report) -> Iterator[Table | None]:
    """Yield the tables of a search's candidates, and of the columns that the models rely on."""
    document = report.document
    if document.search:
        yield search_tables.candidate_table(document.search, document.main.title, _MOST_CANDIDATES)
        yield search_tables.outer_table(document.search, document.main.title)
    yield from search_tables.importance_tables(document, _MOST_TERMS, levels=True)


def _score_tables(report: Report, width: int, mistakes: int) -> Iterator[Table | None]:
    """Yield every table of the scores, in order. Those that do not apply are None or have no rows."""
    document = report.document
    models = document.shown_models if document.has_leaderboard else document.model_names
    yield tables.leaderboard_table(document)
    if len(models) > tables.MOST_SIDE_BY_SIDE:
        yield from split_to_fit(partial(tables.value_table, document), list(document.glossary)[1:], width)
    else:
        yield from split_to_fit(partial(tables.metric_table, document), models, width)
    if not document.has_leaderboard:
        yield tables.comparison_table(document, every_metric=len(models) == 2)
    yield runs_table(document, models)
    yield fold_tables.fold_table(document)
    yield fold_tables.learning_table(document)
    yield from report.details.tables(document)
    yield across_table(document, models)
    if len(models) > 1:
        yield from (slice_tables.grid_table(document, grid, _MOST_SLICES) for grid in slice_grids(document))
    for model in models:
        yield slice_tables.slice_table(document, model, _MOST_SLICES)
        yield from report.details.row_tables(document, model, mistakes)
