"""Rows' weights, and how rows are related."""

from dataclasses import replace
from typing import Any

import numpy as np

from truescore.data.arrays import Floats, check_rows, identifiers, numbers, refuse_rows
from truescore.data.predictions import Predictions
from truescore.data.units import find_units, time_order
from truescore.errors import Input, arg


def weights_of(data: Any, name: Input) -> Floats:
    values = numbers(data, name).copy()
    refuse_rows(values < 0, name, "negative value", "Each must be zero or more.")
    if len(values) and not values.any():
        raise name.error(f"{name} is zero in every row, so there are no rows to score. Some must be above zero.")
    return values


def describe_rows(
    data: Predictions,
    sample_weight: Any = None,
    counts: Any = None,
    groups: Any = None,
    time: Any = None,
    fold: Any = None,
    row_id: Any = None,
) -> Predictions:
    """Add the rows' weights and how they are related. Rows of zero weight are left out, as if never there."""
    keys = {"groups": groups, "fold": fold, "row_id": row_id}
    coded = {name: identifiers(given, Input(name)) for name, given in keys.items() if given is not None}
    if time is not None:
        coded["time"] = time_order(time)
    sizes = {"sample_weight": sample_weight, "counts": counts}
    amounts = {name: weights_of(given, Input(name)) for name, given in sizes.items() if given is not None}
    if not coded and not amounts:
        return data
    check_rows(
        {Input("y_true"): len(data)}
        | {Input(name): len(column.codes) for name, column in coded.items()}
        | {Input(name): len(values) for name, values in amounts.items()}
    )
    weights = copies = amounts.get("counts")
    if copies is not None:
        refuse_rows(copies != np.rint(copies), Input("counts"), "fraction", f"For weights, use {arg('sample_weight')}.")
    importance, has_importance = amounts.get("sample_weight"), False
    if importance is not None:
        importance = importance / importance.max()
        has_importance = bool(((importance != 1) & (importance != 0)).any())
        # Scaled to a mean of 1, so that weighted counts read as rows.
        importance /= np.average(importance, weights=(importance > 0) * (1 if copies is None else copies + 1e-300))
        weights = importance if copies is None else importance * copies
    units = find_units(len(data), copies, coded.get("groups"), coded.get("time"), coded.get("row_id"))
    data = replace(
        data,
        units=units,
        weights=weights,
        counts=copies,
        has_importance=has_importance,
        folds=coded.get("fold"),
        row_ids=coded.get("row_id"),
    )
    if weights is not None and not weights.all():
        data = data.take(np.flatnonzero(weights_of(weights, Input("sample_weight"))))
    return data if has_importance or copies is not None else replace(data, weights=None)
