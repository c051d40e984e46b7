"""Findings about labels, scores and probabilities."""

from collections.abc import Callable, Iterator

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Check, Finding, in_each_run, who
from truescore.data.accumulators import Call
from truescore.data.arrays import Codes, Floats, Rows
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.engine.table import cross_table
from truescore.errors import arg, at_row, listing, plural, quote
from truescore.formulas.probability import calibration_error, log_loss
from truescore.formulas.ranking import roc_auc
from truescore.summaries.counts import CONFUSION
from truescore.summaries.probability_losses import EPSILON, LOG_LOSS
from truescore.tasks.classification.risks import misstated_risk

# Classes are imbalanced if the commonest has this many times the rows of the rarest.
_IMBALANCE = 6
# Scores are inverted this many standard errors below a ROC AUC of 0.5, or fewer where it is very low.
_INVERTED = 3
_INVERTED_IF_LOW = 1.7
_LOW_AUC = 0.2
# Another order of the score columns must fit better by this many standard errors, since many orders are possible.
_BETTER_ORDER = 2.4
_CALIBRATION_TOLERANCE = 0.02
_GREATEST_LOSS = -np.log(EPSILON)
_RECALIBRATE = (
    "The probabilities may still rank the rows well, but they cannot be taken at face value. "
    "Recalibrate them, for example with scikit-learn's CalibratedClassifierCV."
)


def imbalanced(data: Predictions, judge_by: str) -> Iterator[Finding]:
    """Yield a finding if one class is far rarer than another. `judge_by` names the metrics to advise."""
    if np.count_nonzero(data.stratum_totals) < 2:
        return
    totals = np.where(data.stratum_totals > 0, data.stratum_totals, np.nan)
    classes = data.classification.classes
    rare, common = int(np.nanargmin(totals)), int(np.nanargmax(totals))
    # Among many classes, the largest and smallest differ by chance alone.
    slack = 2 * np.sqrt(totals) if len(totals) > 2 else np.zeros(2)
    if totals[common] - slack[common] >= _IMBALANCE * (totals[rare] + slack[rare]):
        yield Finding(
            "imbalanced",
            f"Class {quote(classes[rare])} is only {100 * totals[rare] / data.total:.2g}% of the rows. Always "
            f"predicting {quote(classes[common])} has accuracy {totals[common] / data.total:.3g}, so accuracy says "
            f"little here. Judge by {judge_by}.",
        )


@in_each_run
def inverted_scores(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if a model's ROC AUC is so far below 0.5 that its scores seem to be the other class's."""
    if not assessment.applies(model, roc_auc):
        return
    auc = roc_auc.value(assessment.scored(model))
    task = assessment.data.binary
    if not auc < 0.5:
        return
    first, second = assessment.data.strata.clusters
    z = (0.5 - auc) / np.sqrt((first + second + 1) / (12 * first * second))
    if z > _INVERTED or (auc <= _LOW_AUC and z > _INVERTED_IF_LOW):
        yield Finding(
            "inverted-scores",
            f"{who(assessment, model)} scores {quote(task.classes[task.positive])} rows lower than the others "
            f"(ROC AUC {auc:.2f}), so its scores probably belong to {quote(task.classes[1 - task.positive])}. "
            f"The scores were evaluated as given. Give the other class's score, or change {arg('pos_label')}.",
        )


def class_order(top_columns: Callable[[Output], Codes], assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if a model's unnamed score columns fit the truth far better in another order."""
    data = assessment.data
    output = assessment.data.models[model]
    if not output.order_assumed:
        return
    classes = data.classification.classes
    table = assessment.scored(model).summed(Call(_top_column_by_truth, top_columns))
    order = _best_match(table)
    moved = np.flatnonzero(order != np.arange(len(classes)))
    right_now = table[moved, moved].sum()
    right_reordered = table[moved, order[moved]].sum()
    rows = table[:, moved].sum()
    fits_far_better = right_reordered >= max(2 * right_now, rows / 2, 2 * len(moved))
    if (
        len(moved)
        and fits_far_better
        and right_reordered - right_now >= _BETTER_ORDER * np.sqrt(right_reordered + right_now)
    ):
        yield Finding(
            "class-order",
            f"{who(assessment, model)} has unnamed score columns that seem to be in the wrong order. "
            f"They were read as {listing(classes)}, but the order {listing(classes[code] for code in order)} fits far "
            f"better, so the metrics of the scores are probably wrong. Give the columns' classes as {arg('labels')}.",
        )


def _top_column_by_truth(top_columns: Callable[[Output], Codes], scored: Scored) -> Floats:
    """Count the rows by their highest score column (the table's rows) and their true class (its columns)."""
    size = len(scored.data.classification.classes)
    return cross_table(top_columns(scored.output), scored.data.truth, None, (size, size))


def _best_match(table: Floats) -> Rows:
    """Match each row of a square table to a different column, with the largest total in the matched cells.

    Return each row's column. A tie keeps a row on the diagonal.
    """
    if (table.diagonal() == table.max(axis=1)).all():
        return np.arange(len(table))
    from scipy.optimize import linear_sum_assignment

    preferred = table.copy()
    np.fill_diagonal(preferred, table.diagonal() + 1 / (len(table) + 1))
    return np.asarray(linear_sum_assignment(preferred, maximize=True)[1])


def never_predicted(remedy: str, assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding, ending in `remedy`, if a model never predicts some class that occurs."""
    if "labels" not in assessment.data.models[model]:
        return
    confusion = CONFUSION.exact(assessment.scored(model))
    classes = assessment.data.classification.classes
    missed = np.flatnonzero((confusion.actual[:, 0] > 0) & (confusion.predicted[:, 0] == 0))
    if len(missed):
        yield Finding(
            "never-predicted",
            f"{who(assessment, model)} never predicts {listing((classes[code] for code in missed), 5)}. "
            f"A class that is never predicted has no precision, which counts as 0 in averages. {remedy}.",
        )


@in_each_run
def clipped_probabilities(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if log loss is reported and a model gives some true class a probability of about 0."""
    if log_loss not in assessment.metrics or not assessment.applies(model, log_loss):
        return
    scored = assessment.scored(model)
    if not (clipped := scored.summed(_count_clipped)):
        return
    held = scored.narrowed(_first_clipped)
    (row,) = rows = _first_clipped(held)
    (stated,) = held.data.classification.probability_of_truth(held.data.truth[rows], held.output["probabilities"][rows])
    others = f", and of about 0 in {plural(clipped - 1, 'more row')}" if clipped > 1 else ""
    yield Finding(
        "clipped-probabilities",
        f"{who(assessment, model)} gives the true class a probability of {stated:.2g} "
        f"{at_row(held.data.places[row])}{others}. Log loss raises any probability under {EPSILON:.2g} to that value, "
        f"so such a row adds an arbitrary loss of {_GREATEST_LOSS:.0f}. Read the Brier score instead, or smooth the "
        "probabilities.",
    )


def _clipped_rows(scored: Scored) -> Rows:
    """Return the rows whose log loss was capped, because the true class had a probability of about 0."""
    return np.flatnonzero(LOG_LOSS.losses(scored) >= _GREATEST_LOSS - 1e-9)


def _count_clipped(scored: Scored) -> int:
    return len(_clipped_rows(scored))


def _first_clipped(scored: Scored) -> Rows:
    """Return the row with a capped log loss that comes first in the input, or no row if there is none."""
    rows = _clipped_rows(scored)
    return rows[np.argsort(scored.data.input_positions(rows), kind="stable")[:1]]


def overconfident(if_timid: Check | None, assessment: Assessment, model: str) -> Iterator[Finding]:
    """Check the calibration of a model that was fitted here, if it is too sure or probabilities are the aim.

    Otherwise run only the check `if_timid`, since regularised models are timid by design.
    """
    data = assessment.data
    output = assessment.data.models[model]
    if "probabilities" not in output:
        return
    highest = data.classification.by_class(output["probabilities"]).max(axis=1)
    is_right = data.classification.probability_of_truth(data.truth, output["probabilities"]) >= highest - 1e-12
    is_too_sure = np.average(highest - is_right, weights=data.weights) > _CALIBRATION_TOLERANCE
    if is_too_sure or assessment.main.reads == "probabilities":
        yield from miscalibrated(assessment, model)
    elif if_timid:
        yield from if_timid(assessment, model)


def miscalibrated(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if the calibration error is surely too large, or else if a class's total risk is off."""
    if not assessment.applies(model, calibration_error) or not assessment.settings.intervals:
        return
    if calibration_error.value(assessment.scored(model)) > _CALIBRATION_TOLERANCE:
        estimate = assessment.robust().estimate(model, calibration_error)
        if estimate.low > _CALIBRATION_TOLERANCE:
            yield Finding(
                "miscalibrated",
                f"{who(assessment, model)} states probabilities that are off by {estimate.value:.2f} on average "
                f"(calibration error, very likely at least {estimate.low:.2f}). {_RECALIBRATE}",
            )
            return
    yield from total_risks_off(assessment, model)


@in_each_run
def total_risks_off(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if a class's mean stated probability is clearly off from its share of the rows."""
    data = assessment.data
    if risk := misstated_risk(assessment.scored(model), assessment.settings.inflation):
        label = quote(data.classification.classes[risk.label])
        yield Finding(
            "miscalibrated",
            f"{who(assessment, model)} states probabilities of {label} that average {100 * risk.stated:.3g}%, "
            f"but that class is {100 * risk.observed:.3g}% of the rows. {_RECALIBRATE}",
        )
