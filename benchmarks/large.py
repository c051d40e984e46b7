"""Tables that are read in chunks: python benchmarks/large.py [duckdb] [slices] [others] [billion].

With no name it runs all four. They take a few minutes each, and the last writes 9 GB to a temporary folder.
"""

import copy
import json
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from scipy.special import expit
from timing import binary_rows, duration, header, in_process, ranged, row, within

import truescore as ts
from truescore.scan import executor

PART_ROWS = 2_000_000
RUNS = 2
# Each distinct score, with the negatives up to it. A tie counts half.
EXACT_AUC = """
with scores as (select y_score, sum(y_true::int) as ups, count(*) - sum(y_true::int) as downs
    from '{parts}' group by y_score),
ranked as (select ups, downs, sum(downs) over (order by y_score rows unbounded preceding) as through from scores)
select sum(ups * (through - downs / 2)) / (sum(ups) * sum(downs)) from ranked
"""
WORKERS, ESTIMATED_ROWS, BYTES_A_SECOND = 100, 10**11, 1.25e9


ONE_MODEL = ("--truth", "y_true", "--score", "y_score")


def scored(part: int, prevalence: float, labels: type) -> pl.DataFrame:
    """One part's labels and float32 probabilities."""
    rng = np.random.default_rng(part)
    truth = rng.random(PART_ROWS) < prevalence
    logits = 1.5 * rng.normal(size=PART_ROWS) + 2.25 * truth - 1.125 + np.log(prevalence / (1 - prevalence))
    return pl.DataFrame({"y_true": truth.astype(labels), "y_score": expit(logits).astype(np.float32)})


def wide(part: int, is_text: bool) -> pl.DataFrame:
    """One part with a second model, half a million users, twelve segments, a time and a regression."""
    rng = np.random.default_rng([part, 1])
    frame = scored(part, 0.1 if is_text else 0.3, np.int8)
    price = rng.lognormal(size=PART_ROWS)
    frame = frame.with_columns(
        second=frame["y_score"] ** rng.lognormal(0, 0.3, PART_ROWS).astype(np.float32),
        user=rng.integers(0, 500_000, PART_ROWS),
        segment=rng.integers(0, 12, PART_ROWS),
        moment=part * PART_ROWS + np.arange(PART_ROWS),
        price=price,
        estimate=price + rng.normal(size=PART_ROWS),
    )
    named = (pl.format(f"{name}-{{}}", name).alias(name) for name in ("user", "segment") if is_text)
    return frame.with_columns(named)


def write(folder: Path, parts: range, make: Callable[[int], pl.DataFrame], with_pyarrow: bool = False) -> Path:
    """Write the parts with the defaults of polars or pyarrow."""
    folder.mkdir(exist_ok=True)
    for part in parts:
        path = folder / f"part-{part}.parquet"
        pq.write_table(make(part).to_arrow(), path) if with_pyarrow else make(part).write_parquet(path)
    return folder


def timed(*arguments: str) -> tuple[str, float, int]:
    start = time.perf_counter()
    output, peak = in_process(*arguments)
    return output, time.perf_counter() - start, peak


def command(name: str, path: Path, *flags: str) -> tuple[str, float, int]:
    return timed("-m", "truescore", name, str(path), *flags, "--json")


def memory_row(work: str, peaks: list[int], peer: str = "", most: float | None = None) -> None:
    ours = f"{min(peaks) / 1e9:.2f} to {max(peaks) / 1e9:.2f} GB"
    row(work, ours, peer, "", f"under {most:g} GB" if most else "", max(peaks) < (most or np.inf) * 1e9)


def estimate(folder: Path, seconds_a_row: float) -> None:
    """From what one worker's task returns in the heaviest pass, and how long two of those take to merge."""
    seen, merge = [], executor.merged

    def measured(total: object, more: object) -> object:
        size, start = len(pickle.dumps(more)), time.perf_counter()
        total = merge(copy.deepcopy(total), more)
        seen.append((size, time.perf_counter() - start))
        return total

    executor.merged = measured
    ts.evaluate("y_true", y_score="y_score", data=folder)
    size = max(size for size, _ in seen)
    took = float(np.median([seconds for own, seconds in seen if own > size / 2]))
    row("What a task of 8 million rows returns", f"{size / 1e6:.0f} MB, merged in {duration(took)}", "", "")
    tasks, step = ESTIMATED_ROWS / 2**23, took + size / BYTES_A_SECOND
    shared, in_turn = (ESTIMATED_ROWS * seconds_a_row + tasks * step) / WORKERS, tasks / 16 * step
    print(
        f"\nAn estimate, not measured: {ESTIMATED_ROWS / 1e9:.0f} billion rows on {WORKERS} such machines take "
        f"{shared:.0f} s of shared work, and at most {in_turn:.0f} s of merges in turn."
    )


def beside_duckdb(scratch: Path) -> None:
    pairs, errors, peaks, peer_peaks = [], [], [], []
    for prevalence, labels, with_pyarrow in [(0.3, np.int64, False), (0.02, bool, True), (0.5, np.int8, True)]:
        folder = write(
            scratch / "parts", range(50), partial(scored, prevalence=prevalence, labels=labels), with_pyarrow
        )
        code = f"import duckdb; duckdb.sql(\"set memory_limit='6GB'; set temp_directory='{scratch}/spill'\")\n"
        code += "duckdb.sql('set enable_progress_bar=false')\n"
        code += f"print(duckdb.sql({EXACT_AUC.format(parts=folder / '*.parquet')!r}).fetchall()[0][0])"
        exact, peer, peer_peak = timed("-c", code)
        peer_peaks.append(peer_peak)
        for _ in range(RUNS):
            output, ours, peak = command("evaluate", folder)
            pairs.append([ours, peer])
            errors.append(abs(json.loads(output)["metrics"][0]["value"] - float(exact)))
            peaks.append(peak)
    work = "The whole binary evaluation, 100 million rows in 50 Parquet parts, float32 scores"
    ranged(work, pairs, "DuckDB, ROC AUC alone,", at_least=4)
    row("The error in its ROC AUC", f"up to {max(errors):.0e}", "", "", "at most 1e-6", max(errors) <= 1e-6)
    memory_row("Its peak memory", peaks, f"DuckDB up to {max(peer_peaks) / 1e9:.1f} GB", 1)


def slices(scratch: Path) -> None:
    for is_text in (False, True):
        folder = write(scratch / "parts", range(15), partial(wide, is_text=is_text), with_pyarrow=is_text)
        flags = *ONE_MODEL, "--score", "second", "--group", "user", "--by", "segment"
        runs = [(command("evaluate", folder, *flags), command("evaluate", folder, *ONE_MODEL)) for _ in range(RUNS)]
        work = f"30 million rows with two models, groups and twelve slices, as {'text' if is_text else 'integers'}"
        ranged(work, [[ours[1], plain[1]] for ours, plain in runs], "a plain evaluation", at_most=6)
        memory_row("Its peak memory", [ours[2] for ours, _ in runs])


def others(scratch: Path) -> None:
    folder = write(scratch / "parts", range(15), partial(wide, is_text=False))
    text = scratch / "table.csv"
    pl.scan_parquet(folder).select("y_true", "y_score").head(15_000_000).sink_csv(text)
    requests = {
        "A regression, 30 million rows": ("evaluate", folder, "--truth", "price", "--pred", "estimate"),
        "A certified threshold, 30 million rows": ("threshold", folder, *ONE_MODEL, "--require", "precision>=0.9"),
        "A binary task with `time`, 30 million rows": ("evaluate", folder, *ONE_MODEL, "--time", "moment"),
        "A table in CSV, 15 million rows": ("evaluate", text),
    }
    for work, request in requests.items():
        _, seconds, peaks = zip(*(command(*request) for _ in range(RUNS)), strict=True)
        row(work, f"{duration(min(seconds))} to {duration(max(seconds))}", "", f"{max(peaks) / 1e9:.2f} GB")


def billion(scratch: Path) -> None:
    def with_float64(part: int) -> pl.DataFrame:
        truth, scores = binary_rows(PART_ROWS, part)
        return pl.DataFrame({"y_true": truth.astype(np.int8), "y_score": scores})

    folder = write(scratch / "parts", range(50), with_float64, with_pyarrow=True)
    _, ours, peak = command("evaluate", folder)
    _, longer, larger = command("evaluate", write(folder, range(50, 500), with_float64, with_pyarrow=True))
    within("The whole binary evaluation, 1 billion rows, float64 scores", longer, ours, "100 million rows", 12)
    sizes = f"{larger / 1e9:.2f} GB", f"{peak / 1e9:.2f} GB", f"{larger / peak:.2f}×"
    row("Its peak memory", *sizes, "at most 1.2×", larger / peak <= 1.2)
    estimate(folder / "part-1[0-3]?.parquet", longer / 1e9)


PARTS = {"duckdb": beside_duckdb, "slices": slices, "others": others, "billion": billion}

if __name__ == "__main__":
    header()
    with tempfile.TemporaryDirectory() as scratch:
        # The kernels are compiled here.
        command("evaluate", write(Path(scratch, "first"), range(6), partial(scored, prevalence=0.3, labels=bool)))
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch))
