"""Which rows, candidates and outputs a cross-validation or a search uses."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

import truescore as ts


def test_a_three_way_split_reports_its_test_part(X):
    """In time order, the last fifth is the test part and the fifth before it the validation part."""
    time = np.arange(300.0)
    zero = DummyRegressor(strategy="constant", constant=0)
    study = ts.cross_validate(zero, X, time, time=time, cv="train-validation-test", metrics="mae")
    assert study["mae"].value == approx(time[240:].mean())
    assert study.to_dict()["cross_validation"]["validation"]["model"] == approx(time[180:240].mean())


def test_a_three_way_split_scores_the_test_rows_own_predictions(X):
    study = ts.cross_validate(Ridge(1e-9), X, X[:, 0], cv="train-validation-test")
    assert study["rmse"].value == approx(0, abs=1e-6)


@pytest.mark.parametrize(("n_iter", "tried"), [(3, 3), (9, 5)])
def test_n_iter_caps_the_candidates(X, n_iter, tried):
    found = ts.search(Ridge(), {"alpha": [1, 2, 3, 4, 5]}, X, X[:, 0], n_iter=n_iter, nested=False)
    assert len(found.candidates) == tried


def test_the_score_type_is_what_the_model_gives(X, y):
    study = ts.cross_validate({"linear": LogisticRegression(), "svm": SVC()}, X, y)
    assert [model["score_type"] for model in study.to_dict()["models"]] == ["probability", "margin"]


def test_a_parameter_must_fit_each_step_that_the_grid_swaps_in(X, y):
    grid = {"model": [SVC()], "model__gamma": [0.1, 1]}
    assert len(ts.search(Pipeline([("model", LogisticRegression())]), grid, X, y, nested=False).candidates) == 2


@pytest.mark.parametrize("table", [pl.LazyFrame, pa.table])
def test_lazy_and_arrow_tables_score_as_frames(X, y, table):
    columns = {f"x{at}": X[:, at] for at in range(4)}
    scores = [ts.cross_validate(LogisticRegression(), make(columns), y)["roc_auc"] for make in (table, pl.DataFrame)]
    assert scores[0] == scores[1]


def test_with_one_split_there_is_no_standard_error_to_spend(X):
    found = ts.search(Ridge(), {"alpha": [1, 30]}, X, X[:, 0], cv="holdout", rule="one_se", nested=False)
    assert found.best_params == {"alpha": 1}


def test_a_held_out_search_splits_the_other_rows_in_file_order(X):
    """Unshuffled folds of a trend each lie far from their training mean. Shuffled ones would score about 87."""
    found = ts.search(DummyRegressor(), {"strategy": ["mean"]}, X, np.arange(300.0), cv=KFold(2), test_size=0.2)
    assert found.tuning_score > 140


def test_an_interrupted_search_says_which_candidate_led(X, y, capsys, monkeypatch):
    fit, calls = LogisticRegression.fit, iter(range(100))

    def interrupted(self, X, y):
        if next(calls) == 6:
            raise KeyboardInterrupt
        return fit(self, X, y)

    monkeypatch.setattr(LogisticRegression, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ts.search(LogisticRegression(), {"C": [1e-9, 1]}, X, y, scoring="brier_score", nested=False)
    assert "Best so far: C=1 (Brier score 0.1" in capsys.readouterr().err
