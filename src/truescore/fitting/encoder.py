"""The encoder turns a real table into numbers for the built-in models. Saved models name this module.

Being a pipeline step, it is fitted inside each fold.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import bdtrc
from sklearn.base import BaseEstimator, TransformerMixin

from truescore.data.arrays import Floats, Rows, Vector
from truescore.data.features import WORD, columns_named, feature_format, is_prose, read_feature, table_columns
from truescore.data.parsing import ColumnFormat, text_format
from truescore.errors import InputError, quote
from truescore.fitting.outcome import UnusableColumnWarning

_MOST_LEVELS = 200
_MOST_WORDS = 300
_SECONDS_A_DAY = 86_400
_MOST_DENSE_CELLS = 20_000_000
_MISSING = "(missing)"
# Saved models were fitted with exactly these words, so they cannot follow the file readers' longer lists.
_MISSING_WORDS = ("", "na", "nan", "n/a", "null")
# Saved models hold these names as levels.
_DATE_NAMES = {
    "weekday": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "month": "January February March April May June July August September October November December",
}
# A column is pointed out once this much more of it is unusable than in training, and chance is this unlikely a cause.
_MORE_UNUSABLE = 0.2
_CHANCE = 0.01
# Format 1 of the saved model does not record the share. With this one, only a nearly useless column is pointed out.
_UNRECORDED_SHARE = 0.5


def _smoothed_share(unusable: int, rows: int) -> float:
    """Return the share of unusable rows, kept off 0 and 1, since new rows may hold what these did not."""
    return (unusable + 1) / (rows + 2)


def _warn_if_unusable(column: str, unusable: int, rows: int, usual_share: float) -> None:
    """Warn if a column has far more missing or unknown values than its share in training makes likely."""
    if unusable > (usual_share + _MORE_UNUSABLE) * rows and bdtrc(unusable - 1, rows, usual_share) < _CHANCE:
        warnings.warn(
            f"Column {quote(column)} is missing or has a value that the model does not know in {unusable:,} of "
            f"{rows:,} rows, far more than in training. Check that the column is coded as it was in training.",
            UnusableColumnWarning,
            stacklevel=2,
        )


def _lower_case(column: Vector) -> pl.Series:
    return pl.Series(column).cast(pl.String).str.strip_chars().str.to_lowercase()


def _normalized_text(column: Vector, levels: Sequence[str] = ()) -> pl.Series:
    """Return the column as stripped lower-case text, with "(missing)" for nulls and for words that mean missing.

    Such a word stays as it is if it is one of `levels`.
    """
    text = _lower_case(column)
    return text.replace([word for word in _MISSING_WORDS if word not in levels], _MISSING).fill_null(_MISSING)


def _commonest(words: pl.Series, limit: int) -> dict[str, int]:
    """Return the counts of up to `limit` values, the most frequent first, with ties in alphabetical order."""
    counted = words.alias("word").drop_nulls().value_counts().sort(["count", "word"], descending=[True, False])
    return dict(counted.head(limit).iter_rows())


def _finite_or_nan(column: Vector) -> Floats:
    """Return the column as floats, with NaN in place of infinities."""
    values = np.asarray(column, float)
    return np.where(np.isfinite(values), values, np.nan)


def _filled(numbers: pl.Series, blank: int) -> Rows:
    """Return whole numbers as an array, with `blank` for nulls."""
    return np.asarray((numbers.fill_null(blank) if numbers.has_nulls() else numbers).to_numpy(), np.intp)


def _as_datetimes(column: Vector) -> pl.Series:
    return pl.Series(np.asarray(column, "datetime64[us]"))


@dataclass
class _Numbers:
    """Encodes a column of numbers, or of dates as seconds."""

    column: str
    is_date: bool
    median: float = 0.0
    mean: float = 0.0
    scale: float = 1.0
    had_gaps: bool = False
    unusable_share: float = _UNRECORDED_SHARE

    def values(self, column: Vector) -> Floats:
        """Return the column as floats, with dates in seconds and NaN for missing or infinite values."""
        return _finite_or_nan(_as_datetimes(column).dt.epoch("s").to_numpy() if self.is_date else column)

    def fit(self, column: Vector) -> "_Numbers":
        """Learn the column's median, mean, scale and share of gaps, and return this encoder."""
        values = self.values(column)
        gaps = np.isnan(values)
        self.unusable_share = _smoothed_share(int(gaps.sum()), len(gaps))
        if not gaps.all():
            self.median = float(np.median(values[~gaps]))
            self.had_gaps = bool(gaps.any())
            values[gaps] = self.median
            self.mean = float(values.mean())
            self.scale = float(values.std()) if np.ptp(values) else 1.0
        return self

    def terms(self) -> list[str | None]:
        """Label the outputs: None for the value itself, and "(missing)" for an indicator if training had gaps."""
        return [None, _MISSING] if self.had_gaps else [None]

    def checked_values(self, column: Vector) -> Floats:
        """Return the column as floats, and warn if far more of it is missing than in training."""
        values = self.values(column)
        _warn_if_unusable(self.column, int(np.isnan(values).sum()), len(values), self.unusable_share)
        return values

    def as_matrix(self, column: Vector) -> Any:
        """Return a matrix of the imputed and standardized values, and a gap indicator if training had gaps."""
        values = self.checked_values(column)
        gaps = np.isnan(values)
        scaled = (np.where(gaps, self.median, values) - self.mean) / self.scale
        return np.column_stack([scaled, gaps]) if self.had_gaps else scaled[:, None]

    def as_series(self, column: Vector) -> list[pl.Series]:
        """Return the column as one unscaled series that keeps its gaps, for boosting."""
        return [pl.Series(self.checked_values(column))]


@dataclass
class _Categories:
    """Encodes a column by its commonest levels. Rarer and unseen levels become all zeros, or missing."""

    column: str
    # For a date column, this is "weekday" or "month".
    part: str | None = None
    levels: Sequence[str] = ()
    unusable_share: float = _UNRECORDED_SHARE

    def text(self, column: Vector) -> pl.Series:
        """Return each row's level: its normalized text, or for a date the name of its weekday or month."""
        if self.part is None:
            return _normalized_text(column, self.levels)
        return pl.Series(self._date_names).gather(self._date_places(column))

    @property
    def _date_names(self) -> list[str]:
        return [_MISSING, *_DATE_NAMES[str(self.part)].split()]

    def _date_places(self, column: Vector) -> Rows:
        """Return the number of each row's weekday or month, counted from 1, or 0 for a missing date."""
        dates = _as_datetimes(column).dt
        return _filled(dates.weekday() if self.part == "weekday" else dates.month(), 0)

    def fit(self, column: Vector) -> "_Categories":
        """Learn the commonest levels and the share of rows that they will not cover, and return this encoder."""
        # Beside real gaps, "NA" may well be North America.
        self.levels = ["na"] if pl.Series(column).has_nulls() else []
        counts = _commonest(self.text(column), _MOST_LEVELS)
        self.levels = list(counts)
        # A level that occurs once stands for the new ones that later rows will bring.
        usable = sum(count for level, count in counts.items() if count > 1 and level != _MISSING)
        self.unusable_share = _smoothed_share(len(column) - usable, len(column))
        return self

    def terms(self) -> list[str | None]:
        """Label the one-hot outputs by their levels."""
        return list(self.levels)

    def codes(self, column: Vector) -> Rows:
        """Return each row's position among the levels, or -1 if it has none, and warn if far too many are unknown."""
        code_of = {level: code for code, level in enumerate(self.levels)}
        if self.part is not None:
            return np.array([code_of.get(name, -1) for name in self._date_names])[self._date_places(column)]
        missing = code_of.get(_MISSING, -1)
        code_of = dict.fromkeys([_MISSING, *_MISSING_WORDS], missing) | code_of
        text = _lower_case(column)
        text = text.fill_null(_MISSING) if text.has_nulls() else text
        places = _filled(text.cast(pl.Enum(list(code_of)), strict=False).to_physical().cast(pl.Int32), -1)
        codes = np.array([*code_of.values(), -1])[places]
        _warn_if_unusable(self.column, int(((codes < 0) | (codes == missing)).sum()), len(codes), self.unusable_share)
        return codes

    def as_series(self, column: Vector) -> list[pl.Series]:
        """Return the column as one Enum series with null for unknown levels."""
        return [pl.Series([*self.levels, None], dtype=pl.Enum(self.levels)).gather(self.codes(column))]

    def as_matrix(self, column: Vector) -> Any:
        """Return the column as a sparse one-hot matrix."""
        codes = self.codes(column)
        rows = np.flatnonzero(codes >= 0)
        return sparse.coo_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), len(self.levels)))


@dataclass
class _Words:
    """Encodes free text by which of the commonest words each row holds."""

    column: str
    levels: Sequence[str] = ()

    def fit(self, column: Vector) -> "_Words":
        """Learn the words that occur in the most rows, and return this encoder."""
        words = _normalized_text(column).str.extract_all(WORD).list.unique().explode()
        self.levels = list(_commonest(words, _MOST_WORDS))
        return self

    def terms(self) -> list[str | None]:
        """Label the outputs by their words."""
        return list(self.levels)

    def as_matrix(self, column: Vector) -> Any:
        """Return a sparse matrix with a column for each known word, which is 1 in the rows that hold it."""
        words = (
            pl.DataFrame({"word": _normalized_text(column).str.extract_all(WORD).list.unique()})
            .with_row_index()
            .explode("word")
        )
        words = words.with_columns(pl.col("word").cast(pl.Enum(self.levels), strict=False).to_physical()).drop_nulls()
        places = words["index"].to_numpy(), words["word"].to_numpy()
        return sparse.coo_array((np.ones(len(words)), places), (len(column), len(self.levels)))

    def as_series(self, column: Vector) -> list[pl.Series]:
        """Return a series of 0 and 1 for each known word, which says whether each row holds it."""
        return [pl.Series(word) for word in self.as_matrix(column).astype(np.int8).toarray().T]


class _Frame(pl.DataFrame):
    """A polars frame in which older versions of scikit-learn can find the categorical columns."""

    def __dataframe__(self, nan_as_null: bool = False, allow_copy: bool = True) -> Any:
        """Describe the columns' types, without any rows, through the data frame interchange protocol.

        Before 1.9, scikit-learn finds categories through this method, which polars 2 no longer has.
        """
        return self.head(0).to_arrow().__dataframe__(nan_as_null, allow_copy)


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Encodes numbers, booleans, dates, categories and free text, with missing values and unseen categories.

    Numbers get their median where missing and are scaled, and categories are one-hot. With `compact`, for boosting,
    the result is a frame in which both stay as they are. Columns are found by name, so a table may hold others too.
    `formats` says how columns of text are written; that of any other column is learned in the fit.
    """

    def __init__(
        self, ignore: tuple[str, ...] = (), compact: bool = False, formats: Mapping[str, ColumnFormat] | None = None
    ) -> None:
        self.ignore = ignore
        self.compact = compact
        self.formats = formats

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled encoder, and infer the columns' formats if it was saved without them."""
        if "formats" not in state:
            state = {**state, "formats": None, "formats_": _formats_from_parts(state.get("parts_", []))}
        super().__setstate__(state)

    def fit(self, X: Any, y: Any = None) -> "TableEncoder":
        """Choose and fit an encoding for each column that is not ignored, by the type of its values."""
        self.parts_: list[_Numbers | _Categories | _Words] = []
        self.formats_: dict[str, ColumnFormat] = {}
        for name, raw in table_columns(X).items():
            if name in self.ignore:
                continue
            column_format = (self.formats or {}).get(name) or feature_format(raw, name)
            column = read_feature(raw, name, column_format)
            parts: list[_Numbers | _Categories | _Words]
            if isinstance(column, pl.Series):
                parts = [
                    _Words(name)
                    if column.n_unique() > min(_MOST_LEVELS, len(column) / 2) and is_prose(column)
                    else _Categories(name)
                ]
            elif column.dtype.kind == "M":
                parts = [_Numbers(name, True), _Categories(name, "weekday"), _Categories(name, "month")]
            else:
                parts = [] if np.isnan(_finite_or_nan(column)).all() else [_Numbers(name, False)]
            self.parts_ += [part.fit(column) for part in parts]
            if parts:
                self.formats_[name] = column_format
        if not self.parts_:
            raise InputError("No column is left to learn from. Add a feature column, or drop fewer columns.")
        terms = sum(len(part.terms()) for part in self.parts_)
        self.sparse_ = terms > 5 * len(self.parts_) and terms * len(raw) > _MOST_DENSE_CELLS
        return self

    def adopt_formats(self, formats: Mapping[str, ColumnFormat | None]) -> None:
        """Take on the formats that the columns had in a file, after a fit on values that its reader had parsed."""
        for name, learned in self.formats_.items():
            if (in_file := formats.get(name)) and in_file.kind == learned.kind:
                self.formats_[name] = in_file
        self.formats = dict(self.formats_)

    def transform(self, X: Any) -> Any:
        """Encode the fitted columns of a table as a dense or sparse matrix, or with `compact` as a polars frame."""
        given = columns_named(X, self.formats_)
        columns = {name: read_feature(column, name, self.formats_[name]) for name, column in given.items()}
        if not any(map(len, columns.values())):
            raise InputError("The table has no rows to predict for.", argument="X")
        if self.compact:
            series = [output for part in self.parts_ for output in part.as_series(columns[part.column])]
            return _Frame({f"x{position}": output for position, output in enumerate(series)})
        blocks = [part.as_matrix(columns[part.column]) for part in self.parts_]
        if self.sparse_:
            return sparse.csr_matrix(sparse.hstack([sparse.csr_array(block) for block in blocks]))
        return _dense(blocks)

    def terms(self) -> list[tuple[str, str | None]]:
        """Return the input column and the level or word behind each output column. A plain number has None."""
        return [(part.column, level) for part in self.parts_ for level in part.terms()]

    def scales(self) -> Floats:
        """Return how many of its column's units, or days for dates, make up 1 in each output column."""
        scales = []
        for part in self.parts_:
            scale = 1.0
            if isinstance(part, _Numbers) and not self.compact:
                scale = part.scale / (_SECONDS_A_DAY if part.is_date else 1)
            scales += [scale if level is None else 1.0 for level in part.terms()]
        return np.array(scales)


def _dense(blocks: Sequence[Any]) -> Floats:
    """Put dense and sparse blocks side by side in one array, without a dense copy of each."""
    matrix = np.zeros((blocks[0].shape[0], sum(block.shape[1] for block in blocks)))
    start = 0
    for block in blocks:
        columns = matrix[:, start : start + block.shape[1]]
        if sparse.issparse(block):
            columns[block.row, block.col] = block.data
        else:
            columns[:] = block
        start += block.shape[1]
    return matrix


def _formats_from_parts(parts: Sequence[_Numbers | _Categories | _Words]) -> dict[str, ColumnFormat]:
    """Infer each column's format from its fitted encoders, for format 1 of the saved model, which holds no formats."""
    formats = {}
    for part in parts:
        if isinstance(part, _Numbers):
            plain = ColumnFormat("numbers", durations="their own unit")
            formats[part.column] = ColumnFormat("dates") if part.is_date else plain
        elif part.column not in formats:
            formats[part.column] = text_format(pl.Series(part.levels, dtype=pl.String))
    return formats
