"""Fitting multilabel classifiers, and reading what they predict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import get_tags

from truescore.analysis.findings import Finding
from truescore.data.arrays import Array, Floats, factorize
from truescore.data.output import Output
from truescore.data.rows import RowFacts
from truescore.errors import listing
from truescore.fitting.readers import Arrays, Fitted, Reader, finite
from truescore.fitting.splits import Split, Stratification
from truescore.selection.screening.target import Target
from truescore.tasks.classification.learning import ClassificationFitting
from truescore.tasks.classification.screening import ClassTarget
from truescore.tasks.multilabel.folds import ByLabel, rarest_labels

# Each costs a search of the table.
_MOST_LABELS_SCREENED = 20


@dataclass(frozen=True)
class LabelReader:
    """Reads a fitted model's labels and scores as matrices with `width` columns."""

    width: int
    labels: bool = True
    scores: bool = True
    contained: ClassVar[bool] = True

    def read(self, fitted: Fitted) -> Arrays:
        model = fitted.final
        rows = np.shape(fitted.truth)[0]
        arrays = {}
        if self.labels:
            predicted = self._matrix(model.predict(fitted.transformed()), rows)
            if not np.isin(predicted, (0, 1)).all():
                raise ValueError("The model's predictions are not 0 or 1.")
            arrays["labels"] = predicted == 1
        if self.scores and hasattr(model, "predict_proba"):
            arrays["probabilities"] = self._matrix(_presence(model, model.predict_proba(fitted.transformed())), rows)
        elif self.scores and hasattr(model, "decision_function"):
            arrays["margins"] = self._matrix(model.decision_function(fitted.transformed()), rows)
        return arrays

    def _matrix(self, values: Any, rows: int) -> Floats:
        """Return a model's dense or sparse output as a checked matrix with a column for each label."""
        return finite(values.toarray() if hasattr(values, "toarray") else values, rows).reshape(rows, self.width)


def _presence(model: Any, probabilities: Any) -> Any:
    """Return the output of predict_proba as a matrix of the probabilities that each label is present.

    Some models give a table for each label, with one column if training showed only one value.
    """
    if not isinstance(probabilities, list):
        return probabilities
    return np.column_stack(
        [table @ (np.asarray(classes) == 1) for table, classes in zip(probabilities, model.classes_, strict=True)]
    )


@dataclass(frozen=True)
class MultilabelFitting(ClassificationFitting):
    """How multilabel classifiers are fitted, read, split into folds and screened."""

    score_column: int | None = None
    sign: int = 1
    stratification: ClassVar[Stratification] = ByLabel()
    smooth_metric = "average_precision_macro"

    def adapted(self, learner: Any) -> Any:
        """Return the learner, wrapped to fit one model for each label unless it can fit them all at once."""
        return learner if get_tags(learner).target_tags.multi_output else OneVsRestClassifier(learner)

    def target_for_models(self, truth: Array) -> Array:
        return np.ascontiguousarray(truth, int)

    def reader(self, reads: str | None = None) -> Reader:
        return LabelReader(len(self.classes), labels=reads in ("labels", None), scores=reads != "labels")

    def output_of(self, parts: Sequence[Arrays]) -> Output:
        output = super().output_of(parts)
        return replace(
            output, columns={name: matrix for name, matrix in output.columns.items() if name != "probabilities"}
        )

    def perfect_output(self, truth: Array) -> Output:
        return Output({"labels": truth, "scores": truth.astype(float)})

    def screening_target(self, truth: Array) -> ClassTarget:
        """Return each row's rarest label, as the one class to screen the features against."""
        return ClassTarget(factorize(rarest_labels(truth)).codes)

    def leak_targets(self, truth: Array) -> list[Target]:
        """Return the commonest labels, each as a binary target to search for leaks."""
        commonest = np.argsort(-truth.sum(axis=0), kind="stable")[:_MOST_LABELS_SCREENED]
        return [ClassTarget(truth[:, label].astype(np.int32)) for label in commonest]

    def split_findings(self, truth: Array, splits: Sequence[Split], facts: RowFacts) -> Iterator[Finding]:
        """Yield a finding if some label is missing from the training or the test part of a split."""
        occurs = truth.any(axis=0)
        untrained = np.any([~truth[split.train].any(axis=0) for split in splits], axis=0) & occurs
        untested = np.any([~truth[split.test].any(axis=0) for split in splits], axis=0) & occurs
        if not untrained.any() and not untested.any():
            return
        absent, part = untested, "test"
        harm = "Macro averages leave the label out of those splits, which can inflate them"
        if untrained.any():
            absent, part = untrained, "training"
            harm = "A model cannot predict a label that it never saw"
        names = listing((self.classes[label] for label in np.flatnonzero(absent)), 5)
        yield Finding(
            "rare-class",
            f"Label {names} is missing from the {part} part of some splits. {harm}. Use fewer folds, merge rare "
            "labels, or add rows.",
        )
