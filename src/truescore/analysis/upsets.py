"""The slices on which another model beats the overall leader."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

from truescore.analysis.assessment import Assessment
from truescore.analysis.slices import Slice

# Each test takes bootstrap weights of its own, so only the most promising are run.
_MOST_TESTED = 24


@dataclass(frozen=True)
class Upset:
    """A slice on which `model` beats the overall leader on the main metric, beyond chance."""

    by: str
    slice: str
    model: str


def upsets(assessment: Assessment, slices: Sequence[Slice], leader: str) -> list[Upset]:
    """Return where the leader is beaten, allowing for every pair of a slice and a rival that could have been tested."""
    main = assessment.main
    if main.is_neutral or not assessment.settings.intervals:
        return []
    measured = [part for part in slices if main in part.estimates]
    of_leader = {(part.by, part.name): part.estimates[main] for part in measured if part.model == leader}
    leads = {}
    for part in measured:
        if estimate := of_leader.get((part.by, part.name)):
            lead = main.utility(part.estimates[main].value) - main.utility(estimate.value)
            if lead > 0 and isfinite(width := estimate.high - estimate.low):
                leads[part] = lead / (width or lead)
    promising = sorted(leads, key=lambda part: (-leads[part], part.by, part.name, part.model))[:_MOST_TESTED]
    tests = len(measured) - len(of_leader)
    are_shown = assessment.data.each(
        lambda part: part.paired_with(leader, main).beats(part.model, leader, main, tests), promising
    )
    shown = (part for part, is_shown in zip(promising, are_shown, strict=True) if is_shown)
    return [Upset(part.by, part.name, part.model) for part in shown]
