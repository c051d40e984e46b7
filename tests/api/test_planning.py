"""Plans give the textbook sizes where those hold, allow for what verdicts use, and are the same from a saved result."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from typer.testing import CliRunner

import truescore as ts
from truescore.cli.flags import FLAG_TERMS
from truescore.cli.main import app
from truescore.errors import speaking_in

STORED = Path(__file__).parents[1] / "stored"
Z = stats.norm.ppf(0.975) + stats.norm.ppf(0.8)


def standard(rng, size):
    return stats.zscore(rng.normal(size=size), ddof=1)


def graded(rng, items=400, gap=0.02, **options):
    """Two models whose item scores differ by `gap`, with a standard deviation of 1."""
    old = rng.normal(size=items)
    return ts.evaluate_items({"old": old, "new": old + gap + standard(rng, items)}, **options)


def risks(rng, rows=500, **options):
    y = rng.random(rows) < 0.3
    signal = rng.normal(size=rows) + 1.3 * y
    return ts.evaluate(
        y, y_score={"a": expit(signal - 1), "b": expit(signal + rng.normal(0, 0.2, rows) - 1)}, **options
    )


def recipes(rng, luck, by_item):
    """Four runs of two recipes. `luck` moves a whole run, and `by_item` one recipe's score of an item."""

    def runs():
        shared = by_item * rng.normal(size=200)
        return ts.Runs([shared + skill + rng.normal(0, 0.05, 200) for skill in luck * standard(rng, 4)])

    return ts.evaluate_items({"old": runs(), "new": runs()})


def judged(rng):
    human = (rng.random((2, 2000)) < 0.6).astype(float)
    judge = np.abs(human - (rng.random(human.shape) < 0.05))
    human[:, 80:] = np.nan
    return ts.evaluate_items(dict(zip("ab", judge, strict=True)), human=dict(zip("ab", human, strict=True)))


def reloaded(result, tmp_path):
    result.save_json(tmp_path / "pilot.json")
    return ts.load(tmp_path / "pilot.json")


def command(*words):
    with speaking_in(FLAG_TERMS):
        return CliRunner().invoke(app, ["plan", *map(str, words)], catch_exceptions=False).output


def test_accuracy_gets_the_rows_of_an_exact_interval():
    rows = ts.plan("accuracy", expect=0.9, width=0.04).rows
    interval = stats.binomtest(round(0.9 * rows), rows).proportion_ci()
    assert interval.high - interval.low == pytest.approx(0.04, rel=0.01)
    assert ts.plan("mean", expect=0.9, width=0.04).rows == rows
    assert ts.plan("accuracy", expect=0.9, width=0.04, confidence=0.99).rows > 1.6 * rows


@pytest.mark.parametrize(
    ("metric", "options", "counted"),
    [
        ("sensitivity", {}, 0.2),
        ("specificity", {}, 0.8),
        ("precision", {}, 0.2),
        ("precision", {"recall": 0.4}, 0.1),
        ("npv", {"recall": 0.3}, 0.7),
    ],
)
def test_a_rate_counts_only_the_rows_of_its_denominator(metric, options, counted):
    plan = ts.plan(metric, expect=0.8, width=0.05, prevalence=0.2, **options)
    assert plan.rows * counted == pytest.approx(4 * 1.96**2 * 0.16 / 0.05**2, rel=0.04)
    assert plan.events == round(0.2 * plan.rows)


@pytest.mark.parametrize("metric", ["roc_auc", "calibration_slope", "calibration_intercept", "oe_ratio"])
def test_the_planned_rows_give_the_width(rng, metric):
    expected = {"expect": 0.8, "width": 0.02} if metric == "roc_auc" else {"roc_auc": 0.8, "width": 0.1}
    rows = ts.plan(metric, prevalence=0.2, **expected).rows
    gap = np.sqrt(2) * stats.norm.ppf(0.8)
    y = rng.random(rows) < 0.2
    p = expit(gap * (rng.normal(size=rows) + gap * y) - gap**2 / 2 + np.log(0.25))
    estimate = ts.evaluate(y, y_score=p, metrics=metric)[metric]
    assert estimate.high - estimate.low == pytest.approx(expected["width"], rel=0.1)


def test_a_default_roc_auc_is_stated():
    assert "only a default" in repr(ts.plan("calibration_slope", width=0.2, prevalence=0.1)).replace("\n  ", " ")


@pytest.mark.parametrize(
    ("metric", "options", "argument", "words"),
    [
        ("recall", {"expect": 0.8, "width": 0.1}, "prevalence", "the share of rows that are positive"),
        ("accuracy", {"width": 0.1}, "expect", "the value that you expect"),
        ("accuracy", {"expect": 0.8}, "width", "full width"),
        ("accuracy", {"expect": 80, "width": 0.1}, "expect", "above 0 and below 1"),
        ("accuracy", {"expect": 0.8, "width": float("nan")}, "width", "above 0 and below 1"),
        ("accuracy", {"expect": 0.8, "width": 1e-9}, "width", "Not even a trillion"),
        ("accuracy", {"expect": 0.8, "width": 0.1, "sd": 1}, "sd", "plays no part"),
        ("mean", {"expect": 7.5, "width": 0.1}, "expect", "standard deviation as `sd`"),
        ("precision", {"expect": 0.1, "width": 0.1, "prevalence": 0.5, "recall": 0.9}, "expect", "no model that"),
        ("rmse", {"expect": 3, "width": 0.1}, "metric", "evaluate a pilot"),
        ("ndcg@10", {"expect": 0.5, "width": 0.1}, "metric", "evaluate a pilot"),
    ],
)
def test_a_plan_without_data_refuses_with_the_remedy(metric, options, argument, words):
    with pytest.raises(ts.InputError, match=words) as caught:
        ts.plan(metric, **options)
    assert caught.value.argument == argument


def test_a_plain_pilot_gives_the_textbook_size_and_agrees_with_rows_needed(rng):
    pilot = graded(rng)
    assert pilot.plan(difference=0.05).rows == pytest.approx((Z / 0.05) ** 2, rel=0.02)
    assert pilot.plan(difference=0.05, power=0.9).rows == pytest.approx((3.2415 / 0.05) ** 2, rel=0.02)
    assert pilot.plan(width=0.1, reference="old").rows == pytest.approx((2 * 1.96 / 0.1) ** 2, rel=0.02)
    assert pilot.plan(difference=0.02).rows == pytest.approx(pilot.compare("old", "new")["mean"].rows_needed, rel=0.06)
    assert "which is enough" in pilot.plan(difference=0.5).summary


def test_more_models_need_more_rows_in_the_plan_and_in_rows_needed(rng):
    old = rng.normal(size=400)
    scores = {"old": old, "new": old + 0.02 + standard(rng, 400)} | {name: rng.normal(-1, 1, 400) for name in "abcd"}
    pilot = ts.evaluate_items(scores)
    rows = pilot.plan(difference=0.02).rows
    assert rows > 1.5 * (Z / 0.02) ** 2
    assert pilot.compare("old", "new")["mean"].rows_needed == pytest.approx(rows, rel=0.06)


def test_few_groups_get_the_size_of_a_t_test(rng):
    ids = np.arange(6).repeat(20)
    old = rng.normal(size=120)
    pilot = ts.evaluate_items(
        {"old": old, "new": old + 0.3 + standard(rng, 6)[ids] + rng.normal(0, 1e-4, 120)}, groups=ids
    )
    groups = np.arange(3, 200)
    margin = stats.nct.ppf(0.8, 5, 1.96) / Z
    for gap in (1, 0.3):
        power = stats.nct.sf(stats.t.ppf(0.975, groups - 1), groups - 1, gap * np.sqrt(groups) / margin)
        assert pilot.plan(difference=gap).groups == pytest.approx(groups[power >= 0.8][0], rel=0.02)
    plan = pilot.plan(difference=0.3)
    assert plan.rows == 20 * plan.groups
    assert pilot.compare("old", "new")["mean"].rows_needed == pytest.approx(plan.rows, rel=0.05)
    assert "too small to show well" in pilot.plan(difference=1).assumptions[-1]


def test_a_gap_needs_disagreement_that_identical_models_do_not_show():
    right = np.arange(500) % 5 > 0
    plan = ts.evaluate_items({"a": right, "b": right}).plan(difference=0.01)
    # A verdict takes six items on which only the better model is right.
    assert stats.binom.sf(5, plan.rows, 0.01) == pytest.approx(0.8, abs=0.07)
    assert "must disagree more" in " ".join(plan.assumptions)


def test_a_plan_with_runs_says_which_remedy_cannot_do_alone(rng):
    seeds = recipes(rng, luck=0.1, by_item=0.01).plan(difference=0.05)
    assert (seeds.rows, seeds.rows_alone) == (200, None)
    assert seeds.runs == pytest.approx(2 * (stats.nct.ppf(0.8, 6, 1.96) * 0.1 / 0.05) ** 2, rel=0.1)
    assert "With only 4 runs, no number of items would do." in seeds.summary
    items = recipes(rng, luck=0.001, by_item=1).plan(difference=0.1)
    assert (items.runs, items.runs_alone) == (4, None)
    assert "On the present items, no number of runs would do." in items.summary
    both = recipes(rng, luck=0.1, by_item=1).plan(difference=0.05)
    assert both.rows > 200 and both.runs > 4 and both.rows_alone is both.runs_alone is None


def test_labels_grow_first_and_items_only_once_all_are_labelled(rng):
    pilot = judged(rng)
    some = pilot.plan(difference=0.08)
    assert some.rows == 2000 and 80 < some.labels < 2 * 0.24 * (Z / 0.08) ** 2
    assert "has the finding nonrandom-labels" in some.assumptions[0]
    every = pilot.plan(difference=0.01)
    assert every.labels == every.rows == pytest.approx(2 * 0.24 * (Z / 0.01) ** 2, rel=0.25)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: risks(rng, groups=np.arange(500) // 10, metrics=["roc_auc", "f1", "calibration_slope"]),
        lambda rng: risks(rng, time=np.arange(500), metrics="log_loss"),
        lambda rng: risks(rng, intervals="classic", metrics=["roc_auc", "accuracy"]),
        lambda rng: recipes(rng, 0.1, 0.5),
        judged,
    ],
)
def test_a_saved_result_gives_the_same_plans(rng, tmp_path, make):
    live = make(rng)
    saved = reloaded(live, tmp_path)
    for metric in live.compare(*live.models):
        for goal in ({"difference": 0.03}, {"width": 0.05}, {"width": 0.05, "reference": live.models[0]}):
            assert saved.plan(metric, **goal) == live.plan(metric, **goal)


def test_a_lone_model_is_planned_against_the_baseline(rng):
    y = rng.random(400) < 0.5
    pilot = ts.evaluate(y, y_score=rng.random(400))
    plan = pilot.plan("roc_auc", difference=0.05)
    assert plan.reference == "baseline" and plan.rows == pytest.approx((Z / 0.05) ** 2 / 3, rel=0.15)
    with pytest.raises(ts.InputError, match="Add a second model"):
        pilot.plan("recall", difference=0.05)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "Give either `difference`"),
        ({"difference": 0.1, "width": 0.1}, "Give either `difference`"),
        ({"difference": -0.1}, "above 0"),
        ({"difference": 0.1, "power": 80}, "below 1"),
        ({"difference": 0.1, "model": "neww"}, 'Did you mean "new"'),
        ({"difference": 0.1, "model": "new", "reference": "new"}, "two different models"),
    ],
)
def test_a_pilot_refuses_with_the_remedy(rng, options, words):
    with pytest.raises(ts.InputError, match=words):
        graded(rng, 30).plan(**options)


@pytest.mark.parametrize(
    "path", [*STORED.glob("*/evaluation.json"), STORED / "24d235c/search.json"], ids=lambda path: path.parent.name
)
def test_a_release_s_result_is_refused_with_the_remedy(path):
    with pytest.raises(ts.InputError, match=r"Evaluate (the data again|or cross-validate)"):
        command(path, "--difference", 0.01)


def test_the_command_plans_without_data_and_from_a_saved_result(rng, tmp_path):
    planned = ts.plan("roc_auc", expect=0.8, width=0.05, prevalence=0.1)
    assert command("roc_auc", "--expect", 0.8, "--width", 0.05, "--prevalence", 0.1).strip() == repr(planned)
    pilot = graded(rng)
    reloaded(pilot, tmp_path)
    shown = json.loads(command(tmp_path / "pilot.json", "--difference", 0.05, "--json"))
    assert shown == pilot.plan(difference=0.05).to_dict() and shown["model"] == "new"
    with pytest.raises(ts.InputError, match="--difference needs a pilot"):
        command("roc_auc", "--difference", 0.01)
    with pytest.raises(ts.InputError, match="--expect is for plans without data"):
        command(tmp_path / "pilot.json", "--expect", 0.8)


def test_the_page_plans_only_where_the_comparison_is_unclear(rng):
    unclear = graded(rng, gap=0.05)
    assert f"plan on about {unclear.plan(difference=0.05).rows:,} items" in unclear.to_html()
    assert "How much more data" not in graded(rng, gap=0.5).to_html()
