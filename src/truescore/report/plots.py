"""`result.plot`: the page's charts on matplotlib axes."""

from collections.abc import Callable, Iterable
from typing import Any

from matplotlib.axes import Axes

from truescore.report.charts import classification, estimates, regression, search, style
from truescore.report.wording import Document


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(5.5, 4.5), layout="constrained")[1]


def _method(draw: Callable[..., None]) -> Callable[..., Axes]:
    def method(self: "Plots", ax: Axes | None = None, **options: Any) -> Axes:
        ax = _axes(ax)
        draw(ax, self._document, **options)
        return ax

    method.__name__, method.__doc__ = draw.__name__, draw.__doc__
    return method


class Plots:
    """Each method draws on `ax`, or on new axes, and returns them. Most take `model=`."""

    def __init__(self, document: Document, rows: Callable[[Any, str | None], list[Document]]) -> None:
        self._document, self._rows = document, rows

    intervals = _method(estimates.intervals)
    slices = _method(estimates.slices)
    confusion_matrix = _method(classification.confusion_matrix)
    roc = _method(classification.roc)
    precision_recall = _method(classification.precision_recall)
    thresholds = _method(classification.thresholds)
    scores = _method(classification.scores)
    calibration = _method(classification.calibration)
    mistakes = _method(classification.mistakes)
    predicted_vs_actual = _method(regression.predicted_vs_actual)
    residuals = _method(regression.residuals)
    residual_histogram = _method(regression.residual_histogram)
    splits = _method(estimates.splits)
    folds = _method(estimates.folds)
    learning_curve = _method(estimates.learning_curve)
    heatmap = _method(search.heatmap)
    validation_curve = _method(search.validation_curve)
    candidates = _method(search.candidates)
    train_vs_validation = _method(search.train_vs_validation)
    expected = _method(search.expected)

    def probabilities(self, rows: int | Iterable[int], ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """The class probabilities of any rows, given by their positions in the input."""
        listed, ax = self._rows(rows, style.chosen(self._document, model)[0]), _axes(ax)
        classification.probability_bars(ax, listed)
        return ax
