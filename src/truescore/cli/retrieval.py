"""`truescore retrieval`."""

from typing import Annotated, Any

import typer

import truescore as ts
from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.flags import FLAG_TERMS
from truescore.cli.output import OutputOptions, exit_status
from truescore.cli.runs import runs_in_files
from truescore.errors import InputError, Terms, speaking_in

# This command has no flags for how a table is read, so no message may offer them.
_LACKING = ("decimal", "drop_missing", "encoding", "sheet")
_TERMS = Terms({name: flag for name, flag in FLAG_TERMS.arguments.items() if name not in _LACKING})

_TRAINED = "A model's training runs, in one file per run: dense_ reads dense_1.run and dense_2.run."
_METRICS = (
    "ndcg@10, map, mrr, precision@10, recall@100, success@1 or judged@10, at any cut-off. The first given is the main "
    "metric."
)


def retrieval(
    qrels: Annotated[
        str, typer.Argument(help="The relevance judgments (qrels): a TREC file, a table or JSON.", metavar="QRELS")
    ],
    runs: Annotated[
        list[str] | None,
        typer.Argument(help="One run for each model: a TREC file, a table or JSON.", metavar="RUN..."),
    ] = None,
    trained: Annotated[list[str] | None, o.option(_TRAINED, "Columns", "[NAME=]PREFIX", "--runs")] = None,
    metric: Annotated[list[str] | None, o.option(_METRICS, "Scoring", "NAME")] = None,
    relevant: Annotated[
        int, o.option("The lowest grade that counts as relevant. NDCG uses all grades. Default: 1.", "Scoring", "N")
    ] = 1,
    queries: Annotated[
        str | None,
        o.option(
            "A table with the query ids in its first column, and the columns for --group and --by.", "Columns", "FILE"
        ),
    ] = None,
    group: Annotated[
        str | None, o.option("An id that related queries share, such as a session id.", "Columns", "COL")
    ] = None,
    by: o.By = None,
    across: o.Across = None,
    confidence: o.Confidence = 0.95,
    require: o.Require = None,
    seed: o.Seed = 0,
    details: o.Details = False,
    json: o.Json = False,
    markdown: o.Markdown = False,
    html: o.Html = None,
    paper_table: o.PaperTable = None,
    charts: o.Charts = None,
    mlflow: o.Mlflow = False,
    mistakes: o.Mistakes = None,
) -> None:
    """Compare search systems on judged queries. The values are those of trec_eval -c.

    \b
    Example:
      truescore retrieval qrels.txt bm25.run dense.run --metric ndcg@10 --metric recall@100 --relevant 2
    """
    output = OutputOptions(
        json, markdown, html, details, mistakes or 0, mlflow=mlflow, across=across, table=paper_table, charts=charts
    )
    by = output.slicing(by)
    recipes = runs_in_files(trained or ())
    files = [*(runs or ()), *(path for recipe in recipes.values() for path in recipe.by_label.values())]
    if not files:
        raise InputError("Give at least one run after the judgments, or a model's training runs as --runs.")
    check_destinations([qrels, *files, queries], html, paper_table)
    with speaking_in(_TERMS):
        from truescore.data.arrays import check_distinct
        from truescore.tasks.retrieval.reading import runs_by_model

        single = runs_by_model(runs) if runs else {}
        check_distinct([*single, *recipes], "models")
        columns = _read_query_columns(queries, [*by, *filter(None, [group])])
        result = ts.evaluate_retrieval(
            qrels,
            single | recipes,
            metric,
            relevant,
            groups=columns[group] if group else None,
            by={name: columns[name] for name in by},
            require=require,
            confidence=confidence,
            random_state=seed,
        )
    report = output.report(result)
    output.show(report)
    raise typer.Exit(exit_status(report))


def _read_query_columns(path: str | None, names: list[str]) -> dict[str, dict[str, Any]]:
    """Return each named column of the --queries table as {query: value}."""
    from truescore.io.source import ReadOptions
    from truescore.io.table import FileTable

    if bool(path) != bool(names):
        raise InputError("--group and --by name columns of the --queries table. Give both, or neither.")
    if path is None:
        return {}
    table = FileTable(path, ReadOptions(expected=tuple(names)))
    table.load(map(table.find, names), table.names[:1])
    ids = table.ids(table.names[0])
    if ids.is_duplicated().any():
        raise InputError(
            f"The first column of {table.title} must name each query once, but repeats a query "
            f"{table.where(ids.is_duplicated())}."
        )
    return {name: dict(zip(ids, table.slices(table.find(name)), strict=True)) for name in names}
