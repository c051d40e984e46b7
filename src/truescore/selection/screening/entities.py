"""The column that names who or what was measured repeatedly."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import isqrt

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import fdtrc

from truescore.data import names
from truescore.data.arrays import Categorical, Codes, Rows, Vector, factorize, take
from truescore.data.identifiers import could_be_key
from truescore.selection.screening.columns import (
    MOST_COLUMNS,
    SAMPLE,
    Columns,
    is_occasion,
    level_codes,
    rows_of_some_levels,
)
from truescore.selection.screening.target import Target

# The better the evidence, the fewer levels will do: a name such as `subject`, a panel's layout, or neither.
_FEWEST_INDIVIDUALS = 5
_FEWEST_IN_PANEL = 8
_FEWEST_LEVELS = 20
_FEWEST_ROWS_EACH = 1.5
# A commoner level is a category, or stands for "unknown". Among few levels, it may be thrice the average.
_LARGEST_SHARE = 0.05
_LARGEST_TO_AVERAGE = 3
# The share of the target's variance that lies between entities must matter, and be beyond chance.
_CLUSTERED = 0.1
_ALPHA = 0.001
# This share counts as "always", with room for typing errors.
_NEARLY_ALL = 0.95
# With this many rows expected to share an entity and an occasion, it is no accident that hardly any do.
_CLASHES_EXPECTED = 10
_MOST_OCCASIONS = 5
# Any category has one coarser category. With two columns constant within it, it is a thing with properties.
_TRAITS = 2
# A trait differs within hardly any entity, so these few pairs of rows rule out most columns.
_FEW_PAIRS = 24


@dataclass(frozen=True, eq=False)
class _Table:
    """A table's columns and target, with the samples and hashes that the search for an entity's id reuses."""

    columns: Columns
    target: Target

    @cached_property
    def occasions(self) -> Columns:
        """The first few columns that say when a row was observed, such as dates or visit numbers."""
        timelike = (item for item in self.columns.items() if is_occasion(*item) or _counts_up(*item))
        return dict(islice(timelike, _MOST_OCCASIONS))

    @cached_property
    def sample(self) -> Rows:
        """A sorted random sample of the rows, large enough to hold some pairs from the same entity.

        Of n rows in pairs, m random ones hold about m² / 2n pairs, which is 200 here.
        """
        size = len(self.target.truth)
        return np.sort(np.random.default_rng(0).choice(size, min(size, 20 * isqrt(size)), replace=False))

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """A hash of each value in the sampled rows, as rows × columns."""
        parts = (pl.Series(take(column, self.sample)) for column in self.columns.values())
        return np.column_stack([part.hash().to_numpy() for part in parts])


def _could_be_id(name: str, column: Vector) -> bool:
    return could_be_key(column) and not names.like_category(name)


def can_find_entities(columns: Columns, rows: int) -> bool:
    """Say whether a table has enough rows, and a column of text or whole numbers, to show a repeated id."""
    has_key = any(_could_be_id(*item) for item in islice(columns.items(), MOST_COLUMNS))
    return has_key and rows >= _FEWEST_INDIVIDUALS * _FEWEST_ROWS_EACH


def repeated_entity(columns: Columns, target: Target) -> tuple[str, Categorical] | None:
    """Return the name and groups of the column most like the id of a repeated patient or country, or None.

    A row without an id is a group by itself.
    """
    table = _Table(dict(islice(columns.items(), MOST_COLUMNS)), target)
    possible = []
    for name, column in table.columns.items():
        if not _could_be_id(name, column):
            continue
        if not names.like_entity(name) and not _may_be_entity(name, table):
            continue
        coded = factorize(column)
        if strength := _entity_evidence(name, coded.codes, table):
            possible.append((strength, name, coded))
    if not possible:
        return None
    _, name, coded = max(possible, key=lambda entry: entry[0])
    lone_groups = len(coded.values) + np.arange(len(coded.codes))
    return name, factorize(np.where(coded.codes < 0, lone_groups, coded.codes))


def _may_be_entity(name: str, table: _Table) -> bool:
    """Say cheaply, from a sample, whether a column without a telling name could be an entity's id.

    It needs traits (other columns that are constant within its levels) or a panel's layout.
    """
    column = table.columns[name]
    if names.like_quantity(name) or is_occasion(name, column):
        return False
    codes = factorize(take(column, table.sample)).codes
    if codes.max() + 1 < _FEWEST_IN_PANEL:
        return False
    known = np.flatnonzero(codes >= 0)
    first, second = _few_pairs(_pairs_within(codes, known))
    if not len(first):
        return False
    # The column itself is one of those that agree.
    agreeing = np.count_nonzero(np.mean(table.hashes[first] == table.hashes[second], axis=0) > 0.5) - 1
    return bool(agreeing >= _TRAITS or _occasion_of_panel(name, codes[known], table.sample[known], table))


def _entity_evidence(name: str, codes: Codes, table: _Table) -> tuple[int, ...] | None:
    """Return a sort key that is greatest for the column likeliest to be an entity's id, or None if this is none."""
    individual = names.like_individual(name)
    levels = int(codes.max()) + 1
    if levels < (_FEWEST_INDIVIDUALS if individual else _FEWEST_IN_PANEL):
        return None
    sizes = np.bincount(codes + 1)[1:]
    if sizes.sum() < max(_FEWEST_ROWS_EACH * levels, len(codes) / 2):
        return None
    if sizes.max() > max(_LARGEST_SHARE, _LARGEST_TO_AVERAGE / levels) * len(codes):
        return None
    many = levels >= _FEWEST_LEVELS and sizes.max() <= _LARGEST_SHARE * len(codes)
    identifying = individual or (many and names.like_id(name))
    if not (many or identifying or table.occasions):
        return None
    rows = rows_of_some_levels(codes)
    traits = _count_traits(name, _pairs_within(codes, rows), table.columns) if many or identifying else 0
    occasion = _occasion_of_panel(name, codes[rows], rows, table)
    by_name = identifying and traits > 0
    if not by_name and (identifying or occasion):
        by_name = _is_clustered(codes, table, occasion)
    # A state has its region and its tax rate in any table, so a place needs more than traits.
    if by_name or (traits >= _TRAITS and (occasion or not names.like_series(name))):
        return identifying, occasion is not None, names.like_entity(name), traits, levels
    return None


def _counts_up(name: str, column: Vector) -> bool:
    """Say whether a column runs 1, 2, 3, 4 over and over, as the visits of one subject after another do."""
    if isinstance(column, pl.Series) or column.dtype.kind not in "iuf" or len(column) < 2:
        return False
    head = column[:SAMPLE]
    if np.mean(head[1:] == head[:-1] + 1) < 0.7 or not (head[1:] < head[:-1]).any():
        return False
    return not (names.like_category(name) or names.like_quantity(name) or names.like_entity(name))


def _occasion_of_panel(name: str, codes: Codes, rows: Rows, table: _Table) -> str | None:
    """Return the name of a time column at whose values each level of `name` has one row, or the same few, else None.

    `codes` are the levels of the column `name` at `rows`.
    """
    for other, column in table.occasions.items():
        if other == name or not len(rows):
            continue
        times = level_codes(take(column, rows))
        if times.min() == times.max():
            continue
        cells = np.unique(codes.astype(np.int64) * (times.max() + 1) + times, return_counts=True)[1]
        sizes = np.bincount(codes).astype(float)
        counts = np.bincount(times).astype(float)
        same_time = np.sum(counts * (counts - 1)) / (len(rows) * (len(rows) - 1))
        by_chance = np.sum(sizes * (sizes - 1) / 2) * same_time
        clashes = np.sum(cells * (cells - 1) / 2)
        if by_chance >= _CLASHES_EXPECTED and clashes <= (1 - _NEARLY_ALL) * by_chance:
            return other
        crossed = len(cells) >= _NEARLY_ALL * np.count_nonzero(sizes) * np.count_nonzero(counts)
        if crossed and names.like_entity(name) and np.mean(cells == np.median(cells)) >= _NEARLY_ALL:
            return other
    return None


def _is_clustered(codes: Codes, table: _Table, occasion: str | None) -> bool:
    """Say whether the target differs between the levels in `codes`, by a one-way analysis of variance.

    In a panel, the trend along the column `occasion`, which all entities share, is taken out first.
    """
    known = codes >= 0
    target = table.target.as_one_number[known]
    codes = codes[known]
    if occasion is not None:
        times = level_codes(table.columns[occasion])[known]
        target = target - (np.bincount(times, target) / np.bincount(times).clip(1))[times]
    target = target - target.mean()
    sizes = np.bincount(codes)
    between = np.sum(np.bincount(codes, target) ** 2 / sizes)
    if between <= 1e-12:
        return False
    dof = len(sizes) - 1, len(codes) - len(sizes)
    ratio = between / dof[0] / (max(target @ target - between, 1e-12) / dof[1])
    share = (ratio - 1) / (ratio - 1 + sizes.mean())
    return bool(share > _CLUSTERED and fdtrc(*dof, ratio) < _ALPHA)


def _pairs_within(codes: Codes, rows: Rows) -> tuple[Rows, Rows]:
    """Return two arrays of rows that pair each repeated level's first row with each of its other rows."""
    rows = rows[np.argsort(codes[rows], kind="stable")]
    first = rows[np.searchsorted(codes[rows], codes[rows])]
    return first[first != rows], rows[first != rows]


def _few_pairs(pairs: tuple[Rows, Rows]) -> tuple[Rows, Rows]:
    """Return a few evenly spaced ones of these pairs of rows."""
    some = np.linspace(0, len(pairs[0]) - 1, min(len(pairs[0]), _FEW_PAIRS)).astype(int)
    return pairs[0][some], pairs[1][some]


def _count_traits(name: str, pairs: tuple[Rows, Rows], columns: Columns) -> int:
    """Count the other columns that are constant within the levels of column `name`, judged on `pairs` of its rows."""
    if not len(pairs[0]):
        return 0
    ordered = not isinstance(columns[name], pl.Series) and not names.like_entity(name)
    first, second = _few_pairs(pairs)
    others = (column for other, column in columns.items() if other != name)
    return sum(_is_trait(column, pairs, ordered) for column in others if _mostly_equal(column, first, second))


def _mostly_equal(column: Vector, first: Rows, second: Rows) -> bool:
    """Say whether a column has the same value in more than half of these pairs of rows."""
    if isinstance(column, pl.Series):
        return column.gather(first).eq_missing(column.gather(second)).sum() > len(first) / 2
    values = column[first]
    return bool(np.count_nonzero((values == column[second]) | (values != values)) > len(first) / 2)


def _is_trait(column: Vector, pairs: tuple[Rows, Rows], ordered: bool) -> bool:
    """Say whether a column is constant within entities, as a birth year is, and not by being nearly constant anyway.

    `pairs` are rows of the same entity. If the id is an `ordered` number, bands and functions of it do not count.
    """
    first, second = np.split(level_codes(take(column, np.concatenate(pairs))), 2)
    firsts, first_pair, level, sizes = np.unique(pairs[0], return_index=True, return_inverse=True, return_counts=True)
    if np.mean(np.bincount(level, first != second) == 0) < _NEARLY_ALL:
        return False
    shares = np.bincount(first[first_pair]) / len(firsts)
    by_chance = np.mean([np.sum(shares**size) for size in sizes[:200] + 1])
    # Bands of a number, such as age groups, and functions of it, such as its square, are constant within it too.
    along = first[np.sort(first_pair)]
    banded = ordered and np.count_nonzero(np.diff(along)) < len(np.unique(along)) <= len(along) / 2
    derived = ordered and len(np.unique(np.sign(np.diff(along)))) == 1
    return bool(by_chance < 0.8 and not banded and not derived)


def lasts_throughout(groups: Categorical, time: Categorical) -> bool:
    """Say whether most rows are of entities seen in both the first and the last third of the times, as in a panel."""
    third = time.codes.astype(np.int64) * 3 // (int(time.codes.max()) + 1)
    early, late = (np.bincount(groups.codes, third == part) > 0 for part in (0, third.max()))
    return bool(np.mean((early & late)[groups.codes]) > 0.5)
