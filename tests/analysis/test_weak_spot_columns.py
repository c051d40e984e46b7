"""The conditions that each kind of column gives, and the columns that are left out of the search for weak spots."""

import json
import operator
import re
from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pytest

import truescore as ts
from truescore.analysis.weak_spots.columns import bin_columns
from truescore.analysis.weak_spots.columns_outcomes import ERROR, PREDICTION, TRUTH
from truescore.analysis.weak_spots.conditions import MOST_BINS

ROWS = 2000
rng = np.random.default_rng(0)
x, other, noise = rng.normal(size=(3, ROWS))
logit = 1.3 * x + 0.8 * other - 0.4
p = 1 / (1 + np.exp(-logit))
y = (rng.random(ROWS) < p).astype(int)
SIGNS = {"<=": operator.le, ">": operator.gt, "<": operator.lt, ">=": operator.ge, "is": operator.eq}


def predictions(truth=y, **given):
    return ts.evaluate(truth, **(given or {"y_score": p}))._source.assessment.data


def binned(columns, data=None, are_named=False):
    data = data or predictions()
    return bin_columns(columns, data, len(data), are_named)


def conditions(values, name="v", data=None):
    (column,) = binned({name: values}, data).columns
    assert column.codes.dtype == np.uint8 and column.codes.max() < MOST_BINS
    return {condition.text: np.isin(column.codes, list(condition.bins)) for condition in column.conditions}


@pytest.mark.parametrize(
    "values",
    [
        noise,
        noise * 1e-9,
        noise * 1e20,
        noise.round(1).astype(np.float32),
        noise.round(1).astype(np.float16).astype(np.float32),
        np.maximum(noise, 0) * 1000,
        np.where(np.abs(noise) < 0.5, 1 / 3, noise),
        np.where(noise > 1, np.nan, noise),
        np.where(noise > 1, np.inf, noise),
        np.where(noise > 1, np.inf, 0),
        rng.integers(0, 4, ROWS) / 3,
        rng.integers(-128, 128, ROWS).astype(np.int8),
        rng.integers(0, 256, ROWS).astype(np.uint8),
        rng.integers(0, 300, ROWS) + 2**60,
        rng.poisson(3, ROWS),
        np.datetime64("2020-01-01") + rng.integers(0, 900, ROWS),
        np.datetime64("2020-01") + rng.integers(0, 5, ROWS),
        np.datetime64("2020-01-01", "ns") + rng.integers(0, 10**14, ROWS),
    ],
)
def test_a_condition_selects_exactly_the_rows_that_its_text_says(values):
    picked = conditions(values)
    assert picked
    for text, rows in picked.items():
        _, sign, cut = text.split(" ", 2)
        if cut.endswith("missing"):
            expected = np.isnan(values) == (cut == "missing")
        else:
            expected = SIGNS[sign](values, np.datetime64(cut) if values.dtype.kind == "M" else json.loads(cut))
        assert np.array_equal(rows, expected), text


def test_cuts_are_round_and_a_common_value_has_a_condition():
    assert all(re.fullmatch(r"v (<=|>) \d+000", text) for text in conditions(np.exp(noise / 2) * 40_000))
    assert {"v is 0", "v > 0"} <= set(conditions(np.maximum(noise, 0)))
    assert "v < 2021-01-01" in conditions(np.datetime64("2020-01-01") + rng.integers(0, 730, ROWS))


def test_a_value_that_the_sample_missed_is_not_called_another():
    rows = 200_000
    values = np.random.default_rng(1).integers(0, 3, rows).astype(float)
    values[[5, 77]] = 0.5, 9
    data = predictions(np.tile(y, 100), y_score=np.tile(p, 100))
    assert np.array_equal(conditions(values, data=data)["v is 1"], values == 1)


@pytest.mark.parametrize(
    "make", [pl.Series, pd.Series, pd.Categorical, lambda cells: pd.Series(cells, dtype="category")]
)
def test_levels_are_quoted_and_missing_values_are_not_a_level(make):
    cells = np.array(["partime", 'a "b"\n', "missing", None])[rng.integers(0, 4, ROWS)]
    picked = conditions(make(cells.tolist()), "Job")
    assert np.array_equal(picked['Job is "partime"'], cells == "partime")
    assert np.array_equal(picked['Job is not "partime"'], cells != "partime")
    assert np.array_equal(picked['Job is "missing"'], cells == "missing")
    assert np.array_equal(picked["Job is missing"], pd.isna(cells))
    assert r'Job is "a \"b\"\n"' in picked


def test_other_types_read_as_people_write_them():
    assert set(conditions(noise > 0)) == {"v is true", "v is false"}
    assert "v is true" in conditions(pl.Series([True, None, False, True] * (ROWS // 4)))
    assert "`R and D` is true" in conditions(noise > 0, "R and D")
    assert "v < 12:00" in conditions(pl.Series([time(hour, 7) for hour in rng.integers(0, 24, ROWS)]))
    assert "v <= 0" in conditions(pl.Series(noise.round(3)).cast(pl.String))
    assert "store_id is 3" in conditions(rng.integers(0, 5, ROWS), "store_id")
    assert sum(" is not " in text for text in conditions(pl.Series(rng.integers(0, 30, ROWS).astype(str)) + "a")) == 12


def test_free_text_gives_only_its_length():
    reviews = [" ".join(["a secret word"] * count) for count in rng.integers(2, 40, ROWS)]
    assert all(re.fullmatch(r"length of review (<=|>) \d+", text) for text in conditions(pl.Series(reviews), "review"))


def test_repeated_sentences_and_text_without_spaces_are_free_text_too():
    sentences = ["this was bad and broke on the first day", "great value and I would buy this again"] * (ROWS // 2)
    unspaced = [f"{'好' * count}{row}" for row, count in enumerate(rng.integers(5, 50, ROWS))]
    for cells in (sentences, unspaced):
        assert all(text.startswith("length of v ") for text in conditions(pl.Series(cells)))


def test_no_condition_names_a_rare_level():
    emails = pl.Series([f"u{person}@example.org" for person in rng.integers(0, 400, ROWS)])
    assert binned({"email": emails}).left_out == {"email": "has no value that is common enough for a rule"}


def test_a_time_zone_is_stated():
    assert "v < 2020-02-01 UTC" in conditions(pd.Series(pd.date_range("2020", periods=ROWS, freq="h", tz="Asia/Tokyo")))


def test_ids_and_columns_without_conditions_are_left_out():
    columns = {
        "n": np.arange(ROWS),
        "customer_id": rng.integers(0, 300, ROWS),
        "token": pl.Series([f"t{row}" for row in range(ROWS)]),
        "same": np.ones(ROWS),
        "blank": np.full(ROWS, np.nan),
        "lists": pl.Series([[1, 2]] * ROWS),
        "dicts": pd.Series([{"a": row % 2} for row in range(ROWS)]),
    }
    assert list(binned(columns).left_out.values()) == [
        *["is an id"] * 3,
        "is constant",
        "is empty",
        *["does not hold one plain value per row"] * 2,
    ]


def test_the_truth_predictions_and_errors_are_left_out_but_strong_features_stay():
    rival = 1 / (1 + np.exp(-x))
    expected = {
        TRUTH: {"flipped": 1 - y, "word": np.array(["no", "yes"])[y], "paid": np.where(y, noise, np.nan)},
        PREDICTION: {"a": p.round(2), "b": logit, "c": p**2, "decile": (p * 10).astype(int), "pred_old": rival},
        ERROR: {
            "d": (y - p).round(4),
            "loss": -np.log(np.where(y, p, 1 - p)),
            "correct": (p >= 0.5) == y,
            "cell": np.array(["TN", "FP", "FN", "TP"])[2 * y + (p >= 0.5)],
            "old_error": np.abs(y - rival),
        },
    }
    kept = {"x": x, "strong": y + noise / 10, "credit_score": 600 + 50 * x, "rain_probability": rng.random(ROWS)}
    table = binned({name: column for columns in (*expected.values(), kept) for name, column in columns.items()})
    assert table.left_out == {name: reason for reason, columns in expected.items() for name in columns}


def test_regression_and_multiclass_outcomes_are_left_out():
    truth = 50 + 5 * logit + noise
    predicted = 50 + 5 * logit
    columns = {"log": np.log(truth), "high": truth > 55, "ape": np.abs(1 - predicted / truth), "x": x}
    assert binned(columns, predictions(truth, y_pred=predicted)).left_out == {"log": TRUTH, "high": TRUTH, "ape": ERROR}
    scores = rng.dirichlet([1, 1, 1], ROWS)
    labels = rng.integers(0, 3, ROWS)
    columns = {
        "top": scores.max(axis=1),
        "loss": -np.log(scores[np.arange(ROWS), labels]),
        "first": labels == 0,
        "x": x,
    }
    left_out = binned(columns, predictions(labels, y_score=scores)).left_out
    assert left_out == {"top": PREDICTION, "loss": ERROR, "first": TRUTH}


@pytest.mark.parametrize(
    ("truth", "given", "feature"),
    [
        (y, {"y_score": 1 / (1 + np.exp(0.3 - 1.2 * x))}, x),
        (y, {"y_score": np.where(x > 0, 0.71, 0.23)}, x),
        (y, {"y_score": np.where(x > 0, 0.71, 0.23)}, x > 0),
        (y, {"y_pred": (x > 0).astype(int)}, (x > 0).astype(int)),
        (x + noise, {"y_pred": 1.002 * x + 0.001}, x),
    ],
)
def test_the_only_feature_of_a_linear_model_or_stump_stays(truth, given, feature):
    assert not binned({"feature": feature}, predictions(truth, **given)).left_out


def test_named_columns_are_kept_or_refused():
    assert len(binned({"row": np.arange(ROWS), "p": p}, are_named=True).columns) == 2
    with pytest.raises(ts.InputError, match='column "label" repeats the truth'):
        binned({"label": y}, are_named=True)
    with pytest.raises(ts.InputError, match="has 3 rows, but the predictions have 2,000"):
        binned({"short": np.arange(3)})


def test_more_than_500_usable_columns_are_refused():
    data = predictions(y[:100], y_score=p[:100])
    columns = {f"f{index}": noise[index : index + 100] > 0 for index in range(501)}
    with pytest.raises(ts.InputError, match="List up to 500 columns in `explore`"):
        binned(columns, data)
    assert len(binned({**columns, "f0": np.ones(100)}, data).columns) == 500
