"""Reading a matrix of quantities, and telling it from one of labels."""

from collections.abc import Sequence

import numpy as np

from truescore.data.arrays import Floats, is_fractional
from truescore.data.labels import MAX_EVIDENT_CLASSES, Label
from truescore.data.matrices import ScoreTable, in_label_order, label_names
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.errors import InputError, arg
from truescore.tasks.inputs import Columns, TaskOptions, input_of
from truescore.tasks.multioutput.task import MultiOutput
from truescore.tasks.regression.scale import on_scale


def holds_quantities(truth_table: ScoreTable, columns: Columns, options: TaskOptions) -> bool:
    """Say whether a matrix of truth holds quantities. Whole numbers are refused, since they may be classes."""
    if options.task or options.log_target:
        return True
    truth = truth_table.values
    if columns.scores or ((truth == 0) | (truth == 1)).all():
        return False
    matrices = (truth, *(table.values for table in columns.predicted_tables.values()))
    if any(is_fractional(matrix.ravel()) for matrix in matrices):
        return True
    # Predictions that are whole numbers too could be lists of labels, however many values there are.
    if columns.is_for_fitting and len(np.unique(truth)) > MAX_EVIDENT_CLASSES:
        return True
    raise InputError(
        f"{columns.truth_name} has several columns of whole numbers. If they are quantities, set {arg('task')} to "
        "multioutput. If they are labels, the columns must hold only 0 and 1. If they are classes, score each column "
        "separately.",
        argument="task",
    )


def read_targets(columns: Columns, options: TaskOptions) -> Predictions:
    _check_arguments(columns, options)
    assert columns.truth_table is not None
    targets = label_names(columns.truth_table, options.labels, columns.predicted_tables.values())
    log = options.log_target
    models = {
        model: Output({"values": _quantities(table, targets, log)}) for model, table in columns.predicted_tables.items()
    }
    notes = (f"Scored on the original scale, after undoing {log} on the truth and the predictions.",) if log else ()
    # The JSON names a target by text or by its position.
    names = tuple(target if type(target) is int else str(target) for target in targets)
    return Predictions(MultiOutput(names), _quantities(columns.truth_table, targets, log), models, notes=notes)


def _check_arguments(columns: Columns, options: TaskOptions) -> None:
    """Refuse single columns, and the arguments that are for classes."""
    single = [] if columns.truth_table else [columns.truth_name]
    for name in [*single, *(input_of("y_pred", model) for model in columns.predicted)]:
        raise name.error(f"For several targets, {name} must be a matrix or frame with a column for each.")
    for_classes = {"y_score": columns.scores or None, "pos_label": options.pos_label, "threshold": options.threshold}
    for argument, value in (for_classes | {"score_type": options.score_type}).items():
        if value is not None:
            raise InputError(
                f"{arg(argument)} is for classes, but the targets are quantities. Give predictions as {arg('y_pred')}.",
                argument=argument,
            )


def _quantities(table: ScoreTable, targets: Sequence[Label], log: str | None) -> Floats:
    """Return the matrix in the targets' order, with any logarithm undone."""
    by_target = [on_scale(column, table.name, log) for column in in_label_order(table, targets).T]
    return np.array(by_target).T
