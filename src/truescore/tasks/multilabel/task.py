"""The multilabel task. The truth and the labels are matrices of booleans, and the scores one of floats."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, in_each_run, no_better_than_baseline, once_for_all, who
from truescore.analysis.training import Training
from truescore.data.arrays import Array, Mask, Rows, Vector, factorize
from truescore.data.labels import Label
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.task import UsualTask
from truescore.document.details import Extras
from truescore.engine.scored import Scored
from truescore.errors import listing
from truescore.formulas.metric import Metric
from truescore.tasks.inputs import model_suffix
from truescore.tasks.multilabel.by_label import label_table
from truescore.tasks.multilabel.details import LabelDetails, label_details, label_sets, most_wrong
from truescore.tasks.multilabel.metrics import label_metric
from truescore.tasks.multilabel.summaries import LABEL_COUNTS, label_totals

if TYPE_CHECKING:
    from truescore.selection.task_fitting import TaskFitting

# The baseline tries giving up to this many of the commonest labels, besides the numbers that have a closed form.
_MOST_LABELS_TRIED = 6


@dataclass(frozen=True)
class Multilabel(UsualTask):
    """The task in which each row has any number of the labels in `classes`."""

    classes: tuple[Label, ...]
    name = "multilabel"
    outputs = ("labels", "scores")
    has_threshold = False
    default_metrics = (
        *("f1_macro", "f1_micro", "f1_samples", "precision_macro", "recall_macro", "subset_accuracy", "hamming_loss"),
        *("average_precision_macro", "roc_auc_macro"),
    )

    @property
    def truth_columns(self) -> tuple[Label, ...]:
        return self.classes

    def own_metric(self, name: str) -> Metric:
        return label_metric(name)

    def output_saying(self, by_row: Array, reads: str) -> Output:
        return Output({reads: by_row})

    def best_constant(self, data: Predictions, reads: str, utility: Callable[[ArrayLike], float]) -> ArrayLike:
        """Return the label set with the highest utility among a few likely ones, or for scores each label's share."""
        totals = label_totals(data)
        if reads != "labels":
            return totals / data.total
        order = np.argsort(-totals, kind="stable")
        micro_f1 = np.cumsum(totals[order]) / (totals.sum() + data.total * np.arange(1, len(order) + 1))
        counts = {*range(_MOST_LABELS_TRIED + 1), micro_f1.argmax() + 1, np.sum(totals > data.total / 2), len(order)}
        return max([*(np.argsort(order) < count for count in sorted(counts)), _commonest_set(data)], key=utility)

    def unseen_rows(self, truth: Array, output: Output, reads: str) -> Iterator[tuple[Rows, Array]]:
        """Yield two pseudo-rows: the row with most labels, predicted all wrong and then all right."""
        row = truth.sum(axis=1).argmax(keepdims=True)
        column = output[reads]
        low, high = (False, True) if reads == "labels" else (column.min(), column.max())
        yield row, np.where(truth[row], low, high)
        yield row, np.where(truth[row], high, low)

    def plain_arguments(self, truth: Array, output: Output, reads: str) -> tuple[Array, Array]:
        return truth.astype(int), output[reads].astype(int if reads == "labels" else float)

    def shown_baseline(self, reads: str | None) -> Metric:
        return label_metric("average_precision_macro" if reads == "scores" else "f1_macro")

    def class_table(self, scored: Scored) -> pl.DataFrame:
        return label_table(scored)

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        return once_for_all(assessment, no_better_than_baseline, in_each_run(self._never_predicted))

    def _never_predicted(self, assessment: Assessment, model: str) -> Iterator[Finding]:
        """Yield a finding if the model never gives a label that some row has."""
        if "labels" not in assessment.data.models[model]:
            return
        counts = LABEL_COUNTS.exact(assessment.scored(model))
        if len(missed := np.flatnonzero((counts.fn > 0) & (counts.tp + counts.fp == 0))):
            yield Finding(
                "never-predicted",
                f"{who(assessment, model)} never predicts {len(missed):,} of the {len(self.classes):,} labels: "
                f"{listing((self.classes[label] for label in missed), 3)}. A label that is never predicted has no "
                "precision, which counts as 0 in averages. Choose a threshold for each label.",
            )

    def bare_details(self) -> LabelDetails:
        return LabelDetails(self.classes)

    def details(self, assessment: Assessment, extras: Extras) -> LabelDetails:
        return label_details(assessment, extras)

    def worst_rows(self, scored: Scored, count: int) -> Rows:
        return most_wrong(scored, count)

    def row_columns(self, scored: Scored, rows: Rows) -> dict[str, Vector]:
        return {name: pl.Series(sets, dtype=pl.List(pl.String)) for name, sets in label_sets(scored, rows).items()}

    def saved_columns(self, data: Predictions) -> dict[str, Vector]:
        matrices = {"y_true": data.truth.astype(np.int8)}
        for model, output in data.models.items():
            matrices[f"y_pred{model_suffix(data, model)}"] = output["labels"].astype(np.int8)
            matrices |= {f"y_score{model_suffix(data, model)}": output["scores"]} if "scores" in output else {}
        return {
            f"{name}_{label}": matrix[:, column]
            for name, matrix in matrices.items()
            for column, label in enumerate(self.classes)
        }

    def baseline_columns(self, training: Training, data: Predictions) -> dict[str, Vector]:
        """Return no columns, since this task's constants are not fitted."""
        return {}

    def read_baseline(self, column: Callable[[str], Vector]) -> dict[str, Array]:
        return {}

    def learning(self) -> "TaskFitting":
        from truescore.tasks.multilabel.learning import MultilabelFitting

        return MultilabelFitting(self.classes)


def _commonest_set(data: Predictions) -> Mask:
    """Return the set of labels that the greatest weight of rows has exactly."""
    packed = np.packbits(data.truth, axis=1)
    codes = np.zeros(len(packed), np.int32)
    # Four bytes at a time join the codes so far in one whole number, which sorts far faster than a row of bytes.
    for part in np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 4)))).view(">u4").T:
        codes = factorize((codes.astype(np.int64) << 32) + part).codes
    return np.asarray(data.truth[np.argmax(codes == np.bincount(codes, data.weights).argmax())])
