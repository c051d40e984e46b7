"""The cells of new rows that a model can make nothing of, or that its training rows make implausible."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Mask, Vector, missing
from truescore.errors import at_row, listing, plural, quote, significant
from truescore.fitting.profile import ColumnProfile, as_numbers
from truescore.io.table import DOUBTFUL_LABELS

_EXAMPLES = 3
_UNSEEN = "a level that training never had"


@dataclass(frozen=True)
class Inspection:
    """Which rows of a column hold a value that the model can use, and a sentence about any odd values."""

    is_usable: Mask
    oddity: str | None = None
    # This part of that sentence quotes cells.
    quoted: str = ""


def inspect_column(values: Vector, profile: ColumnProfile | None, categories: Any = None) -> Inspection:
    """Find the usable and the odd values in one column of new rows, by comparing it with its training profile.

    `categories` is the column's type in training, if it was declared categorical.
    """
    if isinstance(values, pl.Series):
        return _inspect_text(values, profile)
    is_usable = np.isfinite(values)
    if profile is None or not profile.is_watched:
        return Inspection(is_usable)
    if hasattr(categories, "categories") and values.dtype.kind != "M":
        is_unseen = ~missing(values) & ~np.isin(values, list(categories.categories))
        examples = [significant(code, 15) for code in np.unique(values[is_unseen]).astype(float)[:_EXAMPLES]]
        return _with_oddity(is_usable & ~is_unseen, profile, _UNSEEN, is_unseen, ", ".join(examples))
    if profile.fences is None or not (is_odd := profile.fences.excludes(as_numbers(values))).any():
        return Inspection(is_usable)
    first = values[is_odd][0]
    example = str(first.astype("datetime64[D]")) if values.dtype.kind == "M" else significant(float(first), 6)
    cuts = sorted(profile.shares_below)
    usual = f" Training mostly had {significant(cuts[0], 4)} to {significant(cuts[-1], 4)}." if cuts else ""
    return _with_oddity(is_usable, profile, "an implausible value", is_odd, example, usual)


def _inspect_text(text: pl.Series, profile: ColumnProfile | None) -> Inspection:
    """Find which rows of a text column are usable, and describe its unseen levels if there are surprisingly many."""
    is_gap = text.str.strip_chars().str.to_lowercase().is_in(["", *DOUBTFUL_LABELS]).fill_null(True).to_numpy()
    if profile is None:
        return Inspection(~is_gap)
    if is_gap.any():
        # A word such as "NA" may be a level.
        is_gap = is_gap & ~text.is_in([level for level in profile.levels if level.strip()]).fill_null(False).to_numpy()
    vocabulary = profile.vocabulary
    if vocabulary is None or not profile.is_watched:
        return Inspection(~is_gap)
    is_unseen = vocabulary.lacks(text) & ~is_gap
    # Where training rows too had levels to themselves, the model's scores allow for new ones.
    is_usable = ~is_gap & ~is_unseen if vocabulary.is_complete else ~is_gap
    if not vocabulary.is_surprised_by(int(is_unseen.sum()), int((~is_gap).sum())):
        return Inspection(is_usable)
    examples = listing(text.filter(is_unseen).unique(maintain_order=True).head(_EXAMPLES))
    return _with_oddity(is_usable, profile, _UNSEEN, is_unseen, examples)


def _with_oddity(
    is_usable: Mask, profile: ColumnProfile, description: str, is_odd: Mask, examples: str, usual: str = ""
) -> Inspection:
    """Return an inspection that says what odd values the column has and in which rows, if any row is marked."""
    if not is_odd.any():
        return Inspection(is_usable)
    quoted = f" (such as {examples})" if is_odd.sum() > 1 else f": {examples}"
    sentence = f"Column {quote(profile.name)} has {description} in {rows_in_words(is_odd)}{quoted}.{usual}"
    return Inspection(is_usable, sentence, quoted)


def rows_in_words(is_marked: Mask) -> str:
    """Return a phrase that gives the number of marked rows, and where the first is."""
    count = int(is_marked.sum())
    return f"{plural(count, 'row')}, {'the first ' if count > 1 else ''}{at_row(int(is_marked.argmax()))}"
