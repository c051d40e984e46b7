"""The chart on the page's first screen, which shows the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan

from truescore.analysis.requirements import RuleResult
from truescore.document import wording as say
from truescore.document.answer import Answer
from truescore.document.contest import contest_of
from truescore.document.records import Document
from truescore.document.sections import Reference, Slider
from truescore.document.sentences import model_in_words
from truescore.document.slice_grid import slice_grids
from truescore.report.blocks import Chart
from truescore.report.chapters import phrases
from truescore.report.chapters.comparison import gap_track
from truescore.report.chapters.periods import timeline_chart
from truescore.report.chapters.slices import anchor_of
from truescore.report.tables import threshold_heading
from truescore.report.tracks import Track, TrackRow

_MOST_MODELS = 8
_MOST_PLACES = 12
# These lengths are in characters.
_PARAGRAPH_LENGTH = 160
_TOO_SHORT_ALONE = 45
# About this many characters of text are as tall as one row of the chart, and its title and key take so many rows.
_CHARACTERS_A_ROW = 60
_ROWS_AROUND_THE_CHART = 5


@dataclass(frozen=True)
class Part:
    """The rows that had one outcome, such as the positive rows that were missed. `tone` names its colour."""

    name: str
    tone: str
    count: float
    share: float


@dataclass(frozen=True)
class Split:
    """A bar that divides some rows between two outcomes."""

    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Outcome:
    """The chart of what a threshold flags, finds and misses."""

    title: str
    caption: str
    splits: Sequence[Split]


@dataclass(frozen=True)
class Place:
    """The overall leader's rank among the models on one slice."""

    name: str
    rank: int


@dataclass(frozen=True)
class Places:
    by: str
    anchor: str
    places: Sequence[Place]


@dataclass(frozen=True)
class Opening:
    """What the first screen adds to the answer. Its chart is either the models' intervals or a threshold's outcome."""

    # The answer's supporting sentences, joined into paragraphs.
    support: Sequence[str]
    places: Places | None
    charts: Sequence[Chart]
    # This explains the charts' signs, by the name of each sign's class in the style sheet.
    key: dict[str, str]
    outcome: Outcome | None
    # The highlights go in whichever column is shorter.
    has_highlights_under_chart: bool


def opening_of(document: Document, answer: Answer, slider: Slider | None) -> Opening:
    """Choose and lay out the chart that shows the answer."""
    if document.monitoring:
        return Opening(answer.support, None, [timeline_chart(document, document.monitoring)], {}, None, True)
    rule = phrases.rule_on_another_metric(document)
    outcome = _outcome(document, slider) if slider else None
    charts = []
    if not outcome:
        charts = (
            [_main_chart(document), *_difference_charts(document)] if rule is None else [_rule_chart(document, rule)]
        )
    chart_rows = len(outcome.splits) * 3 if outcome else sum(_ROWS_AROUND_THE_CHART for _ in charts[1:])
    chart_rows += _ROWS_AROUND_THE_CHART + (0 if outcome else min(len(document.models), _MOST_MODELS))
    texts = [*answer.support, *(f"{caveat.title} {caveat.lead}" for caveat in answer.caveats)]
    text_rows = sum(1 + len(text) / _CHARACTERS_A_ROW for text in texts) + len(document.requirements)
    key = {} if outcome else _key(document, charts[0])
    return Opening(_paragraphs(answer.support), _places(document), charts, key, outcome, text_rows > chart_rows)


def _paragraphs(sentences: Sequence[str]) -> list[str]:
    """Join successive short sentences into paragraphs."""
    paragraphs: list[str] = []
    for sentence in sentences:
        if paragraphs and (len(paragraphs[-1] + sentence) < _PARAGRAPH_LENGTH or len(sentence) < _TOO_SHORT_ALONE):
            paragraphs[-1] += f" {sentence}"
        else:
            paragraphs.append(sentence)
    return paragraphs


def _places(document: Document) -> Places | None:
    """Return the leader's rank on each slice of the first column where it trails, if that has only a few slices."""
    for position, grid in enumerate(slice_grids(document) if document.main.best != "neither" else ()):
        scored = (row for row in grid.rows if (record := row.cells[0].record) and isfinite(record.value))
        # A bare number beside a rank would read as another rank.
        places = [
            Place(f"{grid.by} {row.name}" if row.name.isdigit() else row.name, row.leaders_rank) for row in scored
        ]
        if len(places) <= _MOST_PLACES and any(place.rank > 1 for place in places):
            return Places(grid.by, anchor_of(position), places)
    return None


def _main_chart(document: Document) -> Chart:
    """Chart the leading models' intervals on the main metric, against the baseline and any rule's bar."""
    models = document.shown_models
    rows = [
        TrackRow(say.printable(model, 60) if len(models) > 1 else "", estimate, "main" if place == 0 else "plain")
        for place, model in enumerate(models[:_MOST_MODELS])
        if (estimate := document.estimate(model))
    ]
    if document.final_model and phrases.has_only_a_promise(document):
        promised = (score for score in document.final_model.expected if score.metric == document.main_metric)
        rows = [TrackRow("The saved model", score, "main") for score in promised]
    track = Track(rows, phrases.mark_of(document, document.main_metric), _required(document))
    caption = f"These are the {_MOST_MODELS} leading models of {len(models):,}." if len(models) > _MOST_MODELS else ""
    if document.gate and document.gate.is_leaking:
        caption += f" {phrases.LEAKING}"
    title = f"{document.main.title}, where {phrases.direction(document.main)}"
    return Chart(title, caption.strip(), track, subtitle=document.main.explanation)


def _rule_chart(document: Document, rule: RuleResult) -> Chart:
    """Chart the figures that decide a rule, for each model that it applies to, against its bar."""
    results = [result for result in phrases.rules_by_concern(document) if result.rule == rule.rule]
    rows = [
        TrackRow(
            say.printable(result.model, 60) if len(document.models) > 1 else "", result, "main" if result else "weak"
        )
        for result in results[:_MOST_MODELS]
    ]
    entry = document.glossary.get(rule.metric)
    measure = entry.title if entry else rule.metric
    if rule.against is not None:
        measure += f" minus that of {model_in_words(rule.against)}"
    track = Track(rows, bar=Reference("Required", rule.bar), is_signed=rule.against is not None)
    return Chart(
        f"{measure}, for the rule {rule.rule}",
        f"{rule.reason[0].upper()}{rule.reason[1:]}." if rule.reason else "",
        track,
        subtitle=entry.explanation if entry else "",
    )


def _required(document: Document) -> Reference | None:
    """Return the bar of the first rule that holds the main metric to a number, or None if no rule does."""
    rules = (
        rule
        for rule in phrases.rules_by_concern(document)
        if rule.metric == document.main_metric and rule.against is None
    )
    return next((Reference("Required", rule.bar) for rule in rules), None)


def _key(document: Document, chart: Chart) -> dict[str, str]:
    """Explain the dots, bars and lines of the main chart."""
    key = {"estimate": phrases.interval_key(document)}
    if document.intervals and phrases.rule_on_another_metric(document) is not None:
        # A rule on slices is judged at a stricter level than the result's.
        key["estimate"] = (
            "The dot is the measured value. The bar is the interval in which the true value very likely lies."
        )
    references = chart.drawn.references if isinstance(chart.drawn, Track) else {}
    if "mark" in references and document.main.target is None:
        key["mark"] = phrases.baseline_key(document)
    if "bar" in references:
        key["rule-bar"] = "A rule holds only if the whole interval clears its line."
    return key


def _difference_charts(document: Document) -> list[Chart]:
    """Chart the leader's difference from its only rival against zero, or return no chart for other results."""
    if len(document.models) != 2:
        return []
    contest = contest_of(document)
    gaps = [rival.gap.reversed() for rival in contest.rivals if rival.gap and isfinite(rival.gap.value)]
    if not gaps:
        return []
    leader, rival = (say.printable(model, 40) for model in document.shown_models)
    subtitle = "If the bar crosses zero, the difference could be chance." if document.intervals else ""
    return [Chart(f"{leader} minus {rival}", "", gap_track([TrackRow("", gaps[0], "main")]), subtitle=subtitle)]


def _outcome(document: Document, slider: Slider) -> Outcome | None:
    """Chart what the chosen or saved threshold does, or return None if the result has no such threshold."""
    final = document.final_model
    is_chosen = document.threshold or (final and final.threshold is not None and not phrases.has_fold_means(document))
    curve = slider.curves[0]
    if not is_chosen or phrases.has_only_a_promise(document) or curve.start not in curve.thresholds:
        return None
    hits = curve.tp[curve.first]
    alarms = curve.fp[curve.first]
    false_alarms = "false alarm" if alarms == 1 else "false alarms"
    one_row, rows = document.row_names
    label = say.printable(slider.positive, 40)
    splits = [
        _split(
            f"Of the {say.count(curve.positives)} positive {rows} (class {label})",
            ("found", "found", hits),
            ("missed", "missed", curve.positives - hits),
        ),
        _split(
            f"Of the {say.count(curve.negatives)} negative {rows} (class {say.printable(slider.negative, 40)})",
            (false_alarms, "alarm", alarms),
            ("left alone", "cleared", curve.negatives - alarms),
        ),
        _split(
            f"Of the {say.count(hits + alarms)} flagged {rows}",
            ("positive", "found", hits),
            (false_alarms, "alarm", alarms),
        ),
    ]
    caption = (
        f"A {one_row} is flagged when its score is at or above the threshold. The share of positive {rows} that are "
        f"found is the recall, and the share of flagged {rows} that are positive is the precision. "
    )
    caption += (
        f"Each {one_row} was scored by fits that never saw it."
        if final
        else f"The threshold was chosen on these {rows}."
    )
    if document.weighted:
        caption += " The counts are weighted."
    return Outcome(f"{threshold_heading(document)}: what is flagged, found and missed", caption, splits)


def _split(title: str, *parts: tuple[str, str, float]) -> Split:
    """Build a bar from each part's name, tone and count."""
    total = sum(count for _, _, count in parts)
    return Split(title, [Part(name, tone, count, count / total if total else nan) for name, tone, count in parts])
