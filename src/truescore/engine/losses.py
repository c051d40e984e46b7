"""Summaries of a loss that each row incurs: its mean, its median, and the gaps of calibration."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from truescore.data.arrays import Floats, Rows
from truescore.data.predictions import Reads
from truescore.engine.scored import Scored, table_of
from truescore.engine.threads import spans

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class MeanLoss:
    """The need for Σ loss / Σ size, where a row's size is 1 unless `size` says otherwise."""

    loss: Callable[[Scored], Floats]
    reads: Reads
    size: Callable[[Scored], Floats] | None = None
    # The greatest loss of a row, by the number of classes, where there is one.
    worst: Callable[[int], float] | None = None
    # The loss of a row that n units could plausibly have failed to show.
    unseen: Callable[[int], float] | None = None

    def losses(self, scored: Scored) -> Floats:
        with np.errstate(all="ignore"):
            return scored.once(self.loss, lambda: self.loss(scored))

    def sizes(self, scored: Scored) -> Floats | None:
        size = self.size
        return None if size is None else scored.once(size, lambda: size(scored))

    def denominator(self, scored: Scored) -> float:
        sizes = self.sizes(scored)
        return scored.data.total if sizes is None else float(scored.data.weighted(sizes).sum())

    def summarise(self, scored: Scored) -> Floats:
        total = self.denominator(scored)
        return np.array([scored.data.weighted(self.losses(scored)).sum() / total if total else np.nan])


@dataclass(frozen=True)
class MedianLoss:
    loss: Callable[[Scored], Floats]
    reads: Reads

    def losses(self, scored: Scored) -> Floats:
        return scored.once(self.loss, lambda: self.loss(scored))

    def summarise(self, scored: Scored) -> Floats:
        return np.array([weighted_median(self.losses(scored), scored.data.weights)])


def weighted_median(values: Floats, weights: Floats | None) -> float:
    """Midway between two values where the weight splits evenly, so that whole weights act as repeated rows."""
    if weights is None:
        return float(np.median(values))
    order = np.arange(len(values)) if (values[1:] >= values[:-1]).all() else np.argsort(values)
    share = np.cumsum(weights[order]) / weights.sum()
    return float(values[order[np.searchsorted(share, [0.5 - 1e-12, 0.5 + 1e-12])]].mean())


@dataclass(frozen=True)
class Calibration:
    """Per bin of predicted probability: its weight, and the sum of outcome minus probability."""

    weight: Floats
    gap: Floats
    reads: ClassVar[Reads] = "probabilities"

    @staticmethod
    def rows(scored: Scored, span: slice = slice(None)) -> tuple[Rows, Floats, Floats]:
        """Each row's bin, probability and gap: of the positive class, or of the likeliest of several."""
        stated, truth = scored.read("probabilities")[span], scored.data.truth[span]
        if stated.ndim == 1:
            happened = truth == scored.data.positive
        else:
            happened, stated = stated.argmax(axis=1) == truth, stated.max(axis=1)
        return np.minimum(stated * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.uint8), stated, happened - stated

    @staticmethod
    def summarise(scored: Scored) -> "Calibration":
        shape = (1, CALIBRATION_BINS)
        weight, gap = np.zeros(shape), np.zeros(shape)
        for span in spans(len(scored.data), 1 << 16):
            bins, _, gaps = Calibration.rows(scored, span)
            weights = None if scored.data.weights is None else scored.data.weights[span]
            weight += table_of(None, bins, weights, shape)
            gap += table_of(None, bins, gaps if weights is None else gaps * weights, shape)
        return Calibration(weight.T, gap.T)


@dataclass(frozen=True)
class RowFunction:
    """The need of a user's own function of (truth, prediction, sample_weight), which shares no summary."""

    function: Callable[..., Any]
    reads: Reads

    def arguments(self, scored: Scored) -> tuple[Any, Any]:
        data, said = scored.data, scored.read(self.reads)
        if self.reads == "values":
            return data.truth, said
        if self.reads == "labels":
            classes = np.array(data.classes)
            return classes[data.truth], classes[said.astype(int)]
        return (data.truth == data.positive).astype(int) if said.ndim == 1 else data.truth, said

    def summarise(self, scored: Scored) -> Floats:
        weights = np.ones(len(scored.data)) if scored.data.weights is None else scored.data.weights
        return np.array([float(self.function(*self.arguments(scored), sample_weight=weights))])
