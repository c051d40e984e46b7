"""Scores: which class each column belongs to, and whether they are probabilities."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from truescore.data.arrays import Codes, Floats
from truescore.data.labels import Label, as_class, find_label
from truescore.data.output import Output
from truescore.data.rounding import LEAST_SLACK, rounding_slack
from truescore.errors import Input, InputError, arg, at_row, check_choice, listing, plural, quote

SCORE_TYPES = ("probability", "logit", "margin", "rank")
DEFAULT_THRESHOLDS = {"probability": 0.5, "logit": 0.0, "margin": 0.0}
# Arithmetic on float32 scores can pass 0 by about this share of the largest.
_ROUNDING = 1e-6
# Sums of rounded probabilities can pass 0 or 1 by about this much.
_OVERSHOOT = 1e-4


def classes_of_columns(names: Sequence[Any], seen: Sequence[Label]) -> list[Label] | None:
    """Return each column's class if the names are the classes, with or without a common prefix, and else None."""
    first = str(names[0])
    for cut in (cut for cut in range(len(first) + 1) if all(str(name).startswith(first[:cut]) for name in names)):
        classes = [as_class(seen, str(name)[cut:] if cut else name) for name in names]
        if set(seen) <= set(classes) and len(set(classes)) == len(classes):
            return classes
    return None


def column_classes(
    width: int, names: Sequence[Any] | None, given: Sequence[Label] | None, seen: Sequence[Label], name: Input
) -> tuple[list[Label], bool]:
    """Return the class of each score column, and whether that is only assumed from their order."""
    by_name = None if names is None else classes_of_columns(names, seen)
    if by_name is not None:
        return by_name, False
    if given is not None:
        if len(given) != width:
            raise name.error(
                f"{name} has {width} columns but {arg('labels')} names {len(given)} classes. They must agree."
            )
        return list(given), False
    if names is not None and list(names) != list(range(width)):
        absent = [label for label in seen if find_label([str(column) for column in names], label) is None]
        raise name.error(
            f"{name} has no column for class {listing(absent)}: its columns are {listing(names)}. Name each column "
            f"after its class, or give the columns' classes in order as {arg('labels')}."
        )
    if len(seen) == width:
        return list(seen), True
    if {0, width - 1} <= set(seen) <= set(range(width)):
        return list(range(width)), True
    raise name.error(
        f"{name} has {width} columns but the data has {plural(len(seen), 'class', 'classes')}: {listing(seen)}. Give "
        f"the columns' classes in order as {arg('labels')}."
    )


def score_type_of(scores: Floats, given: str | None, name: Input) -> str:
    """Return the `given` score type once it is checked, or else infer probability, margin or rank from the range."""
    low, high = scores.min(), scores.max()
    rounding = _ROUNDING * max(high, -low)
    in_range = low >= -_OVERSHOOT * max(high, -low) and high <= 1 + _OVERSHOOT
    if given is None:
        if in_range:
            return "probability"
        has_both_signs = low < -rounding and high > rounding
        return "margin" if has_both_signs else "rank"
    check_choice("score_type", given, SCORE_TYPES)
    if given == "probability" and not in_range:
        raise name.error(
            f"{name} runs from {low:g} to {high:g}, but probabilities lie between 0 and 1. Divide percentages by 100, "
            f"or set {arg('score_type')} to logit, margin or rank."
        )
    return given


def check_not_confidence(scores: Floats, labels: Codes, name: Input) -> None:
    """Refuse scores that look like the predicted class's probability: none is under 0.5, and no cut gives labels."""
    if scores.min() < 0.5 or labels.min() == labels.max():
        return
    first, second = scores[labels == 0], scores[labels == 1]
    if first.max() > second.min() and second.max() > first.min():
        raise name.error(
            f"{name} is 0.5 or more in every row, whichever class was predicted, so it looks like the confidence in "
            "the predicted class. Give the positive class's probability: 1 minus the confidence where the other class "
            f"was predicted. If the column already holds that probability, set {arg('score_type')} to probability."
        )


def check_threshold(threshold: Any, score_type: str) -> None:
    """Refuse a threshold that is no number, or that looks like a percentage beside probabilities."""
    if not isinstance(threshold, Real) or np.isnan(float(threshold)):
        raise InputError(f"{arg('threshold')} must be a number, but is {quote(threshold)}.", argument="threshold")
    if score_type == "probability" and float(threshold) > 2:
        raise InputError(
            f"{arg('threshold')} is {threshold}, but the scores are probabilities. Give a threshold between 0 and 1.",
            argument="threshold",
        )


def check_has_labels(output: Output) -> None:
    """Refuse an output whose scores only rank, and so give no predicted labels."""
    if "labels" not in output:
        raise InputError(
            f"These scores only rank the rows, so there are no predicted labels to judge. Give a {arg('threshold')}.",
            argument="threshold",
        )


def check_sums(probabilities: Floats, name: Input) -> None:
    """Refuse rows of probabilities that miss a sum of 1 by more than their rounding explains."""
    sums = np.einsum("ij->i", probabilities)
    off = np.abs(sums - 1) > LEAST_SLACK
    if off.any() and (off := np.abs(sums - 1) > rounding_slack(probabilities)).any():
        row = int(off.argmax())
        raise name.error(
            f"The probabilities in {name} do not sum to 1 in {plural(off.sum(), 'row')}: the first, {at_row(row)}, "
            f"sums to {sums[row]:.4g}. Add the missing class's column, or set {arg('score_type')} to logit or rank.",
            row,
        )
