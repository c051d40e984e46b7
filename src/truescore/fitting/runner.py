"""Running a plan: from the cache where possible, else here or in workers, whichever of them dies."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from hashlib import sha256
from math import ceil
from numbers import Integral
from pathlib import Path
from secrets import token_hex
from typing import Any, TypeAlias

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import threadpool_limits

from truescore.errors import InputError, quote
from truescore.fitting.cache import Cache
from truescore.fitting.fingerprint import Uncacheable, environment, fingerprint
from truescore.fitting.outcome import Failure, Outcome
from truescore.fitting.plan import Job, Task, jobs_for, plan_candidates
from truescore.fitting.problem import Candidate, Problem, row_count
from truescore.fitting.progress import Progress
from truescore.fitting.workers import Conditions, DaskPool, JoblibPool, WorkerLost, dask_client, run_job

DEFAULT_CACHE = ".truescore"
AUTO = "auto"
Result: TypeAlias = tuple[Task, int, Outcome]
# Starting workers takes a few seconds, so with n_jobs="auto" they start only once more than this is left to do.
_SECONDS_WORTH_WORKERS = 8
_MOST_CELLS_A_JOB = 4_000_000


@dataclass
class Fits:
    """One per candidate and training set, however much work they shared."""

    run: int = 0
    reused: int = 0


def open_cache(cache: Any) -> Cache | None:
    if cache is None or cache is False:
        return None
    if cache is not True and not isinstance(cache, str | os.PathLike):
        raise InputError(f"`cache` must be a folder's path, True or None, but is {quote(cache)}.")
    folder = Path(DEFAULT_CACHE if cache is True else cache).expanduser().absolute()
    if folder.is_file():
        raise InputError(f'`cache` must be a folder, but "{cache}" is a file. Choose another path.')
    return Cache(folder)


class Runner:
    """With `n_jobs` None, fits run here with the libraries' own threads. A number is the cores to use."""

    def __init__(
        self, problem: Problem, candidates: Sequence[Candidate], n_jobs: Any, cache: Any, total: int = 0
    ) -> None:
        if n_jobs not in (None, AUTO) and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(f"`n_jobs` must be a number of workers, or -1 for all cores, but is {quote(n_jobs)}.")
        self.problem, self.n_jobs, self.cache = problem, n_jobs, open_cache(cache)
        self.planned = plan_candidates(candidates)
        self.fits, self.warnings, self.progress = Fits(), Counter[str](), Progress(total)
        self._uncached: dict[str, None] = {}
        self._conditions = Conditions(token_hex(8), self.cache)
        self._prints = self._fingerprints(candidates) if self.cache else {}
        self._pool: JoblibPool | DaskPool | None = None
        if client := dask_client():
            self._pool = DaskPool(problem, client, self._conditions)
        elif n_jobs != AUTO and effective_n_jobs(n_jobs) > 1:
            self._pool = JoblibPool(problem, n_jobs, self._conditions)

    @property
    def notes(self) -> list[str]:
        return [f"Some fits were not cached, because {reason}." for reason in self._uncached]

    def _fingerprints(self, candidates: Sequence[Candidate]) -> dict[int, str]:
        prints, data = {}, None
        for index, candidate in enumerate(candidates):
            try:
                data = data or fingerprint(environment(), vars(self.problem))
                prints[index] = data + fingerprint(candidate.build())
            except Uncacheable as why:
                self._uncached[f"a change to the model or data might go unnoticed: {why}"] = None
                if data is None:
                    break
            except (ValueError, TypeError, AttributeError):
                continue  # Its parameters cannot be set, which its fit will report.
        return prints

    def _keys(self, task: Task) -> dict[int, str]:
        if not self._prints:
            return {}
        try:
            rows = fingerprint(
                *(part.astype("int64") for part in (task.split.train, *task.parts)), task.seen_rows, task.reader
            )
        except Uncacheable as why:
            self._uncached[f"a change to the scoring might go unnoticed: {why}"] = None
            return {}
        return {i: sha256((self._prints[i] + rows).encode()).hexdigest() for i in task.candidates if i in self._prints}

    def run(self, tasks: Sequence[Task]) -> Iterator[Result]:
        """Each fit's outcome, in no fixed order."""
        try:
            jobs: list[Job] = []
            total = sum(len(task.candidates) for task in tasks)
            for task in tasks:
                keys, todo = self._keys(task), []
                for index in task.candidates:
                    if self.cache and index in keys and (stored := self.cache.load(keys[index])):
                        yield self._counted(task, index, stored, reused=True)
                    else:
                        todo.append(self.planned[index])
                jobs += jobs_for(task, todo, keys, self._job_size(task, total))
            waiting = iter(jobs)
            yield from self._here(waiting) if self._pool is None else ()
            yield from self._in_pool(self._pool, waiting) if self._pool else ()
        finally:
            self.progress.close()

    def _job_size(self, task: Task, total: int) -> int:
        """Small enough to keep every worker busy, and for a job's predictions to be a modest message."""
        if self._pool is None and self.n_jobs != AUTO:
            return total
        cells = sum(map(len, task.parts)) * max(len(getattr(task.reader, "classes", ())), 1)
        workers = self._pool.size if self._pool else cpu_count()
        return max(min(ceil(total / (8 * workers)), _MOST_CELLS_A_JOB // cells), 1)

    def _here(self, jobs: Iterator[Job]) -> Iterator[Result]:
        large = self.n_jobs == AUTO and (row_count(self.problem.X) or 0) > 50_000
        with nullcontext() if self.n_jobs is None else threadpool_limits(1, "blas" if large else None):
            for job in jobs:
                for index, outcome in run_job(self.problem, job, self._conditions):
                    yield self._counted(job.task, index, outcome)
                progress = self.progress
                slow = (
                    progress.elapsed > 1
                    and progress.remaining > _SECONDS_WORTH_WORKERS
                    and progress.total - progress.done > 1
                )
                if self.n_jobs == AUTO and slow and cpu_count() > 1:
                    self._pool = JoblibPool(self.problem, -1, self._conditions)
                    return

    def _in_pool(self, pool: JoblibPool | DaskPool, jobs: Iterator[Job]) -> Iterator[Result]:
        while True:
            try:
                for job, outcomes in pool.run(jobs):
                    yield from (self._received(job, index, outcome) for index, outcome in outcomes)
                return
            except WorkerLost as lost:
                if not lost.unfinished:
                    raise
                for job in lost.unfinished:
                    yield from self._alone(pool, job)

    def _alone(self, pool: JoblibPool | DaskPool, job: Job) -> Iterator[Result]:
        """Any job in flight may have killed the worker. Run by itself, a fit that does so again is the one."""
        for single in job.singly():
            index = single.fits[0].index
            outcome = self.cache.load(job.keys[index]) if self.cache and index in job.keys else None
            try:
                if outcome is None:
                    [(_, [(_, outcome)])] = pool.run(iter([single]))
            except WorkerLost:
                outcome = Outcome(failure=Failure("its worker process died, perhaps for lack of memory"))
            yield self._received(job, index, outcome)

    def _received(self, job: Job, index: int, outcome: Outcome) -> Result:
        if self.cache and index in job.keys and not (outcome.stored or outcome.uncached or outcome.failure):
            self.cache.store(job.keys[index], outcome)
        return self._counted(job.task, index, outcome)

    def _counted(self, task: Task, index: int, outcome: Outcome, reused: bool = False) -> Result:
        self.fits.run += not reused
        self.fits.reused += reused
        self.warnings.update(outcome.warnings)
        self._uncached |= {outcome.uncached: None} if outcome.uncached else {}
        self.progress.advance(reused)
        return task, index, outcome
