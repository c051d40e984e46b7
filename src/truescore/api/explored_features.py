"""The argument `explore` of `cross_validate` and `search`: which columns of the feature table it stands for."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from truescore.analysis.weak_spots.columns import bin_columns
from truescore.analysis.weak_spots.conditions import BinnedTable
from truescore.analysis.weak_spots.exploring import check_explorable
from truescore.api.explore_argument import ExploreRequest
from truescore.data.features import raw_columns
from truescore.data.slicing import named_columns
from truescore.errors import Input, InputError, arg, unknown
from truescore.fitting.problem import is_pairwise
from truescore.io.searchable import given_features
from truescore.selection.screening.table import Screening


def features_to_explore(
    explore: Any, X: Any, by: Any, screening: Screening, in_roles: Collection[str], models: Iterable[Any]
) -> BinnedTable | None:
    """Return the columns in which to search the out-of-fold predictions, or None if no search is asked for.

    `X` is the table as it was given. `in_roles` are the features that were also given as groups, time or weights.
    """
    if (request := ExploreRequest.of(explore, has_table=True)) is None:
        return None
    dataset = screening.dataset
    rows = len(dataset.truth)
    data = dataset.part(np.arange(rows))
    check_explorable(data)
    features = {} if any(map(is_pairwise, models)) else _columns_of(dataset.X)
    sliced = {str(name): column for name, column in named_columns(by).items()}
    left_out = {}
    if request.values:
        searchable = request.beside({Input("X"): X}, rows)
    elif not features:
        raise InputError(
            f"{arg('X')} has no columns to search for weak spots, since it is not a frame or a dense array of "
            f'features. Give the columns to search, as in explore={{"age": ages}}.',
            argument="explore",
        )
    elif request.names:
        # A name may be that of a column which another argument took out of the features.
        known = sliced | features if features.keys() >= set(request.names) else sliced | raw_columns(X) | features
        if absent := [name for name in request.names if name not in known]:
            raise unknown(f"column of {arg('X')} named", absent[0], known, argument="explore")
        searchable = given_features({name: known[name] for name in request.names}, are_named=True)
    else:
        left_out = {name: "was used to split the rows into folds" for name in screening.adopted if name not in sliced}
        unused = {name: column for name, column in features.items() if name not in {*in_roles, *left_out}}
        searchable = given_features(unused | {name: sliced[name] for name in sliced if name not in unused}, False)
    table = bin_columns(searchable.columns, data, rows, request.are_named)
    return BinnedTable(table.columns, {**left_out, **searchable.unreadable, **table.left_out})


def _columns_of(X: Any) -> dict[str, Any]:
    """Return the columns of a frame, an array or a list of rows. Other input, such as a sparse matrix, has none."""
    return raw_columns(np.array(X, object) if isinstance(X, list) else X)
