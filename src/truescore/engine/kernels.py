"""The compiled loops. Each is serial and releases the GIL; an empty array stands for "no weights"."""

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Codes, Floats, Mask, Rows
from truescore.engine.compiling import (
    CODES,
    FLOATS,
    INT,
    MASK,
    SEED,
    TABLE,
    WHOLES,
    inlined,
    kernel,
    prefetch,
    reads,
    split_mix,
    writes,
)

NO_FLOATS: Floats = np.empty(0)
NO_CODES: Codes = np.empty(0, np.int32)
NO_IDS: Rows = np.empty(0, np.int64)
# In a table of more entries than the cache holds, each row's entry is fetched some rows ahead.
_CACHED_ENTRIES = 1 << 17
_ROWS_AHEAD = 64


@kernel(MASK, FLOATS, writes(np.float64), writes(np.float64))
def split_by_class(is_positive: Mask, scores: Floats, negatives: Floats, positives: Floats) -> None:
    """Copy each score to its class's array, which is exactly large enough."""
    next_negative = next_positive = np.uint64(0)
    row = 0
    # Writing to both and advancing one avoids a branch that cannot be predicted.
    while next_negative < len(negatives) and next_positive < len(positives):
        negatives[next_negative] = positives[next_positive] = scores[row]
        next_positive += np.uint64(is_positive[row])
        next_negative += np.uint64(not is_positive[row])
        row += 1
    rest = negatives[next_negative:] if next_negative < len(negatives) else positives[next_positive:]
    for offset in range(len(rest)):
        rest[offset] = scores[row + offset]


@kernel(FLOATS, FLOATS, FLOATS, FLOATS, INT, INT, INT, INT)
def merge_ranks(
    negatives: Floats,
    negative_tail: Floats,
    positives: Floats,
    positive_tail: Floats,
    start: int,
    stop: int,
    tie: int,
    below: int,
) -> tuple[float, float]:
    """Return the weight of misordered pairs and the summed precision, over the sorted positives from start to stop.

    A tail holds the weight at or after each position. `tie` and `below` count the positives and negatives under the
    first score.
    """
    weighted = len(positive_tail) > 0
    size = len(negatives)
    misordered = precision = 0.0
    through = below
    for position in range(start, stop):
        score = positives[position]
        if position == start or score != positives[position - 1]:
            tie = tie if position == start else position
            below = through
            # Four comparisons are made at a time, so that the loop's exit is predictable.
            while below + 4 <= size:
                i = np.uint64(below)
                step = int(negatives[i] < score) + int(negatives[i + np.uint64(1)] < score)
                step += int(negatives[i + np.uint64(2)] < score) + int(negatives[i + np.uint64(3)] < score)
                below += step
                if step < 4:
                    break
            while below < size and negatives[below] < score:
                below += 1
            through = below
            while through < size and negatives[through] == score:
                through += 1
        if weighted:
            weight = positive_tail[position] - positive_tail[position + 1]
            hits = positive_tail[tie]
            alarms = negative_tail[below]
            above = negative_tail[through]
        else:
            weight = 1.0
            hits = float(len(positives) - tie)
            alarms = float(size - below)
            above = float(size - through)
        misordered += weight * (alarms + above) / 2
        precision += weight * hits / (hits + alarms)
    return misordered, precision


@kernel(FLOATS, FLOATS, writes(np.intp))
def merge_positions(scores: Floats, thresholds: Floats, below: Rows) -> None:
    """Fill `below` with how many scores lie below each threshold. Both arrays are in ascending order."""
    score = threshold = np.uint64(0)
    # Each step advances in one array or the other, with no branch that cannot be predicted.
    while score < len(scores) and threshold < len(thresholds):
        below[threshold] = score
        is_below = np.uint64(scores[score] < thresholds[threshold])
        score += is_below
        threshold += np.uint64(1) - is_below
    for rest in range(np.int64(threshold), len(thresholds)):
        below[rest] = len(scores)


@inlined
def _logit_scale(value: float, linear: float, top: float, linear_at_top: float) -> int:
    """Return a number that never falls as the value grows, and that spreads out the values near 0 and near `top`.

    It adds the signed logarithms of the distances from both, which are linear up to `linear` and `linear_at_top`.
    """
    # A float's bits are about its logarithm, and flipping them all negates that with no branch.
    from_zero = np.float64(abs(value) + linear).view(np.int64) - np.float64(linear).view(np.int64)
    from_top = np.float64(abs(value - top) + linear_at_top).view(np.int64) - np.float64(linear_at_top).view(np.int64)
    return int(((from_zero >> 2) ^ -np.int64(value < 0)) + ((from_top >> 2) ^ -np.int64(value < top)))


@kernel(FLOATS, FLOATS, writes(np.int32), writes(np.int32))
def count_below(values: Floats, edges: Floats, guide: Codes, counts: Codes) -> None:
    """Fill `counts` with how many of the sorted edges lie below each value. The edges must end in an extra infinity.

    `guide` is scratch space of at least four entries. It gets that count for even steps of `_logit_scale`, so that most
    values need one look-up and two comparisons. The rest are found by bisection.
    """
    size = len(edges) - 1
    last = max(size - 1, 0)
    # About an eighth of the edges lie in each linear part.
    low = 0
    high = last
    while high - low > size // 8:
        is_lower_further = abs(edges[low]) > abs(edges[high])
        low += is_lower_further
        high -= not is_lower_further
    linear = min(max(abs(edges[low]), abs(edges[high])), 1e300)
    top = min(max(edges[last], -1e300), 1e300)
    at_top = min(abs(top - edges[max(last - 1 - size // 8, 0)]), 1e300)
    first = _logit_scale(edges[0], linear, top, at_top)
    width = _logit_scale(edges[last], linear, top, at_top) - first
    shift = 0
    while width >> shift > len(guide) - 2:
        shift += 1
    guide[:] = 0
    for edge in range(size):
        guide[((_logit_scale(edges[edge], linear, top, at_top) - first) >> shift) + 1] += 1
    for place in range(1, len(guide)):
        guide[place] += guide[place - 1]
    for row in range(len(values)):
        counts[row] = min(max(_logit_scale(values[row], linear, top, at_top) - first, 0), width) >> shift
    for row in range(len(values)):
        value = values[row]
        step = np.uint32(counts[row])
        count = np.uint32(guide[step])
        count = np.uint32(count + (edges[count] < value))
        if edges[count] < value:
            most = np.uint32(guide[step + 1])
            while count < most:
                middle = np.uint32((count + most) >> 1)
                if edges[middle] < value:
                    count = np.uint32(middle + 1)
                else:
                    most = middle
        counts[row] = count


@kernel(FLOATS, MASK, FLOATS, writes(np.int32))
def bin_scores(scores: Floats, is_positive: Mask, edges: Floats, cells: Codes) -> None:
    """Replace each row's count of lower edges in `cells` with its cell, which is 2 × bin + class.

    The gaps between edges are the even bins, and the edges themselves the odd ones.
    """
    for row in range(len(scores)):
        cells[row] = 4 * cells[row] + 2 * int(edges[np.uint32(cells[row])] == scores[row]) + int(is_positive[row])


@kernel(CODES, CODES, FLOATS, writes(np.float64, 2))
def tabulate(blocks: Codes, cells: Codes, weights: Floats, table: Floats) -> None:
    """Add each row's weight to table[block, cell]. Without blocks or cells, that index is 0."""
    rows = max(len(blocks), len(cells), len(weights))
    ahead = min(len(blocks), len(cells)) - _ROWS_AHEAD if table.size > _CACHED_ENTRIES else 0
    for row in range(ahead):
        prefetch(table, blocks[row + _ROWS_AHEAD], cells[row + _ROWS_AHEAD])
        table[np.uint32(blocks[row]), np.uint32(cells[row])] += weights[row] if len(weights) else 1.0
    for row in range(np.uint64(max(ahead, 0)), np.uint64(rows)):
        block = np.uint32(blocks[row] if len(blocks) else 0)
        cell = np.uint32(cells[row] if len(cells) else 0)
        table[block, cell] += weights[row] if len(weights) else 1.0


@kernel(FLOATS, INT, writes(np.int32))
def bin_shares(shares: Floats, count: int, bins: Codes) -> None:
    """Fill `bins` with the one of `count` equally wide bins from 0 to 1 that each share lies in or is nearest to."""
    for row in range(len(shares)):
        bins[row] = np.int32(max(min(shares[row] * count, count - 1.0), 0.0))


@kernel(SEED, INT, WHOLES, writes(np.int32))
def hash_to_blocks(seed: int, count: int, ids: Rows, blocks: Codes) -> None:
    """Fill `blocks` with a code below `count` for each cluster, hashed from its id or, with no ids, its position."""
    for cluster in range(len(blocks)):
        bits = split_mix(seed, ids[cluster] if len(ids) else cluster)
        blocks[cluster] = ((bits >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)


@kernel(reads(np.float32), SEED, writes(np.float32))
def pick_at_random(choices: NDArray[np.float32], seed: int, out: NDArray[np.float32]) -> None:
    """Fill `out` with random picks from 4,096 choices, four from each SplitMix64 number.

    Where its length does not divide by 4, the last few entries are left as they were.
    """
    for position in range(len(out) // 4):
        bits = split_mix(seed, position)
        for part in range(4):
            out[np.uint64(4 * position + part)] = choices[(bits >> np.uint64(16 * part)) & np.uint64(4095)]


@kernel(TABLE, FLOATS, FLOATS, FLOATS, writes(np.float64, 2))
def sweep_bins(totals: Floats, sizes: Floats, top_negative: Floats, top_positive: Floats, sums: Floats) -> None:
    """Walk the bins from the highest score down, and add up each draw's sums for ROC AUC and average precision.

    Each bin has two rows in `totals`: its negatives, then its positives. Rows whose `sizes` are 0 are passed over.

    It adds to the rows of `sums`: the weights of the positives, the negatives and the misordered pairs, and the summed
    precision as it is, below a negative of weight `top_negative`, and below a positive of weight `top_positive`.
    """
    hits, alarms, misordered = sums[0], sums[1], sums[2]
    plain, worst, best = sums[3], sums[4], sums[5]
    for cell in range(len(totals) - 2, -1, -2):
        negatives, positives = totals[cell], totals[cell + 1]
        if sizes[cell + 1]:
            for draw in range(len(hits)):
                misordered[draw] += positives[draw] * (alarms[draw] + negatives[draw] / 2)
                hits[draw] += positives[draw]
        if sizes[cell]:
            for draw in range(len(hits)):
                alarms[draw] += negatives[draw]
        if sizes[cell + 1]:
            for draw in range(len(hits)):
                called = hits[draw] + alarms[draw] + 1e-300
                gained = positives[draw] * hits[draw]
                plain[draw] += gained / called
                worst[draw] += gained / (called + top_negative[draw])
            for draw in range(len(hits)):
                right = hits[draw] + top_positive[draw]
                best[draw] += positives[draw] * right / (right + alarms[draw] + 1e-300)


@kernel(FLOATS, CODES, writes(np.float64))
def look_up(by_code: Floats, codes: Codes, values: Floats) -> None:
    """Fill `values` with by_code[codes]. NumPy would first copy the codes to a wider type."""
    for row in range(len(codes)):
        values[row] = by_code[np.uint32(codes[row])]
