"""How a leak, an entity or a drift shows in a target of classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from truescore.data import names
from truescore.data.arrays import Codes, Floats, Rows, Vector, count_pairs, missing
from truescore.engine.sorting import sort_scores
from truescore.selection.screening.columns import SAMPLE, Columns, level_codes, may_name_series
from truescore.selection.screening.skill import guess

# The sample has equally many rows of up to this many of the commonest classes, if each has this many.
_MOST_CLASSES = 10
_FEWEST_ROWS = 10
# Along an honest measurement classes mingle where they meet: at ROC AUC 0.995, a tenth as often as by chance.
_MINGLED = 0.1
# A class has a value of its own, such as no spending or no date, if this share of it sits there.
_ONE_VALUE = 0.9


@dataclass(frozen=True, eq=False)
class ClassTarget:
    """A target of class codes, as the checks of a feature table see it. It follows `Target`."""

    truth: Codes
    part = "a label"

    @cached_property
    def table(self) -> Floats:
        """The classes in one-hot form, with a column for each that occurs."""
        return np.asarray(self.truth[:, None] == np.unique(self.truth), float)

    @cached_property
    def as_one_number(self) -> Floats:
        """The target as 1 for rows of the commonest class, and 0 for the others."""
        return np.asarray(self.truth == np.bincount(self.truth).argmax(), float)

    def take(self, rows: Rows) -> Self:
        return replace(self, truth=self.truth[rows])

    def sample(self) -> Rows:
        """Pick random rows in which to look for leaks, up to an equal quota from each of the commonest classes."""
        rng = np.random.default_rng(0)
        sizes = np.bincount(self.truth)
        labels = [label for label in np.argsort(-sizes)[:_MOST_CLASSES] if sizes[label] >= _FEWEST_ROWS]
        picks = [rng.permutation(np.flatnonzero(self.truth == label))[: SAMPLE // len(labels)] for label in labels]
        return np.concatenate([np.empty(0, int), *picks])

    def likeness(self, first: Rows, second: Rows) -> float:
        """Return how often paired rows share a class, scaled so that chance is 0 and always is 1."""
        chance = np.sum((np.bincount(self.truth) / len(self.truth)) ** 2)
        return float((np.mean(self.truth[first] == self.truth[second]) - chance) / (1 - chance))

    def close_guess(self, column: Vector) -> Floats:
        """Predict each row's class shares from one feature column."""
        return guess(column, self.table)

    def skill(self, predicted: Floats) -> float:
        """Return the mean ROC AUC of each class against the rest. The two of a binary target are equal."""
        classes = self.table.shape[1]
        aucs = []
        for label in range(classes) if classes > 2 else [1]:
            ranked = sort_scores(self.table[:, label] > 0, np.ascontiguousarray(predicted[:, label]))
            positives, negatives, misordered, _ = ranked.sums()
            aucs.append(1 - misordered / (positives * negatives))
        return float(np.mean(aucs))

    def skill_in_words(self, skill: float) -> tuple[str, float]:
        """Return the name and the value under which a skill is reported, which is as ROC AUC."""
        return "ROC AUC", skill

    def is_exact(self, column: Vector) -> bool:
        """Say whether a column's values correspond one to one with the classes."""
        codes = level_codes(column)
        return count_pairs(codes, self.truth) == len(np.unique(codes)) == len(np.unique(self.truth))

    def is_plain_copy(self, column: Vector) -> bool:
        """Say whether a column is the class under other names."""
        return self.is_exact(column)

    def is_near_copy(self, column: Vector) -> bool:
        """Return False, since classes cannot be copied with rounding or slight noise."""
        return False

    def is_sorted_by(self, column: Vector) -> bool:
        """Say whether each value of a column has one class and, for numbers, each class fills one range."""
        known = ~missing(column)
        codes, truth = level_codes(column)[known], self.truth[known]
        classes = len(np.unique(truth))
        if classes < 2 or count_pairs(codes, truth) > len(np.unique(codes)):
            return False
        return isinstance(column, pl.Series) or int(np.count_nonzero(np.diff(truth[np.argsort(codes)]))) < classes

    def holds_other_targets(self, column: Vector) -> bool:
        """Return False: any class is the target of many other rows, so a lag cannot be told in this way."""
        return False

    def is_known_beforehand(self, name: str, column: Vector) -> bool:
        """Say whether a column names an entity, such as a store, that is known before the class is."""
        if not may_name_series(name, column) or not names.like_entity(name):
            return False
        # One level for each class is the class by another name, and an id that one class lacks came after it.
        codes = level_codes(column)
        return len(np.unique(codes)) > len(np.unique(self.truth)) and not _is_mostly_one_level(codes)

    def beyond(self, suspects: Columns, honest: Columns, groups: Codes | None) -> list[str]:
        """Return the names of all suspects, since no honest column can excuse one.

        A series that fixes its class leaves no error to remove, whatever else leaks.
        """
        return list(suspects)

    def is_no_measurement(self, column: Vector, others: Columns) -> bool:
        """Say whether a column is too clean to be measured: a class sits on one value, or classes barely mingle."""
        codes = level_codes(column)
        return self._marks_a_class(codes) or self._separates(codes)

    def _marks_a_class(self, codes: Codes) -> bool:
        """Say whether nearly all rows of some class have the same value in a column."""
        by_class = (codes[self.truth == label] for label in np.unique(self.truth))
        return any(np.bincount(class_values).max() >= _ONE_VALUE * len(class_values) for class_values in by_class)

    def _separates(self, codes: Codes) -> bool:
        """Say whether, in a column's order, the class changes far less often than it would by chance."""
        # Equal values go in random order, since the sample is sorted by class.
        order = np.argsort(codes + np.random.default_rng(0).random(len(codes)))
        shares = self.table.mean(axis=0)
        changes = np.count_nonzero(np.diff(self.truth[order])) - (len(shares) - 1)
        return bool(changes <= _MINGLED * len(order) * (1 - shares @ shares))


def _is_mostly_one_level(codes: Codes) -> bool:
    """Say whether one value holds over a third of the rows, and over ten times as many as the next."""
    sizes = np.sort(np.bincount(codes))
    return bool(sizes[-1] > 10 * sizes[-2] and sizes[-1] > len(codes) / 3)
