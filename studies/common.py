"""What the studies share: running cells in parallel, and printing their tables."""

import sys
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from joblib import Parallel, delayed

# `python studies/NAME.py 0.1` runs a tenth of the replications.
SCALE = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0


def replicate(one: Callable[[np.random.Generator, int], Sequence[float]], times: int) -> np.ndarray:
    """A row of results for each replication. Each has its own seed, for the data and for truescore's draws."""

    def batch(seeds: np.ndarray) -> list[Sequence[float]]:
        warnings.simplefilter("ignore")
        return [one(np.random.default_rng([2024, seed]), int(seed)) for seed in seeds]

    batches = np.array_split(np.arange(max(round(times * SCALE), 8)), 4)
    return np.array([row for rows in Parallel(-1)(delayed(batch)(seeds) for seeds in batches) for row in rows], float)


def covers(low: float, high: float, truth: float) -> float:
    """NaN where there is no interval, which is then left out."""
    return np.nan if np.isnan(low) else float(low - 1e-12 <= truth <= high + 1e-12)


def percent(results: np.ndarray) -> float:
    return 100 * float(np.nanmean(results)) if not np.isnan(results).all() else np.nan


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}", flush=True)


def row(name: str, *cells: float | str, met: bool = True) -> None:
    shown = [cell if isinstance(cell, str) else "" if np.isnan(cell) else f"{cell:.1f}" for cell in cells]
    print(f"| {name}{'' if met else ' (**missed**)'} | {' | '.join(shown)} |", flush=True)


def binary(
    rng: np.random.Generator,
    rows: int,
    share: float = 0.3,
    gap: float = 1.5,
    ties: bool = False,
    groups: int = 0,
    rho: float = 0.0,
    weights: float = 0.0,
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Labels, normal scores `gap` apart as calibrated probabilities, and the arguments that describe the rows."""
    from scipy.signal import lfilter
    from scipy.special import expit, logit, ndtri

    def noise() -> np.ndarray:
        if groups:
            return (rng.normal(size=-(-rows // groups)).repeat(groups)[:rows] + rng.normal(size=rows)) / np.sqrt(2)
        return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=rows + 300))[300:]

    y = (noise() < ndtri(share)).astype(int)
    score = noise() + gap * y
    described = {"groups": np.arange(rows) // groups} if groups else {"time": np.arange(rows)} if rho else {}
    described |= {"sample_weight": rng.lognormal(0, weights, rows)} if weights else {}
    return y, expit(gap * (np.round(score) if ties else score) - gap**2 / 2 + logit(share)), described
