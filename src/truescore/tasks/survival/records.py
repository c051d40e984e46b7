"""The records that a survival result adds to the JSON."""

from typing import Literal

from truescore.document.details import ListedRow
from truescore.document.records import Record

# The code of the finding that a model's predictions seem reversed.
INVERTED = "inverted-scores"


class HorizonCounts(Record, frozen=True):
    """What the follow-up shows of one horizon."""

    horizon: float
    # The rows that had the event of interest by then, and those that were followed at least until then.
    events: int
    at_risk: int
    # It is the Kaplan-Meier or Aalen-Johansen estimate.
    observed_risk: float


class FollowUpRecord(Record, frozen=True):
    """How the rows' follow-up ended, and how long it was. Rows are counted without their weights."""

    events: int
    competing_events: int
    censored: int
    longest: float
    horizons: tuple[HorizonCounts, ...] = ()


class RiskGroup(Record, frozen=True):
    """The rows whose predictions lie from `low` to `high`, and their observed risk over time."""

    low: float
    high: float
    rows: int
    events: int
    # The risk is `risk[i]` from `times[i]` on. The last time is where the group's curve ends.
    times: list[float]
    risk: list[float]
    # The rows that were followed at least until each of the ticks.
    at_risk: list[int]


class RiskGroups(Record, frozen=True):
    """A model's rows in groups, from the lowest predictions to the highest."""

    model: str
    # The risk is that by the last horizon.
    by: Literal["risk", "score"]
    ticks: list[float]
    groups: tuple[RiskGroup, ...]


class MissedEvent(ListedRow, frozen=True, kw_only=True):
    """An event that came early, though the model put its risk low. `risk` is by the last horizon."""

    duration: float
    score: float | None = None
    risk: float | None = None
