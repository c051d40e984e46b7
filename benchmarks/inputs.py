"""Text columns, regression and the bare metrics: python benchmarks/inputs.py [groups labels regression bare]"""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn import metrics as sk
from timing import binary_rows, header, ranged, seconds

import truescore as ts

ROWS = 1_000_000
RUNS = 2


def text_forms(words: np.ndarray) -> Iterator[object]:
    """The same text in each form in which users hold it."""
    items = words.tolist()
    yield words
    yield items
    yield np.array(items, object)
    for dtype in (object, "string[pyarrow]", "category"):
        yield pd.Series(items, dtype=dtype)
    yield pl.Series(items)


def groups() -> None:
    y, p = binary_rows(ROWS)
    rng = np.random.default_rng(1)
    kinds = {
        "such as user_123456": [f"user_{number}" for number in range(150_000)],
        "of 32 random characters": [rng.bytes(16).hex() for _ in range(150_000)],
    }
    for kind, ids in kinds.items():
        plain = partial(ts.evaluate, y, y_score=p)
        forms = text_forms(np.array(ids)[rng.integers(0, len(ids), ROWS)])
        pairs = [seconds(partial(plain, groups=column), plain, rounds=3) for column in forms]
        ranged(f"1 million rows with 150,000 text ids as `groups`, {kind}", pairs, "a plain evaluation", at_most=4)


def labels() -> None:
    y, p = binary_rows(ROWS)
    plain = partial(ts.evaluate, y, y_score=p)
    forms = text_forms(np.array(["no", "yes"])[y])
    pairs = [seconds(partial(ts.evaluate, column, y_score=p), plain, rounds=3) for column in forms]
    ranged("1 million rows with text labels", pairs, "with 0 and 1", at_most=2)


def regression_rows(rows: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Targets that are positive, skewed, signed, often zero and whole, each with a model's predictions."""
    rng = np.random.default_rng(seed)
    signal, noise = rng.normal(size=(2, rows))
    yield 100 + 10 * signal + 5 * noise, 100 + 10 * signal
    yield np.exp(1.5 * signal + 0.5 * noise), np.exp(1.5 * signal)
    yield signal + rng.standard_t(3, rows), signal
    yield np.maximum(signal + noise, 0), np.maximum(signal, 0.1)
    yield rng.poisson(np.exp(1 + signal)), np.exp(1 + signal)


def four_values(y: np.ndarray, predicted: np.ndarray) -> list[float]:
    four = (sk.root_mean_squared_error, sk.mean_absolute_error, sk.r2_score, sk.mean_absolute_percentage_error)
    return [metric(y, predicted) for metric in four]


def beside(ours: object, peer: object) -> list[list[float]]:
    """Time two functions of a truth and its predictions, on each kind of target in each run."""
    inputs = (columns for seed in range(RUNS) for columns in regression_rows(ROWS, seed))
    return [seconds(partial(ours, *columns), partial(peer, *columns), rounds=7) for columns in inputs]


def regression() -> None:
    pairs = beside(ts.evaluate, four_values)
    ranged("Regression with intervals, 1 million rows", pairs, "scikit-learn, four bare values,", at_most=2)


def bare() -> None:
    for name, peer in (("mse", sk.mean_squared_error), ("r2", sk.r2_score)):
        ranged(f"Bare `{name}`, 1 million rows", beside(getattr(ts.metrics, name), peer), "scikit-learn", at_least=1.5)


if __name__ == "__main__":
    header()
    for benchmark in (groups, labels, regression, bare):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
