"""The kernels that sum losses and bracket medians agree with plain NumPy, on either side of a tile's edge."""

import numpy as np
import pytest

import truescore as ts
from truescore.engine.losses import ABSOLUTE, RELATIVE, SIGNED, SQUARED, Influences, Losses
from truescore.summaries.quantile import weighted_median

FORMS = {
    SIGNED: lambda y, p: y - p,
    ABSOLUTE: lambda y, p: np.abs(y - p),
    SQUARED: lambda y, p: (y - p) ** 2,
    RELATIVE: lambda y, p: np.abs((y - p) / y),
}
SIZES = [1, 1000, 1001, 3500]


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("form", FORMS)
def test_losses_and_their_sums(form, rows):
    y, p, weights = np.random.default_rng(rows).normal(size=(rows, 3)).T
    for predicted in (p, np.broadcast_to(0.3, rows), 0.3, 0.0):
        expected = FORMS[form](y, predicted)
        losses = Losses(y, predicted, form)
        assert losses.sums(None) == pytest.approx([expected.sum(), expected @ expected, rows])
        assert losses.sums(weights) == pytest.approx([weights @ expected, weights @ expected**2, weights.sum()])
        np.testing.assert_array_equal(losses.values(), expected)
        assert losses.sums(None) == pytest.approx([expected.sum(), expected @ expected, rows])


def test_an_offset_too_small_to_change_the_constant_is_still_subtracted():
    values = 1e17 + np.arange(5000) % 2 * 16
    assert Losses(values, 1e17, SQUARED, 8.0).sums(None)[0] == 64 * 5000
    assert (Losses(values, 1e17, SQUARED, 8.0).values() == 64).all()


@pytest.mark.parametrize("rows", SIZES)
def test_influences_and_their_extremes(rows):
    loss, size, other, weights, copies = np.random.default_rng(rows).random((5, rows)) + 0.5
    influences = weights * ((loss - 0.7 * size) * 2 - (other - 0.4) * 3)
    squares, high, low = Influences(loss, size, 0.7, 2.0).scan(weights, copies, Influences(other, None, 0.4, 3.0))
    assert squares == pytest.approx(np.sum(influences**2 / copies))
    assert (high, low) == ((influences / copies).argmax(), (influences / copies).argmin())


def test_a_model_does_not_differ_from_itself():
    influences = Influences(*np.random.default_rng(0).random((2, 3500)), 0.7, 1 / 3)
    assert influences.scan(None, None, influences)[0] == 0


ROWS = 100_000
VALUES = {
    "signed": lambda rng: rng.normal(1, 1, ROWS),
    "near zero": lambda rng: rng.random(ROWS) ** 3,
    "tied": lambda rng: rng.poisson(2, ROWS) + 1.0,
    "split evenly": lambda rng: rng.permutation(np.repeat([-2.0, 2.0], ROWS // 2)),
    "in step with the sample": lambda rng: rng.random(ROWS) + 5 * (np.arange(ROWS) % 12 == 0),
}


@pytest.mark.parametrize("kind", VALUES)
def test_medians_of_many_rows_are_exact(kind):
    values = VALUES[kind](np.random.default_rng(0))
    assert weighted_median(values, None) == np.median(values)
    ordered = np.sort(values)
    shares = np.cumsum(1 / np.abs(ordered)) / np.sum(1 / np.abs(ordered))
    middle = [ordered[shares > 0.5 + slack][0] for slack in (-1e-12, 1e-12)]
    assert weighted_median(values, 1 / np.abs(values)) == np.mean(middle)


@pytest.mark.parametrize("rows", [37, 698, 1001, 3500])
def test_a_weighted_share_of_no_rows_is_exactly_zero(rows):
    """It is 1 less the mean loss, so the weights must add up to the same in the numerator and the denominator."""
    truth = np.arange(rows) % 3
    true_class_last = (1 - np.eye(3)[truth]) / 2
    for weights in np.random.default_rng(rows).random((5, rows)):
        assert ts.metrics.top_2_accuracy(truth, true_class_last, sample_weight=weights) == 0
