"""Findings and sentences are true of the data, and agree with the numbers beside them."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from samples import binary, blurred, codes
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression

import truescore as ts


def messages(result, code):
    return {finding.models: finding.message for finding in result.findings if finding.code == code}


@pytest.mark.parametrize("rivals", [{}, {"worse": 2}], ids=["alone", "as the leader"])
def test_a_model_seven_times_better_than_the_constant_is_not_condemned(said, rng, rivals):
    size = np.r_[6000, 4300, 2000, 1000, rng.lognormal(5.5, 0.6, 20)].repeat(60)
    models = {"good": size} | {name: size * 1.01**factor for name, factor in rivals.items()}
    truth = size * rng.lognormal(0, 0.12, len(size))
    result = ts.evaluate(truth, models, groups=np.arange(24).repeat(60), metrics=["mae"])
    assert result["good", "mae"].value * 7 < result["baseline", "mae"].value
    document = result.to_dict()
    assert not re.search("learned nothing|do not rely", f"{document['summary'].lower()} {said(document)}")
    assert "on more groups" in document["summary"] and "on more groups" in said(document)


def test_a_model_that_ranks_well_at_a_poor_threshold_has_learned_something(tags):
    truth, scores = tags
    (message,) = messages(ts.evaluate(truth, y_score=scores / 2), "no-better-than-baseline").values()
    assert "learned nothing" not in message and "Try other thresholds" in message


def test_a_model_that_is_ahead_on_nothing_may_have_learned_nothing(rng, p):
    (message,) = messages(ts.evaluate(p, rng.permutation(p)), "no-better-than-baseline").values()
    assert "learned nothing" in message


@pytest.mark.parametrize(("shift", "is_reported"), [(0.36, True), (-0.45, True), (0.15, False)])
def test_a_clear_error_in_the_total_risk_is_reported(rng, shift, is_reported):
    p = np.sort(expit(rng.normal(-0.8, 0.85, 555)))
    y = np.diff(np.floor(np.r_[0, np.cumsum(expit(logit(p) + shift))])).astype(int)
    assert (abs(y.sum() - p.sum()) / np.sqrt((p * (1 - p)).sum()) > 3.3) == is_reported
    assert ("miscalibrated" in codes(ts.evaluate(y, y_score=p))) == is_reported


def test_leave_one_hospital_out_is_not_told_to_shuffle(churn):
    table = churn(403, 0).assign(site=["a"] * 150 + ["b"] * 150 + ["c"] * 100 + ["d"] * 3)
    table.loc[400:, "churn"] = 0
    study = ts.cross_validate("linear", table, "churn", groups="site", cv="leave-one-group-out")
    assert "Keep the groups whole" in messages(study, "rare-class")[()]


def test_splits_in_time_are_not_told_to_shuffle(churn):
    table = churn(400, 0)
    table.loc[300:, "churn"] = 0
    study = ts.cross_validate("linear", table, "churn", time=np.arange(400))
    assert "Keep the order in time" in messages(study, "rare-class")[()]


def test_one_models_missed_labels_are_not_given_to_another(tags):
    truth = pd.DataFrame(tags[0], columns=["cats", "dogs", "fish", "owls"])
    models = {"alpha": truth.assign(cats=0), "beta": truth.assign(owls=0), "gamma": truth.assign(cats=0)}
    by_models = messages(ts.evaluate(truth, models), "never-predicted")
    assert {models: re.findall(r'"(\w+)"', text) for models, text in by_models.items()} == {
        ("alpha", "gamma"): ["alpha", "cats", "gamma"],
        ("beta",): ["beta", "owls"],
    }


def test_each_model_has_its_own_figures_and_many_findings_are_cut_short(y, p):
    models = {f"m{rows}": np.where(np.arange(300) < rows, 1 - y, p) for rows in range(2, 10)}
    by_models = messages(ts.evaluate(y, y_score=models, metrics="log_loss"), "clipped-probabilities")
    for rows in range(2, 7):
        assert f" at position 0, and of about 0 in {rows - 1} more row" in by_models[f"m{rows}",]
    assert "with other details" in by_models["m7", "m8", "m9"]


def test_the_advice_on_the_leader_does_not_cite_another_models_weak_slice():
    y, p = binary(3000)
    part = np.arange(3000) % 3
    result = ts.evaluate(y, y_score={"old": np.where(part, p, blurred(p, 6)), "new": p}, by={"part": part})
    assert list(messages(result, "weak-slice")) == [("old",)]
    assert result.summary()["summary"].startswith("Use new.")
    assert 'weak-slice: Model "old" does' in str(result) and 'Model "new" does' not in str(result)


def logits(rng):
    y = rng.integers(0, 5, 600)
    return y, rng.normal(size=(600, 5)) + 2 * np.eye(5)[y] + rng.normal(0, 1, (600, 1))


def test_a_model_does_not_beat_its_own_logits(rng):
    y, z = logits(rng)
    result = ts.evaluate(y, y_score={"a": z, "b": softmax(z, axis=1)}, metrics=["roc_auc_ovr"])
    assert result.compare("a", "b")["roc_auc_ovr"].verdict == "inconclusive"
    assert "logits" in result.summary()["summary"]
    assert not result.check("roc_auc_ovr>a")[0]
    assert result.leaderboard()["tied_with_best"].all()


def test_raw_scores_get_a_verdict_if_they_are_stated_or_it_holds_either_way(rng):
    y, z = logits(rng)
    stated = ts.evaluate(y, y_score={"a": z, "b": softmax(z, axis=1)}, metrics=["roc_auc_ovr"], score_type="margin")
    blurry = ts.evaluate(y, y_score={"a": z + rng.normal(size=z.shape), "b": z}, metrics=["roc_auc_ovr"])
    assert [result.compare("a", "b")["roc_auc_ovr"].verdict for result in (stated, blurry)] == ["better", "better"]


@pytest.mark.parametrize(("verdict", "order"), [("better", ["old", "new"]), ("worse", ["new", "old"])])
def test_a_verdict_is_not_printed_with_a_bound_of_zero(rng, verdict, order):
    truth, errors, more = rng.normal(0, 5, 400), rng.normal(size=400), rng.normal(0, 0.3, 400)

    def evaluated(scale):
        models = {"old": truth + errors, "new": truth + scale * (errors + more)}
        return ts.evaluate(truth, {name: models[name] for name in order}, metrics=["mae"])

    shown, not_shown = 0.5, 1.0
    for _ in range(18):
        scale = (shown + not_shown) / 2
        is_shown = evaluated(scale).compare(*order)["mae"].verdict == verdict
        shown, not_shown = (scale, not_shown) if is_shown else (shown, scale)
    result = evaluated(shown)
    assert result.compare(*order)["mae"].verdict == verdict
    assert not re.search(r"(?<![\d.])0\.0+(?!\d)", f"{result} {result.compare(*order)}")


def test_a_named_baseline_gives_the_comparison_that_its_own_name_gives(rng):
    truth = rng.normal(size=300)
    models = {
        name: truth + size * rng.normal(size=300) for name, size in {"old": 1, "new": 0.85, "third": 0.95}.items()
    }
    result = ts.evaluate(truth, models, baseline="old", metrics=["rmse"], by={"half": np.arange(300) % 2})
    for model in ("new", "third"):
        assert result.compare("baseline", model)["rmse"] == result.compare("old", model)["rmse"]
    assert result.check("new: rmse<baseline+0.5 by half")[0].result == "holds"


@pytest.mark.parametrize("order", [["old", "tuned", "new"], ["new", "old", "tuned"]])
def test_the_leaderboard_says_whom_a_model_is_behind(order):
    rng = np.random.default_rng(3)
    y, errors, other = rng.normal(100, 10, 60), rng.normal(0, 2, 60), rng.normal(0, 1, 60)
    other *= 0.9 * np.abs(errors).mean() / np.abs(other).mean()
    models = {"old": y + errors, "tuned": y + 0.95 * errors, "new": y + other}
    result = ts.evaluate(y, {name: models[name] for name in order}, metrics="mae")
    result.save_json("r.json")
    for text in (result.details(), ts.load("r.json").details()):
        assert re.search(r"^old .*behind tuned$", text, re.MULTILINE)


def test_cross_validated_calibration_error_is_that_of_its_table(rng):
    X = rng.normal(size=(500, 3))
    y = (rng.random(500) < expit(X[:, 0] + 0.5 * X[:, 1])) * 1
    study = ts.cross_validate(LogisticRegression(), X, y, metrics=["roc_auc", "calibration_error"])
    table = study.calibration()
    shown = np.average((table["predicted"] - table["observed"]).abs(), weights=table["rows"])
    assert study["calibration_error"].value == approx(shown)
    search = ts.search(LogisticRegression(), {"C": [1.0]}, X, y, scoring="calibration_error", nested=False)
    assert search.expected.value == approx(shown, abs=0.015)


@pytest.mark.parametrize("asked", ["--metric mase", "--require MASE<1"])
def test_asking_for_mase_points_to_a_forecast_metric(cli, rng, asked):
    days = pd.date_range("2025-02-01", periods=30)
    table = pd.DataFrame(
        {"unique_id": "a", "ds": days, "cutoff": days - pd.Timedelta(days=1), "y": rng.normal(9, 1, 30)}
    )
    table.assign(Naive=9.1, ETS=table.y + 0.2).to_csv("cv.csv", index=False)
    cli("evaluate", "cv.csv", *asked.split()).refused("relative_mae", "--baseline")


def test_a_result_and_a_comparison_print_to_a_cp1252_stream(script):
    code = """
        import truescore as ts
        result = ts.evaluate([0, 1] * 20, {"old": [0, 1, 1, 1] * 10, "새": [0, 1] * 20})
        print(result, result.compare("old", "새"))
    """
    ran = script(code, PYTHONIOENCODING="cp1252")
    assert ran.status == 0, ran.err
    assert "-----" in ran.out and "\\uc0c8 is better than old" in ran.out


def test_ties_that_could_change_a_verdict_are_those_of_the_model_named():
    """The run with the most ties is far behind the others, so its ties change no verdict."""
    judged = {query: {"hit": 1} for query in range(40)}
    ahead = {f"x{rank}": 9.0 - rank for rank in range(6)}
    runs = {
        "exact": {query: {"hit": 1.0, "a": 0.5} for query in judged},
        "near": {query: {"hit": 1.0, "a": 1.0 if query < 12 else 0.5} for query in judged},
        "far": {query: ahead | {"hit": 1.0} | {f"a{tie}": 1.0 for tie in range(9)} for query in judged},
    }
    (message,) = messages(ts.evaluate_retrieval(judged, runs, metrics="ndcg@10"), "tied-scores").values()
    assert message.startswith('Model "near"') and "far" not in message


def test_a_model_that_ranks_well_has_learned_something_whichever_metrics_are_listed(rng):
    truth = (rng.random(2000) < 0.1).astype(int)
    scores = 1 / (1 + np.exp(-truth - rng.normal(size=2000)))
    (finding, *_) = ts.evaluate(truth, y_score=scores, metrics="accuracy").findings
    assert finding.message.startswith("The model ranks better than chance (ROC AUC 0.738)")
