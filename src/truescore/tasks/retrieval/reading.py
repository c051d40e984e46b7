"""Judgments and runs as predictions, with a row for each judged query."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Categorical, check_distinct
from truescore.data.forks import check_not_forked
from truescore.data.output import BASELINE, LONE_MODEL, Output
from truescore.data.predictions import Predictions
from truescore.data.runs import Recipes, Runs, runs_as_models
from truescore.errors import InputError, arg, check_whole, listing, plural, quote
from truescore.io.retrieval import read_judgments, read_run
from truescore.io.trec import DOCUMENT, KEY, QUERY, VALUE
from truescore.tasks.inputs import input_of
from truescore.tasks.retrieval.metrics import JudgedRankings
from truescore.tasks.retrieval.ranking import Rankings, ideal_rankings, rank_run
from truescore.tasks.retrieval.task import Retrieval

_ENDINGS = (".gz", ".run", ".txt", ".trec", ".res", ".tsv", ".csv", ".json", ".jsonl", ".parquet", ".arrow", ".xlsx")


def _run_name(path: str | os.PathLike[str]) -> str:
    """Return a file's name without its usual endings."""
    name = Path(path).name
    for ending in _ENDINGS:
        name = name.removesuffix(ending) or name
    return name


def read_retrieval(qrels: Any, runs: Any, relevant: int) -> Predictions:
    """Read the judgments and every run, and return where each run ranks each query's judged documents."""
    check_not_forked()
    check_whole("relevant", relevant, 1)
    file_notes: list[str] = []
    judgments = read_judgments(qrels, file_notes)
    queries = judgments[QUERY].unique(maintain_order=True)
    judgments = _with_query_codes(judgments, queries)
    if judgments[VALUE].max() < relevant:  # type: ignore[operator]
        raise InputError(
            f"No document has a grade of {relevant} or more. Lower {arg('relevant')}, or check the judgments.",
            argument="relevant",
        )
    rankings: list[Rankings] = []
    outputs = {}
    notes: list[str] = []
    # A run may map a million documents to their scores, so `Runs` is looked for only at the top.
    is_trained = any(isinstance(entry, Runs) for entry in (runs.values() if isinstance(runs, Mapping) else [runs]))
    expanded, recipes = runs_as_models({"runs": runs}) if is_trained else ({"runs": runs_by_model(runs)}, Recipes())
    for model, given in expanded["runs"].items():
        name = input_of("runs", model)
        run = read_run(given, name, judgments, file_notes)
        coded = _with_query_codes(run, queries)
        if not len(coded):
            raise name.error(
                f"No query of {quote(model)} has judgments: it has "
                f"{listing(run[QUERY].unique(maintain_order=True), 3)}, and the judgments have {listing(queries, 3)}. "
                "Write the ids the same way in both."
            )
        outputs[model] = Output({"scores": len(rankings) * len(queries) + np.arange(len(queries))})
        rankings += rank_run(coded, judgments, len(queries))
        notes += _query_notes(model, rankings[-1], run[QUERY].n_unique() if len(coded) < len(run) else None)
    task = Retrieval(JudgedRankings(Rankings.joined(rankings), ideal_rankings(judgments, len(queries)), relevant))
    if hopeless := int(np.count_nonzero(task.judged.relevant_counts == 0)):
        notes.append(
            f"{plural(hopeless, 'query has', 'queries have')} no relevant document, so no run can score above 0 there."
        )
    ids = Categorical(np.arange(len(queries), dtype=np.int32), queries.to_numpy())
    notes = notes or ["Every run covers exactly the queries that have judgments."]
    notes += [f"A document counts as relevant from grade {relevant} up. NDCG uses all grades."] if relevant > 1 else []
    data = Predictions(task, ids.codes, outputs, row_ids=ids, notes=(*dict.fromkeys(file_notes), *notes))
    return recipes.folded(data)


def _query_notes(model: str, rankings: Rankings, queries: int | None) -> Iterator[str]:
    """Yield notes on the judged queries that a run lacks, and on those of its `queries` that have no judgments.

    `queries` counts the run's queries, and is None if all of them have judgments.
    """
    answered = int(np.count_nonzero(rankings.lengths))
    subject = "The run" if model == LONE_MODEL else quote(model)
    if lacking := len(rankings.lengths) - answered:
        yield f"{subject} lacks {plural(lacking, 'judged query', 'judged queries')}, and scores 0 there."
    if queries is not None:
        yield (
            f"{subject} has {plural(queries - answered, 'query', 'queries')} with no judgments. Unjudged queries are "
            "not scored."
        )


def runs_by_model(runs: Any) -> dict[str, Any]:
    """Return each model's run, not yet read. Files are named after themselves."""
    if isinstance(runs, list | tuple) and all(isinstance(run, str | os.PathLike) for run in runs):
        named = {_run_name(run): run for run in runs}
        # Files of one name in several folders go by their paths.
        runs = named if len(named) == len(runs) else {str(run): run for run in runs}
    elif isinstance(runs, str | os.PathLike):
        runs = {_run_name(runs): runs}
    elif not isinstance(runs, Mapping) or all(map(_is_one_querys_ranking, runs.values())):
        runs = {LONE_MODEL: runs}
    check_distinct(runs, "runs")
    if not runs or BASELINE in runs:
        raise InputError(
            f'Give at least one run, and none named "{BASELINE}", which is a reserved name.', argument="runs"
        )
    return {str(name): run for name, run in runs.items()}


def _is_one_querys_ranking(value: Any) -> bool:
    """Return whether a value is {document: score} or a list of documents, as opposed to a whole run."""
    if not isinstance(value, Mapping):
        return isinstance(value, list | tuple | set | np.ndarray | pl.Series)
    return not isinstance(next(iter(value.values()), None), Mapping | list | tuple | set | np.ndarray | pl.Series)


def _with_query_codes(table: pl.DataFrame, queries: pl.Series) -> pl.DataFrame:
    """Return the rows of the judged `queries`, with each query replaced by its position among them."""
    codes = pl.col(QUERY).cast(pl.Enum(queries), strict=False).to_physical().cast(pl.Int32)
    return table.select(codes, DOCUMENT, VALUE, KEY).drop_nulls(QUERY)
