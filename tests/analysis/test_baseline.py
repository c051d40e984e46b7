"""No constant beats the baseline, and saved predictions give the same one."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier, DummyRegressor

import truescore as ts


@pytest.mark.parametrize(
    "name", ["specificity_weighted", "npv_weighted", "npv_macro", "f1_weighted", "precision_macro"]
)
def test_the_best_class_is_not_always_the_commonest(name):
    truth = np.repeat([0, 1, 2], [60, 30, 10])
    best = max(getattr(ts.metrics, name)(truth, np.full(100, label)) for label in range(3))
    assert ts.evaluate(truth, truth, metrics=name)["baseline", name].value == approx(best)


def test_the_median_is_not_the_best_constant_for_the_median_error(rng):
    truth = rng.lognormal(size=301)
    best = min(sk.median_absolute_error(truth, np.full(301, constant)) for constant in np.linspace(0, 2, 2001))
    found = ts.evaluate(truth, truth, task="regression")["baseline", "median_absolute_error"].value
    assert best - 1e-3 <= found <= best < 0.9 * sk.median_absolute_error(truth, np.full(301, np.median(truth)))


def test_a_custom_metric_gets_its_own_best_constant(rng, y, p, three):
    def baseline(function, needs, truth, **predictions):
        metric = ts.metrics.custom(function, needs=needs, best="lower", name="mine")
        return ts.evaluate(truth, **predictions, metrics=[metric], intervals=None)["baseline", metric].value

    def overshoot(y_true, y_pred, sample_weight):
        return np.average((y_true + 1 - y_pred) ** 2, weights=sample_weight)

    def cost(y_true, y_pred, sample_weight):
        return np.average(np.where(y_true == 2, 10, 1) * (y_true != y_pred), weights=sample_weight)

    def costly_misses(y_true, stated, sample_weight):
        of_truth = stated[np.arange(300), y_true] if stated.ndim == 2 else np.abs(1 - y_true - stated)
        return -np.average(np.where(y_true == 1, 4, 1) * np.log(of_truth), weights=sample_weight)

    def entropy(truth):
        weighted = np.bincount(truth) * np.where(np.arange(truth.max() + 1) == 1, 4, 1) / 300
        return -weighted @ np.log(weighted / weighted.sum())

    assert baseline(overshoot, "values", p, y_pred=p) == approx(p.var())
    assert baseline(cost, "labels", three[0], y_pred=three[0]) == approx(np.mean(three[0] != 2))
    assert baseline(costly_misses, "probabilities", y, y_score=p) == approx(entropy(y))
    assert baseline(costly_misses, "probabilities", three[0], y_score=three[1]) == approx(entropy(three[0]), rel=1e-4)


@pytest.mark.parametrize("cv", [ms.LeaveOneOut(), ms.KFold(4)], ids=["one left out", "sorted folds"])
def test_tilted_training_parts_do_not_weaken_the_baseline(rng, cv):
    numbers, classes, X = np.sort(rng.normal(size=40)), np.arange(40) // 20, np.zeros((40, 1))
    study = ts.cross_validate(DummyRegressor(strategy="constant", constant=numbers.mean()), X, numbers, cv=cv)
    assert study["baseline", "mse"].value == approx(numbers.var())
    study = ts.cross_validate(DummyClassifier(), X, classes, cv=cv)
    assert (study["baseline", "accuracy"].value, study["baseline", "log_loss"].value) == approx((0.5, np.log(2)))
    assert np.trace(study.confusion_matrix("baseline")) == 20


def test_under_random_folds_the_baseline_is_fitted_like_a_model(X, p):
    folds = ms.KFold(5, shuffle=True, random_state=0)
    right = -ms.cross_val_score(DummyRegressor(), X, p, cv=folds, scoring="neg_mean_squared_error").mean()
    assert ts.cross_validate("linear", X, p, cv=folds)["baseline", "mse"].value == approx(right, rel=1e-12)


@pytest.mark.parametrize("cv", ["time", "holdout", "shuffle-split", "train-validation-test", "repeated-kfold"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_saved_predictions_give_the_same_baseline(command, rng, X, task, cv):
    drifting = np.linspace(0, 1, 300) + rng.random(300) * 2
    target = drifting if task == "regression" else np.array(["a", "b", "c"])[drifting.astype(int)]
    metrics = ["rmse", "mae", "mape", "smape", "msle", "median_absolute_error"] if task == "regression" else None
    scheme = ts.Scheme("kfold", repeats=2) if cv == "repeated-kfold" else cv
    options = {"cv": scheme, "sample_weight": np.arange(300) % 3, "metrics": metrics}
    study = ts.cross_validate("linear", X, target == "a" if task == "binary" else target, **options)
    study.save_predictions("p.csv")
    again = command("evaluate p.csv " + " ".join(f"--metric {name}" for name in metrics or ()))
    stored = study.frame().filter(model="baseline")
    assert [again.value(name, "baseline") for name in stored["metric"]] == approx(stored["value"].to_list(), rel=1e-9)
