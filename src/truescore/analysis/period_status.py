"""Whether a metric is worse than promised in a period, at a rate of false alarms that holds over a whole year.

The rate is shared out by the calendar, and not by the periods in the table. So a period's status depends only on that
period and earlier ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isnan

import numpy as np
from scipy.special import ndtri

from truescore.analysis.alarms import AlarmRate
from truescore.analysis.judging import NOT_SHOWN
from truescore.analysis.requirements import RuleResult
from truescore.formulas.metric import Metric
from truescore.inference.estimate import BETTER, WORSE, Estimate

AS_EXPECTED = "as expected"
NO_LABELS = "no labels"
UNEVEN = "the labelled rows may be unlike the rows that have no label yet"
# These are the chances of a false alarm in a year, which add up to 5%. The main metric is set against the promise and
# against the earlier periods, in one period alone and pooled with the periods just before it.
_AGAINST_PROMISE = {False: 0.01, True: 0.015}
_AGAINST_EARLIER = {False: 0.005, True: 0.01}
_ALL_OTHER_CHECKS = 0.01
# A period shares in its window's alarm only with this part of the window's shortfall. Of two equal periods, the later
# then lies nearer to the earlier than to the reference, so a period that has recovered is cleared.
_LEAST_PART = 2 / 3
# These metrics are the same whatever the classes' shares are, so they survive labels that arrive for one class first.
_FREE_OF_CLASS_MIX = ("roc_auc", "recall", "specificity", "fpr", "fnr", "balanced_accuracy", "recall_macro")


def is_free_of_class_mix(metric: str) -> bool:
    """Say whether a change in the classes' shares, and nothing else, leaves this metric as it is."""
    return metric in _FREE_OF_CLASS_MIX


def allowing_for_labels(results: Sequence[RuleResult], is_uneven: bool) -> list[RuleResult]:
    """Return the rules' results, of which none is shown on uneven labels unless its metric can bear them."""
    return [
        replace(result, result=NOT_SHOWN, reason=UNEVEN)
        if is_uneven and not is_free_of_class_mix(result.metric)
        else result
        for result in results
    ]


def combined(estimates: Sequence[Estimate], rows: Sequence[int], are_related: bool) -> Estimate:
    """Return the mean of estimates on separate rows. The errors of related rows are taken to go fully together."""
    weights = np.divide(rows, sum(rows))
    value, low, high = np.array([(estimate.value, estimate.low, estimate.high) for estimate in estimates]).T
    order = 1 if are_related else 2
    below, above = (float(np.linalg.norm(weights * reach, order)) for reach in (value - low, high - value))
    mean = float(weights @ value)
    return Estimate(mean, mean - below, mean + above)


@dataclass(frozen=True)
class Standard:
    """How strictly the periods of one model are judged."""

    periods_a_year: int
    # This is the level of the intervals from which the standard errors are read.
    confidence: float
    # These are the checks beside the main metric: other metrics, any certified rule and calibration.
    other_checks: int

    @property
    def for_other_check(self) -> AlarmRate:
        return AlarmRate(_ALL_OTHER_CHECKS, self.periods_a_year).shared_by(self.other_checks)

    def are_apart(self, observed: Estimate, reference: Estimate, rate: AlarmRate) -> bool:
        """Say whether two estimates differ by more than chance, going by their intervals' reach towards each other."""
        z = ndtri((1 + self.confidence) / 2)
        margin = rate.margin(_reach(observed, reference) / z, _reach(reference, observed) / z)
        return bool(abs(observed.value - reference.value) > margin)

    def status(
        self, metric: Metric, observed: Estimate, promised: Estimate, is_main: bool, is_pooled: bool = False
    ) -> str:
        """Return how a period's estimate, or a window's, stands to the promise."""
        rate = AlarmRate(_AGAINST_PROMISE[is_pooled], self.periods_a_year) if is_main else self.for_other_check
        if not self.are_apart(observed, promised, rate):
            return AS_EXPECTED
        return WORSE if _shortfall(metric, observed, promised) > 0 else BETTER

    def has_fallen(
        self, metric: Metric, observed: Estimate, earlier: Estimate, promised: Estimate, is_pooled: bool
    ) -> bool:
        """Say whether the main metric has fallen from the earlier periods to below the promised value.

        Earlier periods can know the model's score far better than a promise from a small table does. The fall must be
        larger than the promised range allows on that side, so that many rows do not make an alarm of a trifle.
        """
        return (
            _shortfall(metric, observed, promised) > 0
            and _shortfall(metric, observed, earlier) > _reach(promised, observed)
            and self.are_apart(observed, earlier, AlarmRate(_AGAINST_EARLIER[is_pooled], self.periods_a_year))
        )


def shares_in_fall(metric: Metric, alone: Estimate, pooled: Estimate, reference: Estimate, is_minor: bool) -> bool:
    """Say whether a period bears out its window's shortfall. A minor part of the window need only not contradict it."""
    allowance = _reach(alone, pooled) if is_minor else 0
    return _shortfall(metric, alone, reference) + allowance >= _LEAST_PART * _shortfall(metric, pooled, reference)


def can_be_judged(estimate: Estimate) -> bool:
    return not isnan(estimate.low)


def _shortfall(metric: Metric, observed: Estimate, reference: Estimate) -> float:
    return metric.utility(reference.value) - metric.utility(observed.value)


def _reach(estimate: Estimate, towards: Estimate) -> float:
    """Return the length of an estimate's interval on the side of another estimate."""
    return estimate.high - estimate.value if towards.value > estimate.value else estimate.value - estimate.low
