"""How often `across` covers the average site's true value, and the true value of a new site."""

from functools import partial

import numpy as np
from common import covers, percent, replicate, row, table
from scipy.special import expit, logit, ndtri

import truescore as ts

METRICS = ["roc_auc", "calibration_slope", "oe_ratio"]
# Each metric is averaged on its scale, and then taken back.
SCALES = [(logit, expit), (np.asarray, np.asarray), (np.log, np.exp)]
EVENT_RATE = 0.2
# Sites, rows a site, and how much sites differ.
CELLS = [(3, 500, 1), (6, 500, 0), (6, 500, 0.4), (6, 500, 1), (15, 500, 1), (15, 100, 1)]


def draw_sites(rng: np.random.Generator, count: int, spread: float) -> tuple[np.ndarray, ...]:
    """Each site's true ROC AUC, and the slope and intercept that turn its stated logits into true ones."""
    noise = spread * rng.normal(size=(3, count))
    return expit(logit(0.78) + 0.25 * noise[0]), 0.9 + 0.15 * noise[1], 0.3 * noise[2]


def stated_risks(noise: np.ndarray, y: np.ndarray, sites: tuple[np.ndarray, ...]) -> np.ndarray:
    """The risks of rows with this normal noise and these outcomes, as sites × rows."""
    auc, slope, intercept = (values[:, None] for values in sites)
    gap = np.sqrt(2) * ndtri(auc)
    return expit((gap * (noise + gap * y) - gap**2 / 2 + logit(EVENT_RATE) - intercept) / slope)


def true_values(spread: float) -> np.ndarray:
    """The true metrics of many sites, as metrics × sites."""
    sites = draw_sites(np.random.default_rng(0), 50_000, spread)
    points, weights = np.polynomial.hermite_e.hermegauss(30)
    healthy, ill = (stated_risks(points, np.array(y), sites) @ weights / weights.sum() for y in (0, 1))
    return np.array([sites[0], sites[1], EVENT_RATE / (EVENT_RATE * ill + (1 - EVENT_RATE) * healthy)])


def one(count: int, rows: int, spread: float, truths: np.ndarray, rng: np.random.Generator, seed: int) -> list[float]:
    y = (rng.random((count, rows)) < EVENT_RATE) * 1
    risks = stated_risks(rng.normal(size=y.shape), y, draw_sites(rng, count, spread))
    by = {"site": np.repeat(np.arange(count), rows)}
    pooled = ts.evaluate(y.ravel(), y_score=risks.ravel(), by=by, metrics=METRICS, random_state=seed).across("site")
    averages, new_sites = [], []
    for record, truth, (forward, back) in zip(pooled.to_dicts(), truths, SCALES, strict=True):
        averages.append(covers(record["low"], record["high"], back(forward(truth).mean())))
        new_sites.append(np.mean((record["new_low"] <= truth) & (truth <= record["new_high"])))
    return [*averages, *new_sites]


if __name__ == "__main__":
    names = ["ROC AUC", "slope", "O/E"]
    table("Pooling across sites", "Sites", *(f"{part}: {name}" for part in ("Average", "New site") for name in names))
    for count, rows, spread in CELLS:
        results = replicate(partial(one, count, rows, spread, true_values(spread)), 300)
        differences = {0: "all alike", 0.4: "slightly different", 1: "different"}[spread]
        row(f"{count} of {rows} rows, {differences}", *map(percent, results.T))
