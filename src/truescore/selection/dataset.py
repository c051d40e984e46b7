"""The table and target of a cross-validation or search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from truescore.data.arrays import (
    Array,
    Categorical,
    Rows,
    at_rows,
    check_indexes,
    check_rows,
    factorize,
    is_pandas,
    vector,
)
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.rows import RowFacts, RowInputs, read_rows, with_rows
from truescore.data.task import TaskStatistics
from truescore.engine.scored import Scored
from truescore.errors import Input, InputError, arg
from truescore.fitting.problem import Problem, row_count
from truescore.fitting.readers import Arrays
from truescore.fitting.schemes import make_splits
from truescore.fitting.splits import Basis, Splits
from truescore.formulas.metric import Metric
from truescore.selection.backtest.windows import Backtest
from truescore.selection.screening.target import Target
from truescore.selection.task_fitting import TaskFitting


@dataclass(frozen=True, eq=False)
class Dataset:
    """The features, target, task and row facts (weights, groups, time) that models are fitted and scored on."""

    X: Any
    # `y` is the target as models are given it, and `truth` as Predictions hold it.
    y: Any
    truth: Array
    task: TaskStatistics
    learning: TaskFitting
    facts: RowFacts
    fit_params: Mapping[str, Any]
    target_name: str | None = None
    backtest: Backtest | None = None

    @property
    def basis(self) -> Basis:
        """What splits are made from: the truth, how to stratify it, and any groups and times."""
        groups = self.facts.groups
        time = self.facts.time
        basis = Basis(self.truth, self.learning.stratification, time=time.codes if time else None)
        return replace(basis, groups=groups.codes, group_names=groups.values) if groups else basis

    @cached_property
    def problem(self) -> Problem:
        """What a fit needs: the features, target, weights, groups and arguments of `fit`."""
        groups = self.facts.groups
        names = groups.values[groups.codes] if groups else None
        return Problem(self.X, self.y, self.facts.importance, self.fit_params, groups=names)

    @cached_property
    def screening_target(self) -> Target:
        """The target in the form that the checks for leaks, entities and drift read."""
        return self.learning.screening_target(self.truth)

    def splits(self, cv: Any, seed: int) -> Splits:
        """Return the splits of all rows that the user's `cv` argument asks for, or a back-test's windows."""
        if self.backtest:
            return self.backtest.splits()
        return make_splits(cv, self.basis, self.X, self.y, seed)

    def part(self, rows: Rows, models: dict[str, Output] | None = None) -> Predictions:
        """Return the truth and weights of these rows as Predictions, with any `models`' outputs for them.

        Rows of zero weight are left out; see Predictions.positions.
        """
        return with_rows(self._without_facts(rows, models or {}), RowFacts(at_rows(self.facts.importance, rows)))

    def _without_facts(self, rows: Rows, models: dict[str, Output]) -> Predictions:
        """Return the truth of these rows and the models' outputs as Predictions, without weights, groups or time."""
        data = Predictions(self.task, self.truth[rows], models, target=self.target_name)
        if self.backtest is None:
            return data
        baseline = Output({"values": self.backtest.baseline[rows]})
        return replace(data, baseline=baseline, backtest=self.backtest.rows.take(rows))

    def scored(self, data: Predictions, parts: Sequence[Arrays]) -> Scored:
        """Pair `data`, as `part` returned it, with one model's predictions for those rows, ready for a metric."""
        output = self.learning.output_of(parts)
        return Scored(data, output if data.positions is None else output.take(data.positions))

    def out_of_fold(self, tests: Mapping[int, Rows], by_model: Mapping[str, Mapping[int, Arrays]]) -> Predictions:
        """Join the folds' test rows, and each model's predictions by fold, into one Predictions.

        Its `positions` are the rows' places in the table.
        """
        rows = np.concatenate(list(tests.values()))
        models = {name: self.learning.output_of([parts[fold] for fold in tests]) for name, parts in by_model.items()}
        folds = factorize(np.repeat(np.array(list(tests)) + 1, [len(test) for test in tests.values()]))
        steps_ahead = self.backtest.horizon if self.backtest else 0
        data = with_rows(self._without_facts(rows, models), replace(self.facts.take(rows), folds=folds), steps_ahead)
        if data.positions is None:
            return replace(data, positions=rows)
        rows = rows[data.positions]
        if self.backtest:
            # Saved predictions lack the rows of zero weight, and must give the same blocks of time.
            data = with_rows(data, replace(self.facts.take(rows), folds=data.folds), steps_ahead)
        return replace(data, positions=rows)

    def scorable(self, rows: Rows) -> bool:
        """Say whether any of these rows has a weight above zero."""
        return self.facts.importance is None or bool(self.facts.importance[rows].any())


def value_or_nan(metric: Metric, scored: Scored) -> float:
    """Return the metric's value, or NaN if the model gave none of the output that the metric reads."""
    return metric.value(scored) if metric.reads in scored.output else np.nan


def make_dataset(
    X: Any, y: Any, target: Predictions, learning: TaskFitting, rows: RowInputs, fit_params: Any, has_own_models: bool
) -> Dataset:
    """Check that the features, target and row inputs line up, and return them as a Dataset.

    `target` is `y` once validated. If the user brought their own models, those are given `y` in its original form.
    """
    fit_params = {} if fit_params is None else fit_params
    if not isinstance(fit_params, Mapping):
        raise InputError(
            f"{arg('fit_params')} must map the names of fit's arguments to their values.", argument="fit_params"
        )
    by_row = {Input("fit_params", name): value for name, value in fit_params.items()}
    check_indexes({Input("X"): X, Input("y"): y} | rows.given() | by_row)
    X = _indexable(X)
    truth = target.detached().truth
    check_rows({Input("X"): row_count(X) or 0, Input("y"): len(truth)})
    facts = replace(read_rows(rows, Input("X"), len(truth)), row_ids=_row_ids(X, y, len(truth)))
    if facts.crossed_groups:
        raise InputError(
            f"The columns of {arg('groups')} cross (neither is nested in the other), so folds cannot keep both kinds "
            "of group apart. Give only the column whose values will be new when the model is in use.",
            argument="groups",
        )
    values = learning.target_for_models(truth)
    y = _target_as_given(y, values) if has_own_models else values
    return Dataset(X, y, truth, target.task, learning, facts, fit_params, target.target)


def _target_as_given(y: Any, values: Array) -> Any:
    """Return a copy of `y` in its own type and shape, or `values` if parsing changed it, as from text to numbers."""
    array = np.asarray(y)
    if values.dtype.names:
        # Records keep the user's names of fields, if the fields are in the order and of the types that models take.
        kinds = "".join(array.dtype[name].kind for name in array.dtype.names or ())
        return array.copy() if kinds in ("bf", "bi", "bu") else values
    if array.dtype.kind not in ("OU" if values.dtype.kind == "U" else "biuf"):
        return values
    if not np.array_equal(array.ravel(), values.ravel()):
        return values
    return y.copy() if is_pandas(y) else array.copy()


def _indexable(X: Any) -> Any:
    """Return `X` in a form whose rows can be taken by position, or refuse it if it has no rows to count."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, pl.LazyFrame):
        return X.collect()
    if hasattr(X, "column_names"):
        return pl.DataFrame(X)
    if isinstance(X, Mapping):
        return pl.DataFrame(dict(X))
    if row_count(X) is None:
        raise InputError(
            f"{arg('X')} must be a table, an array, a sparse matrix or a list of rows, but is a {type(X).__name__}.",
            argument="X",
        )
    return X


def _row_ids(X: Any, y: Any, rows: int) -> Categorical:
    """Return an id for each row: the pandas index where there is one that tells the rows apart, else its position."""
    index = next((data.index for data in (X, y) if is_pandas(data)), None)
    if index is not None and index.is_unique:
        coded = factorize(vector(index.to_numpy(), Input("X")))
        if len(coded.values) == rows:
            return coded
    return Categorical(np.arange(rows, dtype=np.int32), np.arange(rows))
