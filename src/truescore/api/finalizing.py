"""`finalize`: from a model that was cross-validated to one that decides.

A model that is fitted on more rows gives other scores, so a threshold or calibration from the folds' models need not
hold for it. Where either is wanted, some folds are held out, and the very model that is measured on them is kept.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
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
from truescore.api.all_rows_promise import expected_on_all_rows, is_same_candidate
from truescore.api.calibration_check import calibration_rows
from truescore.api.final_model import DO_NOT_RELY, FinalModel
from truescore.api.promise import Expected, Promise
from truescore.api.sources import ResultSource
from truescore.data.arrays import Array, Floats, at_rows
from truescore.data.features import readable_columns
from truescore.data.output import LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.document import wording as say
from truescore.document.records import Expectation, FinalModelRecord
from truescore.engine.settings import MOST_CONFIDENCE, Settings
from truescore.errors import InputError, arg, listing, plural, significant
from truescore.fitting.models import learner_name, reads_tables
from truescore.fitting.problem import Candidate, is_pairwise, take_rows
from truescore.fitting.profile import profile_of
from truescore.fitting.readers import Fitted
from truescore.fitting.splits import Split
from truescore.formulas.choice import choose_metrics, named_metrics
from truescore.formulas.metric import Metric
from truescore.formulas.registry import METRICS
from truescore.selection.dataset import Dataset
from truescore.selection.refitting import Refitting, fitted_on
from truescore.selection.screening.identifiers import identifier_columns
from truescore.selection.search import Rechoosing
from truescore.tasks.task import task_of

# This share of rows is held out. For a rule it grows up to the most, until they hold enough of the rarer class.
_HELD_OUT = 0.2
_MOST_HELD_OUT = 0.4
# The rarer class has enough rows when it has this many, and would show this many misses at the rule's bar.
_ENOUGH_ROWS = 150
_ENOUGH_MISSES = 10
# A tuned threshold lies where chance favoured the held-out rows, much as if it were the best of this many.
_THRESHOLDS_TRIED = 10
# A task with a threshold has these metrics estimated beside its usual ones.
_FURTHER_METRICS = ("selection_rate", "fpr", "fnr", "npv")


class NotCertified(InputError):
    """No threshold can be shown to meet the rule, so there is no model to save."""


@dataclass(frozen=True)
class Finalized:
    """A final model, with the record that describes it in a result."""

    model: FinalModel
    record: FinalModelRecord
    # This assesses the predictions that measured the model, where those are not the study's or the search's own.
    held_out: Assessment | None = None


def check_task_allows(data: Predictions, calibrate: bool, goal: Goal | None) -> None:
    """Refuse a calibration or a threshold goal that does not suit the task. This needs no fitted model."""
    if goal and not task_of(data).has_threshold:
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


def finalize_model(
    refitting: Refitting,
    model_name: str,
    source: ResultSource,
    calibrate: bool,
    goal: Goal | None,
    accept: Accept,
    estimator: Any = None,
) -> Finalized:
    """Build the final model with its promise and caveats, holding rows out if it is to be calibrated or meet a goal.

    `estimator` is the model fitted on all rows, where that has been done already.
    """
    dataset = refitting.dataset
    gate = source.gate.accepting(accept)
    check_task_allows(dataset.part(np.arange(len(dataset.truth))), calibrate, goal)
    if goal and goal.require and gate.obstacle:
        raise NotCertified(f"No threshold can be certified for {goal.require}: {gate.obstacle}.", argument="require")
    if calibrate or goal:
        final = _finalize_with_held_out_rows(refitting, model_name, source, calibrate, goal)
    else:
        final = _finalize_on_all_rows(refitting, model_name, source, estimator)
    assert final.model.promise is not None
    caveats = tuple(_caveats(gate, model_name, source))
    doubts = [caveat for caveat in caveats if caveat.startswith(DO_NOT_RELY)]
    for doubt in doubts:
        warnings.warn(doubt, UserWarning, stacklevel=3)
    final.model.promise = replace(final.model.promise, caveats=caveats)
    final.model.description = " ".join([*caveats, final.record.summary, final.record.method])
    # The record joins a result whose headline and findings already give the causes.
    summary = f"{DO_NOT_RELY}. {final.record.summary}" if doubts else final.record.summary
    return replace(final, record=with_fields(final.record, summary=summary))


def _caveats(gate: Gate, model_name: str, source: ResultSource) -> Iterator[str]:
    """Yield a sentence about any leak, and one about any failed fits, behind the model's promise.

    These travel with the model, to readers who never saw the study, so they name no flag or argument.
    """
    if gate.has_leak:
        columns = gate.leaky_columns
        subject = f"column {listing(columns)} seems" if len(columns) == 1 else f"columns {listing(columns, 5)} seem"
        leak = f"{subject} to leak {source.document.target or 'the target'}"
        if gate.is_leaking:
            yield f"{DO_NOT_RELY}: {leak}, so new rows will not give these scores."
        else:
            yield f"The {leak}. That was accepted, so the promise holds only if the same is known when predicting."
    if model_name in gate.failed:
        yield f"{DO_NOT_RELY}: some of its fits failed, so it was scored on only part of the rows."
    elif not gate.failed and any(finding.code == "failed-fits" for finding in source.document.findings):
        yield "Some fits failed during the search, so this model was chosen among the other candidates."


def _finalize_on_all_rows(refitting: Refitting, model_name: str, source: ResultSource, estimator: Any) -> Finalized:
    """Return the model fitted on all rows, promising the cross-validation's scores. It is fitted here if None."""
    dataset = refitting.dataset
    document = source.document
    candidate = refitting.candidates[model_name]
    if estimator is None:
        estimator = fitted_on(candidate, dataset.problem, np.arange(len(dataset.truth)))
    model = FinalModel(estimator, source.bare_details.positive)
    if model.positive is not None and _follows_the_usual_threshold(model, dataset):
        model.threshold = _usual_threshold(model)
    promised = expected_on_all_rows(refitting, model_name, source)
    expected = promised.expected
    model.promise = _build_promise(refitting, source, estimator, expected, [document.main_metric])
    titles = {metric: entry.title for metric, entry in document.glossary.items()}
    identity = _describe_model(refitting, source, model_name, candidate, estimator)
    summary = (
        f"The final model is {identity}. "
        f"Expect {document.main.title} {say.with_span(expected[document.main_metric])} on new data."
    )
    room = ", widened because those fits saw fewer rows" if promised.has_room else ""
    method = f"It was fitted on all {len(dataset.truth):,} rows. Its scores come from cross-validation{room}."
    listed = _expectation_records(expected, titles)
    return Finalized(model, FinalModelRecord(summary, model.threshold, method, listed, identity), promised.of_winner)


def _describe_model(refitting: Refitting, source: ResultSource, name: str, candidate: Candidate, estimator: Any) -> str:
    """Name a model as the user did or else by its class, with the settings that any search chose."""
    settings: dict[str, Any] = {}
    if isinstance(search := refitting.rechoosing, Rechoosing):
        tried = zip(search.grid.candidates, search.grid.settings, search.grid.space_of, strict=False)
        params, space = next((params, space) for other, params, space in tried if is_same_candidate(other, candidate))
        settings = {key: value for key, value in params.items() if not (space.name and key == "model")}
        record = source.document.search
        name = space.name or (record and record.model) or name
    if name == LONE_MODEL:
        name = learner_name(estimator)
    return f"{name} with {say.settings_text(say.without_steps(settings))}" if settings else name


def _usual_threshold(model: FinalModel) -> float:
    """Return the default threshold: 0.5 for probabilities, and 0 for margins."""
    return 0.5 if hasattr(model, "predict_proba") else 0.0


def _follows_the_usual_threshold(model: FinalModel, dataset: Dataset) -> bool:
    """Return whether the model's own decisions on this table are exactly those of the default threshold.

    A model may have a rule of its own, or break ties the other way. It then keeps that.
    """
    if not model.has_scores:
        return False
    is_flagged = model.predict(dataset.X) == model.positive
    return np.array_equal(is_flagged, model.scores(dataset.X)[:, model.positive_column] >= _usual_threshold(model))


def _finalize_with_held_out_rows(
    refitting: Refitting, model_name: str, source: ResultSource, calibrate: bool, goal: Goal | None
) -> Finalized:
    """Fit the model on part of the rows, and use the rest to calibrate it, choose its threshold and measure it."""
    dataset = refitting.dataset
    split = _held_out_split(refitting, goal)
    problem = dataset.problem
    settings = replace(refitting.settings, inflation=1.0)
    candidate = refitting.rechoosing(split, refitting)[0] if refitting.rechoosing else refitting.candidates[model_name]
    model = FinalModel(fitted_on(candidate, problem, split.train), source.bare_details.positive)
    if not model.has_scores:
        raise InputError(
            "A threshold or a calibration needs scores, and this model gives only labels.", argument="models"
        )
    X = problem.features(split.test, split.train, is_pairwise(model.estimator))
    truth = take_rows(problem.y, split.test)
    if calibrate:
        model.calibrator = _fit_calibrator(model, X, np.ravel(truth), at_rows(problem.weights, split.test))
        model.threshold = None if model.positive is None else _usual_threshold(model)
    arrays = dataset.learning.reader().read(Fitted.as_a_whole(model, X, truth))
    data = replace(dataset.out_of_fold({0: split.test}, {LONE_MODEL: {0: arrays}}), folds=None)
    method = (
        f"It was fitted on {len(split.train):,} rows, and {'calibrated and ' if calibrate else ''}measured on "
        f"{len(split.test):,} others."
    )
    identity = _describe_model(refitting, source, model_name, candidate, model.estimator)
    is_winner = is_same_candidate(candidate, refitting.candidates[model_name])
    effective_rows = calibration_rows(data) if calibrate else None
    chosen = None
    if goal:
        chosen, at_threshold = _choose_threshold(data, goal, settings, len(split.test) / len(dataset.truth))
        model.threshold = chosen.short
        data = at_threshold.data
    metrics = _metrics_to_promise(data, refitting.metric, chosen)
    is_tuned = bool(goal and (goal.maximize or goal.costs))
    strict_confidence = min(1 - settings.alpha / _THRESHOLDS_TRIED, MOST_CONFIDENCE) if is_tuned else None
    assessment = Assessment(data, metrics, settings)
    expected = _held_out_estimates(assessment, strict_confidence)
    if chosen and chosen.expected:
        expected[chosen.metric.name] = chosen.expected
    checked = [refitting.metric.name]
    if chosen:
        checked += [chosen.metric.name, "selection_rate", "precision", "recall"]
    if calibrate:
        checked.append("log_loss")
    model.promise = replace(
        _build_promise(refitting, source, model.estimator, expected, checked),
        rule=goal.require if goal else None,
        costs=dict(goal.costs) if goal and goal.costs else None,
        calibration_rows=effective_rows,
    )
    aim = _aim_in_words(chosen, source.document.level) if chosen else None
    again = "" if is_winner else " It was chosen again without the held-out rows, so it is not the search's winner."
    summary = f"The final model is {identity}.{again} {_held_out_summary(model, refitting.metric, aim)}"
    listed = _expectation_records(expected, {metric.name: metric.title for metric in metrics})
    record = FinalModelRecord(summary, model.threshold, method, listed, identity, is_winner, aim, strict_confidence)
    return Finalized(model, record, assessment)


def _aim_in_words(chosen: ChosenThreshold, level: str) -> str:
    """Return the clause that follows a threshold's value, and says what it was chosen for."""
    return f"chosen for {chosen.goal}" if chosen.bar is None else f"which meets {chosen.goal} with {level} confidence"


def _held_out_estimates(assessment: Assessment, strict_confidence: float | None) -> Expected:
    """Estimate each metric. Those of labels get any stricter level, since their threshold was tuned on these rows."""
    strict = assessment
    if strict_confidence:
        strict = replace(assessment, settings=replace(assessment.settings, confidence=strict_confidence))
    return Expected(
        {
            metric.name: (strict if metric.reads == "labels" else assessment).estimate(LONE_MODEL, metric)
            for metric in assessment.metrics
        }
    )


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
    return fit_calibrator(
        model.uncalibrated(X)[is_usable],
        are_probabilities,
        is_class[is_usable].argmax(axis=1),
        at_rows(weights, np.flatnonzero(is_usable)),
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


def _metrics_to_promise(data: Predictions, main: Metric, chosen: ChosenThreshold | None) -> list[Metric]:
    """List the main metric, the threshold goal's and the task's usual ones, and more rates if it has a threshold."""
    further = named_metrics(_FURTHER_METRICS) if task_of(data).has_threshold else []
    return list(dict.fromkeys([main, *([chosen.metric] if chosen else []), *choose_metrics(data), *further]))


def _build_promise(
    refitting: Refitting, source: ResultSource, estimator: Any, expected: Expected, checked: Iterable[str]
) -> Promise:
    """Bundle the estimates with a profile of the training table. `checked` names the metrics to test on new rows."""
    dataset = refitting.dataset
    positive = source.bare_details.positive
    profile = None
    # The columns of a precomputed kernel are rows, and no features.
    if not is_pairwise(estimator):
        formats = estimator[0].formats_ if reads_tables(estimator) else None
        profile = profile_of(dataset.X, formats, () if formats else _identifying_columns(refitting))
    # A metric of the user's own is not saved, and the first built-in one stands in for it.
    built_in = [name for name in expected if name in METRICS and METRICS[name].is_built_in]
    checkable = tuple(dict.fromkeys(name for name in checked if name in built_in)) or tuple(built_in[:1])
    confidence = refitting.settings.confidence
    return Promise(
        dataset.task.name,
        dataset.target_name,
        positive,
        expected,
        checkable,
        confidence,
        profile,
        groups=refitting.columns["groups"],
        is_weighted=dataset.problem.weights is not None,
        weights=refitting.columns["sample_weight"],
        time=refitting.columns["time"],
        target_columns=dataset.task.truth_columns,
    )


def _identifying_columns(refitting: Refitting) -> list[str]:
    """List the ids, groups and times, which a built-in model leaves out but a model of the user's own is given."""
    X = refitting.dataset.X
    identifiers = [] if isinstance(X, np.ndarray) else identifier_columns(readable_columns(X))
    return [*identifiers, *filter(None, (refitting.columns["groups"], refitting.columns["time"]))]


def _expectation_records(expected: Expected, titles: Mapping[str, str]) -> tuple[Expectation, ...]:
    """Turn the promised estimates into the document's records, each with its metric's title."""
    return tuple(
        Expectation(name, titles[name], estimate.value, estimate.low, estimate.high)
        for name, estimate in expected.items()
    )


def _held_out_summary(model: FinalModel, main: Metric, aim: str | None) -> str:
    """Return the sentences on what to expect of a calibrated model, or of one with a chosen threshold."""
    expected = model.expected
    population = "the rows' weight" if model.promise and model.promise.is_weighted else "rows"
    if aim is None:
        return f"It is calibrated. Expect {main.title} {say.with_span(expected[main.name])} on new data."
    return (
        f"It predicts {model.positive} at a score of {significant(model.threshold or 0, 4)} or more, {aim}. "
        f"It flags {say.percent(expected['selection_rate'].value)} of {population}, "
        f"at precision {say.with_span(expected['precision'])} and recall {say.with_span(expected['recall'])}."
    )
