"""File formats, guessed columns, other tools' layouts, and limits."""

import gzip
import json
import shlex
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from pytest import approx
from sklearn.metrics import roc_auc_score, root_mean_squared_error

TOOL_FILES = """tm_repeated tm_grid tm_reg tm_last_fit tm_apparent tm_weights mlr3_iteration caret_boot caret_loocv
pycaret_str pycaret_multi_raw pycaret_12_enc""".split()  # noqa: SIM905

SCORE, NUMBERS = "--truth y --score p", "--truth y --pred p --task regression"


def write(name, header, *columns, sep=",", encoding="utf-8"):
    """Writes cells as they are, with no quoting."""
    rows = [sep.join(map(str, row)) for row in zip(*columns, strict=True)]
    Path(name).write_text("\n".join([header, *rows, ""]).lstrip(), encoding)


@pytest.fixture
def tools(shared):
    return shared / "data" / "tools"


@pytest.mark.parametrize("name", [f"{name}.csv" for name in TOOL_FILES])
def test_a_tools_file_gives_the_tools_figures(command, tools, name):
    """Training rows are left out and case weights are used. A file that mixes two codings may be refused."""
    reference = json.loads((tools / "reference.json").read_text())[name]
    ran = command(f"evaluate {reference.get('flags', '')}", tools / name)
    if not (reference.get("ambiguous") and ran.refused):
        for metric, figures in reference["figures"].items():
            assert [ran.value(metric, m["name"]) for m in ran.json["models"]] == approx(figures, abs=1e-4), metric


def test_one_test_split_is_no_cross_validation(command, tools):
    """tidymodels' last_fit() has one value in `id`, and gives what it gives without that column."""
    pd.read_csv(tools / "tm_last_fit.csv").drop(columns="id").to_csv("t.csv", index=False)
    given, plain = (command("evaluate --metric accuracy", path).json for path in (tools / "tm_last_fit.csv", "t.csv"))
    assert given["comparisons"][0]["verdict"] == plain["comparisons"][0]["verdict"] == "better"


def test_a_named_column_is_read_from_a_caret_file(command, tools):
    """The other output columns are no tuning parameters."""
    table = pd.read_csv(tools / "caret_boot.csv")
    folds = table.groupby(["k", "Resample"]).apply(lambda part: roc_auc_score(part["obs"] == "gone", part["gone"]))
    ran = command("evaluate --truth obs --score gone", tools / "caret_boot.csv")
    assert [ran.value("roc_auc", m["name"]) for m in ran.json["models"]] == approx(list(folds.groupby("k").mean()))


def test_a_model_is_not_scored_against_its_own_labels(command, y, p):
    """`label` is the prediction here."""
    write("t.csv", "label,probability,groundtruth", (p >= 0.5) * 1, p, y)
    ran = command("evaluate t.csv")
    assert ran.refused or ran.value("roc_auc") == approx(roc_auc_score(y, p))


@pytest.mark.parametrize("kind", ["class columns", "feature first", "weka", "workflow set"])
def test_a_suggested_command_gives_the_right_value(command, tools, three, y, p, kind):
    """Where columns are not evident, no suggestion is better than a wrong one."""
    (truth, P), label = three, (p >= 0.5) * 1
    table, metric, right = {
        "class columns": (
            {"grade": truth, "pred_class": P.argmax(axis=1)} | {f"prob_{k}": P[:, k] for k in range(3)},
            *("accuracy", np.mean(truth == P.argmax(axis=1))),
        ),
        "feature first": ({"LSTAT": P[:, 0], "MEDV Actual": p, "MEDV Predicted": p + y}, "mae", y.mean()),
        "weka": (
            {"inst#": range(300), "actual": np.where(y, "2:b", "1:a"), "predicted": np.where(label, "2:b", "1:a")}
            | {"error": np.where(y == label, "", "+"), "prediction": np.maximum(p, 1 - p)},
            *("accuracy", np.mean(y == label)),
        ),
        "workflow set": (pd.read_csv(tools / "tm_set.csv"), "accuracy", 0.7792),
    }[kind]
    pd.DataFrame(table).to_csv("t.csv", index=False)
    ran = command("evaluate t.csv")
    if ran.refused and "truescore evaluate t.csv" in ran.err:
        ran = command("evaluate t.csv", *shlex.split(ran.err.split("truescore evaluate t.csv")[-1].splitlines()[0]))
    assert ran.refused or ran.value(metric) == approx(right, abs=0.02)


def test_a_missing_header_is_named(command, y, p):
    """The first row's numbers are no column names."""
    write("t.csv", "", y * 1.0, p)
    ran = command("evaluate t.csv")
    assert ran.refused and "header" in ran.err.lower(), ran.err


def test_bracketed_numbers_are_read_or_shown(command, p):
    """pandas writes an (n, 1) prediction as [12.3]."""
    write("t.csv", "y,p", p, [f"[{v}]" for v in p**2])
    ran = command("evaluate t.csv --truth y --pred p")
    shown = ran.refused and ("[" in ran.err or "bracket" in ran.err)
    assert shown or ran.value("mae") == approx(np.mean(p - p**2))


@pytest.mark.parametrize("codes", ["250.1 250.10 401.9", "008 8 250", "1E5 10E4 2E3", f"{2**64} {2**64 + 1} 5"])
def test_exact_labels_that_look_like_numbers_stay_apart(command, codes):
    """The model confuses two of three classes."""
    a, b, c = codes.split()
    write("t.csv", "y_true,y_pred", [a, b, c] * 10, [b, a, c] * 10)
    assert command("evaluate t.csv --task multiclass --exact-labels").value("accuracy") == approx(1 / 3)


def test_versions_3_1_and_3_10_are_two_slices(command, y, p):
    """A slice keeps its spelling."""
    write("t.csv", "y,p,v", y, p, ["3.1", "3.10", "3.9"] * 100)
    assert {row["slice"] for row in command(f"evaluate t.csv {SCORE} --by v").json["slices"]} == {"3.1", "3.10", "3.9"}


@pytest.mark.parametrize("forms", [("{}", "{}.0"), ("P{}", "p{}")], ids=str)
def test_ids_in_two_spellings_are_merged_or_pointed_out(command, said, y, p, forms):
    """100 patients are not silently taken for 200."""
    write("t.csv", "y,p,a,b", y, p, [forms[k >= 200].format(k % 100) for k in range(300)], np.arange(300) % 200)
    ran, distinct = (command(f"evaluate t.csv {SCORE} --group {column}") for column in "ab")
    assert ran.refused or ran.json["units"]["count"] == 100 or len(said(ran.json)) > len(said(distinct.json)) + 20


def test_thousands_points_are_not_read_as_decimals(command):
    """In a semicolon file, 1.200 beside 990 is twelve hundred, or is ambiguous."""
    write("t.csv", "y;p", [500, 700] * 100 + ["1.200", 980] * 10, [510, 690] * 100 + [990, "1.010"] * 10, sep=";")
    ran = command(f"evaluate t.csv {NUMBERS}")
    assert ran.refused or ran.value("mae") == approx((200 * 10 + 10 * 210 + 10 * 30) / 220)


def test_a_class_called_total_is_kept(command):
    """The last row is data, though its class is absent from the first 300."""
    write("t.csv", "y_true,y_pred", *[["date"] * 150 + ["tax"] * 150 + ["total"] * 50] * 2)
    assert command("evaluate t.csv").json["rows"] == 350


@pytest.mark.parametrize(("word", "summary"), [("Average", np.mean), ("", np.sum)])
def test_a_last_row_that_sums_up_is_not_silently_scored(command, said, p, word, summary):
    """It is skipped, refused or pointed out."""
    write("t.csv", "id,y,p", [*range(300), word], [*p, summary(p)], [*p**2, summary(p**2)])
    ran = command(f"evaluate t.csv {NUMBERS}")
    assert ran.refused or "last" in said(ran.json) or ran.value("rmse") == approx(root_mean_squared_error(p, p**2))


@pytest.mark.parametrize("sep", [",", "\t"])
def test_stray_quotes_do_not_silently_swallow_rows(command, said, y, p, sep):
    """One cell starts with a quote, and one 83 rows on ends with one."""
    notes = [{7: '"so good', 90: 'it was"'}.get(k, "x") for k in range(300)]
    write("t.csv", sep.join(["note", "y", "p"]), notes, y, p, sep=sep)
    ran = command(f"evaluate t.csv {SCORE}")
    assert ran.refused or ran.json["rows"] == 300 or "quot" in said(ran.json)


def test_an_inch_mark_in_an_unused_column_is_harmless(command, y, p):
    """pandas reads it."""
    write("t.csv", "y,p,item", y, p, ['5" disk' if k == 7 else "x" for k in range(300)])
    assert command(f"evaluate t.csv {SCORE}").value("roc_auc") == approx(roc_auc_score(y, p))


def test_a_western_label_is_not_read_as_korean(command, y, p):
    """The file is in Windows-1252."""
    write("t.csv", "y,p", np.where(y, "Größe", "ok"), p.round(5), encoding="cp1252")
    ran = command(f"evaluate t.csv {SCORE} --positive ok")
    assert ran.refused or "Größe" in ran.json["classes"]


COLUMNS = {
    "offset, unused": ("t", pa.array(pd.date_range("2024-01-01", periods=300, tz="+05:30")), ""),
    "offset": ("t", pa.array(pd.date_range("2024-01-01", periods=300, tz="+05:30")), "--time t"),
    "periods": ("t", pa.array(pd.Series(pd.period_range("2000-01", periods=300, freq="M"))), "--time t"),
    "binary ids": ("g", pa.array([bytes([150 + k // 3]) * 16 for k in range(300)]), "--group g"),
    "uuids": ("g", pa.array([bytes([150 + k // 3]) * 16 for k in range(300)], pa.uuid()), "--group g"),
    "decimal ids": ("g", pa.array([Decimal(10**18 + k // 3) for k in range(300)], pa.decimal128(38)), "--group g"),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_parquet_column_types_are_read(command, y, p, kind):
    """The ids make 100 groups."""
    name, column, flag = COLUMNS[kind]
    pq.write_table(pa.table({"y": y, "p": p, name: column}), "t.parquet")
    ran = command(f"evaluate t.parquet {SCORE} {flag}")
    assert ran.value("roc_auc") == approx(roc_auc_score(y, p))
    assert name != "g" or ran.json["units"]["count"] == 100


@pytest.mark.parametrize("kind", ["binary feature", "decimal256 score"])
def test_a_sound_parquet_file_is_read_or_refused_for_its_type(command, y, p, kind):
    """It is not called damaged."""
    wide = pa.array([Decimal(f"{v:.9f}") for v in p], pa.decimal256(50, 9))
    extra, line = ({"g": COLUMNS["binary ids"][1]}, "cv --target y --model linear --jobs 1")
    if kind == "decimal256 score":
        extra, line = {"p": wide}, f"evaluate {SCORE}"
    pq.write_table(pa.table({"y": y, "p": p} | extra), "t.parquet")
    ran = command(line, "t.parquet")
    assert (ran.refused and "damaged" not in ran.err) or ran.value("roc_auc") == approx(roc_auc_score(y, p), abs=0.05)


@pytest.mark.parametrize(
    ("extra", "flag"),
    [(lambda k: np.nan, ""), (lambda k: [1] if k % 2 else {"a": 1}, ""), (lambda k: 2**64 + k // 3, "--group g")],
    ids=["unused NaN", "unused mixed types", "long ids"],
)
def test_json_lines_from_python_are_read(command, y, p, extra, flag):
    """Whatever json.dumps writes."""
    write("t.jsonl", "", [json.dumps({"y": int(y[k]), "p": p[k], "g": extra(k)}) for k in range(300)])
    ran = command(f"evaluate t.jsonl {SCORE} {flag}")
    assert ran.value("roc_auc") == approx(roc_auc_score(y, p))
    assert not flag or ran.json["units"]["count"] == 100


def test_json_lines_under_a_comment_are_not_taken_for_csv(command, y, p):
    """They are read, or the refusal speaks of JSON."""
    write("t.txt", "# predictions", [json.dumps({"y": int(a), "p": b}) for a, b in zip(y, p, strict=True)])
    ran = command(f"evaluate t.txt {SCORE}")
    assert (ran.refused and "JSON" in ran.err) or ran.value("roc_auc") == approx(roc_auc_score(y, p))


def test_saved_exact_labels_are_read_again(command, three):
    """With the same result, or with a refusal that names the flag."""
    write("t.csv", "x,y", three[1][:, 0], np.array(["a", "A", "b"])[three[0]])
    first = command("cv t.csv --target y --model linear --exact-labels --jobs 1 --save-predictions p.csv")
    again = command("evaluate p.csv")
    assert (again.refused and "--exact-labels" in again.err) or again.value("accuracy") == first.value("accuracy")


@pytest.mark.parametrize(("sheet", "cell"), [(0, "XFD1048576"), (1, "ZZ200000")])
def test_a_stray_cell_far_out_does_not_abort(python, y, p, sheet, cell):
    """The workbook is a few kilobytes."""
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheets = [book.add_worksheet(), book.add_worksheet()]
        sheets[0].write_column("A1", ["y", *y]), sheets[0].write_column("B1", ["p", *p])
        sheets[1].write("A1", "notes"), sheets[sheet].write(cell, "x")
    ran = python(f"-m truescore evaluate t.xlsx {SCORE} --json")
    assert ran.refused or ran.value("roc_auc") == approx(roc_auc_score(y, p))


@pytest.mark.parametrize("name", ["rows.arrows", "rows.csv.gz", "rows.jsonl.gz", "text.parquet"])
def test_a_small_file_that_expands_past_the_limits_is_refused(python, name):
    """They hold 55 to 300 million rows, or 4 GB of text in two values, which may also be scored."""
    if name == "rows.arrows":
        part = pa.table({"y": np.ones(10**6), "p": np.full(10**6, 0.5)})
        with pa.ipc.new_stream(name, part.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
            stream.write_table(pa.concat_tables([part] * 250))
    elif name == "text.parquet":
        text = pa.DictionaryArray.from_arrays(np.arange(200_000) % 2, ["a" * 20_000, "b" * 20_000])
        pq.write_table(pa.table({"y": text.indices, "p": text.indices, "doc": text}), name, store_schema=False)
    else:
        head, row, millions = (b"y,p\n", b"1,0.5\n", 300) if "csv" in name else (b"", b'{"y":1,"p":0.5}\n', 55)
        Path(name).write_bytes(gzip.compress(head) + gzip.compress(row * 10**6) * millions)
    ran = python(f"-m truescore evaluate {name} {SCORE} --json" + " --by doc" * ("text" in name), timeout=30)
    assert ran.refused or ran.json["rows"] == 200_000
