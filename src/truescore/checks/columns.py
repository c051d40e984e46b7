"""What the checks of a feature table share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Codes, Floats, Vector, factorize

Columns = Mapping[str, Vector]
SAMPLE = 2000
MOST_COLUMNS = 200


def level_codes(column: Vector) -> Codes:
    """Missing values are a level of their own, 0."""
    return factorize(column).codes + np.int32(1)


def shares_below(values: NDArray[Any]) -> Floats:
    codes = factorize(values).codes
    sizes = np.bincount(codes)
    return np.asarray((np.cumsum(sizes) - sizes / 2)[codes] / len(values))
