"""What a search for weak spots reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan

from truescore.analysis.weak_spots.conditions import SpotRule
from truescore.inference.estimate import Number

WRONG, REGRESSED, HARD = "wrong", "regressed", "hard"
# The ways of being wrong.
BIAS, OVERCONFIDENCE = "bias", "overconfidence"


@dataclass(frozen=True)
class WeakSpot:
    """A rule under which a model does badly. Apart from `rows` and `share`, its figures are of rows that the search for
    this rule did not see.
    """

    model: str
    rule: str
    kind: str
    # All scored rows for which the rule holds, and their share of the weight.
    rows: int
    share: Number
    # The exploration's metric in the spot with its interval, and on the other rows.
    value: Number
    low: Number
    high: Number
    elsewhere: Number
    # How many of the spot's rows confirmed it.
    confirmed_on: int
    p_adjusted: Number
    # For a wrong spot: BIAS or OVERCONFIDENCE, and the mean prediction and the mean truth. A classifier's bias is in
    # the probability of the class `label`. For overconfidence they are the mean probability of the predicted class,
    # and how often that class is right.
    symptom: str | None = None
    label: str | None = None
    stated: Number = nan
    observed: Number = nan
    # For a regressed spot: the model that does better there, and its value of the metric.
    rival: str | None = None
    rival_value: Number = nan


@dataclass(frozen=True)
class Sensitivity:
    """How weak the leading model must be on a spot of this size for the search to find it more often than not."""

    share: Number
    rows: int
    # The gap to the other rows in the exploration's metric.
    metric_gap: Number
    # The gap between the mean prediction and the mean truth. It is NaN where the predictions cannot show a bias.
    bias: Number


@dataclass(frozen=True)
class Exploration:
    """The weak spots, worst first, and what was searched."""

    # The name and title of the mean over rows by which spots are measured, such as the Brier score.
    metric: str
    title: str
    is_lower_better: bool
    # The models that were searched, with the leader first. Only the leader can have regressed spots.
    models: tuple[str, ...]
    # The kinds of spot that these predictions could show.
    kinds: tuple[str, ...]
    columns: tuple[str, ...]
    left_out: dict[str, str] = field(default_factory=dict)
    spots: tuple[WeakSpot, ...] = ()
    sensitivity: Sensitivity | None = None
    # Why nothing could be searched, as with too few rows. Then the absence of spots shows nothing.
    reason: str | None = None
    # For a table that is read in chunks: how many random rows were searched. Spots' rows are then estimates.
    sampled_rows: int | None = None
    # The models whose predictions could show no wrong spot, such as those that give only labels.
    unchecked_for_bias: tuple[str, ...] = ()

    def kinds_of(self, model: str) -> tuple[str, ...]:
        """Return the kinds of spot that the search could show for one of its models."""
        applies = {WRONG: model not in self.unchecked_for_bias, REGRESSED: model == self.models[0], HARD: True}
        return tuple(kind for kind in self.kinds if applies[kind])


@dataclass(frozen=True, eq=False)
class Explored:
    """An exploration, with the rule of each of its spots."""

    record: Exploration
    rules: Sequence[SpotRule] = ()
