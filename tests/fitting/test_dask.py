import os
import signal
import threading
import time
from pathlib import Path

import joblib
import polars as pl
import pytest
from distributed import Client, LocalCluster
from sklearn import datasets
from sklearn.linear_model import RidgeClassifier

import truescore as ts
from truescore.fitting.problem import Problem

X, Y = datasets.make_classification(90, 4, random_state=0)
MODEL = """
import os, time
from sklearn.linear_model import LogisticRegression

class Slow(LogisticRegression):
    def fit(self, X, y):
        with open({log!r}, "a") as log:
            print(os.getpid(), file=log)
        time.sleep(0.05)
        return super().fit(X, y)
"""


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
    ) as local:
        yield local


def test_joblibs_back_end_gives_the_same_numbers_and_sends_the_data_once(cluster, monkeypatch):
    sent, scatter = [], Client.scatter
    monkeypatch.setattr(Client, "scatter", lambda *data, **options: sent.append(data[1]) or scatter(*data, **options))
    with Client(cluster), joblib.parallel_config(backend="dask"):
        found, study = ts.search(RidgeClassifier(), {"alpha": [0.1, 1]}, X, Y), ts.cross_validate("linear", X, Y)
    assert [type(data[0]) for data in sent] == [Problem, Problem]
    assert found.to_dict() == ts.search(RidgeClassifier(), {"alpha": [0.1, 1]}, X, Y).to_dict()
    assert study.to_dict() == ts.cross_validate("linear", X, Y).to_dict()


def test_a_users_model_runs_on_the_cluster_and_survives_a_killed_worker(cluster, cli, tmp_path):
    log = tmp_path / "pids"
    log.touch()
    pl.DataFrame(X).with_columns(y=Y).write_csv("t.csv")
    Path("mine.py").write_text(MODEL.format(log=str(log)))

    def kill_one():
        deadline = time.monotonic() + 60
        while len(log.read_text().split()) < 6 and time.monotonic() < deadline:
            time.sleep(0.01)
        (worker, *_) = set(map(int, log.read_text().split())) - {os.getpid()}
        os.kill(worker, signal.SIGKILL)

    (killer := threading.Thread(target=kill_one)).start()
    command = ("search", "t.csv", "--target=y", "--model=mine.py:Slow", "--grid=C=0.1,1,10,100", "--json", "--no-cache")
    remote = cli(*command, "--scheduler", cluster.scheduler_address).json
    killer.join()
    assert len(set(log.read_text().split())) >= 3
    local = cli(*command, "--jobs=1").json["search"]
    # The refit runs here both times, where BLAS may round by memory alignment.
    coefficients = [
        [term["value"] for term in found.pop("importances")["terms"]] for found in (remote["search"], local)
    ]
    assert coefficients[0] == pytest.approx(coefficients[1], rel=1e-12)
    assert remote["search"] == local
