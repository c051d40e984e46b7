"""A strategy that drops the losers after the first folds, and finds each booster's number of trees on the way."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.rows import RowFacts
from truescore.fitting.readers import Arrays
from truescore.fitting.stopping import Lead
from truescore.formulas.choice import metric_for
from truescore.formulas.metric import Metric
from truescore.selection.dataset import Dataset, value_or_nan
from truescore.selection.grids import Grid
from truescore.selection.scoreboard import Scoreboard
from truescore.selection.strategies import Round

# After each round but the last: the share of the splits that have been seen, and the share and least number that stay.
_ROUNDS = ((0.2, 1 / 5, 3), (0.4, 1 / 15, 2))
# The choice on all rows is made among this many, which the outer folds' races put forward.
FINALISTS = 4
# After each round, a booster is tried up to this many sizes beyond its best so far. One split says little about that.
_SIZES_AHEAD = (2, 1)
# Boosters run the first round in heats, against the lead of the earlier heats. The first heat has this many candidates,
# and each later one doubles the number that have run.
_FIRST_HEAT = 3
# A booster is near the lead if it is within this share of it on the smooth metric.
_NEAR_THE_LEAD = 0.05


@dataclass(frozen=True, eq=False)
class MetricJudge:
    """Scores a growing booster for early stopping: it grows while it gains on any of these metrics.

    It travels to workers, so its dataset holds no features.
    """

    dataset: Dataset
    metrics: tuple[Metric, ...]

    @staticmethod
    def of(dataset: Dataset, metric: Metric) -> "MetricJudge":
        """Return a judge on the search's metric and the task's smooth metric, with the features left behind."""
        bare = replace(dataset, X=None, y=None, fit_params={}, facts=RowFacts(dataset.facts.importance))
        return MetricJudge(
            bare, tuple(dict.fromkeys([metric, metric_for(dataset.task, dataset.learning.smooth_metric)]))
        )

    @property
    def identity(self) -> object:
        """What tells this judge from others in the key of a cached fit."""
        return self.metrics, self.dataset.task

    def of_part(self, rows: Rows) -> Callable[[Arrays], Floats]:
        """Return a function that gives each metric's utility for predictions of these rows, or NaN if it has none."""
        if not self.dataset.scorable(rows):
            return lambda arrays: np.full(len(self.metrics), np.nan)
        data = self.dataset.part(rows)

        def utilities(arrays: Arrays) -> Floats:
            scored = self.dataset.scored(data, [arrays])
            return np.array([metric.utility(value_or_nan(metric, scored)) for metric in self.metrics])

        return utilities


def splits_by_round(board: Scoreboard) -> list[list[int]]:
    """Return for each round of a race the splits seen by its end. Parts too small to score give a single round."""
    order = list(range(len(board.parts)))
    if board.pooled:
        return [order]
    if board.dataset.facts.time:
        # The earliest splits train on so few rows that they would favour the simplest candidates.
        order = [*order[-2::-2], *order[::-2]]
    order.sort(key=lambda split: not board.defined[split])
    scorable = int(board.defined.sum())
    ends = {max(round(scorable * share), 1) for share, _, _ in _ROUNDS} - {scorable}
    return [*(order[:end] for end in sorted(ends)), order]


def staying(families: int, after_round: int) -> int:
    """Return how many of the `families` that entered a race stay in it after this round, counted from 0."""
    _, share, least = _ROUNDS[after_round]
    return max(ceil(families * share - 1e-9), least)


def ranked_families(
    board: Scoreboard, grid: Grid, entrants: Sequence[int], splits: Sequence[int]
) -> dict[int, tuple[int, float]]:
    """Return {entrant: (its best size's index, that utility)} on these splits, best first, omitting the unscored."""
    scorable = [split for split in splits if board.defined[split]]
    utilities = board.utilities if board.pooled else board.metric.utility(board.folds[:, scorable].mean(axis=1))
    best = {}
    for entrant in entrants:
        sizes = grid.up_to(entrant)
        if not np.isnan(by_size := utilities[sizes.start : sizes.stop]).all():
            best[entrant] = sizes[int(np.nanargmax(by_size))], float(np.nanmax(by_size))
    return dict(sorted(best.items(), key=lambda item: (-item[1][1], item[0])))


def entrants_of(grid: Grid, given: int) -> list[int]:
    """Return the largest member of each family among the first `given` candidates, which stands for it in a race."""
    return [family[-1] for family in grid.families if family.stop <= given]


def first_round(board: Scoreboard, grid: Grid, given: int) -> Iterator[Round]:
    """Yield the heats of a race's first round, in which every candidate runs, and mark the board's unraced splits.

    A candidate's heat and lead depend only on the candidates before it. So its fit is the same for any number of
    workers or of later candidates.
    """
    entrants = entrants_of(grid, given)
    rounds = splits_by_round(board)
    splits = rounds[0]
    if len(rounds) > 1:
        board.unraced = sorted(set(rounds[-1]) - set(rounds[-2]))
    if board.pooled or len(grid) == len(grid.families):
        yield Round(entrants, splits)
        return
    start = 0
    while start < len(entrants):
        end = max(2 * start, _FIRST_HEAT)
        yield Round(
            entrants[start:end], splits, {split: _lead(board, grid, entrants[:start], split) for split in splits}
        )
        start = end


def _lead(board: Scoreboard, grid: Grid, entrants: Sequence[int], split: int) -> Lead:
    """Return the lead that the boosters among these entrants have set on a split."""
    members = (index for entrant in entrants if grid.candidates[entrant].sizes for index in grid.up_to(entrant))
    judged = [index for index in members if (index, split) in board.judged]
    if not judged:
        return Lead()
    utilities = np.array([board.judged[index, split] for index in judged])
    best = np.fmax.reduce(utilities)
    sizes = np.array([grid.candidates[index].sizes[-1] for index in judged])
    # The smooth metric is the judge's last.
    is_near = utilities[:, -1] >= best[-1] - _NEAR_THE_LEAD * abs(best[-1])
    return Lead(tuple(best.tolist()), int(sizes[is_near].min(initial=sizes.max())))


def race(board: Scoreboard, grid: Grid, given: int) -> Iterator[Round]:
    """Yield the rounds of a race, each with fewer candidates on more splits, and note the standings on the board."""
    entrants = entrants_of(grid, given)
    rounds = splits_by_round(board)
    families = len(entrants)
    board.standings = []
    for number, splits in enumerate(rounds):
        yield from [Round(entrants, splits)] if number else first_round(board, grid, given)
        if not (ranked := ranked_families(board, grid, entrants, splits)):
            return
        lead = next(iter(ranked.values()))[1]
        board.standings.append({grid.family_of[entrant]: lead - utility for entrant, (_, utility) in ranked.items()})
        if splits is not rounds[-1]:
            arrived = np.asarray(board.arrived[:, splits].any(axis=1))
            entrants = [
                min(_largest_size_reached(arrived, grid, entrant), ranked[entrant][0] + _SIZES_AHEAD[number])
                for entrant in list(ranked)[: staying(families, number)]
            ]


def _largest_size_reached(arrived: Mask, grid: Grid, entrant: int) -> int:
    """Return the largest size of this entrant that was scored before its booster stopped early."""
    return max(index for index in grid.up_to(entrant) if arrived[index])


def finalists(boards: Sequence[Scoreboard], winners: Sequence[int | None], grid: Grid) -> list[int]:
    """Return the few candidates for the final choice: those that won most outer folds, then the first round's best.

    That choice is made on all rows, so it may use all that the outer folds' races saw.
    """
    wins = Counter(grid.family_of[winner] for winner in winners if winner is not None)
    # The first round is the one that all families ran.
    behind = next(iter(mean_standings(boards)), {})
    ranked = sorted(behind, key=lambda family: (-wins[family], behind[family]))
    return [_promising_size(boards, winners, grid, grid.families[family]) for family in ranked[:FINALISTS]]


def _promising_size(boards: Sequence[Scoreboard], winners: Sequence[int | None], grid: Grid, family: range) -> int:
    """Return the family's member one size beyond where it usually did best in the first round, or won a fold.

    The step beyond is because more rows bear more trees.
    """
    first = (ranked_families(board, grid, [family[-1]], splits_by_round(board)[0]) for board in boards)
    usual = int(np.median([index for ranked in first for index, _ in ranked.values()]))
    won = (winner for winner in winners if winner is not None and winner in family)
    return min(max([usual, *won]) + 1, family[-1])


def mean_standings(boards: Sequence[Scoreboard]) -> list[dict[int, float]]:
    """Return for each round {family: its utility behind the leader}, averaged over the races that it was still in."""
    rounds = []
    for standings in zip(*(board.standings for board in boards if board.standings), strict=False):
        families = sorted(set().union(*standings))
        rounds.append(
            {family: float(np.mean([gaps[family] for gaps in standings if family in gaps])) for family in families}
        )
    return rounds
