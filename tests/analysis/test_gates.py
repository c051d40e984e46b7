"""Rules and baselines: a gate that cannot tell does not pass."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_pinball_loss

import truescore as ts


@pytest.mark.parametrize("rule", ["neg_mean_absolute_error>=-0.5", "neg_mean_squared_error>old"])
def test_a_neg_name_keeps_its_sign_or_is_refused(rng, rule):
    """The new model's MAE is 4, and the old one's 0.08."""
    truth, noise = rng.normal(size=(2, 300))
    ev = ts.evaluate(truth, {"old": truth + 0.1 * noise, "new": truth + 5 * noise})
    with pytest.raises((AssertionError, ts.InputError)):
        ev.require(rule)


def test_a_numeric_bar_exempts_only_a_model_that_a_rule_names(command, rng, y, p):
    """Listing the weak model first does not let it through."""
    pd.DataFrame({"y": y, "weak": rng.random(300), "strong": p}).to_csv("t.csv", index=False)
    line = "evaluate t.csv --truth y --score weak --score strong --require roc_auc>=0.8"
    assert (command(line).status, command(line, "--require", "roc_auc>weak").status) == (1, 0)


@pytest.mark.parametrize("rule", ["roc_auc>=0.6", "roc_auc>baseline"])
def test_no_rule_holds_when_a_model_failed(X, y, rule):
    """The surviving model does not stand in for the one whose fits all failed."""
    study = ts.cross_validate({"old": LogisticRegression(), "new": LogisticRegression(C=-1)}, X, y)
    with pytest.raises((AssertionError, ts.InputError)):
        study.require(rule)


def test_no_rule_holds_while_a_column_leaks(rng, y):
    """A score that comes from a leak clears no bar."""
    study = ts.cross_validate("linear", pd.DataFrame({"a": rng.random(300), "refund": y + rng.random(300)}), y)
    assert "leaky-column" in [finding.code for finding in study.findings]
    with pytest.raises((AssertionError, ts.InputError)):
        study.require("roc_auc>=0.9")


def test_a_constant_never_beats_the_baseline_of_a_custom_metric(rng):
    """The best constant for this loss is the 90th percentile, not the mean."""

    def pinball90(y_true, y_pred, sample_weight):
        return mean_pinball_loss(y_true, y_pred, sample_weight=sample_weight, alpha=0.9)

    metric = ts.metrics.custom(pinball90, needs="values", best="lower")
    ev = ts.evaluate(rng.normal(size=300), np.full(300, 1.5), metrics=[metric])
    assert all(row["verdict"] != "better" for row in ev.to_dict().get("comparisons", []))
    with pytest.raises((AssertionError, ts.InputError)):
        ev.require("pinball90<baseline")


def test_two_unnamed_custom_metrics_stay_apart(p):
    """Each lambda gets a name of its own, or a name is asked for."""
    with suppress(ts.InputError):
        low = ts.metrics.custom(lambda t, v, sample_weight: np.abs(t - v).min(), needs="values", best="lower")
        high = ts.metrics.custom(lambda t, v, sample_weight: np.abs(t - v).max(), needs="values", best="lower")
        assert len(ts.evaluate(p, p**2, metrics=[low, high]).to_dict()["glossary"]) == 2


@pytest.mark.parametrize(("cv", "size"), [("leave-one-out", 1), ("leave-one-group-out", 5)])
def test_noise_does_not_beat_the_baseline_when_one_is_left_out(rng, cv, size):
    """With equal classes, a constant is right a third of the time, whichever class is held out."""
    unit = np.arange(30 * size) // size
    groups = unit if size > 1 else None
    study = ts.cross_validate("knn", rng.normal(size=(len(unit), 2)), unit % 3, cv=cv, groups=groups)
    assert study.check("accuracy>baseline")[0].result != "holds"


def test_a_search_never_drops_its_rule(X, y):
    """`nested=None` is refused, or the rule is checked."""
    with suppress(ts.InputError):
        found = ts.search(LogisticRegression(), {"C": [1, 2]}, X, y, nested=None, require="roc_auc>=0.99")
        assert found.to_dict().get("requirements")


def judged(result, *rules, **options):
    return [(found.model, found.result) for found in result.check(*rules, **options)]


def test_a_rule_applies_to_its_subject_or_to_all_that_are_no_bar(rng, y, p):
    ev = ts.evaluate(y, y_score={"weak": rng.random(300), "k=1: tuned": p, "best": (p + y) / 2})
    assert judged(ev, "k=1: tuned: roc_auc>=0.8") == [("k=1: tuned", "holds")]
    assert judged(ev, "roc_auc>=0.8") == [("weak", "fails"), ("k=1: tuned", "holds"), ("best", "holds")]
    assert judged(ev, "roc_auc>weak", "best: roc_auc>k=1: tuned") == [("best", "holds")] * 2
    for rules in [["absent: roc_auc>0.5"], ["weak: roc_auc>=weak"], ["baseline: roc_auc>0.4"], [[]]]:
        with pytest.raises(ts.InputError):
            ev.require(*rules)
    with pytest.raises(ts.InputError, match="applies to no model"):
        ev.require("roc_auc>weak", "roc_auc>best", "roc_auc>k=1: tuned")


class FailsOnce(LogisticRegression):
    def fit(self, X, y):
        if X[0, 0] != self.tol:
            raise SystemExit(0)
        return super().fit(X, y)


def test_one_failed_fold_stops_every_rule(X, y):
    """Its other folds would flatter it. A model that calls exit does not end the run either."""
    X[0, 0] = 0.0001
    study = ts.cross_validate({"old": LogisticRegression(), "new": FailsOnce()}, X, y, require="old: roc_auc>=0.6")
    assert study["new", "roc_auc"].low > 0.6
    assert [(found.result, "failed" in found.reason) for found in study.requirements] == [("not shown", True)]


def test_a_leak_can_be_accepted_and_nothing_else(cli, rng, y):
    table = pd.DataFrame({"a": rng.random(300), "refund": y + rng.random(300), "y": y})
    study, rule = ts.cross_validate("linear", table, "y"), "roc_auc>=0.9"
    assert judged(study, rule, accept=["leaky-column"]) == [("linear", "holds")]
    assert judged(study, rule) == [("linear", "not shown")]
    assert not study.choose_threshold(require="recall>=0.9").certified
    assert study.choose_threshold(require="recall>=0.9", accept="leaky-column").certified
    assert judged(ts.search("linear", {"C": [1]}, table, "y", accept="leaky-column"), rule) == [("model", "holds")]
    table.to_csv("t.csv", index=False)
    for line in "cv t.csv", "search t.csv --grid C=1":
        line = f"{line} --target y --model linear --require {rule}".split()
        assert [cli(*line, *flags).status for flags in ([], ["--accept", "leaky-column"])] == [1, 0]
    cli(*line, "--accept", "failed-fits").refused("--accept takes only leaky-column")


def test_a_rule_means_the_custom_metric_that_was_scored(p):
    scored = ts.metrics.custom(
        lambda t, v, sample_weight: 5 + np.average(v, weights=sample_weight), needs="values", best="lower"
    )
    ts.metrics.custom(lambda t, v, sample_weight: 0.0, needs="values", best="lower")
    assert judged(ts.evaluate(p, p**2, metrics=[scored]), "lambda<1") == [("model", "fails")]


@pytest.mark.parametrize("name", ["days_past_due", "prior_decision", "prev"])
@pytest.mark.parametrize("form", ["text", "days"])
def test_a_name_does_not_excuse_a_column_that_is_never_wrong(X, y, rng, name, form):
    column = np.array(["no", "yes"])[y] if form == "text" else y * rng.integers(90, 200, len(y))
    study = ts.cross_validate("linear", pd.DataFrame(X / 9 + rng.normal(size=X.shape)).assign(**{name: column}), y)
    assert study.check("roc_auc>0.9")[0].result == "not shown"


@pytest.mark.parametrize(("rows", "others"), [(300, 0), (40, 4)])
def test_a_copy_of_the_target_blocks_the_gate_of_a_small_table(X, y, rows, others):
    study = ts.cross_validate("linear", np.column_stack([X[:rows, :others], y[:rows]]), y[:rows])
    assert study.check("accuracy>0.6")[0].result == "not shown"


def test_a_rounded_target_in_a_panel_blocks_the_gate(rng):
    people = np.exp(np.repeat(rng.normal(16, 1.5, 60), 12) + np.tile(np.arange(12) / 15, 60)).round()
    table = pd.DataFrame(
        {"country": np.repeat([f"c{at}" for at in range(60)], 12), "year": np.tile(range(1990, 2002), 60)}
    )
    study = ts.cross_validate(
        "linear", table.assign(millions=(people / 1e6).round(1)), people, time="year", task="regression"
    )
    assert study.check("r2>0.5")[0].result == "not shown"
