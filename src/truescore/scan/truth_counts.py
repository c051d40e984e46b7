"""What the first pass learns of the truth, which most often spares a pass to count the classes and to sample each."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Floats
from truescore.scan.chunks import is_sampled
from truescore.scan.row_sets import rows_a_stratum
from truescore.scan.table import Batch, copied_rows

# With more values, counting them here would take as long as the pass that it spares.
_MOST_VALUES = 16
# A batch only suggests how common a value is in the table, so this many times the rows that a sample needs are drawn.
_MARGIN = 2


@dataclass(frozen=True, eq=False)
class TruthCounts:
    """The rows of each stored value of the truth, and random rows of the values that the schema sample has few of."""

    rows: int
    # If some batch has too many values to count, these add up to less than `rows`.
    counts: Counter[Any]
    # For each value, the least probability that one of its rows had to be in the schema sample or in `drawn`.
    chances: dict[Any, float]
    drawn: list[pl.DataFrame]

    def __add__(self, other: "TruthCounts") -> "TruthCounts":
        chances = self.chances | {
            value: min(chance, self.chances.get(value, 1)) for value, chance in other.chances.items()
        }
        return TruthCounts(self.rows + other.rows, self.counts + other.counts, chances, self.drawn + other.drawn)

    @staticmethod
    def of(batch: Batch, telling: pl.Series, table_rows: int, chance: float) -> "TruthCounts":
        """Count one batch, given the truth of its `telling` rows. `chance` is that of the schema sample."""
        frame = batch.frame
        values = telling.unique()
        is_countable = len(values) <= _MOST_VALUES and not values.dtype.is_nested()
        counts = Counter[Any]()
        chances = {}
        is_drawn = np.zeros(len(frame), bool)
        for value in values.drop_nulls() if is_countable else ():
            has_value = batch.columns[values.name] == value
            counts[value] = int(has_value.sum())
            wanted = _MARGIN * rows_a_stratum(max(len(values), 2), int(frame.estimated_size()) // len(frame))
            chances[value] = min(max(wanted * len(frame) / (max(counts[value], 1) * table_rows), chance), 1)
            if chances[value] > chance:
                rows = np.flatnonzero(is_sampled(batch.positions, chances[value]))
                is_drawn[rows[has_value.gather(rows).fill_null(False).to_numpy()]] = True
        drawn = [copied_rows(frame, np.flatnonzero(is_drawn))] if is_drawn.any() else []
        return TruthCounts(len(frame), counts, chances, drawn)

    def stratum_totals(self, stratum_of: Mapping[Any, int], size: int) -> Floats | None:
        """Return the number of rows in each of so many strata, given each value's, or None if that is not known."""
        if size == 1:
            return np.array([float(self.rows)])
        if self.counts.total() < self.rows or not self.counts.keys() <= stratum_of.keys():
            return None
        strata = [stratum_of[value] for value in self.counts]
        return np.bincount(strata, list(self.counts.values()), size).astype(float)

    def covers(self, stratum_of: Mapping[Any, int], chances: Floats) -> bool:
        """Say whether the rows at hand hold all that a sample with this probability for each stratum would take."""
        return all(chances[stratum_of[value]] <= chance for value, chance in self.chances.items())
