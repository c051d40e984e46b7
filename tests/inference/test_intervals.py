import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from samples import binary, blurred, from_counts
from scipy import stats
from sklearn import metrics as sk

import truescore as ts


@pytest.mark.parametrize("matrix", [[[40, 6], [4, 50]], [[30, 0], [0, 30]], np.eye(5, dtype=int) * 20 + 1])
def test_accuracy_is_clopper_pearson(matrix):
    found = ts.evaluate(*from_counts(matrix))["accuracy"]
    exact = stats.binomtest(int(np.trace(matrix)), int(np.sum(matrix))).proportion_ci()
    assert (found.low, found.high) == approx(exact, abs=0.012)


def test_classic_is_wilson_and_mcnemar():
    y, old = from_counts([[40, 10], [15, 35]])
    new = np.where(np.arange(100) % 3 == 0, old, y)
    new[:4] = 1
    ev = ts.evaluate(y, {"old": old, "new": new}, intervals="classic")
    assert (ev["old", "recall"].low, ev["old", "recall"].high) == approx(
        stats.binomtest(35, 50).proportion_ci(method="wilson")
    )
    gained, lost = np.sum((new == y) & (old != y)), np.sum((new != y) & (old == y))
    assert ev.compare("old", "new")["accuracy"].p_value == approx(stats.binomtest(gained, gained + lost).pvalue)


def test_losses_are_compared_by_the_paired_t_test():
    y, old, new = np.random.default_rng(0).normal(size=(3, 5000))
    found, test = (
        ts.evaluate(y, {"old": old, "new": new}).compare("old", "new")["mae"],
        stats.ttest_rel(abs(y - new), abs(y - old)),
    )
    assert (found.low, found.high, found.p_value) == approx((*test.confidence_interval(), test.pvalue))


def test_a_perfect_score_on_few_rows_is_not_certain():
    assert ts.evaluate([0] * 10 + [1] * 10, y_score=np.linspace(0, 1, 20))["roc_auc"].low < 0.85


@pytest.mark.parametrize("argument", ["groups", "row_id", "time"])
def test_copies_of_a_row_add_no_evidence(argument):
    y, p = binary(100)
    plain = ts.evaluate(y, y_score=p)["roc_auc"]
    copied = ts.evaluate(y.repeat(20), y_score=p.repeat(20), **{argument: np.arange(100).repeat(20)})["roc_auc"]
    # Groups get Student's t, and scores in time order room for slow changes.
    most = {"row_id": 1 + 1e-6, "groups": 1.1, "time": 3}[argument]
    assert 1 - 1e-6 < (copied.high - copied.low) / (plain.high - plain.low) < most


def test_weight_scale_and_zero_weights_change_nothing():
    y, p = binary()
    weights = np.arange(400) % 4
    scaled, kept = ts.evaluate(y, y_score=p, sample_weight=weights * 1e9), weights > 0
    dropped = ts.evaluate(y[kept], y_score=p[kept], sample_weight=weights[kept])
    assert scaled.frame()["value", "low", "high"].to_numpy() == approx(
        dropped.frame()["value", "low", "high"].to_numpy()
    )


def test_too_few_units_give_a_reason_and_no_interval():
    truth, values = np.arange(50) + 0.5, np.arange(50) * 1.1
    classic = ts.evaluate(truth, values, groups=np.arange(50) % 9, intervals="classic")["rmse"]
    alone = ts.evaluate(truth, values, groups=np.zeros(50, int))["rmse"]
    assert np.isnan([classic.low, alone.low]).all()
    assert ("10 groups" in classic.reason, "one of the groups" in alone.reason) == (True, True)


@given(
    seed=st.integers(0, 10**6),
    noise=st.floats(0.1, 2),
    kind=st.sampled_from(["robust", "classic"]),
    folded=st.booleans(),
)
def test_interval_p_value_and_verdict_agree(seed, noise, kind, folded):
    y, p = binary(200, seed)
    ev = ts.evaluate(
        y, y_score={"old": blurred(p, noise), "new": p}, intervals=kind, fold=np.arange(200) % 4 if folded else None
    )
    for name, found in ev.compare("old", "new").items():
        assert (found.low > 0 or found.high < 0) == (found.p_value < 0.05) == (found.verdict != "inconclusive")
        assert found.value == approx(ev["new", name].value - ev["old", name].value)
        assert ev.compare("new", "old")[name].high == -found.low


def test_identical_models_have_p_of_one():
    y, p = binary()
    assert {found.p_value for found in ts.evaluate(y, y_score={"a": p, "b": p}).compare("a", "b").values()} == {1}


def test_rounding_is_no_difference():
    y, guess = np.random.default_rng(0).normal(size=(2, 500))
    found = ts.evaluate(y, {"a": guess, "b": y + (guess - y) * (1 - 1e-14)}).compare("a", "b")
    assert {difference.verdict for difference in found.values()} == {"inconclusive"}


def test_verdicts_know_the_direction_and_follow_holm():
    y, p = binary(2000)
    ev = ts.evaluate(y, y_score={"old": blurred(p, 1.5), "new": p, "same": blurred(p, 1.5, seed=2)})
    loss, other = (ev.compare("old", name)["log_loss"] for name in ("new", "same"))
    assert (loss.value < 0, loss.verdict, other.verdict) == (True, "better", "inconclusive")
    assert loss.p_adjusted == approx(2 * loss.p_value)
    assert other.rows_needed > 2000
    assert ev.compare("baseline", "new")["recall"].verdict == "inconclusive"


def test_no_verdict_on_four_positives():
    y = np.array([1] * 4 + [0] * 200)
    found = ts.evaluate(y, y_score={"old": 1.0 - y, "new": y * 1.0}).compare("old", "new")["roc_auc"]
    assert (found.value, found.verdict) == (1, "inconclusive")


@pytest.mark.parametrize("rows", [1, 2, 12])
def test_precision_on_rows_of_one_class_is_not_certain(rows):
    """With k true alarms and a pseudo-row of Gamma(1/2), precision is Beta(k, 1/2)."""
    from scipy.stats import beta

    only_positive = ts.evaluate([1] * rows, [1] * rows, metrics="precision")["precision"]
    assert only_positive.low == pytest.approx(beta.ppf(0.025, rows, 0.5), abs=0.05)
    only_negative = ts.evaluate([0] * rows, [1] * rows, metrics="precision")["precision"]
    assert only_negative.high == pytest.approx(beta.ppf(0.975, 0.5, rows), abs=0.05)
    assert ts.evaluate(["a"] * rows, ["a"] * rows, labels=list("abc"))["precision_macro"].low < 0.9


@pytest.mark.parametrize("unit", [1, 3.7, 1e6])
def test_an_interval_that_only_the_folds_widen_is_not_shaped_by_rounding(unit):
    """The overall mean has an R² of 0 in every draw, and a different R² in each fold."""
    rng = np.random.default_rng(0)
    fold = np.arange(200) % 5
    truth = unit * (rng.normal(size=200) + 0.2 * fold)
    mean = np.full(200, truth.mean())
    by_fold = np.array([sk.r2_score(truth[fold == number], mean[fold == number]) for number in range(5)])
    estimate = ts.evaluate(truth, mean, fold=fold, metrics="r2")["r2"]
    # The bounds reach out from the mean of the folds and from the pooled 0, and 0.3 errors more on the good side.
    errors = np.array([by_fold.mean() - estimate.low, estimate.high]) / by_fold.std(ddof=1)
    # A bound of 1,000 draws has a standard error of 0.085 here.
    assert errors == approx(stats.t.ppf(0.975, 199) + np.array([0, 0.3]), abs=0.17)
