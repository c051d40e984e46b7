"""Searching each half of the rows, confirming the best rules on the other half, and reporting those that hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import cast

import numpy as np
from scipy.special import stdtrit

from truescore.analysis.assessment import Assessment
from truescore.analysis.leaderboard import best_first
from truescore.analysis.weak_spots.conditions import BinnedTable
from truescore.analysis.weak_spots.confirmation import HeldOut
from truescore.analysis.weak_spots.records import (
    BIAS,
    HARD,
    REGRESSED,
    WRONG,
    Exploration,
    Explored,
    Sensitivity,
    WeakSpot,
)
from truescore.analysis.weak_spots.search import FEWEST_ROWS, SECOND_CONDITION, Candidate, best_rules, overlap
from truescore.analysis.weak_spots.signals import Signal, hard_signal, regressed_signal, wrong_signals
from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.predictions import Predictions
from truescore.errors import InputError, arg
from truescore.formulas.label import accuracy
from truescore.formulas.metric import LOWER, Metric
from truescore.formulas.probability import brier_score
from truescore.formulas.regression import mae
from truescore.inference.multiplicity import holm
from truescore.summaries.score import Score

_KINDS = WRONG, REGRESSED, HARD
_MOST_MODELS = 5
# A spot of 1% has a thousand of these rows, so searching more would hardly change its rule.
_MOST_ROWS_SEARCHED = 100_000
# Each half needs room for a spot and for as many other rows.
_FEWEST_ROWS = 5 * FEWEST_ROWS
_FEWEST_CLUSTERS = 20
_MOST_OF_A_KIND = 3
# The sensitivity is stated for a spot of this share of the rows, or on few rows for the smallest that can be found.
_USUAL_SHARE = 0.05
# Beyond the critical value, a spot needs so many standard errors to be both found and confirmed more often than not.
_TO_BE_FOUND = 2.4
_SPLIT_STREAM = 40


@dataclass(frozen=True, eq=False)
class _Tested:
    """A candidate, with the rows that confirm it and whether its rule holds on each of all rows."""

    candidate: Candidate
    held_out: HeldOut
    holds: Mask
    inflation: float

    def p_value(self, is_left_out: Mask | None = None) -> float:
        """Return the p-value on the held-out rows, without any that are left out."""
        rows = self.held_out.rows
        is_kept = True if is_left_out is None else ~is_left_out[rows]
        inside = self.holds[rows]
        signal = self.candidate.signal
        inflation = self.inflation if signal.kind == REGRESSED else 1.0
        return self.held_out.p_value(signal, self.candidate.direction, inside & is_kept, ~inside & is_kept, inflation)


def check_explorable(data: Predictions) -> None:
    """Refuse a task or models in which no weak spots can be searched."""
    task = data.task
    if task.truth_columns or "quantiles" in task.outputs or data.backtest:
        raise InputError(
            f"{arg('explore')} works for binary and multiclass tasks, regression and item scores. For this task, name "
            f"the columns to slice by in {arg('by')}.",
            argument="explore",
        )
    if any(output.runs for output in data.models.values()):
        raise InputError(
            f"{arg('explore')} cannot tell a recipe's weak spots from the luck of its runs. Explore one run, or name "
            f"the columns to slice by in {arg('by')}.",
            argument="explore",
        )


def _measuring_metric(assessment: Assessment, models: Sequence[str]) -> Metric:
    """Return the mean over rows by which spots are measured."""
    summary = assessment.main.summary
    if isinstance(summary, Score) and not summary.pools_runs:
        return assessment.main
    for metric in (brier_score, mae, accuracy):
        if all(assessment.applies(model, metric) for model in models):
            return metric
    raise InputError(
        f"{arg('explore')} needs a loss for each row. Give every model's probabilities, labels or predicted numbers, "
        "or plain item scores.",
        argument="explore",
    )


def explore(assessment: Assessment, table: BinnedTable, ranked: Sequence[str] = ()) -> Explored:
    """Search the columns for the leading models' weak spots, and return those that hold on other rows.

    `ranked` gives the models best first, where more rows than these have settled their order.
    """
    data = assessment.data
    check_explorable(data)
    models = (ranked or best_first(assessment, assessment.models, assessment.main))[:_MOST_MODELS]
    metric = _measuring_metric(assessment, models)
    signals = list(_signals(assessment, models, metric))
    kinds = tuple(kind for kind in _KINDS if any(signal.kind == kind for signal in signals))
    names = tuple(column.name for column in table.columns)
    record = Exploration(
        metric.name, metric.title, metric.direction == LOWER, tuple(models), kinds, names, dict(table.left_out)
    )
    checked = {signal.model for signal in signals if signal.kind == WRONG}
    record = replace(record, unchecked_for_bias=tuple(model for model in models if model not in checked))
    rng = np.random.default_rng([assessment.settings.seed, _SPLIT_STREAM])
    halves = _halves(data, rng)
    if reason := _why_not_searched(data, table, halves):
        return Explored(replace(record, reason=reason))
    tests = [
        _Tested(candidate, held_out, candidate.rule.holds(data.places), assessment.settings.inflation)
        for searched, held_out in (halves, halves[::-1])
        for candidate in best_rules(searched.data, _at_most(searched.rows, rng), table.columns, signals)
    ]
    alpha = assessment.settings.alpha
    adjusted = dict(zip(tests, holm(np.array([test.p_value() for test in tests])).tolist(), strict=True))
    kept = _merged(data, [test for test in tests if adjusted[test] < alpha], alpha)
    for index, test in enumerate(kept):
        # The search keeps few rules of a kind, so a biased spot may have come through only for its high loss.
        if (biased := _as_wrong(test, kept, signals, alpha / len(tests))) is not None:
            kept[index] = biased
            adjusted[biased] = max(adjusted[test], biased.p_value() * len(tests))
    kept.sort(key=lambda test: (_KINDS.index(test.candidate.signal.kind), models.index(test.candidate.signal.model)))
    spots = tuple(_described(assessment, metric, test, adjusted[test]) for test in kept)
    sensitivity = _sensitivity(data, halves[0], signals, alpha / max(len(tests), 1), rng)
    return Explored(replace(record, spots=spots, sensitivity=sensitivity), [test.candidate.rule for test in kept])


def _signals(assessment: Assessment, models: Sequence[str], metric: Metric) -> Iterator[Signal]:
    """Yield what to search for, starting with the leader's loss and bias."""
    leader, *rivals = models
    for model in models:
        yield hard_signal(model, metric, assessment.scored(model))
        yield from wrong_signals(model, assessment.scored(model))
    for rival in rivals:
        yield regressed_signal(leader, rival, metric, assessment.scored(leader), assessment.scored(rival))


def _why_not_searched(data: Predictions, table: BinnedTable, halves: Sequence[HeldOut]) -> str | None:
    """Return why these rows and columns could show no spot, or None if they could."""
    if not table.columns:
        return "no column is left to search"
    if (rows := data.rows) < _FEWEST_ROWS:
        return f"a search needs {_FEWEST_ROWS} {data.task.row_names[1]}, and there are {rows:,}"
    if (clusters := data.clusters).size < _FEWEST_CLUSTERS:
        kind = "distinct rows" if clusters.are_rows else clusters.kind
        return f"a search needs {_FEWEST_CLUSTERS} {kind}, and there are {clusters.size:,}"
    if not all(len(half.rows) for half in halves):
        return f"the rows cannot be divided into two halves that share no {data.cluster_names}"
    return None


def _halves(data: Predictions, rng: np.random.Generator) -> list[HeldOut]:
    """Divide the rows at random into two halves, which share no cluster of any factor.

    Luck that both halves shared would confirm itself. So where factors cross, as groups and time do, the rows whose
    clusters fall in different halves are in neither.
    """
    if (copies := data.clusters.copies) is not None:
        whole = np.ceil(copies).astype(np.int64)
        share = rng.binomial(whole, 0.5) / whole
        return [_counted_half(data, share), _counted_half(data, 1 - share)]
    is_first = data.clusters.for_rows(rng.permutation(data.clusters.size) % 2 == 0)
    is_used = np.ones(len(data), bool)
    for clusters in data.factors[1:]:
        # Each cluster follows a random row of its own, so that nested factors lose no rows.
        order = rng.permutation(len(data))
        codes = clusters.for_rows(np.arange(clusters.size))
        members = order[np.unique(codes[order], return_index=True)[1]]
        is_used &= clusters.for_rows(is_first[members]) == is_first
    return [HeldOut(data, np.flatnonzero(is_used & side)) for side in (is_first, ~is_first)]


def _counted_half(data: Predictions, share: Floats) -> HeldOut:
    """Return this share of each counted row. A row with a count stands for many, which need not stay together."""
    assert data.counts is not None and data.weights is not None
    counts = np.round(data.counts * data.clusters.for_rows(share))
    factors = tuple(replace(rows, copies=np.round(share * cast(Floats, rows.copies))) for rows in data.factors)
    half = replace(data, counts=counts, weights=data.weights / data.counts * counts, factors=factors)
    return HeldOut(half, np.flatnonzero(counts))


def _at_most(rows: Rows, rng: np.random.Generator) -> Rows:
    """Return the rows, or a random sample of them if they are more than a search needs."""
    return rows if len(rows) <= _MOST_ROWS_SEARCHED else np.sort(rng.choice(rows, _MOST_ROWS_SEARCHED, replace=False))


def _merged(data: Predictions, confirmed: Sequence[_Tested], alpha: float) -> list[_Tested]:
    """Return the confirmed rules, strongest first, without those that stronger ones explain.

    A hard spot must also hold outside its model's wrong and regressed spots, since those raise the loss too.
    """
    everything = HeldOut(data, np.arange(len(data)))

    def strength(test: _Tested) -> tuple[bool, float]:
        signal = test.candidate.signal
        contrast = everything.contrast(signal, signal.values, test.holds, ~test.holds)
        score = abs(contrast.value) / contrast.error - SECOND_CONDITION * len(test.candidate.rule.parts)
        # Where both fit about equally well, a bias is the plainer account of a spot.
        return signal.kind != HARD, score + (signal.symptom == BIAS)

    kept: list[_Tested] = []
    for test in sorted(confirmed, key=strength, reverse=True):
        signal = test.candidate.signal
        of_model = [other for other in kept if other.candidate.signal.model == signal.model]
        alike = [other.holds for other in of_model if other.candidate.signal.kind == signal.kind]
        explained = [other.holds for other in of_model] if signal.kind == HARD else alike
        if len(alike) == _MOST_OF_A_KIND or any(overlap(test.holds, holds) for holds in alike):
            continue
        if not explained or test.p_value(np.logical_or.reduce(explained)) < alpha / len(confirmed):
            kept.append(test)
    return kept


def _as_wrong(test: _Tested, kept: Sequence[_Tested], signals: Sequence[Signal], level: float) -> _Tested | None:
    """Return a hard spot as a wrong spot if its rows show a bias, both in all and outside the model's wrong spots.

    Only a model that has a wrong spot already can get another, so these tests flag no further model.
    """
    hard = test.candidate.signal
    of_model = [other for other in kept if other.candidate.signal.model == hard.model]
    wrong = [other.holds for other in of_model if other.candidate.signal.kind == WRONG]
    if hard.kind != HARD or not wrong:
        return None
    versions = (
        replace(test, candidate=replace(test.candidate, signal=signal, direction=direction))
        for signal in signals
        if signal.model == hard.model and signal.symptom == BIAS
        for direction in (1, -1)
    )
    is_explained = np.logical_or.reduce(wrong)
    return next((other for other in versions if max(other.p_value(), other.p_value(is_explained)) < level), None)


def _described(assessment: Assessment, metric: Metric, test: _Tested, p_adjusted: float) -> WeakSpot:
    """Return a spot with its figures, which come from the half of the rows that did not choose its rule."""
    data = replace(test.held_out.data, folds=None, baseline=None)
    signal = test.candidate.signal
    rows = test.held_out.rows
    inside = rows[test.holds[rows]]
    data = replace(data, models={name: data.models[name] for name in filter(None, (signal.model, signal.rival))})
    in_spot, elsewhere = (
        Assessment(data.take(part), [metric], replace(assessment.settings, intervals=intervals))
        for part, intervals in ((inside, assessment.settings.intervals), (rows[~test.holds[rows]], None))
    )
    estimate = in_spot.estimate(signal.model, metric)
    stated = observed = nan
    if signal.stated is not None and signal.raw is not None:
        stated, gap = (np.average(part[inside], weights=in_spot.data.weights) for part in (signal.stated, signal.raw))
        observed = stated + gap if signal.symptom == BIAS else stated - gap
    whole_spot = replace(assessment.data, models={}).take(np.flatnonzero(test.holds))
    return WeakSpot(
        model=signal.model,
        rule=test.candidate.rule.text,
        kind=signal.kind,
        rows=whole_spot.rows,
        share=whole_spot.total / assessment.data.total,
        value=estimate.value,
        low=estimate.low,
        high=estimate.high,
        elsewhere=elsewhere.estimate(signal.model, metric).value,
        confirmed_on=in_spot.data.rows,
        p_adjusted=p_adjusted,
        symptom=signal.symptom,
        label=signal.label,
        stated=float(stated),
        observed=float(observed),
        rival=signal.rival,
        rival_value=metric.value(in_spot.scored(signal.rival)) if signal.rival else nan,
    )


def _sensitivity(
    data: Predictions, half: HeldOut, signals: Sequence[Signal], level: float, rng: np.random.Generator
) -> Sensitivity | None:
    """Return how weak the leader could be on a small spot of random clusters, where each test is at this `level`."""
    share = min(max(_USUAL_SHARE, 3 * FEWEST_ROWS / data.rows, _FEWEST_CLUSTERS / data.clusters.size), 0.5)
    clusters = data.clusters.take(half.rows)
    inside = clusters.for_rows(rng.permutation(clusters.size) < share * clusters.size)

    def smallest_gap(signal: Signal) -> float:
        contrast = half.contrast(signal, signal.values, inside, ~inside)
        if np.isfinite(contrast.error) and not np.ptp(signal.values):
            # Values that never vary give no scale for a gap.
            return 0.0
        return max(contrast.error * (_TO_BE_FOUND - float(stdtrit(contrast.dof, level))), signal.least_effect)

    biases = [smallest_gap(signal) for signal in signals[1:2] if signal.symptom == BIAS]
    gap = smallest_gap(signals[0])
    return Sensitivity(share, round(share * data.rows), gap, biases[0] if biases else nan) if np.isfinite(gap) else None
