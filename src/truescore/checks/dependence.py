"""Identifiers, and rows that are not independent: of one entity, close in time, or copied."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.checks.columns import MOST_COLUMNS, SAMPLE, Columns, level_codes, shares_below
from truescore.data.arrays import Coded, Codes, Rows, Vector, factorize, missing, take
from truescore.data.features import is_prose, named_like_id
from truescore.data.task import is_fractional
from truescore.selection.dataset import Dataset

_FEWEST_LEVELS = 20


def _could_be_key(column: Vector) -> bool:
    if isinstance(column, pl.Series):
        return True
    return column.dtype.kind in "iuf" and not any(is_fractional(part[~missing(part)]) for part in (column[:50], column))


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
    for name, column in list(columns.items())[:MOST_COLUMNS]:
        if not _could_be_key(column):
            continue
        coded = factorize(column)
        sizes = np.bincount(coded.codes[coded.codes >= 0], minlength=1)
        if len(sizes) < _FEWEST_LEVELS or sizes.sum() < max(1.5 * len(sizes), rows / 2) or sizes.max() > 0.05 * rows:
            continue
        pairs = _pairs_within(coded.codes)
        others = [other for other_name, other in list(columns.items())[:MOST_COLUMNS] if other_name != name]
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
    rows = np.flatnonzero((codes >= 0) & (codes % max(len(codes) // (10 * SAMPLE), 1) == 0))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    first = rows[np.searchsorted(codes[rows], codes[rows])]
    return first[first != rows], rows[first != rows]


def _is_trait(column: Vector, pairs: tuple[Rows, Rows], ordered: bool) -> bool:
    """Whether a column is constant within levels, as a birth year is, and not through being nearly constant."""
    if not len(pairs[0]):
        return False
    own, other = np.split(level_codes(take(column, np.concatenate(pairs))), 2)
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
    ranks = shares_below(truth) - 0.5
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
