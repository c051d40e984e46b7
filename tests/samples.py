"""Synthetic data that several tests share."""

import numpy as np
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
