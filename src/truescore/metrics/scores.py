"""Metrics of scores and probabilities."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from truescore.api.types import Column, ScoreType
from truescore.data.labels import Label
from truescore.metrics.computing import of_scores, plain_auc


def log_loss(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """How surprised the model is by what happened; confident mistakes cost most.

    Formula: the mean of −ln(probability of the true class), clipped at the float64 epsilon.

    Use: where the probabilities themselves are used.

    Misleads: where a few probabilities are near 0 or 1 and wrong, since those rows decide it.

    Args:
        y_true: The true labels.
        y_score: The positive class's probabilities, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> round(log_loss([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 3)
        0.472
    """
    return of_scores("log_loss", y_true, y_score, pos_label, labels, score_type, sample_weight)


def brier_score(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """The squared gap between the stated probability and what happened.

    Formula: the mean of (probability − outcome)², at most 1; with more than two classes, summed over them, at most 2.

    Use: to judge probabilities without letting one row dominate.

    Misleads: with rare positives, where it is small for any model; read it against the baseline.

    Args:
        y_true: The true labels.
        y_score: The positive class's probabilities, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> round(brier_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 3)
        0.158
    """
    return of_scores("brier_score", y_true, y_score, pos_label, labels, score_type, sample_weight)


def calibration_error(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """How far stated probabilities are from the rates that follow them.

    Formula: Σ |Σ (outcome − probability)| / rows over 10 equal-width bins; with more than two classes, of the likeliest
    class.

    Use: before reading a score as a probability.

    Misleads: on few rows, where it is biased upward; and always stating the base rate makes it 0.

    Args:
        y_true: The true labels.
        y_score: The positive class's probabilities, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> round(calibration_error([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 3)
        0.337
    """
    return of_scores("calibration_error", y_true, y_score, pos_label, labels, score_type, sample_weight)


def roc_auc(
    y_true: Column,
    y_score: Column,
    *,
    average: Literal["binary", "macro", "weighted"] = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """The chance that a positive row scores above a negative one: 0.5 is a coin toss, 1 is perfect.

    Formula: the share of positive-negative pairs in the right order, a tie counting half. In words, it is poor from
    0.5, fair from 0.7, good from 0.8 and excellent from 0.9.

    Use: to compare how well models rank, before any threshold is chosen.

    Misleads: with very rare positives, where a high value can go with mostly false alarms.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        average: "binary" for the positive class, or an average over each class against the rest.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        0.75
    """
    is_plain = pos_label is None and labels is None and score_type is None and sample_weight is None
    if is_plain and average == "binary" and (auc := plain_auc(y_true, y_score)) is not None:
        return auc
    return of_scores("roc_auc", y_true, y_score, pos_label, labels, score_type, sample_weight, average)


def average_precision(
    y_true: Column,
    y_score: Column,
    *,
    average: Literal["binary", "macro", "weighted"] = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """How clean the top of the ranking is: precision, averaged over all levels of recall.

    Formula: Σ (step in recall) × precision over the distinct scores, with no interpolation.

    Use: where positives are rare and the highest scores are acted on.

    Misleads: across data sets, since chance level is the share of positives.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        average: "binary" for the positive class, or an average over each class against the rest.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> round(average_precision([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 3)
        0.833
    """
    return of_scores("average_precision", y_true, y_score, pos_label, labels, score_type, sample_weight, average)


def roc_auc_ovr(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """ROC AUC of each class against the rest, with every class counting equally.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> roc_auc_ovr([0, 1, 2], [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]])
        0.5
    """
    return of_scores("roc_auc_ovr", y_true, y_score, pos_label, labels, score_type, sample_weight)


def roc_auc_ovr_weighted(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """ROC AUC of each class against the rest, with each class counting by its size.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> roc_auc_ovr_weighted([0, 1, 2], [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]])
        0.5
    """
    return of_scores("roc_auc_ovr_weighted", y_true, y_score, pos_label, labels, score_type, sample_weight)


def roc_auc_ovo(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """ROC AUC averaged over all pairs of classes, so class sizes have no effect.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> roc_auc_ovo([0, 1, 2], [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]])
        0.5
    """
    return of_scores("roc_auc_ovo", y_true, y_score, pos_label, labels, score_type, sample_weight)


def roc_auc_ovo_weighted(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """ROC AUC averaged over all pairs of classes, with each pair counting by its size.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> roc_auc_ovo_weighted([0, 1, 2], [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]])
        0.5
    """
    return of_scores("roc_auc_ovo_weighted", y_true, y_score, pos_label, labels, score_type, sample_weight)


def average_precision_macro(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """Average precision of each class, with every class counting equally.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> round(average_precision_macro([0, 1, 2], [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]]), 3)
        0.611
    """
    return of_scores("average_precision_macro", y_true, y_score, pos_label, labels, score_type, sample_weight)


def average_precision_weighted(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """Average precision of each class, with each class counting by its size.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> round(average_precision_weighted([0, 1, 2], [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]]), 3)
        0.611
    """
    return of_scores("average_precision_weighted", y_true, y_score, pos_label, labels, score_type, sample_weight)


def top_2_accuracy(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """The share of rows whose true class is among the 2 with the highest scores.

    Formula: rows with the true class in the top k / all rows. Any k works: top_3_accuracy, top_5_accuracy.

    Use: where a person picks from a short list.

    Misleads: with few classes, where the list holds most of them.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> round(top_2_accuracy([0, 1, 2], [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]]), 3)
        0.667
    """
    return of_scores("top_2_accuracy", y_true, y_score, pos_label, labels, score_type, sample_weight)


def top_k_accuracy(
    y_true: Column,
    y_score: Column,
    *,
    k: int = 2,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """The share of rows whose true class is among the `k` with the highest scores.

    Args:
        y_true: The true labels.
        y_score: The positive class's scores, or a column for each class.
        k: How many classes the list holds.
        pos_label: The positive class, where it is not evident.
        labels: The columns' classes in order, where their names do not say.
        score_type: Inferred from the range if left out.
        sample_weight: Each row's importance.

    Example:
        >>> round(top_k_accuracy([0, 1, 2], [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]], k=1), 3)
        0.667
    """
    return of_scores(f"top_{k}_accuracy", y_true, y_score, pos_label, labels, score_type, sample_weight)
