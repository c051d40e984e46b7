"""The sections on slices: a table of models by slice, or a chart for a single model."""

from collections.abc import Iterator
from dataclasses import replace

from truescore.document import wording as say
from truescore.document.records import Document
from truescore.document.sections import Reference
from truescore.document.slice_grid import Cell as SliceCell
from truescore.document.slice_grid import SliceGrid, SliceRow, by_concern, slice_grids
from truescore.errors import plural
from truescore.report.blocks import Block, Chapter, Chart, Note
from truescore.report.chapters import phrases
from truescore.report.sheets import Cell, Sheet
from truescore.report.tracks import Track, TrackRow

_MOST_OPEN = 24
_MOST_LISTED = 200
# With more models, cells have no room for intervals.
_MOST_WITH_INTERVALS = 4
_BEATS, _WEAK = "▲", "▼"


def slice_chapters(document: Document) -> Iterator[Chapter]:
    """Yield a section for each column by which the rows were sliced."""
    for position, grid in enumerate(slice_grids(document)):
        shown = _most_telling(document, grid, _MOST_OPEN)
        listed = _most_telling(document, grid, _MOST_LISTED)
        is_lone = len(grid.models) == 1
        blocks: list[Block] = [_chart(document, grid, shown) if is_lone else _sheet(document, grid, shown, False)]
        if is_lone or len(listed) > len(shown):
            blocks.append(_sheet(document, grid, listed, True))
        blocks += _rate_sheets(document, grid, listed)
        blocks += map(Note, grid.notes)
        note = (
            f"A slice is the {document.row_names[1]} that share a value of {grid.by}. A slice is weak if a model "
            "does clearly worse there than elsewhere, allowing for the number of slices examined."
        )
        question = "Is the model as good" if is_lone else "Is the leader ahead"
        yield Chapter(
            f"{question} for every {say.printable(grid.by, 40)}?",
            grid.conclusion,
            note,
            blocks,
            anchor_of(position),
        )


def anchor_of(position: int) -> str:
    """Return the id of the section on the grid at this position."""
    return f"slices-{position + 1}"


def _most_telling(document: Document, grid: SliceGrid, most: int) -> list[SliceRow]:
    """Return the `most` slices of most concern, in the grid's order."""
    kept = {row.name for row in by_concern(document, grid.rows)[:most]}
    return [row for row in grid.rows if row.name in kept]


def _left_out(grid: SliceGrid, rows: list[SliceRow]) -> list[str]:
    """Return a note on how many slices are shown, or no note if all are."""
    return (
        [f"These are the {len(rows):,} slices of most concern, of {len(grid.rows):,}."]
        if len(rows) < len(grid.rows)
        else []
    )


def _chart(document: Document, grid: SliceGrid, rows: list[SliceRow]) -> Chart:
    """Chart a single model's slices against its score on all rows."""
    lines = [
        TrackRow(
            say.printable(row.name, 60),
            cell.record,
            "weak" if cell.is_weak else "plain",
            aside=f"({plural(row.rows, *document.row_names)})",
            tag="weak" if cell.is_weak else "",
        )
        for row in rows
        if (cell := row.cells[0]).record
    ]
    mark = Reference(f"All {document.row_names[1]}", document.value(grid.models[0]))
    return Chart(_title(document, grid), " ".join(_left_out(grid, rows)), Track(lines, mark))


def _title(document: Document, grid: SliceGrid) -> str:
    return f"{document.main.title} by {grid.by}, where {phrases.direction(document.main)}"


def _sheet(document: Document, grid: SliceGrid, rows: list[SliceRow], is_folded: bool) -> Sheet:
    """Tabulate the main metric with a row for each slice and a column for each model, the leader first."""
    cells = [cell for row in rows for cell in row.cells]
    overall = [document.estimate(model) for model in grid.models]
    places = say.decimals(*filter(None, overall))
    has_rivals = len(grid.models) > 1

    def figure(row: SliceRow, cell: SliceCell) -> Cell:
        if cell.record is None:
            return Cell("")
        span = say.span(cell.record, places) if len(grid.models) <= _MOST_WITH_INTERVALS else ""
        tone = f"{_standing(document, row, cell)} {'best' * cell.is_best}".strip()
        flag = _BEATS * cell.beats_leader + _WEAK * cell.is_weak
        return Cell(say.number(cell.record.value, places), span and f"({span})", tone, flag)

    key = []
    if has_rivals:
        key.append(
            f"The best score in each slice is bold. It is blue where the leader, {grid.models[0]}, has it. "
            "Amber marks each score that is better than the leader's."
        )
    if any(cell.beats_leader for cell in cells):
        key.append(f"{_BEATS} marks a model that beats the leader there beyond chance.")
    if any(cell.is_weak for cell in cells):
        key.append(f"{_WEAK} marks a slice on which that model is weak.")
    if document.intervals and len(grid.models) <= _MOST_WITH_INTERVALS:
        key.append(f"Brackets hold {document.level} intervals.")
    total = [Cell(f"All {document.row_names[1]}"), Cell(f"{sum(row.rows for row in grid.rows):,}")]
    total += [Cell(say.number(document.value(model), places)) for model in grid.models]
    sheet = Sheet(
        "The slices as a table" if is_folded else _title(document, grid),
        [grid.by, document.row_names[1].capitalize(), *(grid.models if has_rivals else [document.main.title])],
        [[Cell(row.name), Cell(f"{row.rows:,}"), *(figure(row, cell) for cell in row.cells)] for row in rows],
        notes=[" ".join([*key, *_left_out(grid, rows)])],
        is_folded=is_folded,
        total=total,
    )
    return _with_a_row_for_each_model(sheet) if len(grid.models) > max(len(rows), _MOST_WITH_INTERVALS) else sheet


def _standing(document: Document, row: SliceRow, cell: SliceCell) -> str:
    """Return "leads" for the leader's cell if it is the best, "ahead" for a cell that is better than it, else ""."""
    leaders = row.cells[0]
    if cell is leaders:
        return "leads" if cell.is_best else ""
    if not (cell.record and leaders.record) or document.main.best == "neither":
        return ""
    return "ahead" if document.main.utility(cell.record.value) > document.main.utility(leaders.record.value) else ""


def _with_a_row_for_each_model(sheet: Sheet) -> Sheet:
    """Turn a table of slices on its side, which leaves more room for the names of many models."""
    names, sizes, *by_model = zip(sheet.total, *sheet.rows, strict=True)
    rows = [[Cell(model), *cells] for model, cells in zip(sheet.header[2:], by_model, strict=True)]
    header = ["Model", *(name.text for name in names)]
    return replace(sheet, header=header, rows=rows, total=[Cell(sheet.header[1]), *sizes])


def _rate_sheets(document: Document, grid: SliceGrid, rows: list[SliceRow]) -> Iterator[Sheet]:
    """Yield a folded table of models by slice for each error rate that slices show beside the main metric."""
    for metric, entry in document.slice_glossary.items():
        records = (record for record in document.slices if (record.by, record.metric) == (grid.by, metric))
        rates = {(record.slice, record.model): say.number(record.value, 3) for record in records}
        body = [[Cell(row.name), *(Cell(rates.get((row.name, model), "")) for model in grid.models)] for row in rows]
        header = [grid.by, *(grid.models if len(grid.models) > 1 else [entry.title])]
        if rates:
            yield Sheet(f"{entry.title} by {grid.by}", header, body, notes=[entry.explanation], is_folded=True)
