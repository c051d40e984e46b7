"""The page in a real browser, and the charts on axes."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from pytest import approx
from samples import binary, blurred
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.svm import SVC

import truescore as ts

Y, P = binary(5000)
HOSTILE = ["</script><img src=x onerror=alert(1)>", "$\\frac{a$ 불량 {{7*7}}", "_" + "long" * 60, "'\"&amp; #1c2430"]
STORED = sorted((Path(__file__).parents[1] / "stored/release_0_1_pages").glob("*.json"))


def many_classes():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 200, 3000)
    names = np.array([f"species {at:03}" for at in range(200)])
    return ts.evaluate(
        names[y],
        y_score={f"model {m}": ts.softmax(rng.normal(size=(3000, 200)) + 3 * np.eye(200)[y]) for m in range(8)},
    )


def hostile():
    labels = np.array(HOSTILE[:2])
    return ts.evaluate(
        labels[Y],
        y_score=dict(zip(HOSTILE, (P, P**2, P**3, P**4), strict=True)),
        pos_label=labels[1],
        by={HOSTILE[0]: np.array(HOSTILE)[np.arange(5000) % 4]},
    )


def weak_spots():
    level = np.array(HOSTILE)[np.arange(5000) % 4]
    scores = {HOSTILE[0]: np.where(level == HOSTILE[0], P**3, P), "old": np.where(level == HOSTILE[1], 1 - P, P)}
    table = pl.DataFrame({"y": Y, HOSTILE[1]: level, "a": scores[HOSTILE[0]], "b": scores["old"]})
    return ts.evaluate(
        "y", y_score=dict(zip(scores, "ab", strict=True)), data=table, explore=True, require="weak_spots==0"
    )


RESULTS = {
    "weak spots": weak_spots,
    "two models": lambda: ts.evaluate(Y, y_score={"old": blurred(P, 1), "new": P}, by={"p": P}, require="f1>old"),
    "one class": lambda: ts.evaluate([1, 1, 1], y_score=[0.5, 0.5, 0.5]),
    "labels alone": lambda: ts.evaluate(list("abab"), list("abba"), intervals=None),
    "ranks": lambda: ts.evaluate(Y, y_score=P + 3, sample_weight=P),
    "threshold": lambda: ts.choose_threshold(Y, P, costs={"fp": 1, "fn": 5}),
    "regression": lambda: ts.cross_validate(
        ["linear", "tree"], P[:300, None], 1e5 * (P + Y)[:300], learning_curve=True
    ),
    "search": lambda: ts.search(
        SVC(),
        [{"C": [0.1, 1, 10], "gamma": [0.1, 1]}, {"kernel": ["linear"], "C": [1, 10]}],
        *load_iris(return_X_y=True),
    ),
    "random search": lambda: ts.search(
        LogisticRegression(), {"C": stats.loguniform(0.001, 10)}, P[:200, None], Y[:200], n_iter=20, nested=False
    ),
    "race": lambda: ts.search("tree", None, *load_iris(return_X_y=True), race=True, n_iter=6, nested=False),
    "leak": lambda: ts.cross_validate("linear", pl.DataFrame({"p": P[:300], "after": Y[:300] * 1.5}), Y[:300]),
    "items": lambda: ts.evaluate_items({"old": Y, "new": P}),
    "items by slice": lambda: ts.evaluate_items(
        {f"Provider-Model-3.{size}-405B-Instruct": P[:600] ** size for size in range(1, 9)},
        by={"category": np.array(["instruction_following", "math", "data_analysis"])[np.arange(600) % 3]},
    ),
    "retrieval": lambda: ts.evaluate_retrieval(
        {f"q{query}": {f"d{query % 7}": 1} for query in range(40)},
        {f"run{k}": {f"q{query}": {f"d{d}": d * k % 7 for d in range(7)} for query in range(40)} for k in (1, 2, 3)},
    ),
    "several targets": lambda: ts.evaluate(np.c_[P + Y, 1e6 * P], np.c_[P, 1e6 * P**2]),
    "multilabel": lambda: ts.evaluate(np.c_[Y, Y[::-1]], y_score=np.c_[P, P[::-1]]),
    "forecast": lambda: ts.evaluate(P + Y, quantiles={0.1: P, 0.9: P + 1}, time=np.arange(len(Y)), horizon=Y),
    "200 classes, 8 models": many_classes,
    "hostile": hostile,
}


# This lists whatever sticks out of its box or of the window, or is cut off inside a box that scrolls.
OVERFLOWING = """() => {
  document.querySelectorAll("details").forEach((part) => { part.open = true; });
  const beyond = (element, right) => element.getBoundingClientRect().right > right + 1;
  return [...document.querySelectorAll("table, td, th, .strip, .figure, svg")]
    .filter((element) => beyond(element, innerWidth) || (element.matches("td, th")
      ? element.scrollWidth > element.clientWidth + 1 && !element.querySelector("button")
      : beyond(element, element.parentElement.closest("div:not(.line)").getBoundingClientRect().right)))
    .map((element) => `${element.tagName}: ${element.textContent.slice(0, 60)}`);
}"""


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.slow
def test_every_kind_of_page_answers_on_its_first_screen_and_fits_its_window(show, name):
    result = RESULTS[name]()
    page = show(result)
    assert result.summary()["summary"].startswith(page.inner_text("h1"))
    assert page.locator("#answer-chart .track, #answer-chart .parts").count()
    for part in page.locator("h1, #answer-chart, .caveat.severe").all():
        box = part.bounding_box()
        assert box["y"] + box["height"] <= 800 or name == "hostile"
    questions = page.locator(".chapter h2").all_inner_texts()
    assert page.locator("nav a").all_inner_texts() == questions
    assert all(question.endswith("?") for question in questions)
    assert page.locator(".conclusion").count() == len(questions)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OVERFLOWING) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "<table" in result._repr_html_()


@pytest.mark.slow
def test_the_slider_shows_the_librarys_counts(show):
    scores = {"old": blurred(P, 1), "new": P}
    page, seen = show(ts.evaluate(Y, y_score=scores)), set()
    for model in scores:
        page.select_option("#model", label=model)
        assert page.inner_text("#threshold") == "0.5"
        page.focus("#slider")
        for key in ("ArrowRight", "PageUp", "End", "Home", "ArrowRight"):
            page.keyboard.press(key)
            seen.add(threshold := float(page.inner_text("#threshold")))
            shown = [int(page.inner_text(f"#{cell}").replace(",", "")) for cell in ("tn", "fp", "fn", "tp")]
            assert shown == confusion_matrix(Y, scores[model] >= threshold).ravel().tolist()
            assert float(page.inner_text("#recall")) == approx(
                ts.metrics.recall(Y, scores[model] >= threshold), abs=5e-4
            )
    assert len(seen) == 10


@pytest.mark.slow
def test_the_normalisation_switch(show):
    page = show(ts.evaluate(Y, y_score=P))
    for way in ("true", "pred", "all"):
        page.check(f"input[value={way}]")
        expected = [f"{share:.1%}" for share in confusion_matrix(Y, P >= 0.5, normalize=way).ravel()]
        assert page.locator("[data-totals]").first.locator("td").all_inner_texts() == expected


@pytest.mark.slow
def test_the_slider_is_labelled_and_never_rounds_to_a_bar(show):
    """2,374 of 2,500 is 94.96%. The positive class sorts first, and its cells still come last."""
    y, row = np.array(["a", "b"]).repeat(2500), np.arange(5000)
    page = show(ts.evaluate(y, y_score=np.where((row < 2374) | (row > 4989), 0.9, 0.1), pos_label="a"))
    assert page.get_by_role("slider", name="Threshold").count() == 1
    cells = page.locator("#explorer td").all_inner_texts()
    assert cells == ["2,490\nleft alone", "10\nfalse alarms", "126\nmisses", "2,374\nfound"]
    assert page.inner_text("#recall") == "0.9496"


@pytest.mark.slow
def test_the_page_agrees_with_its_controls_after_back_and_without_scripts(show, browser, tmp_path):
    page = show(ts.evaluate(Y, y_score={"old": blurred(P, 1), "new": P}))
    starting = page.locator("#explorer td, #explorer dd, #threshold").all_inner_texts()
    page.check("input[value=true]")
    assert page.locator("caption").first.inner_text().startswith("% of the true class")
    page.select_option("#model", label="new")
    page.focus("#slider")
    page.keyboard.press("PageUp")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(100)
    assert page.locator("[data-totals] td").first.inner_text().endswith("%") == page.is_checked("input[value=true]")
    curve = json.loads(page.text_content("#curves"))[int(page.input_value("#model"))]
    assert float(page.inner_text("#threshold")) == curve["thresholds"][int(page.input_value("#slider"))]
    with browser.new_context(java_script_enabled=False) as context:
        still = context.new_page()
        still.goto((tmp_path / "page.html").as_uri())
        assert still.locator("#explorer td, #explorer dd, #threshold").all_inner_texts() == starting
        assert not still.locator("input:visible, select:visible").count()


def test_labels_alone_have_no_confident_mistakes_and_prices_are_written_out():
    classes = ts.evaluate(Y + (P > 0.9), (P > 0.5) * 1).to_html()
    assert ("confident" in classes, "in row order" in classes, classes.count('"tag weakest"')) == (False, True, 1)
    prices = ts.evaluate(1.3e7 * (1 + P), 1.3e7 * (1.1 + P**2), by={"y": Y}).to_html()
    assert not re.search(r"\de\+?0?\d<", prices)


@pytest.mark.slow
def test_long_class_names_are_neither_clipped_nor_split_on_a_phone(show):
    names = np.array(["internationalisation", "counterrevolutionary", "electroencephalogram"])
    truth = Y + (P > 0.6)
    page = show(ts.evaluate(names[truth], names[np.where(P > 0.2, truth, 1)]))
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.evaluate(OVERFLOWING) == []
    assert page.locator(".tag.weakest").is_visible()


@pytest.mark.slow
def test_hostile_labels_stay_text(show):
    result = hostile()
    page = show(result)
    assert page.locator("img").count() == 0
    assert all(label in page.inner_text("main") for label in HOSTILE)
    assert {HOSTILE[1], HOSTILE[3]} <= set(page.locator("svg text").all_text_contents())
    assert "<img" not in result._repr_html_()


def test_the_page_holds_no_feature_values_or_ids():
    table = pl.DataFrame(
        {
            "name": [f"secret{at}" for at in range(300)],
            "town": np.array(["secretA", "secretB"])[Y[:300] ^ (P[:300] > 0.7)],
            "p": P[:300],
        }
    )
    groups = [f"secret{at // 2}" for at in range(300)]
    pages = [
        ts.search("linear", None, table, Y[:300], groups=groups),
        ts.cross_validate({"a": "linear", "b": SVC()}, table, Y[:300]),
    ]
    assert not any("secret" in result.to_html().lower() for result in pages)


def test_ids_are_shown_on_request():
    ev = ts.evaluate(Y, y_score=P, row_id=[f"secret{at}" for at in range(5000)])
    assert "secret" not in ev.to_html()
    assert f"Id secret{ev.mistakes()['row'][0]}:" in ev.to_html(show_ids=True)


@pytest.mark.parametrize("kind", ["evaluation", "threshold", "cross-validation", "search"])
@pytest.mark.slow
def test_stored_format_1_documents_open(show, kind):
    result = ts.load(next(path for path in STORED if path.stem == kind))
    page = show(result)
    assert page.locator("svg, .strip").count() >= 4
    assert " ".join(repr(result).split()).startswith(page.inner_text("h1"))


def test_every_chart_draws_on_given_axes():
    results, drawn = (
        [RESULTS[name]() for name in ("hostile", "regression", "search", "items", "multilabel", "forecast")],
        set(),
    )
    results.append(ts.search("tree", None, *load_iris(return_X_y=True), race=True, n_iter=6))
    results.append(ts.evaluate_items({"a": [3, 1, 2], "b": [1, 2, 0]}, metrics="mean_rank"))
    flowers = load_iris(as_frame=True).frame
    model = ts.cross_validate("tree", flowers, "target", cv=3).finalize()
    results.append(ts.monitor(model, flowers.assign(date="2024-01-01")))
    risks = np.linspace(0.05, 0.95, 120)
    happened = np.random.default_rng(0).random(120) < risks
    results.append(ts.evaluate(happened, y_score=risks, by={"site": np.arange(120) % 3}, metrics="clinical"))
    results.append(ts.evaluate_survival(np.arange(120, 0, -1), happened, risk={40: risks / 2, 80: risks}))
    results.append(RESULTS["weak spots"]())
    charts = {name for name in dir(results[0].plot) if not name.startswith("_")} - {"save"}
    for result in results:
        for name in charts:
            figure, ax = pyplot.subplots()
            try:
                arguments = {"probabilities": [7], "forest": ["site"]}.get(name, [])
                assert getattr(result.plot, name)(*arguments, ax=ax) is ax
            except ts.InputError as error:
                refusals = "This chart needs", "This chart does not suit survival"
                assert "site" in str(error) if name == "forest" else str(error).startswith(refusals)
            else:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Glyph")
                    figure.canvas.draw()
                drawn |= {name} if ax.has_data() else set()
            pyplot.close(figure)
    assert drawn == charts
