"""What a saved model promises, and whether new rows bear that out. Saved models name this module."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import hypot, isnan
from typing import TYPE_CHECKING

from scipy.special import ndtri

from truescore.analysis.judging import FAILS, HOLDS
from truescore.api.verdicts import AGREES, Outcome, Verdict
from truescore.data.labels import Label
from truescore.data.prices import COST
from truescore.document import wording as say
from truescore.errors import InputError
from truescore.fitting.profile import Profile
from truescore.formulas.metric import Metric
from truescore.formulas.registry import find_metric
from truescore.inference.estimate import Estimate

if TYPE_CHECKING:
    from truescore.api.evaluation import Evaluation


class Expected(dict[str, Estimate]):
    """The promised estimates by metric name, which can also be looked up by a metric's alias."""

    def __missing__(self, name: str) -> Estimate:
        # A metric at a horizon belongs to its task, and is in no list of all metrics.
        if "@" not in name and (usual := find_metric(name).name) in self:
            return self[usual]
        raise InputError(f"This model's score was estimated only for {', '.join(self)}.", argument="metrics")


@dataclass(frozen=True)
class Promise:
    """What a final model is expected to score on new rows, with all that is needed to check that later."""

    task: str
    target: str | None
    positive: Label | None
    expected: Expected
    # These built-in metrics say whether the promise is kept.
    checked: tuple[str, ...]
    confidence: float
    profile: Profile | None
    # The threshold was certified to meet this rule.
    rule: str | None = None
    # This column says which rows belong together.
    groups: str | None = None
    # The promise may be about weighted rows, and then `weights` names any column that held the weights.
    is_weighted: bool = False
    weights: str | None = None
    # This column put the rows in order.
    time: str | None = None
    # These sentences tell of any leak or failed fits behind the estimates.
    caveats: tuple[str, ...] = ()
    # Where a cost is promised, these are the prices of the errors.
    costs: Mapping[str, float] | None = None
    # The calibration is worth this many independent rows.
    calibration_rows: float | None = None
    # Where the target has several columns, these are their names in the order of the model's predictions.
    target_columns: tuple[Label, ...] = ()
    # These are the classes' shares of the training rows. Releases 0.1 and 0.2 did not record them.
    class_shares: Mapping[Label, float] | None = None
    # The model gives prediction intervals at this level, and `expected` holds their coverage and mean width.
    interval: float | None = None
    # Where the classes have an order, these are its steps from lowest to highest.
    class_order: tuple[Label, ...] = ()
    # These metrics of `expected` are built in. Releases before the clinical metrics did not record them.
    built_in: tuple[str, ...] = ()
    # A survival model states risks at these times. Its `target` is the column of durations.
    horizons: tuple[float, ...] = ()
    # This column held its events, with these labels for the event and for a censored row.
    event: str | None = None
    cause: Label | None = None
    censored: Label | None = None

    def verdicts(
        self, evaluation: "Evaluation", metrics: list[Metric], further: Mapping[Metric, Estimate] | None = None
    ) -> Iterator[Verdict]:
        """Yield a verdict on whether new rows keep any certified rule, and one on each metric's promised score.

        `further` holds estimates on the same rows that the evaluation cannot give, such as the intervals' coverage.
        """
        estimates = {metric: evaluation[metric] for metric in metrics} | dict(further or {})
        for result in evaluation.check(self.rule) if self.rule else ():
            standing = {HOLDS: "holds", FAILS: "is broken"}.get(result.result, "is not contradicted")
            outcome = Outcome.BROKEN if result.result == FAILS else Outcome.KEPT
            yield Verdict(
                result.rule,
                Outcome.UNCHECKED if isnan(result.low) else outcome,
                f"The certified rule {result.rule} {standing}: {result.metric} is {say.with_span(result)}.",
                result.metric,
                Estimate(result.value, result.low, result.high, reason=result.reason),
                Estimate(result.bar),
            )
        # The metrics share the error rate, or a sound model would often fall short on one of them.
        tail = (1 - self.confidence) / 2
        stretch = float(ndtri(tail / len(estimates)) / ndtri(tail))
        for metric, observed in estimates.items():
            title = metric.title
            promised = self.expected[metric.name]
            figures = metric.name, observed, promised
            if isnan(observed.low) or isnan(promised.low):
                reason = observed.reason or promised.reason
                yield Verdict(title, Outcome.UNCHECKED, f"{title} cannot be checked: {reason}.", *figures)
            else:
                outcome, standing = _compare_with_promised(metric, observed, promised, stretch)
                places = say.decimals(observed, promised)
                now, then = (say.with_span(estimate, places) for estimate in (observed, promised))
                yield Verdict(title, outcome, f"{title} is {now}, which {standing} the promised {then}.", *figures)
        if COST in self.expected and self.costs is None:
            yield Verdict(
                "cost",
                Outcome.UNCHECKED,
                "The cost cannot be checked, since the model does not hold the prices. Finalize the model again.",
                COST,
                promised=self.expected[COST],
            )

    @property
    def interval_key(self) -> str:
        """The sentence that names the level of the intervals in the verdicts.

        A promised interval has no one level: it is wider where a threshold was tuned or the model refitted.
        """
        level = f"{100 * self.confidence:g}%"
        return f"Brackets hold {level} intervals, but a promised range may be wider to allow for tuning or refitting."


def _compare_with_promised(
    metric: Metric, observed: Estimate, promised: Estimate, stretch: float
) -> tuple[Outcome, str]:
    """Return how an estimate stands to the promised one, with words for that such as "agrees with".

    The two are independent, so their intervals' reaches towards each other add up as errors do, and `stretch` widens
    the sum to allow for several metrics. Intervals that lie apart never agree.
    """
    lower, higher = sorted((observed, promised), key=float)
    reaches = lower.high - lower.value, higher.value - higher.low
    if higher.value - lower.value <= min(stretch * hypot(*reaches), sum(reaches)):
        return Outcome.KEPT, AGREES
    if metric.is_neutral:
        return Outcome.CHANGED, "differs from"
    if metric.utility(observed.value) > metric.utility(promised.value):
        return Outcome.KEPT, "is better than"
    return Outcome.BROKEN, "falls short of"
