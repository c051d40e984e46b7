"""Reading a fitted model once for each raw column, with that column's values swapped for other rows'."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from truescore.data.arrays import Rows, is_pandas, vector
from truescore.data.features import raw_columns
from truescore.errors import Input, InputError
from truescore.fitting.problem import private_copy, take_rows
from truescore.fitting.readers import FOREIGN, Arrays, Fitted, Reader

# One prediction serves as many columns as fit in this, since a pipeline's cost is mostly for each call.
_CELLS_AT_A_TIME = 4_000_000


@dataclass(frozen=True)
class PermutingReader:
    """The first half of a part is read, and the second lends its values.

    Each array holds the rows as they are, and then once more for each of the columns, which go by position.
    """

    reader: Reader
    columns: tuple[int, ...]
    contained: ClassVar[bool] = True

    @property
    def width(self) -> int:
        return self.reader.width * len(self.columns)

    def read(self, fitted: Fitted) -> Arrays:
        (model, X), rows = fitted.whole(), len(fitted.truth) // 2

        def predicted(table: Any, positions: Rows) -> Arrays:
            truth = take_rows(fitted.truth, positions)
            return self.reader.read(Fitted(model, lambda: private_copy(table), lambda: (model, table), truth, {}))

        plain = predicted(take_rows(X, np.arange(rows)), np.arange(rows))
        plain.pop(FOREIGN, None)
        arrays = {name: np.concatenate([array] * (len(self.columns) + 1)) for name, array in plain.items()}
        for batch in self._batches(X, rows):
            tables = [_swapped(X, self.columns[at], changed, changed + rows) for at, changed in batch.items()]
            read = predicted(_stacked(tables), np.concatenate(list(batch.values())))
            places = np.concatenate([(at + 1) * rows + changed for at, changed in batch.items()])
            for name, array in arrays.items():
                array[places] = read[name]
        return arrays

    def _batches(self, X: Any, rows: int) -> Iterator[dict[int, Rows]]:
        """By each column's turn: the rows whose value changes, as only those need a new prediction."""
        raw, batch = list(raw_columns(X).values()), {}
        for at, column in enumerate(self.columns):
            if len(changed := _changed(raw[column], rows)):
                batch[at] = changed
            if sum(map(len, batch.values())) * len(raw) >= _CELLS_AT_A_TIME:
                yield batch
                batch = {}
        if batch:
            yield batch


def _changed(column: Any, rows: int) -> Rows:
    with suppress(InputError, TypeError, ValueError):
        values = vector(column, Input())
        own, lent = values[:rows], values[rows:]
        return np.flatnonzero(own.ne_missing(lent) if isinstance(own, pl.Series) else own != lent)
    return np.arange(rows)


def _swapped(X: Any, column: int, rows: Rows, lenders: Rows) -> Any:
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
    if isinstance(tables[0], pl.DataFrame):
        return pl.concat(tables, rechunk=True)
    if is_pandas(tables[0]):
        import pandas

        return pandas.concat(tables)
    return np.concatenate(tables)
