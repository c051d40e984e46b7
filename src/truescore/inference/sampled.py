"""Each kind of summary under random weights, with the pseudo-rows that make its bounds cover.

A sample cannot show the errors that it happens to lack. So the pessimistic bound adds a little of the worst
that could have been seen, and the optimistic bound a little of the best.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from truescore.data.arrays import Floats
from truescore.engine import kernels
from truescore.engine.confusion import Confusion, tally_confusion
from truescore.engine.losses import CALIBRATION_BINS, Calibration, MeanLoss, MedianLoss, RowFunction
from truescore.engine.ranks import Contest, Ranking, Ranks
from truescore.engine.scored import Memo, Scored
from truescore.engine.threads import in_threads, spans
from truescore.inference.draws import Draws
from truescore.inference.estimate import NoInterval
from truescore.metrics.registry import Metric

PESSIMISTIC, PLAIN, OPTIMISTIC = -1, 0, 1
MIN_UNITS = 10


@dataclass(eq=False)
class Sampled(Memo):
    need: Any
    scored: Scored
    draws: Draws

    def values(self, metric: Metric, side: int) -> Floats:
        """The metric in each draw."""
        side = PLAIN if self.draws.settings.intervals == "classic" else side
        return self.once((metric, side), lambda: self._values(metric, side))

    def _values(self, metric: Metric, side: int) -> Floats:
        raise NotImplementedError

    def totals(self, key: Any, cells: Any, size: int, values: Floats | None = None) -> Floats:
        return self.draws.totals((self.scored, self.need, key), cells, size, values)

    def weight(self) -> Floats:
        return self.draws.once("weight", lambda: self.draws.totals("all rows", None, 1).ravel())

    def require_units(self) -> None:
        units = self.scored.data.units
        if units.count < MIN_UNITS:
            raise NoInterval(f"an interval needs {MIN_UNITS} {units.kind}, and there are {units.count}")


class SampledConfusion(Sampled):
    def plain(self) -> Confusion:
        return self.once("plain", lambda: tally_confusion(self.scored, self.totals))

    def nudged(self, shape: float, side: int, pooled: bool, right: bool) -> Confusion:
        """With a pseudo-row per class, predicted rightly or else as another class, which varies over the draws."""
        plain, extra = self.plain(), self.draws.class_pseudo(shape, side, pooled)
        if right:
            return replace(plain, right=plain.right + extra)
        classes = np.flatnonzero(plain.seen) if plain.seen.sum() > 1 else np.arange(len(plain.seen))
        mistaken = plain.mistaken.copy()
        for turn, band in enumerate(spans(self.draws.count, self.draws.count // 12)):
            mistaken[classes, band] += extra[np.roll(classes, 1 + turn % (len(classes) - 1)), band]
        return replace(plain, missed=plain.missed + extra, mistaken=mistaken)

    def with_pseudo(self, metric: Metric, shape: float, side: int, right: bool) -> Floats:
        key = (shape, side, metric.pooled, right)
        return metric.compute(self.once(key, lambda: self.nudged(*key), keep=len(self.plain().seen) <= 200))

    def _values(self, metric: Metric, side: int) -> Floats:
        return self.with_pseudo(metric, 0.5, side, side == OPTIMISTIC) if side else metric.compute(self.plain())


class SampledRanks(Sampled):
    def _values(self, metric: Metric, side: int) -> Floats:
        ranks, binned = self.once("ranks", self._ranks)
        # Binning moves the metric slightly; the draws keep their spread, and are centred on the exact value.
        return metric.compute(ranks[side]) + (metric.value(self.scored) - float(metric.compute(binned)[0]))

    def _ranks(self) -> tuple[dict[int, Ranks], Ranks]:
        contests = self.need.contests(self.scored.data)
        extra = {side: self.draws.class_pseudo(0.5, side) for side in (PESSIMISTIC, OPTIMISTIC)}
        states = in_threads(lambda contest: self._contest(contest, extra), contests, len(contests) * 8192)
        sides = [Ranks(*np.stack(parts, axis=1)) for parts in zip(*states, strict=True)]
        return dict(zip((PESSIMISTIC, PLAIN, OPTIMISTIC), sides, strict=False)), sides[-1]

    def _contest(self, contest: Contest, extra: dict[int, Floats]) -> list[Floats]:
        data, (cells, size) = self.scored.data, contest.cells(self.scored)
        rows = contest.rows(self.scored)
        draws = self.draws if contest.rival is None else self.draws.on(rows, data)
        totals = draws.totals((self.scored, contest), cells, size)
        rival = contest.rival
        if rival is None:
            # Any other class serves as the pseudo-negative; the next one keeps the contests' weights independent.
            present = np.flatnonzero(data.class_totals)
            rival = int(present[np.searchsorted(present, contest.label, "right") % len(present)])
        worst, plain, best = np.zeros((3, 4, draws.count))
        # Pessimistic: a negative above every score and a positive below. Optimistic: the other way round.
        worst[1], best[0] = extra[PESSIMISTIC][rival], extra[OPTIMISTIC][contest.label]
        best[3] = best[0]
        for state in (worst, plain, best):
            kernels.sweep_bins(totals, state)
        kernels.sweep_bins(np.stack([np.zeros(draws.count), extra[PESSIMISTIC][contest.label]]), worst)
        best[1] += extra[OPTIMISTIC][rival]
        return [
            worst,
            plain,
            best,
            self.scored.once((contest, "binned"), lambda: contest.binned(self.scored, cells, size)),
        ]


class SampledMean(Sampled):
    def _values(self, metric: Metric, side: int) -> Floats:
        need, classes = self.need, len(self.scored.data.classes)
        if need.worst is None:
            self.require_units()
        loss, size = self.once("totals", self._totals)
        if side and need.worst is not None:
            extra = self.draws.class_pseudo(0.5, side, pooled=True).sum(axis=0)
            loss, size = loss + extra * (need.worst(classes) if side == PESSIMISTIC else 0), size + extra
        elif side:
            unit_loss, unit_size = self.once("extremes", self._extremes)[side]
            extra = 2 * self.draws.pseudo(1, 1, side)[0]
            loss, size = loss + extra * unit_loss, size + extra * unit_size
        with np.errstate(all="ignore"):
            return metric.compute(loss / size)

    def _totals(self) -> tuple[Floats, Floats]:
        sizes = self.need.sizes(self.scored)
        loss = self.totals("loss", None, 1, self.need.losses(self.scored))[0]
        return loss, self.weight() if sizes is None else self.totals("size", None, 1, sizes)[0]

    def _extremes(self) -> dict[int, tuple[float, float]]:
        """The loss and size of the unit that pulls the mean up most, and of the one that pulls it down most."""
        units = self.scored.data.units
        loss, size = unit_losses(self.need, self.scored)
        if units.copies is not None:
            loss, size = loss / units.copies, size / units.copies
        pull = loss - self.scored.summary(self.need)[0] * size if size.strides[0] else loss
        worst, best = pull.argmax(), pull.argmin()
        floor = self.need.unseen(units.count) * size[worst] if self.need.unseen else 0
        return {PESSIMISTIC: (max(loss[worst], floor), size[worst]), OPTIMISTIC: (loss[best], size[best])}


def unit_losses(need: MeanLoss, scored: Scored) -> tuple[Floats, Floats]:
    """Each unit's total loss and total size."""
    data, sizes, totals = scored.data, need.sizes(scored), scored.data.units.totals
    return totals(data.weighted(need.losses(scored))), totals(data.weights if sizes is None else data.weighted(sizes))


class SampledMedian(Sampled):
    def _values(self, metric: Metric, side: int) -> Floats:
        self.require_units()
        edges, below = self.once("below", self._below)
        data = self.scored.data
        sizes = data.units.totals(data.weights)
        typical = (sizes**2 / (1 if data.units.copies is None else data.units.copies)).sum() / data.total
        # The pseudo-unit lies at infinity for the pessimistic bound, and at 0 for the optimistic one.
        half = (below[-1] - side * typical * self.draws.pseudo(1, 1, side)[0]) / 2
        ladder = np.concatenate([[0], edges, [np.finfo(float).max]])
        return np.asarray(ladder[(below < half).sum(axis=0) + (half > 0)])

    def _below(self) -> tuple[Floats, Floats]:
        losses, weights = self.need.losses(self.scored), self.scored.data.weights
        edges = np.sort(losses)
        if len(edges) > 1000:
            # Cubes crowd the edges around the median, where the draws land.
            levels = 0.5 + np.linspace(-1, 1, 1000) ** 3 / 2
            ranks = (levels * (len(edges) - 1)).astype(int)
            edges = (
                edges[ranks] if weights is None else np.quantile(losses, levels, weights=weights, method="inverted_cdf")
            )
        edges = np.unique(edges)
        cells = np.minimum(np.searchsorted(edges, losses), len(edges) - 1).astype(np.int32)
        return edges, self.totals("bins", cells, len(edges)).cumsum(axis=0)


class SampledCalibration(Sampled):
    def _values(self, metric: Metric, side: int) -> Floats:
        self.require_units()
        drawn = self.once("bins", self._bins)
        if side != OPTIMISTIC:
            return metric.compute(drawn)
        # Noise alone gives a positive error, so the lower bound takes off as much as noise could have added.
        exact = self.scored.summary(Calibration)
        noise = np.abs(drawn.gap / drawn.weight - exact.gap / exact.weight.sum()).sum(axis=0)
        # Few units understate their own spread, which Student's t makes up for.
        units, tail = self.scored.data.units.count, self.draws.settings.alpha / 2
        noise *= stdtrit(units - 1, tail) / ndtri(tail) * np.sqrt((units + 1) / (units - 1))
        return np.asarray(np.maximum(metric.value(self.scored) - noise, 0))

    def _bins(self) -> Calibration:
        bins, _, gaps = Calibration.rows(self.scored)
        return Calibration(self.weight()[None], self.totals("gaps", bins, CALIBRATION_BINS, gaps))


class SampledFunction(Sampled):
    def _values(self, metric: Metric, side: int) -> Floats:
        self.require_units()
        return self.once("values", lambda: metric.compute(self._call()))

    def _call(self) -> Floats:
        truth, said = self.need.arguments(self.scored)
        weights = map(self.draws.row_weights, range(self.draws.count))
        return np.array([self.need.function(truth, said, sample_weight=weight) for weight in weights], float)


_KINDS: dict[type, type[Sampled]] = {
    Confusion: SampledConfusion,
    Ranking: SampledRanks,
    MeanLoss: SampledMean,
    MedianLoss: SampledMedian,
    Calibration: SampledCalibration,
    RowFunction: SampledFunction,
}


def sampled(metric: Metric, scored: Scored, draws: Draws) -> Sampled:
    need = metric.needs
    kind = _KINDS[need if isinstance(need, type) else type(need)]
    return draws.once((scored, need), lambda: kind(need, scored, draws))
