"""The terminal gives the answer on one screen, with one set of figures, and everything on request."""

import json
import pickle
import re

import numpy as np
import polars as pl
import pytest
from samples import binary, blurred

import truescore as ts

Y, P = binary(2400)
REGION = np.array(["east", "north", "south", "west"])[np.arange(2400) % 4]
# The best model overall is poor in the north.
SPOILT = np.where(REGION == "north", blurred(P, 2.5), P)

REAL = {
    "livebench": "items {}/items/livebench.csv --item question_id --by category",
    "housing": "evaluate {}/forecasts/housing_forecasts.csv --baseline SeasonalNaive --by horizon",
    "birds": "evaluate {}/multilabel/birds.csv --truth-prefix true_",
    "hpc": "evaluate {}/hpc_cv.csv",
    "leak": "cv {}/credit_card_leak.csv --target card --model linear --by owner --jobs 1",
}


def words(text):
    return " ".join(str(text).split())


@pytest.mark.parametrize("line", REAL.values(), ids=REAL)
def test_real_results_fit_one_screen_and_the_details_have_every_finding(shared, cli, line):
    arguments = line.format(shared / "data").split()
    short, whole, document = cli(*arguments).out, cli(*arguments, "--details").out, cli(*arguments, "--json").json
    assert len(short.splitlines()) <= 30 and max(map(len, short.splitlines())) <= 100
    assert words(short).startswith(document["summary"]) and words(whole).startswith(document["summary"])
    for finding in document["findings"]:
        assert words(finding["message"]) in words(whole)
        assert short.count(f"{finding['code']}:") <= 1
    assert all(entry["title"] in words(whole) for entry in document["glossary"].values())


def test_many_models_slices_rules_and_findings_still_fit():
    models = {f"model number {seed}": blurred(SPOILT, seed / 10, seed) ** 3 for seed in range(1, 25)}
    by = {"region": REGION, "shop": np.arange(2400) % 30, "odd": np.arange(2400) % 2}
    result = ts.evaluate(Y, y_score=models, by=by, metrics=["roc_auc", "log_loss"], require="roc_auc>=0.8")
    assert len(str(result).splitlines()) <= 30
    assert all(name in result.details() for name in models)


def test_metrics_that_were_asked_for_are_all_shown():
    asked = ["mcc", "f1", "specificity", "brier_score", "balanced_accuracy", "accuracy", "recall", "npv"]
    result = ts.evaluate(Y, y_score=P, metrics=asked)
    assert all(entry["title"] in str(result) for entry in result.summary()["glossary"].values())
    assert "Brier score" not in str(ts.evaluate(Y, y_score=P))


def test_no_baseline_is_shown_for_a_metric_that_a_constant_can_make_perfect():
    lines = {line.split()[0]: line for line in ts.evaluate(Y, y_score=P).details().splitlines() if line}
    assert "1.00" not in lines["Recall"] + lines["Specificity"]
    assert f"{Y.mean():.3f}" in lines["Precision"]


def test_the_slice_where_the_leader_is_beaten_is_named_and_marked():
    result = ts.evaluate(Y, y_score={"even": blurred(P, 1.6, 5), "spoilt": SPOILT}, by={"region": REGION})
    assert result.summary()["upsets"] == [{"by": "region", "slice": "north", "model": "even"}]
    assert 'spoilt is beaten where region is "north"' in words(result)
    assert re.search(r"^north .* leader beaten$", str(result), re.MULTILINE)


@pytest.mark.slow
def test_equal_models_are_seldom_said_to_be_beaten_on_a_slice():
    def is_beaten(seed):
        models = {name: blurred(P, 1, 3 * seed + index + 7) for index, name in enumerate("abc")}
        by = {"shop": np.arange(2400) % 8}
        return "upsets" in ts.evaluate(Y, y_score=models, by=by, metrics="roc_auc").summary()

    assert np.mean([is_beaten(seed) for seed in range(100)]) <= 0.05


def test_numbered_slices_keep_their_order_and_say_why_they_were_not_judged(rng):
    truth = rng.normal(size=72)
    step = np.arange(72) % 12 - 1
    printed = ts.evaluate(truth, truth + rng.normal(size=72), by={"step": step})
    listed = [int(match) for match in re.findall(r"^(-?\d+) +6 ", str(printed), re.MULTILINE)]
    assert len(listed) >= 6 and listed == sorted(listed)
    assert "No slice was tested for being weak: an interval needs 10 rows, and there are 6." in words(printed)


def test_a_tuned_threshold_shows_only_the_score_to_expect(rng):
    cut = ts.choose_threshold(rng.integers(0, 2, 100), rng.random(100), maximize="accuracy")
    assert f"{cut.expected.value:.2f}" != f"{cut['accuracy'].value:.2f}"
    assert re.search(rf"^Accuracy +{cut.expected.value:.2f} ", str(cut), re.MULTILINE)


@pytest.fixture
def saved(cli, churn):
    def search(*flags):
        churn(1500, 0).assign(half=np.arange(1500) % 2).to_csv("churn.csv", index=False)
        line = "search churn.csv --target churn --model tree --grid max_depth=2,3,4 --save-model m.pkl --jobs 1"
        document = cli(*line.split(), *flags, "--json").json
        with open("m.pkl", "rb") as file:
            return cli(*line.split(), *flags).out, document, pickle.load(file)

    return search


def test_a_saved_model_is_shown_with_its_own_figures_at_its_own_threshold(saved, cli):
    printed, document, model = saved("--calibrate", "--share", "0.2", "--by", "half")
    expected = model.expected
    opening = f"flags {expected['selection_rate'].value:.1%} of the rows, and finds {expected['recall'].value:.1%}"
    assert opening in words(printed) and f"At threshold {model.threshold!r}:" in printed
    assert set(re.findall(r"ROC AUC(?: is|  ) *(0\.\d+)", printed)) == {f"{expected['roc_auc'].value:.2f}"}
    held_out = document["held_out"]
    ((_, false_alarms), (misses, hits)) = held_out["confusion"][0]["counts"]
    assert hits / (hits + misses) == pytest.approx(expected["recall"].value)
    assert hits / (hits + false_alarms) == pytest.approx(expected["precision"].value)
    halves = pl.DataFrame(held_out["slices"]).filter(metric="roc_auc")
    assert halves["rows"].sum() == held_out["rows"] == 300
    # The JSON keeps the search's own scores, and a saved result prints as the fresh one did.
    assert document["rows"] == 1500
    with open("r.json", "w") as file:
        json.dump(document, file)
    assert cli("report", "r.json").out == printed
    assert ts.load("r.json").to_dict() == document


def test_intervals_at_a_stricter_level_say_so(saved):
    printed, _, _ = saved("--maximize", "f1")
    assert re.search(r"Value +Interval ", printed) and "Metrics at the threshold have 99.5% intervals" in printed


def test_a_plain_save_shows_the_counts_of_the_settings_that_it_saved(saved):
    _, document, _ = saved()
    assert len({fold["params"]["max_depth"] for fold in document["search"]["outer_folds"]}) > 1
    promised = next(row for row in document["final_model"]["expected"] if row["metric"] == "accuracy")
    counts = np.array(document["held_out"]["confusion"][0]["counts"])
    assert counts.trace() / counts.sum() == pytest.approx(promised["value"])


def test_slice_tables_that_do_not_fit_are_counted_and_one_is_kept():
    truth, scores = binary(1200)
    by = {
        name: [f"s{row // step % 5}" for row in range(1200)] for name, step in (("site", 1), ("ward", 5), ("team", 25))
    }
    lines = str(ts.evaluate(truth, y_score=scores, by=by)).splitlines()
    assert len(lines) <= 30 and sum("Rows  ROC AUC" in line for line in lines) == 1
    assert any(line.startswith("2 slice tables left out.") for line in lines)
