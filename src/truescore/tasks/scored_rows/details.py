"""The rows on which two models differ most, and how the rows' scores are spread."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar, Self

import numpy as np
import polars as pl

from truescore.analysis.assessment import Assessment
from truescore.data.arrays import Floats, Rows
from truescore.data.labels import Label
from truescore.data.predictions import Predictions
from truescore.document.details import LISTED_ROWS, ChartRequest, Extras, WithoutClasses, of_model, one_figure, required
from truescore.document.records import Document, Record
from truescore.document.sections import Drawing, Guide, HistogramSeries, Line, Panel, Plot, Section, Table
from truescore.document.serial import json_value
from truescore.engine.scored import Scored
from truescore.errors import InputError, plural, significant
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Number
from truescore.summaries.score import Score
from truescore.tasks.charting import bar_edges, charted, largest

_PRINTED_ROWS = 5
_CHART_POINTS = 200
_MOST_MODELS_SHOWN = 4


class ScoredRow(Record, frozen=True):
    """One model's score on one row, as the list of its worst rows shows it."""

    model: str
    row: int
    id: Label
    value: Number


class RowGap(Record, frozen=True):
    """Two models' scores on one row."""

    id: Label
    reference: Number
    model: Number


class Disagreement(Record, frozen=True):
    """The rows that `model` won, lost and tied against `reference` on the main metric, and the largest gaps."""

    reference: str
    model: str
    wins: int
    losses: int
    ties: int
    most_won: list[RowGap]
    most_lost: list[RowGap]
    # Evenly spaced values from the rows' sorted differences, for the chart.
    differences: tuple[float, ...] = ()


class ScoreSpread(Record, frozen=True):
    """A histogram of one model's scores."""

    model: str
    edges: list[float]
    rows: list[int]


def row_scores(metric: Metric, scored: Scored) -> Floats:
    """Return each row's score on a metric that is a mean of such scores, and refuse any other metric."""
    if not isinstance(metric.summary, Score):
        raise InputError("Only item scores and retrieval give each row a score. For other tasks, see mistakes().")
    return metric.compute(metric.summary.losses(scored))


def worst_rows_by(metric: Metric, scored: Scored, count: int) -> Rows:
    """Return the `count` rows with the worst score on the metric, from the worst."""
    return largest(-metric.utility(row_scores(metric, scored)), count)


def row_ids(data: Predictions, rows: Rows) -> list[Label]:
    """Return these rows' ids as JSON values, or their positions in the input if they have none."""
    ids = data.input_positions(rows) if data.row_ids is None else data.row_ids.values[data.row_ids.codes[rows]]
    return list(map(json_value, ids))


def disagreement_table(assessment: Assessment, reference: str, model: str, metric: Metric) -> pl.DataFrame:
    """Return every row on which two models differ, from where `model` wins most to where it loses most."""
    reference_scores, model_scores = (row_scores(metric, assessment.scored(name)) for name in (reference, model))
    rows = np.argsort(-metric.utility(model_scores - reference_scores), kind="stable")
    rows = rows[model_scores[rows] != reference_scores[rows]]
    columns = {"row": assessment.data.input_positions(rows), "id": pl.Series(row_ids(assessment.data, rows))}
    return pl.DataFrame(
        columns
        | {
            "reference": reference_scores[rows],
            "model": model_scores[rows],
            "difference": (model_scores - reference_scores)[rows],
        }
    )


class ScoreDetails(WithoutClasses, frozen=True):
    """The part of a report that is special to item scores and retrieval."""

    disagreements: tuple[Disagreement, ...] = ()
    mistakes: tuple[ScoredRow, ...] = ()
    charts: tuple[ScoreSpread, ...] = ()
    heading: ClassVar[str]

    @classmethod
    def of(cls, assessment: Assessment, extras: Extras) -> Self:
        """Build the details: the two leading models' disagreement, and the leaders' worst rows and histograms."""
        main = assessment.main
        scored = {model: assessment.scored(model) for model in assessment.models}
        # Of many models, the two that lead are compared, whatever the order in which they came.
        ranked = sorted(scored, key=lambda model: (-main.utility(main.value(scored[model])), model))
        pair = assessment.models if len(ranked) == 2 else ranked[1::-1]
        return cls(
            disagreements=(_disagreement(assessment, pair[0], pair[-1], extras.has_charts),) if len(ranked) > 1 else (),
            mistakes=tuple(
                row for model in ranked[:_MOST_MODELS_SHOWN] for row in _worst_records(main, model, scored[model])
            ),
            charts=tuple(
                _score_histogram(main, model, scored[model])
                for model in ranked[:_MOST_MODELS_SHOWN]
                if extras.has_charts
            ),
        )

    def title(self, document: Document) -> str:
        return self.heading

    def tables(self, document: Document) -> list[Table]:
        """Return the printed tables of the rows on which the two compared models differ most."""
        return [table for pair in self.disagreements for table in _gap_tables(document, pair, _PRINTED_ROWS)]

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        """Return the printed table of a model's worst rows, at most `mistakes` of them."""
        title = document.titled(f"Worst {document.row_names[1]}", model)
        return [_worst_table(document, title, of_model(self.mistakes, model)[:mistakes])]

    def sections(self, document: Document) -> list[Section]:
        """Return the page's sections on the spread of the scores, the disagreements and the worst rows."""
        many = document.row_names[1]
        draw = partial(self.drawing, document=document, request=ChartRequest())
        figures = one_figure(f"Scores of the {many}", "The mean hides how they are spread.", partial(draw, "scores"))
        caption = "A few large steps mean that a few of them decide the verdict."
        figures += one_figure(f"Differences by {document.row_names[0]}", caption, partial(draw, "differences"))
        sections = [Section("Scores", figures=figures)]
        for pair in self.disagreements:
            panel = Panel(f"{pair.model} against {pair.reference}", _gap_tables(document, pair, LISTED_ROWS))
            sections.append(Section("Where they disagree", panels=[panel]))
        worst = {model: of_model(self.mistakes, model) for model in document.shown_models}
        panels = [Panel(model, [_worst_table(document, "", rows)]) for model, rows in worst.items() if rows]
        return [*sections, Section(f"Worst {many}", panels=panels)]

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        """Return the chart "differences" between two models, or the histograms of "scores"."""
        title = document.main.title
        many = document.row_names[1]
        if chart == "differences":
            (pair,) = required(self.disagreements, "two models")
            shares = np.linspace(0, 100, len(pair.differences))
            line = Line(f"{pair.model} − {pair.reference}", 0, shares, pair.differences)
            return Plot(f"% of the {many}, in order", f"Difference in {title}", [line, Guide("equal", y=0)])
        required(chart == "scores", "a truth and predictions")
        marks = [
            HistogramSeries(name, style, 100 * np.array(spread.rows) / sum(spread.rows), spread.edges)
            for style, name, spread in charted(
                document, {spread.model: spread for spread in self.charts}, request.model, "scores"
            )
        ]
        return Plot(title, f"% of the {many}", marks)


def _disagreement(assessment: Assessment, reference: str, model: str, has_charts: bool) -> Disagreement:
    """Count the rows that `model` wins, loses and ties against `reference`, and list the largest gaps."""
    metric = assessment.main
    reference_scores, model_scores = (row_scores(metric, assessment.scored(name)) for name in (reference, model))
    gains = metric.utility(model_scores - reference_scores)

    def largest_gaps(gain: Floats) -> list[RowGap]:
        """Return the rows with the largest positive gain, with both models' scores."""
        rows = largest(gain, LISTED_ROWS)
        rows = rows[gain[rows] > 0]
        return list(
            map(RowGap, row_ids(assessment.data, rows), reference_scores[rows].tolist(), model_scores[rows].tolist())
        )

    steps = np.linspace(0, len(model_scores) - 1, min(len(model_scores), _CHART_POINTS)).round().astype(int)
    differences = np.sort(model_scores - reference_scores)[::-1][steps].tolist() if has_charts else []
    wins, losses, ties = (int(np.count_nonzero(rows)) for rows in (gains > 0, gains < 0, gains == 0))
    most_won = largest_gaps(gains)
    most_lost = largest_gaps(-gains)
    return Disagreement(reference, model, wins, losses, ties, most_won, most_lost, tuple(differences))


def _worst_records(metric: Metric, model: str, scored: Scored) -> Iterator[ScoredRow]:
    """Yield a record for each of a model's worst rows on the metric."""
    rows = worst_rows_by(metric, scored, LISTED_ROWS)
    data = scored.data
    values = row_scores(metric, scored)[rows].tolist()
    for row, name, value in zip(data.input_positions(rows).tolist(), row_ids(data, rows), values, strict=True):
        yield ScoredRow(model, row, name, value)


def _score_histogram(metric: Metric, model: str, scored: Scored) -> ScoreSpread:
    values = row_scores(metric, scored)
    # Only every third edge is used, since a few dozen rows would leave most of the usual bars empty.
    edges = bar_edges(np.array(metric.bounds) if np.isfinite(metric.bounds).all() else values)[::3]
    return ScoreSpread(model, edges.tolist(), np.histogram(values, edges)[0].tolist())


def _gap_tables(document: Document, pair: Disagreement, most: int) -> list[Table]:
    """Return a table for each model of the pair, listing at most `most` rows on which it does better."""
    names = document.row_names
    header = [names[0].capitalize(), pair.reference, pair.model]
    tables = []
    for winner, count, listed in (
        (pair.model, pair.wins, pair.most_won),
        (pair.reference, pair.losses, pair.most_lost),
    ):
        rows = [[str(gap.id), significant(gap.reference, 3), significant(gap.model, 3)] for gap in listed[:most]]
        title = f"{winner} does better on {plural(count, *names)}{', most of all these' if count > most else ''}"
        tables.append(Table(title, header, rows))
    return tables


def _worst_table(document: Document, title: str, listed: Sequence[ScoredRow]) -> Table:
    """Return a table of the listed rows' ids and scores."""
    rows = [[str(row.id), significant(row.value, 3)] for row in listed]
    return Table(title, [document.row_names[0].capitalize(), document.main.title], rows)
