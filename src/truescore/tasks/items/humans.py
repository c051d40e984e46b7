"""Human labels of some samples: reading them beside the judge's scores, and averaging them by item."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Floats, Mask, Rows, check_indexes, check_rows, frame_columns, missing, numbers, vector
from truescore.errors import Input
from truescore.io.items.samples import humans_of_models
from truescore.io.items.tables import labels_in_digits
from truescore.tasks.inputs import input_of


def human_inputs(human: Any) -> dict[Input, Any]:
    """Return each column that the argument `human` gives, under its name for messages."""
    if isinstance(human, Mapping):
        return {input_of("human", str(model)): column for model, column in human.items()}
    return {Input("human"): human}


def human_scores(human: Any, names: Sequence[str], is_long: bool, models: Rows, rows: Rows, size: int) -> Floats:
    """Return each sample's human score, or NaN. The samples belong to `models`, and lie in `rows` of `size` rows."""
    columns = frame_columns(human)
    if columns is not None and len(columns) > 1:
        human = columns
    check_indexes(human_inputs(human))
    if is_long and not isinstance(human, Mapping):
        return optional_scores(human, Input("human"), size)[rows]
    scores = np.full(len(rows), np.nan)
    for name, column in humans_of_models(human, names).items():
        is_of_model = models == names.index(name)
        scores[is_of_model] = optional_scores(column, input_of("human", name), size)[rows[is_of_model]]
    return scores


def optional_scores(column: Any, name: Input, size: int) -> Floats:
    """Return a column as floats, with NaN where it is empty. Words such as PASS and FAIL are 1 and 0."""
    values = vector(column, name)
    check_rows({Input("score"): size, name: len(values)})
    if isinstance(values, pl.Series):
        values = labels_in_digits(values)
    is_empty = missing(values)
    # Empty cells are filled for the check, so that an error gives the right position.
    if isinstance(values, pl.Series):
        filled = numbers(values.fill_null("0"), name)
    else:
        filled = numbers(np.where(is_empty, 0, values) if values.dtype.kind == "f" else values, name)
    return np.where(is_empty, np.nan, filled)


def labelled_means(values: Floats, is_labelled: Mask, cells: Rows, size: int) -> Floats:
    """Return each cell's mean of `values` over its labelled samples, or NaN if none is labelled."""
    counts = np.bincount(cells[is_labelled], minlength=size)
    sums = np.bincount(cells[is_labelled], values[is_labelled], minlength=size)
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
