"""The truth and the models' outputs as checked columns, before any kind of task has read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from truescore.data.arrays import (
    Floats,
    Vector,
    check_distinct,
    check_indexes,
    check_rows,
    complete,
    frame_columns,
    number_table,
)
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.errors import Input, InputError, arg


@dataclass(frozen=True)
class Stated:
    """The public arguments that settle what would otherwise be inferred."""

    task: str | None = None
    pos_label: Any = None
    labels: Any = None
    threshold: float | None = None
    score_type: str | None = None
    log_target: str | None = None


@dataclass(frozen=True)
class ScoreTable:
    name: Input
    # One or two dimensions.
    values: Floats
    column_names: list[Any] | None

    @property
    def has_columns(self) -> bool:
        return self.values.ndim == 2


@dataclass(frozen=True)
class Given:
    truth_name: Input
    truth: Vector
    predicted: Mapping[str, Vector] = field(default_factory=dict)
    scores: Mapping[str, ScoreTable] = field(default_factory=dict)
    # The models in the order given.
    models: Sequence[str] = ()

    @property
    def is_for_fitting(self) -> bool:
        return not self.models


def gather_predictions(y_true: Any, y_pred: Any, y_score: Any, aligned: Mapping[Input, Any]) -> Given:
    """`aligned` holds the other inputs that have a value for each row."""
    order, preds, scores = _by_model(y_pred, y_score)
    truth_name = Input("y_true")
    outputs = {input_of("y_pred", model): values for model, values in preds.items()}
    outputs |= {input_of("y_score", model): values for model, values in scores.items()}
    check_indexes({truth_name: y_true, **aligned, **outputs})
    truth = complete(y_true, truth_name)
    predicted = {model: complete(values, input_of("y_pred", model)) for model, values in preds.items()}
    tables = {model: _score_table(values, input_of("y_score", model)) for model, values in scores.items()}
    lengths = {input_of("y_pred", model): len(column) for model, column in predicted.items()}
    check_rows({truth_name: len(truth)} | lengths | {table.name: len(table.values) for table in tables.values()})
    return Given(truth_name, truth, predicted, tables, [model for model in order if model in preds | scores])


def _score_table(values: Any, name: Input) -> ScoreTable:
    return ScoreTable(name, *number_table(values, name))


def input_of(argument: str, model: str) -> Input:
    return Input(argument, model=None if model == LONE_MODEL else model)


def _by_model(y_pred: Any, y_score: Any) -> tuple[list[str], dict[str, Any], dict[str, Any]]:
    """The models in order, their labels and their scores. None in a mapping only holds a model's place."""
    if len(columns := frame_columns(y_pred) or {}) > 1:
        y_pred = columns
    mappings = [given for given in (y_pred, y_score) if isinstance(given, Mapping)]
    for mapping in mappings:
        check_distinct(mapping, "models")
    names = list(dict.fromkeys(str(key) for mapping in mappings for key in mapping))
    if BASELINE in names:
        raise InputError(f'The name "{BASELINE}" is kept for the best constant prediction. Rename that model.')

    def named(given: Any) -> dict[str, Any]:
        if given is None or isinstance(given, Mapping):
            return {str(key): value for key, value in (given or {}).items() if value is not None}
        if len(names) > 1:
            raise InputError(
                f"With several models, give both {arg('y_pred')} and {arg('y_score')} as {{model name: values}}.",
                argument="y_pred",
            )
        return {names[0] if names else LONE_MODEL: given}

    preds, scores = named(y_pred), named(y_score)
    if not preds and not scores:
        raise InputError(
            f"There is nothing to score. Give predicted labels or numbers as {arg('y_pred')}, or {arg('y_score')}.",
            argument="y_pred",
        )
    return names or [LONE_MODEL], preds, scores


def model_suffix(data: Predictions, model: str) -> str:
    """What follows y_pred and y_score in the names of saved columns."""
    return "" if list(data.models) == [LONE_MODEL] else f"_{model}"
