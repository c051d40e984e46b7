"""The design effect, and the noise of refitting, against closed forms."""

import numpy as np
import pytest
from pytest import approx
from samples import binary, blurred, codes
from scipy import stats

import truescore as ts

Z = stats.norm.ppf(0.975)


def width(found):
    return found.high - found.low


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy", "log_loss", "f1", "calibration_error"])
def test_groups_of_independent_rows_cost_little(metric):
    y, p = binary(3000)
    alone, grouped = (ts.evaluate(y, y_score=p**1.3, metrics=metric, groups=g) for g in (None, np.arange(3000) // 50))
    assert 0.93 < width(grouped[metric]) / width(alone[metric]) < 1.25


def test_a_custom_metric_gets_the_design_effect_too():
    y, p = binary(1000)
    quick = ts.metrics.custom(
        lambda t, v, sample_weight: np.average((t - v) ** 2, weights=sample_weight), needs="probabilities", best="lower"
    )
    ev = ts.evaluate(y, y_score=p, metrics=["brier_score", quick], groups=np.argsort(np.argsort(p)) // 25)
    assert width(ev[quick]) == approx(width(ev["brier_score"]), rel=0.15)


def test_a_few_large_alike_sites_give_a_useful_interval_and_a_verdict():
    y, p = binary(16_000, gap=2.5)
    ev = ts.evaluate(y, y_score={"old": blurred(p, 1), "new": p}, groups=np.arange(16_000) % 4)
    assert max(width(ev["new", metric]) for metric in ("roc_auc", "accuracy", "log_loss")) < 0.05
    assert "no-better-than-baseline" not in codes(ev)
    assert {ev.compare("old", "new")[metric].verdict for metric in ("roc_auc", "accuracy", "log_loss")} == {"better"}


def test_a_few_unlike_sites_get_the_t_interval_of_their_scores(rng):
    rates = np.array([0.62, 0.66, 0.7, 0.74])
    right, y = np.arange(8000) % 2000 < 2000 * rates.repeat(2000), rng.integers(0, 2, 8000)
    found = ts.evaluate(y, y ^ ~right, groups=np.arange(8000) // 2000)["accuracy"]
    assert 0.95 < width(found) / np.ptp(stats.t.interval(0.95, 3, scale=stats.sem(rates))) < 1.15


def test_positives_in_one_group_say_little_of_recall():
    y, p = binary(2000)
    found = ts.evaluate(y, y_score=p, groups=np.where(y, -1, np.arange(2000) % 50))["recall"]
    assert width(found) > 0.6


@pytest.mark.parametrize("unsteady", [0.3, 2.0])
def test_repeats_measure_the_noise_of_refitting(rng, unsteady):
    """The errors are all positive, so a row's pull on the difference in MAE is its gap."""
    gaps = rng.normal(size=500) + unsteady * rng.normal(size=(4, 500))
    y, rows = np.tile(np.arange(500.0), 4), {"row_id": np.tile(np.arange(500), 4), "fold": np.arange(2000) // 500}
    found = ts.evaluate(y, {"a": y + 20, "b": y + 20 + gaps.ravel()}, metrics="mae", **rows).compare("a", "b")["mae"]
    fixed, within = stats.sem(gaps.mean(axis=0)) ** 2, gaps.var(axis=0, ddof=1).sum() / 500**2
    assert width(found) == approx(2 * stats.t.ppf(0.975, 499) * np.sqrt(1.25 * fixed + within), rel=0.03)


def test_a_fit_that_fails_as_a_whole_widens_the_interval(rng):
    y, fold = rng.integers(0, 2, 1000), np.arange(1000) % 5
    right = rng.random(1000) < np.where(fold == 0, 0.5, 0.7)
    scores = np.bincount(fold, right) / 200
    fixed = stats.sem(right) ** 2
    expected = np.sqrt(1.5 * fixed + scores.var(ddof=1) - 3 * 5 * fixed)
    assert width(ts.evaluate(y, y ^ ~right, fold=fold)["accuracy"]) == approx(2 * Z * expected, rel=0.08)


def test_a_cross_validated_loss_may_fall_with_all_rows(rng):
    y, errors = np.arange(1000.0), rng.uniform(1, 2, 1000)
    found, error = ts.evaluate(y, y + errors, fold=np.arange(1000) % 5)["mae"], np.sqrt(1.5) * stats.sem(errors)
    assert (found.value - found.low, found.high - found.value) == approx(((Z + 0.3) * error, Z * error), rel=0.08)


def test_two_perfect_rankings_may_still_differ_by_one_positive(rng):
    y = np.arange(200) < 19
    found = ts.evaluate(y, y_score={name: y + rng.random(200) / 2 for name in "ab"}).compare("a", "b")["roc_auc"]
    assert (found.low, found.high) == approx((-1 / 20, 1 / 20))


def test_an_unchanged_model_differs_by_nothing_and_equal_labels_might():
    y, p = binary(80)
    same = ts.evaluate(y, y_score={"old": p, "new": p.copy()})
    assert {(found.low, found.value, found.high) for found in same.compare("old", "new").values()} == {(0, 0, 0)}
    same.require("f1>=old-0.01")
    calibrated = ts.evaluate(y, y_score={"old": p, "new": p**2})
    calibrated.require("roc_auc>=old-0.001")
    for argument, values in (("y_pred", p > 0.5), ("y_score", (p > 0.5) * 1.0)):
        equal = ts.evaluate(y, **{argument: {"old": values, "new": values}})
        assert equal.check("f1>=old-0.01")[0].result == "not shown"


def test_drift_is_a_finding_only_in_time_order_and_only_where_it_shows(rng):
    y, noise, time = *rng.normal(size=(2, 1000)), np.arange(1000)
    worsening = y + noise * np.linspace(0.3, 0.9, 1000)
    assert "drift" in codes(ts.evaluate(y, worsening, time=time))
    assert "drift" not in codes(ts.evaluate(y, worsening)) + codes(ts.evaluate(y, y + noise / 2, time=time))


def test_a_function_that_ignores_the_weights_gets_no_interval(rng):
    y, errors = rng.normal(size=(2, 100))
    deaf = ts.metrics.custom(lambda t, v, sample_weight: np.mean((v - t) ** 2), needs="values", best="lower")
    ev = ts.evaluate(y, y + errors, metrics=[deaf])
    assert "must be changed to use sample_weight" in ev[deaf].reason
    assert ev.check("lambda<9")[0].result == "not shown"
