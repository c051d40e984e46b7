"""From a grid to its candidates, with every parameter's name checked before any fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline

from truescore.errors import InputError, check_whole, quote, unknown
from truescore.fitting.models import seeded
from truescore.fitting.problem import Candidate
from truescore.fitting.splits import check_fit_count


@dataclass(frozen=True)
class Grid:
    """`settings` use the names as given, and `candidates` the full ones."""

    settings: list[dict[str, Any]]
    candidates: list[Candidate]
    # The names of the parameters that were given as lists, with their full names.
    listed: dict[str, str]


def make_grid(model: Any, param_grid: Any, n_iter: int | None, seed: int, training_sets: int) -> Grid:
    grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
    if not isinstance(grids, Sequence) or not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise InputError(
            '`param_grid` must map names to lists of values, such as {"C": [0.1, 1, 10]}, or be a list of such.'
        )
    grids = [{name: _values(name, values, n_iter, seed) for name, values in grid.items()} for grid in grids]
    full = [{name: _full_name(model, name, grid) for name in grid} for grid in grids]
    size = sum(prod(len(values) if isinstance(values, list) else np.inf for values in grid.values()) for grid in grids)
    if n_iter is not None:
        check_whole("n_iter", n_iter, 1)
    check_fit_count(int(min(size, n_iter or size)) * training_sets)
    settings = list(
        ParameterGrid(grids) if n_iter is None or n_iter >= size else ParameterSampler(grids, n_iter, random_state=seed)
    )
    names = {name: path for mapping in full for name, path in mapping.items()}
    candidates = [Candidate(model, {names[name]: value for name, value in setting.items()}) for setting in settings]
    return Grid(
        settings,
        candidates,
        {name: names[name] for grid in grids for name, values in grid.items() if isinstance(values, list)},
    )


def _values(name: str, values: Any, n_iter: int | None, seed: int) -> Any:
    if hasattr(values, "rvs"):
        if n_iter is None:
            raise InputError(
                f"{quote(name)} is a distribution, which cannot be tried in full. Set `n_iter` to sample it."
            )
        return values
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
        raise InputError(
            f"The values of {quote(name)} must be a list with at least one, but are {values!r}. Put them in brackets."
        )
    return [seeded(value, seed) for value in (values.tolist() if isinstance(values, np.ndarray) else values)]


def _full_name(model: Any, name: str, grid: Mapping[str, Any]) -> str:
    """The parameter's name in the whole model. A bare name may be one of the final step's."""
    # A grid may swap in other steps, and the name must then fit each of them.
    swaps = [
        {key: value}
        for key, values in grid.items()
        if name.startswith(f"{key}__") and isinstance(values, list)
        for value in values
    ]
    for variant in [clone(model).set_params(**swap) for swap in swaps if swap.keys() <= model.get_params().keys()] or [
        model
    ]:
        known = list(variant.get_params(deep=True))
        final = f"{variant.steps[-1][0]}__" if isinstance(variant, Pipeline) else None
        short = {
            path.rpartition("__")[2]: path
            for path in sorted(known, key=len, reverse=True)
            if final and path.startswith(final)
        }
        if name not in known and name not in short:
            raise unknown("parameter", name, known if "__" in name or not short else sorted(short), most=30)
    return name if name in known else short[name]
