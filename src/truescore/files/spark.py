"""Spark ML's vectors of probabilities, which Parquet holds as structs."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truescore.data.arrays import Floats

_FIELDS, _SPARSE = ["type", "size", "indices", "values"], 0
# Other vectors, such as the features, may be of any size and are never scored.
_SCORED = r"prob|rawprediction|score"


def is_scored_vector(field: pa.Field) -> bool:
    is_vector = pa.types.is_struct(field.type) and {part.name for part in field.type} == set(_FIELDS)
    return is_vector and re.search(_SCORED, field.name.lower()) is not None


def width_of(vectors: pa.StructArray) -> int:
    widths = pc.coalesce(vectors.field("size"), pc.list_value_length(vectors.field("values")))
    return int(pc.max(widths).as_py() or 0)


def entry(vectors: pa.StructArray, place: int, width: int) -> Floats:
    """Of each vector. NaN where it is missing, or not that wide."""
    kind, size, indices, values = (pc.struct_field(vectors, name) for name in _FIELDS)
    is_sparse = kind.to_numpy(zero_copy_only=False) == _SPARSE
    lengths = pc.list_value_length(values).fill_null(0).to_numpy()
    rows = np.repeat(np.arange(len(vectors)), lengths)
    places = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
    places[is_sparse[rows]] = indices.filter(pa.array(is_sparse)).flatten().to_numpy()
    found = np.zeros(len(vectors))
    found[rows[places == place]] = values.flatten().to_numpy(zero_copy_only=False)[places == place]
    return np.where(np.where(is_sparse, size.to_numpy(zero_copy_only=False), lengths) == width, found, np.nan)
