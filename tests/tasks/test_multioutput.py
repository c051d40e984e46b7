"""Multi-output regression, against scikit-learn, and together with the other features."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

import truescore as ts

RNG = np.random.default_rng(0)
SCALES = np.array([1, 10, 1000])
X = RNG.normal(size=(240, 3))
Y = (X @ RNG.normal(size=(3, 3)) + RNG.normal(size=(240, 3)) + 12) * SCALES
GOOD, POOR = (Y + noise * RNG.normal(size=Y.shape) * SCALES for noise in (0.5, 1))
NAMES = ["length", "mass", "price"]
REFERENCES = {
    "r2": sk.r2_score,
    "rmse": sk.root_mean_squared_error,
    "mse": sk.mean_squared_error,
    "mae": sk.mean_absolute_error,
    "mape": sk.mean_absolute_percentage_error,
    "rmsle": sk.root_mean_squared_log_error,
    "median_absolute_error": sk.median_absolute_error,
}


@pytest.mark.parametrize("metric", REFERENCES)
def test_each_metric_is_scikit_learns_mean_over_the_targets(metric):
    weights = None if metric == "median_absolute_error" else np.random.default_rng(1).random(240)
    evaluation = ts.evaluate(Y, {"poor": POOR, "good": GOOD}, sample_weight=weights, metrics=metric)
    right = REFERENCES[metric](Y, GOOD, sample_weight=weights)
    estimate = evaluation["good", metric]
    assert estimate.low < estimate.value == approx(right) and estimate.value < estimate.high
    assert getattr(ts.metrics, metric)(Y, GOOD, sample_weight=weights) == approx(right)
    assert evaluation.compare("poor", "good")[metric].verdict == "better"
    by_target = REFERENCES[metric](Y, GOOD, sample_weight=weights, multioutput="raw_values")
    assert evaluation.per_target("good")[metric].to_numpy() == approx(by_target)


def test_the_baseline_is_each_targets_own_constant():
    evaluation = ts.evaluate(Y, GOOD)
    assert (evaluation.task, evaluation.to_dict()["main_metric"]) == ("multioutput", "r2")
    assert evaluation["baseline", "r2"].value == approx(0)
    assert evaluation["baseline", "mae"].value == approx(np.abs(Y - np.median(Y, axis=0)).mean())


def test_copies_of_one_target_add_no_evidence():
    single = ts.evaluate(Y[:, 0], GOOD[:, 0])["mae"]
    copied = ts.evaluate(Y[:, [0, 0, 0]], GOOD[:, [0, 0, 0]])["mae"]
    assert (copied.low, copied.high) == approx((single.low, single.high), rel=0.01)


def test_columns_are_matched_by_name_and_a_saved_result_keeps_its_targets(cli):
    truth = pd.DataFrame(Y, columns=NAMES)
    evaluation = ts.evaluate(truth, pd.DataFrame(GOOD, columns=NAMES)[NAMES[::-1]])
    assert evaluation["r2"].value == approx(sk.r2_score(Y, GOOD))
    evaluation.save_json("r.json")
    assert ts.load("r.json").per_target().equals(evaluation.per_target())
    assert pickle.loads(pickle.dumps(evaluation)).per_target()["target"].to_list() == NAMES
    assert "price" in evaluation.details() and "price" in evaluation.to_html()
    pd.concat([truth.add_prefix("true_"), pd.DataFrame(GOOD, columns=NAMES).add_prefix("new_")], axis=1).to_csv("t.csv")
    ran = cli("evaluate", "t.csv", "--truth-prefix", "true_", "--task", "multioutput", "--json")
    assert ran.value("r2", "new") == approx(sk.r2_score(Y, GOOD))
    assert cli("evaluate", "t.csv", "--truth-prefix", "true_", "--json").json["metrics"] == ran.json["metrics"]
    assert not hasattr(ts.evaluate(Y[:, 0], GOOD[:, 0]), "per_target")


def test_a_weak_slice_is_flagged_among_groups_and_in_time():
    is_weak = np.arange(240) % 2 == 1
    predicted = np.where(is_weak[:, None], Y + 4 * (GOOD - Y), GOOD)
    for related in ({}, {"groups": np.arange(240) // 4}, {"time": np.arange(240)}):
        evaluation = ts.evaluate(Y, predicted, by={"weak": is_weak}, require="r2>baseline", **related)
        assert evaluation.slices.filter("flagged")["slice"].to_list() == ["True"]


def test_whole_numbers_are_asked_about():
    counts = np.arange(120).reshape(40, 3) % 4
    with pytest.raises(ts.InputError, match="multioutput"):
        ts.evaluate(counts, counts[::-1])
    with pytest.raises(ts.InputError, match="multioutput"):
        ts.evaluate(np.arange(120).reshape(60, 2), np.arange(120).reshape(60, 2)[:, ::-1])
    assert ts.evaluate(counts, counts + 1, task="multioutput")["mae"].value == 1


def test_a_metric_of_the_users_gets_whole_matrices():
    def distance(truth, predicted, sample_weight):
        return np.average(np.linalg.norm(truth - predicted, axis=1), weights=sample_weight)

    evaluation = ts.evaluate(Y, GOOD, metrics=[ts.metrics.custom(distance, needs="values", best="lower"), "r2"])
    assert evaluation["distance"].value == approx(distance(Y, GOOD, None))
    assert evaluation.check("distance<baseline")[0].result == "holds"


@pytest.mark.parametrize("split", [{"cv": KFold(4)}, {"time": np.arange(240)}])
def test_cross_validation_agrees_with_scikit_learn_and_with_its_saved_predictions(split):
    study = ts.cross_validate({"ridge": Ridge(), "tree": "tree"}, X, pl.DataFrame(Y, NAMES), **split)
    if "cv" in split:
        right = -cross_val_score(Ridge(), X, Y, cv=KFold(4), scoring="neg_mean_absolute_error").mean()
        assert study["ridge", "mae"].value == approx(right)
    study.save_predictions("saved.csv")
    again = ts.evaluate(data="saved.csv")
    assert again.frame().select(pl.selectors.numeric()).fill_nan(0).to_numpy() == approx(
        study.frame().select(pl.selectors.numeric()).fill_nan(0).to_numpy(), nan_ok=True
    )
    assert study.finalize("ridge").predict(X[:2]) == approx(Ridge().fit(X, Y).predict(X[:2]))


@pytest.mark.parametrize(
    ("model", "grid"), [("linear", None), ("svm", {"C": [1, 10]}), ("boosting", {"max_iter": [5, 20]})]
)
def test_a_search_ships_a_model_of_all_targets(model, grid):
    result = ts.search(model, grid, X, Y, cv=3, cache=None)
    assert result.check("r2>baseline")[0].result == "holds"
    assert len(result.per_target()) == 3
    assert result.finalize().predict(X[:5]).shape == (5, 3)


def test_many_targets_on_few_rows_still_cover():
    """The true R² is 0.75. Twenty targets leave little noise, so each one's bias on 30 rows would decide."""
    covered = 0
    for seed in range(40):
        truth, errors = np.random.default_rng(seed).normal(size=(2, 30, 20))
        estimate = ts.evaluate(2 * truth, 2 * truth + errors, metrics="r2")["r2"]
        covered += estimate.low <= 0.75 <= estimate.high
    assert covered >= 37


def test_a_final_model_scores_its_targets_by_name():
    truth = pd.DataFrame(Y, columns=["T", "t", "price"])
    model = ts.cross_validate("linear", X, truth, cv=3).finalize()
    assert model.score(X, truth[["price", "t", "T"]]) == approx(sk.r2_score(Y, model.predict(X)))


def test_a_function_for_labels_refuses_quantities():
    with pytest.raises(ts.InputError, match="for labels"):
        ts.metrics.f1(Y, GOOD, average=None)
