"""Running a search: a strategy says what to fit, the design on which rows, and the runner fits it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NoReturn

import numpy as np

from truescore.data.output import LONE_MODEL
from truescore.document import wording as say
from truescore.document.records import CORRECTED, HELD_OUT
from truescore.engine.threads import spans
from truescore.errors import InputError, plural
from truescore.fitting.caught_warnings import caught_warnings
from truescore.fitting.outcome import Failure, Outcome, warning_lines
from truescore.fitting.plan import FitTask
from truescore.fitting.problem import Candidate, private_copy
from truescore.fitting.readers import Arrays
from truescore.fitting.runner import Runner
from truescore.formulas.metric import Metric
from truescore.selection.cross_validation import FoldFits, raise_first, sample_of, score_of
from truescore.selection.dataset import Dataset
from truescore.selection.grids import Grid
from truescore.selection.nesting import Design, InnerFit
from truescore.selection.scoreboard import Scoreboard
from truescore.selection.strategies import Round, Strategy

# The bias correction needs candidates' predictions. Those far from the top never win a resample, and are not kept.
_MOST_KEPT_CELLS, _LEAST_KEPT = 4_000_000, 20
# After an interruption, candidates count as equally far along if within this many parts of the furthest.
_PARTS_BEHIND = 2


@dataclass(frozen=True, eq=False)
class Searched:
    winner: int
    # Each outer fold's own winner, and those winners' predictions on their folds.
    outer_winners: list[int | None]
    outer: FoldFits
    # Of the tuning splits.
    board: Scoreboard
    training_scores: Mapping[int, float]
    # Each failed candidate's first failure, and the number of all failed fits.
    failures: Mapping[int, Failure]
    failed_fits: int
    # For a search that is not nested: the best candidates' predictions by fold, best first.
    leaders: Mapping[int, Mapping[int, Arrays]]

    @property
    def tuning_score(self) -> float:
        return float(self.board.scores[self.winner])


class SearchRun:
    def __init__(
        self,
        dataset: Dataset,
        grid: Grid,
        design: Design,
        runner: Runner,
        metric: Metric,
        rule: str,
        strategy: Strategy,
    ) -> None:
        self._dataset, self._grid, self._design, self._runner = dataset, grid, design, runner
        self._metric, self._rule, self._strategy, self._given = metric, rule, strategy, len(grid)
        # A cached fit keeps all its predictions, for other metrics; otherwise only what this one reads is computed.
        self._reader = dataset.learning.reader(None if runner.cache else metric.reads)
        self._board = Scoreboard(dataset, metric, [split.test for split in design.tuning])
        self._inner_boards: list[Scoreboard] = []
        self._training_scores: dict[int, float] = {}
        self._failures: dict[int, Failure] = {}
        self._failed_fits = 0
        self._kept: dict[int, dict[int, Arrays]] = {}

    def run(self) -> Searched:
        design = self._design
        outer_winners = self._choose_within_folds()
        reusable = self._tune(outer_winners if design.outer_is_tuning else [])
        winner = self._board.choose(self._rule, self._grid.settings)
        if winner is None:
            self._refuse_without_winner()
        if design.method == HELD_OUT:
            outer_winners = [winner]
        outer = self._test(outer_winners, reusable)
        leaders = {index: dict(sorted(self._kept[index].items())) for index in self._ranked(self._kept)}
        return Searched(
            winner, outer_winners, outer, self._board, self._training_scores, self._failures, self._failed_fits, leaders
        )

    def _rounds(self, board: Scoreboard) -> Iterator[Round]:
        board.make_room(len(self._grid))
        for one in self._strategy(board, self._grid, self._given):
            board.make_room(len(self._grid))
            yield one
        board.make_room(len(self._grid))

    def _fitted(self, tasks: Iterable[FitTask]) -> Iterator[tuple[FitTask, int, Outcome]]:
        self._runner.take_on(self._grid.candidates)
        for task, index, outcome in self._runner.run(list(tasks)):
            if outcome.failure:
                self._failed_fits += 1
                self._failures.setdefault(index, outcome.failure)
            yield task, index, outcome

    def _choose_within_folds(self) -> list[int | None]:
        fits_of: dict[int, list[InnerFit]] = {}
        for fit in self._design.inner:
            for fold in fit.parts:
                fits_of.setdefault(fold, []).append(fit)
        boards = self._inner_boards = [
            Scoreboard(self._dataset, self._metric, [fit.parts[fold] for fit in fits_of[fold]])
            for fold in sorted(fits_of)
        ]
        # The folds' rounds go in step, so that a fit which two of them ask for is made once.
        for rounds in zip_longest(*map(self._rounds, boards)):
            asked: dict[InnerFit, list[tuple[int, int, frozenset[int]]]] = {}
            for fold, one in enumerate(rounds):
                candidates = frozenset(one.candidates if one else ())
                for place in one.splits if one else ():
                    asked.setdefault(fits_of[fold][place], []).append((fold, place, candidates))
            self._score_within_folds(asked)
        for board in boards:
            board.make_room(len(self._grid))
        return [board.choose(self._rule, self._grid.settings) for board in boards]

    def _score_within_folds(self, asked: Mapping[InnerFit, list[tuple[int, int, frozenset[int]]]]) -> None:
        """`asked` holds the folds that want a fit, each with its place on their board and their candidates."""
        fits = {}
        for fit, askers in asked.items():
            candidates = sorted(frozenset().union(*(own for _, _, own in askers)))
            fits[FitTask(fit.split, tuple(fit.parts.values()), candidates, self._reader)] = fit
        for task, index, outcome in self._fitted(fits):
            read = dict(zip(fits[task].parts, outcome.parts, strict=False))
            for fold, place, own in asked[fits[task]]:
                if index in own and not outcome.failure:
                    self._inner_boards[fold].add(index, place, read[fold])

    def _tune(self, outer_winners: Sequence[int | None]) -> dict[int, Outcome]:
        """Make the choice on all rows. Where its splits are the outer ones, return the outcomes of their winners."""
        splits, reusable = self._design.tuning, {}
        reader = self._dataset.learning.reader() if outer_winners else self._reader
        seen = {0: sample_of(splits[0].train)}
        for one in self._rounds(self._board):
            for batch in self._batches(one.candidates):
                folds = {
                    FitTask(splits[fold], (splits[fold].test,), batch, reader, seen.get(fold)): fold
                    for fold in one.splits
                }
                for task, index, outcome in self._fitted(folds):
                    if outer_winners and outer_winners[folds[task]] == index:
                        reusable[folds[task]] = outcome
                    if not outcome.failure:
                        self._record(task, folds[task], index, outcome)
                for index in [*self._ranked(self._kept)[self._room :], *self._failures]:
                    self._kept.pop(index, None)
        return reusable

    def _record(self, task: FitTask, fold: int, index: int, outcome: Outcome) -> None:
        self._board.add(index, fold, outcome.parts[0])
        if task.seen_rows is not None:
            self._training_scores[index] = score_of(self._dataset, self._metric, task.seen_rows, outcome.seen)
        if self._design.method == CORRECTED:
            self._kept.setdefault(index, {})[fold] = outcome.parts[0]

    @property
    def _room(self) -> int:
        """How many candidates' predictions may be held."""
        if self._design.method != CORRECTED:
            return len(self._grid)
        cells = sum(map(len, self._board.parts)) * self._reader.width
        return max(_MOST_KEPT_CELLS // cells, _LEAST_KEPT)

    def _batches(self, candidates: Sequence[int]) -> Iterator[list[int]]:
        """Those that share a pipeline's first steps stay together."""
        self._runner.take_on(self._grid.candidates)
        order = sorted(candidates, key=lambda index: self._runner.planned[index].steps)
        return (order[span] for span in spans(len(order), self._room))

    def _ranked(self, candidates: Iterable[int]) -> list[int]:
        """Those that have a score, best first."""
        merits = self._board.merits
        return sorted((index for index in candidates if not np.isnan(merits[index])), key=lambda at: (-merits[at], at))

    def _test(self, winners: Sequence[int | None], known: Mapping[int, Outcome]) -> FoldFits:
        """Each outer fold's winner on that fold."""
        tasks, reader = [], self._dataset.learning.reader()
        for fold, (split, winner) in enumerate(zip(self._design.outer, winners, strict=True)):
            seen = sample_of(split.train) if fold == 0 else None
            tasks.append(FitTask(split, (split.test,), [] if winner is None else [winner], reader, seen))
        folds = {task: fold for fold, task in enumerate(tasks) if fold not in known}
        outcomes = {**known, **{folds[task]: outcome for task, _, outcome in self._fitted(folds)}}
        cause = next(iter(self._failures.values()), Failure("no candidate had a score in its inner folds"))
        by_fold = {fold: outcomes.get(fold, Outcome(failure=cause)) for fold in range(len(tasks))}
        return FoldFits(self._dataset, tasks, {LONE_MODEL: by_fold})

    def _refuse_without_winner(self) -> NoReturn:
        metric = self._metric
        if len(self._failures) == len(self._grid):
            raise_first(self._failures[0])
        raise InputError(
            f"No candidate has a {metric.name}: {metric.undefined}, or the model gives no {metric.reads}. "
            "Choose another metric.",
            argument="scoring",
        )

    def progress_in_words(self) -> str:
        progress, boards = self._runner.progress, [*self._inner_boards, self._board]
        words = f"Interrupted after {progress.done:,} of {plural(progress.total, 'fit')}."
        for board in boards:
            board.make_room(len(self._grid))
        scores = np.hstack([board.folds for board in boards])
        counts = (~np.isnan(scores)).sum(axis=1)
        if counts.any():
            furthest = np.flatnonzero(counts >= max(counts.max() - _PARTS_BEHIND, 1))
            means = np.nanmean(scores[furthest], axis=1)
            best = furthest[self._metric.merit(means).argmax()]
            score = f"{self._metric.title} {np.nanmean(scores[best]):.4g} over {plural(counts[best], 'split')}"
            words += f" Best so far: {say.settings_text(self._grid.settings[best])} ({score}, which is optimistic)."
        if self._runner.can_resume:
            words += " Run it again to resume."
        return words


def refit(candidate: Candidate, runner: Runner) -> Any:
    """On all rows, and in this process, since the fitted model itself is wanted."""
    estimator, problem = candidate.build(), runner.problem
    arguments = problem.fit_arguments(estimator, np.arange(len(problem.y)))
    with caught_warnings() as caught:
        estimator.fit(private_copy(problem.X), problem.y.copy(), **arguments)
    runner.warnings.update(warning_lines(caught))
    runner.fits.run += 1
    return estimator
