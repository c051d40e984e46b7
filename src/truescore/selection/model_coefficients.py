"""The coefficients or `feature_importances_` that a fitted model reports itself, named by column and level."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from truescore.data.arrays import Floats
from truescore.fitting.models import reads_tables
from truescore.selection.dataset import Dataset


def coefficient_table(model: Any, dataset: Dataset) -> pl.DataFrame | None:
    """Return a fitted model's coefficients or own importances by term, the largest first, or None if it has neither.

    Behind the table's encoder, coefficients are per unit of the column, and ranked by the effect of a standard
    deviation.
    """
    final = model[-1] if isinstance(model, Pipeline) else model
    if hasattr(final, "coef_"):
        kind = "coefficient"
        values = dataset.learning.coefficients(final)
    else:
        kind = "importance"
        values = _own_importances(final)
    if values is None:
        return None
    terms = _terms(model)
    if len(terms) != len(values):
        terms = [(f"x{index}", None) for index in range(len(values))]
    order = np.argsort(-np.abs(values), kind="stable")
    if kind == "coefficient" and _follows_encoder(model):
        values = values / model[0].scales()
    columns, levels = zip(*terms, strict=True)
    frame = pl.DataFrame({"column": columns, "level": pl.Series(levels, dtype=pl.String), kind: values})
    return frame[order]


def _own_importances(model: Any) -> Floats | None:
    """Return the model's `feature_importances_`, or None if it has none. A survival forest says so by raising."""
    try:
        return np.asarray(model.feature_importances_, float)
    except (AttributeError, NotImplementedError):
        return None


def is_per_unit(model: Any) -> bool:
    """Say whether the model has coefficients that are listed per unit of the table's own columns."""
    if not hasattr(model[-1] if isinstance(model, Pipeline) else model, "coef_"):
        return False
    return not isinstance(model, Pipeline) or len(model) == 1 or _follows_encoder(model)


def _follows_encoder(model: Any) -> bool:
    """Say whether the final step has one coefficient for each column that the table's encoder gives."""
    return reads_tables(model) and len(model) == 2 and np.shape(model[1].coef_)[-1] == len(model[0].terms())


def _terms(model: Any) -> list[tuple[str, str | None]]:
    """Return the column and any category level of each feature that the final step gets, or [] if they are unknown."""
    inputs = [str(name) for name in getattr(model, "feature_names_in_", [])]
    if not isinstance(model, Pipeline) or len(model) == 1:
        return [(name, None) for name in inputs]
    if hasattr(model[-2], "terms"):
        return list(model[-2].terms())
    try:
        names = [str(name).rpartition("__")[2] for name in model[:-1].get_feature_names_out()]
    except (AttributeError, ValueError):
        return []
    # One-hot encoders name their output column_level.
    owners = [
        name if name in inputs else max((raw for raw in inputs if name.startswith(f"{raw}_")), key=len, default=name)
        for name in names
    ]
    return [(owner, name[len(owner) + 1 :] or None) for owner, name in zip(owners, names, strict=True)]
