"""Reading a one-hot truth, which has a column for each class and one 1 in every row."""

from dataclasses import replace

import numpy as np
import polars as pl

from truescore.data.arrays import Array, Vector, vector
from truescore.data.matrices import ScoreTable, in_label_order, label_names
from truescore.errors import arg
from truescore.tasks.classification.order import ColumnClasses
from truescore.tasks.inputs import Columns, TaskOptions


def is_one_hot(values: Array) -> bool:
    """Say whether every row of a matrix has exactly one 1, and 0 elsewhere."""
    # Most other matrices show it in their first rows.
    return all(
        ((part == 1).sum(axis=1) == 1).all() and np.count_nonzero(part) == len(part) for part in (values[:100], values)
    )


def as_classes(given: Columns, truth: ScoreTable, stated: TaskOptions) -> tuple[Columns, TaskOptions]:
    """Turn a one-hot truth and one-hot predictions into columns of labels, with scores in the same class order.

    The options that are returned name the classes.
    """
    classes = label_names(truth, stated.labels, [*given.predicted_tables.values(), *given.scores.values()])

    def decoded(table: ScoreTable) -> Vector:
        values = in_label_order(table, classes)
        if not is_one_hot(values):
            raise table.name.error(
                f"{table.name} does not have exactly one 1 in every row, as one-hot classes do. Give scores as "
                f"{arg('y_score')}. Where a row can have any number of labels, set {arg('task')} to multilabel."
            )
        return vector(pl.Series(classes, strict=False).gather(values.argmax(axis=1)), table.name)

    def in_order(table: ScoreTable) -> ScoreTable:
        return (
            ScoreTable(table.name, in_label_order(table, classes).astype(float), classes)
            if table.has_columns
            else table
        )

    predicted = {**given.predicted, **{model: decoded(table) for model, table in given.predicted_tables.items()}}
    scores = {model: in_order(table) for model, table in given.scores.items()}
    labels = ColumnClasses(classes, () if stated.labels is None else classes)
    return Columns(given.truth_name, decoded(truth), predicted, scores, given.models), replace(stated, labels=labels)
