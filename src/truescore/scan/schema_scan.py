"""The first pass, which gathers a large table's schema sample: random rows, and telling ones that must not be missed.

The telling rows are the first of each value of a column that has few, and those with each column's extremes. The
readers of small input then settle the task, the classes and the spellings from the sample, as they would from all rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from truescore.data import cells
from truescore.data.accumulators import merged
from truescore.data.arrays import Rows
from truescore.errors import InputError
from truescore.io.parts import check_types
from truescore.io.source import ReadOptions
from truescore.scan import table
from truescore.scan.chunked import MOST_GROUPS
from truescore.scan.chunks import is_sampled
from truescore.scan.columns import as_numbers
from truescore.scan.executor import Executor
from truescore.scan.sums import Numbers, Stretch, check_no_sums, numbers_in, stretch_of
from truescore.scan.table import POSITION, Batch, LargeTable, Piece, copied_rows
from truescore.scan.truth_counts import TruthCounts

# A column with more values than this is known to have many, and no more is asked.
FEW_VALUES = MOST_GROUPS
_FIRST_LOOK = 4 * FEW_VALUES
_LEAST_RANDOM_ROWS = 5000
_MOST_PATTERNS = 64
# Stacking two frames takes about as long as stacking this many.
_STACKED_AT_A_TIME = 32


@dataclass(frozen=True, eq=False)
class SampledRows:
    """The random and the telling rows of some batches, with their positions. They add up to the schema sample."""

    options: ReadOptions
    random: list[pl.DataFrame]
    telling: list[pl.DataFrame]
    # For each column, a part that has it as each type.
    types: dict[str, dict[pl.DataType, str]]

    def __add__(self, other: "SampledRows") -> "SampledRows":
        types = {name: titles | other.types[name] | titles for name, titles in self.types.items()}
        for name, titles in types.items():
            check_types(name, titles)
        both = SampledRows(self.options, self.random + other.random, self.telling + other.telling, types)
        return both if len(both.telling) < _STACKED_AT_A_TIME else both.stacked()

    def stacked(self) -> "SampledRows":
        """Return the rows as one frame of each kind, without those that earlier rows keep from being telling."""
        telling = _stacked(self.telling)
        return replace(
            self, random=[_stacked(self.random)], telling=[telling[_telling_rows(telling, self.options, {})]]
        )


def _stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return the frames end to end. A column with no value in some frame takes its type from the others."""
    untyped = (
        pl.DataFrame([column if column.count() else pl.Series(column.name, [None] * len(column)) for column in frame])
        for frame in frames
    )
    return pl.concat(untyped, how="vertical_relaxed", rechunk=True)


def _telling_in(column: pl.Series, options: ReadOptions, numbers: Numbers) -> Iterator[Sequence[int] | Rows]:
    """Yield indices of the rows that show what a column holds: the first of each value, and its extremes."""
    if isinstance(column.dtype, pl.Array):
        for index in range(column.dtype.size):
            yield from _extremes(as_numbers(column.arr.get(index), options))
    if column.dtype.is_nested():
        return
    first = column.head(_FIRST_LOOK).arg_unique()
    has_many = len(first) > FEW_VALUES
    yield (first if has_many else _first_of_each(column, first)).head(FEW_VALUES + 1).to_numpy()
    yield from _extremes(numbers[column.name] if column.name in numbers else as_numbers(column, options))


def _extremes(numbers: pl.Series | None) -> Iterator[Sequence[int] | Rows]:
    """Yield indices of the least and the greatest number, and of the first fraction, which rules out classes."""
    if numbers is not None and numbers.count():
        yield [numbers.arg_min() or 0, numbers.arg_max() or 0]
        if numbers.dtype.is_float():
            fractions = _fractions(numbers.head(100))
            yield (fractions if len(fractions) else _fractions(numbers))[:1]


def _fractions(numbers: pl.Series) -> Rows:
    """Return the indices of the numbers that are not whole."""
    values = numbers.to_numpy()
    return np.flatnonzero(np.floor(values) < values)


def _first_of_each(column: pl.Series, first: pl.Series) -> pl.Series:
    """Return the index of each distinct value's first row. `first` holds those found among the first rows."""
    if (column.dtype.is_integer() or column.dtype == pl.Boolean) and not column.has_nulls():
        values = column.to_numpy()
        # Most often the first rows hold every whole number of the range, and the others can add none.
        if int(values.max()) - int(values.min()) + 1 == len(first):
            return first
    return column.arg_unique()


def _by_gaps(frame: pl.DataFrame) -> list[Rows]:
    """Group the row indices by which cells they lack and how that is spelled, those with the fewest gaps first."""

    def gap(column: pl.Series) -> pl.Series:
        """Return 0 for a cell with a value, 1 for a null, and a code of its own for each word for missing."""
        if column.dtype != pl.String:
            return column.is_null().cast(pl.Int8)
        words = cells.MISSING_WORDS
        codes = range(2, len(words) + 2)
        spelled = column.str.strip_chars().str.to_lowercase()
        return spelled.replace_strict([None, *words], [1, *codes], default=0, return_dtype=pl.Int8)

    gaps = pl.DataFrame({str(index): gap(column) for index, column in enumerate(frame)})
    patterns = gaps.with_row_index("rows").group_by(gaps.columns).agg("rows")
    order = [pl.sum_horizontal(pl.col(gaps.columns) > 0), *map(pl.col, gaps.columns)]
    return [rows.to_numpy() for rows in patterns.sort(order)["rows"].head(_MOST_PATTERNS)]


def _telling_rows(frame: pl.DataFrame, options: ReadOptions, numbers: Numbers) -> Rows:
    """Return the indices of the rows that the schema sample must hold: each column's first values and extremes.

    `numbers` holds any columns that have been parsed already.
    """
    columns = pl.DataFrame([column for column in frame if column.name != POSITION])
    telling = [rows for column in columns for rows in _telling_in(column, options, numbers)]
    # A value's first row may be left out for another column's gap, while a row with other gaps is kept.
    for alike in _by_gaps(columns) if options.drop_missing else ():
        telling += [alike[rows] for column in columns[alike] for rows in _telling_in(column, options, {})]
    return np.unique(np.concatenate([np.asarray(rows, np.int64) for rows in [[0], *telling]]))


def _sample_batch(chance: float, options: ReadOptions, batch: Batch, numbers: Numbers) -> SampledRows:
    """Return one batch's share of the schema sample. Each row is a random one with the probability `chance`."""
    frame = batch.frame
    types = {name: {column.dtype: batch.title} if column.count() else {} for name, column in batch.columns.items()}
    random = copied_rows(frame, np.flatnonzero(is_sampled(batch.positions, chance)))
    return SampledRows(options, [random], [copied_rows(frame, _telling_rows(frame, options, numbers))], types)


def _sample_run(
    names: Sequence[str],
    chance: float,
    options: ReadOptions,
    is_text: bool,
    truth: str | None,
    table_rows: int,
    pieces: Sequence[Piece],
) -> tuple[SampledRows, list[Stretch], TruthCounts | None] | None:
    """Return one run's share of the schema sample, for text each batch's sums, and the counts of any `truth`.

    Return None if it has no rows.
    """
    total = None
    for piece in pieces:
        for batch in piece.batches(names):
            numbers = numbers_in(batch, options) if is_text else {}
            sampled = _sample_batch(chance, options, batch, numbers)
            counts = None if truth is None else TruthCounts.of(batch, sampled.telling[0][truth], table_rows, chance)
            total = merged(total, (sampled, [stretch_of(batch, numbers)] if is_text else [], counts))
    return total


def survey(
    large: LargeTable,
    names: Sequence[str],
    options: ReadOptions,
    runner: Executor,
    is_text: bool = False,
    truth: str | None = None,
) -> tuple[Batch, float, TruthCounts | None]:
    """Make the first pass. Return the schema sample, the probability of its random rows, and the counts of any `truth`.

    With `is_text`, a file that has a row of totals is refused.
    """
    wanted = min(table.SCHEMA_SAMPLE_ROWS, max(table.CHUNK_CELLS // len(names), _LEAST_RANDOM_ROWS))
    chance = wanted / large.rows
    job = partial(_sample_run, names, chance, options, is_text, truth, large.rows)
    total = runner.summed(job, *large.runs(names), "Surveying", large.is_dask)
    if total is None:
        raise InputError("The table has only empty rows. Check the step that wrote the table.")
    sampled, stretches, counts = total
    sampled = sampled.stacked()
    schema_sample = in_order([*sampled.random, *sampled.telling], large)
    if is_text:
        check_no_sums(stretches, schema_sample, options)
    return schema_sample, chance, counts


def in_order(frames: Sequence[pl.DataFrame], large: LargeTable) -> Batch:
    """Return sampled rows as one batch, each row once and in the table's order."""
    frame = _stacked(frames).unique(POSITION).sort(POSITION)
    return Batch(
        {column.name: column for column in frame.drop(POSITION)}, frame[POSITION].to_numpy(), "the table", large.place
    )
