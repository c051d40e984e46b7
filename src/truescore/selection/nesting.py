"""The splits of a search: those that make the choice, and those that test the choosing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from truescore.data.arrays import Rows
from truescore.errors import InputError, arg
from truescore.fitting.problem import take_rows
from truescore.fitting.schemes import THREE_WAY, Scheme, as_scheme, make_splits
from truescore.fitting.splits import Split, Splits, check_fit_count, is_partition
from truescore.selection.dataset import Dataset

NESTED, HELD_OUT, CORRECTED = "nested cross-validation", "a held-out test part", "bootstrap bias correction"
_THREE_WAY_SHARE = 0.2


@dataclass(frozen=True)
class InnerFit:
    """One training set, and the parts that it is scored on, each for the choice in one outer fold."""

    split: Split
    parts: dict[int, Rows]


@dataclass(frozen=True)
class Design:
    method: str
    # The splits whose scores choose the final winner.
    tuning: list[Split]
    outer: list[Split]
    inner: list[InnerFit]
    description: str

    @property
    def outer_is_tuning(self) -> bool:
        """Then the plain search's fits are the outer loop's too."""
        return self.outer is self.tuning


def design_search(dataset: Dataset, cv: Any, nested: Any, test_size: float | None, seed: int) -> Design:
    if nested is None:
        raise InputError(f"{arg('nested')} must be True, False or a way to split, but is None.", argument="nested")
    X, y, basis = dataset.X, dataset.problem.y, dataset.basis
    if not (as_scheme(cv) or hasattr(cv, "split")) and hasattr(cv, "__iter__"):
        cv = list(cv)

    scheme = as_scheme(cv)
    if scheme and scheme.kind == THREE_WAY:
        # The validation part makes the choice, and the test part is held out.
        test_size = test_size or scheme.test_size or _THREE_WAY_SHARE
        if not 0 < test_size < 0.5:
            raise InputError(
                f"{arg('test_size')} sets both the validation and the test part, so it must be under 0.5.",
                argument="test_size",
            )
        cv = replace(scheme, kind="holdout", test_size=test_size / (1 - test_size))

    def afresh(rows: Rows, cv: Any) -> Splits:
        made = make_splits(cv, basis.take(rows), _stand_in(cv, X, rows), take_rows(y, rows), seed)
        return Splits([split.within(rows, len(y)) for split in made.splits], made.description)

    # Listed and predefined splits are of the whole table, so a part of it gets the default scheme.
    cv_of_parts = None if isinstance(cv, list | PredefinedSplit) else cv
    if test_size is not None:
        if isinstance(cv, list | PredefinedSplit) or not isinstance(nested, bool):
            raise InputError(
                f"{arg('test_size')} takes the place of nesting, and cannot go with listed splits. Leave one out.",
                argument="test_size",
            )
        held = Scheme("holdout", test_size=test_size, gap=getattr(as_scheme(cv), "gap", 0)).make(basis, seed)
        made = afresh(np.sort(held.splits[0].train) if basis.time is None else held.splits[0].train, cv)
        return Design(
            HELD_OUT,
            made.splits,
            held.splits,
            [],
            f"{held.description} They were scored once, after the choice. The others: {made.description}",
        )
    made = make_splits(cv, basis, X, y, seed)
    if nested is False:
        return Design(CORRECTED, made.splits, [], [], made.description)
    if nested is True and 3 <= len(made.splits) <= 10 and is_partition(made.splits):
        tests = [split.test for split in made.splits]
        pairs = combinations(range(len(tests)), 2)
        inner = [
            InnerFit(Split(len(y), np.concatenate([tests[i], tests[j]])), {i: tests[j], j: tests[i]}) for i, j in pairs
        ]
        return Design(
            NESTED,
            made.splits,
            made.splits,
            inner,
            f"{made.description} Each fold's choice was made on the other folds alone.",
        )
    outer = made if nested is True else make_splits(nested, basis, X, y, seed)
    same = len(outer.splits) == len(made.splits) and all(map(_equal, outer.splits, made.splits))
    inner = []
    for fold, split in enumerate(outer.splits):
        try:
            within = afresh(split.train, cv_of_parts).splits
        except InputError:
            # What fits the whole table may not fit a part, as with one fold for each group.
            cv_of_parts = None
            within = _or_refuse_nesting(partial(afresh, split.train, None)).splits
        check_fit_count(len(within) * len(outer.splits))
        inner += [InnerFit(one, {fold: one.test}) for one in within]
    how = "in the default way" if cv_of_parts is None and cv is not None else "afresh"
    words = f"{outer.description} Each training part was split {how} to make its choice."
    return Design(NESTED, made.splits, made.splits if same else outer.splits, inner, words)


def _or_refuse_nesting(split: Callable[[], Splits]) -> Splits:
    try:
        return split()
    except InputError as error:
        raise InputError(
            f"Nesting splits each training part again, and one is too small for that: {error} Or set "
            f"{arg('nested=False')}.",
            argument="nested",
        ) from None


def _stand_in(cv: Any, X: Any, rows: Rows) -> Any:
    """scikit-learn's splitters only count the rows of X, so it need not be copied for them."""
    return rows if as_scheme(cv) or type(cv).__module__.startswith("sklearn.") else take_rows(X, rows)


def _equal(one: Split, other: Split) -> bool:
    return np.array_equal(one.test, other.test) and np.array_equal(one.train, other.train)
