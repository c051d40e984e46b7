"""Tuning candidates whose predictions are stacked in rows, turned into models side by side."""

from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Rows
from truescore.errors import InputError, listing, plural
from truescore.io.table import gather


def side_by_side(arguments: dict[str, Any], by_candidate: dict[str, Rows]) -> tuple[dict[str, Any], Rows]:
    """Turn candidates that are stacked in rows into models. Return those arguments, and the first one's rows."""
    first = next(iter(by_candidate.values()))
    wide = gather(arguments, first)
    for argument in ("y_pred", "y_score"):
        given = {model: column for model, column in (arguments[argument] or {}).items() if column is not None}
        wide[argument] = {
            name if len(given) == 1 else f"{model}, {name}": column[np.asarray(rows)]
            for model, column in given.items()
            for name, rows in by_candidate.items()
        } or None
    return wide, first


def rows_by_candidate(keys: pl.DataFrame, settings: pl.DataFrame, with_names: bool) -> tuple[dict[str, Rows], str]:
    """Return each candidate's rows, in the same order of `keys` (resample and row), and a note that says so."""
    parts = [
        pl.lit(f"{name}=" * with_names) + pl.nth(index).cast(pl.String).fill_null("NA")
        for index, name in enumerate(settings.columns)
    ]
    frame = keys.with_columns(
        candidate=settings.select(pl.concat_str(parts, separator=", ")).to_series()
    ).with_row_index()
    names = frame["candidate"].unique(maintain_order=True)
    shared = frame.filter(
        pl.len().over(keys.columns) == len(names), pl.col("candidate").n_unique().over(keys.columns) == len(names)
    )
    if shared.is_empty():
        raise InputError(
            f"Rows repeat, but the values of {listing(settings.columns)} do not divide the table into models that "
            "were scored on the same rows. Keep the rows of one model, or remove the extra columns that do not name a "
            "model."
        )
    note = f"The table holds predictions of {len(names):,} candidates, which are compared as models."
    if len(shared) < len(frame):
        note += f" Left out {plural(len(frame) - len(shared), 'row')} that only some candidates predicted."
    by_name = shared.sort(keys.columns).partition_by("candidate", as_dict=True)
    return {name: by_name[(name,)]["index"].to_numpy() for name in names}, note
