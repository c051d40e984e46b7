"""Counting the truth in the schema scan spares a pass, and gives the very result that the pass would."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from samples import large_table

import truescore as ts
from truescore.io.source import ReadOptions
from truescore.scan import schema_inference, schema_scan
from truescore.scan.table import Batch
from truescore.scan.truth_counts import TruthCounts

TABLE = large_table().select("y", "p")
ROW = pl.int_range(pl.len())
RARE = TABLE.with_columns(y=pl.col("y") * (ROW % 4 == 0))
CASES = {
    "as it is": (TABLE, 1),
    "a rare class": (RARE, 1),
    "text": (RARE.with_columns(pl.col("y").replace_strict({0: "no", 1: "yes"})), 1),
    "a class that comes in a burst": (TABLE.with_columns(y=ROW.is_between(1, 3000)), 0),
}


@pytest.mark.parametrize("case", CASES)
def test_the_result_is_that_of_a_pass(case, in_chunks, monkeypatch):
    table, spared = CASES[case]
    table.write_parquet("table.parquet", row_group_size=2000)
    arguments = {"y_true": "y", "y_score": "p", "metrics": "roc_auc", "data": "table.parquet"}
    found = ts.evaluate(**arguments)
    passes = len(in_chunks)
    monkeypatch.setattr(schema_inference, "_recall_first_pass", lambda *_: None)
    assert found.to_dict() == ts.evaluate(**arguments).to_dict()
    assert len(in_chunks) == 2 * passes + spared


def test_labels_that_change_after_the_schema_scan_are_refused(in_chunks, monkeypatch):
    TABLE.write_parquet("table.parquet", row_group_size=2000)
    recall = schema_inference._recall_first_pass

    def rewrite_and_recall(*arguments):
        TABLE.with_columns(y=np.arange(len(TABLE)) % 2).write_parquet("table.parquet", row_group_size=2000)
        return recall(*arguments)

    monkeypatch.setattr(schema_inference, "_recall_first_pass", rewrite_and_recall)
    with pytest.raises(ts.InputError, match="gave other rows"):
        ts.evaluate("y", y_score="p", metrics="accuracy", data="table.parquet")


def test_a_truth_of_lists_is_refused_as_in_memory(in_chunks):
    TABLE.with_columns(pl.concat_list("y")).write_parquet("table.parquet", row_group_size=2000)
    with pytest.raises(ts.InputError, match="holds lists"):
        ts.evaluate("y", y_score="p", data="table.parquet")


def test_sampled_rows_do_not_keep_the_text_of_their_batch():
    rows = 100_000
    start = pa.total_allocated_bytes()
    ids = pl.Series(pa.array([f"a rather long name, number {row}" for row in range(rows)], pa.large_string()))
    batch = Batch({"y": pl.Series("y", np.arange(rows) % 999 == 0), "id": ids}, np.arange(rows), "table", str)
    assert pa.total_allocated_bytes() - start > 30 * rows
    sampled = schema_scan._sample_batch(0.001, ReadOptions(), batch, {})
    counts = TruthCounts.of(batch, sampled.telling[0]["y"], 10**9, 0.00001)
    del ids, batch
    assert counts.drawn and pa.total_allocated_bytes() - start < rows


def test_fewer_rows_are_drawn_where_they_are_wide():
    scores = pl.Series(np.zeros((5000, 1000), np.float32))
    batch = Batch({"y": pl.Series("y", np.ones(5000, int)), "p": scores}, np.arange(5000), "table", str)
    counts = TruthCounts.of(batch, batch.columns["y"], 10**7, 1e-6)
    assert counts.chances[1] * 10**7 * 4000 == pytest.approx(32 << 20, rel=0.05)
