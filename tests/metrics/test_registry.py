"""One contract for every metric: scikit-learn's value, and invariance to what should not matter."""

import warnings
from functools import partial
from inspect import signature

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import truescore as ts
from truescore.formulas.registry import METRICS, find_metric


def from_matrix(formula, average):
    def reference(y, p, sample_weight):
        tn, fp, fn, tp = sk.multilabel_confusion_matrix(y, p, sample_weight=sample_weight).reshape(-1, 4).T
        each = formula(tp, fp, fn, tn)
        averages = {"binary": each[-1], "macro": each.mean(), "weighted": np.average(each, weights=tp + fn)}
        return averages.get(average, formula(tp.sum(), fp.sum(), fn.sum(), tn.sum()))

    return reference


def calibration_error(y, p, sample_weight):
    stated, hit = (p, y) if p.ndim == 1 else (p.max(axis=1), p.argmax(axis=1) == y)
    bins = np.minimum((stated * 10).astype(int), 9)
    return sum(abs(np.sum((sample_weight * (hit - stated))[bins == b])) for b in range(10)) / sample_weight.sum()


def by_repeating(function):
    return lambda y, p, sample_weight: function(*(np.repeat(v, sample_weight.astype(int), axis=0) for v in (y, p)))


REFERENCES = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "mcc": sk.matthews_corrcoef,
    "selection_rate": lambda y, p, sample_weight: np.average(p == 1, weights=sample_weight),
    "cohen_kappa": sk.cohen_kappa_score,
    "kappa_linear": partial(sk.cohen_kappa_score, weights="linear"),
    "kappa_quadratic": partial(sk.cohen_kappa_score, weights="quadratic"),
    "oe_ratio": lambda y, p, sample_weight: (y @ sample_weight) / (p @ sample_weight),
    "roc_auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
    "average_precision_macro": sk.average_precision_score,
    "average_precision_weighted": partial(sk.average_precision_score, average="weighted"),
    "roc_auc_ovr": partial(sk.roc_auc_score, multi_class="ovr"),
    "roc_auc_ovr_weighted": partial(sk.roc_auc_score, multi_class="ovr", average="weighted"),
    "roc_auc_ovo": by_repeating(partial(sk.roc_auc_score, multi_class="ovo")),
    "roc_auc_ovo_weighted": by_repeating(partial(sk.roc_auc_score, multi_class="ovo", average="weighted")),
    "top_2_accuracy": sk.top_k_accuracy_score,
    "log_loss": sk.log_loss,
    "brier_score": sk.brier_score_loss,
    "calibration_error": calibration_error,
    "r2": sk.r2_score,
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "mae": sk.mean_absolute_error,
    "median_absolute_error": sk.median_absolute_error,
    "mape": sk.mean_absolute_percentage_error,
    "msle": sk.mean_squared_log_error,
    "rmsle": sk.root_mean_squared_log_error,
    "smape": lambda y, p, sample_weight: np.average(abs(y - p) / (abs(y) + abs(p)), weights=sample_weight),
}
for how in ("binary", "macro", "micro", "weighted"):
    suffix = "" if how == "binary" else f"_{how}"
    for stem, function in (
        ("precision", sk.precision_score),
        ("recall", sk.recall_score),
        ("f1", sk.f1_score),
        ("f2", partial(sk.fbeta_score, beta=2)),
    ):
        REFERENCES[stem + suffix] = partial(function, average=how)
    REFERENCES[f"specificity{suffix}"] = from_matrix(lambda tp, fp, fn, tn: tn / (tn + fp), how)
    REFERENCES[f"npv{suffix}"] = from_matrix(lambda tp, fp, fn, tn: tn / (tn + fn), how)
    REFERENCES[f"fpr{suffix}"] = from_matrix(lambda tp, fp, fn, tn: fp / (tn + fp), how)
    REFERENCES[f"fnr{suffix}"] = from_matrix(lambda tp, fp, fn, tn: fn / (tp + fn), how)


def make(name, seed, rows):
    metric, rng = METRICS[name], np.random.default_rng(seed)
    weights = rng.integers(1, 5, rows).astype(float)
    if metric.reads == "values":
        return rng.uniform(0.5, 9, rows).round(1), rng.uniform(0.5, 9, rows).round(1), weights
    several = name.startswith(("roc_auc_", "average_precision_", "top_"))
    classes = 2 if metric.without_positive else int(rng.choice([3, 4, 14] if several else [2, 3, 14]))
    y = np.concatenate([np.arange(classes), rng.integers(0, classes, rows - classes)])
    if metric.reads == "labels":
        return y, np.where(rng.random(rows) < 0.5, y, rng.permutation(y)), weights
    # Few distinct values, so that ties abound.
    raw = rng.integers(1, 5, (rows, classes)) + 2.0 * (y[:, None] == np.arange(classes))
    scores = raw / raw.sum(axis=1, keepdims=True)
    return y, scores[:, 1] if classes == 2 else scores, weights


every_metric = pytest.mark.parametrize("name", REFERENCES)
samples = given(seed=st.integers(0, 10**6), rows=st.integers(16, 60))


def test_every_metric_has_a_reference():
    on_demand = ("f0", "f3", "top_1", "top_3", "top_5", "net_benefit_")
    # test_clinical.py compares these with R.
    fitted = {"calibration_slope", "calibration_intercept", "ici"}
    assert {n for n, m in METRICS.items() if not n.startswith(on_demand) and m.is_built_in} == {*REFERENCES, *fitted}


# Older versions have no multiclass Brier score, and another weighted median.
NEWER = {"brier_score": [pytest.mark.needs_pinned_scikit_learn]}
NEWER["median_absolute_error"] = NEWER["brier_score"]


@pytest.mark.parametrize("name", [pytest.param(name, marks=NEWER.get(name, [])) for name in REFERENCES])
@samples
def test_equals_scikit_learn(name, seed, rows):
    y, p, weights = make(name, seed, rows)
    for given_weights in (None, weights):
        value = getattr(ts.metrics, name)(y, p, sample_weight=given_weights)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            assert value == pytest.approx(
                REFERENCES[name](y, p, sample_weight=np.ones(rows) if given_weights is None else weights), abs=1e-10
            )


@every_metric
@samples
def test_ignores_row_order_label_type_and_weight_scale(name, seed, rows):
    y, p, weights = make(name, seed, rows)
    function, order = getattr(ts.metrics, name), np.random.default_rng(seed).permutation(rows)
    expected = pytest.approx(function(y, p, sample_weight=weights), abs=1e-10)
    assert function(y[order], p[order], sample_weight=weights[order] * 1e-7) == expected
    if METRICS[name].reads != "values":
        words = np.array([f"class {at:02}" for at in range(14)])
        positive = {"pos_label": words[1]} if y.max() == 1 and "pos_label" in signature(function).parameters else {}
        if METRICS[name].needs_order:
            positive = {"labels": np.unique(words[np.append(y, p)])}
        assert (
            function(words[y].tolist(), words[p] if p.dtype.kind == "i" else p, sample_weight=weights, **positive)
            == expected
        )


@every_metric
def test_counts_equal_repeated_rows(name):
    y, p, counts = make(name, 1, 300)
    argument, repeats = "y_pred" if METRICS[name].reads in ("labels", "values") else "y_score", counts.astype(int)
    counted = ts.evaluate(y, **{argument: p}, counts=counts, metrics=name)[name]
    repeated = ts.evaluate(y.repeat(repeats), **{argument: p.repeat(repeats, axis=0)}, metrics=name)[name]
    assert counted.value == pytest.approx(repeated.value, abs=1e-12)
    assert (counted.low, counted.high) == pytest.approx(
        (repeated.low, repeated.high), abs=0.25 * (repeated.high - repeated.low)
    )


@pytest.mark.parametrize(
    ("given_name", "name"),
    [
        ("neg_mean_squared_error", "mse"),
        ("matthews_corrcoef", "mcc"),
        ("Sensitivity", "recall"),
        ("tnr", "specificity"),
        ("ppv_macro", "precision_macro"),
        ("neg_brier_score", "brier_score"),
        ("f0.5", "f0.5"),
        ("top_k_accuracy", "top_2_accuracy"),
        ("neg_log_loss", "log_loss"),
        ("neg_median_absolute_error", "median_absolute_error"),
        ("r2_score", "r2"),
    ],
)
def test_other_names(given_name, name):
    assert find_metric(given_name).name == name


def test_own_metric_gets_an_interval_and_a_verdict():
    def hit_rate(y_true, y_pred, sample_weight):
        return np.average(y_true == y_pred, weights=sample_weight)

    y = np.array(["a", "b"] * 100)
    guesses = {
        "old": np.where(np.arange(200) % 5 < 2, y[::-1], y),
        "new": np.where(np.arange(200) % 10 == 0, y[::-1], y),
    }
    ev = ts.evaluate(y, guesses, metrics=[ts.metrics.custom(hit_rate, needs="labels", best="higher"), "accuracy"])
    assert ev["new", "hit_rate"].value == 0.9
    assert ev["new", "hit_rate"].low == pytest.approx(ev["new", "accuracy"].low, abs=0.01)
    assert ev.compare("old", "new")["hit_rate"].verdict == "better"
