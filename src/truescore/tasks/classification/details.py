"""What a classification's result holds, and the tables and sections that it is shown in."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import isnan

import numpy as np

from truescore.data.labels import Label
from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.details import (
    LISTED_ROWS,
    ChartRequest,
    UsualDetails,
    figure_for_each,
    lacking,
    leaders_first,
    model_record,
    of_model,
    one_figure,
    place_heading,
    printed_threshold,
    required,
)
from truescore.document.records import Document, ModelRecord
from truescore.document.sections import (
    Bars,
    ChartBar,
    Drawing,
    Figure,
    Highlight,
    Lines,
    Matrix,
    Panel,
    Plot,
    RankedValue,
    Ranking,
    Section,
    Slider,
    SliderCurve,
    Table,
)
from truescore.errors import quote
from truescore.tasks.charting import charted
from truescore.tasks.classification import sentences as words
from truescore.tasks.classification.charts import (
    MOST_SHOWN,
    StyledCurve,
    calibration_plot,
    confusion_heatmap,
    lift_plot,
    most_confused,
    precision_recall_plot,
    probability_bars,
    roc_plot,
    score_plot,
    threshold_plot,
)
from truescore.tasks.classification.records import (
    ClassCharts,
    ClassRecord,
    ClassRow,
    ConfusedPair,
    ConfusionRecord,
    Curve,
    ErrorCount,
    ErrorRecord,
)
from truescore.tasks.clinical import charts as clinical_charts
from truescore.tasks.clinical.records import ClinicalRecord, at_horizon
from truescore.tasks.clinical.sections import clinical_sections, clinical_tables
from truescore.tasks.clinical.sentences import clinical_verdicts
from truescore.tasks.phrases import (
    MOST_RANKED,
    ranking_caption,
    sentences,
    shared_places,
    subject,
    weakest_sentence,
)
from truescore.tasks.pooling import Pooling, known_pooling, pooling_notes

_SCORE_TYPES = {"probability": "probabilities", "logit": "logits", "margin": "margins", "rank": "ranks only"}
_BASELINES = {None: "Baseline (the commonest class)", "given": "Baseline"}
_LARGEST_PRINTED_MATRIX = 10
# The terminal shows this many classes or pairs, and the page gives this many rows a card.
_PRINTED = 5
_CARDS = 6
# The terminal and the page show the matrices of this many models.
_PRINTED_MODELS = 4
_DRAWN_MODELS = 8
_RATES_EXPLAINED = (
    "Precision is the share of a class's predictions that are right. Recall is the share of a class's rows that the "
    "model finds. F1 combines the two, and is high only if both are."
)
# The title of a list of mistakes, and the question that it answers, by whether the model has scores.
_MISTAKES = {True: "Most confident mistakes", False: "The first mistakes, in row order"}
_MISTAKE_QUESTIONS = {True: "Which mistakes are the most confident?", False: "Which rows are wrong?"}


class ClassDetails(UsualDetails, frozen=True):
    """A classification's own part of a result, and how the report shows it. It follows `Details`."""

    classes: tuple[Label, ...]
    positive: Label | None = None
    confusion: tuple[ConfusionRecord, ...] = ()
    errors: tuple[ErrorRecord, ...] = ()
    per_class: tuple[ClassRecord, ...] = ()
    confused_pairs: tuple[ConfusedPair, ...] = ()
    mistakes: tuple[ClassRow, ...] = ()
    inspected: tuple[ClassRow, ...] = ()
    charts: tuple[ClassCharts, ...] = ()
    pooled: Pooling | None = None
    # It holds one record if a clinical metric was asked for.
    clinical: tuple[ClinicalRecord, ...] = ()

    def title(self, document: Document) -> str:
        return f"{document.task.title()} classification"

    def event_share(self) -> float | None:
        """Return the positive class's share of the rows, from a confusion matrix or else from a curve."""
        if self.positive is None:
            return None
        for matrix in self.confusion:
            return sum(matrix.counts[matrix.classes.index(self.positive)]) / sum(map(sum, matrix.counts))
        curves = (curve for charts in self.charts for curve in charts.curves)
        return next((curve.positives / (curve.positives + curve.negatives) for curve in curves), None)

    def call_arguments(self) -> dict[str, object]:
        """Return the argument that would repeat the call with the same positive class, if there is one."""
        return {} if self.positive is None else {"pos_label": self.positive}

    def facts(self, document: Document) -> list[str]:
        """Return short phrases for under the headline: the classes, and how each model's scores were used."""
        classes = f"{len(self.classes):,} classes"
        if self.positive is not None:
            classes = f"positive class {self.positive}"
        elif document.task == "binary":
            classes += ", none positive"
        uses = {
            model.name: self._describe_scores(document, model, model.score_type)
            for model in document.models
            if model.score_type
        }
        if len(set(uses.values())) == 1 and len(uses) == len(document.models):
            return [classes, *set(uses.values())]
        return [classes, *(f"{name}: {use}" for name, use in uses.items())]

    def _describe_scores(self, document: Document, model: ModelRecord, score_type: str) -> str:
        """Say in a phrase what a model's scores are and how they gave labels, as in "logits at threshold 0.0"."""
        scores = _SCORE_TYPES[score_type]
        if model.threshold is not None:
            return f"{'scores' if score_type == 'rank' else scores} at threshold {printed_threshold(document, model)}"
        if self.positive is None:
            return scores
        if of_model(self.errors, model.name):
            return f"{scores} and predicted labels"
        return f"{scores}, no threshold"

    def verdicts(self, document: Document) -> list[str]:
        """Return what the curves say of calibration and net benefit, if a clinical metric was asked for."""
        return [verdict for record in self.clinical for verdict in clinical_verdicts(document, record)]

    def highlights(self, document: Document, model: str) -> list[str]:
        """Return a sentence on what the model's labels get wrong, if that is much and no threshold was chosen."""
        if document.threshold or (document.final_model and self.positive is not None):
            return []
        if self.clinical and all(entry.reads != "labels" for entry in document.glossary.values()):
            # The decision curve covers all thresholds, and no metric uses this one.
            return []
        for matrix in of_model(self.confusion, model):
            if self.positive is not None:
                is_telling = words.outcomes_of(matrix, self.positive).is_telling
            else:
                missed = words.most_missed(of_model(self.per_class, model))
                is_telling = missed is not None and words.is_often_missed(missed)
            return [self._errors_sentence(document, matrix)] if is_telling else []
        return []

    def threshold_fit(self, document: Document, model: str) -> str | None:
        """Say if the default threshold gives far too few or too many positives, or the labels neglect a rare class."""
        if document.has_runs(model):
            # The counts are those of the first run alone.
            return None
        for matrix in of_model(self.confusion, model):
            if self.positive is not None:
                return words.misfit_clause(document, model, words.outcomes_of(matrix, self.positive).direction)
            if _has_scores(document, model):
                return words.neglect_clause(of_model(self.per_class, model), matrix)
        return None

    def _errors_sentence(self, document: Document, matrix: ConfusionRecord) -> str:
        """Say what a model's labels get wrong: its misses and false alarms, or the class that it misses most."""
        pooling = known_pooling(document, self.pooled)
        if self.positive is not None:
            whose = " These are the errors of the first training run." if document.has_runs(matrix.model) else ""
            return words.outcome_sentence(document, matrix, self.positive, pooling) + whose
        if missed := words.most_missed(of_model(self.per_class, matrix.model)):
            return words.missed_sentence(document, missed, matrix, pooling)
        return f"{subject(document, matrix.model)} gets every row right."

    def tables(self, document: Document) -> list[Table]:
        """Return the terminal's tables: the leading models' confusions, and a lone model's rates by class."""
        tables = [table for record in self.clinical for table in clinical_tables(document, record)]
        for matrix in self._matrices(document.shown_models[:_PRINTED_MODELS]):
            table = self._matrix_table(document, matrix)
            pairs = self._pair_table(document, matrix.model, _PRINTED)
            pairs = replace(pairs, notes=pooling_notes(document, self.pooled))
            if len(matrix.classes) > _LARGEST_PRINTED_MATRIX:
                tables.append(pairs)
            else:
                tables.append(replace(table, narrow=pairs if pairs.rows else None))
            if self.positive is None and len(document.models) == 1:
                by_class = self._class_table(document, matrix.model, _PRINTED)
                tables.append(replace(by_class, notes=pairs.notes))
        return tables

    def _matrices(self, models: Sequence[str]) -> list[ConfusionRecord]:
        """Return the confusion matrices of those of these models that have one, in this order."""
        return [matrix for model in models for matrix in of_model(self.confusion, model)]

    def _matrix_table(self, document: Document, matrix: ConfusionRecord) -> Table:
        """Format a confusion matrix as a table, with notes on any Type I and II errors."""
        order = self._negative_first(matrix, range(len(matrix.classes)))
        names = [str(matrix.classes[position]) for position in order]
        rows = [
            [name, *(say.count(matrix.counts[truth][predicted]) for predicted in order)]
            for name, truth in zip(names, order, strict=True)
        ]
        title = document.titled("Confusion matrix", matrix.model)
        notes = [*self._error_notes(matrix.model), *pooling_notes(document, self.pooled)]
        return Table(title, ["true \\ predicted", *names], rows, notes=notes)

    def _negative_first(self, matrix: ConfusionRecord, positions: Iterable[int]) -> list[int]:
        """Order positions in a matrix as the slider does, with any positive class last."""
        return sorted(positions, key=lambda position: matrix.classes[position] == self.positive)

    def _error_notes(self, model: str) -> list[str]:
        """Return a line each on a model's false alarms and misses, or none if it has no such counts."""

        def note(name: str, errors: ErrorCount, among: str) -> str:
            share = "" if isnan(errors.rate) else f", {say.percent(errors.rate)} of {among}"
            return f"{name}: {say.count(errors.count)}{share}"

        for errors in of_model(self.errors, model):
            return [
                note("False alarms (Type I errors)", errors.type_1, "negatives"),
                note("Misses (Type II errors)", errors.type_2, "positives"),
            ]
        return []

    def _class_table(self, document: Document, model: str, most: int) -> Table:
        """Format a model's precision, recall and F1 by class. Of many classes, only the `most` weakest are shown."""
        classes = of_model(self.per_class, model)
        shown = classes
        title = "Per class"
        if len(classes) > MOST_SHOWN:
            shown = sorted(classes, key=lambda record: np.nan_to_num(record.f1))[:most]
        if len(shown) < len(classes):
            title = f"The {len(shown)} weakest of {len(classes):,} classes"
        scores = np.nan_to_num([record.f1 for record in classes])
        lowest, highest = scores.min(initial=1), scores.max(initial=0)
        rows = [
            [
                str(record.label),
                *(say.number(rate, 2) for rate in (record.precision, record.recall, record.f1)),
                say.count(record.support),
                "weakest" if np.nan_to_num(record.f1) == lowest < highest else "",
            ]
            for record in shown
        ]
        title = document.titled(title, model)
        header = ["Class", "Precision", "Recall", "F1", "Rows", ""]
        stacked = [[Lines([name, f"{size} rows {mark and f'({mark})'}"]), *rates] for name, *rates, size, mark in rows]
        return Table(title, header, rows, narrow=Table(title, header[:4], stacked))

    def _pair_table(self, document: Document, model: str, most: int) -> Table:
        """Format a model's commonest confusions as a table of at most `most` rows."""
        pairs = of_model(self.confused_pairs, model)[:most]
        rows = [[str(pair.truth), str(pair.predicted), say.count(pair.rows), say.percent(pair.share)] for pair in pairs]
        title = document.titled("Most confused", model)
        header = ["Rows", "Share of the true class"]
        stacked = [[Lines([truth, f"called {predicted}"]), *figures] for truth, predicted, *figures in rows]
        return Table(title, ["True", "Predicted", *header], rows, 2, narrow=Table(title, ["True", *header], stacked))

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        """Return tables of a model's worst mistakes, `mistakes` of them, and of the rows that were asked for."""
        worst = of_model(self.mistakes, model)
        return [
            _row_table(document.titled(_MISTAKES[_has_scores(document, model)], model), worst[:mistakes]),
            _row_table(f"Rows asked for: {model}", of_model(self.inspected, model)),
        ]

    def sections(self, document: Document) -> list[Section]:
        """Return the page's sections: confusions, classes, thresholds, scores, calibration and mistakes."""
        return [
            *(section for record in self.clinical for section in clinical_sections(document, record)),
            self._matrix_section(document),
            self._class_section(document),
            self._slider_section(document),
            self._score_section(document),
            *([] if self.clinical else [self._calibration_section(document)]),
            *self._mistake_sections(document),
        ]

    def _matrix_section(self, document: Document) -> Section:
        """Build the page's section with the confusion matrices of the leading models and the baseline."""
        question = (
            "Which classes get confused?" if self.positive is None else "How many misses and false alarms are there?"
        )
        records = leaders_first(document, self.confusion)[:_DRAWN_MODELS]
        if not records:
            return Section(question)
        # The leader decides which classes are drawn, so that all matrices match.
        shown = self._negative_first(records[0], most_confused(records[0]))
        matrices = []
        for matrix in [*records, *of_model(self.confusion, BASELINE)]:
            counts = np.array(matrix.counts, float)
            matrices.append(
                Matrix(
                    title=_BASELINES[document.baseline] if matrix.model == BASELINE else matrix.model,
                    labels=[str(matrix.classes[position]) for position in shown],
                    counts=counts[np.ix_(shown, shown)].tolist(),
                    row_totals=counts.sum(axis=1)[shown].tolist(),
                    column_totals=counts.sum(axis=0)[shown].tolist(),
                    total=float(counts.sum()),
                    notes=self._error_notes(matrix.model),
                )
            )
        notes = [
            "A confusion matrix has the true class in its rows and the predicted class in its columns. Cells on the "
            "diagonal are right, and all others are mistakes.",
            *pooling_notes(document, self.pooled),
        ]
        if document.weighted:
            notes.append("Each row counts by its weight.")
        if len(shown) < len(self.classes):
            notes.append(f"These are the {len(shown)} most confused of {len(self.classes):,} classes.")
        if len(document.models) > _DRAWN_MODELS:
            notes.append(f"Only the {_DRAWN_MODELS} leading models are shown.")
        conclusion = self._errors_sentence(document, records[0])
        # Two classes need no section to rank them.
        panels = self._class_panels(document) if len(self.classes) <= 2 else []
        return Section(question, sentences(*notes), matrices=matrices, panels=panels, conclusion=conclusion)

    def _class_section(self, document: Document) -> Section:
        """Build the page's section on each of three or more classes: a chart of F1, and folded tables."""
        question = "Which classes are hardest?"
        if len(self.classes) <= 2 or not (panels := self._class_panels(document)):
            return Section(question)
        ranked = self._ranked_classes(panels[0].model)
        caption = ranking_caption(len(ranked), "classes")
        figures = figure_for_each(document, "F1 by class", caption, self._class_ranking)
        conclusion = weakest_sentence(document, panels[0].model, ranked, ("class", "classes"), "F1")
        note = sentences(_RATES_EXPLAINED, *pooling_notes(document, self.pooled))
        return Section(question, note, figures, panels=panels, conclusion=conclusion)

    def _class_panels(self, document: Document) -> list[Panel]:
        """Return the folded tables by class and of the commonest confusions, for each model with labels."""
        # Many models' tables of many classes would make the page large.
        most = 200 if len(document.models) <= 4 else 50
        notes = pooling_notes(document, self.pooled)
        panels = []
        for model in document.shown_models:
            tables = self._class_table(document, model, most), self._pair_table(document, model, LISTED_ROWS)
            if folded := [replace(table, notes=notes, is_folded=True) for table in tables if table.rows]:
                panels.append(Panel(model, folded))
        return panels

    def _ranked_classes(self, model: str) -> list[RankedValue]:
        """Return a model's F1 for each class, from the lowest up, with the lowest marked."""
        scores = [(str(record.label), float(np.nan_to_num(record.f1))) for record in of_model(self.per_class, model)]
        scores.sort(key=lambda pair: pair[1])
        return [RankedValue(name, f1, is_marked=f1 == scores[0][1] < scores[-1][1]) for name, f1 in scores]

    def _class_ranking(self, model: str) -> Ranking:
        return Ranking("F1", required(self._ranked_classes(model), "predicted labels")[:MOST_RANKED])

    def _slider_section(self, document: Document) -> Section:
        """Build the page's section for trying other thresholds. It has a slider only for binary scores."""
        question = "What would another threshold do?"
        curves = [(charts.model, curve) for charts in leaders_first(document, self.charts) for curve in charts.curves]
        if self.positive is None or not curves:
            return Section(question)
        note = sentences(
            f"A row is called {quote(self.positive)} when its score is at or above the threshold. The counts are exact "
            "for these rows, but a threshold that you pick here may do worse on new rows.",
            *pooling_notes(document, self.pooled),
        )
        negative = next((label for label in self.classes if label != self.positive), "")
        slider = Slider(str(negative), str(self.positive), [_slider_curve(document, *pair) for pair in curves])
        return Section(question, note, slider=slider, conclusion=words.slider_sentence(document, *curves[0]))

    def _score_section(self, document: Document) -> Section:
        """Build the page's section of those charts of the scores that this result has data for."""

        def draw(chart: str, model: str | None = None) -> Drawing:
            return self.drawing(chart, document, ChartRequest(model))

        question = "How well do the scores separate the classes?"
        models = [charts.model for charts in leaders_first(document, self.charts) if charts.curves]
        if not models:
            return Section(question)
        figures = []
        curves = ("roc", "ROC curve", "top left"), ("precision_recall", "Precision and recall", "top right")
        for chart, title, corner in curves:
            caption = f"A curve runs through all thresholds, and is better the nearer it comes to the {corner}."
            if self.positive is None:
                caption += " Each curve sets one of the largest classes against all other rows."
                figures += figure_for_each(document, title, caption, partial(draw, chart))
            else:
                figures += map(_explaining_dots, one_figure(title, caption, partial(draw, chart)))
        caption = "The less the two classes overlap, the better."
        figures += figure_for_each(document, "Scores by true class", caption, partial(draw, "scores"))
        if document.threshold:
            caption = "A higher threshold finds fewer positives and raises fewer false alarms."
            figures += one_figure("The trade-off", caption, partial(draw, "thresholds", models[0]))
        if document.flagged_share is not None:
            caption = "A lift of 3 means that the flagged rows hold three times as many positives as random rows do."
            figures += one_figure("Lift", caption, partial(draw, "lift"))
        conclusion = words.separation_sentence(document, models[0], self.positive)
        return Section(question, sentences(*pooling_notes(document, self.pooled)), figures, conclusion=conclusion)

    def _calibration_section(self, document: Document) -> Section:
        """Build the page's section on whether the stated probabilities come true."""
        question = "Can the probabilities be taken at face value?"
        for charts in leaders_first(document, self.charts):
            if charts.calibration:
                note = (
                    "A model is calibrated if what it gives a probability of 70% happens 70% of the time. Each point "
                    "of the chart stands for the rows with about the same stated probability."
                )
                caption = "A calibrated model lies on the diagonal."
                figures = [Figure("Calibration", caption, self._calibration_plot(document, None))]
                conclusion = words.calibration_sentence(document, charts.model, charts.calibration, self.positive)
                return Section(question, note, figures, conclusion=conclusion)
        return Section(question)

    def _mistake_sections(self, document: Document) -> list[Section]:
        """Build a section of listed mistakes for the models with scores, and one for those without."""
        by_kind: dict[bool, list[list[ClassRow]]] = {}
        for model in document.shown_models:
            if rows := of_model(self.mistakes, model):
                by_kind.setdefault(_has_scores(document, model), []).append(rows)
        return [
            Section(
                _MISTAKE_QUESTIONS[has_scores],
                "A confident mistake can point to a wrong label in the data." if has_scores else "",
                panels=[_row_panel(_MISTAKES[has_scores], rows) for rows in listed],
                conclusion=words.mistake_sentence(document, listed[0][0], has_scores),
            )
            for has_scores, listed in by_kind.items()
        ]

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        """Return the data of the named chart, or refuse if this result lacks what the chart needs."""
        model = request.model
        match chart:
            case "roc":
                return roc_plot(self._curves(document, model))
            case "precision_recall":
                return precision_recall_plot(self._curves(document, model))
            case "thresholds":
                required(self.positive is not None, "a positive class")
                index, _, (curve,) = self._curves_by_model(document, model)[0]
                return threshold_plot(curve, document.models[index])
            case "lift":
                required(self.positive is not None, "a positive class")
                return lift_plot(self._curves(document, model), document.flagged_share)
            case "scores":
                return self._score_plot(document, model)
            case "calibration" if self.clinical:
                return clinical_charts.calibration_plot(document, at_horizon(self.clinical, request.horizon), model)
            case "decision_curve":
                return clinical_charts.decision_plot(document, at_horizon(self.clinical, request.horizon), model)
            case "calibration":
                return self._calibration_plot(document, model)
            case "confusion_matrix":
                names = [BASELINE] if model == BASELINE else document.chosen_models(model)
                matrix = required([record for record in self.confusion if record.model in names], "predicted labels")[0]
                return confusion_heatmap(matrix, most_confused(self.confusion[0]), request.normalize)
            case "mistakes":
                return probability_bars(of_model(self.mistakes, document.chosen_models(model)[0])[: request.n])
            case "probabilities":
                return probability_bars(of_model(self.inspected, document.chosen_models(model)[0]))
        raise lacking("a regression")

    def _curves_by_model(self, document: Document, model: str | None) -> list[tuple[int, str, tuple[Curve, ...]]]:
        """Return the colour index, name and curves of `model`, or of every model with scores if that is None."""
        return charted(document, {charts.model: charts.curves for charts in self.charts}, model, "scores")

    def _curves(self, document: Document, model: str | None) -> list[StyledCurve]:
        """Return the curves to draw: each model's or, with no positive class, each class's for one model."""
        by_model = self._curves_by_model(document, model)
        if self.positive is None:
            styled = [StyledCurve(str(curve.label), style, curve) for style, curve in enumerate(by_model[0][2])]
        else:
            styled = [
                StyledCurve(name, style, curve, *of_model(self.errors, name)) for style, name, (curve,) in by_model
            ]
        return required(
            [candidate for candidate in styled if candidate.curve.positives and candidate.curve.negatives],
            "both classes",
        )

    def _score_plot(self, document: Document, model: str | None) -> Plot:
        """Plot the scores by true class of `model`, or of the first model that has them."""
        by_model = {charts.model: charts.scores for charts in self.charts}
        index, _, bars = charted(document, by_model, model, "scores for two classes")[0]
        negative, positive = sorted(self.classes, key=lambda label: label == self.positive)
        return score_plot(bars, negative, positive, document.models[index])

    def _calibration_plot(self, document: Document, model: str | None) -> Plot:
        """Plot the calibration of `model`, or of every model with probabilities if that is None."""
        by_model = charted(
            document, {charts.model: charts.calibration for charts in self.charts}, model, "probabilities"
        )
        if self.positive is None:
            return calibration_plot(by_model, "Probability of the likeliest class", "Share right")
        return calibration_plot(by_model, "Stated probability", "Observed rate")


def _has_scores(document: Document, model: str) -> bool:
    """Say whether a model has scores, by which its mistakes are then ordered, even where they are not shown."""
    return model_record(document, model).score_type is not None


def _slider_curve(document: Document, model: str, curve: Curve) -> SliderCurve:
    """Return a model's curve for the slider, which starts at a chosen threshold as that is printed."""
    start = float(document.threshold.printed) if document.threshold else curve.start
    thresholds = [threshold if start is None or threshold != curve.start else start for threshold in curve.thresholds]
    return SliderCurve(model, thresholds, start, curve.tp, curve.fp, curve.positives, curve.negatives)


def _explaining_dots(figure: Figure) -> Figure:
    """Add to a figure's caption what its large dots mean, if it has any."""
    if isinstance(figure.drawing, Plot) and any(isinstance(mark, Highlight) for mark in figure.drawing.marks):
        return replace(figure, caption=f"{figure.caption} A dot shows the rates of a model's predicted labels.")
    return figure


def _score_text(row: ClassRow, places: int) -> str:
    """Format a listed row's score or class probabilities for a table cell. It is empty if there are none."""
    if row.score is not None:
        return say.number(row.score, places)
    return ", ".join(
        f"{say.printable(probability.label, 20)} {probability.value:.3f}" for probability in row.probabilities
    )


def _row_table(title: str, listed: Sequence[ClassRow]) -> Table:
    """Format listed rows as a table of their place, true class, predicted class and any scores."""
    header = [place_heading(listed), "True", "Predicted"]
    rows = [[str(row.place[1]), str(row.truth), "" if row.predicted is None else str(row.predicted)] for row in listed]
    places = shared_places((row.score for row in listed if row.score is not None), 4)
    if any(scores := [_score_text(row, places) for row in listed]):
        header.append("Score")
        rows = [[*cells, score] for cells, score in zip(rows, scores, strict=True)]
    return Table(title, header, rows, labels=len(header))


def _row_panel(title: str, listed: Sequence[ClassRow]) -> Panel:
    """Show one model's listed rows on the page, as cards of probability bars or, without those, as a table."""
    model = listed[0].model
    if not listed[0].probabilities:
        return Panel(model, [replace(_row_table(title, listed), is_folded=True)])
    cards = []
    for row in listed[:_CARDS]:
        heading, place = row.place
        bars = [
            ChartBar(str(probability.label), probability.value, probability.label == row.truth)
            for probability in row.probabilities
        ]
        cards.append(Bars(f"{heading} {place}: true class {row.truth}, predicted {row.predicted}", bars))
    return Panel(model, cards=cards)
