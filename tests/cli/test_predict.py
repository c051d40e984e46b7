"""From `search --save-model` to `predict`."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import truescore as ts

SEARCH = "search", "train.csv", "--target=late", "--model=linear", "--grid=C=1", "--no-cache", "--save-model=m.pkl"
STORED = Path(__file__).parents[1] / "stored" / "release_0_1"


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    debt, home = rng.normal(size=rows).round(3), rng.choice(["Rent", "Own", "Other"], rows)
    late = np.where(2 * debt + (home == "Rent") + rng.logistic(size=rows) > 1, "Yes", "No")
    return pl.DataFrame({"ref": [f"{at:05}" for at in range(rows)], "debt": debt, "home": home, "late": late})


NEW = loans(800, 1)


@pytest.fixture
def predict(cli):
    loans(800, 0).write_csv("train.csv")

    def run(table, **saving):
        table.write_csv("new.csv", **saving)
        return cli("predict", "m.pkl", "new.csv", "--output", "out.csv")

    return run


def written():
    return pl.read_csv("out.csv", schema_overrides={"ref": pl.String})


def loaded():
    return pickle.loads(Path("m.pkl").read_bytes())


def test_the_saved_model_decides_as_it_was_told(cli, predict):
    searched = cli(
        *SEARCH,
        "--model=lightgbm",
        "--grid=num_leaves=2..8:log",
        "--n-iter=4",
        "--race",
        "--calibrate",
        "--share=0.2",
        "--html=r.html",
    )
    assert searched.status == 0 and searched.out.startswith("The final model flags 20.0% of the rows")
    page = Path("r.html").read_text()
    assert all(f"<h3>{title}</h3>" in page for title in ("Lift", "ROC AUC lost when a column is shuffled"))
    assert ("<h3>The race</h3>" in page) != ("another candidate won" in page)
    ran = predict(NEW)
    assert written().drop("prediction", "probability").equals(NEW)
    assert written()["probability"].to_numpy() == approx(loaded().predict_proba(NEW)[:, 1])
    assert (written()["prediction"] == "Yes").equals(written()["probability"] >= loaded().threshold, check_names=False)
    assert (written()["prediction"] == "Yes").mean() == approx(0.2, abs=0.07)
    assert "No column has moved" in ran.out and "agrees with" in ran.out and "falls short" not in ran.out


def test_what_cannot_be_certified_is_not_saved(cli, predict):
    ran = cli(*SEARCH, "--certify=recall>=0.999")
    assert ran.status == 1 and ran.out.startswith("No threshold can be certified") and not Path("m.pkl").exists()
    assert cli(*SEARCH, "--certify=recall>=0.8").status == 0
    assert "is broken" in predict(NEW.with_columns(NEW["late"].reverse())).out


@pytest.mark.parametrize(
    "flags",
    [["--share=5"], ["--share=0.1", "--maximize=f1"], ["--certify=f1>=0.5"], ["--grid=tol=3..1"], ["--grid=C=1..3"]],
)
def test_a_wrong_wish_is_refused_before_any_fit(cli, predict, flags):
    assert cli(*SEARCH[:-2], "--cache=fits", *flags).status == 2 and not Path("fits").exists()


def test_it_reports_what_has_moved_and_a_promise_that_is_not_kept(cli, predict):
    cli(*SEARCH)
    assert type(loaded()).__name__ == "Pipeline"
    moves = {
        '"debt" has moved': pl.col("debt") * 100,
        'Column "debt" has moved': pl.col("debt") / 100,
        '"debt" is missing in 5': pl.when(pl.col("debt") > 0).then("debt"),
        'such as "Boat"': pl.col("home").replace("Own", "Boat"),
        'is "Own" in 100%': pl.lit("Own").alias("home"),
        "falls short of the promised": pl.col("late").reverse(),
        "could not be checked": pl.col("late").replace("No", "Never"),
    }
    for words, change in moves.items():
        ran = predict(NEW.with_columns(change))
        assert ran.status == 0 and words in ran.out and len(written()) == 800
    assert "No column has moved" in predict(NEW[:3].drop("late")).out


def test_a_file_saved_another_way_gives_the_same_predictions(cli, predict):
    cli(*SEARCH)
    predict(NEW)
    usual = written()["probability"]
    odd = NEW.select(pl.col("home").str.to_uppercase().alias("HOME"), "debt", note=pl.lit("=1+1"))
    assert predict(odd, separator=";", decimal_comma=True).status == 0
    assert written()["probability"].equals(usual) and written()["note"][0] == "'=1+1"
    assert written()["debt"].str.starts_with("-").sum() == (NEW["debt"] < 0).sum()


def test_bad_input_is_refused_and_nothing_is_lost(cli, predict):
    cli(*SEARCH)
    Path("out.csv").write_text("kept")
    predict(NEW.drop("home")).refused('"home"')
    predict(NEW.with_columns(prediction=1)).refused('"prediction"')
    predict(NEW.with_columns(pl.col("debt").cast(pl.String).replace(str(NEW["debt"][4]), "lots"))).refused(
        '"lots"', "line 6"
    )
    cli("predict", "m.pkl", "new.csv", "--output", "new.csv").refused("overwrite")
    Path("m.pkl").write_bytes(Path("m.pkl").read_bytes()[:99])
    predict(NEW).refused("not a whole saved model")
    assert Path("out.csv").read_text() == "kept" and "runs code" in cli("predict", "--help").out


def test_a_model_of_ones_own_gets_its_kind_of_frame(predict):
    steps = make_column_transformer((OneHotEncoder(), ["home"]), remainder="passthrough")
    table = loans(800, 0).drop("ref").to_pandas().astype({"home": "category"})
    final = ts.cross_validate(make_pipeline(steps, LogisticRegression()), table, "late", cv=3).finalize(maximize="f1")
    final.save("m.pkl")
    assert predict(NEW.select("late", pl.col("home").str.to_lowercase(), "debt")).status == 0
    assert written()["prediction"].to_list() == final.predict(NEW.select("debt", "home").to_pandas()).tolist()


@pytest.mark.parametrize(
    ("target", "added"),
    [("debt", []), ("home", ["probability", "probability_Other", "probability_Own", "probability_Rent"])],
)
def test_other_tasks(cli, predict, target, added):
    cli(
        "search", "train.csv", f"--target={target}", "--model=linear", "--no-cache", "--no-nested", "--save-model=m.pkl"
    )
    assert "agrees with the promised" in predict(NEW).out and written().columns[4:] == ["prediction", *added]


@pytest.mark.needs_pinned_scikit_learn
@pytest.mark.parametrize("name", ["linear", "boosting"])
def test_a_model_of_release_0_1_predicts(cli, name):
    ran = cli("predict", STORED / f"{name}.pkl", STORED / "visits.csv", "--output", "out.csv")
    assert pl.read_csv("out.csv")["probability"].to_list() == approx(
        pl.read_csv(STORED / "probabilities.csv")[name].to_list()
    )
    assert "no promise" in ran.out


def test_signs_and_known_words_for_missing_stay_as_they_are(predict):
    def odd(table):
        return table.with_columns(pl.col("home").replace("Rent", "NA"), pl.col("late").replace({"Yes": "+", "No": "-"}))

    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["home"]), remainder="passthrough"
    )
    model = make_pipeline(steps, LogisticRegression())
    ts.cross_validate(model, odd(loans(800, 0)).drop("ref"), "late", cv=3, pos_label="+").finalize().save("m.pkl")
    predict(odd(NEW))
    assert written()["prediction"].to_list() == loaded().predict(odd(NEW).select("debt", "home")).tolist()


def test_parquet_output_keeps_types_and_csv_refuses_lists(cli, predict):
    assert "C=" in cli(*SEARCH[:4], "--grid=linear.C=1", *SEARCH[5:]).out
    predict(NEW)
    cli("predict", "m.pkl", "new.csv", "--output", "out.parquet")
    assert pl.read_parquet("out.parquet").drop("prediction", "probability").equals(NEW)
    NEW.with_columns(tags=pl.lit([1, 2])).write_parquet("new.parquet")
    cli("predict", "m.pkl", "new.parquet", "--output", "lists.csv").refused('"tags"', ".parquet")


@pytest.mark.filterwarnings("ignore:Column .home. is missing")
def test_a_batch_with_one_value_of_a_flag_or_without_the_level_none_is_read(cli, predict):
    def widened(table):
        home = pl.col("home").replace({"Other": "None"})
        return table.with_columns(
            home, flag=pl.when(pl.col("debt") > 0).then(pl.lit("True")).otherwise(pl.lit("False"))
        )

    widened(loans(800, 0)).write_csv("train.csv")
    cli(*SEARCH)
    batch = widened(NEW).filter(pl.col("flag") == "False").with_columns(pl.col("home").replace({"None": None}))
    predict(batch)
    filled = batch.with_columns(pl.col("home").fill_null(""))
    assert written()["probability"].to_numpy() == approx(loaded().predict_proba(filled)[:, 1])


def test_a_weighted_promise_is_checked_with_the_weights(cli, predict):
    def weighted(table):
        return table.with_columns(w=pl.when(pl.col("late") == "Yes").then(1).otherwise(9))

    weighted(loans(800, 0)).write_csv("train.csv")
    cli(*SEARCH, "--weight=w", "--share=0.1")
    assert "agrees with" in next(line for line in predict(weighted(NEW)).out.splitlines() if "Selection" in line)
    assert 'cannot be checked without column "w"' in predict(NEW).out


def test_a_workbooks_whole_numbers_stay_whole_and_other_formats_are_refused(cli, predict):
    cli(*SEARCH)
    NEW.with_columns(number=10**12).write_excel("new.xlsx")
    cli("predict", "m.pkl", "new.xlsx", "--output", "out.csv")
    assert ",1000000000000," in Path("out.csv").read_text()
    assert "Cannot write a .xlsx" in cli("predict", "m.pkl", "new.xlsx", "--output", "out.xlsx").err
