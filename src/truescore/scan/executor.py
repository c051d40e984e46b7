"""Running one job on every run of a table, in threads or on Dask, and merging the results in a fixed order."""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial, reduce
from importlib.util import find_spec
from itertools import groupby
from typing import Any, TypeVar, cast
from uuid import uuid4

from truescore.data.accumulators import merged
from truescore.data.forks import check_not_forked
from truescore.data.progress import Progress
from truescore.engine.allocator import keep_freed_memory
from truescore.engine.threads import thread_count
from truescore.errors import InputError, Terms, arg, quote, speaking_in

Total = TypeVar("Total")
# Each thread has its own totals, so more would take more memory than is promised.
_MOST_THREADS = 6
# So many results are merged into one, and then those. Workers share the first step.
_MERGED_AT_A_TIME = 16
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 60


@contextmanager
def connected(address: str, **options: bool) -> Iterator[Any]:
    """Open a Dask client for the scheduler at this address, and close it on leaving."""
    if not find_spec("distributed"):
        raise InputError(
            f'{arg("scheduler")} needs Dask. Install truescore with its dask extra: pip install ".[dask]".'
        )
    from distributed import Client

    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, **options)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {quote(address)}: {error}. Check the address, and that the scheduler "
            "is running.",
            argument="scheduler",
        ) from None
    with client:
        yield client


@dataclass(frozen=True)
class Executor:
    """Runs a job on every run of a table, in threads or on a Dask cluster."""

    # An address, a client or a cluster.
    scheduler: Any = None
    # What the front end calls the arguments, for messages that arise in a thread or on a worker.
    terms: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_scheduler(self) -> bool:
        return self.scheduler is not None

    def summed(
        self, job: Callable[[Any], Total], count: int, runs: Iterable[Any], title: str, is_dask: bool = False
    ) -> Total:
        """Return the merged results of `job` on each of the `count` runs, showing progress under `title`."""
        check_not_forked()
        work = partial(_in_terms, Terms(self.terms), job)
        with closing(Progress(count, title)) as progress:
            if isinstance(address := getattr(self.scheduler, "scheduler_address", self.scheduler), str):
                with connected(address, set_as_default=False) as client:
                    return _on_dask(work, runs, progress, client, is_dask)
            if self.has_scheduler and getattr(self.scheduler, "status", None) != "running":
                raise InputError(
                    f"{arg('scheduler')} must be the address of a Dask scheduler, or a client that is open. Keep the "
                    "client open while you use the result, which reads the table again for requests such as "
                    "inspecting rows.",
                    argument="scheduler",
                )
            if self.has_scheduler or is_dask:
                return _on_dask(work, runs, progress, self.scheduler or _current_client(), is_dask)
            with closing(_in_threads(work, runs, progress)) as results:
                return _folded(results, merged)


def _in_terms(terms: Terms, job: Callable[[Any], Total], run: Any) -> Total:
    """Return `job(run)`, with any message naming the arguments as the front end does."""
    keep_freed_memory()
    with speaking_in(terms):
        return job(run)


def _folded(results: Iterable[Total], merge: Callable[[Total, Total], Total]) -> Total:
    """Merge the results group by group in a fixed order, so that sums of floats are the same whoever does the work."""
    groups = groupby(enumerate(results), lambda pair: pair[0] // _MERGED_AT_A_TIME)
    return reduce(merge, (reduce(merge, (result for _, result in group)) for _, group in groups))


def _in_threads(work: Callable[[Any], Total], runs: Iterable[Any], progress: Progress) -> Generator[Total, None, None]:
    """Yield the result of `work` on each run, in order, from a pool of threads."""
    threads = min(thread_count(), _MOST_THREADS)
    started = deque[Future[Total]]()
    pool = ThreadPoolExecutor(threads, "truescore")
    try:
        for run in runs:
            started.append(pool.submit(work, run))
            # One waits, so that no thread is idle, and no more, so that results do not pile up.
            if len(started) > threads:
                yield started.popleft().result()
                progress.advance()
        while started:
            yield started.popleft().result()
            progress.advance()
    finally:
        pool.shutdown(cancel_futures=True)


def _current_client() -> Any:
    """Return the default Dask client, or None if there is none."""
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return None


def _read_run(job: bytes, run: Sequence[Any]) -> Any:
    """Apply a pickled job to one run on a Dask worker.

    An InputError is returned, since a worker logs what is raised as a fault of its own.
    """
    try:
        return pickle.loads(job)(run)
    except InputError as error:
        return error


def _merged_copy(total: Any, more: Any) -> Any:
    """Merge two results without changing either, since Dask may need them again. An InputError is passed on."""
    return _refusal(total) or _refusal(more) or merged(deepcopy(total), more)


def _refusal(result: object) -> InputError | None:
    """Return the result if it is an InputError, and else None."""
    return result if isinstance(result, InputError) else None


def _unless_refused(result: Any) -> Any:
    """Return a worker's result, or raise it if it is an InputError."""
    if isinstance(result, InputError):
        raise result
    return result


def _on_dask(
    work: Callable[[Any], Total], runs: Iterable[Any], progress: Progress, client: Any, is_dask: bool
) -> Total:
    """Return the merged results of `work` on each run, computed by `client`, or if that is None by Dask's threads."""
    import cloudpickle
    from dask.delayed import delayed

    def literal(value: object) -> Any:
        return delayed(value, name=f"truescore-{uuid4().hex}", traverse=False)

    job = literal(cloudpickle.dumps(work))
    results = [delayed(_read_run)(job, run if is_dask else literal(run)) for run in runs]
    total = _folded(results, delayed(_merged_copy))
    if client is None:
        from dask.callbacks import Callback

        keys = {result.key for result in results}
        with Callback(posttask=lambda key, *_: progress.advance() if key in keys else None):
            return cast(Total, _unless_refused(total.compute(num_workers=min(thread_count(), _MOST_THREADS))))
    return cast(Total, _on_scheduler(client, total, [delayed(_refusal)(result) for result in results], progress))


def _on_scheduler(client: Any, total: Any, marks: list[Any], progress: Progress) -> Any:
    """Compute the delayed `total` on a cluster and return it. Each of `marks` gives one run's error, or None.

    The scheduler runs again whatever a lost worker had done.
    """
    from distributed import KilledWorker, as_completed

    futures = []
    try:
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        futures = client.compute([total, *marks])
        for future in as_completed(futures[1:], loop=client.loop):
            _unless_refused(future.result())
            progress.advance()
        return futures[0].result()
    except KilledWorker:
        raise InputError(
            "Several Dask workers died in turn on the same chunk of the table, most likely for lack of memory. Give "
            "each thread of a worker 1 GB, or write the table as smaller files."
        ) from None
    except (CancelledError, TimeoutError, ImportError, RuntimeError) as error:
        raise InputError(
            f"The Dask cluster did not finish the work: {error}. Check that the cluster is still running, and that it "
            "has workers with this version of truescore."
        ) from None
    finally:
        for future in futures:
            future.release()
