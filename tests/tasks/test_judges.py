"""A judge's scores, corrected by human labels."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import truescore as ts
from truescore.analysis.label_variance import label_variance

ITEMS = 600


def table(labels, seed=0, rates=None, flattery=None, errors=0.03):
    """Return 0/1 scores. The judge errs at random, and passes a share of the failures of a model that it flatters."""
    rng = np.random.default_rng(seed)
    ease = rng.random(ITEMS)
    is_labelled = rng.permutation(ITEMS) < labels
    parts = []
    for model, rate in (rates or {"plain": 0.6, "wordy": 0.45}).items():
        truth = np.where(rng.random(ITEMS) < 0.7, ease, rng.random(ITEMS)) < rate
        judge = truth ^ (rng.random(ITEMS) < errors) | (rng.random(ITEMS) < (flattery or {}).get(model, 0))
        scores = {"truth": 1.0 * truth, "judge": 1.0 * judge, "human": np.where(is_labelled, truth, np.nan)}
        about = {"item": np.arange(ITEMS), "passage": np.arange(ITEMS) // 10, "topic": np.repeat(list("abcd"), 150)}
        parts.append(pl.DataFrame({"model": model, **about, **scores}))
    return pl.concat(parts)


def judged(data, **arguments):
    return ts.evaluate_items("judge", human="human", model="model", item="item", data=data, **arguments)


def labels_alone(data, **arguments):
    return ts.evaluate_items("human", model="model", item="item", data=data.drop_nans("human"), **arguments)


def width(figure):
    return figure.high - figure.low


def text(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def flattered():
    return judged(table(200, flattery={"wordy": 0.5}), by="topic")


def test_the_mean_is_the_labels_mean_moved_by_the_judges_gap():
    data = table(40).filter(model="plain")
    labelled = data.drop_nans("human")
    human = np.append(labelled["human"], [0, 0, 1, 1])
    judge = np.append(labelled["judge"], [0, 1, 0, 1])
    slope = np.polyfit(judge, human, 1, w=np.sqrt([1] * 40 + [0.5, 0.7, 0.7, 0.5]))[0]
    expected = labelled["human"].mean() + slope * (data["judge"].mean() - labelled["judge"].mean())
    result = judged(data)["mean"]
    assert result.value == approx(expected)
    assert result.method == "prediction-powered interval with pseudo-rows"
    assert width(result) < 0.75 * width(labels_alone(data)["mean"])


def test_a_useless_judge_leaves_clopper_and_pearsons_interval():
    data = table(30).filter(model="plain").with_columns(judge=pl.lit(1.0))
    passes = int(data.drop_nans("human")["human"].sum())
    result = judged(data)["mean"]
    assert result.value == approx(passes / 30)
    assert (result.low, result.high) == approx(tuple(stats.binomtest(passes, 30).proportion_ci()), abs=0.015)


@pytest.mark.parametrize("groups", [None, "passage"])
def test_with_every_item_labelled_the_answer_is_that_of_the_humans(groups):
    data = table(ITEMS, rates={"a": 0.6, "b": 0.55, "c": 0.4}, flattery={"c": 0.5})
    result, humans = (evaluate(data, groups=groups, by="topic") for evaluate in (judged, labels_alone))
    assert result.frame().equals(humans.frame())
    assert result.comparisons.equals(humans.comparisons)
    assert result.leaderboard().equals(humans.leaderboard())
    assert result.slices.equals(humans.slices)
    assert "Every item has a human label, so these figures are the humans' alone." in text(result)


def test_differences_and_ranks_agree_with_the_means():
    result = judged(table(60, rates={"a": 0.7, "b": 0.55, "c": 0.5, "d": 0.3}, flattery={"c": 0.3}))
    beaten_by = dict.fromkeys(result.models, 0)
    for first, second in combinations(result.models, 2):
        gap = result.compare(first, second)["mean"]
        assert gap.value == approx(result[second, "mean"].value - result[first, "mean"].value)
        assert gap.low <= gap.value <= gap.high
        assert (gap.p_value < 0.05) == (gap.low > 0 or gap.high < 0)
        if gap.verdict != "inconclusive":
            beaten_by[first if gap.verdict == "better" else second] += 1
    assert {model: rank - 1 for model, rank in result.leaderboard()["model", "rank_low"].rows()} == beaten_by


def test_the_judge_adds_no_noise_between_models_that_humans_score_alike():
    data = table(100, rates={"a": 0.6}, errors=0.1)
    mistakes = np.random.default_rng(1).random(ITEMS) < 0.1
    twin = data.with_columns(model=pl.lit("b"), judge=(pl.col("truth") - mistakes).abs())
    both = pl.concat([data, twin])
    gap, alone = (evaluate(both).compare("a", "b")["mean"] for evaluate in (judged, labels_alone))
    assert (gap.low, gap.high) == approx((min(alone.low, gap.value), max(alone.high, gap.value)))
    assert gap.verdict == "inconclusive"


def test_models_may_be_labelled_on_different_items():
    data = table(ITEMS, rates={"a": 0.7, "b": 0.4})
    data = data.with_columns(human=pl.when(pl.col("item") % 8 == (pl.col("model") == "a")).then("human"))
    gap = judged(data).compare("a", "b")["mean"]
    assert gap.low < -0.3 < gap.high
    assert gap.verdict == "worse"


@pytest.mark.parametrize("bounds", [None, (-20, 20)])
def test_lower_is_better_mirrors_higher_is_better(bounds):
    rng = np.random.default_rng(0)
    truth = {"a": rng.normal(3, 1, 300), "b": rng.normal(4, 1, 300)}
    judge = {"a": truth["a"] + rng.normal(0.8, 0.3, 300), "b": truth["b"] + rng.normal(0, 0.3, 300)}
    is_labelled = rng.permutation(300) < 100
    human = {model: np.where(is_labelled, scores, np.nan) for model, scores in truth.items()}
    higher, lower = (ts.evaluate_items(judge, human=human, best=best, bounds=bounds) for best in ("higher", "lower"))
    assert higher["a", "mean"].value == approx(lower["a", "mean"].value)
    assert higher["a", "mean"].low < 3 < higher["a", "mean"].high
    assert [result.compare("a", "b")["mean"].verdict for result in (higher, lower)] == ["better", "worse"]
    assert higher.compare("a", "b")["mean"].low == approx(lower.compare("a", "b")["mean"].low)
    assert lower.agreement["bias"].to_list() == approx([0.8, 0], abs=0.1)
    assert "The judge favours a over b" in text(higher)
    assert "The judge favours b over a" in text(lower)
    assert lower.agreement["agreement"].is_nan().all()
    assert lower.agreement["correlation"].min() > 0.9


def test_labels_of_a_few_whole_groups_count_as_those_groups():
    rng = np.random.default_rng(0)
    passage = np.arange(ITEMS) // 10
    truth = rng.normal(size=ITEMS)
    judge = truth + rng.normal(size=60)[passage]

    def interval(labels, groups):
        return ts.evaluate_items(judge, human=np.where(np.arange(ITEMS) < labels, truth, np.nan), groups=groups)["mean"]

    assert width(interval(40, passage)) > 1.5 * width(interval(40, None))
    assert interval(10, passage).reason == "all human labels are in one of the groups"


def test_a_slice_with_few_or_no_labels_never_shows_the_judges_score():
    keeps = ((pl.col("topic") == "b") & (pl.col("item") < 152)) | (pl.col("topic") > "b")
    result = judged(table(ITEMS).filter(model="plain").with_columns(human=pl.when(keeps).then("human")), by="topic")
    slices = {row["slice"]: row for row in result.slices.to_dicts()}
    assert np.isnan(slices["a"]["value"])
    assert slices["a"]["reason"] == "no item there has a human label"
    assert slices["b"]["high"] - slices["b"]["low"] > 0.75
    assert slices["b"]["reason"] == "the score rests on only 2 human labels"
    assert "2 of the 4 slices have under 10 human labels, which is too few for a reliable score." in text(result)
    assert not any(result.check("mean>0.01 by topic"))
    assert '"b": the score rests on only 2 human labels' in result.across("topic")["reason"][0]


def test_weak_slices_follow_the_humans_and_not_the_judge():
    data = table(240, rates={"a": 0.7}).with_columns(
        human=pl.col("human") * (pl.col("topic") != "a"), judge=pl.col("judge") * (pl.col("topic") != "b")
    )
    assert judged(data, by="topic").slices.filter("flagged")["slice"].to_list() == ["a"]


def test_agreement_has_the_bias_and_kappa(flattered):
    data = table(200, flattery={"wordy": 0.5}).filter(model="wordy")
    labelled = data.drop_nans("human")
    row = flattered.agreement.filter(model="wordy").to_dicts()[0]
    assert row["labels"] == 200
    assert row["judge_mean"] == approx(data["judge"].mean())
    assert row["bias"] == approx(row["judge_mean"] - flattered["wordy", "mean"].value)
    assert 0 < row["bias_low"] < (data["judge"] - data["truth"]).mean() < row["bias_high"]
    assert row["agreement"] == approx((labelled["judge"] == labelled["human"]).mean())
    assert row["kappa"] == approx(cohen_kappa_score(labelled["judge"], labelled["human"]))


def test_the_answer_names_the_judges_favourite_and_its_own_verdict(flattered):
    assert text(flattered).startswith("Use plain.")
    assert "The judge favours wordy over plain beyond chance" in text(flattered)
    assert "The judge alone would have named wordy the winner" in text(flattered)
    fair = text(judged(table(200)))
    assert "favours" not in fair
    assert "would have" not in fair


def test_tables_of_single_items_say_whose_scores_they_show(flattered):
    assert flattered.mistakes("plain").columns == ["row", "row_id", "judge", "human"]
    assert set(flattered.disagreements("plain", "wordy")["scored_by"]) == {"judge"}
    assert "By the judge's scores, wordy does better on" in flattered.details()
    assert "Which items are hardest, according to the judge?" in flattered.to_html()


def test_a_loaded_result_has_the_agreement(flattered, tmp_path):
    flattered.save_json(tmp_path / "result.json")
    loaded = ts.load(tmp_path / "result.json")
    assert loaded.agreement.equals(flattered.agreement)
    assert loaded.details() == flattered.details()
    assert "Does the judge agree with the humans?" in loaded.to_html()


def test_an_unclear_difference_asks_for_human_labels():
    close = judged(table(20, rates={"a": 0.6, "b": 0.5}, errors=0.2))
    assert "human labels of each model would settle it, and this test has 20." in text(close)
    too_few = text(judged(table(5)))
    assert "a test needs 10 human labels of each model, and a model has only 5." in too_few
    assert "Add human labels of more items to settle it." in too_few


def test_the_variance_at_more_labels_is_foreseen():
    def variances(labels):
        assessments = (judged(table(labels, seed, errors=0.1))._source.assessment for seed in range(6))
        return [label_variance(assessment, assessment.main, "plain", "wordy") for assessment in assessments]

    pilots = variances(100)
    for labels in (300, ITEMS):
        real = np.mean([variance.variance for variance in variances(labels)])
        assert np.mean([pilot.at(labels) for pilot in pilots]) == approx(real, rel=0.2)
    assert [pilots[0].variance / pilots[0].at(pilots[0].labels_for(growth)) for growth in (2, 50)] == approx([2, 50])


@pytest.mark.parametrize("metric", ["pass@1", "mean_rank"])
def test_no_other_metric_is_left_to_the_judge(flattered, metric):
    with pytest.raises(ts.InputError, match=r"Human labels (correct only the metric mean|cannot correct mean_rank)"):
        judged(table(30), metrics=metric)
    with pytest.raises(ts.InputError, match="Human labels correct only the metric mean"):
        flattered["plain", metric]


def test_runs_are_refused_beside_human_labels():
    data = pl.concat(table(30, seed).with_columns(seed=seed) for seed in range(2))
    with pytest.raises(ts.InputError, match="not supported for a model with several training runs"):
        judged(data, run="seed")


def test_agreement_needs_human_labels():
    with pytest.raises(ts.InputError, match="This result has no human labels"):
        _ = ts.evaluate_items([0, 1, 1]).agreement


def test_labels_that_move_together_in_groups_widen_the_interval():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(100), 10)
    human = rng.normal(size=100)[groups]
    labels = np.where(np.isin(groups, rng.choice(100, 30, replace=False)), human, np.nan)
    estimate = ts.evaluate_items(rng.normal(size=1000), human=labels, groups=groups)["mean"]
    assert estimate.high - estimate.low == pytest.approx(2 * 2.05 * np.nanstd(labels) / np.sqrt(29), rel=0.25)
