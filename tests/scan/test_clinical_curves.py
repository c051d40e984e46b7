"""A table that is read in chunks gives the calibration and decision curves that it gives in memory."""

import numpy as np
import polars as pl
from pytest import approx
from scipy.special import expit

import truescore as ts


def test_chunks_give_the_same_curves_in_a_few_passes(in_chunks):
    rng = np.random.default_rng(0)
    odds = rng.normal(-2.5, 1.2, 12_000)
    risks = {"old": expit(odds + rng.normal(size=12_000)), "new": expit(odds)}
    table = pl.DataFrame({"y": (rng.random(12_000) < expit(odds)).astype(int), **risks})
    table.write_parquet("cohort.parquet")
    whole = ts.evaluate(table["y"], y_score=risks, metrics="clinical")
    chunked = ts.evaluate("y", y_score={"old": "old", "new": "new"}, metrics="clinical", data="cohort.parquet")
    passes = len(in_chunks)
    ours, theirs = (result.to_dict()["clinical"][0] for result in (chunked, whole))
    assert 0 < passes == len(in_chunks) < 20
    assert ours["thresholds"] == theirs["thresholds"]
    assert ours["models"][1]["risks"]["shares"] == approx(theirs["models"][1]["risks"]["shares"])
    assert ours["models"][1]["curve"]["observed"] == approx(theirs["models"][1]["curve"]["observed"], abs=2e-3)
    for column in ("net_benefit", "gain", "difference"):
        assert chunked.decision_curve("new")[column].to_list() == approx(whole.decision_curve("new")[column].to_list())
