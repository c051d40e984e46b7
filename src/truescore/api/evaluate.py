"""`evaluate` and `choose_threshold`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from truescore.analysis.assessment import Assessment
from truescore.analysis.gate import Accept, Gate
from truescore.analysis.rules import metrics_for, parse_rules, subjects_of
from truescore.analysis.thresholds import Goal
from truescore.analysis.training import SavedConstants, Training, other_folds
from truescore.analysis.weak_spots.conditions import BinnedTable
from truescore.api.evaluation import Evaluation, Threshold
from truescore.api.explore_argument import ExploreRequest
from truescore.api.reading import Inputs, Readable
from truescore.api.sources import at_threshold, computed, finished
from truescore.api.types import (
    ByModel,
    ByRecipe,
    Column,
    ExploreColumns,
    Intervals,
    LogTarget,
    Quantiles,
    Rules,
    Scheduler,
    ScoreType,
    Shaped,
    SliceColumns,
    Table,
    TaskName,
)
from truescore.api.validation import Validated
from truescore.data.arrays import Vector, check_rows, complete
from truescore.data.labels import Label
from truescore.data.predictions import Predictions
from truescore.data.runs import Runs
from truescore.engine.settings import CROSS_VALIDATED, Settings
from truescore.errors import Input, InputError, arg, check_choice, quote, speaking_in
from truescore.formulas.choice import MetricNames, listed_metrics
from truescore.formulas.metric import Metric
from truescore.tasks.classification.binary import Binary
from truescore.tasks.inputs import TaskOptions
from truescore.tasks.task import task_of


def evaluate(
    y_true: Column | None = None,
    y_pred: ByRecipe | None = None,
    y_score: ByRecipe | None = None,
    *,
    data: Table | None = None,
    scheduler: Scheduler = None,
    quantiles: Quantiles | Runs | Mapping[str, Quantiles | Runs | None] | None = None,
    task: TaskName | None = None,
    pos_label: Label | None = None,
    labels: Iterable[Label] | None = None,
    threshold: float | Column | Shaped | Mapping[Label, float] | None = None,
    score_type: ScoreType | None = None,
    log_target: LogTarget | None = None,
    sample_weight: Column | None = None,
    counts: Column | None = None,
    groups: Column | None = None,
    time: Column | None = None,
    fold: Column | None = None,
    row_id: Column | None = None,
    run: Column | Literal[False] | None = None,
    saved_study: Column | None = None,
    series: Column | None = None,
    horizon: Column | None = None,
    baseline: Column | Quantiles | Mapping[str, Column] | str | None = None,
    by: SliceColumns | None = None,
    explore: ExploreColumns = False,
    metrics: MetricNames = None,
    costs: Mapping[str, float] | None = None,
    require: Rules = None,
    accept: Accept = None,
    confidence: float | None = None,
    intervals: Intervals = "robust",
    random_state: int | None = None,
) -> Evaluation:
    """Score predictions: each metric with an interval, beside a baseline, with verdicts and findings.

    Args:
        y_true: The true labels or numbers, or a matrix with a column for each label or target.
        y_pred: Predicted labels or numbers, or {model name: predictions}. The first model is the reference.
            Here and in `y_score` and `quantiles`, `Runs` gives several training runs in place of one model.
        y_score: Scores for the positive class, one column per class, or {model name: scores}.
        data: A frame, or the path of a file, a folder or a glob. The other arguments then name its columns.
            In a file that another tool wrote, truescore finds the columns without being told.
        scheduler: The address or client of a Dask cluster, whose workers read the files of `data`.
        quantiles: Forecasts, as {level: values} or {model name: {level: values}}.
        task: Such as "binary", "multiclass" or "regression". It is inferred and stated if left out.
        pos_label: The positive class, where it is not evident.
        labels: The classes in order, which names the columns of a bare `y_score` array.
        threshold: A row is positive when its score is at or above this. For multilabel, each label may have its own.
        score_type: "probability", "logit", "margin" or "rank". Inferred from the range if left out.
        log_target: "log", "log1p", "log2" or "log10", to undo on truth and predictions before scoring.
        sample_weight: Importance weights. Their scale has no effect.
        counts: A row with count k stands for k independent rows.
        groups: Marks rows that belong together, such as one patient's. You can give several columns.
        time: Each row's date or position in time, so that the intervals allow for errors that persist.
        fold: For out-of-fold predictions, each row's fold.
        row_id: Predictions with the same id are of one row, and add no evidence.
        run: For a table that holds the test rows once for each training run: each row's run, such as its seed. False
            pools rows that repeat under a column such as `seed`, which is otherwise refused.
        saved_study: The column of this name in saved predictions. It records the study's design, its settings and
            any leak or failed fit. With `data`, truescore finds it without being told.
        series: For forecasts, the series that each row belongs to.
        horizon: For forecasts, how far ahead each was made.
        baseline: Predictions to beat, or a model's name, in place of the best constant. With `fold`, it may be the
            `baseline_*` columns of saved predictions, as {name without the prefix: values}.
        by: Columns whose slices are scored separately, as {name: values} or a frame.
        explore: True searches the unused columns of `data` for weak spots: rules under which a model does badly. You
            can also name the columns to search, or give them as {name: values} or a frame.
        metrics: Names that replace the default list. The first is the main metric.
        costs: The price of each error, such as {"fp": 1, "fn": 5}. This adds the metric `cost`, the mean cost of a row.
        require: Rules such as "roc_auc>=0.8", whose results go into the output.
        accept: "leaky-column", to let rules hold in spite of that finding.
        confidence: The intervals' level. The default is 0.95, or the study's level for saved predictions.
        intervals: "robust", "classic" (Wilson, DeLong, McNemar, percentile bootstrap) or None.
        random_state: The seed of the intervals. The default is 0, or the study's seed for saved predictions.

    Example:
        >>> evaluate([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])["roc_auc"].value
        0.75
    """
    columns = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "quantiles": quantiles, "baseline": baseline}
    columns |= {"sample_weight": sample_weight, "counts": counts, "groups": groups, "time": time, "fold": fold}
    columns |= {"row_id": row_id, "saved_study": saved_study, "series": series, "horizon": horizon, "by": by}
    options = TaskOptions(task, pos_label, labels, threshold, score_type, log_target, costs)
    columns |= {} if run is False else {"run": run}
    request = ExploreRequest.of(explore, data is not None, random_state)
    inputs = Inputs(data, columns, options, scheduler, pools_seeds=run is False, explore=request)
    return evaluate_inputs(inputs, metrics, require, accept, given_settings(confidence, random_state, intervals))[0]


def evaluate_inputs(
    inputs: Readable, metrics: MetricNames, require: Rules, accept: Accept, settings: Mapping[str, Any]
) -> tuple[Evaluation, Validated]:
    """Do the work of `evaluate`, for Python and the command. The latter also needs the lines that were read."""
    rules = parse_rules(require)
    gate = Gate().accepting(accept)
    names = listed_metrics(metrics)

    def chosen(read: Validated) -> list[Metric]:
        subjects_of(rules, list(read.predictions.models), read.slices)
        usual = read.study.metrics_on(read.predictions) if read.study else None
        return metrics_for(read.predictions, names or usual, rules)

    read = inputs.read([*names, *(rule.metric_name for rule in rules)], chosen)
    binned = _binned(read)
    training: Training | None = None
    if read.constants is not None:
        training = _saved_constants(read.constants, read.predictions, read.rows)
    elif read.predictions.folds is not None:
        training = other_folds(read.predictions)
    assessment = Assessment(read.predictions, chosen(read), replace(_usual_settings(read), **settings), training)
    with speaking_in(read.terms()):
        source = computed(
            assessment, "evaluation", read.study.closing(gate) if read.study else gate, read.slices, rules
        )
        if read.searchable and binned:
            from truescore.api.exploring import explored

            source = explored(source, binned, read.searchable.sample)
    findings = (*(read.study.findings() if read.study else ()), *source.document.findings)
    notes = (
        *source.document.notes,
        *_baseline_notes(assessment),
        *([f"{prices.note} {prices.advice}"] if (prices := read.predictions.task.prices) else ()),
        *(read.study.notes(read.predictions) if read.study else ()),
    )
    return Evaluation(finished(source, findings=findings, notes=notes)), read


def given_settings(confidence: float | None, seed: int | None, intervals: Intervals = "robust") -> dict[str, Any]:
    """Return the settings that the caller chose, checked before any rows are read."""
    optional = {"confidence": confidence, "seed": seed}
    given: dict[str, Any] = {name: value for name, value in optional.items() if value is not None}
    given["intervals"] = intervals
    Settings(**given)
    return given


def _usual_settings(read: Validated) -> Settings:
    if read.study:
        return read.study.settings
    return Settings(inflation=1.0 if read.predictions.folds is None else CROSS_VALIDATED)


def _binned(read: Validated) -> BinnedTable | None:
    """Return the columns to search for weak spots in bins, or None if no search was asked for."""
    if (searchable := read.searchable) is None:
        return None
    from truescore.analysis.weak_spots.columns import bin_columns

    sample = searchable.sample
    data, rows = (read.predictions, read.rows) if sample is None else (sample, len(sample))
    table = bin_columns(searchable.columns, data, rows, searchable.are_named)
    return replace(table, left_out={**table.left_out, **searchable.unreadable})


def _baseline_notes(assessment: Assessment) -> list[str]:
    data = assessment.data
    notes = [f"The baseline is {quote(data.baseline_model)}."] if data.baseline_model else []
    lacking = [metric.title for metric in assessment.metrics if not assessment.is_given(metric)]
    if data.baseline is not None and lacking:
        notes.append(
            f"The baseline's predictions cannot be scored on {', '.join(lacking)}, so the best constant prediction is "
            "the baseline there."
        )
    return notes


def _saved_constants(columns: Mapping[str, Column], data: Predictions, rows: int) -> SavedConstants:
    """Read the baseline_ columns of saved predictions, which hold what each fold's training rows gave."""
    if data.folds is None:
        raise InputError(
            f"{arg('baseline')} takes predictions or a model's name. The baseline_ columns of saved predictions need "
            f"their {arg('fold')}.",
            argument="baseline",
        )

    def column(name: str) -> Vector:
        check_choice("baseline", name, columns, f"column of {arg('baseline')} named")
        values = complete(columns[name], Input("baseline", name))
        check_rows({Input("y_true"): rows, Input("baseline", name): len(values)})
        return values

    return SavedConstants(task_of(data).read_baseline(column))


def choose_threshold(
    y_true: Column | None = None,
    y_score: ByModel | None = None,
    *,
    data: Table | None = None,
    scheduler: Scheduler = None,
    require: str | None = None,
    maximize: str | Metric | None = None,
    costs: Mapping[str, float] | None = None,
    share: float | None = None,
    pos_label: Label | None = None,
    score_type: ScoreType | None = None,
    sample_weight: Column | None = None,
    counts: Column | None = None,
    groups: Column | None = None,
    time: Column | None = None,
    row_id: Column | None = None,
    saved_study: Column | None = None,
    accept: Accept = None,
    confidence: float | None = None,
    random_state: int | None = None,
) -> Threshold:
    """Choose the score at or above which a row is called positive. Give exactly one goal.

    Args:
        require: A bar for recall, precision or specificity, such as "recall>=0.9", to certify on new data.
        maximize: A metric of predicted labels, such as "f1". If lower is better, the metric is minimised.
        costs: The price of each error, such as {"fp": 1, "fn": 5}.
        share: Flag this share of the rows, such as 0.05: those with the highest scores.

    The other arguments are those of `evaluate`.

    Example:
        >>> choose_threshold([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], maximize="f1").value
        0.35
    """
    columns = {"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight, "counts": counts}
    columns |= {"groups": groups, "time": time, "row_id": row_id, "saved_study": saved_study}
    inputs = Inputs(data, columns, TaskOptions(pos_label=pos_label, score_type=score_type), scheduler)
    settings = given_settings(confidence, random_state)
    return threshold_of_inputs(inputs, Goal(require, maximize, costs, share), accept, settings)[0]


def threshold_of_inputs(
    inputs: Inputs, goal: Goal, accept: Accept, settings: Mapping[str, Any]
) -> tuple[Threshold, Validated]:
    """Do the work of `choose_threshold`, for Python and the command."""
    gate = Gate().accepting(accept)
    options = replace(inputs.options, task=Binary.name)

    def only_model(read: Validated) -> str:
        if len(read.predictions.models) > 1:
            raise InputError(
                "A threshold is chosen for one model at a time. Give one column of scores.", argument="y_score"
            )
        goal.check()
        return next(iter(read.predictions.models))

    read = replace(inputs, options=options, needs_scores=True).read((), only_model)
    usual = read.study.settings if read.study else Settings()
    gate = read.study.closing(gate) if read.study else gate
    return Threshold(at_threshold(read.predictions, only_model(read), goal, replace(usual, **settings), gate)), read
