"""Differences that are beyond chance, and still show no model to be the better one."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from truescore.data.accumulators import Call
from truescore.data.arrays import Array, Rows
from truescore.data.clusters import GROUPS
from truescore.data.output import BASELINE, Output
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric
from truescore.inference.paired import difference

if TYPE_CHECKING:
    from truescore.analysis.assessment import Assessment

IS_CONSTANT = "its predictions do not vary from row to row, so it shows no skill"
HAS_ONLY_A_LEVEL = (
    "it gains only because its average prediction is nearer the truth, and always predicting that average does as well"
)
MAY_BE_LOGITS = (
    "the difference does not hold if the raw scores are logits. Pass logits through a softmax, or state that the "
    "scores are margins"
)
LUCKY_RUNS = (
    "some training runs are better than others throughout, and intervals of mean ranks cannot allow for that. Compare "
    "the mean scores instead"
)
# Stored results are recognised by these very words, so an earlier wording stays listed.
_EARLIER_WORDING = "it gains only from the level of its predictions, and a constant at that level does as well"
REASONS = IS_CONSTANT, HAS_ONLY_A_LEVEL, MAY_BE_LOGITS, LUCKY_RUNS, _EARLIER_WORDING
_FIRST_ROWS = 1000


def why_no_verdict(
    assessment: "Assessment", reference: str, model: str, metric: Metric, gain: float, is_shown: bool = True
) -> str | None:
    """Return one of the REASONS, if any applies.

    `gain` is `model` minus `reference`, and `is_shown` says whether it is beyond chance. A constant is named either
    way, since more rows would not give it a verdict.
    """
    if reference != BASELINE:
        return MAY_BE_LOGITS if is_shown and _vanishes_for_logits(assessment, reference, model, metric, gain) else None
    if assessment.is_given(metric) or not assessment.is_ahead(model, metric, gain):
        return None
    scored = assessment.scored(model)
    if scored.once((_is_constant, metric.reads), lambda: _is_constant(scored, metric.reads)):
        return IS_CONSTANT
    return HAS_ONLY_A_LEVEL if is_shown and _has_only_a_level(assessment, model, metric, gain) else None


def _differs_beyond_chance(
    assessment: "Assessment", scored: Scored, reference: Scored, metric: Metric, gain: float
) -> bool:
    """Say whether the paired test shows `scored` to differ from `reference`, in the direction of `gain`."""
    tested = difference(metric, scored, reference, assessment.settings, assessment.draws)
    return tested.p_value < assessment.settings.alpha and tested.value * gain > 0


def _is_constant(scored: Scored, reads: str) -> bool:
    """Say whether the output `reads` is the same for all rows that one fit predicted."""
    if scored.runs:
        return all(_is_constant(run, reads) for run in scored.runs)
    column = scored.sample().output[reads]
    if not all(_is_uniform(column[rows]) for rows in _rows_by_fit(scored.data)):
        return False
    return not scored.data.is_chunked or not scored.summed(Call(_count_differing, np.array(column[0]), reads))


def _is_uniform(column: Array) -> bool:
    """Say whether all rows equal the first. A few rows nearly always show that they do not."""
    return all((rows == column[0]).all() for rows in (column[:_FIRST_ROWS], column))


def _rows_by_fit(data: Predictions) -> Sequence[Rows | slice]:
    """Return each fold's rows, since each fit may have a constant of its own.

    A model of real skill may say the same of one row or of one group. Where the folds are those, all rows go together.
    """
    folds = [rows for rows, _ in data.fold_parts.values()]
    if not folds or max(map(len, folds)) == 1:
        return [slice(None)]
    groups = data.factor(GROUPS)
    if groups is not None and groups.codes is not None and not any(np.ptp(groups.codes[rows]) for rows in folds):
        return [slice(None)]
    return folds


def _count_differing(prediction: Array, reads: str, scored: Scored) -> int:
    """Count the entries of the output `reads` that differ from `prediction`."""
    return int(np.count_nonzero(scored.output[reads] != prediction))


def _has_only_a_level(assessment: "Assessment", model: str, metric: Metric, gain: float) -> bool:
    """Say whether the model beats the baseline only because the mean level of its predictions is nearer.

    Under time and hold-out splits the baseline knows only the training rows, so a lucky level can beat it.

    A model has more than that if it beats the best constant for the test rows, or the mean of its own predictions.
    """
    training = assessment.training
    if training is None or training.is_mutual or metric.reads == "labels" or metric.summary.is_ranking:
        return False
    if assessment.baseline(metric).output.is_constant:
        return False
    scored = assessment.scored(model)
    if _differs_beyond_chance(assessment, scored, assessment.constant_with_hindsight(metric), metric, gain):
        return False
    return not _differs_beyond_chance(assessment, scored, _at_its_mean(scored, metric.reads), metric, gain)


def _at_its_mean(scored: Scored, reads: str) -> Scored:
    """Return a model that predicts, in each fold, the mean of this model's predictions there."""
    data = scored.data
    column = scored.output[reads]
    means = np.empty_like(column)
    for rows in _rows_by_fit(data):
        means[rows] = column[rows].mean(axis=0)
    return Scored(data, data.task.output_saying(means, reads))


def _vanishes_for_logits(assessment: "Assessment", reference: str, model: str, metric: Metric, gain: float) -> bool:
    """Say whether a difference in ranking is no longer shown once scores that may be logits go through a softmax.

    Adding a number to one row's logits leaves the model as it is, but changes how each class ranks that row.
    """
    pair = assessment.scored(model), assessment.scored(reference)
    if metric.reads != "scores" or not any(scored.output.may_be_logits for scored in pair):
        return False
    return not _differs_beyond_chance(assessment, _as_logits(pair[0]), _as_logits(pair[1]), metric, gain)


def _as_logits(scored: Scored) -> Scored:
    """Return the predictions with a softmax applied to scores that may be logits, and any others unchanged."""
    if not scored.output.may_be_logits:
        return scored
    return scored.once(_as_logits, lambda: Scored(scored.data, scored.derived(_with_softmax)))


def _with_softmax(scored: Scored) -> Output:
    """Return the output with each row's scores put through a softmax."""
    return scored.output.with_column("scores", partial(softmax, axis=1))
