"""What each raw column is worth on held-out rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import truescore as ts

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3))
Y = X @ [2, 1, 0] + RNG.normal(size=3000)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_a_linear_model_loses_twice_each_squared_coefficient(container):
    found = ts.cross_validate(LinearRegression(), container(X), Y, metrics="mse").importances()
    assert found.columns == ["column", "value", "low", "high"] and [name[-1] for name in found["column"]] == [
        "0",
        "1",
        "2",
    ]
    for (_, value, low, high), expected in zip(found.rows(), [8, 2, 0], strict=True):
        assert low <= expected <= high and value == approx(expected, abs=0.6) and high - low < 2


def test_it_is_a_loss_whichever_way_the_metric_runs_and_works_on_single_rows():
    found = ts.cross_validate(LinearRegression(), X[:60], Y[:60], metrics="r2", cv=LeaveOneOut()).importances()
    assert found["column"][0] == "x0" and found["low"][0] > 0.3


def test_a_search_shows_it_in_place_of_counts_of_splits():
    table = pl.DataFrame(
        {
            "id": [f"n{at}" for at in range(600)],
            "kind": np.where(X[:600, 0] > 0, "a", "b"),
            "noise": X[:600, 2],
            "y": Y[:600],
        }
    )
    found = ts.search("lightgbm", {"n_estimators": [100]}, table, "y")
    assert found.importances.columns == ["column", "level", "importance"] and found.importances["column"][0] == "noise"
    assert found.evaluation.importances()["column"].to_list() == ["kind", "noise"]
    found.save_json("r.json")
    for shown in (found.details(), found.to_html(), ts.load("r.json").details()):
        assert "RMSE lost" in shown and "largest importances" not in shown
    assert 'The model relies most on the column "kind".' in str(found)


def test_input_with_no_columns_is_refused():
    with pytest.raises(ts.InputError, match="columns to permute"):
        ts.cross_validate(LinearRegression(), sparse.csr_matrix(X), Y).importances()


@pytest.fixture
def trial(rng):
    table = pd.DataFrame({"treated": (rng.random(1200) < 0.25) * 1, "age": rng.normal(55, 12, 1200)})
    return table, (rng.random(1200) < expit(-0.6 * table.treated + 0.06 * (table.age - 55))) * 1


@pytest.mark.parametrize("model", ["linear", ts.on_table(LogisticRegression())], ids=["built in", "on_table"])
def test_coefficients_are_per_unit_and_ranked_by_the_effect_of_a_standard_deviation(trial, model):
    search = ts.search(model, {"C": [1e6]}, *trial, cv=2, nested=False)
    treated, age = LogisticRegression(C=1e6, tol=1e-8, max_iter=1000).fit(*trial).coef_[0]
    assert search.importances["column"].to_list() == ["age", "treated"]
    assert search.importances["coefficient"].to_list() == approx([age, treated], rel=0.01)
    search.save_json("search.json")
    for shown in (search.details(), ts.load("search.json").details()):
        assert "is per unit of its column" in " ".join(shown.split())
        assert "one standard deviation" in " ".join(shown.split())


def test_a_dates_coefficient_is_per_day_and_gaps_and_levels_are_not_rescaled(rng):
    days, dose, is_red = rng.integers(0, 900, 400), rng.normal(200, 50, 400), rng.random(400) < 0.3
    is_missing = rng.random(400) < 0.1
    table = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D")})
    table = table.assign(dose=np.where(is_missing, np.nan, dose), colour=np.where(is_red, "red", "blue"))
    y = 0.01 * days + 0.2 * table.dose.fillna(table.dose.median()) + 3 * is_missing + 4 * is_red
    search = ts.search("linear", {"alpha": [1e-6]}, table, y, cv=KFold(2), nested=False)
    by_term = {(column, level): value for column, level, value in search.importances.rows()}
    assert [by_term["day", None], by_term["dose", None], by_term["dose", "(missing)"]] == approx(
        [0.01, 0.2, 3], rel=1e-4
    )
    assert by_term["colour", "red"] - by_term["colour", "blue"] == approx(4, rel=1e-4)


def test_the_coefficients_of_a_users_pipeline_say_that_they_may_be_scaled(trial):
    search = ts.search(make_pipeline(StandardScaler(), LogisticRegression()), {"C": [1]}, *trial, cv=2, nested=False)
    for shown in (search.details(), search.to_html()):
        assert "scaled a column, its coefficient is not per unit" in " ".join(shown.split())
