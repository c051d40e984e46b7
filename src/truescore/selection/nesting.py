"""The splits of a search: those that make the choice, and those that test the choosing."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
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
from truescore.selection.backtest.windows import Backtest
from truescore.selection.dataset import Dataset

_THREE_WAY_SHARE = 0.2
# With this many folds, the other folds serve as each one's inner folds. With more, fresh ones take fewer fits.
_FOLDS_WORTH_SHARING = range(3, 11)


@dataclass(frozen=True, eq=False)
class InnerFit:
    """One training set of a nested search. `parts` maps each outer fold that it serves to the rows scored for it."""

    split: Split
    parts: dict[int, Rows]


@dataclass(frozen=True)
class Design:
    """All the splits of a search, and the `method` by which its expected score is kept honest."""

    method: str
    # Scores on `tuning` choose the final winner, `outer` tests the choosing, and `inner` chooses within `outer`.
    tuning: list[Split]
    outer: list[Split]
    inner: list[InnerFit]
    description: str

    @property
    def outer_is_tuning(self) -> bool:
        """Whether the outer splits are the tuning splits, so that the same fits serve both."""
        return self.outer is self.tuning

    @cached_property
    def inner_by_fold(self) -> list[list[InnerFit]]:
        """The inner fits that make each outer fold's choice, in the order in which a race takes them."""
        by_fold: dict[int, list[InnerFit]] = {}
        for fit in self.inner:
            for fold in fit.parts:
                by_fold.setdefault(fold, []).append(fit)
        return [by_fold[fold] for fold in sorted(by_fold)]

    @property
    def tests_rows_again(self) -> bool:
        """Whether some row is tested by more than one tuning split, as in repeated cross-validation."""
        return bool(np.bincount(np.concatenate([split.test for split in self.tuning])).max() > 1)

    def fit_count(self, candidates: int) -> int:
        """Return the number of fits, without the final refit, if every candidate is tried on every split."""
        outer = 0 if self.outer_is_tuning else len(self.outer)
        return candidates * (len(self.inner) + len(self.tuning)) + outer


def design_search(dataset: Dataset, cv: Any, nested: Any, test_size: float | None, seed: int) -> Design:
    """Return the splits that a search's arguments ask for: nested, with a held-out part, or for tuning only."""
    if nested is None:
        raise InputError(f"{arg('nested')} must be True, False or a way to split, but is None.", argument="nested")
    if dataset.backtest:
        return _backtest_design(dataset.backtest, nested, test_size)
    scheme = as_scheme(cv)
    if not (scheme or hasattr(cv, "split")) and hasattr(cv, "__iter__"):
        cv = list(cv)
    if scheme and scheme.kind == THREE_WAY:
        # The validation part makes the choice, and the test part is held out.
        test_size = test_size or scheme.test_size or _THREE_WAY_SHARE
        cv = validation_scheme(scheme, test_size)
    if test_size is not None:
        if _lists_fixed_rows(cv) or not isinstance(nested, bool):
            raise InputError(
                f"{arg('test_size')} replaces nested cross-validation, so it cannot be combined with a list of splits "
                f"or with splits given as {arg('nested')}. Remove one of the two.",
                argument="test_size",
            )
        return _held_out_design(dataset, cv, test_size, seed)
    tuning = dataset.splits(cv, seed)
    if nested is False:
        return Design(CORRECTED, tuning.splits, [], [], tuning.description)
    if nested is True and len(tuning.splits) in _FOLDS_WORTH_SHARING and is_partition(tuning.splits):
        return _shared_folds_design(tuning)
    return _resplit_design(dataset, cv, tuning, tuning if nested is True else dataset.splits(nested, seed), seed)


def _backtest_design(backtest: Backtest, nested: Any, test_size: float | None) -> Design:
    """Return a design that tunes for each window on the windows before it. Neighbouring windows share those fits."""
    if test_size is not None or not isinstance(nested, bool):
        argument = "nested" if test_size is None else "test_size"
        raise InputError(
            f"A back-test makes its own splits, so {arg(argument)} cannot set them. Leave {arg(argument)} out, and set "
            f"the number of cut-offs with {arg('windows')}.",
            argument=argument,
        )
    windows = backtest.splits()
    if not nested:
        return Design(CORRECTED, windows.splits, [], [], windows.description)
    served: dict[int, list[int]] = {}
    for fold, cutoff in enumerate(backtest.cutoffs):
        for earlier in backtest.tuning_cutoffs(cutoff):
            served.setdefault(earlier, []).append(fold)
    splits = {cutoff: backtest.split_at(cutoff) for cutoff in sorted(served, reverse=True)}
    inner = [
        InnerFit(split, dict.fromkeys(served[cutoff], split.test))
        for cutoff, split in splits.items()
        if len(split.test)
    ]
    if not any(0 in fit.parts for fit in inner):
        raise InputError(
            f"The series have too little history before the first cut-off, {backtest.panel.when(backtest.cutoffs[0])}, "
            f"for a window on which to tune. Use fewer {arg('windows')}, or set {arg('nested=False')}.",
            argument="windows",
        )
    description = f"{windows.description} For each cut-off, the settings were chosen on earlier windows alone."
    return Design(BY_NESTING, windows.splits, windows.splits, inner, description)


def _lists_fixed_rows(cv: Any) -> bool:
    """Say whether `cv` lists fixed rows of the whole table, and so cannot split a part of it."""
    return isinstance(cv, list | PredefinedSplit)


def _splits_within(dataset: Dataset, rows: Rows, cv: Any, seed: int) -> Splits:
    """Split only these rows by `cv`, and return the splits with the row numbers of the whole table."""
    within = make_splits(
        cv, dataset.basis.take(rows), _features_for_splitter(cv, dataset.X, rows), take_rows(dataset.y, rows), seed
    )
    return Splits([split.within(rows, len(dataset.truth)) for split in within.splits], within.description)


def _held_out_design(dataset: Dataset, cv: Any, test_size: float, seed: int) -> Design:
    """Return a design that holds out `test_size` of the rows, and tunes on splits of the rest."""
    held = Scheme("holdout", test_size=test_size, gap=getattr(as_scheme(cv), "gap", 0)).make(dataset.basis, seed)
    rest = held.splits[0].train
    tuning = _splits_within(dataset, rest if dataset.facts.time else np.sort(rest), cv, seed)
    how = tuning.description[0].lower() + tuning.description[1:]
    description = f"{held.description} The test rows were scored once, after tuning. Tuning used the other rows: {how}"
    return Design(HELD_OUT, tuning.splits, held.splits, [], description)


def _shared_folds_design(folds: Splits) -> Design:
    """Return a nested design whose inner folds are the other outer folds.

    A fit that leaves two folds out then serves the choice of each.
    """
    tests = [split.test for split in folds.splits]
    rows = folds.splits[0].rows

    def fitting_order(pair: tuple[int, int]) -> tuple[int, bool]:
        """Rank pairs of folds with neighbours in a ring first, two by two, so that early rounds share most fits."""
        first, second = pair
        return min(second - first, len(tests) - second + first), first % 2 == 1 or second > first + 1

    inner = [
        InnerFit(Split(rows, np.concatenate([tests[i], tests[j]])), {i: tests[j], j: tests[i]})
        for i, j in sorted(combinations(range(len(tests)), 2), key=fitting_order)
    ]
    description = f"{folds.description} For each test fold, the settings were chosen on the other folds alone."
    return Design(BY_NESTING, folds.splits, folds.splits, inner, description)


def _resplit_design(dataset: Dataset, cv: Any, tuning: Splits, outer: Splits, seed: int) -> Design:
    """Return a nested design in which each outer split's training rows are split again by `cv`."""
    inner_cv = None if _lists_fixed_rows(cv) else cv
    inner = []
    for fold, split in enumerate(outer.splits):
        within, inner_cv = _inner_splits(dataset, split, inner_cv, seed)
        check_fit_count(len(within) * len(outer.splits))
        inner += [InnerFit(inner_split, {fold: inner_split.test}) for inner_split in within]
    how = "again" if inner_cv is cv else "in the default way"
    description = (
        f"{outer.description} For each test fold, the settings were chosen by splitting its training rows {how}."
    )
    are_same = len(outer.splits) == len(tuning.splits) and all(map(_have_same_rows, outer.splits, tuning.splits))
    return Design(BY_NESTING, tuning.splits, tuning.splits if are_same else outer.splits, inner, description)


def _inner_splits(dataset: Dataset, split: Split, cv: Any, seed: int) -> tuple[list[Split], Any]:
    """Return splits of this split's training rows, and the `cv` that made them: None if the default had to."""
    # What fits the whole table may not fit a part, as with one fold for each group.
    with suppress(InputError):
        return _splits_within(dataset, split.train, cv, seed).splits, cv
    try:
        return _splits_within(dataset, split.train, None, seed).splits, None
    except InputError as error:
        raise InputError(
            f"Nesting splits each training part again, and a training part is too small for that: {error} Or set "
            f"{arg('nested=False')}.",
            argument="nested",
        ) from None


def design_without(dataset: Dataset, cv: Any, held: Split, seed: int) -> Design:
    """Return a design that tunes on the training rows of `held` alone, so that its test rows have no say."""
    if backtest := dataset.backtest:
        cutoffs = backtest.tuning_cutoffs(int(backtest.panel.time.codes[held.train].max()))
        # Rows that were held out in another way may end inside a window, which then cannot be used.
        if cutoffs and cutoffs[-1] % backtest.horizon == backtest.cutoffs[0] % backtest.horizon:
            return Design(HELD_OUT, list(map(backtest.split_at, cutoffs)), [held], [], "")
    tuning, _ = _inner_splits(dataset, held, None if _lists_fixed_rows(cv) else cv, seed)
    return Design(HELD_OUT, tuning, [held], [], "")


def _features_for_splitter(cv: Any, X: Any, rows: Rows) -> Any:
    """Return what a splitter gets as X for these rows: just their numbers if it only counts them, to save a copy."""
    return rows if as_scheme(cv) or type(cv).__module__.startswith("sklearn.") else take_rows(X, rows)


def _have_same_rows(first: Split, second: Split) -> bool:
    return np.array_equal(first.test, second.test) and np.array_equal(first.train, second.train)
