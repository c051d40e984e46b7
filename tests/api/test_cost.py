"""The metric `cost`."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score

import truescore as ts

COSTS = {"fp": 1, "fn": 5}


def cost(truth, flagged, weights=None, fp=1, fn=5):
    truth, flagged = np.asarray(truth, bool), np.asarray(flagged, bool)
    return np.average(fp * (flagged & ~truth) + fn * (truth & ~flagged), weights=weights)


@pytest.fixture
def table(rng):
    x = rng.normal(size=600)
    p = expit(2 * x - 1)
    return pd.DataFrame({"x": x, "p": p, "y": (rng.random(600) < p) * 1, "side": rng.choice(["a", "b"], 600)})


@pytest.mark.parametrize(("fp", "fn"), [(1, 5), (5, 1)])
def test_cost_is_listed_at_the_users_threshold_beside_the_cheaper_constant(table, rng, fp, fn):
    weights = rng.random(600)
    costs = {"fp": fp, "fn": fn}
    result = ts.evaluate(table.y, y_score=table.p, threshold=0.3, sample_weight=weights, metrics="f1", costs=costs)
    assert list(result.to_dict()["glossary"]) == ["f1", "cost"]
    assert result["cost"].low < result["cost"].value == approx(cost(table.y, table.p >= 0.3, weights, fp, fn))
    constants = [cost(table.y, np.full(600, flag), weights, fp, fn) for flag in (0, 1)]
    assert result["baseline", "cost"].value == approx(min(constants))


def test_cost_serves_comparisons_slices_and_rules_also_when_saved(table, tmp_path):
    scores = {"old": table.p / 2, "new": table.p}
    fresh = ts.evaluate(table.y, y_score=scores, by={"side": table.side}, costs=COSTS, require="cost<old")
    fresh.save_json(tmp_path / "r.json")
    worst = max(cost(part.y, part.p >= 0.5) for _, part in table.groupby("side"))
    for result in (fresh, ts.load(tmp_path / "r.json"), pickle.loads(pickle.dumps(fresh))):
        assert result.compare("old", "new")["cost"].verdict == "better"
        assert result.check("new: cost<=0.1 by side")[0].value == approx(worst)
        assert result.check("new: cost<=2")[0]
        with pytest.raises(ts.InputError, match="possible values of cost are from 0 to 5"):
            result.check("cost<=6")


@pytest.mark.parametrize("asked", [{"metrics": "cost"}, {"require": "cost<=1"}, {"costs": {"fp": 1}}])
def test_cost_without_its_prices_names_the_argument(table, asked):
    with pytest.raises(ts.InputError, match="costs") as caught:
        ts.evaluate(table.y, y_score=table.p, **asked)
    assert caught.value.argument == "costs"


def test_prices_need_a_binary_task(table):
    with pytest.raises(ts.InputError, match="needs two classes, of which one is positive, and the task is regression"):
        ts.evaluate(table.x, table.p, costs=COSTS)


def test_a_study_keeps_its_prices_in_saved_predictions_and_final_models(table, tmp_path):
    X, folds = table[["x"]], KFold(3)
    study = ts.cross_validate(LogisticRegression(), X, table.y, cv=folds, costs=COSTS, metrics="cost")
    by_fold = cross_val_score(
        LogisticRegression(), X, table.y, cv=folds, scoring=lambda model, X, y: cost(y, model.predict(X))
    )
    assert study["cost"].value == approx(by_fold.mean())
    study.save_predictions(tmp_path / "p.csv")
    assert ts.evaluate(data=tmp_path / "p.csv")["cost"].value == approx(study["cost"].value)
    plain = study.finalize()
    assert (plain.promise.costs, plain.expected["cost"].value) == (COSTS, study["cost"].value)
    repriced = study.finalize(costs={"fp": 100, "fn": 500})
    assert repriced.expected["cost"].value == approx(100 * study.finalize(costs=COSTS).expected["cost"].value)


@pytest.mark.parametrize("nested", [True, False])
def test_a_search_can_choose_by_cost(table, nested):
    grid = {"class_weight": [None, {0: 1, 1: 5}]}
    X = table[["x"]]
    searched = ts.search(LogisticRegression(), grid, X, table.y, cv=3, scoring="cost", costs=COSTS, nested=nested)
    assert (searched.metric, searched.best_params) == ("cost", {"class_weight": {0: 1, 1: 5}})


def test_the_commands_take_prices(cli, table):
    table.to_csv("t.csv", index=False)
    ran = cli("evaluate", "t.csv", "--truth", "y", "--score", "p", "--cost", "fp=1,fn=5", "--require", "cost<=0.1")
    assert ran.status == 1
    assert "For calibrated probabilities, the cheapest threshold is 0.167." in " ".join(ran.out.split())
    assert "--cost" in cli("evaluate", "t.csv", "--truth", "y", "--score", "p", "--metric", "cost").err
    fitting = "t.csv --target y --drop p --model linear --folds 3 --jobs 1 --json --cost fp=1,fn=5"
    assert "cost" in json.loads(cli("cv", *fitting.split()).out)["glossary"]
    for flags, threshold in (("", approx(1 / 6, abs=0.01)), ("--threshold 0.4", 0.4)):
        final = json.loads(cli("search", *f"{fitting} --grid C=1 --no-cache {flags}".split()).out)["final_model"]
        assert final["threshold"] == threshold
        assert "cost" in [expected["metric"] for expected in final["expected"]]


def test_the_command_judges_cost_at_the_threshold_of_the_model_that_it_made(command, table):
    pd.concat([table] * 3).to_csv("t.csv", index=False)
    line = "search t.csv --target y --drop p --model linear --grid C=1 --folds 3 --jobs 1 --no-cache --cost fp=1,fn=9"
    data = command(line, "--metric", "cost", "--require", "cost<=0.8").json
    (rule,) = data["requirements"]
    assert data["metrics"][0]["value"] > 0.8
    assert (rule["result"], rule["value"]) == ("holds", data["final_model"]["expected"][0]["value"])
    assert "not shown to beat guessing" not in data["summary"]


def test_a_cost_above_the_baselines_is_on_the_first_screen(table):
    costly, cheap = (ts.evaluate(table.y, y_score=table.p, costs=COSTS, threshold=cut) for cut in (0.9, 0.2))
    assert "With its present labels, the model costs more than the baseline: " in " ".join(str(costly).split())
    assert "costs more" not in str(cheap)
