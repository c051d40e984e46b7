"""The table and target of a cross-validation or search, validated once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.base import is_classifier, is_regressor

from truescore.data.arrays import (
    Coded,
    Codes,
    Floats,
    Rows,
    check_indexes,
    check_rows,
    complete,
    factorize,
    identifiers,
    is_pandas,
    numbers,
    vector,
)
from truescore.data.labels import Label, choose_positive, labels_of
from truescore.data.predictions import Output, Predictions
from truescore.data.rows import describe_rows, weights_of
from truescore.data.task import is_fractional, is_regression
from truescore.data.units import Units, time_order
from truescore.errors import Input, InputError, arg, listing, quote
from truescore.fitting.problem import Problem, row_count
from truescore.fitting.readers import Arrays, PredictionReader
from truescore.fitting.splits import Basis


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Any
    # Class positions or numbers, as in Predictions.
    truth: NDArray[Any]
    classes: tuple[Label, ...]
    positive: int | None
    weights: Floats | None
    groups: Coded | None
    time: Coded | None
    row_ids: Coded
    # The target as models get it.
    y: Any
    fit_params: Mapping[str, Any]

    @property
    def task(self) -> str:
        return "regression" if not self.classes else "binary" if self.positive is not None else "multiclass"

    @property
    def basis(self) -> Basis:
        names = self.groups.values if self.groups else None
        return Basis(self.truth, bool(self.classes), _codes(self.groups), _codes(self.time), names)

    @cached_property
    def problem(self) -> Problem:
        groups = self.groups.values[self.groups.codes] if self.groups else None
        return Problem(self.X, self.y, self.weights, self.fit_params, groups=groups)

    @property
    def reader(self) -> PredictionReader:
        return PredictionReader(self.classes, self.positive)

    def part(self, rows: Rows, models: dict[str, Output] | None = None, **described: Any) -> Predictions:
        """Some rows with their weights. Rows of zero weight are left out; see Predictions.positions."""
        bare = Predictions(self.task, self.truth[rows], models or {}, Units(len(rows)), self.classes, self.positive)
        return describe_rows(bare, None if self.weights is None else self.weights[rows], **described)

    def out_of_fold(
        self, tests: Mapping[int, Rows], read: Mapping[str, Mapping[int, Arrays]], folds: bool = True
    ) -> Predictions:
        """Models' predictions on the same test parts, one after another. `positions` are the rows in the table."""
        rows = np.concatenate(list(tests.values()))
        models = {name: output_of([parts[fold] for fold in tests]) for name, parts in read.items()}
        codes = {name: coded and coded.codes[rows] for name, coded in (("groups", self.groups), ("time", self.time))}
        fold = np.repeat(np.array(list(tests)) + 1, [len(test) for test in tests.values()]) if folds else None
        data = self.part(rows, models, **codes, fold=fold, row_id=self.row_ids.codes[rows])
        assert data.row_ids is not None
        row_ids = Coded(data.row_ids.codes, self.row_ids.values[data.row_ids.values])
        return replace(data, row_ids=row_ids, positions=rows if data.positions is None else rows[data.positions])

    def scorable(self, rows: Rows) -> bool:
        return self.weights is None or bool(self.weights[rows].any())


def _codes(column: Coded | None) -> Codes | None:
    return None if column is None else column.codes


def output_of(parts: Sequence[Arrays]) -> Output:
    """What all parts have, joined."""
    joined = {
        name: np.concatenate([part[name] for part in parts]) for name in parts[0] if all(name in part for part in parts)
    }
    probabilities, scores = joined.get("probabilities"), joined.get("probabilities", joined.get("margins"))
    kind = None if scores is None else "margin" if probabilities is None else "probability"
    if scores is None and all(part.keys() & {"probabilities", "margins"} for part in parts):
        # Folds were won by different kinds of model. Squashing the margins keeps each fold's ranking.
        scores, kind = (
            np.concatenate([expit(p["margins"]) if "margins" in p else p["probabilities"] for p in parts]),
            "rank",
        )
    return Output(joined.get("labels"), scores, probabilities, joined.get("values"), score_type=kind)


def make_dataset(
    models: Sequence[Any],
    X: Any,
    y: Any,
    task: str | None,
    pos_label: Any,
    fit_params: Mapping[str, Any] | None,
    sample_weight: Any,
    groups: Any,
    time: Any,
) -> Dataset:
    """`models` are those of the user's own."""
    fit_params = {} if fit_params is None else fit_params
    if not isinstance(fit_params, Mapping):
        raise InputError(
            f"{arg('fit_params')} must map the names of fit's arguments to their values.", argument="fit_params"
        )
    aligned = {Input("fit_params", name): value for name, value in fit_params.items()}
    by_row = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups, "time": time}
    check_indexes({Input(name): given for name, given in by_row.items()} | aligned)
    X = _indexable(X)
    target = complete(y, Input("y"))
    weights = None if sample_weight is None else weights_of(sample_weight, Input("sample_weight"))
    grouped = None if groups is None else identifiers(groups, Input("groups"))
    timed = None if time is None else time_order(time)
    given = {Input("sample_weight"): weights, Input("groups"): _codes(grouped), Input("time"): _codes(timed)}
    check_rows(
        {Input("X"): row_count(X) or 0, Input("y"): len(target)}
        | {k: len(v) for k, v in given.items() if v is not None}
    )
    row_ids = _row_ids(X, y, len(target))
    if is_regression(_task_of(models, task) or ("classification" if pos_label is not None else None), target):
        if pos_label is not None:
            raise InputError(
                f"{arg('pos_label')} is for classes, but the task is regression. Leave it out.", argument="pos_label"
            )
        truth = numbers(target, Input("y")).copy()
        y = _as_given(y, truth) if models else truth
        return Dataset(X, truth, (), None, weights, grouped, timed, row_ids, y, fit_params)
    if is_fractional(target):
        raise InputError(
            f"{arg('y')} holds fractions, which are not classes. Use a regressor, or set {arg('task')} to regression.",
            argument="y",
        )
    coded = factorize(target)
    classes = tuple(labels_of(coded, Input("y")))
    if len(classes) < 2:
        raise InputError(
            f"{arg('y')} holds only the class {quote(classes[0])}, so there is nothing to learn. Check the column.",
            argument="y",
        )
    if len(classes) > 2 and (pos_label is not None or task == "binary"):
        raise InputError(
            f"A binary task or {arg('pos_label')} needs two classes, but {arg('y')} has {len(classes)}: "
            f"{listing(classes)}.",
            argument="pos_label",
        )
    positive = choose_positive(classes, pos_label, []) if len(classes) == 2 and task != "multiclass" else None
    if positive is None and len(classes) == 2 and task != "multiclass":
        positive = int(np.count_nonzero(coded.codes) <= len(target) / 2)
    labels = np.array(classes)[coded.codes]
    y = _as_given(y, labels) if models else labels
    return Dataset(X, coded.codes, classes, positive, weights, grouped, timed, row_ids, y, fit_params)


def _as_given(y: Any, values: NDArray[Any]) -> Any:
    """The target in its own type and shape, unless it had to be read to give these values, as text into numbers."""
    array = np.asarray(y)
    if array.dtype.kind not in ("OU" if values.dtype.kind == "U" else "biuf"):
        return values
    if not np.array_equal(array.ravel(), values):
        return values
    return y.copy() if is_pandas(y) else array.copy()


def _task_of(models: Sequence[Any], task: str | None) -> str | None:
    tagged = [model for model in models if hasattr(model, "__sklearn_tags__")]
    kinds = {"classification" for model in tagged if is_classifier(model)} | {
        "regression" for model in tagged if is_regressor(model)
    }
    if len(kinds) > 1:
        raise InputError("The models mix classifiers and regressors. Compare models of one kind.")
    if task is not None and kinds and (task == "regression") != ("regression" in kinds):
        raise InputError(
            f"{arg('task')} is {task}, but the model is for {kinds.pop()}. Change one of them.", argument="task"
        )
    return task or next(iter(kinds), None)


def _indexable(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, pl.LazyFrame) or hasattr(X, "column_names"):
        return X.collect() if isinstance(X, pl.LazyFrame) else pl.DataFrame(X)
    if isinstance(X, Mapping):
        return pl.DataFrame(dict(X))
    if row_count(X) is None:
        raise InputError(
            f"{arg('X')} must be a table, an array, a sparse matrix or a list of rows, but is a {type(X).__name__}.",
            argument="X",
        )
    return X


def _row_ids(X: Any, y: Any, rows: int) -> Coded:
    """The pandas index where there is one that tells the rows apart, else positions."""
    index = next((data.index for data in (X, y) if is_pandas(data)), None)
    if index is not None and index.is_unique:
        coded = factorize(vector(index.to_numpy(), Input("X")))
        if len(coded.values) == rows:
            return coded
    return Coded(np.arange(rows, dtype=np.int32), np.arange(rows))
