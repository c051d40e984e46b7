"""What a regression's result holds and shows: its largest residuals, and charts of the errors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.data.accumulators import Call
from truescore.data.arrays import Floats, Rows
from truescore.document import wording as say
from truescore.document.details import (
    LISTED_ROWS,
    ChartRequest,
    Extras,
    ListedRow,
    WithoutClasses,
    figure_for_each,
    leaders_first,
    listed_row,
    of_model,
    one_figure,
    place_heading,
    required,
)
from truescore.document.records import Document, Record
from truescore.document.sections import Drawing, Guide, HistogramSeries, Panel, Plot, Scatter, Section, Table
from truescore.engine.scored import Scored
from truescore.tasks.charting import BARS, asked_held, bar_edges, charted, worst_held, worst_of_each
from truescore.tasks.phrases import figure, name_of, sentences, shared_places
from truescore.tasks.regression.bias import Bias, residuals, steady_bias

_DOTS = 500
_LARGEST = "Largest residuals"


class NumberRow(ListedRow, frozen=True, kw_only=True):
    """A row that the report lists, with its true value, its prediction and their difference."""

    truth: float
    predicted: float
    residual: float


class Points(Record, frozen=True):
    """The true and predicted values of the rows that a scatter plot shows."""

    truth: list[float]
    predicted: list[float]


class ResidualBars(Record, frozen=True):
    """A histogram of residuals: the edges of its bars, and the weight of the rows in each."""

    edges: list[float]
    rows: list[int | float]


class NumberCharts(Record, frozen=True):
    """One regression model's chart data, whose size does not grow with the rows."""

    model: str
    points: Points
    residuals: ResidualBars


class NumberDetails(WithoutClasses, frozen=True):
    """A regression's own part of a result, and how the report shows it. It follows `Details`."""

    mistakes: tuple[NumberRow, ...] = ()
    inspected: tuple[NumberRow, ...] = ()
    charts: tuple[NumberCharts, ...] = ()
    biases: tuple[Bias, ...] = ()

    def title(self, document: Document) -> str:
        return "Regression"

    def highlights(self, document: Document, model: str) -> list[str]:
        """Return a sentence on the model's bias, if it has one beyond chance."""
        return [bias.sentence(document) for bias in of_model(self.biases, model)]

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        """Return tables of a model's largest residuals, `mistakes` of them, and of the rows that were asked for."""
        return [
            _row_table(document.titled(_LARGEST, model), of_model(self.mistakes, model)[:mistakes]),
            _row_table(f"Rows asked for: {model}", of_model(self.inspected, model)),
        ]

    def sections(self, document: Document) -> list[Section]:
        """Return the page's sections: charts of the errors, and each model's largest residuals."""
        return [self._error_section(document), self._row_section(document)]

    def _error_section(self, document: Document) -> Section:
        """Build the page's section with the charts of the predictions and residuals."""
        question = "How far off are the predictions?"
        if not (charts := leaders_first(document, self.charts)):
            return Section(question)
        caption = (
            f"The dots are up to {_DOTS} random rows and the ten largest errors. A perfect model lies on the line."
        )
        figures = figure_for_each(
            document, "Predicted and actual", caption, partial(self._predicted_vs_actual, document)
        )
        caption = "A trend is a pattern that the model misses. A funnel shows that its errors vary in size."
        figures += figure_for_each(document, "Residuals", caption, partial(self._residual_plot, document))
        caption = "This chart covers all rows. A narrow peak at 0 is best."
        figures += one_figure("Spread of the residuals", caption, partial(self._residual_histogram, document, None))
        model = charts[0].model
        biases = (bias.sentence(document) for bias in of_model(self.biases, model))
        conclusion = sentences(_size_sentence(document, charts[0]), *biases)
        note = "A residual is the actual value minus the prediction, so a positive residual is too low a prediction."
        return Section(question, note, figures, conclusion=conclusion)

    def _row_section(self, document: Document) -> Section:
        """Build the page's section of each model's largest residuals."""
        question = "Which rows are furthest off?"
        if not (listed := leaders_first(document, self.mistakes)):
            return Section(question)
        worst = listed[0]
        conclusion = largest_error_sentence(document, worst, worst.truth, worst.predicted)
        panels = [
            Panel(model, [replace(_row_table(document.titled(_LARGEST, model), rows), is_folded=True)])
            for model in document.shown_models
            if (rows := of_model(listed, model))
        ]
        return Section(question, panels=panels, conclusion=conclusion)

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        """Return the data of the named chart, or refuse one that a regression does not have."""
        charts = {
            "predicted_vs_actual": self._predicted_vs_actual,
            "residuals": self._residual_plot,
            "residual_histogram": self._residual_histogram,
        }
        return required(charts.get(chart), "classes")(document, request.model)

    def _charted(self, document: Document, model: str | None) -> list[tuple[int, str, NumberCharts]]:
        """Return the colour index, name and chart data of `model`, or of every model if that is None."""
        return charted(document, {charts.model: charts for charts in self.charts}, model, "predictions")

    def _predicted_vs_actual(self, document: Document, model: str | None) -> Plot:
        """Plot the true values against the predictions of `model`, or of the first model."""
        style, _, charts = self._charted(document, model)[0]
        truth, predicted = charts.points.truth, charts.points.predicted
        perfect = Guide("perfect", diagonal=(min(*truth, *predicted), max(*truth, *predicted)))
        return Plot("Predicted", "Actual", [Scatter(style, predicted, truth), perfect])

    def _residual_plot(self, document: Document, model: str | None) -> Plot:
        """Plot the residuals against the predictions of `model`, or of the first model."""
        style, _, charts = self._charted(document, model)[0]
        dots = Scatter(style, charts.points.predicted, np.subtract(charts.points.truth, charts.points.predicted))
        return Plot("Predicted", "Actual − predicted", [dots, Guide("perfect", y=0)])

    def _residual_histogram(self, document: Document, model: str | None) -> Plot:
        """Plot the density of the residuals of `model`, or of every model if that is None."""
        marks = []
        for style, name, charts in self._charted(document, model):
            rows = np.array(charts.residuals.rows)
            edges = charts.residuals.edges
            # Heights are per unit of width, since each model has its own bins.
            marks.append(HistogramSeries(name, style, rows / rows.sum() / np.diff(edges), edges))
        return Plot("Actual − predicted", "Share of rows", marks, has_y_scale=False)


def _size_sentence(document: Document, charts: NumberCharts) -> str:
    """Say how large a model's errors are: by its MAE or RMSE or, if neither is listed, by its residuals' range."""
    name = name_of(document, charts.model)
    for metric, kind in (("mae", "on average (MAE)"), ("rmse", "as a root mean square (RMSE)")):
        if (estimate := document.estimate(charts.model, metric)) and np.isfinite(estimate.value):
            return f"The predictions of {name} are off by {say.number(estimate.value, say.decimals(estimate))} {kind}."
    errors = np.subtract(charts.points.truth, charts.points.predicted)
    return f"No prediction of {name} is off by more than about {figure(np.abs(errors).max())}."


def places_for_errors(values: Sequence[float], errors: Sequence[float]) -> int:
    """Return the decimal places that show four figures of the largest value, and three of the largest error."""
    return max(shared_places(values, 4), shared_places(errors, 3))


def largest_error_sentence(document: Document, row: ListedRow, truth: float, predicted: float, of: str = "") -> str:
    """Describe the row in which a model is furthest off. `of` names the target, where there are several."""
    name = name_of(document, row.model)
    if truth == predicted:
        return f"Every prediction of {name} is exact."
    places = places_for_errors([truth, predicted], [truth - predicted])
    return (
        f"In its worst row ({row.named}), {name} predicts {say.number(predicted, places)}{of}, and the actual value "
        f"is {say.number(truth, places)}."
    )


def _row_table(title: str, listed: Sequence[NumberRow]) -> Table:
    """Format listed rows as a table of their place, true value, prediction and residual."""
    values = [value for row in listed for value in (row.truth, row.predicted)]
    places = places_for_errors(values, [row.residual for row in listed])
    rows = [
        [str(row.place[1]), *(say.number(value, places) for value in (row.truth, row.predicted, row.residual))]
        for row in listed
    ]
    return Table(title, [place_heading(listed), "True", "Predicted", "Residual"], rows)


def largest_residuals(scored: Scored, count: int) -> Rows:
    """Return the indices of the `count` rows with the largest absolute errors, worst first."""
    return worst_of_each(scored.data, np.abs(residuals(scored)), count)


def number_details(assessment: Assessment, extras: Extras) -> NumberDetails:
    """Build a regression's details: each model's largest residuals, the rows asked for, and chart data."""
    models = {model: assessment.scored(model) for model in assessment.models}

    def records(load_rows: Callable[[Scored], tuple[Scored, Rows]]) -> Iterator[NumberRow]:
        for model, (scored, rows) in zip(models, map(load_rows, models.values()), strict=True):
            for row in rows:
                truth, value = float(scored.data.truth[row]), float(scored.output["values"][row])
                place = listed_row(scored.data, model, row, extras)
                yield NumberRow(**place, truth=truth, predicted=value, residual=truth - value)

    return NumberDetails(
        mistakes=tuple(records(_worst)),
        inspected=tuple(records(lambda scored: asked_held(scored, extras.inspected))),
        charts=tuple(number_charts(model, scored) for model, scored in models.items() if extras.has_charts),
        biases=tuple(filter(None, assessment.data.each(partial(steady_bias, assessment), models))),
    )


def _worst(scored: Scored) -> tuple[Scored, Rows]:
    """Load the rows with the largest residuals, and return the model on the loaded rows and their indices there."""
    return worst_held(largest_residuals, scored, LISTED_ROWS)


def _residual_counts(edges: Floats, scored: Scored) -> Floats:
    """Sum the weight of the residuals in each of the equally wide bars between `edges`."""
    return np.histogram(residuals(scored), BARS, (edges[0], edges[-1]), weights=scored.data.weights)[0]


def number_charts(model: str, scored: Scored) -> NumberCharts:
    """Compute a model's chart data: points for random rows and the worst ones, and a histogram of all residuals."""
    worst, extent = scored.data.together(partial(_worst, scored), partial(scored.extent, residuals))
    sample = scored.sample()
    edges = bar_edges(np.array([extent.low, extent.high]))
    random = sample, np.random.default_rng(0).choice(len(sample.data), min(len(sample.data), _DOTS), replace=False)
    by_position = {
        int(position): (float(truth), float(value))
        for in_memory, rows in (random, worst)
        for position, truth, value in zip(
            in_memory.data.input_positions(rows),
            in_memory.data.truth[rows],
            in_memory.output["values"][rows],
            strict=True,
        )
    }
    points = Points(*map(list, zip(*(by_position[position] for position in sorted(by_position)), strict=True)))
    return NumberCharts(
        model, points, ResidualBars(edges.tolist(), scored.summed(Call(_residual_counts, edges)).tolist())
    )
