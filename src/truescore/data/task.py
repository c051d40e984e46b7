"""Whether a problem is about classes or about numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.data.arrays import Vector
from truescore.errors import InputError, arg, check_choice

TASKS = ("binary", "multiclass", "regression")
MAX_EVIDENT_CLASSES = 20


def is_fractional(column: Vector) -> bool:
    if isinstance(column, pl.Series) or column.dtype.kind != "f":
        return False
    return bool((column[:100] != np.rint(column[:100])).any() or (column != np.rint(column)).any())


def is_regression(task: str | None, truth: Vector, predicted: Sequence[Vector] = (), scored: bool = False) -> bool:
    if task is not None:
        check_choice("task", task, (*TASKS, "classification"))
        return task == "regression"
    if isinstance(truth, pl.Series) or truth.dtype.kind in "bM" or scored:
        return False
    guesses = [column for column in predicted if isinstance(column, np.ndarray)]
    if len(guesses) < len(predicted):
        return False
    if any(is_fractional(column) for column in guesses):
        # A two-valued truth with fractional predictions is a score in the wrong place, which is refused later.
        low, high = truth.min(), truth.max()
        return bool(low == high or is_fractional(truth) or ((truth != low) & (truth != high)).any())
    if is_fractional(truth):
        return True
    if all(_few_values(column) for column in (truth, *guesses)):
        return False
    return _whole_numbers_are_quantities(truth.astype(float), [column.astype(float) for column in guesses])


def _few_values(column: NDArray[Any]) -> bool:
    spread = float(column.max()) - float(column.min())
    return spread < MAX_EVIDENT_CLASSES or len(np.unique(column)) <= MAX_EVIDENT_CLASSES


def _whole_numbers_are_quantities(truth: NDArray[Any], guesses: Sequence[NDArray[Any]]) -> bool:
    values, counts = np.unique(truth, return_counts=True)
    span = (values[-1] - values[0] + 1) / len(values)
    # Prices rarely repeat; counts and ages thin out towards their largest values.
    scattered = span >= (2 if guesses else 1.1) and np.median(counts) < 5
    thinning = counts[-max(3, len(counts) // 10) :].mean() <= min(5, counts.max() / 5)
    quantities = scattered or thinning
    if guesses:
        wrong = guesses[0] != truth
        # Quantities miss by a little; class numbers hit exactly, or miss by as much as two rows differ.
        near = wrong.any() and np.median(np.abs(guesses[0] - truth)[wrong]) < 0.5 * truth.std()
        if not near and span < 2 and 1 - wrong.mean() > 3 * np.sum((counts / len(truth)) ** 2):
            return False
        quantities = scattered or (wrong.mean() > 0.5 and (near or thinning))
    if quantities:
        return True
    raise InputError(
        f"The truth holds {len(values):,} different whole numbers, which could be classes or quantities. Set "
        f"{arg('task')} to multiclass or regression.",
        argument="task",
    )
