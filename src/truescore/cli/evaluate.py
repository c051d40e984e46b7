"""`truescore evaluate`."""

from bisect import bisect_left
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import typer

from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.flags import command_for, in_order_given
from truescore.cli.output import OutputOptions, exit_status, mistakes_to_list
from truescore.cli.threshold import costs_of
from truescore.errors import InputError

if TYPE_CHECKING:
    from truescore.api.validation import Validated


def evaluate(
    context: typer.Context,
    file: o.File,
    truth: o.Truth = None,
    pred: o.Pred = None,
    score: o.Score = None,
    proba: o.Proba = None,
    runs: o.Runs = None,
    truth_prefix: o.TruthPrefix = None,
    quantile: o.Quantile = None,
    level: o.Level = None,
    baseline: o.Baseline = None,
    weight: o.Weight = None,
    count: o.Count = None,
    group: o.Groups = None,
    time: o.Time = None,
    series: o.Series = None,
    horizon: o.Horizon = None,
    fold: o.Fold = None,
    row_id: o.RowId = None,
    run: o.Run = None,
    no_run: o.NoRun = False,
    by: o.By = None,
    across: o.Across = None,
    explore: o.Explore = False,
    explore_column: o.ExploreColumns = None,
    truth_file: o.TruthFile = None,
    on: o.On = None,
    positive: o.Positive = None,
    task: o.AnyTask = None,
    threshold: o.Threshold = None,
    label_thresholds: o.LabelThresholds = None,
    score_type: o.ScoreType = None,
    log_target: o.LogTarget = None,
    metric: o.Metrics = None,
    cost: o.Prices = None,
    intervals: o.Intervals = "robust",
    confidence: o.FileConfidence = None,
    require: o.Require = None,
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
    mistakes: o.Mistakes = None,
    line: o.Lines = None,
    show_ids: o.ShowIds = False,
) -> None:
    """Score a file of predictions: metrics with intervals, a baseline, and a verdict between models.

    Files from tidymodels, mlr3, caret, H2O, PyCaret, AutoGluon, Nixtla and Prophet need no column flags, or
    only --truth.

    \b
    Examples:
      truescore evaluate test.csv --truth churned --score p_churn --html report.html
      truescore evaluate test.csv --truth y --score old --score new --require "roc_auc>old"
      truescore evaluate test.csv --truth price --pred estimate --by city --group seller
      truescore evaluate test.csv --truth churned --score p_churn --explore
      truescore evaluate tags.csv --truth-prefix true_ --proba new=p_
      truescore evaluate backtest.csv --baseline SeasonalNaive --by horizon
      truescore evaluate submission.csv --truth-file solution.csv --on id
    """
    from truescore.api.evaluate import evaluate_inputs, given_settings
    from truescore.api.explore_argument import ExploreRequest
    from truescore.api.reading import Inputs
    from truescore.io.column_spec import ColumnSpec, OutputSpec
    from truescore.io.source import ReadOptions
    from truescore.tasks.inputs import TaskOptions

    output = OutputOptions(
        json,
        markdown,
        html,
        details,
        mistakes_to_list(mistakes, by, details),
        mlflow=mlflow,
        across=across,
        table=paper_table,
        charts=charts,
    )
    by = output.slicing(by)
    check_destinations([file, truth_file], html, paper_table)
    roles = {"sample_weight": weight, "counts": count, "groups": tuple(group or ()), "time": time, "fold": fold}
    roles |= {"row_id": row_id, "run": run, "series": series, "horizon": horizon}
    flags = in_order_given(context, {"pred": pred, "score": score, "proba": proba, "quantile": quantile, "runs": runs})
    spec = ColumnSpec(
        truth,
        [OutputSpec.from_flag(role, flag) for role, flag in flags],
        roles,
        [(name, None) for name in by],
        baseline,
        truth_prefix,
        truth_file,
        tuple(on or ()),
        level,
        example=partial(command_for, "evaluate", file),
    )
    task_options = TaskOptions(task, positive, None, threshold, score_type, log_target, costs_of(cost))
    read_options = ReadOptions(sheet, encoding, decimal, keep_na, exact_labels, drop_missing)
    settings = given_settings(confidence, seed, None if intervals == "none" else intervals)
    request = ExploreRequest.of(o.to_explore(explore, explore_column), has_table=True, seed=seed)
    inputs = Inputs(file, spec, task_options, scheduler, read_options, pools_seeds=no_run, explore=request)
    result, read = evaluate_inputs(inputs, metric, require, accept, settings)
    if label_thresholds and result.task != "multilabel":
        raise InputError("--label-thresholds is for multilabel tasks. For two classes, see truescore threshold.")
    inspected = [_position(read, number) for number in line or []]
    report = output.report(
        result, line=read.line, shows_ids=show_ids, inspected=inspected, label_thresholds=label_thresholds
    )
    output.show(report)
    raise typer.Exit(exit_status(report))


def _position(read: "Validated", line: int) -> int:
    """Return the position in the table of the row on this line of the file."""
    assert read.line is not None
    rows = range(read.rows)
    # Lines rise with the rows, unless a join reordered them. A table that is read in chunks is never joined.
    guess = min(bisect_left(rows, line, key=read.line), len(rows) - 1)
    others = () if read.predictions.is_chunked else rows
    position = next((row for row in chain([guess], others) if read.line(row) == line), None)
    if position is None:
        raise InputError(f"No prediction was read from {read.place} {line}. Choose one that holds a row of data.")
    return int(read.predictions.in_users_table(position))
