"""What a release stored opens whole. The files beside this one must never be written again."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import truescore as ts

STORED = Path(__file__).parent / "release_0_1"


@pytest.mark.parametrize("kind", ["evaluation", "threshold", "cross-validation", "search"])
def test_a_result_opens_with_all_that_it_held(kind):
    stored, result = json.loads((STORED / f"{kind}.json").read_text()), ts.load(STORED / f"{kind}.json")
    assert result.to_dict() == stored
    assert stored["summary"] in " ".join(repr(result).split())
    assert "<svg" in result.to_html()


@pytest.mark.needs_pinned_scikit_learn
@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, lambda path: pd.read_csv(path, dtype=str)])
@pytest.mark.parametrize("name", ["linear", "boosting"])
def test_a_model_predicts_what_it_did(name, read):
    model = pickle.loads((STORED / f"{name}.pkl").read_bytes())
    expected = pl.read_csv(STORED / "probabilities.csv")[name].to_numpy()
    assert model.predict_proba(read(STORED / "visits.csv"))[:, 1] == approx(expected, abs=1e-12)


@pytest.mark.needs_pinned_scikit_learn
def test_a_model_counts_durations_in_their_own_unit_as_it_did():
    model, visits = pickle.loads((STORED / "linear.pkl").read_bytes()), pl.read_csv(STORED / "visits.csv")
    as_durations = visits.with_columns(pl.col("age").cast(pl.Duration("ms")))
    assert np.array_equal(model.predict_proba(as_durations), model.predict_proba(visits))


def test_predictions_give_the_scores_that_they_did(command):
    stored = json.loads((STORED / "cross-validation.json").read_text())["metrics"]
    again = command("evaluate", STORED / "predictions.csv")
    assert [again.value(one["metric"], one["model"]) for one in stored] == approx([one["value"] for one in stored])
