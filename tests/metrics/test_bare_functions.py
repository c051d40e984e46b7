"""The functions of `ts.metrics` take what `evaluate` takes, and give its value and scikit-learn's."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from sklearn import metrics as sk

import truescore as ts
from truescore.formulas.registry import METRICS

RNG = np.random.default_rng(0)
ROWS = 90
WEIGHTS = RNG.uniform(0.5, 3, ROWS)
CLASSES = RNG.integers(0, 3, ROWS)
ODDS = np.exp(RNG.normal(size=(ROWS, 3)) + 2 * np.eye(3)[CLASSES])
PROBABILITIES = ODDS / ODDS.sum(axis=1, keepdims=True)
ONE_HOT = np.eye(3, dtype=int)
# Every row has some labels and lacks others, since scikit-learn treats the other rows differently.
TAGS = RNG.permuted(np.column_stack([np.ones(ROWS), np.zeros(ROWS), RNG.random((ROWS, 2)) < 0.3]), axis=1).astype(int)
# Rounded, so that there are ties.
TAG_SCORES = (1 / (1 + np.exp(1 - 2 * TAGS - RNG.normal(size=TAGS.shape)))).round(1)
TAGGED = (TAG_SCORES >= 0.5).astype(int)
NUMBERS = RNG.uniform(1, 9, ROWS)

AVERAGES = ("macro", "micro", "weighted", "samples")
REFERENCES = {
    "precision": partial(sk.precision_score, zero_division=0),
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "f2": partial(sk.fbeta_score, beta=2),
    "roc_auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
}
SHARED = [METRICS[name] for name in ts.metrics.__all__ if name in METRICS]
OF_CLASSES = [metric for metric in SHARED if metric.reads != "values"]
WITHOUT_POSITIVE = [metric.name for metric in OF_CLASSES if not metric.without_positive]
# For each task: the truth, the predictions, the scores, and the metrics that suit it.
TASKS = {
    "binary": (CLASSES == 1, PROBABILITIES[:, 1] > 0.5, PROBABILITIES[:, 1], [metric.name for metric in OF_CLASSES]),
    "multiclass": (CLASSES, ODDS.argmax(axis=1), PROBABILITIES, WITHOUT_POSITIVE),
    "one-hot": (ONE_HOT[CLASSES], ONE_HOT[ODDS.argmax(axis=1)], PROBABILITIES, WITHOUT_POSITIVE),
    "multilabel": (
        TAGS,
        TAGGED,
        TAG_SCORES,
        ["subset_accuracy", "hamming_loss", *(f"{name}_{average}" for name in REFERENCES for average in AVERAGES)],
    ),
    "regression": (NUMBERS, NUMBERS + RNG.random(ROWS), None, [m.name for m in SHARED if m.reads == "values"]),
}
CONTAINERS = {
    "array": np.asarray,
    "list": np.ndarray.tolist,
    "sparse": sparse.csr_matrix,
    "pandas": partial(pd.DataFrame, columns=list("abcd")),
    "polars": partial(pl.DataFrame, schema=list("abcd")),
}


def reads_scores(name):
    return name.startswith(("roc_auc", "average_precision", "top_", "log_loss", "brier", "calibration", "oe_", "ici"))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("task", TASKS)
def test_each_function_gives_the_value_of_evaluate(task, weights):
    truth, predicted, scores, names = TASKS[task]
    evaluation = ts.evaluate(truth, predicted, scores, sample_weight=weights, metrics=names)
    for name in names:
        value = getattr(ts.metrics, name)(truth, scores if reads_scores(name) else predicted, sample_weight=weights)
        assert value == approx(evaluation[name].value, abs=1e-12), name


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("name", REFERENCES)
def test_every_average_of_a_label_matrix_is_scikit_learns(name, container):
    output = TAG_SCORES if reads_scores(name) else TAGGED
    for average in (*AVERAGES, None):
        for weights in (None, WEIGHTS):
            options = {"average": average, "sample_weight": weights}
            value = getattr(ts.metrics, name)(container(TAGS), container(output), **options)
            assert value == approx(REFERENCES[name](TAGS, output, **options), abs=1e-12), average


@pytest.mark.parametrize("name", REFERENCES)
def test_every_average_of_a_one_hot_truth_is_scikit_learns(name):
    truth, predicted, scores, _ = TASKS["one-hot"]
    output = scores if reads_scores(name) else predicted
    for average in (*AVERAGES, None):
        expected = REFERENCES[name](truth, output, average=average)
        assert getattr(ts.metrics, name)(truth, output, average=average) == approx(expected), average


def test_metrics_of_whole_label_sets_are_scikit_learns():
    assert ts.metrics.hamming_loss(TAGS, TAGGED) == approx(sk.hamming_loss(TAGS, TAGGED))
    assert ts.metrics.subset_accuracy(TAGS, TAGGED) == approx(sk.accuracy_score(TAGS, TAGGED))
    report = ts.metrics.classification_report(TAGS, TAGGED, sample_weight=WEIGHTS)
    expected = sk.precision_recall_fscore_support(TAGS, TAGGED, sample_weight=WEIGHTS)
    assert approx(np.array(expected)) == report["precision", "recall", "f1", "support"].to_numpy().T


@pytest.mark.parametrize("average", [*AVERAGES[:3], None])
def test_labels_choose_the_columns_of_a_matrix(average):
    frame = CONTAINERS["pandas"]
    for positions, names in (([3, 1], ["d", "b"]), ([2], ["c"])):
        expected = approx(sk.f1_score(TAGS, TAGGED, average=average, labels=positions))
        assert ts.metrics.f1(TAGS, TAGGED, average=average, labels=positions) == expected
        assert ts.metrics.f1(frame(TAGS), frame(TAGGED)[list("dcba")], average=average, labels=names) == expected
    for labels in ([0, 4], [1, 1], []):
        with pytest.raises(ts.InputError, match="Name each once"):
            ts.metrics.f1(TAGS, TAGGED, average=average, labels=labels)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_no_average_gives_a_value_for_each_column_of_scores(name):
    function = getattr(ts.metrics, name)
    expected = REFERENCES[name](ONE_HOT[CLASSES], PROBABILITIES, average=None, sample_weight=WEIGHTS)
    assert function(CLASSES, PROBABILITIES, average=None, sample_weight=WEIGHTS) == approx(expected)
    assert function(CLASSES == 1, PROBABILITIES[:, 1], average=None, sample_weight=WEIGHTS) == approx(expected[1])
    two_columns = np.column_stack([1 - PROBABILITIES[:, 1], PROBABILITIES[:, 1]])
    words = np.where(CLASSES == 1, "dog", "cat")
    assert function(words, two_columns, average=None, sample_weight=WEIGHTS)[1] == approx(expected[1])


def test_a_label_that_no_row_has_is_undefined_in_its_place():
    truth = TAGS * [1, 0, 1, 1]
    assert np.isnan(ts.metrics.roc_auc(truth, TAG_SCORES, average=None)).tolist() == [False, True, False, False]
    assert np.isnan(ts.metrics.recall(truth, TAGGED, average=None)).tolist() == [False, True, False, False]


def test_rows_that_cannot_be_ranked_are_left_out_of_the_average_over_samples():
    truth = np.vstack([TAGS, [0, 0, 0, 0], [1, 1, 1, 1]])
    scores = np.vstack([TAG_SCORES, TAG_SCORES[:2]])
    assert ts.metrics.roc_auc_samples(truth, scores) == approx(sk.roc_auc_score(TAGS, TAG_SCORES, average="samples"))


@pytest.mark.parametrize("name", ["f1", "roc_auc"])
def test_a_label_matrix_needs_an_average(name):
    with pytest.raises(ts.InputError, match=r"a column for each label\. Set `average` to"):
        getattr(ts.metrics, name)(TAGS, TAGGED)


def test_an_average_over_samples_needs_a_label_matrix():
    with pytest.raises(ts.InputError, match="`y_true` must be a matrix"):
        ts.metrics.f1(CLASSES, CLASSES, average="samples")


def test_functions_pickle():
    for name in ts.metrics.__all__:
        assert pickle.loads(pickle.dumps(getattr(ts.metrics, name))) is getattr(ts.metrics, name)
    for function in (ts.metrics.f3_macro, ts.metrics.hamming_loss):
        assert pickle.loads(pickle.dumps(function))(TAGS, TAGGED) == function(TAGS, TAGGED)


def test_a_wrong_argument_names_the_function_that_was_called():
    with pytest.raises(TypeError, match=r"f1_macro\(\) got an unexpected keyword argument 'zero_division'"):
        ts.metrics.f1_macro(CLASSES, CLASSES, zero_division=0)
