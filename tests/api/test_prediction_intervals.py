"""A final regressor gives prediction intervals that cover new rows, and whose width adapts to the row."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import truescore as ts
from truescore.api.final_model import read_model

ZERO = DummyRegressor(strategy="constant", constant=0)


def houses(rows, seed):
    """Prices whose errors are skewed upwards, grow with the size, and are three times as large on the coast."""
    rng = np.random.default_rng(seed)
    size = rng.uniform(1, 10, rows)
    area = rng.choice(["coast", "hills", "town"], rows)
    noise = size * np.where(area == "coast", 3, 1) * (rng.exponential(size=rows) - 1)
    built = pd.Timestamp("2000-01-01") + pd.to_timedelta(rng.integers(0, 5000, rows), "D")
    garden = np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows))
    return pd.DataFrame({"size": size, "area": area, "built": built, "garden": garden, "price": 20 * size + noise})


OLD, NEW = houses(1500, 0), houses(10_000, 1)


def inside(bounds, truth):
    return (bounds[:, 0] <= np.asarray(truth)) & (np.asarray(truth) <= bounds[:, 1])


def finalized(model, X, y, level=0.9, **arguments):
    return ts.cross_validate(model, X, y, **{"cv": 2, **arguments}).finalize(interval=level)


@pytest.fixture(scope="module")
def study():
    return ts.cross_validate("linear", OLD, "price", cv=5)


@pytest.fixture(scope="module")
def model(study):
    return study.finalize(interval=0.9)


def test_intervals_cover_every_part_and_follow_the_errors(model):
    bounds = model.predict_interval(NEW)
    predictions = model.predict(NEW)
    is_inside = inside(bounds, NEW["price"])
    assert bounds.shape == (len(NEW), 2) and inside(bounds, predictions).all()
    assert 0.89 <= is_inside.mean() <= 0.93
    assert min(is_inside[rows].mean() for rows in np.array_split(np.argsort(predictions), 5)) >= 0.86
    below, above = np.abs(bounds - predictions[:, None]).T
    assert above.mean() > 1.5 * below.mean()
    on_coast = NEW["area"] == "coast"
    assert (below + above)[on_coast].mean() > 1.7 * (below + above)[~on_coast].mean()
    assert model.expected["mean_width"].value == approx((below + above).mean(), rel=0.05)
    assert model.expected["coverage"].low < model.expected["coverage"].value == 0.9 < model.expected["coverage"].high


def test_intervals_change_no_prediction_and_are_repeatable(study, model):
    bounds = model.predict_interval(NEW)
    assert np.array_equal(model.predict(NEW), study.finalize().predict(NEW))
    assert np.array_equal(study.finalize(interval=0.9).predict_interval(NEW), bounds)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_interval(NEW), bounds)
    assert model.predict_interval(pl.from_pandas(NEW[NEW.columns[::-1]])) == approx(bounds)
    assert model.predict_interval(NEW[7:8]) == approx(bounds[7:8])


def test_chunks_of_new_rows_give_the_same_bounds(model, monkeypatch):
    whole = model.predict_interval(NEW[:100])
    monkeypatch.setattr("truescore.fitting.conformal._CELLS_A_CHUNK", 150)
    assert np.array_equal(model.predict_interval(NEW[:100]), whole)


def test_a_row_with_no_usable_value_gets_nan(model):
    new = NEW[:3].copy()
    new.loc[1] = None
    new.loc[2, "area"] = "moon"
    with pytest.warns(UserWarning):
        bounds = model.predict_interval(new)
    assert np.isnan(bounds).tolist() == [[False, False], [True, True], [False, False]]


def test_the_intervals_hold_no_rare_level_and_no_rows():
    table = OLD.assign(area=np.where(OLD.index < 9, "Jane Doe", OLD["area"]))
    saved = pickle.dumps(finalized("linear", table, "price").intervals)
    assert b"coast" in saved and b"Jane Doe" not in saved
    assert sum(value.tobytes() in saved for value in OLD["size"].to_numpy()) < 40


def test_few_rows_get_the_textbook_quantile_and_repeats_count_once():
    y = np.arange(1.0, 30) * (-1) ** np.arange(29)
    X = np.zeros((29, 1))
    once = finalized(ZERO, X, y, cv=5)
    assert inside(once.predict_interval(X), y).sum() in (26, 27, 28)
    repeated = finalized(ZERO, X, y, cv=ts.Scheme(folds=5, repeats=4))
    assert repeated.expected["coverage"] == once.expected["coverage"]


@pytest.mark.parametrize("kind", ["sparse", "documents", "kernel"])
def test_input_without_columns_is_scaled_by_the_prediction(kind, rng):
    counts = rng.integers(1, 30, 500)
    y = counts * (1 + 0.2 * rng.normal(size=500))
    X = counts[:, None] * 1.0
    estimator, X = {
        "sparse": (Ridge(), sparse.csr_matrix(X)),
        "documents": (make_pipeline(CountVectorizer(), Ridge()), ["very " * count for count in counts]),
        "kernel": (KernelRidge(kernel="precomputed"), X @ X.T),
    }[kind]
    bounds = finalized(estimator, X, y).predict_interval(X)
    widths = np.ptp(bounds, axis=1)
    assert 0.87 < inside(bounds, y).mean() < 0.95
    assert widths[counts > 20].mean() > 2 * widths[counts < 10].mean()


def test_targets_without_errors_or_mostly_zero_or_tiny(rng):
    X = rng.normal(size=(300, 2))
    X[:, 1] = np.nan
    assert not finalized(ZERO, X, np.r_[np.zeros(299), 1.0]).predict_interval(X).any()
    y = rng.exponential(size=300) * (rng.random(300) < 0.3)
    bounds = finalized(DummyRegressor(), X, y).predict_interval(X)
    assert bounds.min() >= 0 and inside(bounds, y).mean() >= 0.88
    assert finalized(DummyRegressor(), X, y * 2.0**-40).predict_interval(X) * 2.0**40 == approx(bounds)


def test_weights_decide_which_rows_are_covered(rng):
    is_heavy = np.arange(1000) % 5 == 0
    y = rng.normal(size=1000) * np.where(is_heavy, 10, 1)
    weights = np.where(is_heavy, 20.0, 1.0) * (np.arange(1000) > 10)
    X = np.zeros((1000, 1))
    is_inside = inside(finalized(ZERO, X, y, sample_weight=weights, cv=5).predict_interval(X), y)
    assert np.average(is_inside, weights=weights) == approx(0.905, abs=0.02)


def test_groups_that_err_together_widen_the_promise_and_cannot_be_learned(rng):
    groups = np.arange(800) // 20
    X = pd.DataFrame({"shop": groups, "x": rng.normal(size=800)})
    y = rng.normal(size=40)[groups] + 0.1 * rng.normal(size=800)
    final = finalized(ZERO, X, y, groups="shop", cv=4)
    assert list(final.intervals.columns.levels) == ["x"]
    assert final.expected["coverage"].low < 0.82


class Clairvoyant(RegressorMixin, BaseEstimator):
    """It is right about any row before the last that it was fitted on, and predicts 0 for later rows."""

    def fit(self, X, y):
        self.last_ = X[:, 0].max()
        return self

    def predict(self, X):
        return np.where(X[:, 0] < self.last_, X[:, 1], 0)


@pytest.mark.parametrize("cv", [None, KFold(5, shuffle=True, random_state=0), "holdout"])
def test_with_time_only_forward_folds_count(cv, rng):
    y = rng.normal(size=2600)
    X = np.column_stack([np.arange(2600), y])
    with pytest.warns(UserWarning):
        bounds = finalized(Clairvoyant(), X[:600], y[:600], time=np.arange(600), cv=cv).predict_interval(X[600:])
    assert inside(bounds, y[600:]).mean() > 0.8


def test_errors_that_have_grown_are_covered_at_their_latest_size(rng):
    time = np.arange(3000)
    y = rng.normal(size=3000) * np.where(time < 1200, 1, 3)
    X = np.zeros((3000, 1))
    bounds = finalized(ZERO, X[:1500], y[:1500], time=time[:1500], cv=5).predict_interval(X[1500:])
    assert inside(bounds, y[1500:]).mean() > 0.87


class Lucky(RegressorMixin, BaseEstimator):
    """It predicts one of its columns."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return X[:, self.column]


@pytest.mark.parametrize("nested", [True, False])
def test_a_search_does_not_flatter_the_errors(nested, rng):
    # Each column is exact on two folds, and so wins the choice for the very fold on which it is wrong.
    y = rng.normal(size=30)
    X = y[:, None] + (np.arange(30)[:, None] // 10 == np.arange(3))
    search = ts.search(Lucky(), {"column": range(3)}, X, y, cv=KFold(3), nested=nested, n_jobs=1)
    assert finalized(search.best_estimator, X, y, 0.5, cv=KFold(3)).expected["mean_width"].value == 0
    assert search.finalize(interval=0.5).expected["mean_width"].value >= 1


@pytest.mark.parametrize(
    ("level", "message"),
    [
        (90, "but is 90. Write 90% as 0.9."),
        (1, "must be above 0 and below 1"),
        (True, "must be above 0 and below 1"),
        ("0.9", "must be above 0 and below 1"),
        (np.nan, "must be above 0 and below 1"),
        (0.9999, "need at least 9,999 rows with an out-of-fold prediction, but only 1,500 rows had one"),
    ],
)
def test_a_level_that_cannot_be_given_is_refused(study, level, message):
    with pytest.raises(ts.InputError, match=message):
        study.finalize(interval=level)


def test_other_tasks_and_too_little_evidence_are_refused(rng):
    X = rng.normal(size=(60, 2))
    y = X[:, 0] + rng.normal(size=60)
    with pytest.raises(ts.InputError, match="the task is binary classification"):
        finalized("linear", X, y > 0)
    with pytest.raises(ts.InputError, match="Fit one model for each target"):
        finalized(LinearRegression(), X, np.column_stack([y, -y]))
    with pytest.raises(ts.InputError, match=r"at least 9 groups .* only 6 groups"):
        finalized("linear", X, y, groups=np.arange(60) // 10)
    with pytest.raises(ts.InputError, match="worth only 4 under their uneven weights"):
        finalized("linear", X, y, sample_weight=np.where(np.arange(60) < 4, 1000, 1))


def test_a_model_without_intervals_says_how_to_get_them(study):
    stored = Path(__file__).parents[1] / "stored" / "24d235c"
    for final in (study.finalize(), read_model(stored / "regressor.pkl")):
        with pytest.raises(ts.InputError, match=r"again with finalize\(interval=0.9\)"):
            final.predict_interval(NEW)
    with pytest.raises(ts.InputError, match="This model is a classifier"):
        read_model(stored / "final.pkl").predict_interval(NEW)


def test_the_commands_save_write_and_check_intervals(cli, command):
    OLD[:400].rename(columns={"garden": "low"}).to_csv("old.csv", index=False)
    new = NEW[:600].rename(columns={"garden": "low"})
    new.to_csv("new.csv", index=False)
    new.assign(price=new["price"] + 15).to_csv("dearer.csv", index=False)
    search = "search old.csv --target price --model linear --grid alpha=1,10 --folds 3 --no-nested --interval 0.9"
    sentence = "The model gives each new row a prediction interval: a range that should hold the true value 90%"
    assert sentence in " ".join(cli(*f"{search} --save-model m.pkl --html page.html".split()).out.split())
    assert sentence in Path("page.html").read_text()
    assert (
        "Coverage of the 90% prediction intervals is 0."
        in cli(*["predict", "m.pkl", "new.csv", "--output", "out.csv"]).out
    )
    written = pd.read_csv("out.csv")[["prediction_low", "prediction_high"]].to_numpy()
    assert written == approx(read_model("m.pkl").predict_interval(new))
    check = json.loads(command("predict m.pkl dearer.csv --output out.csv").out)["checks"][-1]
    assert (check["metric"], check["outcome"]) == ("coverage", "broken")
    assert check["observed"]["value"] == approx(inside(written, new["price"] + 15).mean())


def test_predict_checks_the_weighted_coverage(command, rng):
    table = houses(500, 2).assign(weight=rng.integers(0, 3, 500))
    finalized("linear", table, "price", sample_weight="weight").save("m.pkl")
    table.to_csv("new.csv", index=False)
    check = json.loads(command("predict m.pkl new.csv --output out.csv").out)["checks"][-1]
    written = pd.read_csv("out.csv")
    is_inside = inside(written[["low", "high"]].to_numpy(), table["price"])
    assert check["observed"]["value"] == approx(np.average(is_inside, weights=table["weight"]))
