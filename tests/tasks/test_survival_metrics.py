"""The survival metrics' values, influence values and intervals."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truescore as ts
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.tasks.survival.cox import fit_cox
from truescore.tasks.survival.follow_up import FollowUp
from truescore.tasks.survival.metrics import survival_metric
from truescore.tasks.survival.task import Survival

ROW = np.arange(60)
DURATION = ROW * 7 % 13 + 1.0
EVENT = np.array([1, 0, 2, 1, 1, 0, 2])[ROW % 7]
WEIGHT = 1 + ROW % 4 / 2
RISK = 0.1 + 0.5 * (ROW * 11 % 17) / 17 + 0.02 * (13 - DURATION)
LINEARISED = [
    "c_index",
    *(f"{stem}@9" for stem in ("c_index_uno", "roc_auc", "brier_score", "brier_skill", "oe_ratio", "net_benefit_40")),
]


def scored(duration=DURATION, event=EVENT, risk=RISK, weights=None, horizon=9.0):
    output = Output({"scores": risk, "risks": risk[:, None], "rankings": risk[:, None]})
    truth = np.column_stack([duration, event]).astype(float)
    return Scored(Predictions(Survival((horizon,)), truth, {"model": output}, weights=weights), output)


def value(name, horizon=9.0, **columns):
    return survival_metric(name, [horizon]).value(scored(horizon=horizon, **columns))


# From R's survival 3.8 (concordance, survfit, coxph and finegray) and riskRegression, on the rows above.
@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("c_index", {"weights": WEIGHT}, 0.532899325738),
        ("c_index_uno@9", {}, 0.535854094976),
        ("roc_auc@9", {}, 0.565396020293),
        ("brier_score@9", {}, 0.238655016413),
        ("brier_skill@9", {}, -0.0623141338008),
        ("oe_ratio@9", {"weights": WEIGHT}, 0.680881650031),
        ("net_benefit_40@9", {}, -0.0795328887145),
        ("calibration_slope@9", {"weights": WEIGHT, "event": EVENT == 1}, 0.435703997041),
        ("calibration_slope@9", {}, 0.203994181029),
        ("ici@9", {}, 0.140191769002),
    ],
)
def test_values_equal_rs_with_ties_weights_and_competing_events(name, columns, expected):
    assert value(name, **columns) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("cohort", ["gbsg", "mgus2"])
def test_real_cohorts_have_rs_values_and_widths(shared, cohort):
    reference = json.loads((shared / "data/survival/reference.json").read_text())[cohort]
    result = ts.evaluate_survival(
        "time",
        "event",
        score={"old": "old_score", "new": "new_score"} if cohort == "gbsg" else None,
        risk={"old": "old_risk_", "new": "new_risk_"},
        data=shared / f"data/survival/{cohort}.csv",
        metrics=list(reference["old"]),
    )
    for model, metrics in reference.items():
        for metric, expected in metrics.items():
            ours = result.compare("old", "new")[metric] if model == "new - old" else result[model, metric]
            assert ours.value == pytest.approx(expected["value"], abs=1e-8)
            if "se" in expected:
                assert 0.9 < (ours.high - ours.low) / (3.92 * expected["se"]) < 1.3, (model, metric)


@given(st.lists(st.tuples(*(st.integers(0, most) for most in (5, 2, 3, 2))), min_size=2, max_size=30))
def test_harrells_c_counts_every_pair(rows):
    duration, event, score, weight = np.array([(0, 1, 1, 0), (5, 0, 2, 0), *rows], float).T
    weight += 1
    is_later = (duration[:, None] < duration) | ((duration[:, None] == duration) & (event != 1))
    pairs = np.outer(weight * (event == 1), weight) * is_later
    expected = np.average((np.sign(score[:, None] - score) + 1) / 2, weights=pairs)
    assert value("c_index", duration=duration, event=event, risk=score, weights=weight) == pytest.approx(expected)


def by_row(in_time_order, model, horizon=9):
    return in_time_order[np.argsort(FollowUp.of(model.data, horizon).rows)]


def derivatives(statistic):
    """Return the derivative of a function of the weights with respect to each of them, by central differences."""
    return np.array([(statistic(WEIGHT + step) - statistic(WEIGHT - step)) / 2e-5 for step in 1e-5 * np.eye(len(ROW))])


@pytest.mark.parametrize("name", LINEARISED)
@pytest.mark.parametrize("duration", [DURATION, DURATION.clip(max=9)], ids=["longer", "ends at the horizon"])
def test_influence_values_are_the_derivatives_in_the_weights(name, duration):
    model = scored(duration, weights=WEIGHT)
    summary = survival_metric(name, [9]).summary
    influences = by_row(summary.influenced(model)[1], model, summary.horizon)
    assert influences == pytest.approx(
        derivatives(lambda weights: value(name, duration=duration, weights=weights)), abs=1e-8
    )


def test_influence_on_a_cox_fit_is_its_derivative_in_the_weights():
    def model(weights):
        return scored(DURATION + ROW / 100, EVENT == 1, weights=weights)

    def fit(weights):
        follow_up = FollowUp.of(model(weights).data, 9)
        return fit_cox(follow_up, np.array([RISK, RISK**2])[:, follow_up.rows], np.zeros(2))

    expected = derivatives(lambda weights: np.append(fit(weights).log_hazard, fit(weights).coefficients))
    influences = by_row(fit(WEIGHT).influences().T, model(WEIGHT))
    assert influences == pytest.approx(expected, abs=1e-3)


def test_the_slopes_standard_error_is_rs_robust_one_with_tied_events():
    summary = survival_metric("calibration_slope@9", [9]).summary
    model = scored(event=EVENT == 1, weights=WEIGHT)
    influences = by_row(summary.influenced(model)[1], model)
    assert np.sqrt(np.sum((WEIGHT * influences) ** 2)) == pytest.approx(0.393150526766)


def test_rows_censored_where_follow_up_ends_at_the_horizon_are_its_survivors():
    event = np.where(DURATION < 9, 1, 0)
    cut_off = {"duration": DURATION.clip(max=9), "event": event}
    assert value("brier_score@9", **cut_off) == pytest.approx(np.mean((event - RISK) ** 2))
    assert value("roc_auc@9", **cut_off) == pytest.approx(ts.metrics.roc_auc(event, RISK))


@pytest.mark.parametrize("name", [*LINEARISED[1:], "calibration_slope@9", "ici@9"])
def test_a_metric_is_undefined_on_rows_that_do_not_reach_its_horizon(name):
    assert np.isnan(value(name, duration=DURATION.clip(max=8)))


@pytest.mark.parametrize("risk", [np.full(60, 0.3), np.append(0, RISK[1:]), 1 / (2 + DURATION + ROW / 100)])
def test_no_slope_is_given_for_constant_certain_or_perfectly_ordered_risks(risk):
    assert np.isnan(value("calibration_slope@9", duration=DURATION + ROW / 100, event=EVENT == 1, risk=risk))


def test_a_risk_equal_to_the_threshold_is_treated():
    assert value("net_benefit_0.7@9", risk=np.full(60, 0.007)) > 0.3


def test_a_perfect_ranking_of_few_events_keeps_an_interval():
    result = ts.evaluate_survival(ROW + 1, ROW < 12, score=-ROW)
    assert result["c_index"].value == 1
    assert 0.7 < result["c_index"].low < 0.9


def test_a_few_spared_rows_give_no_verdict_on_net_benefit():
    event = (ROW < 20).astype(int)
    risk = {"all": {30: np.full(60, 0.3)}, "spares": {30: np.where(ROW < 54, 0.3, 0.05)}}
    result = ts.evaluate_survival(ROW + 1, event, risk=risk, metrics="net_benefit_10@30")
    difference = result.compare("all", "spares")["net_benefit_10@30"]
    assert difference.value == pytest.approx(6 / 9 / 60)
    assert difference.verdict == "inconclusive"


def test_few_events_by_the_horizon_withhold_a_verdict_and_the_slopes_interval():
    risk = {"a": {4: RISK}, "b": {4: RISK[::-1]}}
    result = ts.evaluate_survival(ROW + 1, ROW % 3 != 1, risk=risk, metrics=["roc_auc@4", "calibration_slope@4"])
    difference = result.compare("a", "b")["roc_auc@4"]
    assert difference.reason == "a verdict needs 5 rows with the event by the horizon, and there are 3"
    assert result["a", "calibration_slope@4"].reason == (
        "an interval needs 10 rows with the event by the horizon, and there are 3"
    )


def test_copies_of_rows_in_one_group_add_no_evidence():
    def width(copies):
        columns = (np.tile(column, copies) for column in (DURATION, EVENT, RISK))
        estimate = ts.evaluate_survival(*columns, groups=np.tile(ROW, copies))["c_index"]
        return estimate.high - estimate.low

    assert width(9) == pytest.approx(width(1), rel=0.15)


@pytest.mark.parametrize("horizons", [[9], [3, 9], []])
def test_a_pickled_metric_is_the_same_metric(horizons):
    metric = survival_metric("roc_auc@9", horizons)
    assert pickle.loads(pickle.dumps(metric)) is metric
