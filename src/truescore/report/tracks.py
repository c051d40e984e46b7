"""Intervals as bars along a shared track, for the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10, nan
from typing import Generic, TypeVar

from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.records import Document, GlossaryEntry, MetricRecord, SliceRecord
from truescore.report.tables import worst_slices

_MOST_SLICES, _MOST_TICKS = 40, 4
# Beyond this many models, only the main metric has a bar for each.
MOST_BARS = 8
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
    # Round values along it, with their places.
    ticks: list[tuple[str, float | None]]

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
    ticks = _round_values(low, low + width) if width else []
    places = max(-floor(log10(ticks[1] - ticks[0]) + 1e-9), 0) if len(ticks) > 1 else 2
    return Track(rows, reference, place(reference), [(say.number(tick, places), place(tick)) for tick in ticks])


def _round_values(low: float, high: float) -> list[float]:
    """Two to four of them, 1, 2 or 5 times a power of ten apart."""
    power = 10.0 ** floor(log10(high - low))
    for step in (power * factor for factor in (0.2, 0.5, 1, 2, 5)):
        if len(multiples := range(ceil(low / step), floor(high / step) + 1)) <= _MOST_TICKS:
            break
    return [multiple * step for multiple in multiples]


def metric_tracks(document: Document) -> list[tuple[GlossaryEntry, Track[MetricRecord]]]:
    tracks = []
    for metric, entry in document.glossary.items():
        models = document.shown_models[: None if metric == document.main_metric else MOST_BARS]
        own = list(filter(None, (document.estimate(model, metric) for model in models)))
        if entry.gameable:
            # Its baseline is perfect, and says nothing.
            tracks.append((entry, _on_one_scale(own, nan, reach=(0, 1))))
        else:
            tracks.append((entry, _on_one_scale(own, document.value(BASELINE, metric))))
    return tracks


def slice_tracks(document: Document) -> dict[str, Track[SliceRecord]]:
    shown = {model: worst_slices(document, model, _MOST_SLICES) for model in document.shown_models}
    return {model: _on_one_scale(slices, document.value(model)) for model, slices in shown.items() if slices}
