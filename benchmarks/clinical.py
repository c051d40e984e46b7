"""CPU time of the clinical metrics with their intervals and curves: python benchmarks/clinical.py"""

import tempfile
import time

import polars as pl
from timing import binary_rows, duration, header, row

import truescore as ts

METRICS = ("roc_auc", "clinical")
# This is more than truescore holds in memory.
CHUNKED_ROWS = 12_000_000


def timed(work, **arguments):
    for metric in METRICS:
        start = time.process_time()
        ts.evaluate(**arguments, metrics=metric)
        row(f"`{metric}`, {work}", duration(time.process_time() - start), "", "")


if __name__ == "__main__":
    header()
    truth, risks = binary_rows(1_000_000)
    ts.evaluate(truth[:5000], y_score=risks[:5000], metrics="clinical")
    timed("1 million rows", y_true=truth, y_score=risks)
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/risks.parquet"
        pl.DataFrame(dict(zip("yp", binary_rows(CHUNKED_ROWS), strict=True))).write_parquet(path)
        timed(f"{CHUNKED_ROWS:,} rows of Parquet", y_true="y", y_score="p", data=path)
