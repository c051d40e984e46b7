"""Threads for kernels that release the GIL.

Work is cut up by its size alone, never by the number of threads, so results do not depend on it.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from threading import Semaphore, Thread, current_thread
from typing import Generic, TypeVar

from truescore.data.memo import sharing
from truescore.data.predictions import Predictions

Item = TypeVar("Item")
Result = TypeVar("Result")
# Below this many rows, starting a thread costs more than it saves.
WORTH_A_THREAD = 1 << 16
# During work in threads, this counts the cores that none of them is using.
_idle_cores: ContextVar[Semaphore | None] = ContextVar("idle_cores", default=None)


def thread_count() -> int:
    """Return the number of threads that NUMBA_NUM_THREADS allows, or else that of the cores this process may use."""
    chosen = os.environ.get("NUMBA_NUM_THREADS", "").strip()
    if chosen.isdecimal():
        return max(int(chosen), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(data: Predictions, work: Callable[[Item], Result], items: Iterable[Item], rows: float) -> list[Result]:
    """Return `work(item)` for each item: in threads for rows in memory, and in shared passes for a chunked table."""
    return data.each(work, items) if data.is_chunked else in_threads(work, items, rows)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], rows: float) -> list[Result]:
    """Return `work(item)` for each item, in threads if so many rows are worth it.

    `work` must not wait for a pass over a chunked table, since the calling thread may hold that table's lock.
    """
    todo = list(items)
    # The threads that scan a table already have a core each.
    if len(todo) < 2 or rows < WORTH_A_THREAD or current_thread().name.startswith("truescore"):
        return [work(item) for item in todo]
    return _SharedWork(work, todo, _idle_cores.get() or Semaphore(thread_count() - 1)).results()


class _SharedWork(Generic[Item, Result]):
    """Items that the calling thread works through, starting a helper whenever a core is idle.

    Calls within the work share the same cores. So a long item gets help once the short ones are done. No thread
    outlasts the call, since a lasting pool would hang in a forked child.
    """

    def __init__(self, work: Callable[[Item], Result], items: list[Item], idle_cores: Semaphore) -> None:
        self._work = work
        self._waiting = deque(enumerate(items))
        self._idle_cores = idle_cores
        self._helpers: list[Thread] = []
        self._done: dict[int, Result] = {}
        self._failures: dict[int, BaseException] = {}

    def results(self) -> list[Result]:
        """Return each item's result, or raise the error of the first item that failed."""
        token = _idle_cores.set(self._idle_cores)
        try:
            self._work_through()
        finally:
            _idle_cores.reset(token)
            self._waiting.clear()
            self._idle_cores.release()
            for helper in self._helpers:
                helper.join()
            self._idle_cores.acquire()
        if self._failures:
            raise self._failures[min(self._failures)]
        return [self._done[index] for index in range(len(self._done))]

    def _work_through(self) -> None:
        """Do the waiting items in order, until none is left or one has failed."""
        while not self._failures:
            try:
                index, item = self._waiting.popleft()
            except IndexError:
                return
            if self._waiting and self._idle_cores.acquire(blocking=False):
                helper = Thread(target=copy_context().run, args=[self._help])
                helper.start()
                self._helpers.append(helper)
            try:
                self._done[index] = self._work(item)
            except BaseException as error:
                self._failures[index] = error

    def _help(self) -> None:
        """Work through items in a copy of the caller's context, so that messages do not depend on the thread."""
        # Only the calling thread can be suspended while other work computes a value.
        sharing.set(None)
        try:
            self._work_through()
        finally:
            self._idle_cores.release()


def spans(length: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` that cover the positions below `length`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
