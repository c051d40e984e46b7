"""How a leak, an entity or a drift shows in a target of numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from truescore.data import names
from truescore.data.arrays import Codes, Floats, Rows, Vector, count_pairs, distinct, missing
from truescore.selection.screening.columns import SAMPLE, Columns, as_numbers, level_codes, shares_below
from truescore.selection.screening.skill import LEAKING_SKILL, error, fitted, guess, in_targets_units, level_means
from truescore.tasks.regression.series import is_calendar, names_series

# Honest measurements seldom leave less of the variance of the target's ranks than this.
_TOO_CLOSE = 0.02
# In the target's own units and as close as this, a column is a copy with noise, however good the others are.
_NEAR_COPY = 0.005
# Where another column explains this share of what a suspect leaves, both are causes of the target.
_COMPLEMENTS = 0.2
# With fewer distinct targets, an honest column may be in exactly their order.
_FEWEST_ORDERED = 10
# Beside a lag or a series' name, a leak is what removes at least this share of their error.
_ADDS = 0.5
_PERCENTILES = 100


@dataclass(frozen=True, eq=False)
class NumberTarget:
    """A target of numbers, as the checks of a feature table see it. It follows `Target`."""

    truth: Floats
    part = "a target"

    @cached_property
    def table(self) -> Floats:
        """The target's ranks, scaled from 0 to 1, as a table of one column."""
        return shares_below(self.truth)[:, None]

    @cached_property
    def as_one_number(self) -> Floats:
        """Each row's rank in the target, from 0 to 1. It is approximate for a large table."""
        if len(self.truth) <= SAMPLE:
            return self.table[:, 0]
        # Against a sample's percentiles, ranks need no sort of the whole column.
        known = np.sort(self.truth[:: len(self.truth) // _PERCENTILES])
        return np.searchsorted(known, self.truth) / len(known)

    def take(self, rows: Rows) -> Self:
        return replace(self, truth=self.truth[rows])

    def sample(self) -> Rows:
        """Pick up to a few thousand random rows in which to look for leaks, the same ones each time."""
        return np.random.default_rng(0).choice(len(self.truth), min(len(self.truth), SAMPLE), replace=False)

    def likeness(self, first: Rows, second: Rows) -> float:
        """Return the rank correlation between the targets of paired rows."""
        ranks = self.table[:, 0] - 0.5
        return float(np.mean(ranks[first] * ranks[second]) / ranks.var()) if ranks.any() else 0.0

    def close_guess(self, column: Vector) -> Floats:
        """Predict the target's ranks from one column, by bins or by a line through its ranks if that fits better.

        Bins alone would blur a very close fit.
        """
        binned = guess(column, self.table)
        values = as_numbers(column)
        if values is None or not (known := np.isfinite(values)).any():
            return binned
        lined = binned.copy()
        lined[known] = fitted([shares_below(values[known])[:, None]], self.table[known])
        return min(binned, lined, key=lambda predicted: error(self.table, predicted))

    def skill(self, predicted: Floats) -> float:
        """Return the R² of predicted ranks on the scale of ROC AUC, from 0.5 for chance to 1 for perfect."""
        return 1 - error(self.table, predicted) / 2 if self.table.var() else 0.5

    def skill_in_words(self, skill: float) -> tuple[str, float]:
        """Return the name and the value under which a skill is reported, which is as R² on ranks."""
        return "R² on ranks", 2 * skill - 1

    def is_plain_copy(self, column: Vector) -> bool:
        """Say whether a column equals the target in every row."""
        values = as_numbers(column)
        return values is not None and np.array_equal(values, self.truth)

    def is_exact(self, column: Vector) -> bool:
        """Say whether a numeric column ranks the rows exactly as the target does, or exactly in reverse."""
        known = ~missing(column)
        codes, truth = level_codes(column)[known], level_codes(self.truth[known])
        if isinstance(column, pl.Series) or truth.max() < _FEWEST_ORDERED:
            return False
        return bool((codes == truth).all() or (codes == truth.max() + 1 - truth).all())

    def is_near_copy(self, column: Vector) -> bool:
        """Say whether a column is the target but for rounding or slight noise."""
        if as_numbers(column) is None:
            return False
        is_rounded = level_codes(column).max() >= _FEWEST_ORDERED and self._is_monotonic_in(column)
        if not is_rounded and not in_targets_units(column, self.truth):
            return False
        return error(self.table, self.close_guess(column)) <= _NEAR_COPY

    def _is_monotonic_in(self, column: Vector) -> bool:
        """Say whether a column never turns back as the target rises, like a rounded, capped or banded copy."""
        known = ~missing(column)
        return _is_monotonic(level_codes(column)[known][np.argsort(self.truth[known])])

    def is_sorted_by(self, column: Vector) -> bool:
        """Say whether each value of a column has one target, and sorting by the column sorts the target."""
        known = ~missing(column)
        codes, truth = level_codes(column)[known], level_codes(self.truth[known])
        if len(distinct(truth)) < 2 or count_pairs(codes, truth) > len(distinct(codes)):
            return False
        return _is_monotonic(truth[np.argsort(codes)])

    def holds_other_targets(self, column: Vector) -> bool:
        """Say whether a column's values are other rows' targets far more often than by chance, as a lag's are."""
        values = as_numbers(column)
        if values is None:
            return False
        differs = np.isfinite(values) & ~np.isclose(values, self.truth, rtol=1e-9, atol=0)
        if differs.mean() < 0.5:
            return False
        targets, supply = np.unique(self.truth[differs], return_counts=True)
        column_values, demand = np.unique(values[differs], return_counts=True)
        if len(targets) < 2:
            return False

        def unmatched(wanted: Floats, slack: float) -> float:
            nearest = np.searchsorted(targets, wanted - slack).clip(max=len(targets) - 1)
            matched = np.minimum(supply[nearest], demand)[np.abs(targets[nearest] - wanted) <= slack]
            return float(1 - matched.sum() / demand.sum())

        # Rounded values match by chance, and as often when moved along by one step of their grid.
        step = np.diff(targets).min()
        return unmatched(column_values, step / 4) < unmatched(column_values + step, step / 4) / 2

    def is_known_beforehand(self, name: str, column: Vector) -> bool:
        """Say whether a column tells when a row was observed, or which series it belongs to."""
        if is_calendar(name, column) and not in_targets_units(column, self.truth):
            return True
        return names_series(name, column, self.truth)

    def beyond(self, suspects: Columns, honest: Columns, groups: Codes | None) -> list[str]:
        """Return the names of the suspects that the honest columns and the groups do not account for.

        Such a suspect removes over half of the error that those leave, is named like an outcome, or is the target
        rounded.
        """
        known = [self.close_guess(column) for column in honest.values()]
        series = [level_codes(column) for column in honest.values()]
        if groups is not None:
            series.append(groups)
            means = level_means(groups, self.table)
            # The means of very small groups are their rows' own targets.
            if len(groups) >= 2 * len(distinct(groups)) and LEAKING_SKILL <= self.skill(means) < 1 - 1e-9:
                known.append(means)
        if not known:
            return list(suspects)

        def error_left(*guesses: Floats) -> float:
            return error(self.table, fitted([*known, *guesses], self.table))

        def is_rounded_target(column: Vector) -> bool:
            """Say whether a column follows the target up and down within series, as a trait of a series does not."""
            varies = (count_pairs(level_codes(column), codes) > len(distinct(codes)) for codes in series)
            return self._is_monotonic_in(column) and all(varies)

        most_left = (1 - _ADDS) * error_left()
        return [
            name
            for name, column in suspects.items()
            if error_left(self.close_guess(column)) < most_left or names.like_outcome(name) or is_rounded_target(column)
        ]

    def is_no_measurement(self, column: Vector, others: Columns) -> bool:
        """Say whether a column is too clean to be measured.

        It is if it is monotonic in the target, or predicts it very closely and leaves an error that none of the
        `others` explains.
        """
        if self._is_monotonic_in(column):
            return True
        predicted = self.close_guess(column)
        if error(self.table, predicted) > _TOO_CLOSE:
            return False
        left = self.table - predicted
        return not any(error(left, guess(other, left)) < 1 - _COMPLEMENTS for other in others.values())


def _is_monotonic(codes: Codes) -> bool:
    steps = np.diff(codes)
    return bool((steps >= 0).all() or (steps <= 0).all())
