"""Which candidates are tried on which splits. Each choice, in an outer fold or on all rows, runs its own strategy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from truescore.fitting.stopping import Lead
from truescore.selection.grids import Grid
from truescore.selection.scoreboard import Scoreboard


@dataclass(frozen=True)
class Round:
    """A strategy's request to score these candidates on these splits."""

    candidates: Sequence[int]
    # These are positions among the scoreboard's parts.
    splits: Sequence[int]
    # With a lead for each split, a booster stops when more trees no longer help, or would not bring it up to the lead.
    # It has no scores for the sizes beyond.
    leads: Mapping[int, Lead] = field(default_factory=dict)

    @property
    def stops_early(self) -> bool:
        """Whether boosters may stop before their largest size."""
        return bool(self.leads)


# The scoreboard holds each round's scores before the next is asked for. A strategy drops a candidate by asking for no
# more of its fits, and adds one with `Grid.add`. Only a candidate that was scored on every split can win.
#
# The grid is shared by all choices. What another choice added may have been steered by this one's test rows, so a
# strategy tries only the first `given` candidates, and those that it added itself.
Strategy: TypeAlias = Callable[[Scoreboard, Grid, int], Iterator[Round]]


def exhaustive(board: Scoreboard, grid: Grid, given: int) -> Iterator[Round]:
    """Yield a single round that tries the first `given` candidates on every split."""
    yield Round(range(given), range(len(board.parts)))
