"""A final model that uses all the rows: the average of the fold models, calibrated on out-of-fold scores."""

from dataclasses import replace
from math import isfinite, isnan

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.calibrators import Calibrator, fit_calibrator
from truescore.analysis.certify import labelled_at
from truescore.analysis.gate import Gate
from truescore.analysis.rounding import short_threshold
from truescore.analysis.thresholds import choose
from truescore.api.final_model import FinalModel
from truescore.api.final_options import FinalOptions
from truescore.api.final_record import (
    OWN_THRESHOLD,
    Decision,
    Finalized,
    Measurement,
    describe_model,
    measure,
    usual_threshold,
    with_promise,
)
from truescore.api.promise import Expected
from truescore.api.sources import ResultSource
from truescore.data.arrays import Floats, at_rows
from truescore.data.output import LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.document.records import FinalModelRecord
from truescore.engine.scored import Scored
from truescore.errors import InputError, arg, in_sentence, listing
from truescore.fitting.intake import needed_columns
from truescore.fitting.native_threads import one_thread
from truescore.formulas.cost import cost_metric
from truescore.selection.dataset import Dataset
from truescore.selection.fold_models import FoldModels
from truescore.selection.refitting import Refitting
from truescore.summaries.ranks import sorted_by_positive
from truescore.tasks.task import task_of


def finalize_as_an_average(
    refitting: Refitting, model_name: str, source: ResultSource, options: FinalOptions, folds: FoldModels
) -> Finalized:
    """Average the fold models, and calibrate, threshold and measure that average on its out-of-fold scores."""
    dataset = refitting.dataset
    model = _average_of(folds, source)
    are_probabilities = hasattr(model, "predict_proba")
    options.check_scores(model.has_scores, are_probabilities)
    scores = folds.scores
    has_costs = bool(options.goal and options.goal.costs)
    calibrator = _fit_calibrator(dataset, folds, are_probabilities) if options.calibrate or has_costs else None
    if options.calibrate and calibrator:
        model.calibrator = calibrator
        scores = [calibrator.probabilities(part) for part in scores]
    data = _predictions(dataset, folds, scores, are_probabilities or options.calibrate)
    decision = None
    if model.positive is not None:
        model.threshold, decision = _threshold(model, data, refitting, options, calibrator, source.document.level)
        data = replace(data, models={LONE_MODEL: labelled_at(Scored(data, data.models[LONE_MODEL]), model.threshold)})
    decision = decision and replace(decision, is_on_stand_ins=True)
    measurement = measure(data, refitting, decision, refitting.settings.inflation)
    if refitting.rechoosing:
        single = _predictions(dataset, folds, folds.single_scores, are_probabilities)
        measurement = _less_optimism(measurement, _optimism(single, refitting, source))
    method = (
        f"It is the average of {len(model.estimators)} fits that together use all {len(dataset.truth):,} rows, and was "
        f"{'calibrated and ' if options.calibrate else ''}measured by cross-validation."
    )
    identity = describe_model(refitting, source, model_name, refitting.candidates[model_name], model.estimator)
    record = FinalModelRecord("", method=method, model=identity, is_cross_validated=True)
    return with_promise(model, refitting, source, options, measurement, record)


def _average_of(folds: FoldModels, source: ResultSource) -> FinalModel:
    """Return the fold models as one model, led by one that saw every class and reads the most columns."""
    columns = [set(needed_columns(model, None)) for model in folds.models]
    lead = max(range(len(columns)), key=lambda index: (len(folds.models[index].classes_), len(columns[index])))
    # New rows are read for the leading model, so a model that needs a further column cannot take part.
    others = [model for index, model in enumerate(folds.models) if index != lead and columns[index] <= columns[lead]]
    return FinalModel(folds.models[lead], source.bare_details.positive, others=tuple(others))


def _fit_calibrator(dataset: Dataset, folds: FoldModels, are_probabilities: bool) -> Calibrator:
    """Fit a calibrator to the out-of-fold scores, refusing if those rows lack a class."""
    rows = np.concatenate(folds.tests)
    weights = at_rows(dataset.facts.importance, rows)
    kept = np.arange(len(rows)) if weights is None else np.flatnonzero(weights > 0)
    truth = dataset.truth[rows[kept]]
    scores = np.concatenate(folds.scores)[kept]
    if len(absent := np.flatnonzero(np.bincount(truth, minlength=scores.shape[1]) == 0)):
        classes = dataset.part(rows).classification.classes
        raise InputError(
            f"The tested rows have none of class {listing([classes[code] for code in absent], 3)}, so they can neither "
            f"calibrate nor measure it. Add rows of it, merge it with another class, or leave out {arg('calibrate')}.",
            argument="calibrate",
        )
    with one_thread():
        return fit_calibrator(scores, are_probabilities, truth, at_rows(weights, kept))


def _predictions(dataset: Dataset, folds: FoldModels, scores: list[Floats], are_probabilities: bool) -> Predictions:
    """Return scores by fold as the predictions of one model on all tested rows, each labelled with its best class."""
    rows = dataset.part(folds.tests[0])
    column = rows.binary.positive if task_of(rows).has_threshold else None
    name = "probabilities" if are_probabilities else "margins"
    parts = {
        fold: {"labels": part.argmax(axis=1).astype(np.int32), name: part if column is None else part[:, column]}
        for fold, part in enumerate(scores)
    }
    return replace(dataset.out_of_fold(dict(enumerate(folds.tests)), {LONE_MODEL: parts}), folds=None)


def _threshold(
    model: FinalModel,
    data: Predictions,
    refitting: Refitting,
    options: FinalOptions,
    calibrator: Calibrator | None,
    level: str,
) -> tuple[float, Decision | None]:
    """Return the model's threshold, and how it came about unless it is the default one."""
    goal = options.goal
    if options.threshold is not None:
        return float(options.threshold), OWN_THRESHOLD
    if goal is None:
        return usual_threshold(model), None
    ranked = sorted_by_positive(Scored(data, data.models[LONE_MODEL]))
    if goal.costs and calibrator:
        # Flagging pays from this probability on. That needs no tuning, and costs less on new rows than a tuned rule.
        threshold = goal.costs["fp"] / (goal.costs["fp"] + goal.costs["fn"])
        if not options.calibrate:
            threshold = calibrator.score_at(threshold, data.binary.positive)
        metric = cost_metric(goal.costs)
        decision = Decision(f"chosen for the lowest {in_sentence(metric.title)}", metric)
    else:
        chosen, _ = choose(data, LONE_MODEL, goal, refitting.settings, Gate())
        decision = Decision.of(chosen, level)
        threshold = chosen.certificate.uncertified
        # The shipped average gives slightly other scores than these, so the middle of the gap is safest.
        lower = ranked.next_lower(threshold)
        threshold = (threshold + lower) / 2 if isfinite(lower) and threshold <= ranked.highest else threshold
    return short_threshold(ranked, threshold), decision


def _optimism(single: Predictions, refitting: Refitting, source: ResultSource) -> float:
    """Return by how much a search's choice flatters its winner, in reaches of the main metric's interval.

    That is the winner's own cross-validated score, less the score that the search itself expects.
    """
    metric = refitting.metric
    own = Assessment(single, [metric], refitting.settings).estimate(LONE_MODEL, metric)
    reach = (own.high - own.low) / 2
    gap = metric.utility(own.value) - metric.utility(source.document.value(LONE_MODEL))
    return 0.0 if isnan(gap) or not reach > 0 else max(gap / reach, 0.0)


def _less_optimism(measurement: Measurement, optimism: float) -> Measurement:
    """Move every estimate towards the worse by `optimism` reaches of its interval.

    A metric of labels keeps its value, which the confusion matrix shows, and only its worse bound moves.
    """
    expected = Expected(measurement.expected)
    for metric in measurement.assessment.metrics:
        estimate = expected[metric.name]
        if metric.is_neutral or metric.target is not None or isnan(estimate.high - estimate.low):
            continue
        shift = -metric.direction * optimism * (estimate.high - estimate.low) / 2
        if metric.reads == "labels":
            moved = estimate.low + min(shift, 0), estimate.value, estimate.high + max(shift, 0)
        else:
            moved = estimate.low + shift, estimate.value + shift, estimate.high + shift
        low, value, high = np.clip(moved, *metric.bounds).tolist()
        expected[metric.name] = replace(estimate, value=value, low=low, high=high)
    return replace(measurement, expected=expected)
