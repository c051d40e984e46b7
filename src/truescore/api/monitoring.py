"""`monitor`."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from math import nan

import numpy as np
import polars as pl
from msgspec.structs import replace as with_fields

from truescore.analysis.findings import Finding
from truescore.analysis.period_status import Standard
from truescore.analysis.requirements import RuleResult, check_rules
from truescore.analysis.rules import parse_rules
from truescore.api.dated_batches import DatedReader
from truescore.api.evaluation import Evaluation
from truescore.api.final_model import DO_NOT_RELY, FinalModel, read_model
from truescore.api.monitoring_result import AllPeriods, Monitoring
from truescore.api.period_checks import PeriodChecker, judged_metrics, promised_figures
from truescore.api.period_store import PeriodStore
from truescore.api.predicting import PREDICTION, PROBABILITY, SCORE, promise_evaluation, scoring_table
from truescore.api.promise import Promise
from truescore.api.sources import Computed, Recorded, ResultSource
from truescore.api.types import FilePath, Rules, Table
from truescore.data.periods import Every, calendar_of
from truescore.data.prices import COST
from truescore.document.answer import with_summary
from truescore.document.details import Report
from truescore.document.monitoring_answer import monitoring_findings
from truescore.document.records import MonitoringRecord, UnitCount
from truescore.errors import InputError, arg, quote
from truescore.formulas.metric import Metric
from truescore.formulas.registry import METRICS, find_metric, is_reserved
from truescore.io.source import ReadOptions

_STAND_IN_ROWS = 10


def monitor(
    model: FinalModel | FilePath,
    data: Table,
    time: str = "date",
    every: Every = "month",
    require: Rules = None,
    *,
    target: str | None = None,
) -> Monitoring:
    """Check period by period whether a model keeps its promise, and which of its columns have moved.

    While nothing changes, the chance that any period of a year is called "worse" is at most about 5%.

    Args:
        model: A final model, or the path of a saved one. A model file runs code when loaded, so it must be trusted.
        data: A frame, or the path of a file, a folder or a glob, with the model's columns. Its target may be empty
            where labels have not arrived, or absent.
        time: The column of each row's date.
        every: The length of a period: "day", "week", "month", "quarter" or "year".
        require: Rules such as "roc_auc>=0.8", which are judged on the latest period that has labels.
        target: The column of the true outcomes. The default is the column that the model was trained on.
    """
    return monitor_table(model, data, time, every, require, target, ReadOptions())


def monitor_table(
    given: FinalModel | FilePath,
    data: Table,
    time: str,
    every: str,
    require: Rules,
    target: str | None,
    options: ReadOptions,
) -> Monitoring:
    """Do the work of `monitor`, for Python and the command."""
    calendar = calendar_of(every)
    if not isinstance(time, str):
        raise InputError(f"{arg('time')} must be the name of a column of dates.", argument="time")
    rules = [rule.text for rule in parse_rules(require)]
    model = read_model(given) if isinstance(given, str | os.PathLike) else given
    promise = _promise_of(model, target)
    stand_in = promise_evaluation(model, promise, _stand_in_rows(model), _listed_metrics(promise))
    # A rule that cannot be judged is refused before the table is read.
    named = {result.metric for result in stand_in.check(rules)} if rules else set()
    metrics = _listed_metrics(promise)
    metrics += sorted(named - {metric if isinstance(metric, str) else metric.name for metric in metrics})
    promised = tuple(promised_figures(model, promise, stand_in))
    standard = Standard(calendar.periods_a_year, promise.confidence, len(promised) - 1)

    with closing(PeriodStore(calendar, promise.positive)) as store:
        notes: dict[str, None] = {}
        has_target = False
        for batch in DatedReader(model, promise, time, options).batches(data):
            store.add(batch)
            notes |= dict.fromkeys(batch.notes)
            has_target |= batch.has_target
        if not store.periods:
            raise InputError("The table has no rows to monitor.", argument="data")
        if target is not None and not has_target:
            raise InputError(f"The table has no column {quote(target)}. Name the target's column.", argument="target")
        checker = PeriodChecker(model, promise, store, promised, standard, rules)
        periods = tuple(map(checker.check, store.periods))
        has_profile = promise.profile is not None
        record = MonitoringRecord(calendar.unit, time, promised, periods, has_target, has_profile)
        overall = latest = None
        if any(period.labelled for period in periods):
            overall = promise_evaluation(model, promise, store.labelled(store.periods), metrics)
        if record.ruled:
            stored = store.periods[periods.index(record.ruled)]
            latest = promise_evaluation(model, promise, store.labelled([stored]), metrics)
            measured = latest._source.document
            record = with_fields(record, latest_metrics=measured.metrics, latest_comparisons=measured.comparisons)
    for evaluation in filter(None, (overall, latest)):
        # An evaluation in chunks reads its files again for any further metric, so they must last as long as it does.
        weakref.finalize(evaluation._source.assessment, id, store.folder)
    source = (
        overall._source
        if overall
        else _without_rows(promise_evaluation(model, promise, _stand_in_rows(model), metrics))
    )
    results = record.ruled.requirements if record.ruled else check_rules(parse_rules(rules), source.scores, source.gate)
    return Monitoring(_as_monitoring(source, model, promise, record, results, list(notes)), latest)


def _promise_of(model: object, target: str | None) -> Promise:
    """Return the model's promise with the name of the target, or refuse a model that cannot be monitored."""
    if not isinstance(model, FinalModel):
        raise InputError(
            f"{arg('model')} must be a final model or the path of a saved one, but is a {type(model).__name__}. "
            "Make one with finalize(), or with truescore search --save-model.",
            argument="model",
        )
    promise = model.promise
    if promise is None:
        raise InputError(
            "This model holds no promise (its expected scores), so there is nothing to monitor it against. Release 0.1 "
            "and other tools save none. The model still predicts. To monitor it, save it again with finalize() or "
            "truescore search --save-model.",
            argument="model",
        )
    if promise.task not in ("binary", "multiclass", "regression"):
        raise InputError(f"A {promise.task} model cannot be monitored. Evaluate its predictions by period instead.")
    if not judged_metrics(promise):
        raise InputError(
            f"This model promises only {', '.join(promise.expected)}, which monitoring cannot judge. Make the model "
            "again with another main metric, such as mae or roc_auc."
        )
    if not (target or promise.target):
        raise InputError(
            f"This model does not record the name of its target column. Name that column with {arg('target')}.",
            argument="target",
        )
    return replace(promise, target=target or promise.target)


def _listed_metrics(promise: Promise) -> list[str | Metric]:
    """Return the metrics that are judged, and then the other built-in metrics that the promise has figures for."""
    # In a promise that lists none, a name that a custom metric may have was a custom metric's.
    names = promise.built_in or [name for name in promise.expected if name in METRICS and is_reserved(name)]
    built_in = {name: find_metric(name) for name in names}
    judged = {metric.name: metric for metric in judged_metrics(promise)}
    return [*judged.values(), *(metric for name, metric in built_in.items() if name not in {*judged, COST})]


def _stand_in_rows(model: FinalModel) -> pl.DataFrame:
    """Return a made-up scoring table, whose evaluation tells which metrics and rules suit the model."""
    if not hasattr(model, "classes_"):
        truth = pl.Series(np.arange(1.0, 1 + _STAND_IN_ROWS))
        return scoring_table(pl.DataFrame({PREDICTION: truth.reverse()}), truth, {})
    classes = model.classes_.tolist()
    truth = pl.Series(classes * _STAND_IN_ROWS)
    columns = {PREDICTION: truth}
    if model.has_scores:
        name = PROBABILITY if hasattr(model, "predict_proba") else SCORE
        names = [name, *(f"{name}_{label}" for label in classes if model.positive is None)]
        columns |= dict.fromkeys(names, pl.Series(np.full(len(truth), 1 / len(classes))))
    return scoring_table(pl.DataFrame(columns), truth, {})


def _without_rows(stand_in: Evaluation) -> Recorded:
    """Return the source of a result with no labelled rows: the stand-in's task and metrics, with no figures."""
    document = stand_in._source.document
    blank = {"value": nan, "low": nan, "high": nan, "method": "none", "reason": "no row has a label", "grade": None}
    document = with_fields(
        document,
        rows=0,
        units=UnitCount("rows", 0),
        metrics=tuple(with_fields(record, **blank) for record in document.metrics),
        **dict.fromkeys(("comparisons", "findings", "notes", "leaderboard", "dissent", "second_opinions"), ()),
    )
    report = Report(document, stand_in._source.bare_details)
    return Recorded(report, "A result without labels", "Monitor the table again once labels have arrived.")


def _as_monitoring(
    source: ResultSource,
    model: FinalModel,
    promise: Promise,
    record: MonitoringRecord,
    results: Sequence[RuleResult],
    notes: Sequence[str],
) -> ResultSource:
    """Return the evaluation of all labelled rows with the record of the periods and the rules' `results` added."""
    document = with_fields(
        source.document,
        kind="monitoring",
        target=promise.target,
        monitoring=record,
        requirements=tuple(results),
        findings=(*_promise_findings(model), *monitoring_findings(record), *source.document.findings),
        notes=tuple(notes),
    )
    if isinstance(source, Computed):
        return AllPeriods(document, source.assessment)
    return replace(source, whole=with_summary(replace(source.whole, document=document)))


def _promise_findings(model: FinalModel) -> Iterator[Finding]:
    for caveat in model.caveats:
        yield Finding("doubtful-promise" if caveat.startswith(DO_NOT_RELY) else "qualified-promise", caveat)
