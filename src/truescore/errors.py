"""The error that bad input raises, and the wording its messages share.

Messages name arguments through `arg` and rows through `at_row`, so that the command line can give its own terms.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from difflib import get_close_matches

# A metric's title that starts with one of these keeps its capital within a sentence.
_PROPER_NAMES = ("Brier", "Cohen", "Hamming", "Harrell", "Jaccard", "Uno")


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
        self.argument = argument
        self.column = column
        self.row = row


@dataclass(frozen=True)
class Terms:
    """The words that a front end uses in messages: its names for the arguments, and for the place of a row."""

    arguments: Mapping[str, str]
    place: Callable[[int], str] = "at position {}".format


_IN_PYTHON = Terms({})
_terms = ContextVar("terms", default=_IN_PYTHON)


@contextmanager
def speaking_in(terms: Terms) -> Iterator[None]:
    """Make `arg` and `at_row` use these terms within the block."""
    token = _terms.set(terms)
    try:
        yield
    finally:
        _terms.reset(token)


def current_terms() -> Terms:
    """Return the terms that messages are using now."""
    return _terms.get()


def arg(name: str) -> str:
    """Return an argument's name as the user knows it: in backticks in Python, or as the command's flag."""
    return _terms.get().arguments.get(name, f"`{name}`")


def if_flag(name: str, words: str, otherwise: str = "") -> str:
    """Return `words` where the user has a flag for this argument, as on the command line, and else `otherwise`."""
    return words if name in _terms.get().arguments else otherwise


def at_row(row: int) -> str:
    """Return the words that locate a row for the user, such as "at position 3" or "on line 5"."""
    return _terms.get().place(int(row))


@dataclass(frozen=True)
class Input:
    """The origin of some values, for messages: an argument, a column of it or of a table, or one model's part of it."""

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
        """Return an InputError that records this argument and column, and any row, as being at fault."""
        return InputError(message, argument=self.argument, column=self.column, row=None if row is None else int(row))


def quote(value: object) -> str:
    """Format a user's value for a message. Text is put in quotes, and cut to 80 characters."""
    if not isinstance(value, str):
        return str(value)
    return f'"{value}"' if len(value) <= 80 else f'"{value[:77]}..."'


def listing(values: Iterable[object], most: int = 12) -> str:
    """Join the first `most` values, quoted, with commas, and say how many more there are."""
    items = list(values)
    shown = ", ".join(quote(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def plural(count: float, noun: str, many: str | None = None) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows". `many` is an irregular plural."""
    return f"{count:,.0f} {noun if count == 1 else many or noun + 's'}"


def ordinal(rank: int) -> str:
    """Write a rank as "1st", "2nd" and so on."""
    suffix = "th" if rank % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return f"{rank}{suffix}"


def in_sentence(title: str) -> str:
    """Return a metric's title for the middle of a sentence: "log loss", but "ROC AUC" and "Brier score"."""
    first_word = re.split(r"[^A-Za-z]", title)[0]
    is_common_noun = len(first_word) > 1 and first_word.istitle() and first_word not in _PROPER_NAMES
    return title[0].lower() + title[1:] if is_common_noun else title


def titled_value(title: str, value: str, link: str = ":") -> str:
    """Put a value after a title. `link` parts the two if the title ends in a number, as "ROC AUC at 5" does."""
    return f"{title}{link if re.search(r' [0-9.]+%?$', title) else ''} {value}"


def no_such(what: str, name: object, choices: Iterable[object], most: int = 12) -> str:
    """Return a message that a name is not among the choices, which lists them and suggests the nearest."""
    known = list(choices)
    spelled = {str(choice).casefold(): choice for choice in known}
    nearest = get_close_matches(str(name).casefold(), spelled, n=1)
    hint = f" Did you mean {quote(spelled[nearest[0]])}?" if nearest else ""
    return f"There is no {what} {quote(name)}.{hint} Choose from {listing(known, most)}."


def unknown(
    what: str, name: object, choices: Iterable[object], most: int = 12, argument: str | None = None
) -> InputError:
    """Return an InputError that a name is not among the choices, which lists them and suggests the nearest."""
    return InputError(no_such(what, name, choices, most), argument=argument)


def check_choice(argument: str, value: object, choices: Iterable[object], what: str | None = None) -> None:
    """Refuse a value that is not among the choices. `what` is the message's noun, by default the argument's name."""
    known = list(choices)
    if value not in known:
        raise unknown(what or arg(argument), value, known, argument=argument)


def check_whole(argument: str, value: object, least: int) -> None:
    """Refuse an argument that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        message = f"{arg(argument)} must be a whole number, {least} or more, but is {quote(value)}."
        raise InputError(message, argument=argument)


def significant(value: float, figures: int) -> str:
    """Format a number to so many significant figures, but a large one in full: 12,899,800 and not 1.29e+07."""
    return f"{value:,.0f}" if 10**figures - 1 <= abs(value) < 1e15 else f"{value:,.{figures}g}"


class NeedsAllRows(InputError):
    """What was asked cannot be had from a table that is read in chunks."""

    @classmethod
    def of(cls, what: str, remedy: str = "", *, argument: str | None = None) -> "NeedsAllRows":
        """Return the refusal of `what`, the option or metric at fault. `remedy` says how to do without it."""
        sample = "a random sample of the rows"
        advice = f"{remedy}, or evaluate {sample}" if remedy else f"Evaluate {sample}"
        cause = f"{what} is not supported for tables read in chunks, because it needs all rows in memory"
        return cls(f"{cause}. {advice}.", argument=argument)

    @classmethod
    def of_option(cls, argument: str) -> "NeedsAllRows":
        """Return the refusal of an argument that the user can leave out."""
        return cls.of(arg(argument), f"Remove {arg(argument)}", argument=argument)

    @classmethod
    def of_custom_metric(cls, name: str) -> "NeedsAllRows":
        """Return the refusal of a user's function, which is called on all rows at once."""
        return cls.of(f"The custom metric {name}", "Use a built-in metric", argument="metrics")
