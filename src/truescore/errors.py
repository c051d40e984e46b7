"""The error that bad input raises, and the wording its messages share.

Messages name arguments through `arg` and rows through `at_row`, so that the command line can give its own terms.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from difflib import get_close_matches


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the remedy.

    Attributes:
        argument: The argument that is at fault, or that would settle the matter.
        column: The table's column that is at fault.
        row: The position of the first row that is at fault, from 0.
    """

    def __init__(
        self, message: str, *, argument: str | None = None, column: str | None = None, row: int | None = None
    ) -> None:
        super().__init__(message)
        self.argument, self.column, self.row = argument, column, row


@dataclass(frozen=True)
class Terms:
    """What a front end calls the arguments, and the places of rows."""

    arguments: Mapping[str, str]
    place: Callable[[int], str] = "at position {}".format


_IN_PYTHON = Terms({})
_terms = ContextVar("terms", default=_IN_PYTHON)


@contextmanager
def speaking_in(terms: Terms) -> Iterator[None]:
    token = _terms.set(terms)
    try:
        yield
    finally:
        _terms.reset(token)


def current_terms() -> Terms:
    return _terms.get()


def arg(name: str) -> str:
    return _terms.get().arguments.get(name, f"`{name}`")


def at_row(row: int) -> str:
    return _terms.get().place(int(row))


@dataclass(frozen=True)
class Input:
    """Where some values came from: an argument, a column of it or of a table, or one model's part of it."""

    argument: str | None = None
    column: str | None = None
    model: str | None = None

    def __str__(self) -> str:
        if self.argument is None:
            return f"Column {quote(self.column)}"
        words = arg(self.argument)
        if self.model is not None:
            words += f" of {quote(self.model)}"
        if self.column is not None:
            words += f" column {quote(self.column)}"
        return words

    def error(self, message: str, row: int | None = None) -> InputError:
        return InputError(message, argument=self.argument, column=self.column, row=None if row is None else int(row))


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


def no_such(what: str, name: object, choices: Iterable[object], most: int = 12) -> str:
    """Says that a name is not among the choices, with the nearest one."""
    known = list(choices)
    spelled = {str(choice).casefold(): choice for choice in known}
    near = get_close_matches(str(name).casefold(), spelled, n=1)
    hint = f" Did you mean {quote(spelled[near[0]])}?" if near else ""
    return f"There is no {what} {quote(name)}.{hint} Choose from {listing(known, most)}."


def unknown(
    what: str, name: object, choices: Iterable[object], most: int = 12, argument: str | None = None
) -> InputError:
    return InputError(no_such(what, name, choices, most), argument=argument)


def check_choice(argument: str, given: object, choices: Iterable[object], what: str | None = None) -> None:
    known = list(choices)
    if given not in known:
        raise unknown(what or arg(argument), given, known, argument=argument)


def check_whole(argument: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        message = f"{arg(argument)} must be a whole number, {least} or more, but is {quote(value)}."
        raise InputError(message, argument=argument)


def significant(value: float, figures: int) -> str:
    """To so many significant figures, but a large number in full: 12,899,800 and not 1.29e+07."""
    return f"{value:,.0f}" if 10**figures - 1 <= abs(value) < 1e15 else f"{value:,.{figures}g}"


class NeedsAllRows(InputError):
    """What was asked cannot be had from a table that is read in chunks."""

    def __init__(self, message: str = "", *, of: str = "This", argument: str | None = None) -> None:
        super().__init__(
            message
            or f"{of} needs all rows in memory at once, and this table is read in chunks. Leave that out, or "
            "evaluate a random sample of the rows.",
            argument=argument,
        )
