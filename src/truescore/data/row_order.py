"""What a column shows about whether two lists of rows are the same rows in the same order."""

from typing import Any

import numpy as np

from truescore.data.arrays import Rows, distinct, factorize, frame_columns, vector
from truescore.data.matrices import is_matrix, matrix
from truescore.errors import Input

# In fewer rows than this, a truth often looks sorted by chance.
_ROWS_TO_LOOK_SORTED = 20


def row_codes(column: Any, name: Input) -> Rows:
    """Return a code for each row of a column, a frame or a matrix. Equal rows have equal codes, none negative."""
    several = frame_columns(column)
    parts = several.values() if several else matrix(column, name).values.T if is_matrix(column) else [column]
    first, *others = (factorize(vector(part, name)).codes.astype(np.int64) + 1 for part in parts)
    for codes in others:
        first = factorize(first * (int(codes.max()) + 1) + codes).codes.astype(np.int64)
    return first


def fixes_order(codes: Rows) -> bool:
    """Return whether a shuffle of these rows would show in their codes. Rows that are sorted by class hide it."""
    stretches = 1 + np.count_nonzero(np.diff(codes))
    is_sorted = stretches == len(distinct(codes)) and 2 * stretches <= len(codes)
    return len(codes) < _ROWS_TO_LOOK_SORTED or not is_sorted
