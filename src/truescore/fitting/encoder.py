"""Turning a real table into numbers for the built-in models. Being a pipeline step, it is fitted inside each fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from truescore.data.arrays import Floats, Vector, vector
from truescore.data.dates import parse_times
from truescore.data.features import WORD, feature_format, is_prose, raw_columns, read_feature
from truescore.data.labels import spelling
from truescore.errors import InputError, listing, quote

_LEVELS, _WORDS = 200, 300
_MOST_DENSE_CELLS = 20_000_000
_MISSING = "(missing)"


def _text(column: Vector) -> pl.Series:
    text = pl.Series(column).cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.replace(["", "na", "nan", "n/a", "null"], _MISSING).fill_null(_MISSING)


def _commonest(words: pl.Series, most: int) -> list[str]:
    counted = words.alias("word").drop_nulls().value_counts().sort(["count", "word"], descending=[True, False])
    return list(counted["word"].head(most))


def _floats(column: Vector) -> Floats:
    if isinstance(column, pl.Series):
        column = _text(column).replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False).to_numpy()
    values = column.astype(float)
    return np.where(np.isfinite(values), values, np.nan)


def _dates(column: Vector, name: str) -> pl.Series:
    parsed = parse_times(column, f"Column {quote(name)}") if isinstance(column, pl.Series) else column
    return pl.Series(parsed.astype("datetime64[us]"))


@dataclass
class _Numbers:
    column: str
    is_date: bool
    median: float = 0.0
    mean: float = 0.0
    scale: float = 1.0
    had_gaps: bool = False

    def values(self, column: Vector) -> Floats:
        return _floats(_dates(column, self.column).dt.epoch("s").to_numpy() if self.is_date else column)

    def fit(self, column: Vector) -> "_Numbers":
        values = self.values(column)
        gaps = np.isnan(values)
        if not gaps.all():
            self.median, self.had_gaps = float(np.median(values[~gaps])), bool(gaps.any())
            values[gaps] = self.median
            self.mean, self.scale = float(values.mean()), float(values.std()) if np.ptp(values) else 1.0
        return self

    def terms(self) -> list[str | None]:
        return [None, _MISSING] if self.had_gaps else [None]

    def spread(self, column: Vector) -> Any:
        values = self.values(column)
        scaled = (np.nan_to_num(values, nan=self.median) - self.mean) / self.scale
        return np.column_stack([scaled, np.isnan(values)][: len(self.terms())])

    def compact(self, column: Vector) -> list[pl.Series]:
        return [pl.Series(self.values(column))]


@dataclass
class _Categories:
    """The commonest levels. Rarer and unseen ones are all zeros, or missing."""

    column: str
    # For a date column: "weekday" or "month".
    part: str | None = None
    levels: Sequence[str] = ()

    def text(self, column: Vector) -> pl.Series:
        if self.part is None:
            return _text(column)
        return _dates(column, self.column).dt.strftime("%A" if self.part == "weekday" else "%B").fill_null(_MISSING)

    def fit(self, column: Vector) -> "_Categories":
        self.levels = _commonest(self.text(column), _LEVELS)
        return self

    def terms(self) -> list[str | None]:
        return list(self.levels)

    def compact(self, column: Vector) -> list[pl.Series]:
        return [self.text(column).cast(pl.Enum(self.levels), strict=False)]

    def spread(self, column: Vector) -> Any:
        codes = self.compact(column)[0].to_physical()
        rows = np.flatnonzero(codes.is_not_null().to_numpy())
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, codes.drop_nulls().to_numpy())), (len(codes), len(self.levels))
        )


@dataclass
class _Words:
    """Free text, as which of the commonest words it holds."""

    column: str
    levels: Sequence[str] = ()

    def fit(self, column: Vector) -> "_Words":
        self.levels = _commonest(_text(column).str.extract_all(WORD).list.unique().explode(), _WORDS)
        return self

    def terms(self) -> list[str | None]:
        return list(self.levels)

    def spread(self, column: Vector) -> Any:
        words = (
            pl.DataFrame({"word": _text(column).str.extract_all(WORD).list.unique()}).with_row_index().explode("word")
        )
        words = words.with_columns(pl.col("word").cast(pl.Enum(self.levels), strict=False).to_physical()).drop_nulls()
        places = words["index"].to_numpy(), words["word"].to_numpy()
        return sparse.csr_array((np.ones(len(words)), places), (len(column), len(self.levels)))

    def compact(self, column: Vector) -> list[pl.Series]:
        return [pl.Series(word) for word in self.spread(column).astype(np.int8).toarray().T]


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Numbers, booleans, dates, categories and free text, with missing values and unseen categories.

    Numbers get their median where missing and are scaled, and categories are one-hot. With `compact`, for boosting,
    the result is a frame in which both stay as they are. Columns are found by name, so a table may hold others too.
    """

    def __init__(self, ignore: tuple[str, ...] = (), compact: bool = False) -> None:
        self.ignore, self.compact = ignore, compact

    def fit(self, X: Any, y: Any = None) -> "TableEncoder":
        self.parts_: list[_Numbers | _Categories | _Words] = []
        for name, raw in _columns(X).items():
            if name in self.ignore:
                continue
            column = read_feature(raw, name, feature_format(raw, name))
            parts: list[_Numbers | _Categories | _Words]
            if isinstance(column, pl.Series):
                parts = [
                    _Words(name)
                    if column.n_unique() > min(_LEVELS, len(column) / 2) and is_prose(column)
                    else _Categories(name)
                ]
            elif column.dtype.kind == "M":
                parts = [_Numbers(name, True), _Categories(name, "weekday"), _Categories(name, "month")]
            else:
                parts = [] if np.isnan(_floats(column)).all() else [_Numbers(name, False)]
            self.parts_ += [part.fit(column) for part in parts]
        if not self.parts_:
            raise InputError("No column is left to learn from. Add one, or drop fewer.")
        terms = sum(len(part.terms()) for part in self.parts_)
        self.sparse_ = terms > 5 * len(self.parts_) and terms * len(raw) > _MOST_DENSE_CELLS
        return self

    def transform(self, X: Any) -> Any:
        given = _columns(X)
        given = {spelling(name): column for name, column in given.items()} | given
        names = dict.fromkeys(part.column for part in self.parts_)
        if absent := [name for name in names if name not in given and spelling(name) not in given]:
            raise InputError(f"The table has no column {listing(absent)}, which the model was fitted on. Add it.")
        columns = {name: vector(given.get(name, given.get(spelling(name))), f"Column {quote(name)}") for name in names}
        if self.compact:
            series = [one for part in self.parts_ for one in part.compact(columns[part.column])]
            return pl.DataFrame({f"x{at}": one for at, one in enumerate(series)})
        blocks = [part.spread(columns[part.column]) for part in self.parts_]
        if self.sparse_:
            return sparse.csr_matrix(sparse.hstack([sparse.csr_array(block) for block in blocks]))
        return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])

    def terms(self) -> list[tuple[str, str | None]]:
        """The column and level behind each output column."""
        return [(part.column, level) for part in self.parts_ for level in part.terms()]


def _columns(X: Any) -> dict[str, Any]:
    columns = raw_columns(np.array(X, object) if isinstance(X, list) else X)
    if not columns:
        raise InputError(
            "The built-in models take a table or a two-dimensional array. For other input, pass your own model."
        )
    return columns
