"""What binary and multiclass tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, cast

import msgspec
import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from truescore.analysis.assessment import Assessment
from truescore.analysis.training import Training
from truescore.data.arrays import Array, Codes, Floats, Rows, Vector, factorize, numbers
from truescore.data.labels import Label, find_label
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.task import UsualTask
from truescore.document.details import LISTED_ROWS, Extras
from truescore.engine.scored import Scored
from truescore.errors import Input, unknown
from truescore.formulas.constants import MAJORITY, SHARES
from truescore.formulas.label import accuracy
from truescore.formulas.metric import Metric
from truescore.formulas.probability import log_loss
from truescore.summaries.calibration import CALIBRATION
from truescore.tasks.charting import asked_held, worst_held, worst_of_each
from truescore.tasks.classification import tables
from truescore.tasks.classification.checks import class_order, clipped_probabilities, total_risks_off
from truescore.tasks.classification.details import ClassDetails
from truescore.tasks.classification.records import (
    ClassRecord,
    ClassRow,
    class_rows,
    confusion_records,
    labelled_models,
)
from truescore.tasks.classification.scores import check_has_labels
from truescore.tasks.classification.tables import pairs_of
from truescore.tasks.inputs import TaskOptions, model_suffix
from truescore.tasks.pooling import pooling_of

if TYPE_CHECKING:
    from truescore.selection.task_fitting import TaskFitting

# The rarest class is tried too. Under folds any class can come out best, but only a common one is likely to.
_COMMONEST_CLASSES_TRIED = 5


@dataclass(frozen=True)
class Classes(UsualTask, ABC):
    """The base of the binary and multiclass tasks. The truth and the labels are positions in `classes`."""

    classes: tuple[Label, ...]
    outputs = ("labels", "scores", "probabilities")

    @abstractmethod
    def scored_output(self, scores: Floats, labels: Codes | None, stated: TaskOptions, name: Input) -> Output:
        """Build a model's output from its scores, whose columns are in class order, and any labels that it gave."""

    @abstractmethod
    def score_for(self, scores: Floats, label: int) -> Floats:
        """Return the scores that rank class `label` against the rest."""

    @abstractmethod
    def by_class(self, probabilities: Floats) -> Floats:
        """Return an output's probabilities with one column for each class."""

    @abstractmethod
    def bare_details(self) -> ClassDetails:
        """Return the details that need no predictions: the classes, and which is positive."""

    @abstractmethod
    def learning(self) -> "TaskFitting":
        """Return how models of this task are fitted and read."""

    @abstractmethod
    def top_columns(self, output: Output) -> Codes:
        """Return the class that each row's scores put first."""

    @abstractmethod
    def _best_probabilities(self, data: Predictions, utility: Callable[[ArrayLike], float]) -> ArrayLike:
        """Search for the constant probabilities that have the highest utility, as a baseline."""

    @abstractmethod
    def _plain_truth(self, truth: Codes) -> Array:
        """Return the truth in the form that a user's metric function gets beside scores."""

    @abstractmethod
    def _confidence(self, output: Output, rows: Rows) -> Floats:
        """Return how sure the model was of its label in each of these rows, on any scale."""

    @abstractmethod
    def _score_suffixes(self, names: Iterable[object]) -> list[str]:
        """Return the ending of each saved score column's name, given a name for each class."""

    def strata(self, truth: Array) -> tuple[Rows, int]:
        """Return each row's stratum, which is its true class, and the number of classes."""
        return truth, len(self.classes)

    def unseen_rows(self, truth: Array, output: Output, reads: str) -> Iterator[tuple[Rows, Array]]:
        """Yield pseudo-rows for a user's metric: a row of each class, once predicted wrongly and once rightly.

        Each item is some rows and their predictions. The classes are dealt into two sets, however many there are.
        """
        present, rows = np.unique(truth, return_index=True)
        if reads == "labels":
            wrong, right = (present + 1) % len(self.classes), present
        else:
            for_class = (self.score_for(output[reads], label) for label in present)
            least, most = np.transpose([(scores.argmin(), scores.argmax()) for scores in for_class])
            wrong, right = output[reads][least], output[reads][most]
        for start in range(min(len(present), 2)):
            yield rows[start::2], wrong[start::2]
            yield rows[start::2], right[start::2]

    def class_table(self, scored: Scored) -> pl.DataFrame:
        """Return a model's precision, recall, F1, specificity and support for each class."""
        return tables.class_table(scored)

    def named(self, codes: Rows) -> pl.Series:
        """Turn class codes into a series of their labels."""
        return pl.Series(self.classes, strict=False).gather(codes)

    def plain_arguments(self, truth: Array, output: Output, reads: str) -> tuple[Array, Array]:
        """Return the truth and the output column `reads`, as a user's metric function gets them."""
        if reads == "labels":
            classes = np.array(self.classes)
            return classes[truth], classes[output["labels"]]
        return self._plain_truth(truth), output[reads]

    def output_saying(self, by_row: Array, reads: str) -> Output:
        """Wrap a baseline's predictions as an output: labels if `reads` asks for them, or else probabilities."""
        if reads == "labels":
            return Output({"labels": by_row})
        return Output({"scores": by_row, "probabilities": by_row}, score_type="probability")

    def rival_constants(self, data: Predictions, reads: str) -> list[ArrayLike]:
        """Return the classes worth trying as a constant label: the few commonest, and the rarest.

        A metric that does not read labels gets none.
        """
        if reads != "labels":
            return []
        commonest = _by_frequency(data)
        return [*commonest[:_COMMONEST_CLASSES_TRIED], commonest[np.count_nonzero(data.stratum_totals) - 1]]

    def best_constant(self, data: Predictions, reads: str, utility: Callable[[ArrayLike], float]) -> ArrayLike:
        """Return the constant label, or the constant probabilities, with the highest utility."""
        if reads == "labels":
            return np.int32(max(_by_frequency(data), key=utility))
        return self._best_probabilities(data, utility)

    def shown_baseline(self, reads: str | None) -> Metric:
        """Return the metric whose baseline is shown in tables of rows: accuracy for labels, or else log loss."""
        return accuracy if reads in ("labels", None) else log_loss

    def baseline_columns(self, training: Training, data: Predictions) -> dict[str, Vector]:
        """Return the baseline's columns for saved predictions: the training rows' majority class and class shares."""
        shares = training.predictions(SHARES, data).reshape(len(data), -1).T
        majority = self.named(training.predictions(MAJORITY, data))
        return {MAJORITY.name: majority, **dict(zip(self._share_names, shares, strict=True))}

    @property
    def _share_names(self) -> list[str]:
        """The names of the saved columns that hold the baseline's class shares."""
        return [SHARES.name + suffix for suffix in self._score_suffixes(range(len(self.classes)))]

    def read_baseline(self, column: Callable[[str], Vector]) -> dict[str, Array]:
        """Read back the majority class and class shares that `baseline_columns` saved, by the constants' names."""
        coded = factorize(column(MAJORITY.name))
        class_codes = [find_label(self.classes, label) for label in coded.values]
        if None in class_codes:
            raise unknown("class", coded.values[class_codes.index(None)], self.classes, argument="baseline")
        shares = [numbers(column(name), Input("baseline", name)) for name in self._share_names]
        by_row = shares[0].copy() if len(shares) == 1 else np.column_stack(shares)
        return {MAJORITY.name: np.array(class_codes, np.int32)[coded.codes], SHARES.name: by_row}

    def chunk_truth(self, values: Array, stated: TaskOptions, name: Input) -> Array:
        return values

    def chunk_output(
        self, like: Output, predicted: Array | None, scores: Sequence[Floats], stated: TaskOptions, name: Input
    ) -> Output:
        if not scores:
            return Output({"labels": cast(Codes, predicted)})
        table = np.column_stack([scores[at] for at in like.column_order]) if like.column_order else scores[0]
        return self.scored_output(table, predicted, replace(stated, score_type=like.score_type), name)

    def plan(self, assessment: Assessment, model: str) -> Iterator[Callable[[], object]]:
        scored = assessment.scored(model)
        if "labels" in scored.output:
            yield partial(pairs_of, scored)
            yield partial(worst_held, self.worst_rows, scored, LISTED_ROWS)
            yield lambda: pairs_of(assessment.baseline(accuracy))
        if "probabilities" in scored.output:
            yield partial(tables.reliability_table, scored, assessment.settings.alpha)
            yield partial(CALIBRATION.exact, scored)
            yield lambda: list(total_risks_off(assessment, model))
        yield lambda: list(clipped_probabilities(assessment, model))
        yield lambda: list(class_order(self.top_columns, assessment, model))

    def saved_columns(self, data: Predictions) -> dict[str, Vector]:
        """Return the truth and each model's labels and scores, named as `evaluate`'s arguments."""
        columns: dict[str, Vector] = {"y_true": self.named(data.truth)}
        for model, output in data.models.items():
            suffix = model_suffix(data, model)
            columns[f"y_pred{suffix}"] = self.named(output["labels"])
            if "scores" in output:
                names = [f"y_score{suffix}{ending}" for ending in self._score_suffixes(self.classes)]
                columns |= dict(zip(names, output["scores"].reshape(len(data), -1).T, strict=True))
        return columns

    def worst_rows(self, scored: Scored, count: int) -> Rows:
        """Return the indices of the `count` most confident mistakes or, with no scores, of the first ones."""
        output = scored.output
        check_has_labels(output)
        wrong = np.flatnonzero(output["labels"] != scored.data.truth)
        if "scores" in output:
            return worst_of_each(scored.data, self._confidence(output, wrong), count, wrong)
        return worst_of_each(scored.data, -scored.data.input_positions(wrong).astype(float), count, wrong)

    def row_columns(self, scored: Scored, rows: Rows) -> dict[str, Vector]:
        """Return these rows' true class and, where the model gave them, its label and class probabilities."""
        output = scored.output
        columns: dict[str, Vector] = {"truth": self.named(scored.data.truth[rows])}
        if "labels" in output:
            columns["predicted"] = self.named(output["labels"][rows])
        if "probabilities" in output:
            by_class = self.by_class(output["probabilities"][rows])
            columns |= {f"p_{label}": by_class[:, code] for code, label in enumerate(self.classes)}
        return columns

    def _shared_details(self, assessment: Assessment, extras: Extras) -> ClassDetails:
        """Build the details of any classification: its confusion matrices, table by class and listed rows."""
        labelled = labelled_models(assessment)

        def records(model: str, scored: Scored, rows: Rows) -> Iterator[ClassRow]:
            return class_rows(scored, rows, self.row_columns(scored, rows), model, extras)

        worst = [
            records(model, *worst_held(self.worst_rows, scored, LISTED_ROWS)) for model, scored in labelled.items()
        ]
        asked = [
            records(model, *asked_held(assessment.scored(model), extras.inspected))
            for model in assessment.models
            if len(extras.inspected)
        ]
        per_class = [
            ClassRecord(model, *row) for model, scored in labelled.items() for row in tables.class_table(scored).rows()
        ]
        return msgspec.structs.replace(
            self.bare_details(),
            confusion=tuple(confusion_records(assessment)),
            per_class=tuple(per_class),
            mistakes=tuple(chain(*worst)),
            inspected=tuple(chain(*asked)),
            pooled=pooling_of(assessment.data),
        )


def _by_frequency(data: Predictions) -> Codes:
    """Return the class codes from the commonest to the rarest, by total weight."""
    return np.argsort(-data.stratum_totals, kind="stable").astype(np.int32)
