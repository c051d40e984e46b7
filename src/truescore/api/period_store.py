"""What monitoring keeps of each period's rows. Beyond a small size it waits on disk, so that memory stays flat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from io import SEEK_END
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import TypeAlias

import numpy as np
import polars as pl

from truescore.api.dated_batches import DatedBatch
from truescore.api.predicting import PREDICTION, TRUTH
from truescore.data.labels import Label
from truescore.data.periods import Calendar
from truescore.errors import InputError, arg
from truescore.scan import table
from truescore.scan.chunks import is_sampled

# A stored frame's offset in the file, and its size in bytes.
Place: TypeAlias = tuple[int, int]
MOST_PERIODS = 2000
# A period's columns are compared with training on about this many of its rows, and fewer if the table is wide.
_SAMPLE_ROWS = 100_000
# More labelled rows than this are handed to the evaluation as a file.
_MOST_ROWS_IN_MEMORY = 2_000_000
_BYTES_IN_MEMORY = 64 << 20
DAY = "day"
_POSITION = "position"


@dataclass
class StoredPeriod:
    """The counts of a period's rows, and where its frames are."""

    start: date
    name: str
    rows: int = 0
    # The rows that got a prediction, those of them with a label, and those predicted positive.
    predicted: int = 0
    labelled: int = 0
    flagged: int = 0
    scoring: list[Place] = field(default_factory=list)
    # The sampled rows' predictions and dates, and their features.
    sampled: list[Place] = field(default_factory=list)
    features: list[Place] = field(default_factory=list)


class PeriodStore:
    """For each period, the scoring columns of all labelled rows, and all columns of an even sample of the rows."""

    def __init__(self, calendar: Calendar, positive: Label | None) -> None:
        self._calendar = calendar
        self._positive = positive
        self._periods: dict[date, StoredPeriod] = {}
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY, prefix="truescore-")  # noqa: SIM115
        self._sample_rows = _SAMPLE_ROWS
        # This holds the files of `labelled`, and goes when nothing refers to it.
        self.folder: TemporaryDirectory[str] | None = None

    def close(self) -> None:
        self._file.close()

    @property
    def periods(self) -> list[StoredPeriod]:
        """The periods that have rows, in time order."""
        return [self._periods[start] for start in sorted(self._periods)]

    def add(self, batch: DatedBatch) -> None:
        """Deal a batch's rows out to their periods."""
        self._sample_rows = min(_SAMPLE_ROWS, table.chunk_rows(batch.features.width))
        starts = self._calendar.starts(batch.days).alias("start").to_frame().with_row_index()
        by_start = starts.group_by("start").agg("index")
        self._check_count({*self._periods, *by_start["start"]})
        for start, rows in zip(by_start["start"], by_start["index"], strict=True):
            period = self._periods.setdefault(start, StoredPeriod(start, self._calendar.name(start)))
            scoring = batch.scoring[rows]
            positions = period.rows + np.arange(len(rows))
            period.rows += len(rows)
            period.predicted += scoring[PREDICTION].count()
            if self._positive is not None and scoring[PREDICTION].count():
                period.flagged += int((scoring[PREDICTION] == self._positive).sum())
            if len(labelled := scoring.drop_nulls([TRUTH, PREDICTION])):
                period.labelled += len(labelled)
                period.scoring.append(self._write(labelled))
            # The final sample is the rows that pass at the period's final size, which are among those that pass now.
            is_kept = is_sampled(positions, self._sample_rows / period.rows)
            dated = scoring.with_columns(batch.days[rows].alias(DAY), pl.Series(_POSITION, positions))
            period.sampled.append(self._write(dated.filter(is_kept)))
            if batch.features.width:
                period.features.append(self._write(batch.features[rows.filter(pl.Series(is_kept))]))

    def _check_count(self, starts: set[date]) -> None:
        if len(starts) > MOST_PERIODS:
            raise InputError(
                f"The dates from {min(starts)} to {max(starts)} fall in more than {MOST_PERIODS:,} "
                f"{self._calendar.unit}s. Choose a longer period with {arg('every')}, or keep only the recent rows.",
                argument="every",
            )

    def _write(self, frame: pl.DataFrame) -> Place:
        content = frame.write_ipc(None).getvalue()
        try:
            offset = self._file.seek(0, SEEK_END)
            self._file.write(content)
        except OSError as error:
            raise _no_room(error) from None
        return offset, len(content)

    def _frames(self, places: Sequence[Place]) -> Iterator[pl.DataFrame]:
        for offset, size in places:
            self._file.seek(offset)
            yield pl.read_ipc(self._file.read(size))

    def _joined(self, places: Sequence[Place]) -> pl.DataFrame:
        return pl.concat(self._frames(places), how="vertical_relaxed", rechunk=True)

    def sample(self, period: StoredPeriod) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the sampled rows' scoring columns with their dates, and their features. A small period is whole."""
        sampled = self._joined(period.sampled)
        is_kept = is_sampled(sampled[_POSITION].to_numpy(), self._sample_rows / period.rows)
        features = self._joined(period.features).filter(is_kept) if period.features else pl.DataFrame()
        return sampled.filter(is_kept), features

    def labelled(self, periods: Sequence[StoredPeriod]) -> pl.DataFrame | pl.LazyFrame:
        """Return the scoring table of these periods' labelled rows, which is lazy if they are many."""
        places = [place for period in periods for place in period.scoring]
        if sum(period.labelled for period in periods) <= _MOST_ROWS_IN_MEMORY:
            return self._joined(places)
        try:
            self.folder = self.folder or TemporaryDirectory(prefix="truescore-")
            paths = [Path(self.folder.name, f"{offset}.parquet") for offset, _ in places]
            for path, frame in zip(paths, self._frames(places), strict=True):
                if not path.exists():
                    frame.write_parquet(path, compression="lz4")
        except OSError as error:
            raise _no_room(error) from None
        return pl.concat(map(pl.scan_parquet, paths), how="vertical_relaxed", parallel=False)

    def thinned(self, period: StoredPeriod) -> pl.DataFrame:
        """Return as many of a period's labelled rows as suit memory, spread evenly."""
        chance = _MOST_ROWS_IN_MEMORY / period.labelled
        frames = (frame.filter(is_sampled(np.arange(len(frame)), chance)) for frame in self._frames(period.scoring))
        return pl.concat(frames, how="vertical_relaxed", rechunk=True)


def _no_room(error: OSError) -> InputError:
    return InputError(
        f"Cannot write the predictions to a temporary file: {error}. Set the environment variable TMPDIR to a "
        "writable folder with enough space."
    )
