"""Metrics of predicted labels."""

from __future__ import annotations

from collections.abc import Iterable

from truescore.api.types import Average, Column
from truescore.data.arrays import Floats
from truescore.data.labels import Label
from truescore.metrics.computing import of_labels, of_rate, read_labels, value_of


def accuracy(y_true: Column, y_pred: Column, *, sample_weight: Column | None = None) -> float:
    """The share of all predictions that are right.

    Formula: right rows / all rows.

    Use: where classes are of similar size and all mistakes cost the same.

    Misleads: with a rare class, since never predicting it already scores high.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        sample_weight: Each row's importance.

    Example:
        >>> accuracy([0, 0, 0, 1, 1], [0, 1, 1, 1, 0])
        0.4
    """
    return of_labels("accuracy", y_true, y_pred, sample_weight)


def balanced_accuracy(y_true: Column, y_pred: Column, *, sample_weight: Column | None = None) -> float:
    """Accuracy with every class counting equally, however rare.

    Formula: the mean recall of the classes that occur.

    Use: in place of accuracy where classes differ in size.

    Misleads: where false alarms are costly, since few of a rare class's alarms may be true.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        sample_weight: Each row's importance.

    Example:
        >>> round(balanced_accuracy([0, 0, 0, 1, 1], [0, 1, 1, 1, 0]), 3)
        0.417
    """
    return of_labels("balanced_accuracy", y_true, y_pred, sample_weight)


def mcc(y_true: Column, y_pred: Column, *, sample_weight: Column | None = None) -> float:
    """The correlation between prediction and truth: 1 is perfect and 0 is guessing.

    Formula: (TP·TN − FP·FN) / √((TP+FP)(TP+FN)(TN+FP)(TN+FN)), and Gorodkin's form for more classes.

    Use: as one number that is high only if all four cells of the confusion matrix are good.

    Misleads: across data sets with different class shares.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        sample_weight: Each row's importance.

    Example:
        >>> round(mcc([0, 0, 0, 1, 1], [0, 1, 1, 1, 0]), 3)
        -0.167
    """
    return of_labels("mcc", y_true, y_pred, sample_weight)


def cohen_kappa(y_true: Column, y_pred: Column, *, sample_weight: Column | None = None) -> float:
    """How far accuracy goes from chance agreement (0) towards perfect (1).

    Formula: (accuracy − chance) / (1 − chance), where chance is Σ true share × predicted share.

    Use: for agreement between two labellers, or a model and a labeller.

    Misleads: across data sets with different class shares.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        sample_weight: Each row's importance.

    Example:
        >>> round(cohen_kappa([0, 0, 0, 1, 1], [0, 1, 1, 1, 0]), 3)
        -0.154
    """
    return of_labels("cohen_kappa", y_true, y_pred, sample_weight)


def precision(
    y_true: Column,
    y_pred: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """Of the rows called positive, the share that really are.

    Formula: TP / (TP + FP).

    Use: where a false alarm is costly.

    Misleads: alone, since raising one sure alarm makes it perfect; and it falls as positives get rarer.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        average: "binary" for the positive class, an average over the classes, or None for each class.
        pos_label: The positive class, where it is not evident.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(precision([0, 0, 0, 1, 1], [0, 1, 1, 1, 0]), 3)
        0.333
    """
    return of_rate("precision", y_true, y_pred, average, pos_label, labels, sample_weight)


def recall(
    y_true: Column,
    y_pred: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """Of the rows that really are positive, the share that are found.

    Formula: TP / (TP + FN). Also called sensitivity or the true positive rate.

    Use: where a miss is costly.

    Misleads: alone, since calling every row positive makes it perfect.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        average: "binary" for the positive class, an average over the classes, or None for each class.
        pos_label: The positive class, where it is not evident.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> recall([0, 0, 0, 1, 1], [0, 1, 1, 1, 0])
        0.5
    """
    return of_rate("recall", y_true, y_pred, average, pos_label, labels, sample_weight)


def specificity(
    y_true: Column,
    y_pred: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """Of the rows that really are negative, the share that are left alone.

    Formula: TN / (TN + FP). Also called the true negative rate.

    Use: beside recall, for screening tests.

    Misleads: with rare positives, where 0.99 can still mean mostly false alarms.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        average: "binary" for the positive class, an average over the classes, or None for each class.
        pos_label: The positive class, where it is not evident.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(specificity([0, 0, 0, 1, 1], [0, 1, 1, 1, 0]), 3)
        0.333
    """
    return of_rate("specificity", y_true, y_pred, average, pos_label, labels, sample_weight)


def npv(
    y_true: Column,
    y_pred: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """Of the rows called negative, the share that really are.

    Formula: TN / (TN + FN), the negative predictive value.

    Use: where a negative result ends the inquiry.

    Misleads: with rare positives, where it is high for any model.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        average: "binary" for the positive class, an average over the classes, or None for each class.
        pos_label: The positive class, where it is not evident.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> npv([0, 0, 0, 1, 1], [0, 1, 1, 1, 0])
        0.5
    """
    return of_rate("npv", y_true, y_pred, average, pos_label, labels, sample_weight)


def fpr(
    y_true: Column,
    y_pred: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """Of the rows that really are negative, the share that raise a false alarm.

    Formula: FP / (FP + TN), the type I error rate α.

    Use: to budget false alarms.

    Misleads: alone, since never raising an alarm makes it 0.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        average: "binary" for the positive class, an average over the classes, or None for each class.
        pos_label: The positive class, where it is not evident.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(fpr([0, 0, 0, 1, 1], [0, 1, 1, 1, 0]), 3)
        0.667
    """
    return of_rate("fpr", y_true, y_pred, average, pos_label, labels, sample_weight)


def fnr(
    y_true: Column,
    y_pred: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """Of the rows that really are positive, the share that are missed.

    Formula: FN / (FN + TP), the type II error rate β.

    Use: to budget misses.

    Misleads: alone, since calling every row positive makes it 0.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        average: "binary" for the positive class, an average over the classes, or None for each class.
        pos_label: The positive class, where it is not evident.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> fnr([0, 0, 0, 1, 1], [0, 1, 1, 1, 0])
        0.5
    """
    return of_rate("fnr", y_true, y_pred, average, pos_label, labels, sample_weight)


def selection_rate(
    y_true: Column, y_pred: Column, *, pos_label: Label | None = None, sample_weight: Column | None = None
) -> float:
    """The share of all rows that are called positive.

    Formula: (TP + FP) / all rows.

    Use: to budget a review queue, or by slice to see who is chosen more often.

    Misleads: as a score, since it ignores the truth. No value is best, so a difference is only higher or lower.

    Args:
        y_true: The true labels, which say what the classes are.
        y_pred: The predicted labels.
        pos_label: The positive class, where it is not evident.
        sample_weight: Each row's importance.

    Example:
        >>> selection_rate([0, 0, 0, 1, 1], [0, 1, 1, 1, 0])
        0.6
    """
    return value_of("selection_rate", read_labels(y_true, y_pred, sample_weight, pos_label))


def f1(
    y_true: Column,
    y_pred: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """One number that is high only if precision and recall both are.

    Formula: (1 + β²)·TP / ((1 + β²)·TP + β²·FN + FP). Any β works: f1, f2, f0.5.

    Use: where the positive class is rare and both kinds of mistake matter.

    Misleads: where positives are common, since it ignores true negatives.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        average: "binary" for the positive class, an average over the classes, or None for each class.
        pos_label: The positive class, where it is not evident.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> f1([0, 0, 0, 1, 1], [0, 1, 1, 1, 0])
        0.4
    """
    return of_rate("f1", y_true, y_pred, average, pos_label, labels, sample_weight)


def f2(
    y_true: Column,
    y_pred: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """One number that is high only if precision and recall both are, with recall counting 2 times as much.

    Formula: (1 + β²)·TP / ((1 + β²)·TP + β²·FN + FP). Any β works: f1, f2, f0.5.

    Use: where the positive class is rare and both kinds of mistake matter.

    Misleads: where positives are common, since it ignores true negatives.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        average: "binary" for the positive class, an average over the classes, or None for each class.
        pos_label: The positive class, where it is not evident.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(f2([0, 0, 0, 1, 1], [0, 1, 1, 1, 0]), 3)
        0.455
    """
    return of_rate("f2", y_true, y_pred, average, pos_label, labels, sample_weight)


def fbeta(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """The F-score in which recall counts `beta` times as much as precision.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        beta: How many times as much recall counts as precision.
        average: "binary" for the positive class, an average over the classes, or None for each class.
        pos_label: The positive class, where it is not evident.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(fbeta([0, 0, 0, 1, 1], [0, 1, 1, 1, 0], beta=0.5), 3)
        0.357
    """
    return of_rate(f"f{beta:g}", y_true, y_pred, average, pos_label, labels, sample_weight)
