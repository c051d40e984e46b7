"""Finding a first or last row of a large text file that sums up the others, with no word such as Total."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import numpy as np
import polars as pl

from truescore.data.arrays import Floats
from truescore.errors import NeedsAllRows
from truescore.io import totals
from truescore.io.source import ReadOptions
from truescore.scan.columns import as_numbers
from truescore.scan.table import Batch

# Columns by name as `as_numbers` gives them, so that text is parsed once for its extremes and its sums.
Numbers: TypeAlias = Mapping[str, pl.Series | None]


@dataclass(frozen=True, eq=False)
class Stretch:
    """The sums and the end rows of some consecutive rows of one file. Each array has an entry for each column."""

    title: str
    rows: int
    # The position and the numbers of the first row, and of the last.
    ends: tuple[tuple[int, Floats], tuple[int, Floats]]
    sums: Floats
    counts: Floats


def numbers_in(batch: Batch, options: ReadOptions) -> Numbers:
    return {name: as_numbers(column, options) for name, column in batch.columns.items()}


def _matrix(batch: Batch, columns: Numbers) -> Floats:
    """Return the batch's numbers as a matrix with a row for each column, and NaN for whatever is no number."""
    numbers = np.full((len(columns), len(batch.positions)), np.nan)
    for index, parsed in enumerate(columns.values()):
        if parsed is not None and parsed.dtype.is_numeric():
            numbers[index] = parsed.to_numpy()
    return numbers


def stretch_of(batch: Batch, columns: Numbers) -> Stretch:
    """Return the sums of a batch's columns, with its first and last rows."""
    numbers = _matrix(batch, columns)
    first, last = ((int(batch.positions[row]), numbers[:, row].copy()) for row in (0, -1))
    is_finite = np.isfinite(numbers)
    return Stretch(
        batch.title, len(batch.positions), (first, last), numbers.sum(axis=1, where=is_finite), is_finite.sum(axis=1)
    )


def check_no_sums(stretches: Sequence[Stretch], schema_sample: Batch, options: ReadOptions) -> None:
    """Refuse a file whose first or last row is the sum or the mean of its others, by the rule for small files.

    The schema sample shows whether other rows have the same number.
    """
    in_order = sorted(stretches, key=lambda stretch: stretch.ends[0][0])
    files = [_joined(list(of_file)) for _, of_file in groupby(in_order, lambda stretch: stretch.title)]
    ends = [position for file in files for position, _ in file.ends]
    usual = _matrix(schema_sample, numbers_in(schema_sample, options))[:, ~np.isin(schema_sample.positions, ends)]
    for file in files:
        for position, row in file.ends if file.rows > totals.LEAST_ROWS else ():
            add_up = [
                count > 1 and totals.is_sum_or_mean(value, total - value, count - 1) and value not in others
                for value, total, count, others in zip(row, file.sums, file.counts, usual, strict=True)
                if np.isfinite(value)
            ]
            if totals.are_enough(add_up):
                raise NeedsAllRows(f"The row {schema_sample.place(position)} seems to hold totals. Remove that row.")


def _joined(stretches: Sequence[Stretch]) -> Stretch:
    """Merge the stretches of one file, which must be in order, into one."""
    first, last = stretches[0], stretches[-1]
    return Stretch(
        first.title,
        sum(stretch.rows for stretch in stretches),
        (first.ends[0], last.ends[1]),
        np.sum([stretch.sums for stretch in stretches], axis=0),
        np.sum([stretch.counts for stretch in stretches], axis=0),
    )
