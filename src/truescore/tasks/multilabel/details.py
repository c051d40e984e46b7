"""What a multilabel result holds and shows: a table by label, and the rows with most labels wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf, isnan, nan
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
    figure_for_each,
    leaders_first,
    listed_row,
    of_model,
    one_figure,
    place_heading,
    required,
)
from truescore.document.records import Document
from truescore.document.sections import Drawing, Line, Panel, Plot, RankedValue, Ranking, Section, Table
from truescore.document.sentences import joined
from truescore.engine.scored import Scored
from truescore.errors import plural, quote
from truescore.inference.estimate import Estimate, Number
from truescore.tasks.charting import charted, worst_of_each
from truescore.tasks.classification.records import ClassRecord
from truescore.tasks.classification.scores import check_has_labels
from truescore.tasks.classification.sentences import far_off, misfit_clause
from truescore.tasks.multilabel.by_label import LabelThreshold, label_table, label_thresholds
from truescore.tasks.multilabel.metrics import wrong_labels
from truescore.tasks.phrases import (
    MOST_RANKED,
    name_of,
    ranking_caption,
    sentences,
    subject,
    weakest_sentence,
)
from truescore.tasks.pooling import Pooling, known_pooling, pooling_notes, pooling_of

# The most labels that a table shows.
_PRINTED = 20
_ON_THE_PAGE = 200
_WORST = "Rows with most labels wrong"
_MOST_NAMED = 3
_FIGURES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_OF_SCORES = {"average_precision": "Average precision", "roc_auc": "ROC AUC"}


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
    pooled: Pooling | None = None

    @property
    def positive(self) -> None:
        return None

    def title(self, document: Document) -> str:
        return "Multilabel classification"

    def facts(self, document: Document) -> list[str]:
        thresholds = {model.threshold for model in document.models}
        (shared,) = thresholds if len(thresholds) == 1 else [None]
        return [plural(len(self.classes), "label"), *([] if shared is None else [f"threshold {shared:g}"])]

    def highlights(self, document: Document, model: str) -> list[str]:
        """Return a sentence that names the model's weakest labels, unless all labels do equally well."""
        ranked = self._ranked(document, model)
        if not ranked or ranked[0].value == ranked[-1].value:
            return []
        missed = [record for record in self._worst_first(document, model) if record.support and not record.recall]
        if len(missed) > 1:
            names = joined([quote(record.label) for record in missed])
            count = f"{len(missed):,} of the {len(self.classes):,} labels"
            return [f"{subject(document, model)} misses every row of {count}: {names}."]
        weakest = [row for row in ranked[: min(_MOST_NAMED, len(ranked) // 2)] if row.value < ranked[-1].value]
        title = (_FIGURES | _OF_SCORES)[_ranked_by(document)]
        names = joined([f"{quote(row.name)} ({say.number(row.value, 2)})" for row in weakest])
        labels = "label" if len(weakest) == 1 else "labels"
        return [f"By {title}, {name_of(document, model)} is weakest on the {labels} {names}."]

    def threshold_fit(self, document: Document, model: str) -> str | None:
        """Say if the default threshold gives far fewer or far more labels than the rows have."""
        if not (records := of_model(self.per_class, model)):
            return None
        pooling = known_pooling(document, self.pooled)
        rows = document.rows * (pooling.repeats if pooling else 1)
        hits = np.nansum([label.recall * label.support for label in records])
        false_alarms = np.nansum([(1 - label.specificity) * max(rows - label.support, 0) for label in records])
        return misfit_clause(document, model, far_off(hits + false_alarms, sum(label.support for label in records)))

    def tables(self, document: Document) -> list[Table]:
        by_label = (self._label_table(document, model, _PRINTED) for model in document.shown_models)
        noted = (replace(table, notes=[*table.notes, *pooling_notes(document, self.pooled)]) for table in by_label)
        return [*noted, *(self._threshold_table(document, model) for model in document.shown_models)]

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        return [
            _row_table(document.titled(_WORST, model), of_model(self.mistakes, model)[:mistakes]),
            _row_table(f"Rows asked for: {model}", of_model(self.inspected, model)),
        ]

    def sections(self, document: Document) -> list[Section]:
        return [self._label_section(document), self._threshold_section(document), self._row_section(document)]

    def _label_section(self, document: Document) -> Section:
        """Build the page's section on the labels: each model's ranking of them, and its folded table."""
        question = "Which labels are hardest?"
        models = [model for model in document.shown_models if of_model(self.per_class, model)]
        if not models:
            return Section(question)
        title = (_FIGURES | _OF_SCORES)[_ranked_by(document)]
        ranked = self._ranked(document, models[0])
        figures = figure_for_each(
            document,
            f"{title} by label",
            ranking_caption(len(ranked), "labels"),
            lambda model: Ranking(title, required(self._ranked(document, model), "labels")[:MOST_RANKED]),
        )
        caption = "Each dot is one label. The fewer rows have a label, the less certain its F1 is."
        figures += one_figure(
            "F1 against a label's rows", caption, partial(self.drawing, "labels", document, ChartRequest())
        )
        note = sentences(
            "Precision is the share of a label's predictions that are right, and recall is the share of its rows that "
            "the model finds. F1 combines the two, so all three depend on the threshold.",
            *pooling_notes(document, self.pooled),
        )
        panels = [
            Panel(model, [replace(self._label_table(document, model, _ON_THE_PAGE), is_folded=True)])
            for model in models
        ]
        conclusion = weakest_sentence(document, models[0], ranked, ("label", "labels"), title)
        return Section(question, note, figures, panels=panels, conclusion=conclusion)

    def _threshold_section(self, document: Document) -> Section:
        """Build the page's section of tuned thresholds, which is empty unless those were asked for."""
        question = "Which threshold suits each label?"
        models = [model for model in document.shown_models if of_model(self.label_thresholds, model)]
        if not models:
            return Section(question)
        name = name_of(document, models[0])
        cuts = [cut for chosen in of_model(self.label_thresholds, models[0]) if (cut := chosen.printed) is not None]
        conclusion = f"No label has a threshold for {name}."
        if cuts:
            span = f"run from {min(cuts)} to {max(cuts)}" if min(cuts) < max(cuts) else f"are all {cuts[0]}"
            conclusion = f"The best thresholds for {name} {span}."
        panels = [Panel(model, [self._threshold_table(document, model)]) for model in models]
        return Section(question, panels=panels, conclusion=conclusion)

    def _row_section(self, document: Document) -> Section:
        """Build the page's section of the rows with most labels wrong."""
        question = "Which rows have the most labels wrong?"
        if not (listed := leaders_first(document, self.mistakes)):
            return Section(question)
        worst = listed[0]
        missed, added = len({*worst.truth} - {*worst.predicted}), len({*worst.predicted} - {*worst.truth})
        conclusion = (
            f"In its worst row ({worst.named}), {name_of(document, worst.model)} misses "
            f"{plural(missed, 'label') if missed else 'no label'} and wrongly gives {added or 'none'}."
        )
        panels = [
            Panel(model, [replace(_row_table(document.titled(_WORST, model), rows), is_folded=True)])
            for model in document.shown_models
            if (rows := of_model(listed, model))
        ]
        return Section(question, panels=panels, conclusion=conclusion)

    def _worst_first(self, document: Document, model: str) -> list[LabelRecord]:
        """Return a model's labels from the weakest. The ranking breaks ties, and labels that no row has come last."""

        def order(record: LabelRecord) -> tuple[float, ...]:
            values = getattr(record, _ranked_by(document)), record.f1, record.average_precision
            return not record.support, *(inf if isnan(value) else value for value in values), -record.support

        return sorted(of_model(self.per_class, model), key=order)

    def _ranked(self, document: Document, model: str) -> list[RankedValue]:
        """Return a model's figure for each label that has one, from the lowest up, with the lowest marked."""
        records = (record for record in self._worst_first(document, model) if record.support)
        pairs = [(str(record.label), getattr(record, _ranked_by(document))) for record in records]
        pairs = [(name, value) for name, value in pairs if not isnan(value)]
        return [RankedValue(name, value, is_marked=value == pairs[0][1] < pairs[-1][1]) for name, value in pairs]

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

    def _label_table(self, document: Document, model: str, most: int) -> Table:
        """Return the table of one model's weakest labels, with up to `most` rows."""
        records = self._worst_first(document, model)
        has_scores = any(not isnan(record.average_precision) for record in records)
        shown = _FIGURES | _OF_SCORES if has_scores else _FIGURES
        rows = [
            [str(record.label), *(say.number(getattr(record, name), 3) for name in shown), say.count(record.support)]
            for record in records[:most]
        ]
        notes = []
        if len(records) > most:
            notes = [f"These are the {most} weakest of {len(records):,} labels. per_class() and the JSON have all."]
        return Table(document.titled("By label", model), ["Label", *shown.values(), "Rows"], rows, notes=notes)

    def _threshold_table(self, document: Document, model: str) -> Table:
        """Return the table of one model's tuned threshold for each label."""
        rows = [
            [
                str(chosen.label),
                "none" if chosen.printed is None else repr(chosen.printed),
                chosen.reason or say.with_span(Estimate(chosen.expected, chosen.low, chosen.high)),
            ]
            for chosen in of_model(self.label_thresholds, model)
        ]
        note = (
            "The expected score is cross-fitted: each row was labelled at a threshold that other rows chose. No other "
            "figure in this report uses these thresholds."
        )
        return Table(
            document.titled("A threshold for each label", model),
            ["Label", "Threshold", "Expected on new rows"],
            rows,
            notes=[note],
            is_asked=True,
        )


def _ranked_by(document: Document) -> str:
    """Name the figure that orders the labels: the main metric's if that reads the scores, and else F1."""
    return next((name for name in _OF_SCORES if document.main_metric.startswith(name)), "f1")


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
        pooling_of(data),
    )
