"""The part of a result that belongs to its task."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from truescore.data.labels import Label
from truescore.data.predictions import Predictions
from truescore.document import wording as say
from truescore.document.records import ColumnImportance, Document, FinalModelRecord, ModelRecord, Record
from truescore.document.sections import Drawing, Figure, Section, Table
from truescore.document.serial import json_value
from truescore.errors import InputError, plural

LISTED_ROWS = 10
# Beyond this many models, charts that show one model each are drawn for the first ones only.
_MOST_SINGLE_CHARTS = 4
Value = TypeVar("Value")


@dataclass(frozen=True)
class ChartRequest:
    """The arguments of a `result.plot` call, of which each chart reads those that it needs."""

    model: str | None = None
    normalize: str | None = None
    n: int = 3
    horizon: float | None = None
    metric: str | None = None


class Details(Protocol):
    """A task's own part of a result: a `Record`, whose fields stand beside the document's in the JSON."""

    @property
    def classes(self) -> Sequence[Label]:
        """The class labels, of which a task without classes has none."""

    @property
    def positive(self) -> Label | None:
        """The label of the positive class, or None if the task has none."""

    @property
    def function(self) -> str | None:
        """The name of the public function that evaluates this task, or None if that is `evaluate`."""

    def title(self, document: Document) -> str:
        """Return the task's name as the reader sees it, first among the report's facts."""

    def facts(self, document: Document) -> list[str]:
        """Return what was given or inferred, in a few words each, for the line under the headline."""

    def obstacles(self, document: Document) -> list[str]:
        """Return sentences on any problem that undoes the scores, which then open the answer in place of the advice."""

    def verdicts(self, document: Document) -> list[str]:
        """Return paragraphs that belong to the answer itself, such as on calibration. They need no chart data."""

    def settling(self, document: Document, growths: Mapping[str, float]) -> str | None:
        """Say what would settle the leader's open comparisons, or return None if that is simply more rows.

        `growths` holds, for each undecided rival, how many times smaller the variance of its gap must become.
        """

    def event_count(self, document: Document) -> int | None:
        """Return the number of rows with the event, or None if that is not known. It may need chart data."""

    def event_share(self) -> float | None:
        """Return the weighted share of rows with the event, or None if that is not known. It may need chart data."""

    def highlights(self, document: Document, model: str) -> list[str]:
        """Return at most two short sentences about the leading `model` that belong on the first screen.

        They need no chart data.
        """

    def threshold_fit(self, document: Document, model: str) -> str | None:
        """Return a clause such as "0.5 is too high a threshold for it" if the default way to label misfits `model`.

        The clause starts in lower case and has no full stop, and "it" is the model.
        """

    def tables(self, document: Document) -> list[Table]:
        """Return the task's own tables for the terminal and notebooks."""

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        """Return tables of a model's worst rows, `mistakes` of them, and of the rows that were asked for."""

    def sections(self, document: Document) -> list[Section]:
        """Return the task's own sections of the HTML page."""

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        """Return the data of the named chart for `result.plot`, or raise `lacking` if it cannot be drawn."""

    def call_arguments(self) -> dict[str, object]:
        """Return the keyword arguments that would repeat the call with nothing left to infer."""


class UsualDetails(Record, frozen=True):
    """The defaults of `Details` that suit most tasks."""

    @property
    def function(self) -> str | None:
        return None

    def facts(self, document: Document) -> list[str]:
        return []

    def obstacles(self, document: Document) -> list[str]:
        return []

    def verdicts(self, document: Document) -> list[str]:
        return []

    def settling(self, document: Document, growths: Mapping[str, float]) -> str | None:
        return None

    def event_count(self, document: Document) -> int | None:
        """Return the count that `event_share` stands for, unless weights or uneven repeats make it inexact."""
        share = self.event_share()
        if share is None or document.weighted:
            return None
        count = share * document.rows
        return round(count) if abs(count - round(count)) < 1e-4 else None

    def event_share(self) -> float | None:
        return None

    def highlights(self, document: Document, model: str) -> list[str]:
        return []

    def threshold_fit(self, document: Document, model: str) -> str | None:
        return None

    def tables(self, document: Document) -> list[Table]:
        return []

    def call_arguments(self) -> dict[str, object]:
        return {}


class WithoutClasses(UsualDetails, frozen=True):
    """The defaults of `Details` for a task that has no class labels."""

    @property
    def classes(self) -> Sequence[Label]:
        return ()

    @property
    def positive(self) -> None:
        return None


@dataclass(frozen=True)
class Report:
    """A whole result, ready to be shown: the document that every task has, and the task's own details."""

    document: Document
    details: Details
    # Where a final model was measured on held-out rows, this is its evaluation there.
    held_out: "Report | None" = None

    @property
    def facts(self) -> list[str]:
        """The phrases under the headline: the task, the counts of rows and clusters, and the task's own facts."""
        document = self.document
        if record := document.monitoring:
            total = sum(period.rows for period in record.periods)
            labelled = sum(period.labelled for period in record.periods)
            facts = [
                self.details.title(document),
                f"{plural(total, 'row')} in {plural(len(record.periods), record.every)}",
            ]
            facts += [f"{labelled:,} labelled"] if labelled < total else []
            return facts + (self.details.facts(document) if labelled else [])
        rows = plural(
            document.rows, *(f"weighted {name}" if document.weighted else name for name in document.row_names)
        )
        if document.units.kind != "rows":
            factors = (f"{clusters.count:,} {clusters.kind}" for clusters in (document.units, *document.other_units))
            rows += f" in {' and '.join(factors)}"
        return [self.details.title(document), rows, *self.details.facts(document)]


@dataclass(frozen=True)
class Extras:
    """The optional parts to put in a report, and what its caller knows that the predictions do not."""

    has_charts: bool = False
    # The decision curve is wanted, even if no clinical metric was asked for.
    has_decision_curve: bool = False
    shows_ids: bool = False
    # These rows are to be listed, and are given by their positions in the user's table.
    inspected: Sequence[int] = ()
    # This maps a position in the input to its line in a file.
    line: Callable[[int], int] | None = None
    notes: Sequence[str] = ()
    command: str | None = None
    importances: Sequence[ColumnImportance] = ()
    # Each label of a multilabel task gets the threshold that is best for this metric.
    label_thresholds: str | None = None
    final_model: FinalModelRecord | None = None
    held_out: Report | None = None
    # The slices of this column are pooled as sites.
    across: str | None = None


class ListedRow(Record, frozen=True, kw_only=True):
    """The fields that identify a row which a report lists, such as one of a model's worst mistakes."""

    model: str
    row: int
    line: int | None = None
    id: Label | None = None

    @property
    def place(self) -> tuple[str, object]:
        """The heading and value that name the row: its id if asked for, else its line if known, else its position."""
        if self.id is not None:
            return "Id", self.id
        if self.line is not None:
            return "Line", self.line
        return "Row", self.row

    @property
    def named(self) -> str:
        """The row as a sentence names it, such as "line 12"."""
        heading, place = self.place
        return f"{heading.lower()} {place}"


def listed_row(data: Predictions, model: str, index: int, extras: Extras) -> dict[str, Any]:
    """Return the `ListedRow` fields of the row at `index` in `data`, for a task to add its own to."""
    position = int(index if data.positions is None else data.positions[index])
    row = int(data.in_users_table(position))
    fields = {"model": model, "row": row, "line": extras.line and int(extras.line(position))}
    if extras.shows_ids and data.row_ids:
        return fields | {"id": json_value(data.row_ids.values[data.row_ids.codes[index]])}
    return fields


class _HasModel(Protocol):
    @property
    def model(self) -> str: ...


ModelsRecord = TypeVar("ModelsRecord", bound=_HasModel)


def of_model(records: Iterable[ModelsRecord], model: str) -> list[ModelsRecord]:
    """Return the records that belong to the named model."""
    return [record for record in records if record.model == model]


def leaders_first(document: Document, records: Iterable[ModelsRecord]) -> list[ModelsRecord]:
    """Return the models' records in the order in which the models are shown, leaving out the baseline's."""
    listed = list(records)
    return [record for model in document.shown_models for record in of_model(listed, model)]


def place_heading(listed: Sequence[ListedRow]) -> str:
    """Return the heading of the column that names these rows: "Id", "Line" or "Row"."""
    return listed[0].place[0] if listed else "Row"


def model_record(document: Document, model: str) -> ModelRecord:
    return document.models[document.model_names.index(model)]


def printed_threshold(document: Document, model: ModelRecord) -> str:
    """Write the threshold that gives a model's labels, in its short form if it was chosen."""
    return document.threshold.printed if document.threshold else repr(model.threshold)


def lacking(needs: str) -> InputError:
    """Return the error for a chart that needs something which the result does not have."""
    return InputError(f"This chart needs {needs}, which this result does not have.")


def required(value: Value | None, needs: str) -> Value:
    """Return `value`, or refuse the chart that `needs` it if it is missing or empty."""
    if not value:
        raise lacking(needs)
    return value


def one_figure(title: str, caption: str, draw: Callable[[], Drawing]) -> list[Figure]:
    """Return a list of the one figure that `draw` makes, or an empty list if the result lacks what it needs."""
    try:
        return [Figure(title, caption, draw())]
    except InputError:
        return []


def figure_for_each(document: Document, title: str, caption: str, draw: Callable[[str], Drawing]) -> list[Figure]:
    """Return a figure for each of the first few models, leaving out those that cannot be drawn."""
    if len(document.models) > _MOST_SINGLE_CHARTS:
        caption += f" Only the {_MOST_SINGLE_CHARTS} leading models are drawn."
    return [
        replace(figure, model=model)
        for model in document.shown_models[:_MOST_SINGLE_CHARTS]
        for figure in one_figure(document.titled(title, say.printable(model, 60)), caption, partial(draw, model))
    ]
