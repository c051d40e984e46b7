"""Demšar's critical-difference chart: mean ranks on one axis, with bars across the models that are tied."""

from math import ceil, floor

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from truescore.document.sections import CriticalDifference
from truescore.report.charts import style

# Heights are in lines of names, each of which takes so many inches.
_BAR_HEIGHT = 0.45
_LINE_INCHES = 0.33
_AXIS_INCHES = 0.65
_NAME_LENGTH = 16
# Two lines stay this share of the axis apart, so that a dot on a bar belongs to one model.
_LEAST_GAP = 0.02


def height_of(chart: CriticalDifference) -> float:
    """Return the height in inches that gives each name and each bar its room."""
    return _AXIS_INCHES + _LINE_INCHES * _depth(chart)


def _first_line(chart: CriticalDifference) -> float:
    """Return how far under the axis the first names stand, which is below all the bars."""
    return _BAR_HEIGHT * len(chart.groups) + 0.8


def _depth(chart: CriticalDifference) -> float:
    return _first_line(chart) + ceil(len(chart.rows) / 2) - 0.5


def _kept_apart(values: list[float], gap: float) -> list[float]:
    """Return the sorted values, with any that lie nearer than `gap` moved apart to both sides."""
    steps = gap * np.arange(len(values))
    levels = values - steps
    evened = (np.maximum.accumulate(levels) + np.minimum.accumulate(levels[::-1])[::-1]) / 2
    return list(evened + steps)


def draw(ax: Axes, chart: CriticalDifference) -> None:
    """Draw the better half of the models with their names on the left, and the others on the right."""
    values = [row.value for row in chart.rows]
    least = floor(min(values))
    most = max(ceil(max(values)), least + 1)
    margin = 0.03 * (most - least)
    places = _kept_apart(values, _LEAST_GAP * (most - least))
    left = min(least, places[0]) - margin
    right = max(most, places[-1]) + margin
    for position, row in enumerate(chart.rows):
        is_left = position < len(values) / 2
        depth = _first_line(chart) + (position if is_left else len(values) - 1 - position)
        edge = left if is_left else right
        ax.plot(
            [places[position], places[position], edge], [0, depth, depth], color=style.MUTED, linewidth=1, clip_on=False
        )
        name = style.text(row.name, _NAME_LENGTH)
        ax.annotate(
            f"{name} ({row.value:.2f})",
            (edge, depth),
            (-3 if is_left else 3, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
            fontsize=9,
            color=style.INK,
            annotation_clip=False,
        )
    for line, group in enumerate(chart.groups, 1):
        members = [places[position] for position in group]
        heights = [_BAR_HEIGHT * line] * len(group)
        ax.plot(members, heights, "o-", color=style.COLOURS[0], linewidth=2.5, markersize=5.5, zorder=3)
    ax.set(xlim=(left, right), ylim=(_depth(chart), 0), yticks=[])
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    style.finish(ax, chart.axis_title, grid=False)
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set(visible=True, color=style.MUTED)
