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


def test_noisy_rows_with_a_large_bias_are_wrong_and_not_hard():
    age = COLUMNS["age"].to_numpy()
    errors = np.random.default_rng(1).normal(size=ROWS) * (1 + 3 * (age >= 80)) + (age - 50) / 20
    result = ts.evaluate(LOGITS + errors, LOGITS, explore=COLUMNS)
    (oldest,) = result.weak_spots.filter(rule="age > 80").iter_rows(named=True)
    assert oldest["kind"] == "wrong"
    assert oldest["observed"] - oldest["stated"] == pytest.approx(2, abs=0.4)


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


def test_the_luck_of_groups_is_no_spot_where_time_crosses_them():
    groups = np.tile(np.arange(100), 25)

    def is_flagged(seed):
        rng = np.random.default_rng(seed)
        columns = {name: rng.integers(0, 100, 100)[groups] for name in "abcdefgh"}
        truth = rng.normal(size=100)[groups] + rng.normal(size=2500) / 2
        related = {"groups": groups, "time": np.arange(2500) // 100, "intervals": None}
        return len(ts.evaluate(truth, rng.normal(size=2500) / 9, explore=columns, **related).weak_spots) > 0

    assert sum(map(is_flagged, range(8))) <= 1


def test_a_planted_bias_is_found_where_time_crosses_groups():
    related = {"groups": np.arange(ROWS) % 100, "time": np.arange(ROWS) // 100}
    assert spots(LOGITS + 3 * LUCK + SPOT - 1.5, "wrong", y_pred=LOGITS, **related)[0]["in_common"] > 0.8


@pytest.mark.parametrize("repeats", [1, 2])
def test_counted_rows_give_the_figures_of_the_rows_that_they_stand_for(repeats):
    cells = [(shop, risk, truth) for shop in range(8) for risk in (0.2, 0.3, 0.4) for truth in (0, 1)]
    shops, risks, truth = np.array(cells * repeats).T
    rates = risks + 0.15 * (shops == 0)
    counts = np.round(10_000 * np.where(truth, rates, 1 - rates))
    repeated = {"row_id": np.arange(96) % 48, "fold": np.arange(96) // 48 * 2 + shops % 2} if repeats > 1 else {}
    result = ts.evaluate(truth, y_score=risks, counts=counts, explore={"shop": shops}, **repeated)
    (spot,) = result.weak_spots.filter(kind="wrong").iter_rows(named=True)
    assert (spot["rule"], spot["rows"], spot["share"]) == ("shop is 0", 30_000, 0.125)
    assert spot["confirmed_on"] == pytest.approx(15_000, abs=400)
    assert (spot["stated"], spot["observed"]) == pytest.approx((0.3, 0.45), abs=0.012)
    assert spot["low"] < np.average((truth - risks) ** 2, weights=counts * (shops == 0)) < spot["high"]


def test_rows_with_a_better_score_than_the_others_are_not_hard():
    errors = np.random.default_rng(1).normal(size=ROWS) * (1 + SPOT)
    errors[np.flatnonzero(~SPOT)[:20]] = 5000
    assert all(spot["value"] > spot["elsewhere"] for spot in spots(LOGITS + errors, "hard", y_pred=LOGITS))


def test_rounding_errors_make_no_spot():
    truth = 10 * COLUMNS["age"].to_numpy() + 100 * LUCK
    assert ts.evaluate(truth, truth + 0.1, explore=COLUMNS).weak_spots.is_empty()
    assert not spots(truth, "wrong", y_pred=0.9 * truth)


def test_the_rule_does_not_hold_where_no_spot_could_be_confirmed():
    ages = COLUMNS["age"].to_numpy()
    truth = np.where(ages < 20, 0.95, RISKS) > LUCK
    result = ts.evaluate(truth, y_score=RISKS, groups=ages // 5, explore=COLUMNS.select("age"))
    (rule,) = result.check("weak_spots==0")
    assert (rule.result, rule.reason) == ("not shown", "the rows cannot show how large a spot could have been missed")


def test_labels_beside_another_models_probabilities_are_not_cleared_of_bias():
    result = ts.evaluate(RISKS > LUCK, y_score={"risks": RISKS}, y_pred={"labels": RISKS > 0.2}, explore=COLUMNS)
    (rule,) = result.check("labels: weak_spots==0")
    assert (rule.result, rule.reason[:43]) == ("not shown", "these predictions cannot show a wrong spot,")
    assert "These scores cannot show whether the spot can be mended." in " ".join(str(result).split())


def test_a_regressed_spot_is_not_also_called_hard():
    scores = {"old": LUCK < 0.6, "new": LUCK[::-1] < np.where(SPOT, 0.2, 0.8)}
    assert ts.evaluate_items(scores, explore=COLUMNS).weak_spots["kind"].to_list() == ["regressed"]


def test_a_perfect_model_states_no_size_of_a_missed_spot():
    said = " ".join(str(ts.evaluate(LOGITS, LOGITS, explore=COLUMNS)).split())
    assert "No weak spot was found" in said
    assert "missed" not in said


def test_a_bias_in_a_few_heavy_rows_counts_by_their_weight():
    is_heavy = np.arange(ROWS) % 5 == 0
    # Unweighted, the errors in the spot cancel out.
    truth = LOGITS + LUCK - 0.5 + SPOT * np.where(is_heavy, 1, -0.25)
    (spot,) = spots(truth, "wrong", y_pred=LOGITS, sample_weight=np.where(is_heavy, 20, 1))
    assert spot["in_common"] > 0.8
    assert spot["observed"] - spot["stated"] == pytest.approx(0.8, abs=0.15)


def test_a_bias_that_is_certain_but_tiny_is_no_spot():
    shops, truth = np.divmod(np.arange(80), 2)
    rates = 0.3 + 0.02 * (shops < 8)
    counts = np.round(1e6 * np.where(truth, rates, 1 - rates))
    assert ts.evaluate(truth, y_score=np.full(80, 0.3), counts=counts, explore={"shop": shops}).weak_spots.is_empty()


def test_overconfidence_gives_the_stated_and_the_true_share_of_right_answers():
    stated = np.where(np.arange(ROWS) % 2, 0.9, 0.1)
    (spot,) = spots(np.where(SPOT, 0.5, stated) > LUCK, "wrong", y_score=stated)
    assert spot["symptom"] == "overconfidence"
    assert (spot["stated"], spot["observed"]) == pytest.approx((0.9, 0.5), abs=0.08)
