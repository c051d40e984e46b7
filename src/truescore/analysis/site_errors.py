"""The standard errors from which slices are pooled as sites."""

from collections.abc import Sequence
from math import isfinite, nan, sqrt

from truescore.analysis.assessment import Assessment
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Estimate
from truescore.inference.variance import score_sources
from truescore.summaries.summary import NoInterval

# With fewer rows or groups outside the commonest class, a standard error is too uncertain to serve as a weight.
FEWEST_SCARCE = 5
# A textbook standard error reads the rows again. On a larger table, that costs more than its exactness is worth.
_MOST_ROWS_READ_AGAIN = 200_000


def site_error(whole: Assessment, metric: Metric, scored: Scored, draws: Draws, estimate: Estimate) -> float:
    """Return the standard error of a slice's `estimate` for fixed predictions, or NaN if it cannot be pooled.

    Unlike the interval, it has no pseudo-rows, which would hide a part of the differences between the slices.
    """
    data = scored.data
    if metric.grows_with_noise or metric not in whole.metrics or not isfinite(estimate.low):
        return nan
    if metric.summary.caveat(scored):
        return nan
    needs_each_class = metric.chance is not None or not metric.summary.pools_strata(metric)
    if needs_each_class and metric.summary.scarce_clusters(data) < FEWEST_SCARCE:
        return nan
    is_plain = data.has_plain_rows and not metric.runs_of(scored)
    if metric.textbook_error and is_plain and len(whole.data) <= _MOST_ROWS_READ_AGAIN:
        return metric.textbook_error(scored)
    return sqrt(_variance(metric, scored, draws) / whole.settings.inflation)


def shared_error(whole: Assessment, model: str, metric: Metric, sites: Sequence[tuple[float, float]]) -> float:
    """Return the standard error that all sites have in common, given each site's weight and standard error.

    Sites move together if they share groups, times or training runs, or if their models share training rows. That noise
    is what the variance on all rows has beyond the variance of a mean of independent sites.
    """
    total = sum(weight for weight, _ in sites)
    independent = sum((weight / total * error) ** 2 for weight, error in sites)
    if not whole.data.factors and not whole.has_runs(metric, model):
        return sqrt((whole.settings.inflation - 1) * independent)
    excess = _variance(metric, whole.scored(model), whole.draws(), with_runs=True) - independent
    return sqrt(excess) if excess > 0 else 0.0


def _variance(metric: Metric, scored: Scored, draws: Draws, with_runs: bool = False) -> float:
    """Return the variance on which the metric's interval rests, or NaN if the rows cannot show it."""
    try:
        sources = score_sources(metric, scored, draws)
    except NoInterval:
        return nan
    # Sites share their runs, so the luck of a few runs is not averaged away, and keeps its t-tails.
    return sources.over_rows + (sources.widening(draws.settings.alpha) ** 2 if with_runs else 0)
