import gzip
import io
import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from pytest import approx
from samples import binary

from truescore.data.files import limits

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
