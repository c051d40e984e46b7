"""Built-in models do small work on one thread, and every limit ends with its block."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

import truescore as ts
from truescore.fitting.native_threads import one_thread, threads_for

X, Y = make_classification(200, 4, random_state=0)
LIBRARIES = ThreadpoolController()


def threads():
    return {library["num_threads"] for library in LIBRARIES.info()}


@pytest.fixture(autouse=True)
def two_threads():
    with LIBRARIES.limit(limits=2):
        yield
        assert threads() == {2}


def watch(monkeypatch, learner, *methods):
    """Return a set that collects the numbers of threads with which these methods are called."""
    seen = set()

    def watched(method):
        def noting(*arguments, **keywords):
            seen.update(threads())
            # The fits here need not be good, and the test need not wait for threads.
            with LIBRARIES.limit(limits=1):
                return method(*arguments, **keywords)

        return noting

    for name in methods:
        monkeypatch.setattr(learner, name, watched(getattr(learner, name)))
    return seen


def test_every_fit_and_prediction_of_a_built_in_model_has_one_thread(monkeypatch):
    seen = watch(monkeypatch, HistGradientBoostingClassifier, "fit", "_raw_predict")
    found = ts.search("boosting", {"max_iter": [2, 3]}, X, Y, cv=3)
    found.evaluation.importances()
    for options in ({}, {"calibrate": True}):
        model = found.finalize(**options)
        model.predict(X)
        model.predict_proba(X)
    assert seen == {1}


def test_the_scale_of_prediction_intervals_has_one_thread(monkeypatch):
    seen = watch(monkeypatch, HistGradientBoostingRegressor, "fit", "_raw_predict")
    table, target = make_regression(70, 2, noise=5, random_state=0)
    ts.cross_validate("linear", table, target, cv=2).finalize(interval=0.8).predict_interval(table)
    assert seen == {1}


def test_a_model_of_the_users_keeps_its_threads(monkeypatch):
    seen = watch(monkeypatch, HistGradientBoostingClassifier, "fit", "_raw_predict")
    ts.cross_validate(HistGradientBoostingClassifier(max_iter=2), X, Y, cv=2).finalize().predict(X)
    assert seen == {2}


def test_a_large_table_keeps_its_threads():
    with threads_for(ts.on_table(LogisticRegression()), np.broadcast_to(0.0, (100_000, 20))):
        assert threads() == {2}


def test_blocks_that_overlap_in_two_threads_leave_no_limit_behind():
    first = one_thread("blas")
    second = one_thread("blas")
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
    assert threads() == {2}
