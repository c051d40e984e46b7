"""Folders of parts, Spark's layout, and `data=`."""

import json
from datetime import datetime
from pathlib import Path

import dask.dataframe
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import truescore as ts

RNG = np.random.default_rng(0)
P = RNG.random(240).round(3)
TABLE = pl.DataFrame(
    {"y": (RNG.random(240) < P) * 1, "p": P, "user": np.arange(240) // 3, "country": ["a b"] * 120 + ["c"] * 120}
)
AUC = roc_auc_score(TABLE["y"], P)
FLAGS = "--truth=y", "--score=p", "--json"


def written(ending="parquet"):
    for at, part in enumerate(TABLE.iter_slices(20)):
        folder = Path("out", "country=" + part["country"][0].replace(" ", "%20"))
        folder.mkdir(parents=True, exist_ok=True)
        getattr(part.drop("country"), f"write_{ending}")(last := folder / f"part-{at}.{ending}")
    getattr(TABLE.drop("country").clear(), f"write_{ending}")(folder / f"part-99.{ending}")
    Path("out/_SUCCESS").touch()
    (folder / ".part-0.crc").write_bytes(b"crc")
    return last


@pytest.mark.parametrize("source", ["polars", "pandas", "lazy", "dask", "parquet", "csv", "glob"])
def test_every_source_gives_what_the_columns_give(source):
    frames = {"polars": TABLE, "pandas": TABLE.to_pandas(), "lazy": TABLE.lazy(), "glob": "out/*/*.parquet"}
    frames["dask"] = dask.dataframe.from_pandas(frames["pandas"], npartitions=3)
    written("csv" if source == "csv" else "parquet")
    data = frames.get(source, "out")
    expected = ts.evaluate(TABLE["y"], y_score={"new": P}, groups=TABLE["user"], by=TABLE.select("country"))
    found = ts.evaluate("y", y_score={"new": "p"}, groups="user", by=["country"], data=data)
    assert found.frame().equals(expected.frame()) and found.slices.equals(expected.slices)
    assert (
        ts.choose_threshold("y", "p", maximize="f1", data=data).value
        == ts.choose_threshold(TABLE["y"], P, maximize="f1").value
    )
    assert ts.evaluate_items("p", item="user", data=data)["mean"].value == approx(P.mean())
    with pytest.raises(ts.InputError, match='"q"'):
        ts.evaluate("y", y_score="q", data=data)


@pytest.mark.parametrize("harm", ["cut", "empty", "other columns", "other type", "missing value"])
def test_a_bad_part_is_named(cli, harm):
    last = written()
    part = pl.read_parquet(last)
    changed = {
        "other columns": part.drop("user"),
        "other type": part.cast({"p": pl.String}),
        "missing value": part.with_columns(pl.col("p").shift()),
    }
    if harm in changed:
        changed[harm].write_parquet(last)
    else:
        last.write_bytes(last.read_bytes()[: 300 * (harm == "cut")])
    cli("evaluate", "out", *FLAGS).refused("part-11")


def test_parts_of_text_are_typed_together(cli):
    Path("out").mkdir()
    Path("out/1.csv").write_text("y,pred\n1,1\n2,2\n")
    Path("out/2.csv").write_text("pred,y\n2,3+\n3+,3+\n")
    assert cli("evaluate", "out", "--task=multiclass", "--json").value("accuracy") == 0.75


def test_a_part_is_not_overwritten_and_an_unfinished_folder_is_not_read(cli):
    cli("evaluate", "out", *FLAGS, "--html", written()).refused("overwrite")
    assert cli("evaluate", "out", *FLAGS).value("roc_auc") == approx(AUC)
    Path("out/_temporary").mkdir()
    cli("evaluate", "out", *FLAGS).refused("still being written")


def test_sparks_vectors_are_read_dense_or_sparse(cli):
    scores = np.where(P > 0.9, 1, P)
    dense = [{"type": 1, "size": None, "indices": None, "values": [1 - p, p]} for p in scores]
    vectors = [
        {"type": 0, "size": 2, "indices": [1], "values": [1.0]} if p == 1 else own
        for p, own in zip(scores, dense, strict=True)
    ]
    pq.write_table(pa.table({"label": TABLE["y"].to_numpy() * 1.0, "probability": vectors}), "t.parquet")
    expected = roc_auc_score(TABLE["y"], scores)
    assert cli("evaluate", "t.parquet", "--truth=label", "--score=probability", "--json").value("roc_auc") == approx(
        expected
    )
    assert ts.evaluate("label", y_score="probability", data="t.parquet")["roc_auc"].value == approx(expected)


@pytest.mark.parametrize("ending", ["", "\n", "\r\n\r\n", "\n,\n\n"])
def test_partitions_line_up_however_a_part_ends(ending):
    for name, cells in {"a": "1,1\n\n2,2", "b": "1,3\n2,4"}.items():
        Path(f"out/k={name}").mkdir(parents=True)
        Path(f"out/k={name}/0.csv").write_bytes(f"y,p\n{cells}{ending}".encode())
    found = ts.evaluate("y", "p", by="k", task="regression", metrics="mae", data="out")
    assert found.slices.select("slice", "rows", "value").rows() == [("b", 2, 2), ("a", 2, 0)]


@pytest.mark.parametrize("pattern", ["out/*/*.parquet", "out/**", "out/**/*.parquet"])
def test_a_glob_reads_what_the_folder_would(cli, pattern):
    written()
    Path("out/_old").mkdir()
    TABLE.write_parquet("out/_old/copy.parquet")
    assert cli("evaluate", pattern, *FLAGS).json["rows"] == 240
    Path("out/_delta_log").mkdir()
    cli("evaluate", pattern, *FLAGS).refused("Delta")


def test_a_partitions_missing_score_is_no_empty_row(cli):
    Path("out/k=a").mkdir(parents=True)
    pl.DataFrame({"score": [1.0, None, 0.0]}).write_parquet("out/k=a/0.parquet")
    cli("items", "out", "--by=k").refused("1 missing value")


def test_names_keep_the_notes_and_the_index_check():
    written()
    notes = ts.evaluate("y", y_score="p", data="out").to_dict()["notes"]
    assert "Read 12 files as one table, with the rows numbered consecutively." in notes
    shuffled = TABLE.to_pandas().assign(q=1 - P).sample(frac=1, random_state=0)
    with pytest.raises(ts.InputError, match="different order"):
        ts.evaluate(shuffled["y"].sort_index(), y_score=["q", "p"], labels=[0, 1], data=shuffled)


@pytest.mark.parametrize("path", ["out/k=a", "out/k=a/*.parquet"])
def test_one_partition_of_a_delta_table_is_refused(cli, path):
    Path("out/k=a").mkdir(parents=True)
    Path("out/_delta_log").mkdir()
    TABLE.write_parquet("out/k=a/0.parquet")
    cli("evaluate", path, *FLAGS).refused("Delta")


def test_a_files_baseline_of_scores_is_not_read_as_labels():
    Path("table.csv").write_text("y,p,prior\n" + "".join(f"{y},{p},0.30\n" for y, p in TABLE.select("y", "p").rows()))
    found = ts.evaluate("y", y_score="p", baseline="prior", task="binary", metrics="brier_score", data="table.csv")
    assert found.frame().filter(model="baseline")["value"][0] == pytest.approx(((TABLE["y"] - 0.3) ** 2).mean())


def test_a_stored_column_keeps_its_name_beside_sparks_vector(cli):
    vector = pl.struct(
        type=pl.lit(1, pl.Int8),
        size=pl.lit(None, pl.Int32),
        indices=pl.lit(None, pl.List(pl.Int32)),
        values=pl.concat_list(1 - pl.col("p"), "p"),
    )
    TABLE.select("y", probability=vector, probability_1="p", guess_0="p", guess_1="p").write_parquet("table.parquet")
    found = ts.evaluate("y", y_score="probability_1", data="table.parquet")
    assert found["roc_auc"].value == ts.metrics.roc_auc(TABLE["y"], TABLE["p"])
    with pytest.raises(ts.InputError, match="guess_0"):
        ts.evaluate("y", y_score="guess", data="table.parquet")


@pytest.mark.parametrize("stray", ["k=a/0.csv~", "k=a/0.csv.bak", "._k=a"])
def test_backups_and_dot_files_are_no_parts(cli, stray):
    Path("out/k=a").mkdir(parents=True)
    for name in ("k=a/0.csv", stray):
        TABLE.write_csv(f"out/{name}")
    assert cli("evaluate", "out", *FLAGS).json["rows"] == 240


@pytest.mark.parametrize("path", ["sink", "sink/*/*.parquet", "sink/k=a%20b"])
def test_only_the_files_that_a_streaming_sink_logged_are_parts(cli, path):
    for folder in ("k=a%20b", "_spark_metadata"):
        Path("sink", folder).mkdir(parents=True)
    for name in ("lost", "first", "second"):
        TABLE.write_parquet(f"sink/k=a%20b/{name}.parquet")
    for log, name in {"9.compact": "first", "10": "second"}.items():
        entry = {"path": f"hdfs://cluster/moved/k=a%2520b/{name}.parquet", "isDir": False, "action": "add"}
        Path("sink/_spark_metadata", log).write_text("v1\n" + json.dumps(entry))
    assert cli("evaluate", path, *FLAGS).json["rows"] == 480


def test_a_column_that_is_float32_in_only_some_parts_is_noted(said):
    Path("out").mkdir()
    TABLE.cast({"p": pl.Float32}).write_parquet("out/0.parquet")
    TABLE.write_parquet("out/1.parquet")
    assert '"p" is float32 in only some files' in said(ts.evaluate("y", y_score="p", data="out").to_dict())
    assert "float32" not in said(ts.evaluate("y", y_score="user", data="out").to_dict())


def test_int96_times_after_2262_keep_their_year(cli):
    ends = pa.array([datetime(9999, 12, 31), datetime(2024, 5, 1)] * 120, pa.timestamp("us"))
    table = TABLE.to_arrow().append_column("valid_to", ends)
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    slices = cli("evaluate", "t.parquet", *FLAGS, "--by=valid_to").json["slices"]
    assert {row["slice"][:4] for row in slices} == {"9999", "2024"}


@pytest.mark.parametrize(
    ("cell", "meant"),
    [('"15\\" laptop"', '15" laptop'), ('"say \\"no\\", twice"', 'say "no", twice'), ('"C:\\"', "C:\\")],
)
def test_a_backslash_escapes_a_quote_where_nothing_else_fits(cli, cell, meant):
    rows = (f"{y},{p},{cell if user % 2 else 'phone'}\n" for y, p, user, _ in TABLE.rows())
    Path("t.csv").write_text("y,p,product\n" + "".join(rows))
    slices = cli("evaluate", "t.csv", *FLAGS, "--by=product").json["slices"]
    assert {row["slice"] for row in slices} == {"phone", meant}


def test_dasks_stored_index_is_no_model(cli):
    rows = np.arange(40)
    pq.write_table(pa.table({"small": rows % 2, "large": rows % 3 // 2, "__null_dask_index__": rows}), "t.parquet")
    assert {row["model"] for row in cli("items", "t.parquet", "--json").json["metrics"]} == {"small", "large"}
