"""The data that fits draw their rows from, and the candidates that are fitted."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags

from truescore.data.arrays import Floats, Rows
from truescore.errors import InputError, arg
from truescore.fitting.routing import groups_keyword, weight_keyword
from truescore.fitting.seeds_and_threads import set_seeds
from truescore.fitting.sklearn_private import index_rows


def row_count(data: Any) -> int | None:
    """Return the number of rows of an array, frame or sequence, or None for anything else, such as a string."""
    shape = getattr(data, "shape", None)
    if shape is not None:
        return int(shape[0]) if len(shape) else None
    is_sequence = hasattr(data, "__len__") and hasattr(data, "__getitem__")
    return len(data) if is_sequence and not isinstance(data, str | bytes | Mapping) else None


def take_rows(data: Any, rows: Rows) -> Any:
    """Select rows by position from an array, frame, list or sparse matrix. None stays None."""
    if data is None or type(data) is np.ndarray:
        return None if data is None else data[rows]
    return index_rows(data, rows)


class Replay(list[Any]):
    """A list of what a generator yielded, since a generator can be neither copied nor read twice."""


def reusable(data: Any) -> Any:
    """Return an iterator's items as a `Replay`, so that they can be read again, and any other data as it is."""
    return Replay(data) if isinstance(data, Iterator) else data


def private_copy(data: Any) -> Any:
    """Return a copy of the data that a model may change, or for a `Replay` a fresh iterator.

    Candidates share their input, and a model with copy=False would change it under the others.
    """
    if isinstance(data, Replay):
        return iter(data)
    if isinstance(data, np.ndarray):
        return data.copy(order="K")
    return data.copy() if hasattr(data, "copy") else copy(data)


def is_pairwise(estimator: Any) -> bool:
    """Say whether the estimator takes a precomputed kernel or distance matrix in place of features."""
    return hasattr(estimator, "__sklearn_tags__") and bool(get_tags(estimator).input_tags.pairwise)


@dataclass(frozen=True, eq=False)
class Problem:
    """The features, target, weights, groups and extra arguments from which every fit takes its rows."""

    X: Any
    y: Any
    weights: Floats | None = None
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    score_params: Mapping[str, Any] = field(default_factory=dict)
    groups: NDArray[Any] | None = None

    def features(self, rows: Rows, train: Rows, pairwise: bool) -> Any:
        """Return the features of these rows. A precomputed kernel keeps only the columns of the training rows."""
        if not pairwise:
            return take_rows(self.X, rows)
        if not hasattr(self.X, "shape") or self.X.shape[0] != self.X.shape[1]:
            raise InputError(
                f"{arg('X')} must be a square matrix, with a column for each row, because the model uses a "
                "precomputed kernel.",
                argument="X",
            )
        return index_rows(take_rows(self.X, rows), train, axis=1)

    def for_rows(self, params: Mapping[str, Any], rows: Rows) -> dict[str, Any]:
        """Return the parameters, with any that has one value per row cut down to these rows."""
        size = row_count(self.X)
        return {name: take_rows(value, rows) if row_count(value) == size else value for name, value in params.items()}

    def fit_arguments(self, estimator: Any, train: Rows) -> dict[str, Any]:
        """Return the keywords for a fit on these rows: the user's, and weights and groups if the model takes them."""
        arguments = self.for_rows(self.fit_params, train)
        for values, keyword in ((self.weights, weight_keyword), (self.groups, groups_keyword)):
            if values is not None and (name := keyword(estimator)):
                arguments.setdefault(name, values[train])
        return arguments


@dataclass(eq=False)
class Candidate:
    """An estimator with one choice of parameters, from which fresh copies are built to fit."""

    base: Any
    params: Mapping[str, Any] = field(default_factory=dict)
    # This seeds whatever is random in it and has no seed. None leaves that as it is.
    seed: int | None = None
    # A booster in a race is read at each of these numbers of trees, up to its own.
    sizes: tuple[int, ...] = ()
    # Once a fit has accepted the parameters, later fits need not check them again.
    validated: bool = False
    # An estimator of plain values is built once, kept here and copied.
    _template: Any = None

    def build(self) -> Any:
        """Return a fresh unfitted estimator with the candidate's parameters and seed.

        Cloning costs a sixth of a tiny fit, so an estimator that holds only plain values is copied instead.
        """
        if self._template is not None:
            return copy(self._template)
        estimator = clone(self.base)
        estimator = estimator.set_params(**clone(dict(self.params), safe=False)) if self.params else estimator
        if self.seed is not None:
            set_seeds(estimator, self.seed)
        if type(estimator).__module__.startswith("sklearn.") and all(
            isinstance(value, str | int | float | None) for value in vars(estimator).values()
        ):
            self._template = copy(estimator)
        return estimator
