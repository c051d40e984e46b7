"""Intervals and verdicts that allow for training runs."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import truescore as ts
from truescore.inference.runs import RunSpread, VarianceSources
from truescore.inference.variance import model_noise

RNG = np.random.default_rng(0)
TRUTH = RNG.random(2000) < 0.4
SHARED = RNG.normal(size=2000)


def scores(skills, rng=RNG, own_noise=0.2):
    return [expit(skill * TRUTH + SHARED + own_noise * rng.normal(size=2000) - 0.5) for skill in skills]


OLD = scores([0.8, 1.0, 1.2])
NEW = scores([0.9, 1.1, 1.3, 1.5])
RECIPES = {"old": ts.Runs(OLD), "new": ts.Runs(NEW)}


@pytest.fixture(scope="module")
def result():
    return ts.evaluate(TRUTH, y_score=RECIPES, metrics=["roc_auc", "accuracy", "log_loss"])


def test_a_recipes_value_is_the_mean_over_its_runs(result):
    assert result["new", "roc_auc"].value == pytest.approx(np.mean([roc_auc_score(TRUTH, run) for run in NEW]))


@pytest.mark.parametrize("intervals", ["robust", "classic"])
@pytest.mark.parametrize("metric", ["roc_auc", "accuracy", "log_loss"])
def test_where_the_runs_dominate_the_gap_has_welchs_interval(metric, intervals):
    gap = ts.evaluate(TRUTH, y_score=RECIPES, metrics=metric, intervals=intervals).compare("old", "new")[metric]
    values = ([ts.evaluate(TRUTH, y_score=run, metrics=metric)[metric].value for run in runs] for runs in (NEW, OLD))
    welch = stats.ttest_ind(*values, equal_var=False).confidence_interval()
    assert (gap.low, gap.high) == pytest.approx((welch.low, welch.high), abs=0.06 * (welch.high - welch.low))
    assert gap.verdict == "inconclusive"
    assert gap.rows_needed is None


def test_where_the_runs_dominate_a_score_has_students_interval():
    runs = scores([0.8, 1, 1.2])
    estimate = ts.evaluate(TRUTH, y_score=ts.Runs(runs))["roc_auc"]
    student = stats.ttest_1samp([roc_auc_score(TRUTH, run) for run in runs], 0).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx((student.low, student.high), abs=0.012)


def test_runs_that_hardly_differ_leave_the_interval_of_the_rows():
    runs = scores([1, 1, 1], own_noise=0.01)
    recipe, single = (ts.evaluate(TRUTH, y_score=model)["roc_auc"] for model in (ts.Runs(runs), runs[0]))
    assert (recipe.low, recipe.high) == pytest.approx((single.low, single.high), abs=0.002)


def test_a_recipe_seldom_beats_itself():
    def has_verdict(seed):
        rng = np.random.default_rng(seed)
        recipes = {name: ts.Runs(scores(rng.normal(1, 0.1, 3), rng)) for name in "ab"}
        return ts.evaluate(TRUTH, y_score=recipes, metrics="log_loss").compare("a", "b")["log_loss"].p_value < 0.05

    assert sum(map(has_verdict, range(60))) <= 6


def test_the_order_of_runs_and_of_models_plays_no_part(result):
    turned = ts.evaluate(TRUTH, y_score={"new": ts.Runs(NEW[::-1]), "old": ts.Runs(OLD[::-1])}, metrics="roc_auc")
    assert turned["new", "roc_auc"].low == pytest.approx(result["new", "roc_auc"].low)
    assert turned.compare("old", "new")["roc_auc"].low == pytest.approx(result.compare("old", "new")["roc_auc"].low)


def test_one_unlucky_run_in_a_slice_flags_no_weak_slice():
    half = np.arange(2000) % 2
    runs = [np.where(half, run, other) for run, other in zip(scores([1.5] * 3), scores([1.5, 1.5, 0]), strict=True)]

    def codes(model):
        return [finding.code for finding in ts.evaluate(TRUTH, y_score=model, by={"half": half}).findings]

    assert "weak-slice" in codes(runs[2])
    assert "weak-slice" not in codes(ts.Runs(runs))


def test_a_leaderboard_of_recipes_keeps_those_that_only_their_seeds_set_apart():
    recipes = RECIPES | {"third": ts.Runs(scores([0.6, 0.9, 1.2]))}
    board = ts.evaluate(TRUTH, y_score=recipes, metrics="roc_auc").to_dict()["leaderboard"]
    assert [standing["tied_with_best"] for standing in board] == [True] * 3


def test_the_answer_names_the_larger_source_and_survives_saving(result, tmp_path):
    assert (
        "Add training runs to settle it. The figures are means over 3 training runs of old and 4 of new"
        in (result.to_dict()["summary"])
    )
    assert result.to_dict()["gap_uncertainty"]["share_of_runs"] > 0.95
    result.save_json(tmp_path / "result.json")
    page = ts.load(tmp_path / "result.json").to_html()
    assert "How much depends on the training seed?" in page
    assert "show the first training run alone" in page


def test_a_verdict_on_single_runs_says_that_it_is_about_those_fitted_models(result):
    assert "about these two fitted models" in str(ts.evaluate(TRUTH, y_score={"old": OLD[0], "new": ts.Runs(NEW[:1])}))
    assert "fitted models" not in result.details()
    assert "show each recipe's first run" in result.details()
    assert "old was trained once" in ts.evaluate(TRUTH, y_score=RECIPES | {"old": OLD[0]}).to_dict()["summary"]


def test_more_rows_shrink_the_interaction_but_not_the_luck_of_the_seeds():
    sources = VarianceSources(2.0, 99, (RunSpread(4, variance=12.0, interaction=4.0),))
    assert sources.share_of_runs == 2.5 / 4
    assert sources.at(4, 8) == VarianceSources(1 / 4 + 1 / 8, 399, (RunSpread(8, 9.0, 1.0),))


def test_sites_share_the_luck_of_the_runs():
    result = ts.evaluate(TRUTH, y_score=ts.Runs(OLD), metrics="roc_auc", by={"site": np.arange(2000) % 10})
    pooled = result.across("site").row(0, named=True)
    whole = result["roc_auc"]
    assert pooled["high"] - pooled["low"] == pytest.approx(whole.high - whole.low, rel=0.2)


def test_the_draws_that_relate_models_hold_the_luck_of_the_runs(result):
    assessment = result._source.assessment
    noise = model_noise(assessment.main, assessment.scored("new"), assessment.draws())
    assert noise.var() == pytest.approx(assessment.variance_sources(assessment.main, "new").variance, rel=0.1)


def test_the_same_runs_under_two_names_leave_no_uncertainty_to_explain():
    result = ts.evaluate(TRUTH, y_score={"a": ts.Runs(OLD), "b": ts.Runs(OLD)}, metrics="roc_auc")
    assert result.compare("a", "b")["roc_auc"].high == 0
    assert "Of the uncertainty" not in result.to_dict()["summary"]


@pytest.mark.parametrize("metric", ["log_loss", "precision"])
def test_the_allowance_for_an_unseen_row_is_not_that_of_whichever_run_came_first(metric):
    runs = [run[:200] for run in (*OLD, *scores([4], own_noise=2))]
    results = (
        ts.evaluate(TRUTH[:200], y_score={"a": ts.Runs(order), "b": NEW[0][:200]}, metrics=metric)
        for order in (runs, runs[::-1])
    )
    first, second = (result.compare("a", "b")[metric] for result in results)
    assert (first.low, first.high) == pytest.approx((second.low, second.high))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_runs_of_huge_values_get_the_interval_of_small_ones_to_scale():
    rng = np.random.default_rng(0)
    truth, *runs = rng.normal(size=(4, 50))
    small, huge = (
        ts.evaluate(truth * scale, {"recipe": ts.Runs([run * scale for run in runs])}, metrics="mae")["mae"]
        for scale in (1, 1e100)
    )
    # The runs' values seed their noise, so the bounds differ as they would with another seed.
    assert (huge.low, huge.high) == pytest.approx((small.low * 1e100, small.high * 1e100), rel=0.01)
