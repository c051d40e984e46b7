"""Out-of-fold scores whose level differs from one fit to the next."""

import numpy as np
import pytest

import truescore as ts

RNG = np.random.default_rng(0)
FOLD = np.arange(900) % 5
CLASSES = RNG.integers(0, 3, 900)
SCORES = {model: np.eye(3)[CLASSES] + RNG.normal(size=(900, 3)) for model in "ab"}


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "roc_auc_ovr"])
@pytest.mark.parametrize("step", [1, 10])
def test_a_level_for_each_fold_changes_neither_the_difference_nor_its_interval(metric, step):
    def difference(levels):
        scores = {model: values + levels[:, None] for model, values in SCORES.items()}
        truth = CLASSES
        if metric != "roc_auc_ovr":
            scores = {model: values[:, 0] for model, values in scores.items()}
            truth = CLASSES == 0
        return ts.evaluate(truth, y_score=scores, fold=FOLD, metrics=metric, score_type="margin").compare("a", "b")

    plain = difference(0 * FOLD)[metric]
    shifted = difference(step * FOLD)[metric]
    assert shifted.value == pytest.approx(plain.value)
    assert shifted.high - shifted.low == pytest.approx(plain.high - plain.low, rel=0.08)
