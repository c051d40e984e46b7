"""The compiled sums of row values by the bins of two columns. Only the search for weak spots loads it."""

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Floats
from truescore.engine.compiling import TABLE, kernel, reads, writes

_BINS = reads(np.uint8)


@kernel(_BINS, _BINS, TABLE, writes(np.float64, 3))
def sum_by_bins(first: NDArray[np.uint8], second: NDArray[np.uint8], values: Floats, sums: Floats) -> None:
    """Add each row of `values` to sums[the row's first bin, its second bin]."""
    for row in range(len(first)):
        for column in range(values.shape[1]):
            sums[first[row], second[row], column] += values[row, column]
