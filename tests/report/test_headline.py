"""The headline: first whatever undoes it, then the verdict, then what to do."""

import numpy as np
import pandas as pd
import pytest
from samples import binary, blurred
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import truescore as ts

Y, P = binary(1500)
TRUTH = pd.Series(Y, name="relapse")
TABLE = pd.DataFrame({"relapse": Y, "age": P, "paid": Y * 7.5})[:200]


def headline(result):
    return result.summary()["summary"]


def loaded(result):
    result.save_json("r.json")
    return ts.load("r.json")


def test_it_names_the_target_and_the_leader_and_says_what_to_do():
    found = headline(ts.evaluate(TRUTH, y_score={"new": P, "old": blurred(P, 2)}))
    assert found.startswith("Use new. It is better than old at predicting relapse. ROC AUC is 0.")


def test_losing_to_the_baseline_or_on_other_metrics_comes_first():
    useless = headline(ts.evaluate(Y, y_score={"a": 1 - P, "b": 1 - blurred(P, 3)}, metrics="roc_auc"))
    assert useless.startswith("The leader, b, is worse than guessing. Do not rely on it.")
    assert "Use b" not in useless
    timid = headline(ts.evaluate(Y, y_score={"a": blurred(P, 0.7), "b": 0.45 + P / 9}, metrics=["roc_auc", "log_loss"]))
    assert timid.startswith("Use b if ROC AUC matters most. The metrics disagree: a is better on log loss.")


@pytest.mark.parametrize("nested", [True, False])
def test_a_leak_comes_first_and_no_score_is_promised(nested):
    found = ts.search("linear", {"C": [1]}, TABLE, "relapse", nested=nested)
    assert headline(found).startswith('Column "paid" seems to leak relapse')
    assert not any(word in repr(found) + found.to_html() for word in ("Expect ", "excellent"))
    accepted = ts.search("linear", {"C": [1]}, TABLE, "relapse", nested=nested, accept="leaky-column")
    assert headline(accepted).startswith("Expect ROC AUC")


def test_failed_fits_come_first_and_findings_before_the_tables():
    study = ts.cross_validate({"good": "linear", "bad": LogisticRegression(C=-1)}, TABLE[["age"]], Y[:200], cv=3)
    assert headline(study).startswith('Fits of "bad" failed')
    for shown in (repr(study), study.to_markdown()):
        assert shown.index("failed-fits") < shown.index("Average precision")
    wider = ts.cross_validate("linear", TABLE[["age"]].assign(other=P[200:400]), Y[:200], cv=3)
    assert "Checks of the table found no leaky columns" in repr(wider)
    unread = ts.cross_validate(LogisticRegression(), sparse.csr_matrix(P[:200, None]), Y[:200], cv=3)
    assert "No leak check" in repr(unread)


def test_a_saved_result_keeps_its_gate():
    leaky = ts.cross_validate("linear", TABLE, "relapse", cv=3)
    accepted = ts.cross_validate("linear", TABLE, "relapse", cv=3, accept="leaky-column")
    with_a_loser = ts.search(LogisticRegression(), {"C": [-1, 1]}, P[:200, None], Y[:200], cv=3)
    results = leaky, leaky.choose_threshold(maximize="f1"), accepted, with_a_loser
    assert [loaded(one).check("accuracy>0.5")[0].result for one in results] == ["not shown"] * 2 + ["holds"] * 2


@pytest.mark.parametrize("rule", ["recall>=0.9", "fpr<=0.1", "precision>=0.7"])
@pytest.mark.parametrize("groups", [None, np.arange(1500) // 5])
def test_a_certified_threshold_passes_its_own_rule(rule, groups):
    cut = ts.choose_threshold(Y, P, require=rule, groups=groups)
    ts.evaluate(Y, y_score=P, threshold=cut.value, groups=groups).require(rule)
    cost = np.mean((cut.value <= P)[Y == 0]) if "recall" in rule else np.mean((cut.value > P)[Y == 1])
    assert f"{cost:.1%} of the {'negative' if 'recall' in rule else 'positive'} rows" in headline(cut)


def test_a_rule_on_a_tuned_threshold_goes_by_the_cross_fitted_score(rng):
    cut = ts.choose_threshold(rng.integers(0, 2, 100), rng.random(100), maximize="accuracy")
    (found,) = cut.check("accuracy>0.45")
    assert found.low == cut.expected.low < cut["accuracy"].low


def test_a_p_value_at_its_floor_says_so():
    assert "<0.002" in ts.evaluate(Y, {"old": Y ^ (P > 0.6), "new": Y}, metrics="accuracy").details()


def test_a_bias_is_not_judged_against_a_constant_that_has_none(rng):
    def bias(y_true, y_pred, sample_weight):
        return np.average(y_pred - y_true, weights=sample_weight)

    y, errors = rng.normal(size=(2, 200))
    ev = ts.evaluate(y, y + errors / 9, metrics=[ts.metrics.custom(bias, needs="values", best=0, name="mean_error")])
    assert (ev.findings, "baseline" in headline(ev)) == ([], False)


def test_a_result_at_an_infinite_threshold_opens():
    assert loaded(ts.evaluate(Y, y_score=P - 0.5, threshold=np.inf))["recall"].value == 0


def test_metrics_that_all_lose_to_the_baseline_do_not_disagree(rng):
    truth = rng.normal(size=200)
    found = headline(ts.evaluate(truth, truth + 3 * rng.normal(size=200)))
    assert (
        found.startswith("The model is worse than a constant prediction. Do not rely on it.")
        and "disagree" not in found
    )


def test_it_does_not_advise_a_model_that_misses_a_rule_or_games_its_metric():
    missed = headline(ts.evaluate(Y, y_score={"new": P, "old": blurred(P, 2)}, require="new: roc_auc>=0.999"))
    assert missed.startswith("Not passed: new fails roc_auc>=0.999. new is better than old.") and "Use" not in missed
    assert "Use" not in headline(ts.evaluate(Y, y_score={"all": P * 0 + 0.9, "good": P}, metrics="recall"))


def test_a_copy_of_the_leader_does_not_hide_another_tie():
    models = {"a": P[:80], "a2": P[:80], "c": blurred(P, 1)[:80]}
    found = headline(ts.evaluate(Y[:80], y_score=models, metrics="roc_auc"))
    assert "rows would settle it" in found and "will do" not in found


def test_a_check_that_needs_more_rows_is_not_said_to_have_passed():
    assert "leaky columns" not in str(ts.cross_validate("linear", TABLE[:18], "relapse", cv=2))


@pytest.mark.parametrize(("sound", "shrunk"), [("a", "b"), ("b", "a")])
def test_other_metrics_settle_a_tie_whatever_the_names(sound, shrunk):
    assert headline(ts.evaluate(Y, y_score={sound: P, shrunk: P / 10})).startswith(
        f"Use {sound}. This test cannot separate a and b on ROC AUC, but {sound} is better on log loss and Brier score."
    )


def test_a_weak_slice_qualifies_the_advice_and_mape_does_not(rng):
    is_bad = np.arange(1500) < 200
    printed = str(ts.evaluate(Y, y_score=np.where(is_bad, 1 - P, P), by={"k": is_bad}))
    assert printed.splitlines()[2].startswith('The model is weak where k is "True"')
    truth = rng.normal(size=2000)
    assert headline(ts.evaluate(truth, truth + rng.normal(0, 0.5, 2000))).startswith("The model is better")
