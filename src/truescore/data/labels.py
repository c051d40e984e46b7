"""Class labels: one list of classes for all columns, and which class is the positive one."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from truescore.data.arrays import Categorical, Codes, Floats
from truescore.errors import Input, InputError, arg, listing, no_such, quote

Label: TypeAlias = str | int | float | bool
MAX_CLASSES = 10_000
# Up to this many whole numbers are classes, unless something shows otherwise.
MAX_EVIDENT_CLASSES = 20

_EVIDENT_PAIRS = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("negative", "positive")]
_EVIDENT_PAIRS += [("n", "y"), ("neg", "pos")]
# "score_1" may well be the first model's score, so a numbered class needs a word that means probability.
_BEFORE_NUMBER = r"(?:y[_.])?(?:p|prob|proba|probability|\.pred|class|prediction_score)"
_SCORE_WORD = r"(?:y[_.])?(?:p|prob|proba|probability|\.?pred|score|prediction_score)"


def plain(value: Any) -> Label:
    """Convert a label to a plain Python value, with 1.0 as 1."""
    if isinstance(value, np.datetime64):
        return str(value)
    if isinstance(value, np.float32 | np.float16) and not value.is_integer():
        # The float32 nearest to 0.1 is the label 0.1.
        return float(str(value))
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float) else str(value)


def spelling(label: object) -> str:
    """Return a label or name as text without its letter case, outer spaces and a trailing ".0"."""
    return re.sub(r"^([+-]?\d+)\.0*$", r"\1", str(label).strip().casefold())


def find_label(classes: Sequence[Label], given: Any) -> int | None:
    """Return the position of the class that is meant, however it is typed, or None unless just one fits."""
    label = plain(given)
    if label in classes:
        return classes.index(label)
    as_number = {"true": "1", "false": "0"}
    wanted = as_number.get(spelling(label), spelling(label))
    matches = [
        index for index, known in enumerate(classes) if as_number.get(spelling(known), spelling(known)) == wanted
    ]
    if not matches and (number := _as_number(label)) is not None:
        # A number has no spelling of its own, so 1 is "01". Two texts that differ are two labels.
        one_is_text = [isinstance(known, str) != isinstance(label, str) for known in classes]
        matches = [index for index, known in enumerate(classes) if one_is_text[index] and _as_number(known) == number]
    return matches[0] if len(matches) == 1 else None


def _as_number(label: Label) -> Decimal | None:
    if not re.fullmatch(r"[+-]?\d+\.?\d*", spelling(label)):
        return None
    return Decimal(spelling(label))


def lookalikes(true_labels: Iterable[Label], predicted: Iterable[Label]) -> tuple[Label, Label] | None:
    """Return a true and a predicted label that differ only in case, spaces, padding or rounding, if there are any."""

    def essence(label: Label) -> object:
        if isinstance(label, float):
            return float(f"{label:.6g}")
        number = _as_number(label)
        return spelling(label) if number is None else number

    known = {essence(label): label for label in true_labels}
    return next(((known[essence(label)], label) for label in predicted if essence(label) in known), None)


def check_class_count(count: int, name: Input) -> None:
    if count > MAX_CLASSES:
        raise name.error(
            f"{name} has {count:,} distinct values, and at most {MAX_CLASSES:,} classes are supported. If the values "
            f"are quantities, set {arg('task')} to regression."
        )


def labels_of(column: Categorical, name: Input, like: Sequence[Label] = ()) -> list[Label]:
    """Return a column's distinct labels. If only they or those of `like` are text, "1" and 1 are the same label."""
    check_class_count(len(column.values), name)
    labels = [plain(value) for value in column.values]
    if like and isinstance(labels[0], str) != isinstance(like[0], str):
        return [as_class(like, label) for label in labels]
    return labels


def as_class(classes: Sequence[Label], given: Any) -> Label:
    """Return the class that is meant, or else a new label of the same type as the others."""
    position = find_label(classes, given)
    if position is not None:
        return classes[position]
    label = plain(given)
    if isinstance(classes[0], str):
        return str(label)
    return int(spelling(label)) if re.fullmatch(r"[+-]?\d+", spelling(label)) else label


def ordered(labels: Iterable[Label]) -> list[Label]:
    """Return the distinct labels in sorted order, with numbers before text."""
    return sorted(dict.fromkeys(labels), key=lambda label: (isinstance(label, str), label))


def recode(column: Categorical, labels: Sequence[Label], classes: Sequence[Label]) -> Codes:
    """Return each row's position in `classes`, given the `labels` that the column's codes stand for."""
    position = {label: index for index, label in enumerate(classes)}
    mapping = [position[label] for label in labels]
    return column.codes if mapping == list(range(len(labels))) else np.array(mapping, np.int32)[column.codes]


def evident_positive(classes: Sequence[Label]) -> int | None:
    """Return the position of the positive class in a pair such as no and yes, and None for other classes."""
    spelled = [spelling(label) for label in classes]
    pair = next((pair for pair in _EVIDENT_PAIRS if sorted(spelled) == sorted(pair)), None)
    return spelled.index(pair[1]) if pair else None


def partner(label: Label) -> Label:
    """Return a label for the other class of a binary problem in which only this one occurs."""
    if isinstance(label, bool):
        return not label
    for pair in _EVIDENT_PAIRS:
        if spelling(label) in pair:
            return as_class([label], pair[1 - pair.index(spelling(label))])
    return f"not {label}"


def class_named_by(column: str, classes: Sequence[Label]) -> int | None:
    """Return the position of the class that a score column is named after, as in "Yes", "p_yes" or "p1", or None."""
    if column.strip() in ("0", "1"):
        # pandas gives these names to columns that have none.
        return None
    matches = []
    for index, label in enumerate(classes):
        word = re.escape(spelling(label))
        if re.fullmatch(r"[+-]?\d+", spelling(label)):
            pattern = rf"(?:{_BEFORE_NUMBER}[ _.]?)?{word}"
        else:
            pattern = rf"{word}|{_SCORE_WORD}[ _.(]{word}\)?|{word}[ _.]{_SCORE_WORD}"
        if re.fullmatch(pattern, spelling(column)):
            matches.append(index)
    return matches[0] if len(matches) == 1 else None


def choose_positive(classes: Sequence[Label], pos_label: Any, score_names: Iterable[str]) -> int | None:
    """Return the positive class's position by `pos_label`, the score columns' names or an evident pair, or None."""
    named = {index: name for name in score_names if (index := class_named_by(name, classes)) is not None}
    if pos_label is None and len(named) > 1:
        raise InputError(
            f"The score columns {listing(named.values())} are named after different classes. "
            "Give each model's score for the same class."
        )
    if pos_label is None:
        return next(iter(named), evident_positive(classes))
    positive = find_label(classes, pos_label)
    if positive is None:
        raise InputError(
            f"{arg('pos_label')} must be one of the classes. {no_such('class', plain(pos_label), classes)}",
            argument="pos_label",
        )
    if 1 - positive in named:
        raise InputError(
            f"{arg('pos_label')} is {quote(classes[positive])}, but the score column {quote(named[1 - positive])} is "
            f"named after the other class. Give the score for {quote(classes[positive])}, or leave {arg('pos_label')} "
            "out.",
            argument="pos_label",
        )
    return positive


def labels_at(scores: Floats, threshold: float | Floats, positive: int) -> Codes:
    """Return class codes, 0 or 1: the `positive` one where the score is at or above the threshold."""
    is_second = scores >= threshold if positive == 1 else scores < threshold
    return is_second.astype(np.int32)


def meeting_threshold(scores: Floats, threshold: float) -> Floats:
    """Raise to the threshold the scores that are its float32 or float16 form, such as the 0.7 just under 0.7."""
    # A float16 beyond 1 is too coarse to be told from a number that was meant.
    for narrow in (np.float32, np.float16) if abs(threshold) <= 1 else (np.float32,):
        with np.errstate(over="ignore"):
            nearest = narrow(threshold)
        if float(nearest) < threshold == float(str(nearest)):
            scores = np.where(scores == float(nearest), threshold, scores)
    return scores
