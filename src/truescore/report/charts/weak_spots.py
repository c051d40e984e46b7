"""The chart of each weak spot against the other rows."""

from matplotlib.axes import Axes

from truescore.document import wording as say
from truescore.document.details import required
from truescore.document.records import Document
from truescore.errors import arg, quote
from truescore.report.charts import style
from truescore.report.charts.estimates import interval
from truescore.report.charts.style import INK, PAPER

MOST_DRAWN = 10


def size_of(document: Document, most: int = MOST_DRAWN) -> tuple[float, float]:
    """Return the width and height in inches that give each spot's rule a few lines."""
    spots = document.exploration.spots if document.exploration else ()
    return 7.0, 1.4 + 0.6 * min(len(spots), most)


def weak_spots(ax: Axes, document: Document, model: str | None, most: int) -> None:
    """Draw the `most` worst spots of one model or of all, each beside the other rows and any rival."""
    record = required(document.exploration, f"weak spots, from {arg('explore')}")
    models = document.chosen_models(model)
    spots = required(
        [spot for spot in record.spots if spot.model in models],
        "a weak spot" if model is None else f"a weak spot of {quote(model)}",
    )[:most]
    legend = {"in the spot": ax.plot([], [], **style.dots(1), linewidth=2.5)[0]}
    labels = []
    for row, spot in enumerate(spots):
        interval(ax, row, spot, 1)
        legend["elsewhere"] = ax.plot([spot.elsewhere], [row], "o", color=INK, markerfacecolor=PAPER)[0]
        kind = spot.kind
        if spot.rival is not None:
            legend["the other model"] = ax.plot([spot.rival_value], [row], "D", color=style.line(0)["color"])[0]
            kind += f" from {say.printable(spot.rival, 16)}"
        whose = f"{say.printable(spot.model, 16)}, " if len(document.models) > 1 else ""
        labels.append(f"{spot.rule} ({whose}{kind})")
    style.rows(ax, labels, 40)
    title = f"{record.title} ({'lower' if record.is_lower_better else 'higher'} is better)"
    style.finish(ax, title, legend=[(handle, name) for name, handle in legend.items()])
