"""A calibrated or thresholded final model is the average of its fold models, and uses all the rows."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import truescore as ts

COSTS = {"fp": 1, "fn": 5}
SHRUNK = LogisticRegression(C=1e-4)
TREE = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["debt", "age", "noise"])
    return X, 1.5 * X["debt"] - X["age"] + rng.logistic(size=rows) > 1


X, Y = loans(2000, 0)
NEW, TRUTH = loans(30_000, 1)


class Witness(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.trained_on_ = np.unique(y), X.index
        return self

    def predict_proba(self, X):
        return expit(np.outer(X["debt"], [-1, 1]))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def cost_of(flagged):
    return np.mean(COSTS["fp"] * (flagged & ~TRUTH) + COSTS["fn"] * (~flagged & TRUTH))


def assert_promised(final, **true_values):
    for name, value in true_values.items():
        assert final.expected[name].low <= value <= final.expected[name].high, name


@pytest.mark.parametrize(
    "splitting",
    [{}, {"time": np.arange(300)}, {"groups": np.arange(300) // 10}, {"cv": 10}, {"cv": LeaveOneOut()}],
    ids=["repeated", "time", "groups", "ten folds", "leave-one-out"],
)
def test_five_fits_together_use_every_row_and_keep_groups_whole(splitting):
    final = ts.cross_validate(Witness(), X[:300], Y[:300], **splitting).finalize(calibrate=True)
    trained = [member.trained_on_ for member in final.estimators]
    assert len(trained) == 5 and np.bincount(np.concatenate(trained), minlength=300).min() == 4
    assert "use all 300 rows" in repr(final)
    if "groups" in splitting:
        assert all(set(np.bincount(rows // 10)) == {0, 10} for rows in trained)


def test_its_scores_are_the_mean_of_its_members_and_survive_saving():
    final = ts.cross_validate(TREE, X, Y).finalize(threshold=0.3)
    mean = np.mean([member.predict_proba(NEW) for member in final.estimators], axis=0)
    final.save("model.pkl")
    with open("model.pkl", "rb") as file:
        loaded = pickle.load(file)
    assert loaded.predict_proba(NEW) == approx(mean) and loaded.threshold == 0.3
    assert np.array_equal(loaded.predict(NEW), loaded.predict_proba(NEW)[:, 1] >= 0.3)


@pytest.mark.parametrize("model", [TREE, SHRUNK, RidgeClassifier()], ids=["tree", "shrunk", "margins"])
def test_the_average_is_calibrated_and_keeps_its_promise(model):
    final = ts.cross_validate(model, X, Y).finalize(calibrate=True, costs=COSTS)
    stated = final.predict_proba(NEW)[:, 1]
    slope = LogisticRegression(C=1e9).fit(logit(stated)[:, None], TRUTH).coef_.item()
    assert slope == approx(1, abs=0.12) and final.threshold == approx(1 / 6, abs=0.002)
    assert_promised(
        final,
        roc_auc=metrics.roc_auc_score(TRUTH, stated),
        log_loss=metrics.log_loss(TRUTH, stated),
        cost=cost_of(final.predict(NEW)),
    )


@pytest.mark.parametrize("model", [TREE, SHRUNK, RidgeClassifier()], ids=["tree", "shrunk", "margins"])
def test_costs_alone_make_the_calibrated_decisions_from_the_models_own_scores(model):
    study = ts.cross_validate(model, X, Y)
    plain, calibrated = (study.finalize(calibrate=calibrate, costs=COSTS) for calibrate in (False, True))
    assert plain.calibrator is None and hasattr(plain, "predict_proba") == hasattr(model, "predict_proba")
    assert np.mean(plain.predict(NEW) == calibrated.predict(NEW)) > 0.985


@pytest.mark.parametrize("wishes", [{"maximize": "f1"}, {"threshold": 0.33}])
@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(random_state=0), LogisticRegression(C=3e-4)], ids=["tree", "shrunk"]
)
def test_a_threshold_flags_what_was_promised(model, wishes):
    final = ts.cross_validate(model, X, Y).finalize(**wishes)
    flagged = final.predict(NEW)
    assert_promised(
        final,
        selection_rate=flagged.mean(),
        recall=metrics.recall_score(TRUTH, flagged),
        f1=metrics.f1_score(TRUTH, flagged),
    )


def test_the_promise_is_far_narrower_than_that_of_held_out_rows():
    study = ts.cross_validate(LogisticRegression(), X, Y)
    averaged, held_out = (study.finalize(calibrate=True, **goal).expected["log_loss"] for goal in ({}, {"share": 0.1}))
    assert averaged.high - averaged.low < 2 / 3 * (held_out.high - held_out.low)


class Lucky(Witness):
    """All guess, and each in its own way."""

    def __init__(self, seed=0):
        self.seed = seed

    def predict_proba(self, X):
        return expit(np.outer(np.sin(1e4 * (1 + self.seed) * X["noise"].to_numpy()), [-1, 1]))


@pytest.mark.parametrize("nested", [True, False])
def test_a_lucky_winner_is_not_promised_its_luck(nested):
    search = ts.search(Lucky(), {"seed": list(range(150))}, X[:300], Y[:300], nested=nested)
    promised = search.finalize(calibrate=True).expected["roc_auc"]
    assert search.tuning_score > 0.57 and promised.value == approx(search.expected.value, abs=0.01)
    assert promised.low < 0.5


def test_a_class_that_one_fold_holds_alone_keeps_its_column(rng):
    y = np.array([1, 1, *rng.choice([0, 2, 3], 198)])
    table = rng.normal(size=(200, 2)) + y[:, None]
    final = ts.cross_validate(LogisticRegression(), table, y, cv=KFold(5)).finalize(calibrate=True)
    assert sorted(len(member.classes_) for member in final.estimators) == [3, 4, 4, 4, 4]
    probabilities = final.predict_proba(table)
    assert probabilities.shape == (200, 4) and probabilities.mean(axis=0) == approx(np.bincount(y) / 200, abs=0.03)


def test_a_kernel_and_a_single_split_hold_rows_out():
    kernel = X[:200].to_numpy() @ X[:200].to_numpy().T
    for study in (
        ts.cross_validate(SVC(kernel="precomputed"), kernel, Y[:200], cv=5),
        ts.cross_validate(LogisticRegression(), X[:200], Y[:200], cv=ts.Scheme(test_size=0.2)),
    ):
        final = study.finalize(threshold=0.4)
        assert len(final.estimators) == 1 and final.threshold == 0.4 and "measured on 40 others" in repr(final)


@pytest.mark.parametrize(
    ("wishes", "words"),
    [
        ({"threshold": 20}, "Write 20% as 0.2"),
        ({"threshold": "high"}, "must be a number"),
        ({"threshold": 0.2, "maximize": "f1"}, "no goal can choose it"),
    ],
)
def test_a_threshold_that_cannot_be_meant_is_refused(wishes, words):
    with pytest.raises(ts.InputError, match=words):
        ts.cross_validate(LogisticRegression(), X[:200], Y[:200], cv=3).finalize(**wishes)


def test_the_command_saves_what_python_makes_and_reads_a_raw_file_with_every_member(cli):
    table = X[:400].round(3).assign(late=Y[:400] * 1, day=[f"{day % 28 + 1}.03.2024" for day in range(400)])
    table.to_csv("loans.csv", sep=";", decimal=",", index=False)
    line = "search loans.csv --target late --model linear --grid C=1 --calibrate --threshold 0.25 --save-model m.pkl"
    assert "The threshold is 0.25, as you asked." in " ".join(cli(*line.split()).out.split())
    assert cli("predict", "m.pkl", "loans.csv", "--output", "scored.parquet").status == 0
    made = ts.search("linear", {"C": [1]}, table, "late").finalize(calibrate=True, threshold=0.25)
    scored = pl.read_parquet("scored.parquet")
    assert scored["probability"].to_numpy() == approx(made.predict_proba(table)[:, 1])
    assert scored["prediction"].to_list() == made.predict(table).tolist()


@pytest.mark.parametrize(("rule", "status"), [("precision>=0.6", 1), ("recall>=0.85", 0), ("recall>=0.8 by old", 0)])
def test_a_rule_on_labels_is_judged_at_the_threshold_of_the_model_that_is_saved(cli, rule, status):
    X.assign(late=Y * 1, old=X["noise"] > 0).to_csv("loans.csv", index=False)
    line = ["search", "loans.csv", "--target=late", "--model=linear", "--grid=C=1", "--by=old", "--require", rule]
    assert cli(*line).status == 1 - status
    assert cli(*line, "--threshold=0.1").status == status


def test_rates_at_the_threshold_have_room_for_where_it_falls_and_the_cost_needs_none():
    study = ts.cross_validate(Witness(), X, Y, costs=COSTS, metrics=["roc_auc", "cost", "precision"])
    final = study.finalize(costs=COSTS)
    usual = ts.evaluate(Y, final.predict(X), costs=COSTS)
    widths = [
        (final.expected[name].high - final.expected[name].low) / (usual[name].high - usual[name].low)
        for name in ("cost", "precision")
    ]
    # The normal quantiles of 99.5% and 95% are 2.81 and 1.96.
    assert widths[1] / widths[0] == approx(2.81 / 1.96, rel=0.12)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()], ids=["probabilities", "margins"])
def test_costs_make_the_same_decisions_where_the_positive_class_sorts_first(model):
    first, last = (
        ts.cross_validate(model, X[:600], np.where(Y[:600], name, "kept"), pos_label=name, cv=KFold(5))
        .finalize(costs=COSTS)
        .predict(NEW)
        == name
        for name in ("gone", "lost")
    )
    assert np.mean(first == last) > 0.995


def test_the_calibration_follows_the_weights():
    weights = np.where(X["noise"] > 1, 0, np.where(Y, 4, 1))
    final = ts.cross_validate(LogisticRegression(), X, Y, sample_weight=weights, cv=3).finalize(calibrate=True)
    stated, actual = (np.average(of, weights=np.where(TRUTH, 4, 1)) for of in (final.predict_proba(NEW)[:, 1], TRUTH))
    assert stated == approx(actual, abs=0.03)


class Hindsight(Witness):
    """It guesses on rows that are later than all of its training rows."""

    def predict_proba(self, X):
        return expit(np.outer(np.where(X.index < self.trained_on_.max(), X["debt"], X["noise"]), [-1, 1]))


def test_with_times_the_promise_comes_from_models_of_the_past():
    final = ts.cross_validate(Hindsight(), X, Y, time=np.arange(len(X))).finalize(threshold=0.5)
    assert final.expected["roc_auc"].value == approx(0.5, abs=0.05)


def test_folds_with_uneven_classes_do_not_spoil_the_promise_of_a_shrunk_model():
    final = ts.cross_validate(SHRUNK, X[:400], Y[:400], cv=KFold(5)).finalize(calibrate=True)
    assert_promised(final, roc_auc=metrics.roc_auc_score(TRUTH, final.predict_proba(NEW)[:, 1]))


def test_every_member_of_a_users_model_reads_a_raw_file(cli):
    Path("mine.py").write_text("from sklearn.linear_model import LogisticRegression\nmodel = LogisticRegression()\n")
    table = X[:200].assign(debt=[f"${debt + 5:.2f}" for debt in X["debt"][:200]], late=Y[:200] * 1)
    table.to_csv("loans.csv", index=False)
    line = "search loans.csv --target late --model mine.py:model --grid C=1 --folds 3 --calibrate --save-model m.pkl"
    assert cli(*line.split()).status == 0
    final = pickle.loads(Path("m.pkl").read_bytes())
    raw = table.drop(columns="late")
    assert len(final.estimators) == 3
    assert all(metrics.roc_auc_score(Y[:200], member.predict_proba(raw)[:, 1]) > 0.75 for member in final.estimators)
