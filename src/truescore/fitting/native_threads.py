"""Limits on the threads of OpenMP and BLAS, which hold for a block of code and leave the model as it is.

These threads spin while they wait for each other. On small work they save nothing, and if other programs keep the cores
busy, each of a fit's thousands of waits lasts until the slowest thread gets its turn.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import lru_cache
from math import prod
from typing import Any

from threadpoolctl import ThreadpoolController

from truescore.fitting.aliases import LIGHTGBM, XGBOOST
from truescore.fitting.models import reads_tables
from truescore.fitting.problem import row_count

_CELLS_WORTH_THREADS = 1_000_000
# The built-in learners come from these packages. Another learner, such as a Gaussian process, may have much to do on a
# small table.
_BUILT_IN_PACKAGES = (
    *(f"sklearn.{name}" for name in ("ensemble", "linear_model", "neighbors", "svm", "tree")),
    *(f"sklearn.{name}" for name in ("compose", "multiclass", "multioutput")),
    "truescore",
    LIGHTGBM,
    XGBOOST,
)


@lru_cache(maxsize=1)
def _loaded_libraries(imported_modules: int) -> list[Any]:
    """Find the libraries that have threads. That takes milliseconds, so it is done again only after an import."""
    return list(ThreadpoolController().lib_controllers)


@contextmanager
def one_thread(api: str | None = None) -> Iterator[None]:
    """Limit "blas", "openmp" or by default both to one thread in this block."""
    with ExitStack() as restoring:
        for library in _loaded_libraries(len(sys.modules)):
            # BLAS has one limit for the process. A block that restored a limit of 1 could outlast the block that set
            # it in another thread, and so leave it for good.
            if api in (None, library.user_api) and (threads := library.num_threads) not in (None, 1):
                restoring.callback(library.set_num_threads, threads)
                library.set_num_threads(1)
        yield


def one_thread_if_small(table: Any, rows: int | None = None) -> AbstractContextManager[None]:
    """Return a context with one thread if the table, or so many `rows` of it, is too small to gain from more."""
    shape = getattr(table, "shape", None) or (row_count(table) or 0,)
    cells = (shape[0] if rows is None else rows) * prod(shape[1:])
    return one_thread() if cells < _CELLS_WORTH_THREADS else nullcontext()


def threads_for(model: Any, table: Any, rows: int | None = None) -> AbstractContextManager[None]:
    """Return the context in which to fit or apply a model. A model of the user's keeps its threads."""
    is_built_in = reads_tables(model) and type(model.steps[-1][1]).__module__.startswith(_BUILT_IN_PACKAGES)
    return one_thread_if_small(table, rows) if is_built_in else nullcontext()
