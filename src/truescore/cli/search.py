"""`truescore search`."""

import re
from ast import literal_eval
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import truescore as ts
from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.fitting import arguments_for, fitting, named_models, reading_its_file, scheme_of, source_files
from truescore.cli.flags import speaking_of
from truescore.cli.output import Output, exit_status
from truescore.errors import InputError, quote

_SEARCH = "Search"
_WORDS = {"none": None, "null": None, "true": True, "false": False, "inf": float("inf")}


def search(
    table: o.File,
    target: o.Target,
    model: Annotated[
        str, o.option("linear, boosting, forest, tree, svm, knn, module:object or file.py:object.", _SEARCH, "MODEL")
    ],
    grid: Annotated[
        list[str] | None,
        o.option("A parameter's values. Default: a built-in model's own grid.", _SEARCH, "NAME=V1,V2,..."),
    ] = None,
    n_iter: Annotated[int | None, o.option("Try this many candidates, sampled at random.", _SEARCH, "N")] = None,
    rule: Annotated[
        Literal["best", "one_se"], o.option("one_se takes the simplest within a standard error.", _SEARCH)
    ] = "best",
    no_nested: Annotated[
        bool, o.option("Skip the outer loop, and correct the score by the bootstrap.", _SEARCH, None, "--no-nested")
    ] = False,
    drop: o.Drop = None,
    text: o.Text = None,
    group: o.Group = None,
    time: o.Time = None,
    weight: o.Weight = None,
    by: o.By = None,
    positive: o.Positive = None,
    task: o.Task = None,
    metric: o.Metrics = None,
    require: o.Require = None,
    accept: o.Accept = None,
    confidence: o.Confidence = 0.95,
    seed: o.Seed = 0,
    cv: o.Cv = None,
    folds: o.Folds = None,
    repeats: o.Repeats = None,
    test_size: Annotated[
        float | None, o.option("Score once on this held-out share, in place of nesting.", "Splits", "F")
    ] = None,
    gap: o.Gap = 0,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    cache: Annotated[
        Path | None, o.option("Where finished fits are stored. Default: .truescore", "Running", "DIR")
    ] = None,
    no_cache: Annotated[bool, o.option("Store and reuse nothing.", "Running", None, "--no-cache")] = False,
    drop_missing: o.DropMissing = False,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    keep_na: o.KeepNa = False,
    exact_labels: o.ExactLabels = False,
    json: o.Json = False,
    markdown: o.Markdown = False,
    html: o.Html = None,
    save_predictions: o.SavePredictions = None,
    save_model: Annotated[
        Path | None, o.option("Write the chosen model, fitted on all rows, as a pickle.", "Output", "PATH")
    ] = None,
) -> None:
    """Tune a model, and report what it will score on new data. After an interruption, the same command resumes.

    \b
    Examples:
      truescore search passengers.csv --target Survived --model boosting
      truescore search data.csv --target y --model svm --grid C=0.1,1,10 --grid gamma=0.01,0.1
      truescore search data.csv --target y --model models.py:mine --grid max_depth=3,6,None --save-model best.pkl
    """
    from truescore.api.search_result import save_model as write_model
    from truescore.files.feature_file import read_features
    from truescore.files.source import ReadOptions
    from truescore.fitting.runner import DEFAULT_CACHE
    from truescore.fitting.schemes import THREE_WAY
    from truescore.kinds.reading import TRUTH_HOLDS

    output = Output(json, markdown, html)
    check_destinations([table, cache or DEFAULT_CACHE], html, save_predictions, save_model)
    if cache and no_cache:
        raise InputError("--cache and --no-cache contradict each other. Give one.")
    scheme = scheme_of(cv, folds, repeats, None, gap) or ts.Scheme()
    if save_predictions and no_nested and test_size is None and scheme.kind != THREE_WAY:
        raise InputError(
            "--save-predictions needs predictions that played no part in the choice. Leave out --no-nested."
        )
    options = ReadOptions(sheet, encoding, decimal, keep_na, exact_labels, drop_missing)
    roles = {"groups": group, "time": time, "sample_weight": weight}
    loaded = read_features(
        table,
        target,
        roles,
        drop=drop or [],
        text=text or [],
        by=by or [],
        holds=TRUTH_HOLDS.get(task or ""),
        options=options,
    )
    with fitting(scheduler), speaking_of(loaded):
        models = named_models([model])
        check_destinations(source_files(), html, save_predictions, save_model)
        found = ts.search(
            next(iter(models.values())),
            _grid(grid),
            **arguments_for(models, loaded),
            scoring=metric,
            cv=scheme,
            nested=not no_nested,
            n_iter=n_iter,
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
    estimator = found.best_estimator
    if save_model:
        estimator, notes = reading_its_file(estimator, loaded)
        loaded = replace(loaded, notes=[*loaded.notes, *notes])
    report = output.report(found, loaded)
    saves: dict[Path | None, Callable[[Path], None]] = {
        save_model: partial(write_model, estimator),
        save_predictions: lambda path: found.evaluation.save_predictions(path),
    }
    output.show(report, saves)
    raise typer.Exit(exit_status(report))


def _grid(specs: list[str] | None) -> dict[str, list[Any]] | None:
    grid: dict[str, list[Any]] = {}
    for spec in specs or []:
        name, _, listed = spec.partition("=")
        # A comma inside brackets belongs to one value, as in hidden_layer_sizes=(50,),(50,50).
        words = [
            word.strip() for word in re.findall(r"(?:\([^)]*\)|\[[^\]]*\]|\{[^}]*\}|[^,])+", listed) if word.strip()
        ]
        if not name.strip() or not words:
            raise InputError(f"Cannot read --grid {quote(spec)}. Write it as NAME=V1,V2, such as C=0.1,1,10.")
        grid.setdefault(name.strip(), []).extend(map(_value, dict.fromkeys(words)))
    return grid or None


def _value(word: str) -> Any:
    try:
        return _WORDS[word.lower()] if word.lower() in _WORDS else literal_eval(word)
    except (ValueError, SyntaxError):
        return word
