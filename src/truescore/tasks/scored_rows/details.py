"""The rows on which two models differ most, and how the rows' scores are spread."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from truescore.analysis.assessment import Assessment
from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.labels import Label
from truescore.data.predictions import Predictions
from truescore.document import wording as say
from truescore.document.details import (
    LISTED_ROWS,
    ChartRequest,
    Extras,
    WithoutClasses,
    leaders_first,
    of_model,
    one_figure,
    required,
)
from truescore.document.records import Document, Record
from truescore.document.sections import Drawing, Guide, HistogramSeries, Line, Numbers, Panel, Plot, Section, Table
from truescore.document.serial import json_value
from truescore.engine.scored import Scored
from truescore.errors import InputError, in_sentence, plural, quote
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Number
from truescore.summaries.judged import JudgedMean
from truescore.summaries.score import Score
from truescore.tasks.charting import bar_edges, charted, largest
from truescore.tasks.phrases import figure, name_of, share, shared_places, subject

_PRINTED_ROWS = 5
_CHART_POINTS = 200
_MOST_MODELS_SHOWN = 4
_ROUNDING = 1e-12


class ScoredRow(Record, frozen=True):
    """One model's score on one row, as the list of its worst rows shows it."""

    model: str
    row: int
    id: Label
    value: Number
    # How many other rows have the same score.
    ties: int = 0


class RowGap(Record, frozen=True):
    """Two models' scores on one row."""

    id: Label
    reference: Number
    model: Number
    # How many other rows have the same difference.
    ties: int = 0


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
    # Only the judge has scored every row.
    summary = metric.summary.judge if isinstance(metric.summary, JudgedMean) else metric.summary
    if not isinstance(summary, Score):
        raise InputError("Only item scores and retrieval give each row a score. For other tasks, see mistakes().")
    if runs := metric.runs_of(scored):
        # Sorted, the same scores give the same mean in any order of the runs, so that ties stay ties.
        return np.asarray(np.sort([row_scores(metric, run) for run in runs], axis=0).mean(axis=0))
    return metric.compute(summary.losses(scored))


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
    table = pl.DataFrame(
        columns
        | {
            "reference": reference_scores[rows],
            "model": model_scores[rows],
            "difference": (model_scores - reference_scores)[rows],
        }
    )
    return table.with_columns(scored_by=pl.lit("judge")) if isinstance(metric.summary, JudgedMean) else table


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
        return [_worst_table(document, model, of_model(self.mistakes, model)[:mistakes])]

    def sections(self, document: Document) -> list[Section]:
        """Return the page's sections on the disagreements, the spread of the scores and the worst rows."""
        disagreements = (self._disagreement_section(document, pair) for pair in self.disagreements)
        return [*disagreements, self._spread_section(document), self._worst_section(document)]

    def _disagreement_section(self, document: Document, pair: Disagreement) -> Section:
        """Build the page's section on the rows that each of the two leading models wins."""
        noun, nouns = document.row_names
        caption = f"The {nouns} are sorted by difference. Steep ends mean that a few {nouns} decide the comparison."
        draw = partial(self.drawing, "differences", document, ChartRequest())
        figures = one_figure(f"Differences by {noun}", caption, draw)
        first, second = _sides(document, pair)
        conclusion = f"{first.model} and {second.model} have the same {_kind(document)} on every {noun}."
        if pair.wins or pair.losses:
            conclusion = (
                f"{first.model} does better on {plural(first.wins, noun, nouns)} and "
                f"{second.model} on {second.wins:,}. They tie on {f'{pair.ties:,}' if pair.ties else 'none'}."
            )
        tables = [replace(table, is_folded=True) for table in _gap_tables(document, pair, LISTED_ROWS) if table.rows]
        panels = [Panel(f"{first.model} against {second.model}", tables)] if tables else []
        question = f"On which {nouns} do the {'two leading ' if len(document.models) > 2 else ''}models differ?"
        measure = "their ranks among all models" if document.shows_ranks else f"the main metric, {document.main.title}"
        note = f"The models are compared on each {noun} by {measure}."
        return Section(question, note, figures, panels=panels, conclusion=conclusion)

    def _spread_section(self, document: Document) -> Section:
        """Build the page's section with the histograms of the leading models' scores."""
        nouns = document.row_names[1]
        question = f"How much do the scores vary between {nouns}?"
        if document.shows_ranks or not (spreads := leaders_first(document, self.charts)):
            return Section(question)
        caption = "Two models with the same mean can have very different spreads."
        if len(spreads) < len(document.models):
            caption += f" Only the {len(spreads)} leading models are drawn."
        figures = one_figure(
            f"Scores of the {nouns}", caption, partial(self.drawing, "scores", document, ChartRequest())
        )
        return Section(question, figures=figures, conclusion=_spread_sentence(document, spreads[0]))

    def _worst_section(self, document: Document) -> Section:
        """Build the page's section of the leading models' worst rows."""
        noun, nouns = document.row_names
        question = f"Which {nouns} are hardest?"
        if document.shows_ranks:
            question = f"On which {nouns} does each model rank worst?"
        if not (listed := leaders_first(document, self.mistakes)):
            return Section(question)
        worst = listed[0]
        name = name_of(document, worst.model)
        score = figure(worst.value)
        kind = _kind(document)
        conclusion = f"The worst {noun} for {name} is {quote(worst.id)}, with a {kind} of {score}."
        if worst.ties:
            conclusion = (
                f"For {name}, {worst.ties + 1:,} of the {document.rows:,} {nouns} tie for the worst {kind}, {score}."
            )
        elif sum(row.value == worst.value for row in of_model(listed, worst.model)) > 1:
            conclusion = f"For {name}, several {nouns} tie for the worst {kind}, {score}."
        panels = [
            Panel(model, [replace(_worst_table(document, model, rows), is_folded=True)])
            for model in document.shown_models
            if (rows := of_model(listed, model))
        ]
        return Section(question, panels=panels, conclusion=conclusion)

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        """Return the chart "differences" between two models, or the histograms of "scores"."""
        title = _row_title(document)
        many = document.row_names[1]
        if chart == "differences":
            (pair,) = required(self.disagreements, "two models")
            shares = np.linspace(0, 100, len(pair.differences))
            line = Line(f"{pair.model} − {pair.reference}", 0, shares, pair.differences)
            return Plot(
                f"% of the {many}, in order", f"Difference in {in_sentence(title)}", [line, Guide("equal", y=0)]
            )
        required(chart == "scores", "a truth and predictions")
        marks = [
            HistogramSeries(name, style, 100 * np.array(spread.rows) / sum(spread.rows), spread.edges)
            for style, name, spread in charted(
                document, {spread.model: spread for spread in self.charts}, request.model, "scores"
            )
        ]
        return Plot(title, f"% of the {many}", marks)


def _kind(document: Document) -> str:
    """Return the noun for what one row has on the main metric."""
    return "rank" if document.shows_ranks else "score"


def _row_title(document: Document) -> str:
    """Return the heading of single rows' values on the main metric."""
    return "Rank" if document.shows_ranks else document.main.title


def _disagreement(assessment: Assessment, reference: str, model: str, has_charts: bool) -> Disagreement:
    """Count the rows that `model` wins, loses and ties against `reference`, and list the largest gaps."""
    metric = assessment.main
    reference_scores, model_scores = (row_scores(metric, assessment.scored(name)) for name in (reference, model))
    gains = metric.utility(model_scores - reference_scores)

    def largest_gaps(gain: Floats) -> list[RowGap]:
        """Return the rows with the largest positive gain, with both models' scores."""
        rows = largest(gain, LISTED_ROWS)
        rows = rows[gain[rows] > 0]
        scores = reference_scores[rows].tolist(), model_scores[rows].tolist()
        return list(map(RowGap, row_ids(assessment.data, rows), *scores, _ties(gain, rows)))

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
    scores = row_scores(metric, scored)
    columns = data.input_positions(rows).tolist(), row_ids(data, rows), scores[rows].tolist(), _ties(scores, rows)
    for fields in zip(*columns, strict=True):
        yield ScoredRow(model, *fields)


def _ties(values: Floats, rows: Rows) -> list[int]:
    """Count, for each of these rows, the other rows that have its value."""
    counts = {value: int(np.count_nonzero(_equal(values, value))) - 1 for value in set(values[rows].tolist())}
    return [counts[value] for value in values[rows].tolist()]


def _equal(values: Numbers, value: float) -> Mask:
    """Say which of the values differ from `value` by no more than rounding."""
    return np.asarray(np.abs(np.subtract(values, value)) <= _ROUNDING * abs(value))


def _score_histogram(metric: Metric, model: str, scored: Scored) -> ScoreSpread:
    values = row_scores(metric, scored)
    # Only every third edge is used, since a few dozen rows would leave most of the usual bars empty.
    edges = bar_edges(np.array(metric.bounds) if np.isfinite(metric.bounds).all() else values)[::3]
    return ScoreSpread(model, edges.tolist(), np.histogram(values, edges)[0].tolist())


class _Side(NamedTuple):
    """One model of a compared pair: on how many rows it does better, and those with the largest gaps."""

    model: str
    wins: int
    gaps: list[RowGap]


def _sides(document: Document, pair: Disagreement) -> list[_Side]:
    """Return the two models of a pair, with the one that is shown first in front."""
    sides = _Side(pair.model, pair.wins, pair.most_won), _Side(pair.reference, pair.losses, pair.most_lost)
    return sorted(sides, key=lambda side: document.shown_models.index(side.model))


def _spread_sentence(document: Document, spread: ScoreSpread) -> str:
    """Say what share of a model's scores lies in the fullest bar of its histogram, and in the second fullest."""
    places = shared_places(spread.edges, 3)
    fullest = [bar for bar in largest(np.array(spread.rows, float), 2) if spread.rows[bar]]
    ranges = [
        f"between {say.number(spread.edges[bar], places)} and {say.number(spread.edges[bar + 1], places)} on "
        f"{share(spread.rows[bar] / sum(spread.rows))}"
        for bar in fullest
    ]
    others = "".join(f", and {part}" for part in ranges[1:])
    return f"{subject(document, spread.model)} scores {ranges[0]} of the {document.row_names[1]}{others}."


def _tie_notes(document: Document, values: Sequence[float], ties: int, what: str) -> list[str]:
    """Return a note if rows that are not listed have the last listed value, which `ties` other rows share."""
    nouns = document.row_names[1]
    listed = int(np.count_nonzero(_equal(values, values[-1])))
    if ties >= listed:
        shown = f"only {listed} of them {'is' if listed == 1 else 'are'} listed"
        return [f"{ties + 1:,} {nouns} tie at a {what} of {figure(values[-1])}, and {shown}."]
    # Earlier releases did not count the ties.
    return [f"More {nouns} may tie with the last that is listed."] if ties + 1 < listed else []


def _gap_tables(document: Document, pair: Disagreement, most: int) -> list[Table]:
    """Return a table for each model of the pair, listing at most `most` rows on which it does better."""
    names = document.row_names
    models = [f"Rank of {model}" if document.shows_ranks else model for model in (pair.reference, pair.model)]
    header = [names[0].capitalize(), *models]
    scores = (score for gap in (*pair.most_won, *pair.most_lost) for score in (gap.reference, gap.model))
    places = shared_places(scores, 3)
    tables = []
    for side in _sides(document, pair):
        listed = side.gaps[:most]
        rows = [[str(gap.id), say.number(gap.reference, places), say.number(gap.model, places)] for gap in listed]
        notes = []
        if side.wins > len(listed) > 0:
            gaps = [abs(gap.model - gap.reference) for gap in listed]
            notes = _tie_notes(document, gaps, listed[-1].ties, "gap") or [f"These are the {len(listed)} largest gaps."]
        tables.append(Table(f"{side.model} does better on {plural(side.wins, *names)}", header, rows, notes=notes))
    return tables


def _worst_table(document: Document, model: str, listed: Sequence[ScoredRow]) -> Table:
    """Return a table of the ids and scores of a model's worst rows, which says if they tie with others."""
    values = [row.value for row in listed]
    places = shared_places(values, 3)
    rows = [[str(row.id), say.number(row.value, places)] for row in listed]
    noun, nouns = document.row_names
    notes = _tie_notes(document, values, listed[-1].ties, _kind(document)) if listed else []
    return Table(document.titled(f"Worst {nouns}", model), [noun.capitalize(), _row_title(document)], rows, notes=notes)
