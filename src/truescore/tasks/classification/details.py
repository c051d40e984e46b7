"""What a classification's result holds, and the tables and sections that it is shown in."""

from collections.abc import Sequence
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
    Lines,
    Matrix,
    Panel,
    Plot,
    Section,
    Slider,
    SliderCurve,
    Table,
)
from truescore.errors import significant
from truescore.tasks.charting import charted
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
    "Precision: of the rows called this class, the share that really are. Recall: of the rows that really are this "
    "class, the share that are found. F1 is high only if both are, and the weakest class has the lowest."
)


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

    def title(self, document: Document) -> str:
        return f"{document.task.title()} classification"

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
            return f"{scores}, with the model's own labels"
        return f"{scores}, no threshold"

    def tables(self, document: Document) -> list[Table]:
        """Return the terminal's tables: the leading models' confusions, and a lone model's rates by class."""
        tables = []
        for matrix in self._matrices(document.shown_models[:_PRINTED_MODELS]):
            table = self._matrix_table(document, matrix)
            pairs = self._pair_table(document, matrix.model, _PRINTED)
            if len(matrix.classes) > _LARGEST_PRINTED_MATRIX:
                tables.append(pairs)
            else:
                tables.append(replace(table, narrow=pairs if pairs.rows else None))
            if self.positive is None and len(document.models) == 1:
                tables.append(self._class_table(document, matrix.model, _PRINTED))
        return tables

    def _matrices(self, models: Sequence[str]) -> list[ConfusionRecord]:
        """Return the confusion matrices of those of these models that have one, in this order."""
        return [matrix for model in models for matrix in of_model(self.confusion, model)]

    def _matrix_table(self, document: Document, matrix: ConfusionRecord) -> Table:
        """Format a confusion matrix as a table, with notes on any Type I and II errors."""
        names = [str(label) for label in matrix.classes]
        rows = [[name, *map(say.count, row)] for name, row in zip(names, matrix.counts, strict=True)]
        title = document.titled("Confusion matrix", matrix.model)
        return Table(title, ["true \\ predicted", *names], rows, notes=self._error_notes(matrix.model))

    def _error_notes(self, model: str) -> list[str]:
        """Return a line each on a model's false alarms and misses, or none if it has no such counts."""

        def note(name: str, errors: ErrorCount, among: str) -> str:
            share = "" if isnan(errors.rate) else f", {say.percent(errors.rate)} of {among}"
            return f"{name}: {say.count(errors.count)}{share}"

        for errors in of_model(self.errors, model):
            return [
                note("Type I errors (false alarms)", errors.type_1, "negatives"),
                note("Type II errors (misses)", errors.type_2, "positives"),
            ]
        return []

    def _class_table(self, document: Document, model: str, most: int, title: str = "Per class") -> Table:
        """Format a model's precision, recall and F1 by class. Of many classes, only the `most` weakest are shown."""
        classes = shown = of_model(self.per_class, model)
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
        title = title and document.titled(title, model)
        header = ["Class", "Precision", "Recall", "F1", "Rows", ""]
        stacked = [[Lines([name, f"{size} rows {mark and f'({mark})'}"]), *rates] for name, *rates, size, mark in rows]
        return Table(title, header, rows, narrow=Table(title, header[:4], stacked))

    def _pair_table(self, document: Document, model: str, most: int) -> Table:
        """Format a model's commonest confusions as a table of at most `most` rows."""
        pairs = of_model(self.confused_pairs, model)[:most]
        rows = [[str(pair.truth), str(pair.predicted), say.count(pair.rows), say.percent(pair.share)] for pair in pairs]
        title = document.titled("Most confused", model)
        header = ["Rows", "Of the class"]
        stacked = [[Lines([truth, f"called {predicted}"]), *figures] for truth, predicted, *figures in rows]
        return Table(title, ["True", "Predicted", *header], rows, 2, narrow=Table(title, ["True", *header], stacked))

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        """Return tables of a model's worst mistakes, `mistakes` of them, and of the rows that were asked for."""
        worst = of_model(self.mistakes, model)
        return [
            _row_table(document.titled(_mistakes_title(worst), model), worst[:mistakes]),
            _row_table(f"Rows asked for: {model}", of_model(self.inspected, model)),
        ]

    def sections(self, document: Document) -> list[Section]:
        """Return the page's sections: confusion matrices, threshold slider, charts, rates by class and mistakes."""
        # Many models' tables of many classes would make the page large.
        most = 200 if len(document.models) <= 4 else 50
        by_class = [
            Panel(model, [self._class_table(document, model, most, ""), self._pair_table(document, model, LISTED_ROWS)])
            for model in document.shown_models
            if of_model(self.per_class, model)
        ]
        worst: dict[str, list[Panel]] = {}
        for model in document.shown_models:
            if rows := of_model(self.mistakes, model):
                worst.setdefault(_mistakes_title(rows), []).append(_row_panel(model, rows))
        return [
            self._matrix_section(document),
            self._slider_section(),
            Section("Scores", figures=self._figures(document)),
            Section("Per class", _RATES_EXPLAINED, panels=by_class),
            *(Section(title, panels=panels) for title, panels in worst.items()),
        ]

    def _matrix_section(self, document: Document) -> Section:
        """Build the page's section with the confusion matrices of the leading models and the baseline."""
        shown = self._shown_classes()
        matrices = []
        for matrix in self._matrices([*document.shown_models[:_DRAWN_MODELS], BASELINE]):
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
        note = "Rows are the truth and columns the prediction: the outlined diagonal is right, and all else a mistake."
        if len(shown) < len(self.classes):
            note += f" These are the {len(shown)} most confused of {len(self.classes)} classes."
        if len(document.models) > _DRAWN_MODELS:
            note += f" Only the {_DRAWN_MODELS} leading models are shown."
        return Section("Confusion matrices", note, matrices=matrices)

    def _shown_classes(self) -> list[int]:
        """Return the positions of the classes to draw. The first model decides, so that all matrices match."""
        return most_confused(self.confusion[0]) if self.confusion else []

    def _slider_section(self) -> Section:
        """Build the page's section for trying other thresholds. It has a slider only for binary scores."""
        curves = [
            SliderCurve(
                charts.model, curve.thresholds, curve.start, curve.tp, curve.fp, curve.positives, curve.negatives
            )
            for charts in self.charts
            for curve in charts.curves
            if self.positive is not None
        ]
        note = (
            f"A row is called {self.positive} when its score is at or above the threshold. The counts are exact for "
            "these rows; a threshold picked here is not certified for new ones."
        )
        negative = next((label for label in self.classes if label != self.positive), "")
        slider = Slider(str(negative), str(self.positive), curves)
        return Section("Try another threshold", note, slider=slider if curves else None)

    def _figures(self, document: Document) -> list[Figure]:
        """Return those of the page's charts of scores that this result has data for, such as ROC and calibration."""

        def draw(chart: str, model: str | None = None) -> Drawing:
            return self.drawing(chart, document, ChartRequest(model))

        figures = []
        curves = ("roc", "ROC curve", "top left"), ("precision_recall", "Precision and recall", "top right")
        for chart, title, corner in curves:
            if self.positive is None:
                caption = f"Nearer the {corner} is better. Each of the largest classes is set against the rest."
                figures += figure_for_each(document, title, caption, partial(draw, chart))
            else:
                caption = f"Nearer the {corner} is better. A dot marks the operating point."
                figures += one_figure(title, caption, partial(draw, chart))
        caption = "On the diagonal, probabilities mean what they say."
        figures += one_figure("Calibration", caption, partial(draw, "calibration"))
        caption = "The less the classes overlap, the better."
        figures += figure_for_each(document, "Scores by true class", caption, partial(draw, "scores"))
        if document.threshold:
            caption = "A higher threshold finds fewer positives, more surely."
            figures += one_figure("The trade-off", caption, partial(draw, "thresholds"))
        if document.flagged_share is not None:
            caption = "How many times more positives the top rows hold than as many rows taken at random."
            figures += one_figure("Lift", caption, partial(draw, "lift"))
        return figures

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
            case "calibration":
                return self._calibration_plot(document, model)
            case "confusion_matrix":
                names = [BASELINE] if model == BASELINE else document.chosen_models(model)
                matrix = required([record for record in self.confusion if record.model in names], "predicted labels")[0]
                return confusion_heatmap(matrix, self._shown_classes(), request.normalize)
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


def _score_text(row: ClassRow) -> str:
    """Format a listed row's score or class probabilities for a table cell. It is empty if there are none."""
    if row.score is not None:
        return significant(row.score, 4)
    return ", ".join(
        f"{say.printable(probability.label, 20)} {probability.value:.3f}" for probability in row.probabilities
    )


def _mistakes_title(listed: Sequence[ClassRow]) -> str:
    """Return the heading of a list of mistakes, which calls them confident only if they have scores."""
    return "Most confident mistakes" if any(map(_score_text, listed)) else "The first mistakes, in row order"


def _row_table(title: str, listed: Sequence[ClassRow]) -> Table:
    """Format listed rows as a table of their place, true class, predicted class and any scores."""
    header = [place_heading(listed), "True", "Predicted"]
    rows = [[str(row.place[1]), str(row.truth), "" if row.predicted is None else str(row.predicted)] for row in listed]
    if any(map(_score_text, listed)):
        header.append("Score")
        rows = [[*cells, _score_text(row)] for cells, row in zip(rows, listed, strict=True)]
    return Table(title, header, rows, labels=len(header))


def _row_panel(model: str, listed: Sequence[ClassRow]) -> Panel:
    """Show a model's listed rows on the page, as cards of probability bars or, without those, as a table."""
    if not listed[0].probabilities:
        return Panel(model, [_row_table("", listed)])
    cards = []
    for row in listed[:_CARDS]:
        heading, place = row.place
        bars = [
            ChartBar(str(probability.label), probability.value, probability.label == row.truth)
            for probability in row.probabilities
        ]
        cards.append(Bars(f"{heading} {place}: truly {row.truth}, called {row.predicted}", bars))
    return Panel(model, cards=cards)
