"""The manual's examples run, and print what it says they print."""

import re
import runpy

import pytest
from refresh import GENERATED
from run_examples import PAGES, ROOT, picture_sources, with_real_output

import truescore as ts

STALE = "Run `make docs-refresh`, and check that the prose still fits the output."
# What each lesson must arrive at.
LESSONS = {
    "1_accuracy_misleads": "B: accuracy 0.71, recall 0.10",
    "2_thresholds_and_roc": "accuracy 0.8956, ROC AUC 0.9995",
    "3_many_classes": "[0.2119 0.2119 0.5761]",
    "4_regression": "Its RMSE is 53,",
    "5_cross_validation": "missing from the training part",
    "6_search": "expect 0.98",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.needs_pinned_scikit_learn
def test_a_page_shows_the_real_output(page):
    text = page.read_text(encoding="utf-8")
    assert with_real_output(text) == text, STALE
    for picture, source in picture_sources(page).items():
        assert source.exists(), f"No example writes {picture.name}"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples/README.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("page", GENERATED, ids=lambda page: page.name)
@pytest.mark.needs_pinned_scikit_learn
def test_a_generated_page_is_up_to_date(page):
    assert GENERATED[page]() == page.read_text(encoding="utf-8"), STALE


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"^\.\. auto\w+:: truescore\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert set(listed) == set(ts.__all__) - {"__version__"}


def test_a_wrong_output_is_replaced_by_the_real_output():
    page = "```console\n$ truescore --version\n{}\n```\n```python\nprint(1 + 1)\n```\n```text\n{}\n```\n"
    assert with_real_output(page.format("truescore 0", 3)) == page.format(f"truescore {ts.__version__}", 2)


def test_a_failing_command_must_show_its_status():
    failing = "```console\n$ truescore evaluate absent.csv\n{}```\n"
    assert with_real_output(failing.format("$ echo $?\n0\n")) == failing.format("$ echo $?\n2\n")
    with pytest.raises(RuntimeError, match="exited with 2"):
        with_real_output(failing.format(""))


@pytest.mark.parametrize("lesson", sorted(path.stem for path in (ROOT / "examples").glob("[0-9]*.py")))
@pytest.mark.slow
def test_lesson(lesson, capsys):
    runpy.run_path(str(ROOT / f"examples/{lesson}.py"))
    assert LESSONS[lesson] in capsys.readouterr().out
