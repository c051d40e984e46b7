"""Charts of a search's candidates."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from truescore.errors import unknown
from truescore.report import wording as say
from truescore.report.charts import style
from truescore.report.charts.estimates import fold_dots, interval
from truescore.report.charts.style import COLOURS, INK, MUTED
from truescore.report.wording import Document

MOST_LEVELS = 12
_MOST_DOTS = 400


def _search(document: Document) -> Document:
    return dict(style.required(document.get("search"), "a search"))


def _direction(document: Document) -> int:
    return 1 if document["glossary"][document["main_metric"]]["best"] == "higher" else -1


def _ranked(document: Document) -> list[Document]:
    return sorted((c for c in _search(document)["candidates"] if c["score"] is not None), key=lambda c: c["rank"])


def _winner(document: Document) -> Document:
    return say.record(_search(document), "candidates", chosen=True)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def levels(document: Document) -> dict[str, list[Any]]:
    """The values of each parameter that varies: numbers in order, then any others."""
    found: dict[str, dict[str, Any]] = {}
    for candidate in _search(document)["candidates"]:
        for name, value in candidate["params"].items():
            found.setdefault(name, {})[repr(value)] = value
    return {
        name: sorted(values.values(), key=lambda value: (0, value) if _is_number(value) else (1, 0))
        for name, values in found.items()
        if len(values) > 1
    }


def heatmap_axes(document: Document) -> list[str]:
    """The first two parameters with few values that occur together."""
    few = [name for name, values in levels(document).items() if len(values) <= MOST_LEVELS]
    pairs = ([name for name in few if name in candidate["params"]][:2] for candidate in _ranked(document))
    return next((pair for pair in pairs if len(pair) == 2), [])


def _values_of(document: Document, name: str) -> list[Any]:
    if name not in levels(document):
        raise unknown("parameter that varies named", name, levels(document))
    return levels(document)[name]


def heatmap(ax: Axes, document: Document, x: str | None = None, y: str | None = None) -> None:
    """The tuning score over two parameters, at the best of any others. The winner is framed; the edge is dashed."""
    y, x = (y, x) if x and y else style.required(heatmap_axes(document), "two parameters with few values")
    xs, ys = ([repr(value) for value in _values_of(document, name)] for name in (x, y))
    cells = np.full((len(ys), len(xs)), np.nan)
    having = [
        candidate for candidate in reversed(_ranked(document)) if x in candidate["params"] and y in candidate["params"]
    ]
    for candidate in style.required(having, "candidates with both parameters"):
        place = ys.index(repr(candidate["params"][y])), xs.index(repr(candidate["params"][x]))
        cells[place] = candidate["score"]
        if candidate["chosen"]:
            ax.add_patch(
                Rectangle(
                    (place[1] - 0.46, place[0] - 0.46),
                    0.92,
                    0.92,
                    fill=False,
                    edgecolor="#e69f00",
                    linewidth=3,
                    zorder=3,
                )
            )
    # Shaded by rank, so that a few very poor candidates do not flatten the differences among the good ones.
    distinct = np.unique(cells[~np.isnan(cells)] * _direction(document))
    shade = np.where(
        np.isnan(cells), np.nan, np.searchsorted(distinct, cells * _direction(document)) / max(len(distinct) - 1, 1)
    )
    ax.pcolormesh(np.arange(len(xs) + 1) - 0.5, np.arange(len(ys) + 1) - 0.5, shade, cmap="Blues", vmin=-0.15, vmax=1.1)
    places = say.decimals(_search(document)["expected"])
    labels = {place: say.number(value, places) for place, value in np.ndenumerate(cells) if not np.isnan(value)}
    size = min(9.0, 370 / len(xs) / max(map(len, labels.values())))
    for (row, column), label in labels.items() if size >= 6 else ():
        ax.text(
            column,
            row,
            label,
            ha="center",
            va="center",
            fontsize=size,
            color="white" if shade[row, column] > 0.55 else "black",
        )
    ax.add_patch(
        Rectangle(
            (-0.5, -0.5), len(xs), len(ys), fill=False, edgecolor=INK, linestyle="--", linewidth=1.2, clip_on=False
        )
    )
    _level_ticks(ax, _values_of(document, x))
    style.rows(ax, map(say.setting, _values_of(document, y)), 14)
    style.finish(ax, x, y, grid=False)
    ax.spines[["left", "bottom"]].set_visible(False)


def _level_ticks(ax: Axes, values: list[Any]) -> None:
    labels = [style.text(say.setting(value), 16) for value in values]
    crowded = len(labels) * max(map(len, labels)) > 40
    ax.set_xticks(range(len(labels)), labels, rotation=35 if crowded else 0, ha="right" if crowded else "center")


def validation_curve(ax: Axes, document: Document, parameter: str | None = None) -> None:
    """The tuning score along one parameter: the best candidate at each value, with its spread over folds."""
    name = parameter or next(iter(style.required(levels(document), "a parameter that varies")))
    values = _values_of(document, name)
    continuous = len(values) > MOST_LEVELS and all(map(_is_number, values))
    place = {repr(value): value if continuous else at for at, value in enumerate(values)}
    placed = [(place[repr(c["params"][name])], c) for c in _ranked(document) if name in c["params"]]
    best = dict(sorted(dict(reversed(style.required(placed, "a candidate with a score"))).items()))
    score, spread, train = (np.array([c[key] for c in best.values()], float) for key in ("score", "std", "train_score"))
    joined = (
        "-"
        if all(_is_number(value) or value is None for value in values)
        and not (continuous and len(levels(document)) > 1)
        else "none"
    )
    others = placed[:: max(len(placed) // _MOST_DOTS, 1)]
    ax.plot(
        [x for x, _ in others],
        [c["score"] for _, c in others],
        "o",
        color=MUTED,
        markersize=3,
        alpha=0.5,
        markeredgewidth=0,
    )
    kept = slice(None, None, max(len(best) // _MOST_DOTS, 1))
    legend = [
        (ax.plot(list(best)[kept], score[kept], **style.dots(0), markersize=4, linestyle=joined)[0], "validation")
    ]
    if not continuous:
        ax.vlines(list(best), score - spread, score + spread, color=COLOURS[0], alpha=0.5)
        legend.append(
            (
                ax.plot(list(best), train, **style.dots(1), markersize=4, linestyle=":" if joined == "-" else joined)[
                    0
                ],
                "training",
            )
        )
        _level_ticks(ax, values)
    elif values[0] > 0 and values[-1] / values[0] > 50:
        ax.set_xscale("log")
    legend += [(style.ring(ax, x, c["score"]), "chosen") for x, c in placed if c["chosen"]]
    if all(map(_is_number, values)):
        edges = [
            ax.axvline(place[repr(value)], color=MUTED, linestyle="--", linewidth=0.8)
            for value in (values[0], values[-1])
        ]
        legend.append((edges[0], "grid's edge"))
    style.finish(ax, name, say.title_of(document), legend)


def candidates(ax: Axes, document: Document, n: int = 12) -> None:
    """The leading candidates' fold scores, with their mean and spread. The winner is ringed."""
    shown = _ranked(document)[:n]
    shown = shown if any(c["chosen"] for c in shown) else [*shown[:-1], _winner(document)]
    for row, candidate in enumerate(shown):
        fold_dots(ax, row, candidate["folds"], 0)
        spread = candidate["std"] or 0
        mean = ax.errorbar([candidate["score"]], [row], xerr=spread, color=INK, marker="|", markersize=9, linewidth=1.2)
        if candidate["chosen"]:
            winner = style.ring(ax, candidate["score"], row)
    # A conditional parameter tells candidates apart even if it has a single value.
    everyone, varying = _search(document)["candidates"], levels(document)
    names = [
        n
        for n in dict.fromkeys(n for c in shown for n in c["params"])
        if n in varying or any(n not in c["params"] for c in everyone)
    ]
    style.rows(
        ax, [", ".join(say.setting(c["params"][name]) for name in names if name in c["params"]) for c in shown], 22
    )
    style.finish(
        ax,
        say.title_of(document),
        ", ".join(name.rpartition("__")[2] for name in names),
        [(mean, "mean ± sd"), (winner, "chosen")],
    )


def train_vs_validation(ax: Axes, document: Document) -> None:
    """Each candidate on its own training rows and on new ones. Far from the line, it has memorised."""
    scored = style.required([c for c in _ranked(document) if c["train_score"] is not None], "training scores")
    shown = scored[:: max(len(scored) // _MOST_DOTS, 1)]
    train, score = ([c[key] for c in shown] for key in ("train_score", "score"))
    ax.plot(train, score, "o", color=COLOURS[0], markersize=5, alpha=0.6, markeredgewidth=0)
    ends = [min(*train, *score), max(*train, *score)]
    legend = [(ax.plot(ends, ends, color=MUTED, linewidth=1)[0], "no gap")]
    legend += [(style.ring(ax, c["train_score"], c["score"]), "chosen") for c in scored if c["chosen"]]
    ax.xaxis.set_major_locator(MaxNLocator(5))
    style.finish(ax, "On a sample of the training rows", "On validation rows", legend)


def expected(ax: Axes, document: Document) -> None:
    """The winner's tuning score beside the score to expect on new data."""
    search = _search(document)
    interval(ax, 0, search["expected"], 0)
    interval(ax, 1, {"value": search["tuning_score"]}, 1)
    style.rows(ax, ["Expected", "Tuning (optimistic)"])
    ax.xaxis.set_major_locator(MaxNLocator(4))
    style.finish(ax, say.title_of(document))
