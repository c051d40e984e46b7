"""A metric as a record, and the names that metrics go by."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from inspect import cleandoc
from typing import Any, Literal, TypeAlias

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.losses import RowFunction
from truescore.engine.scored import Need, Scored
from truescore.errors import InputError, arg, listing, unknown

HIGHER, LOWER = 1, -1
Constant: TypeAlias = Literal[
    "majority",
    "positive",
    "negative",
    "flat",
    "shares",
    "mean",
    "median",
    "densest half",
    "log mean",
    "relative",
    "symmetric",
]


@dataclass(frozen=True, eq=False)
class Metric:
    """All that is known of one metric. Intervals, comparisons, slices and search work from this alone."""

    name: str
    title: str
    needs: Need
    formula: Callable[[Any], Floats]
    best: int
    bounds: tuple[float, float]
    # The kind of constant prediction that does best on it.
    constant: Constant
    # A line for a non-specialist, then "Formula:", "Use:" and "Misleads:" paragraphs.
    doc: str = ""
    undefined: str = "its formula gives no number on these rows"
    # The value of any prediction that carries no information, where that is fixed.
    chance: float | None = None
    # A constant can make it perfect, so there is no verdict against the baseline.
    gameable: bool = False
    # It pools all classes, so they share one pseudo-row.
    pooled: bool = False
    # For a metric of the positive class: what to use where there is none.
    without_positive: str | None = None
    # For a proportion: its denominator.
    trials: Callable[[Any], Floats] | None = None

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Built-in metrics pickle by name, so that results can be pickled too."""
        built_in = METRICS.get(self.name) is self and not isinstance(self.needs, RowFunction)
        return (find_metric, (self.name,)) if built_in else super().__reduce_ex__(protocol)

    @property
    def explanation(self) -> str:
        return " ".join(self.doc.split("\n\n")[0].split())

    def compute(self, summary: Any) -> Floats:
        with np.errstate(all="ignore"):
            values = np.asarray(self.formula(summary), float)
        return np.where(np.isfinite(values), values, np.nan)

    def value(self, scored: Scored) -> float:
        return scored.once(self, lambda: float(self.compute(scored.summary(self.needs))[0]))

    def misfit(self, data: Predictions) -> str | None:
        """Why the metric does not suit the task, if it does not."""
        if (self.needs.reads == "values") != (data.task == "regression"):
            kind = "classes" if data.task == "regression" else "regression"
            return (
                f"{self.name} is a metric for {kind}, but the task is {data.task}. Choose another, or set "
                f"{arg('task')}."
            )
        if self.without_positive and data.positive is None:
            remedy = f"Set {arg('pos_label')}, or use" if data.task == "binary" else "Use"
            return (
                f"{self.name} is about the positive class, and {listing(data.classes, 5)} have none. "
                f"{remedy} {self.without_positive}."
            )
        return None


METRICS: dict[str, Metric] = {}
_FAMILIES: list[tuple[str, Callable[[str], None]]] = []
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


def add(name: str, formula: Callable[[Any], Floats], doc: str | None = None, **facts: Any) -> Metric:
    METRICS[name] = Metric(name, formula=formula, doc=cleandoc(doc or formula.__doc__ or ""), **facts)
    return METRICS[name]


def metric(**facts: Any) -> Callable[[Callable[[Any], Floats]], Metric]:
    """Register a formula under its own name."""
    return lambda formula: add(formula.__name__, formula, **facts)


def family(pattern: str) -> Callable[[Callable[[str], None]], Callable[[str], None]]:
    """Register a function that adds a metric on demand, given the number in its name."""

    def register(build: Callable[[str], None]) -> Callable[[str], None]:
        _FAMILIES.append((pattern, build))
        return build

    return register


def _in_snake_case(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def is_negated(name: str) -> bool:
    """Whether it is one of scikit-learn's names for minus a loss."""
    return name not in METRICS and _in_snake_case(name).startswith("neg_")


def find_metric(given: "str | Metric") -> Metric:
    if isinstance(given, Metric):
        return given
    if not isinstance(given, str):
        raise InputError(
            f"A metric is a name, but a {type(given).__name__} was given. "
            'Wrap a function of your own: ts.metrics.custom(function, needs="labels", best="higher").'
        )
    name = _in_snake_case(given).removeprefix("neg_")
    stem, suffix = re.findall(r"(.*?)(_macro|_micro|_weighted|)$", name, re.DOTALL)[0]
    for spelled in (given, _ALIASES.get(name, _ALIASES.get(stem, stem) + suffix), name.removesuffix("_score")):
        for pattern, build in _FAMILIES:
            if spelled not in METRICS and (match := re.fullmatch(pattern, spelled)):
                build(match[1])
        if spelled in METRICS:
            return METRICS[spelled]
    plain_first = sorted(METRICS, key=lambda known: known.endswith(("_macro", "_micro", "_weighted")))
    raise unknown("metric", given, plain_first, most=30)
