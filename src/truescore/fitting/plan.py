"""A plan finds the distinct work: which candidates share a pipeline's first steps, or one large fit."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from numbers import Integral
from typing import Any

from sklearn.pipeline import Pipeline

from truescore.data.arrays import Rows
from truescore.fitting.cache import Slot
from truescore.fitting.problem import Candidate
from truescore.fitting.readers import Reader
from truescore.fitting.splits import Split
from truescore.fitting.stages import size_parameters
from truescore.fitting.stopping import Judge, Lead


@dataclass(frozen=True, eq=False)
class FitTask:
    """A request to fit some candidates on one training set, and to read each on these parts of the rows."""

    split: Split
    parts: tuple[Rows, ...]
    candidates: Sequence[int]
    reader: Reader
    # These training rows are read as well, for the gap between training and test. A failure there is no failed fit.
    seen_rows: Rows | None = None
    # With a judge, a candidate that has `sizes` stops when more trees no longer help.
    judge: Judge | None = None
    # The judge scores the parts at these positions, each against its lead.
    leads: Mapping[int, Lead] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Planned:
    """A candidate with its index, numbers that tell which steps it shares with others, and its number of trees."""

    index: int
    candidate: Candidate
    # Equal first entries mean equal first steps. The last stands for the final step apart from its size.
    steps: tuple[int, ...]
    size: int | None


@dataclass(frozen=True, eq=False)
class Job:
    """The fits of one task that one worker runs in one go. `slots` are their places in the cache."""

    task: FitTask
    fits: list[Planned]
    slots: dict[int, Slot]
    # For each fit that runs code of the user's under a cache, these are the modules that the code imports as it runs.
    imports: Mapping[int, frozenset[str]] = field(default_factory=dict)

    def singly(self) -> Iterator["Job"]:
        """Yield a separate job for each of this job's fits."""
        return (replace(self, fits=[fit]) for fit in self.fits)


class Planner:
    """Numbers each distinct chain of pipeline steps, so that candidates can tell which steps they share."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def plan(self, index: int, candidate: Candidate) -> Planned:
        """Return the candidate with the number of each chain of its first steps, and its number of trees."""
        steps, size = _step_settings(candidate)
        chains = [(id(candidate.base), *steps[: depth + 1]) for depth in range(len(steps))]
        return Planned(
            index, candidate, tuple(self._numbers.setdefault(chain, len(self._numbers)) for chain in chains), size
        )


def final_step(model: Any, params: Mapping[str, Any]) -> tuple[Any, str]:
    """Return the estimator that predicts under these parameters, and the prefix of its parameters' names."""
    names = _step_names(model, params)
    return (params.get(names[-1], model.steps[-1][1]), f"{names[-1]}__") if names else (model, "")


def _step_names(model: Any, params: Mapping[str, Any]) -> list[str]:
    """Return the names of a pipeline's steps, or none if it is no pipeline or a parameter belongs to no step."""
    names = [name for name, _ in model.steps] if type(model) is Pipeline else []
    return names if all(name.partition("__")[0] in names for name in params) else []


def size_path(model: Any, params: Mapping[str, Any]) -> str | None:
    """Return the name in `params` that sets the final step's number of trees, or None if there is none."""
    final, prefix = final_step(model, params)
    return next((prefix + name for name in size_parameters(final) if prefix + name in params), None)


def is_size(value: object) -> bool:
    """Say whether the value is a whole number above zero, as a number of trees must be."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def _step_settings(candidate: Candidate) -> tuple[list[Hashable], int | None]:
    """Return a hashable key of the candidate's settings for each step, and its number of trees apart from those.

    The number is None unless the candidate sets a single one.
    """
    base = candidate.base
    params = dict(candidate.params)
    names = _step_names(base, params)
    path = size_path(base, params)
    size = None
    if path and is_size(params[path]) and not candidate.sizes:
        size = params.pop(path)
    settings = [(name, _value_key(value)) for name, value in sorted(params.items())]
    by_step = [tuple(item for item in settings if item[0].partition("__")[0] == name) for name in names] or [
        tuple(settings)
    ]
    return [*by_step[:-1], (by_step[-1], size is None)], None if size is None else int(size)


def _value_key(value: Any) -> object:
    """Return a key that tells a parameter's values apart: by type and value if plain, and otherwise by identity.

    1, 1.0 and True are equal in Python, but not as max_features.
    """
    return (type(value), value) if isinstance(value, str | int | float | Integral | None) else id(value)


def families(fits: Sequence[Planned]) -> Iterator[list[Planned]]:
    """Group consecutive candidates that differ only in their number of trees, so that one fit can serve each group."""
    for _, run in groupby(fits, lambda fit: (fit.steps, fit.size is None and fit.index)):
        yield list(run)


def job_batches(fits: list[Planned], job_size: int) -> Iterator[list[Planned]]:
    """Divide fits into batches of about `job_size`, with those that share steps together, the largest first."""
    batch: list[Planned] = []
    for family in families(sorted(fits, key=lambda fit: (fit.steps, -(fit.size or 0)))):
        # A pipeline's first steps are fitted again in each job, so such a job is allowed to grow.
        sharing = bool(batch) and len(family[0].steps) > 1 and family[0].steps[0] == batch[-1].steps[0]
        if len(batch) >= job_size * (4 if sharing else 1):
            yield batch
            batch = []
        batch += family
    if batch:
        yield batch
