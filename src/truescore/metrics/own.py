"""Metrics of the user's own."""

from __future__ import annotations

from collections.abc import Callable
from inspect import cleandoc, signature
from math import inf, isfinite
from numbers import Real
from typing import Literal

import numpy as np

from truescore.errors import InputError, arg, check_choice
from truescore.formulas.metric import HIGHER, LOWER, Metric
from truescore.formulas.registry import METRICS, in_snake_case, is_reserved
from truescore.summaries.function import RowFunction
from truescore.tasks.metric_names import is_metric_of_a_task


def custom(
    function: Callable[..., float],
    *,
    needs: Literal["labels", "scores", "probabilities", "values"],
    best: Literal["higher", "lower"] | float,
    name: str | None = None,
    bounds: tuple[float, float] = (-inf, inf),
) -> Metric:
    """Register a custom metric, which then gets intervals, comparisons and slices.

    To use the metric, pass its name, or the object that this function returns, in `metrics`.

    Args:
        function: `function(y_true, prediction, sample_weight=...)` returns a number. With scores, `y_true`
            is 1 for the positive class and 0 for the other, or with several classes the number of each row's column.
        needs: The kind of prediction that the function takes: "labels", "scores", "probabilities" or "values".
        best: "higher", "lower", or the value at which the metric is best, such as 0 for a bias.
        name: By default, the function's. Any name of a built-in metric, of any kind of task, is refused, except "bias",
            "mase", the weighted kappas, net benefit and the four calibration metrics of the preset "clinical". A custom
            metric of such a name takes the place of the built-in metric, though not within the preset.
        bounds: The least and greatest value that it can have.

    Example:
        >>> def relative_bias(y_true, y_pred, sample_weight):
        ...     return ((y_pred - y_true) * sample_weight).sum() / (y_true * sample_weight).sum()
        >>> custom(relative_bias, needs="values", best=0).name
        'relative_bias'
    """
    check_choice("needs", needs, ("labels", "scores", "probabilities", "values"))
    target = float(best) if isinstance(best, Real) and not isinstance(best, bool) and isfinite(best) else None
    if target is None and best not in ("higher", "lower"):
        raise InputError(f'{arg("best")} must be "higher", "lower" or a number, but is {best!r}.', argument="best")
    name = name or str(getattr(function, "__name__", "custom")).strip("<>")
    # Metrics are found by name, so taking one over would change calls that ask for the built-in one.
    if is_reserved(name) or is_metric_of_a_task(in_snake_case(name)):
        raise InputError(f"{name} is a built-in metric. Give yours another {arg('name')}.", argument="name")
    parameters = signature(function).parameters.values()
    if not any(argument.name == "sample_weight" or argument.kind is argument.VAR_KEYWORD for argument in parameters):
        raise InputError(
            f"{name} must take a sample_weight argument and use it: intervals come from reweighting rows.",
            argument="function",
        )
    better = best if target is None else f"nearer {target:g}"
    explanation = cleandoc(function.__doc__ or f"A custom metric, where {better} is better.").split("\n\n")[0]
    METRICS[name] = Metric(
        name=name,
        title=name,
        explanation=" ".join(explanation.split()),
        summary=RowFunction(function, needs, name),
        formula=np.asarray,
        direction=LOWER if best == "lower" else HIGHER,
        bounds=bounds,
        baseline=None,
        target=target,
    )
    return METRICS[name]
