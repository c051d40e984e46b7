"""How wide an interval would be, and how often a test would give a verdict, with more or less data than a pilot's.

docs/methods.md gives the rules, and how well they hold.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from math import sqrt

import numpy as np
from msgspec import Struct
from msgspec.structs import replace as with_fields
from scipy.special import gammaincinv, ndtr, ndtri, stdtrit

from truescore.data.arrays import Floats
from truescore.inference.estimate import Difference
from truescore.inference.multiplicity import ComparisonFamily
from truescore.inference.runs import VarianceSources
from truescore.summaries.tails import crossing, t_reach

# "Enough rows" give a verdict or a certificate this often.
POWER = 0.8
# No plan asks for more rows or runs than this.
MOST = 10**12
# With more degrees of freedom, a variance is as good as known.
MANY_DOF = 30
# A test in time order has at most 20 long blocks.
_MOST_TIME_DOF = 19
# Where one model is never the only one to be right, a verdict needs 5.2 rows by the formula, and so 6 in fact.
_TO_A_WHOLE_ROW = 0.3
# A margin at most doubles the standard error.
_MOST_MARGIN = 2
_HALVINGS = 16
_QUANTILES = (np.arange(48) + 0.5) / 48


class Noise(Struct, frozen=True, omit_defaults=True):
    """What makes a pilot's score or difference uncertain, in parts that each shrink at a different rate."""

    sources: VarianceSources
    # How far a pseudo-row moves a bound, and the least distance of a bound. Both shrink in proportion to the rows.
    pseudo_row: float = 0.0
    least_reach: float = 0.0
    # The number of independent tests that a verdict allows for.
    tests: float = 1.0
    # Rows in time order are tested on a few long blocks, whose number grows slowly.
    is_in_time_order: bool = False
    # The variance that a gap of 1 between two models implies. Where `is_counted`, that is what one row is worth.
    step: float = 0.0
    # Each row is right or wrong, so a gap needs a known number of rows on which the models disagree.
    is_counted: bool = False

    def at(self, growth: float, runs: int | None = None) -> VarianceSources:
        """Return the sources of variance with `growth` times the rows, and so many runs of each recipe."""
        grown = self.sources.at(growth, runs)
        dof = grown.rows_dof
        if self.is_in_time_order:
            now = self.sources.rows_dof
            dof = min((now + 1) * sqrt(growth) - 1, max(now, _MOST_TIME_DOF))
        return replace(grown, rows_dof=max(dof, 1))

    def width(self, alpha: float, growth: float, runs: int | None = None) -> float:
        """Return the full width to expect of the interval."""
        sources = self.at(growth, runs)
        reach = t_reach(alpha / 2, sqrt(sources.variance), sources.dof, self.pseudo_row / growth)
        return 2 * max(reach, self.least_reach / growth)

    def power(self, gap: float, alpha: float, growth: float, runs: int | None = None) -> float:
        """Return the chance that the test shows a true gap of this size, in its direction."""
        sources = self.at(growth, runs)
        tail = ComparisonFamily(alpha, self.tests).alpha_of_each / 2
        error = sqrt(sources.variance)
        critical = -float(stdtrit(sources.dof, tail))
        shift = t_reach(tail, error, sources.dof, self.pseudo_row / growth) - critical * error
        # The test estimates its standard error, so the gap that it needs differs from sample to sample.
        squares = critical**2 * _variance_ratios(round(min(sources.dof, 1e4), 1))
        # Among counted rows, a sample that shows a smaller gap also shows a smaller variance.
        slope = (self.step / growth) ** 2 * gap / sources.variance if self.is_counted and error else 0.0
        half = squares * slope / 2
        needed = shift + half + np.sqrt(np.maximum(half**2 + squares * (sources.variance + slope * (shift - gap)), 0))
        if self.is_counted:
            needed += _TO_A_WHOLE_ROW * self.step / growth
        needed = np.maximum(needed, self.least_reach / growth)
        # The test of recipes is cautious: their gap really varies by less than the test allows for.
        real = sqrt(sources.due_to_rows + sum(spread.variance / spread.count for spread in sources.spreads))
        return float(np.mean(ndtr((gap - needed) / real) if real else gap > needed))

    def with_margin(self, alpha: float, power: float | None = None) -> "Noise":
        """Return the noise with a margin on each variance that the pilot shows only roughly.

        A pilot that understates a variance costs more than one that overstates it gains. Without a `power`, the margin
        is for a width.
        """
        sources = self.sources
        added = _margin(sum(spread.count - 1 for spread in sources.spreads), alpha, power) - 1
        # The interaction is measured on all rows, and needs no margin.
        spreads = tuple(
            replace(spread, variance=spread.variance + added * max(spread.variance - spread.interaction, 0))
            for spread in sources.spreads
        )
        over_rows = sources.over_rows * _margin(sources.rows_dof, alpha, power)
        return with_fields(self, sources=replace(sources, over_rows=over_rows, spreads=spreads))

    def for_a_gap(self, gap: float, seen: float, span: float, most: float) -> "Noise":
        """Return the noise of two models that truly differ by `gap`, where the pilot's models differ by `seen`.

        Models cannot differ by much without disagreeing on many rows. `span` is the length of the metric's range, and
        `most` is the variance of the difference between two unrelated models.
        """
        variance = self.sources.over_rows
        if self.is_counted:
            least, explained = (self.step * size * (1 - size / span) for size in (gap, seen))
            # If chance alone made the pilot's gap the larger, it also made the pilot's models disagree more.
            is_chance = seen - gap < 2 * sqrt(self.sources.variance)
            raised = sqrt(max(variance**2 - explained**2, 0) + least**2) if is_chance else variance
        else:
            # Only a gap that the pilot rules out says that the models to come are not like the pilot's.
            beyond = gap - seen - 2 * sqrt(self.sources.variance)
            raised = max(variance, min(self.step * beyond, most))
        return with_fields(self, sources=replace(self.sources, over_rows=raised))


@lru_cache(maxsize=256)
def _margin(dof: float, alpha: float, power: float | None) -> float:
    """Return the multiple of an estimated variance at which plans deliver their power or width, on average."""
    if dof >= MANY_DOF:
        return 1.0
    if power is None:
        return float(np.exp(-np.log(_variance_ratios(max(dof, 1))).mean()))
    z = -float(ndtri(alpha / 2))
    errors = np.sqrt(_variance_ratios(max(dof, 1)))
    plain = z + float(ndtri(power))
    needed = crossing(lambda gap: float(ndtr(gap * errors - z).mean()), power, plain, _MOST_MARGIN * plain, _HALVINGS)
    return (needed / plain) ** 2


@lru_cache(maxsize=256)
def _variance_ratios(dof: float) -> Floats:
    """Return evenly spaced quantiles of an estimated variance over the true one."""
    return np.asarray(2 * gammaincinv(dof / 2, _QUANTILES) / dof)


def fewest(is_enough: Callable[[int], bool], least: int, most: int = MOST) -> int | None:
    """Return the smallest number from `least` to `most` that is enough, or None if not even `most` is."""
    if not is_enough(most):
        return None
    short = least - 1
    enough = least
    while not is_enough(enough):
        short = enough
        enough = min(4 * enough, most)
    while enough - short > max(1, enough // 2000):
        middle = (short + enough) // 2
        if is_enough(middle):
            enough = middle
        else:
            short = middle
    return enough


def growth_to_settle(gap: Difference, family: ComparisonFamily, dof: float, is_in_time_order: bool) -> float:
    """Return how many times the rows would show a gap of the size that was seen, with the usual power.

    It goes by the gap's interval alone, which is quicker than a plan and agrees with one except on very few rows.
    """
    size = abs(gap.value)
    reach = gap.value - gap.low if gap.value > 0 else gap.high - gap.value
    if dof < MANY_DOF:
        # More clusters also shorten the tails of Student's t.
        error = reach / float(stdtrit(dof, family.alpha / 2))
        noise = Noise(VarianceSources(error**2, dof), tests=family.tests, is_in_time_order=is_in_time_order)
        noise = noise.with_margin(family.alpha, POWER)
        percent = fewest(lambda percent: noise.power(size, family.alpha, percent / 100) >= POWER, 100)
        return (percent or MOST) / 100
    # An interval narrows with the root of the rows; aim past the edge, so that a verdict is likely.
    z = -ndtri(family.alpha / 2)
    return float((reach / size * (-ndtri(family.alpha_of_each / 2) + ndtri(POWER)) / z) ** 2)
