"""Rows that are not independent because they are close in time, or copied."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.checks.columns import Columns, is_dates, shares_below
from truescore.data.arrays import Coded, Codes, Rows, Vector, factorize, missing
from truescore.selection.dataset import Dataset

_FEWEST_DATES = 20


def _likeness(dataset: Dataset, first: Rows, second: Rows) -> float:
    """How alike the targets of paired rows are: a rank correlation, or for classes agreement beyond chance."""
    truth = dataset.truth
    if dataset.classes:
        chance = np.sum((np.bincount(truth) / len(truth)) ** 2)
        return float((np.mean(truth[first] == truth[second]) - chance) / (1 - chance))
    ranks = shares_below(truth) - 0.5
    return float(np.mean(ranks[first] * ranks[second]) / ranks.var()) if ranks.any() else 0.0


def time_column(columns: Columns, dataset: Dataset) -> tuple[str, Coded, float] | None:
    """The date column along which the target is most like its neighbour, if it is so beyond chance."""
    found, rows = [], len(dataset.truth)
    for name, column in columns.items():
        if is_dates(column) and missing(column).mean() <= 0.05:
            coded = factorize(column)
            # Equal dates go in random order, since the order of rows is no evidence.
            order = np.argsort(coded.codes + np.random.default_rng(0).random(rows))
            likeness = _likeness(dataset, order[:-1], order[1:])
            if len(coded.values) >= _FEWEST_DATES and likeness > max(0.1, 4 / np.sqrt(rows)):
                found.append((name, Coded(coded.codes.clip(0), coded.values), likeness))
    return max(found, key=lambda one: one[2], default=None)


def copied_rows(columns: Columns, dataset: Dataset) -> Codes | None:
    """A code that equal rows share, where there are more of them than few-valued columns would produce."""
    rows = len(dataset.truth)
    if len(columns) < 2:
        return None
    total = _hashed(dataset.truth, 0)
    for at, column in enumerate(columns.values(), 1):
        total += _hashed(column, at)
        # Most tables' rows are told apart by their first few columns, so look after 1, 2, 4, ... of them.
        if at & (at - 1) == 0 and _distinct(total) > 0.99 * rows:
            return None
    distinct = _distinct(total)
    if rows - distinct < max(0.02 * rows, 5):
        return None
    # Chance repeats come with many more near-repeats, which differ in a single column. Copies come with none.
    near = (distinct - _distinct(total - _hashed(column, at)) for at, column in enumerate(columns.values(), 1))
    measured = distinct >= 50 and max(map(_distinct, columns.values())) >= 0.8 * distinct
    return factorize(total).codes if measured or all(more <= (rows - distinct) / 10 for more in near) else None


def _distinct(column: Vector) -> int:
    return pl.Series(column).n_unique()


def _hashed(column: Vector, seed: int) -> NDArray[np.uint64]:
    return pl.Series(column).hash(seed).to_numpy(writable=True)
