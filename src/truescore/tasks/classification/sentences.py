"""What a classification's records say, in sentences for the first screen and the page's sections."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, sqrt

from truescore.data.labels import Label
from truescore.document import wording as say
from truescore.document.details import model_record, printed_threshold
from truescore.document.records import Document
from truescore.errors import plural, quote
from truescore.tasks.classification.records import ClassRecord, ClassRow, ConfusionRecord, Curve, ReliabilityBin
from truescore.tasks.phrases import figure, name_of, share, subject
from truescore.tasks.pooling import Pooling

# A class is neglected, or favoured, if it is predicted this many times too seldom, or too often.
_FAR = 2
# Misses are counted, and not given as a share, in a class with fewer rows.
_FEW_ROWS = 20
# A class that is missed less often has no place on the first screen.
_TELLING_MISSES = 0.2
# The slider's conclusion tries the first of these recalls that takes another threshold than the model's.
_RECALLS_TRIED = (0.9, 0.5)


def far_off(predicted: float, actual: float) -> int:
    """Return -1 if a class is predicted far less often than it occurs, 1 if far more often, and else 0."""
    if abs(predicted - actual) <= 2 * sqrt(predicted + actual):
        return 0
    return int(predicted > _FAR * actual) - int(_FAR * predicted < actual)


def misfit_clause(document: Document, model: str, direction: int) -> str | None:
    """Say which way a model's default threshold is off, given `far_off` of its positives.

    A threshold that was chosen for a goal gets no such clause, and nor do labels that were given beside the scores.
    """
    if not direction or not document.is_at_default_threshold(model):
        return None
    side = "low" if direction > 0 else "high"
    # A model that was fitted here labels the rows by a threshold of its own, which is not recorded.
    if (threshold := model_record(document, model).threshold) is None:
        return f"its default threshold is too {side}"
    return f"{threshold:g} is too {side} a threshold for it"


@dataclass(frozen=True)
class Outcomes:
    """What one binary model's labels come to, in rows or in weight."""

    hits: float
    misses: float
    false_alarms: float
    rejections: float

    @property
    def positives(self) -> float:
        return self.hits + self.misses

    @property
    def alarms(self) -> float:
        return self.hits + self.false_alarms

    @property
    def direction(self) -> int:
        """Which way the number of alarms is far off: -1 for too few, 1 for too many, and else 0."""
        negatives = self.rejections + self.false_alarms
        if not self.positives or not negatives:
            return 0
        return far_off(self.alarms, self.positives) or -far_off(self.rejections + self.misses, negatives)

    @property
    def is_telling(self) -> bool:
        """Whether most positives are missed, or most alarms are false."""
        return self.hits < max(self.misses, self.false_alarms)

    def in_shares(self, positive: Label) -> str:
        """Say what share of the positives is found and of the alarms is false, as a sentence's predicate."""
        if not self.alarms:
            return f"never predicts class {quote(positive)}"
        if not self.positives:
            return f"raises only false alarms, since no row has class {quote(positive)}"
        cost = f"{share(self.false_alarms / self.alarms)} of its alarms are false"
        return f"finds {share(self.hits / self.positives)} of the rows of class {quote(positive)}, and {cost}"

    def in_counts(self, positive: Label) -> str:
        """Say how many positives are found and at how many false alarms, as a sentence's predicate."""
        if not self.alarms or not self.positives:
            return self.in_shares(positive)
        return (
            f"finds {self.hits:,.0f} of {plural(self.positives, 'row')} of class {quote(positive)} "
            f"({share(self.hits / self.positives)}) and raises {plural(self.false_alarms, 'false alarm')}"
        )


def outcomes_of(matrix: ConfusionRecord, positive: Label) -> Outcomes:
    """Read a binary model's outcomes from its confusion matrix."""
    cells = {
        (truth == positive, predicted == positive): count
        for truth, row in zip(matrix.classes, matrix.counts, strict=True)
        for predicted, count in zip(matrix.classes, row, strict=True)
    }
    return Outcomes(*(cells.get(cell, 0) for cell in ((True, True), (True, False), (False, True), (False, False))))


def outcome_sentence(document: Document, matrix: ConfusionRecord, positive: Label, pooling: Pooling | None) -> str:
    """Say how many positives a binary model's labels find, and what that costs in false alarms."""
    model = model_record(document, matrix.model)
    outcomes = outcomes_of(matrix, positive)
    are_rows = not document.weighted and not (pooling and pooling.repeats > 1)
    predicate = outcomes.in_counts(positive) if are_rows else outcomes.in_shares(positive)
    where = [] if model.threshold is None else [f"at threshold {printed_threshold(document, model)}"]
    if opening := " and ".join([*where, *(["over all folds"] if pooling else [])]):
        return f"{opening[0].upper()}{opening[1:]}, {name_of(document, model.name)} {predicate}."
    return f"{subject(document, model.name)} {predicate}."


def most_missed(classes: Sequence[ClassRecord]) -> ClassRecord | None:
    """Return the class of which a model misses the greatest share, or None if it misses nothing.

    Two more rows in the denominator keep a class of a row or two from being named before a large one.
    """
    missed = [record for record in classes if record.support and record.recall < 1]
    return max(missed, key=lambda record: (1 - record.recall) * record.support / (record.support + 2), default=None)


def is_often_missed(record: ClassRecord) -> bool:
    return 1 - record.recall >= _TELLING_MISSES


def missed_sentence(document: Document, record: ClassRecord, matrix: ConfusionRecord, pooling: Pooling | None) -> str:
    """Say how much of a class a model misses, and what it calls those rows if they mostly go to one class."""
    misses = (1 - record.recall) * record.support
    amount = f"{share(1 - record.recall)} of"
    # A recipe's recall is a mean over its runs, and its matrix is that of the first run.
    is_one_fit = not document.has_runs(record.model)
    if is_one_fit and record.support < _FEW_ROWS and not document.weighted and not (pooling and pooling.repeats > 1):
        amount = f"{misses:.0f} of {plural(record.support, 'row')} of"
    sentence = f"{subject(document, record.model)} misses {amount} class {quote(record.label)}"
    if is_one_fit and record.label in matrix.classes and len(matrix.classes) > 2:
        calls = zip(matrix.classes, matrix.counts[matrix.classes.index(record.label)], strict=True)
        for label, count in calls:
            if label != record.label and count > misses / 2 * (1 + 1e-9):
                rows = "that row" if amount.startswith("1 of") else "those rows"
                return f"{sentence}, and {'mostly ' if count < misses * (1 - 1e-9) else ''}calls {rows} {quote(label)}."
    return f"{sentence}."


def neglect_clause(classes: Sequence[ClassRecord], matrix: ConfusionRecord) -> str | None:
    """Name the rarest class that a model predicts far too seldom, if that class is rarer than the average."""
    if len(matrix.classes) < len(classes):
        return None
    predicted = dict(zip(matrix.classes, map(sum, zip(*matrix.counts, strict=True)), strict=True))
    average = sum(record.support for record in classes) / len(classes)
    for record in sorted(classes, key=lambda record: record.support):
        if record.support < average and far_off(predicted[record.label], record.support) < 0:
            return f"its predicted labels neglect rare classes, such as {quote(record.label)}"
    return None


def slider_sentence(document: Document, model: str, curve: Curve) -> str:
    """Say what a threshold that finds most positives would cost. A chosen threshold gets no rival."""
    trade = "A lower threshold finds more positives and raises more false alarms."
    if document.threshold:
        return f"The slider starts at {document.threshold.printed}, the threshold of this report. {trade}"
    if document.final_model and curve.start is not None and curve.start == document.final_model.threshold:
        return f"The slider starts at {curve.start}, the final model's threshold. {trade}"
    if not curve.positives or not curve.negatives:
        return "All rows are of one class, so no threshold can be judged."
    for recall in () if document.final_model else _RECALLS_TRIED:
        at = max(index for index, hits in enumerate(curve.tp) if hits >= recall * curve.positives)
        if curve.thresholds[at] != curve.start:
            hits, alarms = curve.tp[at], curve.fp[at]
            outcomes = Outcomes(hits, curve.positives - hits, alarms, curve.negatives - alarms)
            return f"At threshold {curve.thresholds[at]}, {name_of(document, model)} {outcomes.in_shares(curve.label)}."
    return trade


def separation_sentence(document: Document, model: str, positive: Label | None) -> str:
    """Say what a model's ROC AUC means or, if that is not listed, how to read the charts."""
    estimate = document.estimate(model, "roc_auc_ovr" if positive is None else "roc_auc")
    if estimate is None or not isfinite(estimate.value):
        return "The less the scores of the classes overlap, the fewer mistakes a threshold has to make."
    value = say.number(estimate.value, say.decimals(estimate))
    name = name_of(document, model)
    if positive is None:
        return f"With each class set against the rest, {name} has a mean ROC AUC of {value}. Guessing gives 0.5."
    return (
        f"Given a random row of each class, {name} scores the row of class {quote(positive)} higher "
        f"{share(estimate.value)} of the time (ROC AUC {value}). Guessing gives 50%."
    )


def calibration_sentence(document: Document, model: str, bins: Sequence[ReliabilityBin], positive: Label | None) -> str:
    """Say whether stated probabilities match the observed rates, and give the gap that concerns most rows."""
    name = name_of(document, model)
    is_flagged = any(
        finding.code == "miscalibrated" and (not finding.models or model in finding.models)
        for finding in document.findings
    )
    off = [point for point in bins if not point.low <= point.predicted <= point.high]
    if not off and not is_flagged:
        return f"The probabilities of {name} match the observed rates within chance, at every point of the chart."
    point = max(off or bins, key=lambda point: point.rows * abs(point.predicted - point.observed))
    stated, observed = share(point.predicted), share(point.observed)
    gap = f"Where {name} gives its likeliest class about {stated}, that class is right in {observed} of the rows."
    if positive is not None:
        gap = f"Where {name} states about {stated}, {observed} of the rows have class {quote(positive)}."
    if is_flagged:
        return f"No. {gap}"
    points = f"{len(bins) - len(off)} of the chart's {plural(len(bins), 'point')}"
    return f"The probabilities match the observed rates within chance at {points}. {gap}"


def mistake_sentence(document: Document, row: ClassRow, is_surest: bool) -> str:
    """Describe the first of a model's listed mistakes."""
    name = name_of(document, row.model)
    stated = (probability.value for probability in row.probabilities if probability.label == row.predicted)
    how = next((f" with a probability of {share(value)}" for value in stated), "")
    if row.score is not None:
        how = f" with a score of {figure(row.score, 4)}"
    return (
        f"In its {'most confident' if is_surest else 'first'} mistake ({row.named}), {name} predicts "
        f"{quote(row.predicted)}{how}, and the true class is {quote(row.truth)}."
    )
