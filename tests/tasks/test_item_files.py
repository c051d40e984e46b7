"""What lm-evaluation-harness, Inspect and tables mean by their scores."""

import json
import math
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import truescore as ts
from truescore.io import limits


def means(*arguments, **options):
    result = ts.evaluate_items(*arguments, **options)
    return {model: result[model, "mean"].value for model in result.models}


def notes(result):
    return " ".join(result.to_dict()["notes"])


def write(path, *documents):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(map(json.dumps, documents)))


def test_pass_and_fail_are_scores(command):
    table = pl.DataFrame({"question": [f"q{i}" for i in range(20)], "Status": ["PASS"] * 13 + ["Fail"] * 7})
    table.write_csv("t.csv")
    assert command("items t.csv --score Status").value("mean") == approx(0.65)
    assert ts.evaluate_items("Status", data=table)["mean"].value == approx(0.65)
    with pytest.raises(ts.InputError, match="must hold numbers"):
        ts.evaluate_items(["PASS", "FAIL", "SKIP"])


def test_a_file_takes_the_callers_names_and_arrays():
    pl.DataFrame({"a": [1, 0, 1, 1], "b": [0, 0, 1, 0], "topic": list("xxyy"), "model": "m"}).write_csv("t.csv")
    assert means({"new": "a", "old": "b"}, data="t.csv") == {"new": 0.75, "old": 0.25}
    assert means(["a"], data=Path("t.csv")) == {"a": 0.75}
    assert means({"new": "a", "old": [0, 0, 0, 1]}, item=[1, 1, 1, 2], data="t.csv") == approx(
        {"new": 5 / 6, "old": 0.5}
    )
    assert ts.evaluate_items("a", by={"subject": "topic"}, data="t.csv").slices["by"].unique().to_list() == ["subject"]


@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_pandas])
def test_a_frames_score_may_be_left_out(form):
    table = pl.DataFrame({"model": list("aabb"), "id": [1, 2, 1, 2], "correct": [True, True, False, True]})
    assert means(data=form(table)) == {"a": 1, "b": 0.5}


def test_a_lazy_frame_past_the_row_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    with pytest.raises(ts.InputError, match="over 10 rows"):
        ts.evaluate_items("score", data=pl.LazyFrame({"score": np.ones(11)}))


def harness_run(model, tasks, metric, scores, overall, is_higher_better=True, minute=0):
    stamp = f"2026-03-01T09-{minute:02}-00.000001"
    results = {
        "model_name": model,
        "results": {task: {f"{metric},none": overall} for task in tasks},
        "higher_is_better": {task: {metric: is_higher_better} for task in tasks},
    }
    write(f"out/{model}/results_{stamp}.json", results)
    rows = [{"doc_id": doc, "filter": "none", "metrics": [metric], metric: score} for doc, score in enumerate(scores)]
    for task in tasks:
        write(f"out/{model}/samples_{task}_{stamp}.jsonl", *rows)


def test_harness_perplexity_favours_the_less_perplexed_model(rng):
    logged = {"good": -0.7 - rng.random(30), "bad": -2.2 - rng.random(30)}
    for model, scores in logged.items():
        harness_run(model, ["cloze"], "perplexity", scores, math.exp(-scores.mean()), is_higher_better=False)
    result = ts.evaluate_items("perplexity", data="out")
    assert result.leaderboard()["model"][0] == "good"
    assert result["good", "mean"].value == approx(-logged["good"].mean())
    assert "log-likelihood" in notes(result) and "lm_eval reports" not in notes(result)


def test_harness_placeholders_of_minus_one_are_not_averaged():
    harness_run("m", ["needle"], "4096", [1.0, 1.0, 1.0, 0.0] * 5 + [-1.0] * 20, 0.75)
    assert means("4096", data="out") == {"m": 0.75}


def test_a_harness_figure_that_is_not_the_mean_is_pointed_out():
    harness_run("m", ["one"], "reward", [-1, 1, 1, 1], 1.0)
    assert 'reports 1 for "m" on "one", but the samples give 0.5' in notes(ts.evaluate_items(data="out"))


def test_two_harness_runs_of_several_tasks_are_two_models():
    harness_run("m", ["one", "two"], "acc", [1, 0] * 10, 0.5, minute=0)
    harness_run("m", ["one", "two"], "acc", [1, 1, 1, 0] * 5, 0.75, minute=30)
    assert list(means(data="out").values()) == [0.5, 0.75]


def inspect_log(name, model, questions, task="sums", scorer="match", status="success", **ids):
    """Write a log whose ids go by position, and in which the odd questions are answered correctly."""
    samples = [
        {
            "id": position,
            "input": [{"id": name, "role": "user", "content": f"Question {question}"}],
            "scores": {scorer: {"value": "IC"[question % 2]}},
        }
        for position, question in enumerate(questions, 1)
    ]
    header = {"version": 2, "status": status, "eval": {"task": task, "task_id": name, "model": model} | ids}
    write(f"logs/{name}.json", header | {"samples": samples})
    return header


def reduced_log(reducers, **more):
    samples = [
        {"id": item, "epoch": epoch, "scores": {"match": {"value": value}}}
        for item, values in enumerate(["CCI"] * 12 + ["IIC"] * 4 + ["III"] * 4)
        for epoch, value in enumerate(values, 1)
    ]
    header = {"model": "m", "task": "quiz", "config": {"epochs": 3, "epochs_reducer": reducers}}
    write("log.json", {"version": 2, "status": "success", "eval": header, "samples": samples} | more)


@pytest.mark.parametrize(
    ("reducers", "right"),
    [
        ("median", 0.6),
        ("mode", 0.6),
        ("max", 0.8),
        ("at_least_2", 0.6),
        ("pass_at_2", 0.6 + 0.2 * 2 / 3),
        ("pass_k_2", 0.2),
        ("max mean", 28 / 60),
    ],
)
def test_inspects_reducer_of_epochs_is_applied_to_the_mean_alone(reducers, right):
    reduced_log(reducers.split())
    result = ts.evaluate_items(data="log.json")
    assert (result["mean"].value, result["pass^2"].value) == approx((right, 0.2))


def test_a_reducer_of_the_users_own_needs_its_recorded_scores():
    reduced_log(["vote"])
    with pytest.raises(ts.InputError, match='"vote"'):
        ts.evaluate_items(data="log.json")
    recorded = [{"sample_id": item, "value": "C" if item < 5 else "I"} for item in range(20)]
    reduced_log(["vote"], reductions=[{"scorer": "match", "reducer": "vote", "samples": recorded}])
    assert means(data="log.json") == {"m": 0.25}
    log = json.loads(Path("log.json").read_text())
    with zipfile.ZipFile("log.eval", "w") as archive:
        for position, sample in enumerate(log.pop("samples")):
            archive.writestr(f"samples/{position}.json", json.dumps(sample))
        archive.writestr("reductions.json", json.dumps(log.pop("reductions")))
        archive.writestr("header.json", json.dumps(log))
    assert means(data="log.eval") == {"m": 0.25}


def test_inspect_samples_that_ask_different_things_are_not_paired(cli):
    inspect_log("a", "one", range(20))
    inspect_log("b", "two", range(19, -1, -1))
    cli("items", "logs").refused("input of 20 items differs")


def test_an_inspect_eval_sets_folder_is_read():
    write("logs/logs.json", {f"{name}.json": inspect_log(name, name, range(20)) for name in ("one", "two")})
    assert means(data="logs") == {"one": 0.5, "two": 0.5}


def test_an_inspect_log_that_was_retried_gives_way_to_its_retry():
    inspect_log("2026-03-01T09-00-00_sums", "m", [1, 3], status="error", task_id="same")
    inspect_log("2026-03-01T09-05-00_sums", "m", range(20), task_id="same")
    assert means(data="logs") == {"m": 0.5}


def test_two_inspect_runs_of_several_tasks_are_two_models():
    for run in ("first", "second"):
        for task in ("sums", "quiz"):
            inspect_log(f"{run}_{task}", "m", range(4), task, run_id=run)
    assert means(data="logs") == {"m (first)": 0.5, "m (second)": 0.5}


def test_inspect_logs_of_one_model_are_its_training_runs_on_request():
    for run in ("first", "second"):
        for task in ("sums", "quiz"):
            inspect_log(f"{run}_{task}", "m", range(4), task, run_id=run)
    inspect_log("sums", "other", range(4))
    inspect_log("quiz", "other", range(4), "quiz")
    assert means(data="logs", run="file") == {"m": 0.5, "other": 0.5}
    assert "2 training runs of m" in str(ts.evaluate_items(data="logs", run="file")).replace("\n", " ")


def test_inspect_tasks_without_the_chosen_scorer_are_left_out(cli):
    inspect_log("a", "m", range(20), task="sums", scorer="match")
    inspect_log("b", "m", [1, 3], task="quiz", scorer="choice")
    cli("items", "logs").refused('"match", "choice"', "--score")
    assert means("match", data="logs") == {"m": 0.5}


def test_an_inspect_header_is_refused_for_what_it_lacks(cli):
    Path("log.json").write_text(json.dumps({"status": "success", "eval": {"model": "a", "task": "t"}}, indent=4))
    cli("items", "log.json").refused("no scored samples")


def write_promptfoo(labels, errors=0):
    rows = [
        {"id": f"{test}-{prompt}", "promptId": "p", "promptIdx": prompt, "testIdx": test, "success": prompt == 0}
        | {"provider": {"id": "gpt", "label": label}, "failureReason": prompt}
        for test in range(12)
        for prompt, label in enumerate(labels)
    ]
    for row in rows[:errors]:
        row |= {"success": False, "failureReason": 2}
    write("t.json", {"results": {"results": rows}})


@pytest.mark.parametrize(
    ("labels", "names"), [(["cold", "hot"], ["cold", "hot"]), (["", ""], ["prompt 0", "prompt 1"])]
)
def test_each_label_or_prompt_of_a_provider_is_a_model(labels, names):
    write_promptfoo(labels)
    assert means("success", data="t.json") == {f"gpt ({names[0]})": 1, f"gpt ({names[1]})": 0}


def test_promptfoos_errors_have_no_score(cli):
    write_promptfoo([""], errors=3)
    cli("items", "t.json", "--score=success").refused("3 of 12 rows", "--drop-missing")
    assert cli("items", "t.json", "--score=success", "--drop-missing", "--json").value("mean") == 1


@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_a_frame_has_the_models_items_and_guards_of_a_file(form):
    table = pl.DataFrame({"Model": list("aaabbb"), "question_id": [1, 1, 2] * 2, "correct": [1, 1, 0, 0, 0, 0]})
    assert means("correct", data=form(table)) == {"a": 0.5, "b": 0}
    assert means("correct", groups=[1, 1, 2] * 2, data=form(table)) == {"a": 0.5, "b": 0}
    with pytest.raises(ts.InputError, match='several values of column "task"'):
        ts.evaluate_items("correct", data=form(table.with_columns(task=pl.Series(list("xyxxyx")))))


def test_filters_in_a_frame_are_never_mixed():
    table = pl.DataFrame({"doc_id": [0, 1] * 2, "filter": ["strict"] * 2 + ["loose"] * 2, "acc": [0, 0, 1, 1]})
    with pytest.raises(ts.InputError, match="filters are never mixed"):
        ts.evaluate_items("acc", item="doc_id", data=table)
    assert means("acc", model="filter", data=table) == {"strict": 0, "loose": 1}


def write_helm(path, ids, score):
    names = {index: {"name": "exact_match", "split": "test" if index % 2 else "valid"} for index in ids}
    write(path, [{"instance_id": f"id{index}", "stats": [{"name": names[index], "mean": score}]} for index in ids])


def test_files_of_one_name_in_two_folders_are_two_models():
    write_helm("a/stats.json", range(4), 1)
    write_helm("b/stats.json", range(4, 8), 0)
    with pytest.raises(ts.InputError, match=r"stats \(a\).*stats \(b\)"):
        ts.evaluate_items("exact_match", data=["a/stats.json", "b/stats.json"])


def test_helms_splits_are_noted_and_can_be_sliced():
    write_helm("t.json", range(8), 1)
    assert 'The splits "valid", "test" are scored together' in notes(ts.evaluate_items("exact_match", data="t.json"))
    sliced = ts.evaluate_items("exact_match", by="split", data="t.json")
    assert sliced.slices["by"].unique().to_list() == ["split"] and "scored together" not in notes(sliced)


def test_lightevals_items_are_named_by_task_and_id():
    rows = [("x", 0, 1), ("x", 1, 1), ("x", 2, 1), ("y", 0, 0)]
    table = pl.DataFrame([{"doc": {"id": index, "task_name": task}, "acc": acc} for task, index, acc in rows])
    table.write_parquet("t.parquet")
    for data in ("t.parquet", table, table.to_pandas()):
        assert ts.evaluate_items("acc", item="doc.id", data=data)["mean"].value == 0.75


def test_ids_that_start_again_under_a_nested_column_are_refused():
    write("t.jsonl", *({"id": index, "meta": {"task": task}, "acc": 1} for task in "xy" for index in range(3)))
    with pytest.raises(ts.InputError, match=r'several values of column "meta\.task"'):
        ts.evaluate_items(data="t.jsonl")
