"""Columns that give the target away."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from truescore.checks import names
from truescore.checks.columns import Columns, as_numbers, level_codes
from truescore.checks.lags import is_lag
from truescore.checks.series import is_calendar, names_series
from truescore.checks.skill import (
    balanced_sample,
    close_guess,
    error,
    fitted,
    forest_predictions,
    guess,
    level_means,
    likeliest,
    skill,
    target_table,
)
from truescore.data.arrays import Coded, Codes, Floats, Rows, Vector, missing, take
from truescore.selection.dataset import Dataset

# With fewer rows, or no other column to measure against, only a plain copy shows.
_FEWEST_ROWS, _FEWEST_ROWS_FOR_A_COPY = 50, 20
# A suspect reaches this skill alone, and the other columns together stay this far behind.
_LEAK, _LEAK_MARGIN = 0.97, 0.125
# Honest measurements seldom leave less of the variance of a numeric target's ranks than this.
_TOO_CLOSE = 0.02
# In the target's own units and as close as this, a column is a copy with noise, however good the others are.
_NEAR_COPY = 0.005
# Where another column explains this share of what a suspect leaves, both are causes of the target.
_COMPLEMENTS = 0.2
# Along an honest measurement classes mingle where they meet: at ROC AUC 0.995, a tenth as often as by chance.
_MINGLED = 0.1
# A class has a value of its own, such as no spending or no date, if this share of it sits there.
_ONE_VALUE = 0.9
# With fewer distinct targets, an honest column may be in exactly their order.
_FEWEST_ORDERED = 10
# Beside a lag or a series' name, a leak is what removes at least this share of their error.
_ADDS = 0.5
# Each suspect costs a look at the table's order. A table with more is one of near-copies, and the best speak for it.
_MOST_SUSPECTS = 30


@dataclass(frozen=True)
class Leak:
    """A copy is the target in another form. It leaks whatever the others' skill, which is then not measured."""

    columns: list[str]
    alone: float = 1.0
    without: float = np.nan
    is_copy: bool = False


@dataclass(frozen=True, eq=False)
class _Sample:
    columns: Columns
    rows: Rows
    truth: Floats
    target: Floats
    has_classes: bool


def leaky_columns(columns: Columns, dataset: Dataset, entity: tuple[str, Coded] | None = None) -> Leak | None:
    """Columns that alone all but give the target away, for no honest reason that the table shows."""
    rows = balanced_sample(dataset)
    if len(rows) < _FEWEST_ROWS_FOR_A_COPY or len(np.unique(dataset.truth[rows])) < 2:
        return None
    target = target_table(dataset, rows)
    sampled = dict(likeliest({name: take(column, rows) for name, column in columns.items()}, target))
    sample = _Sample(sampled, rows, dataset.truth[rows], target, bool(dataset.classes))
    if len(columns) < 2 or len(rows) < _FEWEST_ROWS:
        copies = [name for name, column in sampled.items() if _is_plain_copy(column, sample)]
        return Leak(copies, is_copy=True) if copies else None
    guesses = {name: guess(column, target) for name, column in sampled.items()}
    alone = {name: skill(target, predicted) for name, predicted in guesses.items()}
    strong = sorted((name for name in alone if alone[name] >= _LEAK), key=lambda name: -alone[name])
    others = {name: predicted for name, predicted in guesses.items() if name not in strong}
    exact = [name for name in strong if _is_exact(sampled[name], sample)]
    near = [name for name in strong if _is_near_copy(sampled[name], sample)]
    if not exact and not near and (not strong or _comes_close(others, target, alone[strong[0]])):
        return None

    judged = list(dict.fromkeys([*exact, *near, *strong]))[:_MOST_SUSPECTS]
    honest = [name for name in judged if _is_known_beforehand(name, sample, columns, dataset, entity)]
    unexplained = [name for name in sampled if name in judged and name not in honest]
    suspects = _adding(unexplained, honest, sample, dataset)
    if copies := [name for name in unexplained if name in exact or (name in near and name in suspects)]:
        return Leak(copies, is_copy=True)
    if not any(_looks_like_outcome(name, sample, list(others)) for name in suspects):
        return None
    best = max(alone[name] for name in suspects)
    if _comes_close(others, target, best):
        return None
    table = np.column_stack([level_codes(sampled[name]) for name in others])
    without = skill(target, forest_predictions(table, target))
    return Leak(suspects, best, without) if without <= best - _LEAK_MARGIN else None


def _comes_close(others: dict[str, Floats], target: Floats, best: float) -> bool:
    """The best other column, or their plain average, often settles it without a forest."""
    if not others:
        return True
    guesses = [*others.values(), np.mean(list(others.values()), axis=0)]
    return any(skill(target, predicted) > best - _LEAK_MARGIN for predicted in guesses)


def _is_exact(column: Vector, sample: _Sample) -> bool:
    """Whether a column has one value for each of the target's, and for numbers in the same or the opposite order."""
    known = np.ones(len(column), bool) if sample.has_classes else ~missing(column)
    codes, truth = level_codes(column)[known], level_codes(sample.truth[known])
    if sample.has_classes:
        pairs = len(np.unique(codes.astype(np.int64) * (truth.max() + 1) + truth))
        return pairs == len(np.unique(codes)) == len(np.unique(truth))
    if isinstance(column, pl.Series) or truth.max() < _FEWEST_ORDERED:
        return False
    return bool((codes == truth).all() or (codes == truth.max() + 1 - truth).all())


def _is_plain_copy(column: Vector, sample: _Sample) -> bool:
    if sample.has_classes:
        return _is_exact(column, sample)
    values = as_numbers(column)
    return values is not None and np.array_equal(values, sample.truth)


def _is_near_copy(column: Vector, sample: _Sample) -> bool:
    if sample.has_classes or as_numbers(column) is None:
        return False
    is_rounded = level_codes(column).max() >= _FEWEST_ORDERED and _is_coarser_target(column, sample)
    if not is_rounded and not _in_targets_units(column, sample):
        return False
    return error(sample.target, close_guess(column, sample.target)) <= _NEAR_COPY


def _is_known_beforehand(
    name: str, sample: _Sample, columns: Columns, dataset: Dataset, entity: tuple[str, Coded] | None
) -> bool:
    column = sample.columns[name]
    if entity and name == entity[0]:
        return True
    if not sample.has_classes and is_calendar(name, column) and not _in_targets_units(column, sample):
        return True
    return names_series(name, column, sample.truth, sample.has_classes) or is_lag(name, columns, dataset)


def _adding(suspects: list[str], honest: list[str], sample: _Sample, dataset: Dataset) -> list[str]:
    """The suspects that do not merely stand in for an honest column, as a store's floor area does for its name."""
    if sample.has_classes:
        # A series that fixes its class leaves no error to remove, whatever else leaks.
        return suspects
    target = sample.target
    known = [close_guess(sample.columns[name], target) for name in honest]
    series = [level_codes(sample.columns[name]) for name in honest]
    if dataset.groups is not None:
        groups = dataset.groups.codes[sample.rows]
        series.append(groups)
        means = level_means(groups, target)
        # The means of very small groups are their rows' own targets.
        if len(groups) >= 2 * len(np.unique(groups)) and _LEAK <= skill(target, means) < 1 - 1e-9:
            known.append(means)
    if not known:
        return suspects
    left = error(target, fitted(known, target))
    return [
        name
        for name in suspects
        if error(target, fitted([*known, close_guess(sample.columns[name], target)], target)) < (1 - _ADDS) * left
        or names.like_outcome(name)
        or (_is_coarser_target(sample.columns[name], sample) and _varies_within_each(sample.columns[name], series))
    ]


def _varies_within_each(column: Vector, series: list[Codes]) -> bool:
    """A rounded target follows a series up and down, and a trait of that series does not."""
    codes = level_codes(column).astype(np.int64)
    return all(len(np.unique(codes * (other.max() + 1) + other)) > len(np.unique(other)) for other in series)


def _looks_like_outcome(name: str, sample: _Sample, others: list[str]) -> bool:
    """Whether a strong column is more than a good measurement, which would leave errors of the ordinary kind."""
    column, target = sample.columns[name], sample.target
    if isinstance(column, pl.Series) or names.like_outcome(name) or names.like_band(name):
        return True
    if _in_targets_units(column, sample):
        return True
    if sample.has_classes:
        return _marks_a_class(column, sample) or _separates(column, sample)
    predicted = close_guess(column, target)
    if _is_coarser_target(column, sample):
        return True
    if error(target, predicted) > _TOO_CLOSE:
        return False
    left = target - predicted
    return not any(error(left, guess(sample.columns[other], left)) < 1 - _COMPLEMENTS for other in others)


def _in_targets_units(column: Vector, sample: _Sample) -> bool:
    """Whether a column is the target plus noise: it neither shifts nor stretches it, to a tenth of its spread."""
    values = as_numbers(column)
    if values is None or np.isfinite(values).mean() < 0.5:
        return False
    known = np.isfinite(values)
    truth, gaps = sample.truth[known].astype(float), values[known] - sample.truth[known]
    systematic = fitted([truth[:, None]], gaps[:, None])
    return bool(np.abs(systematic).mean() <= 0.1 * truth.std())


def _is_coarser_target(column: Vector, sample: _Sample) -> bool:
    """Whether a column never turns back as the target rises, as a rounded, capped or banded target does not."""
    known = ~missing(column)
    steps = np.diff(level_codes(column)[known][np.argsort(sample.truth[known])])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _marks_a_class(column: Vector, sample: _Sample) -> bool:
    codes = level_codes(column)
    by_class = (codes[sample.truth == label] for label in np.unique(sample.truth))
    return any(np.bincount(own).max() >= _ONE_VALUE * len(own) for own in by_class)


def _separates(column: Vector, sample: _Sample) -> bool:
    # Equal values go in random order, since the sample is sorted by class.
    order = np.argsort(level_codes(column) + np.random.default_rng(0).random(len(column)))
    shares = sample.target.mean(axis=0)
    changes = np.count_nonzero(np.diff(sample.truth[order])) - (len(shares) - 1)
    return bool(changes <= _MINGLED * len(order) * (1 - shares @ shares))
