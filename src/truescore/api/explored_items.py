"""The argument `explore` of `evaluate_items`: its columns, with a value for each item."""

from dataclasses import replace

import numpy as np

from truescore.analysis.weak_spots.columns import bin_columns
from truescore.analysis.weak_spots.conditions import BinnedTable
from truescore.analysis.weak_spots.exploring import check_explorable
from truescore.api.explore_argument import ExploreRequest
from truescore.data.arrays import Rows, distinct
from truescore.data.predictions import Predictions
from truescore.data.slicing import named_columns
from truescore.errors import Input, InputError, arg
from truescore.io.searchable import Searchable, given_features
from truescore.tasks.items.inputs import ItemInputs
from truescore.tasks.items.ranks import MEAN_RANK
from truescore.tasks.items.traits import ItemRows, item_traits


def check_items_explorable(inputs: ItemInputs) -> None:
    """Refuse to search scores that human labels correct, or that are ranked."""
    if inputs.has_humans:
        raise InputError(
            f"{arg('explore')} cannot use human labels, so a weak spot could be the judge's mistake and not the "
            f"model's. Leave out the labels to explore the judge's scores, or name columns to slice by in {arg('by')}.",
            argument="explore",
        )
    if inputs.is_ranked:
        raise InputError(
            f"{arg('explore')} does not work with {MEAN_RANK}, since a model's rank also falls where the other models "
            f"are strong. Leave out {MEAN_RANK} to explore the scores, or name columns to slice by in {arg('by')}.",
            argument="explore",
        )


def items_to_explore(request: ExploreRequest, inputs: ItemInputs, data: Predictions, layout: ItemRows) -> BinnedTable:
    """Return the columns to search, with a bin for each item of `data`."""
    check_explorable(data)
    searchable = _given_columns(request, inputs, len(layout.items)) if request.values else inputs.others
    if not request.values and not request.names:
        sliced = {str(name): column for name, column in named_columns(inputs.by).items()}
        searchable |= given_features({name: sliced[name] for name in sliced if name not in searchable.columns}, False)
    # A wide file is read into several samples for each of its rows.
    is_scored = layout.items >= 0
    rows = is_scored.sum() if inputs.positions is None else len(distinct(inputs.positions[is_scored]))
    columns, left_out = item_traits(searchable.columns, layout, request.are_named, bool(rows > len(data)))
    table = bin_columns(columns, data, len(data), request.are_named)
    return replace(table, left_out={**searchable.unreadable, **left_out, **table.left_out})


def _given_columns(request: ExploreRequest, inputs: ItemInputs, rows: int) -> Searchable:
    """Return the columns that were given as values, with a value for each row that was read."""
    if not inputs.is_from_files:
        score = inputs.score
        scores = score.items() if isinstance(score, dict) else [(None, score)]
        return request.beside({Input("score", name and str(name)): column for name, column in scores}, rows)
    if inputs.table_rows is None:
        raise InputError(
            f"Logs and several files have no order of rows for the values in {arg('explore')} to follow. Give the "
            "names of their columns or fields, or True.",
            argument="explore",
        )
    return request.beside({Input("data"): None}, inputs.table_rows, inputs.positions)


def items_of_table_rows(inputs: ItemInputs, layout: ItemRows) -> tuple[Rows, Rows] | None:
    """Return the positions of the rows of the user's table and the item of each, or None if there is no one table."""
    if not inputs.is_from_files:
        return np.arange(len(layout.items)), layout.items
    return None if inputs.positions is None else (inputs.positions, layout.items)
