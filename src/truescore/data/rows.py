"""Rows' weights, and how rows are related."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from truescore.data.arrays import (
    Categorical,
    Floats,
    Rows,
    at_rows,
    check_rows,
    count_pairs,
    frame_columns,
    identifiers,
    numbers,
    refuse_rows,
)
from truescore.data.clusters import find_factors, time_order
from truescore.data.predictions import Predictions
from truescore.errors import Input, arg


@dataclass(frozen=True, eq=False)
class RowInputs:
    """The public arguments about rows, as they were given."""

    sample_weight: Any = None
    counts: Any = None
    groups: Any = None
    time: Any = None
    fold: Any = None
    row_id: Any = None

    def given(self) -> dict[Input, Any]:
        return {Input(name): values for name, values in vars(self).items() if values is not None}


@dataclass(frozen=True, eq=False)
class RowFacts:
    """The validated columns that weigh and relate the rows."""

    importance: Floats | None = None
    counts: Floats | None = None
    groups: Categorical | None = None
    time: Categorical | None = None
    folds: Categorical | None = None
    row_ids: Categorical | None = None
    # Further columns of groups that cross the first, as raters cross images.
    crossed_groups: tuple[Categorical, ...] = ()

    @property
    def all_groups(self) -> list[Categorical]:
        return [*filter(None, [self.groups]), *self.crossed_groups]

    def take(self, rows: Rows) -> "RowFacts":
        coded = (column and column.take(rows) for column in (self.groups, self.time, self.folds, self.row_ids))
        groups, time, folds, row_ids = coded
        crossed = tuple(column.take(rows) for column in self.crossed_groups)
        return RowFacts(
            at_rows(self.importance, rows), at_rows(self.counts, rows), groups, time, folds, row_ids, crossed
        )


def read_rows(inputs: RowInputs, truth: Input, rows: int) -> RowFacts:
    """Validate each argument about rows. Each must have as many as the truth."""

    def read(argument: str, reader: Callable[[Any, Input], Any]) -> Any:
        values, name = getattr(inputs, argument), Input(argument)
        if values is None:
            return None
        column = reader(values, name)
        check_rows({truth: rows, name: len(column.codes if isinstance(column, Categorical) else column)})
        return column

    groups = _coarsest(_group_columns(inputs.groups, truth, rows))
    return RowFacts(
        importance=read("sample_weight", partial(_amounts, checked_weights)),
        counts=read("counts", partial(_amounts, checked_counts)),
        groups=groups[0] if groups else None,
        crossed_groups=tuple(groups[1:]),
        time=read("time", time_order),
        folds=read("fold", identifiers),
        row_ids=read("row_id", identifiers),
    )


def _group_columns(groups: Any, truth: Input, rows: int) -> Iterator[Categorical]:
    """Yield each column of `groups`, which is one column, a frame or a mapping of several."""
    several = groups if isinstance(groups, Mapping) else frame_columns(groups) or {}
    columns = {Input("groups", str(name)): column for name, column in several.items()} if len(several) > 1 else {}
    for name, column in (columns or {Input("groups"): next(iter(several.values()), groups)}).items():
        if column is not None:
            yield (coded := identifiers(column, name))
            check_rows({truth: rows, name: len(coded.codes)})


def _coarsest(columns: Iterable[Categorical]) -> list[Categorical]:
    """Drop each column of groups that is nested in another, as patients are in hospitals: the coarser one covers it."""
    kept: list[Categorical] = []
    for column in sorted(columns, key=lambda column: len(column.values)):
        if all(count_pairs(column.codes, coarser.codes) > len(column.values) for coarser in kept):
            kept.append(column)
    return kept


def checked_weights(values: Floats, name: Input) -> Floats:
    refuse_rows(values < 0, name, "negative value", "Every weight or count must be zero or more.")
    return values


def checked_counts(values: Floats, name: Input) -> Floats:
    checked_weights(values, name)
    refuse_rows(
        values != np.rint(values),
        name,
        "fraction",
        f"Counts must be whole numbers. For weights, use {arg('sample_weight')}.",
    )
    return values


def _amounts(check: Callable[[Floats, Input], Floats], data: Any, name: Input) -> Floats:
    """Read weights or counts, of which some must be above zero."""
    values = check(numbers(data, name).copy(), name)
    if len(values) and not values.any():
        raise name.error(
            f"{name} is zero in every row, so there are no rows to score. Give at least one row a value above zero."
        )
    return values


def with_rows(data: Predictions, facts: RowFacts, steps_ahead: int = 0) -> Predictions:
    """Add the rows' weights and how they are related. Rows of zero weight are left out, as if never there."""
    weights, has_importance = facts.counts, False
    if facts.importance is not None:
        importance = facts.importance / facts.importance.max()
        has_importance = bool(((importance != 1) & (importance != 0)).any())
        weights = _with_mean_of_one(importance, facts.counts)
    data = replace(
        data,
        factors=find_factors(len(data), facts.counts, facts.all_groups, facts.time, facts.row_ids, steps_ahead),
        weights=weights,
        counts=facts.counts,
        has_importance=has_importance,
        folds=facts.folds,
        row_ids=facts.row_ids,
    )
    if weights is not None and not weights.all():
        data = data.take(np.flatnonzero(weights))
    if has_importance or facts.counts is not None:
        return data
    return replace(data, weights=None)


def _with_mean_of_one(importance: Floats, counts: Floats | None) -> Floats:
    """Return importance times counts, scaled so that weighted counts read as rows."""
    if counts is None:
        return np.asarray(importance / np.average(importance, weights=importance > 0))
    counted = (importance > 0) * counts
    if not counted.any():
        raise Input("sample_weight").error(
            f"{arg('sample_weight')} times {arg('counts')} is zero in every row, so there are no rows to score. At "
            "least one row needs both a weight and a count above zero."
        )
    return np.asarray(importance / np.average(importance, weights=counted) * counts)
