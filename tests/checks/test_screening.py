"""Row numbers, repeated measures and leaks in a feature table."""

import numpy as np
import pandas as pd
import pytest
from checks.screened import flagged, screening

import truescore as ts


@pytest.mark.parametrize("gaps", ["dropped", "filtered"])
def test_a_row_number_with_gaps_is_no_feature(command, shared, gaps):
    """The table is sorted by class, so its row number gives the class away."""
    table = pd.read_csv(shared / "data/fgl.csv")
    table.loc[[5, 90, 150], "type"] = None
    (table if gaps == "dropped" else table.dropna()).to_csv("t.csv", index=False)
    ran = command("cv t.csv --target type --model linear --drop-missing --jobs 1")
    assert ran.value("accuracy") < 0.7
    assert "identifier-column" in [finding["code"] for finding in ran.json["findings"]]


@pytest.mark.parametrize(
    ("name", "target", "entity"), [("sleepstudy", "Reaction", "subject"), ("gapminder", "lifeExp", "country")]
)
def test_repeated_measures_are_named(said, shared, name, target, entity):
    """Random folds put each subject or country on both sides."""
    assert entity in said(ts.cross_validate("linear", pd.read_csv(shared / f"data/{name}.csv"), target).to_dict())


def noise(rng, rows):
    return {"y": rng.normal(size=rows), "noise": rng.normal(size=rows)}


@pytest.mark.parametrize("name", ["rownames", "X", "Unnamed: 0", "", "idx", "V1", "zzz"])
@pytest.mark.parametrize("kept", [0.97, 0.5, 0.15])
@pytest.mark.parametrize("shuffled", [False, True])
def test_row_numbers_under_any_name(rng, name, kept, shuffled):
    numbers = np.flatnonzero(rng.random(1500) < kept)
    numbers = rng.permutation(numbers) if shuffled else numbers
    assert screening(pd.DataFrame({name: numbers, **noise(rng, len(numbers))})).identifiers == [name]


MEASURED = {
    "sorted": ("a", lambda rng: np.sort(rng.integers(0, 400, 200))),
    "years": ("a", lambda rng: np.arange(1820, 2020)),
    "years with gaps": ("a", lambda rng: np.sort(rng.choice(np.arange(1750, 2020), 200, replace=False))),
    "distinct": ("a", lambda rng: rng.choice(np.arange(500, 3000), 200, replace=False)),
    "sparse": ("a", lambda rng: np.sort(rng.choice(10**6, 200, replace=False))),
    "grid": ("a", lambda rng: 5 * np.arange(200)),
    "depth": ("depth_cm", lambda rng: np.arange(200)),
    "index": ("price_index", lambda rng: rng.choice(10**5, 200, replace=False)),
}


@pytest.mark.parametrize("kind", MEASURED)
def test_whole_measurements_are_no_identifiers(rng, kind):
    name, make = MEASURED[kind]
    assert not screening(pd.DataFrame({name: make(rng), **noise(rng, 200)})).identifiers


def crossed(rng, key, levels, other, values, written=str):
    """Each level of `key` at each of the `values`, with an effect of its own."""
    unit = np.arange(levels).repeat(len(values))
    y = rng.normal(size=levels)[unit] + rng.normal(size=len(unit))
    ids = pd.Series(300 + 3 * unit)
    ids = ids.map("u{}".format) if written is str else ids.astype(written)
    return pd.DataFrame({"y": y, key: ids, other: np.tile(values, levels)})


@pytest.mark.parametrize("written", [str, int, float, "category"])
@pytest.mark.parametrize(
    ("key", "levels", "other", "values"),
    [
        ("Subject", 18, "dose", np.linspace(0, 1, 10)),
        ("who", 18, "Days", np.arange(10)),
        ("a", 18, "b", np.arange(10)),
        ("country", 12, "year", np.arange(1950, 2010, 5)),
        ("a", 60, "b", [1990, 2000, 2010]),
    ],
)
def test_repeated_measures_are_split_by_group(rng, key, levels, other, values, written):
    assert screening(crossed(rng, key, levels, other, values, written)).adopted == (key,)


def test_a_shuffled_panel_with_holes_is_split_by_group(rng):
    table = crossed(rng, "a", 30, "year", np.arange(2000, 2012)).sample(frac=0.7, random_state=0)
    assert screening(table).adopted == ("a",)


@pytest.mark.parametrize(
    ("key", "other", "values"),
    [("variety", "year", range(2000, 2008)), ("product_type", "month", range(12)), ("a", "nitrogen", [0, 40, 80, 120])],
)
def test_designed_factors_leave_the_splits_alone(rng, key, other, values):
    assert not screening(crossed(rng, key, 24, other, values)).adopted


@pytest.mark.parametrize("name", ["postcode", "zip_id", "state", "category_id"])
def test_ordinary_categories_leave_the_splits_alone(rng, name):
    """Each level has its own price, region and rate, and is seen in many years."""
    level = rng.integers(0, 40, 2000)
    table = pd.DataFrame({name: [f"z{one}" for one in level], "year": rng.integers(2000, 2020, 2000)})
    table = table.assign(region=level % 7, rate=rng.random(40)[level], y=level + rng.normal(size=2000))
    assert not screening(table).adopted


def test_a_panel_with_a_time_is_forecast_for_its_own_series(rng):
    table = crossed(rng, "store", 12, "week", np.arange(30)).assign(day=np.tile(np.arange(30), 12))
    assert not screening(table, time="day").adopted
    assert flagged(table, "repeated-entities", time="day") == {"store"}
    assert screening(table.rename(columns={"store": "patient"}), time="day").adopted == ("patient",)


ALL_CHECKS = {"leaky-column", "repeated-entities", "time-ordered", "duplicate-rows", "identifier-column"}


@pytest.mark.parametrize(
    ("change", "cannot_run"),
    [
        (lambda table: table, set()),
        (lambda table: table.drop(columns="day"), {"time-ordered"}),
        (lambda table: table.assign(day=table.day.dt.to_period("Y").dt.start_time), {"time-ordered"}),
        (lambda table: table.drop(columns="owner"), {"repeated-entities", "identifier-column"}),
        (lambda table: table.assign(y=(np.arange(200) % 40 == 0).astype(int)), {"leaky-column"}),
        (lambda table: table[["x", "y"]], ALL_CHECKS),
    ],
    ids=["full", "no dates", "one date", "no text or whole numbers", "five positives", "one column"],
)
def test_only_checks_that_could_run_are_listed_as_passed(rng, change, cannot_run):
    table = pd.DataFrame({"x": rng.normal(size=200), "z": rng.normal(size=200), "y": rng.integers(2, size=200)})
    table["owner"] = rng.choice(["us", "them"], 200)
    table["day"] = pd.date_range("2020-01-01", periods=200)
    assert set(screening(change(table)).passed([])) == ALL_CHECKS - cannot_run
