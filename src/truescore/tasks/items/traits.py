"""From columns with a value for each sample to columns with a value for each item, to search for weak spots."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from truescore.data.arrays import Floats, Rows, Vector, check_rows, factorize, vector
from truescore.data.names import words_of
from truescore.errors import Input, InputError, arg, quote
from truescore.io.items.context import ANSWER_NAMES
from truescore.io.items.tables import SCORE_NAMES
from truescore.io.searchable import column_at

_SCORE_WORDS = {*SCORE_NAMES, "scores", "judge", "verdict", "bleu", "rouge"}
# These words also name parts of a question, as in "correct_answer" and "grade_level", so they must end the name.
_ALSO_OF_QUESTIONS = {"correct", "grade", "pass"}
_ANSWER_WORDS = {*ANSWER_NAMES, "latency"}
_FLAG_WORDS = {"is", "has", "needs", "requires", "uses"}
_FEW_SCORES = 11
_CORRELATION_OF_SCORES = 0.2
_DIFFERS = "differs between the models or samples of an item"


@dataclass(frozen=True)
class ItemRows:
    """Which item each row of the input belongs to, and the scores that those rows hold."""

    # Each row's place among the items that are scored, or -1.
    items: Rows
    # Every score, and its row.
    scores: Floats
    rows: Rows


def item_traits(
    columns: Mapping[str, Any], layout: ItemRows, are_named: bool, has_repeats: bool
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the columns that describe the items, with a value for each item, and why each other column is left out.

    Columns that the user named are kept whatever they look like, and refused if they differ within an item.
    `has_repeats` says that some item has several rows in the user's table.
    """
    used = np.flatnonzero(layout.items >= 0)
    first_rows = used[np.unique(layout.items[used], return_index=True)[1]]
    kept: dict[str, Any] = {}
    left_out: dict[str, str] = {}
    for name, column in columns.items():
        title = Input("explore", name)
        check_rows({Input("score"): len(layout.items), title: len(column)})
        try:
            values = vector(column, title)
        except InputError:
            # Binning gives the reason why such a column cannot be searched.
            kept[name] = column_at(column, first_rows)
            continue
        codes = factorize(values).codes
        differs = not np.array_equal(codes[used], codes[first_rows][layout.items[used]])
        if differs and are_named:
            raise InputError(
                f"Column {quote(name)} differs between the models or samples of an item, so it cannot say which "
                f"items are weak spots. Leave that column out of {arg('explore')}.",
                argument="explore",
                column=name,
            )
        reason = _DIFFERS if differs else None if are_named else _why_an_outcome(name, values, layout, has_repeats)
        if reason:
            left_out[name] = reason
        else:
            kept[name] = column_at(column, first_rows)
    return kept, left_out


def _why_an_outcome(name: str, column: Vector, layout: ItemRows, has_repeats: bool) -> str | None:
    """Return why a column seems to describe an answer and not the item, or None if it does not."""
    words = words_of(name)
    if words[:1] == ["human"]:
        return "is named like human labels"
    if _SCORE_WORDS.intersection(words[-1:]) or (_SCORE_WORDS - _ALSO_OF_QUESTIONS).intersection(words[:1]):
        return "is named like a score"
    # A column that is the same in several rows of an item cannot be about one answer.
    if has_repeats:
        return None
    if _ANSWER_WORDS.intersection(words):
        return "is named like a part of a model's answer"
    if not _FLAG_WORDS.intersection(words[:1]) and _is_like_the_scores(column, layout):
        return "looks like another score (same scale, and correlated with the scores)"
    return None


def _is_like_the_scores(column: Vector, layout: ItemRows) -> bool:
    """Say whether a column has the scores' scale and goes with them, as the scores of another model do."""
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "biuf":
        return False
    values = column[layout.rows].astype(float)
    is_known = np.isfinite(values)
    values, scores = values[is_known], layout.scores[is_known]
    if not len(values) or not np.ptp(values) or not np.ptp(scores):
        return False
    if len(levels := np.unique(scores)) <= _FEW_SCORES:
        has_same_scale = np.isin(values, levels).all()
    else:
        has_same_scale = abs(values.mean() - scores.mean()) < 2 * scores.std() and 0.5 < values.std() / scores.std() < 2
    return bool(has_same_scale and np.corrcoef(values, scores)[0, 1] > _CORRELATION_OF_SCORES)
