"""`cross_validate`: fit models on every split, and evaluate their out-of-fold predictions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from msgspec.structs import replace as with_fields

from truescore.analysis.gate import Accept
from truescore.api.backtesting import BacktestArguments
from truescore.api.preparation import FitArguments, evaluate_out_of_fold, prepare, warn_once, weight_notes
from truescore.api.sources import finished
from truescore.api.study import Study
from truescore.api.types import (
    CacheFolder,
    Column,
    ExploreColumns,
    Features,
    Jobs,
    ListedSplits,
    Model,
    Rules,
    SliceColumns,
    Splitter,
    TaskName,
)
from truescore.data.labels import Label
from truescore.data.rows import RowInputs
from truescore.engine.settings import CROSS_VALIDATED, Settings
from truescore.errors import InputError, quote
from truescore.fitting.problem import Candidate
from truescore.fitting.runner import FitRunner
from truescore.fitting.schemes import Scheme, default_scheme
from truescore.fitting.splits import check_fit_count
from truescore.formulas.choice import MetricNames, listed_metrics, named_metrics
from truescore.selection.cross_validation import FoldFits, fold_tasks
from truescore.selection.findings import failed_models
from truescore.selection.learning_curve import learning_points, learning_tasks
from truescore.selection.records import fold_records
from truescore.tasks.inputs import TaskOptions, target_of

Splitting: TypeAlias = int | str | Scheme | Splitter | ListedSplits | None


def cross_validate(
    models: Model | Sequence[Model] | Mapping[str, Model],
    X: Features,
    y: Column | str | None = None,
    *,
    cv: Splitting = None,
    groups: Column | str | None = None,
    time: Column | str | None = None,
    series: Column | str | None = None,
    horizon: int | None = None,
    windows: int | None = None,
    season: int | None = None,
    baseline: Column | str | None = None,
    duration: Column | str | None = None,
    event: Column | str | None = None,
    horizons: float | Sequence[float] | None = None,
    cause: Label = 1,
    censored: Label | None = None,
    sample_weight: Column | str | None = None,
    fit_params: Mapping[str, object] | None = None,
    task: TaskName | None = None,
    pos_label: Label | None = None,
    metrics: MetricNames = None,
    costs: Mapping[str, float] | None = None,
    by: SliceColumns | str | None = None,
    explore: ExploreColumns = False,
    require: Rules = None,
    accept: Accept = None,
    train_scores: bool = False,
    learning_curve: bool = False,
    confidence: float = 0.95,
    n_jobs: Jobs = None,
    cache: CacheFolder = None,
    random_state: int = 0,
) -> Study:
    """Fit each model once on each split, and evaluate the out-of-fold predictions.

    Args:
        models: An estimator, a built-in model's name such as "linear", or several as a list or {name: model}.
        X: A frame, an array, a sparse matrix or a precomputed kernel.
        y: The target. Like `groups`, `time` and `sample_weight`, it may be the name of a column of X. For
            survival it is a structured array of (event, time), as scikit-survival has it.
        cv: A number of folds, a kind's name, a `Scheme`, any scikit-learn splitter, or a list of splits. By default
            five folds, which are repeated four times on up to 1,000 rows that have no time.
        groups: Rows of one group stay on one side of every split.
        time: Models train on the past and are tested on what follows.
        series: In a back-test, the series that each row belongs to. A column of X stays a feature.
        horizon: Run a back-test, which forecasts this many time steps from each of several cut-offs. It needs `time`.
        windows: The number of cut-offs. By default at least five, and enough to test 24 time steps, but no more than
            fit in the later half of the time steps.
        season: The time steps in a season, such as 12 for months. It makes the baseline and MASE seasonal.
        baseline: Forecasts to beat, in place of the naive forecast. A column of X stays a feature.
        duration: For survival, in place of `y`: how long each row was followed, or the name of that column of X.
        event: With `duration`: how each row's follow-up ended. `cause` and `censored` are as in `evaluate_survival`.
        horizons: For survival, the times at which to score risks, beside any that the metrics and the rules name.
        sample_weight: Weights for both fitting and scoring.
        fit_params: Further arguments of `fit`. Those with one value per row are cut to each fold.
        by: As in `evaluate`, or the names of columns of X. A back-test also has "horizon", which is its default.
        explore: Search the out-of-fold predictions for weak spots. True searches the columns of X and of `by`, and
            calls an array's columns x0, x1 and so on. Names pick some columns, and a frame or mapping gives others.
        train_scores: Also score every training part.
        learning_curve: Also fit on growing shares of the training rows.
        n_jobs: The number of worker processes. -1 uses all cores, and "auto" does so once the work proves slow.
        cache: A folder in which each finished fit is stored, and reused.
        random_state: Seeds the splits, every unset random_state in the models, and the intervals.

    The other arguments are those of `evaluate`.

    Example:
        >>> from sklearn.datasets import load_wine
        >>> cross_validate("linear", *load_wine(return_X_y=True))["accuracy"].low > 0.9
        True
    """
    # A back-test refits as the model will be refitted in use, so its errors already show the noise of refitting.
    settings = Settings(confidence, seed=random_state, inflation=CROSS_VALIDATED if horizon is None else 1.0)
    seed = random_state
    rows = RowInputs(sample_weight, groups=groups, time=time)
    options = TaskOptions(task, pos_label, costs=costs, horizons=horizons, cause=cause, censored=censored)
    target = target_of(y, duration, event)
    backtest = BacktestArguments.if_any(horizon, series, windows, season, baseline)
    metrics = listed_metrics(metrics)
    arguments = FitArguments(X, target, rows, options, cv, fit_params, by, metrics, require, accept, seed, backtest)
    prepared = prepare(models, replace(arguments, explore=explore))
    dataset = prepared.dataset
    names = list(prepared.models)
    asked_metrics = named_metrics(metrics, dataset.task)
    for name, model in prepared.models.items():
        if not _can_predict(model):
            message = f"Model {quote(name)} has no predict method. End it with a classifier or a regressor."
            raise InputError(message, argument="models")
    prepared.expected_metrics(asked_metrics, prepared.models)

    if cv is None:
        cv = default_scheme(dataset.basis)
    splitting = dataset.splits(cv, seed)
    tasks = fold_tasks(dataset, splitting, len(names), train_scores or learning_curve)
    curve_tasks = learning_tasks(dataset, splitting.splits, len(names), seed) if learning_curve else []
    row_wise_tasks = []
    if prepared.screening.adopted:
        row_wise_tasks = fold_tasks(dataset, prepared.unscreened.splits(cv, seed), len(names), False)
    fit_count = len(names) * sum(map(len, [tasks, row_wise_tasks, *curve_tasks]))
    check_fit_count(fit_count)
    candidates = [Candidate(model, seed=seed) for model in prepared.models.values()]
    runner = FitRunner(dataset.problem, candidates, n_jobs, cache, fit_count)
    run = partial(FoldFits.run, dataset, runner, names)

    fits = run(tasks)
    source = evaluate_out_of_fold(prepared, fits, splitting.splits, asked_metrics, settings, failed_models(fits))
    assessment = source.assessment
    main = assessment.main
    record = with_fields(
        prepared.splits_record(splitting, source.document.findings), folds=fold_records(assessment, len(tasks))
    )
    if train_scores:
        record = with_fields(record, training=fits.training_scores(assessment))
    if splitting.validation is not None:
        record = with_fields(record, validation={name: fits.score(name, 0, main, part=1) for name in assessment.models})
    if row_wise_tasks:
        row_wise = run(row_wise_tasks)
        record = with_fields(record, row_wise={name: row_wise.mean_score(name, main) for name in names})
    if curve_tasks:
        record = with_fields(record, learning_curve=tuple(learning_points([*map(run, curve_tasks), fits], main)))
    variants = {name: [model] for name, model in prepared.models.items()}
    notes = (*source.document.notes, *weight_notes(dataset, variants), *runner.notes)
    refitting = prepared.refitting(splitting.splits, dict(zip(names, candidates, strict=True)), main, settings, n_jobs)
    source = finished(source, cross_validation=with_fields(record, warnings=warn_once(runner)), notes=notes)
    return Study(source, fits, refitting)


def _can_predict(model: Any) -> bool:
    """Return whether the model or its class has a `predict` method.

    Both are asked, since some ensembles hide the method until they are fitted, and some wrappers only delegate it.
    """
    return hasattr(type(model), "predict") or hasattr(model, "predict")
