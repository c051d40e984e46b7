"""Dealing rows and groups into balanced folds."""

from collections.abc import Iterator

import numpy as np
from sklearn import model_selection as splitters

from truescore.data.arrays import Codes, Rows
from truescore.errors import InputError, arg
from truescore.fitting.splits import Basis, Split

# scikit-learn places one group at a time in Python. With more, dealing them out by stratum balances as well.
_MOST_GROUPS_PLACED = 1000
# Groups take turns to be tested, and at most one in this many is at a time.
_FEWEST_TURNS = 5


def row_folds(basis: Basis, folds: int, stratify: bool, state: np.random.RandomState | None) -> Iterator[Rows]:
    """Yield the test rows of each fold, stratified if asked, and shuffled if there is a random `state`."""
    can_deal = stratify and folds <= len(basis)
    if can_deal and state and (dealt := basis.stratification.dealt(basis.target, folds, state)) is not None:
        return (np.flatnonzero(dealt == fold) for fold in range(folds))
    return _k_fold_tests(basis.row_strata(folds), folds, stratify, state)


def _k_fold_tests(strata: Rows, folds: int, stratify: bool, state: np.random.RandomState | None) -> Iterator[Rows]:
    """Yield each fold's test positions from scikit-learn's plain or stratified k-fold, shuffled if there is a state."""
    splitter = splitters.StratifiedKFold if stratify else splitters.KFold
    return (test for _, test in splitter(folds, shuffle=state is not None, random_state=state).split(strata, strata))


def group_folds(basis: Basis, folds: int, stratify: bool, state: np.random.RandomState | None) -> Iterator[Rows]:
    """Yield the test rows of each fold, with every group whole in one fold. Too few groups are refused."""
    groups, strata = basis.group_strata(folds)
    if len(strata) < folds:
        raise InputError(
            f"{folds} folds need at least {folds} groups, and there are {len(strata)}. Use fewer {arg('folds')}, or "
            f"check {arg('groups')}.",
            argument="folds",
        )
    if stratify and len(strata) <= _MOST_GROUPS_PLACED:
        # Before scikit-learn 1.8, this splitter's own shuffle undoes the stratification.
        shuffled = groups if state is None else np.argsort(state.permutation(len(strata)))[groups]
        splits = splitters.StratifiedGroupKFold(folds).split(groups, basis.row_strata(folds), shuffled)
        return (test for _, test in splits)
    return (np.flatnonzero(np.isin(groups, test)) for test in _k_fold_tests(strata, folds, stratify, state))


def groups_apart(splits: list[Split], groups: Codes, seed: int) -> list[Split]:
    """Return these splits in time with no group in both training and test.

    The training rows of tested groups are dropped. Where that would lose over half of a split's training rows, as when
    groups span all times, the groups take turns to be tested instead.
    """
    purged = [
        Split(split.rows, split.test, split.train[~np.isin(groups[split.train], groups[split.test])])
        for split in splits
    ]
    if all(len(new.train) >= len(old.train) / 2 for new, old in zip(purged, splits, strict=True)):
        return purged
    # An outer fold leaves out the groups of one turn, so the turns are dealt among the groups that are left.
    present, codes = np.unique(groups, return_inverse=True)
    turn = (np.random.default_rng(seed).permutation(len(present)) % max(len(splits), _FEWEST_TURNS))[codes]
    crossed = [
        Split(split.rows, split.test[turn[split.test] == fold], split.train[turn[split.train] != fold])
        for fold, split in enumerate(splits)
    ]
    if not (usable := [split for split in crossed if len(split.test) and len(split.train)]):
        raise InputError(
            "The groups have too few times to make folds whose test rows are both later and from other groups. Use "
            f"fewer {arg('folds')}, or a single split that holds out the latest rows.",
            argument="groups",
        )
    return usable
