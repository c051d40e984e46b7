"""The error that bad input raises, and the wording its messages share.

Messages put argument names in backticks, such as `pos_label`; the command line shows its own flag in their place.
"""

from collections.abc import Iterable
from difflib import get_close_matches

# What follows this in a message is a model's own error, which may quote feature values.
FIRST_ERROR = "The first error was"


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the remedy."""


def quote(value: object) -> str:
    """A user's value as it appears in a message: text in quotes, and never longer than a line."""
    if not isinstance(value, str):
        return str(value)
    return f'"{value}"' if len(value) <= 80 else f'"{value[:77]}..."'


def listing(values: Iterable[object], most: int = 12) -> str:
    items = list(values)
    shown = ", ".join(quote(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def plural(count: float, noun: str, many: str | None = None) -> str:
    return f"{count:,.0f} {noun if count == 1 else many or noun + 's'}"


def unknown(kind: str, name: object, choices: Iterable[object], most: int = 12) -> InputError:
    """The error for a name that is not among the choices, with the nearest one."""
    known = list(choices)
    spelled = {str(choice).casefold(): choice for choice in known}
    near = get_close_matches(str(name).casefold(), spelled, n=1)
    hint = f" Did you mean {quote(spelled[near[0]])}?" if near else ""
    return InputError(f"There is no {kind} {quote(name)}.{hint} Choose from {listing(known, most)}.")


def check_choice(kind: str, name: object, choices: Iterable[object]) -> None:
    known = list(choices)
    if name not in known:
        raise unknown(kind, name, known)


def check_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise InputError(f"`{name}` must be a whole number, {least} or more, but is {quote(value)}.")
