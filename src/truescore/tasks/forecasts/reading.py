"""Reading forecasts: each model's quantiles, and each row's place in a series."""

from dataclasses import replace

import numpy as np

from truescore.data.arrays import identifiers, numbers
from truescore.data.backtest_rows import BacktestRows
from truescore.data.output import BASELINE, Output
from truescore.data.predictions import Predictions
from truescore.data.rows import RowInputs, read_rows
from truescore.errors import Input, InputError, listing, quote
from truescore.io.saved_predictions import SCALE_COLUMN
from truescore.tasks.forecasts.backtest import BacktestForecasts
from truescore.tasks.forecasts.metrics import levels_of
from truescore.tasks.forecasts.records import Placing
from truescore.tasks.forecasts.task import Forecasts
from truescore.tasks.inputs import Columns, TaskOptions, level_input
from truescore.tasks.regression.reading import read_numbers
from truescore.tasks.regression.scale import on_scale


def read_forecasts(given: Columns, stated: TaskOptions) -> Predictions:
    """Validate forecasts as a regression, and add each model's quantiles and each row's place in its series."""
    data = read_numbers(given, stated)
    levels = _shared_levels(given)
    columns = {model: dict(output.columns) for model, output in data.models.items()}
    for model, by_level in given.quantiles.items():
        quantiles = [
            on_scale(values, level_input(model, level), stated.log_target) for level, values in by_level.items()
        ]
        columns.setdefault(model, {})["quantiles"] = np.column_stack(quantiles)
    notes = data.notes
    if levels and list(columns.get(BASELINE, {})) == ["values"]:
        columns[BASELINE]["quantiles"] = np.repeat(columns[BASELINE]["values"][:, None], len(levels), axis=1)
        notes += (
            "The baseline has no quantiles, so its point forecast is used for every quantile. That makes the baseline "
            "easy to beat on quantile metrics.",
        )
    models = {model: Output(arrays) for model, arrays in columns.items()}
    placing = _read_placing(given)
    data = replace(data, task=Forecasts(levels, placing), models=models, notes=notes)
    return data if given.offered.mase_scale is None else _as_saved_backtest(data, given, placing)


def _as_saved_backtest(data: Predictions, given: Columns, placing: Placing) -> Predictions:
    """Add the scales that a back-test saved with its forecasts. Each of its folds is one cut-off."""
    scales = numbers(given.offered.mase_scale, Input(column=SCALE_COLUMN)).copy()
    cells = identifiers(given.rows.fold, Input("fold")).codes.astype(np.int64)
    if placing.series:
        cells = cells * len(placing.series.values) + placing.series.codes
    task = BacktestForecasts(levels_of(data), placing, has_scales=bool((scales > 0).any()))
    return replace(data, task=task, backtest=BacktestRows(scales, cells))


def _shared_levels(given: Columns) -> tuple[float, ...]:
    """Return the quantile levels of the models that state any, and refuse if they differ between models."""
    by_levels = {tuple(by_level): model for model, by_level in given.quantiles.items()}
    if len(by_levels) > 1:
        differences = "; ".join(f"{quote(model)} has {listing(levels)}" for levels, model in by_levels.items())
        raise InputError(
            f"Models are compared on the same quantiles, but {differences}. Give only the quantiles that every model "
            "has.",
            argument="quantiles",
        )
    return next(iter(by_levels), ())


def _read_placing(given: Columns) -> Placing:
    """Read each row's series, horizon and time, where those are given."""
    time = read_rows(RowInputs(time=given.rows.time), given.truth_name, len(given.truth)).time
    return Placing(given.placing("series", "unique_id"), given.placing("horizon"), time)
