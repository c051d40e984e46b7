"""The confusion matrix, the per-class report and the curves."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.data.arrays import Floats, numbers
from truescore.data.assemble import assemble
from truescore.data.labels import as_class
from truescore.data.predictions import LONE_MODEL, Predictions
from truescore.engine.confusion import Confusion, confusion_table
from truescore.engine.ranks import Contest, SortedScores
from truescore.engine.scored import Scored
from truescore.errors import Input, InputError, arg, check_choice, listing
from truescore.metrics.label import RATES

_AXES = {"true": 1, "truth": 1, "pred": 0, "prediction": 0, "all": None, "total": None}


def lone(data: Predictions) -> Scored:
    if list(data.models) != [LONE_MODEL]:
        raise InputError("This function scores one model. For several, use ts.evaluate.")
    return Scored(data, data.models[LONE_MODEL])


def class_positions(scored: Scored, labels: Any) -> list[int]:
    """Where each wanted class is among the data's, or -1 for one that does not occur."""
    classes = scored.data.classes
    seen = np.flatnonzero(scored.summary(Confusion).seen).tolist()
    if labels is None:
        return list(seen)
    wanted = [as_class(classes, label) for label in labels]
    absent = [label for label in wanted if label not in classes]
    # A class may be absent, or left out on purpose; both at once is a misspelling.
    if len(set(wanted)) < len(wanted) or not wanted or (absent and any(classes[at] not in wanted for at in seen)):
        raise InputError(
            f"{arg('labels')} is {listing(wanted)}, but the classes are {listing(classes)}. Name each once.",
            argument="labels",
        )
    return [classes.index(label) if label in classes else -1 for label in wanted]


def normalised(matrix: Floats, normalize: str | None) -> Floats:
    if normalize is None:
        return matrix
    check_choice("normalize", normalize, _AXES)
    with np.errstate(invalid="ignore"):
        return np.asarray(matrix / matrix.sum(axis=_AXES[normalize], keepdims=True))


def matrix_of(scored: Scored, labels: Any = None, normalize: str | None = None) -> NDArray[Any]:
    order = class_positions(scored, labels)
    matrix = normalised(np.pad(confusion_table(scored), (0, 1))[np.ix_(order, order)], normalize)
    return matrix if normalize or scored.data.has_importance else matrix.round().astype(np.int64)


def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Any = None, normalize: str | None = None, sample_weight: Any = None
) -> NDArray[Any]:
    """Counts with the truth in rows and the prediction in columns, in sorted class order or that of `labels`.

    `normalize` is "true", "pred" or "all". A row or column with nothing in it normalises to NaN.
    """
    scored = lone(assemble(y_true, y_pred, task="classification", sample_weight=sample_weight))
    matrix = matrix_of(scored, labels, normalize)
    if sample_weight is None or normalize:
        return matrix
    return np.asarray(matrix * _weight_scale(scored, sample_weight))


def _weight_scale(scored: Scored, sample_weight: Any) -> float:
    """What turns the weights in use, whose mean is 1, back into those given."""
    return (
        1.0
        if sample_weight is None
        else float(numbers(sample_weight, Input("sample_weight")).sum() / scored.data.total)
    )


def class_table(scored: Scored, scale: float = 1.0) -> pl.DataFrame:
    confusion: Confusion = scored.summary(Confusion)
    counts = confusion.counts(confusion.seen)
    with np.errstate(invalid="ignore"):
        rates = {name: RATES[name](counts)[:, 0] for name in ("precision", "recall", "f1", "specificity")}
    names = pl.Series([scored.data.classes[at] for at in np.flatnonzero(confusion.seen)], strict=False)
    return pl.DataFrame({"class": names, **rates, "support": confusion.actual[confusion.seen, 0] * scale})


def classification_report(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> pl.DataFrame:
    """Precision, recall, F1, specificity and support: one row per class."""
    scored = lone(assemble(y_true, y_pred, task="classification", sample_weight=sample_weight))
    return class_table(scored, _weight_scale(scored, sample_weight))


def _sorted(y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any) -> SortedScores:
    data = assemble(y_true, None, y_score, task="binary", pos_label=pos_label, sample_weight=sample_weight)
    return Contest(data.positive or 0).sorted(lone(data))


def roc_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None
) -> tuple[Floats, Floats, Floats]:
    """False positive rate, true positive rate and threshold, at infinity and then at each distinct score downward."""
    scores = _sorted(y_true, y_score, pos_label, sample_weight)
    thresholds = np.append(np.inf, scores.distinct()[::-1])
    counts = scores.counts_at(thresholds)
    with np.errstate(invalid="ignore"):
        return RATES["fpr"](counts), RATES["recall"](counts), thresholds


def precision_recall_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None
) -> tuple[Floats, Floats, Floats]:
    """Precision, recall and threshold at each distinct score upward. As in scikit-learn, the curve ends at (1, 0)."""
    scores = _sorted(y_true, y_score, pos_label, sample_weight)
    thresholds = scores.distinct()
    counts = scores.counts_at(thresholds)
    with np.errstate(invalid="ignore"):
        return np.append(RATES["precision"](counts), 1.0), np.append(RATES["recall"](counts), 0.0), thresholds
