"""Evaluating predictions, beside the fastest peers: python benchmarks/evaluation.py [names of functions]"""

import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import count, product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit
from sklearn import metrics as sk
from timing import binary_rows, duration, header, in_process, ranged, row, runs, seconds

import truescore as ts

HERE = str(Path(__file__).parent)
PRELUDE = f"import sys; sys.path.insert(0, {HERE!r}); import timing, time, psutil, resource\n"


def ten_values(y: np.ndarray, p: np.ndarray) -> list[float]:
    labels = (p >= 0.5).astype(int)
    of_labels = (
        sk.accuracy_score,
        sk.balanced_accuracy_score,
        sk.precision_score,
        sk.recall_score,
        sk.f1_score,
        sk.matthews_corrcoef,
    )
    of_scores = (sk.roc_auc_score, sk.average_precision_score, sk.log_loss, sk.brier_score_loss)
    return [metric(y, labels) for metric in of_labels] + [metric(y, p) for metric in of_scores]


def roc_auc() -> None:
    # The other rows run without these peers.
    import polars_ds
    import rapidstats
    import scors

    def timed(y: np.ndarray, p: np.ndarray) -> list[float]:
        small, frame = y.astype(np.uint8), pl.DataFrame({"y": y.astype(np.uint32), "p": p})
        peers = (
            lambda: rapidstats.metrics.roc_auc(small, p),
            lambda: scors.roc_auc(small, p),
            lambda: frame.select(polars_ds.query_roc_auc("y", "p")).item(),
        )
        assert abs(peers[0]() - ts.metrics.roc_auc(y, p)) < 1e-4
        ours, sort, *others = seconds(lambda: ts.metrics.roc_auc(y, p), lambda: np.sort(p), *peers, rounds=2)
        return [ours, min(others), sort]

    times = np.array([timed(y, p) for y, p in varied_rows(10_000_000, 0)])
    ranged("ROC AUC, 10 million rows", times[:, :2], "the fastest of rapidstats, scors and polars-ds,", at_least=7)
    ranged("The same, against one sort", times[:, ::2], "`np.sort`", at_most=1.8)
    pairs = [
        seconds(partial(ts.metrics.roc_auc, y, p), partial(sk.roc_auc_score, y, p), rounds=3, each=100)
        for y, p in varied_rows(200, 0)
    ]
    ranged("One ROC AUC call, 200 rows", pairs, "scikit-learn", at_least=50)


def intervals() -> None:
    pairs = []
    for seed in range(3):
        y, p = binary_rows(100_000, seed)
        (ours,) = seconds(partial(ts.evaluate, y, y_score=p, metrics=["roc_auc", "average_precision"]))
        code = f"import rapidstats; y, p = timing.binary_rows(100_000, {seed})\n"
        code += "print(timing.seconds(lambda: rapidstats.Bootstrap(1000, seed=0).roc_auc(y, p), rounds=1)[0])"
        pairs.append([ours, float(in_process("-c", PRELUDE + code)[0])])
    ranged("ROC AUC and average precision with intervals, 100,000 rows", pairs, "rapidstats, AUC alone,", at_least=60)


def varied_rows(rows: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Labels and probabilities: usual ones, a rare class, tied scores, bools with float32, and a model too sure."""
    y, p = binary_rows(rows, seed)
    yield y, p
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-4, 1.5, rows))
    yield (rng.random(rows) < risk).astype(int), risk
    yield y, p.round(2).clip(0.01, 0.99)
    yield y.astype(bool), p.astype(np.float32)
    yield y, expit(3 * logit(p))


def beside_ten_values(y: np.ndarray, p: np.ndarray, rounds: int) -> list[float]:
    return seconds(partial(ts.evaluate, y, y_score=p), partial(ten_values, y, p), rounds=rounds)


def small() -> None:
    peer = "scikit-learn, ten bare values,"
    inputs = [columns for rows in (300, 1000, 2000, 4000) for columns in varied_rows(rows, rows)]
    pairs = [beside_ten_values(y, p, rounds=10) for y, p in inputs]
    ranged("The whole binary evaluation with intervals, 300 to 4,000 rows", pairs, peer, at_least=1.5)
    seeds = count(1)
    pairs = [
        seconds(lambda y=y, p=p: ts.evaluate(y, y_score=p, random_state=next(seeds)), partial(ten_values, y, p))
        for y, p in inputs
    ]
    ranged("The same with a new seed each time, so that no random weights are reused", pairs, peer)


def million() -> None:
    pairs = [beside_ten_values(y, p, rounds=3) for y, p in varied_rows(1_000_000, 0)]
    ranged("The same, 1 million rows", pairs, "scikit-learn, ten bare values,", at_least=20)


def ten_million() -> None:
    pairs = [
        seconds(partial(ts.evaluate, y, y_score=p), partial(ts.evaluate, y[: 10**6], y_score=p[: 10**6]), rounds=3)
        for y, p in varied_rows(10_000_000, 1)
    ]
    ranged("The same, 10 million rows", pairs, "1 million rows", at_most=11)


def text_slices() -> None:
    rng = np.random.default_rng(2)
    names = np.array([f"region {number}" for number in range(40)])
    pairs = []
    for y, p in varied_rows(1_000_000, 2):
        region = pl.Series(names[rng.choice(40, len(y), p=rng.dirichlet(np.full(40, 5)))])
        plain = partial(ts.evaluate, y, y_score=p)
        pairs.append(seconds(partial(plain, by={"region": region}), plain, rounds=3))
    ranged("1 million rows with 40 text slices", pairs, "a plain evaluation", at_most=4)


def three_reports(y: np.ndarray, p: np.ndarray) -> tuple[object, ...]:
    report = sk.classification_report(y, p.argmax(axis=1), zero_division=0)
    return report, sk.log_loss(y, p), sk.roc_auc_score(y, p, multi_class="ovr")


def hundred_classes() -> None:
    rng = np.random.default_rng(3)
    pairs = []
    for skill, evenness in product((1.0, 2.5, 5.0), (5, 1000)):
        y = rng.choice(100, 10_000, p=rng.dirichlet(np.full(100, evenness)))
        p = ts.softmax(rng.normal(size=(len(y), 100)) + skill * (y[:, None] == np.arange(100)))
        pairs.append(seconds(partial(ts.evaluate, y, y_score=p), partial(three_reports, y, p), rounds=3))
    ranged(
        "100 classes with intervals, 10,000 rows", pairs, "scikit-learn's report, log loss and ROC AUC", at_least=1.5
    )


def whole_evaluation() -> None:
    y, p = binary_rows(1_000_000)
    rng = np.random.default_rng(1)
    region, other = rng.integers(0, 20, len(y)), np.clip(p + rng.normal(0, 0.1, len(y)), 0.001, 0.999)
    # Five slices are truly weak, since confirming a weak slice takes the most draws.
    other = np.where(region < 5, np.clip(other + rng.normal(0, 0.2, len(y)), 0.001, 0.999), other)
    sliced = runs(
        lambda: ts.evaluate(y, y_score={"old": p, "new": other}, by={"region": region}),
        lambda: ts.evaluate(y, y_score=p),
        rounds=2,
    )
    code = "import truescore as ts; y, p = timing.binary_rows(10**7); ts.evaluate(y[:999], y_score=p[:999])\n"
    code += "print(psutil.Process().memory_info().rss); ts.evaluate(y, y_score=p)"
    before, peak = in_process("-c", PRELUDE + code)
    row(
        "Memory beyond the input, 10 million rows",
        f"{(peak - int(before)) / 1e9:.2f} GB",
        "",
        "",
        "under 1 GB",
        peak - int(before) < 1e9,
    )
    ranged("Two models and 20 slices, 1 million rows", sliced, "a plain evaluation", at_most=10)
    with tempfile.TemporaryDirectory() as folder:
        result, page, start = ts.evaluate(y, y_score=p), Path(folder, "page.html"), time.perf_counter()
        result.save_html(page)
        took, size = time.perf_counter() - start, page.stat().st_size
    row(
        "The page for 1 million rows",
        f"{duration(took)}, {size / 1e3:.0f} kB",
        "",
        "",
        "under 5 s and 1 MB",
        took < 5 and size < 1e6,
    )


def other_tasks() -> None:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 100, 100_000)
    p = ts.softmax(rng.normal(size=(len(y), 100)) + 2.5 * (y[:, None] == np.arange(100)))

    def multiclass() -> list[float]:
        labels = p.argmax(axis=1)
        values = [metric(y, labels) for metric in (sk.accuracy_score, sk.balanced_accuracy_score, sk.matthews_corrcoef)]
        values += [sk.f1_score(y, labels, average=average) for average in ("macro", "weighted")]
        return [*values, sk.roc_auc_score(y, p, multi_class="ovr"), sk.log_loss(y, p), sk.brier_score_loss(y, p)]

    pairs = runs(lambda: ts.evaluate(y, y_score=p), multiclass)
    ranged("100 classes with intervals, 100,000 rows", pairs, "scikit-learn, eight bare values,")


def many_parts() -> None:
    start = "import numpy as np, truescore as ts; rng = np.random.default_rng(0); ts.evaluate([0, 1], [0, 1])\n"
    sliced = "y, p = timing.binary_rows(10**5); by = rng.integers(0, 1000, len(y)).astype(str)\n"
    sliced += "print(timing.seconds(lambda: ts.evaluate(y, y_score=p, by=by), rounds=2)[0])"
    took = float(in_process("-c", PRELUDE + start + sliced)[0])
    row("1,000 slices of 100,000 rows", duration(took), "", "", "at most 6 s", took <= 6)
    classes = "y, other = rng.integers(0, 10**4, (2, 10**5)); said = np.where(rng.random(len(y)) < 0.7, y, other)\n"
    classes += "print(timing.seconds(lambda: ts.evaluate(y, said, task='multiclass'), rounds=2)[0])"
    output, peak = in_process("-c", PRELUDE + start + classes)
    is_met = float(output) <= 5 and peak <= 6e8
    row(
        "10,000 classes, 100,000 rows",
        f"{duration(float(output))}, {peak / 1e9:.2f} GB",
        "",
        "",
        "at most 5 s and 0.6 GB",
        is_met,
    )


if __name__ == "__main__":
    header()
    for benchmark in (
        roc_auc,
        intervals,
        small,
        million,
        ten_million,
        text_slices,
        hundred_classes,
        whole_evaluation,
        other_tasks,
        many_parts,
    ):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
