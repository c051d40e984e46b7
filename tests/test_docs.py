"""The manual's examples run, and print what it says they print."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What each lesson must arrive at.
LESSONS = {
    "1_accuracy_misleads": "B: accuracy 0.71, recall 0.10",
    "2_thresholds_and_roc": "accuracy 0.8956, ROC AUC 0.9995",
    "3_many_classes": "[0.2119 0.2119 0.5761]",
    "4_regression": "RMSE 53",
    "5_cross_validation": "missing from the training part",
    "6_search": "expect 0.98",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, cli, capfd):
    text, scope = page.read_text(), {}
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists(), target
    runpy.run_path(str(ROOT / "examples/write_files.py"))
    for kind, block in re.findall(r"```(python|console|text)\n(.*?)```", text, re.DOTALL):
        if kind == "python":
            capfd.readouterr()
            exec(block, scope)
        elif kind == "text":
            assert capfd.readouterr().out.startswith(block.removesuffix("…\n"))
        for command in re.findall(r"^\$ truescore (.*)", block, re.MULTILINE):
            ran = cli(*shlex.split(command))
            assert ran.status == 0, ran.err
    pyplot.close("all")


@pytest.mark.parametrize("lesson", sorted(path.stem for path in (ROOT / "examples").glob("[0-9]*.py")))
@pytest.mark.slow
def test_lesson(lesson, capsys):
    runpy.run_path(str(ROOT / f"examples/{lesson}.py"))
    assert LESSONS[lesson] in capsys.readouterr().out


def test_the_metric_reference_is_up_to_date():
    written = subprocess.run([sys.executable, ROOT / "docs/write_metrics.py"], capture_output=True, encoding="utf-8")
    assert written.stdout == (ROOT / "docs/metrics.md").read_text()
