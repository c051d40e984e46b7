"""The paths that only many rows reach."""

import subprocess
import sys

import numpy as np
import pytest
from pytest import approx
from samples import binary, blurred
from sklearn import metrics as sk

import truescore as ts
from truescore.engine.sorting import sort_scores


@pytest.mark.parametrize(("share", "digits"), [(0.6, 12), (0.6, 2), (0.001, 4)])
def test_threaded_ranks_are_exact(share, digits):
    y, p = binary(1_200_000, share=share)
    p = p.round(digits)
    assert ts.metrics.roc_auc(y, p) == approx(sk.roc_auc_score(y, p), abs=1e-12)
    assert ts.metrics.average_precision(y, p) == approx(sk.average_precision_score(y, p), abs=1e-12)


def test_any_thread_count_gives_the_same_numbers(monkeypatch):
    y, p = binary(600_000, share=0.5)
    documents = []
    for threads in (1, 3):
        monkeypatch.setenv("NUMBA_NUM_THREADS", str(threads))
        documents.append(
            ts.evaluate(y, y_score={"a": p, "b": blurred(p, 0.5)}, by={"part": np.arange(len(y)) % 5}).to_dict()
        )
    assert documents[0] == documents[1]


@pytest.mark.parametrize("share", [0.3, 0.01])
def test_blocks_and_bins_keep_the_width_of_delong(share):
    y, p = binary(200_000, share=share)
    ours, delong = (
        ts.evaluate(y, y_score=p, metrics="roc_auc", intervals=kind)["roc_auc"] for kind in ("robust", "classic")
    )
    assert (ours.low, ours.high) == approx((delong.low, delong.high), abs=0.1 * (delong.high - delong.low))


def test_many_counted_rows_act_as_repeated_rows():
    y, p = binary(8000)
    counts = np.where(y == (p > 0.5), 1, 9) + 5000 * (np.arange(8000) == 0)
    counted, repeated = (
        ts.evaluate(y, y_score=p, counts=counts),
        ts.evaluate(y.repeat(counts), y_score=p.repeat(counts)),
    )
    for name in ("accuracy", "roc_auc", "log_loss"):
        ours, theirs = counted[name], repeated[name]
        assert (ours.low, ours.high) == approx((theirs.low, theirs.high), abs=0.15 * (theirs.high - theirs.low))


def test_evaluating_imports_no_library_that_is_slow_to_load(tmp_path):
    ts.evaluate([0, 1], y_score=[0.2, 0.9])  # The kernels are compiled by now.
    (tmp_path / "p.csv").write_text("y_true,y_score\n1,0.9\n0,0.2\n")
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "truescore", "evaluate", tmp_path / "p.csv"],
        capture_output=True,
        text=True,
    )
    assert "ROC AUC" in ran.stdout
    assert "polars" in ran.stderr
    assert not any(name in ran.stderr for name in ("sklearn", "matplotlib", "scipy.stats", "pandas", "numba", "f2py2e"))
    rarer = ("tasks.survival", "tasks.multilabel", "tasks.items", "weak_spots.search", "scan.planner")
    assert not any(name in ran.stderr for name in rarer)


@pytest.mark.parametrize("spread", ["even", "tied", "every other row", "one heavy row"])
@pytest.mark.parametrize("rows", [70_000, 70_001])
def test_the_median_of_many_rows_is_that_of_all_of_them(spread, rows):
    rng = np.random.default_rng(0)
    errors, counts = rng.random(rows), rng.integers(1, 4, rows)
    errors = {"tied": errors.round(1), "every other row": errors + np.arange(rows) % 2}.get(spread, errors)
    counts[1] = 100_000 if spread == "one heavy row" else 1
    for weights, expected in ((None, errors), (counts, errors.repeat(counts))):
        assert ts.metrics.median_absolute_error(errors, errors * 0, sample_weight=weights) == np.median(expected)


def test_many_classes_get_the_intervals_that_few_would(monkeypatch):
    rng = np.random.default_rng(0)
    truth, other = rng.integers(0, 240, (2, 3000))
    said, names = np.where(rng.random(3000) < 0.7, truth, other), ["f1_macro", "accuracy", "mcc"]

    def bounds():
        found = ts.evaluate(truth, said, task="multiclass", metrics=names)
        return np.array([[found[name].value, found[name].low, found[name].high] for name in names])

    monkeypatch.setattr("truescore.summaries.counts._CLASSES_A_TABLE", 100)
    banded = bounds()
    monkeypatch.setattr("truescore.summaries.counts._CLASSES_A_TABLE", 1000)
    monkeypatch.setattr("truescore.summaries.counts._MOST_CLASSES_AT_ONCE", 1000)
    assert banded == pytest.approx(bounds(), abs=0.002)
    assert banded[1, 0] == np.mean(truth == said)


def test_the_shortcuts_for_slices_change_no_flag(monkeypatch):
    rng = np.random.default_rng(0)
    part = rng.integers(0, 30, 6000)
    truth = rng.integers(0, 2, 6000)
    said = np.where(rng.random(6000) < np.where(part < 8, 0.15 + part * 0.04, 0.15), 1 - truth, truth)

    def flagged():
        found = ts.evaluate(truth, said, metrics="accuracy", by=part.astype(str)).slices
        return set(found.filter("flagged")["slice"])

    quick = flagged()
    monkeypatch.setattr("truescore.analysis.slices._SLIGHT_SHARE", 0)
    monkeypatch.setattr("truescore.analysis.slices._TAIL_ALLOWANCE", np.inf)
    assert quick == flagged() and {"5", "6", "7"} <= quick <= set("1234567")


@pytest.mark.parametrize("order", [slice(None), slice(700, 200, -1), slice(None, None, 99), [5, 700, 300]])
def test_the_counts_at_every_threshold_are_those_of_the_rows_at_or_above_it(order):
    rng = np.random.default_rng(0)
    is_positive = rng.random(400) < 0.3
    scores = rng.normal(size=400).round(1)
    ranked = sort_scores(is_positive, scores)
    assert np.array_equal(ranked.distinct(), np.unique(scores))
    thresholds = np.sort([-np.inf, *scores, *(scores + 0.01), np.inf])[order]
    counts = ranked.counts_at(thresholds)
    is_called = scores >= thresholds[:, None]
    assert np.array_equal(counts.tp, (is_called & is_positive).sum(axis=1))
    assert np.array_equal(counts.fp, (is_called & ~is_positive).sum(axis=1))
