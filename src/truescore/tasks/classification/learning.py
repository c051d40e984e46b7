"""Fitting classifiers, and reading what they predict."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn import ensemble, linear_model, neighbors, svm, tree

from truescore.analysis.findings import Finding
from truescore.data.arrays import Array, Floats
from truescore.data.labels import Label
from truescore.data.output import Output
from truescore.data.rows import RowFacts
from truescore.errors import listing, plural, quote
from truescore.fitting.boosters import booster
from truescore.fitting.models import BOOSTERS, DECADES, SHARED_GRIDS, ParameterLists
from truescore.fitting.readers import FOREIGN, Arrays, Reader, coefficient_rows, joined
from truescore.fitting.splits import Split, Stratification
from truescore.selection.screening.target import Target
from truescore.tasks.classification.fitting import ByClass, ClassReader
from truescore.tasks.classification.screening import ClassTarget


@dataclass(frozen=True)
class ClassificationFitting:
    """How classifiers are split, fitted, read and screened. It follows `TaskFitting`."""

    classes: tuple[Label, ...]
    # Only the scores of this class are kept, or those of all classes if it is None.
    score_column: int | None
    # This factor, 1 or -1, turns a model's one row of coefficients towards that class.
    sign: int
    stratification: ClassVar[Stratification] = ByClass()
    smooth_metric = "log_loss"
    learners: ClassVar[Mapping[str, Callable[[], Any]]] = {
        "linear": partial(linear_model.LogisticRegression, max_iter=2000),
        "boosting": ensemble.HistGradientBoostingClassifier,
        "forest": ensemble.RandomForestClassifier,
        "tree": tree.DecisionTreeClassifier,
        "svm": svm.SVC,
        "knn": neighbors.KNeighborsClassifier,
        **{library: partial(booster, library, "Classifier") for library in BOOSTERS},
    }
    grids: ClassVar[Mapping[str, ParameterLists]] = SHARED_GRIDS | {"linear": {"C": DECADES}}

    def adapted(self, learner: Any) -> Any:
        """Return the learner unchanged, since every classifier can fit one column of classes."""
        return learner

    def target_for_models(self, truth: Array) -> Array:
        """Turn class codes back into the labels that models are fitted on."""
        return np.asarray(np.array(self.classes)[truth])

    def reader(self, reads: str | None = None) -> Reader:
        """Return a reader of labels, of scores or, if `reads` is None, of both."""
        return ClassReader(self.classes, self.score_column, labels=reads in ("labels", None), scores=reads != "labels")

    def output_of(self, parts: Sequence[Arrays]) -> Output:
        """Join the predictions of several test parts into one output, with the best score type that all allow."""
        arrays = joined(parts)
        columns = {"labels": arrays["labels"]} if "labels" in arrays else {}
        if "probabilities" in arrays:
            columns |= dict.fromkeys(("scores", "probabilities"), arrays["probabilities"])
            return Output(columns, score_type="probability")
        if "margins" in arrays:
            return Output(columns | {"scores": arrays["margins"]}, score_type="margin")
        if not all(part.keys() & {"probabilities", "margins"} for part in parts):
            return Output(columns)
        # Folds were won by different kinds of model. Squashing the margins keeps each fold's ranking.
        scores = [expit(part["margins"]) if "margins" in part else part["probabilities"] for part in parts]
        return Output(columns | {"scores": np.concatenate(scores)}, score_type="rank")

    def expected_output(self, model: Any) -> Output:
        """Return a dummy row with the output columns that an unfitted classifier's methods promise."""
        names = ["labels"]
        # Some ensembles show no methods at all until they are fitted.
        if hasattr(model, "predict_proba") or not hasattr(model, "predict"):
            names += ["scores", "probabilities"]
        elif hasattr(model, "decision_function"):
            names.append("scores")
        return Output(dict.fromkeys(names, np.zeros(1)))

    def perfect_output(self, truth: Array) -> Output:
        """Return the output of a model that gives every true class a probability of 1."""
        if self.score_column is None:
            certain = (truth[:, None] == np.arange(len(self.classes))).astype(float)
        else:
            certain = (truth == self.score_column).astype(float)
        return Output({"labels": truth, "scores": certain, "probabilities": certain}, score_type="probability")

    def coefficients(self, model: Any) -> Floats:
        """Return one coefficient for each feature: towards the positive class, or the largest size over classes."""
        table = coefficient_rows(model)
        return np.asarray(np.abs(table).max(axis=0) if len(table) > 1 else table[0] * self.sign)

    def screening_target(self, truth: Array) -> ClassTarget:
        """Return the classes in the form that the checks of a feature table read."""
        return ClassTarget(truth)

    def leak_targets(self, truth: Array) -> list[Target]:
        """Return the one target that a column could give away: the class."""
        return [self.screening_target(truth)]

    def split_findings(self, truth: Array, splits: Sequence[Split], facts: RowFacts) -> Iterator[Finding]:
        """Yield a finding if some class is missing from a training part or, failing that, from a test part."""
        size = len(self.classes)
        totals = np.bincount(truth, minlength=size)
        untrained = np.zeros(size, int)
        untested = np.zeros(size, int)
        for split in splits:
            tested = np.bincount(truth[split.test], minlength=size)
            trained = totals - tested if split.listed_train is None else np.bincount(truth[split.train], minlength=size)
            untrained += trained == 0
            # A test part with fewer rows than classes, as in leave-one-out, lacks some by design.
            if len(split.test) >= size:
                untested += tested == 0
        if untrained.any():
            absences, part, harm = untrained, "training", "A model cannot predict a class that it never saw"
        elif untested.any():
            absences = untested
            part = "test"
            harm = "Metrics that need the class are undefined there, and are averaged over the other folds"
        else:
            return
        remedy = "The rows may be sorted by class: use shuffled, stratified folds"
        # Shuffling would mix the groups, or train on the future.
        if facts.time is not None:
            remedy = "Keep the order in time, and use fewer folds, so that each part spans a longer period"
        elif facts.groups is not None:
            remedy = "Keep the groups whole, and use fewer folds or merge the smallest groups"
        if totals[absences > 0].min() < 2 * len(splits):
            remedy = "Use fewer folds, merge rare classes, or add rows"
        yield Finding(
            "rare-class",
            f"Class {listing((self.classes[code] for code in np.flatnonzero(absences)), 5)} is missing from the "
            f"{part} part of {absences.max():,} of {plural(len(splits), 'split')}. {harm}. {remedy}.",
        )

    def split_notes(self, splits: Sequence[Split]) -> Iterator[str]:
        """Yield a caution if the splits are leave-one-out, which biases the training classes."""
        if all(len(split.test) == 1 for split in splits):
            yield (
                "Leave-one-out leaves each test row's class slightly rarer in training. That can lower a score, or "
                "leak the label through balanced class weights. Stratified folds avoid both problems."
            )

    def prediction_notes(self, model: str, parts: Sequence[Arrays]) -> Iterator[str]:
        """Yield a note if a model predicted labels that are not among the classes."""
        if count := sum(int(part[FOREIGN].sum()) for part in parts if FOREIGN in part):
            yield (
                f"Model {quote(model)} gave a label that is not a class in {plural(count, 'prediction')}. Each such "
                "prediction counts as a mistake, and is tallied under the class that follows the true class."
            )
