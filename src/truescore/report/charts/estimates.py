"""Charts of values with their intervals, and of folds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from truescore.data.predictions import BASELINE
from truescore.report import wording as say
from truescore.report.charts import style
from truescore.report.charts.style import COLOURS, FAINT, INK, MUTED
from truescore.report.wording import Document, record, records


def interval(ax: Axes, row: float, estimate: Document, colour: int) -> None:
    if estimate.get("low") is not None and estimate.get("high") is not None:
        ax.hlines(row, estimate["low"], estimate["high"], color=style.line(colour)["color"], linewidth=2.5)
    if estimate.get("value") is not None:
        ax.plot([estimate["value"]], [row], **style.dots(colour), markersize=7)


def _reference(ax: Axes, value: float | None, name: str) -> list[tuple[Any, str]]:
    return [] if value is None else [(ax.axvline(value, color=MUTED, linestyle="--", linewidth=1), name)]


def intervals(ax: Axes, document: Document, metric: str | None = None) -> None:
    """Each model's value and interval on one metric, against the baseline."""
    metric = metric or document["main_metric"]
    style.required(metric in document["glossary"], f"the metric {metric}")
    for at, model in enumerate(say.model_names(document)):
        interval(ax, at, record(document, "metrics", model=model, metric=metric), at)
    style.rows(ax, say.model_names(document))
    baseline = record(document, "metrics", model=BASELINE, metric=metric)["value"]
    style.finish(ax, say.title_of(document, metric), legend=_reference(ax, baseline, "baseline"))


def slices(ax: Axes, document: Document, model: str | None = None, n: int = 20) -> None:
    """The main metric on the worst slices. A flagged slice says "weak"."""
    model, main = style.chosen(document, model)[0], document["main_metric"]
    shown = style.required(records(document, "slices", model=model, metric=main), "slices, from `by`")[:n]
    for row, one in enumerate(shown):
        interval(ax, row, one, int(one["flagged"]))
    style.rows(
        ax,
        [f"{say.printable(s['by'], 12)}: {say.printable(s['slice'], 20)}{' (weak)' * s['flagged']}" for s in shown],
        40,
    )
    overall = record(document, "metrics", model=model, metric=main)["value"]
    style.finish(ax, say.title_of(document), legend=_reference(ax, overall, "all rows"))


def _study(document: Document, key: str, needs: str) -> Any:
    return style.required(document.get("cross_validation", {}).get(key), needs)


def splits(ax: Axes, document: Document) -> None:
    """Which rows train and which test, in the first ten splits."""
    diagram = _study(document, "diagram", "a cross-validation")
    kinds = {"t": (FAINT, "training"), "x": (COLOURS[1], "test")}
    for row, letters in enumerate(diagram["rows"]):
        for letter, (colour, _) in kinds.items():
            edges = (
                np.flatnonzero(np.diff([0, *(cell == letter for cell in letters), 0])).reshape(-1, 2)
                * 100
                / len(letters)
            )
            ax.broken_barh(
                [(start, stop - start) for start, stop in edges], (row - 0.35, 0.7), color=colour, linewidth=0
            )
    style.rows(ax, [f"split {number + 1}" for number in range(len(diagram["rows"]))])
    ax.set(xlim=(0, 100), xticks=[])
    legend = [(Patch(color=colour), name) for colour, name in kinds.values()]
    style.finish(ax, f"A sample of the rows, in {diagram['order']} order", legend=legend, grid=False)


def fold_dots(ax: Axes, row: int, scores: list[float | None], colour: int) -> None:
    defined = [score for score in scores if score is not None]
    offsets = np.linspace(-0.15, 0.15, len(defined)) if len(defined) > 1 else np.zeros(len(defined))
    ax.plot(
        defined, row + offsets, "o", color=style.line(colour)["color"], markersize=4.5, alpha=0.7, markeredgewidth=0
    )
    ax.xaxis.set_major_locator(MaxNLocator(4))


def folds(ax: Axes, document: Document) -> None:
    """Each model's score in each fold, and the score reported."""
    listed, main = _study(document, "folds", "a cross-validation of at most 200 splits"), document["main_metric"]
    for at, model in enumerate(say.model_names(document)):
        fold_dots(ax, at, [fold["scores"].get(main) for fold in listed if fold["model"] == model], at)
        value = record(document, "metrics", model=model, metric=main).get("value")
        mark = ax.vlines([] if value is None else [value], at - 0.3, at + 0.3, color=INK, linewidth=2)
    style.rows(ax, say.model_names(document))
    style.finish(ax, say.title_of(document), legend=[(mark, "reported score")])


def learning_curve(ax: Axes, document: Document) -> None:
    """The main metric by training size: solid on new rows, dotted on the training rows."""
    points, legend = _study(document, "learning_curve", "learning_curve=True"), []
    for at, model in enumerate(say.model_names(document)):
        sizes, train, test = (
            np.array([p[key] for p in points if p["model"] == model], float) for key in ("rows", "train", "test")
        )
        ax.plot(sizes, train, **style.dots(at), linestyle=":", markerfacecolor="none", markersize=4)
        legend.append((ax.plot(sizes, test, **style.dots(at), markersize=5)[0], model))
    legend.append((ax.plot([], [], color=MUTED, linestyle=":")[0], "on training rows"))
    ax.xaxis.set_major_locator(MaxNLocator(5))
    style.finish(ax, "Training rows", say.title_of(document), legend)
