"""Multilabel tasks, against scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold, cross_val_score

import truescore as ts


def tagged(seed=0, rows=120):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    P = expit(2 * X - [0, 1, 2, 3]).round(1)
    return X, (rng.random(P.shape) < P).astype(int), P


X, Y, P = tagged()


@given(st.integers(0, 1000), st.booleans())
def test_values_are_scikit_learns(seed, is_weighted):
    _, Y, P = tagged(seed, 40)
    Y[:, 3], weights = 0, np.arange(1.0, 41) if is_weighted else np.ones(40)
    found, called = ts.evaluate(Y, y_score=P, sample_weight=weights), P >= 0.5
    seen, rows, options = Y.any(axis=0), (Y | called).any(axis=1), {"sample_weight": weights}
    expected = {
        "subset_accuracy": sk.accuracy_score(Y, called, **options),
        "hamming_loss": sk.hamming_loss(Y, called, **options),
    }
    for name, function in {"f1": sk.f1_score, "precision": sk.precision_score, "recall": sk.recall_score}.items():
        for average in ("macro", "micro", "weighted"):
            labels = np.flatnonzero(seen) if average == "macro" else None
            expected[f"{name}_{average}"] = function(
                Y, called, labels=labels, average=average, zero_division=0, **options
            )
        expected[f"{name}_samples"] = function(
            Y[rows], called[rows], average="samples", zero_division=0, sample_weight=weights[rows]
        )
    for name, function in {"average_precision": sk.average_precision_score, "roc_auc": sk.roc_auc_score}.items():
        expected[f"{name}_macro"] = function(Y[:, seen], P[:, seen], **options)
        expected[f"{name}_micro"] = function(Y, P, average="micro", **options)
    assert {name: found[name].value for name in expected} == approx(expected)
    assert "No row has 3" in found.to_dict()["notes"][0]


@pytest.mark.parametrize(
    "metric", ["f1_macro", "f1_micro", "f1_samples", "subset_accuracy", "hamming_loss", "precision_micro"]
)
def test_no_constant_beats_the_baseline(metric):
    constants = {f"c{bits}": np.tile(bits >> np.arange(4) & 1, (len(Y), 1)) for bits in range(16)}
    found = ts.evaluate(Y, constants, metrics=metric, intervals=None)
    assert found["baseline", metric].value == approx(found.leaderboard()["value"][0])


def test_columns_are_matched_by_name_and_other_containers_agree():
    expected, names = ts.evaluate(Y, y_score=P)["f1_macro"], list("abcd")
    truth, scores = pd.DataFrame(Y, columns=names).add_prefix("is_"), pd.DataFrame(P, columns=names).add_suffix("_p")
    found = ts.evaluate(truth, y_score=scores.iloc[:, ::-1])
    assert (
        found["f1_macro"]
        == ts.evaluate(sparse.csr_array(Y), y_score=[np.c_[1 - p, p] for p in P.T])["f1_macro"]
        == expected
    )
    assert found.per_class().select("class", "f1").rows() == list(
        zip(truth, map(approx, sk.f1_score(Y, P >= 0.5, average=None)), strict=True)
    )
    with pytest.raises(ts.InputError, match="Use the same names in both"):
        ts.evaluate(truth, y_score=scores.set_axis(list("abcx"), axis=1))


def test_one_hot_rows_are_classes_unless_said_otherwise():
    truth, scores = np.eye(4)[P.argmax(axis=1)], np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)
    assert ts.evaluate(truth, y_score=scores)["accuracy"].value == np.mean(P.argmax(axis=1) == X.argmax(axis=1))
    assert ts.evaluate(truth, y_score=scores, task="multilabel").task == "multilabel"


def test_each_label_gets_the_threshold_of_its_own_task():
    chosen = ts.evaluate(Y, y_score=P).label_thresholds(maximize="f1")["threshold"]
    assert chosen.to_list() == [ts.choose_threshold(Y[:, at], P[:, at], maximize="f1").value for at in range(4)]
    assert ts.evaluate(Y, y_score=P, threshold=chosen)["f1_macro"].value == approx(
        sk.f1_score(Y, chosen.to_numpy() <= P, average="macro")
    )


@pytest.mark.parametrize(("truth", "labels"), [(Y * 2, Y), (Y, P), (Y, Y[:, :3]), (Y, Y[:, 0])])
def test_other_matrices_are_refused(truth, labels):
    with pytest.raises(ts.InputError, match=r"0 and 1|3 columns"):
        ts.evaluate(truth, labels)


def test_cross_validation_is_scikit_learns():
    forest = RandomForestClassifier(5, random_state=0)
    study = ts.cross_validate(forest, X, Y, cv=KFold(3))
    for ours, theirs in {"f1_micro": "f1_micro", "roc_auc_macro": "roc_auc"}.items():
        assert study[ours].value == approx(cross_val_score(forest, X, Y, cv=KFold(3), scoring=theirs).mean())


@pytest.mark.parametrize("seed", range(3))
def test_rare_labels_are_spread_over_the_folds(seed):
    rng = np.random.default_rng(seed)
    # Twenty labels of three rows each, which share thirty rows.
    truth = np.column_stack([np.isin(np.arange(120), rng.choice(30, 3, replace=False)) for _ in range(20)])
    rows = ts.cross_validate("tree", X, truth, cv=5, random_state=seed).predictions
    held = rows.group_by("fold").agg(pl.col("^y_true_.*$").sum()).drop("fold").to_numpy()
    # At random, about ten labels would have two rows in one fold.
    assert held.max() < 3 and np.count_nonzero(held == 2) <= 2
    assert set(rows["fold"].value_counts()["count"]) == {24}


@pytest.mark.parametrize("model", ["linear", "knn"])
def test_a_search_takes_the_labels_by_name_and_finds_one_that_leaks(model):
    table = pl.DataFrame(X).hstack(pl.DataFrame(Y, schema=list("abcd"))).with_columns(copy=pl.col("b") * 2)
    found = ts.search(model, None, table, list("abcd"), cv=3)
    assert [one.columns for one in found.findings if one.code == "leaky-column"] == [("copy",)]
    assert found.best_estimator.predict(table).shape == Y.shape


def test_a_file_names_its_models_by_prefix(cli):
    parts = {"true_": Y == 1, "old_": (P > 0.8) * 1, "new_": P}
    pl.DataFrame({f"{prefix}{at}": own[:, at] for prefix, own in parts.items() for at in range(4)}).write_csv(
        "t.csv", separator=";"
    )
    found = cli("evaluate", "t.csv", "--truth-prefix=true_", "--json")
    assert found.value("f1_macro", "old") == approx(sk.f1_score(Y, P > 0.8, average="macro"))
    assert found.value("roc_auc_macro", "new") == approx(sk.roc_auc_score(Y, P))
    cli("evaluate", "t.csv", "--truth-prefix=true_", "--proba=true_").refused("selects the columns of the truth")


def test_names_count_wherever_they_are_given():
    frame, cuts = pd.DataFrame(P, columns=list("abcd")), pd.Series({"d": 0.2, "c": 0.3, "b": 0.6, "a": 0.7})
    found = ts.evaluate(Y, y_score={"one": frame, "other": frame.iloc[:, ::-1]}, threshold=cuts)
    expected = sk.f1_score(Y, np.array([0.7, 0.6, 0.3, 0.2]) <= P, average="macro")
    assert found.leaderboard()["value"].to_list() == approx([expected] * 2)
    assert ts.evaluate(Y, y_score=pd.DataFrame(P).iloc[:, ::-1]) == ts.evaluate(Y, y_score=P)


def test_rare_labels_do_not_lift_the_interval_of_average_precision_off_the_truth(rng):
    truth = rng.random((30_000, 40)) < 0.02
    scores = truth + rng.normal(size=truth.shape)
    found = ts.evaluate(truth[:150], y_score=scores[:150])["average_precision_macro"]
    assert found.low < sk.average_precision_score(truth, scores) < found.value - 0.03


@pytest.mark.parametrize(
    ("sizes", "metric"),
    [([1] * 7 + [6] * 7, "roc_auc_macro"), ([1, 1, 1, 30], "roc_auc_macro"), ([1, 2, 2] * 6, "recall_macro")],
)
def test_rare_labels_do_not_part_equal_models(sizes, metric, rng):
    truth = np.zeros((80, len(sizes)), bool)
    for label, rows in enumerate(sizes):
        truth[rng.choice(80, rows, replace=False), label] = True
    verdicts = 0
    for _ in range(200):
        scores = {model: expit(rng.normal(truth) - 0.5) for model in "ab"}
        found = ts.evaluate(truth, y_score=scores, metrics=metric, task="multilabel")
        verdicts += found.compare("a", "b")[metric].verdict != "inconclusive"
    assert verdicts / 200 <= 0.075


def test_many_labels_with_one_row_can_still_show_the_better_model(rng):
    truth = np.eye(80, 40, dtype=bool)
    scores = {"a": rng.normal(0 * truth), "b": rng.normal(3 * truth)}
    found = ts.evaluate(truth, y_score=scores, metrics="roc_auc_macro", task="multilabel").compare("a", "b")
    gaps = np.subtract(*(sk.roc_auc_score(truth, scores[model], average=None) for model in "ba"))
    difference = found["roc_auc_macro"]
    assert difference.low > 0
    assert difference.high - difference.low == pytest.approx(2 * 1.99 * np.linalg.norm(gaps) / 40, rel=0.05)
