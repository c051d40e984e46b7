"""How often `mean_rank` covers the true mean rank, gives a false verdict, and keeps the truly best model in its set."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import percent, replicate, row, table
from scipy.stats import rankdata, studentized_range

import truescore as ts

UCR = Path(__file__).parents[2] / "shared" / "data" / "runs" / "ucr128.csv"
SIZES = 5, 10, 30, 100
# A population draws so many data sets, and returns their scores as data sets × models.
Population = Callable[[np.random.Generator, int], np.ndarray]


def equal(models: int, rng: np.random.Generator, count: int) -> np.ndarray:
    """Models with the same mean rank, of which some are steady and some erratic."""
    return rng.normal(size=(count, models)) * np.geomspace(0.3, 3, models)


def two_best(rng: np.random.Generator, count: int) -> np.ndarray:
    """Six models with coarse scores, and so many ties. The first two are equally good."""
    return np.round(rng.normal(size=(count, 6)) + np.array([2, 2, 1.5, 1, 0.5, 0]))


def failing(rng: np.random.Generator, count: int) -> np.ndarray:
    """Five models, of which the first nearly always wins, but fails on a tenth of the data sets."""
    scores = rng.normal(size=(count, 5)) + np.array([6, 2, 1, 0.5, 0])
    scores[rng.random(count) < 0.1, 0] = np.nan
    return scores


def resampled(scores: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    return scores[rng.integers(len(scores), size=count)]


def mean_ranks(scores: np.ndarray) -> np.ndarray:
    return rankdata(-np.nan_to_num(scores, nan=-np.inf).round(12), axis=1).mean(axis=0)


def trial(
    draw: Population, count: int, truth: np.ndarray, critical: float, rng: np.random.Generator, seed: int
) -> list[float]:
    """Any false verdict and the share of true gaps shown, here and by Nemenyi; the best in the set; each coverage."""
    scores = draw(rng, count)
    names = [f"m{position:02}" for position in range(len(truth))]
    result = ts.evaluate_items(dict(zip(names, scores.T, strict=True)), metrics="mean_rank", random_state=seed)
    board = result.leaderboard().sort("model")
    is_shown = np.zeros((len(names), len(names)), bool)
    for pair in result.head_to_head().filter(verdict="better").iter_rows(named=True):
        is_shown[names.index(pair["model"]), names.index(pair["rival"])] = True
    ranks = mean_ranks(scores)
    is_true = truth[:, None] < truth
    verdicts = [
        figure
        for shown in (is_shown, ranks[:, None] + critical < ranks)
        for figure in ((shown & ~is_true).any(), shown[is_true].mean() if is_true.any() else np.nan)
    ]
    is_covered = (board["low"].to_numpy() <= truth) & (truth <= board["high"].to_numpy())
    return [*verdicts, board["tied_with_best"].to_numpy()[truth == truth.min()].all(), *is_covered]


def populations() -> dict[str, tuple[Population, np.ndarray]]:
    """Each population, with its true mean ranks."""
    many = partial(np.random.default_rng, 0)
    tied = mean_ranks(two_best(many(), 1_000_000))
    tied[:2] = tied[:2].mean()
    cases = {f"{models} equal models": (partial(equal, models), np.full(models, (models + 1) / 2)) for models in (2, 8)}
    cases["6 models, two best, many ties"] = two_best, tied
    cases["5 models, the best fails at times"] = failing, mean_ranks(failing(many(), 1_000_000))
    if UCR.exists():
        wide = pl.read_csv(UCR).pivot("model", index="dataset", values="accuracy", aggregate_function="mean")
        scores = wide.drop("dataset").to_numpy()
        cases["8 networks on UCR"] = partial(resampled, scores), mean_ranks(scores)
    return cases


if __name__ == "__main__":
    columns = "Coverage", "Lowest coverage", "Best in the set", "False verdicts", "Nemenyi's", "Gaps shown", "Nemenyi's"
    table("Mean ranks", "Case", "Data sets", *columns)
    for name, (draw, truth) in populations().items():
        models = len(truth)
        for count in SIZES:
            critical = studentized_range.ppf(0.95, models, np.inf) * np.sqrt(models * (models + 1) / (12 * count))
            results = replicate(partial(trial, draw, count, truth, critical), 500)
            false, shown, false_by_nemenyi, shown_by_nemenyi, has_best, *coverages = map(percent, results.T)
            figures = np.mean(coverages), min(coverages), has_best, false, false_by_nemenyi, shown, shown_by_nemenyi
            row(name, str(count), *figures, met=min(coverages) >= 92 and false <= 6 and has_best >= 94)
