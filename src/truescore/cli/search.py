"""`truescore search`."""

import re
from ast import literal_eval
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Annotated, Any, Literal

import typer

import truescore as ts
from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.fitting import TargetFlags, fitting, named_models, scheme_from_flags, source_files, table_arguments
from truescore.cli.flags import FLAG_TERMS, speaking_of
from truescore.cli.output import OutputOptions, exit_status
from truescore.cli.shipping import Shipping
from truescore.cli.threshold import costs_of
from truescore.errors import InputError, quote, speaking_in

_SEARCH = "Search"
_MODEL_HELP = (
    "The model to tune: linear, boosting, forest, tree, svm, knn, lightgbm, xgboost, module:object or file.py:object. "
    "Repeat the option to let several models compete."
)
_GRID_HELP = (
    "The values to try for a parameter: a list such as C=0.1,1,10, or a range such as 2..64 or 0.01..0.3:log. "
    "Built-in models have default values."
)
_COST_HELP = (
    "The prices of a false positive (fp) and a false negative (fn). This adds the metric cost. Unless another option "
    "sets the threshold, the saved model gets the cheapest threshold."
)
# A budget keeps this share for the importances and the final model, and these seconds for any page.
_SHARE_AFTER_THE_SEARCH = 0.08
_SECONDS_FOR_A_PAGE = 2.5
_WORDS = {"none": None, "null": None, "true": True, "false": False, "inf": float("inf")}
_RANGE = r"([-+]?[\d.]*\d(?:e[-+]?\d+)?)\s*\.\.\s*([-+]?[\d.]*\d(?:e[-+]?\d+)?)\s*(:.*)?"


def search(
    table: o.File,
    model: Annotated[list[str], o.option(_MODEL_HELP, _SEARCH, "[NAME=]MODEL")],
    target: o.Target = None,
    grid: Annotated[list[str] | None, o.option(_GRID_HELP, _SEARCH, "[MODEL.]NAME=VALUES")] = None,
    n_iter: Annotated[int | None, o.option("Try this many candidates, sampled at random.", _SEARCH, "N")] = None,
    race: Annotated[
        bool | None,
        o.option(
            "Drop weak candidates after a few folds. Default: on for lightgbm and xgboost without --grid.",
            _SEARCH,
            None,
            "--race/--no-race",
        ),
    ] = None,
    budget: Annotated[
        float | None,
        o.option("Try as many candidates as this time allows, dropping weak candidates early.", _SEARCH, "SECONDS"),
    ] = None,
    rule: Annotated[
        Literal["best", "one_se"],
        o.option(
            "How to pick the winner. one_se takes the simplest candidate within one standard error of the best. "
            "Default: best.",
            _SEARCH,
        ),
    ] = "best",
    no_nested: Annotated[
        bool,
        o.option(
            "Skip nested cross-validation, which saves fits. A bootstrap then corrects the winner's optimistic score.",
            _SEARCH,
            None,
            "--no-nested",
        ),
    ] = False,
    calibrate: Annotated[
        bool,
        o.option(
            "Calibrate the saved model, so that its probabilities match the observed rates.",
            _SEARCH,
            None,
            "--calibrate",
        ),
    ] = False,
    interval: Annotated[
        float | None,
        o.option(
            "Give the saved regressor prediction intervals that hold this share of the true values, such as 0.9.",
            _SEARCH,
            "LEVEL",
        ),
    ] = None,
    certify: Annotated[
        str | None,
        o.option('Choose a threshold that meets this rule on new data, such as "recall>=0.9".', o.GOAL, "RULE"),
    ] = None,
    maximize: o.Maximize = None,
    cost: Annotated[str | None, o.option(_COST_HELP, o.GOAL, "fp=1,fn=5")] = None,
    share: o.Share = None,
    threshold: Annotated[
        float | None, o.option("Give the saved model this threshold, instead of choosing one.", o.GOAL, "T")
    ] = None,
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
    require: o.Require = None,
    accept: o.Accept = None,
    importances: o.Importances = False,
    confidence: o.Confidence = 0.95,
    seed: o.Seed = 0,
    cv: o.Cv = None,
    folds: o.Folds = None,
    repeats: o.Repeats = None,
    test_size: Annotated[
        float | None,
        o.option(
            "Hold out this share of the rows for one final test, instead of nested cross-validation.", "Splits", "F"
        ),
    ] = None,
    gap: o.Gap = 0,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    cache: Annotated[
        Path | None, o.option("Where finished fits are stored. Default: .truescore", "Running", "DIR")
    ] = None,
    no_cache: Annotated[bool, o.option("Do not store or reuse fits.", "Running", None, "--no-cache")] = False,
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
    save_predictions: o.SavePredictions = None,
    save_model: Annotated[
        Path | None,
        o.option("Pickle the chosen model, with any calibration, threshold or intervals.", "Output", "PATH"),
    ] = None,
) -> None:
    """Tune a model, and report what it will score on new data. After an interruption, the same command resumes.

    \b
    Examples:
      truescore search passengers.csv --target Survived --model boosting
      truescore search loans.csv --target default --model linear --model lightgbm --budget 60 --calibrate --share 0.05
      truescore search data.csv --target y --model svm --grid C=0.1,1,10 --grid gamma=0.01,0.1
      truescore search data.csv --target y --model models.py:mine --grid max_depth=3,6,None --save-model best.pkl
      truescore search cohort.csv --duration days --event relapse --model models.py:cox --grid alpha=1,10,100
    """
    start = monotonic()
    from truescore.analysis.thresholds import Goal
    from truescore.api.final_options import FinalOptions
    from truescore.api.search_result import importances_of, with_rules_at_final_threshold
    from truescore.fitting.runner import DEFAULT_CACHE
    from truescore.fitting.schemes import THREE_WAY
    from truescore.io.feature_file import read_features
    from truescore.io.source import ReadOptions
    from truescore.tasks.inputs import TaskOptions, target_of

    predicted = TargetFlags(target, duration, event, horizon, cause, censored)
    output = OutputOptions(
        json,
        markdown,
        html,
        details,
        importances=importances,
        mlflow=mlflow,
        across=across,
        table=paper_table,
        charts=charts,
    )
    costs = costs_of(cost)
    goal_costs = costs if (certify, maximize, share, threshold) == (None, None, None, None) else None
    with speaking_in(replace(FLAG_TERMS, arguments={**FLAG_TERMS.arguments, "require": "--certify"})):
        shipping = Shipping(
            FinalOptions(calibrate, Goal.if_any(certify, maximize, goal_costs, share), threshold, interval), accept
        )
    by = output.slicing(by)
    check_destinations([table, cache or DEFAULT_CACHE], html, paper_table, save_predictions, save_model)
    if cache and no_cache:
        raise InputError("--cache and --no-cache contradict each other. Give one.")
    scheme = scheme_from_flags(cv, folds, repeats, None, gap) or ts.Scheme()
    if save_predictions and no_nested and test_size is None and scheme.kind != THREE_WAY:
        raise InputError(
            "--save-predictions needs predictions that played no part in the choice of the winner. Leave out "
            "--no-nested."
        )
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
        models = named_models(model)
        check_destinations(source_files(), html, paper_table, save_predictions, save_model)
        arguments = table_arguments(models, loaded)
        stated = TaskOptions("regression" if predicted.steps_ahead else task, positive, **predicted.survival_options)
        shipping.check(target_of(*map(arguments.get, ("y", "duration", "event"))), stated, models)
        space = _parse_grid(grid)
        are_named = len(models) > 1 or any("." in name for name in space or ())
        share_for_shipping = shipping.share_of_budget(not no_nested, save_model is not None)
        searched = ts.search(
            models if are_named else next(iter(models.values())),
            space,
            **arguments,
            scoring=metric,
            costs=costs,
            cv=scheme,
            **predicted.survival_options,
            horizon=predicted.steps_ahead,
            windows=windows,
            season=season,
            nested=not no_nested,
            n_iter=n_iter,
            race=race,
            budget=_search_seconds(budget, monotonic() - start, html, share_for_shipping),
            rule=rule,
            test_size=test_size,
            task=task,
            pos_label=positive,
            require=require,
            accept=accept,
            confidence=confidence,
            n_jobs="auto" if jobs is None else jobs,
            cache=cache or not no_cache,
            random_state=seed,
        )
        permuted = importances_of(searched, importances)
        shipped = shipping.finalize(searched, loaded, save_model)
        if shipped.final and shipped.held_out is not None and not shipping.options.is_plain:
            searched = with_rules_at_final_threshold(searched, shipped.final, shipped.held_out)
        loaded = replace(loaded, notes=[*loaded.notes, *shipped.notes])
        held_out = None if shipped.held_out is None else output.report(shipped.held_out, loaded)
        report = output.report(searched, loaded, importances=permuted, final_model=shipped.record, held_out=held_out)
    saves: dict[Path | None, Callable[[Path], None]] = {
        save_predictions: lambda path: searched.evaluation.save_predictions(path)
    }
    output.show(report, saves | shipped.saves, shipped.model(searched, loaded) if mlflow else None)
    raise typer.Exit(exit_status(report))


def _search_seconds(budget: float | None, spent: float, page: Path | None, shipping_share: float) -> float | None:
    """Return the seconds of the command's budget that the search itself may take.

    Time is taken off for what was `spent` and for the work after it, and `shipping_share` of the rest goes to the final
    model.
    """
    if budget is None or not budget > 0:
        return budget
    left = budget * (1 - _SHARE_AFTER_THE_SEARCH) - spent - (_SECONDS_FOR_A_PAGE if page else 0)
    return max(left, budget / 2) * (1 - shipping_share)


def _parse_grid(specs: list[str] | None) -> dict[str, Any] | None:
    """Turn the --grid values, each `NAME=V1,V2` or `NAME=RANGE`, into a parameter space, or None if there are none."""
    grid: dict[str, Any] = {}
    for spec in specs or []:
        name, _, listed = spec.partition("=")
        # A comma inside brackets belongs to one value, as in hidden_layer_sizes=(50,),(50,50).
        words = [
            word.strip() for word in re.findall(r"(?:\([^)]*\)|\[[^\]]*\]|\{[^}]*\}|[^,])+", listed) if word.strip()
        ]
        if not name.strip() or not words:
            raise InputError(
                f"Cannot read --grid {quote(spec)}. Write it as NAME=V1,V2, such as C=0.1,1,10, or as a range."
            )
        values = [_parse_range(word) or _parse_value(word) for word in dict.fromkeys(words)]
        grid.setdefault(name.strip(), []).extend(values)
    for name, values in grid.items():
        if any(isinstance(value, ts.Range) for value in values):
            if len(values) > 1:
                raise InputError(f"--grid gives {quote(name)} a range and other values too. Give one range, or a list.")
            (grid[name],) = values
    return grid or None


def _parse_range(word: str) -> "ts.Range | None":
    """Read text such as 2..64 or 0.01..0.3:log as a `Range`, or return None if it is not written as one."""
    if not (match := re.fullmatch(_RANGE, word.lower())):
        return None
    if match[3] and match[3][1:].strip() != "log":
        raise InputError(f"Cannot read the range {quote(word)}. Write it as 2..64, or as 0.01..0.3:log.")
    return ts.Range(_parse_value(match[1]), _parse_value(match[2]), log=bool(match[3]))


def _parse_value(word: str) -> Any:
    """Read one value of --grid as a Python literal or a word such as none or true, or else keep it as text."""
    try:
        return _WORDS[word.lower()] if word.lower() in _WORDS else literal_eval(word)
    except (ValueError, SyntaxError):
        return word
