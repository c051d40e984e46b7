"""Reading the truth of a survival task: how long each row was followed, and how its follow-up ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from truescore.data.arrays import Floats, check_rows, complete, factorize, numbers, refuse_rows
from truescore.data.labels import MAX_EVIDENT_CLASSES, Label, find_label, plain, spelling
from truescore.errors import Input, InputError, arg, listing, no_such, quote
from truescore.tasks.survival.follow_up import CENSORED, COMPETING, EVENT

SECONDS_A_DAY = 86_400
_USUAL_CENSORED = ("0", "false", "none")
_WORDS_FOR_CENSORED = (*_USUAL_CENSORED, "no", "no event", "censor", "censored", "alive", "living", "event-free")
# A column of such a name is 1 where a row is censored, as in CDISC's tables.
_NAMES_OF_CENSORING = ("cnsr", "censored", "is_censored")
# Such names are in use for both codings.
_DOUBTFUL_NAMES = ("cens", "censor", "censoring")


@dataclass(frozen=True)
class Outcomes:
    """The validated truth, as a matrix of durations and outcome codes, and notes on how it was read."""

    truth: Floats
    # The label of the event of interest, as the input has it.
    cause: Label
    # The durations were timedeltas, and are now days.
    is_in_days: bool
    notes: tuple[str, ...]


def read_outcomes(
    duration: Any, event: Any, names: tuple[Input, Input], cause: Any = 1, censored: Any = None
) -> Outcomes:
    """Validate the durations and the events. `censored` is the label of a censored row, if the user stated it."""
    duration_name, event_name = names
    is_in_days = _holds_timedeltas(duration)
    durations = numbers(duration, duration_name)
    events = factorize(complete(event, event_name))
    check_rows({duration_name: len(durations), event_name: len(events.codes)})
    _check_are_codes(events.values, durations, names)
    refuse_rows(
        durations < 0,
        duration_name,
        "negative value",
        "A duration is the time from the start of follow-up to the event or to censoring. Check the order of the dates "
        f"that were subtracted. If the sign marks censored rows, as for XGBoost, move that mark to {event_name}.",
    )
    labels = [plain(value) for value in events.values]
    column = spelling(getattr(event, "name", None) or event_name.column)
    no_event = _censored_label(labels, event_name, column, cause, censored)
    of_interest = _cause_label(labels, event_name, cause, no_event)
    codes = [CENSORED if label == no_event else EVENT if label == of_interest else COMPETING for label in labels]
    truth = np.empty((len(durations), 2), order="F")
    truth[:, 0] = durations / SECONDS_A_DAY if is_in_days else durations
    truth[:, 1] = np.array(codes, np.int8)[events.codes]
    notes = ["The durations are timedeltas, so they and the horizons are counted in days."] if is_in_days else []
    if spelling(of_interest) not in ("1", "true") or COMPETING in codes or spelling(no_event) not in _USUAL_CENSORED:
        notes.append(_coding_note(labels, of_interest, no_event))
    elif censored is None and column in _DOUBTFUL_NAMES:
        notes.append(f"In column {quote(column)}, 1 was read as an event. If 1 means censored, set {arg('censored')}.")
    return Outcomes(truth, of_interest, is_in_days, tuple(notes))


def _holds_timedeltas(values: Any) -> bool:
    """Say whether a column of any library holds spans of time, which `numbers` turns into seconds."""
    if str(getattr(values, "dtype", getattr(values, "type", ""))).lower().startswith(("timedelta", "duration")):
        return True
    is_listed = isinstance(values, list | tuple) or getattr(values, "ndim", 0) == 1
    return is_listed and isinstance(next(iter(values), None), timedelta | np.timedelta64)


def _check_are_codes(events: Any, durations: Floats, names: tuple[Input, Input]) -> None:
    """Refuse distinct `events` that are quantities or dates, and say if the two arguments seem swapped."""
    duration_name, event_name = names
    kind = events.dtype.kind
    are_quantities = kind == "M" or len(events) > MAX_EVIDENT_CLASSES or (kind == "f" and bool((events % 1).any()))
    durations_are_codes = durations.max() <= COMPETING and np.isin(durations, range(COMPETING + 1)).all()
    if durations_are_codes and kind in "iuf" and (are_quantities or len(events) > COMPETING + 1):
        raise event_name.error(
            f"{duration_name} and {event_name} seem to be swapped: the durations are only "
            f"{listing(map(plain, np.unique(durations)))}, and the events have {len(events):,} different values. Give "
            f"the time of follow-up as {duration_name}, and how follow-up ended as {event_name}."
        )
    if are_quantities:
        raise event_name.error(
            f"{event_name} must say how each row's follow-up ended, such as 1 for the event and 0 for censored, but "
            f"holds {listing(map(plain, events), 4)}."
        )


def _censored_label(labels: Sequence[Label], name: Input, column: str, cause: Any, censored: Any) -> Label | None:
    """Return the label that marks a censored row, or None if no row is censored. Refuse to guess it."""
    if censored is not None:
        if (stated := find_label(labels, censored)) is None and spelling(censored) != "0":
            message = f"{arg('censored')} must be a value of {name}. {no_such('value', plain(censored), labels)}"
            raise InputError(message, argument="censored")
        return None if stated is None else labels[stated]
    evident = [label for label in labels if spelling(label) in _WORDS_FOR_CENSORED]
    if column in _NAMES_OF_CENSORING and any(spelling(label) in ("0", "false", "no") for label in evident):
        raise InputError(
            f"The name of the column in {name} suggests that it marks censored rows and not events. "
            f"Set {arg('censored')} to the value that means censored: one of {listing(labels)}.",
            argument="censored",
        )
    are_numbers = not isinstance(labels[0], str)
    if len(evident) == 1 and not any(isinstance(label, int) and label < 0 for label in labels):
        return evident[0]
    named = find_label(labels, cause)
    if len(labels) == 1 and named is not None:
        return None
    if len(labels) == 2 and named is not None and not are_numbers:
        return labels[1 - named]
    remedy = f"Set {arg('censored')} to the value that means censored, and {arg('cause')} to the event of interest."
    if labels == [1, 2]:
        remedy = (
            f"If 1 means censored and 2 the event, as in R, set {arg('censored')} to 1. If both are events and no row "
            f"is censored, set {arg('censored')} to 0."
        )
    elif are_numbers and 0 not in labels:
        remedy += f" If no row is censored, set {arg('censored')} to 0."
    raise InputError(
        f"{name} holds {listing(labels)}, so it is not evident which rows are censored. {remedy}", argument="censored"
    )


def _cause_label(labels: Sequence[Label], name: Input, cause: Any, censored: Label | None) -> Label:
    """Return the label of the event of interest. Where `cause` is left at 1, a lone kind of event is meant."""
    events = [label for label in labels if label != censored]
    if not events:
        raise name.error(
            f"{name} is {quote(censored)} in every row, so all rows are censored and there is no event to predict. "
            "Check how the events are coded, or follow the rows for longer."
        )
    if (named := find_label(events, cause)) is not None:
        return events[named]
    is_usual_coding = censored == 0
    if len(events) == 1 and spelling(cause) == "1" and not is_usual_coding:
        return events[0]
    seen = "marks the censored rows" if find_label(labels, cause) is not None else f"does not occur in {name}"
    problem = f"{arg('cause')} is {quote(plain(cause))}, which {seen}"
    if spelling(cause) == "1" and len(events) > 1:
        problem = f"{name} holds several kinds of event"
    choices = f"one of {listing(events)}" if len(events) > 1 else listing(events)
    raise InputError(
        f"{problem}. Set {arg('cause')} to the event that the models predict: {choices}.", argument="cause"
    )


def _coding_note(labels: Sequence[Label], cause: Label, censored: Label | None) -> str:
    """Say what each label was taken to mean."""
    parts = [f"{quote(cause)} is the event of interest"]
    if competing := [label for label in labels if label not in (cause, censored)]:
        parts.append(
            f"{listing(competing, 5)} {'is a competing event' if len(competing) == 1 else 'are competing events'}"
        )
    parts.append("no row is censored" if censored is None else f"{quote(censored)} means censored")
    return f"Events: {'; '.join(parts)}."
