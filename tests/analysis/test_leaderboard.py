"""Many models: ranks, and verdicts that allow for all pairs in any order."""

from itertools import combinations, permutations

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import binary, blurred
from scipy import stats

import truescore as ts

Y, P = binary(300)
SCORES = {"a": blurred(P, 3, 1), "b": blurred(P, 0.8, 2), "c": blurred(P, 0.5, 3), "d": P}


def test_the_order_of_the_models_changes_only_the_reference():
    seen = set()
    for order in list(permutations(SCORES))[::5]:
        ev = ts.evaluate(Y, y_score={name: SCORES[name] for name in order}, metrics=["roc_auc", "f1", "log_loss"])
        pairs = tuple(found for pair in combinations("abcd", 2) for found in ev.compare(*pair).values())
        seen.add((ev.summary()["summary"], tuple(ev.leaderboard().rows()), repr(pairs)))
        assert set(ev.comparisons["reference"]) == {order[0], "baseline"}
    assert len(seen) == 1


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy", "log_loss"])
def test_ranks_and_adjusted_intervals_agree_with_the_verdicts(metric):
    ev = ts.evaluate(Y, y_score=SCORES)
    board = ev.leaderboard(metric)
    assert board.columns == ["model", "value", "low", "high", "rank_low", "rank_high", "tied_with_best"]
    assert board["value"].is_sorted(descending=metric != "log_loss")
    for model, value, low, high, best, worst, tied in board.rows():
        found = [ev.compare(other, model)[metric] for other in SCORES if other != model]
        verdicts = [one.verdict for one in found]
        assert (best, worst, tied) == (1 + verdicts.count("worse"), 4 - verdicts.count("better"), best == 1)
        assert (value, low, high) == (ev[model, metric].value, ev[model, metric].low, ev[model, metric].high)
        for one in found:
            assert (one.verdict == "inconclusive") == (one.low_adjusted <= 0 <= one.high_adjusted)
            assert one.low_adjusted < one.low and one.high < one.high_adjusted
    assert not board["tied_with_best"].all()
    alone = ts.evaluate(Y, y_score={name: SCORES[name] for name in "ab"}).compare("a", "b")[metric]
    assert (alone.low, alone.high) == (ev.compare("a", "b")[metric].low, ev.compare("a", "b")[metric].high)


def test_independent_models_get_tukeys_range(rng):
    y = np.arange(1500.0)
    models = {f"m{at}": y + rng.uniform(1, 2, 1500) for at in range(8)}
    found = [ts.evaluate(y, models, metrics="mae", random_state=seed).compare("m1", "m2")["mae"] for seed in range(4)]
    growth = np.mean([(one.high_adjusted - one.value) / (one.high - one.value) for one in found])
    assert growth == approx(stats.studentized_range.ppf(0.95, 8, np.inf) / np.sqrt(2) / 1.96, rel=0.02)


def test_copies_of_a_model_cost_no_power():
    found = ts.evaluate(Y, y_score={"a": SCORES["a"], **dict.fromkeys("bcdefg", P)}).compare("a", "b")["roc_auc"]
    assert found.low_adjusted == approx(found.low, rel=0.05)


def test_a_clear_difference_survives_sixty_models():
    wrong = np.where(np.arange(300) < 40, 1 - Y, Y)
    noise = np.random.default_rng(0).random((59, 300)) < 0.02
    ev = ts.evaluate(Y, {"poor": wrong, **{f"m{at}": Y ^ flips for at, flips in enumerate(noise)}}, metrics="accuracy")
    board = ev.leaderboard()
    assert (board["model"][-1], board["rank_low"][-1] > 50, board["tied_with_best"].sum() > 55) == ("poor", True, True)


def test_a_saved_result_has_the_leaderboard_and_every_pair():
    ev = ts.evaluate(Y, y_score=SCORES)
    ev.save_json("r.json")
    loaded = ts.load("r.json")
    assert loaded.leaderboard().equals(ev.leaderboard())
    assert ev.to_dict()["leaderboard"] == ev.leaderboard().to_dicts()
    assert loaded.compare("c", "b")["log_loss"] == ev.compare("c", "b")["log_loss"]


def test_a_model_without_the_metric_comes_last_with_no_rank():
    board = ts.evaluate(Y, {"labels": Y}, SCORES, metrics="roc_auc").leaderboard()
    assert board.select("model", "rank_low", "tied_with_best").row(-1) == ("labels", None, False)
    assert board["rank_high"].max() == 4


def test_asah_has_one_headline_and_its_page_shows_the_interval_that_decides(shared):
    table = pl.read_csv(shared / "data/asah.csv")
    results = [
        ts.evaluate(table["outcome"], y_score={name: table[name] for name in order}, pos_label="Poor")
        for order in permutations(["s100b", "wfns", "ndka"])
    ]
    (headline,) = {ev.summary()["summary"] for ev in results}
    assert headline.startswith("wfns scores best (ROC AUC 0.82), but its lead over s100b (0.73) could be chance.")
    found = results[0].compare("s100b", "wfns")["roc_auc"]
    assert found.low > 0 > found.low_adjusted
    assert f"({-found.high_adjusted:+.2f} to {-found.low_adjusted:+.2f})" in results[0].to_html()
