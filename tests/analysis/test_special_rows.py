"""Counts, weights, groups and ties in the analyses that plain rows already cover."""

import numpy as np
import pytest
from pytest import approx

import truescore as ts


@pytest.mark.parametrize("size", [1, 5])
def test_a_cross_fitted_score_weighs_counts_as_copies(size):
    """The threshold is the same in every fold, so the score is that of all rows."""
    y, score, counts = [1, 1, 0, 0], [0.9, 0.1, 0.9, 0.1], np.array([400, 100, 50, 450]) * size
    cut = ts.choose_threshold(y, score, maximize="accuracy", counts=counts)
    assert cut.expected.value == approx(0.85)


@pytest.mark.parametrize("price", [0, -1, np.inf, "1"])
def test_a_cost_must_be_a_positive_number(y, p, price):
    with pytest.raises(ts.InputError, match="above zero"):
        ts.choose_threshold(y, p, costs={"fp": price, "fn": 1})


def test_precision_is_certified_on_the_groups_that_score_high():
    """Forty groups of five positives, above many negatives: 0.8**40 is far below 5%, and 0.95**40 is not."""
    y, groups = np.repeat([1, 0], [200, 300]), np.arange(500) // 5
    score = 1 - groups / 100
    assert 0.5 < ts.choose_threshold(y, score, require="precision>=0.8", groups=groups).value <= 0.61
    assert ts.choose_threshold(y, score, require="precision>=0.95", groups=groups).value is None


def test_a_mistake_shows_the_probability_of_each_class():
    row = ts.evaluate([0, 1, 1], y_score=[0.1, 0.8, 0.3]).mistakes().row(0, named=True)
    assert (row["p_0"], row["p_1"]) == approx((0.7, 0.3))


def test_with_one_class_the_baseline_has_no_roc_auc():
    assert np.isnan(ts.evaluate([1] * 20, y_score=np.linspace(0.1, 0.9, 20))["baseline", "roc_auc"].value)


def test_models_that_differ_by_rounding_differ_by_nothing(rng):
    truth, values = rng.normal(size=(2, 200))
    found = ts.evaluate(truth, {"a": values, "b": values * (1 + 1e-14)}).compare("a", "b")["mse"]
    assert (found.value, found.low, found.high, found.p_value) == (0, 0, 0, 1)


def test_a_weighted_median_of_many_rows_has_its_bounds_around_it():
    """The heavy rows lie in the top tenth, where unweighted quantiles are sparse."""
    errors = np.arange(20_000.0)
    found = ts.evaluate(errors, errors * 0, sample_weight=np.where(errors < 18_000, 1, 1e4), task="regression")
    median = found["median_absolute_error"]
    # The median of 2,000 equal rows varies by half their root.
    assert (median.low, median.high) == approx(18_999 + 1.96 * np.sqrt(2000) / 2 * np.array([-1, 1]), abs=9)


@pytest.mark.parametrize("metric", ["r2", "median_absolute_error"])
def test_a_small_slice_of_many_rows_is_judged_on_a_metric_that_does_not_add_up(rng, metric):
    truth, part = rng.normal(size=24_000), np.arange(24_000) < 500
    found = ts.evaluate(truth, truth + rng.normal(size=24_000) * (1 + part) / 3, by={"a": part}, metrics=metric)
    assert found.slices.select("slice", "flagged").rows() == [("True", True), ("False", False)]


def test_equal_residuals_have_a_histogram():
    truth = np.arange(50) / 3
    (chart,) = ts.evaluate(truth, truth - 0.1).to_dict()["charts"]
    assert sum(chart["residuals"]["rows"]) == 50
    assert np.ptp(chart["residuals"]["edges"]) == approx(0.1)
