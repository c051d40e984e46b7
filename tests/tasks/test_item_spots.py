"""Weak spots among a benchmark's items."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import truescore as ts

LAW = 'subject is "law"'


@pytest.fixture
def questions(rng):
    """400 questions. Both models fail most of those on law."""
    subjects = rng.choice(["law", "art", "math", "film", "food"], 400)
    texts = [f"Is it true in case {index} that " + "this is so " * rng.integers(2, 30) for index in range(400)]
    scores = {model: (rng.random(400) < np.where(subjects == "law", 0.1, 0.85)) * 1 for model in "ab"}
    return pl.DataFrame({"id": rng.permutation(400), "subject": subjects, "question": texts, **scores})


@pytest.fixture
def long(questions):
    table = questions.unpivot(["a", "b"], index=["id", "subject", "question"], variable_name="model", value_name="ok")
    return table.with_columns(tokens=pl.int_range(800) % 7).sample(fraction=1, shuffle=True, seed=0)


def exploration(result):
    return result.to_dict()["exploration"]


def rows_on_law(table):
    return (table["subject"] == "law").arg_true().to_list()


def test_a_long_table_gives_the_same_spots_from_a_frame_a_file_and_the_command(long, command):
    long.write_csv("t.csv")
    expected = command("items t.csv --score ok --explore").json["exploration"]
    assert expected["spots"][0]["rule"] == LAW
    assert expected["left_out"] == {"tokens": "differs between the models or samples of an item"}
    assert len(expected["columns"]) == 2 and "question" in expected["columns"][1]
    for data in (long, long.to_pandas(), long.lazy(), "t.csv"):
        result = ts.evaluate_items("ok", data=data, explore=True)
        assert exploration(result) == expected
        assert list(result.weak_spot_rows(0)) == rows_on_law(long)


def test_positions_count_the_rows_that_were_left_out(questions):
    table = questions.with_columns(a=pl.when(pl.int_range(400) >= 30).then("a"))
    table.write_csv("t.csv")
    for data in (table, "t.csv"):
        for explore in ("subject", table.select("subject")):
            result = ts.evaluate_items(["a", "b"], data=data, shared_items=True, explore=explore)
            assert list(result.weak_spot_rows(0)) == [row for row in rows_on_law(table) if row >= 30]


def test_arrays_need_no_table(questions):
    result = ts.evaluate_items(questions["a"].to_numpy(), explore={"subject": questions["subject"]})
    assert list(result.weak_spot_rows(0)) == rows_on_law(questions)
    with pytest.raises(ts.InputError, match="data"):
        ts.evaluate_items(questions["a"], explore=True)


def test_other_scores_and_answers_are_left_out_unless_named(questions):
    table = questions.with_columns(human="a", judge_score="a", response_length=1 - pl.col("a"))
    left_out = exploration(ts.evaluate_items("a", data=table, explore=True))["left_out"]
    assert list(left_out) == ["b", "human", "judge_score", "response_length"]
    assert exploration(ts.evaluate_items("a", data=table, explore="b"))["columns"] == ["b"]


def test_what_cannot_be_explored_is_refused(long):
    for options, message in [
        ({"explore": "tokens"}, "differs between the models or samples"),
        ({"explore": "subjct"}, '"subject"'),
        ({"explore": {"short": [1, 2]}}, "same length"),
        ({"explore": True, "metrics": "mean_rank"}, "mean_rank"),
        ({"explore": True, "human": "tokens"}, "judge's scores"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.evaluate_items("ok", data=long, **options)


def test_logs_are_searched_by_their_fields_and_the_questions_length(questions):
    rows = questions.with_columns(a=pl.col("question").str.len_chars() < 280).to_dicts()
    samples = [
        {
            "id": row["id"],
            "input": row["question"],
            "metadata": {"subject": row["subject"], "tags": []},
            "scores": {"match": {"value": "IC"[row["a"]]}},
        }
        for row in rows
    ]
    log = {"version": 2, "status": "success", "eval": {"model": "m", "task": "quiz"}, "samples": samples}
    Path("log.json").write_text(json.dumps(log))
    lines = [
        {"doc_id": row["id"], "doc": {"subject": row["subject"]}, "arguments": [[row["question"]]], "acc": row["a"] * 1}
        for row in rows
    ]
    Path("samples_quiz.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for path in ("log.json", "samples_quiz.jsonl"):
        result = ts.evaluate_items(data=path, explore=True)
        assert "question" in result.weak_spots["rule"][0]
        assert "subject" in exploration(result)["columns"]
        assert exploration(ts.evaluate_items(data=path, explore="subject"))["columns"] == ["subject"]
        with pytest.raises(ts.InputError, match="topic"):
            ts.evaluate_items(data=path, explore="topic")


def test_a_wide_file_leaves_out_what_its_frame_leaves_out(questions):
    table = questions.with_columns(c="a", answer_length=1 - pl.col("b"))
    table.write_csv("t.csv")
    from_frame, from_file = (ts.evaluate_items(["a", "b"], data=data, explore=True) for data in (table, "t.csv"))
    assert list(exploration(from_file)["left_out"]) == ["c", "answer_length"]
    assert exploration(from_file) == exploration(from_frame)


def test_scores_in_another_order_than_the_frame_are_refused(questions):
    table = questions.to_pandas()
    with pytest.raises(ts.InputError, match="different order"):
        ts.evaluate_items({"m": table.a[::-1]}, data=table, explore="subject")


def test_several_files_number_their_items(questions):
    for model in "ab":
        questions.select("id", "subject", score=model).write_csv(f"{model}.csv")
    result = ts.evaluate_items(data=["a.csv", "b.csv"], explore=True)
    assert list(result.weak_spot_rows(0)) == rows_on_law(questions.sort("id"))
    with pytest.raises(ts.InputError, match="no order of rows"):
        ts.evaluate_items(data=["a.csv", "b.csv"], explore=questions.select("subject"))
