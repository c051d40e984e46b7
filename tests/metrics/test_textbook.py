"""The standard worked examples of metrics."""

import numpy as np
import pytest
from pytest import approx
from samples import binary, codes, from_counts
from sklearn import datasets
from sklearn import metrics as sk
from sklearn.linear_model import LinearRegression, SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import truescore as ts

PIXELS, DIGIT = datasets.load_digits(return_X_y=True)


def fitted(model, X, y, seed):
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
    return model.fit(X_train, y_train), X_test, y_test


def values(ev, *names):
    return [ev[name].value for name in names]


def test_diabetes():
    model, X, y = fitted(LinearRegression(), *datasets.load_diabetes(return_X_y=True), 42)
    expected = [
        0.484905888948,
        2848.31065085,
        53.3695667103,
        0.418009896060,
        41.5485068599,
        0.373109704337,
        0.152714059791,
    ]
    assert values(ts.evaluate(y, model.predict(X)), "r2", "mse", "rmse", "rmsle", "mae", "mape", "smape") == approx(
        expected, rel=1e-9
    )
    assert ts.evaluate(np.log(y), np.log(model.predict(X)), log_target="log")["mae"].value == approx(41.5485068599)


def test_digit_five_counts():
    y, p = from_counts([[391, 0], [6, 53]])
    ev = ts.evaluate(y, p)
    assert values(ev, "accuracy", "precision", "recall", "f1", "specificity") == approx(
        [0.986666666667, 1, 0.898305084746, 0.946428571429, 1]
    )
    assert ev.to_dict()["errors"] == [
        {"model": "model", "type_1": {"count": 0, "rate": 0}, "type_2": {"count": 6, "rate": approx(6 / 59)}}
    ]
    constant = ts.evaluate(y, np.zeros_like(y), np.zeros(len(y)))
    assert values(constant, "accuracy", "precision", "roc_auc") == approx([0.868888888889, np.nan, 0.5], nan_ok=True)
    assert ev["baseline", "accuracy"].value == approx(0.868888888889)


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_confusion_matrix(normalize):
    y, p = from_counts([[1217, 7], [8, 115]])
    for options in ({}, {"labels": [1, 0]}, {"labels": [0, 1], "sample_weight": np.arange(len(y)) % 7}):
        assert ts.metrics.confusion_matrix(y, p, normalize=normalize, **options) == approx(
            sk.confusion_matrix(y, p, normalize=normalize, **options)
        )


def test_accuracy_prefers_the_hospital_that_misses_its_patients():
    a, b = (ts.evaluate([1, 1, 0, 0], [1, 0, 1, 0], counts=counts) for counts in ([9, 1, 30, 60], [1, 9, 20, 70]))
    assert values(a, "accuracy", "recall") + values(b, "accuracy", "recall") == approx([0.69, 0.9, 0.71, 0.1])


def test_thresholds_on_a_tree():
    model, X, y = fitted(DecisionTreeClassifier(max_depth=3, random_state=42), PIXELS, DIGIT == 5, 42)
    for threshold, precision in ((0.5, 0.981132075472), (0.9, 0.981132075472), (0.1, 0.881355932203)):
        ev = ts.evaluate(y, y_score=model.predict_proba(X), threshold=threshold)
        assert values(ev, "roc_auc", "precision", "recall") == approx([0.947960466427, precision, 0.881355932203])


def test_thresholds_beyond_every_margin():
    model, X, y = fitted(SGDClassifier(random_state=42), PIXELS, DIGIT == 5, 42)
    margins = model.decision_function(X)
    assert values(ts.evaluate(y, y_score=margins, threshold=margins.min() - 1), "precision", "recall") == approx(
        [0.131111111111, 1]
    )
    assert (
        ts.evaluate(y, y_score=margins, threshold=margins.max() + 1)["precision"].reason
        == "no row was predicted positive"
    )


@pytest.mark.parametrize(("gamma", "auc"), [(1, 0.5), (0.1, 0.9582), (0.01, 0.9995)])
def test_roc_auc_tells_apart_what_accuracy_cannot(gamma, auc):
    model, X, y = fitted(SVC(gamma=gamma), PIXELS, DIGIT == 9, 0)
    assert values(ts.evaluate(y, model.predict(X), model.decision_function(X)), "accuracy", "roc_auc") == approx(
        [0.8956, auc], abs=5e-5
    )


def test_ten_digits():
    model, X, y = fitted(DecisionTreeClassifier(max_depth=5, random_state=42), PIXELS, DIGIT, 42)
    ev = ts.evaluate(y, model.predict(X), model.predict_proba(X))
    assert values(ev, "f1_micro", "f1_macro", "f1_weighted", "log_loss") == approx(
        [0.668888888889, 0.662004742988, 0.661639861976, 2.16473961914]
    )
    assert "clipped-probabilities" in codes(ev)
    assert ts.metrics.classification_report(y, model.predict(X))["f1"].to_list() == approx(
        sk.f1_score(y, model.predict(X), average=None)
    )


def test_softmax_is_stable():
    for logits in ([1, 1, 2], [1001, 1001, 1002]):
        assert ts.softmax(logits) == approx([0.2119, 0.2119, 0.5761], abs=5e-5)


def test_curves_equal_scikit_learns():
    y, p = binary()
    p, weights = p.round(2), np.arange(len(y)) % 3 + 1
    for ours, theirs in (
        (
            ts.metrics.roc_curve(y, p, sample_weight=weights),
            sk.roc_curve(y, p, sample_weight=weights, drop_intermediate=False),
        ),
        (ts.metrics.precision_recall_curve(y, p), sk.precision_recall_curve(y, p)),
    ):
        assert np.concatenate(ours) == approx(np.concatenate(theirs))
