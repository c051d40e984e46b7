"""The paths that only many rows reach."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from pytest import approx
from samples import binary, blurred
from sklearn import metrics as sk

import truescore as ts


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
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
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


def test_evaluating_imports_neither_scikit_learn_nor_matplotlib(tmp_path):
    (tmp_path / "p.csv").write_text("y_true,y_score\n1,0.9\n0,0.2\n")
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "truescore", "evaluate", tmp_path / "p.csv"],
        capture_output=True,
        text=True,
    )
    assert "ROC AUC" in ran.stdout
    assert "numba" in ran.stderr
    assert not any(name in ran.stderr for name in ("sklearn", "matplotlib", "scipy.stats", "pandas"))
