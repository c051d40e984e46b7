"""Splits as plain index sets, listed once and checked."""

import warnings
from collections.abc import Iterable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from truescore.data.arrays import Array, Codes, Rows, at_rows, factorize
from truescore.errors import InputError, arg, plural
from truescore.fitting.caught_warnings import caught_warnings

MAX_FITS = 1_000_000


@dataclass(frozen=True, eq=False)
class Split:
    """One division of a table of `rows` rows into training and test rows.

    Where training takes all other rows in order, they are not stored, since leave-one-out would need rows² of memory.
    """

    rows: int
    test: Rows
    listed_train: Rows | None = None

    @staticmethod
    def of(rows: int, train: Rows, test: Rows) -> "Split":
        """Return a split of these rows, which stores the training rows only if they are not all others in order."""
        if len(train) + len(test) == rows and np.array_equal(train, Split(rows, test).train):
            return Split(rows, test)
        return Split(rows, test, train)

    @property
    def train(self) -> Rows:
        """The positions of the training rows."""
        if self.listed_train is not None:
            return self.listed_train
        kept = np.ones(self.rows, bool)
        kept[self.test] = False
        return np.flatnonzero(kept)

    @property
    def training_rows(self) -> int:
        """The number of training rows."""
        return self.rows - len(self.test) if self.listed_train is None else len(self.listed_train)

    @property
    def trains_on_all_others(self) -> bool:
        """Whether every row outside the test part is trained on exactly once."""
        train = self.listed_train
        return train is None or len(train) == len(np.unique(train)) == self.rows - len(self.test)

    def within(self, outer: Rows, rows: int) -> "Split":
        """Translate this split of the `outer` rows into positions in the whole table, which has `rows` rows."""
        return Split(rows, outer[self.test], outer[self.train])


@dataclass(frozen=True)
class Splits:
    """A list of splits, with a sentence that tells the user how they were made."""

    splits: list[Split]
    description: str
    # Only a split into train, validation and test has this middle part.
    validation: Rows | None = None


class Stratification(Protocol):
    """What a splitter balances across folds, such as classes or bands of a number. The task chooses it."""

    @property
    def description(self) -> str:
        """A phrase that tells the user what was balanced."""

    @property
    def is_default(self) -> bool:
        """Whether to stratify where the kind of split is left open."""

    def of_rows(self, target: Array, folds: int) -> Rows:
        """Return each row's stratum, for a split into this many folds."""

    def of_groups(self, target: Array, groups: Codes, folds: int) -> Rows:
        """Return each group's stratum, for a split into this many folds."""

    def dealt(self, target: Array, folds: int, state: np.random.RandomState) -> Rows | None:
        """Return each row's fold where strata alone would not balance the folds, and otherwise None."""

    def fewer_folds(self, target: Array, usual: int) -> tuple[int, str] | None:
        """Return how many folds the target affords and why, or None if it affords the usual number."""


@dataclass(frozen=True)
class Basis:
    """The target, groups and times by which rows are split. `time` is each row's rank in time."""

    target: Array
    stratification: Stratification
    groups: Codes | None = None
    time: Codes | None = None
    # The name behind each code of `groups` is kept, since a splitter of the user's may go by that.
    group_names: Array | None = None

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Rows) -> "Basis":
        """Return the basis of these rows alone."""
        return replace(self, target=self.target[rows], groups=at_rows(self.groups, rows), time=at_rows(self.time, rows))

    def row_strata(self, folds: int) -> Rows:
        """Return each row's stratum, for a split into this many folds."""
        return self.stratification.of_rows(self.target, folds)

    def group_strata(self, folds: int) -> tuple[Codes, Rows]:
        """Return each row's group code, and each group's stratum for a split into this many folds."""
        groups = factorize(np.asarray(self.groups)).codes
        return groups, self.stratification.of_groups(self.target, groups, folds)


def check_fit_count(fits: int) -> None:
    """Refuse a run of more than `MAX_FITS` fits."""
    if fits > MAX_FITS:
        raise InputError(
            f"This run needs {fits:,} fits, and at most {MAX_FITS:,} are allowed. Use fewer splits or a coarser grid, "
            f"or sample the grid with {arg('n_iter')}.",
            argument="n_iter",
        )


def seeded_splitter(cv: Any, seed: int) -> Any:
    """Return a splitter that gives the same splits each time: a copy if it lacks a seed or holds a generator."""
    if getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
        cv = copy(cv)
        cv.random_state = seed
    # Splitting would advance a generator of the user's, and give other splits each time.
    return deepcopy(cv) if isinstance(getattr(cv, "random_state", None), np.random.RandomState) else cv


def explicit_splits(cv: Any, X: Any, y: Any, groups: Any, seed: int) -> Splits:
    """List and check the splits of a scikit-learn splitter, or of a list of (train, test) pairs."""
    if not hasattr(cv, "split"):
        if not isinstance(cv, Iterable):
            raise InputError(
                f'{arg("cv")} must be a number of folds, a name such as "stratified", a splitter or a list of '
                f"splits, but is {cv!r}.",
                argument="cv",
            )
        splits = _splits_from_pairs(cv, len(y))
        return Splits(splits, f"Split as given, in {plural(len(splits), 'split')}.{untested_sentence(splits)}")
    title = " ".join(repr(cv).split()) if " at 0x" not in repr(cv) and "array(" not in repr(cv) else type(cv).__name__
    cv = seeded_splitter(cv, seed)
    try:
        # Splitters warn of ignored groups and rare classes; both are checked on the splits themselves.
        with caught_warnings():
            warnings.simplefilter("ignore", UserWarning)
            check_fit_count((cv.get_n_splits(X, y, groups=groups) or 0) if hasattr(cv, "get_n_splits") else 0)
            splits = _splits_from_pairs(cv.split(X, y, groups=groups), len(y))
    except InputError:
        raise
    except (ValueError, IndexError) as error:
        raise InputError(f"{title} cannot split these rows: {error} Change {arg('cv')}.", argument="cv") from error
    return Splits(splits, f"Split by {title}.{untested_sentence(splits)}")


def _splits_from_pairs(pairs: Iterable[Any], rows: int) -> list[Split]:
    """Convert (train, test) pairs of positions or masks to splits, and refuse malformed, empty or overlapping ones."""
    splits = []
    for number, pair in enumerate(pairs, 1):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"Each split in {arg('cv')} must be a pair: (training rows, test rows).", argument="cv")
        train, test = (np.flatnonzero(part) if part.dtype == bool else part for part in map(np.asarray, pair))
        if not all(
            side.ndim == 1 and len(side) and side.dtype.kind in "iu" and side.min() >= 0 and side.max() < rows
            for side in (train, test)
        ):
            raise InputError(
                f"Split {number} of {arg('cv')} must have training and test rows, as positions from 0 to {rows - 1}.",
                argument="cv",
            )
        splits.append(Split.of(rows, train, test))
        if splits[-1].listed_train is not None and np.isin(test, train).any():
            raise InputError(
                f"Split {number} of {arg('cv')} has rows in both training and test, which inflates the score. Keep "
                "the training and test rows apart.",
                argument="cv",
            )
    if not splits:
        raise InputError(
            f"{arg('cv')} holds no splits. A generator can be used only once: pass the splitter or a list.",
            argument="cv",
        )
    return splits


def divides(splits: Iterable[Split], codes: Codes) -> bool:
    """Say whether any split puts rows with the same code, such as a group's, in both training and test."""
    return any(np.isin(codes[split.test], codes[split.train], kind="table").any() for split in splits)


def trains_on_the_future(split: Split, time: Codes) -> bool:
    """Say whether any training row is later than the earliest test row."""
    return bool(time[split.train].max() > time[split.test].min())


def check_groups(splits: Splits, basis: Basis) -> Splits:
    """Return the splits as they are, or refuse them if any puts rows of one group in both training and test."""
    if basis.groups is not None and divides(splits.splits, basis.groups):
        raise InputError(
            "These splits put rows of one group in both training and test, which inflates the score. Leave "
            f"{arg('cv')} out, or choose a split that keeps groups together, such as group or stratified-group.",
            argument="cv",
        )
    return splits


def untested_sentence(splits: Sequence[Split], why: str = "") -> str:
    """Return a sentence to append to a description if some rows are in no test part, and otherwise ""."""
    rows = splits[0].rows
    is_tested = np.zeros(rows, bool)
    for split in splits:
        is_tested[split.test] = True
    if is_tested.all():
        return ""
    return f" Testing covers only {np.count_nonzero(is_tested):,} of the {rows:,} rows{why}."


def is_partition(splits: list[Split]) -> bool:
    """Say whether each row is tested exactly once, by a model trained on all other rows."""
    tested = np.bincount(np.concatenate([split.test for split in splits]), minlength=splits[0].rows)
    return bool((tested == 1).all()) and all(split.trains_on_all_others for split in splits)
