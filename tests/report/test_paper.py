"""The table for a paper, and charts as vector files."""

import csv
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot, rcParams
from scipy.special import expit

import truescore as ts

RNG = np.random.default_rng(0)
Y = (np.arange(300) < 90) * 1
SCORES = {name: expit(2 * Y - 1 + noise * RNG.normal(size=300)) for name, noise in (("old", 2), ("new", 1), ("c", 3))}


def evaluated(*names, **options):
    scores = dict(zip(names, SCORES.values(), strict=False))
    return ts.evaluate(Y, y_score=scores, **{"metrics": ["roc_auc", "recall"]} | options)


def rows_of(result, **options):
    return list(csv.DictReader(StringIO(result.table("csv", **options))))


def test_the_table_has_the_sample_the_figures_and_the_method():
    result = evaluated("old", "new")
    old, new = (result[model, "roc_auc"] for model in result.models)
    gap = result.compare("old", "new")["roc_auc"]
    title, grid, footnote = result.table("markdown").strip().split("\n\n")
    assert title == "**Performance on 300 rows, with 90 events**"
    header, _, first, _ = grid.splitlines()
    assert header == "| Metric | old (95% CI) | new (95% CI) | Difference (95% CI) | p |"
    assert first == (
        f"| ROC AUC | {old.value:.3f} ({old.low:.3f} to {old.high:.3f}) | {new.value:.3f} ({new.low:.3f} to "
        f"{new.high:.3f}) | {gap.value:+.3f} ({gap.low:+.3f} to {gap.high:+.3f}) | &lt;0.001 |"
    )
    for words in ("At threshold 0.5: recall.", "Bayesian bootstrap", "Differences are new minus old"):
        assert words in footnote


def test_csv_keeps_numbers_and_adjusts_for_several_models():
    result = evaluated("old", "new", "c", by={"site": np.arange(300) % 3})
    table = pl.read_csv(result.table("csv", across="site").encode())
    row = table.filter(metric="roc_auc", model="c").to_dicts()[0]
    gap = result.compare("old", "c")["roc_auc"]
    assert (row["rows"], row["events"], row["value"]) == (300, 90, result["c", "roc_auc"].value)
    assert (row["difference"], row["difference_low"], row["p_value"]) == (gap.value, gap.low_adjusted, gap.p_adjusted)
    assert row["new_low"] == result.across("site").filter(metric="roc_auc", model="c")["new_low"].item()
    assert "adjusted for all pairs of models" in row["method"]


def test_events_are_counted_without_labels_and_never_from_weights():
    assert rows_of(ts.evaluate(Y, y_score=10 * SCORES["old"], score_type="rank"))[0]["events"] == "90"
    weighted = evaluated("old", sample_weight=1 + Y)
    assert rows_of(weighted)[0]["events"] == ""
    assert "300 weighted rows, with an event rate of 46.2%" in weighted.table()


def test_names_stay_text():
    result = evaluated(r"=a_b|\input{x}", "[50%] & $--#~^")
    assert r"=a\_b\textbar{}\textbackslash{}input\{x\}" in result.table("latex")
    assert r"{[}50\%{]} \& \$-{}-\#\textasciitilde{}\textasciicircum{}" in result.table("latex")
    assert r"\input" not in result.table("latex")
    assert r"| =a_b\|\\input{x} (95% CI) |" in result.table("markdown")
    assert rows_of(result)[1]["reference"] == r"'=a_b|\input{x}"


def test_a_threshold_writes_its_table_and_says_that_it_is_optimistic():
    ts.choose_threshold(Y, SCORES["new"], maximize="f1").save_paper_table("t.md")
    assert "so they are optimistic" in Path("t.md").read_text()


def test_the_command_writes_what_python_does(cli):
    pl.DataFrame({"y": Y, **SCORES}).write_csv("t.csv")
    line = [
        "evaluate",
        "t.csv",
        "--truth",
        "y",
        "--score",
        "old",
        "--score",
        "new",
        "--metric",
        "roc_auc",
        "--metric",
        "recall",
    ]
    for ending, format in (("tex", "latex"), ("MD", "markdown"), ("csv", "csv")):
        assert cli(*line, "--table", f"table.{ending}").status == 0
        assert Path(f"table.{ending}").read_text() == evaluated("old", "new").table(format)
    cli(*line, "--table", "table.docx").refused(".tex, .md or .csv")
    cli(*line, "--table", "t.csv").refused("would overwrite")
    cli(*line, "--charts", "t.csv").refused('Cannot write to the folder "t.csv"')
    with pytest.raises(ts.InputError, match="latex"):
        evaluated("old").table("word")


def test_a_saved_chart_embeds_its_font_and_holds_no_picture():
    figure = evaluated("old").plot.confusion_matrix().figure
    figure.savefig("c.pdf")
    pyplot.close(figure)
    content = Path("c.pdf").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content
    assert b"/Subtype /Image" not in content
    assert rcParams["pdf.fonttype"] == 3


def test_the_command_writes_each_chart_under_a_safe_name(cli):
    labels = {"a/b": SCORES["old"] > 0.5, "A b": SCORES["new"] > 0.5}
    ts.evaluate(Y == 1, labels, metrics="accuracy").save_json("r.json")
    assert cli("report", "r.json", "--charts", "new/figures").status == 0
    stems = ["intervals", "confusion_matrix-a_b", "confusion_matrix-A_b-2"]
    written = {path.name: path.read_bytes() for path in Path("new/figures").iterdir()}
    assert set(written) == {f"{stem}.{ending}" for stem in stems for ending in ("pdf", "svg")}
    assert not any(b"/Type3" in content or b"<image" in content for content in written.values())
