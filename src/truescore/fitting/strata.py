"""What a splitter balances: classes, or bands of a number. The kind of task chooses."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from truescore.data.arrays import Array, Codes, Rows

_MOST_BANDS = 10


class Stratification(Protocol):
    @property
    def description(self) -> str: ...

    @property
    def is_default(self) -> bool:
        """Whether to stratify where the kind of split is left open."""

    def of_rows(self, target: Array, folds: int) -> Rows: ...

    def of_groups(self, target: Array, groups: Codes, folds: int) -> Rows: ...

    def fewer_folds(self, target: Array, usual: int) -> tuple[int, str] | None:
        """As many as the target affords, and why, where that is under the usual number."""


@dataclass(frozen=True)
class ByClass:
    description = "stratified by class"
    is_default = True

    def of_rows(self, target: Array, folds: int) -> Rows:
        return target

    def of_groups(self, target: Array, groups: Codes, folds: int) -> Rows:
        """Each group's rarest class."""
        rarity = np.argsort(np.argsort(-np.bincount(target), kind="stable"))
        rarest = np.zeros(groups.max() + 1, np.int64)
        np.maximum.at(rarest, groups, rarity[target])
        return rarest

    def fewer_folds(self, target: Array, usual: int) -> tuple[int, str] | None:
        sizes = np.unique(target, return_counts=True)[1]
        if len(sizes) == 2 and 2 <= sizes.min() < usual:
            return int(sizes.min()), f"the rarer class has only {sizes.min()} rows"
        return None


@dataclass(frozen=True)
class ByQuantile:
    description = "stratified by the target's quantiles"
    is_default = False

    def of_rows(self, target: Array, folds: int) -> Rows:
        """Equally large bands, each with two rows or more for every fold."""
        bands = min(max(len(target) // (2 * folds), 1), _MOST_BANDS)
        return np.argsort(np.argsort(target, kind="stable")) * bands // len(target)

    def of_groups(self, target: Array, groups: Codes, folds: int) -> Rows:
        return self.of_rows(np.bincount(groups, target) / np.bincount(groups), folds)

    def fewer_folds(self, target: Array, usual: int) -> None:
        return None
