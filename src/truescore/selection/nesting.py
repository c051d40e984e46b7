"""The splits of a search: those that make the choice, and those that test the choosing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from truescore.data.arrays import Rows
from truescore.document.records import BY_NESTING, CORRECTED, HELD_OUT
from truescore.errors import InputError, arg
from truescore.fitting.problem import take_rows
from truescore.fitting.schemes import THREE_WAY, Scheme, as_scheme, make_splits, validation_scheme
from truescore.fitting.splits import Split, Splits, check_fit_count, is_partition
from truescore.selection.dataset import Dataset

_THREE_WAY_SHARE = 0.2
# With this many folds, the other folds serve as each one's inner folds. With more, fresh ones take fewer fits.
_FOLDS_WORTH_SHARING = range(3, 11)


@dataclass(frozen=True, eq=False)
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

    @cached_property
    def inner_by_fold(self) -> list[list[InnerFit]]:
        """For each outer fold, the fits that make its choice. A race takes them in this order."""
        by_fold: dict[int, list[InnerFit]] = {}
        for fit in self.inner:
            for fold in fit.parts:
                by_fold.setdefault(fold, []).append(fit)
        return [by_fold[fold] for fold in sorted(by_fold)]

    @property
    def tests_rows_again(self) -> bool:
        return bool(np.bincount(np.concatenate([split.test for split in self.tuning])).max() > 1)

    def fit_count(self, candidates: int) -> int:
        """Where every candidate is tried on every split."""
        outer = 0 if self.outer_is_tuning else len(self.outer)
        return candidates * (len(self.inner) + len(self.tuning)) + outer


def design_search(dataset: Dataset, cv: Any, nested: Any, test_size: float | None, seed: int) -> Design:
    if nested is None:
        raise InputError(f"{arg('nested')} must be True, False or a way to split, but is None.", argument="nested")
    scheme = as_scheme(cv)
    if not (scheme or hasattr(cv, "split")) and hasattr(cv, "__iter__"):
        cv = list(cv)
    if scheme and scheme.kind == THREE_WAY:
        # The validation part makes the choice, and the test part is held out.
        test_size = test_size or scheme.test_size or _THREE_WAY_SHARE
        cv = validation_scheme(scheme, test_size)
    if test_size is not None:
        if _is_of_whole_table(cv) or not isinstance(nested, bool):
            raise InputError(
                f"{arg('test_size')} takes the place of nesting, and cannot go with listed splits. Leave one out.",
                argument="test_size",
            )
        return _held_out(dataset, cv, test_size, seed)
    made = dataset.splits(cv, seed)
    if nested is False:
        return Design(CORRECTED, made.splits, [], [], made.description)
    if nested is True and len(made.splits) in _FOLDS_WORTH_SHARING and is_partition(made.splits):
        return _sharing_folds(made)
    return _split_afresh(dataset, cv, made, made if nested is True else dataset.splits(nested, seed), seed)


def _is_of_whole_table(cv: Any) -> bool:
    return isinstance(cv, list | PredefinedSplit)


def _splits_within(dataset: Dataset, rows: Rows, cv: Any, seed: int) -> Splits:
    made = make_splits(cv, dataset.basis.take(rows), _stand_in(cv, dataset.X, rows), take_rows(dataset.y, rows), seed)
    return Splits([split.within(rows, len(dataset.truth)) for split in made.splits], made.description)


def _held_out(dataset: Dataset, cv: Any, test_size: float, seed: int) -> Design:
    held = Scheme("holdout", test_size=test_size, gap=getattr(as_scheme(cv), "gap", 0)).make(dataset.basis, seed)
    rest = held.splits[0].train
    made = _splits_within(dataset, rest if dataset.facts.time else np.sort(rest), cv, seed)
    words = f"{held.description} They were scored once, after the choice. The others: {made.description}"
    return Design(HELD_OUT, made.splits, held.splits, [], words)


def _sharing_folds(made: Splits) -> Design:
    """Leaving two folds out gives an inner fit for the choice of each."""
    tests, rows = [split.test for split in made.splits], made.splits[0].rows

    def turn(pair: tuple[int, int]) -> tuple[int, bool]:
        """Neighbours in a ring go first, two by two, so that a race's early rounds share as many fits as can be."""
        first, second = pair
        return min(second - first, len(tests) - second + first), first % 2 == 1 or second > first + 1

    inner = [
        InnerFit(Split(rows, np.concatenate([tests[i], tests[j]])), {i: tests[j], j: tests[i]})
        for i, j in sorted(combinations(range(len(tests)), 2), key=turn)
    ]
    words = f"{made.description} Each fold's choice was made on the other folds alone."
    return Design(BY_NESTING, made.splits, made.splits, inner, words)


def _split_afresh(dataset: Dataset, cv: Any, tuning: Splits, outer: Splits, seed: int) -> Design:
    inner_cv, inner = None if _is_of_whole_table(cv) else cv, []
    for fold, split in enumerate(outer.splits):
        within, inner_cv = _inner_splits(dataset, split, inner_cv, seed)
        check_fit_count(len(within) * len(outer.splits))
        inner += [InnerFit(one, {fold: one.test}) for one in within]
    how = "afresh" if inner_cv is cv else "in the default way"
    words = f"{outer.description} Each training part was split {how} to make its choice."
    are_same = len(outer.splits) == len(tuning.splits) and all(map(_equal, outer.splits, tuning.splits))
    return Design(BY_NESTING, tuning.splits, tuning.splits if are_same else outer.splits, inner, words)


def _inner_splits(dataset: Dataset, split: Split, cv: Any, seed: int) -> tuple[list[Split], Any]:
    """Of its training rows, and the `cv` that made them."""
    try:
        return _splits_within(dataset, split.train, cv, seed).splits, cv
    except InputError:
        # What fits the whole table may not fit a part, as with one fold for each group.
        return _or_refuse_nesting(partial(_splits_within, dataset, split.train, None, seed)).splits, None


def design_without(dataset: Dataset, cv: Any, held: Split, seed: int) -> Design:
    """For a choice in which the held-out rows have no say."""
    return Design(
        HELD_OUT, _inner_splits(dataset, held, None if _is_of_whole_table(cv) else cv, seed)[0], [held], [], ""
    )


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
