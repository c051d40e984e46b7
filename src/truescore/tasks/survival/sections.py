"""The page's sections on survival, and the tables that the terminal shares with them."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, isfinite

from truescore.document import wording as say
from truescore.document.details import figure_for_each, of_model, one_figure, place_heading, required
from truescore.document.records import Document
from truescore.document.sections import Figure, Panel, Plot, Section, Table
from truescore.document.sentences import joined, places_of
from truescore.errors import in_sentence, plural, significant
from truescore.tasks.clinical import sentences as words
from truescore.tasks.clinical.records import ClinicalRecord
from truescore.tasks.clinical.sections import calibration_section, decision_section
from truescore.tasks.phrases import name_of, sentences, share
from truescore.tasks.survival.charts import (
    group_names,
    horizon_plot,
    metrics_by_horizon,
    risk_group_plot,
    title_without_horizon,
)
from truescore.tasks.survival.metrics import horizon_in, number_name
from truescore.tasks.survival.records import FollowUpRecord, MissedEvent, RiskGroup, RiskGroups

# The page has the calibration and the decision curve of at most this many horizons.
_MOST_HORIZONS = 4


def by_time(horizon: float | None) -> str:
    return "" if horizon is None else f"by time {number_name(horizon)}"


def _estimator(follow_up: FollowUpRecord) -> str:
    return "Aalen-Johansen" if follow_up.competing_events else "Kaplan-Meier"


def earlier_miscalibration(document: Document, model: str, last: float) -> list[str]:
    """Return a sentence on the horizons before the last at which a metric of calibration excludes 1, if any does."""
    faulty = {
        horizon
        for estimate in of_model(document.metrics, model)
        if (horizon := horizon_in(estimate.metric)) and horizon < last
        if document.glossary[estimate.metric].target == 1 and (estimate.low > 1 or estimate.high < 1)
    }
    times = joined([number_name(horizon) for horizon in sorted(faulty)])
    where = f"horizon {times}" if len(faulty) == 1 else f"horizons {times}"
    sentence = f"The risks of {name_of(document, model)} are miscalibrated at the earlier {where}; see the details."
    return [sentence] if faulty else []


def follow_up_table(follow_up: FollowUpRecord) -> Table:
    """Tabulate what the rows show of each horizon."""
    rows = [
        [number_name(counts.horizon), f"{counts.events:,}", f"{counts.at_risk:,}", say.percent(counts.observed_risk)]
        for counts in follow_up.horizons
    ]
    note = (
        f"The observed risk is the {_estimator(follow_up)} estimate. The censoring weights come from these same rows. "
        f"The longest duration is {significant(follow_up.longest, 6)}."
    )
    return Table("Follow-up", ["Horizon", "Events by then", "Still at risk", "Observed risk"], rows, notes=[note])


def group_plot(by_model: Sequence[RiskGroups], follow_up: FollowUpRecord, model: str) -> Plot:
    (record,) = required(of_model(by_model, model), "a model's risk groups")
    return risk_group_plot(record, follow_up.competing_events > 0)


def group_section(document: Document, by_model: Sequence[RiskGroups], follow_up: FollowUpRecord) -> Section:
    """Build the section with each model's curves by risk group."""
    question = "How far apart are the risk groups?"
    records = [record for model in document.shown_models for record in of_model(by_model, model)]
    if not records:
        return Section(question)
    caption = "The further apart the curves, the better the model separates the rows."
    figures = figure_for_each(
        document, f"{_estimator(follow_up)} curves by risk group", caption, partial(group_plot, by_model, follow_up)
    )
    note = (
        "The rows are divided into groups by each model's predictions. A row is at risk until its event or its "
        "censoring. The curves have no intervals, and are unsteady where few rows are still at risk."
    )
    tables = [Panel(record.model, [_group_table(document, record, follow_up)]) for record in records]
    # The models' curves stand side by side, and not on a tab each.
    figures = [replace(figure, model=None) for figure in figures]
    return Section(question, note, figures, panels=tables, conclusion=_gap_sentence(document, records[0], follow_up))


def _risk_at(group: RiskGroup, time: float) -> float:
    return group.risk[bisect_right(group.times, time) - 1]


def _shared_time(record: RiskGroups, follow_up: FollowUpRecord) -> float:
    """Return the last horizon that every group reaches, or else the middle one of the ticks that all reach."""
    end = min(group.times[-1] for group in record.groups)
    horizons = [counts.horizon for counts in follow_up.horizons if counts.horizon <= end]
    ticks = [tick for tick in record.ticks if 0 < tick <= end]
    return horizons[-1] if horizons else ticks[(len(ticks) - 1) // 2] if ticks else end


def _gap_sentence(document: Document, record: RiskGroups, follow_up: FollowUpRecord) -> str:
    model = name_of(document, record.model)
    if len(record.groups) == 1:
        return f"All rows get the same prediction from {model}, so there is only one group."
    time = _shared_time(record, follow_up)
    low, high = (share(_risk_at(group, time)) for group in (record.groups[0], record.groups[-1]))
    return (
        f"The observed risk {by_time(time)} is {high} in the group that {model} ranks highest, and {low} in the "
        "lowest group."
    )


def _group_table(document: Document, record: RiskGroups, follow_up: FollowUpRecord) -> Table:
    time = _shared_time(record, follow_up)
    is_risk = record.by == "risk"
    written = say.percent if is_risk else partial(significant, figures=3)
    rows = [
        [
            name,
            " to ".join(dict.fromkeys(map(written, (group.low, group.high)))),
            f"{group.rows:,}",
            f"{group.events:,}",
            say.percent(_risk_at(group, time)),
        ]
        for name, group in zip(group_names(record), record.groups, strict=True)
    ]
    stated = f"Stated risk {by_time(follow_up.horizons[-1].horizon)}" if is_risk else "Score"
    header = ["Group", stated, "Rows", "All events", f"Observed risk {by_time(time)}"]
    return Table(document.titled("Risk groups", record.model), header, rows)


def clinical_sections(document: Document, records: Sequence[ClinicalRecord]) -> list[Section]:
    """Build one section on calibration and one on net benefit, each with the horizons from the last one back."""
    if not records:
        return []
    shown = records[:: -ceil(len(records) / _MOST_HORIZONS)]
    leader = words.ranked_models(document, shown[0])[0]
    calibration = [calibration_section(document, record, by_time(record.horizon)) for record in shown]
    decisions = [decision_section(document, record, by_time(record.horizon)) for record in shown]
    if len(shown) == 1:
        return [*calibration, *decisions]
    left_out = f"Only {len(shown)} of the {len(records):,} horizons are drawn." if len(shown) < len(records) else ""

    def merged(question: str, sections: list[Section], sentence: Callable[..., str]) -> Section:
        verdicts = (sentence(document, record, leader, by_time(record.horizon)) for record in shown)
        return Section(
            question,
            sentences(sections[0].note, left_out),
            _captioned_once([figure for section in sections for figure in section.figures]),
            panels=[panel for section in sections for panel in section.panels],
            conclusion=sentences(*dict.fromkeys(verdicts)) or sections[0].conclusion,
        )

    # The paired differences are drawn for the last horizon only.
    decisions[1:] = [replace(section, figures=section.figures[:1]) for section in decisions[1:]]
    return [
        merged("Can the risks be taken at face value?", calibration, words.calibration_sentence),
        merged("At which thresholds are the risks worth using?", decisions, words.usefulness_sentence),
    ]


def _captioned_once(figures: Sequence[Figure]) -> list[Figure]:
    """Return the figures without any caption that an earlier figure has."""
    captions = [figure.caption for figure in figures]
    return [
        replace(figure, caption="") if figure.caption in captions[:index] else figure
        for index, figure in enumerate(figures)
    ]


def horizon_section(document: Document, follow_up: FollowUpRecord) -> Section:
    """Build the section with each metric over the horizons, and with what the rows show of each horizon."""
    by_stem = metrics_by_horizon(document)
    panels = [Panel("", [follow_up_table(follow_up)])] if follow_up.horizons else []
    if not by_stem:
        counts = follow_up.horizons[-1] if follow_up.horizons else None
        conclusion = counts and (
            f"{plural(counts.events, 'row')} had the event {by_time(counts.horizon)}, and "
            f"{plural(counts.at_risk, 'row was', 'rows were')} followed until then."
        )
        return Section("How many rows reach the horizon?", panels=panels, conclusion=conclusion or "")
    figures = []
    for stem, names in by_stem.items():
        metric = next(iter(names.values()))
        title = f"{title_without_horizon(document, metric)} by horizon"
        figures += one_figure(title, document.glossary[metric].explanation, partial(horizon_plot, document, stem, None))
    note = f"The bars are {document.level} intervals." if document.intervals else ""
    conclusion = _trend_sentence(document, next(iter(by_stem.values())))
    return Section("How do the scores change with the horizon?", note, figures, panels=panels, conclusion=conclusion)


def _trend_sentence(document: Document, names: dict[float, str]) -> str:
    """Give the best model's value on one metric at the first and the last horizon where it is defined."""
    for model in document.shown_models:
        if len(defined := [pair for pair in names.items() if isfinite(document.value(model, pair[1]))]) > 1:
            first, last = (
                f"{say.number(document.value(model, name), places_of(document, defined[-1][1]))} at {number_name(time)}"
                for time, name in (defined[0], defined[-1])
            )
            title = in_sentence(title_without_horizon(document, defined[0][1]))
            return f"For {name_of(document, model)}, {title} is {first} and {last}."
    return "The first metric is defined at fewer than two horizons."


def missed_section(document: Document, missed: Sequence[MissedEvent], horizons: Sequence[float]) -> Section:
    """Build the section that lists each model's most surprising events."""
    question = "Which events came as a surprise?"
    panels = [
        Panel(model, [replace(missed_table(document, model, rows, horizons), is_folded=True)])
        for model in document.shown_models
        if (rows := of_model(missed, model))
    ]
    if not panels:
        return Section(question)
    first = of_model(missed, panels[0].model)[0]
    whose = f" for {first.model}" if len(document.models) > 1 else ""
    conclusion = f"The most surprising event{whose} is that of {first.named}, at time {significant(first.duration, 4)}."
    note = "An event is the more surprising, the earlier it came and the lower the model ranked its row."
    return Section(question, note, panels=panels, conclusion=conclusion)


def missed_table(document: Document, model: str, missed: Sequence[MissedEvent], horizons: Sequence[float]) -> Table:
    header = [place_heading(missed), "Time of the event"]
    header += ["Score"] if missed and missed[0].score is not None else []
    header += [f"Risk {by_time(horizons[-1])}"] if missed and missed[0].risk is not None else []
    rows = [
        [
            str(row.place[1]),
            significant(row.duration, 4),
            *([] if row.score is None else [significant(row.score, 3)]),
            *([] if row.risk is None else [say.percent(row.risk)]),
        ]
        for row in missed
    ]
    return Table(document.titled("Most surprising events", model), header, rows)
