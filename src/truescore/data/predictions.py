"""Predictions: the validated, immutable input of everything else."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Coded, Codes, Floats, Rows
from truescore.data.labels import Label
from truescore.data.units import Units

Reads: TypeAlias = Literal["labels", "scores", "probabilities", "values"]
BASELINE = "baseline"
LONE_MODEL = "model"


@dataclass(frozen=True, eq=False)
class Output:
    """What one model said about each row.

    Scores and probabilities are one column, for the positive class, in a binary task, else one column per class.
    """

    labels: Codes | None = None
    scores: Floats | None = None
    probabilities: Floats | None = None
    values: Floats | None = None
    threshold: float | None = None
    score_type: str | None = None
    # The score columns came without names, so their order is an assumption.
    order_assumed: bool = False

    def has(self, reads: Reads) -> bool:
        return getattr(self, reads) is not None

    def take(self, rows: Rows) -> "Output":
        scores = _take(self.scores, rows)
        probabilities = scores if self.probabilities is self.scores else _take(self.probabilities, rows)
        labels, values = _take(self.labels, rows), _take(self.values, rows)
        return replace(self, labels=labels, scores=scores, probabilities=probabilities, values=values)

    def copy(self) -> "Output":
        scores, values = (None if array is None else array.copy() for array in (self.scores, self.values))
        probabilities = scores if self.probabilities is self.scores else self.probabilities
        return replace(self, scores=scores, probabilities=probabilities, values=values)


@dataclass(frozen=True, eq=False)
class Predictions:
    """The truth, each model's output, and how the rows are weighted and related.

    For classes, `truth` holds positions in `classes`. `weights` are importance weights times counts, all above zero.
    """

    task: str
    truth: NDArray[Any]
    models: dict[str, Output]
    units: Units
    classes: tuple[Label, ...] = ()
    positive: int | None = None
    weights: Floats | None = None
    counts: Floats | None = None
    has_importance: bool = False
    folds: Coded | None = None
    row_ids: Coded | None = None
    # Where each row stood in the input, if any were left out.
    positions: Rows | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def rows(self) -> int:
        """How many rows of data there are: a count of k is k rows, and repeated predictions of a row are one."""
        if self.units.kind == "rows":
            return self.units.count
        if self.row_ids is None:
            return len(self) if self.counts is None else int(self.counts.sum())
        ids = self.row_ids.codes
        repeats = np.bincount(ids)[ids]
        return round(float(np.sum((1 if self.counts is None else self.counts) / repeats)))

    @cached_property
    def total(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def class_totals(self) -> Floats:
        if self.weights is None and len(self.classes) == 2:
            second = np.count_nonzero(self.truth)
            return np.array([len(self) - second, second], float)
        return np.bincount(self.truth, self.weights, len(self.classes)).astype(float)

    @cached_property
    def class_units(self) -> tuple[Floats, Floats]:
        """For each class: how many units hold it, and the weight of a typical one, ΣT² / ΣT."""
        if self.weights is None and self.units.codes is None:
            return self.class_totals, (self.class_totals > 0).astype(float)
        return self.units.by_class(self.truth, len(self.classes), self.weights)

    @cached_property
    def fold_parts(self) -> dict[int, tuple[Rows, "Predictions"]]:
        """Each fold's rows, by its code."""
        by_fold = {} if self.folds is None else rows_by_code(self.folds.codes)
        plain = replace(self, folds=None, row_ids=None, units=Units(len(self)))
        return {fold: (rows, plain.take(rows)) for fold, rows in by_fold.items()}

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def detached(self) -> "Predictions":
        """A copy that later changes to the caller's arrays cannot reach."""
        truth = self.truth.copy() if self.task == "regression" else self.truth
        return replace(self, truth=truth, models={name: output.copy() for name, output in self.models.items()})

    def take(self, rows: Rows) -> "Predictions":
        return replace(
            self,
            truth=self.truth[rows],
            models={name: output.take(rows) for name, output in self.models.items()},
            units=self.units.take(rows),
            weights=_take(self.weights, rows),
            counts=_take(self.counts, rows),
            folds=self.folds and Coded(self.folds.codes[rows], self.folds.values),
            row_ids=self.row_ids and Coded(self.row_ids.codes[rows], self.row_ids.values),
            positions=rows if self.positions is None else self.positions[rows],
        )


def rows_by_code(codes: Codes) -> dict[int, Rows]:
    # NumPy sorts 16-bit keys by radix, in one pass.
    order = np.argsort(codes.astype(np.int16) if codes.max() < 2**15 else codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order])) + 1
    return {int(codes[rows[0]]): rows for rows in np.split(order, starts)}


def _take(array: NDArray[Any] | None, rows: Rows) -> NDArray[Any] | None:
    if array is not None and array.strides[0] == 0:
        return np.broadcast_to(array[0], (len(rows), *array.shape[1:]))
    return None if array is None else array[rows]
