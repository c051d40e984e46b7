"""Long columns of text give the codes that Python's own sorting gives, in whichever form they come."""

from enum import Enum

import numpy as np
import pandas as pd
import polars as pl
import pytest

from truescore.data.arrays import factorize, vector
from truescore.data.cells import read_numbers
from truescore.errors import Input

NAME = Input("groups")
FORMS = {
    "list": list,
    "objects": lambda items: np.array(items, object),
    "pandas": lambda items: pd.Series(items, dtype=object),
    "arrow": lambda items: pd.Series(items, dtype="string[pyarrow]"),
    "category": lambda items: pd.Series(pd.Categorical(items, ["unused", *dict.fromkeys(filter(None, items)), ""])),
    "polars": pl.Series,
}


def words(odd):
    """Ids that share a start, tie in the eight letters after it, and are enough to meet in the table of hashes."""
    numbers = np.random.default_rng(0).integers(0, 5000, 8000)
    return [f"id-{number % 3}-patient-{number}" for number in numbers] + odd


def check(column, items):
    coded = factorize(vector(column, NAME))
    distinct = sorted(set(items) - {None})
    places = {word: place for place, word in enumerate(distinct)} | {None: -1}
    assert coded.values.tolist() == distinct
    assert coded.codes.tolist() == [places[item] for item in items]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("odd", [[], ["id-é", "id-", None], ["", "\U0001f600", "Z ", None]])
def test_codes_follow_the_sorted_words(form, odd):
    check(FORMS[form](words(odd)), words(odd))


@pytest.mark.parametrize("odd", [[], ["", "a\0b", "a", "a "], ["Ā", "é"]])
def test_numpy_text_loses_only_its_padding(odd):
    items = words(odd)
    check(np.array(items), items)
    check(np.array(items)[::-1], items[::-1])
    check(np.array(items, ">U30"), items)


@pytest.mark.parametrize("form", ["list", "objects"])
def test_an_enum_is_spelled_alike_wherever_it_comes(form):
    members = list(Enum("Label", {"CAT": "cat", "DOG": "dog"}, type=str)) * 2500
    alone = vector(FORMS[form](members), NAME)
    assert vector(FORMS[form](["unsure", *members]), NAME)[1:].equals(alone)


@pytest.mark.parametrize("gap", [np.nan, pd.NA])
def test_other_objects_among_text_are_spelled_or_missing(gap):
    assert vector(["a", 1.0, gap], NAME).to_list() == ["a", "1", None]


@pytest.mark.parametrize(
    ("dtype", "items"),
    [
        ("Int8", [3, -1]),
        ("Int64", [3, None]),
        ("Float32", [0.5, None]),
        ("boolean", [True, False]),
        ("category", [7, 2]),
        ("category", [7, None]),
        ("category", [0.5, None]),
        ("category", [True, False]),
        ("double[pyarrow]", [0.5, None]),
    ],
)
def test_pandas_own_numbers_read_as_a_list_does(dtype, items):
    np.testing.assert_array_equal(vector(pd.Series(items, dtype=dtype), NAME), vector(items, NAME), strict=True)


@pytest.mark.parametrize("count", [5, 500])
@pytest.mark.parametrize("dtype", [float, "datetime64[s]"])
def test_numbers_and_dates_with_gaps_are_coded_in_order(count, dtype):
    numbers = np.random.default_rng(0).integers(0, count, 2000) * 10**7
    column = np.where(np.arange(2000) % 9, numbers, np.nan).astype(dtype)
    values, codes = np.unique(column[~np.isnan(column)], return_inverse=True)
    coded = factorize(column)
    np.testing.assert_array_equal(coded.values, values)
    np.testing.assert_array_equal(coded.codes[~np.isnan(column)], codes)
    assert (coded.codes[::9] == -1).all()


def test_formatted_numbers_that_recur_are_each_read_as_their_own():
    text = pl.Series("price", ["$1,200", None, "(3)", "word", "5%"] * 2000)
    assert read_numbers(text, ".").equals(
        pl.Series("price", [1200, None, -3, None, 0.05] * 2000, float), check_names=True
    )
