"""Fitting each model once on each split, and keeping its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.training import TrainingParts
from truescore.data.arrays import Coded, Rows
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.fitting.outcome import Failure, Outcome
from truescore.fitting.plan import Task
from truescore.fitting.readers import FOREIGN, Arrays
from truescore.fitting.runner import Runner
from truescore.fitting.splits import Split, Splits
from truescore.inference.estimate import Settings
from truescore.metrics.registry import Metric
from truescore.selection.dataset import Dataset, output_of

ALL_FAILED = "Every fit failed; this is the first error."
_SEEN_ROWS = 500
_SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)
_LEARNING_SPLITS = 5


def raise_first(failure: Failure) -> None:
    error = failure.exception()
    error.add_note(ALL_FAILED)
    raise error


def sample_of(rows: Rows, most: int = _SEEN_ROWS) -> Rows:
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def score_of(dataset: Dataset, metric: Metric, rows: Rows, arrays: Arrays | None) -> float:
    if not arrays or not dataset.scorable(rows) or not (output := output_of([arrays])).has(metric.needs.reads):
        return np.nan
    part = dataset.part(rows, {"": output})
    return metric.value(Scored(part, part.models[""]))


def fold_tasks(dataset: Dataset, made: Splits, models: int, train_scores: bool) -> list[Task]:
    """Without `train_scores`, a sample of the first training part is still read, to notice overfitting."""
    return [
        Task(
            split,
            (split.test,) if made.validation is None else (split.test, made.validation),
            range(models),
            dataset.reader,
            split.train if train_scores else sample_of(split.train) if at == 0 else None,
        )
        for at, split in enumerate(made.splits)
    ]


@dataclass
class FoldFits:
    """Each model's outcome on each task."""

    dataset: Dataset
    tasks: Sequence[Task]
    outcomes: dict[str, dict[int, Outcome]]
    # Models without a usable prediction, and why.
    failed: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def run(dataset: Dataset, runner: Runner, names: Sequence[str], tasks: Sequence[Task]) -> "FoldFits":
        folds, outcomes = {task: at for at, task in enumerate(tasks)}, {name: dict[int, Outcome]() for name in names}
        for task, index, outcome in runner.run(tasks):
            outcomes[names[index]][folds[task]] = outcome
        return FoldFits(dataset, tasks, {name: dict(sorted(by_fold.items())) for name, by_fold in outcomes.items()})

    def failures(self, model: str) -> list[Failure]:
        return [outcome.failure for outcome in self.outcomes[model].values() if outcome.failure]

    def usable(self, models: Sequence[str]) -> list[int]:
        """The folds in which all these models were fitted."""
        fitted = (at for at in range(len(self.tasks)) if not any(self.outcomes[m][at].failure for m in models))
        return [at for at in fitted if self.dataset.scorable(self.tasks[at].parts[0])]

    def predictions(self, models: Sequence[str]) -> Predictions:
        usable = self.usable(models)
        read = {model: {at: self.outcomes[model][at].parts[0] for at in usable} for model in models}
        return self.dataset.out_of_fold({at: self.tasks[at].parts[0] for at in usable}, read)

    def comparable(self) -> list[str]:
        """The models that share at least one fold, giving up those that failed most."""
        models = list(self.outcomes)
        while not self.usable(models):
            worst = max(reversed(models), key=lambda model: len(self.failures(model)))
            models.remove(worst)
            if not models:
                raise_first(self.failures(worst)[0])
            self.failed[worst] = f"its fits failed: {self.failures(worst)[0].summary}"
        return models

    def assessment(self, data: Predictions, metrics: list[Metric], settings: Settings) -> Assessment:
        """Comparisons use the folds that all models have; a model's own score uses all of its own."""

        def of(predictions: Predictions) -> Assessment:
            is_mutual = self._are_mutual(self.usable(list(predictions.models)))
            training = TrainingParts(partial(self._training_part, predictions.folds), is_mutual)
            return Assessment(predictions, metrics, settings, training)

        shared = len(self.usable(list(data.models)))
        fuller = {model: of(self.predictions([model])) for model in data.models if len(self.usable([model])) > shared}
        return replace(of(data), fuller=fuller)

    def _are_mutual(self, folds: Sequence[int]) -> bool:
        splits = [self.tasks[fold].split for fold in folds]
        tested = np.bincount(np.concatenate([split.test for split in splits]), minlength=len(self.dataset.truth))
        return bool(tested.all()) and all(split.trains_on_all_others for split in splits)

    def foreign_labels(self, model: str) -> int:
        """How many of its predictions are none of the target's classes."""
        parts = [outcome.parts[0] for outcome in self.outcomes[model].values() if not outcome.failure]
        return sum(int(part[FOREIGN].sum()) for part in parts if FOREIGN in part)

    def _training_part(self, folds: Coded | None, code: int) -> Predictions:
        assert folds is not None
        train = self.tasks[folds.values[code] - 1].split.train
        return self.dataset.part(train if self.dataset.scorable(train) else np.arange(len(self.dataset.truth)))

    def score(self, model: str, fold: int, metric: Metric, part: int = 0) -> float:
        outcome = self.outcomes[model][fold]
        return (
            np.nan
            if outcome.failure
            else score_of(self.dataset, metric, self.tasks[fold].parts[part], outcome.parts[part])
        )

    def training_score(self, model: str, fold: int, metric: Metric) -> float:
        rows = self.tasks[fold].seen_rows
        return np.nan if rows is None else score_of(self.dataset, metric, rows, self.outcomes[model][fold].seen)

    def mean_training_score(self, model: str, metric: Metric) -> float:
        return defined_mean([self.training_score(model, fold, metric) for fold in range(len(self.tasks))])


def defined_mean(scores: Sequence[float]) -> float:
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) if defined else np.nan


def learning_tasks(dataset: Dataset, splits: Sequence[Split], models: int, seed: int) -> dict[float, list[Task]]:
    """The first splits again, with growing shares of their training rows: whole groups, or the latest rows."""
    rng, rows = np.random.default_rng(seed), len(dataset.truth)
    priority = rng.random(rows)
    if dataset.time is not None:
        priority = -dataset.time.codes.astype(float)
    elif dataset.groups is not None:
        priority = priority[dataset.groups.codes]
    elif dataset.classes:
        # Each row's rank within its class, so that every share keeps the classes' proportions.
        order, sizes = np.lexsort((priority, dataset.truth)), np.bincount(dataset.truth)
        priority[order] = (np.arange(rows) - np.repeat(np.cumsum(sizes) - sizes, sizes)) / np.repeat(sizes, sizes)

    def task(split: Split, share: float) -> Task:
        train = split.train[priority[split.train] <= np.quantile(priority[split.train], share, method="higher")]
        return Task(
            Split(rows, split.test, train), (split.test,), range(models), dataset.reader, sample_of(train, 2000)
        )

    return {share: [task(split, share) for split in splits[:_LEARNING_SPLITS]] for share in _SHARES[:-1]}


def learning_points(by_share: Mapping[float, FoldFits], metric: Metric) -> list[dict[str, Any]]:
    points = []
    for model in by_share[1.0].outcomes:
        for fits in by_share.values():
            folds = range(min(len(fits.tasks), _LEARNING_SPLITS))
            rows = round(np.mean([len(fits.tasks[fold].split.train) for fold in folds]))
            train = defined_mean([fits.training_score(model, fold, metric) for fold in folds])
            points.append(
                {
                    "model": model,
                    "rows": rows,
                    "train": train,
                    "test": defined_mean([fits.score(model, fold, metric) for fold in folds]),
                }
            )
    return points
