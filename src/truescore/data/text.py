"""Long columns of text, converted and encoded without a Python object for each row."""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from os.path import commonprefix
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truescore.data.forks import check_not_forked

_LAST_ASCII = 127
# So many characters are converted at a time, which the processor's cache holds.
_PIECE = 1 << 20
# Below this many rows, the steps that save time for each row take longer than they save.
_MANY_ROWS = 2000
# Words recur often if each has this many rows.
_RECURRENCE = 4
_FEWEST_SLOTS = 1 << 12
# So many letters of ASCII make a 64-bit number.
_KEY_LETTERS = 8


def as_text(items: Any) -> pl.Series | None:
    """Return a list or a flat array as a series if it holds only text and None, and starts with text. Else None."""
    if not len(items) or type(items[0]) not in (str, np.str_):
        return None
    check_not_forked()
    if isinstance(items, np.ndarray) and items.dtype.kind == "U":
        return _from_fixed_width(items)
    # polars would spell an Enum of text by its value, unlike a column that starts with one. Looking at every row for
    # that would take as long as the conversion.
    if any(isinstance(item, Enum) for item in items[:: len(items) // _MANY_ROWS + 1]):
        return None
    with suppress(TypeError, ValueError):
        return pl.Series(items, dtype=pl.String)
    return None


def _from_fixed_width(array: NDArray[np.str_]) -> pl.Series:
    """Convert NumPy's text, in which each row has the same number of 32-bit characters and is padded with zeros."""
    width = array.itemsize // 4
    if len(array) < _MANY_ROWS or not array.dtype.isnative:
        return pl.Series(array.tolist(), dtype=pl.String)

    def convert(piece: NDArray[np.str_]) -> pl.Series:
        characters = np.ascontiguousarray(piece).view(np.uint32).reshape(-1, width)
        if characters.max() > _LAST_ASCII:
            return pl.Series(piece.tolist(), dtype=pl.String)
        padded = pl.Series(characters.astype(np.uint8)).cast(pl.List(pl.UInt8)).cast(pl.Binary).cast(pl.String)
        return padded if characters[:, -1].all() else padded.str.strip_chars_end("\0")

    rows = max(_PIECE // width, 1)
    return pl.concat([convert(array[start : start + rows]) for start in range(0, len(array), rows)], rechunk=True)


def encode_text(column: pl.Series) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """Return each row's position among the sorted distinct words, or -1 if it is null, and those words."""
    if len(column) < _MANY_ROWS:
        items = column.to_list()
        ordered = sorted(set(items) - {None})
        places = {word: place for place, word in enumerate(ordered)} | {None: -1}
        return np.array([places[item] for item in items], np.int32), np.array(ordered, object)
    codes, words = _distinct(column)
    # A null comes first.
    order = _sorting_order(words)
    nulls = words.null_count()
    ranks = np.empty(len(words), np.int32)
    ranks[order] = np.arange(-nulls, len(words) - nulls)
    return ranks.take(codes), words.gather(order[nulls:]).to_numpy()


def _distinct(column: pl.Series, seed: int = 0) -> tuple[NDArray[np.int32], pl.Series]:
    """Return each row's position among the distinct words, and those words in any order. Null counts as a word.

    Each row is hashed to a slot, and one word keeps the slot. Rows with another word go through a further round. With
    many words this is several times faster than polars' own hash tables, which wait for memory at each row.
    """
    size = max(1 << len(column).bit_length(), _FEWEST_SLOTS)
    slots = column.hash(seed).to_numpy().view(np.int64) & (size - 1)
    table = np.full(size, -1, np.int32)
    table[slots] = np.arange(len(column), dtype=np.int32)
    used = np.flatnonzero(table >= 0)
    words = column.gather(table[used])
    table[used] = np.arange(len(used))
    codes = table.take(slots)
    displaced = words.gather(codes).ne_missing(column).arg_true()
    if displaced.is_empty():
        return codes, words
    more_codes, more_words = _distinct(column.gather(displaced), seed + 1)
    codes[displaced.to_numpy()] = more_codes + len(words)
    return codes, pl.concat([words, more_words], rechunk=True)


def _sorting_order(words: pl.Series) -> NDArray[Any]:
    """Return the positions of the words in sorted order.

    Many words are first put in the order of a number made of their first telling letters. That is only a head start:
    numbers sort far faster than text, and text that is already in order takes a single pass.
    """
    if len(words) < _MANY_ROWS:
        return words.arg_sort().to_numpy()
    shared = commonprefix([str(words.min()), str(words.max())])  # noqa: RUF071, since these are words and not paths
    letters = words.str.slice(len(shared), _KEY_LETTERS).str.pad_end(_KEY_LETTERS, "\0")
    keys = letters.cast(pl.Binary).bin.reinterpret(dtype=pl.UInt64, endianness="big")
    roughly = np.argsort(keys.fill_null(0).to_numpy())
    return roughly.take(words.gather(roughly).arg_sort().to_numpy())


def by_word(change: Callable[[pl.Series], pl.Series], text: pl.Series) -> pl.Series:
    """Return `change(text)`, for a change to each cell alone. Where words recur often, each is changed only once."""
    if len(text) < _RECURRENCE * _MANY_ROWS or text.head(_MANY_ROWS).n_unique() > _MANY_ROWS / _RECURRENCE:
        return change(text)
    codes, words = _distinct(text)
    return change(words).gather(codes)
