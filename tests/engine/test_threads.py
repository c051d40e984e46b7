"""Work in threads keeps its order, its errors and its limit on cores."""

import threading
import time

import numpy as np
import pytest

from truescore.engine.threads import WORTH_A_THREAD, in_threads


@pytest.mark.parametrize("cores", [1, 2, 3])
def test_calls_within_calls_share_the_cores(monkeypatch, cores):
    monkeypatch.setenv("NUMBA_NUM_THREADS", str(cores))
    running = set()
    at_once = []
    before = threading.active_count()

    def step(number):
        running.add(number)
        at_once.append(len(running))
        time.sleep(0.002)
        running.remove(number)
        return -number

    nested = in_threads(lambda start: in_threads(step, range(start, 30, 5), WORTH_A_THREAD), range(5), WORTH_A_THREAD)
    assert nested == [[-number for number in range(start, 30, 5)] for start in range(5)]
    assert max(at_once) <= cores
    assert threading.active_count() == before


def test_two_items_run_at_once(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    meeting = threading.Barrier(2, timeout=30)
    assert sorted(in_threads(lambda _: meeting.wait(), range(2), WORTH_A_THREAD)) == [0, 1]


def test_the_error_of_the_first_item_that_failed_is_raised(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")

    def fail(number):
        time.sleep(0.02 if number == 0 else 0)
        raise ValueError(f"item {number}")

    with pytest.raises(ValueError, match="item 0"):
        in_threads(fail, range(9), WORTH_A_THREAD)


def test_helpers_see_the_callers_context(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    meeting = threading.Barrier(2, timeout=30)

    def how_errors_are_handled(_):
        meeting.wait()
        return np.geterr()["over"]

    with np.errstate(over="raise"):
        assert in_threads(how_errors_are_handled, range(2), WORTH_A_THREAD) == ["raise", "raise"]
