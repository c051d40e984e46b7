"""What a model's training table looked like, and how far a new one has moved from it. Saved models name this module."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.special import bdtr, bdtrc

from truescore.data.arrays import Floats, Mask, is_pandas, missing, take, vector
from truescore.data.features import is_categorical, raw_columns, read_feature, table_columns
from truescore.data.labels import spelling
from truescore.data.parsing import ColumnFormat
from truescore.errors import Input, InputError, listing, quote, significant
from truescore.fitting.parser_step import as_pandas
from truescore.fitting.problem import row_count

# Rarer levels may be people's names, and stay out of the saved model.
_FEWEST_ROWS, _MOST_LEVELS = 5, 200
_QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)
# A share has moved far once it differs by this much, and chance is this unlikely a cause.
_FAR, _FAR_WITHIN_RANGE, _CHANCE = 0.1, 0.25, 1e-4


@dataclass(frozen=True)
class ColumnProfile:
    """The shares are of the rows that have a value."""

    name: str
    written: ColumnFormat
    missing: float
    # For numbers: at some quantiles, the share of rows below, and that at or below.
    shares_below: Mapping[float, tuple[float, float]] = field(default_factory=dict)
    levels: Mapping[str, float] = field(default_factory=dict)
    # Whether some levels differ only in their case or spaces.
    has_lookalikes: bool = False

    def spelled(self, text: pl.Series) -> pl.Series:
        """With each level that the model knows in its own case."""
        if self.has_lookalikes:
            return text
        known = {spelling(level): level for level in self.levels}
        return text.replace({word: known.get(spelling(word), word) for word in text.drop_nulls().unique()})


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: Sequence[ColumnProfile]
    container: Literal["pandas", "polars", "array"]
    # The types of the categorical columns, in that container.
    categories: Mapping[Any, Any]

    def as_trained(self, table: pl.DataFrame) -> Any:
        """For a model of the user's own, which reads no raw table."""
        if self.container == "pandas":
            return as_pandas(table, self.categories)
        return table.cast(dict(self.categories)) if self.container == "polars" else table.to_numpy()

    def shifts(self, table: pl.DataFrame) -> Iterator[str]:
        """A sentence for each column that has moved far."""
        for column in self.columns:
            values = vector(table[column.name], Input(column=column.name))
            gaps = missing(values)
            present = take(values, np.flatnonzero(~gaps))
            moves = [self._gap_move(column, gaps)]
            if len(present) and isinstance(present, pl.Series):
                moves.append(self._level_move(column, column.spelled(present)))
            elif len(present) and column.shares_below:
                moves.append(self._range_move(column, np.asarray(present, float)))
            yield from (f"Column {quote(column.name)} {move}." for move in moves if move)

    def _has_moved(self, is_so: Mask, usual: float, far: float) -> bool:
        count, rows = int(is_so.sum()), len(is_so)
        # The training share is a sample's too, and never quite 0 or 1.
        slack = (1 + 2 * (usual * (1 - usual) * self.rows) ** 0.5) / self.rows
        if count / rows > usual + far:
            return bool(bdtrc(count - 1, rows, min(usual + slack, 1)) < _CHANCE)
        return count / rows < usual - far and bool(bdtr(count, rows, max(usual - slack, 0)) < _CHANCE)

    def _gap_move(self, column: ColumnProfile, gaps: Mask) -> str | None:
        if not self._has_moved(gaps, column.missing, _FAR):
            return None
        return f"is missing in {gaps.mean():.0%} of the rows, against {column.missing:.0%} in training"

    def _level_move(self, column: ColumnProfile, text: pl.Series) -> str | None:
        is_new, rare = ~text.is_in(list(column.levels)).to_numpy(), max(1 - sum(column.levels.values()), 0)
        if is_new.mean() > rare and self._has_moved(is_new, rare, _FAR):
            examples = listing(text.filter(is_new).value_counts(sort=True, name="(rows)").to_series().head(3))
            return f"has new or once rare levels in {is_new.mean():.0%} of the rows, such as {examples}"
        shares = dict(text.value_counts(normalize=True, name="(share)").rows())
        moves = {level: abs(shares.get(level, 0) - usual) for level, usual in column.levels.items()}
        # Each level's share moves by chance too, and this is well beyond what all of them would together.
        chance = sum(usual**0.5 for usual in column.levels.values()) * (1 / len(text) + 1 / self.rows) ** 0.5
        if sum(moves.values()) / 2 <= max(_FAR_WITHIN_RANGE, chance + 1 / len(text) ** 0.5):
            return None
        level = max(moves, key=moves.__getitem__)
        now, then = shares.get(level, 0), column.levels[level]
        return f"is {quote(level)} in {now:.0%} of the rows, against {then:.0%} in training"

    def _range_move(self, column: ColumnProfile, values: Floats) -> str | None:
        least, most = min(column.shares_below), max(column.shares_below)
        usual = column.shares_below[least][0] + 1 - column.shares_below[most][1]
        is_outside = (values < least) | (values > most)
        has_left = is_outside.mean() > usual and self._has_moved(is_outside, usual, _FAR)
        by_quantile = column.shares_below.items()
        if not has_left and not any(
            self._has_moved(values <= at, up_to, _FAR_WITHIN_RANGE) for at, (_, up_to) in by_quantile
        ):
            return None
        now = " to ".join(significant(end, 4) for end in np.quantile(values, [_QUANTILES[0], _QUANTILES[-1]]))
        return (
            f"has moved: it mostly runs from {now}, with median {significant(np.median(values), 4)}, against "
            f"{significant(least, 4)} to {significant(most, 4)} in training"
        )


def profile_of(X: Any, formats: Mapping[str, ColumnFormat] | None) -> Profile | None:
    """`formats` holds the columns that a model reads itself, if it does. None for input that no file could hold."""
    raw = table_columns(X) if formats else raw_columns(X)
    with suppress(InputError, TypeError, ValueError):
        columns = [_column_profile(name, raw[name], formats[name] if formats else None) for name in formats or raw]
        categories = {name: column.dtype for name, column in raw.items() if is_categorical(column) and not formats}
        container: Literal["pandas", "polars", "array"] = "array"
        if not isinstance(X, np.ndarray):
            container = "pandas" if is_pandas(X) else "polars"
        return Profile(row_count(X) or 0, columns, container, categories) if columns else None
    return None


def _column_profile(name: str, column: Any, written: ColumnFormat | None) -> ColumnProfile:
    values = read_feature(column, name, written) if written else vector(column, Input(column=name))
    gaps = missing(values)
    present, share = take(values, np.flatnonzero(~gaps)), float(gaps.mean())
    if isinstance(present, pl.Series):
        counts = present.value_counts(sort=True, name="(rows)")
        levels = {
            level: rows / len(present) for level, rows in counts.head(_MOST_LEVELS).rows() if rows >= _FEWEST_ROWS
        }
        has_lookalikes = counts.to_series().str.strip_chars().str.to_lowercase().n_unique() < len(counts)
        return ColumnProfile(name, ColumnFormat("text"), share, levels=levels, has_lookalikes=has_lookalikes)
    if present.dtype.kind == "M":
        # New rows are meant to have new dates.
        return ColumnProfile(name, ColumnFormat("dates"), share)
    numbers = present.astype(float)
    cuts = np.unique(np.quantile(numbers, _QUANTILES, method="nearest")).tolist() if len(numbers) else []
    below = {cut: (float((numbers < cut).mean()), float((numbers <= cut).mean())) for cut in cuts}
    return ColumnProfile(name, ColumnFormat("numbers"), share, below)
