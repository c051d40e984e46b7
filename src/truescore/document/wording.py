"""How numbers, intervals and users' text are written."""

import codecs
import re
import sys
from collections.abc import Collection, Mapping
from math import ceil, floor, isfinite, isnan, log10
from typing import Protocol

# These are the control characters, and those that reverse the direction of the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Plain stand-ins for the signs that an output stream's encoding may lack.
_PLAIN_SIGNS = {"─": "-", "−": "-", "·": "|", "…": "...", "²": "2", "×": "x", "≥": ">=", "≤": "<=", "█": "#", "░": "."}
# The name of the error handler that writes the stand-ins.
STAND_INS = "truescore"


def printable(value: object, longest: int | None = None) -> str:
    """Return a value as text with its control characters spelled out, cut in the middle if it is too long."""
    text = _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))
    if longest is None or len(text) <= longest:
        return text
    return f"{text[: longest * 2 // 3]}…{text[-(longest // 3 - 1) :]}"


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    """Handle an encoding error: return ASCII to write for the character, and the position to go on from.

    Our own signs have look-alikes. The user's text is escaped instead, so that labels stay apart.
    """
    assert isinstance(error, UnicodeEncodeError)
    sign = error.object[error.start]
    return _PLAIN_SIGNS.get(sign) or sign.encode("ascii", "backslashreplace").decode(), error.start + 1


codecs.register_error(STAND_INS, _stand_in)


def for_stdout(text: str) -> str:
    """Return the text with stand-ins for the characters that standard output cannot encode, as on Windows."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, STAND_INS).decode(encoding)


class HasBounds(Protocol):
    """Anything that has a value and the two ends of an interval."""

    @property
    def value(self) -> float: ...

    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...


def has_interval(estimate: HasBounds) -> bool:
    return isfinite(estimate.low)


def decimals(*estimates: HasBounds) -> int:
    """Return how many decimal places show the narrowest of these intervals to two significant figures."""
    sizes = [abs(estimate.value) for estimate in estimates if isfinite(estimate.value) and estimate.value]
    widths = [estimate.high - estimate.low for estimate in estimates if isfinite(estimate.high - estimate.low)]
    beyond_rounding = [width for width in widths if width > 1e-13 * max(sizes, default=0)]
    finest = min(beyond_rounding or [size / 10 for size in sizes] or [0.01])
    if all(estimate.low > 0 for estimate in estimates):
        # However wide a skewed interval is, the value keeps two figures.
        finest = min([finest, *sizes])
    return max(1 - floor(log10(finest)), 0)


def number(value: float, places: int = 3, sign: str = "") -> str:
    """Write a number to `places` decimals, or to three figures if it is extreme. `sign="+"` always shows its sign."""
    if not isfinite(value):
        return "undefined"
    if value and (places > 9 or abs(value) >= 1e12):
        return f"{value:{sign}.3g}"
    return f"{value:{sign}z,.{min(places, 9)}f}"


def told_apart(first: float, second: float, places: int) -> tuple[str, str]:
    """Write two numbers to `places` decimals, or to up to three more if they differ and would look the same."""
    extra = next((extra for extra in range(4) if number(first, places + extra) != number(second, places + extra)), 0)
    return number(first, places + extra), number(second, places + extra)


def rounded_up(size: float) -> str:
    """Write a positive number to two significant figures, rounded up so that it can serve as an upper bound."""
    places = 1 - floor(log10(size))
    return number(ceil(size * 10.0**places) / 10.0**places, max(places, 0))


def count(value: float) -> str:
    """Write a count of rows, with one decimal if weights make it fractional and it is below 100."""
    return f"{value:,.0f}" if value == round(value) or value >= 100 else f"{value:,.1f}"


def percent(share: float) -> str:
    return f"{share:.1%}" if isfinite(share) else "undefined"


def level(share: float) -> str:
    """Write a level such as 0.9 as "90%"."""
    return f"{100 * share:g}%"


def span(estimate: HasBounds, places: int) -> str:
    """Write an estimate's interval as "low to high", or return "" if it has none."""
    if not has_interval(estimate):
        return ""
    high = number(estimate.high, places) if isfinite(estimate.high) else "infinity"
    return f"{number(estimate.low, places)} to {high}"


def places_of_difference(estimate: HasBounds, places: int | None = None) -> int:
    """Return the decimal places for a difference: `places` or more, so that neither bound rounds to zero.

    Which side of zero a bound lies on is the verdict, so that has to show.
    """
    places = decimals(estimate) if places is None else places
    return max(_places_to_show(end, estimate.value, places) for end in (estimate.low, estimate.high))


def _places_to_show(bound: float, value: float, places: int) -> int:
    """Return `places`, or as many more as show on which side of zero a difference's bound lies."""
    # A bound that is off zero by rounding alone has no side.
    while abs(bound) > 1e-12 * abs(value) and not round(bound, places):
        places += 1
    return places


def with_span(estimate: HasBounds, places: int | None = None, sign: str = "") -> str:
    """Write an estimate as "value (low to high)". With `sign="+"`, it is written as a difference."""
    if sign:
        places = places_of_difference(estimate, places)
    elif places is None:
        places = decimals(estimate)
    value = number(estimate.value, places, sign)
    return f"{value} ({span(estimate, places)})" if has_interval(estimate) else value


def signed_span(difference: HasBounds, places: int) -> str:
    """Write a difference and its interval with all their signs, as in "+0.03 (-0.01 to +0.07)".

    Only a bound that would round to zero gets more decimals, so that a column of differences lines up.
    """
    value = number(difference.value, places, "+")
    if not has_interval(difference):
        return value
    low, high = (
        number(end, _places_to_show(end, difference.value, places), "+") if isfinite(end) else "infinity"
        for end in (difference.low, difference.high)
    )
    return f"{value} ({low} to {high})"


def p_value(value: float) -> str:
    """Write a p-value to three decimals, as an upper bound if it is tiny, or as "" if it is NaN."""
    if isnan(value):
        return ""
    # A thousand draws can show nothing below 0.002.
    for least in (0.001, 0.002):
        if value < least:
            return f"<{least}"
    return f"{value:.3f}"


def rate(value: float) -> str:
    """Write a rate to three decimals, or as many more as keep it from looking like a round figure that it is not."""
    if not isfinite(value):
        return "undefined"
    places = 3
    while places < 9 and round(value, places) == round(value, 2) and abs(value - round(value, 2)) > 1e-12:
        places += 1
    return f"{value:.{places}f}"


def setting(value: object) -> str:
    """Write a hyperparameter's value, with a float cut to four significant figures."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def short_names(names: Collection[str]) -> dict[str, str]:
    """Map each parameter's name to that name without its pipeline steps, or to itself if any two would clash."""
    short = {name: name.rpartition("__")[2] for name in names}
    return short if len(set(short.values())) == len(short) else {name: name for name in names}


def without_steps(params: Mapping[str, object]) -> dict[str, object]:
    """Return the parameters under their short names."""
    return {short: params[name] for name, short in short_names(params).items()}


def settings_text(params: Mapping[str, object]) -> str:
    """Write parameters as "name=value, ...", or as "the defaults" if there are none."""
    return ", ".join(f"{name}={setting(value)}" for name, value in params.items()) or "the defaults"
