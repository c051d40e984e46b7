"""The boosting libraries: as built-in models on raw tables, and one fit for every size."""

import pickle
import sys

import numpy as np
import polars as pl
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from pytest import approx
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier
from xgboost import XGBClassifier, XGBRegressor

import truescore as ts

X, Y = make_classification(150, 5, flip_y=0.2, random_state=0)
FOLDS = model_selection.KFold(3)
LIGHT = {"n_jobs": 1, "verbose": -1, "random_state": 0, "subsample": 0.7, "subsample_freq": 1}
CAT = {"verbose": 0, "thread_count": 1, "random_seed": 0, "allow_writing_files": False, "depth": 2}


@pytest.fixture
def table(rng):
    colour = rng.choice(["red", "green", "blue"], 300)
    return pl.DataFrame(
        {
            "id": [f"case {at}" for at in range(300)],
            'colour: "main" [0]': colour,
            "size": pl.Series(rng.normal(size=300)).scatter([1, 5], None),
            "status": np.where(
                (colour == "red") ^ (rng.random(300) < 0.15), "late", np.where(colour == "blue", "paid", "open")
            ),
        }
    )


@pytest.mark.parametrize(
    "model",
    ["lightgbm", "xgboost", ts.on_table(XGBClassifier(n_estimators=5)), ts.on_table(KNeighborsClassifier())],
    ids=["lightgbm", "xgboost", "own", "knn"],
)
def test_a_raw_table_with_any_labels(model, table):
    study = ts.cross_validate(model, table, "status", cv=3)
    final = pickle.loads(pickle.dumps(study.finalize()))
    assert study["accuracy"].value > 0.7 and final.classes_.tolist() == ["late", "open", "paid"]
    assert final.score(table.drop("id"), table["status"]) > 0.7


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_built_in_booster_races_its_own_space(name, table):
    found = ts.search(name, None, table, "status", n_iter=5, nested=False)
    assert (
        "dropped" in repr(found) and found.expected.value > 0.7 and not any("misspelt" in note for note in found.notes)
    )


def test_without_the_library_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ts.InputError, match=r"pip install .*\[boosters\]"):
        ts.cross_validate("lightgbm", X, Y)


@pytest.mark.parametrize("name", ["boosting", "lightgbm", "xgboost"])
def test_defaults_learn_from_32_rows_and_are_not_overconfident_on_noisy_ones(name, rng):
    x = rng.normal(size=(600, 10))
    assert ts.cross_validate(name, x[:32, :2], x[:32, 0] > 0.2 * x[:32, 2], cv=4)["roc_auc"].value > 0.85
    study = ts.cross_validate(name, x, x[:, 0] + rng.logistic(size=600) > 0, cv=3)
    assert study["log_loss"].value < study["baseline", "log_loss"].value


@pytest.mark.parametrize(
    ("model", "grid", "fits"),
    [
        (LGBMClassifier(**LIGHT), {"n_estimators": [3, 10, 30]}, 1),
        (LGBMRegressor(**LIGHT), {"n_estimators": [3, 10, 30]}, 1),
        (LGBMClassifier(**LIGHT), {"n_estimators": [3, 30], "boosting_type": ["dart"], "drop_rate": [0.5]}, 2),
        (XGBClassifier(n_jobs=1, subsample=0.7, random_state=0), {"n_estimators": [3, 10, 30]}, 1),
        (XGBRegressor(n_jobs=1, booster="dart", rate_drop=0.5, random_state=0), {"n_estimators": [3, 10]}, 2),
        (CatBoostClassifier(**CAT, learning_rate=0.1), {"iterations": [3, 30, 200, 210]}, 2),
        (CatBoostClassifier(**CAT), {"iterations": [3, 30]}, 2),
    ],
    ids=["lightgbm", "regression", "dart", "xgboost", "xgboost dart", "catboost", "catboost's own rate"],
)
def test_one_fit_serves_every_size_with_the_plain_loops_scores(model, grid, fits, monkeypatch):
    from functools import wraps

    scoring, calls, fit = "rmse" if "Regressor" in type(model).__name__ else "log_loss", [], type(model).fit
    theirs = "neg_root_mean_squared_error" if scoring == "rmse" else "neg_log_loss"
    plain = model_selection.GridSearchCV(model, grid, cv=FOLDS, scoring=theirs).fit(X, Y).cv_results_["mean_test_score"]
    drop_in = ts.GridSearchCV(model, grid, cv=FOLDS, scoring=theirs).fit(X, Y)
    assert drop_in.cv_results_["mean_test_score"] == approx(plain, rel=1e-9)
    monkeypatch.setattr(type(model), "fit", wraps(fit)(lambda *given, **named: calls.append(1) or fit(*given, **named)))
    found = ts.search(model, grid, X, Y, cv=FOLDS, scoring=scoring, nested=False)
    assert found.candidates["score"].to_list() == approx(-plain, rel=1e-6)
    assert len(calls) == 3 * fits + 1
