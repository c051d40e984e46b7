"""What the user sees of weak spots: the frame, the sentences, the page and the rule."""

import json
import re
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

import truescore as ts

ROWS = 4000
COLUMNS = ["model", "rule", "kind", "rows", "value", "low", "high", "elsewhere"]
UNSEEN = "Each spot was found on one half of the rows and measured on the other."
HINDSIGHT = "Ignore a spot whose columns are not known at prediction time."


class FromRisk(ClassifierMixin, BaseEstimator):
    def __init__(self, power=1.0):
        self.power = power

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        risk = np.asarray(X["biased"]) ** self.power
        return np.column_stack([1 - risk, risk])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@cache
def table():
    rng = np.random.default_rng(0)
    job = rng.choice(["<b>temp</b>", "secret_fixed", "secret_free"], ROWS, p=[0.1, 0.5, 0.4])
    is_temp = job == "<b>temp</b>"
    logit = rng.normal(-1.5, 1.2, ROWS)
    true_risk = expit(logit + 2 * is_temp)
    unsure = np.where(is_temp, 0.5, expit(3 * logit))
    amount = rng.normal(50, 10, ROWS)
    return pl.DataFrame(
        {
            "job": job,
            "noise": rng.normal(size=ROWS),
            "y": (rng.random(ROWS) < true_risk).astype(int),
            "biased": expit(logit),
            "right": true_risk,
            "blurred": np.where(is_temp, true_risk, expit(logit + rng.normal(0, 2.5, ROWS))),
            "toss": (rng.random(ROWS) < unsure).astype(int),
            "unsure": unsure,
            "amount": amount,
            "cost": amount + 8 * is_temp + rng.normal(0, 4, ROWS),
        }
    )


@cache
def biased():
    return ts.evaluate("y", y_score="biased", data=table(), explore=["job", "noise"], require="weak_spots==0")


def said(result):
    assert len(repr(result).splitlines()) <= 30
    return " ".join(repr(result).split())


def loaded(result, tmp_path, **changes):
    document = result.to_dict()
    document["exploration"] |= changes
    (tmp_path / "result.json").write_text(json.dumps(document))
    return ts.load(tmp_path / "result.json")


def test_a_wrong_spot_has_its_row_its_positions_and_its_sentence():
    result = biased()
    spot = result.weak_spots.row(0, named=True)
    assert result.weak_spots.columns[:8] == COLUMNS
    assert (spot["rule"], spot["kind"]) == ('job is "<b>temp</b>"', "wrong")
    assert result.weak_spot_rows(0).tolist() == np.flatnonzero(table()["job"] == "<b>temp</b>").tolist()
    assert (
        f'For the {spot["rows"] / ROWS:.0%} of rows where job is "<b>temp</b>", the model says {spot["stated"]:.0%} '
        f'for class "1", and the true rate is {spot["observed"]:.0%}. This is a wrong spot, which can be mended.'
    ) in said(result)
    assert f"{UNSEEN} {HINDSIGHT}" in said(result)
    assert re.search(r"job is .+ wrong +says", result.details())
    assert '| job is "&lt;b>temp&lt;/b>" | wrong |' in result.to_markdown()


def test_positions_count_the_rows_that_were_left_out():
    weights = np.arange(ROWS) % 3
    result = ts.evaluate("y", y_score="biased", data=table(), sample_weight=weights, explore=["job"])
    is_in_spot = (table()["job"] == "<b>temp</b>").to_numpy() & (weights > 0)
    assert result.weak_spot_rows(0).tolist() == np.flatnonzero(is_in_spot).tolist()
    assert "of rows (by weight) where job is" in said(result)


def test_the_page_holds_the_rules_as_text_and_no_other_values():
    page = biased().to_html()
    assert "Wrong: job is &#34;&lt;b&gt;temp&lt;/b&gt;&#34;" in page
    assert "<b>temp" not in page
    assert "secret" not in page + json.dumps(biased().to_dict())


def test_a_loaded_result_shows_the_same_but_has_no_rows(tmp_path):
    result = loaded(biased(), tmp_path)
    assert result.weak_spots.equals(biased().weak_spots)
    assert result.details() == biased().details()
    with pytest.raises(AssertionError, match=r"fails for .+: the search found 1 wrong or regressed spot"):
        result.require("weak_spots==0")
    with pytest.raises(ts.InputError, match="A saved result does not hold the rows"):
        result.weak_spot_rows(0)


@pytest.mark.parametrize("index", [-1, 9, 0.5, "0", True])
def test_a_bad_index_is_refused(index):
    with pytest.raises(ts.InputError, match="`index`"):
        biased().weak_spot_rows(index)


def test_regression_states_the_mean_prediction_and_the_mean_truth():
    result = ts.evaluate("cost", "amount", data=table(), explore=["job"])
    spot = result.weak_spots.row(0, named=True)
    assert f"predicts {spot['stated']:.1f} on average, and the truth averages {spot['observed']:.1f}." in said(result)


def test_overconfidence_states_how_sure_and_how_often_right(tmp_path):
    spot = biased().to_dict()["exploration"]["spots"][0] | {"symptom": "overconfidence", "label": None}
    result = loaded(biased(), tmp_path, spots=[spot | {"stated": 0.996, "observed": 0.7}] * 9)
    assert "the model is 99.6% sure of the likeliest class, and is right 70.0% of the time." in said(result)
    assert "There are 9 weak spots in all." in said(result)


def test_a_hard_spot_beside_a_wrong_spot_does_not_deny_the_bias(tmp_path):
    wrong = biased().to_dict()["exploration"]["spots"][0]
    result = loaded(biased(), tmp_path, spots=[wrong, wrong | {"kind": "hard"}])
    assert "This is a hard spot that no wrong spot explains" in said(result)


def test_the_page_explains_a_wrong_spot_that_scores_well(tmp_path):
    wrong = biased().to_dict()["exploration"]["spots"][0]
    explanation = "The spot scores no worse than the other rows"
    assert explanation in loaded(biased(), tmp_path, spots=[wrong | {"elsewhere": 0.9}]).to_html()
    assert explanation not in biased().to_html()


def test_what_could_have_been_missed_has_two_figures(tmp_path):
    sensitivity = {"share": 0.05, "rows": 200, "metric_gap": 23166.0, "bias": 47311.0}
    result = ts.evaluate("cost", "amount", data=table(), explore=["noise"])
    result = loaded(result, tmp_path, spots=[], sensitivity=sensitivity)
    assert "a bias of up to about 47,000, or a gap in MAE of up to about 23,000." in said(result)


def test_a_regressed_spot_names_the_rival():
    result = ts.evaluate("y", y_score={"old": "blurred", "new": "biased"}, data=table(), explore=["job"])
    assert "new is worse than old: Brier score is" in said(result)
    assert "This is a regressed spot, which can be mended." in said(result)
    assert result.check("new: weak_spots==0")[0].value == 2


def test_a_hard_spot_passes_the_rule():
    result = ts.evaluate("toss", y_score="unsure", data=table(), explore=["job"], require="weak_spots==0")
    assert result.weak_spots["kind"].to_list() == ["hard"]
    assert [checked.result for checked in result.requirements] == ["holds"]
    assert "This is a hard spot: no bias was found" in said(result)
    assert 'No wrong spot was found in the column "job".' in said(result)


def test_with_no_spot_the_output_says_what_could_have_been_missed():
    result = ts.evaluate("y", y_score="right", data=table(), explore=["noise"])
    assert result.weak_spots.is_empty()
    assert result.weak_spots.schema == biased().weak_spots.schema
    assert (
        'No weak spot was found in the column "noise". In a spot of 5% of the rows, the search could have missed '
        "a bias of up to about"
    ) in said(result)
    result.require("weak_spots==0")


@pytest.mark.parametrize(
    "rule", ["weak_spots = 0", "weak-spots<=0", "Weak spots < 1", "no weak spots", "no_weak_spots"]
)
def test_the_rule_has_several_spellings(rule):
    assert [checked.result for checked in biased().check(rule, f"{biased().models[0]}: {rule}")] == ["fails"] * 2


@pytest.mark.parametrize(
    "rule", ["weak_spots<=2", "weak_spots>=0", "weak_spots", "weak_spots==0 by job", "weak_spots<0"]
)
def test_other_bars_on_weak_spots_are_refused(rule):
    with pytest.raises(ts.InputError, match="can only require that there are none"):
        biased().check(rule)


def test_a_threshold_refuses_the_rule():
    with pytest.raises(ts.InputError, match="cannot choose a threshold"):
        biased().choose_threshold(require="weak_spots==0")


def test_the_rule_does_not_pass_without_a_search_that_could_fail_it(tmp_path):
    unexplored = ts.evaluate("y", y_score="right", data=table(), require="weak_spots==0")
    few = ts.evaluate("y", y_score="right", data=table()[:50], explore=["job"])
    labels = ts.evaluate("y", "toss", data=table(), explore=["job"])
    reasons = {
        "no search for weak spots was run": unexplored,
        "could not run": few,
        "can show only hard spots": labels,
        "this model was not searched": loaded(biased(), tmp_path, models=["other"], spots=[]),
    }
    for reason, result in reasons.items():
        with pytest.raises(AssertionError, match=f"is not shown to hold .+{reason}"):
            result.require("weak_spots==0")
    assert not any(unexplored.requirements)
    assert "The search for weak spots could not run: a search needs 100 rows, and there are 50." in said(few)
    with pytest.raises(ts.InputError, match="No search for weak spots was run"):
        _ = unexplored.weak_spots


def test_studies_and_searches_have_spots_and_rules():
    rows = table().select("job", "biased", "y")
    shared = {"explore": ["job"], "require": "weak_spots==0", "cv": 3}
    study = ts.cross_validate(FromRisk(), rows, "y", **shared)
    search = ts.search(FromRisk(), {"power": [1.0, 3.0]}, rows, "y", **shared)
    for result in (study, search):
        assert result.weak_spots["kind"][0] == "wrong"
        assert result.weak_spot_rows(0).tolist() == biased().weak_spot_rows(0).tolist()
        assert "This is a wrong spot" in said(result)
        assert HINDSIGHT not in said(result)
        assert result.to_dict()["requirements"][0]["result"] == "fails"
    assert search.evaluation.check("weak_spots==0")[0].result == "fails"
