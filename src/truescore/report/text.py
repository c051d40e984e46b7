"""A result for the terminal."""

from collections.abc import Iterator
from io import StringIO

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from truescore.report import tables
from truescore.report import wording as say
from truescore.report.tables import Table
from truescore.report.wording import Document, printable

_STYLES = {"better": "green", "holds": "green", "chosen": "green", "worse": "red", "fails": "red", "weak": "red"}
_STYLES |= {"failed": "red", "inconclusive": "yellow", "not shown": "yellow", "not judged": "dim"}
_LARGEST_MATRIX = 10


def plain_text(document: Document, width: int = 100, mistakes: int = 0) -> str:
    console = Console(file=(sink := StringIO()), width=width, color_system=None, force_jupyter=False)
    console.print(summary(document, width, mistakes))
    return "\n".join(line.rstrip() for line in sink.getvalue().splitlines())


def summary(document: Document, width: int, mistakes: int = 0) -> Group:
    parts: list[RenderableType] = [Text(printable(document["summary"]), "bold")]
    parts += [Text(printable(" · ".join(say.facts(document))))]
    parts += [Text(printable(note), "dim") for note in say.notes(document)]
    if "search" in document:
        parts += ["", *(Text(printable(note)) for note in tables.search_notes(document))]
    for table in _tables(document, width, mistakes):
        if table and table.rows:
            parts += ["", grid(table)]
    if "requirements" in document:
        parts += ["", Text("Requirements", "bold")]
        parts += [Text(printable(say.rule_sentence(r)), _STYLES[r["result"]]) for r in document["requirements"]]
    if document["findings"]:
        parts += ["", Text("Findings", "bold")]
        parts += [
            Text.assemble((f"{printable(f['code'])}: ", "yellow"), printable(f["message"]))
            for f in document["findings"]
        ]
    return Group(*parts)


def _tables(document: Document, width: int, mistakes: int) -> Iterator[Table | None]:
    models = say.model_names(document)
    if "search" in document:
        yield tables.candidate_table(document, 5)
        yield tables.outer_table(document)
        yield tables.importance_table(document, 8, levels=True)
    at_a_time = len(models)
    while at_a_time > 1 and _width(tables.metric_table(document, models[:at_a_time])) > width:
        at_a_time -= 1
    for start in range(0, len(models), at_a_time):
        yield tables.metric_table(document, models[start : start + at_a_time])
    yield tables.comparison_table(document, every_metric=len(models) == 2 and "cross_validation" not in document)
    yield tables.fold_table(document)
    yield tables.learning_table(document)
    for model in models:
        matrix = say.record(document, "confusion", model=model)
        table = tables.confusion_table(document, matrix) if matrix else None
        if table and len(table.rows) <= _LARGEST_MATRIX and _width(table) <= width:
            yield table
        elif table:
            yield tables.pair_table(document, model, 5) if document["task"] == "multiclass" else table
        if matrix and "positive" not in document and len(models) == 1:
            yield tables.class_table(document, model, 5)
    for model in models:
        yield tables.slice_table(document, model, 20)
        yield tables.mistake_table(document, model, mistakes)
        yield tables.row_table(document, f"Rows asked for: {model}", say.records(document, "inspected", model=model))


def _width(table: Table) -> int:
    return sum(
        max(cell_len(printable(cell, 60)) for cell in column) + 2
        for column in zip(table.header, *table.rows, strict=True)
    )


def grid(table: Table) -> Group:
    laid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, name in enumerate(table.header):
        laid.add_column(Text(printable(name, 40)), justify="left" if at < table.labels else "right", overflow="fold")
    for row in table.rows:
        laid.add_row(
            *(
                Text(printable(cell, 100), _STYLES.get(cell, "") if at >= table.labels else "")
                for at, cell in enumerate(row)
            )
        )
    title = [Text(printable(table.title), "bold")] if table.title else []
    return Group(*title, laid, *(Text(printable(note)) for note in table.notes))
