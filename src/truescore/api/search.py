"""`search`: choose a model's settings, and estimate what the winner will score on new data."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil
from time import monotonic
from typing import Literal

from msgspec.structs import replace as with_fields

from truescore.analysis.findings import Finding
from truescore.analysis.gate import Accept
from truescore.analysis.leaderboard import Standing
from truescore.api.backtesting import BacktestArguments
from truescore.api.cross_validation import Splitting
from truescore.api.preparation import (
    FitArguments,
    Preparation,
    evaluate_out_of_fold,
    models_by_name,
    prepare,
    warn_once,
    weight_notes,
)
from truescore.api.search_result import Chosen, Search, needs_unseen_predictions
from truescore.api.sources import Computed, Recorded, finished, with_provenance
from truescore.api.study import Study
from truescore.api.types import (
    CacheFolder,
    Column,
    ExploreColumns,
    Features,
    Jobs,
    Model,
    ParameterSpace,
    Rules,
    SliceColumns,
    TaskName,
)
from truescore.data.labels import Label
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.data.rows import RowInputs
from truescore.document.answer import with_summary
from truescore.document.building import document_of
from truescore.document.details import Report
from truescore.document.records import HELD_OUT, FitCount, MetricRecord, SearchRecord
from truescore.document.serial import json_value
from truescore.document.wording import printable
from truescore.engine.settings import NESTED, Settings
from truescore.errors import InputError, arg, check_choice, check_whole, listing, plural
from truescore.fitting.models import learner_name
from truescore.fitting.runner import FitRunner, Fits
from truescore.fitting.schemes import as_scheme
from truescore.fitting.splits import Splits, check_fit_count
from truescore.formulas.choice import MetricNames, choose_metrics, listed_metrics, named_metrics
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Estimate
from truescore.selection.bias import corrected
from truescore.selection.budget import Budget
from truescore.selection.dataset import Dataset
from truescore.selection.entries import is_raced, model_spaces
from truescore.selection.findings import failed_fits, grid_findings
from truescore.selection.grids import Grid
from truescore.selection.model_coefficients import coefficient_table, is_per_unit
from truescore.selection.nesting import Design, design_search
from truescore.selection.race import mean_standings
from truescore.selection.race import race as racing
from truescore.selection.records import (
    candidate_records,
    fold_records,
    importance_record,
    outer_fold_records,
)
from truescore.selection.scoreboard import RULES
from truescore.selection.search import Rechoosing, Searched, SearchRun, refit
from truescore.selection.spaces import Space
from truescore.selection.strategies import exhaustive
from truescore.tasks.inputs import TaskOptions, target_of
from truescore.tasks.survival.estimators import gives_risks

# The progress bar assumes that a race takes about this share of the fits.
_RACED_SHARE = 0.34
# More candidates would only cost memory, since a race among them is decided by luck.
_MOST_ON_A_BUDGET = 2000


def search(
    model: Model | Sequence[Model] | Mapping[str, Model],
    param_grid: ParameterSpace | None,
    X: Features,
    y: Column | str | None = None,
    *,
    scoring: MetricNames = None,
    costs: Mapping[str, float] | None = None,
    cv: Splitting = None,
    nested: bool | Splitting = True,
    n_iter: int | None = None,
    race: bool | None = None,
    budget: float | None = None,
    rule: Literal["best", "one_se"] = "best",
    test_size: float | None = None,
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
    by: SliceColumns | str | None = None,
    explore: ExploreColumns = False,
    require: Rules = None,
    accept: Accept = None,
    confidence: float = 0.95,
    n_jobs: Jobs = None,
    cache: CacheFolder = None,
    random_state: int = 0,
) -> Search:
    """Choose a model's settings, refit it on all rows, and estimate what it will score on new data.

    Args:
        model: An estimator or pipeline, or a built-in model's name. Several, as a list or {name: model}, compete.
        param_grid: {parameter: values, a `Range` or a distribution}, or a list of those. None takes a built-in
            model's default search space. For several models, give {model name: search space}.
        scoring: The metric that makes the choice. With a list, the first does and the others are reported.
        nested: True estimates the score by nested cross-validation, and a splitter sets the outer loop. False is
            faster, and corrects the winner's score by the bootstrap.
        n_iter: Try this many candidates, sampled at random. By default all of a grid, or 30 from a space with ranges.
        race: Drop the losers after the first folds, and stop boosters when more trees no longer help. By default only
            the default search spaces of "lightgbm" and "xgboost" are raced.
        budget: Seconds for the whole call, in which to race as many candidates as fit.
        rule: "best", or "one_se" for the simplest candidate within one standard error of the best.
        test_size: Score once on a held-out share of the rows, in place of nesting.

    The other arguments are those of `cross_validate`.

    Example:
        >>> from sklearn.datasets import load_wine
        >>> search("linear", {"C": [0.001, 1]}, *load_wine(return_X_y=True)).best_params
        {'C': 1}
    """
    start = monotonic()
    settings = Settings(confidence, seed=random_state, inflation=NESTED)
    seed = random_state
    check_choice("rule", rule, RULES)
    rows = RowInputs(sample_weight, groups=groups, time=time)
    options = TaskOptions(task, pos_label, costs=costs, horizons=horizons, cause=cause, censored=censored)
    target = target_of(y, duration, event)
    are_named = isinstance(model, Mapping | list | tuple)
    named_models = models_by_name(model if are_named else {LONE_MODEL: model})
    backtest = BacktestArguments.if_any(horizon, series, windows, season, baseline)
    scoring = listed_metrics(scoring)
    arguments = FitArguments(
        X, target, rows, options, cv, fit_params, by, scoring, require, accept, seed, backtest, bool(nested), explore
    )
    prepared = prepare(named_models, arguments, are_rivals=True)
    dataset = prepared.dataset
    asked_metrics = named_metrics(scoring, dataset.task)
    design = design_search(dataset, cv, nested, test_size, seed)
    if design.method == HELD_OUT or (backtest and design.outer):
        settings = replace(settings, inflation=1.0)
    if not design.outer and (prepared.by or prepared.rules):
        raise needs_unseen_predictions(f"{arg('by')} and {arg('require')} need")
    if not design.outer and prepared.to_explore is not None:
        raise needs_unseen_predictions(f"{arg('explore')} needs")
    spaces = model_spaces(named_models, prepared.models, param_grid, dataset, are_named)
    is_race = is_raced(race, budget, spaces)
    if is_race and not design.outer and design.tests_rows_again:
        raise InputError(
            "These splits test each row several times, so after a race no unused rows are left to give an unbiased "
            f"score. Leave out {arg('nested=False')}, split once, or set {arg('race=False')}.",
            argument="nested",
        )
    grid = _build_grid([replace(space, is_raced=is_race) for space in spaces], design, n_iter, budget, seed)
    # A step that the grid swaps in may give scores where the placeholder gives none.
    first_candidates = {
        space.name or LONE_MODEL: grid.candidates[grid.space_of.index(space)].build()
        for space in grid.spaces
        if space in grid.space_of
    }
    examples = {name: first_candidates.get(name, placeholder) for name, placeholder in prepared.models.items()}
    metric = prepared.expected_metrics(asked_metrics, examples)[0]

    fit_count = design.fit_count(len(grid.families))
    likely_fits = ceil(fit_count * _RACED_SHARE) if is_race else fit_count
    runner = FitRunner(dataset.problem, grid.candidates, n_jobs, cache, likely_fits)
    strategy = racing if is_race else exhaustive
    run = SearchRun(dataset, grid, design, runner, metric, rule, strategy)
    try:
        entered = (
            len(grid) if budget is None else Budget(budget, start, grid, design, runner, run).enter(dataset, metric)
        )
        searched = run.run(entered)
        findings = _search_findings(searched, grid, runner.fits, is_race)
        if design.outer:
            searched = _without_unused_risks(searched, grid, [*asked_metrics, metric], prepared)
            source = _evaluate_outer_folds(prepared, design, searched, asked_metrics, settings, findings)
        else:
            source = _evaluate_by_bootstrap(prepared, design, searched, settings, findings)
        estimator = refit(grid.candidates[searched.winner], runner)
    except KeyboardInterrupt:
        print(printable(run.progress_in_words()), file=sys.stderr)
        raise

    expected = source.document.estimate(LONE_MODEL, metric.name)
    assert expected is not None and source.document.cross_validation is not None
    record = SearchRecord(
        best_params=json_value(grid.settings[searched.winner]),
        tuning_score=searched.tuning_score,
        expected=Estimate(expected.value, expected.low, expected.high, design.method, expected.reason),
        fits=FitCount(runner.fits.run, runner.fits.reused),
        rule=rule,
        candidates=candidate_records(grid, design, searched, settings.alpha),
        outer_folds=outer_fold_records(grid, searched, source.assessment) if design.inner else [],
        importances=importance_record(terms := coefficient_table(estimator, dataset), is_per_unit(estimator)),
        model=grid.space_of[searched.winner].name or (model if isinstance(model, str) else learner_name(estimator)),
    )
    notes = (*source.document.notes, *_search_notes(dataset, grid, searched), *runner.notes)
    splits_record = with_fields(source.document.cross_validation, warnings=warn_once(runner))
    source = finished(source, cross_validation=splits_record, notes=notes)
    search_source = finished(source, kind="search", search=record)
    winner = {LONE_MODEL: replace(grid.candidates[searched.winner], sizes=())}
    outer_winners = dict(zip(design.outer, searched.outer_winners, strict=True))
    refitting = replace(
        prepared.refitting(design.outer or design.tuning, winner, metric, settings, n_jobs),
        rechoosing=Rechoosing(
            grid, entered, cv if as_scheme(cv) or hasattr(cv, "split") else None, rule, strategy, outer_winners
        ),
    )
    chosen = Chosen(grid.settings[searched.winner], estimator, terms, refitting)
    if design.outer:
        return Search(search_source, chosen, Study(source, searched.outer, refitting))
    # Only the corrected estimate is honest, so the predictions are left behind.
    report = with_provenance(Report(search_source.document, search_source.bare_details), search_source.assessment)
    remedy = f"Search again without {arg('nested=False')}."
    return Search(Recorded(with_summary(report), "A search that is not nested", remedy), chosen)


def _build_grid(spaces: list[Space], design: Design, n_iter: int | None, budget: float | None, seed: int) -> Grid:
    """Return the grid with all its candidates drawn or, under a budget, with only the first so far."""
    if n_iter is not None:
        check_whole("n_iter", n_iter, 1)
    if budget is not None:
        grid = Grid(spaces, n_iter or _MOST_ON_A_BUDGET, seed)
        grid.take(1)
        return grid
    grid = Grid(spaces, n_iter, seed)
    check_fit_count(grid.limit * (len(design.inner) + len(design.tuning)))
    grid.take(grid.limit)
    return grid


def _search_findings(searched: Searched, grid: Grid, fits: Fits, is_race: bool) -> list[Finding]:
    """Return the findings about failed fits and, unless it was a race, about the scores across the grid."""
    failures = list(searched.failures.values())
    effect = (
        f"This affects {plural(len(failures), 'candidate')}. A candidate cannot win a round of tuning in which its "
        "fit failed."
    )
    failed = failed_fits("the search", failures, searched.failed_fits, fits.run + fits.reused, effect)
    # Only a race's finalists have scores, which say nothing of the whole grid.
    return [*failed, *([] if is_race else grid_findings(grid, searched.board))]


def _search_notes(dataset: Dataset, grid: Grid, searched: Searched) -> Iterator[str]:
    """Yield the notes on unusable weights, pooled tuning scores, any race, and parameters that may be misspelt."""
    yield from weight_notes(dataset, {LONE_MODEL: grid.variants()})
    outer_parts = [fit.parts[0] for fits in searched.outer.outcomes.values() for fit in fits.values() if fit.parts]
    has_risks = outer_parts and all("risks" in part for part in outer_parts)
    if has_risks and not gives_risks(grid.candidates[searched.winner].build()):
        yield "The chosen model states no risks. The metrics of risks describe the outer folds' winners, which do."
    if searched.board.pooled and searched.board.metric.pools_folds:
        yield "The tuning scores are pooled over folds, like every cross-validated score of this metric."
    elif searched.board.pooled:
        yield "The tuning scores are pooled over folds, because each fold is too small to score alone."
    yield from _race_notes(searched)
    if unlisted := grid.unlisted():
        yield (
            f"The model does not list {listing(unlisted)} among its parameters. Check the spelling, since the model "
            "may ignore an unknown name."
        )


def _race_notes(searched: Searched) -> Iterator[str]:
    """Yield the note that says how many candidates were left after each round of a race, if any were dropped."""
    if len(mean_standings(searched.races)) < 2:
        return
    rounds = max((board.standings for board in searched.races), key=len)
    left = dict.fromkeys(map(len, rounds))
    counts = " to ".join(f"{count:,}" for count in left)
    sentences = []
    if len(left) > 1 and searched.races[0] is searched.board:
        sentences.append(f"The race dropped weak candidates early, going from {counts} candidates.")
    elif len(left) > 1:
        sentences.append(
            f"Each outer fold ran its own race, which drops weak candidates early: from {counts} candidates. The best "
            "of each race entered the final choice."
        )
    if not searched.outer.tasks:
        folds = plural(len(searched.board.unraced), "fold")
        sentences.append(f"The expected score uses only the {folds} that played no part in dropping candidates.")
    if sentences:
        yield " ".join(sentences)


def _without_unused_risks(searched: Searched, grid: Grid, metrics: list[Metric], prepared: Preparation) -> Searched:
    """Drop the risks of the outer folds' winners if the final winner states none, and no metric or rule needs them.

    They would describe other models than the one that the user gets.
    """
    task = prepared.dataset.task
    if "risks" not in task.outputs or gives_risks(grid.candidates[searched.winner].build()):
        return searched
    needed = [*metrics, *named_metrics([rule.metric_name for rule in prepared.rules if not rule.is_on_spots], task)]
    if any(metric.reads == "risks" for metric in needed):
        return searched
    return replace(searched, outer=searched.outer.without("risks"))


def _evaluate_outer_folds(
    prepared: Preparation,
    design: Design,
    searched: Searched,
    asked_metrics: list[Metric],
    settings: Settings,
    findings: list[Finding],
) -> Computed:
    """Evaluate the predictions for the outer folds or the held-out test part, which had no say in the choice."""
    outer = searched.outer
    metrics = asked_metrics or [searched.board.metric, *choose_metrics(outer.scored_predictions)]
    source = evaluate_out_of_fold(prepared, outer, design.outer, metrics, settings, findings)
    splits = prepared.splits_record(Splits(design.outer, design.description), source.document.findings)
    return finished(source, cross_validation=with_fields(splits, folds=fold_records(source.assessment, splits.splits)))


def _evaluate_by_bootstrap(
    prepared: Preparation, design: Design, searched: Searched, settings: Settings, findings: list[Finding]
) -> Computed:
    """Return the result of a search with no outer folds: the winner's bias-corrected score, beside the baseline."""
    assessment, expected = corrected(searched, settings)
    estimates = {LONE_MODEL: expected, BASELINE: assessment.estimate(BASELINE, assessment.main)}
    records = (MetricRecord(model, assessment.main.name, **vars(estimate)) for model, estimate in estimates.items())
    findings = [*findings, *prepared.findings(design.tuning)]
    predicted = list(searched.leaders.get(searched.winner, {}).values())
    return finished(
        Computed(document_of(assessment, "search", records), assessment),
        cross_validation=prepared.splits_record(Splits(design.tuning, design.description), findings),
        leaderboard=(Standing(LONE_MODEL, expected.value, expected.low, expected.high, 1, 1, True),),
        notes=(*prepared.notes(design.tuning), *prepared.dataset.learning.prediction_notes(LONE_MODEL, predicted)),
        findings=tuple(findings),
        gate=prepared.gate.given(findings),
    )
