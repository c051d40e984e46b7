"""`cross_validate`, and its result."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from truescore.analysis.assessment import CROSS_VALIDATED
from truescore.analysis.training import constant_columns
from truescore.api.evaluation import Evaluation, metrics_for
from truescore.api.gate import LEAK, Accept, Gate
from truescore.api.preparation import Preparation, prepare, split_diagram, warn_once, weight_notes
from truescore.checks.finding import Finding
from truescore.checks.fits import failed_fits, overfitting
from truescore.checks.predictions import once_for_all
from truescore.data.forks import check_not_forked
from truescore.data.predictions import LONE_MODEL
from truescore.errors import InputError, plural, quote
from truescore.files.writing import write_table
from truescore.fitting.problem import Candidate
from truescore.fitting.runner import Runner
from truescore.fitting.schemes import make_splits
from truescore.fitting.splits import Splits, check_fit_count
from truescore.inference.estimate import Estimate, Settings
from truescore.inference.folds import fold_scores
from truescore.metrics.choice import MetricNames
from truescore.metrics.registry import Metric
from truescore.report.wording import Document
from truescore.selection.cross_validation import FoldFits, defined_mean, fold_tasks, learning_points, learning_tasks

_MOST_LISTED_FOLDS = 200


def cross_validate(
    models: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    task: str | None = None,
    pos_label: Any = None,
    metrics: MetricNames = None,
    by: Any = None,
    require: str | Iterable[str] | None = None,
    accept: Accept = None,
    train_scores: bool = False,
    learning_curve: bool = False,
    confidence: float = 0.95,
    n_jobs: int | str | None = None,
    cache: str | os.PathLike[str] | bool | None = None,
    random_state: int = 0,
) -> "Study":
    """Fit each model once on each split, and evaluate the out-of-fold predictions.

    Args:
        models: An estimator, a built-in model's name such as "linear", or a list or {name: model} of those.
        X: A frame, an array, a sparse matrix or a precomputed kernel.
        y: The target. Like `groups`, `time` and `sample_weight`, it may be the name of a column of X.
        cv: A number of folds, a kind's name, a `Scheme`, any scikit-learn splitter, or a list of splits.
        groups: Rows of one group stay on one side of every split.
        time: Models train on the past and are tested on what follows.
        sample_weight: Reaches both the fits and the scores.
        fit_params: Further arguments of `fit`. Those with one value per row are cut to each fold.
        by: As in `evaluate`, or the names of columns of X.
        train_scores: Also score every training part.
        learning_curve: Also fit on growing shares of the training rows.
        n_jobs: Worker processes; -1 is all cores, and "auto" is all of them once the work proves slow.
        cache: A folder in which each finished fit is stored, and reused.
        random_state: Seeds the splits, every unset random_state in the models, and the intervals.

    The other arguments are those of `evaluate`.
    """
    settings = Settings(confidence, seed=random_state, inflation=CROSS_VALIDATED)
    ready = prepare(
        models,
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
    dataset, names = ready.dataset, list(ready.models)
    metrics = list(metrics) if isinstance(metrics, Iterable) and not isinstance(metrics, str) else metrics
    if mute := [name for name, model in ready.models.items() if not _predicts(model)]:
        raise InputError(f"Model {quote(mute[0])} has no predict method. End it with a classifier or a regressor.")
    ready.metrics(metrics)
    made = make_splits(cv, dataset.basis, dataset.X, dataset.problem.y, random_state)
    tasks = fold_tasks(dataset, made, len(names), train_scores or learning_curve)
    growing = learning_tasks(dataset, made.splits, len(names), random_state) if learning_curve else {}
    row_wise = []
    if ready.screening.adopted:
        row_wise = fold_tasks(
            dataset, make_splits(cv, ready.given.basis, dataset.X, dataset.problem.y, random_state), len(names), False
        )
    total = len(names) * (len(tasks) + len(row_wise) + sum(map(len, growing.values())))
    check_fit_count(total)
    candidates = [Candidate(model, seed=random_state) for model in ready.models.values()]
    runner = Runner(dataset.problem, candidates, n_jobs, cache, total)
    fits = FoldFits.run(dataset, runner, names, tasks)
    study = Study(ready, fits, made, metrics, settings, train_scores)
    main = study._assessment.main
    if row_wise:
        naive = FoldFits.run(dataset, runner, names, row_wise)
        study.row_wise = {
            name: defined_mean([naive.score(name, fold, main) for fold in range(len(row_wise))]) for name in names
        }
    if growing:
        by_share = {share: FoldFits.run(dataset, runner, names, smaller) for share, smaller in growing.items()}
        study.learning_curve = pl.DataFrame(learning_points(by_share | {1.0: fits}, main))
    study.notes += weight_notes(dataset, {name: [model] for name, model in ready.models.items()}) + runner.notes
    study.warnings = warn_once([runner])
    return study


def _predicts(model: Any) -> bool:
    """Some ensembles hide the method until they are fitted, and some wrappers only delegate it."""
    return hasattr(type(model), "predict") or hasattr(model, "predict")


class Study(Evaluation):
    """An evaluation of out-of-fold predictions.

    Attributes:
        description: How the rows were split, in words.
        row_wise: Where safer splits were chosen for you, each model's main metric under random ones.
        learning_curve: If asked for, the main metric on training and test rows by training size.
        warnings: The models' warnings, each with the number of fits that gave it.
    """

    _kind = "cross-validation"
    _fitted_here = True

    def __init__(
        self,
        ready: Preparation,
        fits: FoldFits,
        made: Splits,
        metrics: MetricNames,
        settings: Settings,
        train_scores: bool = False,
        findings: Iterable[Finding] | None = None,
    ) -> None:
        self._fits, self._made, self._train_scores, self.description = fits, made, train_scores, made.description
        self.row_wise: dict[str, float] = {}
        self.learning_curve: pl.DataFrame | None = None
        self.warnings: list[Document] = []
        data = fits.predictions(fits.comparable())
        notes = (*ready.notes(made.splits), *self._foreign_label_notes())
        assessment = fits.assessment(replace(data, notes=notes), metrics_for(data, metrics, ready.rules), settings)
        found = [*(self._failures() if findings is None else findings), *ready.findings(made.splits)]
        failed = tuple(model for model in fits.outcomes if fits.failures(model))
        gate = Gate(failed, fits.failed, any(finding.code == LEAK for finding in found), ready.accepted)
        super().__init__(assessment, ready.by, ready.rules, found, gate)
        self._training = {model: fits.mean_training_score(model, assessment.main) for model in self.models}
        self.findings += once_for_all(assessment, lambda of, model: overfitting(of, model, self._training[model]))

    def _foreign_label_notes(self) -> Iterable[str]:
        for model in self._fits.outcomes:
            if count := self._fits.foreign_labels(model):
                yield (
                    f"Model {quote(model)} gave a label that is not a class in {plural(count, 'prediction')}. "
                    "Each counts as a mistake, for the class after the true one."
                )

    def _failures(self) -> Iterable[Finding]:
        for model in self._fits.outcomes:
            failures = self._fits.failures(model)
            effect = (
                "It has no score."
                if model in self._fits.failed
                else "Those folds are left out of its score and of the comparisons."
            )
            yield from failed_fits(f"model {quote(model)}", failures, len(failures), len(self._fits.tasks), effect)

    def __getitem__(self, key: "str | Metric | tuple[str, str | Metric]") -> Estimate:
        if isinstance(key, tuple) and key[0] in self._fits.failed:
            return Estimate(np.nan, reason=self._fits.failed[key[0]])
        return super().__getitem__(key)

    def _scores_by_fold(self, model: str) -> dict[int, dict[str, float]]:
        assessment = self._assessment.fuller.get(model, self._assessment)
        if model in self._fits.failed or assessment.data.folds is None:
            return {}
        metrics = [metric for metric in assessment.metrics if assessment.applies(model, metric)]
        scores = {metric.name: fold_scores(metric, assessment.scored(model)) for metric in metrics}
        numbers = assessment.data.folds.values[list(assessment.data.fold_parts)]
        return {
            int(number) - 1: {name: float(values[at]) for name, values in scores.items()}
            for at, number in enumerate(numbers)
        }

    @cached_property
    def folds(self) -> pl.DataFrame:
        """A row per model and split: its scores, the fit's and the prediction's seconds, and any error."""
        fits, metrics, rows = self._fits, self._assessment.metrics, []
        for model, outcomes in fits.outcomes.items():
            scores = self._scores_by_fold(model)
            for fold, outcome in outcomes.items():
                split = fits.tasks[fold].split
                row: Document = {"model": model, "fold": fold + 1} | {
                    m.name: scores.get(fold, {}).get(m.name, np.nan) for m in metrics
                }
                row |= {f"train_{m.name}": fits.training_score(model, fold, m) for m in metrics if self._train_scores}
                row |= {"train_rows": len(split.train), "test_rows": len(split.test), "fit_time": outcome.fit_time}
                rows.append(
                    row | {"predict_time": outcome.predict_time, "error": outcome.failure and outcome.failure.summary}
                )
        return pl.DataFrame(rows, schema_overrides={"error": pl.String})

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """A row per out-of-fold prediction, with the models side by side, named as `evaluate`'s arguments."""
        data, dataset = self._assessment.data, self._fits.dataset
        assert data.row_ids is not None and data.folds is not None and data.positions is not None
        classes = pl.Series(data.classes)

        def of(coded: Any, rows: Any) -> pl.Series:
            values = coded.values if coded.values.dtype != object else coded.values.tolist()
            return pl.Series(values).gather(coded.codes[rows])

        table: Document = {"row_id": of(data.row_ids, slice(None)), "fold": of(data.folds, slice(None))}
        table["y_true"] = classes.gather(data.truth) if data.classes else data.truth
        for model, output in data.models.items():
            suffix = "" if self.models == [LONE_MODEL] else f"_{model}"
            table[f"y_pred{suffix}"] = output.values if output.labels is None else classes.gather(output.labels)
            if output.scores is not None and output.scores.ndim == 1:
                table[f"y_score{suffix}"] = output.scores
            elif output.scores is not None:
                table |= {f"y_score{suffix}_{label}": output.scores[:, at] for at, label in enumerate(data.classes)}
        table |= {
            name: of(coded, data.positions)
            for name, coded in (("groups", dataset.groups), ("time", dataset.time))
            if coded
        }
        return pl.DataFrame(
            table | ({} if dataset.weights is None else {"sample_weight": dataset.weights[data.positions]})
        )

    def save_predictions(self, path: str | os.PathLike[str]) -> None:
        """As Parquet if the name ends so, else CSV. `truescore evaluate PATH` reads it with no other flags."""
        check_not_forked()
        stated = {"task": self.task} | ({} if self.positive is None else {"pos_label": self.positive})
        table = self.predictions.with_columns(**{name: pl.lit(value) for name, value in stated.items()})
        training = self._assessment.training
        if training and not training.is_mutual:
            # The file does not hold the rows that the baseline was fitted on.
            constants = constant_columns(training, self._assessment.data)
            table = table.with_columns(pl.Series(f"baseline_{name}", said) for name, said in constants.items())
        write_table(table, path)

    def _own_sections(self) -> Document:
        fits, main, splits = self._fits, self._assessment.main, self._made.splits
        listed = (
            {model: self._scores_by_fold(model) for model in self.models} if len(splits) <= _MOST_LISTED_FOLDS else {}
        )
        section: Document = {
            "description": self.description,
            "splits": len(splits),
            "diagram": split_diagram(fits.dataset, splits),
            "folds": [
                {"model": model, "fold": fold + 1, "scores": by_name}
                for model, scores in listed.items()
                for fold, by_name in scores.items()
            ],
            "training": self._training if self._train_scores else None,
            "row_wise": self.row_wise,
            "validation": self._made.validation is not None
            and {model: fits.score(model, 0, main, part=1) for model in self.models},
            "learning_curve": self.learning_curve is not None and self.learning_curve.to_dicts(),
            "warnings": self.warnings,
        }
        return {"cross_validation": {name: value for name, value in section.items() if value}}
