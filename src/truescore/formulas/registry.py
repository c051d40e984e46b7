"""The names that metrics go by."""

import re
from collections.abc import Callable
from typing import Any

from truescore.data.arrays import Floats
from truescore.data.prices import COST
from truescore.errors import InputError, arg, unknown
from truescore.formulas.metric import Metric

METRICS: dict[str, Metric] = {}
_FAMILIES: list[tuple[str, Callable[[str], None]]] = []
AVERAGES = ("_macro", "_micro", "_weighted")
_ALIASES = {
    "sensitivity": "recall",
    "tpr": "recall",
    "tnr": "specificity",
    "ppv": "precision",
    "auc": "roc_auc",
    "roc_auc_macro": "roc_auc_ovr",
    "roc_auc_weighted": "roc_auc_ovr_weighted",
    "kappa": "cohen_kappa",
    "brier": "brier_score",
    "brier_score_loss": "brier_score",
    "matthews_corrcoef": "mcc",
    "top_k_accuracy": "top_2_accuracy",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
    "mean_squared_log_error": "msle",
    "root_mean_squared_log_error": "rmsle",
}


def register(name: str, formula: Callable[[Any], Floats], explanation: str, **facts: Any) -> Metric:
    """Add a built-in metric under this name and return it. `facts` are the other fields of `Metric`."""
    METRICS[name] = Metric(name, explanation=explanation, formula=formula, finder=find_metric, **facts)
    return METRICS[name]


def metric(**facts: Any) -> Callable[[Callable[[Any], Floats]], Metric]:
    """Register a formula under its own name, with its docstring as the explanation."""
    return lambda formula: register(formula.__name__, formula, formula.__doc__ or "", **facts)


def family(pattern: str) -> Callable[[Callable[[str], None]], Callable[[str], None]]:
    """Register a function that adds a metric on demand, given the number in its name."""

    def add(build: Callable[[str], None]) -> Callable[[str], None]:
        _FAMILIES.append((pattern, build))
        return build

    return add


def is_built_in(given: str) -> bool:
    """Say whether this is a spelling of a built-in metric here, counting those that are made on demand."""
    return any(
        METRICS[name].is_built_in if name in METRICS else any(re.fullmatch(pattern, name) for pattern, _ in _FAMILIES)
        for name in _spellings(given)
    )


def in_snake_case(name: str) -> str:
    """Return the name in lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def is_negated(name: str) -> bool:
    """Say whether this is one of scikit-learn's names for minus a loss, such as neg_log_loss."""
    return name not in METRICS and in_snake_case(name).startswith("neg_")


def find_metric(given: str | Metric) -> Metric:
    """Return the shared metric with this name or alias, or refuse an unknown one.

    A member of a family, such as f3, is registered on first use.
    """
    if isinstance(given, Metric):
        return given
    if not isinstance(given, str):
        raise InputError(
            f"A metric is given by its name, but a {type(given).__name__} was given. To use your own function, wrap "
            'it: ts.metrics.custom(function, needs="labels", best="higher").',
            argument="metrics",
        )
    for name in _spellings(given):
        for pattern, build in _FAMILIES:
            if name not in METRICS and (match := re.fullmatch(pattern, name)):
                build(match[1])
        if name in METRICS:
            return METRICS[name]
    if COST in _spellings(given):
        raise InputError(
            f"The metric cost needs a binary task and the price of each error. Give the prices as {arg('costs')}: fp "
            "for a false alarm and fn for a miss.",
            argument="costs",
        )
    plain_first = sorted(METRICS, key=lambda known: known.endswith(AVERAGES))
    raise unknown("metric", given, plain_first, most=30, argument="metrics")


def _spellings(given: str) -> list[str]:
    """Return the registered names that a given name may stand for, in the order in which to try them."""
    name = in_snake_case(given).removeprefix("neg_")
    average = next((suffix for suffix in AVERAGES if name.endswith(suffix)), "")
    stem = name.removesuffix(average)
    return [given, _ALIASES.get(name, _ALIASES.get(stem, stem) + average), name.removesuffix("_score")]
