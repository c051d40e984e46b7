"""Jobs run in this process, in joblib's workers, or on a Dask cluster."""

import os
import pickle
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from multiprocessing import parent_process
from typing import Any, TypeAlias

import cloudpickle
from joblib import cpu_count, effective_n_jobs
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from truescore.fitting.cache import Cache
from truescore.fitting.caught_warnings import warnings_restored
from truescore.fitting.fit import JobRun
from truescore.fitting.loaded_modules import loaded_source, module_states, noting_imports, source_digest, users_modules
from truescore.fitting.native_threads import one_thread
from truescore.fitting.outcome import Outcome
from truescore.fitting.plan import Job
from truescore.fitting.problem import Problem

Done: TypeAlias = tuple[Job, list[tuple[int, Outcome]]]
# These are files of the user's, each with the digest of the source that a worker loaded from it.
Sources: TypeAlias = set[tuple[str, str | None]]
_SOURCES_IN_WORKERS: Sources = set()


@dataclass(frozen=True)
class Conditions:
    """The cache, the thread limit and the calling process under which a job runs."""

    # The cache is set where the worker shares our disk, and so can store each fit the moment that it is done.
    cache: Cache | None = None
    threads: int | None = None
    # Workers on this machine are told the process that they serve, and its working folder.
    caller: int | None = None
    folder: str | None = None


class WorkerLost(Exception):
    """Raised when a worker dies. It holds the jobs that had been sent and had not come back."""

    def __init__(self, unfinished: list[Job]) -> None:
        self.unfinished = unfinished


def run_job(problem: Problem, job: Job, conditions: Conditions) -> Iterator[tuple[int, Outcome]]:
    """Run a job in this process, and yield each fit's candidate index and outcome. Fits with a slot are cached."""
    outcomes = JobRun(problem, job, conditions.threads).outcomes()
    for _ in job.fits:
        with noting_imports(frozenset().union(*job.imports.values())) if job.imports else nullcontext():
            index, outcome = next(outcomes)
        if index in job.imports:
            outcome.modules = module_states(job.imports[index])
        if conditions.cache and index in job.slots and not outcome.failure:
            conditions.cache.store(job.slots[index], outcome)
        yield index, outcome


@cache
def _exit_with_caller(caller_pid: int) -> None:
    """Start a thread, once, that ends this worker when the calling process is gone.

    A caller that is killed cannot stop its workers itself.
    """

    def wait_and_exit() -> None:
        while os.getppid() == caller_pid:
            time.sleep(0.5)
        # A fork server's workers are the server's children, but hold a pipe that closes when the caller ends.
        parent = parent_process()
        if parent and parent.sentinel is not None:
            parent.join()
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


def _run_packed_job(problem: Problem, number: int, packed: bytes) -> tuple[int, list[tuple[int, Outcome]], Sources]:
    """Unpack and run a job in a worker. Return its number, its outcomes and the user's files that the worker loaded."""
    job, conditions, config = pickle.loads(packed)
    parent = parent_process()
    is_local_process = conditions.folder and parent and parent.pid == conditions.caller
    if is_local_process:
        _exit_with_caller(conditions.caller)
        # joblib keeps its workers between calls, in the folder where they started.
        os.chdir(conditions.folder)
    # With one BLAS thread, sums round the same way for any number of workers.
    with config_context(**config), one_thread("blas"):
        outcomes = list(run_job(problem, job, conditions))
    modules = users_modules() if is_local_process else {}
    return number, outcomes, {(module["__file__"], loaded_source(module)) for module in modules.values()}


def _retire_outdated_workers() -> None:
    """Shut down joblib's workers if a file of the user's that they loaded has been edited since.

    joblib keeps its workers between calls, and they would go on running the module as it was.
    """
    if any(source_digest(file) != source for file, source in _SOURCES_IN_WORKERS.copy()):
        _SOURCES_IN_WORKERS.clear()
        get_reusable_executor().shutdown()


def _pack_job(job: Job, conditions: Conditions) -> bytes:
    """Serialize a job with its conditions and scikit-learn's settings, to send to a worker.

    cloudpickle carries classes from a script or notebook by value, to workers that could not import them.
    """
    return bytes(cloudpickle.dumps((replace(job, task=replace(job.task, candidates=())), conditions, get_config())))


def can_travel(value: object) -> bool:
    """Say whether the value can be pickled and sent to a worker. One that holds a lock or a connection cannot."""
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


def dask_client() -> Any:
    """Return the Dask client if joblib's active back end is Dask, and otherwise None."""
    backend = get_active_backend()[0]
    return backend.client if type(backend).__name__ == "DaskDistributedBackend" else None


class JoblibPool:
    """Runs jobs in joblib's workers, each with its share of the cores."""

    def __init__(self, problem: Problem, n_jobs: int | None, conditions: Conditions) -> None:
        self.problem = problem
        self.size = int(effective_n_jobs(n_jobs))
        self.conditions = replace(
            conditions, threads=max(cpu_count() // self.size, 1), caller=os.getpid(), folder=os.getcwd()
        )
        _retire_outdated_workers()

    def run(self, jobs: Iterator[Job]) -> Iterator[Done]:
        """Yield each job with its outcomes as it comes back, and raise `WorkerLost` if a worker dies."""
        sent: dict[int, Job] = {}

        def packed_calls() -> Iterator[Any]:
            for number, job in enumerate(jobs):
                sent[number] = job
                yield delayed(_run_packed_job)(self.problem, number, _pack_job(job, self.conditions))

        streams = getattr(get_active_backend()[0], "supports_return_generator", False)
        pool = Parallel(self.size, batch_size=1, return_as="generator_unordered" if streams else "list")
        try:
            # joblib's workers may be threads, in which scikit-learn itself swaps the warning filters.
            with warnings_restored():
                for number, outcomes, sources in pool(packed_calls()):
                    _SOURCES_IN_WORKERS.update(sources)
                    yield sent.pop(number), outcomes
        except BrokenExecutor as error:
            raise WorkerLost(list(sent.values())) from error


class DaskPool:
    """Runs jobs on a Dask cluster, to which the data is sent once.

    It uses the client directly, since joblib's back end gives up the whole call when one task is lost.
    """

    def __init__(self, problem: Problem, client: Any, conditions: Conditions) -> None:
        self.problem = problem
        self.client = client
        self.conditions = replace(conditions, cache=None, threads=1)
        self.size = max(sum(client.nthreads().values()), 2)
        self._shared: Any = None

    def run(self, jobs: Iterator[Job]) -> Iterator[Done]:
        """Yield each job with its outcomes as it comes back, and raise `WorkerLost` if a worker dies."""
        from distributed import KilledWorker, as_completed

        if self._shared is None or self._shared.status != "finished":
            self.client.wait_for_workers(1, timeout=60)
            (self._shared,) = self.client.scatter([self.problem], broadcast=True, hash=False)
        sent: dict[Any, Job] = {}
        arriving = as_completed(loop=self.client.loop)

        def submit_jobs(count: int) -> None:
            for job in islice(jobs, count):
                future = self.client.submit(
                    _run_packed_job, self._shared, 0, _pack_job(job, self.conditions), pure=False
                )
                sent[future] = job
                arriving.add(future)

        try:
            submit_jobs(2 * self.size)
            for future in arriving:
                outcomes = future.result()[1]
                job = sent.pop(future)
                submit_jobs(1)
                yield job, outcomes
        except (KilledWorker, CancelledError) as error:
            self._shared = None
            raise WorkerLost(list(sent.values())) from error
        finally:
            self.client.cancel(list(sent))
