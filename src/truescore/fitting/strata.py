"""What a splitter balances: classes, or bands of a number. The kind of task chooses."""

from typing import Protocol

import numpy as np

from truescore.data.arrays import Array, Codes, Rows


class Stratification(Protocol):
    @property
    def description(self) -> str: ...

    @property
    def is_default(self) -> bool:
        """Whether to stratify where the kind of split is left open."""

    def of_rows(self, target: Array, folds: int) -> Rows: ...

    def of_groups(self, target: Array, groups: Codes, folds: int) -> Rows: ...

    def dealt(self, target: Array, folds: int, state: np.random.RandomState) -> Rows | None:
        """Each row's fold, where strata alone would not balance them."""

    def fewer_folds(self, target: Array, usual: int) -> tuple[int, str] | None:
        """As many as the target affords, and why, where that is under the usual number."""
