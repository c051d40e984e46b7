"""The long table of a forecast hub, in which each row is one quantile of one model's forecast."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from truescore.data.output import LONE_MODEL
from truescore.errors import InputError, listing, plural, quote
from truescore.io.table import FileTable

# The columns of a row's type, level and value in the hubverse, in the older COVID-19 hubs, and in scoringutils.
_COLUMNS = (
    ("output_type", "output_type_id", "value"),
    ("type", "quantile", "value"),
    (None, "quantile_level", "predicted"),
)
_POINT_TYPES = ("median", "point", "mean")


@dataclass(frozen=True)
class HubForecasts:
    """Each model's values, with a row for each forecast."""

    points: dict[str, pl.Series | None]
    quantiles: dict[str, dict[float, pl.Series] | None]
    notes: list[str]


def hub_columns(table: FileTable) -> tuple[str | None, str, str] | None:
    """Return the columns of each row's type, level and value, if the table is a hub's."""
    for type_name, level_name, value_name in _COLUMNS:
        row_type = type_name and table.get(type_name)
        if (row_type or not type_name) and (level := table.get(level_name)) and (value := table.get(value_name)):
            return row_type, level, value
    return None


def widened(table: FileTable, type_column: str | None, level_column: str, value: str, name: str | None) -> HubForecasts:
    """Gather the rows of each forecast, and leave in the table only the first of them.

    Rows are of one forecast if they agree in every column but those of the model, the type, the level and the value.
    `name` is for the model of a table that has one.
    """
    model_column = table.get("model_id") or table.get("model")
    others = [column for column in table.names if column not in (type_column, level_column, value, model_column)]
    table.load([value, *others], filter(None, [type_column, level_column]))
    keys = pl.DataFrame({column: table.raw(column) for column in others})
    rows = pl.DataFrame(
        {
            "forecast": keys.with_row_index("\0").select(pl.col("\0").min().over(others)).to_series(),
            "type": table.raw(type_column).cast(pl.String).str.to_lowercase() if type_column else "quantile",
            "level": table.raw(level_column).cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False),
            "value": table.numbers(value),
        }
    ).with_columns(model=table.ids(model_column).cast(pl.String) if model_column else pl.lit(name or LONE_MODEL))
    point_type = next((row_type for row_type in _POINT_TYPES if (rows["type"] == row_type).any()), None)
    is_quantile = (pl.col("type") == "quantile") & pl.col("level").is_not_null()
    scored = rows.filter(is_quantile | (pl.col("type") == pl.lit(point_type))).with_columns(
        level=pl.when(is_quantile).then("level")
    )
    if scored.is_empty() or scored.select("forecast", "model", "level").is_duplicated().any():
        raise InputError(
            f"{table.title} looks like a forecast hub's table, but the columns {listing(others)} do not divide its "
            "quantile rows into forecasts. Keep one row for each model, target and level.",
            column=level_column,
        )
    outputs = scored.select("model", "level").n_unique()
    complete = scored.filter(pl.len().over("forecast") == outputs).sort("forecast", maintain_order=True)
    if complete.is_empty():
        raise InputError(
            f"No forecast of {table.title} has every model at every level. Rows belong to the same forecast when they "
            f"agree in the columns {listing(others)}. Drop any of these columns that differs between models or "
            "levels, or keep fewer models.",
            column=level_column,
        )
    notes = [f"Each row is read as one quantile, whose level is in column {quote(level_column)}."]
    if point_type:
        notes.append(f"The point forecasts are the rows of type {quote(point_type)}.")
    if len(scored) < len(rows):
        notes.append(f"Left out {plural(len(rows) - len(scored), 'row')} with neither a quantile nor a point forecast.")
    if incomplete := scored["forecast"].n_unique() - complete["forecast"].n_unique():
        notes.append(f"Left out {plural(incomplete, 'forecast')} for which a model or a level is missing.")
    table.keep(complete["forecast"].unique(maintain_order=True).to_numpy().astype(np.int64))
    forecasts = HubForecasts(dict.fromkeys(rows["model"].unique(maintain_order=True)), {}, notes)
    for (model, level), output in complete.partition_by("model", "level", as_dict=True).items():
        values = output["value"].alias(value)
        if level is None:
            forecasts.points[model] = values
        else:
            forecasts.quantiles[model] = {**(forecasts.quantiles.get(model) or {}), level: values}
    return forecasts
