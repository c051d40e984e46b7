"""Reading classes: one list of them for all columns, the positive one, and each model's labels and scores."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Categorical, Codes, Floats, Vector, factorize, is_fractional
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
from truescore.data.matrices import ScoreTable
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.errors import Input, InputError, arg, listing, plural, quote
from truescore.tasks.classification.binary import Binary
from truescore.tasks.classification.multiclass import Multiclass, TwoLabels
from truescore.tasks.classification.one_hot import as_classes
from truescore.tasks.classification.order import grades_of
from truescore.tasks.classification.scores import column_classes
from truescore.tasks.inputs import Columns, TaskOptions, input_of
from truescore.tasks.task import TaskType

# On fewer rows, a class may well be missing from one column by chance.
_ROWS_THAT_SHOW_A_CODING = 5


def _read_predictions(given: Columns, stated: TaskOptions) -> Predictions:
    """Settle the classes and the task, and encode the truth and each model's labels and scores by them."""
    if given.truth_table:
        data = _read_predictions(*as_classes(given, given.truth_table, stated))
        note = (
            "The truth has one 1 in every row, so its columns were read as classes. If a row can have several labels, "
            f"set {arg('task')} to multilabel."
        )
        return replace(data, notes=(note, *data.notes))
    _check_arguments(given, stated)
    coded = factorize(given.truth)
    true_labels = _true_labels(given, coded, stated.task)
    guesses = {model: _predicted_labels(column, true_labels, model) for model, column in given.predicted.items()}
    seen = ordered([*true_labels, *(label for _, model_classes in guesses.values() for label in model_classes)])
    listed = None
    if stated.labels is None:
        for model, guess in guesses.items():
            _check_one_coding((coded, true_labels), guess, input_of("y_pred", model), stated)
    else:
        listed = _given_classes(stated.labels, seen)
    columns = {
        model: column_classes(table.values.shape[1], table.column_names, listed, seen, table.name)
        for model, table in given.scores.items()
        if table.has_columns
    }
    classes = listed or ordered([*seen, *(label for model_classes, _ in columns.values() for label in model_classes)])
    classes = _at_least_two(classes, stated.pos_label)
    check_class_count(len(classes), given.truth_name)
    truth = recode(coded, true_labels, classes)
    task = _choose_task(classes, truth, given, stated)

    labels = {model: recode(column, model_classes, classes) for model, (column, model_classes) in guesses.items()}
    models = {model: Output({"labels": codes}) for model, codes in labels.items()}
    for model, table in given.scores.items():
        model_classes, assumed = columns.get(model, (classes, False))
        output = task.scored_output(
            _in_class_order(table, model_classes, classes), labels.get(model), stated, table.name
        )
        places = {label: index for index, label in enumerate(model_classes)}
        order = tuple(places[label] for label in classes) if table.has_columns else ()
        models[model] = replace(output, order_assumed=assumed, column_order=order)
    notes = [*_spelling_notes(true_labels), *_label_set_notes(seen)]
    if stated.threshold is not None and given.scores.keys() & labels.keys():
        notes.append("Labels come from the scores at the given threshold, not from the predicted labels.")
    return Predictions(task, truth, models, notes=tuple(notes))


def _spelling_notes(labels: list[Label]) -> list[str]:
    """Return a note on labels that differ only in case or padding, which may be a slip or classes such as a and A."""
    spellings: dict[str, list[Label]] = {}
    for label in labels:
        spellings.setdefault(str(label).strip().casefold(), []).append(label)
    alike = [listing(same) for same in spellings.values() if len(same) > 1]
    return [f"{alike[0]} differ only in case or padding, and count as separate classes."] if alike else []


def _label_set_notes(labels: list[Label]) -> list[str]:
    """Return a note if the classes look like combinations of fewer labels, such as a, b and a|b."""
    words = [label for label in labels if isinstance(label, str)]
    for separator in "|;,+":
        members = [frozenset(part.strip(" []'\"") for part in word.split(separator)) for word in words]
        joined = [word for word, parts in zip(words, members, strict=True) if len(parts - {""}) > 1]
        # Sets vary in size, unlike pairs such as "Paris, France".
        if joined and len(set(map(len, members))) > 1 and len(frozenset().union(*members)) < len(words):
            return [
                f"Labels such as {quote(joined[0])} look like sets, but each combination is scored as one class. For "
                "multilabel metrics, give a column of 0 and 1 for each label."
            ]
    return []


def _check_arguments(given: Columns, stated: TaskOptions) -> None:
    """Refuse options that are for regression, or for scores where there are none."""
    if stated.log_target:
        raise InputError(
            f"{arg('log_target')} is for regression. Leave it out, or set {arg('task')} to regression.",
            argument="log_target",
        )
    if not given.scores and (stated.threshold is not None or stated.score_type is not None):
        raise InputError(
            f"{arg('threshold')} and {arg('score_type')} apply to scores, and none were given. Add {arg('y_score')}.",
            argument="y_score",
        )


def _true_labels(given: Columns, coded: Categorical, task: str | None) -> list[Label]:
    """Return the truth's distinct labels, and refuse fractions, or a single class to fit on."""
    name = given.truth_name
    if is_fractional(coded.values) and given.is_for_fitting:
        raise name.error(
            f"{name} holds fractions, which are not classes. Use a regressor, or set {arg('task')} to regression."
        )
    labels = labels_of(coded, name)
    if is_fractional(coded.values) and task not in (Binary.name, Multiclass.name):
        raise name.error(
            f"{name} holds fractions, not classes. For regression, give the predictions as {arg('y_pred')}."
        )
    if len(labels) < 2 and given.is_for_fitting:
        raise name.error(
            f"{name} holds only the class {quote(labels[0])}, so there is nothing to learn. Check the column."
        )
    return labels


def _at_least_two(classes: list[Label], pos_label: Any) -> list[Label]:
    """Add a second class if only one occurs: `pos_label` if that is new, or else the first one's usual partner."""
    if len(classes) > 1:
        return classes
    if pos_label is not None and find_label(classes, pos_label) is None:
        return ordered([*classes, as_class(classes, pos_label)])
    return ordered([*classes, partner(classes[0])])


def _choose_task(classes: list[Label], truth: Codes, given: Columns, stated: TaskOptions) -> Binary | Multiclass:
    """Return the binary or multiclass task that suits the classes, with the positive class where one is settled."""
    single = [table for table in given.scores.values() if not table.has_columns]
    if len(classes) > 2 or stated.task == Multiclass.name:
        _check_suits_several(classes, single, stated)
        return Multiclass(tuple(classes), grades_of(classes, given.categories, stated.labels, bool(given.scores)))
    names = [str(table.column_names[0]) for table in single if table.column_names]
    positive = choose_positive(classes, stated.pos_label, names)
    if positive is not None:
        return Binary(tuple(classes), positive)
    if given.is_for_fitting:
        second_is_rarer = np.count_nonzero(truth) <= len(truth) / 2
        return Binary(tuple(classes), int(second_is_rarer))
    if given.scores:
        raise InputError(
            f"It is not evident which of {listing(classes)} is the positive class. Set {arg('pos_label')}.",
            argument="pos_label",
        )
    return TwoLabels(tuple(classes), Binary.grades)


def _check_suits_several(classes: list[Label], single: list[ScoreTable], stated: TaskOptions) -> None:
    """Refuse what suits only two classes: a single score column, a binary task, or a positive class."""
    if single:
        name = single[0].name
        state = "is one column"
    elif stated.task == Binary.name:
        name = Input("task")
        state = "is binary"
    elif stated.pos_label is not None:
        name = Input("pos_label")
        state = "is set"
    else:
        return
    raise name.error(
        f"{name} {state}, which suits two classes, but the data has {len(classes)}: {listing(classes)}. Fix any stray "
        "label. For a multiclass task, give no positive class, and give scores as one column per class."
    )


def _in_class_order(table: ScoreTable, scored_classes: list[Label], classes: list[Label]) -> Floats:
    """Return the scores with a column for each of `classes` in order, and refuse a class that has none."""
    if set(scored_classes) != set(classes):
        raise table.name.error(
            f"{table.name} has no column for class {listing(set(classes) - set(scored_classes))}. Add it."
        )
    return (
        table.values
        if scored_classes == classes
        else table.values[:, [scored_classes.index(label) for label in classes]]
    )


def _predicted_labels(column: Vector, true_labels: list[Label], model: str) -> tuple[Categorical, list[Label]]:
    """Encode a model's predictions and list their labels. Refuse fractions, and labels that all miss the truth's."""
    name = input_of("y_pred", model)
    if is_fractional(column) and not any(isinstance(label, float) for label in true_labels):
        raise name.error(
            f"{name} holds fractions, but the truth has {plural(len(true_labels), 'class', 'classes')}. Give "
            f"probabilities or scores as {arg('y_score')}, or set {arg('task')} to regression."
        )
    coded = factorize(column)
    labels = labels_of(coded, name, like=true_labels)
    words = isinstance(column, pl.Series) or isinstance(true_labels[0], str)
    if words and len(true_labels) > 1 and not set(labels) & set(true_labels):
        raise name.error(
            f"{name} holds {listing(labels, 5)}, but the truth holds {listing(true_labels, 5)}: no label is in both. "
            "Spell the classes the same way in each."
        )
    return coded, labels


def _check_one_coding(
    truth: tuple[Categorical, list[Label]], guess: tuple[Categorical, list[Label]], name: Input, stated: TaskOptions
) -> None:
    """Refuse predictions that write the classes another way, which would otherwise count as mistakes."""
    true_labels = set(truth[1])
    predicted = set(guess[1])
    unpredicted = ordered(true_labels - predicted)
    untrue = ordered(predicted - true_labels)
    if pair := lookalikes(unpredicted, untrue):
        raise name.error(
            f"{name} has {quote(pair[1])} where the truth has {quote(pair[0])}. Spell the classes the same way in each."
        )
    if stated.task == Multiclass.name or not untrue or len(true_labels) != len(predicted) or len(true_labels) < 2:
        return
    shifted = len(untrue) == 1 and all(isinstance(label, int) for label in true_labels | predicted)
    shifted = shifted and len(set(np.subtract(ordered(true_labels), ordered(predicted)))) == 1
    rows = [
        np.count_nonzero(column.codes == labels.index(odd[0]))
        for (column, labels), odd in ((truth, unpredicted), (guess, untrue))
    ]
    if (len(true_labels) == 2 or shifted) and (stated.is_sample or min(rows) >= _ROWS_THAT_SHOW_A_CODING):
        raise name.error(
            f"{name} holds {listing(ordered(predicted), 5)}, but the truth holds {listing(truth[1], 5)}, so they seem "
            "to code the classes differently. Recode one of the two columns, or if these are different classes, set "
            f"{arg('task')} to multiclass."
        )


def _given_classes(labels: Any, seen: list[Label]) -> list[Label]:
    """Return the user's `labels` as classes, and refuse a list that repeats one or leaves out one that occurs."""
    given = [as_class(seen, label) for label in labels]
    if len(set(given)) < len(given):
        raise InputError(f"{arg('labels')} names a class twice: {listing(given)}. Name each once.", argument="labels")
    if left_out := [label for label in seen if label not in given]:
        raise InputError(
            f"The data has class {listing(left_out)}, which {arg('labels')} leaves out. Name every class.",
            argument="labels",
        )
    return given


CLASSIFICATION = TaskType(
    names=("classification", Binary.name, Multiclass.name),
    claims=lambda given, stated: True,
    read=_read_predictions,
    truth_holds="classes",
    estimator_type="classifier",
)
