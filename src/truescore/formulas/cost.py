"""The mean cost of a row, at the user's prices."""

from collections.abc import Mapping
from functools import cache, partial

from truescore.data.arrays import Floats
from truescore.data.prices import COST, Prices
from truescore.formulas.constants import ALL_NEGATIVE
from truescore.formulas.metric import LOWER, Metric
from truescore.summaries.counts import CONFUSION, Confusion


def _mean_cost(prices: Prices, confusion: Confusion) -> Floats:
    counts = confusion.of_positive
    return (prices.fp * counts.fp + prices.fn * counts.fn) / confusion.total


def _find(prices: Prices, _name: str) -> Metric:
    return cost_at(prices)


def cost_metric(costs: Mapping[str, float]) -> Metric:
    """Validate the prices `fp` and `fn` in `costs`, and return the metric of the mean cost of a row."""
    return cost_at(Prices.of(costs))


@cache
def cost_at(prices: Prices) -> Metric:
    """Return the metric `cost`. Metrics are told apart by identity, so equal prices give the same object."""
    return Metric(
        name=COST,
        title="Cost per row",
        explanation=f"The average cost of a row, where a false alarm costs {prices.fp:g} and a miss {prices.fn:g}.",
        summary=CONFUSION,
        formula=partial(_mean_cost, prices),
        direction=LOWER,
        bounds=(0, max(prices.fp, prices.fn)),
        # Flagging every row is tried as a rival, and serves as the baseline where it is cheaper.
        baseline=ALL_NEGATIVE,
        parameters=vars(prices),
        finder=partial(_find, prices),
    )
