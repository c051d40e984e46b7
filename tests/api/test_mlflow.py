"""Logging to real MLflow, with a local SQLite store."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import truescore as ts

SEARCH = "search t.csv --target y --drop p --model linear --grid C=1,2 --folds 3 --jobs 1 --no-cache --mlflow --json"
EVALUATE = "evaluate t.csv --truth y --score p --mlflow --json --html page.html"
slow = pytest.mark.slow


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A store takes seconds to create, so each test gets a copy."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("mlflow") / "empty.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path.parent)
        MlflowClient(f"sqlite:///{path}")
    return path


@pytest.fixture
def mlflow(empty_store, tmp_path, monkeypatch):
    import mlflow

    shutil.copy(empty_store, "store.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/store.db")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "trial")
    for name in ("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID"):
        monkeypatch.delenv(name, raising=False)
    return mlflow


@pytest.fixture
def table(rng):
    x = rng.normal(size=300)
    p = expit(2 * x - 1)
    table = pd.DataFrame({"x": x, "p": p, "y": (rng.random(300) < p) * 1})
    table.to_csv("t.csv", index=False)
    return table


def logged(metrics, key):
    return tuple(metrics[key + suffix] for suffix in ("", "_low", "_high"))


def figures(estimate):
    return estimate.value, estimate.low, estimate.high


def only_run(mlflow):
    (run,) = mlflow.search_runs(experiment_names=["trial"], output_format="list")
    return run


@slow
def test_a_result_goes_into_the_active_run_and_leaves_it_open(mlflow, table):
    result = ts.evaluate(table.y, y_score={"old": 1 - table.p, "new": table.p}, require="roc_auc>old")
    with mlflow.start_run() as active:
        assert result.log_mlflow() == mlflow.active_run().info.run_id == active.info.run_id
    run = only_run(mlflow)
    assert logged(run.data.metrics, "new/roc_auc") == figures(result["new", "roc_auc"])
    assert logged(run.data.metrics, "new/vs/old/f1") == figures(result.compare("old", "new")["f1"])
    tags = [run.data.tags[key] for key in ("verdict/new/vs/old/roc_auc", "rule/1", "rules")]
    assert tags == ["better", "holds: roc_auc>old for new", "passed"]
    folder = Path(mlflow.artifacts.download_artifacts(run_id=run.info.run_id, artifact_path="truescore"))
    assert ts.load(folder / "result.json") == result
    assert "<svg" in (folder / "report.html").read_text("utf-8")


@slow
def test_names_that_mlflow_refuses_neither_break_nor_collide(mlflow, rng):
    names = ["a@b", "a_at_b", "a?", "a!", "A", "a", "..", "a/b", "x" * 300, "x" * 301]
    scores = {name: rng.random(50) for name in names}
    result = ts.evaluate(np.arange(50) % 2, y_score=scores, threshold=1, metrics=["log_loss", "precision"])
    metrics = mlflow.get_run(result.log_mlflow()).data.metrics
    assert {result[name, "log_loss"].value for name in names} <= set(metrics.values())
    assert np.isnan(result["A", "precision"].value) and "A/precision" not in metrics


@slow
def test_results_share_the_run_that_the_environment_names(mlflow, table, monkeypatch):
    with mlflow.start_run() as run:
        mlflow.log_param("best/C", "another")
    monkeypatch.setenv("MLFLOW_RUN_ID", run.info.run_id)
    searched = ts.search("linear", {"C": [1]}, table[["x"]], table.y, cv=3)
    searched.log_mlflow()
    ts.evaluate(table.y, y_score=table.p).log_mlflow(prefix="test")
    data = only_run(mlflow).data
    assert (logged(data.metrics, "roc_auc"), data.tags["best/C"]) == (figures(searched.expected), "1")
    assert "test/roc_auc" in data.metrics and mlflow.active_run() is None
    winner = mlflow.sklearn.load_model(f"runs:/{os.environ['MLFLOW_RUN_ID']}/model")
    assert np.array_equal(winner.predict_proba(table[["x"]]), searched.best_estimator.predict_proba(table[["x"]]))


@slow
def test_a_final_model_is_logged_with_its_own_figures_and_threshold(mlflow, table):
    study = ts.cross_validate("linear", table[["x"]], table.y, cv=3)
    model = study.finalize(threshold=0.2)
    flagged = model.predict_proba(table)[:, 1] >= 0.2
    for run_id in (model.log_mlflow(), study.log_mlflow(model)):
        metrics = mlflow.get_run(run_id).data.metrics
        assert (logged(metrics, "recall"), metrics["threshold"]) == (figures(model.expected["recall"]), 0.2)
    assert metrics["cross-validation/recall"] == study["recall"].value < metrics["recall"]
    for flavour in (mlflow.sklearn, mlflow.pyfunc):
        assert np.array_equal(flavour.load_model(f"runs:/{run_id}/model").predict(table), flagged)


@slow
def test_the_command_logs_the_model_that_it_made(mlflow, cli, table):
    final = cli(*SEARCH.split(), "--cost", "fp=1,fn=5").json["final_model"]
    run = only_run(mlflow)
    assert (run.info.status, run.data.metrics["threshold"]) == ("FINISHED", final["threshold"])
    for expected in final["expected"]:
        assert logged(run.data.metrics, expected["metric"]) == (expected["value"], expected["low"], expected["high"])
    assert mlflow.sklearn.load_model(f"runs:/{run.info.run_id}/model").threshold == final["threshold"]


@slow
def test_a_failure_to_log_loses_no_output_and_passes_no_gate(mlflow, cli, table, monkeypatch):
    assert cli(*EVALUATE.split(), "--require", "roc_auc>=0.99").status == 1
    assert only_run(mlflow).data.tags["rules"] == "not passed"
    os.remove("page.html")
    monkeypatch.setenv("MLFLOW_RUN_ID", "0" * 32)
    ran = cli(*EVALUATE.split(), "--require", "roc_auc>=0.99")
    assert (ran.status, json.loads(ran.out)["rows"], Path("page.html").exists()) == (2, 300, True)
    assert "Logging to MLflow failed" in ran.err


def test_a_missing_mlflow_is_refused_before_any_fit(cli, table, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow.tracking", None)
    monkeypatch.setattr(ts, "search", pytest.fail)
    cli(*SEARCH.split()).refused('pip install "truescore-ml[mlflow]"')
    with pytest.raises(ts.InputError, match=r"\[mlflow\]"):
        ts.evaluate(table.y, y_score=table.p).log_mlflow()


def test_mlflow_is_imported_only_to_log(script):
    ran = script("import sys, truescore.cli.main, truescore.api.mlflow_runs; assert 'mlflow' not in sys.modules")
    assert ran.status == 0, ran.err
