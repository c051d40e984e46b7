"""Predictions: the validated, immutable input of everything else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from truescore.data.arrays import Array, Coded, Codes, Floats, Rows, at_rows, factorize
from truescore.data.kind import BinaryTask, ClassTask, Task
from truescore.data.output import Output, own_copy
from truescore.data.units import Units, find_units
from truescore.errors import InputError


@dataclass(frozen=True)
class Strata:
    # For each stratum: how many units hold it, and the weight of a typical one, ΣT² / ΣT.
    units: Floats
    typical_weight: Floats


@dataclass(frozen=True, eq=False)
class Predictions:
    """The truth, each model's output, and how the rows are weighted and related.

    `weights` are importance weights times counts, all above zero.
    """

    task: Task
    truth: Array
    models: dict[str, Output]
    units: Units
    weights: Floats | None = None
    counts: Floats | None = None
    has_importance: bool = False
    folds: Coded | None = None
    row_ids: Coded | None = None
    # Where each row stood in the input, if any were left out.
    positions: Rows | None = None
    notes: tuple[str, ...] = ()
    # The name of the truth's column, if it has one.
    target: str | None = None
    # Predictions of the user's, in place of the best constant.
    baseline: Output | None = None
    # The model whose predictions those are, if any.
    baseline_model: str | None = None

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def classification(self) -> ClassTask:
        """The task, for code that reads labels, scores or probabilities, and so is only ever given classes."""
        return cast(ClassTask, self.task)

    @property
    def binary(self) -> BinaryTask:
        """Likewise, for code about the positive class."""
        return cast(BinaryTask, self.task)

    @cached_property
    def rows(self) -> int:
        """How many rows of data there are: a count of k is k rows, and repeated predictions of a row are one."""
        if self.units.are_rows:
            return self.units.count
        if self.row_ids is None:
            return len(self) if self.counts is None else int(self.counts.sum())
        ids = self.row_ids.codes
        repeats = np.bincount(ids)[ids]
        counts = 1 if self.counts is None else self.counts
        return round(float(np.sum(counts / repeats)))

    @property
    def by_rows(self) -> "Predictions":
        """The same, as if its rows were independent. All predictions of one row still go together."""
        return self if self.units.are_rows else self._ungrouped

    @cached_property
    def _ungrouped(self) -> "Predictions":
        row_ids = self.row_ids and factorize(self.row_ids.codes)
        return replace(self, units=find_units(len(self), self.counts, None, None, row_ids))

    @property
    def repeats(self) -> float:
        """How many predictions a row has, on average."""
        return len(self) / self.by_rows.units.size

    @property
    def has_plain_rows(self) -> bool:
        """Independent, equally important rows, as exact tests and textbook formulas assume."""
        return self.units.codes is None and not self.has_importance

    @property
    def has_equal_units(self) -> bool:
        """Whether each unit is one row of weight 1."""
        return self.units.codes is None and self.weights is None

    @cached_property
    def total(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def stratum_totals(self) -> Floats:
        codes, size = self.task.strata(self.truth)
        if size == 1:
            return np.array([self.total])
        if size == 2 and self.weights is None:
            # Several times faster than bincount.
            second = np.count_nonzero(codes)
            return np.array([len(self) - second, second], float)
        return np.bincount(codes, self.weights, size).astype(float)

    @cached_property
    def strata(self) -> Strata:
        if self.has_equal_units:
            return Strata(self.stratum_totals, (self.stratum_totals > 0).astype(float))
        return Strata(*self.units.by_code(*self.task.strata(self.truth), self.weights))

    @cached_property
    def typical_unit_weight(self) -> float:
        if self.has_equal_units:
            return 1.0
        totals = self.units.totals(self.weights)
        return float(self.units.per_copy(totals**2).sum() / self.total)

    @cached_property
    def fold_parts(self) -> dict[int, tuple[Rows, "Predictions"]]:
        """Each fold's rows, by its code."""
        if self.folds is None:
            return {}
        plain = replace(self, folds=None, row_ids=None, units=Units(len(self)))
        return {fold: (rows, plain.take(rows)) for fold, rows in rows_by_code(self.folds.codes).items()}

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def input_positions(self, rows: Rows) -> Rows:
        return rows if self.positions is None else self.positions[rows]

    def rows_at(self, positions: Sequence[int]) -> Rows:
        """The predictions of the rows at these positions in the input. Repeated folds have several of each."""
        if not len(positions):
            return np.arange(0)
        own = self.input_positions(np.arange(len(self)))
        for absent in np.setdiff1d(positions, own).tolist():
            raise InputError(
                f"No row was scored at position {absent}. Positions run from 0 to {own.max()}.", row=absent
            )
        return np.concatenate([np.flatnonzero(own == position) for position in positions])

    def detached(self) -> "Predictions":
        """A copy that later changes to the caller's arrays cannot reach."""
        models = {name: output.detached() for name, output in self.models.items()}
        return replace(
            self, truth=own_copy(self.truth), models=models, baseline=self.baseline and self.baseline.detached()
        )

    def take(self, rows: Rows) -> "Predictions":
        return replace(
            self,
            truth=self.truth[rows],
            models={name: output.take(rows) for name, output in self.models.items()},
            units=self.units.take(rows),
            weights=at_rows(self.weights, rows),
            counts=at_rows(self.counts, rows),
            folds=self.folds and Coded(self.folds.codes[rows], self.folds.values),
            row_ids=self.row_ids and Coded(self.row_ids.codes[rows], self.row_ids.values),
            positions=self.input_positions(rows),
            baseline=self.baseline and self.baseline.take(rows),
        )


def rows_by_code(codes: Codes) -> dict[int, Rows]:
    # NumPy sorts 16-bit keys by radix, in one pass.
    keys = codes.astype(np.int16) if codes.max() < 2**15 else codes
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order])) + 1
    return {int(codes[rows[0]]): rows for rows in np.split(order, starts)}
