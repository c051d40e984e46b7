"""Where a model goes wrong: single rows, pairs of classes, and its stated probabilities."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import betaincinv

from truescore.data.arrays import Floats, Rows
from truescore.engine.losses import CALIBRATION_BINS, Calibration
from truescore.engine.scored import Scored, table_of
from truescore.errors import InputError, arg


def _largest(values: Floats, count: int) -> Rows:
    top = np.argpartition(values, -count)[-count:] if count < len(values) else np.arange(len(values))
    return top[np.lexsort((top, -values[top]))]


def worst_rows(scored: Scored, count: int) -> Rows:
    """The most confident mistakes, or the largest residuals."""
    data, output = scored.data, scored.output
    if output.values is not None:
        return _largest(np.abs(data.truth - output.values), count)
    if output.labels is None:
        raise InputError(
            f"These scores only rank, so no row is right or wrong yet. Give a {arg('threshold')}.", argument="threshold"
        )
    wrong = np.flatnonzero(output.labels != data.truth)
    if output.scores is None:
        return wrong[:count]
    scores, labels = output.scores[wrong], output.labels[wrong]
    if scores.ndim == 2:
        return wrong[_largest(scores[np.arange(len(wrong)), labels], count)]
    centre = 0.5 if output.probabilities is output.scores else output.threshold or 0.0
    return wrong[_largest(np.where(labels == data.positive, scores - centre, centre - scores), count)]


def class_probabilities(scored: Scored, rows: Rows) -> Floats | None:
    """One column per class, also for a binary task."""
    stated = scored.output.probabilities
    if stated is None or stated.ndim == 2:
        return None if stated is None else stated[rows]
    return np.column_stack([stated[rows] if label == scored.data.positive else 1 - stated[rows] for label in (0, 1)])


def row_table(scored: Scored, rows: Rows) -> pl.DataFrame:
    """What the model said about some rows. "row" is the position in the input."""
    data, output = scored.data, scored.output
    table: dict[str, Any] = {"row": rows if data.positions is None else data.positions[rows]}
    if output.values is not None:
        truth, values = data.truth[rows], output.values[rows]
        return pl.DataFrame(table | {"truth": truth, "predicted": values, "residual": truth - values})
    classes = pl.Series(data.classes, strict=False)
    table["truth"] = classes.gather(data.truth[rows])
    if output.labels is not None:
        table["predicted"] = classes.gather(output.labels[rows])
    if (stated := class_probabilities(scored, rows)) is not None:
        table |= {f"p_{label}": stated[:, at] for at, label in enumerate(data.classes)}
    elif output.scores is not None and output.scores.ndim == 1:
        table["score"] = output.scores[rows]
    return pl.DataFrame(table)


def confused_pairs(scored: Scored, count: int) -> pl.DataFrame:
    """The commonest mistakes, each with its share of the true class."""
    data, labels = scored.data, scored.read("labels")
    wrong = labels != data.truth
    pairs, which = np.unique(
        data.truth[wrong].astype(np.int64) * len(data.classes) + labels[wrong], return_inverse=True
    )
    rows = np.bincount(which, None if data.weights is None else data.weights[wrong]).astype(float)
    top = _largest(rows, count)
    truth, predicted = np.divmod(pairs[top], len(data.classes))
    classes = pl.Series(data.classes, strict=False)
    columns = {"truth": classes.gather(truth), "predicted": classes.gather(predicted), "rows": rows[top]}
    return pl.DataFrame(columns | {"share": rows[top] / data.class_totals[truth]})


def reliability_table(scored: Scored, alpha: float) -> pl.DataFrame:
    """Per bin of stated probability: how often the event followed, with an exact interval on the bin's units."""
    data, (bins, stated, _) = scored.data, Calibration.rows(scored)
    summary = scored.summary(Calibration)
    used = summary.weight[:, 0] > 0
    weight = summary.weight[used, 0]
    predicted = table_of(None, bins, data.weighted(stated), (1, CALIBRATION_BINS))[0, used] / weight
    observed = np.clip(predicted + summary.gap[used, 0] / weight, 0, 1)
    effective = weight / data.units.by_class(bins, CALIBRATION_BINS, data.weights)[1][used]
    hits, misses = observed * effective, (1 - observed) * effective
    start = np.flatnonzero(used)
    return pl.DataFrame(
        {
            "from": start / CALIBRATION_BINS,
            "to": (start + 1) / CALIBRATION_BINS,
            "rows": weight,
            "predicted": predicted,
            "observed": observed,
            "low": np.minimum(np.nan_to_num(betaincinv(hits, misses + 1, alpha / 2), nan=0), observed),
            "high": np.maximum(np.nan_to_num(betaincinv(hits + 1, misses, 1 - alpha / 2), nan=1), observed),
        }
    )
