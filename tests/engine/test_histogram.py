"""The loops over a large table's bins agree with NumPy and scikit-learn, and their bounds on the error hold."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

from truescore.engine import chunk_kernels
from truescore.engine.histogram import Histogram
from truescore.engine.logarithm import negative_logs
from truescore.engine.sorting import count_below
from truescore.engine.table import cross_table
from truescore.scan.chunks import is_sampled
from truescore.scan.facts import Distinct


def filled(places, scores, is_positive, weights):
    histogram = Histogram.empty(places.max() + 1)
    chunk_kernels.fill_bins(places.astype(np.int32), scores, is_positive, weights, histogram.bins)
    return histogram.bins


@pytest.mark.parametrize("bins", [1, 7, 300])
@pytest.mark.parametrize("order", ["random", "best", "worst"])
def test_no_order_within_the_bins_moves_a_metric_beyond_its_bound(bins, order):
    rng = np.random.default_rng(bins)
    is_positive = rng.random(3000) < 0.3
    weights = rng.exponential(size=3000)
    places = np.minimum(rng.beta(2 + 2 * is_positive, 3) * bins, bins - 1).astype(int)
    within = {"random": rng.random(3000), "best": is_positive, "worst": ~is_positive}[order]
    scores = places + 0.5 * within + (order != "best") * 0.1 * rng.random(3000)
    doubts = np.empty((2, places.max() + 1))
    hits, alarms, misordered, precision = chunk_kernels.sweep_histogram(
        filled(places, scores, is_positive, weights), doubts
    )
    auc = sk.roc_auc_score(is_positive, scores, sample_weight=weights)
    average_precision = sk.average_precision_score(is_positive, scores, sample_weight=weights)
    errors = np.abs([(1 - auc) * hits * alarms - misordered, average_precision * hits - precision])
    assert np.all(errors <= doubts.sum(axis=1) * (1 + 1e-9))
    if order == "best":
        assert errors == approx(doubts.sum(axis=1))


def test_each_distinct_value_gets_a_bin_with_the_weights_of_both_classes():
    bins = np.empty((6, 4))
    negatives = np.array([-1.0, 2, 2]), np.array([1.0, 2, 4])
    positives = np.array([2.0, 3, 3]), np.empty(0)
    count = chunk_kernels.bin_each_value(*negatives, *positives, bins)
    assert bins[:count].tolist() == [[1, 0, -1, -1], [6, 1, 2, 2], [0, 2, 3, 3]]


def test_sketches_of_chunks_count_the_distinct_values_of_all():
    chunks = np.random.default_rng(0).integers(-3000, 3000, (3, 2000))
    first, second, third = (Distinct.of(chunk, None) for chunk in chunks)
    assert (first + second + third).count == len(np.unique(chunks))


def test_a_row_is_sampled_by_the_golden_multiple_of_its_position():
    positions = np.arange(10**10, 10**10 + 1000)
    fractions = np.array([position * 0x9E3779B97F4A7C15 % 2**64 / 2**64 for position in positions.tolist()])
    for chances in (0.1, 2.0, np.linspace(0, 1, 1000)):
        assert np.array_equal(is_sampled(positions, chances), fractions < chances)


def test_the_kernels_logarithm():
    values = np.append(0, np.geomspace(1e-30, 1e30, 999))
    assert list(map(chunk_kernels._log1p, values)) == approx(np.log1p(values), rel=1e-14, abs=0)


def test_negative_logs_of_probabilities():
    probabilities = np.concatenate([np.geomspace(1e-20, 1, 999), 1 - np.geomspace(1e-20, 1, 999), [np.nan]])
    expected = -np.log(probabilities.clip(1e-15, 1 - 1e-15))
    negative_logs(probabilities, 1e-15)
    assert probabilities == approx(expected, rel=1e-15, abs=0, nan_ok=True)


@pytest.mark.parametrize("count", [0, 1, 2, 9, 500])
@pytest.mark.parametrize("rows", [1, 3000])
def test_counting_edges_agrees_with_a_binary_search(count, rows):
    rng = np.random.default_rng(count)
    extremes = [-np.inf, -1.7e308, -5e-324, -0.0, 0.0, 5e-324, 1.7e308, np.inf]
    for pool in (rng.random(900), rng.standard_cauchy(900), 1e18 + rng.integers(0, 9999, 900), np.array(extremes)):
        edges = np.sort(rng.choice(pool, count))
        values = rng.choice(np.concatenate([pool, np.nextafter(pool, 0), extremes]), rows)
        assert np.array_equal(count_below(edges, values), np.searchsorted(edges, values))


def test_a_table_too_large_for_the_cache_gets_every_row():
    down, across = np.random.default_rng(0).integers(0, 400, (2, 1000), np.int32)
    for rows in (10, 1000):
        expected = np.bincount(down[:rows] * 400 + across[:rows], np.arange(rows), 400**2).reshape(400, 400)
        assert np.array_equal(cross_table(down[:rows], across[:rows], np.arange(float(rows)), (400, 400)), expected)


def test_many_rows_in_few_cells():
    cells = np.random.default_rng(0).integers(0, 5, 150_001)
    weights = np.arange(150_001.0)
    assert np.array_equal(cross_table(None, cells, weights, (1, 5)), [np.bincount(cells, weights)])
