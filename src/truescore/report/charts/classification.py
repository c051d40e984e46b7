"""Charts of labels and scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from truescore.data.arrays import Floats
from truescore.data.predictions import BASELINE
from truescore.metrics.tables import normalised
from truescore.report import wording as say
from truescore.report.charts import style
from truescore.report.charts.style import COLOURS, INK, MUTED
from truescore.report.matrices import most_confused
from truescore.report.wording import Document, record


@dataclass(frozen=True)
class _Curve:
    colour: int
    name: str
    # From the highest threshold down.
    tp: Floats
    fp: Floats
    positives: float
    negatives: float
    # The true and false positives of the model's labels.
    operating: tuple[float, float] | None


def _curves(document: Document, model: str | None) -> Iterator[_Curve]:
    """Each model's curve or, with several classes, each class's curve for one model."""
    found = style.charted(document, "curves", model, "scores")
    binary = "positive" in document
    for at, name, curves in found if binary else found[:1]:
        errors = record(document, "errors", model=name)
        for number, curve in enumerate(curves):
            point = (curve["positives"] - errors["type_2"]["count"], errors["type_1"]["count"]) if errors else None
            if curve["positives"] and curve["negatives"]:
                tp, fp = (np.array(curve[key][::-1], float) for key in ("tp", "fp"))
                title = name if binary else str(curve["class"])
                yield _Curve(at if binary else number, title, tp, fp, curve["positives"], curve["negatives"], point)


def _unit_square(ax: Axes, x: str, y: str, legend: list[tuple[Any, str]]) -> None:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    style.finish(ax, x, y, legend)


def _operating_point(ax: Axes, curve: _Curve, x: float, y: float) -> None:
    ax.plot([x], [y], **style.dots(curve.colour), markersize=8, markeredgecolor=style.PAPER, zorder=3)


def roc(ax: Axes, document: Document, model: str | None = None) -> None:
    """ROC curves with the chance line. A dot marks where each model's labels stand."""
    legend = []
    for curve in style.required(list(_curves(document, model)), "both classes"):
        (drawn,) = ax.plot(
            np.append(0, curve.fp) / curve.negatives,
            np.append(0, curve.tp) / curve.positives,
            **style.line(curve.colour),
        )
        legend.append((drawn, curve.name))
        if curve.operating:
            _operating_point(ax, curve, curve.operating[1] / curve.negatives, curve.operating[0] / curve.positives)
    legend.append((ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1)[0], "chance"))
    _unit_square(ax, "False alarms (false positive rate)", "Positives found (recall)", legend)


def precision_recall(ax: Axes, document: Document, model: str | None = None) -> None:
    """Precision against recall, with the chance line. A dot marks where each model's labels stand."""
    legend = []
    for curve in style.required(list(_curves(document, model)), "both classes"):
        called = curve.tp + curve.fp > 0
        recall, precision = curve.tp[called] / curve.positives, curve.tp[called] / (curve.tp + curve.fp)[called]
        (drawn,) = ax.plot(
            np.append(0, recall), np.append(precision[0], precision), drawstyle="steps-pre", **style.line(curve.colour)
        )
        legend.append((drawn, curve.name))
        if curve.operating and sum(curve.operating):
            _operating_point(ax, curve, curve.operating[0] / curve.positives, curve.operating[0] / sum(curve.operating))
    if "positive" in document:
        legend.append(
            (ax.axhline(curve.positives / (curve.positives + curve.negatives), color=MUTED, linewidth=1), "chance")
        )
    _unit_square(ax, "Positives found (recall)", "Alarms that are true (precision)", legend)


def _mark_threshold(ax: Axes, document: Document, model: str) -> list[tuple[Any, str]]:
    cut = record(document, "models", name=model)["threshold"]
    return [] if cut is None else [(ax.axvline(cut, color=INK, linewidth=1, linestyle=":"), "threshold")]


def thresholds(ax: Axes, document: Document, model: str | None = None) -> None:
    """Precision, recall and specificity at each threshold."""
    style.required("positive" in document, "a positive class")
    _, name, (curve,) = style.charted(document, "curves", model, "scores")[0]
    tp, fp = np.array(curve["tp"], float), np.array(curve["fp"], float)
    with np.errstate(invalid="ignore"):
        rates = {
            "precision": tp / (tp + fp),
            "recall": tp / curve["positives"],
            "specificity": 1 - fp / curve["negatives"],
        }
    legend = [
        (ax.plot(curve["thresholds"], rate, drawstyle="steps-pre", **style.line(at))[0], key)
        for at, (key, rate) in enumerate(rates.items())
    ]
    style.finish(ax, "Threshold", "", legend + _mark_threshold(ax, document, name))


def scores(ax: Axes, document: Document, model: str | None = None) -> None:
    """How each class's scores are spread."""
    _, name, bars = style.charted(document, "scores", model, "scores for two classes")[0]
    negative, legend = next(label for label in document["classes"] if label != document["positive"]), []
    for at, (key, label) in enumerate((("negatives", negative), ("positives", document["positive"]))):
        shares = 100 * np.array(bars[key]) / (sum(bars[key]) or 1)
        ax.stairs(shares, bars["edges"], fill=True, alpha=0.25, color=COLOURS[at])
        legend.append((ax.stairs(shares, bars["edges"], **style.line(at)), str(label)))
    style.finish(ax, "Score", "% of the class", legend + _mark_threshold(ax, document, name))


def calibration(ax: Axes, document: Document, model: str | None = None) -> None:
    """Observed rates against stated probabilities. On the diagonal, probabilities can be taken at their word."""
    found, legend = style.charted(document, "calibration", model, "probabilities"), []
    for at, name, bins in found:
        x, y, low, high = (np.array([one[key] for one in bins]) for key in ("predicted", "observed", "low", "high"))
        if len(found) <= 2:
            ax.vlines(x, low, high, color=style.line(at)["color"], alpha=0.45, linewidth=1.2)
        legend.append((ax.plot(x, y, **style.line(at) | style.dots(at), markersize=4)[0], name))
    legend.append((ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1)[0], "ideal"))
    stated, observed = (
        ("Stated probability", "Observed rate")
        if "positive" in document
        else ("Probability of the likeliest class", "Share right")
    )
    _unit_square(ax, stated, observed, legend)


def confusion_matrix(ax: Axes, document: Document, model: str | None = None, normalize: str | None = None) -> None:
    """One model's confusion matrix, or the baseline's. `normalize` is "true", "pred" or "all"."""
    names = [BASELINE] if model == BASELINE else style.chosen(document, model)
    matrix = style.required([m for m in document.get("confusion", []) if m["model"] in names], "predicted labels")[0]
    shown = most_confused(document)
    cells = normalised(np.array(matrix["counts"], float), normalize)[np.ix_(shown, shown)]
    ax.imshow(cells, cmap="Blues", vmin=0)
    for (row, column), value in np.ndenumerate(cells):
        label = "" if np.isnan(value) else f"{value:.0%}" if normalize else say.count(value)
        colour = "white" if value > 0.55 * np.nanmax(cells) else "black"
        ax.text(column, row, label, ha="center", va="center", fontsize=10 if len(shown) < 7 else 7, color=colour)
    labels = [matrix["classes"][at] for at in shown]
    ax.set_xticks(range(len(shown)), [style.text(label, 14) for label in labels], rotation=45, ha="right")
    style.rows(ax, labels, 14)
    style.finish(ax, "Predicted", "True", grid=False)


def probability_bars(ax: Axes, listed: list[Document]) -> None:
    """Each row's stated probabilities, with its true class marked."""
    bars = [(row, one) for row in listed for one in style.required(row.get("probabilities"), "probabilities")]
    style.required(bars, "mistakes")
    right = [one["class"] == row["truth"] for row, one in bars]
    ax.barh(
        range(len(bars)), [one["value"] for _, one in bars], color=[COLOURS[0] if true else MUTED for true in right]
    )
    style.rows(
        ax,
        [
            f"row {row['row']}: {say.printable(one['class'], 14)}{' (true)' * true}"
            for (row, one), true in zip(bars, right, strict=True)
        ],
        36,
    )
    ax.set_xlim(0, 1)
    style.finish(ax, "Stated probability")


def mistakes(ax: Axes, document: Document, model: str | None = None, n: int = 3) -> None:
    """The class probabilities of the most confident mistakes."""
    probability_bars(ax, say.records(document, "mistakes", model=style.chosen(document, model)[0])[:n])
