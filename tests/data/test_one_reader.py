"""The contract: a table gives one answer from the command, from its path and as a frame, in any format."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

import truescore as ts

EMOTIONS = ["amazed-suprised", "happy-pleased", "relaxing-calm", "quiet-still", "sad-lonely", "angry-aggresive"]
CHURN = "--truth churn", {"y_true": "churn"}
# For each file: the command's flags, and the same as arguments.
FILES = {
    **dict.fromkeys(["caret_glm", "caret_knn_tuned", "hpc_cv", "tools/caret_boot", "tools/caret_loocv"], ("", {})),
    **dict.fromkeys(["tools/mlr3_iteration", "tools/tm_reg", "tools/tm_repeated", "tools/tm_weights"], ("", {})),
    **dict.fromkeys(["tools/tm_apparent", "tools/tm_grid", "tools/tm_last_fit", "tools/tm_set"], CHURN),
    **dict.fromkeys(["tools/pycaret_multi_raw", "tools/pycaret_str"], CHURN),
    "pathology": ("--truth pathology --pred model=scan", {"y_true": "pathology", "y_pred": "scan"}),
    "solubility_test": ("--truth solubility", {"y_true": "solubility"}),
    "two_class_example": ("--score Class1", {"y_score": {"Class1": "Class1"}}),
    "asah": (
        "--truth outcome --score s100b --score ndka --positive Poor --by gender",
        {"y_true": "outcome", "y_score": {"s100b": "s100b", "ndka": "ndka"}, "pos_label": "Poor", "by": "gender"},
    ),
    "judges/xstest": (
        "--truth human --pred judge --pred judge_strmatch --group item --group model",
        {"y_true": "human", "y_pred": ["judge", "judge_strmatch"], "groups": ["item", "model"]},
    ),
    "forecasts/housing_forecasts": (
        "--truth y --pred Theta --baseline SeasonalNaive",
        {"y_true": "y", "y_pred": ["Theta"], "baseline": "SeasonalNaive"},
    ),
}


def without_origin(document, *keys):
    """The JSON without provenance, and without the places of rows, which in a file are lines."""
    text = re.sub(r"(at position|on line) \d+", "in its row", json.dumps(document))
    document = json.loads(text, object_hook=lambda item: {k: v for k, v in item.items() if k != "line"})
    return {key: value for key, value in document.items() if key not in ("provenance", *keys)}


@pytest.mark.parametrize("name", FILES)
def test_the_command_a_path_and_a_frame_give_the_same_json(cli, shared, name):
    flags, arguments = FILES[name]
    path = shared / "data" / f"{name}.csv"
    from_command = cli("evaluate", path, *shlex.split(flags), "--json").json
    assert without_origin(ts.evaluate(**arguments, data=path).to_dict()) == without_origin(from_command)
    frame = pl.read_csv(path, infer_schema_length=None)
    from_frame = ts.evaluate(**arguments, data=frame).to_dict()
    assert without_origin(from_frame, "notes") == without_origin(from_command, "notes")


def test_a_list_of_columns_gives_what_their_prefix_does(cli, shared):
    path = shared / "data/multilabel/emotions.csv"
    truth, scores = ([prefix + label for label in EMOTIONS] for prefix in ("true_", "linear_"))
    from_command = cli("evaluate", path, "--truth-prefix", "true_", "--proba", "linear_", "--json").json
    for data in (path, pd.read_csv(path)):
        assert ts.evaluate(truth, y_score={"linear": scores}, data=data).to_dict()["metrics"] == from_command["metrics"]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "multilabel"])
@pytest.mark.parametrize("name", ["saved.csv", "saved.parquet"])
def test_saved_predictions_give_the_same_json(cli, X, task, name):
    targets = {
        "binary": X[:, 0] > 0,
        "multiclass": np.digitize(X[:, 0], [0, 1]),
        "regression": X[:, 0],
        "multilabel": X[:, :2] > 0,
    }
    ts.cross_validate("linear", X[:, 2:], targets[task], cv=3).save_predictions(name)
    assert without_origin(ts.evaluate(data=name).to_dict()) == without_origin(cli("evaluate", name, "--json").json)


def ways_in(table):
    table.write_csv("t.csv")
    table.write_parquet("t.parquet")
    table.write_ndjson("t.jsonl")
    return ["t.csv", "t.parquet", "t.jsonl", table, table.lazy(), table.to_pandas(), table.to_arrow()]


def test_mlr3s_training_rows_are_left_out_by_every_way_in(cli, rng):
    truth = rng.normal(size=1000)
    response = truth + np.where(np.arange(1000) < 200, 1, 0.1) * rng.normal(size=1000)
    part = ["test"] * 200 + ["train"] * 800
    table = pl.DataFrame({"row_ids": range(1000), "truth": truth, "response": response, "set": part})
    right = approx(sk.root_mean_squared_error(truth[:200], response[:200]))
    for data in ways_in(table):
        assert ts.evaluate("truth", "response", data=data)["rmse"].value == right
        # Values that are given beside the table lose the same rows.
        assert ts.evaluate("truth", response, data=data, by={"half": np.arange(1000) % 2})["rmse"].value == right
    assert cli("evaluate", "t.csv", "--truth", "truth", "--pred", "response", "--json").value("rmse") == right


def test_positions_count_the_rows_that_were_left_out(cli, rng):
    truth = rng.normal(size=400)
    response = truth + rng.normal(size=400) + 50 * (np.arange(400) == 301)
    table = pl.DataFrame({"row_ids": range(400), "truth": truth, "response": response, "set": ["train", "test"] * 200})
    for data in ways_in(table):
        result = ts.evaluate("truth", "response", data=data)
        assert result.mistakes()["row"][0] == result.to_dict()["mistakes"][0]["row"] == 301
        assert result.inspect([7]).select("row", "truth").row(0) == (7, truth[7])
        with pytest.raises(ts.InputError, match=r"at position 6\. That row was left out"):
            result.inspect([6])
        with pytest.raises(ts.InputError, match="Positions run from 0 to 399"):
            result.inspect([400])
    table.select("truth", response=pl.when(set="test").then("response")).write_csv("gaps.csv")
    for file in ("t.csv",), ("gaps.csv", "--drop-missing"):
        printed = cli("evaluate", *file, "--truth", "truth", "--pred", "response", "--line", 9, "--json").json
        (asked,), worst = printed["inspected"], printed["mistakes"][0]
        assert (worst["row"], worst["line"], asked["row"], asked["truth"]) == (301, 303, 7, truth[7])


def test_pycarets_score_is_turned_by_every_way_in(y, p):
    table = pl.DataFrame({"y": y, "prediction_label": (p > 0.5) * 1, "prediction_score": np.maximum(p, 1 - p)})
    for data in ways_in(table):
        evaluation = ts.evaluate("y", y_score="prediction_score", data=data)
        assert evaluation["roc_auc"].value == approx(sk.roc_auc_score(y, p))
        assert ts.choose_threshold("y", "prediction_score", data=data, share=0.5).value == approx(
            np.median(p), abs=0.01
        )


def test_arrays_beside_a_file_are_paired_with_its_rows_of_data(write_lines, three):
    truth, probabilities = three
    write_lines("t.csv", ["y,x", "", *(f"{label},1" for label in truth)])
    assert ts.evaluate("y", y_score=probabilities, data="t.csv")["log_loss"].value == approx(sk.log_loss(*three))
    with pytest.raises(ts.InputError, match=r"300 rows but .* has 299"):
        ts.evaluate("y", truth[1:], data="t.csv")


@pytest.fixture
def write_lines():
    def write(path, lines):
        with open(path, "w") as file:
            file.write("\n".join(lines) + "\n")

    return write


def test_crossed_groups_both_count_and_nested_ones_go_by_the_coarser(cli, rng):
    rater, image = np.arange(20).repeat(30), np.tile(np.arange(30), 20)
    errors = rng.normal(size=20)[rater] + rng.normal(size=30)[image] + rng.normal(size=600)
    table = pl.DataFrame({"y": rng.normal(size=600), "rater": rater, "image": image, "team": rater // 2})
    table = table.with_columns(p=pl.col("y") + 10 + errors)

    def width(groups):
        estimate = ts.evaluate("y", "p", groups=groups, metrics="mae", data=table)["mae"]
        return estimate.high - estimate.low

    # The variances of the two factors add up.
    assert width(["rater", "image"]) == approx(np.hypot(width("rater"), width("image")), rel=0.15)
    assert width(["rater", "team"]) == width("team")
    with pytest.raises(ts.InputError, match="cross"):
        ts.cross_validate("linear", table.select("p"), table["y"], groups=table.select("rater", "image"))


@pytest.mark.parametrize("words", ["evaluate t.csv --time a --time b", "cv t.csv --target y --group a --group b"])
def test_a_second_column_never_replaces_the_first(cli, words):
    cli(*words.split()).refused("is given more than once")


def test_files_are_joined_on_several_columns(cli, rng):
    truth = pl.DataFrame({"week": np.arange(10).repeat(3), "place": ["a", "b", "c"] * 10, "y": rng.normal(size=30)})
    truth.write_csv("truth.csv")
    truth.select("week", "place", guess=pl.col("y") + 0.5).reverse().write_csv("guess.csv")
    words = "evaluate guess.csv --truth-file truth.csv --on week --on place --truth y --pred guess --json"
    assert cli(*words.split()).value("mae") == approx(0.5)


def test_a_quoted_glob_is_one_table_on_windows(script, y, p):
    for index in range(2):
        pl.DataFrame({"label": y, "p": p}).write_parquet(f"part-{index}.parquet")
    code = """
        import os, runpy, types, typer.core
        typer.core.os = types.SimpleNamespace(**{**vars(os), "name": "nt"})
        runpy.run_module("truescore", run_name="__main__")
    """
    assert script(code, "evaluate *.parquet --truth label --score p --json").json["rows"] == 600


def test_a_nested_column_is_named_by_its_path_in_a_frame_too(y, p):
    table = pl.DataFrame({"y": y, "p": p, "g": np.arange(300) // 5}).select(
        "y", meta=pl.struct("g", model=pl.struct("p"))
    )
    table.write_parquet("t.parquet")
    right = ts.evaluate(y, y_score=p, groups=np.arange(300) // 5)["roc_auc"]
    for data in ("t.parquet", table, table.lazy(), table.to_arrow(), table.to_pandas()):
        assert ts.evaluate("y", y_score="meta.model.p", groups="g", data=data)["roc_auc"] == right


def test_matrices_under_the_usual_names_need_no_flags(cli, tags):
    np.savez("tags.npz", y_true=tags[0], y_score=tags[1])
    assert cli("evaluate", "tags.npz", "--json").value("roc_auc_macro") == approx(sk.roc_auc_score(*tags))


def test_scores_are_never_turned_by_a_copy_of_the_truth(y, rng):
    noise = 0.5 + rng.random(300) / 2
    table = pd.DataFrame({"Label": y, "Score": noise, "copy": y * 1.0})
    table.to_csv("t.csv", index=False)
    for data in (table, "t.csv"):
        for truth in (table["Label"], "copy"):
            assert ts.evaluate(truth, y_score="Score", data=data)["roc_auc"].value == approx(sk.roc_auc_score(y, noise))


def test_the_callers_order_of_classes_holds_for_a_matrix_beside_or_in_a_file(three):
    truth, probabilities = three
    pl.DataFrame({"y": truth, "shifted": truth + 1, "p": probabilities[:, ::-1].tolist()}).write_parquet("t.parquet")
    right = approx(sk.log_loss(*three))
    for scores in ("p", probabilities[:, ::-1]):
        assert ts.evaluate("y", y_score=scores, labels=[2, 1, 0], data="t.parquet")["log_loss"].value == right
    assert ts.evaluate("shifted", y_score=pd.DataFrame(probabilities), data="t.parquet")["log_loss"].value == right


def test_a_matrix_keeps_its_name_beside_a_column_in_another_case(y, p):
    np.savez("t.npz", y=y, p=p, P=np.c_[p, 1 - p])
    evaluation = ts.evaluate("y", y_score="p", baseline="P", data="t.npz")
    assert evaluation["baseline", "log_loss"].value == approx(sk.log_loss(y, 1 - p))


def test_mappings_of_slices_and_groups_and_a_perfect_model_are_read_from_a_path(y, p):
    rows = np.arange(300)
    table = pl.DataFrame({"y": y, "label": p > 0.5, "g": rows % 20, "h": rows // 20}).cast({"label": pl.Int64})
    table.write_csv("t.csv")
    arguments = {"y_pred": ["label", "y"], "by": {"a": "h", "b": "h"}, "groups": {"g": "g", "h": "h"}}
    from_path, from_frame = (ts.evaluate("y", **arguments, metrics="accuracy", data=data) for data in ("t.csv", table))
    assert without_origin(from_path.to_dict(), "notes") == without_origin(from_frame.to_dict(), "notes")


def test_classes_beside_a_back_tests_columns_are_no_forecast(y, p):
    table = pl.DataFrame({"unique_id": "a", "ds": range(1, 301), "cutoff": 0, "up": y, "called": (p > 0.5) * 1})
    assert ts.evaluate("up", "called", data=table).task == "binary"


def test_values_beside_a_frame_with_a_layout_lose_its_training_rows(rng):
    truth = rng.normal(size=100)
    table = pl.DataFrame({"row_ids": range(100), "truth": truth, "response": truth, "set": ["test", "train"] * 50})
    for data in (table, table.lazy()):
        assert ts.evaluate(truth, truth + np.tile([1, 5], 50), data=data)["mae"].value == approx(1)
