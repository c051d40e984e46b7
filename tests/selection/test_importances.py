"""What each raw column is worth on held-out rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut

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
    for shown in (repr(found), found.to_html(), repr(ts.load("r.json"))):
        assert "RMSE lost" in shown and "largest importances" not in shown


def test_input_with_no_columns_is_refused():
    with pytest.raises(ts.InputError, match="columns to permute"):
        ts.cross_validate(LinearRegression(), sparse.csr_matrix(X), Y).importances()
