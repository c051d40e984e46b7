"""Back-tests: rolling cut-offs, their baselines and metrics, and what they refuse."""

import json
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression
from utilsforecast.losses import mase as their_mase

import truescore as ts
from truescore.formulas.registry import METRICS

BACKTEST = {"time": "ds", "series": "city", "horizon": 3, "windows": 6}


class Lag(RegressorMixin, BaseEstimator):
    """Predicts a column plus a shift, and records the last step of each training set."""

    trained_to: ClassVar[list[int]] = []

    def __init__(self, column="lag12", shift=0.0):
        self.column = column
        self.shift = shift

    def fit(self, X, y):
        self.last_ = int(X["step"].max())
        self.trained_to.append(self.last_)
        return self

    def predict(self, X):
        return np.asarray(X[self.column], float) + self.shift


def demand(cities=4, steps=72, seed=0):
    rng = np.random.default_rng(seed)
    parts = []
    for city in range(cities):
        sales = (city + 1) * (50 + 10 * np.sin(np.arange(steps + 12) * np.pi / 6) + rng.normal(0, 3, steps + 12))
        columns = {"sales": sales[12:], "lag3": sales[9:-3], "lag12": sales[:-12], "step": np.arange(steps)}
        months = pd.date_range("2015-01-01", periods=steps, freq="MS")
        parts.append(pd.DataFrame({"city": f"c{city}", "ds": months, **columns}))
    return pd.concat(parts, ignore_index=True)


def run(table, model=None, **arguments):
    return ts.cross_validate(model or Lag("lag3"), table, "sales", **BACKTEST | arguments)


def leaks(study):
    return {name for finding in study.findings if finding.code == "leaky-column" for name in finding.columns}


@pytest.fixture(scope="module")
def study():
    return run(demand(), season=12)


def test_each_window_trains_to_its_cutoff_and_tests_the_next_steps(study):
    assert study.task == "forecast"
    assert study.folds["train_rows"].to_list() == [4 * steps for steps in range(54, 72, 3)]
    assert study.folds["test_rows"].to_list() == [12] * 6
    steps = demand().step[study.predictions["row_id"].to_list()]
    assert study.predictions["horizon"].to_list() == list(steps % 3 + 1)
    assert "the seasonal naive forecast" in str(study).replace("\n", " ")
    assert "horizon  Rows  MASE (95% interval)" in str(study)


@pytest.mark.parametrize("season", [None, 2, 12])
def test_metrics_and_baseline_agree_with_utilsforecast_on_ragged_shuffled_series(season):
    table = demand()
    table = table[~((table.city == "c1") & (table.step < 30)) & ~((table.city == "c2") & (table.step > 63))]
    study = run(table.sample(frac=1, random_state=0), season=season)
    rows = study.predictions.to_pandas().rename(columns={"series": "city", "time": "ds", "y_true": "sales"})
    theirs = their_mase(rows, ["y_pred", "baseline"], season or 1, table, id_col="city", target_col="sales")
    assert study["mase"].value == approx(theirs.y_pred.mean())
    assert study["baseline", "mase"].value == approx(theirs.baseline.mean())
    errors = rows.y_pred - rows.sales
    assert study["bias"].value == approx(errors.mean())
    assert study["rmse"].value == approx(np.sqrt(np.mean(errors**2)))
    back = np.ceil(rows.horizon / (season or 1)).astype(int) * (season or 1)
    assert list(rows.baseline) == list(table.sales[rows.row_id - back])
    assert '1 of the series ends before 2020-12-01 ("c2")' in " ".join(study.details().split())


def test_a_constant_history_has_no_scale():
    table = demand()
    table.loc[table.city == "c0", "sales"] = 5.0
    study = run(table)
    assert study["mase"].value == approx(run(table[table.city != "c0"])["mase"].value)
    assert "MASE leaves out 18 of 72 forecasts" in " ".join(study.details().split())
    assert run(table[table.city == "c0"]).to_dict()["main_metric"] == "mae"


def test_a_named_baseline_may_be_missing_only_in_untested_rows():
    table = demand().assign(plan=lambda table: table.lag12.where(table.step > 50))
    study = run(table, Lag(), baseline="plan", by=["horizon", "city"], require="mae<=1000")
    assert study["baseline", "mae"].value == approx(study["mae"].value)
    assert set(study.slices["by"]) == {"horizon", "city"}
    with pytest.raises(ts.InputError, match='"c0" has no value in `baseline` at 2019-01-01'):
        run(table, baseline="plan", windows=8)


@pytest.mark.parametrize(
    ("times", "missing"),
    [
        (pd.date_range("2015-01-31", periods=72, freq="ME"), "2018-05"),
        (pd.date_range("2015-01-01", periods=72, freq="QS"), "2025-01"),
        (pd.date_range("2015-01-04", periods=72, freq="W"), "2015-10-11"),
        (pd.date_range("2015-01-05", periods=72, freq="B"), "2015-03-02"),
        (pd.date_range("2015-03-01", periods=72, freq="D", tz="Europe/Paris"), "2015-04-09"),
        (pd.date_range("2015-03-01", periods=72, freq="h"), "2015-03-02 16:00"),
        (np.arange(72) * 5, "200"),
        ((2000 + np.arange(72) / 12).round(3), "2003.33"),
    ],
)
def test_a_lone_series_on_any_even_calendar_and_a_gap_in_it(times, missing):
    table = demand(1).assign(ds=times)
    lone = run(table, series=None, metrics="mae", by={})
    assert lone["mae"].value == approx((table.sales - table.lag3).abs().tail(18).mean())
    with pytest.raises(ts.InputError, match=f"The series has a gap: it has no row at {missing}"):
        run(table.drop(40), series=None)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda table: table.drop(80), {}, '"c1" has a gap: it has no row at 2015-09-01.*Add the missing rows'),
        (lambda table: table.iloc[[*range(288), 80]], {}, '"c1" has several rows at 2015-09-01.*remove'),
        (lambda table: table.drop(range(72, 120)), {"season": 12}, '"c1" has too little.*2019-01-01.*`windows` to 3'),
        (None, {"series": None}, "several rows at 2015-01-01.*name their column as `series`"),
        (None, {"windows": 30}, "too little history.*`windows` to 23 or fewer"),
        (None, {"horizon": None}, "`series` is for a back-test, which also needs `horizon`"),
        (None, {"horizon": 0}, "`horizon` must be a whole number, 1 or more"),
        (
            None,
            dict.fromkeys(BACKTEST) | {"task": "forecast", "model": "linear"},
            "Forecasts are cross-validated by a back-test",
        ),
        (None, {"time": None}, "needs each row's time"),
        (None, {"cv": 5}, "makes its own splits"),
        (None, {"groups": "city"}, "cannot keep `groups` apart"),
        (None, {"model": LogisticRegression()}, "a model is a classifier"),
    ],
)
def test_refusals_name_the_cause_and_the_remedy(change, arguments, message):
    with pytest.raises(ts.InputError, match=message):
        run(change(demand()) if change else demand(), **arguments)


def test_default_windows_cover_24_steps_or_half_the_history():
    assert len(run(demand(), windows=None, metrics="mae", by={}).folds) == 8
    assert len(run(demand(steps=20), windows=None, metrics="mae", by={}).folds) == 3


def test_short_lags_leak_and_lags_of_the_horizon_do_not():
    table = demand(6, 120)
    sales = table.groupby("city").sales
    makers = {
        "lag": lambda past: past,
        "filled": lambda past: past.fillna(0).astype("float32"),
        "mean": lambda past: past.rolling(6).mean().round(2),
        "smooth": lambda past: past.ewm(alpha=0.3).mean(),
        "change": lambda past: past.diff(12),
        "log": np.log1p,
        "max": lambda past: past.rolling(4).max(),
        "spread": lambda past: past.rolling(4).std(),
    }
    for name, make in makers.items():
        for lag in (1, 3):
            table[f"{name}_{lag}"] = sales.transform(lambda values, make=make, lag=lag: make(values.shift(lag)))
    table["second"] = sales.shift(2)
    table["next"] = sales.shift(-1)
    table["driver"] = table.sales + np.random.default_rng(0).normal(0, 60, len(table))
    assert leaks(run(table)) == {"second", "next", *(f"{name}_1" for name in makers)}
    assert leaks(run(table, horizon=1)) == {"next"}
    message = next(finding.message for finding in run(table[[*demand(), "second"]]).findings)
    assert message.startswith('Column "second" repeats the target from 2 steps back')


@pytest.mark.parametrize(
    "values",
    [
        lambda rng: np.arange(200.0),
        lambda rng: np.tile([1.0, 5.0], 100),
        lambda rng: rng.poisson(0.1, 200),
        lambda rng: np.repeat(rng.normal(size=10), 20),
        lambda rng: rng.normal(size=200).cumsum(),
    ],
)
def test_regular_sparse_and_sticky_series_raise_no_false_leak(rng, values):
    sales = pd.Series(values(rng))
    known = sales.shift(3)
    table = pd.DataFrame(
        {"sales": sales, "lag3": known, "most": known.rolling(9).max(), "mean": known.rolling(9).mean()}
    )
    table = table.assign(ds=range(200), step=0).dropna()
    assert leaks(run(table, series=None, metrics="mae", by={})) == set()


def test_a_steadily_low_forecast_is_a_finding():
    study = run(demand(12), {"fair": Lag(), "low": Lag(shift=-20)}, windows=12, season=12)
    (finding,) = (finding for finding in study.findings if finding.code == "biased-forecast")
    assert finding.models == ("low",)
    assert "steadily too low" in finding.message
    assert study.compare("low", "fair")["bias"].verdict == "better"


def test_bias_is_a_metric_of_any_regression(rng):
    truth = rng.normal(size=400)
    errors = rng.normal(0.5, 1, 400)
    estimate = ts.evaluate(truth, truth + errors, metrics="bias")["bias"]
    assert estimate.value == approx(errors.mean())
    assert (estimate.value - estimate.low, estimate.high - estimate.value) == approx((0.105, 0.105), abs=0.02)
    assert ts.evaluate(truth, truth, metrics="bias", series=["a"] * 400)["bias"].value == 0


@pytest.mark.parametrize("name", ["bias", "mase"])
def test_a_custom_metric_keeps_its_name(monkeypatch, name):
    monkeypatch.setitem(METRICS, name, replace(METRICS["mae"], finder=None))
    ts.metrics.custom(lambda truth, values, sample_weight: 7.0, needs="values", best=0, name=name)
    assert ts.evaluate([1.5, 2.5], [1.0, 2.0], metrics=name)[name].value == 7


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_saved_predictions_and_results_give_the_same(tmp_path, suffix):
    table = demand()
    study = run(table, season=12, sample_weight=np.where(table.step == 70, 0, 1 + table.index % 2))
    study.save_predictions(tmp_path / f"saved.{suffix}")
    ours = study.to_dict()
    again = ts.evaluate(data=tmp_path / f"saved.{suffix}").to_dict()
    for key in ("metrics", "comparisons", "slices", "baseline_name"):
        assert again[key] == ours[key]
    study.save_json(tmp_path / "result.json")
    assert str(ts.load(tmp_path / "result.json")) == str(study)


def test_a_search_tunes_on_earlier_windows_alone():
    table = demand()
    # The shift that suits the tested windows is wrong for all that came before.
    table.loc[table.step >= 66, "sales"] += 30
    arguments = BACKTEST | {"windows": 2, "season": 12, "scoring": "mase"}
    Lag.trained_to.clear()
    search = ts.search(Lag(), {"shift": [0, 30]}, table, "sales", **arguments)
    assert set(Lag.trained_to) == {59, 62, 65, 68, 71}
    assert search.outer_folds["shift"][0] == 0
    assert search.best_params == {"shift": 30}
    model = search.finalize()
    assert model.predict(table.head(2)) == approx(table.lag12.head(2) + 30)
    assert {"mase", "mae"} <= set(model.expected)
    assert search.finalize(interval=0.8).predict_interval(table.head(2)).shape == (2, 2)
    unnested = ts.search(Lag(), {"shift": [0, 30]}, table, "sales", nested=False, **arguments)
    assert unnested.expected.value >= unnested.tuning_score == approx(search.tuning_score)
    assert unnested.finalize(interval=0.8).predict_interval(table.head(2)).shape == (2, 2)
    with pytest.raises(ts.InputError, match="makes its own splits"):
        ts.search(Lag(), {"shift": [0]}, table, "sales", test_size=0.2, **arguments)


def test_the_commands_give_pythons_numbers_and_save_a_model(cli):
    demand().to_csv("demand.csv", index=False)
    flags = "demand.csv --target sales --time ds --series city --horizon 3 --windows 6 --season 12 --model linear"
    flags = [*flags.split(), "--jobs", "1"]
    result = json.loads(cli("cv", *flags, "--by", "horizon", "--by", "city", "--baseline", "lag12", "--json").out)
    study = run(pl.read_csv("demand.csv"), "linear", season=12, baseline="lag12", by=["horizon", "city"])
    assert result["metrics"] == study.to_dict()["metrics"]
    assert {record["by"] for record in result["slices"]} == {"horizon", "city"}
    cli("search", *flags, "--grid", "alpha=1,10", "--metric", "mase", "--no-cache", "--save-model", "model.pkl")
    assert "MAE" in cli("predict", "model.pkl", "demand.csv", "--output", "new.csv").out


def test_a_model_that_promises_only_mase_predicts_unchecked(cli):
    table = demand()
    table.to_csv("demand.csv", index=False)
    final = ts.search("linear", {"alpha": [1, 10]}, table, "sales", nested=False, **BACKTEST).finalize()
    assert "Its scores come from a back-test." in repr(final)
    final.save("model.pkl")
    ran = cli("predict", "model.pkl", "demand.csv", "--output", "new.csv")
    assert ran.status == 0 and "was not checked, since this command cannot measure mase." in " ".join(ran.out.split())
    with pytest.raises(ts.InputError, match="promises only mase, which monitoring cannot judge"):
        ts.monitor(final, table, time="ds")
