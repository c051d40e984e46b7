"""Weak spots in out-of-fold predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVR

import truescore as ts


class NeverFitted(LinearRegression):
    def fit(self, *_, **__):
        raise SystemExit("The error should have come before any fit.")


@pytest.fixture
def houses(rng):
    """The price is linear in the size and the age, but is 6 higher in the port, which a model of numbers cannot see."""
    table = pd.DataFrame({"size": rng.uniform(0, 10, 600).round(1), "age": rng.uniform(0, 50, 600).round(1)})
    table["area"] = rng.choice(["port", "hill", "park", "town", "farm", "lake"], 600)
    table["price"] = (table["size"] + 6 * (table.area == "port") + rng.normal(size=600)).round(3)
    return table.set_axis(range(5000, 4400, -1))


def assert_finds_the_port(result, houses, scored=slice(None)):
    assert result.weak_spots["rule"][0] == 'area is "port"'
    assert result.weak_spots["kind"][0] == "wrong"
    expected = np.intersect1d(np.flatnonzero(houses.area == "port"), np.arange(len(houses))[scored])
    assert list(result.weak_spot_rows(0)) == list(expected)
    assert result.weak_spots["rows"][0] == len(expected)


def fitted(houses, **options):
    return ts.cross_validate(LinearRegression(), houses[["size", "age"]], houses.price, **options)


@pytest.mark.parametrize("cv", [3, ts.Scheme(folds=3, repeats=2)])
def test_a_column_of_by_is_searched_and_a_repeated_row_counts_once(houses, cv):
    result = fitted(houses, by=houses.area, explore=True, cv=cv)
    assert_finds_the_port(result, houses)
    assert result.to_dict()["exploration"]["columns"] == ["size", "age", "area"]


def test_rows_that_were_never_scored_are_in_no_spot(houses):
    splits = [(np.arange(200), np.arange(200, 600))]
    assert_finds_the_port(fitted(houses, explore=houses[["area"]], cv=splits), houses, slice(200, None))
    in_time = fitted(houses, explore={"area": houses.area}, time=np.arange(600))
    assert_finds_the_port(in_time, houses, slice(600 - in_time.to_dict()["rows"], None))
    weights = np.r_[np.zeros(100), np.ones(500)]
    weighted = fitted(houses, explore=houses[["area"]], sample_weight=weights, groups=np.arange(600) // 3, cv=3)
    assert_finds_the_port(weighted, houses, slice(100, None))


def test_an_arrays_columns_are_numbered(houses):
    X = houses[["size", "age"]].to_numpy()
    y = X[:, 0] + 5 * (X[:, 0] > 8) + np.sin(np.arange(600))
    assert "x0" in ts.cross_validate(LinearRegression(), X, y, explore=True, cv=3).weak_spots["rule"][0]
    named = ts.cross_validate(LinearRegression(), X, y, explore="x1", cv=3)
    assert named.to_dict()["exploration"]["columns"] == ["x1"]


def test_a_search_keeps_its_spots_through_finalize(houses):
    X = houses[["size", "age"]]
    grid = {"fit_intercept": [True, False]}
    searched = ts.search(LinearRegression(), grid, X, houses.price, explore=houses[["area"]], cv=3)
    searched.finalize()
    assert_finds_the_port(searched, houses)
    assert_finds_the_port(searched.evaluation, houses)


def test_what_cannot_be_explored_is_refused_before_any_fit(houses):
    X, y = houses[["size", "age"]], houses.price
    for features, target, explore, message in [
        (sparse.csr_array(X), y, True, "has no columns to search"),
        (X, np.c_[y, y + 1], True, "works for binary and multiclass"),
        (X, y, "sise", 'Did you mean "size"'),
        (X, y, {"area": houses.area[:10]}, "same length"),
        (X, y, houses[["area"]].sort_index(), "different order"),
        (np.random.default_rng(0).random((40, 501)), y[:40].to_numpy(), True, "at most 500 columns"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.cross_validate(NeverFitted(), features, target, explore=explore)
    with pytest.raises(ts.InputError, match="has no columns to search"):
        ts.cross_validate(SVR(kernel="precomputed"), np.eye(600), y.to_numpy(), explore=True)
    with pytest.raises(ts.InputError, match=r"explore.? needs predictions that played no part"):
        ts.search(NeverFitted(), {"fit_intercept": [True, False]}, X, y, explore=True, nested=False)


def test_the_commands_find_the_same_spots(houses, command):
    houses.to_csv("t.csv", index=False)
    flags = "t.csv --target price --model linear --drop area --folds 3 --jobs 1"
    X = houses[["size", "age"]]
    expected = ts.cross_validate("linear", X, houses.price, cv=ts.Scheme(folds=3), explore=houses[["area"]])
    spots = command(f"cv {flags} --explore-column area").json["exploration"]["spots"]
    assert spots == expected.to_dict()["exploration"]["spots"]
    assert spots[0]["rule"] == 'area is "port"'
    assert command(f"cv {flags} --explore").json["exploration"]["columns"] == ["size", "age"]
    assert "cannot show a weak spot" in command(f"cv {flags} --explore-column price").err


def test_a_saved_models_output_keeps_the_spots(houses, cli):
    houses.to_csv("t.csv", index=False)
    flags = "t.csv --target price --model linear --grid alpha=1,2 --drop area --folds 3 --jobs 1 --explore-column area"
    ran = cli("search", *flags.split(), "--save-model", "m.pkl", "--require", "weak_spots==0")
    assert ran.status == 1
    assert 'area is "port"' in " ".join(ran.out.split())
