"""NumPy's .npz archives, whose arrays are columns. Only the arrays in use are read, and nothing is unpickled."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Array, vector
from truescore.errors import Input, InputError, listing, quote
from truescore.io import limits
from truescore.io.source import NoRows, ReadOptions, Source, no_blanks, unread_lists, with_matrices
from truescore.io.spellings import folded

_SUFFIX = ".npy"


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


@contextmanager
def _opened(content: Path | bytes) -> Iterator[zipfile.ZipFile]:
    """Open the archive, and turn the errors of a damaged one into OSError."""
    try:
        with zipfile.ZipFile(BytesIO(content) if isinstance(content, bytes) else content) as archive:
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, ValueError, RuntimeError) as error:
        raise OSError(str(error)) from None


def is_npz(content: Path | bytes) -> bool:
    """Say whether a zip archive holds only NumPy arrays."""
    with _opened(content) as archive:
        return all(member.endswith(_SUFFIX) for member in archive.namelist())


def npz_source(content: Path | bytes, options: ReadOptions, title: str) -> Source:
    """Open the arrays that have the table's length as columns. Those of two dimensions are matrices."""
    with _opened(content) as archive:
        headers = {member.removesuffix(_SUFFIX): _read_header(archive, member) for member in archive.namelist()}
    lengths = {name: header.shape[0] for name, header in headers.items() if header.shape}
    rows = _row_count(lengths, options.expected, title)
    names = [name for name, length in lengths.items() if length == rows]

    def load(name: str) -> Array:
        _check_loadable(name, headers[name], title)
        with _opened(content) as archive, archive.open(name + _SUFFIX) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def read(columns: Sequence[int], _: Sequence[int]) -> list[pl.Series]:
        return [
            _as_series(load(name).reshape(rows), name) if prod(headers[name].shape) == rows else unread_lists(rows)
            for name in (names[column] for column in columns)
        ]

    def read_entries(column: int, entries: Sequence[int]) -> list[pl.Series]:
        matrix = load(names[column])
        return [_as_series(matrix[:, entry], names[column]) for entry in entries]

    left_out = [name for name in lengths if name not in names]
    notes = [f"Left out the arrays whose length is not {rows:,}: {listing(left_out, 5)}."] if left_out else []
    shapes = [headers[name].shape for name in names]
    widths = {column: shape[1] for column, shape in enumerate(shapes) if len(shape) == 2}
    float32 = frozenset(name for name in names if headers[name].dtype == np.float32)
    source = Source(names, rows, read, partial(no_blanks, rows), float32=float32, notes=notes)
    return with_matrices(source, widths, read_entries)


def _read_header(archive: zipfile.ZipFile, member: str) -> _Header:
    with archive.open(member) as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
    return _Header(shape, dtype)


def _row_count(lengths: Mapping[str, int], expected: Sequence[str], title: str) -> int:
    """Return the commonest length of the arrays with `expected` names, or else of all arrays."""
    wanted = set(map(folded, expected))
    named = [length for name, length in lengths.items() if folded(name) in wanted]
    counts = Counter(named or lengths.values()).most_common(2)
    if len(counts) == 2 and counts[0][1] == counts[1][1]:
        each = ", ".join(f"{quote(name)} has {length:,}" for name, length in list(lengths.items())[:8])
        raise InputError(f"The arrays of {title} differ in length: {each}. Save one value or row for each prediction.")
    if not counts or not counts[0][0]:
        raise NoRows(f"{title} holds no array with rows. Check the step that wrote the file.")
    return counts[0][0]


def _check_loadable(name: str, header: _Header, title: str) -> None:
    """Refuse an array of pickled objects, or one that is past the limits, before it is read."""
    if header.dtype.hasobject:
        raise InputError(
            f"Array {quote(name)} of {title} holds pickled objects, which are not read because they could run code. "
            "Save the array as numbers, or as text with .astype(str).",
            column=name,
        )
    limits.check_cell_count(prod(header.shape), title)
    if header.dtype.kind in "SUV":
        limits.check_text_size(prod(header.shape) * header.dtype.itemsize, title)


def _as_series(array: Array, name: str) -> pl.Series:
    """Convert one dimension of values to a type that polars has."""
    values = vector(array.astype(array.dtype.newbyteorder("="), copy=False), Input(column=name))
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        values = values.astype("datetime64[us]")
    elif isinstance(values, np.ndarray) and values.dtype.kind == "f":
        values = values.astype(np.float32 if values.dtype.itemsize <= 4 else np.float64, copy=False)
    return pl.Series(values)
