"""A threshold is printed in few digits, and makes the same decisions as the exact one."""

import numpy as np
import pytest
from samples import binary
from scipy import stats

import truescore as ts
from truescore.analysis.rounding import short_threshold
from truescore.engine.sorting import sort_scores

Y, P = binary()
GOALS = [
    *({"require": rule} for rule in ("recall>=0.9", "specificity>=0.8", "precision>=0.6", "recall>=0.999")),
    *({"maximize": "f1"}, {"costs": {"fp": 1, "fn": 5}}, {"share": 0.1}),
]


@pytest.mark.parametrize(
    ("scores", "threshold", "short"),
    [
        ([0.1, 0.43712345], 0.43712345, 0.437),
        ([0.43701, 0.43712345], 0.43712345, 0.4371),
        ([0.437, 0.43712345], 0.43712345, 0.4371),
        ([-2.0, -1.23456], -1.23456, -1.24),
        ([0.00234567, 1], 0.00234567, 0.00234),
        ([0, 1], 0.0, 0.0),
        ([0.1, 0.9312], np.nextafter(0.9312, 1), 0.932),
        ([0.1, np.nextafter(0.1, 1)], np.nextafter(0.1, 1), np.nextafter(0.1, 1)),
        # Given as a threshold, 0.7 would also take in the float32 score that stands for 0.7.
        ([float(np.float32(0.7)), 0.70049], 0.70049, 0.7004),
    ],
)
def test_the_short_form(scores, threshold, short):
    ranked = sort_scores(np.array([False, True]), np.array(scores, float))
    assert short_threshold(ranked, float(threshold)) == short


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize("goal", GOALS, ids=str)
def test_a_printed_threshold_makes_the_same_decisions(goal, kind):
    scores = P.astype(kind)
    cut = ts.choose_threshold(Y, scores, **goal)
    exact = cut.uncertified if cut.value is None else cut.value
    short = cut.to_dict()["threshold"]["short"]
    assert exact in scores.tolist() and len(repr(short)) <= 8
    assert np.array_equal(scores >= short, scores >= exact)
    assert ts.evaluate(Y, y_score=scores, threshold=short).to_dict()["errors"] == cut.to_dict()["errors"]
    assert repr(short) in repr(cut) and repr(exact) not in repr(cut)


def test_the_thresholds_of_a_curve_are_short_and_give_its_counts(rng):
    weights = rng.integers(1, 4, len(Y))
    (curve,) = ts.evaluate(Y, y_score=P, counts=weights).to_dict()["charts"][0]["curves"]
    assert max(len(repr(threshold)) for threshold in curve["thresholds"]) <= 10
    called = np.array(curve["thresholds"])[:, None] <= P
    assert (curve["tp"], curve["fp"]) == ((called @ (weights * Y)).tolist(), (called @ (weights * (1 - Y))).tolist())


def test_a_certificate_covers_the_whole_gap_below_its_threshold(rng):
    """The share of new uniform negatives under the kth lowest of n follows Beta(k, n + 1 - k)."""
    negatives = rng.random(200)
    scores = np.r_[negatives, rng.random(200) + 0.5]
    cut = ts.choose_threshold(np.arange(400) >= 200, scores, require="specificity>=0.8")
    under = np.count_nonzero(negatives < cut.to_dict()["threshold"]["short"])
    assert stats.beta.cdf(0.8, under, 201 - under) <= 0.05
