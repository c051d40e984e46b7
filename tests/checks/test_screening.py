"""Row numbers, repeated measures and leaks in a feature table."""

import pandas as pd
import pytest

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
