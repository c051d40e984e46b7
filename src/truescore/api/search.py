"""`search`, and its result."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pickle import PicklingError
from typing import Any

import cloudpickle
import numpy as np
import polars as pl

from truescore.analysis.assessment import NESTED, Assessment
from truescore.analysis.requirements import RuleResult
from truescore.api import document as sections
from truescore.api.cross_validation import Study
from truescore.api.gate import Accept
from truescore.api.preparation import Preparation, prepare, split_diagram, warn_once, weight_notes
from truescore.api.result import Result
from truescore.checks.fits import failed_fits, grid_findings
from truescore.data.atomic import saving
from truescore.data.forks import check_not_forked
from truescore.data.predictions import BASELINE, LONE_MODEL
from truescore.errors import InputError, arg, check_choice, listing, plural
from truescore.fitting.models import BUILT_IN, default_grid
from truescore.fitting.splits import Splits
from truescore.inference.estimate import Estimate, Settings
from truescore.metrics.choice import MetricNames, choose_metrics, named_metrics
from truescore.report.wording import Document, printable, settings_text
from truescore.selection.bias import optimism
from truescore.selection.grids import make_grid
from truescore.selection.importances import importances
from truescore.selection.nesting import HELD_OUT, design_search
from truescore.selection.scoreboard import RULES
from truescore.selection.search import SearchRun

_MOST_LISTED_FOLDS = 25


def _unchosen() -> str:
    return f"predictions that played no part in the choice. Leave out {arg('nested=False')}."


def search(
    model: Any,
    param_grid: Any,
    X: Any,
    y: Any,
    *,
    scoring: MetricNames = None,
    cv: Any = None,
    nested: Any = True,
    n_iter: int | None = None,
    rule: str = "best",
    test_size: float | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    task: str | None = None,
    pos_label: Any = None,
    by: Any = None,
    require: str | Iterable[str] | None = None,
    accept: Accept = None,
    confidence: float = 0.95,
    n_jobs: int | str | None = None,
    cache: str | os.PathLike[str] | bool | None = None,
    random_state: int = 0,
) -> "Search":
    """Choose a model's settings, refit it on all rows, and estimate what it will score on new data.

    Args:
        model: An estimator or pipeline, or a built-in model's name.
        param_grid: {parameter: values or a distribution}, or a list of those. None is a built-in model's own grid.
        scoring: The metric that makes the choice. With a list, the first does and the others are reported.
        nested: True tests the choosing itself in an outer loop; a splitter sets that loop. False is faster, and
            corrects the winner's score by the bootstrap.
        n_iter: Try this many candidates, sampled at random.
        rule: "best", or "one_se" for the simplest candidate within one standard error of the best.
        test_size: Score once on a held-out share of the rows, in place of nesting.

    The other arguments are those of `cross_validate`.
    """
    settings = Settings(confidence, seed=random_state, inflation=NESTED)
    check_choice("rule", rule, RULES)
    ready = prepare(
        {LONE_MODEL: model},
        X,
        y,
        cv=cv,
        task=task,
        pos_label=pos_label,
        by=by,
        require=require,
        accept=accept,
        fit_params=fit_params,
        seed=random_state,
        groups=groups,
        time=time,
        sample_weight=sample_weight,
    )
    if param_grid is None:
        if not isinstance(model, str):
            raise InputError(
                f"Only the built-in models ({', '.join(BUILT_IN)}) have a grid of their own. Set {arg('param_grid')}.",
                argument="param_grid",
            )
        param_grid = default_grid(model, bool(ready.dataset.classes))
    named = named_metrics(scoring)
    design = design_search(ready.dataset, cv, nested, test_size, random_state)
    if design.method == HELD_OUT:
        settings = replace(settings, inflation=1.0)
    if not design.outer and (ready.by or ready.rules):
        raise InputError(f"{arg('by')} and {arg('require')} need {_unchosen()}", argument="by")
    grid = make_grid(ready.models[LONE_MODEL], param_grid, n_iter, random_state, len(design.inner) + len(design.tuning))
    # A step that the grid swaps in may give scores where the placeholder gives none.
    ready = replace(ready, models={LONE_MODEL: grid.candidates[0].build()})
    run = SearchRun(ready.dataset, grid, design, ready.metrics(named)[0], rule, n_jobs, cache)
    try:
        return Search(ready, run, named, settings)
    except KeyboardInterrupt:
        print(printable(_interrupted(run)), file=sys.stderr)
        raise


def _interrupted(run: SearchRun) -> str:
    runner, best = run.runner, run.best_so_far()
    said = f"Interrupted after {runner.progress.done:,} of {plural(runner.progress.total, 'fit')}."
    if best is not None:
        score = f"{run.metric.title} {best[1]:.4g} over {plural(best[2], 'split')}, which is optimistic"
        said += f" Best so far: {settings_text(run.grid.settings[best[0]])} ({score})."
    return said + (" Run it again to resume." if runner.can_resume else "")


class Search(Result):
    """The chosen settings, and an honest score for them.

    Attributes:
        best_params: The chosen settings.
        best_estimator: The model with those settings, fitted on all rows.
        expected: The estimate of its score on new data.
        tuning_score: The winner's own cross-validated score. It made the choice, so it is optimistic.
        importances: The model's coefficients or importances, where it has them.
        fits: How many were `.run` and `.reused`, counting one per candidate and training set, and the final refit.
    """

    def __init__(self, ready: Preparation, run: SearchRun, named: MetricNames, settings: Settings) -> None:
        self._run, self._settings, design, dataset = run, settings, run.design, run.dataset
        self._winner, self._winners, outer = run.run()
        self.best_params = dict(run.grid.settings[self._winner])
        self.tuning_score = float(run.board.scores[self._winner])
        self.fits, self.metric = run.runner.fits, run.metric.name
        failures = list(run.failures.values())
        effect = f"The {plural(len(failures), 'candidate')} concerned could not win where that happened."
        findings = [
            *failed_fits("the search", failures, run.failed_fits, self.fits.run + self.fits.reused, effect),
            *grid_findings(run.grid, run.board, run.metric.title),
        ]
        self._study: Study | None = None
        if design.outer:
            named = named or [run.metric, *choose_metrics(outer.predictions(outer.comparable()))]
            self._study = Study(
                ready, outer, Splits(design.outer, design.description), named, settings, findings=findings
            )
            self.findings, self.notes = self._study.findings, self._study.notes
            self._assessment = self._study._assessment
            self.expected = replace(self._study[run.metric], method=design.method)
        else:
            self.findings, self.notes = findings + ready.findings(design.tuning), ready.notes(design.tuning)
            self.expected = self._corrected()
        self.best_estimator = run.refit(self._winner)
        self.importances = importances(self.best_estimator, dataset)
        self.notes += (
            weight_notes(dataset, {LONE_MODEL: run.grid.variants()})
            + run.runner.notes
            + ["The tuning scores are pooled over folds, which are too small to score."] * run.board.pooled
        )
        if unlisted := run.grid.unlisted():
            self.notes.append(f"The model does not list {listing(unlisted)}, and may ignore a misspelt name.")
        self.warnings = warn_once([run.runner])

    @property
    def evaluation(self) -> Study:
        """The outer folds' or the test part's predictions, with every metric. A search with neither has none."""
        if self._study is None:
            raise InputError(f"An evaluation, a rule or a threshold needs {_unchosen()}")
        return self._study

    def check(self, *rules: str, accept: Accept = None) -> list[RuleResult]:
        """As for its `evaluation`."""
        return self.evaluation.check(*rules, accept=accept)

    def require(self, *rules: str, accept: Accept = None) -> None:
        """As for its `evaluation`."""
        __tracebackhide__ = True
        self.evaluation.require(*rules, accept=accept)

    def _corrected(self) -> Estimate:
        run, tests = self._run, {fold: split.test for fold, split in enumerate(self._run.design.tuning)}
        flattery = optimism(run.dataset, tests, run.kept, run.metric, self._settings.seed)
        leader = run.dataset.out_of_fold(
            tests, {LONE_MODEL: run.kept.get(self._winner) or next(iter(run.kept.values()))}
        )
        self._assessment = Assessment(leader, [run.metric], self._settings)
        own = self._assessment.estimate(LONE_MODEL, run.metric)
        shift = self.tuning_score - flattery - own.value
        value, low, high = np.clip(np.array([own.value, own.low, own.high]) + shift, *run.metric.bounds).tolist()
        run.kept.clear()
        return Estimate(value, low, high, run.design.method, own.reason)

    def __getitem__(self, key: Any) -> Estimate:
        if self._study is not None:
            return self._study[key]
        if named_metrics(key) != [self._run.metric]:
            raise InputError(f"A search that is not nested estimates only {self.metric}. For other metrics, nest it.")
        return self.expected

    @cached_property
    def _candidates(self) -> list[Document]:
        run, board = self._run, self._run.board
        scores, test_share = (
            board.scores,
            np.mean([len(s.test) / (len(s.test) + len(s.train)) for s in run.design.tuning[:20]]),
        )
        merit = np.sort(-scores * run.metric.best)
        tied = board.tied_with_best(self._settings.alpha, float(test_share))
        return [
            {
                "params": setting,
                "score": scores[at],
                "std": np.nan if board.pooled else board.folds[at, board.defined].std(),
                "rank": None
                if np.isnan(scores[at])
                else int(np.searchsorted(merit, -scores[at] * run.metric.best)) + 1,
                "train_score": run.training_scores[at],
                "tied_with_best": bool(tied[at]),
                "chosen": at == self._winner,
                "error": run.failures[at].summary if at in run.failures and np.isnan(scores[at]) else None,
                "folds": board.folds[at].tolist() if len(board.parts) <= _MOST_LISTED_FOLDS else [],
            }
            for at, setting in enumerate(run.grid.settings)
        ]

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """A row per candidate, in the grid's order: its settings and its tuning scores."""
        check_not_forked()
        scores = pl.DataFrame(
            [{k: v for k, v in row.items() if k != "params"} for row in self._candidates], infer_schema_length=None
        )
        return _with_settings(self._run.grid.settings, scores.cast({pl.Null: pl.String}))

    def _outer_folds(self) -> list[Document]:
        study = self._study
        if study is None or self._run.design.method == HELD_OUT:
            return []
        scores = study.folds[self.metric]
        return [
            {"fold": fold + 1, "params": self._run.grid.settings[winner], "score": scores[fold]}
            for fold, winner in enumerate(self._winners)
            if winner is not None
        ]

    @property
    def outer_folds(self) -> pl.DataFrame:
        """Each outer fold's own winner, and its score on that fold."""
        rows = self._outer_folds()
        return _with_settings([row.pop("params") for row in rows], pl.DataFrame(rows))

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Write `best_estimator`, for `pickle.load` or `joblib.load`."""
        with saving(path) as file:
            try:
                cloudpickle.dump(self.best_estimator, file)
            except (PicklingError, TypeError) as error:
                raise InputError(
                    f"The model cannot be saved: {error}. Remove that part from it after its fit."
                ) from None

    def row_records(self, rows: Any, model: str | None = None) -> list[Document]:
        return self._study.row_records(rows, model) if self._study else super().row_records(rows, model)

    def with_ids(self, document: Document) -> Document:
        return self._study.with_ids(document) if self._study else document

    def _unnested(self) -> Document:
        assessment, run = self._assessment, self._run
        estimates = {LONE_MODEL: self.expected, BASELINE: assessment.estimate(BASELINE, run.metric)}
        splits = {"description": run.design.description, "diagram": split_diagram(run.dataset, run.design.tuning)}
        return sections.overview(assessment) | {
            "metrics": [{"model": model, "metric": self.metric, **asdict(found)} for model, found in estimates.items()],
            "cross_validation": splits | {"splits": len(run.design.tuning)},
            "notes": self.notes,
            "findings": [asdict(finding) for finding in self.findings],
        }

    def _with_search(self, document: Document) -> Document:
        section = {
            "best_params": self.best_params,
            "tuning_score": self.tuning_score,
            "expected": asdict(self.expected),
            "fits": asdict(self.fits),
            "rule": self._run.rule,
            "candidates": self._candidates,
            "outer_folds": self._outer_folds(),
        }
        if self.importances is not None:
            kind = self.importances.columns[-1]
            section["importances"] = {
                "kind": kind,
                "terms": self.importances.head(50).rename({kind: "value"}).to_dicts(),
            }
        return sections.finished(document | {"kind": "search", "search": section})

    def summary(self) -> Document:
        return self._with_search(self._study.summary() if self._study else self._unnested())

    def to_dict(self) -> Document:
        document = self._study.to_dict() if self._study else self._unnested()
        return self._with_search(document | {"provenance": sections.provenance(self._assessment, "search")})


def _with_settings(settings: list[dict[str, Any]], table: pl.DataFrame) -> pl.DataFrame:
    names = dict.fromkeys(name for setting in settings for name in setting)
    columns = []
    for name in names:
        values = [sections.strict(setting.get(name)) for setting in settings]
        values = [str(value) if isinstance(value, list | dict) else value for value in values]
        columns.append(pl.Series(f"param_{name}" if name in table.columns else name, values, strict=False))
    return pl.DataFrame([*columns, *table.get_columns()])
