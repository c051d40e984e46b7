"""`evaluate`, and its result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.analysis import mistakes
from truescore.analysis.assessment import CROSS_VALIDATED, Assessment
from truescore.analysis.curves import chart_data
from truescore.analysis.requirements import Rule, RuleResult, check_rules, parse_rules, subjects_of
from truescore.analysis.slices import assess_slices
from truescore.analysis.training import Training, other_folds, saved_constants
from truescore.api import document as sections
from truescore.api.gate import Accept, Gate, accepted_codes
from truescore.api.result import Result
from truescore.checks.finding import Finding
from truescore.checks.predictions import prediction_findings, weak_slices
from truescore.data.arrays import Coded, Rows, check_indexes
from truescore.data.assemble import assemble
from truescore.data.forks import check_not_forked
from truescore.data.predictions import BASELINE, Predictions, Reads
from truescore.data.slicing import named_columns, slice_columns
from truescore.engine.scored import Scored
from truescore.errors import Input, InputError, check_whole, listing
from truescore.inference.estimate import Difference, Estimate, Settings
from truescore.metrics.choice import MetricNames, check_applies, choose_metrics, remedy_for
from truescore.metrics.label import accuracy
from truescore.metrics.probability import log_loss
from truescore.metrics.registry import Metric, find_metric
from truescore.metrics.regression import rmse
from truescore.metrics.tables import class_table, matrix_of
from truescore.report.wording import Document, comparison_sentence, rule_sentence

if TYPE_CHECKING:
    from truescore.api.threshold import Threshold


def evaluate(
    y_true: Any,
    y_pred: Any = None,
    y_score: Any = None,
    *,
    task: str | None = None,
    pos_label: Any = None,
    labels: Any = None,
    threshold: float | None = None,
    score_type: str | None = None,
    log_target: str | None = None,
    sample_weight: Any = None,
    counts: Any = None,
    groups: Any = None,
    time: Any = None,
    fold: Any = None,
    row_id: Any = None,
    baseline: Mapping[str, Any] | None = None,
    by: Any = None,
    metrics: MetricNames = None,
    require: str | Iterable[str] | None = None,
    accept: Accept = None,
    confidence: float = 0.95,
    intervals: str | None = "robust",
    random_state: int = 0,
) -> "Evaluation":
    """Score predictions: each metric with an interval, beside a baseline, with verdicts and findings.

    Args:
        y_true: The true labels or numbers.
        y_pred: Predicted labels or numbers, or {model name: those}. The first model is the reference.
        y_score: Scores for the positive class, one column per class, or {model name: those}.
        task: "binary", "multiclass" or "regression". Inferred and stated if left out.
        pos_label: The positive class, where it is not evident.
        labels: The classes in order, which names the columns of a bare `y_score` array.
        threshold: A row is positive when its score is at or above this.
        score_type: "probability", "logit", "margin" or "rank". Inferred from the range if left out.
        log_target: "log", "log1p", "log2" or "log10", to undo on truth and predictions before scoring.
        sample_weight: Importance weights. Their scale has no effect.
        counts: A row with count k is k independent rows.
        groups: Rows of one group, such as a patient, are not independent.
        time: Rows close in time are not independent.
        fold: For out-of-fold predictions, each row's fold.
        row_id: Predictions with the same id are of one row, and add no evidence.
        baseline: With `fold`: the baseline_ columns of saved predictions, by the rest of their names.
        by: {name: values} or a frame, to slice by.
        metrics: Names that replace the default list. The first is the main metric.
        require: Rules such as "roc_auc>=0.8", whose results go into the output.
        accept: "leaky-column", to let rules hold in spite of that finding.
        confidence: The intervals' level.
        intervals: "robust", "classic" (Wilson, DeLong, McNemar, percentile bootstrap) or None.
        random_state: The seed of the draws.
    """
    settings = Settings(confidence, intervals, random_state, CROSS_VALIDATED if fold is not None else 1.0)
    rules = parse_rules(require)
    check_indexes(
        {Input("y_true"): y_true} | {Input("by", str(name)): column for name, column in named_columns(by).items()}
    )
    data = assemble(
        y_true,
        y_pred,
        y_score,
        task=task,
        pos_label=pos_label,
        labels=labels,
        threshold=threshold,
        score_type=score_type,
        log_target=log_target,
        sample_weight=sample_weight,
        counts=counts,
        groups=groups,
        time=time,
        fold=fold,
        row_id=row_id,
    ).detached()
    training: Training | None = None
    if baseline is not None:
        training = saved_constants(baseline, data, len(y_true))
    elif fold is not None:
        training = other_folds(data)
    subjects_of(rules, list(data.models))
    assessment = Assessment(data, metrics_for(data, metrics, rules), settings, training)
    return Evaluation(
        assessment, slice_columns(by, Input("y_true"), len(y_true)), rules, gate=Gate(accepted=accepted_codes(accept))
    )


def metrics_for(data: Predictions, names: MetricNames, rules: list[Rule]) -> list[Metric]:
    """Those that were named or are usual, and those that the rules need."""
    by_name = {metric.name: metric for metric in choose_metrics(data, names)}
    for rule in rules:
        by_name.setdefault(rule.metric.name, check_applies(rule.metric, data))
    return list(by_name.values())


class Evaluation(Result):
    """Index it by metric, `ev["roc_auc"]`, or by model and metric, `ev["new", "roc_auc"]`.

    Any metric that the predictions allow can be asked for, also one that is not in the table.
    """

    _kind = "evaluation"
    _fitted_here = False

    def __init__(
        self,
        assessment: Assessment,
        by: Mapping[str, Coded] = {},
        rules: Sequence[Rule] = (),
        findings: Iterable[Finding] = (),
        gate: Gate | None = None,
    ) -> None:
        self._assessment, data = assessment, assessment.data
        self.task, self.classes, self.models = data.task, list(data.classes), assessment.models
        self.positive = None if data.positive is None else data.classes[data.positive]
        self.notes, self._gate = list(data.notes), gate or Gate()
        assessment.estimate_all()
        self._metrics, self._comparisons = sections.metric_records(assessment), sections.comparison_records(assessment)
        slices = assess_slices(assessment, dict(by))
        self._slices = sections.slice_records(slices, assessment.main)
        self.requirements = check_rules(rules, assessment, self._gate.unscored, self._gate.obstacle)
        self.findings = [
            *findings,
            *prediction_findings(assessment, self._fitted_here),
            *weak_slices(assessment, slices),
        ]

    def __getitem__(self, key: "str | Metric | tuple[str, str | Metric]") -> Estimate:
        model, name = key if isinstance(key, tuple) else (None, key)
        return self._assessment.estimate(self._model(model), self._metric(name))

    def __contains__(self, name: str) -> bool:
        return any(metric.name == name for metric in self._assessment.metrics)

    def _model(self, name: str | None) -> str:
        if name is None and len(self.models) > 1:
            raise InputError(f"There are several models: {listing(self.models)}. Name one, as in [model, metric].")
        return self._assessment.check_model(self.models[0] if name is None else str(name))

    def _metric(self, name: str | Metric) -> Metric:
        listed = {metric.name: metric for metric in self._assessment.metrics}
        return check_applies(
            find_metric(listed.get(name, name) if isinstance(name, str) else name), self._assessment.data
        )

    def _scored(self, model: str | None, reads: Reads | None = None) -> Scored:
        name = self._model(model)
        regression = self.task == "regression"
        if name == BASELINE:
            of_classes = accuracy if reads in ("labels", None) else log_loss
            scored = self._assessment.baseline(rmse if regression else of_classes)
        else:
            scored = self._assessment.scored(name)
        if reads is not None and not scored.output.has(reads):
            raise InputError(
                "This is for classes, and the task is regression." if regression else f"This needs {remedy_for(reads)}."
            )
        return scored

    def compare(self, reference: str, model: str) -> "Comparison":
        """`model` minus `reference`, by metric. Either may be "baseline"."""
        return Comparison(self, self._model(reference), self._model(model))

    def check(self, *rules: str, accept: Accept = None) -> list[RuleResult]:
        """Each rule's result for each model that it applies to: holds, fails or not shown."""
        flat = [one for rule in rules for one in ([rule] if isinstance(rule, str) else rule)]
        if not flat:
            raise InputError('Give at least one rule, such as "roc_auc>=0.8".')
        gate = self._gate.accepting(accept)
        return check_rules(parse_rules(flat), self._assessment, gate.unscored, gate.obstacle)

    def require(self, *rules: str, accept: Accept = None) -> None:
        """For tests: raise AssertionError, with the numbers, unless every rule is shown to hold."""
        __tracebackhide__ = True
        if unmet := [result for result in self.check(*rules, accept=accept) if not result]:
            raise AssertionError("\n".join(rule_sentence(sections.strict(asdict(result))) for result in unmet))

    def frame(self) -> pl.DataFrame:
        """A row per model and metric."""
        return _table(self._metrics).drop("grade", strict=False)

    @property
    def comparisons(self) -> pl.DataFrame:
        """Each model against the first, and against the baseline."""
        return _table(self._comparisons)

    @property
    def slices(self) -> pl.DataFrame:
        """A row per model, slice and metric, worst slice first."""
        return _table(self._slices)

    def confusion_matrix(
        self, model: str | None = None, *, labels: Any = None, normalize: str | None = None
    ) -> NDArray[Any]:
        """The truth in rows. `normalize` is "true", "pred" or "all"."""
        return matrix_of(self._scored(model, "labels"), self.classes if labels is None else labels, normalize)

    def per_class(self, model: str | None = None) -> pl.DataFrame:
        return class_table(self._scored(model, "labels"))

    def confused_pairs(self, model: str | None = None, *, n: int = 10) -> pl.DataFrame:
        check_whole("n", n, 1)
        return mistakes.confused_pairs(self._scored(model, "labels"), n)

    def calibration(self, model: str | None = None) -> pl.DataFrame:
        """The reliability table: stated probability against observed rate, in ten bins."""
        return mistakes.reliability_table(self._scored(model, "probabilities"), self._assessment.settings.alpha)

    def mistakes(self, model: str | None = None, *, n: int = 10) -> pl.DataFrame:
        """The most confident mistakes with their class probabilities, or the largest residuals."""
        check_whole("n", n, 1)
        scored = self._scored(model)
        return self._row_table(scored, mistakes.worst_rows(scored, n))

    def inspect(self, rows: int | Iterable[int], model: str | None = None) -> pl.DataFrame:
        """What the model said about any rows, given by their positions in the input."""
        return self._row_table(self._scored(model), self._locate(rows))

    def _row_table(self, scored: Scored, rows: Rows) -> pl.DataFrame:
        table, ids = mistakes.row_table(scored, rows), scored.data.row_ids
        return (
            table if ids is None else table.insert_column(1, pl.Series("row_id", ids.values[ids.codes[rows]].tolist()))
        )

    def _locate(self, rows: int | Iterable[int]) -> Rows:
        data, wanted = self._assessment.data, np.atleast_1d(np.asarray(rows))
        positions = np.arange(len(data)) if data.positions is None else data.positions
        if len(absent := wanted[~np.isin(wanted, positions)]):
            raise InputError(
                f"No row was scored at position {absent[0]}. Positions run from 0 to {positions.max()}.",
                row=int(absent[0]),
            )
        return np.concatenate([np.flatnonzero(positions == row) for row in wanted] or [np.arange(0)])

    def row_records(self, rows: Any, model: str | None = None) -> list[Document]:
        """Any rows, in the form of the document's mistakes."""
        return list(sections.strict(sections.row_records(self._scored(model), self._locate(rows))))

    def with_ids(self, document: Document) -> Document:
        ids = self._assessment.data.row_ids
        if ids is None:
            return super().with_ids(document)
        for row in document.get("mistakes", []):
            row["id"] = sections.strict(ids.values[ids.codes[self._locate(row["row"])[0]]])
        return document

    def choose_threshold(self, model: str | None = None, *, accept: Accept = None, **goal: Any) -> "Threshold":
        """`ts.choose_threshold` on one model's scores, with the same groups and weights."""
        from truescore.api.threshold import threshold_of

        self._scored(model, "scores")
        data, settings = self._assessment.data, self._assessment.settings
        return threshold_of(data, self._model(model), settings, self._gate.accepting(accept), **goal)

    def _own_sections(self) -> Document:
        return {}

    @cached_property
    def _details(self) -> Document:
        return sections.label_sections(self._assessment) | {"mistakes": sections.mistake_records(self._assessment)}

    def summary(self) -> Document:
        document = sections.overview(self._assessment) | {
            "kind": self._kind,
            "notes": self.notes,
            "metrics": self._metrics,
        }
        optional = {
            "comparisons": self._comparisons,
            "requirements": [asdict(result) for result in self.requirements],
            "slices": self._slices,
        }
        document |= {name: records for name, records in (optional | self._details).items() if records}
        return sections.finished(document | self._own_sections() | {"findings": [asdict(f) for f in self.findings]})

    def to_dict(self) -> Document:
        assessment = self._assessment
        charts = [
            {"model": name, **chart_data(assessment.scored(name), assessment.settings.alpha)} for name in self.models
        ]
        extra = {"charts": charts, "provenance": sections.provenance(assessment, self._kind)}
        return self.summary() | dict(sections.strict(extra))


class Comparison(Mapping[str, Difference]):
    """The differences between two models, by metric name."""

    def __init__(self, evaluation: Evaluation, reference: str, model: str) -> None:
        self._evaluation, self.reference, self.model = evaluation, reference, model

    def __getitem__(self, metric: str | Metric) -> Difference:
        return self._evaluation._assessment.compare(self.reference, self.model, self._evaluation._metric(metric))

    def __iter__(self) -> Iterator[str]:
        return (metric.name for metric in self._evaluation._assessment.metrics)

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __len__(self) -> int:
        return len(self._evaluation._assessment.metrics)

    def frame(self) -> pl.DataFrame:
        return _table([{"metric": name, **asdict(found)} for name, found in self.items()])

    def __repr__(self) -> str:
        pair = {"reference": self.reference, "model": self.model}
        return "\n".join(
            comparison_sentence(sections.strict(pair | asdict(self[metric])), metric.title)
            for metric in self._evaluation._assessment.metrics
        )


def _table(records: list[Document]) -> pl.DataFrame:
    check_not_forked()
    return pl.DataFrame(records, infer_schema_length=None).cast({pl.Null: pl.String})
