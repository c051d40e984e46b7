"""One model for each fold, to be averaged, and the scores that their average would give to new rows.

The fold models' own out-of-fold scores will not do: an average varies less than its members, so a calibration or a
threshold that suits one member is too timid for the average. So the whole recipe is cross-validated. Each fold is
scored by the average of as many models as will be shipped, none of which was fitted on that fold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import softmax

from truescore.data.arrays import Floats, Rows, at_rows
from truescore.fitting.class_scores import class_scores
from truescore.fitting.problem import Candidate
from truescore.fitting.splits import Split
from truescore.selection.dataset import Dataset
from truescore.selection.refitting import Refitting, fitted_on

# More folds than this are merged, since each adds a model to the file and to every prediction.
_MOST_MODELS = 5
# This is added to probabilities to measure their spread, since a tree states 0.
_FLOOR = 1e-3
# Scores are left as they are where they would move by less than this share of their spread.
_SLIGHT = 0.04


@dataclass(frozen=True)
class FoldModels:
    """The fitted fold models, and by fold the test rows and their scores, with a column for each class."""

    models: list[Any]
    tests: list[Rows]
    # These are the scores of the one model that was fitted on the fold's training rows.
    single_scores: list[Floats]
    # These stand for the scores of the average of `models`, on rows that none of them saw.
    scores: list[Floats]


def folds_to_average(refitting: Refitting) -> list[Split]:
    """Return one pass of the study's splits, merged into at most five. They keep any groups and any order in time."""
    splits = refitting.distinct_splits()
    if len(splits) <= _MOST_MODELS:
        return splits
    if _train_on_all_others(splits):
        # A table may be sorted by its target, so neighbouring folds go to different parts.
        tests = (np.concatenate([split.test for split in splits[start::_MOST_MODELS]]) for start in range(_MOST_MODELS))
        return [Split(splits[0].rows, np.sort(test)) for test in tests]
    runs = ([splits[index] for index in run] for run in np.array_split(np.arange(len(splits)), _MOST_MODELS))
    return [
        Split(
            splits[0].rows,
            np.concatenate([split.test for split in run]),
            reduce(np.intersect1d, (split.train for split in run)),
        )
        for run in runs
    ]


def _train_on_all_others(splits: Sequence[Split]) -> bool:
    """Say whether each split trains on all the rows that it does not test, unlike splits forward in time."""
    return all(split.trains_on_all_others for split in splits)


def fit_fold_models(dataset: Dataset, candidate: Candidate, splits: Sequence[Split]) -> FoldModels:
    """Fit a model without each split's test rows, and estimate the scores that their average gives to new rows."""
    problem = dataset.problem
    classes = np.array(dataset.part(splits[0].test).classification.classes)
    tests = [split.test for split in splits]

    def fitted_without(*folds: int) -> Any:
        left_out = Split(splits[0].rows, np.concatenate([tests[fold] for fold in folds]))
        return fitted_on(candidate, problem, left_out.train)

    def scores_on(model: Any, fold: int) -> Floats:
        return class_scores(model, classes, problem.features(tests[fold], tests[fold], False))

    folds = range(len(splits))
    models = [fitted_without(fold) for fold in folds]
    of_members = [scores_on(model, fold) for fold, model in enumerate(models)]
    if not any(np.array_equal(model.classes_, classes) for model in models):
        raise ValueError("No fold model has all the classes in their order.")
    scale = _Scale(are_probabilities=hasattr(models[0], "predict_proba"))
    if not _train_on_all_others(splits):
        # The fold models saw later rows, so only a model of the past can say what to expect of the future.
        single = [scores_on(fitted_on(candidate, problem, split.train), fold) for fold, split in enumerate(splits)]
        rescaled = [
            scale.stretched(scores, scale.spread([scores]), scale.spread([member]))
            for scores, member in zip(single, of_members, strict=True)
        ]
        return FoldModels(models, tests, single, rescaled)
    # Beside its own fold model, each fold is scored by the models that leave out that fold and one more.
    totals = [scores.copy() for scores in of_members]
    spreads = [scale.spread([scores]) for scores in of_members]
    for pair in combinations(folds, 2) if len(splits) > 2 else ():
        model = fitted_without(*pair)
        for fold in pair:
            scores = scores_on(model, fold)
            totals[fold] += scores
            spreads.append(scale.spread([scores]))
    members = len(spreads) // len(splits)
    wanted = scale.spread(of_members)
    rescaled = [
        scale.stretched(total / members, float(np.mean(spreads)), wanted, _prior_offset(dataset, split))
        for total, split in zip(totals, splits, strict=True)
    ]
    return FoldModels(models, tests, of_members, rescaled)


@dataclass(frozen=True)
class _Scale:
    """The additive scale of a model's scores: the logarithm of probabilities, or margins as they are."""

    are_probabilities: bool

    def logits(self, scores: Floats) -> Floats:
        """Return the scores on this scale, centred in each row."""
        logits = np.log(scores + _FLOOR) if self.are_probabilities else scores
        return np.asarray(logits - logits.mean(axis=1, keepdims=True))

    def spread(self, by_fold: Sequence[Floats]) -> float:
        """Return the mean standard deviation of the logits within a fold."""
        return float(np.mean([self.logits(scores).std(axis=0).mean() for scores in by_fold]))

    def stretched(self, scores: Floats, spread: float, wanted: float, prior_offset: Floats | float = 0.0) -> Floats:
        """Stretch scores around their mean from `spread` to `wanted`, and add any offset to probabilities' logits.

        A penalty weighs more on fewer rows, so a strongly shrunk model's scores narrow as its training part shrinks.
        """
        logits = self.logits(scores)
        change = (wanted / spread - 1 if spread else 0.0) * (logits - logits.mean(axis=0))
        if self.are_probabilities:
            change += prior_offset
        # A slight change would only split the scores that tie, as a tree's do, around a threshold.
        if abs(wanted - spread) + np.abs(prior_offset).max() <= _SLIGHT * spread:
            return scores
        if not self.are_probabilities:
            return np.asarray(scores + change)
        # A probability of 0 stays 0, as it would in the shipped model.
        with np.errstate(divide="ignore"):
            return np.asarray(softmax(np.log(scores) + change, axis=1))


def _prior_offset(dataset: Dataset, split: Split) -> Floats:
    """Return the logits that undo the difference between the classes' shares in a training part and in all rows.

    A fold with many rows of a class leaves few to train on, so its scores of that class are low for no other reason.
    """
    weights = dataset.facts.importance
    size = int(dataset.truth.max()) + 1
    everywhere = np.bincount(dataset.truth, weights, size) + 0.5
    in_training = np.bincount(dataset.truth[split.train], at_rows(weights, split.train), size) + 0.5
    return np.asarray(np.log(everywhere / everywhere.sum()) - np.log(in_training / in_training.sum()))
