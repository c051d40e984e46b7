"""What the benchmarks share: timing side by side, peak memory, and the table that they print."""

import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterable

import numpy as np
import psutil

MEMORY_CAP = 8 * 2**30


def binary_rows(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Labels with 30% positives, and calibrated probabilities with a ROC AUC near 0.85."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < 0.3).astype(np.int64)
    return truth, 1 / (1 + np.exp(-(1.5 * (rng.normal(size=rows) + 1.5 * truth) - 1.125 + np.log(3 / 7))))


def seconds(*calls: Callable[[], object], rounds: int = 5, each: int = 1) -> list[float]:
    """The best time of each call. They take turns, so that a busy moment hurts them alike."""
    best = [np.inf] * len(calls)
    for _ in range(rounds):
        for at, call in enumerate(calls):
            start = time.perf_counter()
            for _ in range(each):
                call()
            best[at] = min(best[at], (time.perf_counter() - start) / each)
    return best


def runs(*calls: Callable[[], object], count: int = 3, rounds: int = 1, each: int = 1) -> np.ndarray:
    """The seconds of each call in so many runs, as runs × calls."""
    return np.array([seconds(*calls, rounds=rounds, each=each) for _ in range(count)])


def in_process(*arguments: str, env: dict[str, str] | None = None, python: str = sys.executable) -> tuple[str, int]:
    """Run Python apart, killed if it passes the memory cap. Returns its output and its peak resident bytes."""
    # A pipe would fill while this waits.
    with tempfile.TemporaryFile("w+") as output:
        peak = _peak(psutil.Popen([python, *arguments], stdout=output, env=os.environ | (env or {})))
        output.seek(0)
        return output.read(), peak


def _peak(child: psutil.Popen) -> int:
    peak = 0
    while child.poll() is None:
        try:
            peak = max(peak, child.memory_info().rss)
        except psutil.NoSuchProcess:
            break
        if peak > MEMORY_CAP:
            child.kill()
        time.sleep(0.005)
    if child.wait():
        raise RuntimeError(f"python {child.args[1]} failed, or passed {MEMORY_CAP >> 30} GiB")
    return peak


def duration(value: float) -> str:
    return f"{value * 1e6:.0f} µs" if value < 1e-3 else f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def header() -> None:
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | truescore | Peer | Result | Target |\n|---|--:|--:|--:|---|")


def row(work: str, ours: str, peer: str, result: str, target: str = "", met: bool = True) -> None:
    print(f"| {work} | {ours} | {peer} | {result} | {target}{'' if met else ', **missed**'} |", flush=True)


def faster(work: str, ours: float, peer: float, name: str, least: float | None = None) -> None:
    target = "" if least is None else f"{least:g}×"
    row(
        work,
        duration(ours),
        f"{name} {duration(peer)}",
        f"{peer / ours:.1f}× faster",
        target,
        peer / ours >= (least or 0),
    )


def within(work: str, ours: float, peer: float, name: str, most: float) -> None:
    row(
        work,
        duration(ours),
        f"{name} {duration(peer)}",
        f"{ours / peer:.2f}× the time",
        f"at most {most:g}×",
        ours / peer <= most,
    )


def ranged(
    work: str, pairs: Iterable[list[float]], name: str, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    """Print the range of our seconds, the peer's and their ratio, over several inputs and runs.

    The ratio is how many times faster we are, or with `at_most` how many times the peer's time we take. A target counts
    as met only if every pair meets it.
    """
    ours, peer = np.array(list(pairs)).T
    if at_most is None:
        ratios = peer / ours
        result = f"{ratios.min():.1f} to {ratios.max():.1f}× faster"
        target = "" if at_least is None else f"{at_least:g}×"
        missed = np.count_nonzero(ratios < (at_least or 0))
    else:
        ratios = ours / peer
        result = f"{ratios.min():.2f} to {ratios.max():.2f}× the time"
        target = "" if np.isinf(at_most) else f"at most {at_most:g}×"
        missed = np.count_nonzero(ratios > at_most)
    if missed:
        target += f", **missed** in {missed} of {len(ratios)}"
    row(work, _span(ours), f"{name} {_span(peer)}", result, target)


def _span(times: np.ndarray) -> str:
    return f"{duration(times.min())} to {duration(times.max())}"
