"""Fitting a race into a time budget. Time decides only how many candidates enter, so the result can be repeated."""

from dataclasses import replace
from itertools import product
from math import ceil
from time import monotonic

import numpy as np

from truescore.errors import InputError, arg, plural
from truescore.fitting.outcome import Outcome
from truescore.fitting.plan import FitTask
from truescore.fitting.readers import Reader
from truescore.fitting.runner import FitRunner
from truescore.fitting.splits import Split
from truescore.fitting.stopping import Judge, Lead
from truescore.formulas.metric import Metric
from truescore.selection.cross_validation import sample_of
from truescore.selection.dataset import Dataset
from truescore.selection.grids import Grid
from truescore.selection.nesting import Design
from truescore.selection.race import FINALISTS, MetricJudge, ranked_families, splits_by_round, staying
from truescore.selection.search import SearchRun

# The call may take this many times its budget.
_TOLERANCE = 1.2
# Candidates are left out again only for an overrun of more than this share.
_SLACK = 0.1
# Candidates enter until the race looks like taking this share. The rest is for errors in that, and for the intervals.
_AIM = 0.95
# Each batch of candidates takes about this share of the time that is still free, and at most doubles their number.
_BATCH_SHARE = 0.4
# A first fit that looks too slow may only be warming up, so more are awaited until this share of the budget has gone.
_WARMING_UP = 0.1
# A large table is first tried on a few rows, and then on several times as many, so that a refusal comes early.
_PILOT_ROWS = 2000
_PILOT_GROWTH = 4
_ROWS_WORTH_A_PILOT = 32_000


class Budget:
    """Times the first round of a race, to let in as many candidates as can finish within `seconds` of `start`."""

    def __init__(
        self, seconds: float, start: float, grid: Grid, design: Design, runner: FitRunner, run: SearchRun
    ) -> None:
        self._seconds = seconds
        self._start = start
        self._grid = grid
        self._design = design
        self._runner = runner
        self._run = run
        # For each family, this holds the seconds that each of its fits took.
        self._costs: dict[int, list[float]] = {}
        # These are the seconds on the clock and the seconds inside fits, of batches that took nothing from the cache.
        self._timed = np.zeros(2)

    @property
    def _elapsed(self) -> float:
        return monotonic() - self._start

    def enter(self, dataset: Dataset, metric: Metric) -> int:
        """Run the first round on as many families as there is time for, and return how many candidates entered."""
        grid = self._grid
        progress = self._runner.progress
        self._run_pilot_fits(MetricJudge.of(dataset, metric), dataset.learning.reader())
        self._time_first_round()
        self._check_first_family(is_final=True)
        spent = 0.0
        while len(grid.families) < grid.limit:
            entered = len(grid.families)
            to_come = self._seconds_to_finish(entered)
            free = _AIM * self._seconds - self._elapsed - to_come
            per_family = max(spent + to_come / 2, self._clock_seconds(sum(map(sum, self._costs.values())))) / entered
            if free < per_family / 2:
                break
            progress.total = round(progress.done * self._seconds / self._elapsed)
            grid.take(int(np.clip(_BATCH_SHARE * free / per_family, 1, entered)))
            spent += self._time_first_round()
        entered = len(grid.families)
        # The last to enter may be leaders that are too slow to finish. Leaving out others would save little.
        least = self._seconds_to_finish(1) + _SLACK * max(self._seconds, self._elapsed)
        while self._seconds_to_finish(entered) > max((1 + _SLACK) * self._seconds - self._elapsed, least):
            entered -= max(entered // 20, 1)
        return grid.families[entered - 1].stop

    def _time_first_round(self) -> float:
        """Run the first round for the candidates that have not had it, note their costs, and return its seconds."""
        start = monotonic()
        reused = self._runner.fits.reused
        fit_seconds = []

        def record_cost(family: int, outcome: Outcome) -> None:
            fit_seconds.append(outcome.fit_time + outcome.predict_time)
            self._costs.setdefault(family, []).append(fit_seconds[-1])
            if family == 0:
                self._check_first_family(is_final=self._elapsed > _WARMING_UP * self._seconds)

        self._run.run_first_round(record_cost)
        if self._runner.fits.reused == reused:
            # The later batches say most, since workers may have started since the first.
            self._timed = self._timed / 2 + [monotonic() - start, sum(fit_seconds)]
        return monotonic() - start

    def _clock_seconds(self, fit_seconds: float) -> float:
        """Convert seconds of fitting, summed over the workers, to seconds on the clock."""
        clock, in_fits = self._timed
        return float(fit_seconds * clock / in_fits) if in_fits else fit_seconds / self._runner.workers

    def _seconds_to_finish(self, entered: int) -> float:
        """Estimate the seconds for the later rounds and the refit, if the first `entered` families race.

        It assumes that the first round's leaders stay ahead.
        """
        design = self._design
        grid = self._grid
        races = self._run.races
        entrants = [family[-1] for family in grid.families[:entered]]
        fits = set[tuple[Split, int]]()
        leaders = []
        by_race = [[fit.split for fit in inner] for inner in design.inner_by_fold] or [design.tuning]
        done = set[Split]()
        for board, splits in zip(races, by_race, strict=True):
            rounds = splits_by_round(board)
            ranked = list(ranked_families(board, grid, entrants, rounds[0])) or entrants
            done.update(splits[place] for place in rounds[0])
            leaders.append(ranked)
            for number, places in enumerate(rounds[1:]):
                fits.update(product((splits[place] for place in places), ranked[: staying(entered, number)]))
        first_round_rows = by_race[0][splits_by_round(races[0])[0][0]].training_rows

        def cost(entrant: int, rows: int) -> float:
            return float(np.mean(self._costs.get(grid.family_of[entrant], [0]))) * rows / first_round_rows

        later = sum(cost(entrant, split.training_rows) for split, entrant in fits if split not in done)
        best = list(dict.fromkeys(entrant for rank in zip(*leaders, strict=False) for entrant in rank))[:FINALISTS]
        if design.inner:
            later += sum(cost(entrant, split.training_rows) for entrant in best for split in design.tuning)
        if not design.outer_is_tuning:
            later += sum(cost(best[0], split.training_rows) for split in design.outer)
        return self._clock_seconds(later) + cost(best[0], design.tuning[0].rows)

    def _check_first_family(self, is_final: bool) -> None:
        """If `is_final`, refuse the budget when even the first family's fastest fit is too slow for it."""
        if is_final and not self._runner.fits.reused and self._costs.get(0):
            self._refuse_if_too_slow(min(self._costs[0]), len(self._costs[0]))

    def _refuse_if_too_slow(self, seconds_per_fit: float, fits_done: int) -> None:
        """Raise an InputError if a search of just one candidate would overrun the budget at this speed."""
        fits = self._design.fit_count(1)
        needed = self._elapsed + seconds_per_fit * ((fits - fits_done) / self._runner.workers + 1)
        if needed > _TOLERANCE * self._seconds:
            fewer = f", set {arg('nested=False')}" if self._design.inner else ""
            raise InputError(
                f"Even one candidate will not fit in the {arg('budget')}: with its {fits + 1} fits, the search would "
                f"take about {plural(ceil(needed), 'second')}. Allow more time{fewer}, or use fewer rows or folds.",
                argument="budget",
            )

    def _run_pilot_fits(self, judge: Judge, reader: Reader) -> None:
        """Time the first candidate on growing samples of a large table, to refuse a hopeless budget early."""
        split = self._design.inner[0].split if self._design.inner else self._design.tuning[0]
        train = split.train
        rows = _PILOT_ROWS
        timings = []
        while len(train) >= _ROWS_WORTH_A_PILOT and rows * _PILOT_GROWTH <= len(train):
            test = sample_of(split.test, _PILOT_ROWS)
            start = monotonic()
            sampled = replace(split, listed_train=np.sort(sample_of(train, rows)))
            task = FitTask(sampled, (test,), [self._grid.families[0][-1]], reader, judge=judge, leads={0: Lead()})
            [(_, _, outcome)] = self._runner.run([task])
            timings.append(min(outcome.fit_time, monotonic() - start))
            if len(timings) > 1 and not outcome.failure:
                seconds_per_row = (timings[-1] - timings[-2]) / (rows - rows / _PILOT_GROWTH)
                self._refuse_if_too_slow(timings[-1] + seconds_per_row * (len(train) - rows), 0)
            rows *= _PILOT_GROWTH
