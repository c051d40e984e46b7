"""The range of risks that charts show, and the thresholds at which net benefit is measured."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats
from truescore.engine.scored import RowValues, Scored
from truescore.engine.sorting import count_below

_MOST_THRESHOLDS = 22
# The lowest threshold is about this share of the observed risk. Below it, treating all is hard to beat.
_LOWEST = 1 / 8
# Only an outcome that is commoner than this gets thresholds above 95%.
_COMMON = 0.8
# The range reaches the risks of this share of the rows at each end, and of this share of the expected events.
_ROWS_REACHED = 0.99
_EVENTS_REACHED = 0.95


def _ladder(digits: Sequence[float], from_ten: Iterable[float]) -> Floats:
    """Return round risks in rising order: these digits in each decade under 10%, and then these percentages."""
    percentages = [digit * 10.0**power for power in range(-4, 1) for digit in digits]
    return np.array([round(percentage / 100, 10) for percentage in (*percentages, *from_ten)])


# The thresholds come from the finest of these that gives few enough.
_LADDERS = (
    _ladder(range(1, 10), range(10, 100, 2)),
    _ladder((1, 2, 3, 4, 5, 6, 8), [*range(10, 100, 5), 99]),
    _ladder((1, 2, 3, 5), [10, 15, 20, 25, *range(30, 100, 10), 95, 99]),
    _ladder((1, 2, 5), (10, 20, 30, 50, 70, 90)),
    _ladder((1,), (10, 20, 50, 90)),
)
_EDGES = np.concatenate([[0], _ladder((1, 1.5, 2, 2.5, 3, 4, 5, 6, 8), range(10, 101, 5))])


@dataclass(frozen=True)
class RiskRange:
    """The stated risks between which nearly all rows lie. The round `top` suits the end of an axis."""

    low: float
    high: float
    top: float


def risk_totals(stated: RowValues, edges: Floats, scored: Scored) -> Floats:
    """Sum the weights and the stated risks between each two edges of one chunk, as 2 × bars."""
    risks = stated(scored)
    data = scored.data
    # A risk on an edge goes to the bar above it, unless that is the last edge.
    bars = count_below(np.append(np.nextafter(edges[:-1], -np.inf), edges[-1]), np.ascontiguousarray(risks, float))
    totals = [np.bincount(bars, summed, len(edges) + 1)[1:-1] for summed in (data.weights, data.weighted(risks))]
    return np.array(totals, float)


def risk_range(scored: Scored, stated: RowValues) -> RiskRange:
    """Return the range of a model's risks without the few most extreme, which would leave a chart mostly empty."""
    totals, extent = scored.data.together(
        lambda: scored.summed(Call(risk_totals, stated, _EDGES)), lambda: scored.extent(stated)
    )
    rows, events = np.cumsum(totals, axis=1)
    first = np.searchsorted(rows, (1 - _ROWS_REACHED) * rows[-1])
    last = max(np.searchsorted(rows, _ROWS_REACHED * rows[-1]), np.searchsorted(events, _EVENTS_REACHED * events[-1]))
    top = float(_EDGES[last + 1])
    return RiskRange(max(float(_EDGES[first]), extent.low), min(top, extent.high), top)


def thresholds_for(observed_risk: float, top: float) -> list[float]:
    """Return about 20 round thresholds, from well under the observed risk up to the highest usual stated risk."""
    lowest = (observed_risk or top) * _LOWEST
    # The odds are tripled so that the curve passes the observed risk, even if all stated risks are far too low.
    highest = max(min(top, 0.99 if observed_risk > _COMMON else 0.95), 3 * observed_risk / (1 + 2 * observed_risk))
    choices = [ladder[(ladder >= min(lowest, 0.1)) & (ladder <= max(highest, ladder[0]))] for ladder in _LADDERS]
    return [float(threshold) for threshold in next(rungs for rungs in choices if len(rungs) <= _MOST_THRESHOLDS)]
