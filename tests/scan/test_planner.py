"""The planner runs each step once, shares passes among steps, and serves one thread at a time."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from threading import Barrier

import numpy as np
import pytest
from pytest import approx
from samples import large_table
from sklearn import metrics as sk

import truescore as ts
from truescore.data.accumulators import Call
from truescore.data.memo import Memo
from truescore.scan import planner as planning
from truescore.scan.chunks import Chunk

TABLE = large_table()
CHUNKS = [Chunk(None, np.arange(start, start + 5.0), {}) for start in (0, 5)]


@pytest.fixture
def passes():
    return []


@pytest.fixture
def planner(passes):
    """A planner over the numbers 0 to 9, in two chunks."""

    def run_pass(plan):
        passes.append(plan)
        return plan.add(plan.add(None, CHUNKS[0]), CHUNKS[1])

    return planning.Planner(run_pass, CHUNKS[0])


@pytest.fixture
def path():
    TABLE.write_parquet("table.parquet", row_group_size=2000)
    return "table.parquet"


def sum_above(least, chunk):
    return chunk.truth[chunk.truth > least].sum()


def wide_total(tag, chunk):
    return np.zeros(1 << 18)


def test_steps_run_once_and_take_a_pass_for_each_dependency(planner, passes):
    started = []

    def step(least):
        started.append(least)
        first = planner.total(None, Call(sum_above, least))
        return planner.run([partial(planner.total, None, Call(sum_above, first / 5))])[0]

    assert planner.run([partial(step, least) for least in (4, 7, 8)]) == [17, 39, 44]
    assert started == [4, 7, 8]
    assert len(passes) == 2


def test_a_remembered_value_is_computed_once_and_waiting_for_it_costs_no_pass(planner, passes):
    memo = Memo()
    computed = []

    def compute():
        computed.append(True)
        return planner.total(None, Call(sum_above, 0))

    def late_step():
        planner.total(None, len)
        return planner.total(None, Call(sum_above, memo.once("sum", compute) / 9))

    def early_step():
        return planner.total(None, Call(sum_above, memo.once("sum", compute) / 5))

    assert planner.run([late_step, early_step]) == [30, 0]
    assert len(computed) == 1
    assert len(passes) == 2


def test_an_error_ends_the_other_steps_and_leaves_the_planner_usable(planner):
    memo = Memo()
    total = partial(memo.once, "sum", partial(planner.total, None, Call(sum_above, 0)))
    with pytest.raises(ZeroDivisionError):
        planner.run([total, lambda: 1 / 0])
    assert planner.run([total]) == [45]


def test_a_step_inherits_the_error_state_and_keeps_its_changes_to_itself(planner):
    def step(state):
        with np.errstate(divide=state):
            planner.total(None, len)
            return np.geterr()["divide"], np.geterr()["over"]

    with np.errstate(over="raise"):
        states = planner.run([partial(step, "ignore"), partial(step, "raise")])
    assert states == [("ignore", "raise"), ("raise", "raise")]


def test_steps_in_turn_do_not_start_while_the_pass_is_full(planner, passes, monkeypatch):
    monkeypatch.setattr(planning, "PASS_BYTES", 4 << 20)

    def step(tag):
        passes_before = len(passes)
        planner.total(None, Call(wide_total, tag))
        return passes_before

    assert planner.run([partial(step, tag) for tag in range(6)], in_turn=True) == [0, 0, 0, 1, 1, 2]
    assert [len(plan.accumulators[None]) for plan in passes] == [2, 2, 2]


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ({"y_true": "y", "y_score": "p"}, 3),
        ({"y_true": "price", "y_pred": "guess"}, 3),
        ({"y_true": "y", "y_score": {"old": "p", "new": "q"}, "groups": "shop", "by": "region"}, 8),
    ],
    ids=["binary", "regression", "two models with groups and slices"],
)
def test_the_number_of_passes_after_the_schema_scan(arguments, count, path, in_chunks):
    ts.evaluate(**arguments, data=path)
    assert len(in_chunks) == count


def test_several_threads_can_read_one_result(path, in_chunks):
    result = ts.evaluate("y", y_score="p", metrics="accuracy", data=path)
    scores = {"roc_auc": sk.roc_auc_score, "log_loss": sk.log_loss, "average_precision": sk.average_precision_score}
    names = [*scores, "roc_auc"]
    barrier = Barrier(len(names))

    def look_up(name):
        barrier.wait(60)
        return result[name].value

    with ThreadPoolExecutor(len(names)) as threads:
        values = list(threads.map(look_up, names))
    assert values == approx([scores[name](TABLE["y"], TABLE["p"]) for name in names], abs=1e-6)


def test_a_copy_of_a_result_can_read_further(path, in_chunks):
    result = deepcopy(ts.evaluate("y", y_score="p", metrics="accuracy", data=path))
    assert result["log_loss"].value == approx(sk.log_loss(TABLE["y"], TABLE["p"]))


def test_the_threads_that_draw_many_classes_wait_for_no_pass(in_chunks, monkeypatch):
    """They would wait for ever, since the thread that starts them holds the table's lock."""
    monkeypatch.setattr("truescore.summaries.counts._MOST_CLASSES_AT_ONCE", 2)
    monkeypatch.setattr("truescore.engine.threads.WORTH_A_THREAD", 1)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    table = TABLE.with_columns(guess=TABLE["kind"].shift(1, fill_value="a"))
    table.write_parquet("table.parquet", row_group_size=2000)
    result = ts.evaluate("kind", "guess", groups="shop", metrics="f1_macro", data="table.parquet")
    assert in_chunks
    assert result["f1_macro"].value == approx(sk.f1_score(table["kind"], table["guess"], average="macro"))


def test_a_step_that_waited_for_a_failed_value_computes_it_itself(planner):
    memo = Memo()

    def failing_step():
        with pytest.raises(ZeroDivisionError):
            memo.once("rows", lambda: planner.total(None, len) / 0)

    assert planner.run([failing_step, lambda: memo.once("rows", lambda: planner.total(None, len))]) == [None, 10]
