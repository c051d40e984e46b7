"""What a reader can do on the page: sort, copy, switch models, aim the slider and print."""

import numpy as np
import pytest
from samples import binary, blurred
from sklearn.metrics import confusion_matrix

import truescore as ts

pytestmark = pytest.mark.slow
Y, P = binary(150)


def clipboard(page, pressed):
    pressed.click()
    page.get_by_role("button", name="Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def sliced(sizes):
    """Two models whose R² is negative on some slices, with slices of these names and sizes."""
    rng = np.random.default_rng(0)
    names = np.repeat(list(sizes), list(sizes.values()))
    truth = rng.normal(size=len(names))
    noise = rng.normal(size=len(names)) * np.repeat([0.5, 4, 2, 1.5, 0.1][: len(sizes)], list(sizes.values()))
    return ts.evaluate(truth, {"a": truth + noise, "b": truth + 2 * noise}, metrics="r2", by={"shop": names})


def test_tables_sort_numbers_as_numbers(show):
    page = show(sliced({"north": 1100, "south": 90, "east": 200, "west": 35}))
    table = page.locator(".sheet", has_text="R² by shop")

    def column(number):
        return table.locator(f"tbody td:nth-child({number})").all_inner_texts()

    table.get_by_role("button", name="Rows").click()
    assert column(2) == ["35", "90", "200", "1,100"]
    table.get_by_role("button", name="Rows").click()
    assert column(2) == ["1,100", "200", "90", "35"]
    table.locator("th button").nth(2).click()
    assert column(1) == ["south", "east", "west", "north"]
    table.get_by_role("button", name="shop").click()
    assert column(1) == ["east", "north", "south", "west"]
    assert table.locator("tr").last.inner_text().startswith("All rows")


def test_a_copied_table_pastes_formulas_as_text_and_numbers_as_numbers(show):
    page = show(sliced({"=1+1": 40, "@SUM(A1)": 40, "-2+3": 40, '"=2"': 40, "+7": 40}))
    table = page.locator(".sheet", has_text="R² by shop")
    header, *rows, total = (line.split("\t") for line in clipboard(page, table.get_by_text("Copy table")).split("\n"))
    assert header == ["shop", "Rows", "a", "b"]
    assert {row[0] for row in rows} == {"'=1+1", "'@SUM(A1)", "'-2+3", '"""=2"""', "+7"}
    assert next(row for row in rows if row[0] == "'@SUM(A1)")[2].startswith("'-")
    assert total[:2] == ["All rows", "200"] and float(total[3]) < 0


def test_the_slider_steps_aims_and_copies(show):
    page = show(ts.evaluate(Y, y_score=P))

    def counts():
        shown = [int(page.inner_text(f"#{cell}")) for cell in ("tn", "fp", "fn", "tp")]
        assert shown == confusion_matrix(Y, float(page.inner_text("#threshold")) <= P).ravel().tolist()
        return shown

    page.click("#higher")
    assert float(page.inner_text("#threshold")) > 0.5 and counts()
    page.click("#lower")
    assert page.inner_text("#threshold") == "0.5"
    outcomes = [confusion_matrix(Y, cut <= P).ravel().tolist() for cut in P]
    goals = {
        "recall": (95, lambda tn, fp, fn, tp: tp / (tp + fn) >= 0.95, lambda counts: (counts[1], counts[2])),
        "precision": (80, lambda tn, fp, fn, tp: tp / (tp + fp) >= 0.8, lambda counts: (counts[2], counts[1])),
        "specificity": (90, lambda tn, fp, fn, tp: tn / (tn + fp) >= 0.9, lambda counts: (counts[2], counts[1])),
        "flagged": (20, lambda tn, fp, fn, tp: tp + fp <= 30, lambda counts: (counts[2], counts[1])),
    }
    for metric, (target, meets, cost) in goals.items():
        page.select_option("#target-metric", metric)
        page.fill("#target", str(target))
        assert counts() == min((outcome for outcome in outcomes if meets(*outcome)), key=cost)
    assert clipboard(page, page.locator("#copy-threshold")) == page.inner_text("#threshold")
    page.fill("#target", "120")
    assert page.inner_text("#target-result") == "Enter a percentage from 0 to 100."


def test_a_target_that_no_threshold_meets_leaves_the_slider_alone(show):
    page = show(ts.evaluate(Y, y_score=np.where(P > 0.4, 0.7, 0.2)))
    page.select_option("#target-metric", "precision")
    page.fill("#target", "99")
    assert page.inner_text("#target-result") == "No threshold on the slider meets this target."
    assert page.inner_text("#threshold") == "0.5"


@pytest.mark.parametrize("positive", ["a", "b"])
def test_the_sliders_matrix_has_the_order_of_the_confusion_matrix(show, positive):
    page = show(ts.evaluate(np.array(["a", "b"])[Y], y_score=P if positive == "b" else 1 - P, pos_label=positive))
    matrix = page.locator("[data-totals]").first
    assert page.locator("#explorer th").all_inner_texts() == matrix.locator("th").all_inner_texts()
    assert page.locator("#explorer td span").all_inner_texts() == matrix.locator("td").all_inner_texts()


def test_everything_opens_on_the_leader_and_printing_opens_the_rest(show):
    page = show(ts.evaluate(Y, y_score={"worst": blurred(P, 6), "middle": blurred(P, 2), "best": P}))
    assert page.locator("#model option:checked").text_content() == "best"
    assert set(page.locator(".tabs > [open] > summary").all_text_contents()) == {"best"}
    assert page.locator(".matrices h3").first.inner_text() == "best"
    assert page.locator("#answer-chart .name").all_inner_texts() == ["best", "middle", "worst"]
    assert page.get_by_role("heading", name="Each model's ROC AUC minus that of best").count() == 1
    tabs = page.locator(".tabs").first
    tabs.get_by_role("button", name="worst", exact=True).click()
    assert tabs.locator("> [open] > summary").all_text_contents() == ["worst"]
    closed = page.locator("details:not([open])").count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert closed and not page.locator("details:not([open])").count()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("details:not([open])").count() == closed
