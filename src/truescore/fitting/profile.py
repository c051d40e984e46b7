"""What a model's training table looked like, and how far a new one has moved from it. Saved models name this module."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import isclose
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from scipy.special import bdtr, bdtrc

from truescore.data.arrays import Floats, Mask, Vector, frame_columns, is_pandas, missing, take, vector
from truescore.data.features import is_categorical, is_prose, raw_columns, read_feature, table_columns
from truescore.data.labels import spelling
from truescore.data.parsing import ColumnFormat
from truescore.errors import Input, InputError, listing, quote, significant
from truescore.fitting.plausible import (
    Fences,
    Vocabulary,
    checksums,
    date_fences,
    number_fences,
    quantile_fences,
    vocabulary_of,
)
from truescore.fitting.problem import row_count

Container: TypeAlias = Literal["pandas", "polars", "array"]
# Rarer levels may be people's names, and stay out of the saved model.
_FEWEST_ROWS = 5
_MOST_LEVELS = 200
_QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)
# A share has moved far once it differs by this much, and chance is this unlikely a cause.
_FAR = 0.1
_FAR_WITHIN_RANGE = 0.25
_CHANCE = 1e-4
# These words come before the cells that the description of a move quotes.
SUCH_AS = ", such as "


@dataclass(frozen=True)
class ColumnProfile:
    """A summary of one training column. The shares of levels and quantiles are of the rows that have a value."""

    name: str
    # The format is None for a column that no file reader knows, such as one of lists.
    written: ColumnFormat | None
    missing: float
    # For numbers, this maps some quantiles to the share of rows below each, and the share at or below it.
    shares_below: Mapping[float, tuple[float, float]] = field(default_factory=dict)
    levels: Mapping[str, float] = field(default_factory=dict)
    # Lookalikes are levels that differ only in their case or spaces.
    has_lookalikes: bool = False
    # These hold the plausible numbers or dates, and the known levels. Dates are counted in seconds.
    fences: Fences | None = None
    vocabulary: Vocabulary | None = None
    # New rows are meant to have new ids, groups and times, so nothing is said of those.
    is_watched: bool = True

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled profile. If it has no fences and vocabulary, derive them from its quantiles and levels."""
        if "fences" not in state:
            cuts = sorted(state["shares_below"])
            levels = state["levels"]
            vocabulary = Vocabulary(checksums(levels, True), True) if isclose(sum(levels.values()), 1) else None
            state = {**state, "fences": quantile_fences(cuts) if cuts else None, "vocabulary": vocabulary}
        self.__dict__.update(state)

    def spelled(self, text: pl.Series) -> pl.Series:
        """Respell each value that differs from a training level only in case or spaces as that level.

        Nothing is changed if training itself had levels that differ only in that way.
        """
        if self.has_lookalikes or not self.levels:
            return text
        others = [word for word in text.drop_nulls().unique() if word not in self.levels]
        known = {spelling(level): level for level in self.levels} if others else {}
        changes = {word: known[spelling(word)] for word in others if spelling(word) in known}
        return text.replace(changes) if changes else text


@dataclass(frozen=True)
class Profile:
    """A summary of a training table: its columns' distributions, and the container and types that they came in."""

    rows: int
    columns: Sequence[ColumnProfile]
    container: Container
    # These are the types of the categorical columns, in that container.
    categories: Mapping[Any, Any]
    # This lists every column of the training table in order, by its name or, in pandas, by any other label.
    labels: Sequence[Any] = ()
    # These are the types of the columns of dates and durations, in that container.
    time_types: Mapping[str, Any] | None = None
    # The NumPy types of numeric columns are kept, since a model that turns them into text tells 1 from 1.0.
    number_types: Mapping[str, Any] | None = None
    # For each pandas column of objects that had gaps, this says whether they were None, which is not NaN to a model.
    gaps_are_none: Mapping[str, bool] | None = None

    def shifts(self, columns: Mapping[str, Vector]) -> Iterator[str]:
        """Yield a sentence for each way in which a column of new rows has moved far from its training distribution."""
        return (f"Column {quote(name)} {move}." for name, move in self.moves(columns))

    def moves(self, columns: Mapping[str, Vector]) -> Iterator[tuple[str, str]]:
        """Yield the name of each column that has moved far, with words for how, such as "is missing in ..."."""
        for column in self.columns:
            if column.name not in columns or not column.is_watched:
                continue
            values = columns[column.name]
            gaps = missing(values)
            present = take(values, np.flatnonzero(~gaps))
            moves = [self._missing_shift(column, gaps)]
            if len(present) and isinstance(present, pl.Series):
                moves.append(self._level_shift(column, present))
            elif len(present) and column.shares_below:
                moves.append(self._range_shift(column, np.asarray(present, float)))
            yield from ((column.name, move) for move in moves if move)

    def _has_moved(self, is_marked: Mask, training_share: float, margin: float) -> bool:
        """Say whether the share of marked rows differs from training's by over `margin`, and by more than chance."""
        count = int(is_marked.sum())
        rows = len(is_marked)
        # The training share is a sample's too, and never quite 0 or 1.
        slack = (1 + 2 * (training_share * (1 - training_share) * self.rows) ** 0.5) / self.rows
        if count / rows > training_share + margin:
            return bool(bdtrc(count - 1, rows, min(training_share + slack, 1)) < _CHANCE)
        return count / rows < training_share - margin and bool(
            bdtr(count, rows, max(training_share - slack, 0)) < _CHANCE
        )

    def _missing_shift(self, column: ColumnProfile, gaps: Mask) -> str | None:
        """Describe how the column's share of missing values has moved since training, or return None if not far."""
        if not self._has_moved(gaps, column.missing, _FAR):
            return None
        return f"is missing in {gaps.mean():.0%} of the rows, against {column.missing:.0%} in training"

    def _level_shift(self, column: ColumnProfile, text: pl.Series) -> str | None:
        """Describe the column's new levels, or the level whose share moved most, or return None if little changed."""
        is_new = ~text.is_in(list(column.levels)).to_numpy()
        # A training row whose level only just made the list would have been rare without itself, as a new row is.
        present = self.rows * (1 - column.missing)
        counts = [round(share * present) for share in column.levels.values()]
        fewest = min(counts) if len(counts) == _MOST_LEVELS else _FEWEST_ROWS
        rare = max(1 - sum(count for count in counts if count > fewest) / max(present, 1), 0)
        if is_new.mean() > rare and self._has_moved(is_new, rare, _FAR):
            examples = listing(text.filter(is_new).value_counts(sort=True, name="(rows)").to_series().head(3))
            share = f"{is_new.mean():.0%}"
            return f"has levels that were absent or rare in training in {share} of the rows{SUCH_AS}{examples}"
        shares = dict(text.value_counts(normalize=True, name="(share)").rows())
        moves = {level: abs(shares.get(level, 0) - usual) for level, usual in column.levels.items()}
        # Each level's share moves by chance too, and this is well beyond what all of them would together.
        chance = sum(usual**0.5 for usual in column.levels.values()) * (1 / len(text) + 1 / self.rows) ** 0.5
        if sum(moves.values()) / 2 <= max(_FAR_WITHIN_RANGE, chance + 1 / len(text) ** 0.5):
            return None
        level = max(moves, key=moves.__getitem__)
        now = shares.get(level, 0)
        then = column.levels[level]
        return f"is {quote(level)} in {now:.0%} of the rows, against {then:.0%} in training"

    def _range_shift(self, column: ColumnProfile, values: Floats) -> str | None:
        """Describe how the column's numbers have moved from their training quantiles, or return None if not far."""
        least = min(column.shares_below)
        most = max(column.shares_below)
        # The two ends are training rows themselves, which in a small table is much of the share beyond them.
        usual = column.shares_below[least][0] + 1 - column.shares_below[most][1] + 2 / (self.rows + 1)
        is_outside = (values < least) | (values > most)
        has_left = is_outside.mean() > usual and self._has_moved(is_outside, usual, _FAR)
        by_quantile = column.shares_below.items()
        if not has_left and not any(
            self._has_moved(values <= cut, up_to, _FAR_WITHIN_RANGE) for cut, (_, up_to) in by_quantile
        ):
            return None
        now = " to ".join(significant(end, 4) for end in np.quantile(values, [_QUANTILES[0], _QUANTILES[-1]]))
        return (
            f"has moved: most values run from {now} (median {significant(np.median(values), 4)}), against "
            f"{significant(least, 4)} to {significant(most, 4)} in training"
        )


def profile_of(X: Any, formats: Mapping[str, ColumnFormat] | None, unwatched: Collection[str] = ()) -> Profile | None:
    """Describe a training table. Sparse matrices, images and documents have no profile.

    `formats` holds the columns that a model reads itself, if it does. `unwatched` names ids, groups and times.
    """
    raw = table_columns(X) if formats else raw_columns(X)
    if not raw:
        return None
    columns = []
    for name in formats or raw:
        column = ColumnProfile(name, None, 0.0, is_watched=False)
        with suppress(InputError, TypeError, ValueError):
            column = _column_profile(name, raw[name], formats[name] if formats else None, name not in unwatched)
        columns.append(column)
    types = {} if formats else {name: column.dtype for name, column in raw.items()}
    return Profile(
        row_count(X) or 0,
        columns,
        container_of(X),
        categories={name: dtype for name, dtype in types.items() if is_categorical(raw[name])},
        labels=tuple(frame_columns(X) or raw),
        time_types={name: dtype for name, dtype in types.items() if _is_time_type(dtype)},
        number_types={name: dtype for name in types if (dtype := _number_type(raw[name])) is not None},
        gaps_are_none={name: are_none for name in types if (are_none := gaps_are_none(raw[name])) is not None},
    )


def container_of(X: Any) -> Container:
    """Say whether the table is a pandas or a polars one. Anything else counts as an array."""
    if is_pandas(X):
        return "pandas"
    return "polars" if isinstance(X, pl.DataFrame | pl.LazyFrame) else "array"


def gaps_are_none(column: Any) -> bool | None:
    """Say whether a pandas column of objects marks its gaps with None. Return None for any other, or if it has none."""
    if not is_pandas(column) or column.dtype != object or not len(gaps := column[column.isna()]):
        return None
    return gaps.iloc[0] is None


def _number_type(column: Any) -> Any:
    """Return the NumPy type of a column of integers or floats, or None for any other column."""
    dtype = column[:0].to_numpy().dtype if isinstance(column, pl.Series) else column.dtype
    return dtype if isinstance(dtype, np.dtype) and dtype.kind in "iuf" else None


def _is_time_type(dtype: Any) -> bool:
    """Say whether a polars, pandas or NumPy type is one of dates or durations."""
    if isinstance(dtype, pl.DataType):
        return dtype in (pl.Date, pl.Datetime, pl.Duration)
    return getattr(dtype, "kind", None) in ("M", "m")


def as_numbers(values: Any) -> Floats:
    """Convert numbers or dates to floats. Dates become seconds, and a missing value becomes NaN."""
    if values.dtype.kind == "M":
        return np.asarray((values.astype("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return np.asarray(values, float)


def _column_profile(name: str, column: Any, written: ColumnFormat | None, is_watched: bool) -> ColumnProfile:
    """Summarize one training column: its share of gaps, and its levels, or its quantiles and fences."""
    values = read_feature(column, name, written) if written else vector(column, Input(column=name))
    gaps = missing(values)
    present = take(values, np.flatnonzero(~gaps))
    share = float(gaps.mean())
    if not len(present):
        return ColumnProfile(name, None, share)
    if isinstance(present, pl.Series):
        counts = present.value_counts(sort=True, name="(rows)")
        levels = {
            level: rows / len(present) for level, rows in counts.head(_MOST_LEVELS).rows() if rows >= _FEWEST_ROWS
        }
        # A model may read sentences by their words, though they recur. A built-in one does where there are many.
        is_free_text = (written is None or len(counts) > _MOST_LEVELS) and is_prose(present)
        return ColumnProfile(
            name,
            ColumnFormat("text"),
            share,
            levels=levels,
            has_lookalikes=counts.to_series().str.strip_chars().str.to_lowercase().n_unique() < len(counts),
            vocabulary=None if is_free_text else vocabulary_of(counts, _FEWEST_ROWS, ignores_case=written is not None),
            is_watched=is_watched,
        )
    numbers = as_numbers(present)
    if present.dtype.kind == "M":
        return ColumnProfile(name, ColumnFormat("dates"), share, fences=date_fences(numbers), is_watched=is_watched)
    finite = numbers[np.isfinite(numbers)]
    cuts = np.unique(np.quantile(finite, _QUANTILES, method="nearest")).tolist() if len(finite) else []
    below = {cut: (float((numbers < cut).mean()), float((numbers <= cut).mean())) for cut in cuts}
    fences = number_fences(finite) if len(finite) else None
    return ColumnProfile(name, ColumnFormat("numbers"), share, below, fences=fences, is_watched=is_watched)
