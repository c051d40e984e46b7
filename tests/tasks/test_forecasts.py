"""Quantiles, intervals, back-test files, and a baseline of the user's."""

import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

import truescore as ts

RNG = np.random.default_rng(0)
MEAN = RNG.normal(50, 5, 400)
Y, NAIVE = MEAN + RNG.normal(size=400), MEAN + RNG.normal(0, 2, 400)
BANDS = {0.1: MEAN - 1.28, 0.9: MEAN + 1.28}


def codes(result):
    return [finding.code for finding in result.findings]


def test_values_with_weights():
    weights, (low, high) = np.arange(400) % 3, BANDS.values()
    found = ts.evaluate(Y, MEAN, quantiles=BANDS, baseline=NAIVE, sample_weight=weights)
    pinball = np.mean(
        [sk.mean_pinball_loss(Y, own, alpha=level, sample_weight=weights) for level, own in BANDS.items()]
    )
    expected = {
        "pinball_loss": pinball,
        # A closed form for one central pair.
        "interval_score_80": pinball * 4 / 0.2,
        "coverage_80": np.average((low <= Y) & (high >= Y), weights=weights),
        "wape": weights @ abs(Y - MEAN) / (weights @ Y),
        "relative_mae": weights @ abs(Y - MEAN) / (weights @ abs(Y - NAIVE)),
    }
    assert {name: found[name].value for name in expected} == approx(expected)


def test_coverage_is_best_at_its_level():
    bands = {
        name: {0.1: MEAN - reach, 0.9: MEAN + reach}
        for name, reach in {"right": 1.28, "wide": 9, "narrow": 0.5}.items()
    }
    found = ts.evaluate(Y, quantiles=bands)
    assert [found.compare("right", model)["coverage_80"].verdict for model in ("wide", "narrow")] == ["worse", "worse"]
    (finding,) = (one for one in found.findings if one.code == "narrow-intervals")
    assert finding.message.startswith('Model "narrow"')
    assert "Also" not in finding.message


def test_crossing_quantiles_are_a_finding():
    assert "crossing-quantiles" in codes(ts.evaluate(Y, quantiles=BANDS | {0.5: NAIVE}))
    assert not codes(ts.evaluate(Y, quantiles=BANDS | {0.5: MEAN}))


@pytest.mark.parametrize("kind", ["quantiles", "time", "baseline"])
def test_a_series_is_weak_for_its_errors_and_not_for_its_size(kind):
    series = np.arange(400) % 4
    size, truth = np.where(series == 0, 100, 1), np.where(series == 1, MEAN + 8 * (Y - MEAN), Y)
    given = {
        "quantiles": {"quantiles": {level: own * size for level, own in BANDS.items()}},
        "time": {"y_pred": MEAN * size, "time": np.arange(400) // 4},
        "baseline": {"y_pred": MEAN * size, "baseline": (truth + NAIVE - MEAN) * size},
    }
    found = ts.evaluate(truth * size, **given[kind], by={"series": series})
    assert found.slices.filter("flagged")["slice"].to_list() == ["1"]


def test_quantiles_are_not_taken_for_rival_models():
    frame = pl.DataFrame({"q10": BANDS[0.1], "q90": BANDS[0.9]})
    with pytest.raises(ts.InputError, match="look like quantiles"):
        ts.evaluate(Y, frame)
    assert "If they are quantiles" in repr(ts.evaluate(Y, frame.to_dict()))
    assert ts.evaluate(Y, quantiles=frame)["coverage_80"] == ts.evaluate(Y, quantiles=BANDS)["coverage_80"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"quantiles": {10: MEAN}}, "between 0 and 1"),
        ({"quantiles": {"a": BANDS, "b": {0.5: MEAN}}}, "same quantiles"),
        ({"quantiles": BANDS, "metrics": "coverage_90"}, "0.05 and 0.95"),
        ({"y_pred": MEAN, "baseline": "naive"}, "no model"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ts.InputError, match=words):
        ts.evaluate(Y, **options)


def test_a_baseline_is_compared_as_a_model_would_be():
    as_models = ts.evaluate(Y, {"naive": NAIVE, "new": MEAN}, baseline="naive", require="mae<baseline")
    assert (
        ts.evaluate(Y, MEAN, baseline=NAIVE).compare("baseline", "model")["mae"]
        == as_models.compare("naive", "new")["mae"]
    )
    assert [(rule.model, rule.result) for rule in as_models.requirements] == [("new", "holds")]
    assert codes(ts.evaluate(Y, NAIVE, baseline=MEAN)) == ["no-better-than-baseline"]


def test_a_baseline_of_scores_replaces_the_chance_level(cli):
    truth, good, poor = Y > 50, MEAN / 100, NAIVE / 100
    pl.DataFrame({"y": truth, "new": poor, "rule": good}).write_csv("t.csv")
    found = cli("evaluate", "t.csv", "--truth=y", "--score=new", "--baseline=rule", "--json")
    assert found.value("roc_auc", "baseline") == approx(sk.roc_auc_score(truth, good))
    assert "worse than the baseline" in found.json["summary"]


def backtest(horizons):
    """Weekly, in two series. Each row has the same forecast from every cut-off."""
    week = [date(2020, 1, 6) + timedelta(weeks=at // 2) for at in range(400)]
    rows = pl.DataFrame(
        {"unique_id": ["a", "b"] * 200, "ds": week, "y": Y, "M": MEAN, "M-lo-80": BANDS[0.1], "M-hi-80": BANDS[0.9]}
    )
    return pl.concat(rows.with_columns(cutoff=pl.col("ds") - timedelta(weeks=step)) for step in horizons)


def test_more_cut_offs_add_no_evidence_and_the_horizon_counts_steps(cli):
    backtest([1]).write_csv("one.csv")
    backtest([1, 2, 3]).write_csv("three.csv", separator=";", date_format="%d.%m.%Y", decimal_comma=True)
    one, three = (cli("evaluate", name, "--by=horizon", "--json").json for name in ("one.csv", "three.csv"))
    for key in ("value", "low", "high"):
        assert [own[key] for own in three["metrics"]] == approx([own[key] for own in one["metrics"]], rel=0.02)
    assert {own["slice"] for own in three["slices"]} == {"1", "2", "3"}
    assert (one["rows"], three["rows"], one["units"]["kind"]) == (400, 400, "time blocks")


def test_prophets_bounds_need_their_level(cli):
    names = {"M": "yhat", "M-lo-80": "yhat_lower", "M-hi-80": "yhat_upper"}
    backtest([1]).drop("unique_id").rename(names).write_csv("t.csv")
    assert "set --level" in cli("evaluate", "t.csv").out.replace("\n", " ")
    expected = np.mean(abs(Y - MEAN) <= 1.28)
    assert cli("evaluate", "t.csv", "--level=80", "--json").value("coverage_80") == approx(expected)
    flags = "--quantile=0.1=yhat_lower", "--quantile=0.9=yhat_upper"
    assert cli("evaluate", "t.csv", *flags, "--json").value("coverage_80") == approx(expected)


def test_the_tools_own_figures(cli, shared):
    folder = shared / "data/forecasts"
    found = cli("evaluate", folder / "housing_forecasts.csv", "--baseline=SeasonalNaive", "--json")
    for model, expected in json.loads((folder / "reference.json").read_text())["models"].items():
        assert {name: found.value(name, model) for name in expected} == approx(expected)
    assert found.json["horizons"][0]["horizons"] == [1, 2, 3, 4, 5, 6]


def test_a_baseline_is_the_same_by_name_and_by_values():
    named = ts.evaluate(Y, {"new": NAIVE, "old": MEAN}, quantiles={"new": BANDS}, baseline="old")
    assert named["baseline", "pinball_loss"].value == approx(sk.mean_absolute_error(Y, MEAN) / 2)
    assert named.summary()["summary"].startswith("Keep old. It is better than new.")
    assert (
        ts.evaluate(Y, {"a": MEAN}, quantiles={"b": BANDS}, baseline=pl.DataFrame({"q10": Y - 1, "q90": Y + 1}))[
            "baseline", "coverage_80"
        ].value
        == 1
    )


def test_a_baseline_in_the_file_keeps_its_bounds(cli):
    backtest([1]).with_columns(N=NAIVE).write_csv("t.csv")
    found = cli("evaluate", "t.csv", "--pred=N", "--baseline=M", "--json")
    assert found.value("coverage_80", "baseline") == approx(np.mean(abs(Y - MEAN) <= 1.28))


@pytest.mark.parametrize("step", ["h", "D", "B", "W", "MS", "ME", "QS"])
def test_horizons_count_steps_also_where_some_are_missing(cli, step):
    times, cutoff = pd.date_range("2020-01-01", periods=80, freq=step), np.arange(0, 70, 7).repeat(2)
    columns = {"ds": times[cutoff + np.tile([1, 6], 10)], "cutoff": times[cutoff], "y": Y[:20], "M": MEAN[:20]}
    pd.DataFrame({"unique_id": "a", **columns}).to_csv("t.csv", index=False)
    assert cli("evaluate", "t.csv", "--json").json["horizons"][0]["horizons"] == [1, 6]


def test_one_series_is_flagged_by_its_own_metric():
    is_summer = np.arange(400) % 2 == 0
    level = np.where(is_summer, 25, 2)
    found = ts.evaluate(
        level + (Y - MEAN) * np.where(is_summer, 3, 1), level, time=np.arange(400), by={"summer": is_summer}
    )
    assert found.slices.filter("flagged")["slice"].to_list() == ["True"]


def test_overlapping_horizons_are_no_further_evidence(rng):
    """Each cut-off's error lasts for all its horizons, so the 300 cut-offs are all the evidence there is."""
    cutoff, horizon = np.divmod(np.arange(300 * 20), 20)
    errors = rng.normal(size=(2, 300))
    found = ts.evaluate(
        0 * cutoff,
        dict(zip("ab", errors[:, cutoff], strict=True)),
        time=cutoff + horizon,
        horizon=horizon,
        metrics="mae",
    )
    difference = found.compare("a", "b")["mae"]
    assert difference.high - difference.low > 2 * 1.96 * np.diff(abs(errors), axis=0).std() / np.sqrt(300) * 0.7
