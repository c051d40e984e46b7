"""Running a search: the inner fits, then the plain search, which also serves the outer loop."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from truescore.data.predictions import LONE_MODEL
from truescore.errors import InputError
from truescore.fitting.caught_warnings import caught_warnings
from truescore.fitting.outcome import Failure, Outcome, warning_lines
from truescore.fitting.plan import Task
from truescore.fitting.problem import private_copy
from truescore.fitting.readers import Arrays, PredictionReader
from truescore.fitting.runner import Runner
from truescore.metrics.registry import Metric
from truescore.selection.cross_validation import FoldFits, raise_first, sample_of, score_of
from truescore.selection.dataset import Dataset
from truescore.selection.grids import Grid
from truescore.selection.nesting import CORRECTED, HELD_OUT, Design
from truescore.selection.scoreboard import Scoreboard

# The bias correction needs candidates' predictions. Those far from the top never win a resample, and are not kept.
_MOST_KEPT_CELLS, _LEAST_KEPT = 4_000_000, 20


class SearchRun:
    def __init__(
        self, dataset: Dataset, grid: Grid, design: Design, metric: Metric, rule: str, n_jobs: Any, cache: Any
    ) -> None:
        self.dataset, self.grid, self.design, self.metric, self.rule = dataset, grid, design, metric, rule
        self.count = len(grid.candidates)
        total = self.count * (len(design.inner) + len(design.tuning)) + (
            0 if design.outer_is_tuning else len(design.outer)
        )
        self.runner = Runner(dataset.problem, grid.candidates, n_jobs, cache, total)
        self.board = Scoreboard(dataset, metric, [split.test for split in design.tuning], self.count)
        self.training_scores = np.full(self.count, np.nan)
        self.failures: dict[int, Failure] = {}
        self.failed_fits = 0
        self._inner: list[Scoreboard] = []
        self.kept: dict[int, dict[int, Arrays]] = {}

    @property
    def _reader(self) -> PredictionReader:
        """A cached fit keeps all its predictions, for other metrics; otherwise only what this one reads is computed."""
        by_labels = self.metric.needs.reads == "labels"
        return (
            self.dataset.reader
            if self.runner.cache
            else replace(self.dataset.reader, labels=by_labels, scores=not by_labels)
        )

    def _results(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, int, Outcome]]:
        for task, index, outcome in self.runner.run(tasks):
            if outcome.failure:
                self.failed_fits += 1
                self.failures.setdefault(index, outcome.failure)
            yield task, index, outcome

    def run(self) -> tuple[int, list[int | None], FoldFits]:
        """The winner, each outer fold's own winner, and those winners' predictions on their folds."""
        design, dataset = self.design, self.dataset
        winners = self._choose_within_folds()
        outer = self._tune(dict(enumerate(winners)) if design.outer_is_tuning else {})
        winner = self.board.choose(self.rule, self.grid.settings)
        if winner is None:
            raise self._no_winner()
        winners = [winner] if design.method == HELD_OUT else winners
        tasks = [
            Task(
                split,
                (split.test,),
                [] if chosen is None else [chosen],
                dataset.reader,
                sample_of(split.train) if fold == 0 else None,
            )
            for fold, (split, chosen) in enumerate(zip(design.outer, winners, strict=True))
        ]
        if not design.outer_is_tuning:
            folds = {task: fold for fold, task in enumerate(tasks)}
            outer = {folds[task]: outcome for task, _, outcome in self._results(tasks)}
        unchosen = Outcome(
            failure=next(iter(self.failures.values()), Failure("no candidate had a score in its inner folds"))
        )
        return (
            winner,
            winners,
            FoldFits(dataset, tasks, {LONE_MODEL: {fold: outer.get(fold, unchosen) for fold in range(len(tasks))}}),
        )

    def _choose_within_folds(self) -> list[int | None]:
        parts: list[list[Any]] = [[] for _ in self.design.outer] if self.design.inner else []
        routes = {}
        for fit in self.design.inner:
            task = Task(fit.split, tuple(fit.parts.values()), range(self.count), self._reader)
            routes[task] = [(fold, len(parts[fold])) for fold in fit.parts]
            for fold, rows in fit.parts.items():
                parts[fold].append(rows)
        self._inner = [Scoreboard(self.dataset, self.metric, rows, self.count) for rows in parts]
        for task, index, outcome in self._results(list(routes)):
            for (fold, place), arrays in zip(routes[task], outcome.parts, strict=False):
                self._inner[fold].add(index, place, arrays)
        return [board.choose(self.rule, self.grid.settings) for board in self._inner]

    def _tune(self, winners: dict[int, int | None]) -> dict[int, Outcome]:
        """Score every candidate on the tuning splits, and return the outcomes of the folds' own winners."""
        splits, keeping = self.design.tuning, self.design.method == CORRECTED
        outer: dict[int, Outcome] = {}
        reader = self.dataset.reader if winners else self._reader
        seen = {0: sample_of(splits[0].train)}
        cells = sum(len(split.test) for split in splits) * (
            len(self.dataset.classes) if self.dataset.task == "multiclass" else 1
        )
        room = max(_MOST_KEPT_CELLS // cells, _LEAST_KEPT) if keeping else self.count
        order = [fit.index for fit in sorted(self.runner.planned, key=lambda fit: fit.steps)]
        for start in range(0, self.count, room):
            batch = order[start : start + room]
            folds = {
                Task(split, (split.test,), batch, reader, seen.get(fold)): fold for fold, split in enumerate(splits)
            }
            for task, index, outcome in self._results(list(folds)):
                fold = folds[task]
                outer |= {fold: outcome} if winners.get(fold) == index else {}
                if outcome.failure:
                    continue
                self.board.add(index, fold, outcome.parts[0])
                if fold in seen:
                    self.training_scores[index] = score_of(self.dataset, self.metric, seen[fold], outcome.seen)
                if keeping:
                    self.kept.setdefault(index, {})[fold] = outcome.parts[0]
            merit = self.board.scores * self.metric.best
            leaders = sorted(
                (index for index in self.kept if not np.isnan(merit[index])), key=lambda index: (-merit[index], index)
            )
            self.kept = {index: dict(sorted(self.kept[index].items())) for index in leaders[:room]}
        return outer

    def best_so_far(self) -> tuple[int, float, int] | None:
        """Among the candidates scored on the most parts: the best, its mean score, and on how many parts."""
        scores = np.hstack([board.folds for board in (*self._inner, self.board)])
        counts = (~np.isnan(scores)).sum(axis=1)
        if not counts.any():
            return None
        means = np.where(counts >= max(counts.max() - 2, 1), np.nansum(scores, axis=1) / np.maximum(counts, 1), np.nan)
        best = int(np.nanargmax(means * self.metric.best))
        return best, float(means[best]), int(counts[best])

    def _no_winner(self) -> Exception:
        if len(self.failures) == self.count:
            raise_first(self.failures[0])
        needs = self.metric.needs.reads
        lacking = f", or the model gives no {needs}" if needs in ("scores", "probabilities") else ""
        return InputError(
            f"No candidate has a {self.metric.name}: {self.metric.undefined}{lacking}. Choose another metric."
        )

    def refit(self, winner: int) -> Any:
        estimator, problem = self.grid.candidates[winner].build(), self.dataset.problem
        with caught_warnings() as caught:
            estimator.fit(
                private_copy(problem.X), problem.y.copy(), **problem.fit_arguments(estimator, np.arange(len(problem.y)))
            )
        self.runner.warnings.update(warning_lines(caught))
        self.runner.fits.run += 1
        return estimator
