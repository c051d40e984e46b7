"""Intervals as bars along a shared track, for the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan
from typing import Generic, TypeVar

from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.records import Document, GlossaryEntry, MetricRecord, SliceRecord
from truescore.report.tables import worst_slices

_MOST_SLICES = 40
# In percent of the track, so that a dot at either end is whole.
_MARGIN = 3
Row = TypeVar("Row", MetricRecord, SliceRecord)


@dataclass(frozen=True)
class Placed(Generic[Row]):
    """Places along the track are in percent, or None for a number that is not there."""

    record: Row
    at: float | None
    start: float | None
    stop: float


@dataclass(frozen=True)
class Track(Generic[Row]):
    rows: list[Placed[Row]]
    # What the rows are judged by, and its place.
    reference: float
    mark: float | None

    @property
    def places(self) -> int:
        return say.decimals(*(row.record for row in self.rows))


def _on_one_scale(records: Sequence[Row], reference: float, reach: Sequence[float] = ()) -> Track[Row]:
    ends: list[float] = [end for one in records for end in (one.low, one.value, one.high)]
    finite = [end for end in (*ends, reference, *reach) if isfinite(end)] or [0.0]
    low, width = min(finite), max(finite) - min(finite)

    def place(value: float) -> float | None:
        if not isfinite(value):
            return None
        return round(_MARGIN + (100 - 2 * _MARGIN) * (value - low) / width, 1) if width else 50

    rows = [Placed(one, place(one.value), place(one.low), place(one.high) or 100) for one in records]
    return Track(rows, reference, place(reference))


def metric_tracks(document: Document) -> list[tuple[GlossaryEntry, Track[MetricRecord]]]:
    tracks = []
    for metric, entry in document.glossary.items():
        own = [one for one in document.metrics if one.metric == metric and one.model != BASELINE]
        if entry.gameable:
            # Its baseline is perfect, and says nothing.
            tracks.append((entry, _on_one_scale(own, nan, reach=(0, 1))))
        else:
            tracks.append((entry, _on_one_scale(own, document.value(BASELINE, metric))))
    return tracks


def slice_tracks(document: Document) -> dict[str, Track[SliceRecord]]:
    shown = {model: worst_slices(document, model, _MOST_SLICES) for model in document.model_names}
    return {model: _on_one_scale(slices, document.value(model)) for model, slices in shown.items() if slices}
