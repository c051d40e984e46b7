"""What has changed in one period's rows, whatever the scores: its columns, its classes and which rows have labels."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from math import isfinite, sqrt

import numpy as np
import polars as pl

from truescore.api.period_store import DAY, StoredPeriod
from truescore.api.predicting import PREDICTION, PROBABILITY, SCORE, TRUTH
from truescore.api.promise import Promise
from truescore.data.arrays import Vector
from truescore.data.labels import Label
from truescore.document.records import MovedColumn, ShareChange
from truescore.errors import current_terms, plural, speaking_in
from truescore.fitting.oddities import inspect_column
from truescore.fitting.profile import SUCH_AS

# A share has changed once it is this many standard errors away, and by this part of the rarer side's share.
_CHANGED_ERRORS = 2.5
_CHANGED_PART = 0.15
# Labelled rows are unlike the others once a mean prediction is this many standard errors away, and moves the mean of
# all rows by this many standard deviations.
_UNLIKE_ERRORS = 3
_UNLIKE_DEVIATIONS = 0.02


def _vectors(features: pl.DataFrame) -> dict[str, Vector]:
    return {column.name: column if column.dtype == pl.String else column.to_numpy() for column in features}


def moved_columns(promise: Promise, features: pl.DataFrame) -> tuple[MovedColumn, ...]:
    """Return each way in which a column has moved far from training, as `predict` finds them."""
    moves = promise.profile.moves(_vectors(features)) if promise.profile else ()
    return tuple(MovedColumn(column, change) for column, change in moves)


def quoted_cells(moved: Iterable[MovedColumn], odd: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """Return the parts of the sentences on moved columns and on odd values that quote cells."""
    parts = [*("".join(move.change.partition(SUCH_AS)[1:]) for move in moved), *(part for _, part in odd)]
    return tuple(filter(None, parts))


def odd_values(
    promise: Promise, period: StoredPeriod, sample: pl.DataFrame, features: pl.DataFrame
) -> Iterator[tuple[str, str]]:
    """Yield sentences on unseen levels, implausible values and rows with no prediction. Rows are named by date.

    Each sentence comes with any part of it that quotes cells.
    """
    if period.predicted < period.rows:
        lacking = plural(period.rows - period.predicted, "row")
        yield f"There is no prediction for {lacking}: no column has a usable value there.", ""
    if promise.profile is None:
        return
    columns = _vectors(features)
    with speaking_in(replace(current_terms(), place=lambda row: f"dated {sample[DAY][row]}")):
        inspections = [
            inspect_column(columns[column.name], column, promise.profile.categories.get(column.name))
            for column in promise.profile.columns
            if column.name in columns
        ]
    of_sample = f" That count is from a sample of {len(sample):,} rows." if len(sample) < period.rows else ""
    yield from ((inspection.oddity + of_sample, inspection.quoted) for inspection in inspections if inspection.oddity)


def _training_shares(promise: Promise) -> Mapping[Label, float]:
    """Return the classes' shares in training. An earlier file has none, but its rates imply the positive class's."""
    if promise.class_shares:
        shares = promise.class_shares
        return shares if promise.positive is None else {promise.positive: shares[promise.positive]}
    names = ("precision", "recall", "specificity")
    if promise.positive is None or promise.is_weighted or any(name not in promise.expected for name in names):
        return {}
    precision, recall, specificity = (promise.expected[name].value for name in names)
    positives = precision * (1 - specificity)
    negatives = (1 - precision) * recall
    return {promise.positive: positives / (positives + negatives)} if positives > 0 and negatives > 0 else {}


def _has_changed(share: float, rows: int, usual: float, usual_error: float) -> bool:
    error = sqrt(usual * (1 - usual) / rows + usual_error**2)
    return abs(share - usual) > max(_CHANGED_ERRORS * error + 0.5 / rows, _CHANGED_PART * min(usual, 1 - usual))


def class_mix(promise: Promise, labelled: pl.DataFrame | pl.LazyFrame) -> ShareChange | None:
    """Return the class whose share of the labelled rows has changed most since training, or None if none has."""
    if promise.profile is None or not (usual_shares := _training_shares(promise)):
        return None
    counts = dict(labelled.lazy().group_by(TRUTH).len().collect(engine="streaming").rows())
    rows = sum(counts.values())
    changes = [
        ShareChange(label, counts.get(label, 0) / rows, usual)
        for label, usual in usual_shares.items()
        if _has_changed(counts.get(label, 0) / rows, rows, usual, sqrt(usual * (1 - usual) / promise.profile.rows))
    ]
    return max(changes, key=lambda change: abs(change.share - change.usual), default=None)


def flagged_share(promise: Promise, period: StoredPeriod) -> ShareChange | None:
    """Return the share of rows that the threshold flags if that has left its promised range, and otherwise None."""
    if "selection_rate" not in promise.checked or promise.is_weighted or promise.positive is None:
        return None
    promised = promise.expected["selection_rate"]
    error = (promised.high - promised.low) / 4
    if not period.predicted or not isfinite(error):
        return None
    share = period.flagged / period.predicted
    has_changed = _has_changed(share, period.predicted, promised.value, error)
    return ShareChange(promise.positive, share, promised.value) if has_changed else None


def has_uneven_labels(promise: Promise, period: StoredPeriod, sample: pl.DataFrame, mix: ShareChange | None) -> bool:
    """Say whether a partly labelled period's labelled rows may be unlike its other rows.

    That shows in the predictions, which all rows have. It is also assumed where the class mix has changed, and the
    missing labels could undo at least half of that change.
    """
    if period.labelled in (0, period.predicted):
        return False
    if mix:
        room = mix.share if mix.share > mix.usual else 1 - mix.share
        if room * (1 - period.labelled / period.predicted) >= abs(mix.share - mix.usual) / 2:
            return True
    sample = sample.drop_nulls(PREDICTION)
    is_labelled = sample[TRUTH].is_not_null().to_numpy()
    if is_labelled.all() or not is_labelled.any():
        return False
    scores = [name for name in sample.columns if name.startswith((PROBABILITY, SCORE))]
    outputs = sample.select(scores or PREDICTION)
    if not scores and promise.task != "regression":
        outputs = outputs.to_dummies()
    values = outputs.to_numpy().astype(float)
    shift = np.abs(values[is_labelled].mean(axis=0) - values.mean(axis=0))
    error = sqrt(1 / is_labelled.sum() - 1 / len(values))
    return bool((shift > values.std(axis=0) * max(_UNLIKE_ERRORS * error, _UNLIKE_DEVIATIONS) + 1e-12).any())
