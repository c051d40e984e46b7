"""The clinical metrics with their intervals, in memory and on a table in chunks: python benchmarks/clinical.py"""

import tempfile
from functools import partial

import polars as pl
from timing import binary_rows, duration, header, row, seconds

import truescore as ts

METRICS = ("roc_auc", "calibration_slope", "ici", "net_benefit_10", "clinical")
# This is more than truescore holds in memory.
CHUNKED_ROWS = 12_000_000

if __name__ == "__main__":
    header()
    truth, risks = binary_rows(1_000_000)
    for metric in METRICS:
        (ours,) = seconds(partial(ts.evaluate, truth, y_score=risks, metrics=metric), rounds=3)
        row(f"`{metric}`, 1 million rows", duration(ours), "", "")
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/risks.parquet"
        pl.DataFrame(dict(zip("yp", binary_rows(CHUNKED_ROWS), strict=True))).write_parquet(path)
        for metric in METRICS:
            (ours,) = seconds(partial(ts.evaluate, "y", y_score="p", data=path, metrics=metric), rounds=1)
            row(f"`{metric}`, {CHUNKED_ROWS:,} rows of Parquet", duration(ours), "", "")
