"""Verdicts and the intervals of differences."""

import numpy as np

import truescore as ts


def test_any_two_of_eight_models_can_get_a_verdict(rng, y):
    """A perfect model beats one that is right 60% of the time."""
    models = {f"m{k}": np.where(rng.random(300) < 0.6, y, 1 - y) for k in range(7)} | {"perfect": y}
    assert ts.evaluate(y, models, metrics="accuracy").compare("m1", "perfect")["accuracy"].verdict == "better"


def test_many_small_classes_get_a_verdict_on_accuracy(rng):
    """Accuracy 0.63 on 3,000 rows beats 0.001, though each class has three rows."""
    truth = np.arange(3000) % 1000
    guess = np.where(rng.random(3000) < 0.63, truth, (truth + 1) % 1000)
    ev = ts.evaluate(truth, guess, task="multiclass", metrics="accuracy")
    assert ev.compare("baseline", ev.models[0])["accuracy"].verdict == "better"


def test_the_classic_interval_for_an_accuracy_difference_covers(rng, y):
    """The number of rows on which two models disagree is random too."""
    covered = 0
    for draw in rng.random((150, 300)):
        models = {"a": np.where(draw < 0.02, 1 - y, y), "b": np.where(draw > 0.65, 1 - y, y)}
        found = ts.evaluate(y, models, metrics="accuracy", intervals="classic").compare("a", "b")["accuracy"]
        covered += found.low <= 0.02 - 0.35 <= found.high
    assert covered / 150 >= 0.9


def test_a_difference_stays_in_its_possible_range(rng):
    """Two ROC AUCs differ by 1 at most, however few the groups."""
    for _ in range(20):
        groups, scores = np.arange(12) // 3, dict(zip("ab", rng.random((2, 12)), strict=True))
        found = ts.evaluate(np.arange(12) % 3 == 0, y_score=scores, groups=groups).compare("a", "b")["roc_auc"]
        assert not (found.low < -1 or found.high > 1), found


def test_certainty_that_happened_to_be_right_wins_no_verdict_on_log_loss(rng):
    """Stating 0 or 1 and being wrong once in 200 rows costs 0.18. Stating 0.98 costs 0.04."""
    verdicts = []
    for _ in range(100):
        truth = rng.random(100) < 0.3
        label = truth ^ (rng.random(100) < 0.005)
        scores = {"modest": np.where(label, 0.98, 0.02), "certain": label * 1.0}
        ev = ts.evaluate(truth, y_score=scores, metrics="log_loss")
        verdicts.append(ev.compare("modest", "certain")["log_loss"].verdict)
    assert verdicts.count("better") <= 5
