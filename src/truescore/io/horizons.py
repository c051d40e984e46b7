"""How many steps a forecast lies after its cut-off."""

import numpy as np
import polars as pl

_SATURDAY, _LAST_DAY_OF_EVERY_MONTH = 6, 28


def steps_after(cutoffs: pl.Series, times: pl.Series, series: pl.Series | int) -> pl.Series:
    """Count the steps from each cut-off to its forecast's time.

    A step is the least gap within a series. Where other gaps are no multiple of that, each known time is a step.
    """
    cutoffs = cutoffs.cast(times.dtype, strict=False)
    if times.dtype == pl.Datetime and (times == times.dt.truncate("1d")).all():
        # Prophet puts cut-offs at any moment, such as 182.5 days apart. Only their day counts here.
        cutoffs = cutoffs.dt.truncate("1d")
    both = pl.concat([cutoffs, times])
    ticks = on_an_even_scale(both).cast(pl.Float64)
    rows = pl.DataFrame({"cutoff": ticks[: len(times)], "time": ticks[len(times) :]}).with_columns(series=series)
    known = rows.unpivot(index="series").select("series", "value").drop_nulls().unique().sort("value")
    gaps = known.select(pl.col("value").diff().over("series")).to_series().drop_nulls().to_numpy()
    if len(gaps) and np.allclose(gaps / gaps.min(), np.rint(gaps / gaps.min())):
        steps = ((pl.col("time") - pl.col("cutoff")) / gaps.min()).round()
    else:
        earlier = pl.col("time").drop_nulls().unique().sort().search_sorted
        steps = (earlier(pl.col("time"), "right").cast(pl.Int64) - earlier(pl.col("cutoff"), "right")).over("series")
    return rows.select(pl.when(pl.col("cutoff").is_not_null()).then(steps).cast(pl.Int64)).to_series()


def on_an_even_scale(times: pl.Series) -> pl.Series:
    """Number the times in months, business days, days or milliseconds, whichever makes their gaps even."""
    if not times.dtype.is_temporal():
        return times
    moments = times.cast(pl.Datetime("us"))
    days = moments.dt.date()
    if moments.dt.time().drop_nulls().n_unique() > 1:
        return moments.dt.epoch("ms")
    months = days.dt.year() * 12 + days.dt.month()
    is_same_day = days.dt.day().drop_nulls().n_unique() == 1 or (days.dt.day() >= _LAST_DAY_OF_EVERY_MONTH).all()
    if is_same_day and months.n_unique() == days.n_unique():
        return months
    if set(days.dt.weekday().drop_nulls().unique()) == set(range(1, _SATURDAY)):
        # Day 0 was a Thursday.
        return (days.dt.epoch("d") + 3) // 7 * 5 + days.dt.weekday()
    return days.dt.epoch("d")
