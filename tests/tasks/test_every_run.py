"""No finding or rate of a recipe depends on which of its runs was given first."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import truescore as ts

RNG = np.random.default_rng(0)
ROWS = 200
SIGNAL = RNG.normal(size=ROWS)
RISK = expit(2 * SIGNAL)
TRUTH = (RNG.random(ROWS) < RISK).astype(int)
LOGITS = 3 * RNG.normal(size=(ROWS, 3))
STATED = softmax(LOGITS, axis=1)
CLASSES = LOGITS.argmax(axis=1)
LABELS = (LOGITS > 0).astype(int)
DURATIONS = RNG.exponential(np.exp(-SIGNAL))
BAND = {0.1: SIGNAL - 1, 0.9: SIGNAL + 1}
QRELS = {f"q{query}": {"good": 1, "bad": 0} for query in range(20)}
RIGHT = {query: {"good": 2.0, "bad": 1.0} for query in QRELS}
WRONG = {query: {"good": 1.0, "bad": 2.0} for query in QRELS}


def binary(runs):
    return ts.evaluate(TRUTH, y_score=runs)


def survival(runs):
    return ts.evaluate_survival(DURATIONS, np.ones(ROWS, int), runs)


@pytest.mark.parametrize(
    ("code", "evaluate", "sound", "faulty"),
    [
        ("inverted-scores", binary, RISK, 1 - RISK),
        ("never-predicted", binary, RISK, RISK / 3),
        ("clipped-probabilities", binary, RISK, RISK.round()),
        (
            "class-order",
            lambda runs: ts.evaluate(CLASSES, y_score=runs),
            softmax(LOGITS, 1),
            softmax(LOGITS, 1)[:, ::-1],
        ),
        ("never-predicted", lambda runs: ts.evaluate(LABELS, runs), LABELS, LABELS * [1, 1, 0]),
        ("heavy-tailed-errors", lambda runs: ts.evaluate(SIGNAL, runs), SIGNAL + 1, SIGNAL + 99 * np.eye(ROWS)[0]),
        ("crossing-quantiles", lambda runs: ts.evaluate(SIGNAL, quantiles=runs), BAND, {0.1: RISK, 0.9: -RISK}),
        ("inverted-scores", survival, SIGNAL, -SIGNAL),
        ("nothing-judged", lambda runs: ts.evaluate_retrieval(QRELS, runs), RIGHT, {q: {"x": 1.0} for q in QRELS}),
    ],
)
def test_a_fault_in_a_later_run_is_found(code, evaluate, sound, faulty):
    (finding,) = (finding for finding in evaluate(ts.Runs([sound, faulty, sound])).findings if finding.code == code)
    assert finding.message.startswith("The model, in the 2nd of its 3 runs, ")


def test_a_fault_in_several_runs_is_one_finding():
    result = binary({"a": RISK, "b": ts.Runs([1 - RISK, RISK, 1 - RISK])})
    (finding,) = (finding for finding in result.findings if finding.code == "inverted-scores")
    assert finding.models == ("b",)
    assert finding.message.startswith('Model "b", in the 1st of its 3 runs, scores')
    assert finding.message.endswith(" This was also found in 1 other run.")


@pytest.mark.parametrize(("truth", "worse"), [(CLASSES, CLASSES.clip(0, 1)), (LABELS, LABELS * [1, 1, 0])])
def test_rates_by_class_are_means_over_the_runs(truth, worse):
    result = ts.evaluate(truth, ts.Runs([truth, worse]))
    table = result.per_class()
    assert table["recall"].to_list() == [1, 1, 0.5]
    assert table["precision"].mean() == pytest.approx(result["precision_macro"].value)


def test_the_answer_says_which_errors_are_of_the_first_run():
    assert "The model misses 50% of class 2.\n" in str(ts.evaluate(CLASSES, ts.Runs([CLASSES.clip(0, 1), CLASSES])))
    result = ts.evaluate(TRUTH, ts.Runs([(RISK > 0.9).astype(int), TRUTH]))
    assert "These are the errors of the first training run." in " ".join(str(result).split())


def test_a_first_run_that_collapsed_does_not_make_the_recipe_a_constant():
    result = ts.evaluate(SIGNAL, ts.Runs([np.full(ROWS, SIGNAL.mean()), *(SIGNAL + 0.01 * run for run in range(7))]))
    assert result.compare("baseline", "model")["rmse"].verdict == "better"


def test_queries_are_compared_over_all_runs():
    result = ts.evaluate_retrieval(QRELS, {"a": ts.Runs([RIGHT, WRONG]), "b": RIGHT}, metrics="mrr")
    assert result.disagreements("a", "b")["difference"].to_list() == [0.25] * len(QRELS)
    assert not result.findings
    assert not any("first run" in note for note in result.details().splitlines())


def test_passes_of_single_items_are_drawn_within_a_run():
    scores = {"score": [1, 1, 0, 0] * 10, "run": ["a", "a", "b", "b"] * 10, "item": np.repeat(range(10), 4)}
    result = ts.evaluate_items(**scores, metrics="pass@2")
    assert result.inspect(0)["pass@2"].item() == result["pass@2"].value == 0.5


def test_shares_below_quantiles_and_the_hash_cover_all_runs():
    results = [ts.evaluate(SIGNAL, quantiles=ts.Runs([BAND, {0.1: SIGNAL + by, 0.9: SIGNAL + 2}])) for by in (1, 1.5)]
    first, second = (result.to_dict() for result in results)
    assert first["level_shares"][0]["shares"] == [0.5, 1]
    assert first["provenance"]["data_hash"] != second["provenance"]["data_hash"]
