"""Charts of a search's candidates."""

from math import inf, isfinite
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from truescore.data.arrays import Floats
from truescore.document import wording as say
from truescore.document.details import required
from truescore.document.records import CandidateRecord, Document, SearchRecord
from truescore.errors import unknown
from truescore.inference.estimate import Estimate
from truescore.report.charts import style
from truescore.report.charts.estimates import fold_dots, interval
from truescore.report.charts.style import COLOURS, INK, MUTED
from truescore.report.search_tables import named_candidates

_MOST_LEVELS = 12
_MOST_DOTS = 400
# A race's axis reaches at least this quantile of the gaps to the leader.
_SHOWN_IN_A_RACE = 0.95
# Values that span more than this factor get a logarithmic axis.
_LOG_SPAN = 50
Item = TypeVar("Item")


def _required_search(document: Document) -> SearchRecord:
    """Return the document's search, or refuse the chart if it has none."""
    return required(document.search, "a search")


def _ranked_candidates(document: Document) -> list[CandidateRecord]:
    """Return the search's candidates that have a rank, best first."""
    ranked = (candidate for candidate in _required_search(document).candidates if candidate.rank)
    return sorted(ranked, key=lambda candidate: candidate.rank or 0)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _thinned(items: list[Item]) -> list[Item]:
    """Return evenly spaced items of a long list, so that a chart has only a few hundred dots."""
    return items[:: max(len(items) // _MOST_DOTS, 1)]


def varying_parameters(document: Document) -> dict[str, list[Any]]:
    """Return the values tried for each parameter that varies: numbers in order, then any others."""
    tried: dict[str, dict[str, Any]] = {}
    for candidate in _required_search(document).candidates:
        for name, value in candidate.params.items():
            tried.setdefault(name, {})[repr(value)] = value
    return {
        name: sorted(values.values(), key=lambda value: value if _is_number(value) else inf)
        for name, values in tried.items()
        if len(values) > 1
    }


def heatmap_axes(document: Document) -> list[str]:
    """Return the first two parameters that have few values and occur in one candidate, or [] if no two do."""
    few = [name for name, values in varying_parameters(document).items() if len(values) <= _MOST_LEVELS]
    pairs = ([name for name in few if name in candidate.params][:2] for candidate in _ranked_candidates(document))
    return next((pair for pair in pairs if len(pair) == 2), [])


def _values_of(document: Document, name: str) -> list[Any]:
    """Return the values tried for a parameter, and refuse one that does not vary."""
    varying = varying_parameters(document)
    if name not in varying:
        raise unknown("parameter that varies named", name, varying)
    return varying[name]


def heatmap(ax: Axes, document: Document, x: str | None = None, y: str | None = None) -> None:
    """Draw the best tuning score at each pair of values of two parameters, and frame the chosen candidate."""
    if not (x and y):
        y, x = required(heatmap_axes(document), "two parameters with few values")
    xs, ys = ([repr(value) for value in _values_of(document, name)] for name in (x, y))
    cells = np.full((len(ys), len(xs)), np.nan)
    # The best come last, and so keep their cell.
    worst_first = reversed(_ranked_candidates(document))
    with_both = [candidate for candidate in worst_first if x in candidate.params and y in candidate.params]
    for candidate in required(with_both, "candidates with both parameters"):
        row, column = ys.index(repr(candidate.params[y])), xs.index(repr(candidate.params[x]))
        cells[row, column] = candidate.score
        if candidate.chosen:
            frame = Rectangle((column - 0.46, row - 0.46), 0.92, 0.92, fill=False, linewidth=3, zorder=3)
            ax.add_patch(frame).set_edgecolor(COLOURS[4])
    # Shaded by rank, so that a few very poor candidates do not flatten the differences among the good ones.
    utilities = np.vectorize(document.main.utility)(cells)
    distinct = np.unique(utilities[~np.isnan(cells)])
    shade = np.where(np.isnan(cells), np.nan, np.searchsorted(distinct, utilities) / max(len(distinct) - 1, 1))
    ax.pcolormesh(np.arange(len(xs) + 1) - 0.5, np.arange(len(ys) + 1) - 0.5, shade, cmap="Blues", vmin=-0.15, vmax=1.1)
    _label_cells(ax, cells, shade, say.decimals(_required_search(document).expected))
    edge = Rectangle((-0.5, -0.5), len(xs), len(ys), fill=False, linestyle="--", linewidth=1.2, clip_on=False)
    ax.add_patch(edge).set_edgecolor(INK)
    _value_ticks(ax, _values_of(document, x))
    style.rows(ax, map(say.setting, _values_of(document, y)), 14)
    style.finish(ax, x, y, grid=False)
    ax.spines[["left", "bottom"]].set_visible(False)


def _label_cells(ax: Axes, cells: Floats, shade: Floats, places: int) -> None:
    """Write each heatmap cell's score in as large a type as fits, or write none if that would be too small."""
    labels = {place: say.number(value, places) for place, value in np.ndenumerate(cells) if not np.isnan(value)}
    size = min(9.0, 370 / cells.shape[1] / max(map(len, labels.values())))
    if size < 6:
        return
    for (row, column), label in labels.items():
        colour = "white" if shade[row, column] > style.DARK else "black"
        ax.text(column, row, label, ha="center", va="center", fontsize=size, color=colour)


def _value_ticks(ax: Axes, values: list[Any]) -> None:
    """Label the x axis with a parameter's values, slanted if they are long."""
    labels = [style.text(say.setting(value), 16) for value in values]
    if len(labels) * max(map(len, labels)) > 40:
        ax.set_xticks(range(len(labels)), labels, rotation=35, ha="right")
    else:
        ax.set_xticks(range(len(labels)), labels)


def validation_curve(ax: Axes, document: Document, parameter: str | None = None) -> None:
    """Draw the tuning scores along one parameter, and pick out the best candidate at each value."""
    name = parameter or next(iter(required(varying_parameters(document), "a parameter that varies")))
    values = _values_of(document, name)
    is_continuous = len(values) > _MOST_LEVELS and all(map(_is_number, values))
    positions = {repr(value): value if is_continuous else position for position, value in enumerate(values)}
    with_parameter = (candidate for candidate in _ranked_candidates(document) if name in candidate.params)
    placed = [(positions[repr(candidate.params[name])], candidate) for candidate in with_parameter]
    best = _thinned(sorted(dict(reversed(required(placed, "a candidate with a score"))).items()))
    points = [(position, candidate.score, candidate.std, candidate.train_score) for position, candidate in best]
    x, score, spread, train = np.array(points).T
    has_order = all(_is_number(value) or value is None for value in values)
    # Among sampled candidates, neighbours on one parameter differ in all the others.
    is_joined = has_order and not (is_continuous and len(varying_parameters(document)) > 1)

    all_x, all_scores = zip(*((position, candidate.score) for position, candidate in _thinned(placed)), strict=True)
    ax.plot(all_x, all_scores, "o", color=MUTED, markersize=3, alpha=0.5, markeredgewidth=0)
    (line,) = ax.plot(x, score, **style.dots(0), markersize=4, linestyle="-" if is_joined else "none")
    legend = [(line, "validation")]
    if not is_continuous:
        ax.vlines(x, score - spread, score + spread, color=COLOURS[0], alpha=0.5)
        (line,) = ax.plot(x, train, **style.dots(1), markersize=4, linestyle=":" if is_joined else "none")
        legend.append((line, "training"))
        _value_ticks(ax, values)
    elif values[0] > 0 and values[-1] / values[0] > _LOG_SPAN:
        ax.set_xscale("log")
    legend += [
        (style.ring(ax, position, candidate.score), "chosen") for position, candidate in placed if candidate.chosen
    ]
    if all(map(_is_number, values)):
        for value in (values[0], values[-1]):
            line = ax.axvline(positions[repr(value)], color=MUTED, linestyle="--", linewidth=0.8)
        legend.append((line, "grid's edge"))
    style.finish(ax, name, document.main.title, legend)


def candidates(ax: Axes, document: Document, most: int = 12) -> None:
    """Draw the fold scores, mean and spread of the `most` leading candidates, and ring the chosen one."""
    search = _required_search(document)
    names = {id(candidate): name for name, candidate in named_candidates(search)}
    shown = _ranked_candidates(document)[:most]
    if not any(candidate.chosen for candidate in shown):
        shown[-1] = next(candidate for candidate in search.candidates if candidate.chosen)
    for row, candidate in enumerate(shown):
        fold_dots(ax, row, candidate.folds, 0)
        spread = np.nan_to_num(candidate.std)
        mean = ax.errorbar([candidate.score], [row], xerr=spread, color=INK, marker="|", markersize=9, linewidth=1.2)
        if candidate.chosen:
            winner = style.ring(ax, candidate.score, row)
    style.rows(ax, [names[id(candidate)] for candidate in shown], 30)
    style.finish(ax, document.main.title, legend=[(mean, "mean ± sd"), (winner, "chosen")])


def race(ax: Axes, document: Document) -> None:
    """Draw how far each candidate was behind the leader after each round, until it was dropped."""
    everyone = _required_search(document).candidates
    raced = required([candidate for candidate in everyone if candidate.race], "a search that was raced")
    models = list(dict.fromkeys(candidate.params.get("model") for candidate in raced))
    legend = {}
    # The candidates that got furthest are drawn last, on top.
    raced.sort(key=lambda candidate: (candidate.chosen, len(candidate.race)))
    for candidate in [*_thinned(raced[:-_MOST_DOTS]), *raced[-_MOST_DOTS:]]:
        model = candidate.params.get("model")
        rounds = range(1, len(candidate.race) + 1)
        look: dict[str, Any] = style.dots(models.index(model)) | {"linestyle": "-", "linewidth": 0.8, "alpha": 0.5}
        if candidate.chosen:
            look |= {"color": INK, "linewidth": 2, "alpha": 1}
        name = "chosen" if candidate.chosen else str(model or "candidates")
        (legend[name],) = ax.plot(rounds, candidate.race, **look, markersize=4)
    # A few hopeless candidates would squeeze the others into one line.
    behind = np.concatenate([candidate.race for candidate in raced])
    survivors_gaps = [max(candidate.race) for candidate in raced if len(candidate.race) > 1]
    furthest = max([np.quantile(behind, _SHOWN_IN_A_RACE), *survivors_gaps]) or 1
    last_round = max(len(candidate.race) for candidate in raced)
    ax.set(xticks=range(1, last_round + 1), ylim=(1.1 * furthest, -0.05 * furthest))
    style.finish(
        ax, "Round", f"{document.main.title} behind the leader", [(line, name) for name, line in legend.items()]
    )


def train_vs_validation(ax: Axes, document: Document) -> None:
    """Draw each candidate's validation score against its training score."""
    ranked = _ranked_candidates(document)
    scored = required([candidate for candidate in ranked if isfinite(candidate.train_score)], "training scores")
    points = np.array([(candidate.train_score, candidate.score) for candidate in _thinned(scored)])
    ax.plot(*points.T, "o", color=COLOURS[0], markersize=5, alpha=0.6, markeredgewidth=0)
    ends = [points.min(), points.max()]
    legend = [(ax.plot(ends, ends, color=MUTED, linewidth=1)[0], "no gap")]
    legend += [
        (style.ring(ax, candidate.train_score, candidate.score), "chosen") for candidate in scored if candidate.chosen
    ]
    ax.xaxis.set_major_locator(MaxNLocator(5))
    style.finish(ax, "On a sample of the training rows", "On validation rows", legend)


def expected(ax: Axes, document: Document) -> None:
    """Draw the score to expect on new data, with its interval, above the optimistic tuning score."""
    search = _required_search(document)
    interval(ax, 0, search.expected, 0)
    interval(ax, 1, Estimate(search.tuning_score), 1)
    style.rows(ax, ["Expected", "Tuning (optimistic)"])
    ax.xaxis.set_major_locator(MaxNLocator(4))
    style.finish(ax, document.main.title)
