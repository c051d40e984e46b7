"""`finalize`: from a model that was cross-validated to one that decides.

A model that is fitted on more rows gives other scores, so a threshold or calibration from the folds' models need not
hold for it. Where either is wanted, some folds are held out, and the very model that is measured on them is kept.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec.structs import replace as with_fields

from truescore.analysis.assessment import Assessment
from truescore.analysis.calibrators import Calibrator, fit_calibrator
from truescore.analysis.certify import goal_of
from truescore.analysis.gate import Accept, Gate
from truescore.analysis.rules import parse_rules
from truescore.analysis.thresholds import ChosenThreshold, Goal, choose
from truescore.api.final_model import FinalModel
from truescore.api.promise import Expected, Promise
from truescore.api.sources import Source
from truescore.data.arrays import Array, Floats, at_rows
from truescore.data.output import LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.document import wording as say
from truescore.document.details import of_model
from truescore.document.records import Expectation, FinalModelRecord, from_record
from truescore.engine.settings import MOST_CONFIDENCE, Settings
from truescore.errors import InputError, arg, listing, plural, significant
from truescore.fitting.models import reads_tables
from truescore.fitting.problem import is_pairwise, take_rows
from truescore.fitting.profile import profile_of
from truescore.fitting.readers import Fitted
from truescore.fitting.splits import Split
from truescore.formulas.choice import choose_metrics, named_metrics
from truescore.formulas.metric import Metric
from truescore.formulas.registry import METRICS
from truescore.inference.estimate import Estimate
from truescore.inference.interval import within
from truescore.kinds.kind import kind_of
from truescore.selection.dataset import Dataset
from truescore.selection.growth import change_from_all_rows
from truescore.selection.refitting import Refitting, fitted_on

# The share of rows to hold out. For a rule it grows towards the second, until they hold enough of the rarer class.
_HELD_OUT, _MOST_HELD_OUT = 0.2, 0.4
# Enough is at least this many, and as many as would show so many misses at the rule's bar.
_ENOUGH_ROWS, _ENOUGH_MISSES = 150, 10
# A tuned threshold lies where chance favoured the held-out rows, much as if it were the best of this many.
_THRESHOLDS_TRIED = 10
# Any others that the task allows are estimated beside its usual ones.
_FURTHER_METRICS = ("selection_rate", "fpr", "fnr", "npv")


class NotCertified(InputError):
    """No threshold can be shown to meet the rule, so there is no model to save."""


@dataclass(frozen=True)
class Finalized:
    model: FinalModel
    record: FinalModelRecord


def check_wishes(data: Predictions, calibrate: bool, goal: Goal | None) -> None:
    """Before any fit."""
    if goal and not kind_of(data).has_threshold:
        raise InputError(
            f"A threshold needs two classes, of which one is positive, and the task is {data.task.name}. "
            f"For two classes, set {arg('pos_label')}.",
            argument="pos_label",
        )
    if calibrate and "probabilities" not in data.task.outputs:
        raise InputError(
            f"Only the probabilities of classes are calibrated, and the task is {data.task.name}. Leave out "
            f"{arg('calibrate')}.",
            argument="calibrate",
        )
    if goal:
        goal.check(data)


def finalized(
    refitting: Refitting,
    name: str,
    source: Source,
    calibrate: bool,
    goal: Goal | None,
    accept: Accept,
    whole: Any = None,
) -> Finalized:
    """`whole` is the model fitted on all rows, where that has been done."""
    dataset, gate = refitting.dataset, source.gate.accepting(accept)
    check_wishes(dataset.part(np.arange(len(dataset.truth))), calibrate, goal)
    if goal and goal.require and gate.obstacle:
        raise NotCertified(f"No threshold can be certified for {goal.require}: {gate.obstacle}.", argument="require")
    if calibrate or goal:
        made = _measured_apart(refitting, name, source, calibrate, goal)
    else:
        made = _on_all_rows(refitting, name, source, whole)
    if gate.obstacle:
        caveat = f"Do not rely on this model's promise: {gate.obstacle}."
        warnings.warn(caveat, UserWarning, stacklevel=3)
        made = replace(made, record=with_fields(made.record, summary=f"{caveat} {made.record.summary}"))
    made.model.description = f"{made.record.summary} {made.record.method}"
    return made


def _on_all_rows(refitting: Refitting, name: str, source: Source, whole: Any) -> Finalized:
    dataset, document = refitting.dataset, source.document
    if whole is None:
        whole = fitted_on(refitting.candidates[name], dataset.problem, np.arange(len(dataset.truth)))
    promise = plain_promise(refitting, name, source, whole)
    expected, metrics = promise.expected, source.assessment.metrics
    changes = change_from_all_rows(refitting, name, metrics)
    for metric in (metric for metric in metrics if metric.name in changes.keys() & expected.keys()):
        own, change = expected[metric.name], changes[metric.name]
        low, high = within(own.low + min(change, 0), own.high + max(change, 0), metric.bounds)
        expected[metric.name] = replace(own, low=low, high=high)
    model = FinalModel(whole, promise.positive, promise=promise)
    if model.positive is not None and _follows_the_usual_threshold(model, dataset):
        model.threshold = _usual_threshold(model)
    titles = {metric: entry.title for metric, entry in document.glossary.items()}
    summary = f"Expect {document.main.title} {say.with_span(expected[document.main_metric])} of the final model."
    room = ", with room for what the further rows change" if changes else ""
    method = f"It was fitted on all {len(dataset.truth):,} rows. Its scores are the cross-validation's{room}."
    return Finalized(model, FinalModelRecord(summary, model.threshold, method, _listed(expected, titles)))


def plain_promise(refitting: Refitting, name: str, source: Source, estimator: Any) -> Promise:
    """For a model that was fitted on all rows."""
    document = source.document
    expected = Expected({one.metric: from_record(one, Estimate) for one in of_model(document.metrics, name)})
    return _promise(refitting, source, estimator, expected, [document.main_metric])


def _usual_threshold(model: FinalModel) -> float:
    return 0.5 if hasattr(model, "predict_proba") else 0.0


def _follows_the_usual_threshold(model: FinalModel, dataset: Dataset) -> bool:
    """A model may have a rule of its own, or break ties the other way. It then keeps that."""
    if not model.has_scores:
        return False
    called = model.predict(dataset.X) == model.positive
    return np.array_equal(called, model.scores(dataset.X)[:, model.positive_column] >= _usual_threshold(model))


def _measured_apart(refitting: Refitting, name: str, source: Source, calibrate: bool, goal: Goal | None) -> Finalized:
    dataset, split = refitting.dataset, _held_out(refitting, goal)
    problem, settings = dataset.problem, replace(refitting.settings, inflation=1.0)
    candidate, winning = refitting.candidates[name], None
    if refitting.rechoosing:
        candidate, winning = refitting.rechoosing(split, refitting)
    model = FinalModel(fitted_on(candidate, problem, split.train), source.bare_details.positive)
    if not model.has_scores:
        raise InputError(
            "A threshold or a calibration needs scores, and this model gives only labels.", argument="models"
        )
    X, truth = problem.features(split.test, split.train, is_pairwise(model.estimator)), take_rows(problem.y, split.test)
    if calibrate:
        model.calibrator = _calibrator(model, X, np.ravel(truth), at_rows(problem.weights, split.test))
        model.threshold = None if model.positive is None else _usual_threshold(model)
    arrays = dataset.learning.reader().read(Fitted.as_a_whole(model, X, truth))
    data = replace(dataset.out_of_fold({0: split.test}, {LONE_MODEL: {0: arrays}}), folds=None)
    method = (
        f"It was fitted on {len(split.train):,} rows, and {'calibrated and ' if calibrate else ''}measured on "
        f"{len(split.test):,} others."
    )
    if winning and candidate.params is not refitting.candidates[name].params:
        method += f" Those had no say in its settings, which are {say.settings_text(winning)}."
    chosen = None
    if goal:
        chosen, at_threshold = _chosen(data, goal, settings, len(split.test) / len(dataset.truth))
        model.threshold, data = chosen.certificate.value, at_threshold.data
    metrics = _metrics(data, refitting.metric, chosen)
    assessment = Assessment(data, metrics, settings)
    expected = Expected({metric.name: assessment.estimate(LONE_MODEL, metric) for metric in metrics})
    if goal and (goal.maximize or goal.costs):
        strict = replace(
            assessment,
            settings=replace(settings, confidence=min(1 - settings.alpha / _THRESHOLDS_TRIED, MOST_CONFIDENCE)),
        )
        expected |= {metric.name: strict.estimate(LONE_MODEL, metric) for metric in metrics if metric.reads == "labels"}
    if chosen and chosen.expected:
        expected[chosen.metric.name] = chosen.expected
    checked = [refitting.metric.name, *(["selection_rate", "precision", "recall"] if goal else [])]
    model.promise = replace(
        _promise(refitting, source, model.estimator, expected, checked), rule=goal.require if goal else None
    )
    summary = _summary(model, refitting.metric, chosen, source.document.level)
    listed = _listed(expected, {metric.name: metric.title for metric in metrics})
    return Finalized(model, FinalModelRecord(summary, model.threshold, method, listed))


def _held_out(refitting: Refitting, goal: Goal | None) -> Split:
    """The test parts of the last splits, so that groups, time and any splitter of the user's are respected."""
    dataset, splits = refitting.dataset, refitting.distinct_splits()
    strata, size = dataset.task.strata(dataset.truth)
    enough = 0.0
    if goal and goal.require:
        enough = max(_ENOUGH_ROWS, _ENOUGH_MISSES / (1 - goal_of(parse_rules(goal.require)[0])[1]))
    held = splits[-1]
    for split in reversed(splits[:-1]):
        share = (len(held.test) + len(split.test) / 2) / held.rows
        is_enough = share > _HELD_OUT and np.bincount(strata[held.test], minlength=size).min() >= enough
        train = np.intersect1d(held.train, split.train)
        if is_enough or share > _MOST_HELD_OUT or len(train) < len(held.train) / 2:
            break
        held = Split(held.rows, np.concatenate([split.test, held.test]), train)
    return held


def _calibrator(model: FinalModel, X: Any, truth: Array, weights: Floats | None) -> Calibrator:
    is_class = truth[:, None] == model.classes_
    kept = is_class.any(axis=1) if weights is None else is_class.any(axis=1) & (weights > 0)
    if absent := model.classes_[~is_class[kept].any(axis=0)].tolist():
        raise InputError(
            f"The held-out rows have none of class {listing(absent, 3)}, so they can neither calibrate nor measure it. "
            f"Add rows of it, merge it with another class, or leave out {arg('calibrate')}.",
            argument="calibrate",
        )
    are_probabilities = hasattr(model.estimator, "predict_proba")
    return fit_calibrator(
        model.uncalibrated(X)[kept],
        are_probabilities,
        is_class[kept].argmax(axis=1),
        at_rows(weights, np.flatnonzero(kept)),
    )


def _chosen(data: Predictions, goal: Goal, settings: Settings, share: float) -> tuple[ChosenThreshold, Assessment]:
    where = f"On the {plural(len(data), 'held-out row')}, which are {share:.0%} of the table,"
    if not data.stratum_totals.all():
        refusal = NotCertified if goal.require else InputError
        raise refusal(f"{where} there is only one class, so no threshold can be chosen. Add rows of the other.")
    chosen, assessment = choose(data, LONE_MODEL, goal, settings, Gate())
    if chosen.certificate.value is None:
        reason = f"No threshold can be certified for {chosen.goal}. {where} {chosen.certificate.reason}."
        raise NotCertified(reason, argument="require")
    return chosen, assessment


def _metrics(data: Predictions, main: Metric, chosen: ChosenThreshold | None) -> list[Metric]:
    further = named_metrics(_FURTHER_METRICS) if kind_of(data).has_threshold else []
    return list(dict.fromkeys([main, *([chosen.metric] if chosen else []), *choose_metrics(data), *further]))


def _promise(
    refitting: Refitting, source: Source, estimator: Any, expected: Expected, checked: Iterable[str]
) -> Promise:
    dataset, positive = refitting.dataset, source.bare_details.positive
    profile = profile_of(dataset.X, estimator[0].formats_ if reads_tables(estimator) else None)
    # A metric of the user's own is not saved, and the first built-in one stands in for it.
    built_in = [name for name in expected if name in METRICS and METRICS[name].is_built_in]
    kept = tuple(dict.fromkeys(name for name in checked if name in built_in)) or tuple(built_in[:1])
    confidence = refitting.settings.confidence
    return Promise(
        dataset.task.name,
        dataset.target_name,
        positive,
        expected,
        kept,
        confidence,
        profile,
        groups=refitting.columns["groups"],
        is_weighted=dataset.problem.weights is not None,
        weights=refitting.columns["sample_weight"],
    )


def _listed(expected: Expected, titles: Mapping[str, str]) -> tuple[Expectation, ...]:
    return tuple(Expectation(name, titles[name], one.value, one.low, one.high) for name, one in expected.items())


def _summary(model: FinalModel, main: Metric, chosen: ChosenThreshold | None, level: str) -> str:
    expected = model.expected
    whole = "the rows' weight" if model.promise and model.promise.is_weighted else "rows"
    if chosen is None:
        return f"Expect {main.title} {say.with_span(expected[main.name])} of the calibrated final model."
    aim = f"for {chosen.goal}" if chosen.bar is None else f"which meets {chosen.goal} with {level} confidence"
    return (
        f"The final model says {model.positive} from a score of {significant(model.threshold or 0, 4)}, {aim}. "
        f"It flags {say.percent(expected['selection_rate'].value)} of {whole}, "
        f"at precision {say.with_span(expected['precision'])} and recall {say.with_span(expected['recall'])}."
    )
