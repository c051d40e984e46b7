"""Scores: which class each column belongs to, and whether they are probabilities."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from truescore.data.arrays import Codes, Floats, check_finite
from truescore.data.labels import Label, as_class, find_label
from truescore.data.predictions import Output
from truescore.errors import Input, InputError, arg, at_row, check_choice, listing, plural, quote

SCORE_TYPES = ("probability", "logit", "margin", "rank")
DEFAULT_THRESHOLDS = {"probability": 0.5, "logit": 0.0, "margin": 0.0}
# Arithmetic on float32 probabilities can pass 0 or 1 by about this much.
_ROUNDING = 1e-6


def softmax(logits: Any, axis: int = -1) -> Floats:
    """Probabilities from logits. Large logits do not overflow.

    >>> softmax([1001, 1001, 1002]).round(4)
    array([0.2119, 0.2119, 0.5761])
    """
    values = np.asarray(logits, np.float64)
    check_finite(np.where(values == -np.inf, 0, values), Input("logits"))
    powers: Floats = np.exp(values - values.max(axis=axis, keepdims=True))
    powers /= powers.sum(axis=axis, keepdims=True)
    return powers


def classes_of_columns(names: Sequence[Any], seen: Sequence[Label]) -> list[Label] | None:
    """The class of each column, where the names are the classes with or without a common prefix."""
    first = str(names[0])
    for cut in (cut for cut in range(len(first) + 1) if all(str(name).startswith(first[:cut]) for name in names)):
        classes = [as_class(seen, str(name)[cut:] if cut else name) for name in names]
        if set(seen) <= set(classes) and len(set(classes)) == len(classes):
            return classes
    return None


def column_classes(
    width: int, names: Sequence[Any] | None, given: Sequence[Label] | None, seen: Sequence[Label], name: Input
) -> tuple[list[Label], bool]:
    """The class of each score column, and whether that is only an assumption."""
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


def scored_output(
    scores: Floats, labels: Codes | None, positive: int | None, score_type: str | None, threshold: Any, name: Input
) -> Output:
    """A model's output from its scores, whose columns are in class order, and any labels that it gave."""
    kind = _score_type(scores, score_type, name)
    if scores.ndim == 2 and kind == "probability":
        _check_sums(scores, name)
    if positive is None:
        if threshold is not None:
            raise InputError(
                f"{arg('threshold')} applies to two classes. With more, the highest score gives the label.",
                argument="threshold",
            )
        scores = softmax(scores) if kind == "logit" else scores
        labels = scores.argmax(axis=1).astype(np.int32) if labels is None else labels
        return Output(labels, scores, scores if kind in ("probability", "logit") else None, score_type=kind)
    if scores.ndim == 2:
        own = scores[:, positive]
        scores = np.ascontiguousarray(own if kind == "probability" else own - scores[:, 1 - positive])
        kind = "margin" if kind == "rank" else kind
    elif labels is not None and score_type is None and kind == "probability":
        _check_not_confidence(scores, labels, name)
    if threshold is not None:
        _check_threshold(threshold, kind)
        scores = _meeting_threshold(scores, float(threshold))
    cut = DEFAULT_THRESHOLDS.get(kind) if threshold is None else float(threshold)
    if cut is not None:
        at_cut = labels_at(scores, cut, positive)
        if labels is None or threshold is not None:
            labels = at_cut
        elif not np.array_equal(labels, at_cut):
            cut = None
    probabilities = np.exp(-np.logaddexp(0, -scores)) if kind == "logit" else scores if kind == "probability" else None
    return Output(labels, scores, probabilities, threshold=cut, score_type=kind)


def labels_at(scores: Floats, threshold: float | Floats, positive: int) -> Codes:
    return (scores >= threshold if positive else scores < threshold).astype(np.int32)


def _score_type(scores: Floats, given: str | None, name: Input) -> str:
    low, high = scores.min(), scores.max()
    rounding = _ROUNDING * max(high, -low)
    in_range = low >= -rounding and high <= 1 + _ROUNDING
    if given is None:
        if in_range:
            return "probability"
        return "margin" if low < -rounding and high > rounding else "rank"
    check_choice("score_type", given, SCORE_TYPES)
    if given == "probability" and not in_range:
        raise name.error(
            f"{name} runs from {low:g} to {high:g}, but probabilities lie between 0 and 1. Divide percentages by 100, "
            f"or set {arg('score_type')} to logit, margin or rank."
        )
    return given


def _check_not_confidence(scores: Floats, labels: Codes, name: Input) -> None:
    """The probability of whichever class was predicted is never under a half, and no threshold gives its labels."""
    if scores.min() < 0.5 or labels.min() == labels.max():
        return
    first, second = scores[labels == 0], scores[labels == 1]
    if first.max() > second.min() and second.max() > first.min():
        raise name.error(
            f"{name} is 0.5 or more in every row, whichever class was predicted, so it looks like the confidence in "
            "the predicted class. Give the positive class's probability: 1 minus the confidence where the other "
            f"class was predicted. If it already is that, set {arg('score_type')} to probability."
        )


def _meeting_threshold(scores: Floats, threshold: float) -> Floats:
    """The float32 that is written 0.7 lies just under 0.7. It meets that threshold, as it does in NumPy."""
    # A float16 beyond 1 is too coarse to be told from a number that was meant.
    for narrow in (np.float32, np.float16) if abs(threshold) <= 1 else (np.float32,):
        with np.errstate(over="ignore"):
            nearest = narrow(threshold)
        if float(nearest) < threshold == float(str(nearest)):
            scores = np.where(scores == float(nearest), threshold, scores)
    return scores


def _check_threshold(threshold: Any, kind: str) -> None:
    if not isinstance(threshold, Real) or np.isnan(float(threshold)):
        raise InputError(f"{arg('threshold')} must be a number, but is {quote(threshold)}.", argument="threshold")
    if kind == "probability" and float(threshold) > 2:
        raise InputError(
            f"{arg('threshold')} is {threshold}, but the scores are probabilities. Give one between 0 and 1.",
            argument="threshold",
        )


def rounding_slack(probabilities: Floats) -> float:
    """How far a row's sum can be from 1 through the rounding that the values show."""
    sample = probabilities[:1000]
    digits = next((d for d in (2, 3, 4) if np.allclose(sample, sample.round(d), rtol=0, atol=1e-7)), 6)
    # bfloat16 is a float32 whose low half is zero. It keeps eight binary digits.
    is_bfloat16 = not (sample.astype(np.float32).view(np.uint32) & 0xFFFF).any()
    return float(max(2**-7 if is_bfloat16 else 2e-3, probabilities.shape[1] * 0.5 * 10.0**-digits + 1e-9))


def _check_sums(probabilities: Floats, name: Input) -> None:
    sums = np.einsum("ij->i", probabilities)
    off = np.abs(sums - 1) > 2e-3
    if off.any() and (off := np.abs(sums - 1) > rounding_slack(probabilities)).any():
        row = int(off.argmax())
        raise name.error(
            f"The probabilities in {name} do not sum to 1 in {plural(off.sum(), 'row')}: the first, {at_row(row)}, "
            f"sums to {sums[row]:.4g}. Add the missing class's column, or set {arg('score_type')} to logit or rank.",
            row,
        )
