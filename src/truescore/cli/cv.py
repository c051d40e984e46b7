"""`truescore cv`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import truescore as ts
from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.fitting import TargetFlags, fitting, named_models, scheme_from_flags, source_files, table_arguments
from truescore.cli.flags import speaking_of
from truescore.cli.output import OutputOptions, exit_status, mistakes_to_list
from truescore.cli.threshold import costs_of

_MODEL_HELP = (
    "A model to fit: linear, boosting, forest, tree, svm, knn, lightgbm, xgboost, module:object or file.py:object. "
    "Repeat the option to compare models. Default: linear and boosting."
)


def cv(
    table: o.File,
    target: o.Target = None,
    model: Annotated[list[str] | None, o.option(_MODEL_HELP, "Models", "[NAME=]MODEL")] = None,
    duration: o.FitDuration = None,
    event: o.FitEvent = None,
    drop: o.Drop = None,
    text: o.Text = None,
    group: o.Group = None,
    time: o.Time = None,
    horizon: o.FitHorizons = None,
    series: o.BacktestSeries = None,
    windows: o.Windows = None,
    season: o.Season = None,
    baseline: o.BacktestBaseline = None,
    weight: o.Weight = None,
    by: o.By = None,
    across: o.Across = None,
    explore: o.Explore = False,
    explore_column: o.ExploreColumns = None,
    positive: o.Positive = None,
    cause: o.FitCause = None,
    censored: o.Censored = None,
    task: o.Task = None,
    metric: o.Metrics = None,
    cost: o.Prices = None,
    require: o.Require = None,
    accept: o.Accept = None,
    train_scores: Annotated[
        bool, o.option("Also score the training rows, to show overfitting.", "Scoring", None, "--train-scores")
    ] = False,
    learning_curve: Annotated[
        bool,
        o.option(
            "Also fit on growing shares of the rows, to show whether more data would help.",
            "Scoring",
            None,
            "--learning-curve",
        ),
    ] = False,
    importances: o.Importances = False,
    confidence: o.Confidence = 0.95,
    seed: o.Seed = 0,
    cv: o.Cv = None,
    folds: o.Folds = None,
    repeats: o.Repeats = None,
    test_size: o.TestSize = None,
    gap: o.Gap = 0,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    cache: Annotated[
        Path | None, o.option("Store each finished fit in this folder, and reuse it.", "Running", "DIR")
    ] = None,
    drop_missing: o.DropMissing = False,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    keep_na: o.KeepNa = False,
    exact_labels: o.ExactLabels = False,
    details: o.Details = False,
    json: o.Json = False,
    markdown: o.Markdown = False,
    html: o.Html = None,
    paper_table: o.PaperTable = None,
    charts: o.Charts = None,
    mlflow: o.Mlflow = False,
    mistakes: o.Mistakes = None,
    save_predictions: o.SavePredictions = None,
    save_folds: Annotated[Path | None, o.option("Write each fold's scores and times.", "Output", "PATH")] = None,
) -> None:
    """Cross-validate models on a raw table, with the right splits and checks for leakage.

    \b
    Examples:
      truescore cv passengers.csv --target Survived
      truescore cv visits.csv --target relapse --group patient --model linear --model forest
      truescore cv sales.csv --target units --time date --gap 7 --model models.py:mine
      truescore cv sales.csv --target units --time month --series store --horizon 3 --season 12
      truescore cv cohort.csv --duration days --event relapse --model models.py:cox --horizon 1825
    """
    from truescore.api.study import column_importances
    from truescore.io.feature_file import read_features
    from truescore.io.source import ReadOptions
    from truescore.io.writing import write_table

    predicted = TargetFlags(target, duration, event, horizon, cause, censored)
    output = OutputOptions(
        json,
        markdown,
        html,
        details,
        mistakes_to_list(mistakes, by, details),
        importances,
        mlflow=mlflow,
        across=across,
        table=paper_table,
        charts=charts,
    )
    by = output.slicing(by)
    check_destinations([table, cache], html, paper_table, save_predictions, save_folds)
    scheme = scheme_from_flags(cv, folds, repeats, test_size, gap)
    options = ReadOptions(sheet, encoding, decimal, keep_na, exact_labels, drop_missing)
    roles = {"groups": group, "time": time, "sample_weight": weight, "series": series, "baseline": baseline}
    loaded = read_features(
        table,
        predicted.column,
        roles | {"event": event},
        drop=drop or [],
        text=text or [],
        by=by,
        explore=o.to_explore(explore, explore_column),
        holds=predicted.holds(task),
        options=options,
        is_backtest=predicted.steps_ahead is not None,
    )
    with fitting(scheduler), speaking_of(loaded):
        models = named_models(model or ["linear", "boosting"])
        check_destinations(source_files(), html, paper_table, save_predictions, save_folds)
        study = ts.cross_validate(
            models,
            **table_arguments(models, loaded),
            cv=scheme,
            **predicted.survival_options,
            horizon=predicted.steps_ahead,
            windows=windows,
            season=season,
            task=task,
            pos_label=positive,
            metrics=metric,
            costs=costs_of(cost),
            require=require,
            accept=accept,
            train_scores=train_scores,
            learning_curve=learning_curve,
            confidence=confidence,
            n_jobs="auto" if jobs is None else jobs,
            cache=cache,
            random_state=seed,
        )
        permuted = [
            importance for name in study.models if importances for importance in column_importances(study, name)
        ]
    report = output.report(study, loaded, importances=permuted)
    output.show(report, {save_predictions: study.save_predictions, save_folds: partial(write_table, study.folds)})
    raise typer.Exit(exit_status(report))
