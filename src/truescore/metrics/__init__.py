"""One function per metric, the confusion matrix, the per-class report and curves.

Each returns a bare number, or NaN with a `.reason` where that is undefined. `truescore.evaluate` adds the intervals.
Other names of a metric work here too, such as `sensitivity`, `f3_macro` and `top_5_accuracy`.
"""

from collections.abc import Callable

from truescore.data.arrays import Floats
from truescore.errors import InputError
from truescore.formulas.registry import find_metric
from truescore.metrics.averages import (
    f1_macro,
    f1_micro,
    f1_weighted,
    f2_macro,
    f2_micro,
    f2_weighted,
    fnr_macro,
    fnr_micro,
    fnr_weighted,
    fpr_macro,
    fpr_micro,
    fpr_weighted,
    npv_macro,
    npv_micro,
    npv_weighted,
    precision_macro,
    precision_micro,
    precision_weighted,
    recall_macro,
    recall_micro,
    recall_weighted,
    specificity_macro,
    specificity_micro,
    specificity_weighted,
)
from truescore.metrics.by_name import function_named
from truescore.metrics.labels import (
    accuracy,
    balanced_accuracy,
    cohen_kappa,
    f1,
    f2,
    fbeta,
    fnr,
    fpr,
    mcc,
    npv,
    precision,
    recall,
    selection_rate,
    specificity,
)
from truescore.metrics.numbers import mae, mape, median_absolute_error, mse, msle, r2, rmse, rmsle, smape
from truescore.metrics.own import custom
from truescore.metrics.scores import (
    average_precision,
    average_precision_macro,
    average_precision_weighted,
    brier_score,
    calibration_error,
    log_loss,
    roc_auc,
    roc_auc_ovo,
    roc_auc_ovo_weighted,
    roc_auc_ovr,
    roc_auc_ovr_weighted,
    top_2_accuracy,
    top_k_accuracy,
)
from truescore.metrics.tables import classification_report, confusion_matrix, precision_recall_curve, roc_curve

__all__ = [
    "accuracy",
    "average_precision",
    "average_precision_macro",
    "average_precision_weighted",
    "balanced_accuracy",
    "brier_score",
    "calibration_error",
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
    "log_loss",
    "mae",
    "mape",
    "mcc",
    "median_absolute_error",
    "mse",
    "msle",
    "npv",
    "npv_macro",
    "npv_micro",
    "npv_weighted",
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


def __getattr__(name: str) -> Callable[..., float | Floats]:
    try:
        metric = find_metric(name)
    except InputError as error:
        raise AttributeError(str(error)) from None
    return globals()[metric.name] if metric.name in __all__ else function_named(metric)
