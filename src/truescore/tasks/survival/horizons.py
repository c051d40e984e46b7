"""Horizons: the times by which a model states the risk of the event."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from truescore.errors import InputError, arg, listing, quote
from truescore.tasks.survival.metrics import number_name

_NUMBER = r"\d+(?:[.,]\d+)?"
_SEPARATORS = " _.@-"
SAME_UNIT = "Horizons must be in the unit of the durations, such as days or years."


def listed(horizons: Iterable[float]) -> str:
    return ", ".join(map(number_name, horizons))


def numbering_doubt(horizons: Iterable[float]) -> str:
    """Return a further sentence if the horizons are 1, 2 and so on, which may only number the columns, or else ""."""
    rising = sorted(horizons)
    if len(rising) < 2 or rising != list(range(1, len(rising) + 1)):
        return ""
    return (
        f" If {listed(rising)} only number the columns of risks, as R does for a matrix without names, put each "
        "column's horizon in its name."
    )


def is_horizon(key: object) -> bool:
    """Say whether a key or a column's name is a number or a span of time, and so no model's name."""
    if isinstance(key, str):
        return re.fullmatch(_NUMBER, key.strip()) is not None
    return isinstance(key, Real | timedelta | np.timedelta64) and not isinstance(key, bool)


def read_horizon(given: Any, argument: str, is_in_days: bool = True) -> float:
    """Return a horizon as a number. A timedelta becomes days, and needs durations that are timedeltas too."""
    if isinstance(given, timedelta | np.timedelta64):
        if not is_in_days:
            raise InputError(
                f"{arg(argument)} has a timedelta as a horizon, but the durations are plain numbers, whose unit is "
                "not known. Give the horizons as numbers in that unit.",
                argument=argument,
            )
        horizon = given / timedelta(days=1) if isinstance(given, timedelta) else given / np.timedelta64(1, "D")
    else:
        horizon = float(str(given).replace(",", ".")) if is_horizon(given) else np.nan
    if not (isfinite(horizon) and horizon > 0):
        raise InputError(
            f"{arg(argument)} has the horizon {quote(given)}, but a horizon must be a time above 0, such as 365.",
            argument=argument,
        )
    return float(horizon)


def read_horizons(given: Any, is_in_days: bool = True) -> list[float]:
    """Return the argument `horizons`, which holds none, one or several, in the order given."""
    if given is None:
        return []
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return distinct([read_horizon(horizon, "horizons", is_in_days) for horizon in several], "horizons")


def distinct(horizons: list[float], argument: str) -> list[float]:
    """Return the horizons, or refuse them if one is there twice."""
    if repeated := [horizon for horizon in horizons if horizons.count(horizon) > 1]:
        raise InputError(
            f"{arg(argument)} has the horizon {number_name(repeated[0])} twice. Give each horizon once.",
            argument=argument,
        )
    return horizons


def beyond_follow_up(horizon: float, longest: float) -> str:
    """Say that no row was followed to a horizon, and what to do."""
    return (
        f"The horizon {number_name(horizon)} is beyond the follow-up: the longest duration is {longest:.7g}, so "
        f"nothing is known of that time. {SAME_UNIT} If they are, choose an earlier horizon"
    )


def horizon_ending(name: object) -> str | None:
    """Return the number that ends a column's name, as in risk_365, or None if there is none."""
    ending = re.fullmatch(rf"(?:.*?[{_SEPARATORS}])??({_NUMBER})", str(name).strip())
    return ending and ending[1]


def risk_columns(prefix: str, columns: Sequence[str], stated: Sequence[float]) -> dict[float, str]:
    """Return the columns that are named `prefix` plus a horizon, by that horizon.

    Failing that, `prefix` may be the whole name of one column. Its horizon is the one `stated`, or ends its name.
    """
    # The digits of a horizon must not run on from those of the prefix, as in model12.
    gap = "" if prefix[-1:] in _SEPARATORS else f"[{_SEPARATORS}]" + ("" if prefix[-1].isdigit() else "?")
    start = "[ _]".join(map(re.escape, re.split("[ _]", prefix.strip())))
    pattern = rf"(?i){start} *{gap}({_NUMBER})"
    matches = [match for name in columns if (match := re.fullmatch(pattern, name))]
    if not matches and (whole := [name for name in columns if name.casefold() == prefix.strip().casefold()]):
        if len(stated) == 1:
            return {stated[0]: whole[0]}
        if not (ending := horizon_ending(whole[0])):
            raise InputError(
                f"The name of column {quote(whole[0])} does not say by which time the column states the risk. Give "
                f"that one time as {arg('horizons')}.",
                argument="horizons",
            )
        return {read_horizon(ending, "risk"): whole[0]}
    if not matches:
        raise InputError(
            f"{arg('risk')} needs columns that are named {quote(prefix)} plus a horizon, such as "
            f"{quote(f'{prefix}365')}, with a plain number in the unit of the durations. The columns are "
            f"{listing(columns, 40)}.",
            argument="risk",
        )
    horizons = distinct([read_horizon(match[1], "risk") for match in matches], "risk")
    return {horizon: match[0] for horizon, match in zip(horizons, matches, strict=True)}
