"""A final model on new rows: columns by name, odd values, and the same answers in Python as from the command."""

import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from pytest import approx
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC

import truescore as ts
from truescore.api.final_model import NewRowsWarning

pytestmark = pytest.mark.filterwarnings("error::truescore.api.final_model.NewRowsWarning")
FEATURES = ["debt", "age", "home"]
CONTAINERS = {
    "pandas": lambda table: table,
    "polars": pl.from_pandas,
    "lazy": lambda table: pl.from_pandas(table).lazy(),
    "arrow": pa.Table.from_pandas,
    "dict": lambda table: table.to_dict("list"),
    "records": lambda table: table.to_dict("records"),
}


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"debt": rng.normal(size=rows), "age": rng.integers(18, 80, rows)})
    table["home"] = rng.choice(["Rent", "Own", "Other", None], rows)
    risk = 2 * table.debt + (table.home == "Rent") - table.age / 40 + rng.logistic(size=rows)
    return table.assign(late=np.where(risk > 0, "yes", "no"), branch=np.arange(rows) // 10, w=rng.uniform(1, 2, rows))


TRAIN = loans(400, 0)
NEW = loans(60, 1)


def encoded(learner):
    home = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(make_column_transformer((home, ["home"]), (SimpleImputer(), ["debt", "age"])), learner)


def finalized(model, X, y, **options):
    return ts.cross_validate(model, X, y, cv=3, **options).finalize()


def oddities(model, table):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(table)
    return [str(warning.message) for warning in caught if warning.category is NewRowsWarning]


@pytest.fixture
def booster():
    return LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1)


def test_a_final_model_finds_columns_by_name(booster, demand):
    features = demand[["price", "visits"]]
    model = finalized(booster, demand.drop(columns="ds"), "sales")
    assert model.predict(demand[["visits", "price"]]) == approx(booster.fit(features, demand.sales).predict(features))


def test_a_final_model_predicts_on_the_table_it_was_given(booster, demand):
    features = demand[["price", "visits"]]
    model = finalized(booster, demand, "sales", time="ds")
    assert model.predict(demand) == approx(booster.fit(features, demand.sales).predict(features))


@pytest.mark.parametrize("kind", ["built-in", "pipeline", "margins", "categories"])
def test_every_kind_of_table_and_the_command_give_what_the_inner_model_does(cli, kind):
    models = {
        "built-in": "linear",
        "pipeline": encoded(LogisticRegression()),
        "margins": encoded(RidgeClassifier()),
        "categories": LGBMClassifier(n_estimators=20, min_data_per_group=5, verbose=-1, n_jobs=1),
    }
    types = {"home": pd.CategoricalDtype(["Rent", "Own", "Other"])} if kind == "categories" else {}
    finalized(models[kind], TRAIN.astype(types), "late", groups="branch", sample_weight="w").save("m.pkl")
    model = joblib.load("m.pkl")
    method = "decision_function" if kind == "margins" else "predict_proba"
    scores = getattr(model.estimator, method)(NEW[FEATURES].astype(types))
    labels = model.estimator.predict(NEW[FEATURES].astype(types)).tolist()
    untidy = NEW.assign(home=NEW.home.str.upper(), note="new").iloc[:, ::-1].rename(columns={"age": "Age"})
    untidy.index = untidy.index[::-1]
    before = untidy.copy()
    for table in [*(make(untidy) for make in CONTAINERS.values()), untidy.astype({"home": "category", "debt": str})]:
        assert getattr(model, method)(table) == approx(scores)
        assert model.predict(table).tolist() == labels
    assert untidy.equals(before) and model.score(NEW, NEW.late) == np.mean(NEW.late == labels)
    untidy.to_csv("new.csv", index=False)
    cli("predict", "m.pkl", "new.csv", "--output", "out.csv")
    assert pd.read_csv("out.csv").iloc[:, -1].to_numpy() == approx(scores.reshape(60, -1)[:, -1])
    for make in CONTAINERS.values():
        with pytest.raises(ts.InputError, match='no column "age"'):
            model.predict(make(NEW.drop(columns="age")))


@pytest.mark.parametrize("labels", [["a", "b", "c"], [2, 0, 1]], ids=["polars", "numbered pandas"])
def test_other_training_tables_are_matched_by_name_too(X, y, labels):
    table = pd.DataFrame(X[:, :3], columns=labels)
    model = finalized(LinearRegression(), pl.from_pandas(table) if "a" in labels else table, X[:, 3])
    assert model.predict(table.iloc[:, ::-1]) == approx(LinearRegression().fit(X[:, :3], X[:, 3]).predict(X[:, :3]))


@pytest.mark.parametrize("model", ["linear", LogisticRegression()], ids=["built-in", "user's"])
def test_a_model_that_was_fitted_on_an_array_takes_arrays_of_that_width(X, y, model):
    final = finalized(model, X, y)
    expected = final.estimator.predict_proba(X)
    named = pd.DataFrame(X, columns=["x0", "x1", "x2", "x3"]).assign(y=y).iloc[:, ::-1]
    for table in (X, X.tolist(), named):
        assert final.predict_proba(table) == approx(expected)
    with pytest.raises(ts.InputError, match="fitted on 4 columns, but got 5"):
        final.predict(np.column_stack([y, X]))
    assert '"x1"' in oddities(final, np.array([[0, 1e6, 0, 0]]))[0]


@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_input_without_names_reaches_a_users_model_as_it_is(X, y):
    table = pd.DataFrame(X, columns=list("abcd"))
    expected = LogisticRegression().fit(X, y).predict_proba(X)
    for fitted_on, given in ((X, table), (table, X), (sparse.csr_array(X), sparse.csr_array(X))):
        assert finalized(LogisticRegression(), fitted_on, y).predict_proba(given) == approx(expected, abs=1e-3)
    kernel = X @ X.T
    alone = SVC(kernel="precomputed").fit(kernel, y)
    assert finalized(clone(alone), kernel, y).predict(kernel[:9]).tolist() == alone.predict(kernel[:9]).tolist()


def test_a_column_that_the_users_pipeline_drops_is_neither_needed_nor_checked():
    model = finalized(encoded(LogisticRegression()), TRAIN, "late")
    assert model.predict_proba(NEW[FEATURES]) == approx(model.estimator.predict_proba(NEW))
    assert oddities(model, NEW.assign(w=-999)) == []


class ByClock(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return (X["at"].dt.hour + X["wait"].dt.total_seconds() + X["tags"].map(len)).to_numpy(float)


def test_zones_durations_and_lists_reach_a_users_model_from_another_kind_of_table():
    table = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=90, freq="7h", tz="Asia/Tokyo")})
    table = table.assign(wait=pd.to_timedelta(np.arange(90) % 7, unit="m"), tags=[[1] * (at % 3) for at in range(90)])
    expected = ByClock().predict(table)
    model = finalized(ByClock(), table, np.sin(np.arange(90)))
    assert model.predict(pl.from_pandas(table.iloc[:, ::-1])) == approx(expected)


@pytest.mark.parametrize("model", ["boosting", encoded(LogisticRegression())], ids=["built-in", "user's"])
@pytest.mark.parametrize(
    ("column", "value"), [("home", "Boat"), ("age", -1), ("age", 999), ("debt", -99), ("debt", 1e7)]
)
def test_one_odd_value_is_named_alone_or_among_many_and_still_predicted(model, column, value):
    final = finalized(model, TRAIN[[*FEATURES, "late"]], "late")
    table = loans(2000, 2)
    table.loc[7, column] = value
    for rows, position in ((table, 7), (table[7:8], 0)):
        (message,) = oddities(final, rows)
        assert f'"{column}"' in message and f"1 row, at position {position}:" in message
    with pytest.warns(NewRowsWarning):
        assert set(final.predict(table)) == {"yes", "no"}


def test_an_unseen_code_and_a_placeholder_date_are_named(booster, demand):
    table = demand.assign(shop=pd.Categorical(np.arange(400) % 3 * 10))
    (message,) = oddities(finalized(booster, table.drop(columns="ds"), "sales"), table[:1].assign(shop=15))
    assert '"shop" has a level that training never had' in message and message.endswith(": 15.")
    model = finalized("linear", demand, "sales")
    assert "1970-01-01" in oddities(model, demand[:1].assign(ds=pd.Timestamp(0)))[0]
    assert oddities(model, demand.assign(ds=demand.ds + pd.Timedelta(days=2000))) == []


def skewed(rows, seed):
    rng = np.random.default_rng(seed)
    columns = {
        "id": seed * 10**6 + np.arange(rows),
        "name": [f"person {seed}-{at}" for at in range(rows)],
        "income": rng.lognormal(10, 2, rows),
        "claim": rng.pareto(1.5, rows) * (rng.random(rows) < 0.05),
        "gain": rng.standard_t(3, rows),
        "degrees": rng.normal(20, 7, rows).round(),
        "faults": rng.poisson(0.02, rows),
        "town": [f"town {rank}" for rank in rng.zipf(1.7, rows)],
    }
    return pd.DataFrame(columns).assign(y=rng.normal(size=rows))


class Constant(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.parametrize("model", ["linear", Constant()], ids=["built-in", "user's"])
def test_long_tails_rare_levels_and_ids_from_the_same_source_raise_no_alarm(model):
    for seed in (1, 3, 5):
        final = finalized(model, skewed(1000, seed), "y")
        assert oddities(final, skewed(2000, seed + 1)) == []
    assert '"town"' in oddities(final, skewed(300, 9).assign(town=lambda table: "a " + table.town))[0]
    assert '"income"' in oddities(final, skewed(1, 9).assign(income=-5000))[0]


def test_a_new_sentence_is_no_unseen_level(y):
    texts = np.array(["the parcel came late and broken again", "the parcel came early and was lovely"])
    words = make_column_transformer((CountVectorizer(), "review"))
    model = finalized(make_pipeline(words, LogisticRegression()), pd.DataFrame({"review": texts[y]}), y)
    assert model.predict({"review": ["lovely and early", "broken again"]}).tolist() == [1, 0]


def test_a_rare_level_is_known_but_stays_out_of_the_promise():
    table = TRAIN[[*FEATURES, "late"]].copy()
    table.loc[0, "home"] = "Houseboat"
    model = finalized(encoded(LogisticRegression()), table, "late")
    assert oddities(model, table[:1]) == [] and b"ouseboat" not in pickle.dumps(model.promise)
    assert "Castle" in oddities(model, table[:1].assign(home="Castle"))[0]


@pytest.mark.parametrize("name", ["credit_card_leak", "males_wages", "caravan", "sacramento", "gapminder", "penguins"])
def test_fresh_rows_of_a_real_table_raise_no_alarm(cli, shared, name):
    table = pd.read_csv(shared / "data" / f"{name}.csv").sample(frac=1, random_state=0)
    half = len(table) // 2
    finalized(Constant(), table[:half], np.sin(np.arange(half))).save("m.pkl")
    table[half:].to_csv("new.csv", index=False)
    assert "No column has moved" in cli("predict", "m.pkl", "new.csv", "--output", "out.csv").out


@pytest.mark.parametrize(
    ("model", "target", "method"),
    [
        ("linear", "late", "predict_proba"),
        (encoded(RidgeClassifier()), "late", "decision_function"),
        ("boosting", "branch", "predict_proba"),
        (encoded(LinearRegression()), "w", "predict"),
    ],
    ids=["binary", "margins", "multiclass", "regression"],
)
def test_a_row_with_no_usable_value_gets_no_prediction(cli, model, target, method):
    final = finalized(model, TRAIN.assign(branch=TRAIN.branch % 3)[[*FEATURES, target]], target)
    table = NEW[:5].assign(debt=[0.1, None, None, None, 1], age=[30, None, None, None, 40], branch=1)
    table["home"] = ["Own", None, "Boat", "Rent", "NA"]
    is_blank = [False, True, True, False, False]
    assert "no prediction for 2 rows, the first at position 1" in oddities(final, table)[-1]
    warnings.simplefilter("ignore")
    scores = getattr(final, method)(table)
    assert pd.isna(final.predict(table)).tolist() == is_blank and np.isnan(scores[1:3]).all()
    assert scores[[0, 3]] == approx(getattr(final.estimator, method)(table.loc[[0, 3], FEATURES]))
    assert getattr(final, method)(table[1:2]).shape == (1, *scores.shape[1:]) and pd.isna(final.predict(table[1:2]))
    with pytest.raises(ts.InputError, match="no prediction"):
        final.score(table, table[target])
    final.save("m.pkl")
    for rows, blanks, words in ((table, is_blank, "on 3 rows"), (table[1:2], [True], "1 row, on line 2")):
        rows.to_csv("new.csv", index=False)
        ran = cli("predict", "m.pkl", "new.csv", "--output", "out.csv")
        added = pd.read_csv("out.csv").iloc[:, len(rows.columns) :]
        assert ran.status == 0 and words in ran.out and all(added[name].isna().tolist() == blanks for name in added)


def test_a_multilabel_model_leaves_such_a_row_blank_too(X):
    model = finalized(RandomForestClassifier(5), X, (X[:, :3] + X[:, 3:] > 1).astype(int))
    rows = np.vstack([X[:1], np.full(4, np.nan)])
    warnings.simplefilter("ignore")
    assert model.predict(rows).tolist() == [model.estimator.predict(X[:1])[0].tolist(), [None] * 3]
    assert np.isnan(model.predict_proba(rows)).all(axis=(0, 2)).tolist() == [False, True]


def test_blank_training_rows_are_still_measured():
    table = TRAIN[["debt", "late"]].assign(debt=TRAIN.debt.where(TRAIN.age > 30))
    assert ts.cross_validate("linear", table, "late", cv=3).finalize(calibrate=True).expected["roc_auc"].low > 0.6


def one_hot_model(table, *steps):
    table = table.assign(y=table["y"] + 20 * table["x"])
    encoder = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"))
    pipeline = make_pipeline(make_column_transformer((encoder, ["c"]), remainder="passthrough"), LinearRegression())
    return ts.cross_validate(pipeline, table, "y", cv=3).finalize()


@pytest.mark.parametrize("marker", [None, np.nan])
def test_a_gap_reaches_a_users_model_as_it_did_in_training(rng, marker):
    levels = pd.Series(["a", "b", marker] * 50, dtype=object)
    model = one_hot_model(pd.DataFrame({"c": levels, "x": rng.normal(size=150), "y": 9.0 * levels.isna()}))
    for values in ([None], [np.nan], [None, "a"], [np.nan, "A"]):
        rows = pd.DataFrame({"c": pd.Series(values, dtype=object), "x": 0.0})
        assert model.predict(rows)[0] == approx(9)
    assert model.predict(pl.DataFrame({"c": [None, "a"], "x": 0.0}))[0] == approx(9)


def as_text(table):
    return table.astype(str)


@pytest.mark.parametrize("trained", [int, float])
def test_numbers_reach_a_users_model_in_the_type_of_training(rng, trained):
    table = pd.DataFrame({"c": (np.arange(150) % 3).astype(trained), "x": rng.normal(size=150)})
    model = one_hot_model(table.assign(y=2.0 * table["c"]), FunctionTransformer(as_text))
    for values in ([0, 2], [0.0, 2.0], ["0", "2"]):
        for frame in (pd.DataFrame, pl.DataFrame):
            assert model.predict(frame({"c": values, "x": [0.0, 0.0]})) == approx([0, 4], abs=1e-9)


def test_named_tuples_and_pandas_rows_are_matched_by_name(demand):
    table = demand[["price", "visits"]]
    model = ts.cross_validate(LinearRegression(), table, demand["sales"], cv=3).finalize()
    swapped = table[["visits", "price"]][:3]
    for rows in (list(swapped.itertuples(index=False)), [row for _, row in swapped.iterrows()]):
        assert model.predict(rows) == approx(model.predict(table[:3]))


def test_an_infinite_value_and_a_lone_record_are_predicted_alike(cli, demand):
    model = ts.cross_validate("linear", demand.drop(columns="ds"), "sales", cv=3).finalize()
    model.save("m.pkl")
    assert model.predict({"visits": 100, "price": 2.0}) == model.predict([{"visits": 100, "price": 2.0}])
    rows = pd.DataFrame({"price": [np.inf, 2.0], "visits": [100.0, 200.0]})
    rows.to_csv("new.csv", index=False)
    assert cli("predict", "m.pkl", "new.csv", "--output", "out.csv").status == 0
    with pytest.warns(NewRowsWarning):
        assert pd.read_csv("out.csv").iloc[:, -1].to_numpy() == approx(model.predict(rows))


def test_one_record_may_hold_a_date(demand):
    model = ts.cross_validate("linear", demand, "sales", cv=3).finalize()
    record = demand.iloc[7].to_dict()
    assert isinstance(record["ds"], pd.Timestamp)
    assert model.predict(record) == pytest.approx(model.predict(demand[7:8]))
