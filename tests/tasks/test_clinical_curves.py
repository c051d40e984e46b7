"""The smooth calibration curve, the decision curve, and what the answer says of them."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import truescore as ts
from truescore.document.details import Extras
from truescore.formulas.registry import METRICS
from truescore.tasks.clinical.grid import thresholds_for
from truescore.tasks.clinical.sentences import _ranges


def cohort(rows=4000, level=-2.5, seed=3):
    """Return outcomes and their true log odds."""
    rng = np.random.default_rng(seed)
    odds = level + 1.2 * rng.normal(size=rows)
    return (rng.random(rows) < expit(odds)).astype(int), odds


Y, ODDS = cohort()
ROWS = np.arange(len(Y))
RISKS = {"old": expit(0.6 * (ODDS + np.random.default_rng(1).normal(0, 1.2, len(Y))) - 0.8), "new": expit(ODDS)}


def said(y, risks, **options):
    return ts.evaluate(y, y_score=risks, **{"metrics": "clinical"} | options).summary()["summary"]


def axes():
    return Figure().subplots()


@pytest.fixture(scope="module")
def both():
    return ts.evaluate(Y, y_score=RISKS, metrics=["clinical", "net_benefit_7.5"])


@pytest.mark.parametrize(
    ("shift", "scale", "words"),
    [
        (0, 1, ["are about right on average (", "and about right in spread ("]),
        (0.7, 1, ["about right in spread (", "but too high on average (observed over expected 0.6"]),
        (-0.7, 1, ["about right in spread (", "but too low on average (observed over expected 1."]),
        (-0.55, 1.6, ["about right on average (", "but too extreme (calibration slope 0.6"]),
        (0.35, 0.5, ["about right on average (", "but too modest (calibration slope "]),
        (0, -1, ["about right on average (", "but in reverse order (calibration slope -"]),
    ],
)
def test_the_answer_names_the_fault(shift, scale, words):
    summary = said(Y, expit(scale * (ODDS + 2.5) - 2.5 + shift))
    assert [phrase for phrase in words if phrase not in summary] == []


def test_few_rows_cannot_tell():
    summary = said(Y[:120], RISKS["new"][:120])
    assert "These rows cannot tell whether the model's risks are too high or too low (" in summary
    assert "), or too extreme or too modest (" in summary and "about right" not in summary


def test_a_bend_is_named_where_level_and_slope_are_right():
    rng = np.random.default_rng(0)
    odds = rng.uniform(-2.5, 2.5, 6000)
    y = (rng.random(6000) < expit(odds + 0.8 * np.sin(2.1 * odds))).astype(int)
    recalibrated = LogisticRegression(C=1e9).fit(odds[:, None], y).predict_proba(odds[:, None])[:, 1]
    assert "But on the calibration curve, the risks are off by" in said(y, recalibrated)


def test_a_useless_model_is_not_worth_using_and_can_do_harm():
    summary = said(Y, np.random.default_rng(0).permutation(RISKS["new"]))
    assert "The model is not shown to beat both treating all and treating none at any threshold from" in summary
    assert "is worse than the better of those two at thresholds from" in summary and "worth using" not in summary


def test_the_stated_range_is_that_of_the_verdicts(both):
    useful = both.decision_curve("new").filter(gain_verdict="better")["threshold"]
    assert f"new is worth using at thresholds from {useful.min():.0%} to {useful.max():.0%}," in repr(both)
    assert "new has clearly more net benefit than old at thresholds from" in " ".join(repr(both).split())


def test_verdicts_allow_for_the_number_of_thresholds(both):
    curve = both.decision_curve()
    assert curve.filter(pl.col("gain_low") > 0, gain_verdict="inconclusive").height
    assert curve.filter(pl.col("gain_low") <= 0, gain_verdict="better").is_empty()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": ROWS // 8, "sample_weight": 1 + ROWS % 3 / 2},
        {"time": ROWS},
    ],
)
def test_the_curve_holds_the_metrics_figures(options):
    result = ts.evaluate(Y, y_score=RISKS, metrics="clinical", **options)
    for row in result.decision_curve("new").to_dicts()[::3]:
        metric = f"net_benefit_{round(100 * row['threshold'], 6):g}"
        estimate = result["new", metric]
        assert (row["net_benefit"], row["low"], row["high"]) == (estimate.value, estimate.low, estimate.high)
        assert max(row["treat_all"], row["treat_none"]) == approx(result["baseline", metric].value)
        for column, reference in {"gain": "baseline", "difference": "old"}.items():
            gap = result.compare(reference, "new")[metric]
            assert (row[column], row[f"{column}_low"], row[f"{column}_high"]) == approx((gap.value, gap.low, gap.high))


def test_a_given_baseline_does_not_replace_the_defaults(both):
    result = ts.evaluate(Y, y_score=RISKS, baseline="old", metrics=["clinical", "net_benefit_7.5"])
    assert result.decision_curve().equals(both.decision_curve())


def test_a_threshold_that_was_asked_for_is_on_the_curve(both):
    assert both.decision_curve("new").filter(threshold=0.075)["net_benefit"][0] == both["new", "net_benefit_7.5"].value


@pytest.mark.parametrize("observed", [0, 1e-7, 1e-4, 0.004, 0.07, 0.3, 0.5, 0.93, 1])
@pytest.mark.parametrize("top", [1e-6, 0.02, 0.5, 1])
def test_thresholds_are_few_and_surround_the_observed_risk(observed, top):
    thresholds = thresholds_for(observed, top)
    assert 0 < len(thresholds) <= 22 and thresholds[0] > 0 and thresholds[-1] < 1
    assert not 1e-5 < observed < 1 or thresholds[0] < observed < thresholds[-1]


def test_a_plain_evaluation_draws_the_curve_and_says_nothing_of_it():
    plain = ts.evaluate(Y, y_score=RISKS["new"])
    legend = plain.plot.decision_curve(axes()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["model", "treat all", "treat none"]
    assert plain.decision_curve().height > 10
    assert "clinical" not in plain.to_dict() and "net benefit" not in repr(plain)
    plain.save_json("plain.json")
    with pytest.raises(ts.InputError, match="A saved result has the curve only if it has a clinical metric"):
        ts.load("plain.json").decision_curve()


@pytest.mark.parametrize("given", [{"y_pred": Y}, {"y_score": ODDS}, {"y_pred": ODDS, "task": "regression"}])
def test_a_decision_curve_needs_probabilities(given):
    with pytest.raises(ts.InputError, match="needs the probabilities of a binary outcome"):
        ts.evaluate(Y, **given).plot.decision_curve(axes())


def test_a_loaded_result_says_and_draws_the_same(both):
    both.save_json("both.json")
    loaded = ts.load("both.json")
    assert repr(loaded) == repr(both) and loaded.decision_curve().equals(both.decision_curve())
    for chart in ("calibration", "decision_curve"):
        live, saved = (getattr(result.plot, chart)(axes()).lines[1].get_xydata() for result in (both, loaded))
        assert np.array_equal(live, saved)
    page = loaded.to_html()
    assert "At which thresholds are the risks worth using?" in page and "Gain over old" in page
    assert page.count("be taken at face value?</h2>") == 1


def test_the_calibration_chart_suits_a_rare_outcome():
    y, odds = cohort(20_000, level=-5.5)
    result = ts.evaluate(y, y_score=expit(odds + 0.7), metrics="clinical")
    ax = result.plot.calibration(axes())
    assert ax.get_xlim()[1] <= 20 and ax.get_xlabel() == "Stated risk (%)"
    (risks,) = result.to_dict()["clinical"][0]["models"]
    assert 0.99 <= sum(risks["risks"]["shares"]) <= 1


def test_the_curve_and_its_band_are_those_of_rms(shared):
    """The references are from lrm on rcs of the log odds, with robcov's standard errors."""
    result = ts.evaluate("y", y_score="new", data=shared / "data/clinical/gusto.csv", metrics="clinical")
    curve = result.to_dict()["clinical"][0]["models"][0]["curve"]
    references = {
        "observed": [0.01437, 0.11641, 0.26650, 0.47224],
        "low": [0.01275, 0.11050, 0.25525, 0.44486],
        "high": [0.01620, 0.12259, 0.27805, 0.49979],
    }
    for name, values in references.items():
        assert np.interp([0.01, 0.1, 0.3, 0.6], curve["stated"], curve[name]) == approx(values, rel=0.01)
    assert "The model is worth using at thresholds from 2% to 45%" in result.summary()["summary"]


def test_repeating_each_row_in_its_group_does_not_narrow_the_band():
    def width(**options):
        curve = ts.evaluate(metrics="clinical", **options).to_dict()["clinical"][0]["models"][0]["curve"]
        return np.mean(np.subtract(curve["high"], curve["low"]))

    y, risks = Y[:1000], RISKS["new"][:1000]
    repeated = width(y_true=y.repeat(4), y_score=risks.repeat(4), groups=np.arange(1000).repeat(4))
    assert repeated == approx(width(y_true=y, y_score=risks), rel=0.15)


@pytest.mark.parametrize(
    ("y", "risks", "options"),
    [
        (Y, RISKS["new"], {"intervals": None}),
        (Y, np.full(len(Y), 0.1), {}),
        (Y, np.zeros(len(Y)), {}),
        (Y[:4], RISKS["new"][:4], {"labels": [0, 1]}),
        (0 * Y, RISKS["new"], {"labels": [0, 1]}),
    ],
)
def test_without_evidence_nothing_is_worth_using(y, risks, options):
    result = ts.evaluate(y, y_score=risks, metrics="clinical", **options)
    result.save_json("result.json")
    assert "is worth using" not in ts.load("result.json").details()
    report = result._report(Extras(has_charts=True))
    assert all(section.conclusion for section in report.details.sections(report.document)[:2])


def test_the_leader_meets_the_runner_up_whichever_model_comes_first():
    models = {"noise": np.random.default_rng(0).permutation(RISKS["new"]), "ranks": ODDS[::-1], **RISKS}
    result = ts.evaluate(Y, y_score=models, metrics="clinical")
    assert "new has clearly more net benefit than old at" in result.summary()["summary"]
    assert result.decision_curve()["model"].unique(maintain_order=True).to_list() == ["noise", "old", "new"]
    with pytest.raises(ts.InputError, match="states no risks"):
        result.decision_curve("ranks")


def test_cross_validation_and_search_give_the_verdicts():
    X, y = ODDS[:1500, None], Y[:1500]
    study = ts.cross_validate(LogisticRegression(), X, y, cv=3, metrics="clinical")
    search = ts.search(LogisticRegression(), {"C": [0.1, 1]}, X, y, cv=3, scoring="clinical")
    for result in (study, search):
        assert "is worth using at thresholds from" in result.summary()["summary"]
        assert result.decision_curve().filter(threshold=0.1)["net_benefit"][0] == result["net_benefit_10"].value


def test_the_table_says_where_a_metric_is_best(both):
    for title in ("Calibration slope (best 1)", "Calibration intercept (best 0)", "ICI (best 0)", "Brier score  "):
        assert f"\n{title}" in repr(both)


def test_a_rare_outcome_is_a_finding_only_for_metrics_of_labels():
    y, odds = cohort(level=-5)
    for metrics, codes in ((["oe_ratio"], []), (["oe_ratio", "accuracy"], ["never-predicted", "imbalanced"])):
        findings = ts.evaluate(y, y_score=expit(odds), metrics=["roc_auc", *metrics]).findings
        assert [finding.code for finding in findings] == codes


def test_the_curve_leaves_a_custom_metric_its_name():
    custom = ts.metrics.custom(lambda *_, **__: 0.25, needs="probabilities", best="higher", name="net_benefit_35")
    assert 0.35 in ts.evaluate(Y, y_score=RISKS["new"]).decision_curve()["threshold"]
    assert METRICS.pop("net_benefit_35") is custom


def test_the_table_explains_a_clear_change_with_no_verdict():
    either_side = {"high": expit(ODDS + 0.35), "low": expit(ODDS - 0.25)}
    text = " ".join(repr(ts.evaluate(Y, y_score=either_side, metrics="oe_ratio")).split())
    assert "The models differ in observed over expected, but neither model is clearly nearer the best value." in text


def test_the_baseline_of_net_benefit_is_named_for_what_it_does():
    assert said(Y, RISKS["new"], metrics="net_benefit_10").startswith("The model is better than treating all or none.")


def test_a_final_models_sentence_has_the_figures_of_its_table(cli):
    pl.DataFrame({"y": Y, "x": ODDS}).head(1000).write_csv("cohort.csv")
    line = "search cohort.csv --target y --model linear --metric clinical --folds 3 --save-model model.pkl --json"
    result = cli(*line.split()).json
    (slope,) = (listed for listed in result["final_model"]["expected"] if listed["metric"] == "calibration_slope")
    assert f"calibration slope {slope['value']:.2f}, {slope['low']:.2f} to {slope['high']:.2f})" in result["summary"]


def test_a_gain_must_hold_against_the_default_that_chance_put_second():
    """Treating all is ahead of treating none by chance, and the model beats only treating all."""
    y = np.repeat([1, 0, 0], [103, 73, 24])
    result = ts.evaluate(y, y_score=np.repeat([0.6, 0.4], [176, 24]), metrics="net_benefit_50")
    over_none = ts.evaluate(y, y_score={"model": np.repeat([0.6, 0.4], [176, 24]), "none": np.zeros(200)})
    gain = result.compare("baseline", "model")["net_benefit_50"]
    assert gain.value == approx(0.12)
    assert gain.low == approx(over_none.compare("none", "model")["net_benefit_50"].low, abs=0.01)
    assert result.decision_curve().filter(threshold=0.5)["gain_verdict"][0] == "inconclusive"


def test_a_gain_over_the_better_default_needs_evidence_against_the_other_too():
    y, odds = cohort(150, level=-2, seed=7)
    name = f"net_benefit_{100 * y.mean() + 0.1:.1f}"
    result = ts.evaluate(y, y_score={"model": expit(odds), "all": np.ones(150), "none": np.zeros(150)}, metrics=name)
    against = {default: result.compare(default, "model")[name].p_value for default in ("baseline", "all", "none")}
    assert result["baseline", name].value == 0
    assert against["baseline"] == against["all"] > against["none"]


def test_verdicts_between_models_allow_for_the_number_of_thresholds(both):
    curve = both.decision_curve("new").filter(pl.col("difference_low") > 0)
    assert set(curve["difference_verdict"]) == {"better", "inconclusive"}


def test_the_leader_has_more_net_benefit_in_whichever_order_the_models_come():
    assert "new has clearly more net benefit than old" in said(Y, dict(reversed(RISKS.items())))


@pytest.mark.parametrize(
    ("verdicts", "words"),
    [("++-+", "at thresholds from 10% to 20% and at 40%"), ("+-++", "at a threshold of 10% and from 30% to 40%")],
)
def test_a_lone_threshold_is_named_beside_a_range(verdicts, words):
    gaps = [SimpleNamespace(verdict=verdict) for verdict in verdicts]
    assert _ranges(SimpleNamespace(thresholds=[0.1, 0.2, 0.3, 0.4]), gaps, "+") == words
