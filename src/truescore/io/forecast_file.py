"""Forecasts in a table: the back-tests of Nixtla and Prophet, a hub's rows, or quantiles that the user names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from truescore.data.output import LONE_MODEL
from truescore.errors import InputError, arg, if_flag, listing, plural, quote
from truescore.io.column_reader import LayoutReader, TableColumns, matrix_columns
from truescore.io.column_spec import OutputSpec
from truescore.io.horizons import steps_after
from truescore.io.hub_rows import hub_columns, widened
from truescore.io.layouts import recognise
from truescore.io.table import FileTable

_BOUND = r"(?i)(.+)-(lo|hi)-(\d\d?(?:\.\d+)?)"
# MLForecast gives the level in percent, and NeuralForecast as a fraction.
_QUANTILE = r"(.+?)(?:-q-(\d\d?)|_ql(0?\.\d+))"
# NeuralForecast can write the parameters of a model's distribution beside it.
_PARAMETER = r"(.+)-(?:loc|scale|df|total_count|logits|probs|log_mu)"
_NIXTLA, _PROPHET, _HUB = "Nixtla", "Prophet", "forecast hub"
_NO_MODELS = ("unique_id", "ds", "cutoff", "y", "index", "fold", "horizon", "h")
# For each tool, the usual names of the truth and of the columns that place a forecast.
_USUAL_NAMES = {
    "truth": {_NIXTLA: ["y"], _PROPHET: ["y"], _HUB: ["observation", "oracle_value", "observed"]},
    "time": {_NIXTLA: ["ds"], _PROPHET: ["ds"], _HUB: ["target_end_date"]},
    "series": {_NIXTLA: ["unique_id"], _PROPHET: ["unique_id"], _HUB: ["location"]},
    "horizon": {_NIXTLA: ["horizon"], _PROPHET: ["horizon"]},
}


@dataclass
class _Forecaster:
    """The columns of one model."""

    point: str | None = None
    quantiles: dict[Any, str] = field(default_factory=dict)


def forecast_tool(table: FileTable) -> str:
    """Name the tool whose back-test this is, or return an empty string."""
    if hub_columns(table):
        return _HUB
    if not table.get("ds"):
        return ""
    if table.get("yhat") and (table.get("cutoff") or table.get("yhat_lower")):
        return _PROPHET
    has_levels = any(re.fullmatch(_BOUND, name) or re.fullmatch(_QUANTILE, name) for name in table.names)
    return _NIXTLA if has_levels or (table.get("unique_id") and table.get("cutoff")) else ""


class ForecastReader(LayoutReader):
    def read(self) -> TableColumns:
        table = self.table
        tool = forecast_tool(self.table)
        truth = self._truth_column(tool)
        cutoff = table.get("cutoff") if tool in (_NIXTLA, _PROPHET) else None
        if (hub := hub_columns(table)) and not self.spec.quantiles:
            outputs = self._hub_outputs(*hub)
            self._add_usual_roles(tool, cutoff)
        else:
            self._add_usual_roles(tool, cutoff)
            outputs = self._outputs(tool, truth)
        arguments = self._role_columns() | {"y_true": self.solution.numbers(truth)} | outputs
        if arguments["task"] in (None, "regression"):
            arguments["task"] = "forecast"
        if self.spec.baseline is not None:
            arguments["baseline"] = self._baseline(outputs["y_pred"])
        derived = self._add_row_ids_and_derive_horizon(arguments, cutoff)
        return self._loaded(*self._with_slices(arguments | derived, derived), truth, tool)

    def _truth_column(self, tool: str) -> str:
        usual = filter(self.solution.get, _USUAL_NAMES["truth"].get(tool, []))
        name = self.spec.truth or next(usual, None) or recognise(self.solution, None).truth
        if name is None:
            raise InputError(
                f"It is not evident which column holds the truth. Name it with {arg('y_true')}.", argument="y_true"
            )
        return self.solution.find(str(name))

    def _add_usual_roles(self, tool: str, cutoff: str | None) -> None:
        """Take the time, the series and the horizon from the tool's own columns, unless the user named others."""
        usual = {}
        for role in ("time", "series", "horizon"):
            for column in filter(None, map(self.table.get, _USUAL_NAMES[role].get(tool, []))):
                usual[role] = column
        # Prophet writes its horizon as a duration, such as "3 days". The cut-offs give it in steps.
        if cutoff and "horizon" in usual and not self.table.holds_numbers(usual["horizon"]):
            del usual["horizon"]
        self.roles = usual | self.roles

    def _hub_outputs(self, type_column: str | None, level_column: str, value_column: str) -> dict[str, Any]:
        """Return the arguments y_pred and quantiles, and leave the table with one row for each forecast."""
        named = next(iter(self.spec.models), OutputSpec("pred", "", value_column))
        value = self.table.find(str(named.column))
        rows = self.table.positions
        forecasts = widened(
            self.table, type_column, level_column, value, named.model or (value if self.spec.models else None)
        )
        if self.solution is not self.table:
            self.solution.keep(rows.argsort()[rows.searchsorted(self.table.positions, sorter=rows.argsort())])
        self.prediction_columns.append(value)
        self.notes += forecasts.notes
        return {"y_pred": forecasts.points, "quantiles": forecasts.quantiles or None}

    def _outputs(self, tool: str, truth: str) -> dict[str, Any]:
        """Return the arguments y_pred and quantiles."""
        table = self.table
        models = self._models(tool, truth)
        self.prediction_columns = [
            name for model in models.values() for name in (model.point, *model.quantiles.values()) if name
        ]
        if self.solution is table and truth in self.prediction_columns:
            raise InputError(
                f"Column {quote(truth)} is both the truth and a prediction. Name a different column for each.",
                column=truth,
            )
        table.load(self.prediction_columns)
        return {
            "y_pred": {name: table.numbers(model.point) if model.point else None for name, model in models.items()},
            "quantiles": {
                name: {level: table.numbers(column) for level, column in model.quantiles.items()} or None
                for name, model in models.items()
            },
        }

    def _baseline(self, models: Mapping[str, Any]) -> Any:
        """Return the baseline as a model's name, as its values, or as its values by quantile."""
        baseline = self.spec.baseline
        table = self.table
        if isinstance(baseline, str):
            return baseline if baseline in models else table.numbers(table.find(baseline))
        columns = baseline if isinstance(baseline, Mapping) else matrix_columns(table, baseline or ())
        return {level: table.numbers(table.find(name)) for level, name in columns.items()}

    def _models(self, tool: str, truth: str) -> dict[str, _Forecaster]:
        """Return the models that the user named or, with none named, all those of the tool's layout."""
        spec = self.spec
        table = self.table
        if spec.level is not None and tool != _PROPHET:
            raise InputError(
                f"{arg('level')} applies only to Prophet's columns yhat_lower and yhat_upper. Name other bounds with "
                f"{arg('quantiles')}.",
                argument="level",
            )
        known = self._nixtla_models(truth) if tool == _NIXTLA else self._prophet_models() if tool == _PROPHET else {}
        models = {} if spec.models or any(not output.flag for output in spec.quantiles) else dict(known)
        for output in spec.models:
            if output.role != "pred":
                raise InputError(
                    f"Forecasts have no class scores or probabilities. Give point forecasts as {arg('y_pred')}.",
                    argument="y_pred",
                )
            whole_flag = table.get(output.flag) if output.flag else None
            point = whole_flag or table.find(str(output.column))
            bounds = next((model.quantiles for model in known.values() if model.point == point), {})
            models[point if whole_flag else output.model] = _Forecaster(point, dict(bounds))
        self._add_named_quantiles(models)
        if isinstance(spec.baseline, str) and spec.baseline in known:
            models.setdefault(spec.baseline, known[spec.baseline])
        return models

    def _add_named_quantiles(self, models: dict[str, _Forecaster]) -> None:
        """Give each model the quantiles that the user named for it, in place of any that the layout has."""
        named: dict[str, dict[Any, str]] = {}
        for output in self.spec.quantiles:
            if not output.model and len(models) > 1:
                raise InputError(
                    f"There are several models, so each quantile must name its model, as in {arg('quantiles')} "
                    f"{next(iter(models))}:{output.flag}.",
                    argument="quantiles",
                )
            model = output.model or next(iter(models), LONE_MODEL)
            levels = models.setdefault(model, _Forecaster()).quantiles = named.setdefault(model, {})
            if output.level in levels:
                raise InputError(
                    f"The quantile {quote(output.level)} is given twice. Name the model of each quantile, as in "
                    f"{arg('quantiles')} NAME:{output.flag}.",
                    argument="quantiles",
                )
            levels[output.level] = self.table.find(str(output.column))

    def _nixtla_models(self, truth: str) -> dict[str, _Forecaster]:
        table = self.table
        models: dict[str, _Forecaster] = {}
        described = {truth, *map(table.get, [*_NO_MODELS, *self._describing_columns, *self.spec.on])}
        for name in table.names:
            if bound := re.fullmatch(_BOUND, name):
                tail = (1 - float(bound[3]) / 100) / 2
                model = models.setdefault(table.get(bound[1]) or bound[1], _Forecaster())
                model.quantiles[tail if bound[2].lower() == "lo" else 1 - tail] = name
            elif quantile := re.fullmatch(_QUANTILE, name):
                level = float(quantile[3]) if quantile[3] else float(quantile[2]) / 100
                models.setdefault(quantile[1], _Forecaster()).quantiles[level] = name
            elif (parameter := re.fullmatch(_PARAMETER, name)) and table.get(parameter[1]):
                continue
            elif name not in described and table.holds_numbers(name):
                stem = name.removesuffix("-median")
                models.setdefault(name if table.get(stem) else stem, _Forecaster()).point = name
        return models

    def _prophet_models(self) -> dict[str, _Forecaster]:
        level = self.spec.level
        model = _Forecaster(self.table.find("yhat"))
        if level is not None:
            if not 1 < level < 100:
                raise InputError(
                    f"{arg('level')} must be a percentage, such as 80, but is {level:g}.", argument="level"
                )
            tail = (1 - level / 100) / 2
            model.quantiles = {tail: self.table.find("yhat_lower"), 1 - tail: self.table.find("yhat_upper")}
        elif self.table.get("yhat_lower") and not self.spec.quantiles:
            remedy = if_flag(
                "level",
                f"set {arg('level')} (Prophet's default is 80)",
                f"give them as {arg('quantiles')} (by default 0.1 and 0.9), with yhat as {arg('y_pred')}",
            )
            self.notes.append(
                "yhat_lower and yhat_upper are not scored, because their level is unknown. To score these bounds, "
                f"{remedy}."
            )
        return {LONE_MODEL: model}

    def _add_row_ids_and_derive_horizon(self, arguments: dict[str, Any], cutoff: str | None) -> dict[str, pl.Series]:
        """Give the forecasts of one series and time one row id. Return the horizon, if the cut-offs must give it."""
        if "time" not in arguments:
            return {}
        series = arguments.get("series", 0)
        rows = pl.DataFrame({"time": arguments["time"], "y": arguments["y_true"]}).with_columns(series=series)
        # Where one series and time has two true values, something else tells those rows apart.
        arguments.setdefault("row_id", rows.select(pl.struct("series", "time", "y").rank("dense")).to_series())
        if (distinct := arguments["row_id"].n_unique()) < len(rows):
            self.notes.append(
                f"The {len(rows):,} forecasts cover {plural(distinct, 'actual value')}. Forecasts of the same value "
                "count once in the intervals."
            )
        if cutoff is None or "horizon" in arguments:
            return {}
        cutoffs = self.table.times(cutoff)
        if cutoffs.dtype.is_temporal() != rows["time"].dtype.is_temporal():
            raise InputError(
                f"Columns {listing([self.roles['time'], cutoff])} must both hold dates, or both numbers.", column=cutoff
            )
        horizon = steps_after(cutoffs, rows["time"], series).alias(cutoff)
        if (is_past := horizon < 1).any():
            raise InputError(
                f"The forecast {self.table.where(is_past)} is not for a time after its cut-off, so the model may have "
                "seen the actual value. Leave such rows out, or check how the dates are written.",
                column=cutoff,
            )
        return {"horizon": horizon}
