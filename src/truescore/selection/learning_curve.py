"""How a model's scores depend on its number of training rows: the learning curve, and the last step to all rows."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from truescore.data.arrays import Floats, Rows
from truescore.document.records import LearningPoint
from truescore.fitting.plan import FitTask
from truescore.fitting.readers import Arrays
from truescore.fitting.splits import Split
from truescore.formulas.metric import Metric
from truescore.selection.cross_validation import FoldFits, defined_mean, sample_of
from truescore.selection.dataset import Dataset
from truescore.selection.refitting import Refitting, predicted_on

# A learning curve trains on these shares of the first splits' training rows, and scores a sample of those too.
_SHARES = (0.1, 0.25, 0.5, 0.75)
_CURVE_SPLITS = 5
_SEEN_ROWS = 2000
# The change from all rows is measured on at most this many splits, since each takes two fits.
_CHANGE_SPLITS = 2
# Where a split trains on all but this share of the rows, the change is too small to be told from noise.
_LEAST_STEP = 0.08


def learning_tasks(dataset: Dataset, splits: Sequence[Split], models: int, seed: int) -> list[list[FitTask]]:
    """Return a learning curve's fits: for each share of the training rows, a task for each of the first splits."""
    priority = _training_priority(dataset, seed)
    reader = dataset.learning.reader()

    def task_on_share(split: Split, share: float) -> FitTask:
        priorities = priority[split.train]
        train = split.train[priorities <= np.quantile(priorities, share, method="higher")]
        return FitTask(
            replace(split, listed_train=train), (split.test,), range(models), reader, sample_of(train, _SEEN_ROWS)
        )

    return [[task_on_share(split, share) for split in splits[:_CURVE_SPLITS]] for share in _SHARES]


def _training_priority(dataset: Dataset, seed: int) -> Floats:
    """Return a number for each row, such that a small training set takes the rows with the lowest.

    Those are the latest rows, or whole groups, or rows of each stratum in proportion.
    """
    facts = dataset.facts
    rows = len(dataset.truth)
    priority = np.random.default_rng(seed).random(rows)
    if facts.time is not None:
        return -facts.time.codes.astype(float)
    if facts.groups is not None:
        return priority[facts.groups.codes]
    strata = dataset.task.strata(dataset.truth)[0]
    order = np.lexsort((priority, strata))
    sizes = np.bincount(strata)
    priority[order] = (np.arange(rows) - np.repeat(np.cumsum(sizes) - sizes, sizes)) / np.repeat(sizes, sizes)
    return priority


def learning_points(by_share: Sequence[FoldFits], metric: Metric) -> Iterator[LearningPoint]:
    """Yield a learning curve's points: each model's mean training and test score at each size of training set."""
    for model, fits in product(by_share[0].outcomes, by_share):
        folds = range(min(len(fits.tasks), _CURVE_SPLITS))
        rows = round(np.mean([len(fits.tasks[fold].split.train) for fold in folds]))
        train = defined_mean([fits.training_score(model, fold, metric) for fold in folds])
        yield LearningPoint(model, rows, train, defined_mean([fits.score(model, fold, metric) for fold in folds]))


def change_from_all_rows(refitting: Refitting, model: str, metrics: Sequence[Metric]) -> dict[str, float]:
    """Estimate how each metric, by name, changes when the model trains on all rows and not on a split's training part.

    It is taken to equal the change over the step before, from a training part shrunk by the same ratio to a whole one.
    A penalty weighs less on more rows, so a strongly shrunk model grows bolder, and its labels shift.
    """
    dataset = refitting.dataset
    splits = refitting.distinct_splits()[-_CHANGE_SPLITS:]
    rng = np.random.default_rng(refitting.settings.seed)
    if splits[-1].training_rows > (1 - _LEAST_STEP) * len(dataset.truth):
        return {}
    candidate = refitting.candidates[model]

    def fit_and_predict(split: Split, train: Rows) -> Arrays:
        return predicted_on(candidate, dataset, replace(split, listed_train=train))

    def shrunk(train: Rows) -> Rows:
        return train[rng.random(len(train)) < len(train) / len(dataset.truth)]

    # A model may fail on fewer rows, as where a rare class drops out. Its cross-validation then stands as it is.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        part = dataset.part(np.concatenate([split.test for split in splits]))
        usual = dataset.scored(part, [fit_and_predict(split, split.train) for split in splits])
        smaller = dataset.scored(part, [fit_and_predict(split, shrunk(split.train)) for split in splits])
        usable = (metric for metric in metrics if metric.reads in usual.output)
        return {metric.name: float(np.nan_to_num(metric.value(usual) - metric.value(smaller))) for metric in usable}
    return {}
