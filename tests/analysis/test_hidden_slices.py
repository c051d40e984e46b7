"""A rule by slices does not hold while a failure could hide in small slices, or in a range of ids."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import truescore as ts

ROW = np.arange(1000)
Y = ROW % 2


def results(evaluation, rule):
    """The rule's result, which must be the same once the evaluation is saved and loaded."""
    evaluation.save_json("r.json")
    assert ts.load("r.json").check(rule)[0].reason == evaluation.check(rule)[0].reason
    return evaluation.check(rule)[0]


def test_a_slice_exactly_at_a_strict_bar_is_not_spared(y, p):
    groups = np.arange(300) // 10
    slices = np.where(groups < 4, "z", np.where(groups % 2, "a", "b"))
    evaluation = ts.evaluate(y, y_score=np.where(groups < 4, p / 100, p), groups=groups, by={"s": slices})
    check = results(evaluation, "recall>0 by s")
    assert (check.result, check.value) == ("not shown", 0)


@pytest.mark.parametrize("rule", ["accuracy>=0.8 by s", "gap(accuracy)<=0.2 by s", "ratio(accuracy)>=0.8 by s"])
@pytest.mark.parametrize(
    ("small_rows", "are_right", "words"),
    [
        (800, False, "80% of the rows"),
        (520, True, "52% of the rows"),
        (480, True, None),
        (200, False, "together those slices miss"),
        (80, False, None),
    ],
)
def test_rows_in_slices_too_small_to_judge(rule, small_rows, are_right, words):
    is_small = small_rows > ROW
    slices = np.where(is_small, (ROW // 8).astype(str), np.where(ROW // 2 % 2, "a", "b"))
    check = results(ts.evaluate(Y, Y ^ (is_small & (not are_right)), by={"s": slices}, metrics="accuracy"), rule)
    assert check.result == ("not shown" if words else "holds")
    assert (words or "too small to judge") in check.reason


def test_slices_of_too_few_groups_count_as_unjudged():
    groups = ROW // 10
    slices = np.where(groups < 30, "large", (groups // 5).astype(str))
    check = results(ts.evaluate(Y, Y, groups=groups, by={"s": slices}, metrics="accuracy"), "accuracy>=0.5 by s")
    assert (check.result, "70% of the rows" in check.reason) == ("not shown", True)


def stores(count=40, rows=20_000):
    """Store 7 is at chance, and the others have an accuracy of 0.97."""
    rng = np.random.default_rng(0)
    store = rng.integers(1, count + 1, rows)
    y = rng.integers(0, 2, rows)
    return pl.DataFrame({"y": y, "label": y ^ (rng.random(rows) > np.where(store == 7, 0.5, 0.97)), "store": store})


@pytest.mark.parametrize("name", ["store", "k", "sales_office", "area_code"])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
def test_a_rule_by_numbered_stores_sees_each_store(name, dtype):
    table = stores()
    evaluation = ts.evaluate(table["y"], table["label"], by={name: table["store"].cast(dtype)}, metrics="accuracy")
    check = results(evaluation, f"accuracy>=0.85 by {name}")
    seventh = table.filter(store=7)
    assert (check.result, check.value) == ("fails", pytest.approx((seventh["y"] == seventh["label"]).mean()))
    assert evaluation.slices.filter("flagged")["slice"].to_list() == ["7"]


def test_the_command_sees_each_store(command):
    stores().write_csv("t.csv")
    ran = command(
        "evaluate t.csv --truth y --pred label --metric accuracy --by store --require", "accuracy>=0.85 by store"
    )
    assert (ran.status, len(json.loads(ran.out)["slices"])) == (1, 40)


def test_counted_rows_of_numbered_stores_are_not_merged():
    table = stores().group_by("y", "label", "store").len().sort(pl.all())
    evaluation = ts.evaluate(
        table["y"], table["label"], counts=table["len"], by={"k": table["store"]}, metrics="accuracy"
    )
    assert evaluation.check("accuracy>=0.85 by k")[0].result == "fails"


@pytest.mark.parametrize(
    "name", ["age", "PatientAge", "age_at_visit", "tenure", "n_visits", "income_usd", "months_as_customer", "k_value"]
)
def test_amounts_are_still_cut_into_ranges(name):
    evaluation = ts.evaluate(Y, Y, by={name: 18 + ROW // 20}, metrics="accuracy")
    assert set(evaluation.slices["slice"]) == {f"{start} to {start + 9}" for start in range(18, 68, 10)}
    assert results(evaluation, f"accuracy>=0.9 by {name}").result == "holds"


def test_too_many_ids_for_a_slice_each_let_no_rule_hold():
    table = stores(count=1500)
    evaluation = ts.evaluate(table["y"], table["label"], by={"k": table["store"]}, metrics="accuracy")
    check = results(evaluation, "accuracy>=0.85 by k")
    assert (len(evaluation.slices), check.result, "may be ids" in check.reason) == (5, "not shown", True)


def test_ranges_of_stores_that_a_release_saved_let_no_rule_hold():
    table = stores()
    document = ts.evaluate(table["y"], table["label"], by={"age": table["store"]}, metrics="accuracy").to_dict()
    Path("r.json").write_text(json.dumps(document).replace('"by": "age"', '"by": "store"'))
    assert ts.load("r.json").check("accuracy>=0.85 by store")[0].result == "not shown"


@pytest.mark.parametrize(
    ("weight", "words"), [(20, "63% of the weight"), (3, "together those slices miss"), (0.5, None)]
)
def test_slices_too_small_to_judge_count_by_their_weight(weight, words):
    is_small = ROW < 80
    slices = np.where(is_small, (ROW // 8).astype(str), np.where(ROW // 2 % 2, "a", "b"))
    weights = np.where(is_small, weight, 1.0)
    evaluation = ts.evaluate(Y, Y ^ is_small, by={"s": slices}, sample_weight=weights, metrics="accuracy")
    check = results(evaluation, "accuracy>=0.8 by s")
    assert check.result == ("not shown" if words else "holds")
    assert (words or "too small to judge") in check.reason
    document = evaluation.to_dict()
    for record in document["slices"]:
        del record["weight"]
    Path("older.json").write_text(json.dumps(document))
    assert "does not record the weight" in ts.load("older.json").check("accuracy>=0.8 by s")[0].reason


@pytest.mark.parametrize(("name", "fraction"), [("bill_to", 0), ("bill_to_party", 0), ("store_id", 0.1)])
def test_ids_with_a_misleading_name_or_a_fraction_are_seen_one_by_one(name, fraction):
    table = stores()
    evaluation = ts.evaluate(table["y"], table["label"], by={name: table["store"] + fraction}, metrics="accuracy")
    assert evaluation.check(f"accuracy>=0.85 by {name}")[0].result == "fails"


@pytest.mark.parametrize("name", ["store_nbr", "pharmacy", "tienda"])
def test_ids_with_few_rows_each_let_no_rule_hold_on_their_ranges(name):
    store = ROW // 8
    evaluation = ts.evaluate(Y, Y ^ (store == 17), by={name: store}, metrics="accuracy")
    check = results(evaluation, f"accuracy>=0.7 by {name}")
    assert (check.result, "may be ids" in check.reason) == ("not shown", True)
