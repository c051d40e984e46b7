"""Findings that predictions alone can show."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.slices import Slice
from truescore.checks.finding import Finding
from truescore.checks.risks import misstated_risk
from truescore.data.arrays import Floats
from truescore.data.predictions import BASELINE
from truescore.engine.confusion import Confusion
from truescore.engine.scored import table_of
from truescore.errors import arg, listing, plural, quote
from truescore.inference.estimate import BETTER, WORSE
from truescore.metrics.probability import EPSILON, SURPRISE, calibration_error, log_loss, probability_of_truth
from truescore.metrics.ranking import roc_auc
from truescore.metrics.regression import RELATIVE, SQUARED, mape

_IMBALANCE = 6
_CALIBRATION_TOLERANCE = 0.02
_RECALIBRATE = (
    "They may rank well, but cannot be read as chances. "
    "Recalibrate them, for example with scikit-learn's CalibratedClassifierCV."
)
# For squared errors this is the kurtosis: 3 for normal errors and 6 for Laplace ones.
_HEAVY = 10


def who(assessment: Assessment, model: str) -> str:
    return "The model" if len(assessment.models) == 1 else f"Model {quote(model)}"


def imbalanced(assessment: Assessment) -> Iterator[Finding]:
    data = assessment.data
    if data.task == "regression" or np.count_nonzero(data.class_totals) < 2:
        return
    totals = np.where(data.class_totals > 0, data.class_totals, np.nan)
    rare, common = int(np.nanargmin(totals)), int(np.nanargmax(totals))
    # Among many classes, the largest and smallest differ by chance alone.
    slack = 2 * np.sqrt(totals) * (len(totals) > 2)
    if totals[common] - slack[common] >= _IMBALANCE * (totals[rare] + slack[rare]):
        better = (
            "average precision, recall and precision" if data.task == "binary" else "macro F1 and the per-class table"
        )
        yield Finding(
            "imbalanced",
            f"Class {quote(data.classes[rare])} is only {100 * totals[rare] / data.total:.2g}% of the rows, and always "
            f"predicting {quote(data.classes[common])} has accuracy {totals[common] / data.total:.3g}. "
            f"Accuracy says little here: judge by {better}.",
        )


def no_better_than_baseline(assessment: Assessment, model: str) -> Iterator[Finding]:
    found = assessment.compare(BASELINE, model, assessment.main)
    if found.verdict != BETTER and not np.isnan(found.p_value):
        seen = "is worse than" if found.verdict == WORSE else "is not shown to beat"
        remedy = (
            "Check the features and the labels" if found.value * assessment.main.best <= 0 else "Test it on more rows"
        )
        yield Finding(
            "no-better-than-baseline",
            f"{who(assessment, model)} {seen} a constant prediction on {assessment.main.title}, "
            f"so it may have learned nothing of use. {remedy} before relying on it.",
        )


def inverted_scores(assessment: Assessment, model: str) -> Iterator[Finding]:
    data = assessment.data
    if data.positive is None or not assessment.applies(model, roc_auc):
        return
    auc = roc_auc.value(assessment.scored(model))
    if not auc < 0.5:
        return
    first, second = data.class_units[0]
    z = (0.5 - auc) / np.sqrt((first + second + 1) / (12 * first * second))
    if z > 3 or (auc <= 0.2 and z > 1.7):
        yield Finding(
            "inverted-scores",
            f"{who(assessment, model)} scores {quote(data.classes[data.positive])} rows lower than the others "
            f"(ROC AUC {auc:.2f}), so its scores probably belong to {quote(data.classes[1 - data.positive])}. "
            f"They were not flipped: give the other class's score, or change {arg('pos_label')}.",
        )


def class_order(assessment: Assessment, model: str) -> Iterator[Finding]:
    data, output = assessment.data, assessment.data.models[model]
    if not output.order_assumed or output.scores is None:
        return
    size = len(data.classes)
    top = output.scores.argmax(axis=1) if output.scores.ndim == 2 else (output.scores >= 0.5) == bool(data.positive)
    table = table_of(top.astype(np.int32), data.truth, None, (size, size))
    order = _greedy_match(table)
    moved = np.flatnonzero(order != np.arange(size))
    now, then, rows = table[moved, moved].sum(), table[moved, order[moved]].sum(), table[:, moved].sum()
    if len(moved) and then >= max(2 * now, rows / 2, 2 * len(moved)) and then - now >= 2.4 * np.sqrt(then + now):
        yield Finding(
            "class-order",
            f"{who(assessment, model)} has score columns without names, taken in the order "
            f"{listing(data.classes)}. The order {listing(data.classes[at] for at in order)} fits far better, "
            f"so the score metrics are probably wrong. Give the columns' classes as {arg('labels')}.",
        )


def _greedy_match(table: Floats) -> np.ndarray:
    """For each row of the table its own column, largest cells first; what is left over stays in place."""
    order, taken = np.full(len(table), -1), np.zeros(len(table), bool)
    rows, columns = np.nonzero(table)
    for at in np.lexsort((rows != columns, -table[rows, columns])):
        if order[rows[at]] < 0 and not taken[columns[at]]:
            order[rows[at]], taken[columns[at]] = columns[at], True
    order[order < 0] = np.flatnonzero(~taken)
    return order


def never_predicted(assessment: Assessment, model: str) -> Iterator[Finding]:
    if not assessment.data.models[model].has("labels"):
        return
    confusion = assessment.scored(model).summary(Confusion)
    missed = np.flatnonzero((confusion.actual[:, 0] > 0) & (confusion.predicted[:, 0] == 0))
    if len(missed):
        remedy = (
            "Choose another threshold"
            if assessment.data.task == "binary"
            else "Give it more rows or more weight in training"
        )
        yield Finding(
            "never-predicted",
            f"{who(assessment, model)} never predicts {listing((assessment.data.classes[at] for at in missed), 5)}. "
            f"Precision is undefined for such a class, and counts as 0 in averages. {remedy}.",
        )


def clipped_probabilities(assessment: Assessment, model: str) -> Iterator[Finding]:
    if log_loss not in assessment.metrics or not assessment.applies(model, log_loss):
        return
    losses = SURPRISE.losses(assessment.scored(model))
    if clipped := np.count_nonzero(losses >= -np.log(EPSILON) - 1e-9):
        yield Finding(
            "clipped-probabilities",
            f"{who(assessment, model)} gives the true class a probability of 0 in {plural(int(clipped), 'row')}. "
            f"Log loss would be infinite, so each counts {-np.log(EPSILON):.0f}, an arbitrary figure. "
            "Read the Brier score instead, or smooth the probabilities.",
        )


def overconfident(assessment: Assessment, model: str) -> Iterator[Finding]:
    """For models fitted here. Regularised ones are timid by design, which matters only if probabilities are the aim."""
    stated, data = assessment.data.models[model].probabilities, assessment.data
    if stated is None:
        return
    sure = stated.max(axis=1) if stated.ndim == 2 else np.maximum(stated, 1 - stated)
    right = probability_of_truth(assessment.scored(model)) >= sure - 1e-12
    too_sure = np.average(sure - right, weights=data.weights) > _CALIBRATION_TOLERANCE
    if too_sure or assessment.main.needs.reads == "probabilities":
        yield from miscalibrated(assessment, model)
    elif data.task == "binary":
        # Timidity leaves the total of two classes' risks right. Class weights and resampling do not.
        yield from _rare_risks_off(assessment, model)


def miscalibrated(assessment: Assessment, model: str) -> Iterator[Finding]:
    if assessment.data.task == "regression" or not assessment.applies(model, calibration_error):
        return
    if calibration_error.value(assessment.scored(model)) > _CALIBRATION_TOLERANCE and assessment.settings.intervals:
        found = assessment.robust().estimate(model, calibration_error)
        if found.low > _CALIBRATION_TOLERANCE:
            yield Finding(
                "miscalibrated",
                f"{who(assessment, model)} states probabilities that are off by {found.value:.2f} on average, "
                f"and by at least {found.low:.2f}. {_RECALIBRATE}",
            )
            return
    yield from _rare_risks_off(assessment, model)


def _rare_risks_off(assessment: Assessment, model: str) -> Iterator[Finding]:
    data, stated = assessment.data, assessment.data.models[model].probabilities
    if stated is None or not assessment.settings.intervals:
        return
    if risk := misstated_risk(data, stated, assessment.settings.inflation):
        yield Finding(
            "miscalibrated",
            f"{who(assessment, model)} states probabilities of {quote(data.classes[risk.label])} that average "
            f"{100 * risk.stated:.3g}%, but that class is {100 * risk.observed:.3g}% of the rows. {_RECALIBRATE}",
        )


def heavy_tailed_errors(assessment: Assessment, model: str) -> Iterator[Finding]:
    data = assessment.data
    need = RELATIVE if assessment.main is mape else SQUARED
    if data.task != "regression":
        return
    losses = need.losses(assessment.scored(model))
    if not 0 < losses.max() < np.inf:
        return
    losses = losses / losses.max()
    spreads = [(losses, data.weights, "rows")]
    if data.units.kind == "groups":
        spreads.append((data.units.totals(losses) / data.units.totals(None), None, "groups"))
    for values, weights, kind in spreads:
        if np.average(values**2, weights=weights) > _HEAVY * np.average(values, weights=weights) ** 2:
            few = max(len(values) // 100, 1)
            share = np.partition(values, -few)[-few:].sum() / values.sum()
            affected = "MAPE is" if need is not SQUARED else "RMSE, MSE and R² are"
            yield Finding(
                "heavy-tailed-errors",
                f"{who(assessment, model)} has a few very large errors: {few:,} of {len(values):,} {kind} make up "
                f"{share:.0%} of the {'squared' if need is SQUARED else 'relative'} error. {affected} then unstable, "
                "with intervals that may be too narrow. Look at those rows, and prefer MAE.",
            )
            return


def weak_slices(assessment: Assessment, slices: list[Slice]) -> Iterator[Finding]:
    for model in assessment.models:
        weak = [one for one in slices if one.flagged and one.model == model]
        named = [f"{one.by} is {quote(one.name)} ({one.estimates[assessment.main].value:.3g})" for one in weak[:4]]
        if weak:
            more = f", and in {plural(len(weak) - 4, 'more slice')}" if len(weak) > 4 else ""
            yield Finding(
                "weak-slice",
                f"{who(assessment, model)} has a worse {assessment.main.title} where {', where '.join(named)}{more} "
                "than on the other rows, beyond what trying this many slices explains. The overall score hides this: "
                "look at those rows before using the model on them.",
            )


def prediction_findings(assessment: Assessment, fitted_here: bool = False) -> list[Finding]:
    """Where we fitted the models, we also matched their scores to classes, so those two checks do not apply."""
    checks = [] if fitted_here else [inverted_scores, class_order]
    checks += [no_better_than_baseline, never_predicted, clipped_probabilities, heavy_tailed_errors]
    checks += [overconfident if fitted_here else miscalibrated]
    return [*(found for check in checks for found in once_for_all(assessment, check)), *imbalanced(assessment)]


def once_for_all(assessment: Assessment, check: Callable[[Assessment, str], Iterable[Finding]]) -> list[Finding]:
    """A check's finding for the first model that has it, naming the others that do."""
    found = {model: finding for model in assessment.models for finding in check(assessment, model)}
    if len(found) < 2:
        return list(found.values())
    first, *others = found
    return [Finding(found[first].code, f"{found[first].message} Also seen in {listing(others)}.")]
