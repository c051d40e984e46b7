"""Input with a column for each label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product, takewhile
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Array, frame_columns, is_pandas, number_table
from truescore.data.labels import Label, plain, spelling
from truescore.errors import Input, InputError, arg, listing, plural

MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class ScoreTable:
    """A column or matrix of numbers, with the input that it came from and any names of its columns."""

    name: Input
    # One or two dimensions.
    values: Array
    column_names: list[Any] | None

    @property
    def has_columns(self) -> bool:
        return self.values.ndim == 2


def is_matrix(data: Any) -> bool:
    """Say whether the input has several columns, or a list of several values in each row."""
    if type(data) is np.ndarray and data.dtype != object:
        return data.ndim == 2 and data.shape[1] > 1
    if (columns := frame_columns(data)) is not None:
        return len(columns) > 1
    shape: tuple[int, ...] = getattr(data, "shape", ())
    if len(shape) == 2:
        return bool(shape[1] > 1)
    is_listed = isinstance(data, list | tuple) or len(shape) == 1
    # pandas would convert a whole column of categories or dates to give its first value.
    first = next(iter(data.head(1) if hasattr(data, "head") else data), None) if is_listed else None
    return isinstance(first, list | tuple | np.ndarray | pl.Series) and np.size(first) > 1


def matrix(data: Any, name: Input) -> ScoreTable:
    """Convert dense or sparse input to a table. A NumPy matrix of integers or booleans keeps its smaller type."""
    if hasattr(data, "toarray"):
        if data.shape[0] * data.shape[1] > MOST_CELLS:
            raise name.error(
                f"{name} has more than {MOST_CELLS:,} cells, which is the limit. Use fewer rows or labels."
            )
        data = data.toarray()
    if (
        isinstance(data, list | tuple)
        and len(data)
        and all(np.ndim(part) == 2 and np.shape(part)[1] == 2 for part in data)
    ):
        # As predict_proba gives them: for each label, the chances of its absence and its presence.
        data = np.column_stack([np.asarray(part)[:, 1] for part in data])
    if type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "biu":
        return ScoreTable(name, data, None)
    values, names = number_table(data, name)
    if is_pandas(data) and data.ndim == 2 and list(data.columns) != list(range(data.shape[1])):
        names = list(data.columns)
    return ScoreTable(name, values, names)


def label_names(truth: ScoreTable, stated: Iterable[Label] | None, outputs: Iterable[ScoreTable]) -> list[Label]:
    """Name the labels after the truth's columns, or else `stated`, a model's columns, or their positions."""
    width = truth.values.shape[1]
    listed = None if stated is None else list(map(plain, stated))
    names = truth.column_names and list(map(plain, truth.column_names))
    if listed is not None and (len(set(listed)) != width or len(listed) != width or names not in (None, listed)):
        raise InputError(
            f"{arg('labels')} must name the {width} columns of {truth.name} in order, but is {listing(listed)}.",
            argument="labels",
        )
    given = (output.column_names for output in outputs if output.column_names and len(output.column_names) == width)
    fallback: list[Any] = next((columns for columns in given if not _are_numbered(columns)), list(range(width)))
    return names or listed or fallback


def in_label_order(table: ScoreTable, labels: Sequence[Label]) -> Array:
    """Return the values with a column for each label in order: by name, less any shared affix, or by position."""
    name = table.name
    width = table.values.shape[1] if table.has_columns else 1
    if width != len(labels):
        raise name.error(
            f"{name} has {plural(width, 'column')}, but the truth has {len(labels)}. Give one column for each column "
            "of the truth."
        )
    if table.column_names is None or table.column_names == list(labels):
        return table.values
    if set(table.column_names) == set(labels):
        return table.values[:, [table.column_names.index(label) for label in labels]]
    for stems, wanted in product(_stems(table.column_names), _stems(labels)):
        if set(stems) == set(wanted) and len(set(stems)) == width:
            places = {stem: index for index, stem in enumerate(stems)}
            return table.values if stems == wanted else table.values[:, [places[stem] for stem in wanted]]
    raise name.error(
        f"The columns of {name} are {listing(table.column_names, 4)}, but the columns of the truth are "
        f"{listing(labels, 4)}. Use the same names in both, or in Python pass .to_numpy() to pair the columns by "
        "position."
    )


def _are_numbered(names: Sequence[object]) -> bool:
    """Say whether the names are just the numbers from 0, in any order."""
    return set(map(str, names)) == set(map(str, range(len(names))))


def _stems(names: Sequence[object]) -> list[list[str]]:
    """Return two spellings of the names: whole, and without the start and the end that all share."""
    words = [spelling(str(name)) for name in names]
    start = _shared_start(words)
    end = _shared_start([word[start:][::-1] for word in words])
    return [words, [word[start : len(word) - end] for word in words]]


def _shared_start(words: Sequence[str]) -> int:
    """Count the letters that all the words start with."""
    return sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*words, strict=False)))
