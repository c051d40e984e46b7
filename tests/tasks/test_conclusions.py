"""What each task says of its leading model, on the first screen and in the page's sections, is true."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import binary, blurred, from_counts
from scipy import stats
from sklearn.linear_model import RidgeClassifier

import truescore as ts
from truescore.document.details import Extras
from truescore.tasks.phrases import share

Y, P = binary()
STORED = Path(__file__).parents[1] / "stored"


def sections(result):
    report = result._report(Extras(has_charts=True))
    return {section.title: section for section in report.details.sections(report.document) if section}


def highlights(result):
    report = result._report(Extras())
    return report.details.highlights(report.document, report.document.shown_models[0])


def threshold_fit(result):
    report = result._report(Extras())
    return report.details.threshold_fit(report.document, report.document.shown_models[0])


def message(result, code):
    (text,) = (finding.message for finding in result.findings if finding.code == code)
    return text


SAMPLES = {
    "one class": lambda: ts.evaluate(np.zeros(30, int), y_score=P[:30], pos_label=1),
    "only positives": lambda: ts.evaluate(np.ones(30, int), y_score=P[:30]),
    "perfect": lambda: ts.evaluate(np.arange(30) % 3, np.arange(30) % 3),
    "no positive class": lambda: ts.evaluate(np.array(["a", "b"])[Y], np.array(["a", "b"])[(P > 0.5) * 1]),
    "ranks": lambda: ts.evaluate(Y, y_score=P * 100, metrics=["average_precision"]),
    "weights": lambda: ts.evaluate(Y, y_score=P, sample_weight=P + 0.1),
    "mixed outputs": lambda: ts.evaluate(Y, {"labels": P > 0.5}, y_score={"scores": P}),
    "many models": lambda: ts.evaluate(Y, y_score={f"m{n}": blurred(P, 9 - n, n) for n in range(9)}, intervals=None),
    "exact numbers": lambda: ts.evaluate(P, P),
    "constant truth": lambda: ts.evaluate(np.full((30, 2), 2.5), np.c_[P[:30], P[:30]]),
    "targets in units": lambda: ts.evaluate(np.c_[P, 9 * P], np.c_[P, P], metrics=["rmse"]),
    "labels without rows": lambda: ts.evaluate(np.c_[Y, 0 * Y], np.c_[Y, 0 * Y]),
    "one quantile": lambda: ts.evaluate(P, quantiles={0.3: P - 0.1}, time=np.arange(400), horizon=np.arange(400) % 2),
    "equal items": lambda: ts.evaluate_items({"a": np.ones(12), "b": np.ones(12)}),
    **{f"{path.parent.name} {path.stem}": lambda path=path: ts.load(path) for path in sorted(STORED.glob("*/*.json"))},
}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_section_is_a_question_with_an_answer(name):
    result = SAMPLES[name]()
    assert len(highlights(result)) <= 2 and threshold_fit(result) != ""
    for title, section in sections(result).items():
        assert title.endswith("?") and section.conclusion.endswith(".") and "nan" not in section.conclusion
        assert all(table.title and table.rows for panel in section.panels for table in panel.tables)


@pytest.mark.parametrize(("part", "text"), [(0, "0%"), (0.004, "0.4%"), (0.81, "81%"), (0.9996, "99.96%"), (1, "100%")])
def test_a_share_reads_as_none_or_all_only_if_it_is(part, text):
    assert share(part) == text


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ([10, 71, 19], ["The model misses 81% of class 2, and mostly calls those rows 1."]),
        ([40, 40, 20], ["The model misses 80% of class 2."]),
        ([0, 3, 1], ["The model misses 3 of 4 rows of class 2, and calls those rows 1."]),
        ([2, 3, 95], []),
    ],
)
def test_the_class_that_is_missed_most_is_highlighted(row, said):
    assert highlights(ts.evaluate(*from_counts([[95, 5, 0], [5, 95, 0], row]))) == said


def test_a_threshold_that_misses_most_positives_is_highlighted():
    truth, called = from_counts([[290, 10], [80, 20]])
    result = ts.evaluate(truth, y_score=0.2 + 0.5 * called)
    said = "At threshold 0.5, the model finds 20 of 100 rows of class 1 (20%) and raises 10 false alarms."
    assert highlights(result) == [said] and highlights(ts.evaluate(Y, y_score=P)) == []


def test_the_way_in_which_a_default_threshold_is_off(tags):
    assert threshold_fit(ts.evaluate(Y, y_score=P / 1.8)) == "0.5 is too high a threshold for it"
    assert threshold_fit(ts.evaluate(Y, y_score=P**0.1)) == "0.5 is too low a threshold for it"
    assert threshold_fit(ts.evaluate(tags[0], y_score=tags[1] / 2)) == "0.5 is too high a threshold for it"
    assert threshold_fit(ts.evaluate(Y, y_score=P)) is None
    assert threshold_fit(ts.evaluate(Y, y_score=P, threshold=0.95)) is None


def test_sections_open_on_the_leader_and_list_the_negative_class_first():
    truth = np.array(["no", "a yes"])[Y]
    scores = {"worst": blurred(P, 5), "middle": blurred(P, 2), "best": P}
    shown = sections(ts.evaluate(truth, y_score=scores, pos_label="a yes"))
    slider = shown["What would another threshold do?"].slider
    matrix = shown["How many misses and false alarms are there?"].matrices[0]
    assert (slider.curves[0].model, matrix.title) == ("best", "best")
    assert matrix.labels == [slider.negative, slider.positive] == ["no", "a yes"]
    assert matrix.counts[0][1] == np.sum((P >= 0.5) & (Y == 0))
    assert matrix.notes[0].startswith("False alarms (Type I errors): ")


@pytest.mark.parametrize(("scale", "has_dot"), [(1, True), (100, False)])
def test_a_dot_is_explained_only_where_there_is_one(scale, has_dot):
    figures = sections(ts.evaluate(Y, y_score=P * scale))["How well do the scores separate the classes?"].figures
    assert ["A dot" in figure.caption for figure in figures[:2]] == [has_dot] * 2


def test_mistakes_in_the_order_of_their_scores_are_not_said_to_be_in_row_order(rng):
    truth = rng.integers(0, 3, 150)
    study = ts.cross_validate(RidgeClassifier(), np.eye(3)[truth] + rng.normal(size=(150, 3)), truth)
    (table,) = sections(study)["Which mistakes are the most confident?"].panels[0].tables
    assert table.title == "Most confident mistakes"
    (table,) = (
        sections(ts.evaluate(truth, truth[::-1], fold=rng.integers(0, 3, 150)))["Which rows are wrong?"]
        .panels[0]
        .tables
    )
    assert [int(row[0]) for row in table.rows] == np.flatnonzero(truth != truth[::-1])[:10].tolist()


def test_pooled_counts_are_labelled():
    question = "How many misses and false alarms are there?"
    note = "These figures pool all 4 folds, so they can differ from the means over folds."
    pooled = sections(ts.evaluate(Y, y_score=P, fold=np.arange(400) % 4))[question]
    assert note in pooled.note and pooled.panels[0].tables[0].notes == [note]
    assert pooled.conclusion.startswith("At threshold 0.5 and over all folds, ")
    assert "fold" not in sections(ts.evaluate(Y, y_score=P))[question].note


def test_a_tiny_probability_is_given_with_its_line():
    scores = P.copy()
    row = np.flatnonzero(Y)[3]
    scores[row] = 1.9e-16
    pl.DataFrame({"y": Y, "p": scores}).write_csv("tiny.csv")
    result = ts.evaluate("y", y_score="p", data="tiny.csv")
    said = f"The model gives the true class a probability of 1.9e-16 on line {row + 2}."
    assert message(result, "clipped-probabilities").startswith(said)


def test_the_weakest_labels_are_named_and_drawn_first():
    truth = np.tile(Y[:, None], 4)
    called = truth * (np.arange(400)[:, None] < [400, 40, 300, 100])
    result = ts.evaluate(truth, called, labels=list("abcd"))
    f1 = 2 * called.sum(axis=0) / (called + truth).sum(axis=0)
    assert highlights(result) == [f'By F1, the model is weakest on the labels "b" ({f1[1]:.2f}) and "d" ({f1[3]:.2f}).']
    ranking = sections(result)["Which labels are hardest?"].figures[0].drawing
    assert [row.name for row in ranking.rows] == list("bdca")


def test_targets_are_compared_by_a_metric_without_units(rng):
    truth = rng.normal(size=(300, 2)) * [1000, 1]
    result = ts.evaluate(truth, truth + rng.normal(size=(300, 2)) * [100, 2])
    small, large = result.per_target()["r2"].to_list()[::-1]
    assert highlights(result) == [
        f'The weakest target is "1", with R² {small:.2f}. The best target reaches {large:.2f}.'
    ]
    assert message(result, "no-better-than-baseline").endswith(
        "It does beat a constant prediction on 0. Judge each target by itself."
    )


def test_a_mean_error_over_targets_of_different_scales_does_not_dispute_the_leader(rng):
    truth = rng.normal(size=(300, 2)) * [1000, 1]
    noise = rng.normal(size=(300, 2))
    result = ts.evaluate(truth, {"even": truth + noise * [300, 0.3], "lopsided": truth + noise * [100, 0.9]})
    assert result["lopsided", "rmse"].value < result["even", "rmse"].value and "dissent" not in result.to_dict()


def test_a_bias_is_highlighted_only_beyond_chance(rng):
    truth, noise = rng.normal(size=(2, 600))
    noise -= noise.mean()
    (said,) = highlights(ts.evaluate(truth, truth + noise + 0.5))
    assert said.startswith("The model predicts 0.50 too high on average (95% interval 0.4")
    assert highlights(ts.evaluate(-truth, -truth - noise - 0.5)) == [said.replace("high", "low")]
    assert highlights(ts.evaluate(truth, truth + noise + 0.05)) == []
    # Six groups with errors of their own cannot show a bias that 600 independent rows would.
    groups = np.arange(600) % 6
    predicted = truth + noise / 10 + np.array([-2, -1, 0, 1, 2, 3])[groups]
    assert highlights(ts.evaluate(truth, predicted)) and not highlights(ts.evaluate(truth, predicted, groups=groups))


def test_a_column_has_the_same_digits_throughout():
    result = ts.evaluate(np.zeros(30), np.r_[1127.98, 752.423, 0.5, np.zeros(27)])
    (table,) = sections(result)["Which rows are furthest off?"].panels[0].tables
    assert [row[2] for row in table.rows[:2]] == ["1,128", "752"]
    (table,) = sections(ts.evaluate_items(np.r_[0.59, 0.737, 0.8]))["Which items are hardest?"].panels[0].tables
    assert [row[1] for row in table.rows] == ["0.590", "0.737", "0.800"]


@pytest.mark.parametrize(
    ("level", "verdict"), [(0.6, "too narrow"), (0.8, "consistent with its level"), (0.95, "too wide")]
)
def test_a_band_is_judged_against_its_stated_level(rng, level, verdict):
    truth = rng.permutation(stats.norm.ppf((np.arange(1000) + 0.5) / 1000))
    end = np.full(1000, stats.norm.ppf(0.5 + level / 2))
    said = f"The 80% band of the model is {verdict}: it holds {level:.0%} of the actual values."
    assert highlights(ts.evaluate(truth, quantiles={0.1: -end, 0.9: end})) == [said]


def test_a_band_far_from_its_level_is_not_called_consistent_for_lack_of_rows():
    truth = np.tile([0.0, 0.0, 2.0, 0.0, 2.0, 0.0], 3)
    end = np.ones(18)
    assert highlights(ts.evaluate(truth, quantiles={0.1: -end, 0.9: end})) == [
        "The 80% band of the model may be too narrow: it holds 67% of the actual values. "
        "This test is too small to be sure."
    ]


def test_many_bands_are_summed_up_by_the_one_furthest_off(rng):
    truth = rng.permutation(stats.norm.ppf((np.arange(1000) + 0.5) / 1000))
    levels = [0.01, 0.05, 0.1, 0.2, 0.3, 0.7, 0.8, 0.9, 0.95, 0.99]
    result = ts.evaluate(truth, quantiles={level: np.full(1000, stats.norm.ppf(level) / 2) for level in levels})
    said = "5 bands of the model are too narrow: for example, the 80% band holds 48% of the actual values."
    assert highlights(result) == [said]
    assert "10 quantiles from 0.01 to 0.99" in str(result)


def test_items_that_tie_are_counted():
    old, new = (np.arange(100) >= 60) * 1.0, (np.arange(100) >= 35) * 1.0
    shown = sections(ts.evaluate_items({"old": old, "new": new, "bad": np.zeros(100)}))
    worst = shown["Which items are hardest?"]
    assert worst.conclusion == "For new, 35 of the 100 items tie for the worst score, 0."
    assert worst.panels[0].tables[0].notes == ["35 items tie at a score of 0, and only 10 of them are listed."]
    gaps = shown["On which items do the two leading models differ?"]
    assert gaps.conclusion == "new does better on 25 items and old on 0. They tie on 75."
    assert gaps.panels[0].tables[0].notes == ["25 items tie at a gap of 1, and only 10 of them are listed."]
