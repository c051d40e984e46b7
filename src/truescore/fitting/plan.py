"""Planning the distinct work: which candidates share a pipeline's first steps, or one large fit."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Integral
from typing import Any

from sklearn.pipeline import Pipeline

from truescore.data.arrays import Rows
from truescore.fitting.cache import Slot
from truescore.fitting.problem import Candidate
from truescore.fitting.readers import Reader
from truescore.fitting.splits import Split
from truescore.fitting.stages import size_parameter


@dataclass(frozen=True, eq=False)
class FitTask:
    """Fit some candidates on one training set, and read each on these parts."""

    split: Split
    parts: tuple[Rows, ...]
    candidates: Sequence[int]
    reader: Reader
    # Training rows to read as well, for the gap between training and test. A failure there is no failed fit.
    seen_rows: Rows | None = None


@dataclass(frozen=True, eq=False)
class Planned:
    index: int
    candidate: Candidate
    # Equal first entries mean equal first steps. The last stands for the final step apart from its size.
    steps: tuple[int, ...]
    size: int | None


@dataclass(frozen=True, eq=False)
class Job:
    """What one worker does in one go. `slots` are the fits' places in the cache."""

    task: FitTask
    fits: list[Planned]
    slots: dict[int, Slot]

    def singly(self) -> Iterator["Job"]:
        return (replace(self, fits=[fit]) for fit in self.fits)


def plan_candidates(candidates: Sequence[Candidate]) -> list[Planned]:
    numbers: dict[Hashable, int] = {}
    planned = []
    for index, candidate in enumerate(candidates):
        steps, size = _step_settings(candidate)
        keys = [
            numbers.setdefault((id(candidate.base), *steps[: depth + 1]), len(numbers)) for depth in range(len(steps))
        ]
        planned.append(Planned(index, candidate, tuple(keys), size))
    return planned


def _step_settings(candidate: Candidate) -> tuple[list[Hashable], int | None]:
    base, params = candidate.base, dict(candidate.params)
    names = [name for name, _ in base.steps] if type(base) is Pipeline else []
    if not all(name.partition("__")[0] in names for name in params):
        names = []
    final, prefix = (params.get(names[-1], base.steps[-1][1]), f"{names[-1]}__") if names else (base, "")
    size = params.get(size_name := f"{prefix}{size_parameter(final)}")
    if isinstance(size, Integral) and not isinstance(size, bool) and int(size) > 0:
        del params[size_name]
    else:
        size = None
    settings = [(name, _identity(value)) for name, value in sorted(params.items())]
    by_step = [tuple(item for item in settings if item[0].partition("__")[0] == name) for name in names] or [
        tuple(settings)
    ]
    return [*by_step[:-1], (by_step[-1], size is None)], None if size is None else int(size)


def _identity(value: Any) -> object:
    """1, 1.0 and True are equal in Python, but not as max_features."""
    return (type(value), value) if isinstance(value, str | int | float | Integral | None) else id(value)


def families(fits: Sequence[Planned]) -> Iterator[list[Planned]]:
    """Runs of candidates that one fit serves, the largest first."""
    for _, run in groupby(fits, lambda fit: (fit.steps, fit.size is None and fit.index)):
        yield list(run)


def jobs_for(task: FitTask, fits: list[Planned], slots: dict[int, Slot], most: int) -> Iterator[Job]:
    """The task's fits in jobs of about `most`, ordered so that those which share steps are together."""
    batch: list[Planned] = []
    for family in families(sorted(fits, key=lambda fit: (fit.steps, -(fit.size or 0)))):
        # A pipeline's first steps are fitted again in each job, so such a job is allowed to grow.
        sharing = bool(batch) and len(family[0].steps) > 1 and family[0].steps[0] == batch[-1].steps[0]
        if len(batch) >= most * (4 if sharing else 1):
            yield Job(task, batch, {fit.index: slots[fit.index] for fit in batch if fit.index in slots})
            batch = []
        batch += family
    if batch:
        yield Job(task, batch, {fit.index: slots[fit.index] for fit in batch if fit.index in slots})
