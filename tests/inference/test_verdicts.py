"""Verdicts and the intervals of differences."""

import numpy as np
import pytest
from pytest import approx
from samples import binary
from scipy import stats
from scipy.special import expit

import truescore as ts


def test_any_two_of_eight_models_can_get_a_verdict(rng, y):
    """A perfect model beats one that is right 60% of the time."""
    models = {f"m{k}": np.where(rng.random(300) < 0.6, y, 1 - y) for k in range(7)} | {"perfect": y}
    assert ts.evaluate(y, models, metrics="accuracy").compare("m1", "perfect")["accuracy"].verdict == "better"


def test_many_small_classes_get_a_verdict_on_accuracy(rng):
    """Accuracy 0.63 on 3,000 rows beats 0.001, though each class has three rows."""
    truth = np.arange(3000) % 1000
    guess = np.where(rng.random(3000) < 0.63, truth, (truth + 1) % 1000)
    ev = ts.evaluate(truth, guess, task="multiclass", metrics="accuracy")
    assert ev.compare("baseline", ev.models[0])["accuracy"].verdict == "better"


@pytest.mark.slow
def test_the_classic_interval_for_an_accuracy_difference_covers(rng, y):
    """The number of rows on which two models disagree is random too."""
    covered = 0
    for draw in rng.random((150, 300)):
        models = {"a": np.where(draw < 0.02, 1 - y, y), "b": np.where(draw > 0.65, 1 - y, y)}
        found = ts.evaluate(y, models, metrics="accuracy", intervals="classic").compare("a", "b")["accuracy"]
        covered += found.low <= 0.02 - 0.35 <= found.high
    assert covered / 150 >= 0.9


def test_a_difference_stays_in_its_possible_range(rng):
    """Two ROC AUCs differ by 1 at most, however few the groups."""
    for _ in range(20):
        groups, scores = np.arange(12) // 3, dict(zip("ab", rng.random((2, 12)), strict=True))
        found = ts.evaluate(np.arange(12) % 3 == 0, y_score=scores, groups=groups).compare("a", "b")["roc_auc"]
        assert not (found.low < -1 or found.high > 1), found


def test_certainty_that_happened_to_be_right_wins_no_verdict_on_log_loss(rng):
    """Stating 0 or 1 and being wrong once in 200 rows costs 0.18. Stating 0.98 costs 0.04."""
    verdicts = []
    for _ in range(100):
        truth = rng.random(100) < 0.3
        label = truth ^ (rng.random(100) < 0.005)
        scores = {"modest": np.where(label, 0.98, 0.02), "certain": label * 1.0}
        ev = ts.evaluate(truth, y_score=scores, metrics="log_loss")
        verdicts.append(ev.compare("modest", "certain")["log_loss"].verdict)
    assert verdicts.count("better") <= 5


def guesses(rng, y, count, right=0.6):
    return {f"m{k}": np.where(rng.random(len(y)) < right, y, 1 - y) for k in range(count)}


@pytest.mark.parametrize(
    ("count", "options"), [(20, {}), (60, {}), (5, {"confidence": 0.999}), (9, {"intervals": "classic"})]
)
def test_the_draws_suffice_for_any_family(rng, y, count, options):
    y = y[:80]
    ev = ts.evaluate(y, guesses(rng, y, count) | {"perfect": y}, metrics="f1", **options)
    assert [ev.compare(name, "perfect")["f1"].verdict for name in ("m0", "m2")] == ["better", "better"]
    assert ev.compare("m1", "m2")["f1"].verdict == "inconclusive"


def test_many_small_classes_get_few_false_verdicts(rng):
    truth, verdicts = np.arange(120) // 3, []
    for _ in range(20):
        rates = {"a": 0.5, "b": 0.5, "good": 0.9}
        models = {name: np.where(rng.random(120) < rate, truth, truth[::-1]) for name, rate in rates.items()}
        ev = ts.evaluate(truth, models, task="multiclass", metrics="accuracy")
        verdicts.append([ev.compare("a", name)["accuracy"].verdict for name in ("b", "good")])
    assert np.sum(np.array(verdicts) == ["inconclusive", "better"], axis=0).min() >= 18


@pytest.mark.parametrize(("holding", "judged"), [(4, False), (5, True)])
@pytest.mark.parametrize("classes", [2, 7])
def test_a_verdict_needs_five_groups_outside_the_commonest_class(classes, holding, judged):
    groups = np.arange(240) // 6
    truth = np.where(groups < holding, 1 + np.arange(240) % (classes - 1), 0)
    found = ts.evaluate(truth, {"a": 0 * truth, "b": truth}, groups=groups).compare("a", "b")["accuracy"]
    assert (found.reason is None, np.isfinite(found.p_adjusted)) == (judged, judged)


def test_a_ranking_rests_on_its_rarest_class(three):
    truth, scores = three
    kept = (truth > 0) | (np.cumsum(truth == 0) <= 4)
    found = ts.evaluate(truth[kept], y_score=scores[kept]).compare("baseline", "model")
    assert (found["roc_auc_ovr"].verdict, found["log_loss"].reason) == ("inconclusive", None)


@pytest.mark.parametrize("counts", [(30, 10, 60), (12, 0, 5), (0, 7, 40), (0, 0, 50), (9, 3, 0), (0, 12, 0)])
def test_the_classic_bounds_of_an_accuracy_difference_add_one_adverse_row(rng, counts):
    gained, lost, same = counts
    kind, y = np.repeat([0, 1, 2], counts), np.arange(sum(counts)) % 2
    ev = ts.evaluate(y, {"a": y ^ (kind == 0), "b": y ^ (kind == 1)}, metrics="accuracy", intervals="classic")
    expected = []
    for shapes, level in (((gained, lost + 1, same), 0.025), ((gained + 1, lost, same), 0.975)):
        cells = rng.gamma(shapes, size=(200_000, 3))
        expected.append(np.quantile((cells[:, 0] - cells[:, 1]) / cells.sum(axis=1), level))
    found = ev.compare("a", "b")["accuracy"]
    assert (found.low, found.high) == approx(expected, abs=0.005)
    assert found.p_value == approx(stats.binomtest(gained, gained + lost).pvalue if gained + lost else 1)


@pytest.mark.parametrize("intervals", ["robust", "classic"])
@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "brier_score", "accuracy"])
def test_a_nearly_whole_difference_stops_at_one(metric, intervals):
    y = np.arange(12) % 2
    good = np.where(np.arange(12) == 0, 1.0, y * 0.99)
    ev = ts.evaluate(y, y_score={"bad": 1.0 - y, "good": good}, intervals=intervals, metrics=metric)
    found = ev.compare("bad", "good")[metric]
    assert max(-found.low, found.high) <= 1
    assert ev.compare("baseline", "good")["roc_auc"].high <= 0.5
    assert ev.compare("baseline", "bad")["roc_auc"].low == -0.5


def test_differences_of_numbers_stay_in_range():
    y = np.arange(1.5, 13)
    ev = ts.evaluate(y, {"bad": -y, "good": y + 5 * (y == 6.5)})
    assert ev.compare("baseline", "good")["r2"].high == 1
    assert ev.compare("bad", "good")["r2"].high > 10
    assert ev.compare("bad", "good")["smape"].low == -1
    heavy = ts.evaluate(y, {"bad": -y, "good": y}, sample_weight=4**y).compare("bad", "good")["median_absolute_error"]
    assert (heavy.low, heavy.high) == (-np.inf, np.inf)


def stated(truth, classes, top):
    return np.where(np.eye(classes)[truth], top, (1 - top) / (classes - 1))


# What a mistake costs at the loss's clip.
CERTAIN = -np.log(np.finfo(float).eps)
WEIGHTS = 1 + np.arange(120) % 4 * 3


@pytest.mark.parametrize(
    ("classes", "options", "units"),
    [
        (2, {}, 120),
        (4, {}, 120),
        (2, {"sample_weight": WEIGHTS}, WEIGHTS.sum() ** 2 / (WEIGHTS**2).sum()),
        (2, {"counts": np.full(120, 3)}, 360),
        (2, {"groups": np.arange(120) // 4}, 30),
        (2, {"time": np.arange(120)}, 10),
        (2, {"fold": np.arange(120) // 24}, 120),
        (2, {"row_id": np.arange(120) % 60}, 60),
    ],
)
def test_a_log_loss_difference_allows_for_half_a_confident_mistake(classes, options, units):
    truth = np.arange(120) % classes
    scores = {"modest": stated(truth, classes, 0.98), "certain": stated(truth, classes, 1)}
    ev = ts.evaluate(truth, y_score=scores | {"same": scores["modest"]}, metrics="log_loss", **options)
    gain = -np.log(0.98)
    pseudo = (CERTAIN + np.log(0.02 / (classes - 1)) - gain) / units
    for reference in ("modest", "same"):
        found = ev.compare(reference, "certain")["log_loss"]
        assert (found.low, found.high) == approx((-gain, pseudo * stats.gamma.ppf(0.975, 0.5) - gain), rel=0.02)
        assert found.p_value == approx(min(2 * stats.gamma.sf(gain / pseudo, 0.5), 1), abs=0.03)


@pytest.mark.parametrize("copies", [1, 10])
def test_the_confident_mistake_adds_to_the_t_test(rng, copies):
    """The model doubles the other's log odds. Copies of a row within a group move as one row."""
    y, old = binary(150)
    new = old**2 / (old**2 + (1 - old) ** 2)
    gaps = np.log(np.where(y, old / new, (1 - old) / (1 - new)))
    extra = np.log([old / new, (1 - old) / (1 - new)])
    down, up = (np.sum(stakes**4) / np.sum(stakes**3) for stakes in (-extra.min(axis=0), extra.max(axis=0)))
    drawn = (
        gaps.mean() + stats.sem(gaps) * rng.standard_t(149, 400_000) + (up - down) / 150 * rng.gamma(0.5, size=400_000)
    )
    scores, groups = {"old": old.repeat(copies), "new": new.repeat(copies)}, np.arange(150).repeat(copies)
    found = ts.evaluate(y.repeat(copies), y_score=scores, groups=groups).compare("old", "new")["log_loss"]
    assert found.low == approx(stats.ttest_1samp(gaps, 0).confidence_interval().low)
    assert found.high == approx(np.quantile(drawn, 0.975), abs=0.001)


def test_certainty_wins_nothing_where_both_models_state_some(y):
    modest = np.where(y, 0.9, 0.1)
    scores = {"few": np.where(np.arange(300) < 90, y, modest), "most": np.where(np.arange(300) >= 90, y, modest)}
    assert ts.evaluate(y, y_score=scores).compare("few", "most")["log_loss"].verdict == "inconclusive"


def test_certainty_may_fail_a_whole_group_at_a_time(rng):
    """The rows look independent, yet 40 groups cannot show that no group is all wrong."""
    y = np.arange(4000) % 2
    scores = {"modest": np.abs(y - rng.uniform(0.01, 0.3, 4000)), "certain": y * 1.0}
    alone, grouped = (
        ts.evaluate(y, y_score=scores, metrics="log_loss", groups=groups).compare("modest", "certain")["log_loss"]
        for groups in (None, np.arange(4000) // 100)
    )
    assert (alone.verdict, grouped.verdict) == ("better", "inconclusive")
    pseudo = (CERTAIN + np.log(np.abs(y - scores["modest"])).mean() - np.log(4000)) / 40
    assert grouped.high - grouped.value == approx(pseudo * stats.gamma.ppf(0.975, 0.5), rel=0.02)


@pytest.mark.parametrize(("rows", "verdict"), [(60, "inconclusive"), (300, "better"), (300_000, "better")])
def test_certainty_beats_the_baseline_only_on_enough_rows(rows, verdict):
    y = np.arange(rows) % 2
    found = ts.evaluate(y, y_score=y * 1.0, metrics="log_loss").compare("baseline", "model")["log_loss"]
    assert found.verdict == verdict
    assert found.high - found.value == approx((CERTAIN - 2 * np.log(2)) / rows * stats.gamma.ppf(0.975, 0.5), rel=0.02)


@pytest.mark.parametrize("size", [1, 15])
def test_ordinary_models_keep_most_of_the_t_tests_power_on_log_loss(rng, size):
    ours = plain = 0
    for _ in range(40):
        y, shared = rng.random(300) < 0.5, rng.normal(size=300)
        odds = {str(gap): gap * ((shared + rng.normal(size=300)) / 2**0.5 + gap * (y - 0.5)) for gap in (1.5, 2)}
        scores = {name: expit(logit) for name, logit in odds.items()}
        ev = ts.evaluate(y, y_score=scores, metrics="log_loss", groups=np.arange(300) // size)
        ours += ev.compare("1.5", "2")["log_loss"].verdict == "better"
        losses = [np.logaddexp(0, np.where(y, -logit, logit)).reshape(-1, size).sum(axis=1) for logit in odds.values()]
        plain += stats.ttest_rel(*losses).pvalue < 0.05
    assert ours >= 0.85 * plain >= 20


def clipped_log_loss(y, p, sample_weight):
    return np.average(-np.log(np.where(y, p, 1 - p).clip(1e-15)), weights=sample_weight)


@pytest.mark.parametrize("metric", ["brier_score", "own"])
def test_stating_certainty_does_not_win_on_rows_that_happen_to_lack_a_mistake(metric):
    if metric == "own":
        metric = ts.metrics.custom(clipped_log_loss, needs="probabilities", best="lower")
    y = np.arange(30) % 2
    ev = ts.evaluate(y, y_score={"soft": 0.05 + 0.9 * y, "hard": y * 1.0}, metrics=[metric])
    assert ev.compare("soft", "hard")[metric].verdict == "inconclusive"


def test_agreement_on_a_few_rows_is_no_proof_of_equality():
    scores = {"old": [0.113, 0.724, 0.331, 0.902], "new": [0.412, 0.553, 0.471, 0.584]}
    assert not ts.evaluate([0, 1, 0, 1], y_score=scores).check("roc_auc>=old-0.001")[0]
    y = np.arange(12) % 2
    assert not ts.evaluate(y, {"old": y, "new": y}).check("selection_rate<=old+0.001")[0]


def test_in_time_order_the_leaderboard_agrees_with_the_verdict(rng):
    truth, season = rng.normal(size=1600), np.sin(np.arange(1600) * np.pi / 100) / 2
    errors = {"a": 1 + season, "b": 1.1 - season, "c": 3}
    models = {name: truth + error + rng.normal(0, 0.1, 1600) for name, error in errors.items()}
    ev = ts.evaluate(truth, models, time=np.arange(1600), metrics="mae")
    assert ev.compare("a", "b")["mae"].verdict == "worse"
    assert ev.leaderboard()["tied_with_best"].to_list() == [True, False, False]


def test_a_function_that_heeds_weights_is_not_blamed_for_equal_errors():
    def absolute_error(y, predicted, sample_weight):
        return np.average(np.abs(y - predicted), weights=sample_weight)

    truth, metric = np.arange(40) * 0.5, ts.metrics.custom(absolute_error, needs="values", best="lower")
    assert ts.evaluate(truth, truth, metrics=[metric])[metric].reason is None
