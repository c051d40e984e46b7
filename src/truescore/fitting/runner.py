"""The runner takes fits from the cache where it can, and runs the rest here or in workers, even if some die."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from math import ceil
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

from joblib import cpu_count, effective_n_jobs

from truescore.data.progress import Progress
from truescore.errors import InputError, arg, quote
from truescore.fitting.boosters import ROWS_WORTH_THREADS
from truescore.fitting.cache import Cache
from truescore.fitting.cache_validation import CacheValidator
from truescore.fitting.models import is_trusted
from truescore.fitting.native_threads import one_thread
from truescore.fitting.outcome import Failure, Outcome
from truescore.fitting.plan import FitTask, Job, Planned, Planner, job_batches
from truescore.fitting.problem import Candidate, Problem, row_count
from truescore.fitting.workers import Conditions, DaskPool, JoblibPool, WorkerLost, can_travel, dask_client, run_job

DEFAULT_CACHE = ".truescore"
AUTO = "auto"
Result: TypeAlias = tuple[FitTask, int, Outcome]
# Starting workers takes a few seconds, so with n_jobs="auto" they start only once more than this is left to do.
_SECONDS_WORTH_WORKERS = 8
_MOST_CELLS_A_JOB = 4_000_000
# With this many jobs each, workers finish at about the same time.
_JOBS_A_WORKER = 8


@dataclass
class Fits:
    """Counts the fits that were run and reused: one per candidate and training set, however much work they shared."""

    run: int = 0
    reused: int = 0


def open_cache(cache: Any) -> Cache | None:
    """Return the cache that the `cache` argument asks for: a folder, the default one for True, or None for no cache."""
    if cache is None or cache is False:
        return None
    if cache is not True and not isinstance(cache, str | os.PathLike):
        raise InputError(
            f"{arg('cache')} must be a folder's path, True or None, but is {quote(cache)}.", argument="cache"
        )
    folder = Path(DEFAULT_CACHE if cache is True else cache).expanduser().absolute()
    if folder.is_file():
        raise InputError(
            f'{arg("cache")} must be a folder, but "{cache}" is a file. Choose another path.', argument="cache"
        )
    return Cache(folder)


def _could_crash(candidates: Sequence[Candidate]) -> bool:
    """Say whether any of the models could crash this process, and all can be sent to a worker instead.

    A model of the user's may crash in compiled code, which in this process would end the whole run.
    """
    models = list({id(candidate.base): candidate.base for candidate in candidates}.values())
    return not all(map(is_trusted, models)) and can_travel(models)


class FitRunner:
    """Runs the fits of tasks, through the cache and any workers, and counts the fits and their warnings.

    With `n_jobs` None, fits run in this process with the libraries' own threads. A number gives the cores to use.
    """

    def __init__(
        self, problem: Problem, candidates: Sequence[Candidate], n_jobs: Any, cache: Any, total: int = 0
    ) -> None:
        if n_jobs not in (None, AUTO) and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(
                f"{arg('n_jobs')} must be a number of workers, or -1 for all cores, but is {quote(n_jobs)}.",
                argument="n_jobs",
            )
        self.problem = problem
        self.n_jobs = n_jobs
        self.cache = open_cache(cache)
        self.fits = Fits()
        self.warnings = Counter[str]()
        self.progress = Progress(total)
        self._validator = CacheValidator(self.cache, problem)
        self.planned: list[Planned] = []
        self._planner = Planner()
        self._conditions = Conditions(self.cache)
        self._pool: JoblibPool | DaskPool | None = None
        if client := dask_client():
            self._pool = DaskPool(problem, client, self._conditions)
        elif n_jobs != AUTO and effective_n_jobs(n_jobs) > 1:
            self._pool = JoblibPool(problem, n_jobs, self._conditions)
        self.take_on(candidates)

    def take_on(self, candidates: Sequence[Candidate]) -> None:
        """Plan the candidates that are new to the runner. The list must start with the known ones, in their order."""
        if self.n_jobs == AUTO and self._pool is None and _could_crash(candidates[len(self.planned) :]):
            # joblib would run a single worker's jobs in this process.
            self._pool = JoblibPool(self.problem, max(cpu_count(), 2), self._conditions)
        for index in range(len(self.planned), len(candidates)):
            self._validator.add(index, candidates[index])
            self.planned.append(self._planner.plan(index, candidates[index]))

    @property
    def workers(self) -> int:
        """How many fits can run at once, should the work prove slow."""
        if self._pool:
            return self._pool.size
        return int(cpu_count()) if self.n_jobs == AUTO else 1

    @property
    def notes(self) -> list[str]:
        """Sentences that tell the user why fits were not cached, or were dropped from the cache."""
        return self._validator.notes

    @property
    def can_resume(self) -> bool:
        """Whether every finished fit is in the cache, so that an interrupted run could go on from there."""
        return self._validator.is_complete

    def run(self, tasks: Sequence[FitTask]) -> Iterator[Result]:
        """Yield the task, candidate index and outcome of every fit, cached or freshly run, in no fixed order."""
        try:
            total = sum(len(task.candidates) for task in tasks)
            repeated = set()
            to_repeat = self._validator.to_repeat(tasks)
            for task, index, outcome in self._fit(to_repeat, total, store=False):
                self._validator.compare(task, index, outcome)
                repeated.add((task, index))
                yield task, index, outcome
            todo: dict[FitTask, list[int]] = {}
            for task in tasks:
                for index in task.candidates:
                    if (task, index) in repeated:
                        continue
                    if stored := self._validator.load(task, index):
                        yield self._record(task, index, stored, reused=True)
                    else:
                        todo.setdefault(task, []).append(index)
            yield from self._fit(todo, total, store=True)
        finally:
            self.progress.close()

    def _fit(self, todo: Mapping[FitTask, list[int]], total: int, store: bool) -> Iterator[Result]:
        """Run these candidates of each task, here or in workers, and yield the results. With `store`, cache them."""
        if not todo:
            return
        jobs: list[Job] = []
        for task, indexes in todo.items():
            for fits in job_batches([self.planned[index] for index in indexes], self._job_size(task, total)):
                in_job = [fit.index for fit in fits]
                slots = self._validator.slots(task, in_job) if store else {}
                jobs.append(Job(task, fits, slots, self._validator.imports(task, in_job)))
        waiting = iter(jobs)
        if self._pool is None:
            yield from self._run_in_process(waiting)
        # Work that proved slow here goes on in workers.
        if self._pool is not None:
            yield from self._run_in_pool(self._pool, waiting)

    def _job_size(self, task: FitTask, total: int) -> int:
        """Return how many fits to put in one job: few enough to keep all workers busy and their messages modest."""
        if self._pool is None and self.n_jobs != AUTO:
            return total
        cells = sum(map(len, task.parts)) * task.reader.width
        return max(min(ceil(total / (_JOBS_A_WORKER * self.workers)), _MOST_CELLS_A_JOB // cells), 1)

    def _run_in_process(self, jobs: Iterator[Job]) -> Iterator[Result]:
        """Run jobs in this process and yield their results.

        With n_jobs="auto", work that proves slow starts a pool, and the remaining jobs are left in the iterator for it.
        """
        is_large = self.n_jobs == AUTO and (row_count(self.problem.X) or 0) > ROWS_WORTH_THREADS
        conditions = Conditions(self.cache, threads=None if self.n_jobs is None or is_large else 1)
        with nullcontext() if self.n_jobs is None else one_thread("blas" if is_large else None):
            for job in jobs:
                for index, outcome in run_job(self.problem, job, conditions):
                    yield self._record(job.task, index, outcome)
                progress = self.progress
                is_slow = (
                    progress.elapsed > 1
                    and progress.remaining > _SECONDS_WORTH_WORKERS
                    and progress.total - progress.done > 1
                )
                if self.n_jobs == AUTO and is_slow and cpu_count() > 1 and can_travel(job.fits):
                    self._pool = JoblibPool(self.problem, -1, self._conditions)
                    return

    def _run_in_pool(self, pool: JoblibPool | DaskPool, jobs: Iterator[Job]) -> Iterator[Result]:
        """Run jobs in workers and yield their results. If a worker dies, rerun the unfinished fits one by one."""
        while True:
            try:
                for job, outcomes in pool.run(jobs):
                    yield from (self._store_and_record(job, index, outcome) for index, outcome in outcomes)
                return
            except WorkerLost as lost:
                if not lost.unfinished:
                    raise
                for job in lost.unfinished:
                    yield from self._run_singly(pool, job)

    def _run_singly(self, pool: JoblibPool | DaskPool, job: Job) -> Iterator[Result]:
        """Run each of a job's fits by itself in the pool, and yield a failure for any that kills its worker.

        Any job in flight may have killed a worker, and only running them apart shows which fit did.
        """
        for single in job.singly():
            index = single.fits[0].index
            outcome = self._validator.load(job.task, index) if index in job.slots else None
            try:
                if outcome is None:
                    [(_, [(_, outcome)])] = pool.run(iter([single]))
            except WorkerLost:
                outcome = Outcome(failure=Failure("its worker process died: the model crashed, or ran out of memory"))
            yield self._store_and_record(job, index, outcome)

    def _store_and_record(self, job: Job, index: int, outcome: Outcome) -> Result:
        """Cache an outcome from a worker that did not store it itself, then count it and return it as a result."""
        if self.cache and index in job.slots and not (outcome.stored or outcome.uncached or outcome.failure):
            self.cache.store(job.slots[index], outcome)
        return self._record(job.task, index, outcome)

    def _record(self, task: FitTask, index: int, outcome: Outcome, reused: bool = False) -> Result:
        """Add a finished fit to the counts, the warnings and the progress, and return it as a result."""
        self.fits.run += not reused
        self.fits.reused += reused
        self.warnings.update(outcome.warnings)
        if outcome.uncached:
            self._validator.note_uncached(outcome.uncached)
        self.progress.advance(reused)
        return task, index, outcome
