import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from samples import binary
from scipy.special import logit

import truescore as ts
from truescore.data.dates import parse_times

Y, P = [0, 1, 1, 0], [0.1, 0.8, 0.4, 0.3]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"y_true": [0, None, 1, 0], "y_score": P}, "y_true.*1 missing value.*position 1"),
        ({"y_true": ["a", np.nan, "b", "a"], "y_pred": list("abab")}, "missing"),
        ({"y_true": pd.array([0, pd.NA, 1, 0], "Int64"), "y_pred": Y}, "missing"),
        ({"y_true": Y, "y_score": np.array([0.1, np.inf, 0.2, 0.3])}, "infinite"),
        ({"y_true": Y, "y_pred": [0, 1]}, "4 rows but.*2"),
        ({"y_true": [], "y_pred": []}, "no rows"),
        ({"y_true": Y}, "nothing to score"),
        ({"y_true": Y, "y_pred": Y, "sample_weight": [1, -1, 1, 1]}, "negative"),
        ({"y_true": Y, "y_pred": Y, "sample_weight": [0] * 4}, "zero in every row"),
        ({"y_true": Y, "y_pred": Y, "counts": [1, 0.5, 1, 1]}, "fraction"),
        ({"y_true": Y, "y_pred": Y, "groups": [1, 2]}, "groups"),
        ({"y_true": Y, "y_pred": Y, "metrics": ["acuracy"]}, 'Did you mean "accuracy"'),
        ({"y_true": Y, "y_pred": Y, "metrics": ["rmse"]}, "for regression"),
        ({"y_true": Y, "y_pred": Y, "metrics": ["roc_auc"]}, "needs scores"),
        ({"y_true": Y, "y_pred": Y, "pos_label": 2}, "no class 2"),
        ({"y_true": Y, "y_pred": P}, "y_score"),
        ({"y_true": list("abba"), "y_score": P}, "pos_label"),
        ({"y_true": list("abba"), "y_score": pl.Series("p_a", P), "pos_label": "b"}, "named after the other class"),
        ({"y_true": ["no", "yes", "yes", "no"], "y_pred": Y}, "no label is in both"),
        ({"y_true": [0, 1, 2], "y_score": np.full((3, 3), 0.3)}, "do not sum to 1"),
        ({"y_true": [0, 1, 2], "y_score": [0.1, 0.2, 0.3]}, "one column"),
        ({"y_true": np.arange(20_000), "y_pred": np.arange(20_000), "task": "multiclass"}, "regression"),
        ({"y_true": pd.Series(Y), "y_pred": pd.Series(Y).sort_index(ascending=False)}, "index.*reindex"),
        ({"y_true": Y, "y_pred": {"baseline": Y}}, "Rename"),
        ({"y_true": Y, "y_pred": Y, "confidence": 95}, "0.95"),
        ({"y_true": Y, "y_pred": Y, "time": ["01/02/2024", "02/01/2024"] * 2}, "ambiguous"),
    ],
)
def test_bad_input_names_its_cause(arguments, words):
    with pytest.raises(ts.InputError, match=words):
        ts.evaluate(**arguments)


def test_the_fast_path_refuses_what_the_general_one_does():
    with pytest.raises(ts.InputError, match="missing"):
        ts.metrics.roc_auc(np.array(Y), np.array([0.1, np.nan, 0.2, 0.3]))
    assert ts.metrics.roc_auc(np.array([1, 1]), np.array([0.1, 0.2])).reason == "only one class occurs"


@pytest.mark.parametrize(
    "container",
    [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array, lambda v: pa.chunked_array([v]), pd.DataFrame],
)
def test_every_container_gives_the_same_numbers(container):
    y, p = binary(60)
    words, groups = np.array(["No", "Yes"])[y].tolist(), [f"g{at % 20:02}" for at in range(60)]
    ours = ts.evaluate(container(words), y_score=p, groups=container(groups))
    assert ours.frame().equals(ts.evaluate(y, y_score=p, groups=np.arange(60) % 20).frame())


@pytest.mark.parametrize(
    ("labels", "column", "positive"),
    [
        ((0, 1), "", 1),
        ((-1, 1), "", 1),
        ((False, True), "", True),
        (("NO", "Yes"), "", "Yes"),
        (("Negative", "positive"), "", "positive"),
        (("fraud", "ok"), "p_fraud", "fraud"),
        ((0, 1), "p0", 0),
        ((0, 1), "score_0", 1),
    ],
)
def test_positive_class(labels, column, positive):
    assert ts.evaluate([labels[at] for at in Y], y_score=pl.Series(column, P)).positive == positive


def test_score_types():
    y, p = binary()
    logits, margins, ranks = (
        ts.evaluate(y, y_score=logit(p), score_type="logit"),
        ts.evaluate(y, y_score=logit(p)),
        ts.evaluate(y, y_score=p + 5),
    )
    assert logits.frame()["value"].to_list() == approx(ts.evaluate(y, y_score=p).frame()["value"].to_list())
    assert (margins["accuracy"].value, "log_loss" in margins) == (logits["accuracy"].value, False)
    assert set(ranks.frame()["metric"]) == {"roc_auc", "average_precision"}


def test_score_columns_match_by_name_or_by_labels():
    y, scores = ["low", "mid", "high"], np.array([[0.7, 0.2, 0.1], [0.2, 0.6, 0.2], [0.33, 0.33, 0.33]])
    expected = approx(-np.log([0.7, 0.6, 0.33]).mean())
    assert ts.metrics.log_loss(y, pd.DataFrame(scores, columns=y)) == expected
    assert ts.evaluate(y, y_score=scores, labels=y)["log_loss"].value == expected


def test_whole_numbers():
    rng = np.random.default_rng(0)
    prices, classes, counts = rng.integers(50_000, 900_000, 500), rng.integers(0, 100, 2000), rng.poisson(30, 2000)
    assert ts.evaluate(prices, prices + rng.integers(-9000, 9000, 500)).task == "regression"
    assert ts.evaluate(counts, counts + rng.integers(-2, 3, 2000)).task == "regression"
    for right in (0.1, 0.9):
        assert (
            ts.evaluate(classes, np.where(rng.random(2000) < right, classes, rng.permutation(classes))).task
            == "multiclass"
        )
    with pytest.raises(ts.InputError, match="task"):
        ts.cross_validate("linear", rng.normal(size=(2000, 2)), classes)


def test_changing_the_input_afterwards_changes_nothing():
    y, p = binary()
    ev, expected = ts.evaluate(y, y_score=p, metrics="accuracy"), ts.metrics.roc_auc(y, p)
    p[:] = 0.5
    assert ev["roc_auc"].value == expected


@pytest.mark.parametrize(
    "dates",
    [
        ["2023-12-09", "2024-01-05", "2024-01-25"],
        ["9/12/2023", "5/1/2024", "25/1/2024"],
        ["12/9/23", "1/5/24", "1/25/24"],
        ["09.12.2023", "05.01.2024", "25.01.2024"],
        ["9 Dec 2023", "5 Jan 2024", "25 Jan 2024"],
        ["9-Dec-23", "5-Jan-24", "25-Jan-24"],
        ["December 9, 2023", "January 5th, 2024", "January 25, 2024"],
        ["2023년 12월 9일", "2024년 1월 5일", "2024년 1월 25일"],
        ["2024-01-05T12:00:00+09:00", "2024-01-05T04:00:00Z", "2024-01-05T01:00:00-05:00"],
        ["Nov 2023", "Dec 2023", "Jan 2024"],
        ["1/25/2024 9:30 AM", "1/25/2024 12:30 PM", "1/25/2024 1:30 PM"],
        ["11/2023", "12/2023", "01/2024"],
        ["9", "10", "11"],
    ],
)
def test_dates_order_rightly(dates):
    assert np.argsort(parse_times(pl.Series(dates[::-1]), "time")).tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("arguments", "facts"),
    [
        ({"y_score": [0.1, np.nan, 0.3]}, ("y_score", None, 1)),
        ({"y_score": pd.DataFrame({"a": [0.1, 0.2, None], "b": [0.9, 0.8, 0.7]})}, ("y_score", "a", 2)),
        ({"y_pred": ["a", "b", "a"], "sample_weight": [1, 1, -1]}, ("sample_weight", None, 2)),
        ({"y_score": [0.1, 0.2, 0.3]}, ("pos_label", None, None)),
        ({"y_pred": ["a", "b", "a"], "by": {"town": [1, 2]}}, ("by", "town", None)),
        ({"y_pred": ["a", "b", "a"], "intervals": "exact"}, ("intervals", None, None)),
    ],
)
def test_an_error_carries_its_argument_column_and_row(arguments, facts):
    with pytest.raises(ts.InputError) as caught:
        ts.evaluate(["a", "b", "a"], **arguments)
    assert (caught.value.argument, caught.value.column, caught.value.row) == facts
