"""Values from R's pROC and yardstick, and small tables on which other tools went wrong."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import codes

import truescore as ts

# Variants that truescore does not offer.
OTHERS = ("adjusted", "trapezoid", "confusion", "linear", "quadratic", "halved", "yardstick", "correlation", "nonzero")


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "data/reference.json").read_text())


def assert_values(ev, expected, model="model"):
    for name, value in expected.items():
        if value == "undefined":
            assert np.isnan(ev[model, name].value)
            assert ev[model, name].reason
        elif not any(word in name for word in OTHERS):
            assert ev[model, name].value == approx(value, abs=1e-9), name


def test_yardstick(shared, reference):
    two, scan, hpc, solubility = (
        pl.read_csv(shared / f"data/{name}.csv")
        for name in ("two_class_example", "pathology", "hpc_cv", "solubility_test")
    )
    assert_values(
        ts.evaluate(two["truth"], two["predicted"], two["Class1"]), reference["two_class_example.csv"]["yardstick"]
    )
    assert_values(
        ts.evaluate(scan["pathology"], scan["scan"], pos_label="abnorm"), reference["pathology.csv"]["yardstick"]
    )
    assert_values(
        ts.evaluate(solubility["solubility"], solubility["prediction"]), reference["solubility_test.csv"]["yardstick"]
    )
    columns, expected = (hpc["obs"], hpc["pred"], hpc["VF", "F", "M", "L"]), reference["hpc_cv.csv"]
    assert_values(
        ts.evaluate(*columns), expected["yardstick"] | {"brier_score": 2 * expected["yardstick"]["brier_halved"]}
    )
    assert_values(
        ts.evaluate(*columns, fold=hpc["Resample"]),
        pl.DataFrame(list(expected["yardstick_by_fold"].values())).mean().row(0, named=True),
    )


def test_proc(shared, reference):
    table, expected = pl.read_csv(shared / "data/asah.csv"), reference["asah.csv"]
    ev = ts.evaluate(
        table["outcome"],
        y_score={name: table[name] for name in expected["pROC"]},
        pos_label="Poor",
        intervals="classic",
    )
    for name, known in expected["pROC"].items():
        assert_values(ev, expected["yardstick"][name], name)
        assert [ev[name, "roc_auc"].low, ev[name, "roc_auc"].high] == approx(known["delong_ci95"], abs=1e-9)
    for pair in expected["delong_paired"]:
        found = ev.compare(pair["b"], pair["a"])["roc_auc"]
        assert [found.value, found.p_value, found.low, found.high] == approx(
            [pair["auc_diff"], pair["p"], *pair["diff_ci95"]], abs=1e-9
        )


def test_cases(shared, cli):
    cases = [case for case in json.loads((shared / "cases.json").read_text()) if "columns" in case]
    assert len(cases) >= 25
    for case in cases:
        options = case["options"]
        pl.DataFrame(case["columns"]).write_csv("case.csv")
        flags = [
            f"--{flag}={name}"
            for name, flag in (("y", "truth"), ("pred", "pred"), ("score", "score"), ("w", "weight"))
            if name in case["columns"]
        ]
        flags += ["--proba=p_"] * any(name.startswith("p_") for name in case["columns"])
        flags += [f"--{name}={options[name]}" for name in ("task", "positive") if name in options]
        ran = cli("evaluate", "case.csv", "--json", *flags, *(f"--metric={name}" for name in case.get("expect", [])))
        if "expect_error" in case or "or_error" in case:
            ran.refused(*case.get("expect_error", case.get("or_error")))
            continue
        for name, value in case["expect"].items():
            assert ran.value(name) == (None if value == "undefined" else approx(value, abs=1e-12)), case["id"]
        columns = {
            name: np.array(values, options.get("dtypes", {}).get(name)) for name, values in case["columns"].items()
        }
        scores = columns.get(
            "score", {name: values for name, values in columns.items() if name.startswith("p_")} or None
        )
        scores = pl.DataFrame(scores) if isinstance(scores, dict) else scores
        ev = ts.evaluate(
            columns["y"],
            columns.get("pred"),
            scores,
            task=options["task"],
            pos_label=options.get("positive"),
            sample_weight=columns.get("w"),
        )
        assert_values(ev, case["expect"])
        assert "expect_finding" not in case or case["expect_finding"] in codes(ev)
