"""The tables of a monitoring result."""

from collections.abc import Iterator, Sequence

from truescore.analysis.period_status import NO_LABELS
from truescore.document import wording as say
from truescore.document.monitoring_answer import changes_in_words
from truescore.document.records import CALIBRATION, MonitoringRecord, PeriodRecord
from truescore.document.sections import Table
from truescore.document.sentences import joined
from truescore.errors import in_sentence, plural
from truescore.inference.estimate import WORSE

GAP = (
    "The calibration gap is the positive class's share of the rows minus its mean probability. Below 0, the "
    "probabilities are too high. With more than two classes, it is the largest gap of any class."
)


def _status(period: PeriodRecord) -> str:
    return "not judged" if period.status == NO_LABELS and period.labelled else period.status


def _places(record: MonitoringRecord, position: int) -> int:
    """Return the decimals for one part of the promise: those that suit its typical period."""
    figures = (period.figures[position] for period in record.periods)
    places = sorted(say.decimals(figure) for figure in figures if say.has_interval(figure))
    promised = record.promised[position]
    return max([*places[len(places) // 2 :][:1], say.decimals(promised) if say.has_interval(promised) else 0])


def _cell(period: PeriodRecord, position: int, places: int) -> str:
    return say.with_span(period.figures[position], places) if period.labelled else ""


def _most_telling(periods: Sequence[PeriodRecord], most: int) -> list[PeriodRecord]:
    """Return the last `most` periods, but with the first bad period and the latest judged period among them."""
    bad = [period for period in periods if period.status == WORSE][:1]
    judged = [period for period in periods if period.status != NO_LABELS][-1:]
    kept = list(dict.fromkeys(period.period for period in [*bad, *judged, *reversed(periods)]))[:most]
    return [period for period in periods if period.period in kept]


def period_table(record: MonitoringRecord, most: int | None = None) -> Table:
    """Tabulate each period's rows, main metric, status and moved columns, for at most `most` periods."""
    shown = _most_telling(record.periods, most or len(record.periods))
    places = _places(record, 0)

    def worse_on(period: PeriodRecord) -> list[str]:
        pairs = zip(record.promised, period.figures, strict=True)
        return [
            figure.metric if ">" in figure.metric or figure.metric == "coverage" else in_sentence(promised.title)
            for promised, figure in pairs
            if figure.status == WORSE
        ]

    columns = {
        record.every.capitalize(): [period.period for period in shown],
        "Rows": [f"{period.rows:,}" for period in shown],
        "Labelled": [f"{period.labelled:,}" for period in shown],
        record.promised[0].title: [_cell(period, 0, places) for period in shown],
        "Status": list(map(_status, shown)),
        "Worse on": [joined(worse_on(period), most=2) if len(record.promised) > 1 else "" for period in shown],
        "Moved": [joined(list(dict.fromkeys(move.column for move in period.moved)), most=2) for period in shown],
    }
    if columns["Labelled"] == columns["Rows"]:
        del columns["Labelled"]
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    left_out = len(record.periods) - len(shown)
    notes = [f"The details have {plural(left_out, f'more {record.every}')}."] if left_out else []
    return _with_narrow_forms(columns, notes)


def _with_narrow_forms(columns: dict[str, list[str]], notes: list[str]) -> Table:
    """Return a table of these columns, whose narrower forms each give up the column that is needed least."""
    spare = next((name for name in ("Labelled", "Rows", "Moved", "Worse on") if name in columns), None)
    rest = {name: cells for name, cells in columns.items() if name != spare}
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table("", list(columns), rows, notes=notes, narrow=_with_narrow_forms(rest, notes) if spare else None)


def title_of(record: MonitoringRecord, position: int) -> str:
    """Return the name of the figure that measures one part of the promise."""
    promised = record.promised[position]
    return "Calibration gap" if promised.metric == CALIBRATION else promised.title


def figure_tables(record: MonitoringRecord) -> Iterator[Table]:
    """Yield a table for each part of the promise, with every labelled period's figure and status."""
    for position, promised in enumerate(record.promised):
        places = _places(record, position)
        labelled = [period for period in record.periods if period.labelled]
        figures = [period.figures[position] for period in labelled]
        rows = [
            [
                period.period,
                _cell(period, position, places),
                "not judged" if figure.status == NO_LABELS else figure.status,
            ]
            for period, figure in zip(labelled, figures, strict=True)
        ]
        notes = [GAP] if promised.metric == CALIBRATION else [f"Promised: {say.with_span(promised, places)}."]
        obstacles: dict[str | None, list[str]] = {}
        for period, figure in zip(labelled, figures, strict=True):
            if figure.status == NO_LABELS:
                obstacles.setdefault(figure.reason, []).append(period.period)
        notes += [f"Not judged in {joined(names)}: {reason}." for reason, names in obstacles.items()]
        yield Table(title_of(record, position), [record.every.capitalize(), "Value", "Status"], rows, notes=notes)


def evidence_table(record: MonitoringRecord) -> Table:
    """Tabulate why each bad period is called worse."""
    rows = [
        [period.period, str(figure.reason)]
        for period in record.periods
        for figure in period.figures
        if figure.status == WORSE
    ]
    return Table("Why periods are worse", [record.every.capitalize(), "Evidence"], rows, labels=2)


def change_table(record: MonitoringRecord) -> Table:
    """Tabulate each period's moved columns, odd values and changed shares."""
    rows = [[period.period, sentence] for period in record.periods for sentence in changes_in_words(period)]
    return Table("What changed in the rows", [record.every.capitalize(), "Change"], rows, labels=2)


def rule_table(record: MonitoringRecord) -> Table:
    """Tabulate the user's rules in every period that has labels."""
    results = [result for period in record.periods for result in period.requirements]
    rules = {result.rule for result in results}
    places = {rule: say.decimals(*(result for result in results if result.rule == rule)) for rule in rules}
    rows = [
        [period.period, result.rule, say.with_span(result, places[result.rule]), result.result]
        for period in record.periods
        for result in period.requirements
    ]
    return Table("Your rules in each period", [record.every.capitalize(), "Rule", "Value", "Result"], rows, labels=2)
