"""Which models enter a search, each with its space, and whether they race."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any

from truescore.errors import InputError, arg, check_choice, quote
from truescore.fitting.boosters import own_space
from truescore.fitting.models import BOOSTERS, BUILT_IN
from truescore.selection.dataset import Dataset
from truescore.selection.grids import MODEL
from truescore.selection.spaces import Space, knows_alias, lists_parameter, make_space


def model_spaces(
    given: Mapping[str, Any], built: Mapping[str, Any], param_grid: Any, dataset: Dataset, are_named: bool
) -> list[Space]:
    """Return each model's search space: its share of `param_grid`, or else a built-in model's default space.

    `given` holds the built-in models' names where `built` holds their pipelines. `are_named` says that the user gave a
    list or mapping of models.
    """
    grids = _grids_by_model(built, param_grid) if are_named else dict.fromkeys(built, param_grid)
    spaces = []
    for name, model in built.items():
        if grids.get(name) is not None:
            space = make_space(model, grids[name])
        elif isinstance(given[name], str):
            space = _built_in_space(given[name], model, dataset)
        elif len(built) > 1:
            space = make_space(model, {})
        else:
            raise InputError(
                f"Only the built-in models ({', '.join(BUILT_IN)}) have a default grid. Set {arg('param_grid')}.",
                argument="param_grid",
            )
        if are_named and MODEL in space.paths:
            raise InputError(
                f"In a search over several models, the setting {quote(MODEL)} is reserved for the model's name. Give "
                "that pipeline step another name.",
                argument="param_grid",
            )
        spaces.append(replace(space, name=name if are_named else None, is_built_in=isinstance(given[name], str)))
    return spaces


def _built_in_space(name: str, model: Any, dataset: Dataset) -> Space:
    """Return the default search space of a built-in model. A booster's starts with its current settings."""
    if name not in BOOSTERS:
        return make_space(model, dataset.learning.grids[name])
    ranges = own_space(name, len(dataset.truth))
    defaults = getattr(model[-1], "estimator", model[-1]).get_params()
    return replace(make_space(model, ranges), first={key: defaults.get(key, False) for key in sorted(ranges)})


def _grids_by_model(models: Mapping[str, Any], param_grid: Any) -> Mapping[str, Any]:
    """Divide `param_grid` among the models, and return {model: its grid}.

    A key is a model's name, "model.parameter", or a bare parameter, which goes to each model that takes it.
    """
    if param_grid is None:
        return {}
    if not isinstance(param_grid, Mapping):
        raise InputError(f"For several models, give {arg('param_grid')} as {{model: space}}.", argument="param_grid")
    grids: dict[str, Any] = {}
    for key, values in param_grid.items():
        owner, _, parameter = str(key).rpartition(".")
        if key in models:
            grids[key] = values
        elif owner or isinstance(values, Mapping) or values is None:
            check_choice("param_grid", owner or key, models, "model in this search named")
            grids[owner] = {**grids.get(owner, {}), parameter: values}
        elif takers := _models_taking(models, key):
            grids |= {name: {**grids.get(name, {}), key: values} for name in takers}
        else:
            raise InputError(
                f"None of the models lists a parameter {quote(key)}. Check its spelling, or name its model, as in "
                f"{next(iter(models))}.{key}.",
                argument="param_grid",
            )
    return grids


def _models_taking(models: Mapping[str, Any], parameter: str) -> list[str]:
    """Return the models that list the parameter or, if none does, the boosters that know it by another name."""
    listing = [name for name, model in models.items() if len(models) == 1 or lists_parameter(model, parameter)]
    return listing or [name for name, model in models.items() if knows_alias(model, parameter)]


def is_raced(race: object, budget: object, spaces: list[Space]) -> bool:
    """Check the `race` and `budget` arguments, and say whether the search is a race."""
    check_choice("race", race, (True, False, None))
    if budget is None:
        return any(space.first is not None for space in spaces) if race is None else bool(race)
    if isinstance(budget, bool) or not isinstance(budget, Real) or not 0 < float(budget) < inf:
        raise InputError(
            f"{arg('budget')} must be a number of seconds above 0, but is {quote(budget)}.", argument="budget"
        )
    if race is False:
        raise InputError(
            f"A {arg('budget')} needs racing, which drops weak candidates early. Leave out {arg('race=False')}.",
            argument="race",
        )
    return True
