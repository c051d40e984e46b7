"""Judgments and runs in every form, and never one for the other."""

import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import truescore as ts

QRELS = {"7": {"102": 1, "103": 0}, "8": {"205": 2}}
RUN = {"7": {"101": 2.5, "102": 1.5, "103": 0.5}, "8": {"205": 2.5, "206": 1.5}}
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda frame, path: frame.write_csv(path, separator="\t"),
    "csv.gz": lambda frame, path: Path(path).write_bytes(gzip.compress(frame.write_csv().encode())),
    "parquet": pl.DataFrame.write_parquet,
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
}


def as_frame(mapping, names):
    rows = [(query, document, value) for query, values in mapping.items() for document, value in values.items()]
    return pl.DataFrame(rows, schema=names.split(), orient="row")


def mrr(qrels, run):
    return ts.evaluate_retrieval(qrels, run, "mrr")["mrr"].value


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize(
    "names", ["query-id corpus-id score", "qid docno rel", "q_id doc_id score", "Query_ID doc_id relevance"]
)
def test_a_table_is_read_from_a_file_as_from_a_frame(ending, names):
    qrels = as_frame(QRELS, names)
    run = as_frame(RUN, names.rpartition(" ")[0] + " score")
    WRITERS[ending](qrels, f"qrels.{ending}")
    WRITERS[ending](run, f"mine.{ending}")
    result = ts.evaluate_retrieval(f"qrels.{ending}", f"mine.{ending}", "mrr")
    assert result["mine", "mrr"].value == mrr(qrels, run) == 0.75


def test_mappings_are_read_from_json_and_may_hold_ranked_lists():
    lists = {query: list(scores) for query, scores in RUN.items()}
    for name, content in {"qrels": QRELS, "scores": RUN, "lists": lists}.items():
        Path(f"{name}.json").write_text(json.dumps(content, indent=2))
    assert mrr("qrels.json", "scores.json") == mrr("qrels.json", "lists.json") == mrr(QRELS, lists) == 0.75
    assert ts.evaluate_retrieval(QRELS, {"a": lists, "b": RUN}).models == ["a", "b"]
    with pytest.raises(ts.InputError, match="from the best down"):
        mrr(QRELS, {"7": {"101", "102"}})


def test_ranks_without_scores_put_the_lowest_first(command):
    Path("qrels.tsv").write_text("7\t0\t102\t1\n8\t0\t205\t1\n")
    Path("run.tsv").write_text("7\t101\t1\n7\t102\t2\n7\t103\t3\n8\t205\t1\n8\t206\t2\n")
    assert command("retrieval qrels.tsv run.tsv --metric mrr@10").value("mrr@10") == 0.75
    assert mrr(QRELS, as_frame({"7": {"101": 0, "102": 1}, "8": {"206": 1, "205": 0}}, "qid docno rank")) == 0.75


def test_a_tables_ids_stay_as_written_and_its_repeats_are_named():
    Path("run.csv").write_text("qid,docno,score\nq,7,0.9\nq,NA,0.8\nq,007,0.7\n")
    assert mrr({"q": {"007": 1}}, "run.csv") == 1 / 3
    Path("run.csv").write_text("qid,docno,score\nq,a,0.9\nq,a,0.8\n")
    with pytest.raises(ts.InputError, match="on line 3"):
        mrr({"q": {"a": 1}}, "run.csv")


def test_a_run_is_not_taken_for_judgments(cli):
    Path("a.run").write_text("".join(f"q Q0 d{rank} {rank} {10 - rank} a\n" for rank in range(1, 11)))
    cli("retrieval", "a.run", "a.run").refused("is a run")
    Path("b.run").write_text("7\t101\t1\n7\t102\t2\n")
    cli("retrieval", "b.run", "a.run").refused("malformed")
    counted_down = {"7": {str(document): document for document in range(10)}}
    ranked = as_frame(QRELS, "qid docno score").with_columns(rank=1)
    for run in (RUN, as_frame(RUN, "qid docno score"), counted_down, ranked):
        with pytest.raises(ts.InputError, match="looks like a run"):
            mrr(run, QRELS)
    assert mrr(as_frame(RUN, "qid docno relevance"), RUN) == 1


def test_judgments_are_not_taken_for_a_run():
    Path("trec").write_text("7 0 102 1\n8 0 205 1\n")
    Path("bare").write_text("7 102 1\n7 103 1\n8 205 1\n")
    refusals = {"malformed": "trec", "not evidently ranks": "bare"}
    refusals |= {"BEIR": as_frame(QRELS, "query-id corpus-id score"), "no column": as_frame(QRELS, "qid docno rel")}
    for words, judgments in refusals.items():
        with pytest.raises(ts.InputError, match=words):
            mrr(QRELS, judgments)


def test_a_frame_is_not_scored_against_its_own_scores(rng):
    rows = np.arange(300)
    frame = pl.DataFrame({"query_id": rows // 10, "doc_id": rows, "target": rng.integers(0, 3, 300)})
    for scores, words in ((20 * rng.random(300), "looks like a run"), (rng.integers(0, 5, 300), "against itself")):
        with pytest.raises(ts.InputError, match=words):
            mrr(frame.with_columns(score=scores), frame.with_columns(score=scores))


@pytest.mark.parametrize("document", ["New York", "Apollo 11"])
def test_a_space_in_a_document_id_is_refused(document):
    Path("a.run").write_text(f"q Q0 Paris 1 0.9 a\nq Q0 {document} 2 0.1 a\n")
    Path("qrels").write_text(f"q 0 Paris 1\nq 0 {document} 1\n")
    for qrels, run in (({"q": {"Paris": 1}}, "a.run"), ("qrels", {"q": ["Paris"]})):
        with pytest.raises(ts.InputError, match="Line 2"):
            mrr(qrels, run)


def test_whole_scores_keep_all_their_digits():
    run = {"q": {"x": 2**60 + 1, "y": 2**60}}
    frame = as_frame(run, "qid docno score")
    frame.write_csv("a.csv")
    Path("a.run").write_text(f"q Q0 x 1 {2**60 + 1} a\nq Q0 y 2 {2**60} a\n")
    for given in (run, frame, frame.to_pandas(), "a.csv", "a.run"):
        assert mrr({"q": {"x": 1}}, given) == 1


@pytest.mark.parametrize("writer", ["write_ndjson", "write_parquet", None])
@pytest.mark.parametrize("depth", [2, 3])
def test_a_row_of_lists_for_each_query_is_refused_as_that(writer, depth):
    run = pl.DataFrame(
        {"qid": [1, 2], "docno": [["a", "b"], list("abc")[:depth]], "score": [[2, 1], [3, 2, 1][:depth]]}
    )
    if writer:
        getattr(run, writer)("run")
    with pytest.raises(ts.InputError, match="one row for each query and document"):
        ts.evaluate_retrieval({1: {"a": 1}, 2: {"b": 1}}, "run" if writer else run)
