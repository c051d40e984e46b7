import gzip
import io
import json
import shlex
import sys
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from pyarrow import feather
from pytest import approx
from samples import binary

from truescore.io import limits
from truescore.io.column_reader import TaskHints
from truescore.io.column_spec import ColumnSpec
from truescore.io.prediction_table import read_prediction_table
from truescore.io.source import ReadOptions
from truescore.io.table import FileTable

Y, P = binary(120)
TABLE = pl.DataFrame({"y": np.array(["no", "yes"])[Y], "score": P.round(6), "site": np.arange(120) // 4})
CSV = TABLE.write_csv()
FLAGS = ("--truth", "y", "--score", "score", "--group", "site", "--json")


def written(method):
    method(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(*sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        for name in sheets:
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "Results")
            for at, row in enumerate([TABLE.columns, *TABLE.rows()]):
                sheet.write_row(3 + at, 1, row)
    return buffer.getvalue()


VARIANTS = {
    "semicolons and decimal commas": TABLE.write_csv(separator=";", decimal_comma=True).encode(),
    "tabs in UTF-16": TABLE.write_csv(separator="\t").encode("utf-16"),
    "pipes": TABLE.write_csv(separator="|").encode(),
    "byte-order mark and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CSV.replace("\n", "\r").encode(),
    "title and empty rows": (
        "Results, May\nExported,2024,x\n\n" + CSV.replace("\nyes", "\n\n,,\nyes", 3) + "\n\n"
    ).encode(),
    "header in another case": CSV.replace("y,score,site", " Y , Score,SITE").encode(),
    "labels in another case": CSV.replace("\nyes", "\nYes ", 3).encode(),
    "a row of totals": (CSV + "Total,41.5,1740\n\n").encode(),
    "unnamed index": TABLE.with_row_index("").write_csv().encode(),
    "R's row names": TABLE.with_row_index("@").write_csv().replace("@,", "").encode(),
    "gzip": gzip.compress(CSV.encode()),
    "Parquet": written(TABLE.write_parquet),
    "Arrow": written(TABLE.write_ipc),
    "JSON Lines": written(TABLE.write_ndjson),
    "xlsx": workbook("Data"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_same_result(cli, variant):
    Path("clean.csv").write_text(CSV)
    Path("other[1]").write_bytes(VARIANTS[variant])
    assert cli("evaluate", "other[1]", *FLAGS).json["metrics"] == cli("evaluate", "clean.csv", *FLAGS).json["metrics"]


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    assert cli("evaluate", "-", *FLAGS).json["units"] == {"kind": "groups", "count": 30}


@pytest.mark.parametrize(
    ("encoding", "labels"), [("cp1252", ["bénin", "élevé"]), ("cp949", ["불량", "정상"]), ("utf-8", ["불량", "정상"])]
)
def test_legacy_encodings(cli, encoding, labels):
    Path("p.csv").write_bytes(CSV.replace("no,", f"{labels[0]},").replace("yes,", f"{labels[1]},").encode(encoding))
    assert cli("evaluate", "p.csv", *FLAGS, "--positive", labels[1]).json["classes"] == labels


def test_sheets(cli):
    Path("p.xlsx").write_bytes(workbook("Old", "New"))
    cli("evaluate", "p.xlsx", *FLAGS).refused("--sheet", '"Old", "New"')
    assert cli("evaluate", "p.xlsx", *FLAGS, "--sheet", "new").json["rows"] == 120


def test_labels_merge_and_ids_do_not(cli):
    Path("p.csv").write_text("y,pred,id\n1,1.0,007\n0,0.0,7\n1,0,07\n")
    ran = cli("evaluate", "p.csv", "--truth", "y", "--pred", "pred", "--group", "id", "--json")
    assert (ran.json["classes"], ran.json["units"]["count"], ran.value("accuracy")) == ([0, 1], 3, approx(2 / 3))
    Path("p.csv").write_bytes(VARIANTS["labels in another case"])
    assert '"yes" and "Yes "' in cli("evaluate", "p.csv", *FLAGS[:-1]).out


def test_na_is_a_class_only_when_asked(cli):
    Path("p.csv").write_text("y_true,y_pred\nEU,EU\nNA,NA\nAS,NA\nNA,EU\nEU,EU\n")
    assert cli("evaluate", "p.csv", "--keep-na", "--json").value("f1_macro") == approx(0.43333333333333335)
    assert cli("evaluate", "p.csv", "--drop-missing", "--json").json["rows"] == 2


def test_written_numbers(cli):
    Path("p.csv").write_text('y_true,y_pred\n"$1,200.50","1,100"\n(5.5),−4.5\n')
    assert cli("evaluate", "p.csv", "--json").value("mae") == approx((100.5 + 1) / 2)
    Path("p.csv").write_text("y_true;y_pred\n59.222;58.000,5\n1.500;1.499,25\n7;7\n")
    assert cli("evaluate", "p.csv", "--json", "--decimal", ",").value("mae") == approx((1221.5 + 0.75) / 3)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("y_true,y_pred\n" + "1.5,2.5\n" * 300 + "\n2.5,oops\n", ('"y_pred"', '"oops"', "line 303")),
        ("y_true,y_pred\n" + "1,0\n0,0\n" * 20 + "unknown,1\n", ('"unknown"', "line 42")),
        ('y_true,y_score,note\n1,0.5,"two\nlines"\n0,,x\n', ("1 missing value", "line 4", "--drop-missing")),
        ("y_true,y_score\n1,0.5\n0,inf\n", ("infinite", "line 3")),
        ("y_true,y_score\n1,0.5\n0,0,25\n1,0.7\n", ("Line 3", "more fields")),
        ("y_true;y_pred\n1,234;2,345\n3,456;4,567\n", ("ambiguous", "--decimal")),
        ("y_true,y_score,Y_Score\n", ("no rows",)),
        ("", ("empty",)),
        ("a,b\n1,0.5\n0,0.25\n", ('"a", "b"', "truescore evaluate p.csv --truth a --score b")),
        ("PAR1 not really", ("damaged",)),
        ("y_true,p_a,p_b,p_c\na,0.5,0.3,0.2\nb,0.1,0.1,0.1\nc,0.2,0.2,0.6\n", ("sum to 1", "line 3")),
    ],
)
def test_bad_files_name_the_cause(cli, content, words):
    Path("p.csv").write_text(content)
    cli("evaluate", "p.csv").refused(*words)


@pytest.mark.parametrize(
    "table",
    [
        TABLE.rename({"y": "churned"}).with_columns(pl.col("churned").replace("no", "stay")),
        pl.DataFrame({"id": range(120), "sold": P * 9, "guess": P * 8}),
    ],
)
def test_the_suggested_command_works(cli, table):
    table.write_csv("p.csv")
    assert cli(*shlex.split(cli("evaluate", "p.csv").err.partition("example: truescore")[2])).status == 0


def test_missing_file_and_column(cli):
    cli("evaluate", "absent.csv").refused("absent.csv", "No such file")
    Path("p.csv").write_text(CSV)
    cli("evaluate", "p.csv", "--truth", "y", "--score", "scor").refused('Did you mean "score"')


def test_text_past_the_limit_is_refused_also_when_compressed(cli, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 1500)
    for content in (CSV.encode(), VARIANTS["gzip"]):
        Path("p").write_bytes(content)
        cli("evaluate", "p", *FLAGS).refused("Parquet")


def rows_with(column, name="note", first=False):
    """The clean file with one more column, whose cells are written with no quoting."""
    lines = zip(CSV.splitlines(), [name, *(column.get(at, "x") for at in range(120))], strict=True)
    return "".join(",".join(line[::-1] if first else line) + "\n" for line in lines)


def json_rows(**extra):
    return [json.dumps(row | extra) for row in TABLE.to_dicts()]


def arrow(write, **columns):
    write(pa.table(TABLE.to_dict(as_series=False) | columns), buffer := io.BytesIO())
    return buffer.getvalue()


ODD = {
    "two inch marks": rows_with({3: '5" disk', 60: '6" disk'}),
    "a quoted word in a cell": rows_with({3: '"so" good', 9: 'say "hi"'}, first=True),
    "cells of two lines": rows_with({3: '"two\nlines, or, three, or, more"', 9: '"a ""b""\nc"'}),
    "other separators in cells": rows_with(dict.fromkeys(range(120), "a|b|c|d;e")),
    "doubled carriage returns": CSV.replace("\n", "\r\r\n"),
    "total and mean": rows_with({}, "id", first=True).replace("x,", "r1,") + "Total,,41,1740\nMean,,0.3,14\n",
    "ids with and without .0": CSV.replace(",7\n", ",7.0\n", 2),
    "an unknown encoding in an unused column": rows_with({3: "niño"}).encode("cp1252"),
    "JSON under comments": "\n".join(["// run 3", "", *json_rows(loss=float("inf"), big=10**50)]),
    "JSON with half an emoji": "\n".join(json_rows(text="so \ud83d")),
    "JSON by column": json.dumps(TABLE.to_dict(as_series=False)),
    "a JSON list": "[\n" + ",\n".join(json_rows(loss=float("nan"))) + "]",
    "Feather with a time zone": arrow(feather.write_feather, t=pa.array(range(120), pa.timestamp("s", "-03:30"))),
    "Parquet with lists": arrow(pq.write_table, embedding=[[0.5, 1]] * 120),
    "Parquet with text as bytes": arrow(pq.write_table, y=[label.encode() for label in TABLE["y"]]),
    "Parquet with deltas": arrow(
        partial(pq.write_table, use_dictionary=False, column_encoding={"y": "DELTA_BYTE_ARRAY"})
    ),
    "Parquet with long ids": arrow(pq.write_table, site=[Decimal(10**45 + site) for site in TABLE["site"]]),
    "Parquet with decimal scores": arrow(pq.write_table, score=[Decimal(str(score)) for score in TABLE["score"]]),
}


@pytest.mark.parametrize("kind", ODD)
def test_an_odd_file_gives_the_same_result(cli, kind):
    Path("clean.csv").write_text(CSV)
    Path("odd").write_bytes(ODD[kind] if isinstance(ODD[kind], bytes) else ODD[kind].encode())
    assert cli("evaluate", "odd", *FLAGS).json["metrics"] == cli("evaluate", "clean.csv", *FLAGS).json["metrics"]


UNREADABLE = {
    "a quote left open": (rows_with({3: '"so good'}), "quote on line 5"),
    "stray quotes on adjacent rows": (rows_with({3: '"so', 4: 'good"'}, first=True), "quote on line 5"),
    "rounded ids": (CSV.replace(",7\n", ",1.23457E+18\n"), "rounded"),
    "ids past a float's digits": (arrow(pq.write_table, site=[1e18 + site for site in TABLE["site"]]), "rounded"),
    "an unknown encoding": (CSV.replace("no,", "niño,").encode("cp1252"), "--encoding"),
    "JSON cut short": ("\n".join(json_rows())[:-5], "Line 120"),
    "JSON under a title": ("\n".join(["Results, May", *json_rows()]), "JSON"),
    "spaces between columns": (CSV.replace(",", " "), "separated by"),
    "no header": (CSV.partition("\n")[2], "header"),
    "Arrow cut short": (VARIANTS["Arrow"][:-20], "damaged"),
    "xlsx cut short": (VARIANTS["xlsx"][:-200], "damaged"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_a_file_that_cannot_be_read_safely_names_the_cause(cli, kind):
    content, cause = UNREADABLE[kind]
    Path("odd").write_bytes(content if isinstance(content, bytes) else content.encode())
    cli("evaluate", "odd", *FLAGS).refused(cause)


@pytest.mark.parametrize(
    ("truth", "predicted", "flags", "classes", "accuracy"),
    [
        ("008 8 250", "8 008 250", "", ["008", "250", "8"], 1 / 3),
        ("01 02 10", "1 2.0 10", "", ["01", "02", "10"], 1),
        ("1E5 10E4 2E3", "10E4 1E5 2E3", "", ["10E4", "1E5", "2E3"], 1 / 3),
        ("3.1 3.10 3.9", "3.1 3.1 3.9", "--task multiclass", ["3.1", "3.10", "3.9"], 2 / 3),
        (f"{2**60} {2**60 + 1} 5", f"{2**60} {2**60} 5", "", [5, 2**60, 2**60 + 1], 2 / 3),
        ("1.000e+00 2.000e+00 +3", "1 2 2", "--task multiclass", [1, 2, 3], 2 / 3),
        ("1 2 3", "1.0 2.0 2.0", "--task multiclass --exact-labels", [1, 2, 3], 2 / 3),
    ],
)
def test_codes_keep_their_spelling(cli, truth, predicted, flags, classes, accuracy):
    pl.DataFrame({"y_true": truth.split() * 5, "y_pred": predicted.split() * 5}).write_csv("p.csv")
    ran = cli("evaluate", "p.csv", "--json", *flags.split())
    assert (ran.json["classes"], ran.value("accuracy")) == (classes, approx(accuracy))


def test_a_code_far_down_keeps_its_spelling():
    Path("p.csv").write_text("y_true,y_pred,v\n" + "7,7,1.5\n1,1,1.25\n" * 150 + "007,7,1.50\n")
    read = read_prediction_table(FileTable("p.csv", ReadOptions()), ColumnSpec(by=[("v", None)]), TaskHints()).arguments
    assert (read["y_true"][-1], read["by"]["v"][-1]) == ("007", "1.50")


@pytest.mark.parametrize(
    ("last", "rows"), [("sum,a,b", 41), ("x,total,total", 41), ("Total,,", 40)], ids=["a token", "a class", "a total"]
)
def test_a_word_alone_does_not_make_a_row_a_total(cli, last, rows):
    Path("p.csv").write_text("token,y_true,y_pred\n" + "the,a,a\nof,b,a\n" * 20 + last)
    assert cli("evaluate", "p.csv", "--json").json["rows"] == rows


def test_a_wide_tables_last_row_is_no_average_by_chance(rng):
    pl.DataFrame(rng.normal(size=(20, 2000)).round(2)).write_csv("p.csv")
    table = FileTable("p.csv", ReadOptions())
    table.load(table.names)
    assert len(table.raw("column_0")) == 20


def test_thousands_points_beside_whole_numbers_are_asked_about_with_any_separator(cli):
    Path("p.tsv").write_text("y_true\ty_pred\n1.200\t990\n500\t510\n")
    cli("evaluate", "p.tsv").refused("ambiguous", "--decimal")


def test_text_that_is_stored_once_counts_for_every_cell(cli, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 100_000)
    long = TABLE.with_columns(pl.col("y") + "x" * 2000)
    categories = long.cast({"y": pl.Categorical})
    for write in (long.write_excel, long.write_parquet, categories.write_ipc, categories.write_ipc_stream):
        Path("p").write_bytes(written(write))
        cli("evaluate", "p", *FLAGS).refused("GB of text")


@pytest.mark.parametrize(
    ("limit", "most", "content", "cause"),
    [
        ("MAX_LINE_BYTES", 300_000, gzip.compress(b"," * 10**6), "a line of over"),
        ("MAX_ROWS", 100, CSV.replace("\n", "\r").encode(), "rows"),
        (
            "MAX_COLUMNS",
            100,
            "\n".join(json.dumps({f"k{at}": 1}) for at in range(200)).encode(),
            "columns, which is the limit",
        ),
    ],
    ids=["line", "rows", "JSON keys"],
)
def test_other_limits(cli, monkeypatch, limit, most, content, cause):
    monkeypatch.setattr(limits, limit, most)
    Path("p").write_bytes(content)
    cli("evaluate", "p", *FLAGS).refused(cause)


def test_each_month_is_a_slice(cli):
    months = [f"{2022 + index // 12}-{index % 12 + 1:02}" for index in range(30)]
    TABLE.with_columns(month=pl.Series(months * 4)).write_csv("t.csv")
    slices = cli("evaluate", "t.csv", "--truth=y", "--score=score", "--by=month", "--json").json["slices"]
    assert {row["slice"] for row in slices} == set(months)
