"""Text and tables laid out for the terminal, with rich."""

from collections.abc import Callable, Iterable, Iterator
from io import StringIO

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from truescore.document.sections import Lines, Table
from truescore.document.wording import printable

STYLES = {
    **dict.fromkeys(("better", "holds", "chosen", "leader"), "green"),
    **dict.fromkeys(("worse", "fails", "weak", "failed", "weakest", "leader beaten", "leader weak"), "red"),
    **dict.fromkeys(("inconclusive", "unclear", "not shown", "tied"), "yellow"),
    **dict.fromkeys(("not judged", "dropped"), "dim"),
}
# A cell of more parts runs on and wraps, or a few rows would fill the screen.
_MOST_LINES = 6


def lines_of(view: RenderableType, width: int) -> list[str]:
    """Return the lines that a view takes at this width, without colours."""
    console = Console(file=(sink := StringIO()), width=width, color_system=None, force_jupyter=False)
    console.print(view)
    return [line.rstrip() for line in sink.getvalue().splitlines()]


def paragraph(*sentences: str, style: str = "") -> Text:
    """Join sentences into one paragraph of printable text."""
    return Text(printable(" ".join(sentences)), style)


def labelled(label: str, text: str, style: str) -> Text:
    """Return a paragraph that opens with a coloured label, such as a finding's code."""
    return Text.assemble((f"{printable(label)}: ", style), printable(text))


def blocks(groups: Iterable[Iterable[RenderableType]]) -> Group:
    """Stack the groups that have any content, with an empty line between them."""
    filled = filter(None, map(list, groups))
    return Group(*[part for group in filled for part in (Text(), *group)][1:])


def table_block(table: Table | None, width: int) -> list[RenderableType]:
    """Lay out a table in the widest of its forms that fits, or return nothing if it has no rows."""
    while table and table.narrow and _printed_width(table) > width:
        table = table.narrow
    return [_rich_table(table, _printed_width(table) > width)] if table and table.rows else []


def split_to_fit(build_table: Callable[[list[str]], Table], columns: list[str], width: int) -> Iterator[Table]:
    """Yield tables of successive runs of `columns`, each with as many as fit in `width` characters."""
    start = 0
    while start < len(columns):
        stop = start + 1
        while stop < len(columns) and _printed_width(build_table(columns[start : stop + 1])) <= width:
            stop += 1
        yield build_table(columns[start:stop])
        start = stop


def _label_text(cell: str) -> str:
    """Return a label cell as printable text, with a line for each of its parts unless they are many."""
    parts = [printable(part, 100) for part in (cell.parts if isinstance(cell, Lines) else [cell])]
    return (", " if len(parts) > _MOST_LINES else "\n").join(parts)


def _printed_width(table: Table) -> int:
    """Estimate how many characters wide the table is when printed."""
    return sum(
        max(cell_len(printable(cell, 60)) for cell in column) + 2
        for column in zip(table.header, *table.rows, strict=True)
    )


def _rich_table(table: Table, is_tight: bool) -> Group:
    """Lay out a table with its title and notes for rich. `is_tight` says that it is wider than the terminal."""
    is_stacked = any(isinstance(row[0], Lines) for row in table.rows)
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, leading=is_stacked)
    for column, name in enumerate(table.header):
        heading = Text(printable(name, 40))
        if column < table.labels:
            grid.add_column(heading, overflow="fold")
        else:
            # Where room is short the headings wrap, and not the figures.
            unbroken = [*name.split(), *(row[column] for row in table.rows)]
            widest = max(cell_len(printable(cell, 100)) for cell in unbroken)
            grid.add_column(heading, justify="right", overflow="fold", width=widest if is_tight else None)
    for row in table.rows:
        labels = (Text(_label_text(cell)) for cell in row[: table.labels])
        figures = (Text(printable(cell, 100), STYLES.get(cell, "")) for cell in row[table.labels :])
        grid.add_row(*labels, *figures)
    title = [Text(printable(table.title), "bold")] if table.title else []
    return Group(*title, grid, *(Text(printable(note)) for note in table.notes))
