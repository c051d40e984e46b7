"""The forest plot: each site, the pooled diamond, and the range for a new site."""

from math import isfinite

from matplotlib.axes import Axes

from truescore.document import wording as say
from truescore.document.across import places_across, sites_of
from truescore.document.records import AcrossRecord, Document
from truescore.report.charts import style
from truescore.report.charts.style import COLOURS, INK, MUTED, PAPER

# The sides of the sites' squares are in points.
_SMALLEST, _LARGEST = 3, 8


def size_of(document: Document, record: AcrossRecord) -> tuple[float, float]:
    """Return the width and height in inches that give each site a readable line."""
    return 6.5, 1.5 + 0.22 * len(sites_of(document, record))


def forest(ax: Axes, document: Document, record: AcrossRecord) -> None:
    """Draw a square for each site, whose area follows its rows, and write every row's figures at the right."""
    entry = document.glossary[record.metric]
    sites = sites_of(document, record)
    most = max(site.rows for site in sites)
    for row, site in enumerate(sites):
        colour = MUTED if site.slice in record.left_out else INK
        if isfinite(site.high - site.low):
            ax.hlines(row, site.low, site.high, color=colour, linewidth=1)
        side = max(_LARGEST * (site.rows / most) ** 0.5, _SMALLEST)
        face = PAPER if site.slice in record.left_out else INK
        ax.plot([site.value], [row], "s", color=colour, markerfacecolor=face, markersize=side)
    row = len(sites)
    corners = [record.low, record.value, record.high, record.value]
    ax.fill(corners, [row, row - 0.38, row, row + 0.38], color=COLOURS[0], linewidth=0.5, zorder=3)
    ax.plot([record.new_low, record.new_high], [row + 1] * 2, "|-", color=COLOURS[0], linewidth=2.5, markersize=8)
    ax.axhline(row - 0.5, color=MUTED, linewidth=0.6)
    ax.axvline(record.value, color=COLOURS[0], linestyle=":", linewidth=1)
    legend = []
    if entry.target is not None:
        legend.append((ax.axvline(entry.target, color=MUTED, linestyle="--", linewidth=1), "ideal"))

    names = [
        f"{say.printable(site.slice, 24)} ({'left out' if site.slice in record.left_out else f'n = {site.rows:,}'})"
        for site in sites
    ]
    style.rows(ax, [*names, "Average", f"A new {say.printable(record.by, 24)}"], 48)
    places = places_across(document, record)
    figures = [say.with_span(site, places) for site in sites]
    right = ax.secondary_yaxis("right")
    right.set_ticks(range(row + 2), [*figures, say.with_span(record, places), say.span(record.at_a_new_site, places)])
    right.tick_params(length=0, labelcolor=INK, labelsize=9, labelfontfamily=style.fonts())
    right.spines["right"].set_visible(False)
    title = document.titled(f"{entry.title} ({document.level} interval)", record.model)
    style.finish(ax, title, legend=legend, grid=False)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
