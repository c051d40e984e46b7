"""Charts of predicted numbers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from truescore.report.charts import style
from truescore.report.charts.style import MUTED
from truescore.report.wording import Document

_NEEDS = "a regression"


def _scatter(ax: Axes, document: Document, model: str | None, residual: bool) -> None:
    at, _, points = style.charted(document, "points", model, _NEEDS)[0]
    truth, predicted = np.array(points["truth"]), np.array(points["predicted"])
    ax.plot(
        predicted,
        truth - predicted if residual else truth,
        "o",
        color=style.line(at)["color"],
        markersize=3,
        alpha=0.5,
        markeredgewidth=0,
    )
    ends = [min(truth.min(), predicted.min()), max(truth.max(), predicted.max())]
    ideal = ax.axhline(0, color=MUTED, linewidth=1) if residual else ax.plot(ends, ends, color=MUTED, linewidth=1)[0]
    ax.xaxis.set_major_locator(MaxNLocator(5))
    style.finish(ax, "Predicted", "Actual − predicted" if residual else "Actual", [(ideal, "perfect")])


def predicted_vs_actual(ax: Axes, document: Document, model: str | None = None) -> None:
    """Actual against predicted values: a sample of the rows, and the ten largest errors."""
    _scatter(ax, document, model, residual=False)


def residuals(ax: Axes, document: Document, model: str | None = None) -> None:
    """Residuals against predictions, for the same rows. A trend or a funnel is what the model misses."""
    _scatter(ax, document, model, residual=True)


def residual_histogram(ax: Axes, document: Document, model: str | None = None) -> None:
    """How the residuals of all rows are spread."""
    legend = [
        # Per unit of width, since each model has its own bins.
        (
            ax.stairs(
                np.array(bars["rows"]) / sum(bars["rows"]) / np.diff(bars["edges"]), bars["edges"], **style.line(at)
            ),
            name,
        )
        for at, name, bars in style.charted(document, "residuals", model, _NEEDS)
    ]
    ax.set_yticks([])
    ax.xaxis.set_major_locator(MaxNLocator(5))
    style.finish(ax, "Actual − predicted", "Share of rows", legend)
