"""What a constant predicts under cross-validation, where it is fitted on each fold's training rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.analysis.constants import constant_of
from truescore.data.arrays import Rows, check_rows, complete, factorize, numbers
from truescore.data.labels import find_label
from truescore.data.predictions import Predictions
from truescore.data.units import Units
from truescore.errors import Input, InputError, arg, unknown
from truescore.metrics.registry import Constant

# The constants that depend on the training rows.
_OF_CLASSES: tuple[Constant, ...] = ("majority", "shares")
_OF_NUMBERS: tuple[Constant, ...] = ("mean", "median", "densest half", "log mean", "relative", "symmetric")


class Training(Protocol):
    @property
    def is_mutual(self) -> bool:
        """Whether each fold was trained on just the rows that the other folds test."""

    def predictions(self, kind: Constant, data: Predictions) -> NDArray[Any] | None:
        """One per row, or None for a kind that is not fitted."""


@dataclass(frozen=True)
class TrainingParts:
    # The rows that a fold's models were fitted on, by the fold's code.
    of_fold: Callable[[int], Predictions]
    is_mutual: bool

    def predictions(self, kind: Constant, data: Predictions) -> NDArray[Any] | None:
        if kind not in (*_OF_CLASSES, *_OF_NUMBERS) or data.folds is None:
            return None
        by_fold = {fold: constant_of(kind, self.of_fold(fold)) for fold in data.fold_parts}
        return np.asarray(np.array(list(by_fold.values()))[np.searchsorted(list(by_fold), data.folds.codes)])


def other_folds(data: Predictions) -> TrainingParts:
    """Training parts as far as saved predictions show them: each row that the fold does not hold, once."""
    ids = np.arange(len(data)) if data.row_ids is None else data.row_ids.codes
    return TrainingParts(partial(_outside_fold, data, ids, np.unique(ids, return_index=True)[1]), is_mutual=True)


def _outside_fold(data: Predictions, ids: Rows, first: Rows, fold: int) -> Predictions:
    bare = replace(data, models={}, units=Units(len(data)), folds=None, row_ids=None)
    rest = first[~np.isin(ids[first], ids[data.fold_parts[fold][0]])]
    return bare.take(rest) if len(rest) else bare


@dataclass(frozen=True)
class SavedConstants:
    """For splits whose training rows the predictions do not show, such as those forward in time."""

    by_kind: Mapping[Constant, NDArray[Any]]
    is_mutual = False

    def predictions(self, kind: Constant, data: Predictions) -> NDArray[Any] | None:
        return self.by_kind.get(kind)


def _column_names(data: Predictions) -> dict[Constant, list[str]]:
    if not data.classes:
        return {kind: [kind.replace(" ", "_")] for kind in _OF_NUMBERS}
    shares = ["shares"] if data.positive is not None else [f"shares_{at}" for at in range(len(data.classes))]
    return {"majority": ["majority"], "shares": shares}


def constant_columns(training: Training, data: Predictions) -> dict[str, Any]:
    """What `saved_constants` reads."""
    columns: dict[str, Any] = {}
    for kind, names in _column_names(data).items():
        said = training.predictions(kind, data)
        assert said is not None
        if kind == "majority":
            columns["majority"] = pl.Series(data.classes).gather(said)
        else:
            columns |= dict(zip(names, said.reshape(len(data), -1).T, strict=True))
    return columns


def saved_constants(columns: Mapping[str, Any], data: Predictions, rows: int) -> SavedConstants:
    """`rows` is the length of the input, before any row of zero weight was left out."""
    if not isinstance(columns, Mapping) or data.folds is None:
        raise InputError(
            f"{arg('baseline')} takes the baseline_ columns of saved predictions, by name, beside their {arg('fold')}.",
            argument="baseline",
        )
    by_kind: dict[Constant, NDArray[Any]] = {}
    for kind, names in _column_names(data).items():
        if absent := [name for name in names if name not in columns]:
            raise unknown(f"column of {arg('baseline')} named", absent[0], columns)
        if kind == "majority":
            said = _class_codes(columns["majority"], data)
        else:
            parts = [numbers(columns[name], Input("baseline", name)) for name in names]
            said = parts[0].copy() if len(parts) == 1 else np.column_stack(parts)
        check_rows({Input("y_true"): rows, Input("baseline"): len(said)})
        by_kind[kind] = said if data.positions is None else said[data.positions]
    return SavedConstants(by_kind)


def _class_codes(column: Any, data: Predictions) -> NDArray[Any]:
    coded = factorize(complete(column, Input("baseline", "majority")))
    places = [find_label(data.classes, label) for label in coded.values]
    if None in places:
        raise unknown("class", coded.values[places.index(None)], data.classes)
    return np.asarray(np.array(places, np.int32)[coded.codes])
