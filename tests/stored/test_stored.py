"""What a release stored opens whole. The files beside this one must never be written again."""

import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import truescore as ts

STORED = Path(__file__).parent / "release_0_1"
LATER = Path(__file__).parent / "24d235c"
RESULTS = ["evaluation", "threshold", "cross-validation", "search"]
LATER_RESULTS = [*RESULTS, "forecast", "items", "multilabel", "retrieval"]
LATER_MODELS = ["certified", "final", "plain", "regressor"]


def test_every_file_of_the_later_release_is_opened_here():
    opened = {f"{kind}.json" for kind in LATER_RESULTS} | {"predictions.csv", "visits.csv"}
    opened |= {name + ending for name in LATER_MODELS for ending in (".pkl", "-predicts.csv")}
    assert {file.name for file in LATER.iterdir()} == opened


@pytest.mark.parametrize(
    "path",
    [*(STORED / f"{kind}.json" for kind in RESULTS), *(LATER / f"{kind}.json" for kind in LATER_RESULTS)],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_result_opens_with_all_that_it_held(path):
    stored = json.loads(path.read_text())
    result = ts.load(path)
    assert result.to_dict() == stored
    assert stored["summary"] in " ".join(result.details().split())
    assert len(repr(result).splitlines()) <= 30
    assert "<svg" in result.to_html()


@pytest.mark.needs_pinned_scikit_learn
@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, lambda path: pd.read_csv(path, dtype=str)])
@pytest.mark.parametrize("name", ["linear", "boosting"])
def test_a_model_predicts_what_it_did(name, read):
    model = pickle.loads((STORED / f"{name}.pkl").read_bytes())
    expected = pl.read_csv(STORED / "probabilities.csv")[name].to_numpy()
    assert model.predict_proba(read(STORED / "visits.csv"))[:, 1] == approx(expected, abs=1e-12)


@pytest.mark.needs_pinned_scikit_learn
def test_a_model_counts_durations_in_their_own_unit_as_it_did():
    model, visits = pickle.loads((STORED / "linear.pkl").read_bytes()), pl.read_csv(STORED / "visits.csv")
    as_durations = visits.with_columns(pl.col("age").cast(pl.Duration("ms")))
    assert np.array_equal(model.predict_proba(as_durations), model.predict_proba(visits))


@pytest.mark.needs_pinned_scikit_learn
@pytest.mark.filterwarnings("error::truescore.api.final_model.NewRowsWarning")
@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, lambda path: pd.read_csv(path, dtype=str).iloc[:, ::-1]])
@pytest.mark.parametrize("name", LATER_MODELS)
def test_a_later_model_predicts_what_it_did_in_python(name, read):
    model = joblib.load(LATER / f"{name}.pkl")
    visits = read(LATER / "visits.csv")
    expected = pl.read_csv(LATER / f"{name}-predicts.csv")
    assert model.predict(visits)[:100].tolist() == approx(expected["prediction"].to_list(), abs=1e-6)
    if name != "regressor":
        assert model.predict_proba(visits)[:100, 1] == approx(expected["probability"].to_numpy(), abs=1e-12)


@pytest.mark.needs_pinned_scikit_learn
@pytest.mark.parametrize("name", LATER_MODELS)
def test_a_later_model_predicts_what_it_did_and_keeps_its_promise_in_the_command(cli, name):
    ran = cli("predict", LATER / f"{name}.pkl", LATER / "visits.csv", "--output", "out.csv")
    for column in pl.read_csv(LATER / f"{name}-predicts.csv"):
        assert pl.read_csv("out.csv")[column.name][:100].to_list() == approx(column.to_list(), abs=1e-6)
    assert "No column has moved" in ran.out and "agrees with the promised" in ran.out and "short" not in ran.out
    assert ("Calibration agrees" in ran.out) == (name == "final")


@pytest.mark.needs_pinned_scikit_learn
@pytest.mark.parametrize("name", ["certified", "final", "plain"])
def test_a_later_model_names_odd_values_by_the_account_that_it_holds(cli, name):
    Path("new.csv").write_text("patient,age,clinic,marker\n1,50,west,0.1\n2,-999,east,0.1\n3,,,\n4,95,NORTH,4\n")
    ran = cli("predict", LATER / f"{name}.pkl", "new.csv", "--output", "out.csv")
    assert 'on line 2: "west"' in ran.out and "on line 3: -999" in ran.out and "marker" not in ran.out
    assert pl.read_csv("out.csv")["prediction"].is_null().to_list() == [False, False, True, False]


@pytest.mark.parametrize("folder", [STORED, LATER], ids=lambda folder: folder.name)
def test_predictions_give_the_scores_that_they_did(command, folder):
    stored = json.loads((folder / "cross-validation.json").read_text())["metrics"]
    again = command("evaluate", folder / "predictions.csv")
    assert [again.value(one["metric"], one["model"]) for one in stored] == approx([one["value"] for one in stored])


@pytest.mark.parametrize(("module", "name"), [("labels", "f1"), ("averages", "f1_macro"), ("numbers", "rmse")])
def test_a_metrics_function_that_a_release_pickled_still_loads(module, name):
    assert pickle.loads(f"ctruescore.metrics.{module}\n{name}\n.".encode()) is getattr(ts.metrics, name)
