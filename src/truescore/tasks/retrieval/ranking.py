"""A run, reduced to where its judged documents rank. Nothing else matters to any metric."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from truescore.data.arrays import Array, Floats, Mask, Rows
from truescore.io.trec import DOCUMENT, KEY, QUERY, VALUE


@dataclass(frozen=True)
class Rankings:
    """The judged documents of many rankings, in the order of ranking and then of rank, which counts from 1."""

    ranking: Rows
    rank: Rows
    grade: Floats
    # How many documents each ranking has, judged or not.
    lengths: Rows

    @staticmethod
    def in_order(ranking: Rows, rank: Rows, grade: Floats, lengths: Rows) -> "Rankings":
        """Build rankings from documents in any order, by sorting them by ranking and then by rank."""
        order = np.argsort(ranking * (int(lengths.max()) + 1) + rank, kind="stable")
        return Rankings(ranking[order], rank[order], grade[order], lengths)

    @staticmethod
    def joined(parts: Sequence["Rankings"]) -> "Rankings":
        """Concatenate parts that have equally many rankings, numbering each part's after those before it."""
        numbered = (part.ranking + index * len(part.lengths) for index, part in enumerate(parts))
        others = (np.concatenate([getattr(part, name) for part in parts]) for name in ("rank", "grade", "lengths"))
        return Rankings(np.concatenate(list(numbered)), *others)

    def totals(self, values: Array, depth: float) -> Floats:
        """Return each ranking's sum of `values`, which has one for each document, down to rank `depth`."""
        return np.bincount(self.ranking, values * (self.rank <= depth), len(self.lengths)).astype(float)

    def running_count(self, counts: Mask) -> Rows:
        """Return, for each document, how many of its ranking are marked in `counts` up to and including itself."""
        through = np.cumsum(counts)
        starts = _first_of_equals(self.ranking)
        return np.asarray(through - (through - counts)[starts])


def _first_of_equals(values: Rows) -> Rows:
    """Return, for each of the sorted values, the position of the first that equals it."""
    starts = np.flatnonzero(np.diff(values, prepend=values[:1] - 1))
    return np.repeat(starts, np.diff(starts, append=len(values)))


def _positions_among_equals(values: Rows) -> Rows:
    """Return each entry's position among those equal to it, from 0. The values must be sorted."""
    return np.arange(len(values)) - _first_of_equals(values)


def ideal_rankings(qrels: pl.DataFrame, queries: int) -> Rankings:
    """Return each query's judged documents ranked by grade. The frame's queries are codes below `queries`."""
    ordered = qrels.sort(QUERY, VALUE, descending=[False, True])
    query = ordered[QUERY].to_numpy().astype(np.int64)
    return Rankings(
        query, _positions_among_equals(query) + 1, ordered[VALUE].to_numpy(), np.bincount(query, minlength=queries)
    )


def rank_run(run: pl.DataFrame, qrels: pl.DataFrame, queries: int) -> tuple[Rankings, Rankings, Rankings]:
    """Return the ranks of a run's judged documents with ties in trec_eval's order, the best and the worst.

    The frames' queries are codes below `queries`.
    """
    query, score = run[QUERY].to_numpy(), run[VALUE].to_numpy()
    lengths = np.bincount(query, minlength=queries)
    is_new = np.append(True, query[1:] != query[:-1])
    # Most runs come in order, and sorting would take longer than all else.
    if np.count_nonzero(is_new) > np.count_nonzero(lengths) or ((score[1:] > score[:-1]) & ~is_new[1:]).any():
        run = run.sort(QUERY, VALUE, descending=[False, True])
        query, score = run[QUERY].to_numpy(), run[VALUE].to_numpy()
        is_new = np.append(True, query[1:] != query[:-1])
    # Matching hashes first leaves few rows for the slower join on text.
    likely = run.with_row_index("row").filter(pl.col(KEY).is_in(qrels[KEY].implode()))
    judged = likely.join(qrels.rename({VALUE: "grade"}), [QUERY, DOCUMENT]).sort("row")
    rows = judged["row"].to_numpy().astype(np.int64)
    grade = judged["grade"].to_numpy()
    query_starts = np.flatnonzero(is_new)
    tie_starts = np.flatnonzero(np.append(is_new | np.append(True, score[1:] != score[:-1]), True))
    tie = np.searchsorted(tie_starts, rows, "right") - 1
    first = tie_starts[tie]
    size = tie_starts[tie + 1] - tie_starts[tie]
    top = first - query_starts[np.searchsorted(query_starts, rows, "right") - 1] + 1
    by_grade = np.empty(len(rows), np.int64)
    by_grade[np.lexsort((-grade, tie))] = _positions_among_equals(tie)
    within = _places_by_document_id(run[DOCUMENT], first, size, rows), by_grade, size - 1 - by_grade
    usual, best, worst = (
        Rankings.in_order(query[rows].astype(np.int64), top + place, grade, lengths) for place in within
    )
    return usual, best, worst


def _places_by_document_id(documents: pl.Series, first: Rows, size: Rows, rows: Rows) -> Rows:
    """Return the place of each of `rows` within its tie, from 0, when tied documents are ordered by id descending.

    A row's tie starts at row `first` of `documents`, and has `size` rows.
    """
    places = np.zeros(len(rows), np.int64)
    is_tied = size > 1
    starts, first_seen = np.unique(first[is_tied], return_index=True)
    tie = np.repeat(starts, size[is_tied][first_seen])
    members = tie + _positions_among_equals(tie)
    order = pl.DataFrame({"tie": tie, DOCUMENT: documents.gather(members)}).select(
        pl.arg_sort_by("tie", DOCUMENT, descending=[False, True])
    )
    within = np.empty(len(members), np.int64)
    within[order.to_series().to_numpy()] = _positions_among_equals(tie)
    places[is_tied] = within[np.searchsorted(members, rows[is_tied])]
    return places
