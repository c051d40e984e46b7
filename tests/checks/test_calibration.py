"""The finding that stated probabilities are off."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import truescore as ts


def test_doubled_risks_of_a_rare_event_are_miscalibrated(rng):
    """It predicts 400 events where 200 occur."""
    risk = rng.beta(2, 98, 10_000)
    ev = ts.evaluate(rng.random(10_000) < risk, y_score=2 * risk)
    assert "miscalibrated" in [finding.code for finding in ev.findings]


def is_flagged(result):
    return "miscalibrated" in [finding.code for finding in result.findings]


@pytest.mark.parametrize(("factor", "expected"), [(0.5, True), (1, False), (1.1, False), (2, True)])
@pytest.mark.parametrize("layout", ["rows", "groups", "weights", "the other class", "three classes"])
def test_risks_of_a_rare_event(rng, factor, expected, layout):
    risk = rng.beta(2, 198, 30_000)
    y, stated = rng.random(30_000) < risk, factor * risk
    arguments = {
        "rows": {},
        "groups": {"groups": np.arange(30_000) // 30},
        "weights": {"sample_weight": rng.uniform(100, 300, 30_000)},
        "the other class": {"y_true": ~y, "y_score": 1 - stated},
        "three classes": {
            "y_true": np.where(y, 2, rng.random(30_000) < 0.3),
            "y_score": np.column_stack([0.7 * (1 - stated), 0.3 * (1 - stated), stated]),
        },
    }[layout]
    assert is_flagged(ts.evaluate(**{"y_true": y, "y_score": stated} | arguments, metrics=["accuracy"])) == expected


def test_events_that_come_by_whole_groups_are_not_counted_as_independent():
    """The stated 2% is right, but a sample of 100 groups often has no event, or twice too many."""
    groups = np.arange(100).repeat(40)
    for hit in (0, 1, 4):
        y = (groups < hit) | (np.arange(4000) == 3999)
        assert not is_flagged(ts.evaluate(y, y_score=np.full(4000, 0.02), groups=groups, metrics=["accuracy"]))
    assert is_flagged(ts.evaluate(y, y_score=np.full(4000, 0.02), metrics=["accuracy"]))


@pytest.mark.parametrize(("weight", "expected"), [(1, False), (2, True), (0.5, True)])
def test_class_weights_misstate_a_fitted_models_risks(rng, weight, expected):
    X = rng.normal(size=(10_000, 2))
    y = (rng.random(10_000) < 1 / (1 + np.exp(4.2 - X[:, 0]))).astype(int)
    assert is_flagged(ts.cross_validate(LogisticRegression(class_weight={0: 1, 1: weight}), X, y)) == expected
