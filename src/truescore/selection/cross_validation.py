"""Fitting each model once on each split, and keeping its predictions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NoReturn

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.training import TrainingParts
from truescore.data.arrays import Categorical, Rows
from truescore.data.predictions import Predictions
from truescore.engine.settings import Settings
from truescore.fitting.outcome import Failure, Outcome
from truescore.fitting.plan import FitTask
from truescore.fitting.readers import Arrays
from truescore.fitting.runner import FitRunner
from truescore.fitting.splits import Splits
from truescore.formulas.metric import Metric
from truescore.selection.dataset import Dataset, value_or_nan

# A model's score on its own training rows is measured on at most this many.
_SEEN_ROWS = 500


class EveryFitFailed(str):
    """A note added to a model's own error when all fits failed, so that the error itself can keep its type."""


def raise_first(failure: Failure) -> NoReturn:
    """Raise the error of this failed fit, with a note that every other fit failed too."""
    error = failure.exception()
    error.add_note(EveryFitFailed("Every fit failed; this is the first error."))
    raise error


def sample_of(rows: Rows, most: int = _SEEN_ROWS) -> Rows:
    """Return the rows, or a repeatable random sample of `most` of them if there are more."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def score_of(dataset: Dataset, metric: Metric, rows: Rows, arrays: Arrays | None) -> float:
    """Return the metric of one model's predictions for these rows, or NaN if they cannot be scored."""
    if not arrays or not dataset.scorable(rows):
        return np.nan
    return value_or_nan(metric, dataset.scored(dataset.part(rows), [arrays]))


def fold_tasks(dataset: Dataset, splits: Splits, models: int, train_scores: bool) -> list[FitTask]:
    """Return one task for each split, which fits all `models` and predicts its test and validation rows.

    With `train_scores` each also predicts its training rows. Without, the first still predicts a sample of them, to
    notice overfitting.
    """
    tasks = []
    for fold, split in enumerate(splits.splits):
        parts = (split.test,) if splits.validation is None else (split.test, splits.validation)
        seen = None
        if train_scores:
            seen = split.train
        elif fold == 0:
            seen = sample_of(split.train)
        tasks.append(FitTask(split, parts, range(models), dataset.learning.reader(), seen))
    return tasks


@dataclass(frozen=True, eq=False)
class FoldFits:
    """The outcomes of a cross-validation's fits, by model and fold. `tasks` has one entry for each fold."""

    dataset: Dataset
    tasks: Sequence[FitTask]
    outcomes: dict[str, dict[int, Outcome]]

    @staticmethod
    def run(dataset: Dataset, runner: FitRunner, names: Sequence[str], tasks: Sequence[FitTask]) -> "FoldFits":
        """Run the folds' tasks and collect their outcomes. `names` names the runner's candidates, in order."""
        folds = {task: fold for fold, task in enumerate(tasks)}
        outcomes = {name: dict[int, Outcome]() for name in names}
        for task, index, outcome in runner.run(tasks):
            outcomes[names[index]][folds[task]] = outcome
        return FoldFits(dataset, tasks, {name: dict(sorted(by_fold.items())) for name, by_fold in outcomes.items()})

    def without(self, output: str) -> "FoldFits":
        """Return these fits without one of the arrays that their reader kept of the test parts."""

        def reduced(outcome: Outcome) -> Outcome:
            return replace(
                outcome, parts=[{name: part[name] for name in part.keys() - {output}} for part in outcome.parts]
            )

        outcomes = {model: {fold: reduced(fit) for fold, fit in fits.items()} for model, fits in self.outcomes.items()}
        return replace(self, outcomes=outcomes)

    def failures(self, model: str) -> list[Failure]:
        return [outcome.failure for outcome in self.outcomes[model].values() if outcome.failure]

    def usable(self, models: Sequence[str]) -> list[int]:
        """Return the folds in which none of these models failed, and whose test rows have some weight."""
        fitted = (
            fold for fold in range(len(self.tasks)) if not any(self.outcomes[model][fold].failure for model in models)
        )
        return [fold for fold in fitted if self.dataset.scorable(self.tasks[fold].parts[0])]

    def predictions(self, models: Sequence[str]) -> Predictions:
        """Return these models' out-of-fold predictions, on the folds that are usable for all of them."""
        usable = self.usable(models)
        by_model = {model: {fold: self.outcomes[model][fold].parts[0] for fold in usable} for model in models}
        return self.dataset.out_of_fold({fold: self.tasks[fold].parts[0] for fold in usable}, by_model)

    @cached_property
    def unscored(self) -> dict[str, str]:
        """The models that get no score, with the reason. Those that failed most go until the rest share a fold."""
        models = list(self.outcomes)
        unscored = {}
        while not self.usable(models):
            worst = max(reversed(models), key=lambda model: len(self.failures(model)))
            models.remove(worst)
            if not models:
                raise_first(self.failures(worst)[0])
            unscored[worst] = f"its fits failed: {self.failures(worst)[0].summary}"
        return unscored

    @cached_property
    def scored_predictions(self) -> Predictions:
        """The out-of-fold predictions of all the models that get a score."""
        return self.predictions([model for model in self.outcomes if model not in self.unscored])

    def assessment(self, metrics_of: Callable[[Predictions], list[Metric]], settings: Settings) -> Assessment:
        """Assess the out-of-fold predictions, on the metrics that `metrics_of` chooses for them.

        Comparisons use the folds that all models have, and a model's own score uses all the folds that it has.
        """
        data = self.scored_predictions
        models = list(data.models)
        metrics = metrics_of(data)
        shared = len(self.usable(models))

        def assess(predictions: Predictions) -> Assessment:
            is_mutual = self._are_mutual(self.usable(list(predictions.models)))
            training = TrainingParts(partial(self._training_part, predictions.folds), is_mutual)
            return Assessment(predictions, metrics, settings, training)

        with_more_folds = [model for model in models if len(self.usable([model])) > shared]
        return replace(
            assess(data), on_own_folds={model: assess(self.predictions([model])) for model in with_more_folds}
        )

    def _are_mutual(self, folds: Sequence[int]) -> bool:
        """Say whether these folds test every row, and each trains on all the rows that it does not test."""
        splits = [self.tasks[fold].split for fold in folds]
        tested = np.bincount(np.concatenate([split.test for split in splits]), minlength=len(self.dataset.truth))
        return bool(tested.all()) and all(split.trains_on_all_others for split in splits)

    def notes(self) -> Iterator[str]:
        """Yield the task's notes on each model's predictions, such as labels that are not a class."""
        for model, outcomes in self.outcomes.items():
            parts = [outcome.parts[0] for outcome in outcomes.values() if not outcome.failure]
            yield from self.dataset.learning.prediction_notes(model, parts)

    def _training_part(self, folds: Categorical | None, code: int) -> Predictions:
        """Return the training rows of the fold with this code in `folds`, or all rows if those have no weight."""
        assert folds is not None
        train = self.tasks[folds.values[code] - 1].split.train
        return self.dataset.part(train if self.dataset.scorable(train) else np.arange(len(self.dataset.truth)))

    def score(self, model: str, fold: int, metric: Metric, part: int = 0) -> float:
        """Return a model's score on a fold's test rows (part 0) or validation rows (part 1), or NaN if it failed."""
        outcome = self.outcomes[model][fold]
        if outcome.failure:
            return np.nan
        return score_of(self.dataset, metric, self.tasks[fold].parts[part], outcome.parts[part])

    def mean_score(self, model: str, metric: Metric) -> float:
        """Return the mean of a model's test scores over the folds where it has one."""
        return defined_mean([self.score(model, fold, metric) for fold in range(len(self.tasks))])

    def training_score(self, model: str, fold: int, metric: Metric) -> float:
        """Return a model's score on rows that it trained on in this fold, or NaN if none were predicted."""
        rows = self.tasks[fold].seen_rows
        return np.nan if rows is None else score_of(self.dataset, metric, rows, self.outcomes[model][fold].seen)

    def training_scores(self, assessment: Assessment) -> dict[str, float]:
        """Return each model's main metric on its own training rows, averaged over the folds."""
        folds = range(len(self.tasks))
        metric = assessment.main
        return {
            model: defined_mean([self.training_score(model, fold, metric) for fold in folds])
            for model in assessment.models
        }


def defined_mean(scores: Sequence[float]) -> float:
    """Return the mean of the scores that are not NaN, or NaN if there are none."""
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) if defined else np.nan
