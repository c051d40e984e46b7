"""What a multilabel result holds and shows: a table by label, and the rows with most labels wrong."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import nan
from typing import Any

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.gate import Gate
from truescore.analysis.thresholds import Goal
from truescore.data.arrays import Rows
from truescore.data.labels import Label
from truescore.document import wording as say
from truescore.document.details import (
    LISTED_ROWS,
    ChartRequest,
    Extras,
    ListedRow,
    UsualDetails,
    listed_row,
    of_model,
    one_figure,
    place_heading,
    required,
)
from truescore.document.records import Document
from truescore.document.sections import Drawing, Line, Panel, Plot, Section, Table
from truescore.engine.scored import Scored
from truescore.errors import plural
from truescore.inference.estimate import Estimate, Number
from truescore.tasks.charting import charted, worst_of_each
from truescore.tasks.classification.records import ClassRecord
from truescore.tasks.classification.scores import check_has_labels
from truescore.tasks.multilabel.by_label import LabelThreshold, label_table, label_thresholds
from truescore.tasks.multilabel.metrics import wrong_labels

# The most labels that a table shows.
_PRINTED = 20
_ON_THE_PAGE = 200
_WORST = "Rows with most labels wrong"


class LabelRecord(ClassRecord, frozen=True):
    """One label's figures for one model."""

    average_precision: Number = nan
    roc_auc: Number = nan


class LabelRow(ListedRow, frozen=True, kw_only=True):
    """A listed row, with the names of its true and its predicted labels."""

    truth: tuple[str, ...]
    predicted: tuple[str, ...] = ()


class LabelDetails(UsualDetails, frozen=True):
    """The part of a result that only a multilabel task has, and how it is shown."""

    classes: tuple[Label, ...]
    per_class: tuple[LabelRecord, ...] = ()
    mistakes: tuple[LabelRow, ...] = ()
    inspected: tuple[LabelRow, ...] = ()
    label_thresholds: tuple[LabelThreshold, ...] = ()

    @property
    def positive(self) -> None:
        return None

    def title(self, document: Document) -> str:
        return "Multilabel classification"

    def facts(self, document: Document) -> list[str]:
        thresholds = {model.threshold for model in document.models}
        (shared,) = thresholds if len(thresholds) == 1 else [None]
        return [plural(len(self.classes), "label"), *([] if shared is None else [f"threshold {shared:g}"])]

    def tables(self, document: Document) -> list[Table]:
        by_label = (
            self._label_table(document.titled("By label", model), model, _PRINTED) for model in document.shown_models
        )
        return [*by_label, *(self._threshold_table(document, model) for model in document.shown_models)]

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        return [
            _row_table(document.titled(_WORST, model), of_model(self.mistakes, model)[:mistakes]),
            _row_table(f"Rows asked for: {model}", of_model(self.inspected, model)),
        ]

    def sections(self, document: Document) -> list[Section]:
        models = [model for model in document.shown_models if of_model(self.per_class, model)]
        caption = "A dot for each label. Rare labels are often the hard ones, and their figures are the least sure."
        figures = one_figure(
            "F1 against a label's rows", caption, partial(self.drawing, "labels", document, ChartRequest())
        )
        tables = {
            model: [self._label_table("", model, _ON_THE_PAGE), self._threshold_table(document, model)]
            for model in models
        }
        panels = [
            Panel(model, [table for table in of_this_model if table.rows]) for model, of_this_model in tables.items()
        ]
        worst = [Panel(model, [_row_table("", rows)]) for model in models if (rows := of_model(self.mistakes, model))]
        return [Section("By label", figures=figures, panels=panels), Section(_WORST, panels=worst)]

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        required(chart == "labels", "another kind of task")
        by_model = {
            model: [record for record in of_model(self.per_class, model) if record.support]
            for model in document.model_names
        }
        marks = [
            Line(
                name,
                style,
                [record.support for record in records],
                [record.f1 for record in records],
                has_dots=True,
                is_joined=False,
            )
            for style, name, records in charted(document, by_model, request.model, "predicted labels")
        ]
        return Plot("Rows with the label", "F1", marks)

    def _label_table(self, title: str, model: str, most: int) -> Table:
        """Return the table of one model's weakest labels by F1, with up to `most` rows."""
        records = sorted(of_model(self.per_class, model), key=lambda record: (not record.support, record.f1))
        shown = {"Precision": "precision", "Recall": "recall", "F1": "f1"}
        if any(not np.isnan(record.average_precision) for record in records):
            shown |= {"Average precision": "average_precision", "ROC AUC": "roc_auc"}
        rows = [
            [
                str(record.label),
                *(say.number(getattr(record, name), 3) for name in shown.values()),
                say.count(record.support),
            ]
            for record in records[:most]
        ]
        notes = (
            [f"The {most} weakest of {len(records):,} labels. per_class() and the JSON have all."]
            if len(records) > most
            else []
        )
        return Table(title, ["Label", *shown, "Rows"], rows, notes=notes)

    def _threshold_table(self, document: Document, model: str) -> Table:
        """Return the table of one model's tuned threshold for each label."""
        rows = [
            [
                str(chosen.label),
                "none"
                if chosen.threshold is None
                else repr(chosen.threshold if chosen.short is None else chosen.short),
                chosen.reason or say.with_span(Estimate(chosen.expected, chosen.low, chosen.high)),
            ]
            for chosen in of_model(self.label_thresholds, model)
        ]
        note = "What to expect on new rows is cross-fitted. No other figure here uses these thresholds."
        return Table(
            document.titled("A threshold for each label", model), ["Label", "Threshold", "Expect"], rows, notes=[note]
        )


def _row_table(title: str, listed: Sequence[LabelRow]) -> Table:
    """Return a table of rows, with the labels that were missed and wrongly given in each."""

    def only_in(some: Sequence[str], others: Sequence[str]) -> str:
        return ", ".join(label for label in some if label not in others)

    rows = [[str(row.place[1]), only_in(row.truth, row.predicted), only_in(row.predicted, row.truth)] for row in listed]
    return Table(title, [place_heading(listed), "Missed", "Wrongly given"], rows, labels=3)


def most_wrong(scored: Scored, count: int) -> Rows:
    """Return the positions of up to `count` rows with the most labels wrong."""
    check_has_labels(scored.output)
    wrong = wrong_labels(scored)
    rows = np.flatnonzero(wrong)
    return worst_of_each(scored.data, wrong[rows], count, rows)


def label_sets(scored: Scored, rows: Rows) -> dict[str, list[list[str]]]:
    """Return the label names of these rows, under "truth" and, if the model gives labels, under "predicted" too."""
    names = np.array(list(map(str, scored.data.classification.classes)), object)
    matrices = {"truth": scored.data.truth} | (
        {"predicted": scored.output["labels"]} if "labels" in scored.output else {}
    )
    return {name: [names[row].tolist() for row in matrix[rows]] for name, matrix in matrices.items()}


def label_details(assessment: Assessment, extras: Extras) -> LabelDetails:
    """Gather each model's figures by label, worst rows, rows asked for and tuned thresholds."""
    data = assessment.data
    models = {model: assessment.scored(model) for model in assessment.models}
    labelled = {model: scored for model, scored in models.items() if "labels" in scored.output}

    def listed(model: str, rows: Rows) -> Iterator[LabelRow]:
        for row in rows:
            sets: dict[str, Any] = {
                name: tuple(labels) for name, (labels,) in label_sets(models[model], np.array([row])).items()
            }
            yield LabelRow(**listed_row(data, model, row, extras), **sets)

    def thresholds(model: str) -> list[LabelThreshold]:
        if extras.label_thresholds is None:
            return []
        return label_thresholds(
            model, models[model], Goal(maximize=extras.label_thresholds), assessment.settings, Gate()
        )

    return LabelDetails(
        data.classification.classes,
        tuple(LabelRecord(model, *row) for model, scored in labelled.items() for row in label_table(scored).rows()),
        tuple(row for model, scored in labelled.items() for row in listed(model, most_wrong(scored, LISTED_ROWS))),
        tuple(row for model in models for row in listed(model, data.rows_at(extras.inspected))),
        tuple(chosen for model in models for chosen in thresholds(model)),
    )
