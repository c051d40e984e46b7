"""From the arguments of `evaluate` to Predictions: every check and inference, once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import (
    Coded,
    Floats,
    Vector,
    check_distinct,
    check_finite,
    check_indexes,
    check_rows,
    complete,
    factorize,
    frame_columns,
    number_table,
    numbers,
)
from truescore.data.labels import (
    Label,
    as_class,
    check_class_count,
    choose_positive,
    find_label,
    labels_of,
    lookalikes,
    ordered,
    partner,
    recode,
)
from truescore.data.predictions import BASELINE, LONE_MODEL, Output, Predictions
from truescore.data.rows import describe_rows
from truescore.data.scores import column_classes, scored_output
from truescore.data.task import is_fractional, is_regression
from truescore.data.units import Units
from truescore.errors import Input, InputError, arg, check_choice, listing, plural, quote

UNDO_LOG: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
}
_TRUTH = Input("y_true")
# On fewer rows, a class may well be missing from one column by chance.
_ROWS_THAT_SHOW_A_CODING = 5


@dataclass(frozen=True)
class _Scores:
    name: Input
    table: Floats
    columns: list[Any] | None


def assemble(
    y_true: Any,
    y_pred: Any = None,
    y_score: Any = None,
    *,
    task: str | None = None,
    pos_label: Any = None,
    labels: Any = None,
    threshold: float | None = None,
    score_type: str | None = None,
    log_target: str | None = None,
    **row_inputs: Any,
) -> Predictions:
    """`row_inputs` are those of `describe_rows`."""
    order, preds, scores = _by_model(y_pred, y_score)
    pred_names = {model: _title("y_pred", model) for model in preds}
    score_names = {model: _title("y_score", model) for model in scores}
    check_indexes(
        {_TRUTH: y_true}
        | {Input(name): given for name, given in row_inputs.items()}
        | {pred_names[model]: data for model, data in preds.items()}
        | {score_names[model]: data for model, data in scores.items()}
    )
    truth = complete(y_true, _TRUTH)
    predicted = {model: complete(data, pred_names[model]) for model, data in preds.items()}
    scored = {model: _Scores(name, *number_table(scores[model], name)) for model, name in score_names.items()}
    check_rows(
        {_TRUTH: len(truth)}
        | {pred_names[model]: len(column) for model, column in predicted.items()}
        | {score.name: len(score.table) for score in scored.values()}
    )
    about_classes = {"y_score": y_score, "pos_label": pos_label, "labels": labels, "threshold": threshold}
    for_classes = [arg(name) for name, value in about_classes.items() if value is not None]
    if is_regression(task or ("regression" if log_target else None), truth, [*predicted.values()], bool(for_classes)):
        if for_classes:
            raise InputError(
                f"{for_classes[0]} is for classes. For regression, give the predictions as {arg('y_pred')}.",
                argument="y_pred",
            )
        data = _regression(truth, predicted, log_target)
    elif log_target:
        raise InputError(
            f"{arg('log_target')} is for regression. Leave it out, or set {arg('task')} to regression.",
            argument="log_target",
        )
    else:
        data = _classification(truth, predicted, scored, task, pos_label, labels, threshold, score_type)
    in_order = {model: data.models[model] for model in order if model in data.models}
    return describe_rows(replace(data, models=in_order), **row_inputs)


def _title(argument: str, model: str) -> Input:
    return Input(argument, model=None if model == LONE_MODEL else model)


def _by_model(y_pred: Any, y_score: Any) -> tuple[list[str], dict[str, Any], dict[str, Any]]:
    """The models in order, their labels and their scores. None in a mapping only holds a model's place."""
    if len(columns := frame_columns(y_pred) or {}) > 1:
        y_pred = columns
    mappings = [given for given in (y_pred, y_score) if isinstance(given, Mapping)]
    for mapping in mappings:
        check_distinct(mapping, "models")
    names = list(dict.fromkeys(str(key) for mapping in mappings for key in mapping))
    if BASELINE in names:
        raise InputError(f'The name "{BASELINE}" is kept for the best constant prediction. Rename that model.')

    def named(given: Any) -> dict[str, Any]:
        if given is None or isinstance(given, Mapping):
            return {str(key): value for key, value in (given or {}).items() if value is not None}
        if len(names) > 1:
            raise InputError(
                f"With several models, give both {arg('y_pred')} and {arg('y_score')} as {{model name: values}}.",
                argument="y_pred",
            )
        return {names[0] if names else LONE_MODEL: given}

    preds, scores = named(y_pred), named(y_score)
    if not preds and not scores:
        raise InputError(
            f"There is nothing to score. Give predicted labels or numbers as {arg('y_pred')}, or {arg('y_score')}.",
            argument="y_pred",
        )
    return names or [LONE_MODEL], preds, scores


def _regression(truth: Vector, predicted: dict[str, Vector], log_target: str | None) -> Predictions:
    def on_scale(column: Vector, name: Input) -> Floats:
        values = numbers(column, name)
        if log_target is not None:
            check_choice("log_target", log_target, UNDO_LOG)
            with np.errstate(over="ignore"):
                values = UNDO_LOG[log_target](values)
            check_finite(values, name)
        if max(values.max(), -values.min()) > 1e150:
            raise InputError(f"{name} has values beyond 1e150, whose squares overflow. Rescale them.")
        return values

    models = {model: Output(values=on_scale(column, _title("y_pred", model))) for model, column in predicted.items()}
    notes = (f"Scored on the original scale, with {log_target} undone on truth and predictions.",) if log_target else ()
    return Predictions("regression", on_scale(truth, _TRUTH), models, Units(len(truth)), notes=notes)


def _classification(
    truth: Vector,
    predicted: dict[str, Vector],
    scored: dict[str, _Scores],
    task: str | None,
    pos_label: Any,
    labels: Any,
    threshold: float | None,
    score_type: str | None,
) -> Predictions:
    coded = factorize(truth)
    true_labels = labels_of(coded, _TRUTH)
    if is_fractional(coded.values) and task not in ("binary", "multiclass"):
        raise InputError(
            f"{_TRUTH} holds fractions, not classes. For regression, give the predictions as {arg('y_pred')}.",
            argument="y_pred",
        )
    guesses = {model: _predicted_labels(column, true_labels, model) for model, column in predicted.items()}
    if labels is None:
        for model, guess in guesses.items():
            _check_one_coding((coded, true_labels), guess, _title("y_pred", model), task)
    seen = ordered([*true_labels, *(label for _, own in guesses.values() for label in own)])
    given = None if labels is None else _given_classes(labels, seen)
    columns = {
        model: column_classes(score.table.shape[1], score.columns, given, seen, score.name)
        for model, score in scored.items()
        if score.table.ndim == 2
    }
    classes = given or ordered([*seen, *(label for own, _ in columns.values() for label in own)])
    if len(classes) == 1:
        absent = pos_label is not None and find_label(classes, pos_label) is None
        classes = ordered([*classes, as_class(classes, pos_label) if absent else partner(classes[0])])
    check_class_count(len(classes), _TRUTH)
    binary = len(classes) == 2 and task != "multiclass"
    single = [score for score in scored.values() if score.table.ndim == 1]
    if not binary and (single or task == "binary" or pos_label is not None):
        cause = (
            f"{single[0].name} is one column"
            if single
            else f"{arg('pos_label')} is set"
            if task is None
            else f"{arg('task')} is binary"
        )
        raise InputError(
            f"{cause}, which suits two classes, but the data has {len(classes)}: {listing(classes)}. "
            "Mend any stray label, or treat it as multiclass, with one probability column per class."
        )
    names = [str(score.columns[0]) for score in single if score.columns]
    positive = choose_positive(classes, pos_label, names) if binary else None
    if binary and scored and positive is None:
        raise InputError(
            f"It is not evident which of {listing(classes)} is the positive class. Set {arg('pos_label')}.",
            argument="pos_label",
        )
    if not scored and (threshold is not None or score_type is not None):
        raise InputError(
            f"{arg('threshold')} and {arg('score_type')} apply to scores, and none were given. Add {arg('y_score')}.",
            argument="threshold",
        )

    models = {model: Output(labels=recode(column, own, classes)) for model, (column, own) in guesses.items()}
    for model, score in scored.items():
        own, assumed = columns.get(model, (classes, False))
        if set(own) != set(classes):
            raise InputError(f"{score.name} has no column for class {listing(set(classes) - set(own))}. Add it.")
        table = score.table if own == classes else score.table[:, [own.index(label) for label in classes]]
        own_labels = models[model].labels if model in models else None
        output = scored_output(table, own_labels, positive, score_type, threshold, score.name)
        models[model] = replace(output, order_assumed=assumed)
    overruled = threshold is not None and set(scored) & set(predicted)
    notes = ("Labels come from the scores at the given threshold, not from the predicted labels.",) if overruled else ()
    codes = recode(coded, true_labels, classes)
    kind = "binary" if binary else "multiclass"
    return Predictions(kind, codes, models, Units(len(codes)), tuple(classes), positive, notes=notes)


def _predicted_labels(column: Vector, true_labels: list[Label], model: str) -> tuple[Coded, list[Label]]:
    name = _title("y_pred", model)
    if is_fractional(column) and not any(isinstance(label, float) for label in true_labels):
        raise InputError(
            f"{name} holds fractions, but the truth has {plural(len(true_labels), 'class', 'classes')}. Give "
            f"probabilities or scores as {arg('y_score')}, or set {arg('task')} to regression.",
            argument="y_score",
        )
    coded = factorize(column)
    own = labels_of(coded, name, like=true_labels)
    words = isinstance(column, pl.Series) or isinstance(true_labels[0], str)
    if words and len(true_labels) > 1 and not set(own) & set(true_labels):
        raise InputError(
            f"{name} holds {listing(own, 5)}, but the truth holds {listing(true_labels, 5)}: no label is in both. "
            "Spell the classes the same way in each."
        )
    return coded, own


def _check_one_coding(
    truth: tuple[Coded, list[Label]], guess: tuple[Coded, list[Label]], name: Input, task: str | None
) -> None:
    """Refuse predictions that write the classes another way, which would otherwise count as mistakes."""
    true_labels, predicted = set(truth[1]), set(guess[1])
    unpredicted, untrue = ordered(true_labels - predicted), ordered(predicted - true_labels)
    if pair := lookalikes(unpredicted, untrue):
        raise InputError(
            f"{name} has {quote(pair[1])} where the truth has {quote(pair[0])}. Spell the classes the same way in each."
        )
    if task == "multiclass" or not untrue or len(true_labels) != len(predicted) or len(true_labels) < 2:
        return
    shifted = len(untrue) == 1 and all(isinstance(label, int) for label in true_labels | predicted)
    shifted = shifted and len(set(np.subtract(ordered(true_labels), ordered(predicted)))) == 1
    rows = [
        np.count_nonzero(column.codes == own.index(odd[0]))
        for (column, own), odd in ((truth, unpredicted), (guess, untrue))
    ]
    if (len(true_labels) == 2 or shifted) and min(rows) >= _ROWS_THAT_SHOW_A_CODING:
        raise InputError(
            f"{name} holds {listing(ordered(predicted), 5)}, but the truth holds {listing(truth[1], 5)}, so they seem "
            f"to code the classes differently. Recode one, or if these are different classes, set {arg('task')} to "
            "multiclass.",
            argument="task",
        )


def _given_classes(labels: Any, seen: list[Label]) -> list[Label]:
    given = [as_class(seen, label) for label in labels]
    if len(set(given)) < len(given):
        raise InputError(f"{arg('labels')} names a class twice: {listing(given)}. Name each once.", argument="labels")
    if left_out := [label for label in seen if label not in given]:
        raise InputError(
            f"The data has class {listing(left_out)}, which {arg('labels')} leaves out. Name every class.",
            argument="labels",
        )
    return given
