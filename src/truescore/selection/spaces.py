"""One model's search space, with every parameter's name checked before any fit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from math import ceil, inf, log, prod
from random import Random
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline

from truescore.errors import InputError, arg, quote, unknown
from truescore.fitting.aliases import boosting_library, heeded_name, is_library_name, main_name
from truescore.fitting.boosters import withdrawn_defaults
from truescore.fitting.plan import final_step, is_size, size_path
from truescore.fitting.splits import MAX_FITS
from truescore.fitting.stages import is_booster

# A name this like a listed one is a slip. Real neighbours, such as colsample_bynode and _bytree, are less alike.
_MISSPELT = 0.9
# From a range or a long list, sizes are taken this many times apart. A score is nearly flat over such a step.
_SIZE_STEP = 1.5
_MOST_LISTED_SIZES = 30
# This many draws show which sizes a distribution gives.
_SIZES_DRAWN = 500


@dataclass(frozen=True, eq=False)
class Space:
    """One model and the parameter values to search for it. `grids` and `paths` use the names as the user gave them."""

    model: Any
    grids: list[dict[str, Any]]
    # This maps each parameter to its full name in the model, such as "svc__C".
    paths: dict[str, str]
    # The model has a name only where several compete.
    name: str | None = None
    # These settings are known to be good, and are tried first.
    first: Mapping[str, Any] | None = None
    # In a race, a booster's number of trees is no candidate of its own.
    is_raced: bool = False
    # A built-in model's settings are our defaults, which give way to the user's.
    is_built_in: bool = False

    @cached_property
    def _parts(self) -> dict[str, Any]:
        """The model under "", and each of its steps and parameters under its full name."""
        return {"": self.model, **self.model.get_params(deep=True)}

    def owner(self, path: str, params: Mapping[str, Any]) -> Any:
        """Return the estimator that takes this parameter, once `params` have swapped in any steps."""
        place = path.rpartition("__")[0]
        for swapped in sorted(params, key=len, reverse=True):
            if place == swapped:
                return params[swapped]
            if place.startswith(f"{swapped}__") and hasattr(params[swapped], "get_params"):
                return params[swapped].get_params(deep=True).get(place.removeprefix(f"{swapped}__"))
        return self._parts.get(place)

    def heeded_paths(self, setting: Mapping[str, Any]) -> dict[str, str]:
        """Return each name's path in the whole model, ending in the name that a booster heeds for that parameter."""
        params = {self.paths[name]: value for name, value in setting.items()}
        paths: dict[str, str] = {}
        names_by_parameter: dict[str, str] = {}
        for name in setting:
            place, separator, last = self.paths[name].rpartition("__")
            owner = self.owner(self.paths[name], params)
            paths[name] = place + separator + heeded_name(owner, last)
            earlier = names_by_parameter.setdefault(place + separator + main_name(owner, last), name)
            if earlier != name:
                raise InputError(
                    f"{quote(earlier)} and {quote(name)} are two names for one parameter. Keep one of them.",
                    argument="param_grid",
                )
        return paths

    def full(self, setting: Mapping[str, Any]) -> dict[str, Any]:
        """Return what `set_params` needs to give the model this setting."""
        params = {path: setting[name] for name, path in self.heeded_paths(setting).items()}
        if self.is_built_in:
            for place in _booster_places(self._parts):
                given = {path.removeprefix(f"{place}__"): value for path, value in params.items()}
                restored = withdrawn_defaults(self._parts[place], given)
                params |= {f"{place}__{name}": value for name, value in restored.items()}
        return params

    def is_listed(self, name: str) -> bool:
        """Say whether a parameter's values were given as a list, and not as a range or distribution."""
        return any(isinstance(grid.get(name), list) for grid in self.grids)

    @cached_property
    def _grids_to_sample(self) -> list[dict[str, Any]]:
        """The grids that candidates are drawn from. In a race, a booster's numbers of trees count as one value."""
        grids = []
        for grid in self.grids:
            steps = {name: values[0] for name, values in grid.items() if isinstance(values, list)}
            setting = dict.fromkeys(grid) | steps
            example = self.full(setting)
            size = size_path(self.model, example)
            name = next((name for name, path in self.heeded_paths(setting).items() if path == size), None)
            is_tuned = self.is_raced and is_booster(final_step(self.model, example)[0])
            grids.append(grid | {name: _as_sizes(grid[name])} if name and is_tuned else grid)
        return grids

    @property
    def size(self) -> float:
        """The number of candidates, which is infinite if a parameter has a range."""
        return sum(prod(map(_count_values, grid.values())) for grid in self._grids_to_sample)

    def settings(self, most: int | None, seed: int) -> Iterator[dict[str, Any]]:
        """Yield the settings to try: all in order, or a random sample for `most` of them, after any `first`.

        A race of listed values gets the whole grid shuffled, so that a smaller sample is the start of a larger one.
        """
        if self.first is not None:
            sizes = {
                name: values.sizes
                for name, values in self._grids_to_sample[0].items()
                if isinstance(values, _RangeOfSizes)
            }
            yield {**self.first, **sizes}
        if self.size == inf:
            yield from ParameterSampler(self._grids_to_sample, most or MAX_FITS, random_state=seed)
            return
        whole = ParameterGrid(
            [{name: _listed(values) for name, values in grid.items()} for grid in self._grids_to_sample]
        )
        if most is None or (most >= self.size and not self.is_raced):
            yield from whole
        elif not self.is_raced:
            yield from ParameterSampler(self._grids_to_sample, most, random_state=seed)
        else:
            yield from (whole[index] for index in _shuffled(len(whole), seed))


def _shuffled(count: int, seed: int) -> Iterator[int]:
    """Yield the numbers below `count` in random order, lazily, since a grid may be far too large to list."""
    rng = Random(seed)
    moved = dict[int, int]()
    for place in range(count):
        other = rng.randrange(place, count)
        yield moved.get(other, other)
        moved[other] = moved.pop(place, place)


class Sizes(tuple[int, ...]):
    """A booster's numbers of trees, the smallest first, all of which one fit serves."""


@dataclass(frozen=True)
class _RangeOfSizes:
    """Stands in for the user's distribution of a booster's number of trees, and always draws the same `sizes`."""

    given: Any
    sizes: Sizes

    def rvs(self, random_state: Any) -> Sizes:
        # The draw keeps the other parameters' values the same as without a race.
        self.given.rvs(random_state=random_state)
        return self.sizes


def _as_sizes(values: Any) -> Any:
    """Turn a list or distribution of numbers of trees into one value that holds several `Sizes`.

    Values that are not two or more numbers of trees are returned as they are.
    """
    state = np.random.RandomState(0)
    tried = values if isinstance(values, list) else [values.rvs(random_state=state) for _ in range(_SIZES_DRAWN)]
    if not all(map(is_size, tried)) or len(set(tried)) < 2:
        return values
    distinct = np.unique(tried)
    if isinstance(values, list) and len(distinct) <= _MOST_LISTED_SIZES:
        return [Sizes(distinct.tolist())]
    least, most = distinct[0], distinct[-1]
    wanted = np.geomspace(least, most, max(ceil(log(most / least, _SIZE_STEP)), 2) + 1)
    sizes = Sizes(np.unique(distinct[np.abs(np.subtract.outer(wanted, distinct)).argmin(axis=1)]).tolist())
    return [sizes] if isinstance(values, list) else _RangeOfSizes(values, sizes)


def _listed(values: Any) -> Any:
    """Return a parameter's values as they are, but a range of sizes as a list of its one value."""
    return [values.sizes] if isinstance(values, _RangeOfSizes) else values


def _count_values(values: Any) -> float:
    """Return how many values a parameter has, which is infinite for a distribution."""
    return len(_listed(values)) if isinstance(_listed(values), list) else inf


def make_space(model: Any, param_grid: Any) -> Space:
    """Check a user's `param_grid` against the model, and return it as a Space."""
    grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
    if not isinstance(grids, Sequence) or not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise InputError(
            f'{arg("param_grid")} must map names to lists of values, such as {{"C": [0.1, 1, 10]}}, or be a list of '
            "such mappings.",
            argument="param_grid",
        )
    checked = [{name: _checked_values(name, values) for name, values in grid.items()} for grid in grids]
    return Space(model, checked, {name: _full_name(model, name, grid) for grid in checked for name in grid})


def lists_parameter(model: Any, name: str) -> bool:
    """Say whether the model or any of its steps has a parameter of this name in `get_params`."""
    return any(name in (path, path.rpartition("__")[2]) for path in model.get_params(deep=True))


def knows_alias(model: Any, name: str) -> bool:
    """Say whether a booster in the model has this among its library's names."""
    return any(is_library_name(part, name) for part in (model, *model.get_params(deep=True).values()))


def _booster_places(parts: Mapping[str, Any]) -> list[str]:
    """Return the full names of those parts of a model that are a boosting library's estimators."""
    return [place for place, part in parts.items() if boosting_library(part)]


def _checked_values(name: str, values: Any) -> Any:
    """Return a parameter's values as a list or a distribution, and refuse anything else."""
    if hasattr(values, "rvs"):
        return values
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
        raise InputError(
            f"The values of {quote(name)} must be a list with at least one value, but are {values!r}. Put them in "
            "brackets.",
            argument="param_grid",
        )
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _full_name(model: Any, name: str, grid: Mapping[str, Any]) -> str:
    """Return a parameter's full name in the model, checking it against each step that the grid swaps in."""
    # A grid may swap in other steps, and the name must then fit each of them.
    swaps = [
        {key: value}
        for key, values in grid.items()
        if name.startswith(f"{key}__") and isinstance(values, list)
        for value in values
    ]
    variants = [clone(model).set_params(**swap) for swap in swaps if swap.keys() <= model.get_params().keys()]
    example = grid[name][0] if isinstance(grid[name], list) else grid[name].rvs(random_state=0)
    return [_path_in(variant, name, example) for variant in variants or [model]][-1]


def _path_in(model: Any, name: str, example: Any) -> str:
    """Return the name by which `set_params` reaches a parameter, or refuse it as unknown.

    A bare name may be one of the final step's. A name that the model does not list passes if a booster knows it, or if
    it looks like no misspelling and the model accepts the `example` value.
    """
    parts = model.get_params(deep=True)
    known = list(parts)
    final = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    in_final = [path for path in sorted(known, key=len, reverse=True) if final and path.startswith(final)]
    short = {path.rpartition("__")[2]: path for path in in_final}
    if name in known or name in short:
        return name if name in known else short[name]
    # The boosting libraries take parameters that they do not list, and misspellings too.
    owner, _, last = name.rpartition("__")
    # For several labels, the final step holds the booster.
    inner = [f"{place}__{name}" for place in _booster_places(parts) if final and place.startswith(final)]
    paths = [name, final + name, *([] if owner else inner)]
    for path in paths:
        place = path.rpartition("__")[0]
        if is_library_name(parts.get(place) if place else model, last):
            return path
    siblings = [path.rpartition("__")[2] for path in known if path.startswith(owner)]
    has_swapped_letters = any(sorted(last) == sorted(sibling) for sibling in siblings)
    if "." not in name and not has_swapped_letters and not get_close_matches(last, siblings, cutoff=_MISSPELT):
        for path in paths:
            with suppress(ValueError, TypeError, AttributeError):
                clone(model).set_params(**{path: example})
                return path
    raise unknown("parameter", name, known if "__" in name or not short else sorted(short), most=30)
