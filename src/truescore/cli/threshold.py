"""`truescore threshold`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.flags import command_for
from truescore.cli.output import OutputOptions, exit_status
from truescore.errors import InputError, quote


def threshold(
    file: o.File,
    require: Annotated[
        list[str] | None,
        o.option('Choose a threshold that meets this rule on new data, such as "recall>=0.9".', o.GOAL, "RULE"),
    ] = None,
    maximize: o.Maximize = None,
    cost: o.Cost = None,
    share: o.Share = None,
    truth: o.Truth = None,
    score: Annotated[str | None, o.option("The scores for the positive class.", "Columns", "COL")] = None,
    weight: o.Weight = None,
    count: o.Count = None,
    group: o.Groups = None,
    time: o.Time = None,
    row_id: o.RowId = None,
    truth_file: o.TruthFile = None,
    on: o.On = None,
    positive: o.Positive = None,
    score_type: o.ScoreType = None,
    confidence: o.FileConfidence = None,
    accept: o.Accept = None,
    seed: o.FileSeed = None,
    scheduler: o.ReadingScheduler = None,
    drop_missing: o.DropMissing = False,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    keep_na: o.KeepNa = False,
    exact_labels: o.ExactLabels = False,
    details: o.Details = False,
    json: o.Json = False,
    markdown: o.Markdown = False,
    html: o.Html = None,
    paper_table: o.PaperTable = None,
    charts: o.Charts = None,
    mlflow: o.Mlflow = False,
    save_table: Annotated[
        Path | None, o.option("Write the counts and metrics at every threshold.", "Output", "PATH")
    ] = None,
) -> None:
    """Choose a threshold that holds on new data. The exit status is 1 if no threshold can be certified.

    \b
    Examples:
      truescore threshold test.csv --truth fraud --score p --require "recall>=0.9"
      truescore threshold test.csv --truth fraud --score p --maximize f1
      truescore threshold test.csv --truth fraud --score p --cost fp=1,fn=5
      truescore threshold test.csv --truth fraud --score p --share 0.05
    """
    from truescore.analysis.thresholds import Goal
    from truescore.api.evaluate import given_settings, threshold_of_inputs
    from truescore.api.reading import Inputs
    from truescore.io.column_spec import ColumnSpec, OutputSpec
    from truescore.io.source import ReadOptions
    from truescore.io.writing import write_table
    from truescore.tasks.inputs import TaskOptions

    output = OutputOptions(json, markdown, html, details, mlflow=mlflow, table=paper_table, charts=charts)
    check_destinations([file, truth_file], html, paper_table, save_table)
    if require and len(require) > 1:
        raise InputError(
            "A threshold is certified for one rule. Give --require once; the result shows the other metrics."
        )
    spec = ColumnSpec(
        truth,
        [OutputSpec.from_flag("score", score)] if score else [],
        {"sample_weight": weight, "counts": count, "groups": tuple(group or ()), "time": time, "row_id": row_id},
        truth_file=truth_file,
        on=tuple(on or ()),
        example=partial(command_for, "threshold", file),
    )
    read_options = ReadOptions(sheet, encoding, decimal, keep_na, exact_labels, drop_missing)
    inputs = Inputs(file, spec, TaskOptions(pos_label=positive, score_type=score_type), scheduler, read_options)
    goal = Goal(require[0] if require else None, maximize, costs_of(cost), share)
    result, read = threshold_of_inputs(inputs, goal, accept, given_settings(confidence, seed))
    report = output.report(result, line=read.line)
    output.show(report, {save_table: lambda path: write_table(result.table, path)})
    raise typer.Exit(exit_status(report))


def costs_of(text: str | None) -> dict[str, float] | None:
    """Parse --cost, which is written as fp=1,fn=5."""
    if text is None:
        return None
    try:
        return {kind.strip().lower(): float(price) for kind, price in (part.split("=") for part in text.split(","))}
    except ValueError:
        raise InputError(f"Cannot read --cost {quote(text)}. Write it as fp=1,fn=5.") from None
