"""From a grid to its candidates, with every parameter's name checked before any fit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from math import prod
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline

from truescore.errors import InputError, arg, check_whole, quote, unknown
from truescore.fitting.problem import Candidate
from truescore.fitting.splits import check_fit_count

# A name this like a listed one is a slip. Real neighbours, such as colsample_bynode and _bytree, are less alike.
_MISSPELT = 0.9


@dataclass(eq=False)
class Grid:
    """A search's candidates, to which its strategy may add. `settings` use the names as given."""

    model: Any
    seed: int
    # Each parameter's full name.
    paths: dict[str, str]
    # The parameters that were given as lists, and so have edges.
    listed: set[str]
    settings: list[dict[str, Any]] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.candidates)

    def add(self, setting: Mapping[str, Any]) -> int:
        """The new candidate's index."""
        self.settings.append(dict(setting))
        params = {self.paths[name]: value for name, value in setting.items()}
        self.candidates.append(Candidate(self.model, params, self.seed))
        return len(self) - 1

    def unlisted(self) -> list[str]:
        """The parameters that the model takes without listing them, and so would also take if misspelt."""
        by_names = {tuple(candidate.params): candidate for candidate in self.candidates}
        swapped = {name for one in self.candidates for name, value in one.params.items() if hasattr(value, "fit")}
        paths = dict.fromkeys(name for names in by_names for name in names if name.partition("__")[0] not in swapped)
        known = self.model.get_params(deep=True)
        return [path.rpartition("__")[2] for path in paths if path not in known]

    def variants(self) -> Iterator[Any]:
        """One model for each way in which the grid swaps parts in."""
        by_parts = {
            tuple(id(value) for value in candidate.params.values() if hasattr(value, "fit")): candidate
            for candidate in self.candidates
        }
        return (candidate.build() for candidate in by_parts.values())


def make_grid(model: Any, param_grid: Any, n_iter: int | None, seed: int, training_sets: int) -> Grid:
    grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
    if not isinstance(grids, Sequence) or not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise InputError(
            f'{arg("param_grid")} must map names to lists of values, such as {{"C": [0.1, 1, 10]}}, or be a list of '
            "such.",
            argument="param_grid",
        )
    grids = [{name: _values(name, values, n_iter) for name, values in grid.items()} for grid in grids]
    full = [{name: _full_name(model, name, grid) for name in grid} for grid in grids]
    size = sum(prod(len(values) if isinstance(values, list) else np.inf for values in grid.values()) for grid in grids)
    if n_iter is not None:
        check_whole("n_iter", n_iter, 1)
    check_fit_count(int(min(size, n_iter or size)) * training_sets)
    paths = {name: path for mapping in full for name, path in mapping.items()}
    listed = {name for grid in grids for name, values in grid.items() if isinstance(values, list)}
    made = Grid(model, seed, paths, listed)
    is_whole = n_iter is None or n_iter >= size
    for setting in ParameterGrid(grids) if is_whole else ParameterSampler(grids, n_iter, random_state=seed):
        made.add(setting)
    return made


def _values(name: str, values: Any, n_iter: int | None) -> Any:
    if hasattr(values, "rvs"):
        if n_iter is None:
            raise InputError(
                f"{quote(name)} is a distribution, which cannot be tried in full. Set {arg('n_iter')} to sample it.",
                argument="n_iter",
            )
        return values
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
        raise InputError(
            f"The values of {quote(name)} must be a list with at least one, but are {values!r}. Put them in brackets.",
            argument="param_grid",
        )
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _full_name(model: Any, name: str, grid: Mapping[str, Any]) -> str:
    """The parameter's name in the whole model. A bare name may be one of the final step's."""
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
    known = list(model.get_params(deep=True))
    final = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    in_final = [path for path in sorted(known, key=len, reverse=True) if final and path.startswith(final)]
    short = {path.rpartition("__")[2]: path for path in in_final}
    if name in known or name in short:
        return name if name in known else short[name]
    # The boosting libraries take parameters that they do not list, and misspellings too.
    owner, _, last = name.rpartition("__")
    siblings = [path.rpartition("__")[2] for path in known if path.startswith(owner)]
    has_swapped_letters = any(sorted(last) == sorted(sibling) for sibling in siblings)
    if not has_swapped_letters and not get_close_matches(last, siblings, cutoff=_MISSPELT):
        for path in (name, final + name):
            with suppress(ValueError, TypeError, AttributeError):
                clone(model).set_params(**{path: example})
                return path
    raise unknown("parameter", name, known if "__" in name or not short else sorted(short), most=30)
