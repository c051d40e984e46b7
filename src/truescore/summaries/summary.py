"""What every summary does, and what it needs from a metric.

A sample cannot show the errors that it happens to lack. So the draws for the pessimistic bound add a pseudo-row with a
little of the worst that could have been seen, and those for the optimistic bound a little of the best.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, isinf, isnan
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.clusters import MIN_CLUSTERS
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.engine.table import Tabulation

PESSIMISTIC, PLAIN, OPTIMISTIC = -1, 0, 1
# With half a row in each of two classes, the draws of accuracy give Clopper and Pearson's exact bounds.
HALF_ROW = 0.5
# A stratum or a label whose weight lies in fewer clusters than this shows nothing of how they differ.
FEWEST_WITH_A_SPREAD = 1.5
# A sum of many float64 terms can be off by this share of a metric.
ROUNDING = 1e-11

Totals = TypeVar("Totals")


class NoInterval(Exception):
    """These rows allow no interval; the message is the reason."""


class Formula(Protocol):
    """What a summary needs from a metric: how to compute it from the summary's totals, and how it behaves."""

    @property
    def direction(self) -> int:
        """The sign of the metric: 1 where fewer errors raise the value, and -1 where they lower it."""

    @property
    def pooled(self) -> bool:
        """Whether the metric pools all classes, so that they share their pseudo-rows."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that the metric can take."""

    def compute(self, totals: Any) -> Floats:
        """Return the metric in each draw, from the summary's totals."""

    def value(self, scored: Scored) -> float:
        """Return the metric's point estimate for a model."""


class PseudoRowSide(NamedTuple):
    """The pseudo-rows that some draws get: pessimistic ones, optimistic ones or none, and how much they weigh."""

    side: int
    # Each weighs this many rows, or a typical cluster if that is less.
    rows: float = 1.0
    # In a comparison the row counts for one model and against the other.
    is_paired: bool = False

    @property
    def is_cautious(self) -> bool:
        """Whether a pseudo-row weighs a whole cluster, because it is unknown how far rows err together."""
        return isinf(self.rows)

    def weight(self, data: Predictions) -> float:
        """Return a pseudo-row's weight before its Gamma factor: `rows` typical rows, but at most a typical cluster."""
        return min(self.rows * data.by_rows.typical_cluster_weight, data.typical_cluster_weight)

    def weights(self, data: Predictions) -> Floats:
        """Return each stratum's pseudo-row weight: `rows` of its typical rows, but at most its typical cluster."""
        if self.is_cautious:
            return data.strata.typical_weight
        return np.minimum(self.rows * data.by_rows.strata.typical_weight, data.strata.typical_weight)

    def by_stratum(self, data: Predictions, draws: Draws, shape: float, pooled: bool = False) -> Floats:
        """Return the random weight of each stratum's pseudo-row, as strata × draws.

        If `pooled`, all strata share the weight of two pseudo-rows.
        """
        weight = self.weights(data)
        if pooled:
            shape *= 2 / max(int(np.count_nonzero(weight)), 1)
        return self.gammas(draws, shape, len(weight)) * weight[:, None]

    def gammas(self, draws: Draws, shape: float, rows: int = 1) -> Floats:
        """Return the Gamma factors of so many pseudo-rows on this side, as rows × draws."""
        if self.is_paired:
            # One row serves both models, and counts twice.
            return draws.pseudo(shape / 2, rows, PLAIN)
        return draws.pseudo(shape, rows, self.side)


UPRIGHT = PseudoRowSide(PLAIN)
WHOLE_CLUSTER = inf


@dataclass(frozen=True)
class Pair:
    """A model and its reference on the same rows, with the metric and the settings under which they are compared."""

    formula: Formula
    scored: Scored
    reference: Scored
    settings: Settings


@dataclass(frozen=True)
class Spread:
    """What a t-test of a difference allows for, besides its standard error."""

    method: str
    # How far a pseudo-row moves the difference, for the bound on that side.
    down: float = 0.0
    up: float = 0.0
    # No bound lies nearer than this.
    least: float = 0.0
    # The test's own estimate lies this far above the difference of the two models' values.
    shift: float = 0.0


class Summary(ABC, Generic[Totals]):
    """The totals from which a family of metrics is computed, with their bootstrap draws and paired test.

    The last axis of every array in the totals runs over the draws, and has length 1 for the exact value.
    """

    # The column of a model's output that it reads.
    reads: str
    # Whether estimating it beside others in threads is safe, and gains time.
    suits_threads: ClassVar[bool] = False
    # Whether a difference varies as the difference of two models' draws does.
    draws_show_differences: ClassVar[bool] = True
    # Whether it reads a recipe's own columns, in place of each run's.
    pools_runs: ClassVar[bool] = False

    @property
    def is_ranking(self) -> bool:
        """Whether only the order of the predictions counts, so that each fitted model has a scale of its own."""
        return self.reads == "scores"

    @property
    def basis(self) -> object:
        """A key that is equal for summaries which share their work on the rows."""
        return self

    def exact(self, scored: Scored) -> Totals:
        """Return the totals at the rows' own weights, which give the point estimate. They are computed once."""
        return scored.once(self, lambda: self._exact(scored))

    @abstractmethod
    def _exact(self, scored: Scored) -> Totals:
        """Compute the totals at the rows' own weights, which `exact` remembers."""

    @abstractmethod
    def tabulations(self, scored: Scored) -> Sequence[Tabulation]:
        """Return the ways of putting rows into cells from whose totals the draws are made.

        Each can be summed over any chunks of these rows.
        """

    def plan(self, scored: Scored, draws: Sequence[Draws]) -> Iterator[Callable[[], object]]:
        """Yield the steps that sum what an interval will need, so that on a chunked table they share their passes."""

        def sum_tables() -> None:
            wanted = [(batch.blocks, cells) for batch in draws for cells in self.tabulations(scored)]
            scored.data.each(lambda pair: pair[0].table_of(scored, pair[1]), wanted)

        yield partial(self.exact, scored)
        yield sum_tables

    def why_undefined(self, scored: Scored) -> str | None:
        """Return why these rows give no value, where the summary knows more than the metric's general reason."""
        return None

    def caveat(self, scored: Scored) -> str | None:
        """Return why the value rests on far less than the number of rows suggests, if it does."""
        return None

    def method(self, scored: Scored) -> str | None:
        """Return the name of the interval's method, if that is not the bootstrap."""
        return None

    def informative_clusters(self, scored: Scored, reference: Scored | None, data: Predictions) -> float:
        """Return the effective number of clusters that hold evidence, or infinity if all of them do."""
        return inf

    def error(self, scored: Scored) -> float:
        """Return the most by which binning can have moved this summary's metrics on these rows."""
        return 0.0

    def draws(
        self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide = UPRIGHT, stretch: float = 1.0
    ) -> Floats:
        """Return the metric in each bootstrap draw, with these pseudo-rows added.

        `stretch` multiplies the rows' own noise, and not the pseudo-rows'.
        """
        if draws.settings.is_classic or pseudo_rows.side == PLAIN:
            pseudo_rows = UPRIGHT
        values = draws.once((scored, formula, pseudo_rows), lambda: self._draws(formula, scored, draws, pseudo_rows))
        return values if stretch == 1 else values + (stretch - 1) * self.noise(formula, scored, draws)

    @abstractmethod
    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        """Compute the metric in each draw with these pseudo-rows. `draws` remembers the result, and stretches it."""

    def noise(self, formula: Formula, scored: Scored, draws: Draws) -> Floats:
        """Return each draw's deviation from the mean of the draws, with no pseudo-rows.

        An undefined draw counts as 0, unless all are undefined.
        """

        def centred() -> Floats:
            values = self.draws(formula, scored, draws)
            if not isnan(total := values.sum()):
                return np.asarray(values - total / len(values))
            is_defined = ~np.isnan(values)
            return np.where(is_defined, values - values[is_defined].mean(), 0) if is_defined.any() else values

        return draws.once((scored, formula, "noise"), centred)

    def variance(
        self, formula: Formula, scored: Scored, reference: Scored | None, draws: Draws, clusters: float
    ) -> float:
        """Return the sampling variance of the metric, or of its difference from a reference.

        It takes the clusters of these draws as independent. `clusters` is their number.
        """
        noise = self.noise(formula, scored, draws)
        if reference is not None:
            noise = noise - self.noise(formula, reference, draws)
        return variance_of_noise(noise, clusters, draws.settings)

    def bend(self, formula: Formula, scored: Scored, added: Floats) -> Floats:
        """Return a skew correction to each draw's shift `added`, for a metric that varies less near its limits.

        As in Wilson's interval, a draw then reaches far away from a limit and only a little towards it.
        """
        value = formula.value(scored)
        least, most = self.possible_values(formula, scored.data)
        if not least < value < most:
            return np.zeros(len(added))
        curvature = 1 / (value - least) - 1 / (most - value)
        return np.asarray(added * np.expm1(np.arcsinh(curvature * added / 2)))

    def check_time_order(self, scored: Scored) -> None:
        """Raise NoInterval if the score on one period is no estimate of the score on others."""
        return None

    @property
    def has_worst_case(self) -> bool:
        """Whether a row's error is bounded, so that pseudo-rows cover all that a small sample may lack.

        Independent rows then need no Student's t.
        """
        return True

    def pools_strata(self, formula: Formula) -> bool:
        """Return whether all rows count alike in the metric. If not, the rarer strata limit the evidence."""
        return True

    def spread(self, pair: Pair, pseudo_rows: PseudoRowSide) -> Spread | None:
        """Return what a paired t-test must allow for, or None if the test is by `paired_draws` instead."""
        return None

    def paired_draws(self, pair: Pair, draws: Draws, pseudo_rows: PseudoRowSide, stretch: float) -> Floats:
        """Return draws of the model's metric minus the reference's, with pseudo-rows for or against the model."""
        model_draws = self.draws(
            pair.formula, pair.scored, draws, PseudoRowSide(pseudo_rows.side, pseudo_rows.rows, True), stretch
        )
        return model_draws - self.draws(
            pair.formula, pair.reference, draws, PseudoRowSide(-pseudo_rows.side, pseudo_rows.rows, True), stretch
        )

    def widest_allowance(self, data: Predictions) -> float:
        """Return the most that pseudo-rows can move the bound of any difference, or infinity if that is unknown."""
        return inf

    def sees_no_difference(self, pair: Pair) -> bool:
        """Return whether two models that have the same value here would have it on any rows."""
        return False

    def possible_values(self, formula: Formula, data: Predictions) -> tuple[float, float]:
        """Return the least and the greatest value that the metric can take for this task."""
        return formula.bounds

    def is_fixed_at(self, value: float) -> bool:
        """Return whether a model with this value has it on any rows, so that it has no sampling noise."""
        return False

    @property
    def subtracts(self) -> bool:
        """Whether a subset's drawn totals can be found as those of all rows, minus those of the other rows."""
        return False

    def scarce_clusters(self, data: Predictions) -> float:
        """Return the number of clusters that limit the evidence: those outside the commonest stratum.

        With a single stratum, all clusters count.
        """
        clusters = data.clusters
        size = len(data.stratum_totals)
        if size == 1:
            return clusters.count
        counts = data.strata.clusters
        if clusters.codes is None or size == 2:
            return float(counts.sum() - counts.max())
        # A group that holds several of the rarer strata is still one group.
        return data.clusters_outside(int(counts.argmax()))

    def scarce_name(self, data: Predictions) -> str:
        """Return what messages call the `scarce_clusters`, such as "groups of the rarer class"."""
        return data.cluster_names + (" of the rarer class" if len(data.stratum_totals) > 1 else "")


def drawn_share(clusters: float, settings: Settings) -> float:
    """Return the ratio of the draws' variance to the true sampling variance, for so many clusters.

    Reweighting few clusters understates the variance, and the settings' inflation raises it.
    """
    return settings.inflation * (clusters - 1) / (clusters + settings.inflation)


def variance_of_noise(noise: Floats, clusters: float, settings: Settings) -> float:
    """Return the sampling variance that centred draws of so many clusters show."""
    return float((noise * noise).sum()) / len(noise) / drawn_share(clusters, settings)


def require_rows(data: Predictions, settings: Settings, what: str = "an interval") -> None:
    """Raise NoInterval if there are too few rows for an interval or a test.

    The classic bootstrap makes no allowance for few clusters, so there it is those that are counted.
    """
    count, noun = (
        (data.clusters.count, data.clusters.kind) if settings.is_classic else (data.rows, data.task.row_names[1])
    )
    if count < MIN_CLUSTERS:
        raise NoInterval(f"{what} needs {MIN_CLUSTERS} {noun}, and there {'is' if count == 1 else 'are'} {count}")
