"""The page's charts that matplotlib draws, as inline SVG in the page's own colours."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import StringIO
from threading import Lock
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from truescore.document.records import Document, SearchRecord
from truescore.document.sections import CriticalDifference, Figure, Ranking
from truescore.errors import InputError
from truescore.report.blocks import Chart
from truescore.report.charts import critical_difference, drawings, estimates, search, style
from truescore.report.tracks import ranking_track

_THEME = {style.INK: "var(--ink)", style.MUTED: "var(--muted)", style.FAINT: "var(--line)", style.PAPER: "var(--paper)"}
_THEME |= {colour: f"var(--c{index})" for index, colour in enumerate(style.COLOURS)}
# Sizes are in inches.
_WIDTH, _HEIGHT = 4.6, 3.5
# Each entry adds this height to a legend of more than one line.
_LEGEND_ENTRY_HEIGHT = 0.12
_ENTRIES_A_LINE = 3
_MOST_VALIDATION_CURVES = 6
# matplotlib's settings belong to the whole process, so charts are drawn one at a time.
_DRAWING = Lock()


def _render_svg(draw: Callable[[Axes], None], height: float, salt: str) -> Markup:
    """Run `draw` on new axes and return the chart as inline SVG. `salt` keeps its ids apart from other charts'."""
    # Text stays text, in the reader's own fonts, so a glyph that matplotlib lacks does no harm.
    settings: Any = matplotlib.rcParamsDefault | {"svg.fonttype": "none", "svg.hashsalt": salt}
    with (
        _DRAWING,
        matplotlib.rc_context({key: value for key, value in dict.items(settings) if key != "backend"}),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        figure = Canvas((_WIDTH, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(
            drawn := StringIO(),
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    svg = re.sub(r"<[^>]+>", _themed_tag, drawn.getvalue()[drawn.getvalue().index("<svg") :])
    return Markup(_compact(svg))


def _compact(svg: str) -> str:
    """Return an SVG without indentation, idle groups or its style sheet, and with each run of markers styled once."""

    def styled_once(run: re.Match[str]) -> str:
        return f"<g{run[1]}>{run[0].replace(run[1], '')}</g>"

    is_bare: list[bool] = []

    def unless_bare(group: re.Match[str]) -> str:
        if group[0] == "</g>":
            return "" if is_bare.pop() else group[0]
        is_bare.append(group[0] == "<g>")
        return "" if is_bare[-1] else group[0]

    svg = re.sub(r"<style.*?</style>", "", re.sub(r">\s*\n\s*<", "><", svg))
    svg = re.sub(r"<g(?: [^>]*[^/>])?>|</g>", unless_bare, svg)
    return re.sub(r'<use [^>]*?( style="[^"]*")/>(?:<use [^>]*?\1/>)+', styled_once, svg)


def _themed_tag(tag: re.Match[str]) -> str:
    """Return an SVG tag with the page's theme colours, shorter numbers, and no needless attributes.

    Users' text is escaped and lies between tags, so only our own attributes are touched.
    """
    text = re.sub(r' id="\w+_\d+"| xmlns(:\w+)?="[^"]*"|font-family: [^;"]*;? ?|xlink:', "", tag[0])
    text = re.sub(r' transform="rotate\(-0 [^"]*"', "", text)
    text = re.sub(r"#[0-9a-f]{6}\b", lambda colour: _THEME.get(colour[0], colour[0]), text)
    # Faint dots would vanish on a dark page, which sets this variable.
    text = re.sub(r"fill-opacity: (0\.[5-7])\b", r"fill-opacity: var(--faint, \1)", text)
    # A tenth of a point is too fine to see, except in the outline of a small marker.
    spare_digits = r"(\d\.\d\d)\d+" if " id=" in text else r"(\d\.\d)\d{3,}"
    text = re.sub(r"\s+", " ", text if "transform=" in text else re.sub(spare_digits, r"\1", text))
    return re.sub(r" ([ML]) ", r"\1", re.sub(r"([:;]) ", r"\1", text))


def _height_with_legend(entries: int) -> float:
    """Return a chart's height in inches, with room for a legend of so many entries."""
    return _HEIGHT + _LEGEND_ENTRY_HEIGHT * entries if entries > _ENTRIES_A_LINE else _HEIGHT


def drawn(figures: Iterable[Figure]) -> list[Chart]:
    """Turn a section's figures into charts: a ranking as a track, and any other as SVG."""
    charts = []
    for figure in figures:
        if isinstance(figure.drawing, Ranking):
            charts.append(Chart(figure.title, figure.caption, ranking_track(figure.drawing), is_broad=True))
        else:
            height = _height_with_legend(drawings.legend_size(figure.drawing)) + drawings.height_under(figure.drawing)
            if isinstance(figure.drawing, CriticalDifference):
                height = critical_difference.height_of(figure.drawing)
            svg = _render_svg(partial(drawings.draw, drawing=figure.drawing), height, figure.title)
            charts.append(Chart(figure.title, figure.caption, svg))
    return charts


def _try_chart(
    document: Document, draw: Callable[[Axes, Document], None], title: str, caption: str, height: float = _HEIGHT
) -> Iterator[Chart]:
    """Yield the chart that `draw` makes of the document, or nothing if the result lacks what it needs."""
    try:
        yield Chart(title, caption, _render_svg(lambda ax: draw(ax, document), height, title))
    except InputError:
        return


def splits(document: Document) -> Iterator[Chart]:
    """Yield the chart of which rows train and which test in each split, if the result has splits."""
    if study := document.cross_validation:
        caption = "A model never sees the rows that it is tested on."
        yield from _try_chart(document, estimates.splits, "The splits", caption, 1.3 + 0.28 * len(study.diagram.rows))


def learning_curve(document: Document) -> Iterator[Chart]:
    """Yield the learning curve, if one was computed."""
    if document.cross_validation and document.cross_validation.learning_curve:
        caption = "If the solid line is still improving at the right, more training rows would help."
        height = _height_with_legend(len(document.models) + 1)
        yield from _try_chart(document, estimates.learning_curve, "Learning curve", caption, height)


def search_charts(document: Document) -> Iterator[Chart]:
    """Yield the charts of a search's race or grid, and of its training scores."""
    if document.search is None:
        return
    if document.search.is_race:
        caption = "The search dropped the worst candidates after each round. Each line is a candidate."
        yield from _try_chart(document, search.race, "The race", caption)
    else:
        yield from _score_by_parameter(document, document.search)
    caption = "Each dot is a candidate. A candidate far from the line has memorised its training rows."
    yield from _try_chart(document, search.train_vs_validation, "Training and validation", caption)


def _score_by_parameter(document: Document, record: SearchRecord) -> Iterator[Chart]:
    """Yield a heatmap of the tuning scores, and a curve for each parameter unless the heatmap shows them all."""
    varying = list(search.varying_parameters(document))
    pair = set(search.heatmap_axes(document))
    all_have_both = all(pair <= set(candidate.params) for candidate in record.candidates)
    heatmap_shows_all = set(varying) == pair and all_have_both
    caption = "Darker is better. The winner is framed, and the edge of the grid is dashed."
    if not heatmap_shows_all:
        caption += " Each cell shows the best score over the other settings."
    yield from _try_chart(document, search.heatmap, "Tuning scores", caption)
    caption = "Blue marks the best candidate at each value, and grey dots are the other candidates."
    for name in [] if heatmap_shows_all else varying[:_MOST_VALIDATION_CURVES]:
        draw = partial(search.validation_curve, parameter=name)
        yield from _try_chart(document, draw, f"Tuning score by {name}", caption)
