"""The names that metrics go by."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from truescore.data.arrays import Floats
from truescore.data.prices import COST
from truescore.errors import InputError, arg, unknown
from truescore.formulas.metric import Metric

METRICS: dict[str, Metric] = {}
# Names that stand for several metrics.
PRESETS: dict[str, tuple[Metric, ...]] = {}
_FAMILIES: list[tuple[str, Callable[[str], object]]] = []
NET_BENEFIT = r"net_benefit_(\d{1,6}(?:\.\d{1,20})?)"
# Users had custom metrics of these names first, so theirs may take the place of ours.
_YIELDING = rf"calibration_(?:slope|intercept)|oe_ratio|ici|kappa_(?:linear|quadratic)|{NET_BENEFIT}"
# Every built-in metric, whether or not a custom metric has taken its name.
_BUILT_IN: dict[str, Metric] = {}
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
    return add_built_in(built_in(name, formula, explanation, **facts))


def built_in(name: str, formula: Callable[[Any], Floats], explanation: str, **facts: Any) -> Metric:
    """Return a built-in metric without adding it, so that it displaces no custom metric of that name."""
    finder = _find_built_in if re.fullmatch(_YIELDING, name) else find_metric
    return Metric(name, explanation=explanation, formula=formula, finder=finder, **facts)


def add_built_in(added: Metric) -> Metric:
    """Make a built-in metric known by its name, and return it."""
    _BUILT_IN[added.name] = METRICS[added.name] = added
    return added


def _find_built_in(name: str) -> Metric:
    """Return the built-in metric of this name, even if a custom metric has taken the name."""
    return _BUILT_IN.get(name) or find_metric(name)


def metric(**facts: Any) -> Callable[[Callable[[Any], Floats]], Metric]:
    """Register a formula under its own name, with its docstring as the explanation."""
    return lambda formula: register(formula.__name__, formula, formula.__doc__ or "", **facts)


def family(pattern: str) -> Callable[[Callable[[str], object]], Callable[[str], object]]:
    """Register a function that adds a metric on demand, given the number in its name."""

    def add(build: Callable[[str], object]) -> Callable[[str], object]:
        _FAMILIES.append((pattern, build))
        return build

    return add


def is_reserved(given: str) -> bool:
    """Say whether this spells a built-in metric that no custom one may replace, counting those made on demand."""
    return any(
        METRICS[name].is_built_in if name in METRICS else any(re.fullmatch(pattern, name) for pattern, _ in _FAMILIES)
        for name in _spellings(given)
        if not re.fullmatch(_YIELDING, name)
    )


@lru_cache(maxsize=1024)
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
    if given in METRICS:
        return METRICS[given]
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
    if "net_benefit" in _spellings(given):
        raise InputError(
            "Net benefit needs the risk at which you would treat. Add it in percent, as in net_benefit_10.",
            argument="metrics",
        )
    if preset := PRESETS.get(in_snake_case(given)):
        raise InputError(
            f"{given} stands for several metrics, and one is needed here. Choose from "
            f"{', '.join(member.name for member in preset)}.",
            argument="metrics",
        )
    plain_first = sorted(METRICS, key=lambda known: known.endswith(AVERAGES))
    raise unknown("metric", given, plain_first, most=30, argument="metrics")


def _spellings(given: str) -> list[str]:
    """Return the registered names that a given name may stand for, in the order in which to try them."""
    name = in_snake_case(given).removeprefix("neg_")
    average = next((suffix for suffix in AVERAGES if name.endswith(suffix)), "")
    stem = name.removesuffix(average)
    return [given, _ALIASES.get(name, _ALIASES.get(stem, stem) + average), name.removesuffix("_score")]
