"""What is a leak, and what only predicts well."""

import numpy as np
import pandas as pd
import pytest
from checks.screened import flagged

ROWS = 600


def walks(rng, series=1):
    """Random walks, one after another, with a column of noise."""
    steps = ROWS // series
    y = (rng.normal(size=(series, steps)).cumsum(axis=1) + 12 * rng.permutation(series)[:, None]).ravel()
    y += 0.1 * np.tile(np.arange(steps), series)
    unit, clock = np.arange(series).repeat(steps), np.tile(np.arange(steps), series)
    return pd.DataFrame({"y": y, "noise": rng.normal(size=ROWS), "unit": unit, "clock": clock})


def leaks(table, **described):
    return flagged(table, "leaky-column", **described)


PASTS = {
    "lag": lambda y: y.shift(1),
    "week": lambda y: y.shift(7),
    "rolling": lambda y: y.shift(1).rolling(5).mean(),
    "rescaled": lambda y: np.log(y.shift(1) + 100),
}


@pytest.mark.parametrize("past", PASTS)
@pytest.mark.parametrize("series", [1, 6])
@pytest.mark.parametrize("layout", ["file order", "given", "shuffled and given", "shuffled with dates"])
def test_the_targets_past_is_no_leak_whatever_its_name(rng, past, series, layout):
    table = walks(rng, series)
    table["a"] = table.groupby("unit")["y"].transform(PASTS[past])
    table = table.sample(frac=1, random_state=0) if "shuffled" in layout else table
    described = {"time": "clock", "groups": "unit" if series > 1 else None} if "given" in layout else {}
    if "dates" in layout:
        table["clock"] = pd.to_datetime(table["clock"], unit="D")
    elif not described:
        table = table.drop(columns=["clock", "unit"])
    assert not leaks(table, **described)
    assert leaks(table.assign(b=2 * table["y"] + 1), **described) == {"b"}
    assert leaks(table.assign(b=table["y"] + rng.normal(0, 0.2, ROWS)), **described) == {"b"}


def test_a_lag_is_known_by_its_values_where_the_order_is_lost(rng):
    table = walks(rng)[["y", "noise"]]
    assert not leaks(table.assign(a=table["y"].shift(1)).sample(frac=1, random_state=0))


@pytest.mark.parametrize("name", ["y_lag1", "yesterday", "salesLastWeek", "rolling_mean_7", "y(t-1)", "prev_wave"])
def test_a_lag_is_known_by_its_name_unless_it_is_a_copy(rng, name):
    table = pd.DataFrame({"y": rng.normal(size=ROWS), "noise": rng.normal(size=ROWS)})
    close = table["y"] + rng.normal(0, 0.1, ROWS)
    assert not leaks(table.assign(**{name: close}))
    assert leaks(table.assign(last_payment=close)) == {"last_payment"}
    assert leaks(table.assign(**{name: table["y"]})) == {name}


def test_the_targets_future_is_a_leak(rng):
    table = walks(rng)[["y", "noise"]]
    assert leaks(table.assign(a=table["y"].shift(-1))) == {"a"}


def test_sorting_by_the_target_does_not_make_a_leak_a_lag(rng):
    y = np.sort(rng.integers(0, 60, ROWS)) + 0.5
    table = pd.DataFrame({"y": y, "noise": rng.normal(size=ROWS), "a": y + rng.integers(-2, 3, ROWS)})
    assert leaks(table) == {"a"}


def test_a_lasting_states_last_value_is_no_leak(rng):
    state = pd.Series((rng.random(3000) < 0.015).cumsum() % 2)
    table = pd.DataFrame({"y": state, "noise": rng.normal(size=3000), "a": state.shift(1)}).dropna()
    assert not leaks(table)
    assert leaks(table.assign(b=table["y"])) == {"b"}


@pytest.mark.parametrize("name", ["store", "a"])
@pytest.mark.parametrize("written", [str, int, "category"])
@pytest.mark.parametrize("series", [6, 40])
def test_a_series_name_is_no_leak_nor_are_its_traits(rng, name, written, series):
    unit, level = rng.integers(0, series, ROWS), 100.0 * rng.permutation(series)
    table = pd.DataFrame({"y": level[unit] + rng.normal(0, 5, ROWS), "noise": rng.normal(size=ROWS), name: unit})
    table[name] = table[name].map("s{}".format) if written is str else table[name].astype(written)
    assert not leaks(table)
    assert not leaks(table.assign(floor=level[unit] / 7))
    assert not leaks(table.assign(floor=level[unit] / 7), groups=name)
    assert leaks(table.assign(b=np.sqrt(table["y"] + 50))) == {"b"}


def test_a_name_that_fixes_the_class_is_no_leak_but_a_status_is(rng):
    unit = rng.integers(0, 12, ROWS)
    table = pd.DataFrame({"y": unit % 2, "noise": rng.normal(size=ROWS)})
    text = [f"s{one}" for one in unit]
    assert not leaks(table.assign(ticker=text))
    assert leaks(table.assign(reason=text)) == {"reason"}


NUMERIC_LEAKS = {
    "logarithm": lambda y, rng: np.log(y),
    "noisy copy": lambda y, rng: y + rng.normal(0, 0.15 * y.std(), ROWS),
    "commission": lambda y, rng: 0.03 * y * rng.normal(1, 0.02, ROWS),
    "rounded": lambda y, rng: (y / 10).round(),
    "bands": lambda y, rng: pd.qcut(y, 8, labels=list("qwertyui")),
}
CLASS_LEAKS = {
    "renamed": lambda y, rng: np.where(y, "gone", "here"),
    "amount": lambda y, rng: y * rng.lognormal(size=ROWS) * (rng.random(ROWS) < 0.98),
    "date": lambda y, rng: pd.to_datetime(np.where(y, rng.integers(0, 300, ROWS), np.nan), unit="D"),
    "noisy copy": lambda y, rng: y + rng.normal(0, 0.3, ROWS),
    "apart": lambda y, rng: 50 * y + rng.normal(0, 8, ROWS),
}


@pytest.mark.parametrize("kind", NUMERIC_LEAKS)
def test_leaks_of_a_number(rng, kind):
    y = rng.lognormal(4, 0.5, ROWS)
    assert leaks(pd.DataFrame({"y": y, "noise": rng.normal(size=ROWS), "a": NUMERIC_LEAKS[kind](y, rng)})) == {"a"}


@pytest.mark.parametrize("kind", CLASS_LEAKS)
def test_leaks_of_a_class(rng, kind):
    y = rng.integers(0, 2, ROWS)
    assert leaks(pd.DataFrame({"y": y, "noise": rng.normal(size=ROWS), "a": CLASS_LEAKS[kind](y, rng)})) == {"a"}


def test_a_copy_leaks_however_good_the_other_columns_are(rng):
    x = rng.normal(size=ROWS)
    y = 3 * x + rng.normal(0, 0.6, ROWS)
    assert leaks(pd.DataFrame({"y": y, "x": x, "a": np.exp(y)})) == {"a"}


@pytest.mark.parametrize("kind", ["number", "number with a second cause", "class"])
def test_one_honest_strong_predictor_is_no_leak(rng, kind):
    x, other, noise = rng.normal(size=(3, ROWS))
    y = {
        "number": 3 * x + 0.5 * noise,
        "number with a second cause": 10 * x + other + 0.3 * noise,
        "class": x + 0.25 * noise > 0,
    }[kind]
    assert not leaks(pd.DataFrame({"y": y, "x": x, "other": other}))
