"""Reading label matrices, and turning scores into labels."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from truescore.data.arrays import Mask, frame_columns, keyed
from truescore.data.labels import Label, meeting_threshold
from truescore.data.matrices import ScoreTable, in_label_order, label_names
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.errors import Input, InputError, arg, at_row, listing, plural
from truescore.tasks.classification.scores import DEFAULT_THRESHOLDS, check_threshold, score_type_of
from truescore.tasks.inputs import Columns, TaskOptions, input_of
from truescore.tasks.multilabel.task import Multilabel


def read_labels(given: Columns, stated: TaskOptions) -> Predictions:
    """Validate the label matrices and the scores, and return them as a multilabel task's predictions."""
    _check_arguments(given, stated)
    assert given.truth_table is not None
    labels = label_names(given.truth_table, stated.labels, [*given.predicted_tables.values(), *given.scores.values()])
    truth = _as_booleans(given.truth_table, labels, "Each column is a label.")
    as_scores = f"Give scores as {arg('y_score')}."
    models = {
        model: Output({"labels": _as_booleans(table, labels, as_scores)})
        for model, table in given.predicted_tables.items()
    }
    notes = list(_notes(truth, labels))
    if stated.threshold is not None and given.scores.keys() & models.keys():
        notes.append("Labels come from the scores at the given threshold, not from the predicted labels.")
    for model, table in given.scores.items():
        models[model] = _scored_output(table, labels, models.get(model), stated)
    return Predictions(Multilabel(tuple(labels)), truth, models, notes=tuple(notes))


def _check_arguments(given: Columns, stated: TaskOptions) -> None:
    """Refuse input that is not a matrix, and arguments that have no effect on a multilabel task."""
    for name in [
        *([] if given.truth_table else [given.truth_name]),
        *(input_of("y_pred", model) for model in given.predicted),
    ]:
        raise name.error(
            f"For a multilabel task, {name} must be a matrix or frame of 0 and 1, with a column for each label."
        )
    for argument, value in {"pos_label": stated.pos_label, "log_target": stated.log_target}.items():
        if value is not None:
            raise InputError(f"{arg(argument)} does not apply to a multilabel task. Leave it out.", argument=argument)
    if not given.scores and (stated.threshold is not None or stated.score_type is not None):
        raise InputError(f"{arg('threshold')} and {arg('score_type')} need {arg('y_score')}.", argument="y_score")


def _as_booleans(table: ScoreTable, labels: Sequence[Label], remedy: str) -> Mask:
    """Return a table of 0 and 1 as booleans in the labels' order, and refuse any other value.

    It is stored column by column, since labels are read one at a time.
    """
    values = in_label_order(table, labels)
    is_set = values == 1
    if np.count_nonzero(values) > np.count_nonzero(is_set):
        row, column = np.argwhere((values != 0) & ~is_set)[0]
        raise table.name.error(
            f"{table.name} must hold only 0 and 1, but has {values[row, column]:g} {at_row(row)}. {remedy}", row
        )
    return np.asfortranarray(is_set)


def _notes(truth: Mask, labels: Sequence[Label]) -> Iterator[str]:
    """Yield notes on the labels that no row has and the rows that have no label, which averages leave out."""
    if absent := [label for label, occurs in zip(labels, np.ravel(truth.any(axis=0)), strict=True) if not occurs]:
        yield (
            f"No row has {listing(absent, 5)}, so macro averages cover only the other "
            f"{plural(len(labels) - len(absent), 'label')}."
        )
    if bare := int(np.count_nonzero(~truth.any(axis=1))):
        rows = plural(bare, "row has", "rows have")
        yield f"{rows} no label. Per-row (samples) averages skip such a row if the model also predicts no label."


def _scored_output(table: ScoreTable, labels: Sequence[Label], given: Output | None, stated: TaskOptions) -> Output:
    """Return a model's output from its scores.

    Its labels are those `given`, unless there are none or a threshold was stated: then they come from the scores, where
    those have a threshold.
    """
    scores = np.asfortranarray(in_label_order(table, labels), float)
    score_type = score_type_of(scores, stated.score_type, table.name)
    threshold = DEFAULT_THRESHOLDS.get(score_type) if stated.threshold is None else stated.threshold
    if threshold is None or (given and stated.threshold is None):
        return Output({**(given.columns if given else {}), "scores": scores}, score_type=score_type)
    called = np.empty(scores.shape, bool, order="F")
    for column, cut in enumerate(_threshold_by_label(threshold, labels, score_type)):
        called[:, column] = meeting_threshold(scores[:, column], cut) >= cut
    shared = float(threshold) if isinstance(threshold, Real) else None
    return Output({"labels": called, "scores": scores}, score_type=score_type, threshold=shared)


def _threshold_by_label(threshold: Any, labels: Sequence[Label], score_type: str) -> list[float]:
    """Return a threshold for each label, from a number, a list, a mapping or a frame.

    None, which stands for a threshold that was not found, becomes infinity and gives the label to no row.
    """
    if (columns := frame_columns(threshold)) and {"class", "threshold"} <= columns.keys():
        threshold = dict(zip(columns["class"], columns["threshold"], strict=True))
    if isinstance(threshold := keyed(threshold), Mapping):
        by_name = ScoreTable(Input("threshold"), np.array([list(threshold.values())], object), list(threshold))
        threshold = in_label_order(by_name, labels)[0]
    cuts = [threshold] * len(labels) if isinstance(threshold, Real | str) else list(threshold)
    if len(cuts) != len(labels):
        raise InputError(
            f"{arg('threshold')} has {len(cuts)} values for {len(labels)} labels. Give a single threshold, or one for "
            "each label.",
            argument="threshold",
        )
    for cut in cuts:
        if cut is not None and cut != np.inf:
            check_threshold(cut, score_type)
    return [np.inf if cut is None else float(cut) for cut in cuts]
