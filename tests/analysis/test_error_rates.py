"""Slice flags, certified thresholds and cross-fitting, against exact tests and simulated error rates."""

import numpy as np
import pytest
from pytest import approx
from samples import binary
from scipy import stats
from scipy.special import expit, logit, ndtr
from sklearn import metrics as sk

import truescore as ts


def flagged(wrong, size, **options):
    """The flagged slices, where slice k of `size` rows has wrong[k] mistakes."""
    region, y = np.arange(len(wrong)).repeat(size), np.arange(len(wrong) * size) % 2
    guess = y ^ (np.arange(len(y)) % size < np.repeat(wrong, size))
    names = np.array([f"r{at}" for at in range(len(wrong))])
    by = {"region": names[region]}
    models = dict.fromkeys(options.pop("models", ["model"]), guess)
    slices = ts.evaluate(y, models, by=by, **{"metrics": "accuracy"} | options).slices
    return sorted(set(slices.filter("flagged")["slice"]))


def fisher(own, size, rest, others):
    """The draws of two rates, each with one adverse pseudo-row, are those of Fisher's exact test."""
    return stats.fisher_exact([[own, size - own], [rest, others - rest]], alternative="greater").pvalue


@pytest.mark.parametrize("slices", [2, 12])
@pytest.mark.parametrize("intervals", ["robust", "classic"])
def test_a_slice_is_flagged_where_fishers_test_survives_holm(slices, intervals):
    adjusted = {own: slices * fisher(own, 50, 10 * (slices - 1), 50 * (slices - 1)) for own in range(10, 40)}
    unproven = max(own for own, p_value in adjusted.items() if p_value > 0.08)
    proven = min(own for own, p_value in adjusted.items() if p_value < 0.03)
    assert proven - unproven <= 3
    assert flagged([unproven] + [10] * (slices - 1), 50, intervals=intervals) == []
    assert flagged([proven] + [10] * (slices - 1), 50, intervals=intervals) == ["r0"]


def test_holm_counts_every_models_slices():
    assert 0.005 < fisher(22, 50, 10, 50) < 0.01
    assert (flagged([22, 10], 50), flagged([22, 10], 50, models="abcdefgh")) == (["r0"], [])


def test_a_strong_slice_is_not_flagged_and_lower_may_be_better():
    assert flagged([0, 25, 25, 25, 25, 25, 25, 25], 50) == []
    assert flagged([40, 10, 10], 50, metrics="fnr") == ["r0"]


def test_many_slices_get_the_draws_that_a_flag_needs():
    assert flagged([10] + [1] * 69, 10) == ["r0"]


def test_copies_of_rows_do_not_prove_a_slice_weak():
    assert flagged([60, 30], 150) == ["r0"]
    assert flagged([60, 30], 150, groups=np.arange(300) // 10) == []


def test_a_small_slice_of_many_rows_is_set_against_the_rest():
    """On this many rows the rest is the whole minus the slice."""
    row, y = np.arange(21_000), np.arange(21_000) % 2
    for own, expected in ((1033, []), (1085, ["small"])):
        p_value = 2 * fisher(own, 5000, 3120, 16_000)
        assert p_value < 0.003 if expected else p_value > 0.07
        guess = y ^ ((row < own) | (row >= 21_000 - 3120))
        slices = ts.evaluate(y, guess, by={"part": np.where(row < 5000, "small", "large")}, metrics="accuracy").slices
        assert slices.filter("flagged")["slice"].to_list() == expected


@pytest.mark.parametrize(("size", "judged"), [(9, False), (10, True)])
def test_a_slice_and_its_rest_need_ten_units_each(size, judged):
    y, small = np.arange(60) % 2, np.arange(60) < size
    slices = ts.evaluate(y, y ^ small, by={"small": small}, metrics="accuracy").slices
    assert slices.select("rows", "judged", "flagged").rows() == [(size, judged, judged), (60 - size, judged, False)]


def test_a_slices_interval_is_that_of_its_own_rows():
    y, region = np.arange(300) % 2, np.arange(300) < 100
    slices = ts.evaluate(y, y ^ (np.arange(300) < 30), by={"in": region}, metrics="accuracy").slices
    expected = [stats.binomtest(*counts).proportion_ci() for counts in ((70, 100), (200, 200))]
    assert slices["low", "high"].to_numpy() == approx(np.array(expected), abs=0.01)


def test_equal_slices_are_seldom_flagged():
    """Without Holm, about half of these would have a flag."""
    flags = [flagged(np.random.default_rng(seed).binomial(60, 0.3, 15), 60, random_state=seed) for seed in range(20)]
    assert sum(map(bool, flags)) <= 2


def clears(y, called, rule, confidence=0.95):
    return ts.evaluate(y, called * 1, metrics="accuracy", confidence=confidence).check(rule)[0]


def passes(hits, trials, target, alpha):
    return stats.binom.sf(hits - 1, trials, target) <= alpha


@pytest.mark.parametrize(("rows", "starts"), [(300, [50]), (1000, [50, 200]), (1600, [50, 200, 800])])
@pytest.mark.parametrize("spoiled", [0, 25])
def test_precision_walks_down_from_each_start_at_a_share_of_the_error_rate(rows, starts, spoiled):
    """Mistakes at the very top stop the first walk, and leave the later ones."""
    y, p = binary(rows, share=0.5, gap=2)
    order = np.argsort(-p)
    y[order[:spoiled]] = 0
    passed = passes(np.cumsum(y[order]), np.arange(1, rows + 1), 0.75, 0.05 / len(starts))
    ends = [start - 1 + np.argmin(passed[start - 1 :]) - 1 for start in starts if passed[start - 1]]
    cut = ts.choose_threshold(y, p, require="precision>=0.75")
    walked = p[order][: max(ends) + 1][::-1] if ends else []
    boldest = next((t for t in walked if clears(y, p >= t, "precision>=0.75")), None)
    assert cut.value == (boldest and approx(boldest, abs=0.02))
    shares = np.cumsum(y[order]) / np.arange(1, rows + 1)
    assert cut.uncertified == p[order][shares >= min(0.75, shares.max())].min()


@pytest.mark.parametrize(("rule", "confidence"), [("fnr<=0.2", 0.95), ("fpr<=0.2", 0.95), ("recall>=0.8", 0.8)])
def test_error_rates_and_other_levels_follow_the_exact_test(rule, confidence):
    y, p = binary(300)
    cut = ts.choose_threshold(y, p, require=rule, confidence=confidence)
    if rule.startswith("fpr"):
        passing = sorted(t for t in p if passes(np.sum(p[y == 0] < t), np.sum(y == 0), 0.8, 0.05))
    else:
        passing = sorted(t for t in p if passes(np.sum(p[y == 1] >= t), y.sum(), 0.8, 1 - confidence))[::-1]
    assert cut.value == next(t for t in passing if clears(y, p >= t, rule, confidence))


@pytest.mark.parametrize("goal", ["recall", "specificity", "precision"])
@pytest.mark.parametrize("rows", [240, 1400])
def test_a_group_of_copies_certifies_what_one_row_would(goal, rows):
    y, p = binary(rows, share=0.5)
    plain = ts.choose_threshold(y, p, require=f"{goal}>=0.7").value
    groups = np.arange(rows).repeat(4)
    copied = ts.choose_threshold(y.repeat(4), p.repeat(4), require=f"{goal}>=0.7", groups=groups).value
    counted = ts.choose_threshold(y, p, require=f"{goal}>=0.7", counts=np.full(rows, 4)).value
    moved, bolder = (abs(np.sum(p >= plain) - np.sum(p >= other)) for other in (copied, counted))
    assert moved <= bolder / 3


@pytest.mark.parametrize(("groups", "certified"), [(22, False), (36, True)])
def test_recall_of_ninety_percent_needs_about_29_groups(groups, certified):
    y = np.arange(groups * 6) % 2
    cut = ts.choose_threshold(y, y * 1.0, require="recall>=0.9", groups=np.arange(groups * 6) // 6)
    assert (cut.certified, cut.rows_needed) == (certified, None if certified else 42)


@pytest.mark.parametrize("size", [1, 10])
def test_certified_recall_seldom_misses_where_the_samples_best_often_does(size):
    misses = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = np.arange(400) // 10 % 2 if size == 1 else np.arange(400) % 2
        score = (rng.normal(size=400) + rng.normal(size=400 // size).repeat(size)) / np.sqrt(2) + 2 * y
        groups = np.arange(400) // size if size > 1 else None
        cut = ts.choose_threshold(y, expit(score), require="recall>=0.8", groups=groups, random_state=seed)
        misses.append(ndtr(2 - logit([cut.value, cut.uncertified])) < 0.8)
    certified, best = np.sum(misses, axis=0)
    assert certified <= 4 and best >= 12


def test_a_precision_that_is_not_shown_says_how_many_rows_would_do():
    y, p = np.append(np.arange(100) < 80, np.zeros(100)), np.repeat([0.9, 0.1], 100)
    needed = (stats.norm.ppf(0.95) + stats.norm.ppf(0.8)) ** 2 * 0.75 * 0.25 / 0.05**2
    more = 200 * (needed / 100 - 1)
    assert more <= ts.choose_threshold(y, p, require="precision>=0.75").rows_needed <= 1.02 * more
    hopeless = ts.choose_threshold(y, p, require="precision>=0.85")
    assert (hopeless.value, hopeless.rows_needed, hopeless.uncertified) == (None, None, 0.9)


@pytest.mark.parametrize("count", [None, 3])
def test_a_cross_fitted_score_allows_one_and_a_half_times_the_variance(count):
    """With two distinct scores every fold chooses the same threshold."""
    y, counts = np.arange(300) % 2, count and np.full(300, count)
    scores = np.where(y ^ (np.arange(300) < 60), 0.8, 0.2)
    found = [ts.choose_threshold(y, scores, maximize="accuracy", counts=counts, random_state=s) for s in range(5)]
    rows = 200 * (count or 1)
    low, high = stats.binomtest(rows * 4 // 5, rows).proportion_ci()
    assert [cut.expected.value for cut in found] == approx([0.8] * 5)
    assert np.mean([cut.expected.high - cut.expected.low for cut in found]) == approx(high - low, rel=0.05)


@pytest.mark.parametrize("copies", [1, 10])
def test_cross_fitting_holds_out_whole_groups(copies):
    """On noise, a threshold that has seen a row's copies does better than chance on it."""
    y, groups = (np.arange(30) % 2).repeat(copies), np.arange(30).repeat(copies) if copies > 1 else None
    cuts = [
        ts.choose_threshold(y, np.random.default_rng(s).random(30).repeat(copies), maximize="accuracy", groups=groups)
        for s in range(20)
    ]
    assert np.mean([cut["accuracy"].value for cut in cuts]) > 0.58
    assert np.mean([cut.expected.value for cut in cuts]) < 0.53


def test_thresholds_for_the_first_class_and_with_weights():
    y, p = binary(120)
    weights = np.arange(120) % 7 + 1
    cut = ts.choose_threshold(1 - y, p, pos_label=0, costs={"fp": 3, "fn": 2}, sample_weight=weights)
    costs = {t: np.average(np.where(y, 2 * (p < t), 3 * (p >= t)), weights=weights) for t in p}
    assert (cut.value, cut["cost"].value) == approx(min(costs.items(), key=lambda pair: pair[1]))
    assert cut["baseline", "cost"].value == approx(min(2 * weights @ y, 3 * weights @ (1 - y)) / weights.sum())
    assert cut.table.filter(threshold=cut.value)["recall"][0] == approx(
        sk.recall_score(y, p >= cut.value, sample_weight=weights)
    )


@pytest.mark.parametrize("copies", [1, 3])
def test_reliability_bins_have_exact_intervals_on_their_units(copies):
    y, p = binary(300)
    table = ts.evaluate(y.repeat(copies), y_score=p.repeat(copies), groups=np.arange(300).repeat(copies)).calibration()
    bins = [y[(start <= p) & (p < stop)] for start, stop in table["from", "to"].rows()]
    assert table["rows"].to_list() == [copies * len(rows) for rows in bins]
    expected = [stats.binomtest(rows.sum(), len(rows)).proportion_ci() for rows in bins]
    assert table["low", "high"].to_numpy() == approx(np.array(expected), abs=1e-6)
