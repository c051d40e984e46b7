"""A stored fit is reused only if its fingerprint is proof, or if a repeated fit of its origin came out the same."""

from collections.abc import Iterator, Sequence
from functools import cache as cache_results
from secrets import token_hex

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Mask
from truescore.errors import plural
from truescore.fitting.cache import Cache, Slot
from truescore.fitting.fingerprint import Fingerprint, Uncacheable, environment, fingerprint
from truescore.fitting.loaded_modules import modules_agree, source_digest
from truescore.fitting.outcome import Outcome
from truescore.fitting.plan import FitTask
from truescore.fitting.problem import Candidate, Problem

# Threads change the order of sums. In float32 that moves predictions by up to this share of their range,
_ROUNDING_OF_RANGE = 1e-6
# and in float64 by up to this share of their size.
_ROUNDING_OF_SIZE = 1e-12


class CacheValidator:
    """Decides which stored fits may be reused, and which must first be checked by fitting them again.

    Each entry is marked with its origin: the run and the candidate that stored it. One repeated fit of a candidate
    vouches for the entries of the same origin.

    Entries of another origin need their own check, since what the model reads may have changed between the two runs.
    So do entries with rows that no repeated fit has seen, since what it reads may have changed for those rows alone.
    """

    def __init__(self, cache: Cache | None, problem: Problem) -> None:
        self._cache = cache
        self._run_id = token_hex(8)
        self._uncached_reasons: dict[str, None] = {}
        self._data = self._data_fingerprint(problem) if cache else None
        self._candidates: dict[int, Candidate] = {}
        self._candidate_fingerprints: dict[int, Fingerprint | None] = {}
        self._task_fingerprints: dict[FitTask, Fingerprint | None] = {}
        # For each candidate and origin, these hold whether the repeated fits came out the same, and their tasks.
        self._agrees: dict[tuple[int, str | None], bool] = {}
        self._repeated: dict[tuple[int, str | None], tuple[FitTask, ...]] = {}
        # Once one repeated fit has confirmed an origin on all rows, the candidate's new fits join that origin.
        self._confirmed_origin: dict[int, str] = {}
        self._rows_used = cache_results(_rows_used)
        self._source_digest = cache_results(source_digest)

    @property
    def is_complete(self) -> bool:
        """Whether a cache is in use and every finished fit was stored in it."""
        return self._cache is not None and not self._uncached_reasons

    @property
    def notes(self) -> list[str]:
        """Sentences that tell the user why fits were not cached, or were dropped from the cache."""
        notes = [f"Some fits were not cached, because {reason}." for reason in self._uncached_reasons]
        if changed := {index for (index, _), agrees in self._agrees.items() if not agrees}:
            notes.append(
                f"The cached fits of {plural(len(changed), 'candidate')} were dropped, because a repeated fit came "
                "out differently. The model is not seeded, or reads something that has changed."
            )
        return notes

    def note_uncached(self, reason: str) -> None:
        """Record a reason why some fit could not be cached."""
        self._uncached_reasons[reason] = None

    def _data_fingerprint(self, problem: Problem) -> Fingerprint | None:
        """Fingerprint the data and the libraries' versions. If that cannot be done, record why and return None."""
        try:
            return fingerprint(environment(), vars(problem))
        except Uncacheable as reason:
            self.note_uncached(f"a change to the data might go unnoticed: {reason}")
            return None

    def add(self, index: int, candidate: Candidate) -> None:
        """Register a candidate under the index by which tasks refer to it."""
        self._candidates[index] = candidate

    def _candidate_fingerprint(self, candidate: Candidate) -> Fingerprint | None:
        """Fingerprint the candidate together with the data, or return None if its fits cannot be cached."""
        if (data := self._data) is None:
            return None
        try:
            model = fingerprint(candidate.build(), candidate.sizes)
        except Uncacheable as reason:
            self.note_uncached(f"a change to the model might go unnoticed: {reason}")
            return None
        except Exception:
            return None  # Its parameters cannot be set, which its fit will report.
        return data.joined(model)

    def _fit_fingerprint(self, task: FitTask, index: int) -> Fingerprint | None:
        """Return the fingerprint of one candidate's fit in a task, whose digest is its key, or None if it has none."""
        if index not in self._candidate_fingerprints:
            self._candidate_fingerprints[index] = self._candidate_fingerprint(self._candidates[index])
        if (candidate := self._candidate_fingerprints[index]) is None:
            return None
        if task not in self._task_fingerprints:
            self._task_fingerprints[task] = self._task_fingerprint(task)
        if (rows := self._task_fingerprints[task]) is None:
            return None
        return candidate.joined(rows)

    def _task_fingerprint(self, task: FitTask) -> Fingerprint | None:
        """Fingerprint a task's rows, reader and stopping rule. If that cannot be done, record why and return None."""
        rows = [part.astype("int64") for part in (task.split.train, *task.parts)]
        leads = [(index, lead.utilities, lead.trees) for index, lead in sorted(task.leads.items())]
        try:
            return fingerprint(*rows, task.seen_rows, task.reader, task.judge and (task.judge.identity, leads))
        except Uncacheable as reason:
            self.note_uncached(f"a change to the scoring might go unnoticed: {reason}")
            return None

    def _origin(self, index: int) -> str:
        """Return the origin with which this run marks the candidate's fits in the cache."""
        return self._confirmed_origin.get(index, f"{self._run_id}/{index}")

    def slots(self, task: FitTask, indexes: Sequence[int]) -> dict[int, Slot]:
        """Return, by candidate index, where to store each of these fits that can be cached."""
        fingerprints = {index: self._fit_fingerprint(task, index) for index in indexes}
        return {index: Slot(fit.digest, self._origin(index)) for index, fit in fingerprints.items() if fit}

    def imports(self, task: FitTask, indexes: Sequence[int]) -> dict[int, frozenset[str]]:
        """Return, for each of these fits that runs code of the user's, the modules that the code imports."""
        fingerprints = {index: self._fit_fingerprint(task, index) for index in indexes}
        return {index: fit.imports for index, fit in fingerprints.items() if fit and not fit.is_proof}

    def _load_unless_edited(self, fit: Fingerprint) -> Outcome | None:
        """Return the stored fit, unless a module that it had loaded has been edited since."""
        stored = self._cache.load(fit.digest) if self._cache else None
        for module in stored.modules.values() if stored else ():
            # A file that is not here may be a remote worker's. The repeated fit then tells whether it has changed.
            if module.file and self._source_digest(module.file) not in (module.source, None):
                return None
        return stored

    def to_repeat(self, tasks: Sequence[FitTask]) -> dict[FitTask, list[int]]:
        """Choose the stored fits to run again as a check, and return their candidates' indexes by task.

        For each candidate and origin whose fingerprint is not proof, the chosen fits together use every row that its
        stored fits do.
        """
        chosen: dict[FitTask, list[int]] = {}
        if self._cache is None or all(fit.is_proof for fit in self._fit_fingerprints(tasks)):
            return chosen
        for task in sorted(tasks, key=lambda task: -_rows_used((task,)).sum()):
            rows = _rows_used((task,))
            for index in task.candidates:
                fit = self._fit_fingerprint(task, index)
                stored = self._load_unless_edited(fit) if fit and not fit.is_proof else None
                if stored is None or stored.origin == self._origin(index):
                    continue
                earlier = self._repeated.get((index, stored.origin), ())
                if not earlier or not self._rows_used(earlier)[rows].all():
                    self._repeated[index, stored.origin] = (*earlier, task)
                    chosen.setdefault(task, []).append(index)
        return chosen

    def _fit_fingerprints(self, tasks: Sequence[FitTask]) -> Iterator[Fingerprint]:
        """Yield the fingerprint of every fit in these tasks that has one."""
        return filter(None, (self._fit_fingerprint(task, index) for task in tasks for index in task.candidates))

    def compare(self, task: FitTask, index: int, repeated: Outcome) -> None:
        """Record whether a repeated fit agrees with the stored one. If not, replace or drop the stored one."""
        fit = self._fit_fingerprint(task, index)
        assert self._cache and fit
        stored = self._cache.load(fit.digest)
        if stored is None or stored.origin is None:
            return
        agrees = _outcomes_agree(stored, repeated)
        self._agrees[index, stored.origin] = agrees and self._agrees.get((index, stored.origin), True)
        if agrees:
            if self._rows_used((task,)).all() and len(self._repeated[index, stored.origin]) == 1:
                self._confirmed_origin.setdefault(index, stored.origin)
        elif repeated.failure:
            self._cache.drop(fit.digest)
        else:
            self._cache.store(Slot(fit.digest, self._origin(index)), repeated)

    def load(self, task: FitTask, index: int) -> Outcome | None:
        """Return the stored outcome of a fit if it can be trusted, else None. An unconfirmed entry is deleted."""
        fit = self._fit_fingerprint(task, index)
        if self._cache is None or fit is None or (stored := self._load_unless_edited(fit)) is None:
            return None
        if fit.is_proof or stored.origin == self._origin(index) or self._agrees.get((index, stored.origin)):
            return stored
        self._cache.drop(fit.digest)
        return None


def _rows_used(tasks: tuple[FitTask, ...]) -> Mask:
    """Mark the rows that any of these tasks trains on or predicts."""
    is_used = np.zeros(tasks[0].split.rows, bool)
    for task in tasks:
        for rows in (task.split.train, *task.parts):
            is_used[rows] = True
    return is_used


def _outcomes_agree(stored: Outcome, repeated: Outcome) -> bool:
    """Say whether a repeated fit succeeded with the stored one's code, and gave its arrays up to rounding."""
    if (
        repeated.failure
        or len(stored.parts) != len(repeated.parts)
        or not modules_agree(stored.modules, repeated.modules)
    ):
        return False
    for old, new in zip([*stored.parts, stored.seen or {}], [*repeated.parts, repeated.seen or {}], strict=True):
        if old.keys() != new.keys() or not all(_equal_but_for_rounding(old[name], new[name]) for name in old):
            return False
    return True


def _equal_but_for_rounding(old: NDArray[np.generic], new: NDArray[np.generic]) -> bool:
    """Say whether two arrays are equal, allowing floats to differ as sums in another order would."""
    if old.shape != new.shape or old.dtype.kind != "f" or new.dtype.kind != "f":
        return np.array_equal(old, new)
    finite = old[np.isfinite(old)]
    spread = float(np.ptp(finite)) if finite.size else 0.0
    return bool(np.allclose(old, new, _ROUNDING_OF_SIZE, _ROUNDING_OF_RANGE * spread, equal_nan=True))
