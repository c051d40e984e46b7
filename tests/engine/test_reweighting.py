"""The draws' totals equal plain sums over the rows under each draw's weights."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

import truescore as ts
from truescore.analysis.assessment import Assessment
from truescore.data.rows import RowInputs
from truescore.engine.draws import Remainder, make_draws
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.engine.table import Cells
from truescore.formulas.registry import find_metric
from truescore.summaries.ranks import RANKED_ROW
from truescore.summaries.summary import OPTIMISTIC, PESSIMISTIC, PLAIN, PseudoRowSide
from truescore.tasks.inputs import PredictionInputs, TaskOptions
from truescore.tasks.reading import read_predictions

SOME_DRAWS = (0, 501, 999)


def predictions(size, kind="plain"):
    rng = np.random.default_rng(size)
    truth = rng.integers(0, 2, size)
    scores = np.clip(rng.normal(0.4 + 0.2 * truth, 0.2), 0.01, 0.99).round(2)
    rows = {
        "plain": RowInputs(),
        "counts": RowInputs(counts=rng.integers(1, 4, size)),
        "weighted groups": RowInputs(rng.random(size), groups=rng.integers(0, size // 5, size)),
    }
    data = read_predictions(truth, PredictionInputs(None, scores), TaskOptions(), rows[kind])
    return Scored(data, *data.models.values())


@pytest.mark.parametrize("kind", ["plain", "counts", "weighted groups"])
@pytest.mark.parametrize(
    ("size", "cells"), [(50, 3), (1500, 200), (30_000, 3), (30_000, 200), (200_000, 200), (200_000, 70)]
)
@pytest.mark.parametrize("has_values", [False, True])
def test_totals_are_sums_under_the_rows_weights(size, cells, kind, has_values):
    scored = predictions(size, kind)
    draws = make_draws(scored.data, Settings())
    rng = np.random.default_rng(1)
    # The first cells have more rows than there are blocks, and the last have none.
    codes = np.minimum(rng.geometric(0.2 if size < 10**5 else 0.04, size) - 1, cells - 1)
    values = rng.integers(-1, 2, size).astype(float) if has_values else None
    left_out = np.arange(0, size, 7)

    def tabulation(_):
        return Cells(codes, cells, values)

    totals = draws.totals(scored, tabulation)
    rest = Remainder(draws, left_out).totals(scored, tabulation)
    for draw in SOME_DRAWS:
        terms = draws.row_weights(draw) * (values if has_values else 1)
        assert totals[:, draw] == approx(np.bincount(codes, terms, cells), abs=1e-8)
        assert draws.total_weight(scored)[draw] == approx(draws.row_weights(draw).sum(), rel=1e-12)
        terms[left_out] = 0
        assert rest[:, draw] == approx(np.bincount(codes, terms, cells), abs=1e-8)


@pytest.mark.parametrize("kind", ["plain", "weighted groups"])
def test_the_draws_of_a_constant_are_those_of_any_model_that_says_the_same(kind):
    data = predictions(3000, kind).data
    for metric in map(find_metric, ("f1", "log_loss", "brier_score", "average_precision")):
        assessment = Assessment(data, [metric], Settings())
        constant = assessment.baseline(metric)
        same = Scored(data, replace(constant.output, is_constant=False))
        drawn, expected = (metric.summary.draws(metric, scored, assessment.draws()) for scored in (constant, same))
        assert drawn == approx(expected, rel=1e-12)


@pytest.mark.parametrize("side", [PESSIMISTIC, PLAIN, OPTIMISTIC])
@pytest.mark.parametrize(
    ("name", "reference"), [("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)]
)
def test_the_draws_of_a_ranking_are_its_weighted_values_with_two_more_rows(name, reference, side):
    scored = predictions(200)
    draws = make_draws(scored.data, Settings())
    metric = find_metric(name)
    drawn = metric.summary.draws(metric, scored, draws, PseudoRowSide(side))
    truth = np.append(scored.data.truth, [0, 1])
    scores = np.append(scored.output["scores"], [-2 * side, 2 * side])
    for draw in SOME_DRAWS:
        weights = np.append(draws.row_weights(draw), abs(side) * draws.pseudo(RANKED_ROW, 2, side)[:, draw])
        assert drawn[draw] == approx(reference(truth, scores, sample_weight=weights), rel=1e-12)


def test_earlier_calls_change_no_result():
    def bounds(size, **options):
        scored = predictions(size)
        result = ts.evaluate(scored.data.truth, y_score=scored.output["scores"], **options)
        return result.frame().select("low", "high").rows()

    first = bounds(300)
    assert bounds(300) == first
    assert bounds(300, random_state=1) != first
    for size in (299, 301, 2500):
        bounds(size, confidence=0.995)
    assert bounds(300) == first


def test_a_result_is_freed_without_the_garbage_collector():
    scored = predictions(300)
    gc.disable()
    try:
        result = ts.evaluate(scored.data.truth, y_score=scored.output["scores"])
        held = [weakref.ref(part) for part in (result._source.assessment.draws(), result._source.assessment.data)]
        del result
        assert [part() for part in held] == [None, None]
    finally:
        gc.enable()
