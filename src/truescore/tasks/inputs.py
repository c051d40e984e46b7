"""The truth and the models' outputs as checked columns, before any task has read them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from truescore.data.arrays import (
    Categorical,
    Vector,
    check_distinct,
    check_indexes,
    check_rows,
    complete,
    frame_columns,
    identifiers,
    is_fractional,
    missing,
    number_table,
    ordered_categories,
    vector,
)
from truescore.data.levels import by_level, check_not_quantiles, is_by_model, look_like_quantiles
from truescore.data.matrices import ScoreTable, is_matrix, matrix
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.data.rows import RowInputs
from truescore.data.slicing import named_columns
from truescore.errors import Input, InputError, arg, check_choice, if_flag

ColumnReader: TypeAlias = Callable[[Any, Input], Vector]


@dataclass(frozen=True)
class TaskOptions:
    """The public arguments that settle what would otherwise be inferred."""

    task: str | None = None
    pos_label: Any = None
    labels: Any = None
    threshold: Any = None
    score_type: str | None = None
    log_target: str | None = None
    costs: Mapping[str, float] | None = None
    # This is no public argument. The rows are a sample of a large table, where what is rare here may be common.
    is_sample: bool = False
    # For survival: the times at which models are judged, the event of interest, and the label of a censored row.
    horizons: Any = None
    cause: Any = 1
    censored: Any = None
    # This is no public argument. A fit must know which metrics are wanted, since their names may hold horizons.
    metric_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class PredictionInputs:
    """The public arguments that hold predictions, or that place them in a series, as they were given."""

    y_pred: Any = None
    y_score: Any = None
    quantiles: Any = None
    # Values, or a model's name.
    baseline: Any = None
    series: Any = None
    horizon: Any = None
    by: Any = None
    # This is no public argument, but a column of a back-test's saved predictions.
    mase_scale: Any = None


@dataclass(frozen=True)
class TimesToEvent:
    """A target for survival, as it was given: how long each row was followed, and how its follow-up ended."""

    duration: Any
    event: Any
    # Where the two came in one structured array, these are the names of their fields.
    fields: tuple[str, ...] = ()

    def inputs(self, name: Input) -> tuple[Input, Input]:
        """Return how messages name the duration and the event. `name` is that of a structured array."""
        if not self.fields:
            return Input("duration"), Input("event")
        return replace(name, column=self.fields[0]), replace(name, column=self.fields[1])

    @property
    def column_names(self) -> tuple[str, ...]:
        """The names of the duration and the event, or none unless both have a name."""
        names = self.fields or tuple(getattr(column, "name", "") for column in (self.duration, self.event))
        return names if all(name and isinstance(name, str) for name in names) else ()


@dataclass(frozen=True)
class Columns:
    """The truth and each model's outputs, of equal length. Only a stated regression's may still have gaps."""

    truth_name: Input
    truth: Vector
    predicted: Mapping[str, Vector] = field(default_factory=dict)
    scores: Mapping[str, ScoreTable] = field(default_factory=dict)
    # The models in the order given.
    models: Sequence[str] = ()
    # Where the truth has several columns: it, and the predictions in place of `predicted`.
    truth_table: ScoreTable | None = None
    predicted_tables: Mapping[str, ScoreTable] = field(default_factory=dict)
    # By model and level.
    quantiles: Mapping[str, Mapping[float, Vector]] = field(default_factory=dict)
    offered: PredictionInputs = PredictionInputs()
    rows: RowInputs = field(default_factory=RowInputs)
    # The truth's categories from lowest to highest, if it is an ordered categorical.
    categories: Sequence[Any] = ()
    # Where the truth is a target for survival: its times and events.
    times_to_event: TimesToEvent | None = None

    @property
    def is_for_fitting(self) -> bool:
        return not self.models

    def placing(self, argument: str, *other_names: str) -> Categorical | None:
        """Return the series or the horizon. Without that argument, a column to slice by of such a name will do."""
        column = getattr(self.offered, argument)
        if column is None:
            by = named_columns(self.offered.by).items()
            usual = (
                vector(values, Input("by", name))
                for name, values in by
                if str(name).lower() in (argument, *other_names)
            )
            column = next(
                (values for values in usual if len(values) == len(self.truth) and not missing(values).any()), None
            )
        if column is None:
            return None
        coded = identifiers(column, Input(argument))
        check_rows({self.truth_name: len(self.truth), Input(argument): len(coded.codes)})
        return coded


def times_to_event(truth: Any) -> TimesToEvent | None:
    """Return the times and events of a target, such as scikit-survival's structured array, or None for other input."""
    if isinstance(truth, TimesToEvent):
        return truth
    names = truth.dtype.names if isinstance(truth, np.ndarray) and truth.ndim == 1 else None
    if names is None or len(names) != 2:
        return None
    event, time = reversed(names) if truth[names[1]].dtype == bool else names
    return TimesToEvent(truth[time], truth[event], (time, event))


def target_of(y: Any, duration: Any, event: Any) -> Any:
    """Return the target to fit on, which is given either as `y` or as a duration and an event."""
    pair = f"{arg('duration')} and {arg('event')}"
    if duration is None and event is None:
        if y is None:
            raise InputError(f"Give the target as {arg('y')} or, for survival, as {pair}.", argument="y")
        return y
    if y is not None:
        raise InputError(f"{pair} take the place of {arg('y')}. Give either {arg('y')} or those two.", argument="y")
    if duration is None or event is None:
        lacking = "duration" if duration is None else "event"
        raise InputError(f"Survival needs both {pair}. Add {arg(lacking)}.", argument=lacking)
    return TimesToEvent(duration, event)


def use_evaluate_survival(cause: str, argument: str) -> InputError:
    """Return the refusal of times to an event by a function that scores other predictions."""
    remedy = if_flag("task", "truescore survival", "`evaluate_survival(duration, event, score=...)`")
    return InputError(f"{cause}. To score predictions of the time to an event, use {remedy}.", argument=argument)


def gather_truth(truth: Any, name: Input, read: ColumnReader = complete) -> Columns:
    if times := times_to_event(truth):
        return Columns(name, vector(times.duration, times.inputs(name)[0]), times_to_event=times)
    if is_matrix(truth):
        table = matrix(truth, name)
        return Columns(name, table.values, truth_table=table)
    return Columns(name, read(truth, name), categories=ordered_categories(truth))


def gather_predictions(
    y_true: Any, offered: PredictionInputs, rows: RowInputs, read: ColumnReader = complete
) -> Columns:
    """Check the truth and every model's outputs against each other. The baseline comes last, as one more model."""
    truth_name, has_matrix = Input("y_true"), is_matrix(y_true)
    if times := times_to_event(y_true):
        raise use_evaluate_survival(f"{truth_name} holds records of {' and '.join(times.fields[::-1])}", "y_true")
    order, preds, scores, quantiles = outputs_by_model(offered, has_matrix)
    if (baseline := offered.baseline) is not None:
        if isinstance(baseline, str):
            check_choice("baseline", baseline, preds | scores | quantiles, "model")
            for by_model in (outputs for outputs in (preds, scores, quantiles) if baseline in outputs):
                by_model[BASELINE] = by_model[baseline]
        elif isinstance(baseline, Mapping) or (quantiles and look_like_quantiles(frame_columns(baseline) or ())):
            quantiles[BASELINE] = baseline
        else:
            (scores if scores and _are_scores(baseline, has_matrix) else preds)[BASELINE] = baseline
        order.append(BASELINE)
    levels = {model: by_level(given, input_of("quantiles", model)) for model, given in quantiles.items()}
    outputs = {input_of("y_pred", model): values for model, values in preds.items()}
    outputs |= {input_of("y_score", model): values for model, values in scores.items()}
    outputs |= {
        level_input(model, level): values for model, columns in levels.items() for level, values in columns.items()
    }
    placing = {Input("series"): offered.series, Input("horizon"): offered.horizon}
    check_indexes({truth_name: y_true, **rows.given(), **placing, **outputs})

    def column(name: Input) -> Vector:
        values = read(outputs[name], name)
        check_rows({truth_name: len(given.truth), name: len(values)})
        return values

    def table(name: Input) -> ScoreTable:
        scored = matrix(outputs[name], name) if has_matrix else ScoreTable(name, *number_table(outputs[name], name))
        check_rows({truth_name: len(given.truth), name: len(scored.values)})
        return scored

    given = gather_truth(y_true, truth_name, read)
    tabled = [model for model, values in preds.items() if has_matrix and is_matrix(values)]
    return replace(
        given,
        predicted={model: column(input_of("y_pred", model)) for model in preds if model not in tabled},
        predicted_tables={model: table(input_of("y_pred", model)) for model in tabled},
        scores={model: table(input_of("y_score", model)) for model in scores},
        quantiles={model: {level: column(level_input(model, level)) for level in levels[model]} for model in levels},
        models=[model for model in order if model in preds | scores | levels],
        offered=offered,
        rows=rows,
    )


def _are_scores(baseline: Any, has_matrix: bool) -> bool:
    """Say whether the user's baseline holds scores, rather than labels."""
    name = Input("baseline")
    if not is_matrix(baseline):
        return is_fractional(complete(baseline, name))
    return not has_matrix or is_fractional(matrix(baseline, name).values)


def input_of(argument: str, model: str) -> Input:
    """Return how messages name this model's part of an argument."""
    if model == BASELINE:
        return Input(BASELINE)
    return Input(argument, model=None if model == LONE_MODEL else model)


def level_input(model: str, level: float) -> Input:
    """Return how messages name this model's quantile at this level."""
    return replace(input_of("quantiles", model), column=f"{level:g}")


def outputs_by_model(
    offered: PredictionInputs, has_matrix: bool
) -> tuple[list[str], dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Return the models in order, and their labels, scores and quantiles. None only holds a model's place."""
    y_pred, quantiles = offered.y_pred, offered.quantiles
    if not has_matrix and len(columns := frame_columns(y_pred) or {}) > 1:
        check_not_quantiles(columns)
        y_pred = columns
    by_model = quantiles if is_by_model(quantiles) else None
    mappings = [given for given in (y_pred, offered.y_score, by_model) if isinstance(given, Mapping)]
    for mapping in mappings:
        check_distinct(mapping, "models")
    names = list(dict.fromkeys(str(key) for mapping in mappings for key in mapping))
    if BASELINE in names:
        raise InputError(
            f'The name "{BASELINE}" is reserved. Rename that model, or give its predictions as {arg("baseline")}.'
        )

    def named(argument: str, given: Any) -> dict[str, Any]:
        if given is None or any(given is mapping for mapping in mappings):
            return {str(key): value for key, value in (given or {}).items() if value is not None}
        if len(names) > 1:
            raise InputError(
                f"With several models, give {arg(argument)} too as {{model name: values}}.", argument=argument
            )
        return {names[0] if names else LONE_MODEL: given}

    by_argument = named("y_pred", y_pred), named("y_score", offered.y_score), named("quantiles", quantiles)
    if not any(by_argument):
        raise InputError(
            f"There is nothing to score. Give predicted labels or numbers as {arg('y_pred')}, or {arg('y_score')}.",
            argument="y_pred",
        )
    return names or [LONE_MODEL], *by_argument


def model_suffix(data: Predictions, model: str) -> str:
    """Return what follows y_pred and y_score in the names of saved columns."""
    return "" if list(data.models) == [LONE_MODEL] else f"_{model}"
