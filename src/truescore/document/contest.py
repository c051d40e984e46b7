"""The leading model set against each of its rivals, as the answer and the page show them."""

from dataclasses import dataclass, replace
from math import isnan

from truescore.analysis.leaderboard import Standing
from truescore.document.records import Document, from_record
from truescore.document.sentences import adjusted
from truescore.inference.estimate import WORSE, Difference


@dataclass(frozen=True)
class Rival:
    """A model other than the leader, with how it compares."""

    standing: Standing
    # The rival minus the leader, with the interval and the verdict to show. It is None where they were not compared.
    gap: Difference | None


@dataclass(frozen=True)
class Contest:
    """The leader and its rivals, best first. `is_widened` says that the gaps' intervals allow for several pairs."""

    leader: Standing
    rivals: list[Rival]
    is_widened: bool

    @property
    def scored(self) -> list[Rival]:
        """The rivals that have a value on the main metric."""
        return [rival for rival in self.rivals if not isnan(rival.standing.value)]

    @property
    def tied(self) -> list[Rival]:
        """The rivals that the leader is not shown to beat."""
        return [rival for rival in self.scored if not rival.gap or rival.gap.verdict != WORSE]

    @property
    def beaten(self) -> list[Rival]:
        """The rivals that are shown to be worse than the leader."""
        return [rival for rival in self.rivals if rival.gap and rival.gap.verdict == WORSE]


def contest_of(document: Document) -> Contest:
    """Compare every other model with the leader on the main metric, each with the interval that its verdict follows."""
    leader, *others = document.standings
    recorded = {record.model: from_record(record, Difference) for record in document.leader_comparisons}
    gaps = [
        recorded.get(standing.model) or document.difference(leader.model, standing.model, document.main_metric)
        for standing in others
    ]
    shown = [gap and replace(gap, low=adjusted(gap).low, high=adjusted(gap).high) for gap in gaps]
    is_widened = any(gap and gap.high_adjusted - gap.low_adjusted > gap.high - gap.low for gap in gaps)
    return Contest(leader, list(map(Rival, others, shown)), is_widened)


def seem_to_break_a_tie(document: Document, metrics: list[str]) -> bool:
    """Say whether two models are tied, and the verdicts on these metrics could arise by chance among so many.

    A metric that has no say in the advice, such as recall, can still differ by far more than chance.
    """
    if not metrics or len(document.models) != 2 or document.second_opinions != () or not contest_of(document).tied:
        return False
    first, second = document.model_names
    differences = filter(None, (document.difference(first, second, metric) for metric in metrics))
    return all(difference.p_value * (len(document.glossary) - 1) >= document.alpha for difference in differences)
