"""The forms in which `score` and `risk` may be given, turned into one mapping by model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from truescore.data.arrays import check_distinct, frame_columns, number_table
from truescore.data.matrices import is_matrix
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.data.runs import Recipes, runs_as_models
from truescore.errors import InputError, arg, plural
from truescore.io.column_spec import are_names
from truescore.tasks.inputs import input_of
from truescore.tasks.survival.horizons import (
    distinct,
    horizon_ending,
    is_horizon,
    read_horizon,
    read_horizons,
    risk_columns,
)


@dataclass(frozen=True)
class ModelArguments:
    """The models in the order given, and the score and the risks of each model that has them."""

    models: list[str]
    scores: dict[str, Any]
    risks: dict[str, Any]
    # The models that stand for training runs.
    recipes: Recipes

    @staticmethod
    def of(score: Any, risk: Any) -> "ModelArguments":
        """Sort the two arguments by model. In a mapping, None only holds a model's place."""
        if are_names(score):
            score = {name: name for name in score}
        elif len(columns := frame_columns(score) or {}) > 1:
            score = columns
        if are_names(risk) and not all(map(horizon_ending, risk)):
            risk = {prefix: prefix for prefix in risk}
        outputs, recipes = runs_as_models({"score": score, "risk": risk})
        score, risk = outputs.values()
        mappings = [score] if isinstance(score, Mapping) else []
        mappings += [risk] if _is_by_model(risk) else []
        for mapping in mappings:
            check_distinct(mapping, "models")
        models = list(dict.fromkeys(str(model) for mapping in mappings for model in mapping)) or [LONE_MODEL]
        if BASELINE in models:
            raise InputError(f'The name "{BASELINE}" is reserved. Rename that model.')

        def named(argument: str, given: Any) -> dict[str, Any]:
            if any(given is mapping for mapping in mappings):
                return {str(model): values for model, values in given.items() if values is not None}
            if given is not None and len(models) > 1:
                message = f"There are several models, so {arg(argument)} must name them too, as {{model name: ...}}."
                raise InputError(message, argument=argument)
            return {} if given is None else {models[0]: given}

        scores = named("score", score)
        risks = named("risk", risk)
        if not scores and not risks:
            raise InputError(
                f"There is nothing to score. Give {arg('score')}, where higher means an earlier event, or "
                f"{arg('risk')}, the probability of the event by each horizon.",
                argument="score",
            )
        return ModelArguments([model for model in models if model in scores | risks], scores, risks, recipes)

    def risks_by_horizon(self, horizons: Any, columns: Sequence[str]) -> dict[str, Mapping[Any, Any]]:
        """Return each model's risks as {horizon: values or a column's name}. A prefix is looked up in `columns`."""
        stated = read_horizons(horizons)
        return {model: _by_horizon(model, given, stated, columns) for model, given in self.risks.items()}


def _is_by_model(risk: Any) -> bool:
    """Say whether the keys of `risk` name models, and not horizons."""
    if not isinstance(risk, Mapping):
        return False
    holds_tables = any(isinstance(values, Mapping) or is_matrix(values) for values in risk.values())
    return holds_tables or not any(map(is_horizon, risk))


def _by_horizon(model: str, given: Any, stated: list[float], columns: Sequence[str]) -> Mapping[Any, Any]:
    """Return one model's risks by horizon, from a prefix, a mapping, a frame, or an array beside `stated` horizons."""
    name = input_of("risk", model)
    if isinstance(given, str):
        return risk_columns(given, columns, stated)
    if isinstance(given, Mapping):
        if not given:
            raise name.error(f"{name} is empty. Give it as {{horizon: probability of the event by then}}.")
        return given
    by_name = {column: column for column in given} if are_names(given) else frame_columns(given) or {}
    if by_name and not any(isinstance(key, str | Real) for key in by_name):
        # Such names are timedeltas.
        return by_name
    if named := _named_horizons(list(by_name), stated):
        return dict(zip(named, by_name.values(), strict=True))
    is_wide = is_matrix(given) and len(by_name) > len(given)
    layout = " If each row is a time, as in lifelines' curves, transpose the table." if is_wide else ""
    if not stated:
        raise name.error(
            f"{name} does not say by which time each risk holds. Give it as {{horizon: values}}, or list the horizon "
            f"of each column in {arg('horizons')}.{layout}"
        )
    listed = list(by_name.values()) or (list(number_table(given, name)[0].T) if is_matrix(given) else [given])
    if len(listed) != len(stated):
        raise name.error(
            f"{name} has {plural(len(listed), 'column')}, but {arg('horizons')} has {len(stated):,}. "
            f"Give one column for each horizon.{layout}"
        )
    return dict(zip(stated, listed, strict=True))


def _named_horizons(names: list[Any], stated: list[float]) -> list[float]:
    """Return the horizons that end these columns' names, or none if the columns must go by their positions."""
    endings = [horizon_ending(name) for name in names]
    # pandas and polars number the columns that have no names from 0.
    if not all(endings) or "0" in endings:
        return []
    horizons = distinct([read_horizon(ending, "risk") for ending in endings], "risk")
    return horizons if not stated or set(horizons) & set(stated) else []
