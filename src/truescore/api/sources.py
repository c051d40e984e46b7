"""Where a result's numbers come from: the predictions themselves, or only what a document recorded of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from math import inf, isnan, nan
from typing import TypeAlias, TypeVar

from msgspec.structs import replace as with_fields

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import weak_slices
from truescore.analysis.gate import LEAK, Gate
from truescore.analysis.requirements import Rule, check_rules
from truescore.analysis.scores import AssessedScores, Scores
from truescore.analysis.slices import assess_slices
from truescore.analysis.thresholds import Goal, choose
from truescore.data.arrays import Coded
from truescore.data.output import BASELINE
from truescore.data.predictions import Predictions
from truescore.document.building import (
    comparison_records,
    document_of,
    metric_records,
    provenance,
    slice_records,
    threshold_record,
    with_headline,
)
from truescore.document.details import Details, Extras, Report
from truescore.document.records import ComparisonRecord, Document, MetricRecord, ResultType
from truescore.engine.settings import Settings
from truescore.errors import InputError, arg
from truescore.formulas.metric import Metric
from truescore.formulas.registry import find_metric
from truescore.inference.estimate import Difference, Estimate
from truescore.kinds.kind import kind_of

Found = TypeVar("Found", Estimate, Difference)


@dataclass(frozen=True, eq=False)
class Computed:
    document: Document
    assessment: Assessment
    gate: Gate

    @property
    def scores(self) -> Scores:
        return AssessedScores(self.assessment)

    @property
    def bare_details(self) -> Details:
        return kind_of(self.assessment.data).bare_details()

    def report(self, extras: Extras) -> Report:
        data = self.assessment.data
        if extras.shows_ids and data.row_ids is None:
            raise _no_ids()
        report = Report(self.document, kind_of(data).details(self.assessment, extras))
        return _annotated(with_provenance(report, self.assessment) if extras.has_charts else report, extras)


def computed(
    assessment: Assessment,
    kind: ResultType,
    gate: Gate,
    by: Mapping[str, Coded] | None = None,
    rules: Sequence[Rule] = (),
    fitted_here: bool = False,
) -> Computed:
    """Every estimate, verdict and finding that the predictions give. `finished` adds the rest."""
    assessment.estimate_all()
    slices = assess_slices(assessment, dict(by or {}))
    document = with_fields(
        document_of(assessment, kind, metric_records(assessment)),
        comparisons=tuple(comparison_records(assessment)),
        requirements=tuple(check_rules(rules, AssessedScores(assessment), gate)),
        slices=tuple(slice_records(slices, assessment.main)),
        findings=(*kind_of(assessment.data).findings(assessment, fitted_here), *weak_slices(assessment, slices)),
    )
    return Computed(document, assessment, gate)


def finished(source: Computed, **changes: object) -> Computed:
    """With these fields in its document, and the headline."""
    return replace(source, document=with_headline(with_fields(source.document, **changes)))


def at_threshold(data: Predictions, model: str, goal: Goal, settings: Settings, gate: Gate) -> Computed:
    if not kind_of(data).has_threshold or model not in data.models:
        raise InputError("A threshold needs a binary task and one model's scores.")
    chosen, assessment = choose(data, model, goal, settings, gate)
    source = computed(assessment, "threshold", replace(gate, unscored={}))
    findings = source.document.findings
    if chosen.expected is None:
        # A constant's precision or recall is no yardstick for a threshold that was set to meet a bar.
        findings = tuple(finding for finding in findings if finding.code != "no-better-than-baseline")
    return finished(source, threshold=threshold_record(chosen), findings=findings)


@dataclass(frozen=True, eq=False)
class Recorded:
    """`subject` and `remedy` word the refusal of whatever needs the predictions."""

    whole: Report
    subject: str = "A saved result"
    remedy: str = "Evaluate the data again."

    @property
    def document(self) -> Document:
        return self.whole.document

    @property
    def bare_details(self) -> Details:
        return self.whole.details

    @property
    def assessment(self) -> Assessment:
        raise InputError(f"{self.subject} does not hold the rows. {self.remedy}")

    @property
    def gate(self) -> Gate:
        """The document does not say what was accepted, or whose fits failed, so any such finding closes it."""
        codes = {finding.code for finding in self.document.findings}
        return Gate(failed="a model" if "failed-fits" in codes else None, has_leak=LEAK in codes)

    def report(self, extras: Extras) -> Report:
        if extras.shows_ids:
            raise _no_ids()
        if extras.inspected:
            raise InputError(f"{self.subject} holds only its most confident mistakes. {self.remedy}")
        return _annotated(self.whole, extras)

    @property
    def scores(self) -> Scores:
        return self

    @property
    def models(self) -> list[str]:
        return self.document.model_names

    def name_of(self, metric: str | Metric) -> str:
        held = self.document.glossary
        name = metric if isinstance(metric, str) and metric in held else find_metric(metric).name
        if name not in held:
            raise InputError(f"{self.subject} estimates only {', '.join(held)}. {self.remedy}", argument="metrics")
        return name

    def estimate(self, model: str, metric: str | Metric) -> Estimate:
        name = self.name_of(metric)
        if found := self.document.estimate(model, name):
            return _from_record(found, Estimate)
        return Estimate(nan, reason=f"the model has no output that {name} reads")

    def compare(self, reference: str, model: str, metric: str | Metric) -> Difference:
        name, document = self.name_of(metric), self.document
        if found := document.comparison(reference, model, name):
            return _from_record(found, Difference)
        if found := document.comparison(model, reference, name):
            return _from_record(found, Difference).reversed()
        gap = document.value(model, name) - document.value(reference, name)
        if BASELINE in (reference, model) and document.glossary[name].gameable:
            return Difference(gap, reason="a constant can make this metric perfect")
        if document.intervals is None:
            return Difference(gap, reason="intervals were turned off")
        if not (document.estimate(model, name) and document.estimate(reference, name)):
            return Difference(gap, reason=f"both models need an output that {name} reads")
        raise InputError(f"{self.subject} compares each model only with the first and with the baseline. {self.remedy}")


Source: TypeAlias = Computed | Recorded


def _from_record(record: MetricRecord | ComparisonRecord, kind: type[Found]) -> Found:
    found = kind(**{one.name: getattr(record, one.name) for one in fields(kind)})
    # JSON holds an infinite bound as it does an absent one, but a bound is never absent alone.
    if isnan(found.low) == isnan(found.high):
        return found
    return replace(found, low=-inf) if isnan(found.low) else replace(found, high=inf)


def with_provenance(report: Report, assessment: Assessment) -> Report:
    return replace(report, document=with_fields(report.document, provenance=provenance(assessment, report)))


def _annotated(report: Report, extras: Extras) -> Report:
    document = with_fields(report.document, notes=(*extras.notes, *report.document.notes))
    if extras.command and document.provenance:
        document = with_fields(document, provenance=with_fields(document.provenance, command=extras.command))
    return replace(report, document=document)


def _no_ids() -> InputError:
    return InputError(f"This result has no ids to show. Give them as {arg('row_id')}.", argument="row_id")
