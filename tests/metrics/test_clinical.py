"""The clinical metrics and weighted kappa: their values, their awkward inputs, and their use with other features."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import KFold

import truescore as ts
from truescore.formulas.registry import METRICS

RNG = np.random.default_rng(1)
X = RNG.normal(size=(400, 3))
P = expit(1.3 * X[:, 0] - 1.5)
Y = (RNG.random(400) < P).astype(int)
CALIBRATION = ["calibration_slope", "calibration_intercept", "oe_ratio", "ici"]
CLINICAL = ["roc_auc", "brier_score", *CALIBRATION]
STAGES = np.array(["none", "mild", "severe", "fatal"])
GRADES = np.digitize(X[:, 0], [-0.5, 0.3, 1])
GUESSES = np.digitize(X[:, 0] + X[:, 1] / 2, [-0.5, 0.3, 1])
KAPPA = cohen_kappa_score(GRADES, GUESSES, weights="quadratic")


def metrics_of(result):
    return result.frame()["metric"].unique(maintain_order=True).to_list()


def test_values_and_widths_equal_those_of_r(shared):
    reference = json.loads((shared / "data/clinical/reference.json").read_text())["gusto"]["new"]
    result = ts.evaluate("y", y_score="new", data=shared / "data/clinical/gusto.csv", metrics=list(reference))
    for name, expected in reference.items():
        estimate = result[name]
        assert estimate.value == approx(expected["value"], abs=1e-8), name
        if "se" in expected:
            assert 0.9 < (estimate.high - estimate.low) / (3.92 * expected["se"]) < 1.3, name


@pytest.mark.parametrize("name", [*CALIBRATION, "net_benefit_10"])
def test_counts_equal_repeated_rows_and_the_scale_of_weights_is_ignored(name):
    counts = np.arange(400) % 3 + 1
    function = getattr(ts.metrics, name)
    counted = ts.evaluate(Y, y_score=P, counts=counts, metrics=name)[name]
    repeated = ts.evaluate(Y.repeat(counts), y_score=P.repeat(counts), metrics=name)[name]
    assert counted.value == approx(repeated.value, abs=1e-9)
    assert counted.high - counted.low == approx(repeated.high - repeated.low, rel=0.15)
    assert function(Y, P, sample_weight=counts * 1e-7) == approx(function(Y, P, sample_weight=counts), abs=1e-9)
    assert function(1 - Y, P, pos_label=0) == approx(function(Y, P), abs=1e-9)


@pytest.mark.parametrize(
    ("truth", "risks", "name", "reason"),
    [
        (Y, np.full(400, 0.3), "calibration_slope", "the probabilities do not vary"),
        (Y, 0.2 + 0.5 * Y + 0.1 * P, "calibration_slope", "the probabilities of the two classes do not overlap"),
        (Y, P.round(1), "calibration_slope", "the model gave 3 rows a probability of exactly 0 or 1 and was wrong"),
        (Y, 1.0 * Y, "calibration_slope", "every probability is exactly 0 or 1"),
        (Y, 1.0 * (P > 0.5), "calibration_intercept", "too many probabilities are exactly 0 or 1"),
        (Y, 0 * P, "oe_ratio", "every probability is 0"),
        (0 * Y, P, "ici", "the rows hold a single class"),
    ],
)
def test_an_undefined_value_has_its_true_reason(truth, risks, name, reason):
    value = getattr(ts.metrics, name)(truth, risks)
    assert np.isnan(value) and value.reason.startswith(reason)
    assert ts.evaluate(truth, y_score=risks, metrics=name)[name].reason == value.reason


def test_certain_predictions_that_came_true_change_neither_slope_nor_intercept():
    for function in (ts.metrics.calibration_slope, ts.metrics.calibration_intercept):
        assert function([*Y, 0, 0, 1], [*P, 0, 0, 1]) == approx(function(Y, P), abs=1e-9)


@pytest.mark.parametrize("levels", [[0.3], [0.1, 0.5], [0.0, 1.0], [0.02, 0.1, 0.5], [0.0, 0.5, 1.0]])
def test_the_curve_passes_through_the_observed_risk_of_each_of_a_few_levels(levels):
    risks = np.array(levels)[P.argsort().argsort() * len(levels) // 400]
    gaps = [abs((Y - risks)[risks == level].sum()) for level in levels]
    assert ts.metrics.ici(Y, risks) == approx(sum(gaps) / 400, abs=1e-8)


def test_separated_classes_give_the_ici_a_value_and_no_interval():
    risks = 0.2 + 0.5 * Y + 0.1 * P
    estimate = ts.evaluate(Y, y_score=risks, metrics="ici")["ici"]
    assert estimate.value == approx(np.abs(Y - risks).mean(), abs=1e-8)
    assert np.isnan(estimate.low) and "separate the two classes completely" in estimate.reason


def test_risks_far_from_the_truth_are_fitted_exactly():
    slope = ts.metrics.calibration_slope(Y, P)
    intercept = ts.metrics.calibration_intercept(Y, P)
    assert ts.metrics.calibration_slope(Y, expit(8 * logit(P) - 40)) == approx(slope / 8)
    assert ts.metrics.calibration_slope(Y, expit(logit(P) / 1e5 - 3)) == approx(slope * 1e5)
    assert ts.metrics.calibration_intercept(Y, expit(logit(P) - 300)) == approx(intercept + 300)


def test_the_oe_ratio_is_never_certain():
    without_events = ts.evaluate(0 * Y, y_score=P, metrics="oe_ratio")["oe_ratio"]
    perfect = ts.evaluate(Y, y_score=1.0 * Y, metrics="oe_ratio")["oe_ratio"]
    assert without_events.high == approx(3.69 / P.sum(), rel=0.15)
    assert perfect.low < 1 < perfect.high


@pytest.mark.parametrize(("percent", "threshold"), [("7", 0.07), ("1.1", 0.011), ("0.5", 0.005), ("70", 0.7)])
def test_net_benefit_treats_a_risk_at_the_threshold(percent, threshold):
    risks = np.array([threshold, np.nextafter(threshold, 0), threshold, 0.001])
    expected = approx((1 - threshold / (1 - threshold)) / 4)
    assert getattr(ts.metrics, f"net_benefit_{percent}")([1, 1, 0, 0], risks) == expected
    assert ts.metrics.net_benefit([1, 1, 0, 0], risks, threshold=threshold) == expected
    assert ts.metrics.net_benefit([1, 0], np.float32([threshold, 0]), threshold=threshold) == 0.5


def test_the_baseline_of_net_benefit_is_the_better_of_treating_all_and_none():
    result = ts.evaluate(Y, y_score=P, metrics=["net_benefit_10", "net_benefit_50"])
    nobody = result["baseline", "net_benefit_50"]
    assert result["baseline", "net_benefit_10"].value == approx(Y.mean() - (1 - Y.mean()) / 9)
    assert (nobody.value, nobody.low, nobody.high) == (0, 0, 0)
    assert str(result).startswith("The model is not shown to beat treating all or none.")


@pytest.mark.parametrize(("spared", "verdict"), [(120, "inconclusive"), (260, "better")])
def test_sparing_rows_without_an_event_wins_only_when_the_exact_test_agrees(spared, verdict):
    # At a risk of 2%, 120 rows have no event 9% of the time, and 260 rows 0.5%.
    rows = np.arange(1000)
    scores = {"all": np.full(1000, 0.5), "fewer": np.where(rows < spared, 0.01, 0.5)}
    result = ts.evaluate(rows >= 800, y_score=scores, metrics="net_benefit_2")
    assert [result.compare(other, "fewer")["net_benefit_2"].verdict for other in ("all", "baseline")] == [verdict] * 2


@pytest.mark.parametrize(
    ("name", "message"),
    [("net_benefit", "as in net_benefit_10"), ("net_benefit_0", "above 0"), ("net_benefit_100", "below 100")],
)
def test_net_benefit_needs_a_threshold_between_0_and_100(name, message):
    with pytest.raises(ts.InputError, match=message):
        ts.evaluate(Y, y_score=P, metrics=name)


def test_the_model_nearer_the_target_wins_and_equal_distances_do_not():
    slope = ts.metrics.calibration_slope(Y, P)
    slopes = {"right": 1, "bold": 0.5, "timid": 1.5}
    scores = {name: expit(logit(P) * slope / wanted) for name, wanted in slopes.items()}
    result = ts.evaluate(Y, y_score=scores, metrics="calibration_slope")
    assert result.compare("bold", "right")["calibration_slope"].verdict == "better"
    assert result.compare("bold", "timid")["calibration_slope"].verdict == "inconclusive"
    assert "A model with little skill can make calibration slope perfect" in " ".join(str(result).split())


def test_cross_validation_pools_the_folds_and_takes_the_preset():
    study = ts.cross_validate(LogisticRegression(), X, Y, cv=4, metrics=["clinical", "net_benefit_10"], n_jobs=1)
    assert metrics_of(study) == [*CLINICAL, "net_benefit_10"]
    assert all(study[name].reason.startswith("pooled over folds") for name in CALIBRATION)
    assert study["calibration_slope"].low < 1 < study["calibration_slope"].high


@pytest.mark.parametrize("scoring", ["calibration_slope", "ici", ["net_benefit_20", "clinical"]])
def test_search_prefers_the_calibrated_model(scoring):
    search = ts.search(LogisticRegression(), {"C": [0.002, 1]}, X, Y, scoring=scoring, cv=3, nested=False, n_jobs=1)
    assert search.best_params == {"C": 1}


@pytest.mark.parametrize("name", ["ici", "net_benefit_10", "kappa_linear", "clinical"])
def test_a_custom_metric_keeps_a_name_that_is_now_built_in(name):
    before = dict(METRICS)
    try:
        ts.metrics.custom(lambda truth, labels, sample_weight: 7.0, needs="labels", best="higher", name=name)
        assert ts.evaluate(STAGES[GRADES], STAGES[GUESSES], metrics=name, intervals=None)[name].value == 7
        assert getattr(ts.metrics, name)(Y, Y) == 7
        assert pickle.loads(pickle.dumps(before["ici"])) is before["ici"]
    finally:
        del METRICS[name]
        METRICS.update(before)


def test_text_classes_get_their_order_from_labels_or_an_ordered_categorical():
    truth, guesses = STAGES[GRADES], STAGES[GUESSES]
    assert ts.metrics.kappa_quadratic(truth, guesses, labels=STAGES) == approx(KAPPA)
    for column in (pd.Series(pd.Categorical(truth, STAGES, ordered=True)), pl.Series(truth, dtype=pl.Enum(STAGES))):
        table = {"truth": column, "guess": guesses}
        frame = pd.DataFrame(table) if isinstance(column, pd.Series) else pl.DataFrame(table)
        assert ts.evaluate("truth", "guess", data=frame, metrics="kappa_quadratic")["kappa_quadratic"].value == approx(
            KAPPA
        )
    for unordered in (truth, pd.Categorical(truth, STAGES), pd.get_dummies(truth).astype(int)):
        with pytest.raises(ts.InputError, match="from lowest to highest in `labels`"):
            ts.evaluate(unordered, guesses, metrics="kappa_quadratic")


def test_labels_that_name_score_columns_do_not_reorder_numbers():
    columns = [2, 0, 3, 1]
    result = ts.evaluate(GRADES, y_score=np.eye(4)[GUESSES][:, columns], labels=columns, metrics="kappa_quadratic")
    assert result["kappa_quadratic"].value == approx(KAPPA)


def test_a_final_model_remembers_the_order_of_its_classes():
    truth = pd.Series(pd.Categorical(STAGES[GUESSES], ["none", "slight", *STAGES[1:]], ordered=True), name="stage")
    features = pd.DataFrame(X[:, :1], columns=["x"])
    model = ts.cross_validate(LogisticRegression(), features, truth, cv=3, metrics="kappa_linear", n_jobs=1).finalize()
    expected = cohen_kappa_score(truth, model.predict(features), labels=truth.cat.categories, weights="linear")
    watch = ts.monitor(model, features.assign(stage=STAGES[GUESSES], day="2026-01-05"), time="day")
    assert watch.frame().filter(pl.col("metric") == "kappa_linear")["value"][0] == approx(expected)


def test_weighted_kappa_of_two_classes_has_the_interval_of_cohens():
    result = ts.evaluate(Y, P > 0.4, metrics=["cohen_kappa", "kappa_linear", "kappa_quadratic"]).frame()
    for column in ("value", "low", "high"):
        assert np.ptp(result.filter(pl.col("model") != "baseline")[column].to_numpy()) < 1e-9


def test_the_ici_has_no_interval_on_a_handful_of_events():
    risks = np.linspace(0.05, 0.5, 30)
    truth = np.isin(np.arange(30), (11, 20, 26))
    estimate = ts.evaluate(truth, y_score=risks, metrics="ici")["ici"]
    assert np.isnan(estimate.low)
    assert estimate.reason == "an interval needs 10 rows of the rarer class, and there are 3"


def test_a_slope_that_was_chosen_for_lying_near_1_may_truly_lie_on_either_side():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 6))
    y = rng.random(400) < 1 / (1 + np.exp(1.5 - X[:, 0]))
    grid = {"C": [0.01, 0.03, 0.1, 0.3, 1, 10]}
    options = {"cv": list(KFold(3).split(X)), "n_jobs": 1}
    searched = ts.search(LogisticRegression(), grid, X, y, scoring="calibration_slope", nested=False, **options)
    alone = ts.cross_validate(searched.best_estimator, X, y, metrics="calibration_slope", **options)
    assert searched.expected.low < alone["calibration_slope"].low
    assert searched.expected.high > alone["calibration_slope"].high


def test_counts_compare_calibration_as_the_repeated_rows_do():
    rng = np.random.default_rng(2)
    odds = rng.normal(-1, 1, 300)
    truth = rng.random(300) < 1 / (1 + np.exp(-odds))
    risks = {"a": 1 / (1 + np.exp(-odds)), "b": 1 / (1 + np.exp(rng.normal(-odds)))}
    counted = ts.evaluate(truth, y_score=risks, counts=np.full(300, 9), metrics="calibration_slope")
    repeated = {model: values.repeat(9) for model, values in risks.items()}
    listed = ts.evaluate(truth.repeat(9), y_score=repeated, metrics="calibration_slope")
    first, second = (result.compare("a", "b")["calibration_slope"] for result in (counted, listed))
    assert first.high - first.low == pytest.approx(second.high - second.low, rel=0.1)


def test_a_search_takes_no_noise_of_the_calibration_error_for_optimism():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X[:, 0] + rng.logistic(size=200) > 0
    options = {"scoring": "calibration_error", "nested": False, "cv": list(KFold(3).split(X)), "n_jobs": 1}
    assert ts.search(LogisticRegression(), {"C": [1, 10]}, X, y, **options).expected.low == 0
