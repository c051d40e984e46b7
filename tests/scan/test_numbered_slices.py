"""Whole numbers give the same slices and the same gate in chunks as in memory."""

import numpy as np
import polars as pl
import pytest

import truescore as ts


@pytest.mark.parametrize(
    ("name", "values", "slices", "result"),
    [
        ("k", 40, 40, "fails"),
        ("age", 40, 5, "holds"),
        ("store", 1500, 5, "not shown"),
        ("store", 5000, 5, "not shown"),
        ("till", 1500, 5, "not shown"),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_ids_get_a_slice_each_and_amounts_get_ranges(in_chunks, name, values, slices, result, suffix):
    rng = np.random.default_rng(0)
    number = rng.integers(1, values + 1, 20_000)
    y = rng.integers(0, 2, 20_000)
    table = pl.DataFrame({"y": y, "label": y ^ (rng.random(20_000) > np.where(number == 7, 0.5, 0.97)), name: number})
    getattr(table, f"write_{suffix}")(f"t.{suffix}")
    for data in (table, f"t.{suffix}"):
        evaluation = ts.evaluate("y", "label", by=name, metrics="accuracy", data=data)
        assert (len(evaluation.slices), evaluation.check(f"accuracy>=0.85 by {name}")[0].result) == (slices, result)
    assert in_chunks


@pytest.mark.parametrize("sites", [3, 12])
def test_sites_are_pooled_as_in_memory(in_chunks, sites):
    rng = np.random.default_rng(0)
    risks = rng.beta(2, 5, 20_000)
    site = rng.integers(0, sites, 20_000)
    table = pl.DataFrame({"y": (rng.random(20_000) < risks * (1 - site / 30)) * 1, "p": risks, "site": site})
    table.write_parquet("t.parquet")
    metrics = ["roc_auc", "calibration_slope", "oe_ratio"]
    results = [ts.evaluate("y", y_score="p", by="site", metrics=metrics, data=data) for data in (table, "t.parquet")]
    in_memory, chunked = (result.across("site").drop("model", "metric", "reason").to_numpy() for result in results)
    assert chunked == pytest.approx(in_memory, abs=1e-3)
    assert f"with {table['y'].sum():,} events" in results[1].table()
    assert in_chunks
