"""The levels of quantiles, as numbers and in the names of columns."""

import re
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

from truescore.data.arrays import frame_columns
from truescore.errors import Input, InputError, arg, listing, quote

# Two digits, since q1 and p2 are as often a quarter or a prediction.
_NAMED = r"(?:q|p|quantile)[ _-]?(?:(0?\.\d+)|(\d\d(?:\.\d+)?))|(\d\d?(?:\.\d+)?)%"
_LIKE_A_BOUND = rf"(.*[\W_])?(?:{_NAMED}|(lo|hi|lower|upper)([_-]?\d+)?)"
# Levels are compared at this many digits, so that 1 - 0.9 is 0.1.
DIGITS = 6


def _named_level(name: object) -> float | None:
    """Return the level in a name such as q05, p0.9 or 95%, or None for another name."""
    match = re.fullmatch(_NAMED, str(name).strip().lower())
    if not match:
        return None
    return float(match[1]) if match[1] else float(match[2] or match[3]) / 100


def level_of(key: object) -> float | None:
    """Return the level between 0 and 1 that a number or name stands for, or None."""
    # sktime names a column by its variable and its level. Two variables would give a level twice, which is refused.
    key = key[-1] if isinstance(key, tuple) and key else key
    is_plain = isinstance(key, Real) or re.fullmatch(r"0?\.\d+", str(key).strip())
    level = float(str(key)) if is_plain and not isinstance(key, bool) else _named_level(key)
    return round(level, DIGITS) if level is not None and 0 < level < 1 else None


def look_like_quantiles(names: Collection[object]) -> bool:
    """Say whether several names are all levels, or at least two are named like quantiles or bounds."""
    return len(names) > 1 and (all(map(level_of, names)) or len(_named_like_bounds(names)) > 1)


def _named_like_bounds(names: Collection[object]) -> list[object]:
    return [name for name in names if re.fullmatch(_LIKE_A_BOUND, str(name).lower())]


def check_not_quantiles(columns: Collection[object]) -> None:
    """Refuse columns of predictions of which several are named like quantiles or bounds."""
    if len(named := _named_like_bounds(columns)) > 1:
        raise InputError(
            f"The columns {listing(named, 5)} of {arg('y_pred')} look like quantiles. Give the columns as "
            f"{arg('quantiles')}. If they are separate models, give {arg('y_pred')} as {{model name: values}}.",
            argument="quantiles",
        )


def _columns(given: Any) -> Mapping[Any, Any] | None:
    """Return a mapping as it is, a frame's columns by name, and None for anything else."""
    return given if isinstance(given, Mapping) else frame_columns(given)


def is_by_model(quantiles: Any) -> bool:
    """Say whether `quantiles` maps models to their quantiles, rather than levels to values."""
    return isinstance(quantiles, Mapping) and all(
        given is None or _columns(given) is not None for given in quantiles.values()
    )


def by_level(given: Any, name: Input) -> dict[float, Any]:
    """Map each level to its values, from the lowest up, and refuse keys that are no levels or repeat one."""
    if not (columns := _columns(given)):
        raise name.error(f"{name} must map each level to its values, such as {{0.1: low, 0.9: high}}.")
    quantiles = {}
    for key, values in columns.items():
        if (level := level_of(key)) is None:
            raise name.error(
                f"{name} has {quote(key)}, which cannot be read as a quantile level between 0 and 1. Write 5% as 0.05 "
                "or q05."
            )
        if level in quantiles:
            raise name.error(f"{name} has the level {level:g} twice. Give each level once.")
        quantiles[level] = values
    return dict(sorted(quantiles.items()))
