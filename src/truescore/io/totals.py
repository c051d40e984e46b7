"""The rows under a table that sum it up, as a spreadsheet's often do."""

from collections.abc import Sequence
from math import isclose

import numpy as np
import polars as pl

from truescore.data import cells

_WORDS = ["total", "totals", "grand total", "sum", "summe", "gesamt", "합계", "overall"]
_WORDS += ["average", "avg", "mean", "median", "std", "mittelwert", "durchschnitt", "평균"]
# Alone, each of these may well be a person's name, in a row that happens to lack a value.
_ALSO_NAMES = ["min", "max", "count"]
_WORDS += _ALSO_NAMES
# With fewer rows above it, an unlabelled row adds up by chance too often.
LEAST_ROWS = 10
# The cells that a spreadsheet shows are rounded, and those that it adds are not.
_SUM_TOLERANCE = 1e-3


def label_column(last_row: Sequence[object]) -> int | None:
    """Return the position of the row's first filled cell if that is a word such as Total, and otherwise None."""
    position, first = next(
        ((position, cell) for position, cell in enumerate(last_row) if cell not in (None, "")), (None, "")
    )
    return position if position is not None and _as_words(pl.Series([str(first)]))[0] in _WORDS else None


def summary_rows(labels: pl.Series | None, used: Sequence[pl.Series], decimal: str) -> int:
    """Count the last rows that sum up the others. `labels` is the column that ends in a word such as Total, if any."""
    if labels is None:
        return int(_adds_up_unlabelled(used, decimal))
    words = _as_words(labels)
    is_summary = (words.is_in(_WORDS) & words.is_unique()).fill_null(False).to_numpy()
    count = int(np.argmin(is_summary[::-1]))
    if not count:
        return 0
    # The word alone proves nothing: it may be a rare class, or a token that was classified.
    among_ids = words.head(-count).drop_nulls().str.contains(r"\d").all()
    has_gaps = any(column.tail(count).has_nulls() for column in used)
    has_gaps &= count > 1 or words[-1] not in _ALSO_NAMES
    adds_up = any(_adds_up(column.head(len(column) - count + 1), decimal) for column in used)
    return count if among_ids or has_gaps or adds_up else 0


def starts_with_totals(used: Sequence[pl.Series], decimal: str) -> bool:
    """Say whether the first row is the sum or mean of the others in enough of the columns."""
    return _adds_up_unlabelled([pl.concat([column[1:], column[:1]]) for column in used], decimal)


def _as_words(labels: pl.Series) -> pl.Series:
    """Return the labels in lower case, without spaces or colons around them."""
    return labels.cast(pl.String).str.to_lowercase().str.strip_chars(" :")


def _adds_up_unlabelled(used: Sequence[pl.Series], decimal: str) -> bool:
    """Say whether the last row is the sum or mean of the others in enough columns to need no label."""
    if len(used[0]) <= LEAST_ROWS:
        return False
    return are_enough([_adds_up(column, decimal) for column in used if _last_number(column, decimal) is not None])


def are_enough(add_up: Sequence[bool]) -> bool:
    """Say whether enough of a row's numbers add up for it to be a total: two or more, and at least half."""
    return sum(add_up) >= max(2, len(add_up) / 2)


def is_sum_or_mean(value: float, total: float, count: int) -> bool:
    """Say whether a value is, but for rounding, the sum or the mean of `count` numbers with this `total`."""
    decimals = len(np.format_float_positional(value, trim="-").partition(".")[2])
    is_mean = isclose(value, total / count, rel_tol=1e-9, abs_tol=0.5 * 10.0 ** -max(decimals, 2))
    return is_mean or isclose(value, total, rel_tol=_SUM_TOLERANCE)


def _adds_up(column: pl.Series, decimal: str) -> bool:
    """Say whether the last value is the sum or mean of the others, and unlike each of them."""
    last = _last_number(column, decimal)
    if last is None:
        return False
    others = _as_numbers(column.head(-1), decimal).drop_nulls()
    if others.is_empty():
        return False
    return is_sum_or_mean(last, float(others.sum()), len(others)) and not (others == last).any()


def _last_number(column: pl.Series, decimal: str) -> float | None:
    """Return the last cell as a finite number, or None if it is not one."""
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return None
    last = _as_numbers(column.tail(1), decimal)[0]
    return float(last) if last is not None and np.isfinite(last) else None


def _as_numbers(column: pl.Series, decimal: str) -> pl.Series:
    if column.dtype == pl.String:
        return cells.read_numbers(column.str.strip_chars(), decimal)
    return column.cast(pl.Float64)
