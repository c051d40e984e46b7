"""Metrics that are best at a value, and not at either end."""

import numpy as np
import pytest
from pytest import approx
from sklearn.dummy import DummyRegressor

import truescore as ts


def mean_error(truth, values, sample_weight):
    return np.average(values - truth, weights=sample_weight)


BIAS = ts.metrics.custom(mean_error, needs="values", best=0)
TRUTH, NOISE = np.random.default_rng(0).normal(size=(2, 400))
NOISE -= NOISE.mean()


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [(1, 0.3, "better"), (-1, -0.3, "better"), (0.3, 1, "worse"), (0.2, -1, "worse"), (0.5, -0.49, "inconclusive")],
)
def test_the_better_model_is_the_one_nearer_the_target(old, new, verdict):
    ev = ts.evaluate(TRUTH, {"old": TRUTH + NOISE + old, "new": TRUTH + NOISE + new}, metrics=BIAS)
    found = ev.compare("old", "new")[BIAS]
    assert (found.value, found.verdict) == (approx(new - old), verdict)


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_slice_is_weak_on_either_side_of_the_target(shift):
    part = np.arange(400) < 100
    ev = ts.evaluate(TRUTH, TRUTH + NOISE + shift * part, metrics=BIAS, by={"part": part})
    assert ev.slices.select("slice", "flagged").rows() == [("True", True), ("False", False)]
    assert ev["baseline", BIAS].value == approx(0, abs=1e-9)
    assert "nearer 0.0 is better" in ev.to_html()


@pytest.mark.parametrize("nested", [True, False])
def test_a_search_chooses_the_candidate_nearest_the_target(nested):
    model, grid = DummyRegressor(strategy="constant"), {"constant": [-2, -0.5, 1, 3]}
    found = ts.search(model, grid, NOISE[:, None], TRUTH, scoring=BIAS, nested=nested, cv=3)
    assert found.best_params == {"constant": -0.5}
    assert found.expected.value == approx(-0.5 - TRUTH.mean(), abs=0.01)
