"""Ways to split rows, by name, and the default that suits the data."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import model_selection as splitters

from truescore.data.arrays import Codes, factorize
from truescore.errors import InputError, arg, check_choice, check_whole, plural, quote
from truescore.fitting.caught_warnings import caught_warnings
from truescore.fitting.folds import group_folds, groups_apart, row_folds
from truescore.fitting.splits import (
    Basis,
    Split,
    Splits,
    check_fit_count,
    check_groups,
    explicit_splits,
    trains_on_the_future,
    untested_sentence,
)

THREE_WAY = "train-validation-test"
_K_FOLDS = ("kfold", "shuffled", "stratified", "group", "stratified-group")
_HOLDING_OUT = ("holdout", "shuffle-split", "stratified-shuffle-split", THREE_WAY)
KINDS = (*_K_FOLDS, *_HOLDING_OUT, "leave-one-out", "leave-one-group-out", "time")
_ALIASES = {"loo": "leave-one-out", "logo": "leave-one-group-out", "hold-out": "holdout", "k-fold": "kfold"}
_ALIASES |= {
    "time-series": "time",
    "timeseries": "time",
    "three-way": THREE_WAY,
    "stratified-shuffle": "stratified-shuffle-split",
}
_FOLDS = 5
_TEST_SIZE = 0.2
# On small tables much of the noise is the luck of the split, which repeats remove, and fits are quick.
_SMALL_TABLE = 1000
_REPEATS = 4


@dataclass(frozen=True)
class Scheme:
    """A way to split rows, to pass as `cv`.

    Args:
        kind: A kind of split that `--cv` takes, such as "stratified-group". None is shuffled folds: stratified for
            classes, by group where there are groups, and forward in time where there is a time.
        folds: The number of folds or shuffled splits. None is five, or fewer if a class or the groups run short.
        repeats: How often to repeat a k-fold with other shuffles.
        test_size: The share of rows that hold-out, shuffle-split and train-validation-test set aside.
        gap: How many timestamps to skip between training and test rows.
    """

    kind: str | None = None
    folds: int | None = None
    repeats: int = 1
    test_size: float | None = None
    gap: int = 0

    def __post_init__(self) -> None:
        """Replace an alias of the kind of split by its main name, and refuse options that are out of range."""
        if self.kind is not None:
            name = str(self.kind).lower().replace("_", "-")
            if name.startswith("repeated-") and self.repeats == 1:
                object.__setattr__(self, "repeats", 10)
            name = name.removeprefix("repeated-")
            object.__setattr__(self, "kind", _ALIASES.get(name, name).removesuffix("-kfold").removesuffix("-k-fold"))
            check_choice("cv", self.kind, KINDS, "kind of split")
        elif self.test_size is not None:
            object.__setattr__(self, "kind", "holdout" if self.folds is None else "shuffle-split")
        check_whole("folds", _FOLDS if self.folds is None else self.folds, 2)
        check_whole("repeats", self.repeats, 1)
        check_whole("gap", self.gap, 0)
        check_fit_count((self.folds or _FOLDS) * self.repeats)
        if self.test_size is not None and not (isinstance(self.test_size, Real) and 0 < self.test_size < 1):
            raise InputError(
                f"{arg('test_size')} is a share of the rows between 0 and 1, such as 0.2, but is "
                f"{quote(self.test_size)}.",
                argument="test_size",
            )

    def make(self, basis: Basis, seed: int) -> Splits:
        """Split the rows by this scheme, and refuse options that do not apply and splits that divide a group."""
        kind = self.kind or _default_kind(basis)
        has_folds = kind in (*_K_FOLDS, "time") or "shuffle-split" in kind
        is_in_time_order = kind == "time" or (basis.time is not None and kind in ("holdout", THREE_WAY))
        unused: dict[str, object] = {
            "folds": self.folds and not has_folds,
            "repeats": self.repeats > 1 and kind not in _K_FOLDS,
            "test_size": self.test_size and kind not in _HOLDING_OUT,
            "gap": self.gap and not is_in_time_order,
        }
        if name := next((name for name, given in unused.items() if given), None):
            raise InputError(
                f"{arg(name)} does not apply to {kind} splits. Leave it out, or change {arg('cv')}.", argument=name
            )
        if "group" in kind and basis.groups is None:
            raise InputError(f"{kind} splits need to know the groups. Set {arg('groups')}.", argument="groups")
        try:
            with caught_warnings():
                # A class too rare for the folds is reported as a finding.
                warnings.simplefilter("ignore", UserWarning)
                splits = self._make_by_kind(kind, basis, seed)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(
                f"Cannot make {kind} splits of {plural(len(basis), 'row')}: {error} Use fewer {arg('folds')}, or more "
                "rows.",
                argument="folds",
            ) from error
        return check_groups(splits, basis)

    def _make_by_kind(self, kind: str, basis: Basis, seed: int) -> Splits:
        """Make the splits of the named kind, and their description, without checking the options or the groups."""
        rows = len(basis)
        if kind in _K_FOLDS:
            return self._k_fold(kind, basis, seed)
        if kind == "time":
            return self._forward_in_time(basis, seed)
        if kind in _HOLDING_OUT:
            return self._held_out(kind, basis, seed)
        if kind == "leave-one-out":
            check_fit_count(rows)
            return Splits(
                [Split(rows, np.array([row])) for row in range(rows)],
                f"Each of the {rows:,} rows was left out in turn.",
            )
        splits = [
            Split(rows, test) for _, test in splitters.LeaveOneGroupOut().split(basis.target, groups=basis.groups)
        ]
        return Splits(splits, f"Each of the {len(splits):,} groups was left out in turn.")

    def _k_fold(self, kind: str, basis: Basis, seed: int) -> Splits:
        """Split the rows or the groups into k folds, once for each repeat."""
        folds, shortage = (self.folds, "") if self.folds else _affordable_folds(basis)
        shuffle = kind != "kfold" or self.repeats > 1
        stratify = "stratified" in kind
        by_group = "group" in kind
        # One generator through all repeats gives the folds of scikit-learn's repeated splitters.
        state = np.random.RandomState(seed)
        splits = [
            Split(len(basis), test)
            for _ in range(self.repeats)
            for test in (group_folds if by_group else row_folds)(basis, folds, stratify, state if shuffle else None)
            if len(test)
        ]
        words = [f"Split into {folds} {'shuffled folds' if shuffle else 'folds in file order'}{shortage}"]
        if stratify:
            words.append(basis.stratification.description)
        if by_group:
            words.append("with each group kept in one fold")
        if self.repeats > 1:
            words.append(f"repeated {self.repeats} times")
        return Splits(splits, ", ".join(words) + ".")

    def _forward_in_time(self, basis: Basis, seed: int) -> Splits:
        """Make folds that each test on a later period and train on all before it. Without times, file order counts."""
        rows = len(basis)
        folds = self.folds or _FOLDS
        time = np.arange(rows, dtype=np.int32) if basis.time is None else factorize(basis.time).codes
        if time.max() < (folds if self.folds else 1) or rows <= folds:
            raise InputError(
                f"{folds} folds in time need {folds + 1} different times, and there are {time.max() + 1}. Use fewer "
                f"{arg('folds')}.",
                argument="folds",
            )
        starts = np.unique(np.sort(time)[rows - rows // (folds + 1) * np.arange(1, folds + 1)].clip(1))
        if len(starts) < folds:
            starts = np.unique(np.linspace(0, time.max() + 1, folds + 2)[1:-1].astype(int).clip(1))
        splits = [
            self._split_at_time(time, start, stop) for start, stop in zip(starts, [*starts[1:], rows], strict=True)
        ]
        gap = f", with a gap of {plural(self.gap, 'time step')}" if self.gap else ""
        order = "time" if basis.time is not None else "file order"
        apart = ""
        why = ", since the earliest rows serve only for training"
        if basis.groups is not None:
            tested = _count_tested(splits)
            splits = groups_apart(splits, basis.groups, seed)
            apart = ", and from other groups"
            if _count_tested(splits) < tested:
                why = ", since each fold tests only some of the groups in one period"
        words = (
            f"Split forward in {order} into {plural(len(splits), 'fold')}, "
            f"each tested on rows later than its training rows{gap}{apart}."
        )
        return Splits(splits, words + untested_sentence(splits, why))

    def _split_at_time(self, time: Codes, start: int, stop: int) -> Split:
        """Return a split that tests on time ranks from `start` to before `stop`, and trains on all before the gap."""
        order = np.argsort(time, kind="stable")
        train = order[time[order] < start - self.gap]
        test = order[(time[order] >= start) & (time[order] < stop)]
        if not len(train):
            raise InputError(
                f"No rows are left to train on before the first test rows. Use a smaller {arg('gap')}, or fewer "
                f"{arg('folds')}.",
                argument="gap",
            )
        return Split(len(time), test, train)

    def _held_out(self, kind: str, basis: Basis, seed: int) -> Splits:
        """Set aside a test part, and for a three-way split a validation part too.

        A single part holds the latest rows if there is a time. Otherwise the rows or groups are drawn at random.
        """
        share = self.test_size or _TEST_SIZE
        rows = len(basis)
        if kind == THREE_WAY:
            validation = validation_scheme(self, share)
            outer = self._held_out("holdout", basis, seed)
            rest = outer.splits[0].train
            inner = validation._held_out("holdout", basis.take(rest), seed).splits[0].within(rest, rows)
            words = f"{outer.description} A validation set of the same size was held out in the same way."
            return Splits([Split(rows, outer.splits[0].test, inner.train)], words, inner.test)
        if kind == "holdout" and basis.time is not None:
            time = factorize(basis.time).codes
            splits = [self._split_at_time(time, max(np.sort(time)[min(int(rows * (1 - share)), rows - 1)], 1), rows)]
            if not len(splits[0].test):
                raise InputError(
                    f"Every row has the same time, so none can be held out as the latest. Leave {arg('time')} out.",
                    argument="time",
                )
            words = f"The latest {share:.0%} of the rows were held out"
            if basis.groups is None:
                return Splits(splits, f"{words}.")
            apart = groups_apart(splits, basis.groups, seed)
            words += ", and no group is in both training and test."
            if _count_tested(apart) < _count_tested(splits):
                words += untested_sentence(apart, ", since only some of the groups are tested")
            return Splits(apart, words)
        return self._held_out_at_random(kind, basis, share, seed)

    def _held_out_at_random(self, kind: str, basis: Basis, share: float, seed: int) -> Splits:
        """Hold out a random share of the rows or groups, once or several times, stratified where that suits."""
        rows = len(basis)
        count = 1 if kind == "holdout" else self.folds or _FOLDS
        parts = round(1 / share)
        groups, strata = (None, basis.row_strata(parts)) if basis.groups is None else basis.group_strata(parts)
        sizes = np.unique(strata, return_counts=True)[1]
        can_stratify = bool(sizes.min() > 1 and len(strata) * share >= len(sizes))
        stratify = can_stratify and ("stratified" in kind or (kind == "holdout" and basis.stratification.is_default))
        splitter = splitters.StratifiedShuffleSplit if stratify else splitters.ShuffleSplit
        splits = [
            Split.of(rows, train, test) if groups is None else Split(rows, np.flatnonzero(np.isin(groups, test)))
            for train, test in splitter(count, test_size=share, random_state=seed).split(strata, strata)
        ]
        words = [f"A random {share:.0%} of the {'rows' if groups is None else 'groups'} were held out"]
        if stratify:
            words.append(basis.stratification.description)
        if count > 1:
            words.append(f"{count} times")
        return Splits(splits, ", ".join(words) + ".")


def _count_tested(splits: list[Split]) -> int:
    return sum(len(split.test) for split in splits)


def validation_scheme(scheme: Scheme, test_size: float) -> Scheme:
    """Return the scheme that holds out, from the rows outside a test part, a validation part of the same size."""
    if not 0 < test_size < 0.5:
        raise InputError(
            f"{arg('test_size')} sets both the validation and the test part, so it must be under 0.5.",
            argument="test_size",
        )
    return replace(scheme, kind="holdout", test_size=test_size / (1 - test_size))


def default_scheme(basis: Basis) -> Scheme:
    """Return cross-validation's default scheme, which repeats its folds on a small table without times.

    With a fold for each group or row it does not repeat, since another shuffle would give the same splits.
    """
    clusters = len(basis) if basis.groups is None else len(np.unique(basis.groups))
    is_worth_repeating = basis.time is None and len(basis) <= _SMALL_TABLE and clusters > _FOLDS
    return Scheme(repeats=_REPEATS if is_worth_repeating else 1)


def _default_kind(basis: Basis) -> str:
    """Return the kind of split that suits the data: in time if there is a time, else by group, else at random."""
    if basis.time is not None:
        return "time"
    if basis.groups is not None:
        return "stratified-group" if basis.stratification.is_default else "group"
    return default_random_kind(basis)


def default_random_kind(basis: Basis) -> str:
    """Return the kind of split for independent rows: "stratified" if the task prefers that, else "shuffled"."""
    return "stratified" if basis.stratification.is_default else "shuffled"


def _affordable_folds(basis: Basis) -> tuple[int, str]:
    """Return five folds, or fewer if the groups or a class run short, with a phrase that gives the reason for fewer."""
    if basis.groups is not None and 2 <= (groups := len(np.unique(basis.groups))) < _FOLDS:
        return groups, f" (there are only {groups} groups)"
    if fewer := basis.stratification.fewer_folds(basis.target, _FOLDS):
        return fewer[0], f" ({fewer[1]})"
    return _FOLDS, ""


def as_scheme(cv: Any) -> Scheme | None:
    """Return the scheme that `cv` asks for, or None for a splitter or a list of splits."""
    if cv is None or isinstance(cv, str):
        return Scheme(cv)
    if isinstance(cv, Integral):
        return Scheme(folds=int(cv))
    return cv if isinstance(cv, Scheme) else None


def make_splits(cv: Any, basis: Basis, X: Any, y: Any, seed: int) -> Splits:
    """Make the splits that any form of `cv` asks for.

    Splits that divide a group are refused, and so is a TimeSeriesSplit that would train on the future.
    """
    if scheme := as_scheme(cv):
        return scheme.make(basis, seed)
    groups = basis.groups if basis.group_names is None else basis.group_names[basis.groups]
    if "Stratified" in type(cv).__name__ and getattr(getattr(y, "dtype", None), "names", None):
        # Such a splitter would take each distinct record of an event and a time for a class.
        y = basis.row_strata(_FOLDS)
    splits = explicit_splits(cv, X, y, groups, seed)
    time = basis.time if isinstance(cv, splitters.TimeSeriesSplit) else None
    if time is not None and any(trains_on_the_future(split, time) for split in splits.splits):
        raise InputError(
            f"TimeSeriesSplit goes by the order of the rows, and they are not in the order of {arg('time')}, so "
            f"models would train on the future. Leave {arg('cv')} out, or sort the rows by time.",
            argument="time",
        )
    return check_groups(splits, basis)
