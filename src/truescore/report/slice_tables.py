"""The tables of the main metric by slice."""

from math import nan

from truescore.document import wording as say
from truescore.document.details import of_model
from truescore.document.records import (
    Document,
    SliceRecord,
)
from truescore.document.sections import Table
from truescore.document.slice_grid import SliceGrid, SliceRow, by_concern
from truescore.errors import plural
from truescore.report.tables import without_empty_columns

_MOST_IN_A_GRID = 3


def worst_slices(document: Document, model: str, most: int) -> list[SliceRecord]:
    """Return at most `most` of a model's slices, worst first.

    Flagged and then judged slices are kept before others, so that tiny ones cannot crowd them out.
    """
    slices = document.main_slices(model)
    kept = sorted(range(len(slices)), key=lambda index: (not slices[index].flagged, not slices[index].judged))[:most]
    return [slices[index] for index in sorted(kept)]


def slice_standing(record: SliceRecord) -> str:
    """Return the word shown beside a slice: "weak", "not judged", or "" if it was judged and is not weak."""
    if record.flagged:
        return "weak"
    return "" if record.judged else "not judged"


def slice_table(document: Document, model: str, most: int) -> Table:
    """Tabulate a model's `most` worst slices, with the main metric and any error rates."""
    shown = worst_slices(document, model, most)
    beside = error_rates(document, model)
    rows = [
        [
            *(record.by, record.slice, f"{record.rows:,}", say.with_span(record)),
            *(say.number(rates.get((record.by, record.slice), nan), 2) for rates in beside.values()),
            slice_standing(record),
        ]
        for record in shown
    ]
    more = len(document.main_slices(model)) - len(shown)
    notes = [f"{more:,} more slices are in the JSON."] if more else []
    header = ["Column", "Slice", document.row_names[1].capitalize(), document.main.title, *beside, ""]
    return Table(document.titled("Slices, worst first", model), header, rows, 2, notes)


def error_rates(document: Document, model: str) -> dict[str, dict[tuple[str, str], float]]:
    """Return the rates that a model's slices show beside the main metric, by title and then by column and slice."""
    rates: dict[str, dict[tuple[str, str], float]] = {}
    for record in of_model(document.slices, model):
        if entry := document.slice_glossary.get(record.metric):
            rates.setdefault(entry.title, {})[record.by, record.slice] = record.value
    return rates


def grid_table(document: Document, grid: SliceGrid, most: int) -> Table:
    """Tabulate the main metric on at most `most` slices of one column: for every model, or the leader and the best."""
    kept = {row.name for row in by_concern(document, grid.rows)[:most]}
    shown = [row for row in grid.rows if row.name in kept]
    places = say.decimals(*(cell.record for row in shown for cell in row.cells if cell.record))
    header = [
        grid.by if len(grid.models) == 1 else f"{document.main.title} by {grid.by}",
        document.row_names[1].capitalize(),
    ]
    if len(grid.models) == 1:
        has_intervals = any(cell.record and say.has_interval(cell.record) for row in shown for cell in row.cells)
        header.append(document.main.title + (f" ({document.level} interval)" if has_intervals else ""))
    elif len(grid.models) <= _MOST_IN_A_GRID:
        header += grid.models
    else:
        header += ["Leader", "Rank", "Best", "Best model"]
    rows = [[row.name, f"{row.rows:,}", *_grid_cells(row, places), _grid_remark(row)] for row in shown]
    more = len(grid.rows) - len(shown)
    notes = [f"{plural(more, 'slice')} of less concern {'is' if more == 1 else 'are'} left out."] if more else []
    return without_empty_columns(Table("", [*header, ""], rows, notes=[*notes, *grid.notes]))


def _grid_cells(row: SliceRow, places: int) -> list[str]:
    """Write the figures of one slice, in the columns that `grid_table` has for so many models."""
    records = [cell.record for cell in row.cells]
    if len(records) == 1:
        return [say.with_span(records[0], places) if records[0] else ""]
    values = [say.number(record.value, places) if record else "" for record in records]
    if len(records) <= _MOST_IN_A_GRID:
        return values
    if row.best is None or row.leaders_rank == 1:
        return [values[0], "1" if row.best else "", "", ""]
    return [values[0], str(row.leaders_rank), say.number(row.best.value, places), row.best.model]


def _grid_remark(row: SliceRow) -> str:
    """Return the words that mark a slice on which the leader is beaten or is weak."""
    if row.is_upset:
        return "leader beaten"
    if not row.cells[0].is_weak:
        return ""
    return "weak" if len(row.cells) == 1 else "leader weak"
