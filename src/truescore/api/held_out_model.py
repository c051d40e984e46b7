"""A final model that is measured on rows which it was not fitted on.

A certificate or a flagged share holds only for the very model whose scores set the threshold. So some folds are held
out, and the model that is measured on them is kept.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.calibrators import Calibrator, fit_calibrator
from truescore.analysis.certify import goal_of
from truescore.analysis.gate import Gate
from truescore.analysis.rules import parse_rules
from truescore.analysis.thresholds import ChosenThreshold, Goal, choose
from truescore.api.all_rows_promise import is_same_candidate
from truescore.api.final_model import FinalModel
from truescore.api.final_options import FinalOptions, NotCertified
from truescore.api.final_record import (
    OWN_THRESHOLD,
    Decision,
    Finalized,
    describe_model,
    measure,
    usual_threshold,
    with_promise,
)
from truescore.api.sources import ResultSource
from truescore.data.arrays import Array, Floats, at_rows
from truescore.data.output import LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.document.records import FinalModelRecord
from truescore.engine.settings import Settings
from truescore.errors import InputError, arg, listing, plural
from truescore.fitting.native_threads import one_thread
from truescore.fitting.problem import is_pairwise, take_rows
from truescore.fitting.readers import Fitted
from truescore.fitting.splits import Split
from truescore.selection.refitting import Refitting, fitted_on

# This share of rows is held out. For a rule it grows up to the most, until they hold enough of the rarer class.
_HELD_OUT = 0.2
_MOST_HELD_OUT = 0.4
# The rarer class has enough rows when it has this many, and would show this many misses at the rule's bar.
_ENOUGH_ROWS = 150
_ENOUGH_MISSES = 10


def finalize_with_held_out_rows(
    refitting: Refitting, model_name: str, source: ResultSource, options: FinalOptions
) -> Finalized:
    """Fit the model on part of the rows, and use the rest to calibrate it, choose its threshold and measure it."""
    dataset = refitting.dataset
    split = _held_out_split(refitting, options.goal)
    problem = dataset.problem
    candidate = refitting.rechoosing(split, refitting)[0] if refitting.rechoosing else refitting.candidates[model_name]
    model = FinalModel(fitted_on(candidate, problem, split.train), source.bare_details.positive)
    options.check_scores(model.has_scores, hasattr(model, "predict_proba"))
    X = problem.features(split.test, split.train, is_pairwise(model.estimator))
    truth = take_rows(problem.y, split.test)
    if options.calibrate:
        model.calibrator = _fit_calibrator(model, X, np.ravel(truth), at_rows(problem.weights, split.test))
        model.threshold = None if model.positive is None else usual_threshold(model)
    decision = None
    if options.threshold is not None:
        model.threshold = float(options.threshold)
        decision = OWN_THRESHOLD
    arrays = dataset.learning.reader().read(Fitted.as_a_whole(model, X, truth))
    data = replace(dataset.out_of_fold({0: split.test}, {LONE_MODEL: {0: arrays}}), folds=None)
    if options.goal:
        settings = replace(refitting.settings, inflation=1.0)
        chosen, at_threshold = _choose_threshold(data, options.goal, settings, len(split.test) / len(dataset.truth))
        model.threshold = chosen.short
        data = at_threshold.data
        decision = Decision.of(chosen, source.document.level)
    method = (
        f"It was fitted on {len(split.train):,} rows, and {'calibrated and ' if options.calibrate else ''}measured on "
        f"{len(split.test):,} others."
    )
    record = FinalModelRecord(
        "",
        method=method,
        model=describe_model(refitting, source, model_name, candidate, model.estimator),
        is_winner=is_same_candidate(candidate, refitting.candidates[model_name]),
    )
    return with_promise(model, refitting, source, options, measure(data, refitting, decision, 1.0), record)


def _held_out_split(refitting: Refitting, goal: Goal | None) -> Split:
    """Return a split that holds out enough rows for the goal, by merging the test parts of the last splits.

    Reusing the splits respects groups, time and any splitter of the user's.
    """
    dataset = refitting.dataset
    splits = refitting.distinct_splits()
    strata, stratum_count = dataset.task.strata(dataset.truth)
    rows_wanted = 0.0
    if goal and goal.require:
        rows_wanted = max(_ENOUGH_ROWS, _ENOUGH_MISSES / (1 - goal_of(parse_rules(goal.require)[0])[1]))
    merged = splits[-1]
    for split in reversed(splits[:-1]):
        share = (len(merged.test) + len(split.test) / 2) / merged.rows
        is_enough = share > _HELD_OUT and np.bincount(strata[merged.test], minlength=stratum_count).min() >= rows_wanted
        train = np.intersect1d(merged.train, split.train)
        if is_enough or share > _MOST_HELD_OUT or len(train) < len(merged.train) / 2:
            break
        merged = Split(merged.rows, np.concatenate([split.test, merged.test]), train)
    return merged


def _fit_calibrator(model: FinalModel, X: Any, truth: Array, weights: Floats | None) -> Calibrator:
    """Fit a calibrator to the model's scores on held-out rows, refusing if those lack one of its classes."""
    is_class = truth[:, None] == model.classes_
    is_usable = is_class.any(axis=1) if weights is None else is_class.any(axis=1) & (weights > 0)
    if absent := model.classes_[~is_class[is_usable].any(axis=0)].tolist():
        raise InputError(
            f"The held-out rows have none of class {listing(absent, 3)}, so they can neither calibrate nor measure it. "
            f"Add rows of it, merge it with another class, or leave out {arg('calibrate')}.",
            argument="calibrate",
        )
    are_probabilities = hasattr(model.estimator, "predict_proba")
    scores = model.uncalibrated(X)[is_usable]
    with one_thread():
        return fit_calibrator(
            scores, are_probabilities, is_class[is_usable].argmax(axis=1), at_rows(weights, np.flatnonzero(is_usable))
        )


def _choose_threshold(
    data: Predictions, goal: Goal, settings: Settings, share: float
) -> tuple[ChosenThreshold, Assessment]:
    """Return the threshold that meets the goal on held-out rows, and their assessment at it, or else refuse.

    `share` is the part of the table that these rows make up, which a refusal mentions.
    """
    where = f"On the {plural(len(data), 'held-out row')}, which are {share:.0%} of the table,"
    if not data.stratum_totals.all():
        refusal = NotCertified if goal.require else InputError
        raise refusal(f"{where} there is only one class, so no threshold can be chosen. Add rows of the other.")
    chosen, assessment = choose(data, LONE_MODEL, goal, settings, Gate(), labels_at_short=True)
    if chosen.certificate.value is None:
        reason = f"No threshold can be certified for {chosen.goal}. {where} {chosen.certificate.reason}."
        raise NotCertified(reason, argument="require")
    return chosen, assessment
