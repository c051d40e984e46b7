"""Models by slice: one table for each column that the rows were sliced by, and what it shows."""

import re
from dataclasses import dataclass
from math import inf, isnan

from truescore.data.clusters import MIN_CLUSTERS
from truescore.document import wording as say
from truescore.document.records import Document, SliceRecord
from truescore.document.sentences import joined, sentence_case
from truescore.errors import in_sentence, ordinal, quote, titled_value
from truescore.summaries.judged import FEW_LABELS, NO_LABELS

# A slice's name starts like this if it is a number, a range of numbers or a date.
_ORDERED = re.compile(r"#?(-?\d+(?:\.\d+)?)(?:$| to |-\d\d)")


@dataclass(frozen=True)
class Cell:
    """One model on one slice. `record` is None where the model lacks the output that the main metric reads."""

    record: SliceRecord | None
    # No other model has a better value on this slice.
    is_best: bool
    # The model is better than the overall leader on this slice, beyond chance.
    beats_leader: bool
    # The model is worse on this slice than on the other rows, beyond chance.
    is_weak: bool


@dataclass(frozen=True)
class SliceRow:
    """One slice, with a cell for each model, the leader's first."""

    name: str
    rows: int
    cells: list[Cell]
    # The overall leader's place among the models on this slice, from 1.
    leaders_rank: int

    @property
    def best(self) -> SliceRecord | None:
        """The record of the model with the best value here, which among equals is the better one overall."""
        return next((cell.record for cell in self.cells if cell.is_best), None)

    @property
    def is_upset(self) -> bool:
        """Whether some model beats the overall leader here, beyond chance."""
        return any(cell.beats_leader for cell in self.cells)


@dataclass(frozen=True)
class SliceGrid:
    """The main metric of every model on every slice of the column `by`."""

    by: str
    models: list[str]
    rows: list[SliceRow]
    conclusion: str
    notes: list[str]

    @property
    def is_alarming(self) -> bool:
        """Whether the leader is beaten on a slice or, where it is the only model, weak on one."""
        return any(row.is_upset or (len(self.models) == 1 and row.cells[0].is_weak) for row in self.rows)


def slice_grids(document: Document) -> list[SliceGrid]:
    """Return a grid for each column that the rows were sliced by."""
    by_column: dict[str, dict[str, dict[str, SliceRecord]]] = {}
    for record in document.slices:
        if record.metric == document.main_metric:
            by_column.setdefault(record.by, {}).setdefault(record.slice, {})[record.model] = record
    models = document.shown_models
    grids = []
    for by, slices in by_column.items():
        rows = _in_reading_order(document, [_slice_row(document, models, records) for records in slices.values()])
        conclusion = _where_beaten(document, by, rows) if len(models) > 1 else _where_weak(document, by, rows)
        conclusion = " ".join([conclusion, *_few_labels(by, rows)])
        grids.append(SliceGrid(by, models, rows, conclusion, _why_not_judged(document, rows)))
    return sorted(grids, key=lambda grid: not grid.is_alarming)


def _few_labels(by: str, rows: list[SliceRow]) -> list[str]:
    """Return a sentence that counts the slices whose scores rest on few human labels, if there are any."""
    reasons = ([cell.record.reason or "" for cell in row.cells if cell.record] for row in rows)
    count = sum(any(reason.startswith((FEW_LABELS, NO_LABELS)) for reason in of_row) for of_row in reasons)
    which = f"Every slice of {by} has" if count == len(rows) else f"{count:,} of the {len(rows):,} slices have"
    which = "One slice has" if count == 1 else which
    return [f"{which} under {MIN_CLUSTERS} human labels, which is too few for a reliable score."] if count else []


def _utility(document: Document, record: SliceRecord | None) -> float:
    """Return a slice's value on a scale where higher is better, and where an undefined value is lowest."""
    return -inf if record is None or isnan(record.value) else document.main.utility(record.value)


def _slice_row(document: Document, models: list[str], records: dict[str, SliceRecord]) -> SliceRow:
    """Build one slice's row from its records by model."""
    first = next(iter(records.values()))
    beating = {upset.model for upset in document.upsets if (upset.by, upset.slice) == (first.by, first.slice)}
    utilities = [_utility(document, records.get(model)) for model in models]
    has_best = len(models) > 1 and document.main.best != "neither"
    top = max(utilities)
    cells = [
        Cell(record, has_best and utility == top > -inf, model in beating, bool(record and record.flagged))
        for model, record, utility in zip(models, map(records.get, models), utilities, strict=True)
    ]
    return SliceRow(first.slice, first.rows, cells, 1 + sum(utility > utilities[0] for utility in utilities))


def _in_reading_order(document: Document, rows: list[SliceRow]) -> list[SliceRow]:
    """Sort numbers, ranges and dates in their own order, and other slices by concern for the leader."""
    starts = {row.name: float(match[1]) for row in rows if (match := _ORDERED.match(row.name))}
    # The one slice that may have no number is that of the missing values.
    if len(starts) >= max(len(rows) - 1, 2):
        return sorted(rows, key=lambda row: (starts.get(row.name, inf), row.name))
    return by_concern(document, rows)


def by_concern(document: Document, rows: list[SliceRow]) -> list[SliceRow]:
    """Sort slices so that those where the leader is beaten or weak come first, and then by its score, worst first."""

    def concern(row: SliceRow) -> tuple[bool, bool, int, bool, float, str]:
        utility = _utility(document, row.cells[0].record)
        return not row.is_upset, not row.cells[0].is_weak, -row.leaders_rank, utility == -inf, utility, row.name

    return sorted(rows, key=concern)


def _where_beaten(document: Document, by: str, rows: list[SliceRow]) -> str:
    """Say where another model does better than the overall leader, and whether that could be chance."""
    leader = sentence_case(document.leader)
    if document.main.best == "neither":
        return f"{document.main.title} has no best value, so no model leads on any slice of {by}."
    trailing = [row for row in rows if row.leaders_rank > 1 and _utility(document, row.cells[0].record) > -inf]
    if not trailing:
        return f"No model scores better than {document.leader} on any slice of {by}."
    upset = [row for row in trailing if row.is_upset]
    row = max(upset or trailing, key=lambda row: _utility(document, row.best) - _utility(document, row.cells[0].record))
    leaders = row.cells[0].record
    rivals = (cell.record for cell in row.cells if (cell.beats_leader if upset else cell.is_best))
    rival = max(rivals, key=lambda record: _utility(document, record))
    assert leaders is not None and rival is not None
    ours, theirs = say.told_apart(leaders.value, rival.value, say.decimals(leaders, rival))
    rank = f"ranks {ordinal(row.leaders_rank)} of {len(row.cells)} and " if len(row.cells) > 2 else ""
    figures = f"it {rank}scores {ours}, against {theirs} for {rival.model}"
    if upset:
        others = [quote(other.name) for other in upset if other is not row]
        also = f" It is also beaten on {joined(others)}." if others else ""
        return f"{leader} is beaten where {by} is {quote(row.name)}: {figures}.{also}"
    most = " by the widest margin" if len(trailing) > 1 else ""
    is_tested = document.intervals and document.second_opinions is not None
    chance = " That gap could be chance." if is_tested else ""
    return f"{leader} trails{most} where {by} is {quote(row.name)}: {figures}.{chance}"


def _where_weak(document: Document, by: str, rows: list[SliceRow]) -> str:
    """Say where a lone model does worst, and whether that is beyond chance."""
    records = [record for row in rows if (record := row.cells[0].record) and not isnan(record.value)]
    title = in_sentence(document.main.title)
    if not records:
        return f"No slice of {by} has a value of {title}."
    if document.main.best == "neither":
        return f"{document.main.title} has no best value, so no slice of {by} counts as weak."
    weak = [record for record in records if record.flagged]
    worst = min(weak or records, key=lambda record: _utility(document, record))
    there, overall = say.told_apart(worst.value, document.value(worst.model), say.decimals(worst))
    figure = titled_value(title, there)
    figures = f"{by} is {quote(worst.slice)} ({figure}, against {overall} on all {document.row_names[1]})"
    if weak:
        others = [quote(record.slice) for record in weak if record is not worst]
        also = f" It is also weak on {joined(others)}." if others else ""
        return f"The model is weak where {figures}.{also}"
    if any(record.judged for record in records):
        return f"No slice of {by} is shown to be weak. The worst score is where {figures}."
    return f"The worst score is where {figures}."


def _why_not_judged(document: Document, rows: list[SliceRow]) -> list[str]:
    """Return a note for each reason why some of the leader's slices were not tested for being weak."""
    by_reason: dict[str, list[str]] = {}
    for row in rows:
        record = row.cells[0].record
        if record and not record.judged:
            by_reason.setdefault(_reason_not_judged(document, record), []).append(quote(row.name))
    return [
        f"No slice was tested for being weak: {reason}."
        if len(names) == len(rows)
        else f"{joined(names)} {'was' if len(names) == 1 else 'were'} not tested for being weak: {reason}."
        for reason, names in by_reason.items()
    ]


def _reason_not_judged(document: Document, record: SliceRecord) -> str:
    """Return why a slice was not tested against the other rows."""
    if not document.intervals:
        return "intervals were turned off"
    if record.rows == document.rows:
        return f"one slice holds all the {document.row_names[1]}"
    if record.reason:
        return record.reason
    clusters = document.row_names[1] if document.units.kind == "rows" else document.units.kind
    return f"the test needs {MIN_CLUSTERS} {clusters} or more, both inside and outside the slice"
