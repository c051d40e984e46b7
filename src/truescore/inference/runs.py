"""What training runs add to the uncertainty of a recipe's metric, beside that of the test rows.

Runs differ on a test set for two reasons: some are better on any rows, and each errs on rows of its own. The second
part, the interaction, is also in the variance over rows. docs/methods.md gives the rule and how well it holds.
"""

from dataclasses import dataclass
from functools import cache
from math import inf, sqrt

import numpy as np
from scipy.special import ndtri, stdtrit

from truescore.data.arrays import Floats
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric
from truescore.inference.folds import reported_value
from truescore.summaries.summary import PseudoRowSide, drawn_share

# Taking all of the interaction off the runs' variance gives up to 7% false verdicts with three runs.
_INTERACTION_TAKEN_OFF = 0.5
# This keeps the random stream of the runs' noise apart from the others.
_RUNS_STREAM = 30


@dataclass(frozen=True)
class RunSpread:
    """How the runs of one recipe differ on a metric."""

    count: int
    # The variance of the runs' values.
    variance: float
    # The part of that variance which the choice of test rows would cause even among equally good runs.
    interaction: float

    @property
    def added(self) -> float:
        """What the runs add to the variance over rows of their mean."""
        return max(self.variance - _INTERACTION_TAKEN_OFF * self.interaction, 0) / self.count


@dataclass(frozen=True)
class VarianceSources:
    """The variance of a metric or of a difference, by its sources. A single fitted model has no entry in `spreads`."""

    # The variance over rows if these very runs were kept, and its degrees of freedom.
    over_rows: float
    rows_dof: float
    spreads: tuple[RunSpread, ...] = ()

    @property
    def variance(self) -> float:
        return self.over_rows + sum(spread.added for spread in self.spreads)

    @property
    def dof(self) -> float:
        """Satterthwaite's degrees of freedom, which are at least those of the scarcest source."""
        if not self.spreads:
            return self.rows_dof
        terms = [(self.over_rows, self.rows_dof)]
        # One recipe alone has so few degrees of freedom that all of its variance must count as uncertain.
        is_lone = len(self.spreads) == 1
        terms += [(side.variance / side.count if is_lone else side.added, side.count - 1) for side in self.spreads]
        # The square of a variance need not fit a float.
        unit = max(variance for variance, _ in terms) or 1.0
        if not (uncertainty := sum((variance / unit) ** 2 / dof for variance, dof in terms)) > 0:
            return self.rows_dof
        return max((self.variance / unit) ** 2 / uncertainty, min(dof for _, dof in terms))

    @property
    def due_to_rows(self) -> float:
        """The variance that would remain with any number of runs."""
        return max(self.over_rows - sum(spread.interaction / spread.count for spread in self.spreads), 0)

    @property
    def share_of_runs(self) -> float:
        """The runs' share of the variance, or NaN if nothing varies.

        More runs and more rows both shrink the interaction, so half of it counts for each.
        """
        between_runs = sum(spread.variance / spread.count for spread in self.spreads)
        interaction = sum(min(spread.interaction, spread.variance) / spread.count for spread in self.spreads)
        return (between_runs - interaction / 2) / total if (total := between_runs + self.due_to_rows) > 0 else np.nan

    def at(self, rows_factor: float = 1.0, runs: int | None = None) -> "VarianceSources":
        """Return the sources to expect with so many times the rows, and with so many runs of each recipe."""
        spreads = tuple(
            RunSpread(
                runs or spread.count,
                spread.variance - min(spread.interaction, spread.variance) * (1 - 1 / rows_factor),
                spread.interaction / rows_factor,
            )
            for spread in self.spreads
        )
        over_rows = self.due_to_rows / rows_factor + sum(spread.interaction / spread.count for spread in spreads)
        return VarianceSources(over_rows, (self.rows_dof + 1) * rows_factor - 1, spreads)

    def governing(self, alpha: float) -> "VarianceSources":
        """Return the sources that set the interval: all of them, or the runs alone if their interval is wider.

        With few runs, a little variance over rows raises Satterthwaite's degrees of freedom more than the variance.
        """
        return max(self, VarianceSources(0.0, inf, self.spreads), key=lambda sources: sources._t_reach(alpha))

    def reach(self, alpha: float) -> float:
        """Return half the width of the interval."""
        return self.governing(alpha)._t_reach(alpha)

    def _t_reach(self, alpha: float) -> float:
        return -sqrt(self.variance) * float(stdtrit(self.dof, alpha / 2))

    def widening(self, alpha: float) -> float:
        """Return the standard deviation of the normal noise that widens the rows' interval to the whole t-interval."""
        of_rows = VarianceSources(self.over_rows, self.rows_dof).reach(alpha)
        return sqrt(max(self.reach(alpha) ** 2 - of_rows**2, 0)) / -float(ndtri(alpha / 2))


def run_values(metric: Metric, scored: Scored) -> Floats:
    """Return the metric in each run of a recipe."""
    return np.array([reported_value(metric, run)[0] for run in metric.runs_of(scored)])


def typical_run(metric: Metric, scored: Scored) -> Scored:
    """Return what stands for a recipe where one set of predictions is needed, whatever the order of its runs.

    That is the run with the middle value, unless the recipe's own columns are already means over its runs.
    """
    runs = metric.runs_of(scored)
    if not runs or scored.once(typical_run, lambda: scored.output.differs_from(runs[0].output)):
        return scored
    return runs[int(np.argsort(run_values(metric, scored))[len(runs) // 2])]


def mean_draws(metric: Metric, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide, stretch: float) -> Floats:
    """Return the model's draws over rows or, for a recipe, the mean of its runs' draws."""
    runs = metric.runs_of(scored)
    if not runs:
        return metric.summary.draws(metric, scored, draws, pseudo_rows, stretch)
    # An unbounded median is the largest float, which a sum would overflow.
    parts = [metric.summary.draws(metric, run, draws, pseudo_rows, stretch) / len(runs) for run in runs]
    return np.asarray(sum(parts[1:], parts[0]))


def mean_noise(metric: Metric, scored: Scored, draws: Draws) -> Floats:
    """Return the model's centred draws over rows or, for a recipe, the mean of its runs' centred draws."""
    if not metric.runs_of(scored):
        return metric.summary.noise(metric, scored, draws)
    key = scored, metric, mean_noise
    return np.asarray(draws.once(key, lambda: _noise_by_run(metric, scored, draws).mean(axis=0)))


def _noise_by_run(metric: Metric, scored: Scored, draws: Draws) -> Floats:
    return np.array([metric.summary.noise(metric, run, draws) for run in metric.runs_of(scored)])


def run_spread(metric: Metric, scored: Scored, draws: Draws, clusters: float) -> RunSpread:
    """Return how a recipe's runs differ. The interaction is that of the draws' clusters, which number `clusters`."""

    def measure() -> RunSpread:
        values = run_values(metric, scored)
        interaction = float(_noise_by_run(metric, scored, draws).var(axis=0, ddof=1).mean())
        return RunSpread(len(values), float(values.var(ddof=1)), interaction / drawn_share(clusters, draws.settings))

    return draws.once((scored, metric, RunSpread), measure)


def run_noise(metric: Metric, scored: Scored, draws: Draws, dof: float = inf) -> Floats:
    """Return a value of Student's t for each draw, to stand for the luck of one recipe's runs.

    The runs' values seed the order, so that recipes are independent and the order of models and runs plays no part.
    """
    key = np.sort(run_values(metric, scored)).astype(np.float32).view(np.uint32).tolist()
    rng = np.random.default_rng([draws.settings.seed, draws.batch, _RUNS_STREAM, *key])
    return np.asarray(rng.permutation(_t_quantiles(dof, draws.count)))


@cache
def _t_quantiles(dof: float, count: int) -> Floats:
    """Return evenly spaced quantiles, which leave less to chance than random values do."""
    return np.asarray(stdtrit(dof, (np.arange(count) + 0.5) / count))
