"""Columns and rows of a feature table that make cross-validation flatter. docs/findings.md states each rule."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.data.arrays import Coded, Codes, Floats, Rows, Vector, factorize, missing, take
from truescore.data.features import is_prose, named_like_id
from truescore.data.task import is_fractional
from truescore.engine.ranks import sort_scores
from truescore.selection.dataset import Dataset

Columns = Mapping[str, Vector]
_FEWEST_LEVELS = 20
_SAMPLE = 2000
_MOST_COLUMNS = 200
_LEAK, _LEAK_MARGIN = 0.97, 0.125


def _could_be_key(column: Vector) -> bool:
    if isinstance(column, pl.Series):
        return True
    return column.dtype.kind in "iuf" and not any(is_fractional(part[~missing(part)]) for part in (column[:50], column))


def _codes(column: Vector) -> Codes:
    """Missing values are a level of their own, 0."""
    return factorize(column).codes + np.int32(1)


def _ranks(values: NDArray[Any]) -> Floats:
    codes = factorize(values).codes
    sizes = np.bincount(codes)
    return np.asarray((np.cumsum(sizes) - sizes / 2)[codes] / len(values))


def identifier_columns(columns: Columns) -> list[str]:
    """Columns that name each row. The last column standing is never one: there would be nothing to learn from."""
    found = []
    for name, column in columns.items():
        if len(column) < _FEWEST_LEVELS or not _could_be_key(column):
            continue
        if isinstance(column, pl.Series):
            naming = (
                column.count() > len(column) / 2
                and column.drop_nulls().n_unique() >= 0.95 * column.count()
                and not is_prose(column)
            )
        else:
            counter = len(column) >= 100 and float(column.max()) - float(column.min()) == len(column) - 1
            naming = (counter or named_like_id(name)) and len(factorize(column).values) >= (
                1 if counter else 0.95
            ) * len(column)
        found += [name] * bool(naming)
    return found if len(found) < len(columns) else []


def repeated_entity(columns: Columns, dataset: Dataset) -> tuple[str, Coded] | None:
    """The column most like a patient's or customer's id, and its groups. A row without an id is its own group."""
    rows, best = len(dataset.truth), None
    for name, column in list(columns.items())[:_MOST_COLUMNS]:
        if not _could_be_key(column):
            continue
        coded = factorize(column)
        sizes = np.bincount(coded.codes[coded.codes >= 0], minlength=1)
        if len(sizes) < _FEWEST_LEVELS or sizes.sum() < max(1.5 * len(sizes), rows / 2) or sizes.max() > 0.05 * rows:
            continue
        pairs = _pairs_within(coded.codes)
        others = [other for other_name, other in list(columns.items())[:_MOST_COLUMNS] if other_name != name]
        traits = sum(_is_trait(other, pairs, ordered=not isinstance(column, pl.Series)) for other in others)
        alike = named_like_id(name) and (
            traits > 0 or _likeness(dataset, *pairs) > max(0.1, 4 / np.sqrt(len(pairs[0])))
        )
        if (traits >= 2 or alike) and (best is None or (alike, traits, len(sizes)) > best[0]):
            best = (alike, traits, len(sizes)), name, coded
    if best is None:
        return None
    return best[1], factorize(np.where(best[2].codes < 0, len(best[2].values) + np.arange(rows), best[2].codes))


def _pairs_within(codes: Codes) -> tuple[Rows, Rows]:
    """Each repeated level's first row beside each of its other rows, for a bounded sample of the levels."""
    rows = np.flatnonzero((codes >= 0) & (codes % max(len(codes) // (10 * _SAMPLE), 1) == 0))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    first = rows[np.searchsorted(codes[rows], codes[rows])]
    return first[first != rows], rows[first != rows]


def _is_trait(column: Vector, pairs: tuple[Rows, Rows], ordered: bool) -> bool:
    """Whether a column is constant within levels, as a birth year is, and not through being nearly constant."""
    if not len(pairs[0]):
        return False
    own, other = np.split(_codes(take(column, np.concatenate(pairs))), 2)
    firsts, at, level, sizes = np.unique(pairs[0], return_index=True, return_inverse=True, return_counts=True)
    if np.mean(np.bincount(level, own != other) == 0) < 0.95:
        return False
    shares = np.bincount(own[at]) / len(firsts)
    by_chance = np.mean([np.sum(shares**size) for size in sizes[:200] + 1])
    # Bands of a number, such as age groups, and functions of it, such as its square, are constant within it too.
    along = own[np.sort(at)]
    banded = ordered and np.count_nonzero(np.diff(along)) < len(np.unique(along)) <= len(along) / 2
    derived = ordered and len(np.unique(np.sign(np.diff(along)))) == 1
    return bool(by_chance < 0.8 and not banded and not derived)


def _likeness(dataset: Dataset, first: Rows, second: Rows) -> float:
    """How alike the targets of paired rows are: a rank correlation, or for classes agreement beyond chance."""
    truth = dataset.truth
    if dataset.classes:
        chance = np.sum((np.bincount(truth) / len(truth)) ** 2)
        return float((np.mean(truth[first] == truth[second]) - chance) / (1 - chance))
    ranks = _ranks(truth) - 0.5
    return float(np.mean(ranks[first] * ranks[second]) / ranks.var()) if ranks.any() else 0.0


def time_column(columns: Columns, dataset: Dataset) -> tuple[str, Coded, float] | None:
    """The date column along which the target is most like its neighbour, if it is so beyond chance."""
    found, rows = [], len(dataset.truth)
    for name, column in columns.items():
        if isinstance(column, np.ndarray) and column.dtype.kind == "M" and missing(column).mean() <= 0.05:
            coded = factorize(column)
            # Equal dates go in random order, since the order of rows is no evidence.
            order = np.argsort(coded.codes + np.random.default_rng(0).random(rows))
            likeness = _likeness(dataset, order[:-1], order[1:])
            if len(coded.values) >= _FEWEST_LEVELS and likeness > max(0.1, 4 / np.sqrt(rows)):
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


@dataclass(frozen=True)
class Leak:
    columns: list[str]
    alone: float
    without: float


def leaky_columns(columns: Columns, dataset: Dataset) -> Leak | None:
    """Columns that alone all but give the target away, where all the others together come nowhere near."""
    rows = _balanced_sample(dataset)
    truth = dataset.truth[rows]
    if len(columns) < 2 or len(rows) < 50 or (dataset.classes and len(np.unique(truth)) < 2):
        return None
    # For classes, a column per class; for numbers, the rank.
    target = (truth[:, None] == np.unique(truth)).astype(float) if dataset.classes else _ranks(truth)[:, None]
    sample = dict(_likeliest({name: take(column, rows) for name, column in columns.items()}, target))
    guesses = {name: _left_out_means(_bins(column), target) for name, column in sample.items()}
    alone = {name: _skill(target, guess) for name, guess in guesses.items()}
    suspects = [name for name, skill in alone.items() if skill >= _LEAK]
    others = [name for name in guesses if name not in suspects]
    bar = max((alone[name] for name in suspects), default=0) - _LEAK_MARGIN
    # The best other column, or their plain average, often settles it without a forest.
    if (
        not suspects
        or not others
        or max(_skill(target, np.mean([guesses[name] for name in others], axis=0)), *(alone[name] for name in others))
        > bar
    ):
        return None
    without = _skill(target, _forest_predictions(np.column_stack([_codes(sample[name]) for name in others]), target))
    return Leak(suspects, bar + _LEAK_MARGIN, without) if without <= bar else None


def _balanced_sample(dataset: Dataset) -> Rows:
    rng = np.random.default_rng(0)
    if not dataset.classes:
        return rng.choice(len(dataset.truth), min(len(dataset.truth), _SAMPLE), replace=False)
    sizes = np.bincount(dataset.truth)
    largest = [label for label in np.argsort(-sizes)[:10] if sizes[label] >= 10]
    picks = [rng.permutation(np.flatnonzero(dataset.truth == label))[: _SAMPLE // len(largest)] for label in largest]
    return np.concatenate([np.empty(0, int), *picks])


def _likeliest(sample: Columns, target: Floats) -> Iterator[tuple[str, Vector]]:
    """Of a wide table's complete number columns, only those most correlated with the target are worth a look."""
    plain = [
        name for name, c in sample.items() if isinstance(c, np.ndarray) and c.dtype.kind == "f" and np.isfinite(c).all()
    ]
    skipped = set()
    if len(plain) > _MOST_COLUMNS / 4:
        table = np.array([sample[name] for name in plain], float)
        strength = np.abs(table @ (target - target.mean(axis=0))).max(axis=1) / (table.std(axis=1) + 1e-300)
        skipped = {plain[at] for at in np.argsort(-strength)[_MOST_COLUMNS // 4 :]}
    return ((name, column) for name, column in sample.items() if name not in skipped)


def _bins(column: Vector) -> Codes:
    """The leaves that a tree on this one column could have. Missing values get their own."""
    codes = _codes(column)
    count = min(max(len(codes) // 10, 4), 50)
    if isinstance(column, pl.Series) or codes.max() <= count:
        return codes
    return np.where(codes > 0, (_ranks(codes) * count).astype(np.int32) + 1, 0).astype(np.int32)


def _left_out_means(bins: Codes, target: Floats) -> Floats:
    """Each row's prediction from the rows of its bin that lie in the other four fifths of the sample."""
    fold, size = np.arange(len(bins)) % 5, int(bins.max()) + 1

    def others(values: Floats) -> Floats:
        sums = np.bincount(bins * 5 + fold, values, size * 5).reshape(size, 5)
        return np.asarray((sums.sum(axis=1, keepdims=True) - sums)[bins, fold])

    counts = others(np.ones(len(bins)))
    return np.column_stack([(others(column) + 0.01 * column.mean()) / (counts + 0.01) for column in target.T])


def _forest_predictions(table: NDArray[Any], target: Floats) -> Floats:
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(40, min_samples_leaf=3, max_features=0.5, oob_score=True, random_state=0)
    return np.asarray(forest.fit(table, target.squeeze()).oob_prediction_).reshape(target.shape)


def _skill(target: Floats, predicted: Floats) -> float:
    """From 0.5 for chance to 1: the mean ROC AUC of the classes, or R² of the ranks on the same scale."""
    if target.shape[1] == 1:
        return float(1 - np.mean((target - predicted) ** 2) / target.var() / 2) if target.var() else 0.5
    classes = range(target.shape[1]) if target.shape[1] > 2 else [1]
    sums = [sort_scores(target[:, at] > 0, np.ascontiguousarray(predicted[:, at])).sums() for at in classes]
    return float(np.mean([1 - misordered / (positives * negatives) for positives, negatives, misordered, _ in sums]))
