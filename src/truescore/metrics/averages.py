"""Metrics of predicted labels, averaged over the classes."""

from __future__ import annotations

from collections.abc import Iterable

from truescore.api.types import Column
from truescore.data.labels import Label
from truescore.metrics.computing import of_labels


def precision_macro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """Precision of each class, averaged with every class counting equally.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(precision_macro(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.444
    """
    return of_labels("precision_macro", y_true, y_pred, sample_weight, labels)


def precision_weighted(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """Precision of each class, averaged with each class counting by its size.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(precision_weighted(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.583
    """
    return of_labels("precision_weighted", y_true, y_pred, sample_weight, labels)


def precision_micro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """Precision of each class, over the counts of all classes added up.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> precision_micro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.5
    """
    return of_labels("precision_micro", y_true, y_pred, sample_weight, labels)


def recall_macro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """Recall of each class, averaged with every class counting equally.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> recall_macro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.5
    """
    return of_labels("recall_macro", y_true, y_pred, sample_weight, labels)


def recall_weighted(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """Recall of each class, averaged with each class counting by its size.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> recall_weighted(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.5
    """
    return of_labels("recall_weighted", y_true, y_pred, sample_weight, labels)


def recall_micro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """Recall of each class, over the counts of all classes added up.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> recall_micro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.5
    """
    return of_labels("recall_micro", y_true, y_pred, sample_weight, labels)


def specificity_macro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """Specificity of each class, averaged with every class counting equally.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(specificity_macro(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.778
    """
    return of_labels("specificity_macro", y_true, y_pred, sample_weight, labels)


def specificity_weighted(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """Specificity of each class, averaged with each class counting by its size.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(specificity_weighted(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.833
    """
    return of_labels("specificity_weighted", y_true, y_pred, sample_weight, labels)


def specificity_micro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """Specificity of each class, over the counts of all classes added up.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> specificity_micro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.75
    """
    return of_labels("specificity_micro", y_true, y_pred, sample_weight, labels)


def npv_macro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """NPV of each class, averaged with every class counting equally.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(npv_macro(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.806
    """
    return of_labels("npv_macro", y_true, y_pred, sample_weight, labels)


def npv_weighted(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """NPV of each class, averaged with each class counting by its size.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(npv_weighted(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.771
    """
    return of_labels("npv_weighted", y_true, y_pred, sample_weight, labels)


def npv_micro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """NPV of each class, over the counts of all classes added up.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> npv_micro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.75
    """
    return of_labels("npv_micro", y_true, y_pred, sample_weight, labels)


def fpr_macro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """False positive rate of each class, averaged with every class counting equally.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(fpr_macro(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.222
    """
    return of_labels("fpr_macro", y_true, y_pred, sample_weight, labels)


def fpr_weighted(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """False positive rate of each class, averaged with each class counting by its size.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(fpr_weighted(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.167
    """
    return of_labels("fpr_weighted", y_true, y_pred, sample_weight, labels)


def fpr_micro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """False positive rate of each class, over the counts of all classes added up.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> fpr_micro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.25
    """
    return of_labels("fpr_micro", y_true, y_pred, sample_weight, labels)


def fnr_macro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """False negative rate of each class, averaged with every class counting equally.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> fnr_macro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.5
    """
    return of_labels("fnr_macro", y_true, y_pred, sample_weight, labels)


def fnr_weighted(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """False negative rate of each class, averaged with each class counting by its size.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> fnr_weighted(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.5
    """
    return of_labels("fnr_weighted", y_true, y_pred, sample_weight, labels)


def fnr_micro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """False negative rate of each class, over the counts of all classes added up.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> fnr_micro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.5
    """
    return of_labels("fnr_micro", y_true, y_pred, sample_weight, labels)


def f1_macro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """F1 of each class, averaged with every class counting equally.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(f1_macro(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.389
    """
    return of_labels("f1_macro", y_true, y_pred, sample_weight, labels)


def f1_weighted(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """F1 of each class, averaged with each class counting by its size.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(f1_weighted(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.458
    """
    return of_labels("f1_weighted", y_true, y_pred, sample_weight, labels)


def f1_micro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """F1 of each class, over the counts of all classes added up.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> f1_micro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.5
    """
    return of_labels("f1_micro", y_true, y_pred, sample_weight, labels)


def f2_macro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """F2 of each class, averaged with every class counting equally.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(f2_macro(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.423
    """
    return of_labels("f2_macro", y_true, y_pred, sample_weight, labels)


def f2_weighted(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """F2 of each class, averaged with each class counting by its size.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> round(f2_weighted(["a", "a", "b", "c"], ["a", "b", "b", "b"]), 3)
        0.456
    """
    return of_labels("f2_weighted", y_true, y_pred, sample_weight, labels)


def f2_micro(
    y_true: Column, y_pred: Column, *, labels: Iterable[Label] | None = None, sample_weight: Column | None = None
) -> float:
    """F2 of each class, over the counts of all classes added up.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes to average over. By default, all that occur.
        sample_weight: Each row's importance.

    Example:
        >>> f2_micro(["a", "a", "b", "c"], ["a", "b", "b", "b"])
        0.5
    """
    return of_labels("f2_micro", y_true, y_pred, sample_weight, labels)
