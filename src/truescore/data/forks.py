"""polars' threads do not survive a fork, and a child that gives them work waits for ever."""

import os
import re
from contextlib import suppress
from pathlib import Path

from truescore.errors import InputError, arg

_threads_started = False
_threads_lost = False


def _before_fork() -> None:
    """Record whether polars has started its threads in this process."""
    global _threads_started
    # Only Linux forks by default, and there each thread's name can be read.
    for thread in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):
            _threads_started |= bool(re.match(rb"polars-\d|async-executor", thread.read_bytes()))


def _in_child() -> None:
    """Record, in a forked child, that any threads which polars had started are gone."""
    global _threads_lost
    _threads_lost = _threads_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def check_not_forked() -> None:
    """Refuse to go on in a process that was forked after polars started. Call it before any work with polars."""
    if _threads_lost:
        raise InputError(
            "This process was forked from a process that had used polars, so polars would hang here. Start workers "
            f'with multiprocessing.get_context("spawn") or joblib, or use {arg("n_jobs")}.',
            argument="n_jobs",
        )
