"""`evaluate_items`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import polars as pl

from truescore.api.evaluation import Evaluation
from truescore.api.sources import evaluated
from truescore.api.types import ByModel, Column, Rules, Shaped, SliceColumns
from truescore.data.arrays import frame_columns
from truescore.data.slicing import named_columns
from truescore.engine.settings import Settings
from truescore.errors import InputError, arg, check_choice
from truescore.formulas.choice import MetricNames
from truescore.kinds.items.reading import ItemInputs, read_items


def evaluate_items(
    score: ByModel | Shaped | str,
    model: Column | str | None = None,
    item: Column | str | None = None,
    groups: Column | str | None = None,
    by: SliceColumns | str | None = None,
    metrics: MetricNames = None,
    best: Literal["higher", "lower"] = "higher",
    bounds: tuple[float, float] | None = None,
    shared_items: bool = False,
    data: Shaped | pl.LazyFrame | None = None,
    *,
    require: Rules = None,
    confidence: float = 0.95,
    random_state: int = 0,
) -> Evaluation:
    """Compare models on a benchmark's items, from the score that each got on each.

    Args:
        score: One model's scores, {model: scores}, or a frame with a column for each model.
        model: For a row per model and item: each row's model.
        item: Each row's item. Rows with one model and item are samples of it, and count as one item.
        groups: Items of one group, such as the questions on one passage, are not independent.
        metrics: "mean", which is the default, or "pass@5" or "pass^2" for any number of samples.
        best: Whether "higher" or "lower" scores are better.
        bounds: The least and greatest possible score. Scores within 0 to 1 are taken as bounded so.
        shared_items: Where models have different items, compare them on those that all have.
        data: A frame. The other arguments then name its columns, and `score`, `item` and `by` may name several.

    The other arguments are those of `evaluate`.

    Example:
        >>> evaluate_items([1, 0, 1, 1], item=["a", "a", "b", "b"], metrics="pass@2")["pass@2"].value
        1.0
    """
    given = ItemInputs(score, model, [] if item is None else [item], groups, named_columns(by))
    if data is not None:
        given = _from_frame(data, score, model, item, groups, by)
    elif isinstance(score, str):
        raise InputError(f"{arg('score')} names a column, so give the table as {arg('data')}.", argument="data")
    scored, sliced = read_items(given, best, bounds, shared_items)
    return Evaluation(evaluated(scored, sliced, metrics, require, Settings(confidence, seed=random_state)))


def _from_frame(data: Any, score: Any, model: Any, item: Any, groups: Any, by: Any) -> ItemInputs:
    columns = frame_columns(data)
    if columns is None:
        raise InputError(f"{arg('data')} must be a frame, but is a {type(data).__name__}.", argument="data")

    def column(name: Any) -> Any:
        if isinstance(name, str):
            check_choice("data", name, columns, f"column of {arg('data')} named")
            return columns[name]
        return name

    def several(names: Any) -> Mapping[Any, Any]:
        names = [names] if isinstance(names, str) else names
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
            names = {name: name for name in names}
        return {key: column(name) for key, name in named_columns(names).items()}

    scores = column(score) if isinstance(score, str) else several(score)
    return ItemInputs(scores, column(model), list(several(item).values()), column(groups), several(by))
