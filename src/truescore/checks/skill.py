"""How well columns predict the target, measured cheaply on a sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.checks.columns import MOST_COLUMNS, SAMPLE, Columns, as_numbers, level_codes, shares_below
from truescore.data.arrays import Codes, Floats, Rows, Vector
from truescore.engine.ranks import sort_scores
from truescore.selection.dataset import Dataset


def target_table(dataset: Dataset, rows: Rows) -> Floats:
    """For classes, a column per class; for numbers, the rank."""
    truth = dataset.truth[rows]
    if dataset.classes:
        return np.asarray(truth[:, None] == np.unique(truth), float)
    return shares_below(truth)[:, None]


def guess(column: Vector, target: Floats) -> Floats:
    """Each row's target as one column predicts it."""
    return _left_out_means(_bins(column), target)


def close_guess(column: Vector, target: Floats) -> Floats:
    """As `guess`, but by a line through the ranks where that fits better: bins blur a very close fit."""
    binned, values = guess(column, target), as_numbers(column)
    if values is None or target.shape[1] > 1:
        return binned
    known = np.isfinite(values)
    if not known.any():
        return binned
    lined = binned.copy()
    lined[known] = fitted([shares_below(values[known])[:, None]], target[known])
    return min(binned, lined, key=lambda predicted: error(target, predicted))


def level_means(codes: Codes, target: Floats) -> Floats:
    sizes = np.bincount(codes).clip(1)
    return np.column_stack([(np.bincount(codes, column) / sizes)[codes] for column in target.T])


def fitted(guesses: list[Floats], target: Floats) -> Floats:
    """The least-squares blend of some guesses."""
    design = np.column_stack([np.ones(len(target)), *guesses])
    return np.asarray(design @ np.linalg.lstsq(design, target, rcond=None)[0])


def error(target: Floats, predicted: Floats) -> float:
    """The share of the target's variance that is left."""
    return float(np.mean((target - predicted) ** 2) / max(target.var(axis=0).mean(), 1e-300))


def balanced_sample(dataset: Dataset) -> Rows:
    rng = np.random.default_rng(0)
    if not dataset.classes:
        return rng.choice(len(dataset.truth), min(len(dataset.truth), SAMPLE), replace=False)
    sizes = np.bincount(dataset.truth)
    largest = [label for label in np.argsort(-sizes)[:10] if sizes[label] >= 10]
    picks = [rng.permutation(np.flatnonzero(dataset.truth == label))[: SAMPLE // len(largest)] for label in largest]
    return np.concatenate([np.empty(0, int), *picks])


def likeliest(sample: Columns, target: Floats) -> Iterator[tuple[str, Vector]]:
    """Of a wide table's complete number columns, only those most correlated with the target are worth a look."""
    plain = [
        name
        for name, c in sample.items()
        if isinstance(c, np.ndarray) and c.dtype.kind in "biuf" and np.isfinite(c).all()
    ]
    skipped = set()
    if len(plain) > MOST_COLUMNS / 4:
        table = np.array([sample[name] for name in plain], float)
        strength = np.abs(table @ (target - target.mean(axis=0))).max(axis=1) / (table.std(axis=1) + 1e-300)
        skipped = {plain[at] for at in np.argsort(-strength)[MOST_COLUMNS // 4 :]}
    return ((name, column) for name, column in sample.items() if name not in skipped)


def _bins(column: Vector) -> Codes:
    """The leaves that a tree on this one column could have. Missing values get their own."""
    codes = level_codes(column)
    count = min(max(len(codes) // 10, 4), 50)
    if isinstance(column, pl.Series) or codes.max() <= count:
        return codes
    return np.where(codes > 0, (shares_below(codes) * count).astype(np.int32) + 1, 0).astype(np.int32)


def _left_out_means(bins: Codes, target: Floats) -> Floats:
    """Each row's prediction from the rows of its bin that lie in the other four fifths of the sample."""
    fold, size = np.arange(len(bins)) % 5, int(bins.max()) + 1

    def others(values: Floats) -> Floats:
        sums = np.bincount(bins * 5 + fold, values, size * 5).reshape(size, 5)
        return np.asarray((sums.sum(axis=1, keepdims=True) - sums)[bins, fold])

    counts = others(np.ones(len(bins)))
    return np.column_stack([(others(column) + 0.01 * column.mean()) / (counts + 0.01) for column in target.T])


def forest_predictions(table: NDArray[Any], target: Floats) -> Floats:
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(40, min_samples_leaf=3, max_features=0.5, oob_score=True, random_state=0)
    return np.asarray(forest.fit(table, target.squeeze()).oob_prediction_).reshape(target.shape)


def skill(target: Floats, predicted: Floats) -> float:
    """From 0.5 for chance to 1: the mean ROC AUC of the classes, or R² of the ranks on the same scale."""
    if target.shape[1] == 1:
        return float(1 - np.mean((target - predicted) ** 2) / target.var() / 2) if target.var() else 0.5
    classes = range(target.shape[1]) if target.shape[1] > 2 else [1]
    sums = [sort_scores(target[:, at] > 0, np.ascontiguousarray(predicted[:, at])).sums() for at in classes]
    return float(np.mean([1 - misordered / (positives * negatives) for positives, negatives, misordered, _ in sums]))
