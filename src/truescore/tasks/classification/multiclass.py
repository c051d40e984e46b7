"""Classes of which none is positive. Scores and probabilities have a column for each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, in_each_run, no_better_than_baseline, once_for_all
from truescore.data.arrays import Array, Codes, Floats, Mask, Rows
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.document.details import LISTED_ROWS, Extras
from truescore.errors import Input, InputError, arg, listing
from truescore.summaries.ranks import OneVersus
from truescore.tasks.classification.checks import (
    class_order,
    clipped_probabilities,
    imbalanced,
    miscalibrated,
    never_predicted,
    overconfident,
)
from truescore.tasks.classification.classes import Classes
from truescore.tasks.classification.details import ClassDetails
from truescore.tasks.classification.records import (
    ClassCharts,
    ConfusedPair,
    labelled_models,
    reliability_records,
    thinned_curve,
)
from truescore.tasks.classification.scores import check_sums, score_type_of
from truescore.tasks.classification.tables import confused_pairs
from truescore.tasks.inputs import TaskOptions

if TYPE_CHECKING:
    from truescore.selection.task_fitting import TaskFitting

# Beyond this many classes, their probabilities are too many to search for the best constant.
_MOST_SEARCHED_CLASSES = 10
_MOST_SEARCH_STEPS = 300
_CURVES = 8
_CURVE_POINTS = 66


@dataclass(frozen=True)
class Multiclass(Classes):
    """The task of predicting one of several classes, none of which is singled out as positive."""

    # Each class's place in their order, if they have one.
    grades: tuple[int, ...] = field(default=(), compare=False)
    name: ClassVar[str] = "multiclass"
    positive = None
    has_threshold = False
    slice_metrics = ()
    default_metrics: ClassVar[tuple[str, ...]] = (
        *("f1_macro", "accuracy", "balanced_accuracy", "f1_weighted", "mcc"),
        *("roc_auc_ovr", "log_loss", "brier_score"),
    )
    _judge_by: ClassVar[str] = "macro F1 and the per-class table"

    def objection(self, metric: str, without_positive: str | None) -> str | None:
        """Explain that a metric needs a positive class, or return None if it does not.

        `without_positive` names the metric to suggest in its place, and is None for metrics that need none.
        """
        if without_positive is None:
            return None
        classes = listing(self.classes, 5)
        return f"{metric} is about the positive class, and {classes} have none. {self._suggestion(without_positive)}"

    def _suggestion(self, metric: str) -> str:
        """Return the sentence that tells the user to use `metric` in place of a refused one."""
        return f"Use {metric}."

    def scored_output(self, scores: Floats, labels: Codes | None, stated: TaskOptions, name: Input) -> Output:
        """Build a model's output from a score column for each class, turning logits into probabilities.

        Without `labels`, the highest score gives each row's label. A threshold is refused.
        """
        score_type = score_type_of(scores, stated.score_type, name)
        if score_type == "probability":
            check_sums(scores, name)
        if stated.threshold is not None:
            raise InputError(
                f"{arg('threshold')} applies to two classes. With more, the highest score gives the label.",
                argument="threshold",
            )
        if score_type == "logit":
            scores = softmax(scores, axis=1)
        columns: dict[str, Array] = {
            "labels": _highest_scoring_class(scores) if labels is None else labels,
            "scores": scores,
        }
        if score_type in ("probability", "logit"):
            columns["probabilities"] = scores
        may_be_logits = stated.score_type is None and "probabilities" not in columns
        return Output(columns, score_type=score_type, may_be_logits=may_be_logits)

    def score_for(self, scores: Floats, label: int) -> Floats:
        """Return the score column of class `label`."""
        return scores[:, label]

    def by_class(self, probabilities: Floats) -> Floats:
        """Return the probabilities unchanged, since they already have a column for each class."""
        return probabilities

    def as_held(self, by_class: Floats) -> Floats:
        """Return the probabilities unchanged, since outputs hold a column for each class."""
        return by_class

    def probability_of_truth(self, truth: Codes, probabilities: Floats) -> Floats:
        """Return a new array of the probability that each row gave its true class."""
        return np.asarray(probabilities[np.arange(len(truth)), truth])

    def squared_distance(self, truth: Codes, probabilities: Floats) -> Floats:
        """Return each row's Brier loss: the squared distance of its probabilities from its one-hot truth."""
        squares = np.einsum("ij,ij->i", probabilities, probabilities)
        distance = np.maximum(squares - 2 * self.probability_of_truth(truth, probabilities) + 1, 0)
        # As in a binary task, two classes count once.
        return np.asarray(distance / 2 if len(self.classes) == 2 else distance)

    def stated_event(self, truth: Codes, probabilities: Floats) -> tuple[Floats, Mask]:
        """Return each row's highest probability, and whether that class is the true one, for calibration."""
        top = _highest_scoring_class(probabilities)
        return self.probability_of_truth(top, probabilities), top == truth

    def classes_ahead(self, truth: Codes, output: Output) -> Floats:
        """Count the classes that outscore each row's true one. A tie goes to the later class, as in scikit-learn."""
        scores = output["scores"]
        true_score = scores[np.arange(len(truth)), truth][:, None]
        is_ahead = scores > true_score
        is_tied = scores == true_score
        if np.count_nonzero(is_tied) > len(truth):
            is_ahead |= is_tied & (np.arange(scores.shape[1]) > truth[:, None])
        # `sum` is slow along short rows.
        return np.asarray(np.einsum("rc->r", is_ahead, dtype=np.int32), float)

    def _best_probabilities(self, data: Predictions, utility: Callable[[ArrayLike], float]) -> Floats:
        """Search for the constant vector of class probabilities that has the highest utility."""
        from scipy.optimize import minimize

        shares = data.stratum_totals / data.total
        size = len(self.classes)
        certain = [(np.arange(size) == label).astype(float) for label in np.argsort(-shares)[:_MOST_SEARCHED_CLASSES]]
        candidates = [shares, np.full(size, 1 / size), *certain]
        if size <= _MOST_SEARCHED_CLASSES:
            start = np.log(shares + 1e-9)
            steps = {"maxfev": _MOST_SEARCH_STEPS}
            optimum = minimize(lambda logits: -utility(softmax(logits)), start, method="Powell", options=steps)
            candidates.append(softmax(optimum.x))
        return max(candidates, key=utility)

    def _plain_truth(self, truth: Codes) -> Array:
        """Return the class codes unchanged, since they number the score columns."""
        return truth

    def _confidence(self, output: Output, rows: Rows) -> Floats:
        """Return the score that each of these rows gave its predicted class."""
        return np.asarray(output["scores"][rows, output["labels"][rows]])

    def _score_suffixes(self, names: Iterable[object]) -> list[str]:
        return [f"_{name}" for name in names]

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        """Yield the warnings about a multiclass evaluation, such as score columns in the wrong order."""
        if not fitted_here:
            # Where we fitted the models, we also matched their scores to the classes.
            yield from once_for_all(assessment, in_each_run(partial(class_order, self.top_columns)))
        never = in_each_run(partial(never_predicted, "Give such classes more rows or more weight in training"))
        calibration = partial(overconfident, None) if fitted_here else miscalibrated
        yield from once_for_all(assessment, no_better_than_baseline, never, clipped_probabilities, calibration)
        yield from imbalanced(assessment.data, self._judge_by)

    def top_columns(self, output: Output) -> Codes:
        """Return the class with the highest score in each row."""
        return _highest_scoring_class(output["scores"])

    def bare_details(self) -> ClassDetails:
        return ClassDetails(self.classes)

    def details(self, assessment: Assessment, extras: Extras) -> ClassDetails:
        """Build the result's details, adding each model's commonest confusions and chart data to the shared ones."""
        charts = (self._charts(assessment, model) for model in assessment.models if extras.has_charts)
        pairs = self._confused_pairs(assessment)
        return msgspec.structs.replace(
            self._shared_details(assessment, extras), confused_pairs=pairs, charts=tuple(charts)
        )

    def _confused_pairs(self, assessment: Assessment) -> tuple[ConfusedPair, ...]:
        """Return the commonest pairs of a true and a wrongly predicted class, for each model with labels."""
        labelled = labelled_models(assessment).items()
        return tuple(
            ConfusedPair(model, *row)
            for model, scored in labelled
            for row in confused_pairs(scored, LISTED_ROWS).rows()
        )

    def _charts(self, assessment: Assessment, model: str) -> ClassCharts:
        """Compute one model's chart data: one-against-rest curves of the largest classes, and calibration bins."""
        scored = assessment.scored(model)
        totals = assessment.data.stratum_totals
        if "scores" not in scored.output:
            return ClassCharts(model)
        largest_classes = [label for label in np.sort(np.argsort(-totals, kind="stable")[:_CURVES]) if totals[label]]
        curves = scored.data.each(
            lambda label: thinned_curve(self.classes[label], OneVersus(label).sorted(scored), _CURVE_POINTS, None),
            largest_classes,
        )
        return ClassCharts(model, tuple(curves), calibration=reliability_records(scored, assessment.settings.alpha))

    def learning(self) -> "TaskFitting":
        """Return how multiclass classifiers are fitted and read. The scores of all classes are kept."""
        from truescore.tasks.classification.learning import ClassificationFitting

        return ClassificationFitting(self.classes, score_column=None, sign=1)


@dataclass(frozen=True)
class TwoLabels(Multiclass):
    """The task of predicting labels of two classes, where nothing says which is positive."""

    name = "binary"
    default_metrics = (
        "balanced_accuracy",
        "accuracy",
        "precision_macro",
        "recall_macro",
        "f1_macro",
        "f1_weighted",
        "mcc",
    )
    _judge_by = "average precision, recall and precision"

    def _suggestion(self, metric: str) -> str:
        """Return the sentence that tells the user to name the positive class, or else to use `metric`."""
        return f"Set {arg('pos_label')}, or use {metric}."

    def _confused_pairs(self, assessment: Assessment) -> tuple[ConfusedPair, ...]:
        """Return no pairs, since the confusion matrix of two classes already shows them all."""
        return ()


def _highest_scoring_class(scores: Floats) -> Codes:
    return np.asarray(scores.argmax(axis=1), np.int32)
