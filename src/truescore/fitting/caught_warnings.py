"""`warnings.catch_warnings`, made safe for the caller where several threads use it at once."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

_lock = Lock()
_first_state = ExitStack()
_inside = 0


@contextmanager
def warnings_restored() -> Iterator[None]:
    """Threads restore each other's settings out of order, so the last to leave restores what the first found."""
    global _inside
    with _lock:
        if not _inside:
            _first_state.enter_context(warnings.catch_warnings())
        _inside += 1
    try:
        yield
    finally:
        with _lock:
            _inside -= 1
            if not _inside:
                _first_state.close()


@contextmanager
def caught_warnings() -> Iterator[list[warnings.WarningMessage]]:
    with warnings_restored(), warnings.catch_warnings(record=True) as caught:
        yield caught
