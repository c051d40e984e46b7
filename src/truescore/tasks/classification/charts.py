"""Charts of labels and scores, described as marks for the report to draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.labels import Label
from truescore.document import wording as say
from truescore.document.details import required
from truescore.document.records import ModelRecord
from truescore.document.sections import (
    Bars,
    ChartBar,
    Guide,
    Heatmap,
    Highlight,
    HistogramSeries,
    Line,
    Mark,
    Plot,
    Whiskers,
)
from truescore.tasks.classification.records import (
    ClassRow,
    ConfusionRecord,
    Curve,
    ErrorRecord,
    ReliabilityBin,
    ScoreBars,
)
from truescore.tasks.classification.tables import normalised

# A drawn matrix shows the classes in the commonest confusions, if there are more.
MOST_SHOWN = 12
# The lift of fewer rows is mostly noise, and would set the chart's scale.
_FEWEST_FOR_A_LIFT = 20


@dataclass(frozen=True)
class StyledCurve:
    """A curve to draw, with its name in the legend and its colour index."""

    name: str
    style: int
    curve: Curve
    # The errors of the model's own labels place its operating point.
    errors: ErrorRecord | None = None

    @property
    def counts(self) -> tuple[Floats, Floats]:
        """The true and the false positives at each threshold, from the highest down."""
        return np.array(self.curve.tp[::-1], float), np.array(self.curve.fp[::-1], float)

    @property
    def operating(self) -> tuple[float, float]:
        """The true and the false positives of the model's own labels, which are its operating point."""
        assert self.errors is not None
        return self.curve.positives - self.errors.type_2.count, self.errors.type_1.count


def roc_plot(curves: Sequence[StyledCurve]) -> Plot:
    """Plot ROC curves, with a dot at each model's operating point."""
    marks: list[Mark] = []
    for styled in curves:
        tp, fp = styled.counts
        positives = styled.curve.positives
        negatives = styled.curve.negatives
        marks.append(Line(styled.name, styled.style, np.append(0, fp) / negatives, np.append(0, tp) / positives))
        if styled.errors:
            hits, alarms = styled.operating
            marks.append(Highlight(styled.style, alarms / negatives, hits / positives))
    marks.append(Guide("chance"))
    return Plot("False alarms (false positive rate)", "Positives found (recall)", marks, is_square=True)


def precision_recall_plot(curves: Sequence[StyledCurve]) -> Plot:
    """Plot precision against recall, with a dot at each model's operating point."""
    marks: list[Mark] = []
    for styled in curves:
        tp, fp = styled.counts
        positives = styled.curve.positives
        called = tp + fp > 0
        recall, precision = tp[called] / positives, tp[called] / (tp + fp)[called]
        marks.append(
            Line(styled.name, styled.style, np.append(0, recall), np.append(precision[0], precision), has_steps=True)
        )
        if styled.errors and any(styled.operating):
            hits, alarms = styled.operating
            marks.append(Highlight(styled.style, hits / positives, hits / (hits + alarms)))
    if len({styled.curve.label for styled in curves}) == 1:
        curve = curves[0].curve
        marks.append(Guide("chance", y=curve.positives / (curve.positives + curve.negatives)))
    return Plot("Positives found (recall)", "Alarms that are true (precision)", marks, is_square=True)


def lift_plot(curves: Sequence[StyledCurve], share: float | None) -> Plot:
    """Plot lift against the share of rows flagged from the top, with a guide at `share` if that is given."""
    marks: list[Mark] = []
    for styled in curves:
        tp, fp = styled.counts
        positives = styled.curve.positives
        rows = styled.curve.positives + styled.curve.negatives
        shown = tp + fp >= min(_FEWEST_FOR_A_LIFT, rows / 10)
        flagged = (tp + fp)[shown] / rows
        marks.append(Line(styled.name, styled.style, 100 * flagged, tp[shown] / positives / flagged))
    marks += [Guide("chance", y=1), *([] if share is None else [Guide("flagged", x=100 * share)])]
    return Plot("% of rows flagged, highest scores first", "Lift over random rows", marks)


def _threshold_guide(model: ModelRecord) -> list[Mark]:
    """Return a vertical guide at the model's threshold, or no marks if it has none."""
    return [] if model.threshold is None else [Guide("threshold", x=model.threshold)]


def threshold_plot(curve: Curve, model: ModelRecord) -> Plot:
    """Plot one model's precision, recall and specificity against the threshold."""
    tp, fp = np.array(curve.tp, float), np.array(curve.fp, float)
    with np.errstate(invalid="ignore"):
        rates = {"precision": tp / (tp + fp), "recall": tp / curve.positives, "specificity": 1 - fp / curve.negatives}
    lines = [
        Line(name, style, curve.thresholds, rate, has_steps=True) for style, (name, rate) in enumerate(rates.items())
    ]
    return Plot("Threshold", "", [*lines, *_threshold_guide(model)])


def score_plot(bars: ScoreBars, negative: Label, positive: Label, model: ModelRecord) -> Plot:
    """Plot a histogram of one model's scores for each of the two true classes."""
    histograms = [
        HistogramSeries(str(label), style, 100 * np.array(rows) / (sum(rows) or 1), bars.edges, is_filled=True)
        for style, (label, rows) in enumerate(((negative, bars.negatives), (positive, bars.positives)))
    ]
    return Plot("Score", "% of the class", [*histograms, *_threshold_guide(model)])


def calibration_plot(models: Sequence[tuple[int, str, Sequence[ReliabilityBin]]], x_label: str, y_label: str) -> Plot:
    """Plot observed rates against stated probabilities. Each model is its colour index, name and bins."""
    marks: list[Mark] = []
    for style, name, bins in models:
        stated = [point.predicted for point in bins]
        # More models' whiskers would hide each other.
        if len(models) <= 2:
            marks.append(Whiskers(style, stated, [point.low for point in bins], [point.high for point in bins]))
        marks.append(Line(name, style, stated, [point.observed for point in bins], has_dots=True))
    return Plot(x_label, y_label, [*marks, Guide("ideal")], is_square=True)


def most_confused(matrix: ConfusionRecord) -> list[int]:
    """Return the positions of the classes to draw: all of a few, or else those in the commonest confusions."""
    errors = np.array(matrix.counts, float)
    if len(errors) <= MOST_SHOWN:
        return list(range(len(errors)))
    np.fill_diagonal(errors, 0)
    pairs = np.column_stack(np.unravel_index(np.argsort(-errors, axis=None, kind="stable"), errors.shape))
    return sorted(list(dict.fromkeys(pairs.ravel().tolist()))[:MOST_SHOWN])


def confusion_heatmap(matrix: ConfusionRecord, shown: list[int], normalize: str | None) -> Heatmap:
    """Return a heatmap of the confusion matrix, cut to the classes at the positions `shown`."""
    cells = normalised(np.array(matrix.counts, float), normalize)[np.ix_(shown, shown)]
    return Heatmap(
        "Predicted", "True", [str(matrix.classes[position]) for position in shown], cells, normalize is not None
    )


def probability_bars(listed: Sequence[ClassRow]) -> Bars:
    """Return a bar for each class probability of each listed row, with the true classes marked."""
    bars = []
    for row in required(listed, "mistakes"):
        for probability in required(row.probabilities, "probabilities"):
            label = f"row {row.row}: {say.printable(probability.label, 14)}"
            is_true = probability.label == row.truth
            bars.append(ChartBar(f"{label} (true)" if is_true else label, probability.value, is_true))
    return Bars("Stated probability", bars)
