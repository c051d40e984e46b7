"""`truescore items`."""

from dataclasses import replace
from typing import Annotated

import typer

from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.output import OutputOptions, exit_status
from truescore.cli.runs import runs_in_columns
from truescore.errors import InputError, quote

_COLUMNS, _SCORING = "Columns", "Scoring"


def items(
    files: Annotated[
        list[str],
        typer.Argument(help="Tables of scores, lm_eval folders or samples files, or Inspect logs.", metavar="FILE..."),
    ],
    score: Annotated[
        list[str] | None,
        o.option(
            "The column, lm_eval metric or Inspect scorer to read. If each model has a column, repeat the option for "
            "each.",
            _COLUMNS,
            "NAME",
        ),
    ] = None,
    model: Annotated[str | None, o.option("The column that names each row's model.", _COLUMNS, "COL")] = None,
    item: Annotated[
        list[str] | None,
        o.option(
            "The column that names each row's item. Repeat the option for an id of several columns.", _COLUMNS, "COL"
        ),
    ] = None,
    group: Annotated[
        str | None, o.option("An id that related items share, such as a passage id.", _COLUMNS, "COL")
    ] = None,
    human: Annotated[
        list[str] | None,
        o.option(
            "The column of human labels, empty where nobody labelled. The labels correct the judge's scores in "
            "--score. If each model has a column, repeat the option as MODEL=COL.",
            _COLUMNS,
            "COL",
        ),
    ] = None,
    human_labels: Annotated[
        str | None,
        o.option(
            "A separate table of human labels, such as a filled-in file from truescore sample. --human then names "
            "its column of labels. Default column: human.",
            _COLUMNS,
            "FILE",
        ),
    ] = None,
    run: Annotated[
        str | None,
        o.option("Each row's training run, such as its seed. --run file makes each file a run.", _COLUMNS, "COL"),
    ] = None,
    no_run: o.NoRun = False,
    runs: o.Runs = None,
    by: o.By = None,
    across: o.Across = None,
    explore: o.Explore = False,
    explore_column: o.ExploreColumns = None,
    metric: Annotated[
        list[str] | None,
        o.option(
            "mean, mean_rank (for many data sets), pass@K (any of K samples passes) or pass^K (all K pass). The first "
            "given is the main metric.",
            _SCORING,
            "NAME",
        ),
    ] = None,
    lower_is_better: Annotated[
        bool, o.option("Treat lower scores as better, as for losses.", _SCORING, None, "--lower-is-better")
    ] = False,
    bounds: Annotated[str | None, o.option("The lowest and highest possible score.", _SCORING, "LOW,HIGH")] = None,
    shared_items: Annotated[
        bool, o.option("Compare the models on only the items that every model has.", _SCORING, None, "--shared-items")
    ] = False,
    confidence: o.Confidence = 0.95,
    require: o.Require = None,
    accept: Annotated[
        list[str] | None,
        o.option("Let rules pass despite the finding nonrandom-labels.", _SCORING, "CODE"),
    ] = None,
    seed: o.Seed = 0,
    drop_missing: Annotated[
        bool, o.option("Leave out samples with no score.", "Reading the file", None, "--drop-missing")
    ] = False,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    details: o.Details = False,
    json: o.Json = False,
    markdown: o.Markdown = False,
    html: o.Html = None,
    paper_table: o.PaperTable = None,
    charts: o.Charts = None,
    mlflow: o.Mlflow = False,
    mistakes: o.Mistakes = None,
) -> None:
    """Compare models on a benchmark's items. Several samples of one item count as one item.

    \b
    Examples:
      truescore items scores.csv --score correct --model model --item question --by subject
      truescore items results/model_a results/model_b --score exact_match,strict-match
      truescore items logs/a.eval logs/b.eval --metric pass@5
    """
    from truescore.api.items import item_evaluation
    from truescore.data.arrays import check_distinct
    from truescore.engine.settings import Settings
    from truescore.io.source import ReadOptions
    from truescore.tasks.items.inputs import ItemInputs

    output = OutputOptions(
        json, markdown, html, details, mistakes or 0, mlflow=mlflow, across=across, table=paper_table, charts=charts
    )
    by = output.slicing(by)
    check_destinations([*files, human_labels], html, paper_table)
    # One --score is a column, and several are a model each.
    scores = score[0] if score and len(set(score)) == 1 else score
    best = "lower" if lower_is_better else None
    inputs = ItemInputs(
        scores, model, item, group, by or None, best, _parse_bounds(bounds), shared_items, human=parse_human(human)
    )
    options = ReadOptions(sheet, encoding, decimal, drop_missing=drop_missing)
    inputs = replace(inputs.with_labels(human_labels, options), run=run, pools_seeds=no_run)
    if recipes := runs_in_columns(runs or (), files[0], options, [*(score or ()), *(item or ()), group, *by]):
        check_distinct([*dict.fromkeys(score or ()), *recipes], "models")
        inputs = replace(inputs, score={name: name for name in score or ()} | recipes)
    settings = Settings(confidence, seed=seed)
    to_search = o.to_explore(explore, explore_column)
    report = output.report(item_evaluation(inputs, files, options, metric, require, settings, accept, to_search))
    output.show(report)
    raise typer.Exit(exit_status(report))


def parse_human(given: list[str] | None) -> str | dict[str, str] | None:
    """Return the one column of human labels, or each model's column."""
    if not given or (len(given) == 1 and "=" not in given[0]):
        return given[0] if given else None
    pairs = [text.rpartition("=") for text in given]
    columns = {model: column for model, _, column in pairs}
    if "" in columns or len(columns) < len(given):
        raise InputError("Give --human once, or once for each model as --human MODEL=COL.")
    return columns


def _parse_bounds(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise InputError(f"Cannot read --bounds {quote(text)}. Write it as 1,10.") from None
    return low, high
