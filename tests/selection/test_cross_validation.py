import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from pytest import approx
from samples import codes
from scipy import sparse
from sklearn import datasets
from sklearn import model_selection as ms
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import truescore as ts

IRIS = datasets.load_iris(return_X_y=True)
X, Y = datasets.make_classification(200, 6, flip_y=0.1, random_state=0)
FOLDS = ms.StratifiedKFold(5, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    ("cv", "accuracy"),
    [
        (ms.StratifiedKFold(5), 0.973333333333),
        (ms.KFold(3), 0),
        (ms.KFold(3, shuffle=True, random_state=0), 0.966666666667),
        (ms.LeaveOneOut(), 0.966666666667),
        (ms.ShuffleSplit(10, test_size=0.5, train_size=0.5, random_state=0), 0.962666666667),
        (ms.RepeatedStratifiedKFold(random_state=42), 0.964666666667),
    ],
)
def test_textbook(cv, accuracy):
    study = ts.cross_validate(LogisticRegression(max_iter=1000), *IRIS, cv=cv)
    assert study["accuracy"].value == approx(accuracy)
    assert ("rare-class" in codes(study)) == (accuracy == 0)


def test_textbook_groups():
    blobs, groups = datasets.make_blobs(n_samples=12, random_state=0), [0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 3]
    study = ts.cross_validate(LogisticRegression(max_iter=1000), *blobs, groups=groups, cv=ms.GroupKFold(3))
    assert study.folds["accuracy"].to_list() == approx([0.75, 0.6, 0.666666666667])
    with pytest.raises(ts.InputError, match="one group in both"):
        ts.cross_validate(LogisticRegression(), *blobs, groups=groups, cv=ms.KFold(3))


@pytest.mark.parametrize(
    ("model", "features"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), X),
        (LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1), pd.DataFrame(X)),
        (LogisticRegression(), pl.DataFrame(X)),
        (StackingClassifier([("svc", SVC())]), X),
        (LogisticRegression(), sparse.coo_matrix(X)),
        (SVC(kernel="precomputed"), X @ X.T),
    ],
)
def test_scores_equal_scikit_learns(model, features):
    names = ["roc_auc", "f1", "accuracy"]
    study, theirs = (
        ts.cross_validate(model, features, Y, cv=5, metrics=names, train_scores=True),
        ms.cross_validate(model, features, Y, cv=FOLDS, scoring=names, return_train_score=True),
    )
    for name in names:
        assert study.folds[name].to_list() == approx(theirs[f"test_{name}"])
        assert study.folds[f"train_{name}"].to_list() == approx(theirs[f"train_{name}"])
        assert study[name].value == approx(theirs[f"test_{name}"].mean())


def test_folds_without_a_positive_never_count_as_zero():
    x, y = np.arange(12.0)[:, None], np.isin(np.arange(12), [7, 10, 11])
    for cv in (ts.Scheme(), 5):
        study = ts.cross_validate(LogisticRegression(), x, y, cv=cv)
        assert study["roc_auc"].value == approx(study.folds["roc_auc"].drop_nans().mean())
        assert len(study.folds["roc_auc"].drop_nans()) == 3
    assert "3 of 5 folds" in study["roc_auc"].reason


def test_weights_reach_the_fit_and_the_score():
    study = ts.cross_validate(
        make_pipeline(StandardScaler(), DummyRegressor()), X[:12], [0, 10] * 6, sample_weight=[9, 1] * 6, cv=ms.KFold(3)
    )
    assert study["mae"].value == approx(1.8)


def test_a_file_sorted_by_its_target_is_shuffled():
    assert ts.cross_validate(DecisionTreeRegressor(), np.arange(60)[:, None], 3 * np.arange(60))["r2"].value > 0.99


def test_the_baseline_is_fitted_on_each_training_part():
    y = np.arange(60.0)
    theirs = ms.cross_val_score(
        DummyRegressor(), X[:60], y, cv=ms.TimeSeriesSplit(), scoring="neg_root_mean_squared_error"
    )
    assert ts.cross_validate("linear", X[:60], y + 0.5, time=y)["baseline", "rmse"].value == approx(-theirs.mean())


@pytest.mark.parametrize("name", ["saved.csv", "saved.parquet"])
@pytest.mark.parametrize("target", [np.array(["=rare", "-common"])[Y], Y + (X[:, 0] > 0), X[:, 0] + X[:, 1] ** 2])
def test_saved_predictions_give_the_same_result(cli, name, target):
    study = ts.cross_validate(
        ["linear", "svm"],
        X,
        target,
        cv=ts.Scheme(repeats=2),
        groups=np.arange(200) // 2,
        sample_weight=np.arange(200) % 3 + 1,
    )
    study.save_predictions(name)
    again, first = cli("evaluate", name, "--json").json, study.to_dict()
    for section in ("metrics", "comparisons"):
        assert [[r["value"], r["low"], r["high"]] for r in again[section]] == [
            approx([r["value"], r["low"], r["high"]]) for r in first[section]
        ]
    assert (again["rows"], again.get("classes")) == (200, first.get("classes"))


def test_a_spreadsheet_does_not_run_saved_labels(tmp_path):
    ts.cross_validate("linear", X, np.array(["=1+1", "b"])[Y]).save_predictions(tmp_path / "p.csv")
    assert set(pl.read_csv(tmp_path / "p.csv")["y_true"]) == {"'=1+1", "b"}


def test_the_pandas_index_is_kept():
    frame = pd.DataFrame(X, index=[f"row {at}" for at in range(200)])
    predictions = ts.cross_validate(LogisticRegression(), frame, Y, cv=5).predictions
    expected = pd.Series(
        ms.cross_val_predict(LogisticRegression(), X, Y, cv=FOLDS, method="predict_proba")[:, 1], frame.index
    )
    assert predictions["y_score"].to_list() == approx(expected[predictions["row_id"].to_list()].to_list())


def test_rows_are_found_by_their_position_in_the_table():
    study = ts.cross_validate(LogisticRegression(), X, Y, cv=5)
    expected = ms.cross_val_predict(LogisticRegression(), X, Y, cv=FOLDS, method="predict_proba")[[150, 3], 1]
    for result in (study, study.choose_threshold(maximize="f1")):
        assert result.inspect([150, 3])["p_1"].to_list() == approx(expected)


def test_any_worker_count_gives_the_same_numbers():
    model = make_pipeline(StandardScaler(), RandomForestClassifier(10))
    assert ts.cross_validate(model, X, Y).to_dict() == ts.cross_validate(model, X, Y, n_jobs=2).to_dict()
    assert model[-1].random_state is None


class NeedsFirstRow(LogisticRegression):
    def fit(self, features, y):
        if not (features == X[0]).all(axis=1).any():
            raise ArithmeticError("the first row is gone")
        return super().fit(features, y)


def test_a_failed_fit_is_recorded_and_not_scored():
    models = {"sound": LogisticRegression(), "frail": NeedsFirstRow(), "broken": LogisticRegression(C=-1)}
    study, scores = ts.cross_validate(models, X, Y, cv=5), ms.cross_val_score(LogisticRegression(), X, Y, cv=FOLDS)
    frail = study.folds.filter(model="frail")
    assert frail["error"].drop_nulls().to_list() == ["ArithmeticError: the first row is gone"]
    assert study["sound", "accuracy"].value == approx(scores.mean())
    assert study["frail", "accuracy"].value == approx(scores[frail["error"].is_null()].mean())
    assert np.isnan(study["broken", "accuracy"].value)
    assert (study.compare("sound", "frail")["accuracy"].value, codes(study).count("failed-fits")) == (0, 2)
    with pytest.raises(ArithmeticError, match="first row"):
        ts.cross_validate(NeedsFirstRow(), X[1:], Y[1:])


def test_a_repeated_warning_is_shown_once():
    with pytest.warns(UserWarning, match=r"ConvergenceWarning.*\(in 5 fits\)") as caught:
        ts.cross_validate(LogisticRegression(max_iter=1), X, Y, cv=5)
    assert len(caught) == 1


def test_learning_curve_ends_at_the_full_score():
    study = ts.cross_validate("linear", X, Y, cv=5, learning_curve=True)
    assert study.learning_curve["rows"].to_list() == approx([16, 40, 80, 120, 160], abs=3)
    assert study.learning_curve["test"][-1] == approx(study["roc_auc"].value)


@pytest.mark.parametrize("model", ["linear", "boosting", "forest", "tree", "svm", "knn"])
def test_built_in_models_take_a_real_table(model):
    rng = np.random.default_rng(0)
    words = np.array(["the", "parcel", "came", "late", "early", "box", "was", "fine", "very", "good", "and", "broke"])
    table = pd.DataFrame(
        {
            "amount": np.where(rng.random(200) < 0.2, np.nan, X[:, 0]),
            "city": [f"city {at}" if at % 7 else None for at in rng.zipf(1.5, 200)],
            "member": pd.array([True, False, None, True] * 50),
            "day": [f"{at % 28 + 1} Mar 2024" for at in range(200)],
            "empty": np.nan,
            "review": [" ".join([*rng.choice(words, 7), *["awful"] * label]) for label in Y],
        }
    )
    for target in (Y, 1e5 * (Y + rng.normal(0, 0.1, 200))):
        study = ts.cross_validate(model, table, target, cv=5)
        assert study.folds["error"].null_count() == 5
        assert study.compare("baseline", model)["roc_auc" if target is Y else "rmse"].verdict == "better"


def test_small_tables_are_split_four_times_over_unless_told_otherwise(cli):
    study = ts.cross_validate(LogisticRegression(), X, Y, metrics="accuracy")
    repeated = ms.RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    assert study.folds["accuracy"].to_list() == approx(ms.cross_val_score(LogisticRegression(), X, Y, cv=repeated))
    assert study.mistakes(n=8)["row"].n_unique() == 8
    large = np.tile(X, (6, 1))[:1001], np.tile(Y, 6)[:1001]
    once = [(large, {}), ((X, Y), {"time": np.arange(200)}), ((X, Y), {"groups": np.arange(200) % 5})]
    assert [len(ts.cross_validate(LogisticRegression(), *data, **options).folds) for data, options in once] == [5] * 3
    pl.DataFrame(X).with_columns(y=Y).write_csv("t.csv")
    ran = (
        cli("cv", "t.csv", "--target=y", "--model=linear", "--json", *flags)
        for flags in ([], ["--folds=5"], ["--repeats=1"])
    )
    assert [one.json["cross_validation"]["splits"] for one in ran] == [20, 5, 5]
