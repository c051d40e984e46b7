"""Where a result's numbers come from: the predictions themselves, or only what a document recorded of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from math import isnan, nan
from typing import TypeAlias, cast

from msgspec.structs import replace as with_fields

from truescore.analysis.assessment import Assessment
from truescore.analysis.contenders import gaps_to_the_leader, second_opinions
from truescore.analysis.drift import drift
from truescore.analysis.findings import Finding, once_for_all, weak_slices
from truescore.analysis.gate import LEAK, Accept, Gate
from truescore.analysis.leaderboard import Standing, dissent, leaderboard
from truescore.analysis.recipes import compares_single_fits, gap_uncertainty, recipes
from truescore.analysis.requirements import check_rules
from truescore.analysis.rules import Rule, metrics_for, parse_rules, subjects_of
from truescore.analysis.scores import AssessedScores, Scores, SliceFigure
from truescore.analysis.slices import Slice, assess_slices
from truescore.analysis.thresholds import Goal, choose
from truescore.analysis.upsets import upsets
from truescore.analysis.weak_spots.conditions import SpotRule
from truescore.api.types import Rules
from truescore.data.arrays import Categorical, Rows
from truescore.data.clusters import ROWS
from truescore.data.output import BASELINE
from truescore.data.predictions import Predictions
from truescore.data.runs import threshold_of_runs
from truescore.data.task import TaskStatistics
from truescore.document.across import across_records
from truescore.document.answer import with_summary
from truescore.document.building import (
    comparison_records,
    document_of,
    leader_records,
    leaderboard_records,
    metric_records,
    provenance,
    slice_glossary,
    slice_pooling,
    slice_records,
    threshold_record,
    with_all_pairs,
)
from truescore.document.details import Details, Extras, Report
from truescore.document.pilot_plans import with_pilots
from truescore.document.records import Document, ResultType, SliceRecord, from_record
from truescore.engine.settings import Settings
from truescore.errors import InputError, arg
from truescore.formulas.choice import MetricNames
from truescore.formulas.limits import Limits
from truescore.formulas.metric import Metric
from truescore.formulas.registry import find_metric, in_snake_case
from truescore.inference.estimate import Difference, Estimate
from truescore.tasks.scored_rows.task import ScoredRows
from truescore.tasks.task import ChunkedTask, task_of


@dataclass(frozen=True, eq=False)
class Computed:
    """The source of a result that still has its predictions, and so can compute whatever more is asked."""

    document: Document
    assessment: Assessment
    slices: Sequence[Slice] = ()
    # The rule of each of the document's weak spots.
    spot_rules: Sequence[SpotRule] = ()
    # For item scores: the positions in the user's table, and the item at each.
    table_rows: tuple[Rows, Rows] | None = None

    @property
    def gate(self) -> Gate:
        return self.document.gate or Gate()

    @property
    def scores(self) -> Scores:
        return AssessedScores(self.assessment, self.slices)

    def leaderboard(self, metric: str | Metric) -> Sequence[Standing]:
        """Return the models' standings by this metric."""
        wanted = AssessedScores(self.assessment).find(metric)
        return self.document.leaderboard if wanted is self.assessment.main else leaderboard(self.assessment, wanted)

    @property
    def bare_details(self) -> Details:
        """The task's details with nothing in them that needs the rows."""
        return task_of(self.assessment.data).bare_details()

    def report(self, extras: Extras) -> Report:
        """Return the document with the task's tables, and the charts and other extras that are asked for."""
        data = self.assessment.data
        if extras.shows_ids and data.row_ids is None:
            raise _no_ids()
        report = Report(self.document, task_of(data).details(self.assessment, extras))
        if extras.has_charts:
            report = replace(
                report, document=with_pilots(with_all_pairs(self.document, self.assessment), self.assessment)
            )
            report = with_provenance(report, self.assessment)
        return with_summary(_annotated(report, extras))


def computed(
    assessment: Assessment,
    result_type: ResultType,
    gate: Gate,
    by: Mapping[str, Categorical] | None = None,
    rules: Sequence[Rule] = (),
    fitted_here: bool = False,
) -> Computed:
    """Compute every estimate, verdict, slice and finding that the predictions give. `finished` completes it."""
    assessment.data.read_ahead(_estimates_plan(assessment, by or {}))
    assessment.data.read_ahead(_verdicts_plan(assessment))
    assessment.estimate_all()
    slices = assess_slices(assessment, by or {})
    standings = leaderboard(assessment, assessment.main)
    leader = standings[0].model
    gaps = gaps_to_the_leader(assessment, standings)
    findings, comparisons = assessment.together(
        lambda: tuple(task_of(assessment.data).findings(assessment, fitted_here)),
        lambda: tuple(comparison_records(assessment)),
    )
    document = with_fields(
        document_of(assessment, result_type, metric_records(assessment, gate)),
        comparisons=comparisons,
        other_comparisons=tuple(leaderboard_records(assessment, standings)),
        leaderboard=tuple(standings),
        dissent=tuple(dissent(assessment, leader)),
        second_opinions=tuple(second_opinions(assessment, leader, gaps)),
        leader_comparisons=tuple(leader_records(assessment, leader, gaps)),
        recipes=tuple(recipes(assessment)),
        gap_uncertainty=gap_uncertainty(assessment, standings),
        compares_single_fits=result_type == "evaluation" and compares_single_fits(assessment),
        upsets=tuple(upsets(assessment, slices, leader)),
        requirements=tuple(check_rules(rules, AssessedScores(assessment, slices), gate)),
        slices=tuple(slice_records(slices, assessment.main)),
        slice_glossary=slice_glossary(slices, assessment),
        slice_pooling=slice_pooling(slices, assessment),
        findings=(*findings, *once_for_all(assessment, drift), *weak_slices(assessment, slices)),
        gate=gate,
    )
    return Computed(document, assessment, slices)


def _estimates_plan(assessment: Assessment, by: Mapping[str, Categorical]) -> Iterator[Callable[[], object]]:
    """Yield the steps that sum what the estimates and the page need of all rows, and that find the slices."""
    task = cast(ChunkedTask, assessment.data.task)
    for model in [*assessment.models, BASELINE]:
        for metric in assessment.metrics:
            yield partial(assessment.estimate, model, metric)
    for model in assessment.models:
        yield from task.plan(assessment, model)
    for column in by.values():
        yield partial(assessment.data.split, column)
    yield partial(task.details, assessment, Extras(has_charts=True))


def _verdicts_plan(assessment: Assessment) -> Iterator[Callable[[], object]]:
    """Yield the steps that sum what the comparisons and the findings need, once the estimates are known."""
    for pair in combinations([*assessment.models, BASELINE], 2):
        for metric in assessment.metrics:
            yield partial(assessment.compare, *pair, metric)
    yield lambda: list(task_of(assessment.data).findings(assessment, False))


def finished(source: Computed, **changes: object) -> Computed:
    """Return the source with these fields changed in its document, the notes on reading added, and any leak first."""
    source.assessment.data.finish_reading()
    document = with_fields(source.document, **changes)
    document = with_fields(document, notes=(*document.notes, *source.assessment.data.reading_notes()))
    if document.exploration and (sampled := document.exploration.sampled_rows):
        note = (
            "The weak spots are an exception. Their figures and their numbers of rows are estimates from a random "
            f"sample of {sampled:,} of the {source.assessment.data.rows:,} rows."
        )
        document = with_fields(document, notes=(*document.notes, note))
    leak_first = sorted(document.findings, key=lambda finding: finding.code != LEAK)
    return replace(source, document=with_fields(document, findings=tuple(leak_first)))


def evaluated(
    data: Predictions,
    sliced: Mapping[str, Categorical],
    metrics: MetricNames,
    require: Rules,
    settings: Settings,
    accept: Accept = None,
    findings: Sequence[Finding] = (),
) -> Computed:
    """Return the finished evaluation of a task whose rows come with their scores, such as items or queries.

    `findings` are those made in reading the rows.
    """
    rules = parse_rules(require)
    subjects_of(rules, list(data.models), sliced)
    chosen = metrics_for(data, metrics, rules)
    task = cast(TaskStatistics, replace(cast(ScoredRows, data.task), main=chosen[0].name))
    assessment = Assessment(replace(data, task=task), chosen, settings)
    source = computed(assessment, "evaluation", Gate().accepting(accept).given(findings), sliced, rules)
    return finished(source, findings=(*findings, *source.document.findings))


def at_threshold(data: Predictions, model: str, goal: Goal, settings: Settings, gate: Gate) -> Computed:
    """Choose a model's threshold for the goal, and return the finished evaluation at that threshold."""
    if not task_of(data).has_threshold or model not in data.models:
        raise InputError("A threshold needs a binary task and one model's scores.")
    if data.models[model].runs:
        raise threshold_of_runs()
    chosen, assessment = choose(data, model, goal, settings, gate)
    source = computed(assessment, "threshold", replace(gate, unscored={}))
    findings = source.document.findings
    if chosen.expected is None:
        # A constant's precision or recall is no yardstick for a threshold that was set to meet a bar.
        findings = tuple(finding for finding in findings if finding.code != "no-better-than-baseline")
    return finished(source, threshold=threshold_record(chosen), findings=findings, dissent=())


@dataclass(frozen=True, eq=False)
class Recorded:
    """The source of a result that has only its saved report.

    `subject` and `remedy` word the refusal of whatever needs the predictions.
    """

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
        """Raise an InputError, since there are no rows to assess."""
        raise InputError(f"{self.subject} does not hold the rows. {self.remedy}")

    @property
    def gate(self) -> Gate:
        """The saved gate on verdicts. Release 0.1 did not save it, so there any failed fit or leak closes it."""
        document = self.document
        has_failures = any(finding.code == "failed-fits" for finding in document.findings)
        return document.gate or Gate(tuple(document.model_names) if has_failures else ()).given(document.findings)

    def leaderboard(self, metric: str | Metric) -> Sequence[Standing]:
        """Return the saved standings, which exist for the main metric only."""
        if self.name_of(metric) != self.document.main_metric or not self.document.leaderboard:
            raise InputError(f"{self.subject} has no leaderboard for {self.name_of(metric)}. {self.remedy}")
        return self.document.leaderboard

    def report(self, extras: Extras) -> Report:
        """Return the saved report with the extras added, refusing any that need the rows."""
        if extras.shows_ids and self.document.search is None:
            raise _no_ids()
        if extras.inspected:
            raise InputError(f"{self.subject} holds only its most confident mistakes. {self.remedy}")
        report = _annotated(self.whole, extras)
        return with_summary(report) if extras.final_model else report

    @property
    def scores(self) -> Scores:
        return self

    @property
    def models(self) -> list[str]:
        return self.document.model_names

    @property
    def baseline_model(self) -> str | None:
        return self.document.baseline_model

    @property
    def slice_columns(self) -> list[str]:
        return list(dict.fromkeys(record.by for record in self.document.slices))

    @property
    def alpha(self) -> float:
        return self.document.alpha

    def on_slices(self, by: str, model: str, metric: str, against: str | None) -> list[SliceFigure]:
        """Return a model's saved figure for this metric on each slice of the column `by`."""
        if against is not None:
            raise InputError(f"{self.subject} compares no models on slices. {self.remedy}")
        slices = [record for record in self.document.main_slices(model) if record.by == by]
        is_plain = self.document.units.kind == ROWS
        lacking = Estimate(nan, reason=f"the model has no output that {metric} reads")
        wanted = by, model, metric
        records = {
            record.slice: record
            for record in self.document.slices
            if (record.by, record.model, record.metric) == wanted
        }

        def figure(name: str) -> Estimate:
            return from_record(records[name], Estimate) if name in records else lacking

        def as_figure(part: SliceRecord) -> SliceFigure:
            weight = (part.weight or nan) if self.document.weighted else part.rows
            is_judged = is_plain or part.judged or isnan(part.value)
            return SliceFigure(part.slice, part.rows, weight, is_judged, partial(figure, part.slice))

        return list(map(as_figure, slices))

    def name_of(self, metric: str | Metric) -> str:
        """Return the name under which the document holds this metric, or refuse one that it lacks."""
        glossary = self.document.glossary | self.document.slice_glossary
        spellings = [metric, in_snake_case(metric)] if isinstance(metric, str) else []
        name = next((spelling for spelling in spellings if spelling in glossary), None) or find_metric(metric).name
        if name not in glossary:
            raise InputError(f"{self.subject} estimates only {', '.join(glossary)}. {self.remedy}", argument="metrics")
        return name

    def limits(self, metric: str) -> Limits:
        """Return the values that this metric can take, as far as the saved report tells."""
        # It loads several tasks, which a fresh evaluation should not wait for.
        from truescore.api.stored_limits import stored_limits

        return stored_limits(self.whole, metric)

    def estimate(self, model: str, metric: str | Metric) -> Estimate:
        """Return a model's saved estimate, which is NaN if the model has no output that the metric reads."""
        name = self.name_of(metric)
        if record := self.document.estimate(model, name):
            return from_record(record, Estimate)
        if name not in self.document.glossary:
            raise InputError(f"{self.subject} estimates {name} only on slices. {self.remedy}", argument="metrics")
        return Estimate(nan, reason=f"the model has no output that {name} reads")

    def compare(self, reference: str, model: str, metric: str | Metric) -> Difference:
        """Return the saved difference of `model` minus `reference`, or the bare gap and why it has no test."""
        name = self.name_of(metric)
        document = self.document
        if difference := document.difference(reference, model, name):
            return difference
        gap = self.estimate(model, name).value - self.estimate(reference, name).value
        if BASELINE in (reference, model) and document.glossary[name].gameable:
            if isnan(self.estimate(BASELINE, name).value):
                return Difference(gap, reason="a constant has no value on this metric")
            return Difference(gap, reason="a constant can make this metric perfect")
        if document.intervals is None:
            return Difference(gap, reason="intervals were turned off")
        if not (document.estimate(model, name) and document.estimate(reference, name)):
            return Difference(gap, reason=f"both models need an output that {name} reads")
        raise InputError(f"{self.subject} does not hold this comparison. {self.remedy}")


ResultSource: TypeAlias = Computed | Recorded


def with_provenance(report: Report, assessment: Assessment) -> Report:
    """Return the report with the versions, the seed, a digest of the data and the call in its document."""
    return replace(report, document=with_fields(report.document, provenance=provenance(assessment, report)))


def _annotated(report: Report, extras: Extras) -> Report:
    """Return the report with the extras' notes, importances, final model, pooled sites and command in its document."""
    document = with_fields(report.document, notes=(*extras.notes, *report.document.notes))
    if extras.importances:
        document = with_fields(document, column_importances=tuple(extras.importances))
    if extras.final_model:
        document = with_fields(document, final_model=extras.final_model)
        report = replace(report, held_out=extras.held_out)
    if extras.across is not None:
        document = with_fields(document, across=across_records(document, extras.across))
        report = replace(report, held_out=report.held_out and _annotated(report.held_out, Extras(across=extras.across)))
    if extras.command and document.provenance:
        document = with_fields(document, provenance=with_fields(document.provenance, command=extras.command))
    return replace(report, document=document)


def _no_ids() -> InputError:
    return InputError(f"This result has no ids to show. Give them as {arg('row_id')}.", argument="row_id")
