"""Logistic regression of the outcome on the stated probability, from sums that any chunks of the rows can give."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats
from truescore.engine.scored import Scored
from truescore.engine.table import Cells
from truescore.engine.threads import spans
from truescore.summaries.spline_curve import Spline

_ROWS_AT_A_TIME = 1 << 15
# Beyond a few times this many rows, a fit on about this many gives the start.
_ROWS_FOR_A_START = 1 << 15
# The fit ends when a step gains less log likelihood than this, for each row of the rarer class. The step is still
# taken, which leaves an error of about the same size in the coefficients.
_SETTLED = 1e-11
# A log likelihood can be off by this share, from rounding alone.
_ROUNDING = 1e-12
_MOST_STEPS = 300
# Far from its estimate, an intercept beside an offset has almost no curvature to limit a step.
_LONGEST_STEP = 8.0


@dataclass(frozen=True)
class Design:
    """What the outcome is regressed on: a constant, and the terms of a spline of the probability."""

    spline: Spline
    # The spline's link is an offset, so that only the intercept is fitted.
    holds_slope: bool = False
    # Rows with a probability of exactly 0 or 1 take no part.
    skips_certain: bool = False

    def columns(self, risks: Floats) -> tuple[Floats, Floats | float]:
        """Return the regressors as coefficients × rows, and the offset."""
        terms = self.spline.terms(risks)
        constant = np.ones((1, len(risks)))
        if self.holds_slope:
            return constant, terms[0]
        columns = np.concatenate([constant, terms])
        if self.skips_certain:
            columns *= (risks > 0) & (risks < 1)
        return columns, 0.0


@dataclass(frozen=True)
class Fit:
    """A fitted regression, with the inverse of its information matrix. The intercept comes first."""

    design: Design
    coefficients: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]

    def influences(self, coefficient: int, risks: Floats, outcomes: Floats) -> Floats:
        """Return how far a row of weight 1 moves one coefficient, for rows of these probabilities and outcomes."""
        columns, offset = self.design.columns(risks)
        residuals = outcomes - expit(np.einsum("t,tr->r", self.coefficients, columns) + offset)
        return np.asarray(np.einsum("t,tr->r", self.covariance[coefficient], columns) * residuals)

    def cells(self, coefficient: int, scored: Scored) -> Cells:
        """Tabulate the rows' influence values on one coefficient in a single cell."""
        pieces = [self.influences(coefficient, risks, outcomes) for risks, outcomes, _ in _pieces(scored)]
        return Cells(None, 1, np.concatenate([np.zeros(0), *pieces]))


def _pieces(scored: Scored) -> Iterator[tuple[Floats, Floats, Floats | float]]:
    """Yield the probabilities, the outcomes and the weights of as many rows at a time as stay in the cache."""
    data = scored.data
    for span in spans(len(data), _ROWS_AT_A_TIME):
        outcomes = np.asarray(data.truth[span] == data.binary.positive, float)
        yield scored.output["probabilities"][span], outcomes, 1.0 if data.weights is None else data.weights[span]


def _likelihood(
    design: Design, coefficients: Floats, added: tuple[float, float], scored: Scored
) -> tuple[float, Floats, Floats]:
    """Sum the log likelihood, its gradient and the information matrix over one chunk's rows.

    Each row also counts as `added` parts of an event and of a non-event.
    """
    size = len(coefficients)
    likelihood = 0.0
    gradient = np.zeros(size)
    information = np.zeros((size, size))
    for risks, outcomes, weights in _pieces(scored):
        columns, offset = design.columns(risks)
        linear = np.einsum("t,tr->r", coefficients, columns) + offset
        events = (outcomes + added[0]) * weights
        trials = (1 + sum(added)) * weights
        odds = np.exp(-np.abs(linear))
        likelier = 1 / (1 + odds)
        fitted = np.where(linear > 0, likelier, odds * likelier)
        likelihood += float(np.sum(events * linear - trials * (np.maximum(linear, 0) - np.log(likelier))))
        gradient += np.einsum("tr,r->t", columns, events - trials * fitted)
        information += np.einsum("tr,ur->tu", columns * (trials * odds * likelier * likelier), columns)
    return likelihood, gradient, information


def fit_logistic(design: Design, scored: Scored) -> Fit | None:
    """Return the maximum likelihood fit, or None if it does not settle. Both classes must occur.

    Where the classes are separated the coefficients have no limit, but the fitted probabilities are at theirs.
    """
    scored = scored.by_class or scored
    data = scored.data
    share = float(data.stratum_totals[data.binary.positive] / data.total)
    start = np.zeros(len(design.columns(np.array([0.5]))[0]))
    start[0] = 0 if design.holds_slope else logit(share)
    sample = _rows_for_a_start(scored)
    if sample is not scored:
        # One more row, spread over all of them, keeps the sample from being separated where the table is not.
        added = share / len(sample.data), (1 - share) / len(sample.data)
        if rough := _newton(design, sample, start, added, min(share, 1 - share)):
            start = np.array(rough.coefficients)
    return _newton(design, scored, start, (0.0, 0.0), min(share, 1 - share))


def _rows_for_a_start(scored: Scored) -> Scored:
    """Return some of the rows if there are many, and else all. A chunked table's whole sample saves it a pass."""
    if scored.data.is_chunked or len(scored.data) < 4 * _ROWS_FOR_A_START:
        return scored.sample()
    rows = np.arange(0, len(scored.data), len(scored.data) // _ROWS_FOR_A_START)
    return scored.take(rows, scored.data.take(rows))


def _newton(design: Design, scored: Scored, start: Floats, added: tuple[float, float], rarer: float) -> Fit | None:
    """Run Newton's method, and halve any step that lowers the likelihood. `rarer` is the rarer class's share."""
    reached = -np.inf
    step = np.zeros(len(start))
    for _ in range(_MOST_STEPS):
        likelihood, gradient, information = scored.summed(Call(_likelihood, design, start + step, added))
        if not likelihood >= reached * (1 + _ROUNDING):
            step = step / 2
            continue
        start = start + step
        reached = likelihood
        covariance = _inverse(information)
        step = covariance @ gradient
        if design.holds_slope:
            step = step.clip(-_LONGEST_STEP, _LONGEST_STEP) if step.any() else np.sign(gradient) * _LONGEST_STEP
        if step @ gradient <= _SETTLED * rarer * scored.data.total:
            return Fit(design, tuple((start + step).tolist()), tuple(map(tuple, covariance.tolist())))
    return None


def _inverse(information: Floats) -> Floats:
    """Invert the information matrix, leaving out any term that the others already give, as with few distinct risks."""
    diagonal = information.diagonal()
    scale = np.where(diagonal > 1e-200, diagonal, np.inf) ** -0.5
    scales = np.outer(scale, scale)
    return np.asarray(np.linalg.pinv(information * scales, 1e-13, hermitian=True) * scales)
