"""`evaluate_retrieval`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from truescore.api.evaluation import Evaluation
from truescore.api.sources import evaluated
from truescore.api.types import Column, FilePath, Rules, Shaped
from truescore.data.arrays import keyed
from truescore.data.labels import plain
from truescore.data.rows import RowInputs, read_rows, with_rows
from truescore.data.runs import Runs
from truescore.data.slicing import named_columns, slice_columns
from truescore.engine.settings import Settings
from truescore.errors import Input, InputError, listing
from truescore.formulas.choice import MetricNames
from truescore.tasks.retrieval.reading import read_retrieval

Documents: TypeAlias = Mapping[Any, Mapping[Any, float]] | Shaped | FilePath
Run: TypeAlias = Documents | Mapping[Any, Sequence[Any]]
ByQuery: TypeAlias = Mapping[Any, object] | Column


def evaluate_retrieval(
    qrels: Documents,
    runs: Run | Runs | Mapping[str, Run | Runs] | Sequence[FilePath],
    metrics: MetricNames = None,
    relevant: int = 1,
    *,
    groups: ByQuery | None = None,
    by: Mapping[str, ByQuery] | None = None,
    require: Rules = None,
    confidence: float = 0.95,
    random_state: int = 0,
) -> Evaluation:
    """Compare search systems on judged queries. The values are those of `trec_eval -c`.

    Args:
        qrels: The judgments: {query: {document: grade}}, a frame, or the path of a TREC file or of a table.
        runs: A run in any of those forms, with scores, or {query: documents from the best down}. Give several as
            {name: run} or as a list of paths. `Runs` gives the runs of one system that was trained several times.
        metrics: Such as "ndcg@10", "map", "mrr", "precision@10", "recall@100", "success@1" or "judged@10".
        relevant: The least grade that counts as relevant, for all metrics but NDCG.
        groups: {query: group}, where queries are not independent, as in one conversation.
        by: {name: {query: value}}, to slice by.

    The other arguments are those of `evaluate`.

    Example:
        >>> evaluate_retrieval({"q": {"b": 1}}, {"q": {"a": 0.9, "b": 0.5}})["mrr"].value
        0.5
    """
    settings = Settings(confidence, seed=random_state)
    data = read_retrieval(qrels, runs, relevant)
    assert data.row_ids is not None
    queries = data.row_ids.values.tolist()

    def in_query_order(values: Any) -> Any:
        """Return {query: value} as a list in the order of the judged queries, and a plain column as it is."""
        if not isinstance(values := keyed(values), Mapping):
            return values
        by_id = {str(plain(query)): value for query, value in values.items()}
        if by_id.keys().isdisjoint(queries):
            raise InputError(
                f"None of the queries {listing(by_id, 3)} has judgments. Write the ids the same way.", argument="by"
            )
        return [by_id.get(query) for query in queries]

    sliced = slice_columns(
        {name: in_query_order(values) for name, values in named_columns(by).items()}, Input("qrels"), len(data)
    )
    if groups is not None:
        facts = read_rows(RowInputs(groups=in_query_order(groups)), Input("qrels"), len(data))
        data = with_rows(data, replace(facts, row_ids=data.row_ids))
    return Evaluation(evaluated(data, sliced, metrics, require, settings))
