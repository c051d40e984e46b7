"""Running a search: a strategy says what to fit, the design on which rows, and the runner fits it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat, zip_longest
from typing import Any, NoReturn

import numpy as np

from truescore.data.output import LONE_MODEL
from truescore.document import wording as say
from truescore.document.records import CORRECTED, HELD_OUT
from truescore.engine.threads import spans
from truescore.errors import InputError, plural
from truescore.fitting.caught_warnings import caught_warnings
from truescore.fitting.native_threads import threads_for
from truescore.fitting.outcome import Failure, Outcome, warning_lines
from truescore.fitting.plan import FitTask
from truescore.fitting.problem import Candidate, private_copy
from truescore.fitting.readers import Arrays
from truescore.fitting.runner import FitRunner
from truescore.fitting.splits import Split
from truescore.fitting.stopping import Lead, by_size
from truescore.formulas.metric import Metric
from truescore.selection.cross_validation import FoldFits, raise_first, sample_of, score_of
from truescore.selection.dataset import Dataset
from truescore.selection.grids import Grid
from truescore.selection.nesting import Design, InnerFit, design_without
from truescore.selection.race import MetricJudge, entrants_of, finalists, first_round, race
from truescore.selection.refitting import Refitting
from truescore.selection.scoreboard import Scoreboard
from truescore.selection.strategies import Round, Strategy

# The bias correction needs candidates' predictions. Those far from the top never win a resample, and are not kept.
_MOST_KEPT_CELLS = 4_000_000
_LEAST_KEPT = 20
# After an interruption, candidates count as equally far along if within this many parts of the furthest.
_PARTS_BEHIND = 2


@dataclass(frozen=True, eq=False)
class Searched:
    """What a finished search knows: its winner, the candidates' scores, and the outer folds' predictions."""

    winner: int
    # Each outer fold has a winner of its own, whose predictions on that fold are in `outer`.
    outer_winners: list[int | None]
    outer: FoldFits
    # This board holds the scores on the tuning splits.
    board: Scoreboard
    training_scores: Mapping[int, float]
    # `failures` keeps only each candidate's first, while `failed_fits` counts all.
    failures: Mapping[int, Failure]
    failed_fits: int
    # A search that is not nested keeps its best candidates' predictions by fold, best first.
    leaders: Mapping[int, Mapping[int, Arrays]]
    # These families took part, and all of them started on each board of `races`.
    families: Sequence[range]
    races: Sequence[Scoreboard]

    @property
    def tuning_score(self) -> float:
        """The winner's score on the splits that chose it, which is optimistic."""
        return float(self.board.scores[self.winner])


class SearchRun:
    """Runs a strategy within each outer fold and on all rows, and tests the winners on the outer splits."""

    def __init__(
        self,
        dataset: Dataset,
        grid: Grid,
        design: Design,
        runner: FitRunner,
        metric: Metric,
        rule: str,
        strategy: Strategy,
    ) -> None:
        self._dataset = dataset
        self._grid = grid
        self._design = design
        self._runner = runner
        self._metric = metric
        self._rule = rule
        self._strategy = strategy
        self._judge = MetricJudge.of(dataset, metric)
        # A cached fit keeps all its predictions, for other metrics; otherwise only what this one reads is computed.
        has_sizes = any(space.is_raced for space in grid.spaces)
        self._reader = dataset.learning.reader(None if runner.cache or has_sizes else metric.reads)
        self._board = Scoreboard(dataset, metric, [split.test for split in design.tuning])
        self._inner_boards = [
            Scoreboard(dataset, metric, [fit.parts[fold] for fit in fits])
            for fold, fits in enumerate(design.inner_by_fold)
        ]
        self._training_scores: dict[int, float] = {}
        self._failures: dict[int, Failure] = {}
        self._failed_fits = 0
        self._kept: dict[int, dict[int, Arrays]] = {}
        # Each failed fit's training set and family are kept, so that it is not asked for again.
        self._failed: set[tuple[Split, int]] = set()
        self._listener: Callable[[int, Outcome], None] = lambda family, outcome: None

    def run(self, given: int) -> Searched:
        """Run the whole search among the grid's first `given` candidates, all but the final refit."""
        design = self._design
        grid = self._grid
        strategy = self._strategy
        self._run_within_folds(strategy, given)
        # Under a budget, the last candidates may have had a first round and then been left out.
        count = given if strategy is race else None
        outer_winners = [board.choose(self._rule, grid, count) for board in self._inner_boards]
        if strategy is race and (entrants := finalists(self._inner_boards, outer_winners, grid)):
            strategy = partial(_final_round, entrants)
        reusable = self._tune(
            self._rounds(strategy, self._board, given), outer_winners if design.outer_is_tuning else []
        )
        winner = self._board.choose(self._rule, grid, count)
        if winner is None:
            self._refuse_without_winner(given)
        if design.method == HELD_OUT:
            outer_winners = [winner]
        outer = self._test_winners(outer_winners, reusable)
        leaders = {index: dict(sorted(self._kept[index].items())) for index in self._ranked(self._kept)}
        return Searched(
            winner,
            outer_winners,
            outer,
            self._board,
            self._training_scores,
            self._failures,
            self._failed_fits,
            leaders,
            [family for family in grid.families if family.stop <= given or self._strategy is not race],
            self.races,
        )

    @property
    def races(self) -> list[Scoreboard]:
        """The boards on which all candidates start."""
        return self._inner_boards or [self._board]

    def run_first_round(self, listener: Callable[[int, Outcome], None]) -> None:
        """Run a race's first round for candidates that have not had it, calling `listener(family, outcome)` per fit."""
        self._listener = listener
        if self._inner_boards:
            self._run_within_folds(first_round, len(self._grid))
        else:
            self._tune(self._rounds(first_round, self._board, len(self._grid)), [])
        self._listener = lambda family, outcome: None

    def _rounds(self, strategy: Strategy, board: Scoreboard, given: int) -> Iterator[Round]:
        """Yield a strategy's rounds, making room on the board for any candidates that it adds."""
        board.make_room(len(self._grid))
        for round_ in strategy(board, self._grid, given):
            board.make_room(len(self._grid))
            yield round_

    def _run_fits(self, tasks: Iterable[FitTask]) -> Iterator[tuple[FitTask, int, Outcome]]:
        """Run the tasks, note any failures, and yield each (task, candidate, outcome).

        A booster in a race gives an outcome for each of its sizes.
        """
        grid = self._grid
        self._runner.take_on(grid.candidates)
        for task, index, outcome in self._runner.run([task for task in tasks if task.candidates]):
            self._listener(grid.family_of[index], outcome)
            if outcome.failure:
                self._failed_fits += 1
                self._failures.setdefault(grid.families[grid.family_of[index]][-1], outcome.failure)
                self._failed.add((task.split, grid.family_of[index]))
            if outcome.failure or not grid.candidates[index].sizes:
                yield task, index, outcome
            else:
                yield from zip(repeat(task), grid.up_to(index), by_size(outcome, len(task.parts)))

    def _unfitted_candidates(self, board: Scoreboard, round_: Round, place: int, split: Split) -> Iterator[int]:
        """Ask the board for the round's scores on part `place`, and yield the candidates that still need that fit."""
        for index in round_.candidates:
            is_known = board.ask(self._grid.up_to(index), place)
            is_done = is_known.any() if round_.stops_early else is_known.all()
            if not is_done and (split, self._grid.family_of[index]) not in self._failed:
                yield index

    def _run_within_folds(self, strategy: Strategy, given: int) -> None:
        """Run the strategy on each outer fold's inner splits."""
        boards = self._inner_boards
        family_of = self._grid.family_of
        # The folds' rounds go in step, so that a fit which two of them ask for is made once.
        for in_step in zip_longest(*(self._rounds(strategy, board, given) for board in boards)):
            asked: dict[tuple[InnerFit, bool], set[int]] = {}
            leads: dict[InnerFit, dict[int, Lead]] = {}
            for fold, (board, fits, round_) in enumerate(zip(boards, self._design.inner_by_fold, in_step, strict=True)):
                for place in round_.splits if round_ else ():
                    lacking = self._unfitted_candidates(board, round_, place, fits[place].split)
                    asked.setdefault((fits[place], round_.stops_early), set()).update(lacking)
                    if round_.stops_early:
                        leads.setdefault(fits[place], {})[list(fits[place].parts).index(fold)] = round_.leads[place]
            tasks = {}
            for (fit, stops_early), indexes in asked.items():
                largest = list({family_of[index]: index for index in sorted(indexes)}.values())
                task = FitTask(fit.split, tuple(fit.parts.values()), largest, self._reader)
                tasks[replace(task, judge=self._judge, leads=leads[fit]) if stops_early else task] = fit
            self._score_within_folds(tasks)

    def _score_within_folds(self, tasks: Mapping[FitTask, InnerFit]) -> None:
        """Run these inner fits, and add their scores to the board of each outer fold that they serve."""
        for board in self._inner_boards:
            board.make_room(len(self._grid))
        for task, index, outcome in self._run_fits(tasks):
            for position, (fold, arrays) in enumerate(zip(tasks[task].parts, outcome.parts, strict=False)):
                if arrays:
                    place = self._design.inner_by_fold[fold].index(tasks[task])
                    self._inner_boards[fold].add(index, place, arrays, self._judged_by(task, position))

    def _judged_by(self, task: FitTask, position: int) -> Sequence[Metric]:
        """Return the metrics on which a task's part stops a booster, and none if it does not."""
        return self._judge.metrics if position in task.leads else ()

    def _tune(self, rounds: Iterable[Round], outer_winners: Sequence[int | None]) -> dict[int, Outcome]:
        """Run the rounds on the tuning splits, which make the final choice.

        Return by fold the outcomes of any `outer_winners`, so that the outer test need not fit them again.
        """
        splits = self._design.tuning
        reusable = {}
        reader = self._dataset.learning.reader() if outer_winners else self._reader
        seen = {0: sample_of(splits[0].train)}
        for round_ in rounds:
            for batch in self._batches(round_.candidates):
                folds = {}
                for fold in round_.splits:
                    lacking = list(
                        self._unfitted_candidates(self._board, replace(round_, candidates=batch), fold, splits[fold])
                    )
                    task = FitTask(splits[fold], (splits[fold].test,), lacking, reader, seen.get(fold))
                    if round_.stops_early:
                        task = replace(task, judge=self._judge, leads={0: round_.leads[fold]})
                    folds[task] = fold
                for task, index, outcome in self._run_fits(folds):
                    if outer_winners and outer_winners[folds[task]] == index:
                        reusable[folds[task]] = outcome
                    if not outcome.failure:
                        self._record_tuning_fit(task, folds[task], index, outcome)
                for index in [*self._ranked(self._kept)[self._most_kept :], *self._failures]:
                    self._kept.pop(index, None)
        return reusable

    def _record_tuning_fit(self, task: FitTask, fold: int, index: int, outcome: Outcome) -> None:
        """Record a fit's test and training scores, and keep its predictions if the bias correction needs them."""
        self._board.add(index, fold, outcome.parts[0], self._judged_by(task, 0))
        if task.seen_rows is not None:
            self._training_scores[index] = score_of(self._dataset, self._metric, task.seen_rows, outcome.seen)
        if self._design.method == CORRECTED and fold in self._board.unraced:
            self._kept.setdefault(index, {})[fold] = outcome.parts[0]

    @property
    def _most_kept(self) -> int:
        """The number of candidates whose predictions may be held in memory at once."""
        if self._design.method != CORRECTED:
            return len(self._grid)
        cells = sum(map(len, self._board.parts)) * self._reader.width
        return max(_MOST_KEPT_CELLS // cells, _LEAST_KEPT)

    def _batches(self, candidates: Sequence[int]) -> Iterator[list[int]]:
        """Divide the candidates into batches that fit in memory, keeping together those that share first steps."""
        self._runner.take_on(self._grid.candidates)
        order = sorted(candidates, key=lambda index: self._runner.planned[index].steps)
        return (order[span] for span in spans(len(order), self._most_kept))

    def _ranked(self, candidates: Iterable[int]) -> list[int]:
        """Return those of the candidates that have a tuning score, best first."""
        utilities = self._board.utilities
        return sorted(
            (index for index in candidates if not np.isnan(utilities[index])),
            key=lambda index: (-utilities[index], index),
        )

    def _test_winners(self, winners: Sequence[int | None], known: Mapping[int, Outcome]) -> FoldFits:
        """Fit each outer fold's winner and predict that fold, unless its outcome is `known` already."""
        tasks = []
        reader = self._dataset.learning.reader()
        for fold, (split, winner) in enumerate(zip(self._design.outer, winners, strict=True)):
            seen = sample_of(split.train) if fold == 0 else None
            tasks.append(FitTask(split, (split.test,), [] if winner is None else [winner], reader, seen))
        folds = {task: fold for fold, task in enumerate(tasks) if fold not in known}
        outcomes = {**known, **{folds[task]: outcome for task, _, outcome in self._run_fits(folds)}}
        cause = next(iter(self._failures.values()), Failure("no candidate had a score in its inner folds"))
        by_fold = {fold: outcomes.get(fold, Outcome(failure=cause)) for fold in range(len(tasks))}
        return FoldFits(self._dataset, tasks, {LONE_MODEL: by_fold})

    def _refuse_without_winner(self, given: int) -> NoReturn:
        """Raise the first fit's error if every candidate failed, or else an InputError that none has a score."""
        metric = self._metric
        if len(self._failures) >= len(entrants_of(self._grid, given)):
            raise_first(self._failures[min(self._failures)])
        raise InputError(
            f"No candidate has a {metric.name}: {metric.undefined}, or the model gives no {metric.reads}. "
            "Choose another metric.",
            argument="scoring",
        )

    def progress_in_words(self) -> str:
        """Return the message for an interrupted search: how many fits are done, and which candidate leads."""
        progress = self._runner.progress
        boards = [*self._inner_boards, self._board]
        words = f"Interrupted after {progress.done:,} of {plural(max(progress.total, progress.done), 'fit')}."
        for board in boards:
            board.make_room(len(self._grid))
        scores = np.hstack([board.folds for board in boards])
        counts = (~np.isnan(scores)).sum(axis=1)
        if counts.any():
            furthest = np.flatnonzero(counts >= max(counts.max() - _PARTS_BEHIND, 1))
            means = np.nanmean(scores[furthest], axis=1)
            best = furthest[self._metric.utility(means).argmax()]
            score = f"{self._metric.title} {np.nanmean(scores[best]):.4g} over {plural(counts[best], 'split')}"
            words += f" Best so far: {say.settings_text(self._grid.settings[best])} ({score}, which is optimistic)."
        if self._runner.can_resume:
            words += " Run the search again to resume."
        return words


def _final_round(entrants: Sequence[int], board: Scoreboard, grid: Grid, given: int) -> Iterator[Round]:
    """Yield one round that tries these entrants on every split. With `entrants` bound, this is a strategy."""
    yield Round(entrants, range(len(board.parts)))


@dataclass(frozen=True, eq=False)
class Rechoosing:
    """Repeats a search's choice without some held-out rows, since a winner flatters the rows that chose it."""

    grid: Grid
    given: int
    cv: Any
    rule: str
    strategy: Strategy
    # The search has already chosen a winner without each of its outer splits.
    known: Mapping[Split, int | None]

    def winner_without(self, held: Split, refitting: Refitting) -> int:
        """Return the index of the candidate that wins on the training rows of `held`, searching again if need be."""
        winner = 0 if self.given == 1 else self.known.get(held)
        if winner is not None:
            return winner
        dataset = refitting.dataset
        design = design_without(dataset, self.cv, held, refitting.settings.seed)
        runner = FitRunner(dataset.problem, self.grid.candidates, refitting.n_jobs, None)
        run = SearchRun(dataset, self.grid, design, runner, refitting.metric, self.rule, self.strategy)
        return run.run(self.given).winner

    def __call__(self, held: Split, refitting: Refitting) -> tuple[Candidate, Mapping[str, Any]]:
        """Return the candidate that wins on the training rows of `held`, and its settings."""
        winner = self.winner_without(held, refitting)
        return self.grid.candidates[winner], self.grid.settings[winner]


def refit(candidate: Candidate, runner: FitRunner) -> Any:
    """Fit the candidate on all rows in this process and return it. The runner counts the fit and keeps its warnings."""
    estimator = candidate.build()
    problem = runner.problem
    arguments = problem.fit_arguments(estimator, np.arange(len(problem.y)))
    with caught_warnings() as caught, threads_for(estimator, problem.X):
        estimator.fit(private_copy(problem.X), problem.y.copy(), **arguments)
    runner.warnings.update(warning_lines(caught))
    runner.fits.run += 1
    return estimator
