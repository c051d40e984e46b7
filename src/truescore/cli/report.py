"""`truescore report`."""

from pathlib import Path
from typing import Annotated

import typer

import truescore as ts
from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.output import OutputOptions


def report(
    result: Annotated[Path, typer.Argument(help="A result saved with --json.")],
    across: o.Across = None,
    details: o.Details = False,
    json: o.Json = False,
    markdown: o.Markdown = False,
    html: o.Html = None,
    paper_table: o.PaperTable = None,
    charts: o.Charts = None,
    mlflow: o.Mlflow = False,
    seed: Annotated[int, typer.Option(hidden=True)] = 0,
) -> None:
    """Show a saved result again, as text, Markdown or a page. The data is not needed.

    \b
    Examples:
      truescore evaluate test.csv --json > result.json
      truescore report result.json --html page.html
    """
    from truescore.api.result import report_of
    from truescore.document.details import Extras

    check_destinations([result], html, paper_table)
    OutputOptions(json, markdown, html, details, mlflow=mlflow, across=across, table=paper_table, charts=charts).show(
        report_of(ts.load(result), Extras(across=across))
    )
