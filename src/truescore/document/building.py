"""From an assessment to the records that every result has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from importlib.metadata import version
from itertools import combinations, product
from math import isfinite
from platform import python_version
from typing import Literal

import msgspec
import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.gate import Gate
from truescore.analysis.leaderboard import Standing
from truescore.analysis.site_errors import shared_error
from truescore.analysis.slices import Slice
from truescore.analysis.thresholds import ChosenThreshold
from truescore.data.output import BASELINE
from truescore.data.predictions import Predictions
from truescore.document.details import Report
from truescore.document.records import (
    FORMAT,
    Best,
    ComparisonRecord,
    Document,
    GlossaryEntry,
    MetricRecord,
    ModelRecord,
    Provenance,
    ResultType,
    SharedError,
    SlicePooling,
    SliceRecord,
    ThresholdRecord,
    UnitCount,
)
from truescore.document.serial import json_value
from truescore.formulas.choice import choose_metrics, named_metrics
from truescore.formulas.limits import limits_of
from truescore.formulas.metric import HIGHER, Metric
from truescore.inference.estimate import BETTER, Difference
from truescore.summaries.score import Score
from truescore.version import VERSION

# With more, the pairs would outweigh the rest of the JSON.
MOST_MODELS_PAIRED = 10
# Of a task's default metrics the short output shows this many, and leaves out the following in this order.
_KEY_METRICS = 6
_LEAST_TELLING = (
    *("f1_weighted", "f1_samples", "brier_score", "specificity", "mcc", "balanced_accuracy", "f1", "hamming_loss"),
    *("subset_accuracy", "success@1", "wape", "relative_mae"),
)
_FUNCTIONS = {
    "evaluation": "evaluate",
    "threshold": "choose_threshold",
    "cross-validation": "cross_validate",
    "search": "search",
    "monitoring": "monitor",
}


def document_of(assessment: Assessment, result_type: ResultType, estimates: Iterable[MetricRecord]) -> Document:
    """Start a document from an assessment and its estimates, with no comparison, finding or headline yet."""
    data = assessment.data
    settings = assessment.settings
    minor = _minor_metrics(assessment)
    return Document(
        format=FORMAT,
        kind=result_type,
        summary="",
        task=data.task.name,
        rows=data.rows,
        confidence=float(settings.confidence),
        intervals=settings.intervals,
        units=UnitCount(data.clusters.kind, data.clusters.count),
        other_units=tuple(UnitCount(clusters.kind, clusters.count) for clusters in data.factors[1:]),
        weighted=data.has_importance,
        main_metric=assessment.main.name,
        models=tuple(ModelRecord(name, output.score_type, output.threshold) for name, output in data.models.items()),
        glossary={metric.name: glossary_entry(metric, data, metric.name in minor) for metric in assessment.metrics},
        notes=data.notes,
        metrics=tuple(estimates),
        findings=(),
        target=data.target,
        baseline=_baseline_of(data),
        baseline_model=data.baseline_model,
        row_names=data.task.row_names,
        folds=len(data.folds.values) if data.folds and data.averages_folds else None,
        baseline_name=data.baseline_name,
    )


def _baseline_of(data: Predictions) -> Literal["given", "none"] | None:
    """Return the JSON's word for the baseline: "given", "none", or None where it is the best constant."""
    if not data.task.has_baseline:
        return "none"
    return None if data.baseline is None else "given"


def _minor_metrics(assessment: Assessment) -> set[str]:
    """Return the names of the metrics that the short output leaves out. Metrics that were asked for all stay."""
    defaults = choose_metrics(assessment.data)
    if len(defaults) <= _KEY_METRICS or not set(defaults) <= set(assessment.metrics):
        return set()
    present = {metric.name for metric in defaults if metric is not assessment.main}
    if key_metrics := assessment.data.task.key_metrics:
        return present - set(key_metrics)
    return set([name for name in _LEAST_TELLING if name in present][: len(defaults) - _KEY_METRICS])


def glossary_entry(metric: Metric, data: Predictions, is_minor: bool = False) -> GlossaryEntry:
    """Describe a metric for the reader: its title, which values are best, its meaning and its bounds."""
    best: Best = "higher" if metric.direction == HIGHER else "lower"
    if metric.target is not None:
        best = "target"
    if metric.is_neutral:
        best = "neither"
    least, most = map(json_value, limits_of(metric, data))
    return GlossaryEntry(
        metric.title, best, metric.explanation, metric.gameable, metric.target, (least, most), metric.reads, is_minor
    )


def slice_glossary(slices: Iterable[Slice], assessment: Assessment) -> dict[str, GlossaryEntry]:
    """Return glossary entries for the metrics that slices show beside the main one."""
    measured = {metric for data_slice in slices for metric in data_slice.estimates} - {assessment.main}
    beside = named_metrics(assessment.data.task.slice_metrics)
    return {metric.name: glossary_entry(metric, assessment.data) for metric in beside if metric in measured}


def metric_records(assessment: Assessment, gate: Gate) -> Iterator[MetricRecord]:
    """Yield a record of each metric's estimate for each model and the baseline, where the metric applies."""
    for model, metric in product([*assessment.models, BASELINE], assessment.metrics):
        if assessment.applies(model, metric):
            estimate = assessment.estimate(model, metric)
            grade = None
            if metric.in_words and model != BASELINE and isfinite(estimate.value) and not gate.is_leaking:
                grade = metric.in_words(estimate.value)
            yield MetricRecord(model, metric.name, **vars(estimate), grade=grade)


def comparison_records(assessment: Assessment) -> Iterator[ComparisonRecord]:
    """Compare each model with the first and with the baseline, on every metric."""
    first, *others = assessment.models
    pairs = [(first, model) for model in others] + [
        (BASELINE, model) for model in assessment.models if model != assessment.data.baseline_model
    ]
    return _compare_pairs(assessment, pairs, assessment.metrics)


def leaderboard_records(assessment: Assessment, standings: Sequence[Standing]) -> Iterator[ComparisonRecord]:
    """Compare each model with the leader on the main metric, and with the best model that is shown to beat it.

    Pairs with the first model are left to `comparison_records`.
    """
    leader = standings[0].model
    pairs = [(model, leader) for model in assessment.models if model != leader]
    for behind in (standing.model for standing in standings if standing.rank_low and standing.rank_low > 1):
        rivals = (standing.model for standing in standings if standing.model != behind)
        beating = (rival for rival in rivals if assessment.compare(behind, rival, assessment.main).verdict == BETTER)
        pairs.append((behind, next(beating, leader)))
    unlisted = [pair for pair in dict.fromkeys(pairs) if assessment.models[0] not in pair]
    return _compare_pairs(assessment, unlisted, [assessment.main])


def leader_records(assessment: Assessment, leader: str, gaps: Mapping[str, Difference]) -> Iterator[ComparisonRecord]:
    """Yield a record of each rival's gap to the leader. Two models need none, since `comparisons` has the same."""
    if len(assessment.models) > 2:
        yield from (_comparison_record(leader, model, assessment.main, gap) for model, gap in gaps.items())


def with_all_pairs(document: Document, assessment: Assessment) -> Document:
    """Add the comparisons among the models after the first, so that a saved result can compare any two.

    With many models, the document is returned as it is.
    """
    if len(assessment.models) > MOST_MODELS_PAIRED:
        return document
    records = _compare_pairs(assessment, combinations(assessment.models[1:], 2), assessment.metrics)
    return msgspec.structs.replace(document, other_comparisons=tuple(records))


def _compare_pairs(
    assessment: Assessment, pairs: Iterable[tuple[str, str]], metrics: Iterable[Metric]
) -> Iterator[ComparisonRecord]:
    """Yield a record for each (reference, model) pair on each metric that suits both, unless intervals are off."""
    if assessment.settings.intervals is None:
        return
    for (reference, model), metric in product(pairs, metrics):
        is_pointless = reference == BASELINE and metric.gameable and not assessment.is_given(metric)
        if assessment.applies(reference, metric) and assessment.applies(model, metric) and not is_pointless:
            yield _comparison_record(reference, model, metric, assessment.compare(reference, model, metric))


def _comparison_record(reference: str, model: str, metric: Metric, difference: Difference) -> ComparisonRecord:
    """Return the record of a difference, with None for an adjusted bound that is not a number."""
    bounds = {bound: json_value(getattr(difference, bound)) for bound in ("low_adjusted", "high_adjusted")}
    return ComparisonRecord(reference, model, metric.name, **vars(difference) | bounds)


def slice_records(slices: Iterable[Slice], main: Metric) -> Iterator[SliceRecord]:
    """Yield a record for each metric of each slice. Only the main metric's can be flagged or judged."""
    for data_slice in slices:
        for metric, estimate in data_slice.estimates.items():
            flagged = data_slice.flagged and metric is main
            judged = data_slice.is_judged and metric is main
            weight = data_slice.weight if data_slice.whole.data.has_importance else None
            place = data_slice.by, data_slice.name, data_slice.size, data_slice.model, metric.name
            error = json_value(data_slice.errors[metric])
            yield SliceRecord(
                *place, **vars(estimate), flagged=flagged, judged=judged, weight=weight, standard_error=error
            )


def slice_pooling(slices: Sequence[Slice], assessment: Assessment) -> SlicePooling | None:
    """Record each metric's scale for pooling and the noise that slices share, or return None if there are no slices."""
    if not slices:
        return None
    metrics = [metric for metric in assessment.metrics if not metric.grows_with_noise]
    sites: dict[tuple[Assessment, str, str, Metric], list[tuple[float, float]]] = {}
    for part, metric in product(slices, metrics):
        if isfinite(error := part.errors.get(metric, np.nan)):
            sites.setdefault((part.whole, part.by, part.model, metric), []).append((part.weight, error))
    shared = (
        SharedError(by, model, metric.name, shared_error(whole, model, metric, errors))
        for (whole, by, model, metric), errors in sites.items()
    )
    ranges = {metric.name: _pooling_range(metric, assessment) for metric in metrics}
    return SlicePooling(ranges, tuple(error for error in shared if error.value))


def _pooling_range(metric: Metric, assessment: Assessment) -> tuple[float | None, float | None]:
    """Return a metric's range. The task may lower a finite top, as two classes keep the Brier score under 1."""
    least, most = metric.bounds
    if isfinite(most):
        most = min(most, limits_of(metric, assessment.data)[1])
    return json_value(least), json_value(most)


def threshold_record(chosen: ChosenThreshold) -> ThresholdRecord:
    """Return the JSON's record of a chosen threshold, with its goal and whether it is certified."""
    certified = chosen.expected is None and chosen.certificate.value is not None
    return ThresholdRecord(
        goal=chosen.goal,
        certified=certified,
        expected=chosen.expected,
        bar=chosen.bar,
        share=chosen.share,
        short=chosen.short,
        **vars(chosen.certificate),
    )


def provenance(assessment: Assessment, report: Report) -> Provenance:
    """Record what it takes to reproduce a result: the versions, the seed, a hash of the data and the call."""
    settings = assessment.settings
    libraries = ["numpy", "scikit-learn"] if report.document.cross_validation else ["numpy"]
    versions = {"truescore": VERSION, "python": python_version()} | {name: version(name) for name in libraries}
    # Arrays cannot be written into a call, so it shows only the settings.
    stated = report.details.call_arguments() | {"confidence": settings.confidence, "random_state": settings.seed}
    if record := report.document.monitoring:
        stated = {"time": record.time, "every": record.every}
    arguments = ", ".join(f"{name}={value!r}" for name, value in stated.items())
    kind = report.document.kind
    function = (kind == "evaluation" and report.details.function) or _FUNCTIONS[kind]
    call = f"truescore.{function}(..., {arguments})"
    return Provenance(versions, settings.seed, _data_hash(assessment), call)


def _data_hash(assessment: Assessment) -> str:
    """Return 16 hex digits that identify the truth, weights, clusters and predictions that were scored."""
    data, digest = assessment.data, sha256()
    if checksum := data.checksum():
        return checksum
    # Probabilities follow from the scores, and models may share an array.
    given = ("labels", "scores", "values", "quantiles", "risks", "human")
    compared = [*data.models.values(), *filter(None, [data.baseline])]
    compared = [run for output in compared for run in output.runs or [output]]
    outputs = {id(output[name]): output[name] for output in compared for name in given if name in output}
    # Where rows are scored elsewhere, an output may only point to what was scored.
    summary = assessment.main.summary
    fits = (
        run for scored in map(assessment.scored, data.models) for run in assessment.main.runs_of(scored) or [scored]
    )
    losses = list(map(summary.losses, fits)) if isinstance(summary, Score) else []
    for array in (data.truth, data.weights, *(clusters.codes for clusters in data.factors), *outputs.values(), *losses):
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
