"""What a forecast's result holds and shows: coverage against its level, error by horizon, and some series."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite

from msgspec.structs import asdict as fields_of
from msgspec.structs import replace as with_fields

from truescore.analysis.assessment import Assessment
from truescore.analysis.leaderboard import leaderboard
from truescore.data.arrays import Rows
from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.details import (
    LISTED_ROWS,
    ChartRequest,
    Extras,
    lacking,
    leaders_first,
    of_model,
    one_figure,
    place_heading,
    required,
)
from truescore.document.records import Document
from truescore.document.sections import Drawing, Figure, Guide, Line, Mark, Panel, Plot, Ribbon, Section, Table, Truth
from truescore.document.sentences import joined
from truescore.engine.scored import Scored
from truescore.errors import listing, plural, quote
from truescore.tasks.charting import charted
from truescore.tasks.forecasts.coverage import band_figures, band_table, verdict_sentences
from truescore.tasks.forecasts.metrics import levels_of
from truescore.tasks.forecasts.records import (
    HorizonScores,
    LevelShares,
    Placing,
    QuantileRow,
    SeriesBand,
    horizon_scores,
    largest_losses,
    level_shares,
    quantile_rows,
    series_bands,
)
from truescore.tasks.phrases import name_of, sentences, share, shared_places
from truescore.tasks.regression.details import NumberDetails, number_details, places_for_errors

_MOST_MODELS_BANDED = 3
_TIMES_LABELLED = 3
_MOST_LEVELS = 9
_WORST = "Largest pinball losses"
BIASED = "biased-forecast"


class ForecastDetails(NumberDetails, frozen=True):
    """A forecast's own part of a result: a regression's, with quantiles, horizons and series besides."""

    levels: tuple[float, ...] = ()
    # These two list the rows of the models that give quantiles but no points.
    worst_quantiles: tuple[QuantileRow, ...] = ()
    inspected_quantiles: tuple[QuantileRow, ...] = ()
    level_shares: tuple[LevelShares, ...] = ()
    horizons: tuple[HorizonScores, ...] = ()
    bands: tuple[SeriesBand, ...] = ()

    def title(self, document: Document) -> str:
        return "Forecasts"

    def facts(self, document: Document) -> list[str]:
        """Return a phrase for under the headline that lists the quantile levels, if there are any."""
        if len(self.levels) > _MOST_LEVELS:
            return [f"{len(self.levels)} quantiles from {min(self.levels):g} to {max(self.levels):g}"]
        return [f"quantiles {listing(self.levels, _MOST_LEVELS)}"] if self.levels else []

    def highlights(self, document: Document, model: str) -> list[str]:
        """Return the verdict on the model's bands against their stated levels, and then any bias of its points."""
        is_a_finding = any(finding.code == BIASED for finding in document.findings)
        biases = [] if is_a_finding else super().highlights(document, model)
        return [*verdict_sentences(document, model), *biases][:2]

    def tables(self, document: Document) -> list[Table]:
        return [band_table(document, model) for model in document.shown_models]

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        """Return tables of a model's worst rows and of those asked for, by its points or else by its quantiles."""
        return [
            *super().row_tables(document, model, mistakes),
            self._quantile_table(document.titled(_WORST, model), of_model(self.worst_quantiles, model)[:mistakes]),
            self._quantile_table(f"Rows asked for: {model}", of_model(self.inspected_quantiles, model)),
        ]

    def _quantile_table(self, title: str, listed: Sequence[QuantileRow]) -> Table:
        """Format listed rows as a table of their place, true value, and lowest and highest quantile."""
        places = _places(listed)
        rows = [
            [str(row.place[1]), *(say.number(value, places) for value in (row.truth, row.low, row.high))]
            for row in listed
        ]
        return Table(title, [place_heading(listed), "True", "Lowest quantile", "Highest quantile"], rows)

    def sections(self, document: Document) -> list[Section]:
        """Return the page's sections on bands, horizons, series and pinball losses, and then a regression's."""
        return [
            self._band_section(document),
            self._horizon_section(document),
            self._series_section(document),
            self._quantile_section(document),
            *super().sections(document),
        ]

    def _band_section(self, document: Document) -> Section:
        """Build the page's section that judges the bands, and the single quantiles, against their levels."""
        question = "Do the bands hold as much as they state?"
        caption = "A quantile above the line is too high, and a quantile below the line is too low."
        figures = band_figures(document)
        figures += one_figure("Each quantile against its level", caption, partial(self._coverage_plot, document, None))
        tables = {model: table for model in document.shown_models if (table := band_table(document, model)).rows}
        if tables:
            note = (
                "A band is a prediction interval. An 80% band should hold 80% of the actual values, and the share that "
                "it does hold is its coverage."
            )
            panels = [Panel(model, [replace(table, is_folded=True)]) for model, table in tables.items()]
            conclusion = sentences(*verdict_sentences(document, next(iter(tables))))
            return Section(question, note, figures, panels=panels, conclusion=conclusion)
        for record in leaders_first(document, self.level_shares):
            level, below = max(zip(self.levels, record.shares, strict=True), key=lambda pair: abs(pair[0] - pair[1]))
            conclusion = (
                f"The {level:g} quantile of {name_of(document, record.model)} should have {100 * level:g}% of the "
                f"actual values at or below it, and has {share(below)}."
            )
            return Section("Are the quantiles where they should be?", figures=figures, conclusion=conclusion)
        return Section(question)

    def _horizon_section(self, document: Document) -> Section:
        """Build the page's section with the main metric at each horizon."""
        question = "How do the forecasts fare further ahead?"
        if not (records := leaders_first(document, self.horizons)):
            return Section(question)
        record = records[0]
        points = [point for point in zip(record.horizons, record.values, strict=True) if isfinite(point[1])]
        ends = points[:1] + points[1:][-1:]
        places = shared_places((value for _, value in ends), 3)
        scores = joined([f"{say.number(value, places)} at horizon {horizon}" for horizon, value in ends])
        conclusion = f"For {name_of(document, record.model)}, {document.main.title} is {scores or 'undefined'}."
        note = "The horizon is how far ahead a forecast was made."
        caption = "The chart has no intervals. To get them, slice the result by horizon."
        if any(record.by == "horizon" for record in document.slices):
            caption = "The chart has no intervals. The slices by horizon have them."
        figure = Figure(f"{document.main.title} by horizon", caption, self._horizon_plot(document, None))
        return Section(question, note, [figure], conclusion=conclusion)

    def _series_section(self, document: Document) -> Section:
        """Build the page's section that draws a few series with the leading models' forecasts."""
        question = "What do the forecasts look like?"
        if not (bands := leaders_first(document, self.bands)):
            return Section(question)
        figures = [
            Figure(
                document.titled(band.series or "The series", band.model),
                "",
                self._series_plot(document, band),
                band.model,
            )
            for band in bands
        ]
        note = "Each point in time shows the forecast with the shortest horizon."
        if (count := len({band.series for band in bands})) > 1:
            note += f" The charts show the largest{', a middle' if count > 2 else ''} and the smallest series."
        return Section(question, note, figures, conclusion=_series_sentence(document, bands[0]))

    def _quantile_section(self, document: Document) -> Section:
        """Build the page's section of the worst rows of the models that give only quantiles."""
        question = "Where do the quantiles miss most?"
        if not (listed := leaders_first(document, self.worst_quantiles)):
            return Section(question)
        worst = listed[0]
        truth, low, high = (say.number(value, _places([worst])) for value in (worst.truth, worst.low, worst.high))
        conclusion = (
            f"In its worst row ({worst.named}), {name_of(document, worst.model)} predicts "
            f"{low if low == high else f'{low} to {high}'}, and the actual value is {truth}."
        )
        panels = [
            Panel(model, [replace(self._quantile_table(document.titled(_WORST, model), rows), is_folded=True)])
            for model in document.shown_models
            if (rows := of_model(listed, model))
        ]
        note = "Rows are ordered by pinball loss, which measures how far the predicted quantiles miss."
        return Section(question, note, panels=panels, conclusion=conclusion)

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        """Return the data of the named chart, which may be a forecast's or a regression's."""
        if chart == "bands":
            bands = (band for band in self.bands if band.model in document.chosen_models(request.model))
            return self._series_plot(document, required(next(bands, None), "a time, and one series or their names"))
        if request.metric not in (None, document.main_metric):
            raise lacking(f"{request.metric} as the main metric")
        if draw := {"coverage": self._coverage_plot, "horizons": self._horizon_plot}.get(chart):
            return draw(document, request.model)
        return super().drawing(chart, document, request)

    def _coverage_plot(self, document: Document, model: str | None) -> Plot:
        """Plot the share of true values at or below each quantile against its level, with a line for each model."""
        by_model = charted(document, {record.model: record for record in self.level_shares}, model, "quantiles")
        lines = [Line(name, style, self.levels, record.shares, has_dots=True) for style, name, record in by_model]
        return Plot(
            "Level of the quantile",
            "Share of actual values at or below it",
            [*lines, Guide("as stated")],
            is_square=True,
        )

    def _horizon_plot(self, document: Document, model: str | None) -> Plot:
        """Plot the main metric against the horizon, with a line for each model and any given baseline."""
        by_model = charted(document, {record.model: record for record in self.horizons}, model, "horizons")
        by_model += [(len(document.models), BASELINE, record) for record in of_model(self.horizons, BASELINE)]
        horizons = by_model[0][2].horizons
        numbers = [float(horizon) for horizon in horizons if not isinstance(horizon, str)]
        x = numbers or list(map(float, range(len(horizons))))
        lines = [Line(name, style, x, record.values, has_dots=True) for style, name, record in by_model]
        return Plot(
            "Horizon", document.main.title, lines, x_ticks=_ticks(x, list(map(str, horizons)), 2 * _TIMES_LABELLED)
        )

    def _series_plot(self, document: Document, band: SeriesBand) -> Plot:
        """Plot one series over time: its truth, and one model's forecast and widest interval."""
        style = document.model_names.index(band.model)
        x = list(map(float, range(len(band.times))))
        marks: list[Mark] = [Truth("actual", x, band.truth)]
        if band.values:
            marks.append(Line("forecast", style, x, band.values))
        if band.low:
            marks.append(Ribbon(f"{self.levels[0]:g} to {self.levels[-1]:g}", style, x, band.low, band.high))
        return Plot("Time", document.target or "Value", marks, x_ticks=_ticks(x, band.times, _TIMES_LABELLED))


def _series_sentence(document: Document, band: SeriesBand) -> str:
    """Say how often the drawn band holds a series' actual values or, with no band, how often the forecast is low."""
    series = f"In the chart of {quote(band.series)}" if band.series else "In the chart"
    name = name_of(document, band.model)
    values = plural(len(band.truth), "actual value")
    if band.low != band.high:
        held = sum(low <= truth <= high for low, truth, high in zip(band.low, band.truth, band.high, strict=True))
        return f"{series}, the shaded band of {name} holds {held:,} of {values}."
    above = sum(truth > value for truth, value in zip(band.truth, band.values or band.low, strict=True))
    return f"{series}, the forecast of {name} lies below {above:,} of {values}."


def _places(listed: Sequence[QuantileRow]) -> int:
    """Return the decimal places that show these rows' values, and how far the truth lies from their quantiles."""
    values = [value for row in listed for value in (row.truth, row.low, row.high)]
    return places_for_errors(values, [row.truth - row.low for row in listed])


def _ticks(x: list[float], labels: list[str], most: int) -> dict[float, str]:
    """Pick at most `most` evenly spaced axis ticks, and return their labels by position."""
    step = max(-(-(len(x) - 1) // (most - 1)), 1)
    return dict(zip(x[::step], labels[::step], strict=True))


def forecast_details(assessment: Assessment, placing: Placing, extras: Extras) -> ForecastDetails:
    """Build a forecast's details: each model's listed rows and, if charts are wanted, their data."""
    data = assessment.data
    main = assessment.main
    with_points = replace(data, models={model: output for model, output in data.models.items() if "values" in output})
    quantiles_only = {model: assessment.scored(model) for model in data.models if model not in with_points.models}

    def records(rows_of: Callable[[Scored], Rows]) -> tuple[QuantileRow, ...]:
        return tuple(
            row
            for model, scored in quantiles_only.items()
            for row in quantile_rows(model, scored, rows_of(scored), extras)
        )

    details = ForecastDetails(
        **fields_of(number_details(replace(assessment, data=with_points), extras)),
        levels=levels_of(data),
        worst_quantiles=records(lambda scored: largest_losses(scored, LISTED_ROWS)),
        inspected_quantiles=records(lambda _: data.rows_at(extras.inspected)),
    )
    if not extras.has_charts:
        return details
    leading = [entry.model for entry in leaderboard(assessment, main)[:_MOST_MODELS_BANDED]]
    return with_fields(
        details,
        level_shares=tuple(level_shares(assessment)),
        horizons=tuple(horizon_scores(assessment, placing.horizon)),
        bands=tuple(series_bands(assessment, placing, leading)),
    )
