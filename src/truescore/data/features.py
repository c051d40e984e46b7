"""The columns of a feature table, and what kind of thing each holds."""

import re
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Vector, frame_columns, vector
from truescore.data.dates import AmbiguousDates, parse_dates
from truescore.errors import InputError, quote

_ID_WORDS = {
    "id",
    "ids",
    "uuid",
    "guid",
    "key",
    "index",
    "idx",
    "no",
    "nr",
    "row",
    "serial",
    "record",
    "pid",
    "uid",
    "mrn",
}
_ENTITY_WORDS = {"patient", "customer", "subject", "user", "client", "person", "participant", "account", "member"}
WORD = r"\w+"


def raw_columns(X: Any) -> dict[str, Any]:
    """A table's columns by name; an array's are x0, x1, .... Empty for sparse matrices, images and documents."""
    columns = frame_columns(X)
    if columns is None and isinstance(X, np.ndarray) and X.ndim == 2:
        return {f"x{at}": X[:, at] for at in range(X.shape[1])}
    return {str(name): column for name, column in (columns or {}).items()}


def feature_vector(column: Any, name: str) -> Vector:
    """A column, with dates written as text read as dates."""
    values = vector(column, f"Column {quote(name)}")
    dates = parse_dates(values, f"Column {quote(name)}") if isinstance(values, pl.Series) else None
    return values if dates is None else dates.to_numpy()


def readable_columns(X: Any) -> dict[str, Vector]:
    """The columns that checks can read. A model of the user's own may well take others."""
    found = {}
    for name, column in raw_columns(X).items():
        try:
            found[name] = feature_vector(column, name)
        except AmbiguousDates:
            found[name] = vector(column, name)
        except (InputError, TypeError, ValueError):
            continue
    return found


def is_prose(text: pl.Series) -> bool:
    """Free text, as opposed to names and codes: long, or made of words that recur."""
    sample = text.drop_nulls().head(2000)
    words = sample.str.to_lowercase().str.extract_all(r"\p{L}+")
    length = float(np.mean(words.list.len().to_numpy())) if len(sample) else 0
    spaced = sample.str.contains(" ", literal=True).sum() > len(sample) / 2
    return spaced and (length >= 6 or (length >= 3 and words.explode().n_unique() < 0.3 * len(sample)))


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def named_like_id(name: str) -> bool:
    words = _words(name)
    joined = len(words) == 1 and words[0].removesuffix("id") in _ENTITY_WORDS
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id" or joined)
