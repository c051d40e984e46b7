"""Training runs among item scores: telling a model's runs apart, and joining them again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from truescore.data.arrays import Codes, Floats, Rows, check_distinct, check_rows, count_pairs, factorize, vector
from truescore.data.labels import plain
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.row_order import row_codes
from truescore.data.runs import Recipes, run_name
from truescore.errors import Input, InputError, arg, at_row, quote
from truescore.io.run_columns import unnamed_runs
from truescore.tasks.items.inputs import ItemInputs

# Runs that are trained anew for each item, as for data sets, are taken for lucky this rarely.
_FALSE_ALARMS = 0.005
_ROUNDING = 1e-12


def split_into_runs(
    given: ItemInputs, models: Codes, names: Sequence[str], rows: Rows, input_rows: int
) -> tuple[Codes, list[str], Recipes]:
    """Return each sample's run in place of its model, the runs' names, and their recipes.

    `rows` are the samples' rows in the input. A run's label is local to its model.
    """
    if given.item is None:
        raise InputError(
            f"With {arg('run')}, set {arg('item')} too, so that the runs' scores can be paired.", argument="item"
        )
    labels = factorize(vector(given.run, Input("run")))
    check_rows({Input("score"): input_rows, Input("run"): len(labels.codes)})
    # A model that was not trained here, or only once, may leave its label empty, which has the code -1.
    width = len(labels.values) + 1
    pairs = factorize(models.astype(np.int64) * width + labels.codes[rows] + 1)
    runs: dict[str, list[str]] = {}
    for model, label in zip(*np.divmod(pairs.values, width), strict=True):
        name = names[model]
        if runs.get(name) == [name]:
            row = int(rows[np.argmax((models == model) & (labels.codes[rows] < 0))])
            raise Input("run").error(
                f"{arg('run')} is empty {at_row(row)}, but other rows of {quote(name)} name their run. Fill in the "
                "run, or leave those rows out.",
                row,
            )
        runs.setdefault(name, []).append(run_name(name, plain(labels.values[label - 1])) if label else name)
    if len(runs) < len(names):
        lacking = next(name for name in names if name not in runs)
        raise InputError(f"{quote(lacking)} has no scores. Leave that model out.", argument="score")
    recipes = {name: members for name, members in runs.items() if len(members) > 1}
    run_names = [run for name in names for run in recipes.get(name, [name])]
    check_distinct([*run_names, *recipes], "models or runs")
    return pairs.codes, run_names, Recipes(recipes)


def pooled_seed_notes(given: ItemInputs, items: Codes, models: Codes, rows: Rows) -> list[str]:
    """Refuse a column of seeds that tells the samples of one model and item apart, or return a note on pooling it."""
    if given.is_only_ranked and (given.run is not None or given.recipes):
        return ["Each model's scores were averaged over its training runs before the models were ranked."]
    if not given.seeds:
        return []
    distinct = factorize(items.astype(np.int64) * (int(models.max()) + 1) + models)
    if len(distinct.values) == len(items):
        return []
    for name, column in given.seeds.items():
        seeds = row_codes(column, Input(column=name))[rows]
        of_cell = np.empty(len(distinct.values), seeds.dtype)
        of_cell[distinct.codes] = seeds
        if np.array_equal(of_cell[distinct.codes], seeds):
            continue
        if not given.is_only_ranked:
            raise unnamed_runs(
                name, "A model has scores of the same item", "the rows are mere samples of one trained model"
            )
        return [
            f"Each model's scores were averaged over the values of column {quote(name)} before the models were ranked."
        ]
    return []


def has_lucky_runs(scores: Floats, cells: Rows, models: Codes, labels: Codes | Rows) -> bool:
    """Say whether some runs score above their model's other runs on more items than chance allows.

    A cell is one model on one item, and `labels` tell its runs apart. As in Friedman's test, every cell counts alike.
    """
    is_scored = ~np.isnan(scores)
    runs = factorize((models.astype(np.int64) * (int(labels.max()) + 1) + labels)[is_scored])
    count = len(runs.values)
    pairs = factorize(cells[is_scored] * count + runs.codes)
    values = np.bincount(pairs.codes, scores[is_scored]) / np.bincount(pairs.codes)
    cell, run = np.divmod(pairs.values, count)
    sizes = np.bincount(cell)[cell]
    deviations = values - np.bincount(cell, values)[cell] / sizes
    spreads = np.sqrt(np.bincount(cell, deviations**2)[cell] / sizes)
    varies = spreads > _ROUNDING * np.abs(values)
    standardised = np.divide(deviations, spreads, out=np.zeros(len(values)), where=varies)
    sums, squares = (np.bincount(run, standardised**power, count) for power in (1, 2))
    if not (is_telling := squares > 0).any():
        return False
    # The deviations of a model's runs add up to zero, which costs one degree of freedom.
    owners = runs.values[is_telling] // (int(labels.max()) + 1)
    freedom = 1 - 1 / np.bincount(owners)[owners]
    return bool(chdtrc(freedom.sum(), freedom @ (sums[is_telling] ** 2 / squares[is_telling])) < _FALSE_ALARMS)


def check_not_sliced_by_run(runs: Codes, models: Codes, parts: Codes, are_items_split: bool) -> None:
    """Refuse slices that divide the items so that each part has only one run of each model."""
    if are_items_split and count_pairs(parts, runs) == count_pairs(parts, models):
        raise InputError(
            f"A column of {arg('by')} tells the runs apart, but every slice needs all runs. Leave out that column.",
            argument="by",
        )


def check_no_humans(has_humans: bool, recipes: Recipes) -> None:
    """Refuse human labels for a model with several runs."""
    if has_humans and recipes:
        raise InputError(
            f"{arg('human')} is not supported for a model with several training runs. Evaluate one run, or leave out "
            f"{arg('human')}.",
            argument="human",
        )


def merged_into_recipes(models: Codes, names: Sequence[str], recipes: Recipes) -> tuple[Codes, list[str]]:
    """Return each sample's model and the models' names, given samples whose models may stand for runs."""
    recipe_of = {run: recipe for recipe, runs in recipes.runs.items() for run in runs}
    owners = [recipe_of.get(name, name) for name in names]
    places = {name: place for place, name in enumerate(dict.fromkeys(owners))}
    return np.array([places[name] for name in owners], np.int32)[models], list(places)


def with_runs(data: Predictions, runs: dict[str, Output], recipes: Recipes) -> Predictions:
    """Give each recipe's output, which pools the samples of all its runs, the output of every run."""
    folded = recipes.folded(replace(data, models=runs))
    models = {name: replace(output, runs=folded.models[name].runs) for name, output in data.models.items()}
    return replace(folded, models=models)
