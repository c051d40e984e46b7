"""A result's weak spots as a frame, and the rows of each spot."""

import numpy as np
import polars as pl

from truescore.analysis.weak_spots.records import Exploration
from truescore.api.sources import Computed, ResultSource
from truescore.data.arrays import Rows, distinct
from truescore.data.forks import check_not_forked
from truescore.errors import InputError, NeedsAllRows, arg, check_whole, plural

_COLUMNS = {
    **dict.fromkeys(("model", "rule", "kind"), pl.String),
    "rows": pl.Int64,
    **dict.fromkeys(("value", "low", "high", "elsewhere"), pl.Float64),
    "metric": pl.String,
    "share": pl.Float64,
    "confirmed_on": pl.Int64,
    "p_adjusted": pl.Float64,
    **dict.fromkeys(("symptom", "label"), pl.String),
    **dict.fromkeys(("stated", "observed"), pl.Float64),
    "rival": pl.String,
    "rival_value": pl.Float64,
}


def spot_frame(source: ResultSource) -> pl.DataFrame:
    """Return a row for each weak spot. With no spots, the frame still has its columns."""
    record = _exploration(source)
    check_not_forked()
    return pl.DataFrame([vars(spot) | {"metric": record.metric} for spot in record.spots], schema=_COLUMNS)


def spot_rows(source: ResultSource, index: int) -> Rows:
    """Return the positions in the user's table of the scored rows for which a spot's rule holds, in order."""
    count = len(_exploration(source).spots)
    check_whole("index", index, 0)
    if index >= count:
        advice = f"Give an {arg('index')} below {count}." if count else "There are no rows to list."
        raise InputError(f"This result has {plural(count, 'weak spot')}. {advice}", argument="index")
    if source.assessment.data.is_chunked:
        raise NeedsAllRows.of("Listing a weak spot's rows", "Filter the table by the spot's rule")
    places = source.assessment.data.places
    assert isinstance(source, Computed)
    rows = distinct(places[source.spot_rules[index].holds(places)])
    if source.table_rows is None:
        return np.sort(source.assessment.data.in_users_table(rows))
    positions, items = source.table_rows
    return distinct(positions[np.isin(items, rows)])


def _exploration(source: ResultSource) -> Exploration:
    """Return the record of the search for weak spots, or refuse a result that has none."""
    if source.document.exploration is None:
        message = f"No search for weak spots was run. Run the call again with {arg('explore')} set to True."
        raise InputError(message, argument="explore")
    return source.document.exploration
