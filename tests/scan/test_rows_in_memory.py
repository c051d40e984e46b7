"""Rows that stay in memory between passes spare passes and reading, and change no result."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from pytest import approx
from samples import large_table

import truescore as ts
from truescore.data.output import Output
from truescore.io import columnar
from truescore.scan import files, parsed_batches, planner, row_sets
from truescore.scan.chunks import Chunk
from truescore.scan.columns import HashedIds
from truescore.scan.packed_rows import packed, totals_of

TABLE = large_table()
SLICED = {"y_true": "y", "y_score": "p", "groups": "shop", "by": "region", "metrics": ["roc_auc", "log_loss"]}


@pytest.fixture
def reads(monkeypatch):
    """The position of each piece of a file that has been read."""
    starts = []
    batches = files.FilePiece.batches
    monkeypatch.setattr(
        files.FilePiece, "batches", lambda self, names: starts.append(self.start) or batches(self, names)
    )
    return starts


def numbers(result):
    return result.slices.select("value", "low", "high").to_numpy()


@pytest.mark.parametrize("pass_bytes", [planner.PASS_BYTES, 1], ids=["all at once", "one at a time"])
def test_held_slices_give_what_passes_give(pass_bytes, in_chunks, monkeypatch):
    TABLE.write_parquet("table.parquet", row_group_size=2000)
    monkeypatch.setattr(row_sets, "IN_MEMORY_BYTES", 0)
    with monkeypatch.context() as patch:
        patch.setattr(planner, "PASS_BYTES", pass_bytes)
        patch.setattr(planner, "HELD_ONCE", 5 if pass_bytes > 1 else 0.01)
        held = ts.evaluate(**SLICED, data="table.parquet")
    passes = len(in_chunks)
    monkeypatch.setattr(row_sets, "MOST_HELD_BYTES", 0)
    summed = ts.evaluate(**SLICED, data="table.parquet")
    assert numbers(held) == approx(numbers(summed), rel=1e-12)
    assert held.slices["flagged"].equals(summed.slices["flagged"])
    assert pass_bytes == 1 or passes < len(in_chunks) - passes


def test_packing_loses_nothing():
    scores = [np.array([0.5, 0.25]), np.array([0.1, 1e300])]
    places = [np.array([127, 128]), np.array([2**31, 2**40])]
    parts = [
        packed(Chunk(None, np.array([-129, 1], np.int32), {"m": Output({"scores": score})}, positions=place))[0]
        for score, place in zip(scores, places, strict=True)
    ]
    (found,) = totals_of(parts, [lambda chunk: [chunk.truth, chunk.models["m"]["scores"], chunk.places]])
    assert [array.tolist() for array in found] == [[-129, 1] * 2, [0.5, 0.25, 0.1, 1e300], [127, 128, 2**31, 2**40]]
    assert [array.dtype for array in found] == [np.int32, np.float64, np.int64]
    assert parts[0].nbytes == 2 * (2 + 4 + 2)


def test_text_is_parsed_once_for_a_result_and_again_for_later_requests(in_chunks, reads, monkeypatch):
    TABLE.with_columns(weight=pl.col("weight") * (pl.int_range(pl.len()) % 7 > 0)).write_csv("table.csv")
    arguments = {"y_true": "y", "y_score": "p", "sample_weight": "weight", "metrics": "accuracy", "data": "table.csv"}
    kept = ts.evaluate(**arguments)
    # One reading is for the schema sample.
    assert reads.count(0) == 2 < len(in_chunks)
    monkeypatch.setattr(parsed_batches, "MOST_KEPT_BYTES", 0)
    assert kept == ts.evaluate(**arguments)
    reads.clear()
    assert kept["log_loss"].value > 0 and 0 in reads


def test_ids_that_differ_only_in_spaces_or_zero_decimals_are_one_group():
    spellings = ["12345", " 12345", "12345\u00a0", "12345.00", "12345.", "123450", "12345.10", "N/A", " null ", None]
    hashes, absent = HashedIds(["n/a", "null"])(pl.Series(spellings))
    assert absent.tolist() == [False] * 7 + [True] * 3
    assert len(set(hashes[:5])) == 1 and len(set(hashes[:7])) == 3


@pytest.mark.parametrize(("longest", "is_coded"), [(10, False), (1000, True)])
def test_ids_that_outgrew_their_dictionary_are_read_plainly_unless_they_could_expand(longest, is_coded, monkeypatch):
    ids = ["x" * longest, *(f"user-{number}" for number in range(200_000))]
    pq.write_table(pl.DataFrame({"id": ids}).to_arrow(), "ids.parquet")
    types = []
    plain = columnar._Columns._plain
    monkeypatch.setattr(columnar._Columns, "_plain", lambda *given: types.append(given[1].type) or plain(*given))
    (source,) = columnar.parquet_chunks(Path("ids.parquet"), range(1), ["id"], 1 << 19, "ids")
    assert source.read([0], [0])[0].to_list() == ids
    assert str(types[0]).startswith("dictionary") == is_coded
