"""The data of a forecast's charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.data.arrays import Array, Categorical, Codes, Rows
from truescore.data.labels import Label, plain
from truescore.data.output import BASELINE
from truescore.data.predictions import Predictions, rows_by_code
from truescore.document.details import Extras, ListedRow, listed_row
from truescore.document.records import Record
from truescore.document.serial import json_value
from truescore.engine.scored import Scored
from truescore.inference.estimate import Number
from truescore.tasks.charting import worst_of_each
from truescore.tasks.forecasts.metrics import pinball

_MOST_HORIZONS = 60
_MOST_TIMES = 200
_SERIES_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Placing:
    """The series, horizon and time of each row of the input. Each is None if it was not given."""

    series: Categorical | None
    horizon: Categorical | None
    time: Categorical | None


class QuantileRow(ListedRow, frozen=True, kw_only=True):
    """A row that the report lists, with its true value and its lowest and highest predicted quantile."""

    truth: float
    low: float
    high: float


class LevelShares(Record, frozen=True):
    """The share of true values at or below one model's quantile, at each level."""

    model: str
    shares: list[float]


class HorizonScores(Record, frozen=True):
    """One model's value of the main metric at each horizon."""

    model: str
    horizons: list[Label]
    values: list[Number]


class SeriesBand(Record, frozen=True):
    """One model's forecast of one series: at each time, the point and widest interval from the shortest horizon."""

    model: str
    series: str
    times: list[str]
    truth: list[float]
    values: tuple[float, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()


def largest_losses(scored: Scored, count: int) -> Rows:
    """Return the indices of the `count` rows with the largest pinball losses, worst first."""
    return worst_of_each(scored.data, pinball(scored), count)


def quantile_rows(model: str, scored: Scored, rows: Rows, extras: Extras) -> Iterator[QuantileRow]:
    """Yield a record for the report of each of these rows, with its truth and outermost quantiles."""
    for row in rows:
        low, high = scored.output["quantiles"][row, [0, -1]].tolist()
        yield QuantileRow(
            **listed_row(scored.data, model, row, extras), truth=float(scored.data.truth[row]), low=low, high=high
        )


def level_shares(assessment: Assessment) -> Iterator[LevelShares]:
    """Yield, for each model with quantiles, the share of true values at or below each of them."""
    data = assessment.data
    for model, output in data.models.items():
        if "quantiles" in output:
            is_below = np.mean([data.truth[:, None] <= run["quantiles"] for run in output.runs or [output]], axis=0)
            shares = np.average(is_below, axis=0, weights=data.weights)
            yield LevelShares(model, shares.tolist())


def _row_codes(data: Predictions, column: Categorical | None) -> Codes:
    """Return the code in an input column of each row of `data`, or zeros if there is no such column."""
    return np.zeros(len(data), np.int32) if column is None else column.codes[data.input_positions(np.arange(len(data)))]


def horizon_scores(assessment: Assessment, horizon: Categorical | None) -> Iterator[HorizonScores]:
    """Yield the main metric by horizon for each model and any given baseline. Many horizons are thinned."""
    if horizon is None:
        return
    data = replace(assessment.data, folds=None)
    main = assessment.main
    by_code = rows_by_code(_row_codes(data, horizon))
    shown = list(by_code)[:: -(-len(by_code) // _MOST_HORIZONS)]
    parts = [(by_code[code], data.take(by_code[code])) for code in shown]
    has_own_line = assessment.is_given(main) and not data.baseline_model
    for model in [*assessment.models, *([BASELINE] if has_own_line else [])]:
        if assessment.applies(model, main):
            scored = assessment.baseline(main) if model == BASELINE else assessment.scored(model)
            values = [main.value(scored.take(rows, part)) for rows, part in parts]
            yield HorizonScores(model, list(map(json_value, horizon.values[shown])), values)


def series_bands(assessment: Assessment, placing: Placing, models: Sequence[str]) -> Iterator[SeriesBand]:
    """Yield each model's latest forecasts of the largest series, the middle one and the smallest, for charts."""
    data = assessment.data
    if placing.time is None:
        return
    times = _row_codes(data, placing.time)
    horizons = _row_codes(data, placing.horizon)
    by_series = rows_by_code(_row_codes(data, placing.series))
    by_size = sorted(by_series, key=lambda code: -np.abs(data.truth[by_series[code]]).mean())
    for rank in np.unique(np.linspace(0, len(by_size) - 1, _SERIES_SHOWN).astype(int)):
        series_rows = by_series[by_size[rank]]
        series_rows = series_rows[np.lexsort((horizons[series_rows], times[series_rows]))]
        is_first = np.append(True, np.diff(times[series_rows]) > 0)
        if np.diff(data.truth[series_rows])[~is_first[1:]].any():
            # Two true values at one time: these are several series, which nothing tells apart.
            return
        rows = series_rows[is_first][-_MOST_TIMES:]
        name = "" if placing.series is None else str(plain(placing.series.values[by_size[rank]]))
        labels = _time_labels(placing.time.values[times[rows]])
        for model in models:
            output = data.models[model].take(rows)
            values = output["values"].tolist() if "values" in output else []
            ends = output["quantiles"].T[[0, -1]].tolist() if "quantiles" in output else []
            yield SeriesBand(model, name, labels, data.truth[rows].tolist(), *map(tuple, (values, *ends)))


def _time_labels(times: Array) -> list[str]:
    """Format times for an axis: as dates if all are whole days, other timestamps to the minute, the rest as is."""
    if times.dtype.kind != "M":
        return [str(plain(time)) for time in times]
    are_days = (times == times.astype("datetime64[D]")).all()
    return [str(time).replace("T", " ") for time in times.astype("datetime64[D]" if are_days else "datetime64[m]")]
