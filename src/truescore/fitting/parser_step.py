"""The command's reading of a file, as the first step of a saved model."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin

from truescore.data.features import columns_named, read_feature
from truescore.data.parsing import ColumnFormat


def as_pandas(table: pl.DataFrame, categories: Mapping[str, Any]) -> Any:
    """`categories` holds the pandas type of each categorical column."""
    import pandas

    columns = {column.name: pandas.Series(column.to_numpy(writable=True)) for column in table}
    return pandas.DataFrame(columns).astype({name: dtype for name, dtype in categories.items() if name in columns})


class TableParser(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Reads the features of a raw table as the command read them, and leaves its other columns out.

    `formats` is None for a column that the file itself typed. With `categories`, the result is a pandas frame.
    """

    def __init__(self, formats: Mapping[str, ColumnFormat | None], categories: Mapping[str, Any] | None = None) -> None:
        self.formats, self.categories = formats, categories

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None) -> "TableParser":
        return self

    def transform(self, X: Any) -> Any:
        parsed = []
        for name, column in columns_named(X, self.formats).items():
            written = self.formats[name]
            values = column.to_numpy() if written is None else read_feature(column, name, written)
            parsed.append(pl.Series(name, values, nan_to_null=True))
        table = pl.DataFrame(parsed)
        return table if self.categories is None else as_pandas(table, self.categories)
