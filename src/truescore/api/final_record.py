"""What every kind of final model ends with: its promise, and the record that describes it in a result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec.structs import replace as with_fields

from truescore.analysis.assessment import Assessment
from truescore.analysis.thresholds import ChosenThreshold
from truescore.api.all_rows_promise import is_same_candidate
from truescore.api.calibration_check import calibration_rows
from truescore.api.final_model import FinalModel
from truescore.api.final_options import FinalOptions
from truescore.api.final_survival_model import survival_promise
from truescore.api.promise import Expected, Promise
from truescore.api.sources import ResultSource
from truescore.data.features import readable_columns
from truescore.data.identifiers import identifier_columns
from truescore.data.labels import Label
from truescore.data.output import LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.data.prices import COST
from truescore.document import wording as say
from truescore.document.records import Expectation, FinalModelRecord
from truescore.engine.settings import MOST_CONFIDENCE
from truescore.errors import in_sentence, quote
from truescore.fitting.models import learner_name, reads_tables
from truescore.fitting.problem import Candidate, is_pairwise
from truescore.fitting.profile import profile_of
from truescore.formulas.choice import choose_metrics, named_metrics, priced_metrics
from truescore.formulas.metric import Metric
from truescore.formulas.registry import METRICS
from truescore.inference.estimate import Estimate
from truescore.selection.refitting import Refitting
from truescore.selection.search import Rechoosing
from truescore.tasks.classification.order import class_order
from truescore.tasks.survival.task import Survival
from truescore.tasks.task import task_of

# A tuned threshold lies where chance favoured the rows that chose it, much as if it were the best of this many.
_THRESHOLDS_TRIED = 10
# A task with a threshold has these metrics estimated beside its usual ones.
_FURTHER_METRICS = ("selection_rate", "fpr", "fnr", "npv")


@dataclass(frozen=True)
class Finalized:
    """A final model, with the record that describes it in a result."""

    model: FinalModel
    record: FinalModelRecord
    # This assesses the predictions that measured the model, where those are not the study's or the search's own.
    held_out: Assessment | None = None


@dataclass(frozen=True)
class Decision:
    """How a final model's threshold came about."""

    # This clause follows the threshold's value, as in "chosen for the highest F1".
    aim: str
    # The threshold serves this metric.
    metric: Metric | None = None
    # Where the threshold was tuned on the rows that measure it, this is the metric's cross-fitted estimate.
    cross_fitted: Estimate | None = None
    # The scores that measure the model only stand in for its own, so the share that it flags is less sure.
    is_on_stand_ins: bool = False

    @staticmethod
    def of(chosen: ChosenThreshold, level: str) -> "Decision":
        """Describe a threshold that was certified at this confidence `level`, tuned, or set to flag a share."""
        if chosen.bar is not None:
            return Decision(f"which meets {chosen.goal} with {level} confidence", chosen.metric)
        return Decision(f"chosen for {chosen.goal}", chosen.metric, chosen.expected if chosen.share is None else None)


OWN_THRESHOLD = Decision("as you asked")


@dataclass(frozen=True)
class Measurement:
    """What a calibrated or thresholded model scores on rows that it was not fitted on."""

    assessment: Assessment
    expected: Expected
    decision: Decision | None
    strict_confidence: float | None


def measure(data: Predictions, refitting: Refitting, decision: Decision | None, inflation: float) -> Measurement:
    """Estimate the main metric, the threshold's own and the task's usual ones on a final model's predictions.

    Where the threshold was tuned on these rows or set on stand-in scores, it falls among new scores partly by chance.
    The metrics of labels then get a stricter level, apart from the one that it serves, which is flat near its best.
    """
    settings = replace(refitting.settings, inflation=inflation)
    served = [decision.metric] if decision and decision.metric else []
    further = named_metrics(_FURTHER_METRICS) if task_of(data).has_threshold else []
    listed = [refitting.metric, *served, *choose_metrics(data), *priced_metrics(data.task), *further]
    # The prices of a threshold's goal replace any others that the study had.
    metrics = list({metric.name: metric for metric in [*listed, *served]}.values())
    assessment = of_labels = Assessment(data, metrics, settings)
    strict_confidence = None
    tuned = {}
    if decision and (decision.cross_fitted or decision.is_on_stand_ins):
        strict_confidence = min(1 - settings.alpha / _THRESHOLDS_TRIED, MOST_CONFIDENCE)
        of_labels = replace(assessment, settings=replace(settings, confidence=strict_confidence))
        tuned = {metric.name: decision.cross_fitted or assessment.estimate(LONE_MODEL, metric) for metric in served}
    estimates = {
        metric.name: (of_labels if metric.reads == "labels" else assessment).estimate(LONE_MODEL, metric)
        for metric in metrics
    }
    return Measurement(assessment, Expected(estimates | tuned), decision, strict_confidence)


def with_promise(
    model: FinalModel,
    refitting: Refitting,
    source: ResultSource,
    options: FinalOptions,
    measurement: Measurement,
    record: FinalModelRecord,
) -> Finalized:
    """Give a calibrated or thresholded model its promise, and complete the `record` of how it was made."""
    decision = measurement.decision
    goal = options.goal
    checked = [refitting.metric.name]
    if decision:
        checked += [*([decision.metric.name] if decision.metric else []), "selection_rate", "precision", "recall"]
    if options.calibrate:
        checked.append("log_loss")
    promise = build_promise(refitting, source, model.estimator, measurement.expected, checked)
    model.promise = replace(
        promise,
        rule=goal.require if goal else None,
        costs=dict(goal.costs) if goal and goal.costs else promise.costs,
        calibration_rows=calibration_rows(measurement.assessment.data) if options.calibrate else None,
    )
    again = " It was chosen again without the held-out rows, so it is not the search's winner."
    identity = f"The final model is {record.model}.{'' if record.is_winner else again}"
    titles = {metric.name: metric.title for metric in measurement.assessment.metrics}
    completed = with_fields(
        record,
        summary=f"{identity} {_outcome(model, refitting.metric, decision)}",
        threshold=model.threshold,
        expected=expectation_records(measurement.expected, titles),
        goal=decision.aim if decision else None,
        strict_confidence=measurement.strict_confidence,
    )
    return Finalized(model, completed, measurement.assessment)


def _outcome(model: FinalModel, main: Metric, decision: Decision | None) -> str:
    """Return the sentences on what to expect of a calibrated model, or of one with a threshold."""
    expected = model.expected
    if decision is None:
        return f"It is calibrated. Expect {in_sentence(main.title)} {say.with_span(expected[main.name])} on new data."
    population = "the rows' weight" if model.promise and model.promise.is_weighted else "rows"
    return (
        f"It predicts {quote(model.positive)} at a score of {model.threshold!r} or more, {decision.aim}. "
        f"It flags {say.percent(expected['selection_rate'].value)} of {population}, "
        f"at precision {say.with_span(expected['precision'])} and recall {say.with_span(expected['recall'])}."
    )


def describe_model(refitting: Refitting, source: ResultSource, name: str, candidate: Candidate, estimator: Any) -> str:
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


def usual_threshold(model: FinalModel) -> float:
    """Return the default threshold: 0.5 for probabilities, and 0 for margins."""
    return 0.5 if hasattr(model, "predict_proba") else 0.0


def build_promise(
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
    promise = Promise(
        # New rows come with no history, so they are scored as a plain regression.
        "regression" if dataset.backtest else dataset.task.name,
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
        costs=dict(vars(dataset.task.prices)) if dataset.task.prices and COST in expected else None,
        target_columns=dataset.task.truth_columns,
        class_shares=_class_shares(refitting, source),
        class_order=class_order(dataset.task),
        built_in=tuple(built_in),
    )
    return survival_promise(promise, dataset.task) if isinstance(dataset.task, Survival) else promise


def _class_shares(refitting: Refitting, source: ResultSource) -> dict[Label, float] | None:
    """Return each class's share of the training rows, or None for a task in which a row has no single class."""
    truth = refitting.dataset.truth
    classes = source.bare_details.classes
    if not classes or truth.ndim != 1:
        return None
    return dict(zip(classes, (np.bincount(truth, minlength=len(classes)) / len(truth)).tolist(), strict=True))


def _identifying_columns(refitting: Refitting) -> list[str]:
    """List the ids, groups and times, which a built-in model leaves out but a model of the user's own is given."""
    X = refitting.dataset.X
    identifiers = [] if isinstance(X, np.ndarray) else identifier_columns(readable_columns(X))
    return [*identifiers, *filter(None, (refitting.columns["groups"], refitting.columns["time"]))]


def expectation_records(expected: Expected, titles: Mapping[str, str]) -> tuple[Expectation, ...]:
    """Turn the promised estimates into the document's records, each with its metric's title."""
    return tuple(
        Expectation(name, titles[name], estimate.value, estimate.low, estimate.high)
        for name, estimate in expected.items()
    )
