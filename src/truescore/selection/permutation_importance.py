"""Permutation importance: what the main metric loses on held-out rows when one raw column is permuted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from math import ceil
from typing import Any, ClassVar

import numpy as np
import polars as pl

from truescore.data.arrays import Rows, is_pandas, vector
from truescore.data.features import raw_columns
from truescore.data.predictions import Predictions
from truescore.document.records import ColumnImportance
from truescore.engine.draws import make_draws
from truescore.engine.scored import Scored
from truescore.errors import Input, InputError, arg
from truescore.fitting.plan import FitTask
from truescore.fitting.problem import private_copy, take_rows
from truescore.fitting.readers import FOREIGN, Arrays, Fitted, Reader
from truescore.fitting.runner import FitRunner
from truescore.inference.multiplicity import ComparisonFamily
from truescore.inference.paired import difference
from truescore.selection.cross_validation import sample_of
from truescore.selection.refitting import Refitting

# Rows are sampled, so that there are about this many predictions in all, and within these limits.
_PREDICTIONS = 500_000
_FEWEST_ROWS, _MOST_ROWS = 2000, 20_000
# One prediction serves as many columns as fit in this, since a pipeline's cost is mostly for each call.
_CELLS_AT_A_TIME = 4_000_000


def permutation_importances(refitting: Refitting, model: str) -> list[ColumnImportance]:
    """Refit a model on its splits, and return what the metric loses by permuting each column, the largest first."""
    columns = refitting.used_columns(model)
    metric = refitting.metric
    settings = refitting.settings
    if not columns:
        raise InputError(
            f"Importances need columns to permute. Give {arg('X')} as a frame or a dense array.", argument="X"
        )
    data = _permuted_predictions(refitting, model, columns)
    plain, *permuted = (Scored(data, output) for output in data.models.values())
    draws = cache(lambda: make_draws(data, settings))
    importances = []
    for column, scored in zip(columns, permuted, strict=True):
        loss = difference(metric, plain, scored, settings, draws).difference(ComparisonFamily(settings.alpha))
        if metric.improving(metric.value(plain) - loss.value / 2) < 0:
            loss = loss.reversed()
        importances.append(ColumnImportance(model, column, loss.value, loss.low, loss.high))
    return sorted(importances, key=lambda importance: -np.nan_to_num(importance.value, nan=-np.inf))


def _permuted_predictions(refitting: Refitting, model: str, columns: Mapping[str, int]) -> Predictions:
    """Return a model's out-of-fold predictions, and then those with each column permuted, as if of further models."""
    dataset = refitting.dataset
    splits = refitting.distinct_splits()
    reader = PermutingReader(dataset.learning.reader(refitting.metric.reads), tuple(columns.values()))
    rng = np.random.default_rng([refitting.settings.seed, 3])
    # Values come from all tested rows, since a fold may be too small, or too alike, to permute within itself.
    tested = np.concatenate([split.test for split in splits])
    share = np.clip(_PREDICTIONS / len(columns), _FEWEST_ROWS, _MOST_ROWS) / len(tested)
    lenders = np.empty(len(dataset.truth), int)
    tests = {}
    folds = {}
    lenders[tested] = rng.permutation(tested)
    for fold, split in enumerate(splits):
        if dataset.scorable(test := sample_of(split.test, ceil(share * len(split.test)))):
            tests[fold] = test
            folds[FitTask(split, (np.concatenate([test, lenders[test]]),), [0], reader)] = fold
    by_version: dict[str, dict[int, Arrays]] = {str(index): {} for index in range(len(columns) + 1)}
    runner = FitRunner(dataset.problem, [refitting.candidates[model]], refitting.n_jobs, None, len(folds))
    for task, _, outcome in runner.run(list(folds)):
        if outcome.failure:
            raise InputError(f"There are no importances, since a fit or prediction failed: {outcome.failure.summary}")
        for name, array in outcome.parts[0].items():
            for by_fold, part in zip(by_version.values(), np.split(array, len(by_version)), strict=True):
                by_fold.setdefault(folds[task], {})[name] = part
    return dataset.out_of_fold(tests, by_version)


@dataclass(frozen=True)
class PermutingReader:
    """A reader that predicts rows as they are, and again with each column's values swapped for other rows'.

    The first half of the rows that it is given are predicted, and the second half lend their values. `columns` are
    positions in the table.
    """

    reader: Reader
    columns: tuple[int, ...]
    contained: ClassVar[bool] = True

    @property
    def width(self) -> int:
        return self.reader.width * len(self.columns)

    def read(self, fitted: Fitted) -> Arrays:
        """Return arrays that hold the plain predictions, followed by those with each of `columns` swapped."""
        (model, X) = fitted.whole()
        rows = len(fitted.truth) // 2

        def predict(table: Any, positions: Rows) -> Arrays:
            truth = take_rows(fitted.truth, positions)
            facing = Fitted(model, lambda: private_copy(table), lambda: (model, table), truth, {})
            return self.reader.read(replace(facing, on_training_rows=fitted.on_training_rows))

        plain = predict(take_rows(X, np.arange(rows)), np.arange(rows))
        plain.pop(FOREIGN, None)
        arrays = {name: np.concatenate([array] * (len(self.columns) + 1)) for name, array in plain.items()}
        for batch in self._batches(X, rows):
            tables = [
                _with_swapped_column(X, self.columns[index], changed, changed + rows)
                for index, changed in batch.items()
            ]
            swapped_arrays = predict(_stacked(tables), np.concatenate(list(batch.values())))
            places = np.concatenate([(index + 1) * rows + changed for index, changed in batch.items()])
            for name, array in arrays.items():
                array[places] = swapped_arrays[name]
        return arrays

    def _batches(self, X: Any, rows: int) -> Iterator[dict[int, Rows]]:
        """Yield batches of {index in `columns`: the rows that the swap changes}, since only those need predicting."""
        raw = list(raw_columns(X).values())
        batch = {}
        for index, column in enumerate(self.columns):
            if len(changed := _changed_rows(raw[column], rows)):
                batch[index] = changed
            if sum(map(len, batch.values())) * len(raw) >= _CELLS_AT_A_TIME:
                yield batch
                batch = {}
        if batch:
            yield batch


def _changed_rows(column: Any, rows: int) -> Rows:
    """Return which of the first `rows` rows differ from the row `rows` further on, or all if that cannot be told."""
    with suppress(InputError, TypeError, ValueError):
        values = vector(column, Input())
        row_values, lent_values = values[:rows], values[rows:]
        return np.flatnonzero(
            row_values.ne_missing(lent_values) if isinstance(row_values, pl.Series) else row_values != lent_values
        )
    return np.arange(rows)


def _with_swapped_column(X: Any, column: int, rows: Rows, lenders: Rows) -> Any:
    """Return a copy of these rows of `X` in which one column has the values of the `lenders` rows."""
    table = take_rows(X, rows)
    if isinstance(X, pl.DataFrame):
        return table.with_columns(X.to_series(column).gather(lenders))
    if is_pandas(X):
        table = table.copy()
        table.isetitem(column, X.iloc[lenders, column].set_axis(table.index))
    else:
        table[:, column] = X[lenders, column]
    return table


def _stacked(tables: Sequence[Any]) -> Any:
    """Join polars frames, pandas frames or arrays one below another."""
    if isinstance(tables[0], pl.DataFrame):
        return pl.concat(tables, rechunk=True)
    if is_pandas(tables[0]):
        import pandas

        return pandas.concat(tables)
    return np.concatenate(tables)
