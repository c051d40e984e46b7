import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import binary, codes
from sklearn import datasets
from sklearn.neighbors import KNeighborsClassifier

import truescore as ts

LEAKAGE = {"leaky-column", "identifier-column", "repeated-entities", "duplicate-rows", "time-ordered", "rare-class"}
Y, P = binary(1000)
RNG = np.random.default_rng(0)
CLASSES = RNG.integers(0, 3, 300)
SCORES = ts.softmax(1.5 * (RNG.normal(size=(300, 3)) + 1.5 * np.eye(3)[CLASSES]))
VALUES, NOISE = RNG.normal(size=(2, 500))


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        ("imbalanced", dict(zip(("y_true", "y_score"), binary(1000, share=0.05), strict=True))),
        ("inverted-scores", {"y_true": Y, "y_score": 1 - P}),
        ("no-better-than-baseline", {"y_true": Y, "y_score": P[::-1]}),
        ("miscalibrated", {"y_true": Y, "y_score": P**0.3}),
        ("class-order", {"y_true": CLASSES, "y_score": SCORES[:, ::-1]}),
        ("never-predicted", {"y_true": CLASSES, "y_pred": CLASSES.clip(0, 1)}),
        ("clipped-probabilities", {"y_true": Y, "y_score": P.round()}),
        ("heavy-tailed-errors", {"y_true": VALUES, "y_pred": VALUES + 0.1 * NOISE + 5 * (np.arange(500) < 3)}),
    ],
)
def test_findings_in_predictions(code, arguments):
    assert code in codes(ts.evaluate(**arguments))


def test_clean_predictions_have_no_finding():
    for seed in range(20):
        y, p = binary(300, seed)
        assert not codes(ts.evaluate(y, y_score=p))
    assert not codes(ts.evaluate(CLASSES, y_score=SCORES))
    assert not codes(ts.evaluate(VALUES, VALUES + 0.3 * NOISE))


@pytest.mark.parametrize(
    "name", ["titanic", "credit_card_leak", "males_wages", "chicago_ridership", "caravan", "sacramento", "penguins"]
)
def test_real_tables_show_their_trap_and_no_other(cli, shared, name):
    known = json.loads((shared / "data/tables.json").read_text())[f"{name}.csv"]
    metric = next(iter(known["right"]["linear"]))
    ran = cli(
        "cv",
        shared / f"data/{name}.csv",
        "--target",
        known["target"],
        "--model",
        "linear",
        "--metric",
        metric,
        "--json",
    )
    assert {finding["code"] for finding in ran.json["findings"]} & LEAKAGE == set(
        known["leakage_findings_with_no_options"]
    )
    assert ran.value(metric) == approx(known.get("right_with_leak", known["right"])["linear"][metric], abs=0.015)
    if "group" in known or "time" in known:
        assert ran.json["cross_validation"]["row_wise"]["linear"] == approx(known["naive"]["linear"][metric], abs=0.005)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_scikit_learns_tables_have_no_finding(name):
    assert not codes(ts.cross_validate("linear", *getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)))


def test_repeats_of_few_valued_columns_are_no_duplicates(shared):
    assert not codes(ts.cross_validate("linear", pl.read_csv(shared / "data/titanic.csv").drop("Name"), "Survived"))


def test_copied_rows():
    X, y = datasets.load_wine(return_X_y=True)
    assert "duplicate-rows" in codes(ts.cross_validate("linear", np.vstack([X, X[:40]]), np.append(y, y[:40])))


def test_patients_rows_are_kept_together_unless_the_splits_were_chosen():
    rng, patient = np.random.default_rng(0), np.arange(80).repeat(6)
    table = pl.DataFrame(
        {"who": patient, "height": rng.normal(size=80)[patient], "weight": rng.normal(size=80)[patient]}
    )
    y = rng.integers(0, 2, 80)[patient]
    safe, chosen = (ts.cross_validate("knn", table, y, cv=cv) for cv in (None, "stratified"))
    assert safe["roc_auc"].value < 0.7 < 0.95 < min(safe.row_wise["knn"], chosen["roc_auc"].value)
    assert "repeated-entities" in set(codes(safe)) & set(codes(chosen))
    assert safe["roc_auc"] == ts.cross_validate("knn", table, y, groups="who")["roc_auc"]


def test_bands_of_a_number_do_not_make_it_an_entity():
    age = np.random.default_rng(0).integers(18, 80, 1000)
    table = pl.DataFrame({"age": age, "decade": age // 10, "squared": age**2, "senior": age > 60, "p": P})
    assert not LEAKAGE & set(codes(ts.cross_validate("linear", table, Y)))


def test_overfitting():
    X = np.random.default_rng(0).normal(size=(1000, 5))
    assert "overfitting" in codes(ts.cross_validate(KNeighborsClassifier(1), X, Y))
    assert "overfitting" not in codes(ts.cross_validate("forest", *datasets.load_wine(return_X_y=True)))
