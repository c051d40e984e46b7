"""What the page says: its first screen, its conclusions, and that a saved model has one set of figures."""

import html
import json
import pickle
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import binary, blurred
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import confusion_matrix

import truescore as ts

Y, P = binary(2000)


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", re.sub(r"(?s)<(script|style).*?</\1>", "", markup))).split())


def section(result, question):
    (markup,) = (part for part in result.to_html().split("<section")[1:] if f"<h2>{question}</h2>" in part)
    return text_of(f"<section{markup}").removeprefix(f"{question} ")


def written_like(shown, value):
    return f"{value:.{len(shown.partition('.')[2])}f}"


@pytest.mark.slow
def test_the_first_screen_has_the_saved_models_figures_and_no_others(cli, show, tmp_path):
    rng = np.random.default_rng(0)
    pl.DataFrame({"x": np.log(P / (1 - P)), "noise": rng.normal(size=2000), "y": Y}).write_csv("train.csv")
    ran = cli(
        *("search", "train.csv", "--target=y", "--model=linear", "--grid=C=0.001,1", "--no-cache", "--jobs=1"),
        *("--calibrate", "--share=0.1", "--save-model=m.pkl", f"--html={tmp_path / 'page.html'}", "--json"),
    )
    model = pickle.loads(Path("m.pkl").read_bytes())
    page = show()
    answer = page.inner_text("h1") + " " + page.inner_text(".support")
    numbers = re.findall(r"\d+\.\d+", answer)
    for value in (model.threshold, model.expected["roc_auc"].value):
        assert any(shown == written_like(shown, value) for shown in numbers if len(shown) > 3), answer
    assert float(page.inner_text("#threshold")) == model.threshold
    found, missed, alarms, cleared = (int(count) for count in page.locator(".ends b").all_inner_texts()[:4])
    assert found / (found + missed) == pytest.approx(model.expected["recall"].value)
    assert found / (found + alarms) == pytest.approx(model.expected["precision"].value)
    counts = [str(count) for count in (cleared, alarms, missed, found)]
    assert page.locator("[data-totals]").first.locator("td").all_inner_texts() == counts
    assert page.locator("#explorer td span").all_inner_texts() == counts
    assert page.locator(".metric").count() == len(model.expected)
    for metric in ran.json["final_model"]["expected"]:
        line = page.locator(".metric", has=page.locator("h3", has_text=re.compile(f"^{metric['title']} ")))
        promised = model.expected[metric["metric"]]
        shown = re.findall(r"-?\d+\.\d+", line.locator(".figure").text_content())
        assert shown == [written_like(shown[0], end) for end in (promised.value, promised.low, promised.high)]
    assert "nested cross-validation is" not in page.text_content("main")


def test_a_saved_model_that_is_not_the_winner_hides_the_winner(tmp_path):
    search = ts.search(LogisticRegression(), {"C": [0.0123, 456.0]}, P[:300, None], Y[:300], cv=2, nested=False)
    assert "The winner is the LogisticRegression model" in section(search, "Which settings won?")
    saved = search.to_dict()
    promise = {"metric": "roc_auc", "title": "ROC AUC", "value": 0.654, "low": 0.601, "high": 0.699}
    saved["final_model"] = {"summary": "", "model": "linear with C=7", "is_winner": False, "expected": [promise]}
    (tmp_path / "result.json").write_text(json.dumps(saved))
    page = text_of(ts.load(tmp_path / "result.json").to_html())
    assert "The saved model is linear with C=7." in page
    assert not any(word in page for word in ("0.0123", "456", "Tuning", "tuning", "oefficient"))


def test_a_thresholds_first_screen_counts_what_it_finds_and_misses():
    cut = ts.choose_threshold(Y, P, require="recall>=0.9")
    tn, fp, fn, tp = confusion_matrix(Y, cut.value <= P).ravel()
    first_screen = text_of(cut.to_html().partition("</header>")[0])
    assert f"{tp:,} found {tp / (tp + fn):.1%} {fn:,} missed" in first_screen
    assert f"{fp:,} false alarms {fp / (fp + tn):.1%} {tn:,} left alone" in first_screen


def test_one_table_of_models_by_slice_marks_where_the_leader_is_beaten():
    region = np.array(["north", "south", "east", "west"])[np.arange(2000) % 4]
    scores = {"steady": blurred(P, 1.5), "uneven": np.where(region == "west", blurred(P, 5), P)}
    result = ts.evaluate(Y, y_score=scores | {"poor": blurred(P, 9)}, by={"region": region})
    page = result.to_html()
    assert re.findall(r'<td class="[^"]*ahead[^"]*" data-h="(\w+)"><i class="flag">▲', page) == ["uneven"] * 3
    assert page.count("<h3>ROC AUC by region") == 1
    first_screen = text_of(page.partition("</header>")[0])
    assert "steady is beaten where region is" in first_screen
    assert {"west: 1st", "north: 2nd", "south: 2nd", "east: 2nd"} == set(re.findall(r"\w+: \d(?:st|nd)", first_screen))


def test_the_comparison_is_against_the_leader_whatever_the_order():
    scores = {"poor": blurred(P, 4), "twin": blurred(P, 0.02), "best": P}
    result = ts.evaluate(Y, y_score=scores, metrics="brier_score")
    leader, twin = sorted(("best", "twin"), key=lambda model: result[model, "brier_score"].value)
    assert re.match(
        rf"The gap in Brier score between {leader} and the runner-up, {twin}, is 0\.000\d+\. "
        rf"The leader is clearly better than 1 of the 2 other models\. The leader's edge over {twin} could be chance\.",
        section(result, "How far ahead is the leader?"),
    )


def test_the_other_metrics_conclude_with_wins_and_losses():
    result = ts.evaluate(Y, y_score={"sharp": P**4, "blunt": blurred(P, 1)}, metrics=["roc_auc", "precision", "recall"])
    assert re.match(
        r"sharp is clearly better than blunt on precision at threshold 0\.5 \(0\.\d+ against 0\.\d+\)\. "
        r"But it is clearly worse than blunt on recall at threshold 0\.5 ",
        section(result, "What do the other metrics say?"),
    )


def test_means_over_folds_are_labelled_and_their_range_is_given():
    study = ts.cross_validate(Ridge(), P[:200, None], (P + Y)[:200], cv=4)
    assert "Each value is a mean over the cross-validation's folds." in section(study, "What do the other metrics say?")
    scores = [fold["scores"]["rmse"] for fold in study.to_dict()["cross_validation"]["folds"]]
    conclusion = section(study, "Does the score hold from fold to fold?")
    lowest, highest = re.match(r"Over 4 folds, the RMSE of \w+ ?\w* runs from (\S+) to (\S+)\. ", conclusion).groups()
    assert (lowest, highest) == (written_like(lowest, min(scores)), written_like(highest, max(scores)))
    assert "mean over" not in ts.evaluate(P + Y, P).to_html()


def test_a_search_says_how_many_candidates_it_lists_and_cuts_no_setting():
    grid = {"alpha": np.geomspace(0.01, 100, 30).tolist(), "fit_intercept": [True, False]}
    search = ts.search(Ridge(), grid, P[:60, None], (P + Y)[:60], cv=2, nested=False)
    shown = section(search, "Which settings won?")
    assert shown.startswith("The search tried 60 candidates. The winner is the Ridge model with the settings below")
    assert "These are 10 of the 60 candidates." in shown and "These are the first 50 of 60 candidates." in shown
    labels = [label.get_text() for label in search.plot.candidates().get_yticklabels()]
    assert "…" not in shown and all(re.fullmatch(r"alpha=[\d.]+,\sfit_intercept=(True|False)", text) for text in labels)


def test_a_notebook_shows_the_answer_and_folds_the_rest():
    result = ts.evaluate(Y, y_score={"old": blurred(P, 2), "new": P})
    opening, folded = result._repr_html_().split("<details>")
    assert text_of(opening).startswith("Use new.")
    assert opening.count("<table") == 1 and folded.count("<table") > 1


def test_an_old_result_says_which_figures_are_not_its_saved_models():
    result = ts.load(Path(__file__).parents[1] / "stored/24d235c/search.json")
    promised = result.to_dict()["final_model"]["expected"][0]
    page = result.to_html()
    shown = re.search(r"The saved model ([\d.]+) ", text_of(page.partition("</header>")[0]))[1]
    assert shown == written_like(shown, promised["value"])
    metrics = section(result, "How does the model score on each metric?")
    assert "These figures come from the search's cross-validation, and not from the saved model." in metrics


def test_models_without_intervals_get_no_verdicts():
    result = ts.evaluate(P + Y, {"a": P + Y + 1, "b": P + Y + 2, "c": P + Y + 4}, intervals=None)
    assert section(result, "How far apart are the models?").startswith("Their RMSE runs from 1.00 to 4.00.")
    assert "clearly" not in text_of(result.to_html())


def test_the_first_screen_charts_the_rule_that_fails():
    result = ts.evaluate(Y, y_score=P, require=["roc_auc>=0.6", "recall>=0.95"])
    chart = text_of(result.to_html().partition('<div id="answer-chart">')[2].partition("</figure>")[0])
    shown = re.match(r"Recall, for the rule recall>=0\.95 .* Required 0\.950* (\S+) ", chart)[1]
    assert shown == written_like(shown, result["recall"].value)
    assert "ROC AUC higher is better" in section(result, "What do the other metrics say?")
