"""The search for weak spots and their confirmation, on tables whose truth is known."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import truescore as ts

ROWS = 6000
RNG = np.random.default_rng(0)
COLUMNS = pl.DataFrame({name: RNG.integers(0, 100, ROWS) for name in ("age", "income", "visits", "weight")})
SPOT = ((COLUMNS["age"] < 30) & (COLUMNS["income"] >= 70)).to_numpy()
LOGITS = (COLUMNS["visits"].to_numpy() - 70) / 25 + RNG.normal(size=ROWS) / 2
RISKS = expit(LOGITS)
LUCK = RNG.random(ROWS)


def spots(truth, kind, **arguments):
    """Return the result's spots of one kind, each with the share of its rows that are those of SPOT."""
    result = ts.evaluate(truth, explore=COLUMNS, **arguments)
    listed = []
    for index, spot in enumerate(result.weak_spots.iter_rows(named=True)):
        rows = result.weak_spot_rows(index)
        assert spot["rows"] == len(rows)
        listed += [spot | {"in_common": SPOT[rows].sum() / max(SPOT.sum(), len(rows))}] * (spot["kind"] == kind)
    return listed


def test_a_planted_bias_is_one_wrong_spot_with_unflattered_figures():
    true_risks = expit(LOGITS + 1.5 * SPOT)
    (spot,) = spots(true_risks > LUCK, "wrong", y_score=RISKS)
    assert spot["in_common"] > 0.8
    assert spot["low"] < np.mean((true_risks * (1 - 2 * RISKS) + RISKS**2)[SPOT]) < spot["high"]


@pytest.mark.parametrize("stated", [RISKS, expit(2 * LOGITS + 1)], ids=["calibrated", "miscalibrated everywhere"])
def test_rows_that_are_only_uncertain_are_hard_and_not_wrong(stated):
    assert spots(RISKS > LUCK, "hard", y_score=stated)
    assert not spots(RISKS > LUCK, "wrong", y_score=stated)


def test_the_only_rows_that_a_biased_regressor_gets_right_are_not_wrong():
    assert not any(
        spot["in_common"] > 0.5 for spot in spots(LOGITS + 3 * LUCK - 1.5, "wrong", y_pred=LOGITS + 0.6 * ~SPOT)
    )


def test_a_regressors_bias_is_wrong_and_its_noise_is_hard():
    noise = np.random.default_rng(1).normal(size=ROWS)
    assert spots(LOGITS + noise + 0.7 * SPOT, "wrong", y_pred=LOGITS)[0]["in_common"] > 0.8
    assert spots(LOGITS + noise * (1 + SPOT), "hard", y_pred=LOGITS)[0]["in_common"] > 0.8
    assert not spots(LOGITS + noise * (1 + SPOT), "wrong", y_pred=LOGITS)


def test_the_leader_has_regressed_only_where_it_is_behind():
    truth, old, new = np.random.default_rng(2).normal(size=(3, ROWS))

    def regressed(error_in_spot):
        models = {"old": truth + old, "new": truth + new * np.where(SPOT, error_in_spot, 0.3)}
        return spots(truth, "regressed", y_pred=models)

    (spot,) = regressed(2.0)
    assert (spot["model"], spot["in_common"] > 0.8) == ("new", True)
    assert not regressed(0.9)


def test_a_class_that_is_too_rarely_predicted_in_a_spot_is_wrong():
    stated = np.random.default_rng(3).dirichlet([2, 2, 2], ROWS)
    truth = (stated.cumsum(axis=1) < LUCK[:, None]).sum(axis=1)
    truth[SPOT & (np.arange(ROWS) % 5 < 2)] = 2
    assert spots(truth, "wrong", y_score=stated)[0]["in_common"] > 0.8


def test_the_luck_of_groups_is_no_spot():
    def flags(seed, **related):
        rng = np.random.default_rng(seed)
        columns = {name: rng.integers(0, 100, 60).repeat(30) for name in ("age", "income", "visits")}
        truth = rng.normal(size=60).repeat(30) + rng.normal(size=1800)
        return (
            len(ts.evaluate(truth, rng.normal(size=1800) / 9, explore=columns, metrics="mae", **related).weak_spots) > 0
        )

    assert sum(flags(seed) for seed in range(10)) >= 8
    assert sum(flags(seed, groups=np.arange(1800) // 30) for seed in range(10)) <= 1
