"""One function per metric, the confusion matrix, the per-class report and curves.

Every metric name is a function here, also those with a number or an average in them: `f3_macro`, `top_5_accuracy`.
"""

from collections.abc import Callable
from typing import Any

from truescore.errors import InputError
from truescore.metrics import label, probability, ranking, regression  # noqa: F401  (importing registers them)
from truescore.metrics.functions import custom, fbeta, function_for, top_k_accuracy
from truescore.metrics.registry import METRICS
from truescore.metrics.tables import classification_report, confusion_matrix, precision_recall_curve, roc_curve

__all__ = [
    "classification_report",
    "confusion_matrix",
    "custom",
    "fbeta",
    "precision_recall_curve",
    "roc_curve",
    "top_k_accuracy",
]

globals().update({name: function_for(name) for name in METRICS})


def __getattr__(name: str) -> Callable[..., Any]:
    try:
        return function_for(name)
    except InputError as error:
        raise AttributeError(str(error)) from None
