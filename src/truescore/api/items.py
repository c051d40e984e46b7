"""`evaluate_items`, and the path from its arguments to a result, which the command shares."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any, Literal, cast

import polars as pl

from truescore.analysis.gate import Accept
from truescore.analysis.rules import parse_rules
from truescore.api.evaluation import Evaluation
from truescore.api.explore_argument import ExploreRequest
from truescore.api.explored_items import check_items_explorable, items_of_table_rows, items_to_explore
from truescore.api.exploring import explored
from truescore.api.sources import evaluated
from truescore.api.tables import frame_arguments
from truescore.api.types import ByModel, ByRecipe, Column, ExploreColumns, FilePath, Rules, Shaped, SliceColumns, Table
from truescore.data.arrays import is_dask
from truescore.data.forks import check_not_forked
from truescore.data.runs import has_runs, runs_as_models
from truescore.engine.settings import Settings
from truescore.errors import InputError, arg, current_terms, quote, speaking_in
from truescore.formulas.choice import MetricNames, listed_metrics
from truescore.io.column_spec import are_names, holds_names
from truescore.io.items.tables import names_data_sets
from truescore.io.limits import check_row_count
from truescore.io.source import ReadOptions
from truescore.io.typed_table import column_names, frame_subset, is_lazy
from truescore.tasks.items.inputs import (
    ItemInputs,
    frame_seeds,
    inputs_from_files,
    named_file_columns,
    with_inferred_names,
)
from truescore.tasks.items.ranks import is_mean_rank
from truescore.tasks.items.reading import read_items
from truescore.tasks.items.task import Items


def evaluate_items(
    score: ByRecipe | Shaped | str | None = None,
    model: Column | str | None = None,
    item: Column | str | None = None,
    groups: Column | str | None = None,
    by: SliceColumns | str | None = None,
    metrics: MetricNames = None,
    best: Literal["higher", "lower"] | None = None,
    bounds: tuple[float, float] | None = None,
    shared_items: bool = False,
    data: Table | Sequence[FilePath] | None = None,
    *,
    human: ByModel | Shaped | str | None = None,
    human_labels: Table | None = None,
    run: Column | str | Literal[False] | None = None,
    explore: ExploreColumns = False,
    require: Rules = None,
    accept: Accept = None,
    confidence: float = 0.95,
    random_state: int = 0,
) -> Evaluation:
    """Compare models on a benchmark's items, from the score that each got on each.

    Args:
        score: One model's scores, {model: scores}, or a frame with a column for each model. With `data`, the
            name of a column, metric or scorer, which may be left out where it is evident.
        model: For a row per model and item: each row's model.
        item: Each row's item. Rows with one model and item are samples of it, and count as one item.
        groups: Items of one group, such as the questions on one passage, are not independent.
        metrics: "mean", which is the default, or "pass@5" or "pass^2" for any number of samples. "mean_rank" ranks
            the models on each item, such as a data set: 1 is best, and a model with no score there comes last.
        best: Whether "higher" or "lower" scores are better. They are higher, unless the files say otherwise.
        bounds: The least and greatest possible score. If all scores lie from 0 to 1, those are the default.
        shared_items: Where models have different items, compare them on the items that all models have.
        data: A frame, or one or several paths, which are read as `truescore items` reads them: tables, output of
            lm-evaluation-harness or Inspect logs. The other arguments then name columns, and `score`, `item` and `by`
            may name several.
        human: Human labels for a random sample of the rows, empty elsewhere. `score` is then a judge's score, and
            "mean" estimates the mean human score. If each model has a column of scores, give {model: column}.
        human_labels: A separate frame or path with the human labels, such as a filled-in `sample_to_label`. Its rows
            are matched by model, item and any epoch. `human` then names its column of labels, by default "human".
        accept: "nonrandom-labels", to let rules hold in spite of that finding.
        run: Each row's training run, such as its seed, or "file" if each file is a run. False takes rows that repeat
            under a column such as `seed` for samples, which is otherwise refused. `score` may also hold `Runs`.
        explore: True searches the other columns of `data` for weak spots, if they have one value for each item. Names
            pick some columns. A frame or a mapping gives other columns, with a value for each row of the scores.

    The other arguments are those of `evaluate`.

    Example:
        >>> evaluate_items([1, 0, 1, 1], item=["a", "a", "b", "b"], metrics="pass@2")["pass@2"].value
        1.0
    """
    inputs = ItemInputs(score, model, item, groups, by, best, bounds, shared_items, human=human)
    inputs = replace(inputs.with_labels(human_labels, ReadOptions()), pools_seeds=run is False)
    inputs = replace(inputs, run=None if run is False else run)
    settings = Settings(confidence, seed=random_state)
    return item_evaluation(inputs, data, ReadOptions(), metrics, require, settings, accept, explore)


def item_evaluation(
    inputs: ItemInputs,
    data: Any,
    options: ReadOptions,
    metrics: MetricNames,
    require: Rules,
    settings: Settings,
    accept: Accept = None,
    explore: Any = False,
) -> Evaluation:
    """Read item scores from any source and evaluate them. Both `evaluate_items` and the command end here."""
    metrics = listed_metrics(metrics) or ["mean"]
    require = require if require is None or isinstance(require, str) else list(require)
    asked = [is_mean_rank(name) for name in (*metrics, *(rule.metric_name for rule in parse_rules(require)))]
    inputs = replace(inputs, is_ranked=any(asked), is_only_ranked=all(asked))
    if request := ExploreRequest.of(explore, has_table=data is not None):
        check_items_explorable(inputs)
        inputs = replace(inputs, explore=request.names or not request.values)
    inputs = _with_runs(inputs, data, options)
    inputs = replace(inputs, has_data_sets=inputs.has_data_sets or names_data_sets(inputs.item_column_names))
    terms = current_terms()
    if (items := inputs.item_names) is not None:
        terms = replace(terms, place=lambda row: f"for item {quote(items[row])}")
    with speaking_in(terms):
        predictions, slices, layout = read_items(inputs)
        table = None if request is None else items_to_explore(request, inputs, predictions, layout)
        findings = cast(Items, predictions.task).label_findings
        source = evaluated(predictions, slices, metrics, require, settings, accept, findings)
        if table is not None:
            source = replace(explored(source, table), table_rows=items_of_table_rows(inputs, layout))
        return Evaluation(source)


def _with_runs(inputs: ItemInputs, data: Any, options: ReadOptions) -> ItemInputs:
    """Return the inputs with their columns, with a model for each of any `Runs`, and with the seeds to check."""
    if has_runs(inputs.score):
        if inputs.run is not None or inputs.model is not None:
            other = "model" if inputs.run is None else "run"
            raise InputError(
                f"Runs gives a column of scores for each run, so leave out {arg(other)}. For a long table, give one "
                f"column as {arg('score')}, and name the column of runs with {arg('run')}.",
                argument=other,
            )
        expanded, recipes = runs_as_models({"score": inputs.score})
        inputs = replace(inputs, score=expanded["score"], recipes=recipes)
    inputs = with_item_columns(inputs, data, options)
    return replace(inputs, seeds={}) if inputs.pools_seeds or inputs.run is not None else inputs


def with_item_columns(inputs: ItemInputs, data: Any, options: ReadOptions) -> ItemInputs:
    """Return the inputs with columns of `data` in place of their names."""
    _check_fits_in_memory(inputs.score if data is None else data)
    if data is None:
        if inputs.score is None:
            raise InputError(f"Give the scores as {arg('score')}, or their table as {arg('data')}.", argument="score")
        if isinstance(inputs.score, str):
            raise InputError(f"{arg('score')} names a column, so give the table as {arg('data')}.", argument="data")
        if isinstance(inputs.run, str):
            raise InputError(f"{arg('run')} names a column, so give the table as {arg('data')}.", argument="data")
        if isinstance(inputs.human, str):
            raise InputError(f"{arg('human')} names a column, so give the table as {arg('data')}.", argument="data")
        return inputs
    inputs = replace(inputs, model=_one_column("model", inputs.model), groups=_one_column("groups", inputs.groups))
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        if inputs.are_all_names or inputs.score is None or len(paths) > 1:
            return inputs_from_files(inputs, list(map(os.fspath, paths)), options)
        inputs, data = named_file_columns(inputs, os.fspath(paths[0]), options)
    else:
        if inputs.explore and is_lazy(data):
            # A query that is run a second time may give its rows in another order.
            data = frame_subset(data, column_names(data))
        if inputs.score is None or replace(inputs, groups=None, by=None, human=None, run=None).are_all_names:
            inputs, data = with_inferred_names(inputs, data)
        inputs = inputs.with_others(data)
    columns = frame_arguments(data, **inputs.by_role)
    return replace(inputs.with_context(data), **columns, seeds=frame_seeds(inputs, data))


def _one_column(argument: str, value: Any) -> Any:
    """Return the name or the values of an argument's one column. A list of one name is that name."""
    lists_names = are_names(value) and holds_names(argument, value)
    if isinstance(value, Mapping) or (lists_names and len(value) > 1):
        raise InputError(f"For items, {arg(argument)} takes one column. Give its name.", argument=argument)
    return value[0] if lists_names else value


def _check_fits_in_memory(table: object) -> None:
    """Refuse a lazy frame that has more rows than are held in memory, before any is collected."""
    if isinstance(table, pl.LazyFrame):
        check_not_forked()
        check_row_count(table.select(pl.len()).collect().item(), "The table")
    elif is_dask(table) and isinstance(table, Sized):
        check_row_count(len(table), "The table")
