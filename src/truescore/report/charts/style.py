"""What all charts share: colours, text that stays text, and legends."""

from collections.abc import Iterable
from functools import cache
from textwrap import fill
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, ScalarFormatter

from truescore.document.wording import printable

# These are Okabe and Ito's colours, which the colour-blind can tell apart. Dashes and markers differ too, for print.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6bb1", "#999933"]
DASHES: list[Any] = ["-", "--", "-.", ":", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (2, 2)), (0, (8, 2, 1, 2))]
MARKERS = "osD^vP<X"
# The page swaps these for its own theme's colours.
INK, MUTED, FAINT, PAPER = "#1c2430", "#6b7482", "#e1e5ea", "#fffffe"
# Text is white on a cell that is darker than this.
DARK = 0.55
# From here on ticks read 200k and 5M, and not 0.5 with a 1e7 in the corner.
_LARGE = 1e5
_MOST_LINES = 2
_WIDE_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK KR",
    "Malgun Gothic",
    "Apple SD Gothic Neo",
    "Arial Unicode MS",
    "NanumGothic",
)


@cache
def fonts() -> list[str]:
    """Return the font families for charts: the default, then the installed ones that have East Asian glyphs."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]


def text(value: object, longest: int = 28) -> str:
    """Return a value as a printable label in lines of at most `longest` characters, which starts no formula.

    Only a label that would take more than a few lines is cut.
    """
    label = printable(value, _MOST_LINES * longest)
    return (fill(label, longest) if len(label) > longest else label).replace("$", r"\$")


def line(index: int) -> dict[str, Any]:
    """Return matplotlib's keywords for the colour and dashes of the series with this index."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[(index + index // len(DASHES)) % len(DASHES)],
        "linewidth": 1.8,
    }


def dots(index: int) -> dict[str, Any]:
    """Return matplotlib's keywords for the colour and marker of the series with this index."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def ring(ax: Axes, x: float, y: float) -> Any:
    """Draw a ring around a point, and return it for the legend."""
    return ax.plot(
        [x], [y], "o", markersize=13, markerfacecolor="none", markeredgecolor=INK, markeredgewidth=1.5, clip_on=False
    )[0]


def rows(ax: Axes, names: Iterable[object], longest: int = 24) -> None:
    """Name the rows of a chart, the first on top."""
    labels = [text(name, longest) for name in names]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def finish(
    ax: Axes, x_label: str, y_label: str = "", legend: Iterable[tuple[Any, str]] = (), grid: bool = True
) -> None:
    """Give a chart its axis labels, its legend, and the colours and fonts that all charts share."""
    ax.set_xlabel(text(x_label, 55), color=INK)
    ax.set_ylabel(text(y_label, 40), color=INK)
    ax.tick_params(colors=MUTED, labelcolor=INK, labelsize=9, labelfontfamily=fonts())
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        if type(axis.get_major_formatter()) is ScalarFormatter and max(map(abs, axis.get_view_interval())) >= _LARGE:
            axis.set_major_formatter(EngFormatter(sep=""))
    if grid:
        ax.grid(color=FAINT, linewidth=0.7)
    labels = [ax.xaxis.label, ax.yaxis.label, ax.title, *ax.texts]
    if entries := list(legend):
        longest = max(len(name) for _, name in entries)
        # matplotlib hides an entry that starts with an underscore, so each is named after the legend is made.
        box = ax.legend(
            [handle for handle, _ in entries],
            ["x"] * len(entries),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            frameon=False,
            ncols=3 if longest <= 10 else 2 if longest <= 19 else 1,
            fontsize=9,
            labelcolor=INK,
            borderaxespad=0.2,
            columnspacing=1.2,
        )
        for label, (_, name) in zip(box.get_texts(), entries, strict=True):
            label.set_text(text(name, 34))
        labels += box.get_texts()
    for label in labels:
        label.set_fontfamily(fonts())
