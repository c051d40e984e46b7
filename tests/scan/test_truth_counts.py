"""Counting the truth in the schema scan spares a pass, and gives the very result that the pass would."""

import numpy as np
import polars as pl
import pytest
from samples import large_table

import truescore as ts
from truescore.scan import schema_inference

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
