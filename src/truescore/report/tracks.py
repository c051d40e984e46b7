"""Values and their intervals along a shared scale, which the page draws in HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, isfinite, log10
from typing import Literal

from truescore.document import wording as say
from truescore.document.sections import Ranking, Reference
from truescore.document.wording import HasBounds

_MOST_TICKS = 5
# Ticks with longer labels than this would run into each other on a phone, so there are fewer.
_SHORT_TICK = 5
# This percentage of the track is left free at each end, so that a dot there is whole.
_MARGIN = 4
_LARGE_UNITS = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True)
class TrackRow:
    """A named estimate. `aside` and `tag` follow the name, and `points` are drawn as rings, such as folds' scores."""

    name: str
    estimate: HasBounds
    tone: Literal["main", "weak", "plain"] = "plain"
    aside: str = ""
    tag: str = ""
    points: Sequence[float] = ()


@dataclass(frozen=True)
class Track:
    """Several estimates on a scale that is just long enough for them, for a dashed `mark` and for a solid `bar`."""

    rows: Sequence[TrackRow]
    mark: Reference | None = None
    bar: Reference | None = None
    # Differences are written with their sign.
    is_signed: bool = False
    also_covering: Sequence[float] = ()
    # Without this, the intervals decide how many decimals are written.
    given_places: int | None = None

    @cached_property
    def references(self) -> dict[str, Reference]:
        """The mark and the bar by those names, where each has a place on the scale."""
        given = {"mark": self.mark, "bar": self.bar}
        return {kind: reference for kind, reference in given.items() if reference and isfinite(reference.value)}

    @cached_property
    def _range(self) -> tuple[float, float]:
        """The least value to show, and the distance from it to the greatest."""
        values = [*self.also_covering, *(reference.value for reference in self.references.values())]
        for row in self.rows:
            values += [row.estimate.low, row.estimate.value, row.estimate.high, *row.points]
        finite = list(filter(isfinite, values)) or [0.0]
        width = max(finite) - min(finite)
        return min(finite), width if isfinite(width) and width > 1e-12 * abs(max(finite)) else 0

    def position(self, value: float) -> float | None:
        """Return where a value lies, in percent of the track, or None if the value is not finite."""
        low, width = self._range
        if not isfinite(value):
            return None
        return round(_MARGIN + (100 - 2 * _MARGIN) * (value - low) / width, 1) if width else 50

    def extent(self, row: TrackRow) -> tuple[float, float] | None:
        """Return the gaps to the left and right of a row's interval, in percent, or None if it has no interval."""
        start = self.position(row.estimate.low)
        return None if start is None else (start, round(100 - (self.position(row.estimate.high) or 100), 1))

    @cached_property
    def ticks(self) -> list[tuple[str, float]]:
        """The label and position of each of a few round values."""
        low, width = self._range
        # The grid lines run on into the margins, so those are labelled too.
        margin = width * _MARGIN / (100 - 2 * _MARGIN)
        ends = low - margin, low + width + margin
        ticks = _ticks(*ends, _MOST_TICKS) if width else {}
        if any(len(label) > _SHORT_TICK for label in ticks.values()):
            ticks = _ticks(*ends, _MOST_TICKS - 1)
        return [(label, self.position(value) or 0) for value, label in ticks.items()]

    @cached_property
    def places(self) -> int:
        """The number of decimals with which to write all of the track's values."""
        if self.given_places is not None:
            return self.given_places
        estimates = [row.estimate for row in self.rows]
        return places_of_differences(estimates) if self.is_signed else say.decimals(*estimates)

    def figure(self, value: float) -> str:
        """Write one of the track's values."""
        return say.number(value, self.places, "+" if self.is_signed else "")

    def bounds(self, row: TrackRow) -> str:
        """Write a row's interval, or return "" if it has none."""
        return _signed_bounds(row.estimate, self.places) if self.is_signed else say.span(row.estimate, self.places)


def places_of_differences(differences: Sequence[HasBounds]) -> int:
    """Return the decimal places at which none of these differences has a bound that rounds to zero."""
    usual = say.decimals(*differences)
    return max((say.places_of_difference(difference, usual) for difference in differences), default=usual)


def _signed_bounds(difference: HasBounds, places: int) -> str:
    """Write a difference's interval with the sign of each end, or return "" if it has none."""
    if not isfinite(difference.high - difference.low):
        return say.span(difference, places)
    return f"{say.number(difference.low, places, '+')} to {say.number(difference.high, places, '+')}"


def _ticks(low: float, high: float, most: int) -> dict[float, str]:
    """Label at most `most` round values from `low` to `high`, which are 1, 2 or 5 times a power of ten apart."""
    power = 10.0 ** floor(log10(high - low))
    for step in (power * factor for factor in (0.2, 0.5, 1, 2, 5)):
        if len(multiples := range(ceil(low / step), floor(high / step) + 1)) <= most:
            break
    size, unit = next((large for large in _LARGE_UNITS if step >= 10 * large[0]), (1, ""))
    places = max(-floor(log10(step) + 1e-9), 0)
    return {n * step: say.number(n * step / size, places) + unit if n else "0" for n in multiples}


def ranking_track(ranking: Ranking) -> Track:
    """Lay out a task's ranking as a track, on which the marked rows stand out."""
    rows = [TrackRow(row.name, row, "weak" if row.is_marked else "plain") for row in ranking.rows]
    # Without intervals, the largest value decides the decimals, which a tiny one would multiply.
    largest = max((row for row in ranking.rows if isfinite(row.value)), key=lambda row: abs(row.value), default=None)
    is_bare = largest is not None and not any(map(say.has_interval, ranking.rows))
    return Track(rows, ranking.reference, given_places=say.decimals(largest) if largest and is_bare else None)
