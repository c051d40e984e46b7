"""What a regression's result holds and shows: its largest residuals, and charts of the errors."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.data.arrays import Rows
from truescore.document.details import (
    LISTED_ROWS,
    ChartRequest,
    Extras,
    ListedRow,
    WithoutClasses,
    figure_for_each,
    listed_row,
    of_model,
    one_figure,
    place_heading,
    required,
)
from truescore.document.records import Document, Record
from truescore.document.sections import Drawing, Guide, Histogram, Panel, Plot, Scatter, Section, Table
from truescore.engine.scored import Scored
from truescore.errors import significant
from truescore.kinds.charting import BARS, bar_edges, charted, worst_of_each

_DOTS = 500
_LARGEST = "Largest residuals"


class NumberRow(ListedRow, frozen=True, kw_only=True):
    truth: float
    predicted: float
    residual: float


class Points(Record, frozen=True):
    truth: list[float]
    predicted: list[float]


class ResidualBars(Record, frozen=True):
    edges: list[float]
    rows: list[int | float]


class NumberCharts(Record, frozen=True):
    model: str
    points: Points
    residuals: ResidualBars


class NumberDetails(WithoutClasses, frozen=True):
    mistakes: tuple[NumberRow, ...] = ()
    inspected: tuple[NumberRow, ...] = ()
    charts: tuple[NumberCharts, ...] = ()

    def title(self, document: Document) -> str:
        return "Regression"

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        return [
            _row_table(document.titled(_LARGEST, model), of_model(self.mistakes, model)[:mistakes]),
            _row_table(f"Rows asked for: {model}", of_model(self.inspected, model)),
        ]

    def sections(self, document: Document) -> list[Section]:
        figures = figure_for_each(
            document,
            "Predicted and actual",
            f"Up to {_DOTS} random rows, and the ten largest errors.",
            partial(self._predicted_vs_actual, document),
        )
        pattern = "A trend or a funnel is a pattern that the model misses."
        figures += figure_for_each(document, "Residuals", pattern, partial(self._residuals, document))
        spread = "All rows. Narrow and centred on 0 is better."
        figures += one_figure("Spread of the residuals", spread, partial(self._residual_histogram, document, None))
        listed = {model: of_model(self.mistakes, model) for model in document.shown_models}
        panels = [Panel(model, [_row_table("", rows)]) for model, rows in listed.items() if rows]
        return [Section("Errors", figures=figures), Section(_LARGEST, panels=panels)]

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        charts = {
            "predicted_vs_actual": self._predicted_vs_actual,
            "residuals": self._residuals,
            "residual_histogram": self._residual_histogram,
        }
        return required(charts.get(chart), "classes")(document, request.model)

    def _charted(self, document: Document, model: str | None) -> list[tuple[int, str, NumberCharts]]:
        return charted(document, {charts.model: charts for charts in self.charts}, model, "predictions")

    def _predicted_vs_actual(self, document: Document, model: str | None) -> Plot:
        style, _, charts = self._charted(document, model)[0]
        truth, predicted = charts.points.truth, charts.points.predicted
        perfect = Guide("perfect", diagonal=(min(*truth, *predicted), max(*truth, *predicted)))
        return Plot("Predicted", "Actual", [Scatter(style, predicted, truth), perfect])

    def _residuals(self, document: Document, model: str | None) -> Plot:
        style, _, charts = self._charted(document, model)[0]
        dots = Scatter(style, charts.points.predicted, np.subtract(charts.points.truth, charts.points.predicted))
        return Plot("Predicted", "Actual − predicted", [dots, Guide("perfect", y=0)])

    def _residual_histogram(self, document: Document, model: str | None) -> Plot:
        marks = []
        for style, name, charts in self._charted(document, model):
            rows, edges = np.array(charts.residuals.rows), charts.residuals.edges
            # Per unit of width, since each model has its own bins.
            marks.append(Histogram(name, style, rows / rows.sum() / np.diff(edges), edges))
        return Plot("Actual − predicted", "Share of rows", marks, has_y_scale=False)


def _row_table(title: str, listed: Sequence[NumberRow]) -> Table:
    rows = [
        [str(row.place[1]), *(significant(value, 6) for value in (row.truth, row.predicted, row.residual))]
        for row in listed
    ]
    return Table(title, [place_heading(listed), "True", "Predicted", "Residual"], rows)


def largest_residuals(scored: Scored, count: int) -> Rows:
    return worst_of_each(scored.data, np.abs(scored.data.truth - scored.output["values"]), count)


def number_details(assessment: Assessment, extras: Extras) -> NumberDetails:
    data, models = assessment.data, {model: assessment.scored(model) for model in assessment.models}

    def listed(rows_of: Callable[[Scored], Rows]) -> Iterator[NumberRow]:
        for model, scored in models.items():
            for at in rows_of(scored):
                truth, value = float(data.truth[at]), float(scored.output["values"][at])
                place = listed_row(data, model, at, extras)
                yield NumberRow(**place, truth=truth, predicted=value, residual=truth - value)

    return NumberDetails(
        mistakes=tuple(listed(lambda scored: largest_residuals(scored, LISTED_ROWS))),
        inspected=tuple(listed(lambda _: data.rows_at(extras.inspected))),
        charts=tuple(_charts(model, scored) for model, scored in models.items() if extras.has_charts),
    )


def _charts(model: str, scored: Scored) -> NumberCharts:
    data, values = scored.data, scored.output["values"]
    sample = np.random.default_rng(0).choice(len(data), min(len(data), _DOTS), replace=False)
    rows = np.union1d(sample, largest_residuals(scored, LISTED_ROWS))
    residuals = data.truth - values
    edges = bar_edges(residuals)
    counts, _ = np.histogram(residuals, BARS, (edges[0], edges[-1]), weights=data.weights)
    points = Points(data.truth[rows].tolist(), values[rows].tolist())
    return NumberCharts(model, points, ResidualBars(edges.tolist(), counts.tolist()))
