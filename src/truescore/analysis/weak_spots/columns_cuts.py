"""Numbers, dates and times in bins, between round cut points."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truescore.analysis.weak_spots.conditions import MOST_BINS, Condition
from truescore.data.arrays import Array

Bins = tuple[NDArray[np.uint8], list[Condition]]
MISSING_BIN = MOST_BINS - 1
MOST_LEVELS = 12
_SHARES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
# How far a cut may move from its quantile to be round, as a share of the rows.
_LEEWAY = np.array([0.0125, 0.02, *[0.025] * 7, 0.02, 0.0125])
_SHORT_DIGITS = 6
_DATE_UNITS = ("Y", "M", "D", "h", "m", "s", "ms", "us", "ns")


def number_text(value: Any) -> str:
    """Write a number with the fewest digits that give it back exactly."""
    if isinstance(value, np.integer):
        return str(value)
    if value == 0 or 1e-5 <= abs(float(value)) < 1e15:
        return np.format_float_positional(value + 0, trim="-")
    return np.format_float_scientific(value, trim="-")


def number_bins(subject: str, values: Array, sample: Array, unit: str = "") -> Bins:
    """Cut numbers at round points. `sample` holds some of the values, sorted, and none that are missing."""
    sample = sample[np.isfinite(sample)]
    if not len(sample):
        return np.zeros(len(values), np.uint8), []
    distinct = np.unique(sample)
    if len(distinct) <= MOST_LEVELS:
        cuts = [low if _is_short(low) else _round_below(low, high) for low, high in pairwise(distinct)]
        codes = _count_passed(values, cuts, np.greater)
        # The sample may have missed a rare value, and then no bin is known to hold a single value.
        if ((distinct[codes] == values) | (values != values)).all():
            equal = [
                Condition(f"{subject} is {number_text(value)}{unit}", frozenset({code}))
                for code, value in enumerate(distinct)
                if _is_short(value)
            ]
            sides = [side for code, cut in enumerate(cuts) for side in _sides(subject, number_text(cut) + unit, code)]
            return codes, equal + sides
    return _quantile_bins(subject, values, sample, unit)


def _quantile_bins(subject: str, values: Array, sample: Array, unit: str) -> Bins:
    """Cut numbers near their quantiles. A value that fills several quantiles, such as 0, gets a bin to itself."""
    windows = list(_windows(sample))
    quantiles, counts = np.unique([middle for _, middle, _ in windows], return_counts=True)
    common = [value for value in quantiles[counts > 1] if _is_short(value)]
    cuts = {middle if middle in common else _round_cut(sample, low, middle, high) for low, middle, high in windows}
    codes = _count_passed(values, list(cuts), np.greater) + _count_passed(values, common, np.greater_equal)
    equal = []
    sides = []
    for position, cut in enumerate(sorted(cuts)):
        code = position + sum(bool(value <= cut) for value in common)
        sides += _sides(subject, number_text(cut) + unit, code)
        if cut in common:
            equal.append(Condition(f"{subject} is {number_text(cut)}{unit}", frozenset({code})))
    return codes, equal + sides


def date_bins(subject: str, values: Array, sample: Array, write: Callable[[Any], str]) -> Bins:
    """Cut dates at the starts of years, months, days or hours. `sample` is as for `number_bins`."""
    distinct = np.unique(sample)
    if len(distinct) <= MOST_LEVELS:
        cuts = sorted({_round_date(low + 1, high, high) for low, high in pairwise(distinct)})
    else:
        cuts = sorted({_round_date(*window) for window in _windows(sample)})
    # "<= 2024-03-01" would leave it open whether noon of that day is meant too.
    sides = [side for code, cut in enumerate(cuts) for side in _sides(subject, write(cut), code, ("<", ">="))]
    return _count_passed(values, cuts, np.greater_equal), sides


def _windows(sample: Array) -> Iterator[tuple[Any, Any, Any]]:
    """Yield each quantile between the lowest and the highest value that may stand for it."""
    positions = ((_SHARES + _LEEWAY * np.array([[-1], [0], [1]])) * (len(sample) - 1)).astype(int)
    return zip(*sample[positions], strict=True)


def _sides(subject: str, cut: str, last_below: int, signs: tuple[str, str] = ("<=", ">")) -> list[Condition]:
    return [
        Condition(f"{subject} {signs[0]} {cut}", frozenset(range(last_below + 1))),
        Condition(f"{subject} {signs[1]} {cut}", frozenset(range(last_below + 1, MISSING_BIN))),
    ]


def _count_passed(values: Array, cuts: Sequence[Any], passes: np.ufunc) -> NDArray[np.uint8]:
    """Return how many cuts each value passes. For so few cuts this is several times faster than a binary search."""
    codes = np.zeros(len(values), np.uint8)
    for cut in cuts:
        codes += passes(values, cut).view(np.uint8)
    return codes


def _is_short(value: Any) -> bool:
    return bool(value % 1 == 0) or len(Decimal(number_text(value)).normalize().as_tuple().digits) <= _SHORT_DIGITS


def _round_cut(sample: Array, low: Any, middle: Any, high: Any) -> Any:
    """Return a round cut in a quantile's window. Where that is one long value, the cut is in the gap above it."""
    if low == high and not _is_short(high) and high < sample[-1]:
        return _round_below(high, sample[np.searchsorted(sample, high, "right")])
    return _roundest(low, middle, high)


def _round_below(low: Any, high: Any) -> Any:
    """Return the roundest float that is at least `low` and below `high`."""
    return _roundest(low, low, np.nextafter(high, low))


def _roundest(low: Any, middle: Any, high: Any) -> Any:
    """Return the roundest number from `low` to `high`, in their type. Of equally round ones, the nearest `middle`."""
    if low <= 0 <= high:
        return type(middle)(0)
    first, target, last = (Decimal(number_text(value)) for value in (low, middle, high))
    largest = max(abs(first), abs(last)).adjusted()
    for power in range(largest, largest - 20, -1):
        for step in (Decimal(5).scaleb(power), Decimal(1).scaleb(power)):
            nearest = round(target / step) * step
            for cut in sorted((nearest, nearest - step, nearest + step), key=lambda cut: abs(cut - target)):
                if first <= cut <= last:
                    return type(middle)(int(cut) if isinstance(middle, np.integer) else str(cut))
    return middle


def _round_date(low: Any, middle: Any, high: Any) -> Any:
    """Return the start of the longest period that starts from `low` to `high`, as near `middle` as possible."""
    for unit in _DATE_UNITS:
        start = middle.astype(f"M8[{unit}]")
        starts = [cut for cut in np.array([start, start + 1]).astype(middle.dtype) if low <= cut <= high]
        if starts:
            return min(starts, key=lambda cut: abs(cut - middle))
    return middle
