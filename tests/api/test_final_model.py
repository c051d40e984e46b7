"""`finalize`: the model that decides, and what it promises."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import truescore as ts
from truescore.analysis.calibrators import fit_calibrator


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["debt", "age", "noise"])
    return X, pd.Series(np.where(2 * X["debt"] - X["age"] + rng.logistic(size=rows) > 1, "bad", "good"), name="status")


X, Y = loans(2000, 0)
NEW, TRUTH = loans(20_000, 1)
MEMORISER = ExtraTreesClassifier(40, random_state=0)


def study_of(model, **options):
    return ts.cross_validate(model, X, Y, pos_label="bad", **options)


class Witness(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.trained_on_ = np.unique(y), X.index
        return self

    def predict_proba(self, X):
        return expit(np.outer(X["debt"], [1, -1]))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.mark.parametrize(
    "model", [MEMORISER, LogisticRegression(C=1e-4), RidgeClassifier()], ids=["memoriser", "shrunk", "margins"]
)
def test_the_promise_holds_on_new_rows(model):
    study = study_of(model)
    certified, top = study.finalize(require="recall>=0.9"), study.finalize(share=0.1, calibrate=True)
    recall = metrics.recall_score(TRUTH, certified.predict(NEW), pos_label="bad")
    assert recall >= 0.9 and certified.expected["recall"].low <= recall <= certified.expected["recall"].high
    assert (top.predict(NEW) == "bad").mean() == approx(0.1, abs=0.035)
    probabilities = top.predict_proba(NEW)[:, 0]
    assert np.array_equal(top.predict(NEW) == "bad", probabilities >= top.threshold)
    assert ts.metrics.calibration_error(TRUTH == "bad", probabilities) < 0.05


def test_expected_is_the_very_models_score_on_rows_that_it_never_saw():
    final = study_of(Witness()).finalize(share=0.6)
    unseen = X.index.difference(final.estimator.trained_on_)
    assert len(unseen) == 400 and final.positive == "bad" and final.threshold < 0.5
    assert final.expected["precision"].value == approx(
        metrics.precision_score(Y[unseen], final.predict(X.loc[unseen]), pos_label="bad")
    )
    assert final.expected["sensitivity"] == final.expected["recall"]


@pytest.mark.parametrize(
    "splitting",
    [
        {"time": np.arange(2000)},
        {"cv": TimeSeriesSplit(5)},
        {"groups": np.arange(2000) // 20},
        {"cv": ts.Scheme(repeats=2)},
    ],
    ids=["time", "splitter", "groups", "repeats"],
)
def test_the_held_out_rows_respect_the_splits(splitting):
    trained = study_of(Witness(), **splitting).finalize(require="recall>=0.6").estimator.trained_on_
    assert 1000 <= len(trained) <= 1700
    if "groups" in splitting:
        assert set(np.bincount(trained // 20)) == {0, 20}
    elif "time" in splitting or isinstance(splitting["cv"], TimeSeriesSplit):
        assert trained.max() == len(trained) - 1


def test_under_leave_one_out_a_fifth_is_held_out():
    study = ts.cross_validate(Witness(), X[:100], Y[:100], pos_label="bad", cv=LeaveOneOut())
    assert len(study.finalize(share=0.3).estimator.trained_on_) == 80


def test_with_no_wishes_it_is_the_refitted_winner_and_can_be_saved():
    found = ts.search(LogisticRegression(), {"C": [0.01, 1]}, X, Y, pos_label="bad")
    final = found.finalize()
    final.save("model.pkl")
    for loaded in (final, joblib.load("model.pkl"), pickle.loads(pickle.dumps(final))):
        check_is_fitted(loaded)
        assert np.array_equal(loaded.predict(NEW), found.best_estimator.predict(NEW))
        assert (loaded.threshold, loaded.expected["roc_auc"].value, is_classifier(loaded)) == (
            0.5,
            found.expected.value,
            True,
        )
    with pytest.raises(ts.InputError, match="this very fit"):
        final.fit(X, Y)


def test_where_nothing_can_be_certified_it_says_why():
    with pytest.raises(ts.InputError, match=r"No threshold can be certified .* positive rows"):
        ts.cross_validate("linear", X[:100], Y[:100], pos_label="bad", cv=5).finalize(require="recall>=0.99")
    leaking = ts.cross_validate("linear", X.assign(outcome=Y), Y, pos_label="bad")
    with pytest.raises(ts.InputError, match="leak"):
        leaking.finalize(require="recall>=0.8")
    with pytest.warns(UserWarning, match="Do not rely"):
        leaking.finalize(share=0.1)
    assert leaking.finalize(require="recall>=0.8", accept="leaky-column").expected["recall"].low >= 0.8


def test_other_tasks_get_what_suits_them():
    three = pd.cut(2 * X["debt"] + X["noise"], 3, labels=["low", "mid", "high"]).astype(str)
    study = ts.cross_validate(LogisticRegression(C=0.001), X[["debt"]], three)
    plain, calibrated = (study.finalize(calibrate=calibrate) for calibrate in (False, True))
    losses = [metrics.log_loss(three, model.predict_proba(X[["debt"]])) for model in (plain, calibrated)]
    assert losses[1] < 0.8 * losses[0] and calibrated.threshold is None
    numbers = ts.cross_validate("linear", X[["age", "noise"]], X["debt"] + X["age"])
    final, scored = numbers.finalize(), numbers["rmse"]
    assert final.expected["rmse"].value == scored.value and not hasattr(final, "predict_proba")
    assert final.expected["rmse"].low <= scored.low < scored.high <= final.expected["rmse"].high
    for result, wishes in (
        (study, {"share": 0.1}),
        (numbers, {"calibrate": True}),
        (study, {"share": 0.1, "maximize": "f1"}),
    ):
        with pytest.raises(ts.InputError):
            result.finalize(**wishes)


def test_the_calibrator_is_platts(rng):
    stated = rng.uniform(0.01, 0.99, 5000)
    truth = (rng.random(5000) < expit(0.4 * logit(stated) - 1)) * 1
    scores = np.column_stack([-logit(stated), logit(stated)])
    platt = LogisticRegression(C=1e9).fit(scores[:, 1:], truth).predict_proba(scores[:, 1:])
    assert fit_calibrator(scores, False, truth, None).probabilities(scores) == approx(platt, abs=0.002)


def test_a_share_flags_the_highest_scores(rng):
    scores, y = rng.permutation(1000) / 1000, rng.integers(0, 2, 1000)
    cut = ts.choose_threshold(y, scores, share=0.05)
    assert (cut.value, cut["selection_rate"].value, cut.certified) == (0.95, 0.05, False)
    assert cut.expected.value == approx(y[scores >= 0.95].mean()) and "<h3>Lift</h3>" in cut.to_html()
    x, lift = cut.plot.lift().lines[0].get_data()
    assert lift[np.isclose(x, 5)] == approx([cut.expected.value / y.mean()])
    assert (
        "Tied scores allow no share nearer to 5%"
        in ts.choose_threshold(y, scores.round(), share=0.05).summary()["summary"]
    )
    assert ts.choose_threshold([0, 1, 1], [0.1, 0.5, 0.9], counts=[90, 8, 2], share=0.1).value == 0.5
    with pytest.raises(ts.InputError, match="between 0 and 1"):
        ts.choose_threshold(y, scores, share=5)


class Lucky(Witness):
    """All are equally good, and each errs in its own way."""

    def __init__(self, seed=0):
        self.seed = seed

    def predict_proba(self, X):
        noise = np.sin(1e4 * (1 + self.seed) * X["noise"].to_numpy())
        return expit(np.outer(X["debt"] + 4 * noise, [1, -1]))


@pytest.mark.parametrize("options", [{}, {"nested": False}], ids=["nested", "not nested"])
def test_the_held_out_rows_have_no_say_in_the_settings(options):
    folds, chosen = list(KFold(5).split(X[:200])), []
    for y in (Y[:200], pd.concat([Y[:160], Y[160:200].map({"bad": "good", "good": "bad"})])):
        found = ts.search(Lucky(), {"seed": list(range(30))}, X[:200], y, pos_label="bad", cv=folds, **options)
        chosen.append((found.best_params["seed"], found.finalize(share=0.3).estimator.seed))
    assert chosen[0][1] == chosen[1][1] and chosen[0][0] != chosen[1][0]


def test_a_step_that_works_in_place_changes_neither_the_threshold_nor_the_table():
    table, model = X.to_numpy() * 10 + 50, make_pipeline(StandardScaler(copy=False), LogisticRegression())
    study, before = ts.cross_validate(model, table, Y, pos_label="bad"), table.copy()
    assert (study.finalize(share=0.3).predict(table) == "bad").mean() == approx(0.3, abs=0.06)
    assert study.finalize().threshold == 0.5 and np.array_equal(table, before)


def test_later_changes_to_the_model_or_table_do_not_reach_it():
    table, model = X.copy(), LogisticRegression()
    study = ts.cross_validate(model, table, Y, pos_label="bad")
    model.set_params(C=1e-6)
    assert study.finalize().estimator.C == 1
    table["age"] *= 2
    with pytest.raises(ts.InputError, match="changed in place"):
        study.finalize()
    assert ts.cross_validate("linear", X.to_numpy().tolist(), Y).finalize().promise.profile.rows == 2000


def test_a_class_that_the_held_out_rows_lack_cannot_be_calibrated():
    rng = np.random.default_rng(0)
    y = np.array([3, 3, *rng.integers(0, 3, 198)])
    study = ts.cross_validate(
        "linear", rng.normal(size=(200, 2)) + y[:, None], y, cv=[(np.arange(150), np.arange(150, 200))]
    )
    with pytest.raises(ts.InputError, match="none of class 3"):
        study.finalize("linear", calibrate=True)


def test_na_beside_real_gaps_is_a_level():
    region = np.random.default_rng(0).choice(["NA", "EU", None], 300).tolist()
    table = pl.DataFrame({"region": region, "x": np.arange(300) % 7, "y": [5.5 * (one == "NA") for one in region]})
    assert ts.cross_validate("linear", table, "y", cv=3)["rmse"].value < 0.2


def test_the_promise_allows_for_a_shrunk_model_growing_bolder_on_all_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24_000, 1))
    y = rng.random(len(X)) < expit(3 * X[:, 0] - 1)
    study = ts.cross_validate(LogisticRegression(C=0.0005), X[:4000], y[:4000])
    model = study.finalize()
    loss = metrics.log_loss(y[4000:], model.predict_proba(X[4000:]))
    assert model.expected["log_loss"].low < loss < study["log_loss"].low
