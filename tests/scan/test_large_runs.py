"""Training runs in tables that would be read in chunks."""

import numpy as np
import polars as pl
import pytest

import truescore as ts
from truescore.errors import NeedsAllRows
from truescore.io import limits

RNG = np.random.default_rng(0)
LONG = pl.DataFrame(
    {"y": np.tile(RNG.integers(0, 2, 2500), 2), "a": RNG.random(5000), "b": RNG.random(5000)}
).with_columns(seed=pl.int_range(5000) // 2500)
OPTIONS = {"metrics": "log_loss", "intervals": None}
WITH_RUNS = [{"y_score": "a", "run": "seed"}, {"y_score": ts.Runs(["a", "b"]), "run": False}]


@pytest.fixture(params=["file", "lazy"])
def large(request, in_chunks, tmp_path):
    LONG.write_parquet(tmp_path / "t.parquet")
    return tmp_path / "t.parquet" if request.param == "file" else pl.scan_parquet(tmp_path / "t.parquet")


def test_a_table_that_fits_is_loaded(large):
    for runs in WITH_RUNS:
        in_memory = ts.evaluate("y", data=LONG, **runs, **OPTIONS)
        assert ts.evaluate("y", data=large, **runs, **OPTIONS)["log_loss"].value == in_memory["log_loss"].value
    with pytest.raises(ts.InputError, match='`run="seed"`'):
        ts.evaluate("y", y_score="a", data=large, **OPTIONS)


def test_a_table_that_does_not_fit_is_refused_or_noted(large, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 4000)
    for runs in WITH_RUNS:
        with pytest.raises(NeedsAllRows):
            ts.evaluate("y", data=large, **runs, **OPTIONS)
    notes = ts.evaluate("y", y_score="a", data=large, **OPTIONS).notes
    assert any(note.startswith('Column "seed" was ignored, and all rows were pooled.') for note in notes)
