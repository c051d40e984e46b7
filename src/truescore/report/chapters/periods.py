"""The timeline and the sections of a monitoring result's page."""

from dataclasses import replace
from math import ceil, isfinite

from truescore.analysis.period_status import NO_LABELS
from truescore.document.monitoring_answer import columns_sentence
from truescore.document.records import CALIBRATION, Document, MonitoringRecord
from truescore.document.sections import Figure, Guide, Line, Mark, Plot, Ribbon, Whiskers
from truescore.document.sentences import joined
from truescore.errors import in_sentence
from truescore.inference.estimate import WORSE
from truescore.report import period_tables
from truescore.report.blocks import Block, Chapter, Chart, Gallery
from truescore.report.figures import drawn
from truescore.report.sheets import sheets_of

_MOST_TICKS = 4
# These number the colours of the charts' marks.
_MEASURED = 0
_ALARM = 1
_PROMISED = 2


def timeline(record: MonitoringRecord, position: int = 0) -> Plot:
    """Plot one part of the promise in each period, against the promised range. The first part is the main metric."""
    promised = record.promised[position]
    figures = [period.figures[position] for period in record.periods]
    places = list(range(len(figures)))
    judged = [place for place in places if figures[place].status != NO_LABELS and isfinite(figures[place].high)]
    marks: list[Mark] = [Guide("Promised", y=promised.value)]
    if isfinite(promised.high - promised.low):
        marks = [Ribbon("Promised", _PROMISED, [-0.5, len(places) - 0.5], [promised.low] * 2, [promised.high] * 2)]
    values = [figure.value if figure.status != NO_LABELS else float("nan") for figure in figures]
    marks.append(Whiskers(_MEASURED, judged, [figures[at].low for at in judged], [figures[at].high for at in judged]))
    marks.append(Line("Measured", _MEASURED, places, values, has_dots=True))
    if bad := [place for place in places if figures[place].status == WORSE]:
        marks.append(Line("Worse", _ALARM, bad, [values[place] for place in bad], has_dots=True, is_joined=False))
    ticks = {float(place): record.periods[place].period for place in places[:: ceil(len(places) / _MOST_TICKS)]}
    return Plot(record.every.capitalize(), period_tables.title_of(record, position), marks, x_ticks=ticks)


def _chart(record: MonitoringRecord, position: int, caption: str = "") -> Chart:
    title = f"{period_tables.title_of(record, position)}, by {record.every}"
    return drawn([Figure(title, caption, timeline(record, position))])[0]


def timeline_chart(document: Document, record: MonitoringRecord) -> Chart:
    """Chart a timeline for the first screen: that of the first part of the promise that broke, or the main metric's."""
    caption = (
        f"Bars are {document.level} intervals, and the band is the promised range. A dot outside the band can be "
        f"chance. A {record.every} that was not judged has no dot."
    )
    position = _first_charted(record)
    entry = document.glossary.get(record.promised[position].metric)
    return replace(_chart(record, position, caption), subtitle=entry.explanation if entry else "")


def _first_charted(record: MonitoringRecord) -> int:
    """Return the position of the first broken part of the promise that has a promised range, or else 0."""
    broken = (
        position
        for position, promised in enumerate(record.promised)
        if isfinite(promised.high - promised.low)
        and any(period.figures[position].status == WORSE for period in record.periods)
    )
    return next(broken, 0)


def period_chapters(record: MonitoringRecord) -> list[Chapter]:
    """Return the sections on the periods' statuses, on the other parts of the promise, and on what changed."""
    bad = [period.period for period in record.periods if period.status == WORSE]
    unjudged = [period.period for period in record.periods if period.status == NO_LABELS]
    conclusion = f"The model did worse than promised in {joined(bad)}." if bad else ""
    if len(unjudged) < len(record.periods) and not bad:
        conclusion = f"No {record.every} is shown to be worse than promised."
    if unjudged:
        conclusion += f" There are too few labels to judge {joined(unjudged)}."
    note = (
        '"Worse" means a shortfall that chance does not explain. The tests are set so that a sound model has at most '
        'about a 5% chance of any "worse" in a year. Small periods are also tested together with the periods before.'
    )
    listed = [
        period_tables.period_table(record),
        period_tables.evidence_table(record),
        period_tables.rule_table(record),
    ]
    question = f"In which {record.every}s did the model keep its promise?"
    chapters = [Chapter(question, conclusion.strip(), note, sheets_of(listed), "periods")]
    if len(record.promised) > 1 and record.latest:
        chapters.append(_other_parts(record))
    note = "Each column is compared with the training table. A column can move without harming the model."
    changes = sheets_of([period_tables.change_table(record)])
    return [*chapters, Chapter("Which columns moved?", columns_sentence(record), note, changes, "moved")]


def _other_parts(record: MonitoringRecord) -> Chapter:
    """Return the section on the parts of the promise beside the main metric."""
    positions = range(1, len(record.promised))
    broken = [
        in_sentence(record.promised[position].title)
        for position in positions
        if any(period.figures[position].status == WORSE for period in record.periods)
    ]
    conclusion = f"No other part of the promise is shown to be worse in any {record.every}."
    if broken:
        conclusion = f"In at least one {record.every}, the model did worse on {joined(broken, most=len(broken))}."
    is_calibrated = record.promised[-1].metric == CALIBRATION
    question = "Do calibration and the other metrics hold?" if is_calibrated else "Do the other metrics hold?"
    first = _first_charted(record)
    charts = [_chart(record, position) for position in range(len(record.promised)) if position != first]
    blocks: list[Block] = [Gallery(charts)]
    blocks += sheets_of(period_tables.figure_tables(record), folded_as="The figures")
    return Chapter(question, conclusion, period_tables.GAP if is_calibrated else "", blocks)
