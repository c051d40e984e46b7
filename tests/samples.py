"""Synthetic data that several tests share."""

import numpy as np
import polars as pl
from scipy.special import expit


def binary(rows=400, seed=0, share=0.3, gap=1.5):
    """Labels and calibrated probabilities."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share).astype(int)
    return y, expit(gap * (rng.normal(size=rows) + gap * y) - gap**2 / 2 + np.log(share / (1 - share)))


def blurred(scores, noise, seed=1):
    return expit(np.log(scores / (1 - scores)) + np.random.default_rng(seed).normal(0, noise, len(scores)))


def from_counts(matrix):
    cells = np.repeat(np.arange(np.size(matrix)), np.ravel(matrix))
    return np.divmod(cells, len(matrix))


def codes(result):
    return [finding.code for finding in result.findings]


def large_table(rows=12_000):
    """Predictions of each kind that is read in chunks. The north is weak, and the rows of a user go together."""
    rng = np.random.default_rng(0)
    user, region = (
        rng.integers(0, 3000, rows),
        rng.choice(["east", "west", "north", None], rows, p=[0.55, 0.28, 0.15, 0.02]),
    )
    truth, kind, price = (rng.random(rows) < 0.15).astype(int), rng.integers(0, 4, rows), rng.lognormal(0, 0.5, rows)
    noise = rng.normal(size=rows) * np.where(region == "north", 2.5, 1)
    margin = 1.5 * truth + noise + rng.normal(size=3000)[user] * (truth - 0.5) - 2
    chances = np.exp(rng.normal(size=(rows, 4)) + 1.5 * np.eye(4)[kind])
    return pl.DataFrame(
        {
            "y": truth,
            "p": 1 / (1 + np.exp(-margin)),
            "q": 1 / (1 + np.exp(-margin - rng.normal(0, 0.3, rows))),
            "kind": np.array(list("abcd"))[kind],
            **dict(zip(["p_a", "p_b", "p_c", "p_d"], chances.T / chances.sum(axis=1), strict=True)),
            "price": price,
            "guess": price + noise / 4,
            "estimate": price + noise / 4 + rng.normal(0, 0.1, rows),
            "weight": rng.random(rows) * (rng.random(rows) > 0.05),
            "count": rng.integers(1, 5, rows),
            "user": [f"u{one}" for one in user],
            "shop": user % 40,
            "region": region.tolist(),
            "moment": np.arange(rows) // 200,
            "day": np.datetime64("2020-01-01") + rng.integers(0, 2500, rows).astype("m8[D]"),
        }
    )
