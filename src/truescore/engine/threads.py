"""Threads for kernels that release the GIL.

Work is cut up by its size alone, never by the number of threads, so results do not depend on it.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread
from typing import TypeVar

from truescore.data.predictions import Predictions

Item = TypeVar("Item")
Result = TypeVar("Result")
# Below this many rows, starting a thread costs more than it saves.
WORTH_A_THREAD = 1 << 16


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
    threads = min(thread_count(), len(todo))
    if threads < 2 or rows < WORTH_A_THREAD or current_thread().name.startswith("truescore"):
        return [work(item) for item in todo]
    # A pool per call, since a lasting one would hang in a forked child.
    with ThreadPoolExecutor(threads, "truescore") as pool:
        return list(pool.map(work, todo))


def spans(length: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` that cover the positions below `length`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
