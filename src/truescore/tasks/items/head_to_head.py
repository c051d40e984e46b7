"""Each pair of models' wins, ties and losses, beside the verdict on their mean ranks."""

from collections.abc import Iterator, Sequence

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding
from truescore.analysis.leaderboard import best_first
from truescore.document.records import Record
from truescore.errors import plural, quote
from truescore.formulas.metric import Metric
from truescore.inference.estimate import BETTER, INCONCLUSIVE
from truescore.tasks.items.ranks import MEAN_RANK


class HeadToHead(Record, frozen=True):
    """The items on which `model` beats, ties with and loses to `rival`, whose mean rank is no better."""

    model: str
    rival: str
    wins: int
    ties: int
    losses: int
    # The verdict on the mean rank of `model` against that of `rival`, which allows for all pairs.
    verdict: str

    @property
    def is_reversed(self) -> bool:
        """Whether the rival wins more items, or as many although its mean rank is clearly worse."""
        return self.losses > self.wins or (self.losses == self.wins and self.verdict == BETTER)


def head_to_head(assessment: Assessment) -> tuple[HeadToHead, ...]:
    """Return a record for each pair of models in the order of their mean ranks, or none if those are not assessed."""
    metric = next((metric for metric in assessment.metrics if metric.name == MEAN_RANK), None)
    return assessment.once(HeadToHead, lambda: tuple(_pairs(assessment, metric))) if metric else ()


def _pairs(assessment: Assessment, metric: Metric) -> Iterator[HeadToHead]:
    models = best_first(assessment, assessment.models, metric)
    apart = {frozenset(pair) for *pair, _ in assessment.shown_differences(metric)}
    ranks = np.array([assessment.data.models[model]["ranks"] for model in models], np.float32)
    for position, model in enumerate(models):
        rivals = slice(position + 1, None)
        wins = np.count_nonzero(ranks[position] < ranks[rivals], axis=1).tolist()
        losses = np.count_nonzero(ranks[position] > ranks[rivals], axis=1).tolist()
        for rival, won, lost in zip(models[rivals], wins, losses, strict=True):
            verdict = BETTER if frozenset((model, rival)) in apart else INCONCLUSIVE
            yield HeadToHead(model, rival, won, ranks.shape[1] - won - lost, lost, verdict)


def reversals(pairs: Sequence[HeadToHead], names: tuple[str, str]) -> Iterator[Finding]:
    """Yield a finding if a model has a clearly better mean rank than a rival, and does not beat it on more items."""
    if not (reversed_pairs := [pair for pair in pairs if pair.is_reversed and pair.verdict == BETTER]):
        return
    pair, *others = reversed_pairs
    more = f" The same goes for {plural(len(others), 'other pair')}." if others else ""
    yield Finding(
        "ranks-against-wins",
        f"{quote(pair.model)} has a clearly better mean rank than {quote(pair.rival)}, but beats {quote(pair.rival)} "
        f"on {plural(pair.wins, *names)} and loses on {pair.losses:,}.{more} Mean ranks depend on the other models in "
        "the table. To choose between two models, evaluate those two alone.",
    )


def tied_groups(models: Sequence[str], pairs: Sequence[HeadToHead]) -> list[list[int]]:
    """Return groups of positions in `models`, such that two models share a group just if their pair has no verdict.

    Each pair has its own standard error, so a group may have to skip a model that lies between two of its members.
    """
    positions = {model: position for position, model in enumerate(models)}
    is_tied = np.eye(len(models), dtype=bool)
    for pair in pairs:
        if pair.verdict != BETTER and pair.model in positions and pair.rival in positions:
            ends = positions[pair.model], positions[pair.rival]
            is_tied[ends] = is_tied[ends[::-1]] = True
    groups: list[list[int]] = []
    for first in range(len(models)):
        run = [first]
        while run[-1] + 1 < len(models) and is_tied[run[-1] + 1, run].all():
            run.append(run[-1] + 1)
        if len(run) > 1 and not (groups and run[-1] == groups[-1][-1]):
            groups.append(run)
    for first, last in np.argwhere(np.triu(is_tied, 1)).tolist():
        if not any(first in group and last in group for group in groups):
            group = [first, last]
            for other in [*range(first + 1, len(models)), *range(first)]:
                if other != last and is_tied[other, group].all():
                    group.append(other)
            groups.append(sorted(group))
    return sorted(group for group in groups if not any(set(group) < set(other) for other in groups))
