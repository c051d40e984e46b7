"""The charts of survival, described as marks for the report to draw."""

from math import isfinite

from truescore.data.output import BASELINE
from truescore.document.details import required
from truescore.document.records import Document
from truescore.document.sections import AxisRow, AxisTable, Guide, Line, Mark, Plot, Strategy, Whiskers
from truescore.errors import check_choice
from truescore.tasks.survival.metrics import horizon_in, number_name
from truescore.tasks.survival.records import RiskGroups

_GROUP_NAMES = (("all rows",), ("low", "high"), ("low", "middle", "high"), ("lowest", "low", "high", "highest"))
# Each model's points stand this share of the axis beside the next model's, so that their intervals stay apart.
_NUDGE = 0.012


def group_names(record: RiskGroups) -> tuple[str, ...]:
    return _GROUP_NAMES[len(record.groups) - 1]


def risk_group_plot(record: RiskGroups, has_competing_events: bool) -> Plot:
    """Plot each group's Kaplan-Meier curve or, with competing events, its cumulative incidence, above those at risk."""
    marks: list[Mark] = []
    at_risk = []
    for style, (name, group) in enumerate(zip(group_names(record), record.groups, strict=True)):
        # A step has the height of the point that ends it, so each risk moves one point on.
        risks = [100 * risk for risk in (0, *group.risk)]
        heights = risks if has_competing_events else [100 - risk for risk in risks]
        label = f"{name} risk" if len(record.groups) > 1 else name
        marks.append(Line(label, style, [*group.times, group.times[-1]], heights, has_steps=True))
        at_risk.append(AxisRow(name, style, [_short_count(count) for count in group.at_risk]))
    end = max(*record.ticks, *(group.times[-1] for group in record.groups)) or 1
    return Plot(
        "Time",
        "Cumulative incidence (%)" if has_competing_events else "Event-free (%)",
        marks,
        x_ticks={tick: _short_count(tick) if tick >= 100_000 else number_name(tick) for tick in record.ticks},
        x_range=(-0.06 * end, 1.02 * end),
        y_range=None if has_competing_events else (-2, 102),
        x_table=AxisTable("Number at risk", at_risk),
    )


def _short_count(count: float) -> str:
    """Write a count in at most six characters, so that neighbours do not touch."""
    if count < 100_000:
        return f"{count:,.0f}"
    return f"{count / 1000:.0f}k" if count < 999_500 else f"{count / 1e6:.3g}M"


def metrics_by_horizon(document: Document) -> dict[str, dict[float, str]]:
    """Return the names of the metrics that the result has at several horizons, by their stem and then by horizon."""
    by_stem: dict[str, dict[float, str]] = {}
    for name in document.glossary:
        if horizon := horizon_in(name):
            by_stem.setdefault(name.partition("@")[0], {})[horizon] = name
    return {stem: dict(sorted(names.items())) for stem, names in by_stem.items() if len(names) > 1}


def title_without_horizon(document: Document, metric: str) -> str:
    return document.glossary[metric].title.rpartition(" at ")[0]


def horizon_plot(document: Document, stem: str | None, model: str | None) -> Plot:
    """Plot a metric with its intervals at each horizon. `stem` is its name without one, by default the first."""
    by_stem = required(metrics_by_horizon(document), "a metric at two or more horizons")
    stem = (stem or next(iter(by_stem))).partition("@")[0]
    check_choice("metric", stem, by_stem, "metric at several horizons named")
    horizons = list(by_stem[stem])
    names = list(by_stem[stem].values())
    models = [name for name in document.chosen_models(model) if document.estimate(name, names[0])]
    marks: list[Mark] = []
    for place, name in enumerate(required(models, f"a model that has {stem}")):
        shift = (place - (len(models) - 1) / 2) * _NUDGE * (horizons[-1] - horizons[0])
        estimates = {
            horizon + shift: estimate
            for horizon, metric in by_stem[stem].items()
            if (estimate := document.estimate(name, metric))
        }
        style = document.model_names.index(name)
        lows = [estimate.low for estimate in estimates.values()]
        marks.append(Whiskers(style, list(estimates), lows, [estimate.high for estimate in estimates.values()]))
        marks.append(Line(name, style, list(estimates), [point.value for point in estimates.values()], has_dots=True))
    entry = document.glossary[names[0]]
    baseline = [document.value(BASELINE, name) for name in names]
    if entry.target is not None:
        marks.append(Guide("ideal", y=entry.target))
    elif not entry.gameable and all(map(isfinite, baseline)):
        marks.append(Strategy("baseline", horizons, baseline))
    ticks = {horizon: number_name(horizon) for horizon in horizons} if len(horizons) <= 6 else {}
    return Plot("Horizon", title_without_horizon(document, names[0]), marks, x_ticks=ticks)
