"""Rules on slices, and the error rates that slices show."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import binary
from scipy import stats

import truescore as ts

ROW = np.arange(2406)
Y = ROW % 2
AGE = np.array(["young", "old", "unknown"]).repeat([1200, 1200, 6])
# Recall is 0.9 for both ages. False alarms are 0.5 of the young's negatives and 0.2 of the old's.
CALLED = np.where(Y, ROW // 2 % 10 < 9, np.where(AGE == "young", 5, 2) > ROW // 2 % 10) & (AGE != "unknown")
EV = ts.evaluate(Y, CALLED * 1, by={"age": AGE})


@pytest.mark.parametrize(
    ("rule", "result"),
    [
        ("recall>=0.8 by age", "holds"),
        ("recall>=0.89 by age", "not shown"),
        ("fpr<=0.4", "holds"),
        ("fpr<=0.4 by age", "fails"),
        ("model: gap(fpr)<=0.1 by age", "fails"),
        ("gap(fpr)<=0.4 by age", "holds"),
        ("gap(recall)<=0.1 by age", "holds"),
        ("gap(recall)<=0.01 by age", "not shown"),
        ("ratio(selection_rate)>=0.9 by age", "fails"),
        ("ratio(selection_rate) >= 0.7 BY age", "holds"),
        ("accuracy>baseline by age", "holds"),
    ],
)
def test_a_rule_on_slices(rule, result):
    (found,) = EV.check(rule)
    assert found.result == result
    assert ("1 slice too small" in (found.reason or "")) == ("age" in rule)


def test_the_figures_are_the_worst_slices_or_newcombes():
    worst, gap, ratio = EV.check("fpr<=0.4 by age", "gap(fpr)<=0.1 by age", "ratio(selection_rate)>=0.9 by age")
    assert (worst.value, '"young"' in worst.reason) == (approx(0.5), True)
    error = np.sqrt((0.5 * 0.5 + 0.2 * 0.8) / 600)
    assert (gap.value, gap.low, gap.high) == approx((0.3, *stats.norm.interval(0.95, 0.3, error)), abs=0.006)
    katz = stats.contingency.relative_risk(660, 1200, 840, 1200).confidence_interval()
    assert (ratio.value, ratio.low, ratio.high) == approx((660 / 840, *katz), abs=0.008)


def test_among_many_equal_slices_a_gap_is_not_shown_to_exist(rng):
    y = rng.integers(0, 2, 6000)
    ev = ts.evaluate(
        y, y ^ (rng.random(6000) < 0.3), metrics="accuracy", by={"k": np.arange(6000).astype(str).astype("U2")}
    )
    (found,) = ev.check("gap(accuracy)<=0.001 by k")
    assert (found.result, found.low, found.value > 0.15) == ("not shown", 0, True)


def test_a_slice_of_one_class_or_with_no_alarms_is_not_passed_over():
    y, p = binary(600)
    place = np.where((y == 0) & (p > 0.5), "alarms", np.where(p < 0.2, "quiet", "other"))
    ev = ts.evaluate(y, y_score=p, by={"place": place})
    assert [one.result for one in ev.check("fpr<=0.5 by place", "gap(precision)<=0.99 by place")] == [
        "fails",
        "not shown",
    ]
    tiny = ts.evaluate(y, y_score=p, by={"id": [f"id{at // 3}" for at in range(600)]}, metrics="accuracy")
    assert tiny.check("accuracy>=0.01 by id")[0].result == "not shown"


@pytest.mark.parametrize(
    "rule",
    [
        "recall>=0.8 by sex",
        "gap(fpr)<=0.1",
        "gap(fpr)<=baseline by age",
        "gap(x)<1 by age",
        "fpr<=10",
        "ratio(fpr)<=1.25 by age",
    ],
)
def test_a_rule_that_cannot_be_applied_is_refused(rule):
    with pytest.raises(ts.InputError) as refused:
        EV.check(rule)
    assert refused.value.argument in ("by", "require", "metrics")


def test_a_model_may_have_by_in_its_name():
    y, p = binary(200)
    ev = ts.evaluate(y, y_score={"set by hand": p.round(), "new": p}, by={"hand": np.arange(200) % 2})
    alone, sliced = ev.check("roc_auc>set by hand", "roc_auc>set by hand-0.2 by hand")
    assert (alone.against, alone.reason, sliced.result, sliced.bar) == ("set by hand", None, "holds", -0.2)


def test_slices_show_the_error_rates_also_when_loaded(cli):
    assert EV.slices.filter(metric="fpr", slice="young")["value"].item() == approx(0.5)
    assert all("False positive rate" in shown for shown in (EV.to_html(), EV.to_markdown()))
    assert next(line for line in EV.details().splitlines() if line.startswith("age     young")).split()[-3:-1] == [
        "0.50",
        "0.10",
    ]
    EV.save_json("r.json")
    rules = "gap(fpr)<=0.1 by age", "recall>=0.8 by age"
    assert ts.load("r.json").check(*rules) == EV.check(*rules)
    pl.DataFrame({"y_true": Y, "y_pred": CALLED * 1, "age": AGE}).write_csv("p.csv")
    assert [cli("evaluate", "p.csv", "--by=age", "--require", rule).status for rule in rules] == [1, 0]


@pytest.mark.parametrize("others", ["each a slice", "one slice"])
def test_a_slice_that_is_one_site_has_that_sites_interval(others):
    y, p = binary(2065)
    site = np.arange(2065) % 5
    ev = ts.evaluate(y, y_score=p, groups=site, by={"site": site if others == "each a slice" else np.minimum(site, 1)})
    found = ev.slices.filter(slice="0", metric="roc_auc").row(0, named=True)
    alone = ts.evaluate(y[site == 0], y_score=p[site == 0])["roc_auc"]
    assert (found["low"], found["high"]) == approx((alone.low, alone.high), abs=0.008)
    assert found["judged"] == (others == "each a slice")


def test_a_selection_rate_is_only_higher_or_lower():
    ev = ts.evaluate(Y, {"few": CALLED * Y, "many": CALLED * 1}, metrics="selection_rate", by={"age": AGE})
    assert ev.compare("few", "many")["selection_rate"].verdict == "higher"
    assert not ev.slices["flagged"].any()
    assert not {"better", "worse", "Use"} & set(ev.summary()["summary"].split())


@pytest.mark.parametrize("related", ["groups", "time"])
def test_a_slice_of_few_groups_or_blocks_that_misses_the_bar_is_not_passed_over(related):
    row = np.arange(2000)
    late, given = row >= 1800, {related: row // 40 if related == "groups" else row}
    place = np.where(late, "late", np.where(row < 900, "early", "middle"))
    missed, found = (ts.evaluate(row % 2, row % 2 * kept, by={"k": place}, **given) for kept in (~late, 1))
    missed.save_json("r.json")
    assert not missed.check("recall>=0.7 by k")[0] and not ts.load("r.json").check("recall>=0.7 by k")[0]
    assert found.check("recall>=0.7 by k")[0]


def test_a_slice_that_holds_all_of_one_class_is_not_passed_over(rng):
    y, p = np.r_[rng.integers(0, 2, 400), np.zeros(200, int)], np.r_[rng.random(400), np.full(200, 0.1)]
    ev = ts.evaluate(y, y_score=p, by={"site": np.repeat(list("ABC"), [400, 100, 100])})
    assert [one.result for one in ev.check("fpr<=0.1 by site", "gap(fpr)<=0.1 by site")] == ["fails", "fails"]


def test_a_ratio_fails_where_nobody_in_a_slice_is_selected():
    row = np.arange(3000)
    ev = ts.evaluate(row % 2, row % 2 * (row >= 1000), by={"k": row // 1000})
    (found,) = ev.check("ratio(selection_rate)>=0.8 by k")
    # Clopper and Pearson's bound for 0 of 1,000 at a third of the error rate, over a half.
    assert (found.result, found.high) == ("fails", approx(-np.log(0.025 / 3) / 500, rel=0.2))


def test_the_upper_bound_of_a_gap_takes_the_outer_side_of_each_skewed_interval():
    """Rates of 38 and 20 in 40, and of 2 in 40: the extreme rates reach far inward, and only a little outward."""
    row = np.arange(120)
    is_right = row % 40 < np.array([38, 20, 2])[row // 40]
    evaluation = ts.evaluate(row % 2, row % 2 ^ ~is_right, by={"k": row // 40}, metrics="accuracy")
    (check,) = evaluation.check("gap(accuracy)<=0.99 by k")
    outward = stats.binomtest(38, 40).proportion_ci().high - 0.95
    assert (check.result, check.high) == ("holds", approx(0.9 + np.hypot(outward, outward), abs=0.005))


def test_the_upper_bound_of_a_gap_is_not_too_low_where_the_long_sides_point_outward():
    """No miss in 400, and 2 in 20: the small slice reaches far down, away from the other."""
    row = np.arange(420)
    evaluation = ts.evaluate(row % 2, row % 2 ^ (row >= 418), by={"small": row >= 400}, metrics="accuracy")
    (check,) = evaluation.check("gap(accuracy)<=0.25 by small")
    assert (check.result, check.high) == (
        "not shown",
        approx(1 - stats.binomtest(18, 20).proportion_ci().low, abs=0.02),
    )
