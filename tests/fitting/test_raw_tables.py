"""Built-in models read a table as it is, and the saved model is the one that was scored."""

import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import truescore as ts

ONE_HOT = """from sklearn import compose, linear_model, pipeline, preprocessing
zips = compose.make_column_transformer((preprocessing.OneHotEncoder(handle_unknown="ignore"), ["zip"]))
model = pipeline.make_pipeline(zips, linear_model.LogisticRegression())
"""
BY_CODE = """from sklearn.dummy import DummyClassifier
class ByCode(DummyClassifier):
    def predict(self, X):
        return (X["band"] > "middle").to_numpy(int)
"""


@pytest.mark.parametrize("kind", ["seconds", "numbers as text", "numbered categories", "names 1 and '1'"])
def test_built_in_models_read_ordinary_columns(rng, y, p, kind):
    """Each table holds `p`, or its decile under a code. Only the clash of names may be refused."""
    columns = {
        "seconds": {"a": (p * 1e6).astype(int).astype("m8[s]")},
        "numbers as text": {"a": p.round(3).astype(str)},
        "numbered categories": {"a": pd.Categorical(np.array([0, 9, 2, 7, 4, 5, 6, 3, 8, 1])[(p * 10).astype(int)])},
        "names 1 and '1'": {1: p, "1": rng.random(300)},
    }[kind]
    with suppress(ts.InputError if len(columns) == 2 else ()):
        study = ts.cross_validate("linear", pd.DataFrame(columns), y)
        assert study["roc_auc"].value == approx(roc_auc_score(y, p), abs=0.05)


@pytest.mark.parametrize("kind", ["dollars", "decimal comma", "percent", "zip codes"])
def test_a_saved_model_reads_the_file_it_was_fitted_on(command, y, p, kind):
    """It scores about what was promised."""
    column = {
        "dollars": [f"${1000 + 5000 * v:,.2f}" for v in p],
        "decimal comma": [f"{v:.2f}".replace(".", ",") for v in p],
        "percent": [f"{v:.1%}" for v in p],
        "zip codes": np.where(p > 0.5, "02139", "00501"),
    }[kind]
    pd.DataFrame({"x": column, "y": y}).to_csv("t.csv", index=False, sep=";")
    ran = command("search t.csv --target y --model linear --grid C=1 --no-nested --jobs 1 --save-model m.pkl")
    scores = pickle.loads(Path("m.pkl").read_bytes()).predict_proba(pd.read_csv("t.csv", sep=";"))[:, 1]
    assert roc_auc_score(y, scores) == approx(ran.json["search"]["expected"]["value"], abs=0.05)


@pytest.mark.parametrize("layout", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_fitted_model_remembers_its_date_format(y, p, layout):
    """One row dated 05/01/2023 is read as it was in the whole table."""
    table = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=300).strftime(layout), "x": p})
    model = ts.search("linear", {"C": [1]}, table, y, nested=False).best_estimator
    assert model.predict_proba(table.iloc[[4]])[0] == approx(model.predict_proba(table)[4])


@pytest.mark.parametrize("change", [{"owner": ["Y", "N"] * 150}, {"x": np.nan}], ids=["recoded", "all missing"])
def test_a_fitted_model_names_a_column_that_it_cannot_use(recwarn, y, p, change):
    """In a warning or a refusal, where no row of 300 has a value that it knows."""
    table = pd.DataFrame({"owner": ["yes", "no"] * 150, "x": p})
    model = ts.search("linear", {"C": [1]}, table, y, nested=False).best_estimator
    recwarn.clear()
    with suppress(ts.InputError):
        model.predict(table.assign(**change))
        assert any(next(iter(change)) in str(warning.message) for warning in recwarn)


def test_the_command_hands_on_categorical_columns(command, y, p):
    """A Parquet file's categories reach LightGBM as categories."""
    table = pd.DataFrame({"band": pd.Categorical(np.where(p > 0.5, "high", "low")), "y": y})
    table.to_parquet("t.parquet")
    Path("model.py").write_text("import lightgbm\nmodel = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1)")
    ran = command("cv t.parquet --target y --model model.py:model --jobs 1")
    assert ran.value("roc_auc") == approx(roc_auc_score(y, p > 0.5), abs=0.02)


def fitted_on(y, **columns):
    return ts.search("linear", {"C": [1]}, pd.DataFrame(columns), y, nested=False, cv=2).best_estimator


@pytest.mark.parametrize(
    ("fitted", "given", "word"),
    [
        (np.sqrt(np.arange(300)), ["12", "12 kg"], '"12 kg"'),
        (np.sqrt(np.arange(300)), pd.date_range("2024", periods=2), "dates"),
        (np.sqrt(np.arange(300)), pd.to_timedelta([1, 2], "D"), "durations"),
        (pd.date_range("2023", periods=300).strftime("%d/%m/%Y"), ["01/31/2024"], '"01/31/2024"'),
        (["007", "7", "8"] * 100, [7], "several"),
    ],
)
def test_a_fitted_model_refuses_values_that_it_cannot_read(y, fitted, given, word):
    with pytest.raises(ts.InputError, match=word):
        fitted_on(y, x=fitted, z=y * 0.5).predict(pd.DataFrame({"x": given, "z": 0.0}))


def test_a_fitted_model_remembers_its_decimal_mark(y, p):
    model = fitted_on(y, x=[f"{2 * v:.2f}".replace(".", ",") for v in p])
    assert model.predict_proba(pd.DataFrame({"x": ["1,200"]})) == approx(
        model.predict_proba(pd.DataFrame({"x": [1.2]}))
    )


def test_a_fitted_model_is_silent_on_what_it_saw_in_training(recwarn, y, p):
    model = fitted_on(y, x=np.where(p > 0.8, np.nan, p), town=[f"town {k % 90}" for k in range(300)])
    model.predict(pd.DataFrame({"x": [np.nan], "town": "town 1"}))
    model.predict(pd.DataFrame({"x": 0.5, "town": ["town 1"] * 19 + ["new"]}))
    assert not recwarn


def test_postcodes_kept_as_text_are_categories(rng):
    codes = rng.choice(90_000, 30) + 10_000
    zone = np.arange(300) % 30
    study = ts.cross_validate("linear", pd.DataFrame({"code": codes[zone].astype(str)}), zone % 2, cv="stratified")
    assert study["roc_auc"].value == 1


def test_a_saved_model_of_the_users_reads_the_file_as_the_command_did(command, y, p):
    table = pd.DataFrame({"cost": [f"${1000 * v:,.2f}" for v in p], "zip": np.where(y, "02139", "00501"), "y": y})
    table.to_csv("t.csv", index=False)
    Path("model.py").write_text(ONE_HOT)
    ran = command("search t.csv --target y --model model.py:model --grid C=1 --no-nested --jobs 1 --save-model m.pkl")
    scores = pickle.loads(Path("m.pkl").read_bytes()).predict_proba(pd.read_csv("t.csv"))[:, 1]
    assert roc_auc_score(y, scores) == ran.value("roc_auc") == 1


def test_the_command_keeps_the_order_of_categories(command, y):
    band = pd.Categorical.from_codes(y * 2, ["low", "middle", "high"], ordered=True)
    pd.DataFrame({"band": band, "y": y}).to_parquet("t.parquet")
    Path("model.py").write_text(BY_CODE)
    assert command("cv t.parquet --target y --model model.py:ByCode --jobs 1").value("accuracy") == 1


def test_a_saved_model_refuses_thousands_that_were_read_as_fractions(command, rng):
    price = rng.integers(1000, 9000, 200)
    rows = [
        f"{value / 1000:.3f};{int(value + noise > 5000)}"
        for value, noise in zip(price, rng.normal(0, 900, 200), strict=True)
    ]
    Path("t.csv").write_text("\n".join(["price;y", *rows]))
    assert command("search t.csv --target y --model linear --grid C=1 --decimal , --save-model m.pkl").status == 0
    model = pickle.loads(Path("m.pkl").read_bytes())
    assert np.array_equal(
        model.predict(pd.read_csv("t.csv", sep=";", dtype=str)), model.predict(pd.DataFrame({"price": price}))
    )
    with pytest.raises(ts.InputError, match="between thousands"):
        model.predict(pd.read_csv("t.csv", sep=";"))


def test_codes_that_share_a_number_stay_apart(command, said, y, rng):
    table = pd.DataFrame({"version": np.where(y ^ (rng.random(300) < 0.2), "3.1", "3.10"), "y": y})
    assert ts.cross_validate("linear", table, "y")["accuracy"].value > 0.7
    table.to_csv("t.csv", index=False)
    assert '--text "version"' in said(command("cv t.csv --target y --model linear").json)


def test_a_person_called_max_is_no_total(command, y):
    rows = [f"{name},{20 + at},{y[at]}" for at, name in enumerate(["Ann", "Bo", "Cy"] * 10)]
    Path("t.csv").write_text("\n".join(["name,age,y", *rows, "Max,,1"]))
    assert command("cv t.csv --target y --model linear").json["rows"] == 31


def test_a_saved_model_refuses_a_category_that_pandas_took_for_missing(command, rng):
    region = rng.choice(["NA", "EU", "None"], 200)
    pd.DataFrame({"region": region, "t": (region == "None") + rng.normal(size=200)}).to_csv("t.csv", index=False)
    assert command("search t.csv --target t --model linear --grid alpha=1 --save-model m.pkl").status == 0
    model = pickle.loads(Path("m.pkl").read_bytes())
    assert len(set(model.predict(pd.read_csv("t.csv", keep_default_na=False)))) == 3
    with pytest.raises(ts.InputError, match="keep_default_na"):
        model.predict(pd.read_csv("t.csv"))
