"""A task's chart data, on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from truescore.document import wording as say
from truescore.document.sections import (
    AxisTable,
    Bars,
    CriticalDifference,
    Distribution,
    Drawing,
    Guide,
    Heatmap,
    Highlight,
    HistogramSeries,
    Line,
    Mark,
    Plot,
    Ranking,
    Ribbon,
    Scatter,
    Strategy,
    Truth,
    Whiskers,
)
from truescore.report.charts import critical_difference, style

# A distribution under a plot takes this share of the height.
_STRIP = 0.15
# A bar that holds any rows gets at least this share of the tallest, so that a thin tail shows.
_LEAST_BAR = 0.04
# The height of the x axis with its label, and of each line of a table under it.
_AXIS_POINTS = 36
_LINE_POINTS = 12


def draw(ax: Axes, drawing: Drawing) -> None:
    match drawing:
        case Plot():
            _draw_plot(ax, drawing)
        case Heatmap():
            _draw_heatmap(ax, drawing)
        case Bars():
            _draw_bars(ax, drawing)
        case Ranking():
            _draw_ranking(ax, drawing)
        case CriticalDifference():
            critical_difference.draw(ax, drawing)


def legend_size(drawing: Drawing) -> int:
    """Count the entries in a drawing's legend."""
    marks = drawing.marks if isinstance(drawing, Plot) else ()
    return sum(bool(getattr(mark, "name", "")) for mark in marks)


def _draw_plot(ax: Axes, plot: Plot) -> None:
    legend = [entry for mark in plot.marks if (entry := _draw_mark(ax, mark))]
    if plot.is_square:
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    elif plot.x_ticks:
        ax.set_xticks(list(plot.x_ticks), [style.text(label, 16) for label in plot.x_ticks.values()])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if plot.x_range:
        ax.set_xlim(plot.x_range)
    if plot.y_range:
        _set_y_range(ax, *plot.y_range, has_strip=any(isinstance(mark, Distribution) for mark in plot.marks))
    if not plot.has_y_scale:
        ax.set_yticks([])
    if plot.x_table:
        _draw_axis_table(ax, plot.x_table, list(plot.x_ticks))
    style.finish(ax, plot.x_label, plot.y_label, legend)


def _draw_axis_table(ax: Axes, table: AxisTable, ticks: list[float]) -> None:
    """Write a table under the x axis's label, with each row's name left of the axes and in its curve's colour."""

    def write(text: str, line: int, x: float | None = None, **look: Any) -> None:
        usual: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": 8.5, "color": style.INK}
        ax.annotate(
            style.text(text),
            (x or 0, 0),
            (-4 if x is None else 0, -_AXIS_POINTS - _LINE_POINTS * line),
            xycoords=("axes fraction" if x is None else "data", "axes fraction"),
            textcoords="offset points",
            annotation_clip=False,
            **usual | look,
        )

    write(table.title, 0, ha="left", fontweight="bold")
    for line, row in enumerate(table.rows, 1):
        write(row.name, line, ha="right", color=style.line(row.style)["color"])
        for x, cell in zip(ticks, row.cells, strict=True):
            write(cell, line, x)


def height_under(drawing: Drawing) -> float:
    """Return the height in inches of any table under a drawing."""
    table = drawing.x_table if isinstance(drawing, Plot) else None
    return (len(table.rows) + 1) * _LINE_POINTS / 72 if table else 0.0


def _set_y_range(ax: Axes, low: float, high: float, has_strip: bool) -> None:
    """Set the y axis to this range, with room under it for a distribution, where the axis has no ticks."""
    if has_strip:
        ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
        ax.set_yticks(ticks[ticks >= low])
        low -= (high - low) * _STRIP / (1 - _STRIP)
    ax.set_ylim(low, high)


def _draw_mark(ax: Axes, mark: Mark) -> tuple[Artist, str] | None:
    """Draw one mark of a plot, and return its legend entry if it has one."""
    if isinstance(mark, Guide):
        return _draw_guide(ax, mark), mark.name
    if isinstance(mark, Truth):
        return ax.plot(mark.x, mark.y, "o", color=style.INK, markersize=3, zorder=3)[0], mark.name
    if isinstance(mark, Strategy):
        return ax.plot(mark.x, mark.y, color=style.INK, linewidth=1, linestyle=":")[0], mark.name
    look = style.line(mark.style)
    match mark:
        case Line():
            if mark.has_dots:
                look |= style.dots(mark.style) | {"markersize": 4}
            if not mark.is_joined:
                look["linestyle"] = "none"
            return ax.plot(mark.x, mark.y, drawstyle="steps-pre" if mark.has_steps else "default", **look)[0], mark.name
        case HistogramSeries():
            if mark.is_filled:
                ax.stairs(mark.heights, mark.edges, fill=True, alpha=0.25, color=look["color"])
            return ax.stairs(mark.heights, mark.edges, **look), mark.name
        case Ribbon():
            band = ax.fill_between(mark.x, mark.low, mark.high, color=look["color"], alpha=0.2, linewidth=0)
            return (band, mark.name) if mark.name else None
        case Distribution():
            shares = np.array(mark.heights) / (max(mark.heights) or 1)
            heights = 0.85 * _STRIP * np.where(shares > 0, np.maximum(shares, _LEAST_BAR), 0)
            ax.stairs(
                heights, mark.edges, fill=True, alpha=0.5, color=look["color"], transform=ax.get_xaxis_transform()
            )
        case Highlight():
            ax.plot([mark.x], [mark.y], **style.dots(mark.style), markersize=8, markeredgecolor=style.PAPER, zorder=3)
        case Scatter():
            ax.plot(mark.x, mark.y, "o", color=look["color"], markersize=3, alpha=0.5, markeredgewidth=0)
        case Whiskers():
            ax.vlines(mark.x, mark.low, mark.high, color=look["color"], alpha=0.45, linewidth=1.2)
    return None


def _draw_guide(ax: Axes, guide: Guide) -> Artist:
    """Draw a vertical, horizontal or diagonal reference line, and return it."""
    if guide.x is not None:
        return ax.axvline(guide.x, color=style.INK, linewidth=1, linestyle=":")
    if guide.y is not None:
        return ax.axhline(guide.y, color=style.MUTED, linewidth=1)
    return ax.plot(guide.diagonal, guide.diagonal, color=style.MUTED, linewidth=1)[0]


def _draw_heatmap(ax: Axes, heatmap: Heatmap) -> None:
    cells = heatmap.cells
    font_size = 10 if len(heatmap.labels) < 7 else 7
    # Unlike an image, a mesh stays a vector drawing in PDF and SVG.
    edges = np.arange(len(cells) + 1) - 0.5
    ax.pcolormesh(edges, edges, cells, cmap="Blues", vmin=0)
    ax.set_aspect("equal")
    for (row, column), value in np.ndenumerate(cells):
        if not np.isnan(value):
            label = f"{value:.0%}" if heatmap.has_shares else say.count(value)
            colour = "white" if value > style.DARK * np.nanmax(cells) else "black"
            ax.text(column, row, label, ha="center", va="center", fontsize=font_size, color=colour)
    ax.set_xticks(range(len(cells)), [style.text(label, 14) for label in heatmap.labels], rotation=45, ha="right")
    style.rows(ax, heatmap.labels, 14)
    style.finish(ax, heatmap.x_label, heatmap.y_label, grid=False)


def _draw_bars(ax: Axes, chart: Bars) -> None:
    colours = [style.COLOURS[0] if bar.is_marked else style.MUTED for bar in chart.bars]
    ax.barh(range(len(chart.bars)), [bar.share for bar in chart.bars], color=colours)
    style.rows(ax, [bar.label for bar in chart.bars], 36)
    ax.set_xlim(0, 1)
    style.finish(ax, chart.title)


def _draw_ranking(ax: Axes, ranking: Ranking) -> None:
    for position, row in enumerate(ranking.rows):
        colour = style.COLOURS[1 if row.is_marked else 0]
        if np.isfinite([row.low, row.high]).all():
            ax.hlines(position, row.low, row.high, color=colour, linewidth=1.8)
        ax.plot([row.value], [position], "D" if row.is_marked else "o", color=colour, clip_on=False)
    reference = ranking.reference
    legend = [(_draw_guide(ax, Guide(reference.name, x=reference.value)), reference.name)] if reference else []
    style.rows(ax, [row.name for row in ranking.rows], 36)
    style.finish(ax, ranking.axis_title, legend=legend)
