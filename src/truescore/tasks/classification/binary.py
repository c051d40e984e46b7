"""Two classes, of which one is positive. Scores and probabilities are one column, for that class."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, in_each_run, no_better_than_baseline, once_for_all
from truescore.data.arrays import Array, Codes, Floats, Mask, Rows, Vector
from truescore.data.labels import labels_at, meeting_threshold
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.prices import Prices
from truescore.document.details import Extras
from truescore.engine.scored import Scored
from truescore.errors import Input
from truescore.formulas.constants import CONSTANTS_TRIED, best_number
from truescore.summaries.ranks import sorted_by_positive
from truescore.tasks.classification.checks import (
    class_order,
    clipped_probabilities,
    imbalanced,
    inverted_scores,
    miscalibrated,
    never_predicted,
    overconfident,
    total_risks_off,
)
from truescore.tasks.classification.classes import Classes
from truescore.tasks.classification.clinical import clinical_records, is_clinical
from truescore.tasks.classification.details import ClassDetails
from truescore.tasks.classification.records import (
    ClassCharts,
    error_record,
    labelled_models,
    reliability_records,
    score_bars,
    thinned_curve,
)
from truescore.tasks.classification.scores import (
    DEFAULT_THRESHOLDS,
    check_not_confidence,
    check_sums,
    check_threshold,
    score_type_of,
)
from truescore.tasks.inputs import TaskOptions

if TYPE_CHECKING:
    from truescore.selection.task_fitting import TaskFitting

_CURVE_POINTS = 200


@dataclass(frozen=True)
class Binary(Classes):
    """The task of telling one positive class from the other. `positive` is its position in `classes`."""

    positive: int
    prices: Prices | None = None
    name = "binary"
    has_threshold = True
    # Two classes are one step apart in either order.
    grades = (0, 1)
    slice_metrics = ("fpr", "fnr")
    default_metrics = (
        *("roc_auc", "average_precision", "balanced_accuracy", "accuracy", "precision", "recall", "specificity"),
        *("f1", "mcc", "log_loss", "brier_score"),
    )

    def scored_output(self, scores: Floats, labels: Codes | None, stated: TaskOptions, name: Input) -> Output:
        """Build a model's output from its scores, with one score a row and labels at the threshold.

        A stated threshold replaces the model's own labels. The default threshold is recorded only if it gives those
        labels, or the model has none.
        """
        score_type = score_type_of(scores, stated.score_type, name)
        if scores.ndim == 2:
            scores, score_type = self._positive_score(scores, score_type, name)
        elif labels is not None and stated.score_type is None and score_type == "probability":
            check_not_confidence(scores, labels, name)
        threshold = DEFAULT_THRESHOLDS.get(score_type)
        if stated.threshold is not None:
            check_threshold(stated.threshold, score_type)
            threshold = float(stated.threshold)
            labels = None
            scores = meeting_threshold(scores, threshold)
        if threshold is not None:
            at_threshold = labels_at(scores, threshold, self.positive)
            if labels is None:
                labels = at_threshold
            elif not np.array_equal(labels, at_threshold):
                threshold = None
        columns: dict[str, Array] = {"scores": scores} if labels is None else {"labels": labels, "scores": scores}
        if score_type == "probability":
            columns["probabilities"] = scores
        elif score_type == "logit":
            columns["probabilities"] = expit(scores)
        return Output(columns, score_type=score_type, threshold=threshold)

    def _positive_score(self, scores: Floats, score_type: str, name: Input) -> tuple[Floats, str]:
        """Reduce two score columns to one for the positive class, and return it with its score type.

        Probabilities keep the positive class's column. Other scores become the difference of the two.
        """
        positive_scores, negative_scores = scores[:, self.positive], scores[:, 1 - self.positive]
        if score_type == "probability":
            check_sums(scores, name)
            return np.ascontiguousarray(positive_scores), score_type
        return positive_scores - negative_scores, "margin" if score_type == "rank" else score_type

    def score_for(self, scores: Floats, label: int) -> Floats:
        """Return the scores that rank class `label` first: negated, if it is the negative class."""
        return scores if label == self.positive else -scores

    def by_class(self, probabilities: Floats) -> Floats:
        """Expand the positive class's probabilities to one column for each of the two classes."""
        table = np.empty((2, len(probabilities)))
        table[self.positive] = probabilities
        table[1 - self.positive] = 1 - probabilities
        return table.T

    def as_held(self, by_class: Floats) -> Floats:
        """Keep only the positive class's column, which is how a binary output holds probabilities."""
        return by_class[..., self.positive]

    def probability_of_truth(self, truth: Codes, probabilities: Floats) -> Floats:
        """Return a new array of the probability that each row gave its true class."""
        of_truth: Floats = np.subtract(truth != self.positive, probabilities)
        return np.abs(of_truth, out=of_truth)

    def squared_distance(self, truth: Codes, probabilities: Floats) -> Floats:
        """Return each row's Brier loss: the squared gap between its probability and its 0 or 1 outcome."""
        gap: Floats = np.subtract(truth == self.positive, probabilities)
        return np.square(gap, out=gap)

    def stated_event(self, truth: Codes, probabilities: Floats) -> tuple[Floats, Mask]:
        """Return each row's probability of being positive, and whether it is, for calibration."""
        return probabilities, truth == self.positive

    def classes_ahead(self, truth: Codes, output: Output) -> Floats:
        """Return 1 for each row whose score favours the wrong class, and otherwise 0."""
        called = output["scores"] > (0.5 if output.score_type == "probability" else 0)
        return np.asarray(called != (truth == self.positive), float)

    def _best_probabilities(self, data: Predictions, utility: Callable[[ArrayLike], float]) -> float:
        """Search for the constant probability of the positive class that has the highest utility."""
        return best_number(
            utility, [data.stratum_totals[self.positive] / data.total, *np.linspace(0, 1, CONSTANTS_TRIED)]
        )

    def _plain_truth(self, truth: Codes) -> Array:
        """Return 1 for each positive row and 0 for the others."""
        return np.asarray(truth == self.positive, int)

    def _confidence(self, output: Output, rows: Rows) -> Floats:
        """Return how far these rows' scores lie past the point of indecision, towards the predicted class."""
        centre = 0.5 if output.score_type == "probability" else output.threshold or 0.0
        above = output["scores"][rows] - centre
        return np.where(output["labels"][rows] == self.positive, above, -above)

    def _score_suffixes(self, names: Iterable[object]) -> list[str]:
        """Return one empty suffix, since a binary model has a single score column."""
        return [""]

    def row_columns(self, scored: Scored, rows: Rows) -> dict[str, Vector]:
        """Return these rows' truth, labels and probabilities, or their raw scores if there are no probabilities."""
        columns = super().row_columns(scored, rows)
        if "scores" in scored.output and "probabilities" not in scored.output:
            columns["score"] = scored.output["scores"][rows]
        return columns

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        """Yield the warnings about a binary evaluation, such as inverted scores or imbalanced classes."""
        if not fitted_here:
            # Where we fitted the models, we also matched their scores to the classes.
            yield from once_for_all(assessment, inverted_scores, in_each_run(partial(class_order, self.top_columns)))
        # Neither a rare outcome nor an unused threshold misleads a clinical metric.
        are_labels_judged = not is_clinical(assessment) or any(
            metric.reads == "labels" for metric in assessment.metrics
        )
        never = [in_each_run(partial(never_predicted, "Choose another threshold"))] if are_labels_judged else []
        # Timidity leaves the total of two classes' risks right. Class weights and resampling do not.
        calibration = partial(overconfident, total_risks_off) if fitted_here else miscalibrated
        yield from once_for_all(assessment, no_better_than_baseline, *never, clipped_probabilities, calibration)
        if are_labels_judged:
            yield from imbalanced(assessment.data, "average precision, recall and precision")

    def top_columns(self, output: Output) -> Codes:
        """Return the class that each row's score favours at the default threshold."""
        return labels_at(output["scores"], DEFAULT_THRESHOLDS[output.score_type or "margin"], self.positive)

    def bare_details(self) -> ClassDetails:
        return ClassDetails(self.classes, self.classes[self.positive])

    def details(self, assessment: Assessment, extras: Extras) -> ClassDetails:
        """Build the result's details, adding each model's Type I and II errors and chart data to the shared ones."""
        errors = (error_record(model, scored) for model, scored in labelled_models(assessment).items())
        charts = (self._charts(assessment, model) for model in assessment.models if extras.has_charts)
        return msgspec.structs.replace(
            self._shared_details(assessment, extras),
            errors=tuple(errors),
            charts=tuple(charts),
            clinical=clinical_records(assessment, extras),
        )

    def _charts(self, assessment: Assessment, model: str) -> ClassCharts:
        """Compute one model's chart data: its curve, its histogram of scores and its calibration bins."""
        scored = assessment.scored(model)
        output = scored.output
        reliability = reliability_records(scored, assessment.settings.alpha)
        if "scores" not in output:
            return ClassCharts(model)
        ranked = sorted_by_positive(scored)
        start = output.threshold
        if start is None:
            start = DEFAULT_THRESHOLDS.get(output.score_type or "rank")
        curve = thinned_curve(self.classes[self.positive], ranked, _CURVE_POINTS, start)
        return ClassCharts(model, (curve,), score_bars(ranked, output.score_type == "probability"), reliability)

    def learning(self) -> "TaskFitting":
        """Return how binary classifiers are fitted and read. Only the positive class's scores are kept."""
        from truescore.tasks.classification.learning import ClassificationFitting

        # A model's coefficients point to its second class.
        return ClassificationFitting(self.classes, self.positive, sign=1 if self.positive == 1 else -1)
