"""Every feature that fits no model, at its usual size and ten times that: python benchmarks/features.py [NAME ...]

The figures are CPU times with the printed result. The table shows time that grows faster than the input, and any form
of input that is much slower than another. "Text" means that ids, names and slices are text, and not numbers.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from timing import duration

import truescore as ts

MODELS = 10
LABELS = 20
KEYS = ("id", "group", "slice", "model", "item", "run", "series", "query", "document")


def table(rows: int) -> pl.DataFrame:
    """One table with the columns of every feature. Its keys are numbers."""
    rng = np.random.default_rng(0)
    signal, noise, other = rng.normal(size=(3, rows))
    row = np.arange(rows)
    lifetime, follow_up = rng.exponential(3, rows) / np.exp(signal), rng.uniform(0, 5, rows)
    passed = (noise < signal) * 1.0
    columns = {
        "id": rng.permutation(rows),
        "group": rng.integers(0, rows // 7, rows),
        "slice": rng.integers(0, 8, rows),
        "date": np.datetime64("2024-01-01") + row * 360 // rows,
        "x": signal,
        "z": other,
        "y": (rng.random(rows) < expit(signal)) * 1,
        "p": expit(signal),
        "score": signal,
        "price": np.exp(signal + noise / 2),
        "guess": np.exp(signal),
        "rival": np.exp(signal + other / 5),
        "series": row % 50,
        "step": row // 50,
        "model": row % MODELS,
        "item": row // MODELS,
        "run": row // MODELS % 5,
        "passed": passed,
        "human": np.where(rng.random(rows)[row // MODELS] < 0.2, np.where(other > 1.3, 1 - passed, passed), np.nan),
        "query": row // 100,
        "document": rng.permutation(rows),
        "grade": rng.poisson(np.exp(signal - 1)).clip(max=3),
        "days": np.minimum(lifetime, follow_up),
        "event": (lifetime <= follow_up) * 1,
    }
    columns |= {f"risk_{horizon}": -np.expm1(-horizon / 3 * np.exp(signal)) for horizon in (1, 2)}
    return pl.DataFrame(columns, nan_to_null=True)


def with_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.format(f"{key}-{{}}", key).alias(key) for key in KEYS)


def matrices(data, classes: bool) -> ts.Evaluation:
    """Evaluate several labels or targets, from frames of the same library as `data`."""
    rng = np.random.default_rng(0)
    scores = expit(rng.standard_normal((len(data), LABELS), np.float32) - 2).astype(float)
    noise = rng.random(scores.shape)
    both = (noise < scores) * 1 if classes else scores + noise, scores
    truth, scores = (type(data)({f"target {at}": column for at, column in enumerate(each.T)}) for each in both)
    return ts.evaluate(truth, **{"y_score" if classes else "y_pred": scores})


def forecast(data) -> ts.Evaluation:
    quantiles = {level: data["guess"] * factor for level, factor in ((0.1, 0.53), (0.5, 1), (0.9, 1.9))}
    return ts.evaluate("price", quantiles=quantiles, series="series", time="step", baseline=data["rival"], data=data)


def retrieval(data) -> ts.Evaluation:
    return ts.evaluate_retrieval(data[["query", "document", "grade"]][::3], data[["query", "document", "score"]])


def survival(data) -> ts.Evaluation:
    return ts.evaluate_survival("days", "event", "x", "risk_", data=data)


@cache
def final_model() -> ts.FinalModel:
    return ts.cross_validate(LogisticRegression(), table(2000)[["x", "z", "y"]], "y").finalize(threshold=0.5)


def binary(data, **options) -> ts.Evaluation:
    return ts.evaluate("y", y_score="p", data=data, **options)


def regression(data, **options) -> ts.Evaluation:
    return ts.evaluate("price", {"new": "guess", "old": "rival"}, data=data, **options)


def items(data, score: str = "passed", **options) -> ts.Evaluation:
    return ts.evaluate_items(score, data=data, **{"model": "model", "item": "item"} | options)


# Each feature's usual number of rows, and its call.
FEATURES: dict[str, tuple[int, Callable]] = {
    "regression": (2000, regression),
    "regression by slices": (20_000, partial(regression, by="slice", groups="group")),
    "regression in time": (20_000, partial(regression, time="date", row_id="id")),
    "forecasts": (10_000, forecast),
    "multilabel": (5000, partial(matrices, classes=True)),
    "multioutput": (5000, partial(matrices, classes=False)),
    "items": (50_000, partial(items, by="run")),
    "graded items": (50_000, partial(items, score="p", metrics="mean")),
    "judges": (20_000, partial(items, human="human")),
    "ranks": (20_000, partial(items, score="p", metrics="mean_rank")),
    "runs": (50_000, partial(items, item="step", run="run")),
    "retrieval": (100_000, retrieval),
    "survival": (5000, survival),
    "clinical": (10_000, partial(binary, metrics="clinical")),
    "monitor": (20_000, lambda data: ts.monitor(final_model(), data[["x", "z", "y", "date"]], time="date")),
    "plan": (10_000, lambda data: binary(data, groups="group").plan(width=0.002)),
    "explore": (10_000, partial(binary, explore=["x", "z", "slice", "series"])),
    "JSON": (20_000, lambda data: len(regression(data, by="slice", row_id="id").to_dict())),
    "page": (20_000, lambda data: len(regression(data, by="slice", row_id="id").to_html())),
}
WRITERS = {"csv": pl.DataFrame.write_csv, "parquet": pl.DataFrame.write_parquet, "xlsx": pl.DataFrame.write_excel}


def cpu_seconds(call: Callable, data: object, rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        str(call(data))
        times.append(time.process_time() - start)
    return min(times)


def report(name: str, rows: int, call: Callable, forms: Callable[[pl.DataFrame], list]) -> None:
    usual = [cpu_seconds(call, data, 2) for data in forms(table(rows))]
    tenfold = [cpu_seconds(call, data, 1) for data in forms(table(10 * rows))]
    cells = (f"{duration(small)}, {duration(large)}" for small, large in zip(usual, tenfold, strict=True))
    print(f"| {name} | {rows:,} | {' | '.join(cells)} | {max(np.divide(tenfold, usual)):.1f}× |", flush=True)


def frames(frame: pl.DataFrame) -> list:
    return [frame, with_text(frame), frame.to_pandas(), with_text(frame).to_pandas()]


def files(folder: str, suffix: str, frame: pl.DataFrame) -> list[Path]:
    paths = [Path(folder, f"{name}.{suffix}") for name in ("numbers", "text")]
    for path, written in zip(paths, (frame, with_text(frame)), strict=True):
        WRITERS[suffix](written[["y", "p", "group", "id", "date"]], path)
    return paths


if __name__ == "__main__":
    print("| Feature | Rows | polars | polars, text | pandas | pandas, text | Growth |\n|---|" + "--:|" * 6)
    for name, (rows, call) in FEATURES.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            report(name, rows, call, frames)
    print("\n| File | Rows | Numbers | Text | Growth |\n|---|" + "--:|" * 4)
    for suffix in WRITERS:
        if suffix in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                call = partial(binary, groups="group", row_id="id")
                report(suffix, 3000 if suffix == "xlsx" else 50_000, call, partial(files, folder, suffix))
