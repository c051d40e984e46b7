"""Nested columns, columns of lists, .npz archives, and rows inside a JSON document."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx
from scipy.special import softmax
from sklearn import metrics as sk

import truescore as ts
from truescore.io import limits
from truescore.io.source import ReadOptions
from truescore.io.table import FileTable

LABELS = np.arange(60) % 3
LOGITS = np.random.default_rng(0).normal(size=(60, 3))
LOG_LOSS = sk.log_loss(LABELS, softmax(LOGITS, axis=1))
WRITERS = ["write_parquet", "write_ipc", "write_ipc_stream", "write_ndjson", "write_json"]
ROWS = [{"y": index % 2, "p": index / 20} for index in range(20)]


def opened(path="t", *expected):
    return FileTable(path, ReadOptions(expected=expected))


def write_lines(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("writer", WRITERS)
def test_a_nested_column_is_named_by_its_path_or_a_unique_part_of_it(writer):
    row = {"f1": 0.25, "doc": {"id": "a"}, "metrics": {"f1": 0.5, "rouge": {"n": 2}}, "judge": {"n": 3}}
    getattr(pl.DataFrame([row, row | {"metrics": None}]), writer)("t")
    table = opened()
    assert table.names == ["f1", "doc.id", "metrics.f1", "metrics.rouge.n", "judge.n"]
    assert list(map(table.get, ["f1", "doc", "ID", "rouge", "n"])) == [
        "f1",
        "doc.id",
        "doc.id",
        "metrics.rouge.n",
        None,
    ]
    assert table.numbers("metrics.f1").to_list() == [0.5, None]
    assert table.find_all("metrics") == ["metrics.f1", "metrics.rouge.n"]
    with pytest.raises(ts.InputError, match=r'several columns .* "judge\.n"'):
        table.find("n")


def test_a_dot_in_a_plain_name_makes_no_path():
    pl.DataFrame({"prob.yes": [0.5], "y": [1]}).write_parquet("t")
    assert opened().get("yes") is None


def test_a_struct_of_one_metric_is_a_score(command):
    rows = [{"doc": {"id": str(index)}, "metric": {"acc": int(index < 9)}} for index in range(12)]
    pl.DataFrame(rows).write_parquet("t")
    assert command("items t --score metric").value("mean") == approx(0.75)


def test_a_nested_column_gets_no_role_by_its_name_alone(command):
    write_lines("t", [{"actual": row["y"], "pred": 1, "meta": {"score": row["p"], "target": "a"}} for row in ROWS])
    ran = command("evaluate t")
    assert ran.value("accuracy") == 0.5
    assert "roc_auc" not in {row["metric"] for row in ran.json["metrics"]}


def test_objects_keyed_by_words_are_not_split():
    write_lines("t", [{"y": 1, "counts": {f"word{index}": 1}} for index in range(500)])
    assert opened().names == ["y", "counts"]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_column_of_lists_is_a_matrix(command, writer):
    getattr(pl.DataFrame({"label": LABELS, "out": [{"logits": row} for row in LOGITS.tolist()]}), writer)("t")
    assert command("evaluate t --truth label --score out.logits --score-type logit").value("log_loss") == approx(
        LOG_LOSS
    )
    assert ts.evaluate("label", y_score="logits", score_type="logit", data="t")["log_loss"].value == approx(LOG_LOSS)


def test_matrices_are_a_multilabel_truth_and_its_scores(command, tags):
    truth, scores = tags
    np.savez("t.npz", tags=truth, chances=scores)
    expected = ts.evaluate(truth, y_score=scores).to_dict()["metrics"][0]["value"]
    assert ts.evaluate("tags", y_score="chances", data="t.npz").to_dict()["metrics"][0]["value"] == approx(expected)
    assert command("evaluate t.npz --truth-prefix tags_ --proba chances_").json["metrics"][0]["value"] == approx(
        expected
    )


def test_sparks_probabilities_as_an_array_column_need_no_flags(command, y, p):
    table = pl.DataFrame({"label": y * 1.0, "probability": np.c_[1 - p, p].tolist(), "prediction": (p >= 0.5) * 1.0})
    table.write_parquet("t")
    assert command("evaluate t").value("roc_auc") == approx(sk.roc_auc_score(y, p))


@pytest.mark.parametrize("writer", ["write_parquet", "write_ndjson"])
def test_unused_lists_are_one_name_and_may_differ_among_parts(writer):
    Path("out").mkdir()
    for width in (300, 400):
        getattr(pl.DataFrame([row | {"embedding": [0.5] * width} for row in ROWS]), writer)(f"out/{width}")
    assert opened("out/300").names == opened("out").names == ["y", "p", "embedding"]
    assert opened("out").vector_columns("embedding") == []


def test_a_missing_list_is_missing_and_lists_of_two_lengths_are_refused():
    pq.write_table(pa.table({"gaps": [None, [1, 2], [3, None]], "ragged": [[1, 2]] * 2 + [[1]]}), "t")
    table = opened()
    assert [table.raw(name).to_list() for name in table.vector_columns("gaps")] == [[None, 1, 3], [None, 2, None]]
    with pytest.raises(ts.InputError, match="lists of 2 and of 1 values"):
        table.load(table.vector_columns("ragged"))


def test_lists_are_passed_through_unchanged():
    table = pl.DataFrame({"x": [1, 2], "probability": [[0.5, 0.5], [0.25, 0.75]], "tags": [["a"], []]})
    table.write_parquet("t")
    assert opened().unchanged(as_text=False).equals(table)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_the_arrays_of_an_npz_file_are_columns(command, save):
    unused = {"classes": np.arange(3), "seed": 1, "images": np.zeros((60, 2, 2)), "notes": np.array([{}] * 60)}
    save("t.npz", label=LABELS[:, None].astype(">i4"), logits=LOGITS, site=np.array(["a", "b"] * 30), **unused)
    Path("t.gz").write_bytes(gzip.compress(Path("t.npz").read_bytes()))
    ran = command("evaluate t.npz --truth label --score logits --score-type logit --by site")
    assert ran.value("log_loss") == approx(LOG_LOSS)
    assert 'Left out the arrays whose length is not 60: "classes".' in ran.json["notes"]
    assert ts.evaluate("label", y_score="logits", score_type="logit", data="t.gz")["log_loss"].value == approx(LOG_LOSS)


def test_an_npz_file_is_never_unpickled_and_keeps_to_the_limits(cli, monkeypatch):
    np.savez("t.npz", y=LABELS, objects=LABELS.astype(object), short=LABELS[:5], logits=LOGITS)
    cli("evaluate", "t.npz", "--truth=y", "--pred=objects").refused("pickled")
    cli("evaluate", "t.npz", "--truth=y", "--pred=short").refused("differ in length")
    Path("cut.npz").write_bytes(Path("t.npz").read_bytes()[:-50])
    cli("evaluate", "cut.npz").refused("damaged")
    monkeypatch.setattr(limits, "MAX_CELLS", 150)
    cli("evaluate", "t.npz", "--truth=y", "--score=logits_0").refused("150 cells")


DOCUMENTS = {
    "a list": {"version": 3, "run": {"rows": ROWS, "prompts": [{"raw": "a"}]}},
    "keyed by id": {"date": "May", "rows": {f"q{index}": row for index, row in enumerate(ROWS)}},
    "lists keyed by id": {f"q{index}": [row | {"task": f"q{index}"}] for index, row in enumerate(ROWS)},
    "columns": {"model": "a"} | pl.DataFrame(ROWS).to_dict(as_series=False),
    "pandas' columns": json.loads(pd.DataFrame(ROWS).to_json()),
    "pandas' split": json.loads(pd.DataFrame(ROWS).to_json(orient="split")),
    "pandas' index": json.loads(pd.DataFrame(ROWS).to_json(orient="index")),
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", DOCUMENTS)
def test_rows_are_found_inside_a_document(shape, indent):
    Path("t").write_text(json.dumps(DOCUMENTS[shape], indent=indent))
    table = opened("t", "y", "p")
    assert pl.DataFrame([table.numbers("y"), table.numbers("p")]).to_dicts() == ROWS


def test_one_line_with_the_named_columns_is_a_row():
    write_lines("t", [{"y": 1, "messages": [{"role": "user"}, {"role": "assistant"}]}])
    assert opened("t", "y").raw("y").to_list() == [1]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"train": ROWS, "test": ROWS}, 'several tables: "train"'),
        ({"submitted_ids": ["a", "b"], "resolved_ids": ["a"]}, "holds no list of rows"),
        ({"status": "success", "run": {"model": "a"}}, "holds no list of rows"),
        ([0.5, 0.25], "not rows"),
    ],
)
def test_a_document_without_one_table_is_refused_for_what_it_is(cli, document, cause):
    Path("t").write_text(json.dumps(document, indent=2))
    cli("items", "t").refused(cause)


@pytest.mark.parametrize("as_columns", [False, True])
def test_a_path_chooses_between_tables_that_could_both_be_scored(cli, command, as_columns):
    train = pl.DataFrame({"y_true": [0, 1] * 10, "y_score": [0.1, 0.9] * 10, "y_pred": [0, 1] * 10})
    tables = {"train": train, "test": train.select("y_true", y_score=1 - pl.col("y_score"))}
    document = {name: rows.to_dict(as_series=False) if as_columns else rows.to_dicts() for name, rows in tables.items()}
    Path("t").write_text(json.dumps(document))
    cli("evaluate", "t").refused("several tables", "test.NAME")
    cli("evaluate", "t", "--truth=y_true", "--score=y_score").refused("several tables")
    cli("evaluate", "t", "--truth=test.y_true", "--score=train.y_score").refused("several tables")
    assert command("evaluate t --truth test.y_true").value("roc_auc") == 0
    assert command("evaluate t --truth y_true --score train.y_score").value("roc_auc") == 1
    assert command("evaluate t --truth y_true --pred y_pred").value("accuracy") == 1


def test_promptfoos_results_are_told_from_its_prompts(command):
    rows = [{"testIdx": index, "provider": {"id": "a"}, "success": index < 9} for index in range(12)]
    results = {"version": 3, "results": rows, "prompts": [{"raw": "a", "metrics": {"score": 9}}]}
    Path("t").write_text(json.dumps({"evalId": "e", "results": results, "config": {"tests": [{"vars": {}}]}}, indent=2))
    ran = command("items t --score success")
    assert ran.value("mean") == approx(0.75)
    assert 'Read the rows under "results.results".' in ran.json["notes"]


def test_promptfoos_providers_are_models(command):
    rows = [{"testIdx": item, "provider": {"id": name}, "success": name == "a"} for item in range(12) for name in "ab"]
    Path("t").write_text(json.dumps({"results": {"results": rows}}, indent=2))
    ran = command("items t --score success")
    assert (ran.value("mean", "a"), ran.value("mean", "b")) == (1, 0)


def test_helms_named_statistics_are_columns(command):
    def row(index, **name):
        stats = [{"name": {"name": "tokens"}, "mean": 90}, {"name": {"name": "exact_match"} | name, "mean": index % 2}]
        return {"instance_id": f"id{index}", "train_trial_index": 0, "stats": stats}

    rows = [row(index, split="test") for index in range(12)]
    Path("t").write_text(json.dumps(rows, indent=2))
    assert command("items t --score exact_match").value("mean") == approx(0.5)
    Path("t").write_text(json.dumps([*rows, row(0, perturbation={"name": "typos"})]))
    assert opened().names[2:] == ["stats.tokens", "stats.exact_match", "stats.split", "stats.exact_match@typos"]


def test_evalplus_results_are_scored(command):
    tasks = {
        f"Set/{index}": {"nfiles": 1, "base": [["success" if index < 9 else "failed", []]], "plus": [["success", []]]}
        for index in range(12)
    }
    Path("t").write_text(json.dumps({"date": "2026-01-05 10:00", "hash": "ab12", "eval": tasks}))
    ran = command("items t")
    assert (ran.value("mean", "base"), ran.value("mean", "plus")) == approx((0.75, 0.75))


@pytest.mark.parametrize("writer", ["write_csv", "write_ndjson", "write_json"])
def test_a_code_fence_is_no_row(writer):
    Path("t").write_text(f"```text\n{getattr(pl.DataFrame(ROWS), writer)().strip()}\n```\n")
    assert opened().numbers("p").to_list() == [row["p"] for row in ROWS]


def test_a_code_fence_within_a_cell_stays():
    answers = ["```\na\n```"] * 3
    pl.DataFrame({"y": [0, 1, 0], "answer": answers}).write_csv("t")
    assert opened().raw("answer").to_list() == answers
