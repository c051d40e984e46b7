"""`truescore monitor`."""

from pathlib import Path
from typing import Annotated

import typer

from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.fitting import fitting
from truescore.cli.output import OutputOptions, exit_status


def monitor(
    model: Annotated[Path, typer.Argument(help="A model that truescore saved.", metavar="MODEL")],
    table: o.File,
    time: Annotated[str, o.option("Each row's date. Default: date.", "Columns", "COL")] = "date",
    every: Annotated[
        str, o.option("The length of a period: day, week, month, quarter or year. Default: month.", "Scoring", "PERIOD")
    ] = "month",
    require: Annotated[
        list[str] | None,
        o.option(
            "Exit with status 1 unless the latest period that has labels is shown to meet this rule, such as "
            '"roc_auc>=0.8".',
            "Scoring",
            "RULE",
        ),
    ] = None,
    target: Annotated[
        str | None, o.option("The true outcomes. Default: the column that the model was trained on.", "Columns", "COL")
    ] = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    keep_na: o.KeepNa = False,
    details: o.Details = False,
    json: o.Json = False,
    markdown: o.Markdown = False,
    html: o.Html = None,
    paper_table: o.PaperTable = None,
    charts: o.Charts = None,
    mlflow: o.Mlflow = False,
) -> None:
    """Check period by period whether a saved model keeps its promise, and which columns moved.

    A model file runs code when loaded, so use only a file that you trust.

    Labels may be missing or late. The exit status is 1 if the latest period that has labels is worse than promised, or
    is not shown to meet a rule.

    \b
    Example:
      truescore monitor model.pkl live.csv --time date --every month
    """
    from truescore.api.monitoring import monitor_table
    from truescore.io.source import ReadOptions

    output = OutputOptions(json, markdown, html, details, mlflow=mlflow, table=paper_table, charts=charts)
    check_destinations([model, table], html, paper_table)
    with fitting():
        result = monitor_table(
            model, table, time, every, require, target, ReadOptions(sheet, encoding, decimal, keep_na)
        )
    output.show(report := output.report(result))
    raise typer.Exit(exit_status(report))
