"""Intervals allow for rows that go together by group, by time, and by both."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import codes
from scipy import signal, stats
from scipy.special import expit

import truescore as ts

Z = stats.norm.ppf(0.975)
RUNS = 80


def width(estimate):
    return estimate.high - estimate.low


def layout(groups, times):
    return {"groups": np.arange(groups).repeat(times), "time": np.tile(np.arange(times), groups)}


def panel_errors(rng, groups, times, group_effect, time_effect):
    shared = group_effect * rng.normal(size=(groups, 1)) + time_effect * rng.normal(size=times)
    return (shared + rng.normal(size=(groups, times))).ravel()


def clustered_variance(values, clusters):
    """Of their mean, by the sandwich formula, for clusters of equal size."""
    sums = np.bincount(clusters, values - values.mean())
    return (sums**2).sum() / len(values) ** 2 * len(sums) / (len(sums) - 1)


def mae_difference(gaps, **arguments):
    """The errors are all positive, so the difference in MAE is the mean of the gaps."""
    truth = np.arange(len(gaps)) / 7
    models = {"a": truth + 50, "b": truth + 50 + gaps}
    return ts.evaluate(truth, models, metrics="mae", **arguments).compare("a", "b")["mae"]


def panel_verdict(seed, *shape, lead=0.0):
    """Between two models whose errors have their own effect for each group and each time."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 2, shape[0] * shape[1])
    skills = {"a": 1, "b": 1 + lead}
    models = {name: np.where(panel_errors(rng, *shape) < skill, truth, 1 - truth) for name, skill in skills.items()}
    return ts.evaluate(truth, models, metrics="accuracy", **layout(*shape[:2])).compare("a", "b")["accuracy"].verdict


@pytest.mark.parametrize(
    "shape",
    [(100, 20, 1.0, 0.0), (20, 100, 0.0, 1.0), (60, 30, 1.0, 0.35)],
    ids=["group effects", "time effects", "both"],
)
def test_groups_with_time_keep_false_verdicts_rare(shape):
    assert panel_verdict(0, *shape, lead=1.5) == "better"
    assert sum(panel_verdict(seed, *shape) != "inconclusive" for seed in range(RUNS)) <= 0.15 * RUNS


def test_a_difference_gets_the_two_way_clustered_variance(rng):
    """Cameron, Gelbach and Miller's, on √400 blocks of time, with Satterthwaite's degrees of freedom."""
    factors = layout(25, 400)
    gaps = panel_errors(rng, 25, 400, 0.2, 0.7)
    blocks = factors["time"] // 20
    clusterings = [factors["groups"], blocks, factors["groups"] * 20 + blocks]
    terms = np.array([clustered_variance(gaps, clusters) for clusters in clusterings])
    # The blocks' edges part neighbouring times, which lie 4/3 apart on average.
    terms[1] += max(terms[1] - 2 * stats.sem(gaps) ** 2, 0) * (1 / (1 - 4 / 3 / 20) - 1)
    variance = terms @ [1, 1, -1]
    dof = variance**2 / np.sum(terms**2 / [24, 19, 499])
    difference = mae_difference(gaps, **factors)
    assert (difference.low, difference.high) == approx(stats.t.interval(0.95, dof, gaps.mean(), np.sqrt(variance)))
    assert variance > terms.max()


def test_groups_that_each_lie_in_one_block_of_time_are_not_counted_twice(rng):
    groups = np.arange(4000) // 10
    gaps = rng.normal(size=400)[groups] + rng.normal(size=4000)
    both = mae_difference(gaps, groups=groups, time=np.arange(4000))
    alone = [mae_difference(gaps, groups=groups), mae_difference(gaps, time=np.arange(4000))]
    assert width(both) == approx(max(map(width, alone)), rel=0.03)


@pytest.mark.parametrize("intervals", ["robust", "classic"])
@pytest.mark.parametrize(("group_effect", "time_effect", "matters"), [(1, 0, "groups"), (0, 1, "time")])
@pytest.mark.parametrize("shape", [(100, 20), (20, 100)])
def test_naming_both_costs_little_beside_naming_the_factor_that_matters(
    rng, shape, group_effect, time_effect, matters, intervals
):
    truth = rng.integers(0, 2, 2000)
    margins = {name: (2 * truth - 1) * (1 + panel_errors(rng, *shape, group_effect, time_effect)) for name in "ab"}
    arguments = {"y_score": {name: expit(margin) for name, margin in margins.items()}, "intervals": intervals}
    both = ts.evaluate(truth, **arguments, **layout(*shape))
    alone = ts.evaluate(truth, **arguments, **{matters: layout(*shape)[matters]})
    for metric in ("roc_auc", "accuracy", "log_loss"):
        assert 0.9 < width(both["a", metric]) / width(alone["a", metric]) < 1.35
        assert 0.9 < width(both.compare("a", "b")[metric]) / width(alone.compare("a", "b")[metric]) < 1.35


def test_a_short_panel_is_tested_on_four_blocks_however_many_rows_it_has(rng):
    """With three times a block, what the times add to the variance is raised by 1 / (1 − 4/9)."""
    time = layout(200, 12)["time"]
    gaps = panel_errors(rng, 200, 12, 0, 0.15)
    by_chance = 2 * stats.sem(gaps) ** 2
    variance = by_chance + (clustered_variance(gaps, time // 3) - by_chance) * 9 / 5
    assert width(mae_difference(gaps, time=time)) == approx(2 * stats.t.ppf(0.975, 3) * np.sqrt(variance))


def test_overlapping_horizons_restore_what_the_blocks_edges_part(rng):
    """Four blocks of 100 steps, and errors of one forecast that lie 45 / 3 steps apart on average."""
    gaps = rng.normal(size=400) + np.arange(400) // 100 % 3
    difference = mae_difference(gaps, time=np.arange(400), horizon=np.arange(400) % 45 + 1)
    variance = clustered_variance(gaps, np.arange(400) // 100) / (1 - 15 / 100)
    assert width(difference) == approx(2 * stats.t.ppf(0.975, 3) * np.sqrt(variance))


def test_a_slice_named_horizon_says_that_it_changed_the_intervals(rng):
    truth = rng.normal(size=3000)
    steps = rng.integers(1, 41, 3000)
    models = {name: truth + rng.normal(size=3000) for name in "ab"}
    lead, horizon = (
        ts.evaluate(truth, models, time=np.arange(3000) // 10, by={name: steps}) for name in ("lead", "horizon")
    )
    assert not lead.notes
    assert "correlated over 40 time steps" in " ".join(horizon.notes)


def test_the_output_names_both_factors_also_when_loaded(rng):
    truth = rng.normal(size=2000)
    evaluation = ts.evaluate(truth, truth + rng.normal(size=2000), **layout(100, 20))
    evaluation.save_json("result.json")
    assert "2,000 rows in 20 time blocks and 100 groups" in str(ts.load("result.json"))
    assert evaluation["rmse"].method == "Bayesian bootstrap of time blocks and groups with pseudo-rows"


def test_positives_in_one_group_say_little_of_recall_in_time_order_too(rng):
    factors = layout(100, 60)
    truth = factors["groups"] == 0
    assert width(ts.evaluate(truth, truth ^ (rng.random(6000) < 0.1), **factors)["recall"]) > 0.6


def test_a_slice_of_one_group_or_one_time_keeps_the_other_factor(rng):
    factors = layout(12, 400)
    errors = 20 + (rng.normal(size=(12, 1)) + 2 * rng.normal(size=8).repeat(50) + rng.normal(size=(12, 400))).ravel()
    truth = np.arange(4800) / 7
    by = {"store": factors["groups"], "first day": factors["time"] == 0}
    slices = ts.evaluate(truth, truth + errors, metrics="mae", by=by, **factors).slices
    for column, name, kept in (("store", "0", "time"), ("first day", "True", "groups")):
        rows = by[column] == (0 if column == "store" else True)
        alone = ts.evaluate(truth[rows], (truth + errors)[rows], metrics="mae", **{kept: factors[kept][rows]})["mae"]
        (shown,) = slices.filter(pl.col("by") == column, pl.col("slice") == name, metric="mae").rows(named=True)
        assert (shown["high"] - shown["low"], shown["method"]) == (approx(width(alone), rel=0.2), alone.method)


def test_drift_is_found_where_the_groups_are_fewer_than_the_blocks(rng):
    factors = layout(4, 500)
    truth = rng.normal(size=2000)
    assert "drift" in codes(
        ts.evaluate(truth, truth + rng.normal(size=2000) * (0.3 + factors["time"] / 800), **factors)
    )


def test_a_score_in_time_order_has_the_t_interval_of_its_quarters_and_room_for_slow_change(rng):
    errors = 100 + rng.normal(size=4000) + 0.06 * (np.arange(4000) // 1000 % 2)
    truth = np.arange(4000) / 7
    quarters = stats.t.ppf(0.975, 3) * np.sqrt(clustered_variance(errors, np.arange(4000) // 1000))
    estimate = ts.evaluate(truth, truth + errors, time=np.arange(4000), metrics="mae")["mae"]
    assert width(estimate) == approx(2 * np.hypot(quarters, 1.5 * Z * stats.sem(errors)), rel=0.1)


def test_a_loss_in_time_order_reaches_further_up_than_down_and_stays_above_zero(rng):
    errors = rng.normal(size=400) * np.repeat([1, 1, 2, 3], 100)
    estimate = ts.evaluate(np.arange(400) / 7, np.arange(400) / 7 + errors, time=np.arange(400))["mse"]
    assert estimate.high - estimate.value > 2 * (estimate.value - estimate.low)
    assert estimate.low > 0


@pytest.mark.slow
@pytest.mark.parametrize("persistence", [0.0, 0.98])
def test_scores_of_a_series_with_changing_volatility_cover_and_are_not_far_too_wide(persistence):
    def series(rng, rows):
        shocks = rng.normal(size=rows + 300) * np.sqrt(1 - persistence**2)
        errors = np.exp(0.3 * signal.lfilter([1], [1, -persistence], shocks)[300:]) * rng.normal(size=rows)
        truth = rng.integers(0, 2, rows)
        return (truth + 0.5, truth + 0.5 + errors), (truth, None, expit(2 * (errors + 2 * truth - 1)))

    def estimates(numbers, classes, **options):
        by_classes = ts.evaluate(*classes, metrics=["roc_auc", "log_loss"], **options)
        return [ts.evaluate(*numbers, metrics="rmse", **options)["rmse"], by_classes["roc_auc"], by_classes["log_loss"]]

    truths = [estimate.value for estimate in estimates(*series(np.random.default_rng(0), 10**6), intervals=None)]
    runs = [estimates(*series(np.random.default_rng(seed), 500), time=np.arange(500)) for seed in range(1, 121)]
    for truth, by_run in zip(truths, zip(*runs, strict=True), strict=True):
        assert np.mean([estimate.low <= truth <= estimate.high for estimate in by_run]) >= 0.92
        assert np.median(list(map(width, by_run))) <= 3 * 2 * Z * np.std([estimate.value for estimate in by_run])


@pytest.mark.parametrize(
    ("groups", "time_effect", "has_interval"), [(1, 0, False), (20, 1, False), (20, 0, True)], ids=str
)
def test_r2_in_time_order_has_an_interval_only_in_a_panel_whose_level_is_steady(rng, groups, time_effect, has_interval):
    times = 600 // groups
    truth = panel_errors(rng, groups, times, 1, time_effect)
    models = {"old": truth + rng.normal(size=600), "new": truth + rng.normal(size=600) / 3}
    evaluation = ts.evaluate(truth, models, time=layout(groups, times)["time"])
    assert np.isfinite(evaluation["new", "r2"].low) == bool(evaluation.check("new: r2>=0.1")[0]) == has_interval
    assert has_interval or "how far the truth happens to move" in evaluation["new", "r2"].reason
    assert evaluation.compare("old", "new")["r2"].verdict == "better"


def test_slices_are_judged_where_the_main_metric_is_r2_in_time_order(rng):
    truth = rng.normal(size=1200)
    shop = rng.integers(0, 3, 1200)
    predicted = truth + rng.normal(size=1200) * np.where(shop == 0, 0.9, 0.3)
    evaluation = ts.evaluate(truth, predicted, time=np.arange(1200), by={"shop": shop}, metrics="r2")
    assert evaluation.slices.filter("flagged")["slice"].to_list() == ["0"]
    assert evaluation.check("rmse<=2 by shop")[0]


@pytest.mark.parametrize("metric", ["rmse", "mae", "r2"])
@pytest.mark.parametrize("has_groups", [False, True])
def test_a_loss_that_is_far_smaller_in_every_period_gets_a_verdict(rng, metric, has_groups):
    time = np.arange(600)
    truth = np.exp(time / 100) + rng.normal(size=600)
    factors = {"time": time, "groups": time % 10 if has_groups else None}
    models = {"flat": np.zeros(600), "close": truth + rng.normal(size=600) * truth / 100}
    difference = ts.evaluate(truth, models, metrics=metric, **factors).compare("flat", "close")[metric]
    assert difference.verdict == "better" and difference.low < difference.value < difference.high
    assert difference.low * difference.high > 0 and difference.p_value < 0.05


def test_one_wild_period_of_one_model_gets_no_verdict(rng):
    truth, errors = rng.normal(size=600), rng.normal(size=(2, 600))
    errors[0, 500:] *= 100
    evaluation = ts.evaluate(truth, {"wild": truth + errors[0], "calm": truth + errors[1]}, time=np.arange(600))
    assert evaluation.compare("wild", "calm")["rmse"].verdict == "inconclusive"


@pytest.mark.parametrize("seed", range(6))
def test_groups_of_one_row_give_the_interval_of_independent_rows_however_they_are_numbered(seed):
    """Both have the same variance, so that only rounding could prefer the draws of the groups."""
    rng = np.random.default_rng(seed)
    truth, predicted = rng.normal(size=(2, 40))
    plain = ts.evaluate(truth, predicted, metrics="mae")["mae"]
    for _ in range(4):
        grouped = ts.evaluate(truth, predicted, groups=rng.permutation(40), metrics="mae")["mae"]
        assert (grouped.low, grouped.high) == pytest.approx((plain.low, plain.high), rel=1e-9)
