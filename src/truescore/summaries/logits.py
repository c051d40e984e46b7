"""The range and the spread of a binary model's logits, which say whether a regression on them has a solution."""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from scipy.special import logit

from truescore.data.accumulators import Extent
from truescore.data.arrays import Floats
from truescore.engine.scored import Scored


@dataclass(frozen=True)
class Logits:
    """A model's logits, summed up. Each pair is for the non-events and then the events."""

    # Of the rows whose probability lies strictly between 0 and 1: their logits' range, and their weight.
    extents: tuple[Extent, Extent]
    weights: Floats
    # Those logits' weighted sum, and that of their squares.
    moments: Floats
    # The rows that were given a probability of 0 for their true class: their weight, and how many there are.
    wrong_weights: Floats
    wrong_rows: float

    def __add__(self, other: "Logits") -> "Logits":
        extents = self.extents[0] + other.extents[0], self.extents[1] + other.extents[1]
        return Logits(
            extents,
            self.weights + other.weights,
            self.moments + other.moments,
            self.wrong_weights + other.wrong_weights,
            self.wrong_rows + other.wrong_rows,
        )

    @property
    def extent(self) -> Extent:
        """The range of the finite logits, or only 0 if there are none."""
        return self.extents[0] + self.extents[1] if self.weights.any() else Extent(0.0, 0.0)

    @property
    def mean(self) -> float:
        return float(self.moments[0] / self.weights.sum()) if self.weights.any() else 0.0

    @property
    def deviation(self) -> float:
        """The standard deviation of the finite logits."""
        return sqrt(max(self.moments[1] / self.weights.sum() - self.mean**2, 0))

    @property
    def gap(self) -> float:
        """How far the finite logits of one class lie beyond all those of the other. It is negative if they overlap."""
        others, events = self.extents
        return max(events.low - others.high, others.low - events.high)


def _sum_logits(scored: Scored) -> Logits:
    """Describe the logits of one chunk's rows."""
    data = scored.data
    logits = logit(scored.output["probabilities"])
    is_event = data.truth == data.binary.positive
    is_finite = np.isfinite(logits)
    weights = data.weighted(np.ones(len(data)))
    classes = is_finite & ~is_event, is_finite & is_event
    others, events = (
        Extent(float(values.min(initial=inf)), float(values.max(initial=-inf)))
        for values in (logits[rows] for rows in classes)
    )
    wrong = (logits == inf) & ~is_event, (logits == -inf) & is_event
    is_wrong = wrong[0] | wrong[1]
    logits[~is_finite] = 0
    return Logits(
        (others, events),
        np.array([weights[rows].sum() for rows in classes]),
        np.array([np.einsum("i,i", weights, logits), np.einsum("i,i,i", weights, logits, logits)]),
        np.array([weights[rows].sum() for rows in wrong]),
        float(np.count_nonzero(is_wrong) if data.counts is None else data.counts[is_wrong].sum()),
    )


def logits_of(scored: Scored) -> Logits:
    """Describe the logits of all rows, once for each model."""
    return scored.once(Logits, lambda: (scored.by_class or scored).summed(_sum_logits))
