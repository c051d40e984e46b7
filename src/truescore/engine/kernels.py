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
    kernel,
    reads,
    split_mix,
    writes,
)

NO_FLOATS: Floats = np.empty(0)
NO_CODES: Codes = np.empty(0, np.int32)
NO_IDS: Rows = np.empty(0, np.int64)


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


@kernel(FLOATS, FLOATS, writes(np.int32))
def count_below(values: Floats, edges: Floats, counts: Codes) -> None:
    """Fill `counts` with how many of the sorted edges lie below each value.

    The edges must end in infinity, and their number must be a power of two.
    """
    # Many binary searches take each step together, which needs no branch and lets the processor overlap them.
    for start in range(0, len(values), 256):
        run = values[start : start + 256]
        run_counts = counts[start : start + 256]
        run_counts[:] = 0
        step = np.uint32(len(edges) >> 1)
        while step:
            for row in range(len(run)):
                run_counts[row] += step * np.uint32(edges[np.uint32(run_counts[row]) + step - np.uint32(1)] < run[row])
            step >>= np.uint32(1)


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
    for row in range(max(len(blocks), len(cells), len(weights))):
        block = np.uint32(blocks[row] if len(blocks) else 0)
        cell = np.uint32(cells[row] if len(cells) else 0)
        table[block, cell] += weights[row] if len(weights) else 1.0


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
