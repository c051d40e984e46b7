"""Validating a survival task: its truth, and each model's score and risks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truescore.data.arrays import Floats, check_indexes, check_rows, numbers, refuse_rows
from truescore.data.output import Output, own_copy
from truescore.data.predictions import Predictions
from truescore.data.rows import RowInputs, read_rows, with_rows
from truescore.errors import Input, InputError, arg, at_row, if_flag, quote
from truescore.formulas.registry import in_snake_case
from truescore.tasks.inputs import Columns, TaskOptions, input_of, use_evaluate_survival
from truescore.tasks.survival.follow_up import COMPETING, EVENT
from truescore.tasks.survival.horizons import (
    SAME_UNIT,
    beyond_follow_up,
    distinct,
    listed,
    numbering_doubt,
    read_horizon,
    read_horizons,
)
from truescore.tasks.survival.metrics import horizon_in, number_name
from truescore.tasks.survival.outcomes import Outcomes, read_outcomes
from truescore.tasks.survival.task import Survival

# A sum of probabilities may pass 1 by rounding.
_ROUNDING = 1e-6
# Models that are fitted for each horizon separately may state a falling risk for some rows, but not for this share.
_FALLING_SHARE = 0.9


@dataclass(frozen=True)
class SurvivalModel:
    """One model's predictions as they were given: a score, risks by horizon, or both."""

    score: Any = None
    risks: Mapping[Any, Any] | None = None


def read_survival(
    duration: Any, event: Any, models: Mapping[str, SurvivalModel], options: TaskOptions, rows: RowInputs
) -> Predictions:
    """Validate the truth, the models' predictions and the columns that weigh and relate the rows."""
    names = Input("duration"), Input("event")
    given = {names[0]: duration, names[1]: event, **rows.given()}
    for name, model in models.items():
        given[input_of("score", name)] = model.score
        given |= {_risk_input(name, horizon): values for horizon, values in (model.risks or {}).items()}
    check_indexes(given)
    outcomes = read_outcomes(duration, event, names, options.cause, options.censored)
    risks = {name: _by_horizon(model.risks, outcomes) for name, model in models.items() if model.risks}
    horizons = _shared_horizons(risks, read_horizons(options.horizons, outcomes.is_in_days))
    task = _task(outcomes, horizons)
    size = len(outcomes.truth)

    def output(name: str, score: Any) -> Output:
        scores = None if score is None else own_copy(_column(score, input_of("score", name), size))
        return task.output(scores, _risk_matrix(name, risks[name], horizons, size) if name in risks else None)

    outputs = {name: output(name, model.score) for name, model in models.items()}
    data = Predictions(task, outcomes.truth, outputs, notes=outcomes.notes)
    if rows.given():
        data = with_rows(data, read_rows(rows, names[0], size))
    return _within_follow_up(data, task)


def _task(outcomes: Outcomes, horizons: Sequence[float]) -> Survival:
    durations, codes = outcomes.truth.T
    return Survival(tuple(sorted(horizons)), float(durations.max()), bool(codes.max() == COMPETING), outcomes.cause)


def _within_follow_up(data: Predictions, task: Survival) -> Predictions:
    """Return the predictions, unless a horizon lies after the follow-up or all lie before the first event."""
    durations, codes = data.truth.T
    # Rows of zero weight are gone by now.
    task = replace(task, longest_duration=float(durations.max()))
    for horizon in task.horizons:
        if horizon > task.longest_duration:
            message = f"{beyond_follow_up(horizon, task.longest_duration)} with {arg('horizons')}."
            raise InputError(message, argument="horizons")
    first_event = float(durations.min(where=codes == EVENT, initial=np.inf))
    if np.isinf(first_event):
        raise Input("sample_weight").error(
            f"{arg('sample_weight')} is zero in every row that has the event. Give some events a weight above zero."
        )
    if task.horizons and task.horizons[-1] < first_event:
        raise InputError(
            f"No event happens by the horizon {number_name(task.horizons[-1])}: the first event is at "
            f"{first_event:.7g}, and the longest duration is {task.longest_duration:.7g}. {SAME_UNIT} If they are, "
            f"choose a later horizon.{numbering_doubt(task.horizons)}",
            argument="horizons",
        )
    return replace(data, task=task)


def _by_horizon(risks: Mapping[Any, Any], outcomes: Outcomes) -> dict[float, Any]:
    horizons = distinct([read_horizon(key, "risk", outcomes.is_in_days) for key in risks], "risk")
    return dict(zip(horizons, risks.values(), strict=True))


def _shared_horizons(risks: Mapping[str, Mapping[float, Any]], stated: list[float]) -> list[float]:
    """Return the horizons that were stated, or else those of the risks. Every model with risks must have them all."""
    wanted = sorted(stated or {horizon for by_horizon in risks.values() for horizon in by_horizon})
    for model, by_horizon in risks.items():
        if not (lacking := [horizon for horizon in wanted if horizon not in by_horizon]):
            continue
        cause = f"{input_of('risk', model)} has no risk at {listed(lacking)}, only at {listed(sorted(by_horizon))}."
        shared = [horizon for horizon in sorted(by_horizon) if all(horizon in others for others in risks.values())]
        remedy = "Give every model's risks at the same horizons."
        if shared:
            remedy = f"Give the missing risks, or set {arg('horizons')} to some of {listed(shared)}."
        reason = "" if stated else " Models are compared at the same horizons."
        message = f"{cause}{reason} {remedy}{numbering_doubt(by_horizon)}"
        raise InputError(message, argument="horizons" if stated else "risk")
    return wanted


def _risk_input(model: str, horizon: object) -> Input:
    """Return how messages name a model's risks at one horizon."""
    return replace(input_of("risk", model), column=number_name(horizon) if isinstance(horizon, float) else str(horizon))


def _column(values: Any, name: Input, rows: int) -> Floats:
    column = numbers(values, name)
    check_rows({Input("duration"): rows, name: len(column)})
    return column


def _risk_matrix(model: str, by_horizon: Mapping[float, Any], horizons: Sequence[float], rows: int) -> Floats:
    """Return a model's risks with a column for each horizon, and refuse numbers that are no risks."""
    risks = np.empty((rows, len(horizons)), order="F")
    for index, horizon in enumerate(horizons):
        name = _risk_input(model, horizon)
        column = _column(by_horizon[horizon], name, rows)
        _check_are_probabilities(column, name)
        np.clip(column, 0, 1, out=risks[:, index])
    falling = np.count_nonzero(risks[:, -1] < risks[:, 0] - _ROUNDING)
    if falling and falling >= _FALLING_SHARE * np.count_nonzero(np.abs(risks[:, -1] - risks[:, 0]) > _ROUNDING):
        name = input_of("risk", model)
        raise name.error(
            f"{name} falls with the horizon, from a mean of {risks[:, 0].mean():.3g} at {number_name(horizons[0])} to "
            f"{risks[:, -1].mean():.3g} at {number_name(horizons[-1])}. The risk of an event by a horizon can only "
            "rise, so these seem to be survival probabilities. Give 1 minus each survival probability."
        )
    return risks


def _check_are_probabilities(risks: Floats, name: Input) -> None:
    as_score = f"If the numbers only rank the rows, give them as {arg('score')}."
    refuse_rows(risks < -_ROUNDING, name, "negative value", f"A risk is a probability from 0 to 1. {as_score}")
    row = int(risks.argmax())
    if risks[row] > 1 + _ROUNDING:
        percent = " If the risks are in percent, divide them by 100." if risks[row] <= 100 else ""
        raise name.error(
            f"{name} must hold probabilities from 0 to 1, but has {risks[row]:.6g} {at_row(row)}.{percent} {as_score}",
            row,
        )


def read_target(columns: Columns, options: TaskOptions) -> Predictions:
    """Validate the events and times to fit on. The horizons are the stated ones, and any that a metric names."""
    name = columns.truth_name
    if not columns.is_for_fitting:
        raise use_evaluate_survival(f"{arg('task')} is survival", "task")
    if (times := columns.times_to_event) is None:
        as_array = if_flag("duration", "", f", or give {name} as a structured array of (event, time)")
        raise name.error(
            f"A survival model needs each row's duration and event. Give {arg('duration')} and {arg('event')} in place "
            f"of {name}{as_array}."
        )
    if options.pos_label is not None:
        message = f"{arg('pos_label')} is for classes. For survival, name the event with {arg('cause')}."
        raise InputError(message, argument="pos_label")
    names = times.inputs(name)
    # A true flag is an event in a structured array, whatever its field is called.
    censored = 0 if options.censored is None and times.fields and times.event.dtype == bool else options.censored
    outcomes = read_outcomes(times.duration, times.event, names, options.cause, censored)
    named = filter(None, (horizon_in(in_snake_case(metric)) for metric in options.metric_names))
    task = _task(outcomes, list({*read_horizons(options.horizons, outcomes.is_in_days), *named}))
    refuse_rows(
        outcomes.truth[:, 1] == COMPETING,
        names[1],
        "competing event",
        f"Models are fitted on one kind of event, which here is {quote(outcomes.cause)}. To model its cause-specific "
        "hazard, mark the other events as censored. The risks then ignore the competing events, and are too high.",
    )
    task = replace(task, column_names=times.column_names, censored=options.censored)
    return _within_follow_up(Predictions(task, outcomes.truth, {}, notes=outcomes.notes), task)
