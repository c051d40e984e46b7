"""One function per metric, the confusion matrix, the per-class report and curves.

Each takes the truth and predictions that `truescore.evaluate` takes, and returns a bare number, or NaN with a `.reason`
where that is undefined. `truescore.evaluate` adds the intervals.
Other names of a metric work here too, such as `sensitivity`, `f3_macro`, `top_5_accuracy` and `hamming_loss`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial, wraps
from inspect import signature
from numbers import Real
from typing import Concatenate, ParamSpec, TypeVar, cast, get_type_hints

from truescore.api.types import Average, Column, ScoreType
from truescore.data.arrays import Floats
from truescore.data.labels import Label
from truescore.errors import InputError, arg
from truescore.formulas.registry import METRICS
from truescore.metrics.computing import (
    of_averaged_rate,
    of_grades,
    of_labels,
    of_numbers,
    of_positive_labels,
    of_ranking,
    of_rate,
    of_scores,
    plain_auc,
)
from truescore.metrics.documentation import (
    GRADES,
    NUMBERS,
    RISKS,
    SCORE_COLUMNS,
    SCORES,
    THREE_CLASSES,
    TWO_CLASSES,
    documented,
    with_overloads,
)
from truescore.metrics.own import custom
from truescore.metrics.tables import classification_report, confusion_matrix, precision_recall_curve, roc_curve
from truescore.tasks.metric_names import find_metric_and_task

__all__ = [
    "accuracy",
    "average_precision",
    "average_precision_macro",
    "average_precision_weighted",
    "balanced_accuracy",
    "brier_score",
    "calibration_error",
    "calibration_intercept",
    "calibration_slope",
    "classification_report",
    "cohen_kappa",
    "confusion_matrix",
    "custom",
    "f1",
    "f1_macro",
    "f1_micro",
    "f1_weighted",
    "f2",
    "f2_macro",
    "f2_micro",
    "f2_weighted",
    "fbeta",
    "fnr",
    "fnr_macro",
    "fnr_micro",
    "fnr_weighted",
    "fpr",
    "fpr_macro",
    "fpr_micro",
    "fpr_weighted",
    "ici",
    "kappa_linear",
    "kappa_quadratic",
    "log_loss",
    "mae",
    "mape",
    "mcc",
    "median_absolute_error",
    "mse",
    "msle",
    "net_benefit",
    "npv",
    "npv_macro",
    "npv_micro",
    "npv_weighted",
    "oe_ratio",
    "precision",
    "precision_macro",
    "precision_micro",
    "precision_recall_curve",
    "precision_weighted",
    "r2",
    "recall",
    "recall_macro",
    "recall_micro",
    "recall_weighted",
    "rmse",
    "rmsle",
    "roc_auc",
    "roc_auc_ovo",
    "roc_auc_ovo_weighted",
    "roc_auc_ovr",
    "roc_auc_ovr_weighted",
    "roc_curve",
    "selection_rate",
    "smape",
    "specificity",
    "specificity_macro",
    "specificity_micro",
    "specificity_weighted",
    "top_2_accuracy",
    "top_k_accuracy",
]

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


def _declare(
    compute: Callable[Concatenate[str, _Arguments], _Value], example: str, result: float, **special: str
) -> Callable[[Callable[[], None]], Callable[_Arguments, _Value]]:
    """Return a decorator that makes a metric's public function from a definition with only a name and a docstring.

    The function calls `compute` with that name, and takes its other arguments. Its help shows that the arguments
    `example` give `result`, and the `special` meanings of any arguments.
    """
    parameters = signature(partial(compute, ""))
    hints = {argument: hint for argument, hint in get_type_hints(compute).items() if argument != "name"}

    def build(declaration: Callable[[], None]) -> Callable[_Arguments, _Value]:
        name = declaration.__name__

        @wraps(declaration)
        def function(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Value:
            if name in METRICS and not METRICS[name].is_built_in:
                return cast(_Value, _BY_OUTPUT[METRICS[name].reads](name, *args, **kwargs))
            try:
                return compute(name, *args, **kwargs)
            except TypeError:
                try:
                    parameters.bind(*args, **kwargs)
                except TypeError as error:
                    # Python's own message would name `compute`, which the caller has never seen.
                    raise TypeError(f"{name}() {error}") from None
                raise

        vars(function)["__signature__"] = parameters
        function.__annotations__ = hints
        return documented(example, result, **special)(function)

    return build


# Metrics of predicted labels.


@_declare(of_labels, TWO_CLASSES, 0.4)
def accuracy() -> None:
    """The share of all predictions that are right.

    Formula: right rows / all rows.

    Use it when the classes are of similar size and all mistakes cost the same.

    Caution: With a rare class, a model that never predicts that class already scores high.
    """


@_declare(of_labels, TWO_CLASSES, 0.417)
def balanced_accuracy() -> None:
    """The share of each class's rows that are predicted correctly, averaged so that rare classes count equally.

    Formula: the mean recall of the classes that occur.

    Use it in place of accuracy when the classes differ in size.

    Caution: It can be high although most predictions of a rare class are false alarms.
    """


@_declare(of_labels, TWO_CLASSES, -0.167)
def mcc() -> None:
    """The Matthews correlation between predicted and true classes: 0 is guessing and 1 is perfect.

    Formula: (TP·TN − FP·FN) / √((TP+FP)(TP+FN)(TN+FP)(TN+FN)), and Gorodkin's form for more classes.

    Use it when you want one number that is high only if all four cells of the confusion matrix are good.

    Caution: Values are not comparable between data sets with different class shares.
    """


@_declare(of_labels, TWO_CLASSES, -0.154)
def cohen_kappa() -> None:
    """Accuracy corrected for agreement by chance: 0 is guessing and 1 is perfect.

    Formula: (accuracy − chance) / (1 − chance), where chance is Σ true share × predicted share.

    Use it to measure agreement between two labellers, or between a model and a labeller.

    Caution: Values are not comparable between data sets with different class shares.
    """


_IN_ORDER = "All classes, from lowest to highest. Text needs this, unless `y_true` is an ordered categorical."


@_declare(of_grades, GRADES, 0.516, labels=_IN_ORDER)
def kappa_linear() -> None:
    """Agreement beyond chance on ordered classes, where a mistake costs its distance: 0 is guessing and 1 perfect.

    Formula: 1 − mean distance / mean distance if truth and prediction were unrelated. The distance counts steps in the
    order of the classes.

    Use it for grades or stages, where a near miss is better than a far miss.

    Caution: A grade that never occurs is no step, unless `labels` or an ordered categorical lists it.
    """


@_declare(of_grades, GRADES, 0.59, labels=_IN_ORDER)
def kappa_quadratic() -> None:
    """Agreement beyond chance on ordered classes, where far mistakes cost extra: 0 is guessing and 1 is perfect.

    Formula: as `kappa_linear`, with squared distances.

    Use it for grades or stages, where one far miss is worse than several near misses.

    Caution: It rises with the spread of the true grades, so values are not comparable between data sets.
    """


@_declare(of_rate, TWO_CLASSES, 0.333)
def precision() -> None:
    """The share of predicted positives that really are positive.

    Formula: TP / (TP + FP).

    Use it when a false alarm is costly.

    Caution: A model that flags a single sure row has perfect precision, so read it together with recall. Precision also
    falls as positives get rarer.
    """


@_declare(of_rate, TWO_CLASSES, 0.5)
def recall() -> None:
    """The share of actual positives that the model finds.

    Formula: TP / (TP + FN). Also called sensitivity or the true positive rate.

    Use it when a miss is costly.

    Caution: A model that flags every row has perfect recall, so read it together with precision or specificity.
    """


@_declare(of_rate, TWO_CLASSES, 0.333)
def specificity() -> None:
    """The share of actual negatives that the model predicts as negative.

    Formula: TN / (TN + FP). Also called the true negative rate.

    Use it together with recall, as for a screening test.

    Caution: When positives are rare, most flagged rows can be false alarms even at a specificity of 0.99.
    """


@_declare(of_rate, TWO_CLASSES, 0.5)
def npv() -> None:
    """The share of predicted negatives that really are negative.

    Formula: TN / (TN + FN), the negative predictive value.

    Use it when nobody looks at a row again after a negative result.

    Caution: When positives are rare, it is high for any model.
    """


@_declare(of_rate, TWO_CLASSES, 0.667)
def fpr() -> None:
    """The share of actual negatives that the model wrongly predicts as positive.

    Formula: FP / (FP + TN), the type I error rate α.

    Use it to set a limit on false alarms.

    Caution: A model that flags no row scores a perfect 0, so read it together with the false negative rate.
    """


@_declare(of_rate, TWO_CLASSES, 0.5)
def fnr() -> None:
    """The share of actual positives that the model misses.

    Formula: FN / (FN + TP), the type II error rate β.

    Use it to set a limit on misses.

    Caution: A model that flags every row scores a perfect 0, so read it together with the false positive rate.
    """


@_declare(of_positive_labels, TWO_CLASSES, 0.6)
def selection_rate() -> None:
    """The share of all rows that the model predicts as positive.

    Formula: (TP + FP) / all rows.

    Use it to size a review queue, or by slice to see who is selected more often.

    Caution: It ignores the truth, so it does not measure quality. A verdict on it says only higher or lower.
    """


@_declare(of_rate, TWO_CLASSES, 0.4)
def f1() -> None:
    """A score that is high only if precision and recall are both high.

    Formula: (1 + β²)·TP / ((1 + β²)·TP + β²·FN + FP). Any β works: f1, f2, f0.5.

    Use it when the positive class is rare and both kinds of mistake matter.

    Caution: It ignores true negatives, so it flatters a model when positives are common.
    """


@_declare(of_rate, TWO_CLASSES, 0.455)
def f2() -> None:
    """A score that is high only if precision and recall are both high, with recall counting 2 times as much.

    Formula: (1 + β²)·TP / ((1 + β²)·TP + β²·FN + FP). Any β works: f1, f2, f0.5.

    Use it when the positive class is rare and a miss costs more than a false alarm.

    Caution: It ignores true negatives, so it flatters a model when positives are common.
    """


@documented(f"{TWO_CLASSES}, beta=0.5", 0.357)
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
    """The F-score in which recall counts `beta` times as much as precision."""
    return of_rate(
        f"f{beta:g}", y_true, y_pred, average=average, pos_label=pos_label, labels=labels, sample_weight=sample_weight
    )


# Their averages over the classes.


@_declare(of_averaged_rate, THREE_CLASSES, 0.444)
def precision_macro() -> None:
    """Precision (the share of predicted positives that really are positive) for each class, averaged with
    every class counting equally.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.583)
def precision_weighted() -> None:
    """Precision (the share of predicted positives that really are positive) for each class, averaged with
    larger classes counting more.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.5)
def precision_micro() -> None:
    """Precision (the share of predicted positives that really are positive) computed once, from the counts of
    all classes added together.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.5)
def recall_macro() -> None:
    """Recall (the share of actual positives that the model finds) for each class, averaged with every class
    counting equally.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.5)
def recall_weighted() -> None:
    """Recall (the share of actual positives that the model finds) for each class, averaged with larger
    classes counting more.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.5)
def recall_micro() -> None:
    """Recall (the share of actual positives that the model finds) computed once, from the counts of all
    classes added together.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.778)
def specificity_macro() -> None:
    """Specificity (the share of actual negatives that the model predicts as negative) for each class,
    averaged with every class counting equally.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.833)
def specificity_weighted() -> None:
    """Specificity (the share of actual negatives that the model predicts as negative) for each class,
    averaged with larger classes counting more.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.75)
def specificity_micro() -> None:
    """Specificity (the share of actual negatives that the model predicts as negative) computed once, from the
    counts of all classes added together.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.806)
def npv_macro() -> None:
    """NPV (the share of predicted negatives that really are negative) for each class, averaged with every
    class counting equally.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.771)
def npv_weighted() -> None:
    """NPV (the share of predicted negatives that really are negative) for each class, averaged with larger
    classes counting more.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.75)
def npv_micro() -> None:
    """NPV (the share of predicted negatives that really are negative) computed once, from the counts of all
    classes added together.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.222)
def fpr_macro() -> None:
    """False positive rate (the share of actual negatives that the model wrongly predicts as positive) for
    each class, averaged with every class counting equally.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.167)
def fpr_weighted() -> None:
    """False positive rate (the share of actual negatives that the model wrongly predicts as positive) for
    each class, averaged with larger classes counting more.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.25)
def fpr_micro() -> None:
    """False positive rate (the share of actual negatives that the model wrongly predicts as positive)
    computed once, from the counts of all classes added together.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.5)
def fnr_macro() -> None:
    """False negative rate (the share of actual positives that the model misses) for each class, averaged with
    every class counting equally.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.5)
def fnr_weighted() -> None:
    """False negative rate (the share of actual positives that the model misses) for each class, averaged with
    larger classes counting more.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.5)
def fnr_micro() -> None:
    """False negative rate (the share of actual positives that the model misses) computed once, from the
    counts of all classes added together.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.389)
def f1_macro() -> None:
    """F1 (a score that is high only if precision and recall are both high) for each class, averaged with
    every class counting equally.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.458)
def f1_weighted() -> None:
    """F1 (a score that is high only if precision and recall are both high) for each class, averaged with
    larger classes counting more.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.5)
def f1_micro() -> None:
    """F1 (a score that is high only if precision and recall are both high) computed once, from the counts of
    all classes added together.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.423)
def f2_macro() -> None:
    """F2 (a score that is high only if precision and recall are both high, with recall counting 2 times as
    much) for each class, averaged with every class counting equally.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.456)
def f2_weighted() -> None:
    """F2 (a score that is high only if precision and recall are both high, with recall counting 2 times as
    much) for each class, averaged with larger classes counting more.
    """


@_declare(of_averaged_rate, THREE_CLASSES, 0.5)
def f2_micro() -> None:
    """F2 (a score that is high only if precision and recall are both high, with recall counting 2 times as
    much) computed once, from the counts of all classes added together.
    """


# Metrics of scores and probabilities.


@_declare(of_scores, SCORES, 0.472)
def log_loss() -> None:
    """The error of the predicted probabilities, with confident mistakes costing most: 0 is perfect.

    Formula: the mean of −ln(probability of the true class), clipped at the float64 epsilon.

    Use it when decisions depend on the probabilities themselves.

    Caution: A few wrong probabilities near 0 or 1 can outweigh all other rows.
    """


@_declare(of_scores, SCORES, 0.158)
def brier_score() -> None:
    """The average squared gap between the predicted probability and the outcome (0 or 1): 0 is perfect.

    Formula: the mean of (probability − outcome)², at most 1; with more than two classes, summed over them, at most 2.

    Use it to judge probabilities without letting one row dominate.

    Caution: When positives are rare, it is small for any model, so read it against the baseline.
    """


@_declare(of_scores, SCORES, 0.337)
def calibration_error() -> None:
    """The average gap between predicted probabilities and how often the outcome really occurs: 0 is perfect.

    Formula: Σ |Σ (outcome − probability)| / rows over 10 equal-width bins; with more than two classes, of the likeliest
    class.

    Use it before you read a score as a probability.

    Caution: On few rows it comes out too high. A model that always states the share of positives scores a perfect 0.
    """


@_declare(of_scores, RISKS, 0.5)
def calibration_slope() -> None:
    """Whether the predicted risks are spread rightly: 1 is perfect, below 1 they are too extreme, and above 1 too
    modest.

    Formula: the slope of a logistic regression of the outcome on logit p.

    Use it to see whether a risk model is overfitted.

    Caution: Risks that are all too high can still have a slope of 1. There is no slope if a probability of exactly 0 or
    1 was wrong, or if the probabilities of the two classes do not overlap.
    """


@_declare(of_scores, RISKS, 0.987)
def calibration_intercept() -> None:
    """How far the predicted risks are off overall, in log odds: 0 is perfect, above 0 they are too low, and below 0 too
    high.

    Formula: the intercept of a logistic regression of the outcome on logit p, with the slope held at 1. Also called
    calibration-in-the-large.

    Use it to see how far to shift a model's logits for a new population.

    Caution: R's `val.prob` reports the intercept beside a fitted slope, which can have the other sign.
    """


@_declare(of_scores, RISKS, 1.739)
def oe_ratio() -> None:
    """The events that occurred, over the events that the predicted risks add up to: 1 is perfect, above 1 the risks are
    too low, and below 1 too high.

    Formula: Σ outcome / Σ p.

    Use it to say in plain terms whether a model expects the right number of events.

    Caution: Risks that are too high for some rows and too low for others cancel out.
    """


@_declare(of_scores, RISKS, 0.237)
def ici() -> None:
    """The integrated calibration index, which is the average gap between a predicted risk and the smooth calibration
    curve: 0 is perfect.

    Formula: mean |curve(p) − p|. The curve is a logistic regression of the outcome on a restricted cubic spline of
    logit p, with knots at the 5th, 35th, 65th and 95th percentiles.

    Use it to sum up all kinds of miscalibration in one number, without bins.

    Caution: On few rows it comes out too high. A model that always states the share of positives scores a perfect 0.
    """


@documented(f"{SCORES}, threshold=0.2", 0.438)
def net_benefit(
    y_true: Column,
    y_score: Column,
    *,
    threshold: float,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float:
    """The gain from treating every row whose predicted risk reaches `threshold`, in true positives per row.

    Formula: (TP − FP × t / (1 − t)) / rows, treating p ≥ t. As a metric's name, the threshold is in percent, as in
    `net_benefit_10` or `net_benefit_2.5`.

    Use it to see whether acting on the model beats both treating all and treating none.

    Caution: It cannot exceed the share of positives, so values are not comparable between populations.
    """
    if not isinstance(threshold, Real) or not 0 < threshold < 1:
        raise InputError(
            f"{arg('threshold')} must be a probability above 0 and below 1, such as 0.1 for 10%, but is {threshold!r}.",
            argument="threshold",
        )
    name = f"net_benefit_{Decimal(str(threshold)).scaleb(2):f}"
    return of_scores(
        name, y_true, y_score, pos_label=pos_label, labels=labels, score_type=score_type, sample_weight=sample_weight
    )


@with_overloads
@documented(SCORES, 0.75)
def roc_auc(
    y_true: Column,
    y_score: Column,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
) -> float | Floats:
    """The chance that a random positive scores higher than a random negative: 0.5 is guessing and 1 is perfect.

    Formula: the share of positive-negative pairs in the right order, a tie counting half. In words, it is poor from
    0.5, fair from 0.7, good from 0.8 and excellent from 0.9.

    Use it to compare how well models rank, before you choose a threshold.

    Caution: When positives are very rare, most flagged rows can be false alarms even at a high ROC AUC.
    """
    is_plain = pos_label is None and labels is None and score_type is None and sample_weight is None
    if is_plain and average == "binary" and (auc := plain_auc(y_true, y_score)) is not None:
        return auc
    return of_ranking(
        "roc_auc",
        y_true,
        y_score,
        average=average,
        pos_label=pos_label,
        labels=labels,
        score_type=score_type,
        sample_weight=sample_weight,
    )


@with_overloads
@_declare(of_ranking, SCORES, 0.833)
def average_precision() -> None:
    """How well the highest scores pick out the positives: the area under the precision-recall curve.

    Formula: Σ (step in recall) × precision over the distinct scores, with no interpolation.

    Use it when positives are rare and you act on the highest scores.

    Caution: Guessing scores the share of positives, so values are not comparable between data sets.
    """


@_declare(of_scores, SCORE_COLUMNS, 0.5)
def roc_auc_ovr() -> None:
    """ROC AUC (the chance that a random positive scores higher than a random negative) for each class against
    the rest, averaged with every class counting equally.
    """


@_declare(of_scores, SCORE_COLUMNS, 0.5)
def roc_auc_ovr_weighted() -> None:
    """ROC AUC (the chance that a random positive scores higher than a random negative) for each class against
    the rest, averaged with larger classes counting more.
    """


@_declare(of_scores, SCORE_COLUMNS, 0.5)
def roc_auc_ovo() -> None:
    """ROC AUC (the chance that a random positive scores higher than a random negative) for each pair of
    classes, averaged with every pair counting equally.
    """


@_declare(of_scores, SCORE_COLUMNS, 0.5)
def roc_auc_ovo_weighted() -> None:
    """ROC AUC (the chance that a random positive scores higher than a random negative) for each pair of
    classes, averaged with larger pairs counting more.
    """


@_declare(of_scores, SCORE_COLUMNS, 0.611)
def average_precision_macro() -> None:
    """Average precision (how well the highest scores pick out the positives) for each class, averaged with
    every class counting equally.
    """


@_declare(of_scores, SCORE_COLUMNS, 0.611)
def average_precision_weighted() -> None:
    """Average precision (how well the highest scores pick out the positives) for each class, averaged with
    larger classes counting more.
    """


@_declare(of_scores, SCORE_COLUMNS, 0.667)
def top_2_accuracy() -> None:
    """The share of rows whose true class is among the 2 classes that the model scores highest.

    Formula: rows with the true class in the top k / all rows. Any k works: top_3_accuracy, top_5_accuracy.

    Use it when a person picks from a short list.

    Caution: With few classes, the list holds most of them, and any model scores high.
    """


@documented(f"{SCORE_COLUMNS}, k=1", 0.667)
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
    """The share of rows whose true class is among the `k` with the highest scores."""
    return of_scores(
        f"top_{k}_accuracy",
        y_true,
        y_score,
        pos_label=pos_label,
        labels=labels,
        score_type=score_type,
        sample_weight=sample_weight,
    )


# Metrics of predicted numbers.


@_declare(of_numbers, NUMBERS, 0.645)
def rmse() -> None:
    """The typical size of an error, in the target's units, with large errors counting extra.

    Formula: √mean((y − p)²).

    Use it when one large error is worse than several small errors.

    Caution: A few outliers can outweigh all other rows.
    """


@_declare(of_numbers, NUMBERS, 0.417)
def mse() -> None:
    """The average squared error.

    Formula: mean((y − p)²).

    Use it to match the loss that most regressors are trained on.

    Caution: Its units are the square of the target's, and a few outliers can outweigh all other rows.
    """


@_declare(of_numbers, NUMBERS, 0.732)
def r2() -> None:
    """The share of the target's variance that the model explains: 1 is perfect, and predicting the mean gives 0.

    Formula: 1 − Σ(y − p)² / Σ(y − ȳ)².

    Use it when you want a score without units.

    Caution: The same errors score higher when the target varies more, so values are not comparable between data sets.
    """


@_declare(of_numbers, NUMBERS, 0.5)
def mae() -> None:
    """The average size of an error, in the target's units.

    Formula: mean(|y − p|).

    Use it when the cost of an error is proportional to its size.

    Caution: It says little about rare, large errors.
    """


@_declare(of_numbers, NUMBERS, 0.5)
def median_absolute_error() -> None:
    """The middle size of an error, in the target's units: half of the errors are smaller.

    Formula: median(|y − p|).

    Use it when the truth holds outliers that no model could predict.

    Caution: It ignores how large the worse half of the errors are.
    """


@_declare(of_numbers, NUMBERS, 0.25)
def mape() -> None:
    """The average error as a share of the true value: 0.1 means 10% off.

    Formula: mean(|y − p| / |y|).

    Use it for positive targets that span several scales.

    Caution: True values near zero inflate it, and it favours predictions that are too low.
    """


@_declare(of_numbers, NUMBERS, 0.114)
def smape() -> None:
    """The average error as a share of the true and predicted values added together, from 0 to 1.

    Formula: mean(|y − p| / (|y| + |p|)), where a row with both zero counts 0.

    Use it in place of MAPE when true values can be zero.

    Caution: It punishes a prediction that is too low more than a prediction that is too high by the same amount.
    """


@_declare(of_numbers, NUMBERS, 0.033)
def msle() -> None:
    """The average squared error on a logarithmic scale.

    Formula: mean((ln(1 + y) − ln(1 + p))²).

    Use it for counts and prices, where ratios matter.

    Caution: It punishes a prediction that is too low more than a prediction that is too high by the same amount.
    """


@_declare(of_numbers, NUMBERS, 0.182)
def rmsle() -> None:
    """The typical relative error, measured on a logarithmic scale: 0.1 means roughly 10% off.

    Formula: √mean((ln(1 + y) − ln(1 + p))²).

    Use it for counts and prices, where ratios matter.

    Caution: It punishes a prediction that is too low more than a prediction that is too high by the same amount.
    """


# A saved model may hold one of these functions in a scorer, under the module that a release had it in.
for _module in ("averages", "functions", "labels", "numbers", "scores"):
    sys.modules[f"{__name__}.{_module}"] = sys.modules[__name__]

_BY_OUTPUT: dict[str, Callable[..., float]] = {
    "labels": of_positive_labels,
    "scores": of_scores,
    "probabilities": of_scores,
    "values": of_numbers,
}


def __getattr__(name: str) -> Callable[..., float | Floats]:
    """Return the function for another spelling of a metric, another member of a family, or a metric of the user's."""
    try:
        metric, _ = find_metric_and_task(name)
    except InputError as error:
        raise AttributeError(str(error)) from None
    if metric.name in __all__:
        return cast(Callable[..., float | Floats], globals()[metric.name])
    function: Callable[..., float | Floats]
    if "k" in metric.parameters:
        function = partial(top_k_accuracy, k=int(metric.parameters["k"]))
    elif "beta" in metric.parameters:
        average = cast(Average, metric.name.partition("_")[2] or "binary")
        function = partial(fbeta, beta=metric.parameters["beta"], average=average)
    else:
        function = partial(_BY_OUTPUT[metric.reads], metric.name)
    vars(function).update(__name__=metric.name, __doc__=metric.explanation)
    return function
