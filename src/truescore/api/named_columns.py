"""Arguments that name a column of the feature table, or hold one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from truescore.data.arrays import check_indexes, factorize, frame_columns, is_pandas, vector
from truescore.errors import Input, InputError, arg, quote, unknown
from truescore.fitting.seeds_and_threads import parts_of
from truescore.tasks.inputs import TimesToEvent


def columns_named(X: Any, names: list[str]) -> dict[str, Any]:
    """Return these columns of X by name, refusing a name that X does not have."""
    columns = frame_columns(X) or {}
    if absent := [name for name in names if name not in columns]:
        raise unknown(f"column of {arg('X')} named", absent[0], columns, argument="X")
    return {name: columns[name] for name in names}


def resolve_by(X: Any, by: Any, rows: int | None) -> Any:
    """Return the columns of X that `by` names, or `by` itself if it holds values.

    A list as long as the table holds values, and any other list of text holds names.
    """
    names = [by] if isinstance(by, str) else by
    if isinstance(names, list | tuple) and len(names) != rows and all(isinstance(name, str) for name in names):
        return columns_named(X, list(names))
    return by


def take_out_labels(X: Any, y: Any) -> tuple[Any, Any]:
    """Split a multilabel target off X where `y` lists the names of its columns, and otherwise return both unchanged."""
    columns = frame_columns(X) or {}
    if not isinstance(y, list | tuple) or not y or len(y) == len(next(iter(columns.values()), y)):
        return X, y
    if not all(isinstance(name, str) for name in y) or columns.keys().isdisjoint(y):
        return X, y
    names = list(columns_named(X, list(y)))
    return (X.drop(columns=names), X[names]) if is_pandas(X) else (X.drop(names), X.select(names))


def take_out_named_columns(X: Any, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return X without the columns that arguments name, and the arguments with those columns in place of names."""
    names = [value for value in arguments.values() if isinstance(value, str)]
    if not names:
        return X, arguments
    columns = columns_named(X, names)
    rest = X.drop(columns=list(columns)) if is_pandas(X) else X.drop(list(columns))
    return rest, {role: columns[value] if isinstance(value, str) else value for role, value in arguments.items()}


def take_out_times_to_event(X: Any, y: Any, models: Mapping[str, Any]) -> tuple[Any, Any]:
    """Split the duration and the event off X where `y` names their columns, and otherwise return both unchanged."""
    if not isinstance(y, TimesToEvent):
        return X, y
    X, columns = take_out_named_columns(X, {"duration": y.duration, "event": y.event})
    check_not_needed(models, X, columns)
    check_indexes({Input("X"): X} | {Input(role): column for role, column in columns.items()})
    return X, TimesToEvent(**columns)


def _column_names_by_role(roles: Mapping[str, Any]) -> dict[str, str]:
    """Return the name of each role's column, for the roles that were given as a named series."""
    return {role: name for role, values in roles.items() if isinstance(name := getattr(values, "name", None), str)}


def columns_with_roles(X: Any, roles: Mapping[str, Any]) -> list[str]:
    """List the columns of X that were also given as groups, time or weights, going by both name and values."""
    columns = frame_columns(X) or {}
    matching = []
    for role, name in _column_names_by_role(roles).items():
        if name in columns:
            feature = factorize(vector(columns[name], Input(column=name)))
            argument = factorize(vector(roles[role], Input(column=name)))
            pairs = np.unique(feature.codes.astype(np.int64) * len(argument.values) + argument.codes)
            says_the_same = len(pairs) == len(feature.values) == len(argument.values)
            # Ids and times may be converted, but weights that are computed from a feature are not that feature.
            if says_the_same and (
                role != "sample_weight"
                or np.array_equal(feature.values[feature.codes], argument.values[argument.codes])
            ):
                matching.append(name)
    return matching


def check_not_needed(models: Mapping[str, Any], X: Any, roles: Mapping[str, Any]) -> None:
    """Refuse a model that selects a column which an argument took out of the table."""
    present = frame_columns(X) or {}
    taken_by = {name: role for role, name in _column_names_by_role(roles).items() if name not in present}
    for title, model in models.items():
        for _, _, settings in parts_of(model) if taken_by else ():
            for *_, selected in settings.get("transformers") or ():
                names = [selected] if isinstance(selected, str) else selected
                if isinstance(names, list | tuple) and (lost := [name for name in names if name in taken_by]):
                    raise InputError(
                        f"Model {quote(title)} uses column {quote(lost[0])}, which {arg(taken_by[lost[0]])} takes out "
                        "of the features. To use the column in both roles, copy it under another name, or in Python "
                        "pass its values instead of its name."
                    )
