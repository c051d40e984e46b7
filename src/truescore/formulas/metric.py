"""A metric as a record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, SupportsIndex, TypeVar

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.task import Constant
from truescore.engine.scored import Scored
from truescore.summaries.summary import Summary
from truescore.summaries.textbook import Textbook

HIGHER, LOWER = 1, -1
# An interval's lower and upper end.
ENDS = (-1, 1)
UNDEFINED = "its formula gives no number on these rows"
Values = TypeVar("Values", float, Floats)


@dataclass(frozen=True, eq=False)
class Metric:
    """All that is known of one metric. Intervals, comparisons, slices and search work from this alone."""

    name: str
    title: str
    # A line for a non-specialist.
    explanation: str
    summary: Summary[Any]
    formula: Callable[[Any], Floats]
    # HIGHER where fewer errors raise it. That is also where it is best, unless it has a target.
    direction: int
    bounds: tuple[float, float]
    # The constant prediction that does best on it. With None, that is searched for.
    baseline: Constant | None
    undefined: str = UNDEFINED
    # The value at which it is best, as an interval's coverage is at its nominal level.
    target: float | None = None
    # What sets it apart within its family, such as an F-score's beta.
    parameters: Mapping[str, float] = field(default_factory=dict)
    # The value of any prediction that carries no information, where that is fixed.
    chance: float | None = None
    # To beat the baseline, a model must beat both of these constants, such as treating none and treating all.
    defaults: tuple[float, float] | None = None
    # A constant can make it perfect, so there is no verdict against the baseline.
    gameable: bool = False
    # No value of it is better than another, so a difference is only higher or lower.
    is_neutral: bool = False
    # Its value depends on the other models too, as a mean rank does.
    is_relative: bool = False
    # A few rows can decide it, so unless it is the main metric it has no say in the headline.
    is_fragile: bool = False
    # It is biased on few rows, and so would be a mean over folds.
    pools_folds: bool = False
    # Noise alone raises it, and most on few rows, so it would measure the sizes of sites and is not pooled over them.
    grows_with_noise: bool = False
    # It pools all classes, so they share one pseudo-row.
    pooled: bool = False
    # For a metric of the positive class: what to use where there is none.
    without_positive: str | None = None
    # It is for classes that have an order.
    needs_order: bool = False
    textbook: Textbook | None = None
    # The standard error that meta-analyses use for independent, unweighted rows. With None, the interval's is used.
    textbook_error: Callable[[Scored], float] | None = None
    in_words: Callable[[float], str] | None = None
    # Finds it again by name. A built-in metric pickles so, since its formula may be a closure.
    finder: Callable[[str], "Metric"] | None = None

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return (self.finder, (self.name,)) if self.finder else super().__reduce_ex__(protocol)

    @property
    def is_built_in(self) -> bool:
        return self.finder is not None

    @property
    def reads(self) -> str:
        """The output that it is computed from: labels, scores, probabilities or values."""
        return self.summary.reads

    @property
    def perfect(self) -> float:
        """The best value that it can have."""
        if self.target is not None:
            return self.target
        return max(self.bounds, key=self.utility)

    def utility(self, values: Values) -> Values:
        """Return the values on a scale where higher is better."""
        if self.target is None:
            return values * self.direction
        return -abs(values - self.target)

    def improving(self, value: float) -> int:
        """Return HIGHER or LOWER, for the direction in which this value would get better."""
        if self.target is None:
            return self.direction
        return HIGHER if value < self.target else LOWER

    @np.errstate(all="ignore")
    def compute(self, totals: Any) -> Floats:
        """Apply the formula to a summary's totals. Return a value for each draw, with NaN where it is not finite."""
        values = np.asarray(self.formula(totals), float)
        # Infinity times 0 is NaN, and every finite value stays as it is.
        return np.asarray(values + values * 0)

    def why_undefined(self, scored: Scored) -> str:
        """Return why the metric has no value for this model."""
        return self.summary.why_undefined(scored) or self.undefined

    def value(self, scored: Scored) -> float:
        """Return the metric on the rows as they are, without resampling. It is computed once for each model."""
        if runs := self.runs_of(scored):
            return scored.once(self, lambda: float(np.mean([self.value(run) for run in runs])))
        return scored.once(self, lambda: float(self.compute(self.summary.exact(scored))[0]))

    def runs_of(self, scored: Scored) -> list[Scored]:
        """Return the training runs of which the metric's value is the mean, or none for a single fitted model."""
        return [] if self.summary.pools_runs else scored.runs


def glossed(title: str, explanation: str) -> str:
    """Return a metric's title with its meaning in brackets, to open the explanation of an average of that metric."""
    meaning = explanation.partition(":")[0].removesuffix(".")
    return f"{title} ({meaning[0].lower()}{meaning[1:]})"
