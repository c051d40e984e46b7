"""The table for a paper, as text and as a file, for Python and the command."""

from pathlib import Path
from typing import Literal, TypeAlias

from truescore.api.types import FilePath
from truescore.data.atomic import saving
from truescore.data.forks import check_not_forked
from truescore.document.details import Report
from truescore.errors import InputError, check_choice
from truescore.io.writing import guarded
from truescore.report.latex import latex
from truescore.report.markdown import table_blocks
from truescore.report.paper_table import paper_frame, paper_tables

TableFormat: TypeAlias = Literal["latex", "markdown", "csv"]
_BY_ENDING: dict[str, TableFormat] = {".tex": "latex", ".md": "markdown", ".csv": "csv"}


def table_text(report: Report, format: TableFormat) -> str:
    """Return a report's table for a paper in this format."""
    check_choice("format", format, list(_BY_ENDING.values()))
    if format == "csv":
        check_not_forked()
        return guarded(paper_frame(report)).write_csv()
    listed = paper_tables(report)
    return "\n\n".join(map(latex, listed) if format == "latex" else table_blocks(listed)) + "\n"


def format_of(path: FilePath) -> TableFormat:
    """Return the format that a file's ending stands for, or refuse an ending that stands for none."""
    if (format := _BY_ENDING.get(Path(path).suffix.lower())) is None:
        raise InputError(f'Cannot tell the format of the table from "{path}". End its name in .tex, .md or .csv.')
    return format


def save_paper_table(report: Report, path: FilePath) -> None:
    """Write a report's table for a paper, in the format that the file's ending stands for."""
    content = table_text(report, format_of(path)).encode(errors="replace")
    with saving(path) as file:
        file.write(content)
