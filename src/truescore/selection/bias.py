"""Bootstrap bias correction (Tsamardinos, Greasidou and Borboudakis 2018), for a search that is not nested."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.data.arrays import Rows
from truescore.data.output import LONE_MODEL
from truescore.document.records import CORRECTED
from truescore.engine.draws import make_draws
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.fitting.readers import Arrays
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Estimate
from truescore.selection.dataset import Dataset
from truescore.selection.search import Searched
from truescore.summaries.summary import NoInterval


def optimism(
    dataset: Dataset,
    tests: Mapping[int, Rows],
    predictions: Mapping[int, Mapping[int, Arrays]],
    metric: Metric,
    seed: int,
) -> float:
    """Estimate by how much the leading candidate's utility is too high because it was picked as the best.

    Each resample picks a winner, which is scored on the rows left out. `tests` holds each fold's test rows, and
    `predictions` each candidate's predictions by fold, the leader's first.
    """
    if len(predictions) == 1:
        return 0.0
    data = replace(dataset.out_of_fold(tests, {}), folds=None)
    rows = np.concatenate(list(tests.values()))
    weights = dataset.facts.importance
    with_weight = np.arange(len(rows)) if weights is None else np.flatnonzero(weights[rows])
    in_bag = make_draws(data, Settings(intervals="classic", seed=seed))
    bags = (in_bag, in_bag.out_of_bag())
    utilities = []
    values = []
    for parts in predictions.values():
        scored = Scored(data, dataset.learning.output_of(list(parts.values())).take(with_weight))
        try:
            utilities.append([metric.utility(metric.summary.draws(metric, scored, bag)) for bag in bags])
        except NoInterval:
            return 0.0
        values.append(metric.value(scored))
        for bag in bags:
            bag.forget()
    in_bag_utilities, out_of_bag_utilities = np.transpose(utilities, (1, 0, 2))
    chosen = out_of_bag_utilities[np.nan_to_num(in_bag_utilities, nan=-np.inf).argmax(axis=0), np.arange(in_bag.count)]
    if np.isnan(chosen).all():
        return 0.0
    leader = metric.utility(values[0])
    if _is_distance_from_an_ideal(metric):
        # The noise of the few rows left out worsens every candidate, and is no optimism.
        leader = float(np.nanmean(out_of_bag_utilities[0]))
    return float(np.fmax(leader - np.nanmean(chosen), 0.0))


def _is_distance_from_an_ideal(metric: Metric) -> bool:
    """Say whether noise in either direction worsens the metric, as it does a bias or a calibration error."""
    return metric.target is not None or metric.grows_with_noise


def corrected(searched: Searched, settings: Settings) -> tuple[Assessment, Estimate]:
    """Return the assessment of the winner's out-of-fold predictions, and its estimate with the optimism taken off."""
    dataset = searched.outer.dataset
    board = searched.board
    leaders = searched.leaders
    metric = board.metric
    # In a race, the folds that dropped the others flatter all who stayed, which no resample of those could show.
    tests = {fold: board.parts[fold] for fold in board.unraced}
    # The simplest candidate near the best need not be among the leaders, whose spread then stands for its own.
    predictions = leaders.get(searched.winner) or next(iter(leaders.values()))
    assessment = Assessment(dataset.out_of_fold(tests, {LONE_MODEL: predictions}), [metric], settings)
    uncorrected = assessment.estimate(LONE_MODEL, metric)
    score = searched.tuning_score
    if len(tests) < len(board.parts):
        score = float(np.nanmean(board.folds[searched.winner, list(tests)]))
    if metric.pools_folds or not assessment.data.averages_folds:
        score = uncorrected.value
    excess = optimism(dataset, tests, leaders, metric, settings.seed)
    score -= metric.improving(score) * excess
    shifted = np.array([uncorrected.value, uncorrected.low, uncorrected.high]) + (score - uncorrected.value)
    if _is_distance_from_an_ideal(metric):
        # A winner that was picked for lying near the ideal may truly lie on either side of it.
        shifted[1:] = uncorrected.low - excess, uncorrected.high + excess
    value, low, high = np.clip(shifted, *metric.bounds).tolist()
    return assessment, Estimate(value, low, high, CORRECTED, uncorrected.reason)
