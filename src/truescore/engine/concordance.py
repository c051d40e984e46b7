"""The compiled count of concordant pairs, in n log n time. Only survival loads it."""

import numpy as np

from truescore.data.arrays import Codes, Floats, Rows
from truescore.engine.compiling import CODES, FLOATS, WHOLES, kernel, writes


@kernel(WHOLES, FLOATS, CODES, FLOATS, FLOATS, writes(np.float64), writes(np.float64), writes(np.float64, 2))
def count_outranked(
    order: Rows,
    scores: Floats,
    levels: Codes,
    as_earlier: Floats,
    as_later: Floats,
    later_outranked: Floats,
    earlier_outranked: Floats,
    trees: Floats,
) -> None:
    """Add up for each row the weight of the rows with a lower score, at higher and at lower levels. Ties count half.

    `order` sorts the scores. A row weighs `as_earlier` for the rows at higher levels, and `as_later` for those at lower
    ones. `later_outranked` is filled only where `as_earlier` is above 0. `trees` is scratch space: two rows of zeros,
    each one longer than the number of levels.
    """
    # These are Fenwick trees. The levels of the first run downwards.
    later = trees[0]
    earlier = trees[1]
    size = len(later) - 1
    start = 0
    while start < len(order):
        stop = start + 1
        while stop < len(order) and scores[order[stop]] == scores[order[start]]:
            stop += 1
        # Tied rows are counted before and after they enter the trees, at half weight each time.
        share = 1.0 if stop == start + 1 else 0.5
        for step in range(1 if stop == start + 1 else 2):
            for row in order[start:stop]:
                node = levels[row]
                total = 0.0
                while node > 0:
                    total += earlier[node]
                    node &= node - 1
                earlier_outranked[row] += share * total
                node = size - 1 - levels[row] if as_earlier[row] > 0 else 0
                total = 0.0
                while node > 0:
                    total += later[node]
                    node &= node - 1
                later_outranked[row] += share * total
            for row in order[start : start if step else stop]:
                node = size - levels[row]
                while node <= size:
                    later[node] += as_later[row]
                    node += node & -node
                node = levels[row] + 1 if as_earlier[row] > 0 else size + 1
                while node <= size:
                    earlier[node] += as_earlier[row]
                    node += node & -node
        start = stop
