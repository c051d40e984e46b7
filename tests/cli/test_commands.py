import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import binary, blurred

import truescore as ts

Y, P = binary(1500)
MODELS = ("evaluate", "p.csv", "--truth=y", "--score=old", "--score=new")


@pytest.fixture(autouse=True)
def files(cli):
    day = [f"2024-03-{at % 28 + 1:02}" for at in range(1500)]
    pl.DataFrame(
        {
            "y": Y,
            "old": blurred(P, 1.5),
            "new": P,
            "town": np.array(["Seoul", "Oslo", "Lima"])[np.arange(1500) % 3],
            "day": day,
        }
    ).write_csv("p.csv")


def test_json_is_the_librarys_document(cli):
    ours, theirs = cli(*MODELS, "--json").json, ts.evaluate(Y, y_score={"old": blurred(P, 1.5), "new": P}).to_dict()
    assert ours.keys() == theirs.keys() | {"target"}
    assert all(ours[key] == theirs[key] for key in ("format", "metrics", "comparisons", "confusion", "charts"))


def test_the_verdict_leads(cli):
    first, second, *rest = cli(*MODELS).out.splitlines()
    assert first == "Use new. It is better than old."
    figures = r"ROC AUC is N for new and N for old, a gain of N \(95% interval N to N\)\."
    assert re.fullmatch(figures.replace("N", r"0\.\d+"), second)
    assert any("positive class 1" in line and "threshold 0.5" in line for line in rest)


@pytest.mark.parametrize(
    ("rule", "status"),
    [("roc_auc>old", 0), ("roc_auc>=0.99", 1), ("roc_auc>=0.85", 1), ("roc_auc=>0.5", 2), ("npv>=0.5", 0)],
)
def test_the_gate(cli, rule, status):
    assert cli(*MODELS, "--require", rule).status == status


def test_an_unexpected_failure_is_not_a_failed_gate(cli, monkeypatch):
    monkeypatch.delenv("TRUESCORE_DEBUG", raising=False)
    monkeypatch.setattr("truescore.api.evaluate.evaluate_inputs", lambda *_: 1 / 0)
    ran = cli(*MODELS)
    assert (ran.status, "Traceback" in ran.err) == (3, False)


def test_a_printed_threshold_makes_the_same_decisions(cli):
    command = ("threshold", "p.csv", "--truth=y", "--score=new", "--require=recall>=0.9")
    printed = cli(*command).out.split()[2].removesuffix(".")
    assert (
        cli("evaluate", *command[1:4], "--threshold", printed, "--json").json["confusion"]
        == cli(*command, "--json").json["confusion"]
    )
    unreachable = cli(*command[:4], "--require=recall>=0.999", "--json")
    assert (unreachable.status, unreachable.json["threshold"]["value"]) == (1, None)
    cli(*command[:4], "--cost=fp=1").refused("--cost", "fn")


def test_users_text_stays_text_in_the_terminal_and_in_markdown(cli):
    labels = np.array(["\x1b[2J[bold]a|b", "@everyone <img src=x> [x](y)"])
    pl.DataFrame({"y_true": labels[Y], "y_pred": labels[(P > 0.5) * 1]}).write_csv("h.csv")
    text = cli("evaluate", "h.csv", "--details").out
    assert "\x1b" not in text
    assert "[bold]a|b" in text
    comment = cli("evaluate", "h.csv", "--markdown", "--by=y_true", "--require=accuracy>0.5").out
    assert not any(markup in comment for markup in ("<img", "@everyone", "[x](y)", "a|b", "\x1b"))
    assert "✅" in comment


def test_any_line_on_request(cli):
    (row,) = cli("evaluate", "p.csv", "--truth=y", "--score=new", "--line=12", "--json").json["inspected"]
    assert {one["class"]: one["value"] for one in row["probabilities"]}[1] == P[10]


def test_no_file_is_overwritten_by_mistake(cli):
    before = Path("p.csv").read_bytes()
    cli(*MODELS, "--html=p.csv").refused("overwrite")
    cli(*MODELS, "--html=absent/page.html").refused("folder")
    assert Path("p.csv").read_bytes() == before


def test_the_saved_model_predicts_on_a_raw_table(cli):
    found = cli(
        "search", "p.csv", "--target=y", "--model=linear", "--grid=C=0.1,1", "--save-model=m.pkl", "--json"
    ).json["search"]
    model = pickle.loads(Path("m.pkl").read_bytes())
    assert (list(found["best_params"]), found["importances"]["terms"][0]["column"]) == (["C"], "new")
    assert model.score(pd.read_csv("p.csv").assign(town="Unseen").iloc[:, ::-1], Y) > 0.78
    assert model.predict(pl.read_csv("p.csv")).tolist() == model.predict(pd.read_csv("p.csv")).tolist()


def test_a_users_saved_model_loads_without_its_file(cli):
    Path("own.py").write_text(
        "from sklearn.linear_model import LogisticRegression\nclass Own(LogisticRegression): pass\n"
    )
    command = ("search", "p.csv", "--target=y", "--model=own.py:Own", "--grid=C=1", "--no-cache")
    cli(*command).refused("Every fit failed", "The first error was")
    assert cli(*command, "--drop=town", "--drop=day", "--save-model=m.pkl").status == 0
    Path("own.py").unlink()
    subprocess.run(
        [sys.executable, "-c", "import joblib; assert joblib.load('m.pkl').coef_.shape == (1, 2)"], check=True
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--cv=holdout", "--test-size=0.3"], "30% of the rows"),
        (["--folds=3", "--repeats=2"], "repeated 2 times"),
        (["--time=day", "--gap=1"], "gap of 1"),
        (["--group=town", "--cv=leave-one-group-out"], "3 groups"),
        (["--cv=train-validation-test"], "validation set"),
    ],
)
def test_the_output_says_how_the_rows_were_split(cli, flags, words):
    assert words in " ".join(cli("cv", "p.csv", "--target=y", "--model=linear", *flags).out.split())


def test_bad_models_and_grids(cli):
    cli("cv", "p.csv", "--target=y", "--model=xgb").refused("linear, boosting")
    cli("cv", "p.csv", "--target=y", "--model=absent.py:m").refused("absent.py")
    cli("search", "p.csv", "--target=y", "--model=svm", "--grid=gama=1").refused('Did you mean "gamma"')
    cli("search", "p.csv", "--target=y", "--model=svm", "--grid=C").refused("NAME=V1,V2")


def test_a_saved_result_is_drawn_again_without_the_data(cli):
    ran = cli(*MODELS, "--json", "--html=first.html")
    Path("r.json").write_text(ran.out)
    Path("p.csv").unlink()
    assert " ".join(cli("report", "r.json", "--html=again.html").out.split()).startswith(ran.json["summary"])
    assert Path("again.html").read_text() == Path("first.html").read_text()
    for document, words in (
        (ran.json | {"format": 2}, "Upgrade"),
        ({"format": 1}, "not a whole"),
        ([], "not a truescore result"),
    ):
        Path("r.json").write_text(json.dumps(document))
        cli("report", "r.json").refused(words)


def test_demo_version_and_help(cli):
    out = cli("demo", "--html=demo.html").out
    assert all(part in out for part in ("is better than", "meets recall>=0.9", "Expect F1"))
    assert Path("demo.html").read_text().count("<svg") >= 4
    assert cli("--version").out == f"truescore {ts.__version__}\n"
    assert all(
        f"  truescore {name}" in cli(name, "--help").out
        for name in ("demo", "evaluate", "threshold", "cv", "search", "report", "cache")
    )
